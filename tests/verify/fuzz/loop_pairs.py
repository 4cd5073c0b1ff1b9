"""Generators for `construct_pairs` that stand a loop against its vectorised form, or regroup a computation.

The source is always the plain form. A target's decisions are mostly right, but for those that are drawn again.
"""

SCOPES = """
!0 = distinct !{!0}
!1 = distinct !{!1, !0}
!2 = distinct !{!2, !0}
!3 = !{!1}
!4 = !{!2}
!5 = !{!1, !2}
!8 = !{!"root"}
!6 = !{!"byte", !8, i64 0}
!7 = !{!6, !6, i64 0}
"""
_OPERATORS = ("add", "mul", "and", "or", "xor", "umin", "umax", "smin", "smax")


def _applied(operator, type, a, b):
    is_call = operator[1:] in ("min", "max")
    return f"call {type} @llvm.{operator}({type} {a}, {type} {b})" if is_call else f"{operator} {type} {a}, {b}"


def define(heading, lines, rest=""):
    return f"define {heading} {{\nentry:\n" + "\n".join(lines) + f"\n}}\n{rest}"


def regrouped_fold(pick):
    operator, pool = pick(*_OPERATORS), ["%x", "%y", "%z", pick("%x", "%low", "%high", "%rest", "2")]
    lines = [f"%low = urem i3 %x, {pick(2, 4)}", f"%high = and i3 %x, {pick(4, 6, 2)}"]
    lines.append(f"%rest = sub i3 {pick('%x', '%x', '%y')}, {pick('%low', '%high')}")
    for step in range(3):
        a, b = (pool.pop(pick(*range(len(pool)))) for _ in range(2))
        lines.append(f"%t{step} = {_applied(pick(*[operator] * 20, *_OPERATORS), 'i3', a, b)}")
        pool.append(f"%t{step}")
    return define("i3 @f(i3 noundef %x, i3 noundef %y, i3 noundef %z)", [*lines, "ret i3 %t2"])


def counted_loop(pick):
    """A test of `i < n` against one of `i != n`, upward or downward."""
    sign, step = pick("u", "s"), pick(1, 1, -1)
    order = sign + ("lt" if step > 0 else "gt")
    test = pick(order, "ne") if not pick.is_target else pick.mostly("ne", order, "ult", "slt", "ule", "sge")
    lines = [f"%enters = icmp {pick.mostly(order, 'ne', 'ule', 'sle')} i3 %from, %to"]
    lines += ["br i1 %enters, label %body, label %exit", "body:", "%i = phi i3 [%from, %entry], [%next, %body]"]
    lines += [f"%next = add {pick.mostly('', 'nuw', 'nsw')} i3 %i, {step}", f"%more = icmp {test} i3 %next, %to"]
    lines += ["br i1 %more, label %body, label %exit", "exit:", "%r = phi i3 [0, %entry], [%i, %body]", "ret i3 %r"]
    return define("i3 @f(i3 noundef %from, i3 noundef %to)", lines)


def twin_variables(pick):
    """Two that go alike, of which one may be better defined. What holds of that one need not hold of the other."""
    operator, operand, start = pick("or", "add", "add nsw"), pick(0, 0, 1), pick("undef", "poison", "%x")
    lines = ["br label %body", "body:", "%i = phi i3 [0, %entry], [%next, %body]"]
    for name in "ab":
        lines.append(f"%{name} = phi i3 [{pick(start, start, 0)}, %entry], [%{name}.next, %body]")
    lines += [f"%{name}.next = {operator} i3 %{name}, {operand}" for name in "ab"]
    lines += ["%divisor = add i3 %b, 1", "%quotient = udiv i3 1, %divisor" * pick.is_target, "%next = add i3 %i, 1"]
    lines += ["%more = icmp ult i3 %next, %n", "br i1 %more, label %body, label %exit", "exit:", "ret i3 %a.next"]
    return define("i3 @f(i3 noundef %n, i3 %x)", lines)


