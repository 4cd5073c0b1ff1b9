"""Each step of a policy, with faults put into chosen runs of one multiplication."""

import signal

import pytest

from burnish import api
from burnish.errors import InputError
from burnish.harden.policy import CORRECT, Handler, Policy, Retry, Vote, parse_policy
from tests.support.compile import write

SUBJECT = "{type} subject({type} a, {type} b) {{ return a * b; }}"
#: The arguments are what is added to the first runs.
HARNESS = """
    #include <stdio.h>
    #include <stdlib.h>
    extern unsigned long __burnish_corrected;
    static char **errors;
    static int runs;
    {type} subject({type}, {type});
    {type} upset({type} value) {{ runs++; return *errors ? value + ({type})atof(*errors++) : value; }}
    void complain(const char *place) {{ printf("complaint "), fflush(stdout); }}
    int main(int count, char **words) {{
      errors = words + 1;
      double product = subject(6, 7);
      printf("%g in %d%s", product, runs, __burnish_corrected ? " corrected" : "");
    }}"""
STOPS = "stops"


@pytest.mark.parametrize(
    ("type", "policy", "outcomes"),
    [
        ("int", "detect", {"": "42 in 2", "1": STOPS, "0 1": STOPS}),
        ("int", "copies(4)", {"": "42 in 4", "0 0 0 1": STOPS}),
        ("int", "correct", {"1": "42 in 3 corrected", "0 1": "42 in 3 corrected", "0 0 1": "42 in 3", "1 2": STOPS}),
        ("int", "copies(5) vote(majority)", {"1 0 2": "42 in 5 corrected", "1 1": "42 in 5 corrected", "1 2 3": STOPS}),
        ("int", "copies(3) vote(bitwise)", {"1 4 16": "42 in 3 corrected"}),
        ("int", "copies(3) vote(median)", {"-50 9 1": "43 in 3 corrected", "9 -50": "42 in 3 corrected"}),
        ("double", "copies(3) vote(median)", {"nan 5": "47 in 3 corrected", "0 1e9": "42 in 3 corrected"}),
        ("double", "copies(2) vote(mean)", {"0 1": "42.5 in 2 corrected"}),
        ("float", "copies(2) within(0.5)", {"0 0.25": "42 in 2 corrected", "0 0.75": STOPS, "0 nan": STOPS}),
        ("double", "detect", {"nan -nan": "nan in 2", "nan 0": STOPS}),
        ("int", "detect retry(2)", {"1": "42 in 4 corrected", "1 0 0 1": "42 in 6 corrected", "1 0 1 0 1": STOPS}),
        ("int", "copies(3) retry(1) vote(majority)", {"1 0 0 1": "42 in 6 corrected", "1 0 0 1 2": STOPS}),
        ("int", "detect handler(complain)", {"": "42 in 2", "1": "complaint stops"}),
        ("int", "correct handler(complain) proceed", {"1": "42 in 3 corrected", "1 2": "complaint 43 in 3 corrected"}),
        ("int", "staged(2,2)", {"": "42 in 3", "1": "42 in 5 corrected", "1 1": "42 in 5 corrected"}),
        ("int", "staged(2,1) handler(complain)", {"1": "complaint stops"}),
    ],
)
def test_a_policy_meets_faults_as_it_says(faulty, type, policy, outcomes):
    source, harness = SUBJECT.format(type=type), HARNESS.format(type=type)
    run = faulty(source, api.Hardening(policy), harness, lambda item: item.opcode in ("mul", "fmul"))
    for errors, expected in outcomes.items():
        result = run(*errors.split())
        if result.returncode:
            assert result.returncode == -signal.SIGABRT
            assert result.stderr.startswith("burnish: fault detected in subject, at ")
        assert result.stdout + (STOPS if result.returncode else "") == expected, errors


def test_a_policy_prints_as_it_is_read():
    policy = Policy(3).then(Retry(2), Vote(), Handler("log"))
    assert str(policy) == "copies(3) retry(2) vote(majority) handler(log)"
    assert parse_policy(str(policy)) == policy
    assert parse_policy("correct") is CORRECT


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "cannot read"),
        ("vote(majority)", "cannot read"),
        ("copies(3) vote(loudest)", "cannot read"),
        ("copies(3", "cannot read"),
        ("copies(99)", "from 1 to 9"),
        ("copies(2) vote(majority)", "odd number"),
        ("none retry(1)", "needs copies"),
        ("staged(3,2)", "even m"),
        ("detect within(nan)", "finite"),
        ("detect handler(a-b)", "C function"),
        ("detect handler(log fault)", "C function"),
        ("detect retry(1 0)", "cannot read"),
    ],
)
def test_a_bad_policy_is_refused_with_its_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_policy(text)


