"""The emulated boards: endings, peripherals, semihosting, interrupts, and what is refused."""

import pytest

from burnish import api
from burnish.errors import InputError
from burnish.inject.emulated.peripherals import WRITE
from tests.inject.emulated.support import EXAMPLE, PRELUDE, build, example_board, injector, link, words_written
from tests.support.cli import burnish
from tests.support.compile import write

CHOICES = r"""
unsigned long __burnish_corrected;
__attribute__((noinline)) void __burnish_fault(const char *place) { for (;;); }
int main(void) {
  begin();
  switch (choice) {
  case 1: __burnish_corrected++; break;
  case 2: __burnish_fault("here");
  case 3: OUTPUT = REGISTER(0x60000000); break;
  case 4: REGISTER(0x60000000) = 1; break;
  case 5: REGISTER((uintptr_t)main & ~3) = 1; break;
  case 6: __builtin_trap();
  case 7: ((void (*)(void))0x60000001)(); break;
  case 8: for (;;) choice++;
  case 9: for (;;);
  case 10: for (;;) OUTPUT = 1;
  case 11: OUTPUT = 2; break;
  case 12: OUTPUT = 7; return 1;
  }
  OUTPUT = 7;
  return 0;
}
"""

SEMIHOSTING = r"""
static int call(int operation, const void *parameter) {
#ifdef __arm__
  register int first __asm__("r0") = operation;
  register const void *second __asm__("r1") = parameter;
  __asm__ volatile("bkpt 0xab" : "+r"(first) : "r"(second) : "memory");
#else
  register int first __asm__("a0") = operation;
  register const void *second __asm__("a1") = parameter;
  __asm__ volatile(".option push; .option norvc; slli x0, x0, 31; ebreak; srai x0, x0, 7; .option pop"
                   : "+r"(first) : "r"(second) : "memory");
#endif
  return first;
}
int main(void) {
  call(4, "one ");
  call(3, "2");
  uintptr_t console[] = {(uintptr_t)":tt", 4, 3}, file[] = {(uintptr_t)"main.c", 0, 6};
  uintptr_t text[] = {call(1, console), (uintptr_t)" three", 6}, exit[] = {0x20026, 5};
  call(5, text);
  OUTPUT = call(1, file);
  call(0x20, exit);
}
"""

#: Its handlers log their entries and exits. Interrupt 0 is more urgent than PendSV, and SysTick is not in use.
NESTING = r"""
#define LOG(n) (OUTPUT = n, ({ __asm__ volatile("dsb; isb" ::: "memory"); }))
#define PEND_SV() (REGISTER(0xE000ED04) = 1 << 28)
#define PEND_IRQ() (REGISTER(0xE000E200) = 1)
#define SET(name, value) __asm__ volatile("msr " name ", %0; isb" : : "r"(value) : "memory")
static void irq(void) { LOG(20); }
static void pend_sv(void) { LOG(10); PEND_IRQ(); LOG(11); LOG(12); }
static void call(void) { __asm__ volatile("CLOBBER"); LOG(30); }
static uint64_t process_stack[64];
__attribute__((noinline)) static void thread(void) {
  register float kept __asm__("KEPT") = 2;
  __asm__ volatile("svc 0" : "+CLASS"(kept));
  LOG(kept);
  __asm__ volatile("cpsie i; b ."); /* An unprivileged thread cannot unmask. */
}
void reset(void) {
  REGISTER(0xE000ED88) = 15 << 20;
  REGISTER(0xE000ED20) = 0xC0 << 16;
  *(volatile uint8_t *)0xE000E400 = 0x40;
  REGISTER(0xE000E100) = 1;
  __asm__ volatile("cpsid i");
  PEND_SV(); LOG(1);
  __asm__ volatile("cpsie i");
  SET("basepri", 0x80); PEND_SV(); PEND_IRQ(); LOG(2); SET("basepri", 0);
  __asm__ volatile("msr psp, %0; msr control, %1; isb; bx %2" : : "r"(process_stack + 64), "r"(3), "r"(thread));
}
extern char stack_top[];
__attribute__((section(".boot"), used)) static void *const vectors[] = {
  stack_top, reset, [11] = call, [14] = pend_sv, [16] = irq};
"""


#: A test's program can use these, and `outcome_of` then makes the choice.
CHOOSING = r"""
volatile unsigned choice;
__attribute__((noinline)) void begin(void) { __asm__ volatile(""); }
"""


def outcome_of(run, choice):
    run.go_to(list(run.liveness.addresses).index(run.binary.code_address("begin")))
    run.machine.engine.flip_byte(run.binary.variable("choice"), choice)
    return run.finish(may_rejoin=True)


