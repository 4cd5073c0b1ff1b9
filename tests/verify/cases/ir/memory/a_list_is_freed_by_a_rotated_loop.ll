; verdict: proved
define void @src(ptr noundef %list) {
entry:
  br label %test

test:
  %node = phi ptr [ %list, %entry ], [ %next, %body ]
  %more = icmp ne ptr %node, null
  br i1 %more, label %body, label %end

body:
  %next = load ptr, ptr %node
  %place = getelementptr inbounds i8, ptr %node, i64 8
  %text = load ptr, ptr %place
  call void @free(ptr noundef %text)
  call void @free(ptr noundef %node)
  br label %test

end:
  ret void
}

define void @tgt(ptr noundef %list) {
entry:
  %none = icmp eq ptr %list, null
  br i1 %none, label %end, label %body

body:
  %node = phi ptr [ %list, %entry ], [ %next, %body ]
  %next = load ptr, ptr %node
  %place = getelementptr inbounds i8, ptr %node, i64 8
  %text = load ptr, ptr %place
  call void @free(ptr noundef %text)
  call void @free(ptr noundef %node)
  %last = icmp eq ptr %next, null
  br i1 %last, label %end, label %body

end:
  ret void
}

declare void @free(ptr noundef)