SCOPED = """#include <burnish.h>
    BURNISH_HARDEN("copies(5)") int five(int a, int b) { return a * b; }
    BURNISH_EXEMPT int exempt(int a, int b) { return a / b; }
    static int helper(int a, int b) { return a % b; }
    int blocks(int a, int b) {
      int x = a - b;
      BURNISH_HARDEN_BEGIN("copies(4)")
      x = helper(x, b);
      BURNISH_HARDEN_BEGIN("none")
      x = (unsigned)x / a;
      BURNISH_HARDEN_END
      BURNISH_HARDEN_END
      return x >> b;
    }"""


def copies_of(text, *opcodes):
    return [text.count(f" = {opcode} i32") for opcode in opcodes]


def test_the_header_chooses_policies_for_functions_and_blocks(tmp_path):
    text = api.harden(write(tmp_path, "test.c", SCOPED), cflags=["-O2", "-g"]).ir
    assert copies_of(text, "mul", "sdiv", "sub", "srem", "udiv", "ashr") == [5, 1, 2, 4, 1, 2]


def test_python_chooses_them_too_and_wins(tmp_path):
    file = write(tmp_path, "test.c", SCOPED)
    hardening = api.Hardening("none", functions={"five": Policy(3)}, blocks={api.Lines(file, 13, 13): "copies(6)"})
    assert copies_of(api.harden(file, hardening).ir, "mul", "sub", "ashr") == [3, 1, 6]


def test_the_marks_work_in_a_build_without_debug_information(compile_c):
    assembly, _ = compile_c(SCOPED, "-O2", "-S", "--target=aarch64-linux-musl", "-fharden-policy=none")
    assert assembly.read_text().count("msub") == 4


def test_the_header_is_harmless_without_hardening(tmp_path, capfd):
    file = write(tmp_path, "test.c", SCOPED)
    assert api.cc(["-fno-burnish", "-Wall", "-Wextra", "-pedantic", "-Werror", "-fsyntax-only", file]).status == 0
    assert api.cc(["-Werror", "-fsyntax-only", file]).status == 0
    assert "ignored without an -fharden flag" in capfd.readouterr().err


@pytest.mark.parametrize(
    ("source", "flag", "cause"),
    [
        ('#include <burnish.h>\nBURNISH_HARDEN("twice") void f(void) {}', "-O1", "test.c:2: error: cannot read"),
        ("int log_it;\nint f(int a) { return a * a; }", "-fharden-policy=detect,handler(log_it)", "must be declared"),
        ("int f(int a) { return a * a; }", "--target=i386-linux-musl", "cannot harden code for"),
    ],
)
def test_what_cannot_be_hardened_fails_the_build(tmp_path, capfd, source, flag, cause):
    output = tmp_path / "test.o"
    assert api.cc(["-fharden=detect", flag, "-c", write(tmp_path, "test.c", source), "-o", output]).status == 1
    assert cause in capfd.readouterr().err
    assert not output.exists()


def test_a_functions_policy_holds_for_its_specialised_versions(compile_c):
    source = """
        __attribute__((noinline)) static int sum(int n, int (*term)(int)) {
          int total = 0;
          while (n--) total = total * 7 + term(n);
          return total;
        }
        static int square(int x) { return x * x; }
        static int cube(int x) { return x * x * x; }
        int both(int n) { return sum(n, square) + sum(n, cube); }"""
    _, remarks = compile_c(source, "-O3", "-c", "-mllvm", "-force-specialization", "-fharden-policy=sum=correct")
    assert sum(remark.startswith("'sum.specialized") for remark in remarks) == 2


@pytest.mark.parametrize(
    ("where", "warning"),
    [
        ("scale", None),
        ("inlined", None),
        ("elsewhere", None),
        ("scael", "names 'scael', but this file has no code of such a function; did you mean 'scale'?"),
        ("absent.c:1-2", "names lines of 'absent.c', but there is no such file"),
    ],
)
def test_a_policy_for_something_that_is_not_there_draws_a_warning(compile_c, where, warning):
    source = """int elsewhere(int);
        static int inlined(int x) { return x * x; }
        int scale(int x) { return elsewhere(inlined(x)); }"""
    _, messages = compile_c(source, "-O2", "-c", f"-fharden-policy={where}=correct")
    warnings = [each.removeprefix("-fharden-policy ") for each in messages if each.startswith("-fharden-policy")]
    assert warnings == ([warning] if warning else [])