def verdicts(run, choices):
    return [run.judge(outcome_of(run, choice))[0] for choice in choices]


def test_outcomes_are_sorted(board, tmp_path):
    run = injector(build(tmp_path, board, CHOOSING + CHOICES)).golden_run
    outcomes = [outcome_of(run, choice) for choice in range(13)]
    expected = ["masked"] * 2 + ["detected"] + ["crash"] * 5 + ["hang"] * 3 + ["corruption"] * 2
    assert [run.judge(each)[0] for each in outcomes] == expected
    assert [choice for choice, each in enumerate(outcomes) if each.corrections] == [1]


def test_a_jump_to_nowhere_crashes_whatever_ran_before_it(board, tmp_path):
    source = SEMIHOSTING.replace('call(3, "2");', 'call(3, "2"); __asm__("HINT");')
    source = source.replace("HINT", "wfe" if board == "cortex-m3" else "nop")
    run = injector(build(tmp_path, board, source)).golden_run
    processor = run.machine.processor
    for moment in range(run.length):
        run.go_to(run.liveness.boundary(moment))
        processor.flip(processor.registers[-1], 30)
        assert run.judge(run.finish(may_rejoin=False))[0] == "crash", moment


def test_a_jump_into_ram_runs_what_that_trial_has_there(board, tmp_path):
    source = r"""
    #ifdef __arm__
    enum { LOAD = 0x2000, SCALE = 1, RETURN = 0x4770, THUMB = 1 };
    #else
    enum { LOAD = 0x4501, SCALE = 4, RETURN = 0x8082, THUMB = 0 };
    #endif
    volatile uint16_t code[2];
    int main(void) {
      begin();
      code[0] = LOAD + SCALE * choice, code[1] = RETURN;
      OUTPUT = choice ? ((int (*)(void))((uintptr_t)code + THUMB))() : 7;
      return 0;
    }
    """
    run = injector(build(tmp_path, board, CHOOSING + source)).golden_run
    assert verdicts(run, [7, 6, 0, 7]) == ["masked", "corruption", "masked", "masked"]


def test_a_jump_to_a_device_runs_the_values_that_it_gives(board, tmp_path):
    source = "int main(void) { begin(); if (choice) ((void (*)(void))(choice << 28 | THUMB))(); OUTPUT = 7; return 0; }"
    is_arm = board == "cortex-m3"
    returns, does_nothing = (0x4770_4770, 0xBF00_BF00) if is_arm else (0x8082_8082, 0x0001_0001)
    values = write(
        tmp_path, "values", f"0x60000000:4K {returns}\n0x70000000:1M {does_nothing}\n0xA0000000:4K {returns}"
    )
    image = build(tmp_path, board, CHOOSING + source, f"-DTHUMB={is_arm:d}")
    run = injector(image, api.board(peripherals=values)).golden_run
    # The architecture lets no Cortex-M execute from 0xA0000000.
    assert verdicts(run, [6, 7, 9, 10, 6]) == ["masked", "hang", "crash", "crash" if is_arm else "masked", "masked"]


@pytest.mark.parametrize(
    ("transfer", "verdict"),
    [
        ("ldr r2, [r1]", "masked"),
        ("cmp r1, r1; it ne; ldrdne r2, r3, [r1]", "masked"),
        ("cmp r1, r1; itt eq; ldrdeq r2, r3, [r1]; moveq r1, #0", "crash"),
        ("strd r2, r3, [r1], #8", "crash"),
        ("ldm r1!, {r2, r3}", "crash"),
        ("mov r12, r1; movs r1, #0; stmdb r12, {r2, r3}", "crash"),
        ("vldr s0, [r1]", "crash"),
    ],
)
def test_cortex_m_traps_unaligned_transfers_of_several_words(tmp_path, transfer, verdict):
    source = f"""
    uint32_t words[8];
    int main(void) {{
      REGISTER(0xE000ED88) = 15 << 20;
      begin();
      register char *base __asm__("r1") = (char *)(words + 4) + choice;
      __asm__ volatile("{transfer}" : "+r"(base) : : "r2", "r3", "r12", "s0", "cc", "memory");
      return 0;
    }}
    """
    run = injector(build(tmp_path, "cortex-m3", CHOOSING + source, "-mcpu=cortex-m4", "-mfloat-abi=hard")).golden_run
    assert verdicts(run, [4, 1, 2, 0]) == ["masked", verdict, verdict, "masked"]