def _scalar_loop(origin, start, total, body):
    return [
        "scalar:",
        f"%i = phi i64 [{start}, {origin}], [%next, %scalar]",
        *total,
        *body,
        "%next = add nuw i64 %i, 1",
        "%done = icmp eq i64 %next, %n",
        "br i1 %done, label %exit, label %scalar",
    ]


def _vector_latch(pick):
    return [
        "%further = add nuw i64 %j, 2",
        "%last = icmp eq i64 %further, %even",
        "br i1 %last, label %middle, label %vector",
        "middle:",
        f"%all = icmp {pick.mostly('eq', 'ule')} i64 %even, %n",
    ]


_OPENING = [
    "%n = zext i3 %count to i64",
    "%none = icmp eq i64 %n, 0",
    "br i1 %none, label %exit, label %check",
    "check:",
]
_ROUNDING = ["%odd = urem i64 %n, 2", "%even = sub i64 %n, %odd", "%few = icmp ult i64 %n, 2"]


def vectorised_reduction(pick):
    operator, heading = pick(*_OPERATORS), "i3 @f(i3 noundef %count, i3 %x)"
    flag, identity = pick("", "", "nsw"), {"mul": 1, "and": -1, "umin": -1, "smin": 3, "smax": -4}.get(operator, 0)
    body = ["%k = trunc i64 %i to i3", f"%e = add {flag} i3 %k, %x", f"%t = {_applied(operator, 'i3', '%s', '%e')}"]
    if not pick.is_target:
        loop = _scalar_loop("%check", 0, [f"%s = phi i3 [{identity}, %check], [%t, %scalar]"], body)
        ending = ["exit:", "%r = phi i3 [0, %entry], [%t, %scalar]", "ret i3 %r"]
        return define(heading, [*_OPENING, "br label %scalar", *loop, *ending])
    lines = [*_OPENING, *_ROUNDING, "br i1 %few, label %resume, label %vector", "vector:"]
    lines += ["%j = phi i64 [0, %check], [%further, %vector]"]
    lines += [f"%s{at} = phi i3 [{pick.mostly(identity, 2, 'poison')}, %check], [%t{at}, %vector]" for at in range(2)]
    for at in range(2):
        lines += [f"%j{at} = add i64 %j, {at}", f"%k{at} = trunc i64 %j{at} to i3"]
        lines += [f"%e{at} = add {pick.mostly(flag, 'nsw', 'nuw')} i3 %k{at}, %x"]
        lines += [f"%t{at} = {_applied(pick.mostly(operator, *_OPERATORS), 'i3', f'%s{at}', f'%e{at}')}"]
    lines += [*_vector_latch(pick), f"%both = {_applied(pick.mostly(operator, *_OPERATORS), 'i3', '%t1', '%t0')}"]
    lines += ["br i1 %all, label %exit, label %resume", "resume:", "%from = phi i64 [0, %check], [%even, %middle]"]
    lines += [f"%carried = phi i3 [{identity}, %check], [{pick.mostly('%both', '%t0')}, %middle]", "br label %scalar"]
    lines += _scalar_loop("%resume", "%from", ["%s = phi i3 [%carried, %resume], [%t, %scalar]"], body)
    return define(heading, [*lines, "exit:", "%r = phi i3 [0, %entry], [%both, %middle], [%t, %scalar]", "ret i3 %r"])


def _element(type, name, index, load_marks="", store_marks=""):
    return [
        f"%from{name} = getelementptr inbounds nuw i8, ptr %q, i64 {index}",
        f"%to{name} = getelementptr inbounds nuw i8, ptr %p, i64 {index}",
        f"%old{name} = load {type}, ptr %from{name}, align 1, !tbaa !7{load_marks}",
        f"%new{name} = add {type} %old{name}, %old{name}",
        f"store {type} %new{name}, ptr %to{name}, align 1, !tbaa !7{store_marks}",
    ]


