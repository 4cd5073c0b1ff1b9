"""Which objects of a linked program may have copies, and the reason that is given for each of the others."""

import pytest

from burnish.analysis.escape.facts import OtherInputs
from burnish.analysis.escape.verdicts import EscapeAnalysis
from burnish.ir.values import Symbol
from tests.support.compile import c_to_module, ir_to_module

SOURCE = """
    #include <pthread.h>
    #include <stdio.h>
    #include <stdlib.h>
    void unknown(void *), unknown_number(long);
    int exported, visible, passed, behind, cast, returned, sent, sent_by_page, printed, scanned, counted, shared;
    int only_read_by_thread, written_unhardened, through_pointer, uncached, uncached_too, sorted[2], word[2];
    int in_section __attribute__((section(".noinit")));
    _Thread_local int per_thread;
    volatile int port;
    struct { int *buffer; short page; } channel = {&exported};
    int *holder = &behind;
    int *getter(void) { return &returned; }
    void unhardened(void) { written_unhardened = 1; }
    static void set(int *cell) { *cell = 1; }
    void (*setter)(int *) = set;
    static int order(const void *a, const void *b) { return 0; }
    static void *work(void *unused) { return (void *)(long)(shared + only_read_by_thread); }
    int main(int count, char **words) {
      pthread_t thread;
      unknown(&passed), unknown(&holder), unknown_number((long)&cast + 1), unhardened(), setter(&through_pointer);
      *(int *volatile *)0x20 = &sent;
      *(int *volatile *)((long)channel.page << 16) = &sent_by_page;
      printf("%p", &printed), scanf("%d %s", &scanned, (char *)word), printf(words[0], &counted);
      *(int *)((long)&uncached | 1 << 29) = *(int *)((long)&uncached_too + (1 << 29));
      qsort(sorted, 2, sizeof(int), order), pthread_create(&thread, 0, work, 0);
      shared = exported = visible = passed = behind = cast = returned = sent = sent_by_page = printed = 1;
      return in_section + per_thread + port + only_read_by_thread;
    }"""
REASONS = {
    **dict.fromkeys(["printed", "scanned", "only_read_by_thread", "through_pointer"]),
    "visible": "code that is not hardened can name it",
    "passed": "passed to 'unknown'",
    "behind": "stored where code that is not hardened can find it",
    "cast": "passed to 'unknown_number'",
    "returned": "'getter' returns its address",
    "sent": "stored where",
    "sent_by_page": "stored where",
    "word": "scanf' may write to it",
    "counted": "a format that is not a constant",
    "sorted": "'qsort' may write to it",
    "shared": "a thread, a handler or a callback",
    "written_unhardened": "'unhardened' writes it",
    "in_section": "a section of its own",
    "per_thread": "thread-local",
    "port": "volatile",
    "uncached": "a second address",
    "uncached_too": "a second address",
}


@pytest.fixture(scope="module")
def escapes():
    module = c_to_module(SOURCE)
    hardened = [function for function in module.definitions() if function.name != "unhardened"]
    return EscapeAnalysis(module, OtherInputs({"main", "visible", "getter"}), hardened)


@pytest.mark.parametrize(("name", "reason"), REASONS.items())
def test_an_object_is_left_out_only_for_a_reason(escapes, name, reason):
    found = {item.name: why for item, why in escapes.obstacles.items() if isinstance(item, Symbol)}[name]
    assert reason in (found or "") if reason else found is None


def test_only_a_load_of_what_others_may_write_can_race(escapes):
    racing = {name for name in REASONS if escapes.may_race(escapes.module.variables[name].symbol)}
    assert {"shared", "passed", "sent"} <= racing
    assert racing.isdisjoint(["only_read_by_thread", "scanned", "sorted"])


def test_a_function_that_a_thread_runs_may_be_entered_twice(escapes):
    assert [escapes.is_reentrant(escapes.module.functions[name]) for name in ("work", "set")] == [True, False]


@pytest.mark.parametrize(
    ("triple", "visible", "callers", "is_reentrant"),
    [
        ("x86_64-linux-gnu", ["main"], "", False),
        ("x86_64-linux-gnu", ["main", "task"], "task", True),
        ("thumbv7m-none-eabi", ["reset"], "reset", False),
        ("thumbv7m-none-eabi", ["reset", "task"], "reset task", True),
    ],
)
def test_only_start_up_code_enters_main_once(triple, visible, callers, is_reentrant):
    calls = "".join(f"define void @{name}() {{\n call void @main()\n ret void\n}}\n" for name in callers.split())
    module = ir_to_module(f'target triple = "{triple}"\n{calls}define void @main() {{\n ret void\n}}')
    escapes = EscapeAnalysis(module, OtherInputs(visible), list(module.definitions()))
    assert escapes.is_reentrant(module.functions["main"]) == is_reentrant


def test_on_a_single_core_shared_and_protected_data_may_have_copies():
    source = """
        char *strcpy(char *, const char *);
        void *memcpy(void *, const void *, __SIZE_TYPE__), *malloc(__SIZE_TYPE__);
        void __burnish_protect(void *, unsigned, int), start(void (*)(char *), ...);
        volatile int flag, poked;
        int counts[2];
        char name[8], pool[8], buffer[8], placed[8], copied[8];
        __typeof__(memcpy) *copy = memcpy;
        static void task(char *text) { strcpy(name, text), counts[flag]++; }
        int main(int n) {
          __burnish_protect(pool, 4, 1), __burnish_protect(placed, 4, 1), start(task, pool, buffer, placed);
          __burnish_protect(copied, 4, 1), copy(copied, pool, 4), copy = n ? copy : 0;
          return flag = poked + pool[n] + buffer[n] + placed[n] + name[n] + copied[n] + *(char *)malloc(1);
        }"""
    module = c_to_module(source)
    others = OtherInputs(["placed"], placed=["placed"], is_single_core=True)
    escapes = EscapeAnalysis(module, others, list(module.definitions()))
    assert {item.name: why for item, why in escapes.obstacles.items() if isinstance(item, Symbol)} == {
        **dict.fromkeys(["flag", "counts", "pool", "copy"]),
        "copied": "'memcpy' may write to it",
        "poked": "it is volatile or atomic",
        "name": "a task or a handler may use it while 'strcpy' writes it",
        "buffer": "its address may be passed to 'start'",
        "placed": "a section or the linker script gives it its place",
    }
    assert [item.name for item in escapes.objects_in(escapes.open)] == ["pool"]
    (block,) = escapes.facts.allocations
    assert escapes.targets(block) & escapes.open, "the C library may take its heap from the pool"