def test_a_mirror_is_the_same_memory_at_another_address(board, tmp_path):
    source = r"""
    #define MIRRORED(pointer) ((__typeof__(pointer))((uintptr_t)(pointer) + 0x400000))
    volatile int variable;
    __attribute__((noinline)) int get(volatile int *place) { return *place; }
    int main(void) {
      begin();
      *(choice == 1 ? MIRRORED(&variable) : &variable) = 7;
      OUTPUT = (choice == 2 ? MIRRORED(&get) : get)(&variable);
      if (choice == 3) REGISTER((uintptr_t)MIRRORED(&get) & ~3) = 0;
      return 0;
    }
    """
    image = build(tmp_path, board, CHOOSING + source)
    run = injector(image).golden_run
    assert verdicts(run, [1, 2, 3]) == ["crash"] * 3
    mirrors = [f"{span.start + 0x400000:#x}={span.start:#x}" for span in [*run.image.flash, *run.image.ram]]
    run = injector(image, api.board(mirrors=mirrors)).golden_run
    assert verdicts(run, [1, 2, 3, 2]) == ["masked", "masked", "crash", "masked"]


def test_semihosting_gives_a_console_and_an_exit_but_no_files(board, tmp_path):
    run = injector(build(tmp_path, board, SEMIHOSTING)).golden_run
    assert (run.outcome.output.console, run.status, words_written(run)) == (b"one 2 three", 5, [0xFFFFFFFF])


def test_peripherals_give_their_values_in_turn_or_are_asked_for(board, tmp_path):
    image = build(tmp_path, board, "int main(void) { for (int i = 0; i < 4; i++) OUTPUT = REGISTER(0x40001000); }")
    values = write(tmp_path, "values", "0x40001000 5 0x10 0b11  # a sensor\n")
    assert words_written(injector(image, api.board(peripherals=values)).golden_run) == [5, 16, 3, 3]
    block = write(tmp_path, "block", "0x40000000:1M 1\n0x40000F00:512 2\n")
    assert words_written(injector(image, api.board(peripherals=block)).golden_run) == [2] * 4
    refused = burnish("inject", image)
    assert refused.status == 2
    assert all(part in refused.stderr for part in ("reads 0x40001000", "in main (", "--peripherals"))


def test_a_run_that_ends_by_halting_gets_a_warning_and_needs_output(tmp_path):
    source = 'int main(void) { __asm__("csrw mie, zero"); WORK; for (;;) __asm__("wfi"); }'
    talking = burnish("inject", build(tmp_path, "rv32imac", source, "-DWORK=OUTPUT=1"), "-n", 5)
    assert (talking.status, "by halting at" in talking.stderr, "in main (" in talking.stderr) == (0, True, True)
    assert "no output" in burnish("inject", build(tmp_path, "rv32imac", source, "-DWORK=")).stderr


def test_the_timer_interrupts_once_in_each_period(board, tmp_path):
    source = 'int main(void) { while (ticks < 20); OUTPUT = ticks; __asm__("wfi"); OUTPUT = ticks; return 0; }'
    run = injector(build(tmp_path, board, source)).golden_run
    assert words_written(run) == [20, 21]
    assert 200_000 < run.length < 200_600


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ([], {"CLOBBER": "nop", "KEPT": "r2", "CLASS": "r"}),
        (["-mcpu=cortex-m4", "-mfloat-abi=hard"], {"CLOBBER": "vmov.f32 s3, #9.0", "KEPT": "s3", "CLASS": "t"}),
    ],
)
def test_exceptions_nest_by_priority_and_keep_the_threads_registers(tmp_path, flags, words):
    source = PRELUDE + NESTING.replace("float kept", "float kept" if flags else "int kept")
    for word, text in words.items():
        source = source.replace(word, text)
    run = injector(link(tmp_path / "image", "cortex-m3", write(tmp_path, "main.c", source), *flags)).golden_run
    assert words_written(run) == [1, 10, 20, 11, 12, 20, 2, 10, 20, 11, 12, 30, 2]
    assert str(run.outcome.ending).startswith("halts at")


def test_bit_banding_reaches_single_bits_of_ram(tmp_path):
    source = """
    volatile uint32_t word = 0x100;
    #define BIT(n) REGISTER(0x22000000 + 32 * ((uintptr_t)&word - 0x20000000) + 4 * n)
    int main(void) { OUTPUT = BIT(8); BIT(8) = 0; BIT(17) = 1; OUTPUT = BIT(8); OUTPUT = word; return 0; }
    """
    assert words_written(injector(build(tmp_path, "cortex-m3", source)).golden_run) == [1, 0, 1 << 17]