def _overlap_check(pick, compares_ranges):
    if not compares_ranges:
        ends = pick.mostly("%a, %b", "%b, %a")
        lines = ["%a = ptrtoint ptr %p to i64", "%b = ptrtoint ptr %q to i64", f"%gap = sub i64 {ends}"]
        return [*lines, f"%overlap = icmp ult i64 %gap, {pick.mostly(2, 1, 3)}"]
    lines = [f"%{name}end = getelementptr i8, ptr %{name}, i64 {pick.mostly('%n', '%even', '1', '2')}" for name in "pq"]
    lines += ["%a = icmp ult ptr %p, %qend", "%b = icmp ult ptr %q, %pend", "%meet = and i1 %a, %b"]
    return [*lines, f"%overlap = and i1 %meet, {pick.mostly('true', 'false')}"]


def vectorised_behind_a_check(pick):
    heading, body = "void @f(i3 noundef %count, ptr noundef %p, ptr noundef %q)", _element("i8", "", "%i")
    compares_ranges, ending = pick(True, False), ["exit:", "ret void"]
    if not pick.is_target:
        return define(heading, [*_OPENING, "br label %scalar", *_scalar_loop("%check", 0, [], body), *ending], SCOPES)
    marks = ["", ""]
    if pick.mostly(compares_ranges, True, False):
        marks = [pick.mostly(", !alias.scope !3", ", !alias.scope !4"), ", !alias.scope !4"]
        marks[1] += pick.mostly(", !noalias !3", ", !noalias !4")
    lines = [*_OPENING, *_ROUNDING, *_overlap_check(pick, compares_ranges), "%skip = or i1 %few, %overlap"]
    lines += ["br i1 %skip, label %resume, label %vector", "vector:", "%j = phi i64 [0, %check], [%further, %vector]"]
    lines += [*_element("<2 x i8>", ".v", "%j", *marks), *_vector_latch(pick), "br i1 %all, label %exit, label %resume"]
    lines += ["resume:", "%start = phi i64 [0, %check], [%even, %middle]", "br label %scalar"]
    return define(heading, [*lines, *_scalar_loop("%resume", "%start", [], body), *ending], SCOPES)


def conditional_stores(pick):
    """A row of them, which is too long to be kept as one merge."""
    lines = []
    for at in range(6):
        lines += [
            f"%c{at} = icmp ult i3 {pick('%x', '%y')}, {pick(1, 2, 5)}",
            f"br i1 %c{at}, label %on{at}, label %past{at}",
        ]
        lines += [f"on{at}:", f"%p{at} = getelementptr i8, ptr %p, i64 {pick(0, 1, 2)}"]
        lines += [f"store i8 {pick(1, 2)}, ptr %p{at}", f"br label %past{at}", f"past{at}:"]
    return define("i8 @f(ptr noundef %p, i3 noundef %x, i3 noundef %y)", [*lines, "%r = load i8, ptr %p", "ret i8 %r"])


def indexed_access(pick):
    """An access that is in bounds only if others are."""
    lines = [f"%far = getelementptr {pick('inbounds', 'inbounds nuw')} i8, ptr %p, i64 %i", "%v = load i8, ptr %far"]
    lines += ["%first = load i8, ptr %p", f"%goes = icmp {pick('ugt', 'sgt', 'ne', 'slt')} i64 %i, {pick(0, 1)}"]
    lines += ["br i1 %goes, label %then, label %exit", "then:", f"%k = add i64 %i, {pick(-1, -1, -2, 1)}"]
    lines += [f"%near = getelementptr {pick('', 'inbounds', 'inbounds nuw')} i8, ptr %p, i64 %k"]
    lines += ["%w = load i8, ptr %near" * pick.is_target, "br label %exit", "exit:", "ret i8 %v"]
    return define("i8 @f(ptr noundef %p, i64 noundef %i)", lines)


GENERATORS = (
    regrouped_fold,
    counted_loop,
    twin_variables,
    vectorised_reduction,
    vectorised_behind_a_check,
    conditional_stores,
    indexed_access,
)