def test_accesses_in_an_it_block_leave_no_condition_behind(tmp_path):
    source = r"""
    volatile int variable;
    int main(void) {
      for (volatile int *place = &variable; place; place = place == &variable ? &OUTPUT : 0) {
        int count = 0;
        __asm__ volatile("cmp %0, #0; ite eq; streq %0, [%1]; movne %0, #9; b 1f; 1: adds %0, #1; adds %0, #1"
                         : "+l"(count) : "l"(place) : "cc", "memory");
        OUTPUT = count;
      }
      return 0;
    }
    """
    assert words_written(injector(build(tmp_path, "cortex-m3", source)).golden_run) == [2, 0, 2]


def test_an_endless_image_needs_an_end_and_may_get_a_periodic_interrupt(tmp_path):
    source = r"""
    __attribute__((noinline)) void done(void) { __asm__ volatile(""); }
    static int count;
    __attribute__((interrupt, aligned(4))) static void external(void) {
      __asm__ volatile("rdcycle %0" : "=r"(OUTPUT));
      if (++count == 3) done();
    }
    int main(void) { __asm__("csrw mtvec, %0; csrw mie, %1" : : "r"(external), "r"(0x800)); for (;;); }
    """
    image = build(tmp_path, "rv32imac", source)
    first, second, third = words_written(injector(image, api.board(until="done", interrupts=["11:500"])).golden_run)
    assert second - first == third - second == 500
    endless = burnish("inject", image, "--interrupt", "11:500", "--timeout", 0.05)
    assert "--until" in endless.stderr
    with pytest.raises(InputError, match="no interrupt 3"):
        injector(image, api.board(interrupts=["3:500"]))


def test_code_in_ram_is_run_as_each_trial_has_left_it(board, tmp_path):
    source = r"""
    __attribute__((section(".data.code"), noinline)) unsigned mix(unsigned x) { return x * 33 + 7; }
    unsigned (*volatile step)(unsigned) = mix;
    int main(void) { unsigned x = 1; for (int i = 0; i < 200; i++) x = step(x); OUTPUT = x; return 0; }
    """
    image = build(tmp_path, board, source)
    forwards = list(injector(image, targets=["static"]).run(range(150), prune=True))
    assert forwards[::-1] == list(injector(image, targets=["static"]).run(reversed(range(150)), prune=False))
    assert {"masked", "crash", "corruption"} <= {trial.verdict for trial in forwards}


def test_the_memory_map_may_be_given(board, plain):
    found = injector(plain, example_board(board)).golden_run
    [flash], [ram] = found.image.flash, found.image.ram
    assert (ram.start, len(ram)) == ({"cortex-m3": 0x20000000, "rv32imac": 0x80010000}[board], 16 << 10)
    given = injector(plain, example_board(board, flash=[f"{flash.start:#x}:64K"], ram=[f"{ram.start}:64K"])).golden_run
    assert (len(given.image.flash[0]), len(given.image.ram[0])) == (64 << 10, 64 << 10)
    assert list(WRITE.iter_unpack(given.outcome.output.writes)) == list(WRITE.iter_unpack(found.outcome.output.writes))


@pytest.mark.parametrize("board", ["cortex-m3"], indirect=True)
def test_bad_input_is_named(board, plain, checksum, monkeypatch):
    values = EXAMPLE / f"{board}.peripherals"
    for words, cause in [
        ([plain, "--ram", "0x30000000:4K"], "outside --flash and --ram"),
        ([plain, "--ram", "64K"], "expected ADDRESS:SIZE"),
        ([plain, "--ram", "0x20000000:900M"], "at most 64 MiB"),
        ([plain, "--mirror", "0x1000"], "expected ADDRESS=ORIGINAL"),
        ([plain, "--peripherals", values, "--mirror", "0x1000000=4"], "no region of flash or RAM starts at 0x4"),
        ([plain, "--peripherals", values, "--mirror", "0x20001000=0"], "with no other memory"),
        ([plain, "--until", "absent"], "no function `absent`"),
        ([plain, "--entry", "0x10000000"], "holds no code"),
        ([plain, "--", "argument"], "takes no arguments"),
        ([checksum, "--until", "main"], "native program"),
        ([checksum, plain], "cannot be compared"),
    ]:
        finished = burnish("inject", *words)
        assert finished.status == 2, finished.stderr
        assert cause in finished.stderr
    monkeypatch.setattr("burnish.inject.campaign.find_spec", lambda name: None)
    assert "pip install 'burnish[firmware]'" in burnish("inject", plain).stderr
