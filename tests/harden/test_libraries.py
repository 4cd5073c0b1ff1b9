"""What hardening does for library code: its own string routines in firmware, and mathematics for each copy."""

import re
from pathlib import Path

import pytest

from burnish import api
from burnish.toolchain.bundle import RUNTIME
from tests.support.compile import build, run_program, write

FIRMWARE = ["--target=thumbv7m-none-eabi", "-ffreestanding", "-nostdlib", "-Wl,-e,main", "-fharden=detect"]
ROUTINES = re.findall(r"(?m)^ROUTINE \w+ \*?(\w+)\(", Path(RUNTIME, "strings.c").read_text())


def test_the_string_routines_agree_with_the_c_library(tmp_path):
    """On each alignment and size, and on bytes of which many are zero, equal or negative."""
    renamed = "".join(f"#define {name} own_{name}\n" for name in ROUTINES)
    restored = "".join(f"#undef {name}\n" for name in ROUTINES)
    source = f"""{renamed}#include "{RUNTIME}/strings.c"\n{restored}
        #include <stdlib.h>
        #include <string.h>
        #define SAME(view, name, ...) {{ \\
          char *a = ours + i, *b = ours + j; long got = view((long)own_##name(__VA_ARGS__), a); \\
          a = theirs + i, b = theirs + j; \\
          if (got != view((long)name(__VA_ARGS__), a) || memcmp(ours, theirs, 160)) return __LINE__; }}
        #define ORDER(x, a) ({{ int order = (x); (order > 0) - (order < 0); }})
        #define TRUTH(x, a) !!(int)(x)
        #define SIZE(x, a) (x)
        #define PLACE(x, a) ({{ long at = (x); at ? at - (long)a : -1; }})
        int main(void) {{
          static _Alignas(8) char ours[160], theirs[160];
          for (int i = 0; i < 17; i++) for (int j = 0; j < 17; j++) for (int n = 0; n < 35; n++) {{
            for (int k = 0; k < 160; k++) ours[k] = theirs[k] = k % 64 == 63 ? 0 : rand() % 16 ? 'a' : rand() % 3 * 99;
            SAME(ORDER, memcmp, a, b, n) SAME(TRUTH, bcmp, a, b, n) SAME(ORDER, strcmp, a, b)
            SAME(ORDER, strncmp, a, b, n) SAME(SIZE, strlen, a) SAME(SIZE, strnlen, a, n)
            SAME(PLACE, memchr, a, 99 * j, n) SAME(PLACE, strchr, a, 99 * j) SAME(PLACE, memmove, a, b, n)
            SAME(PLACE, memcpy, a, b + 64, n) SAME(PLACE, strncpy, a, b + 64, n) SAME(PLACE, strcpy, a, b + 64)
            SAME(PLACE, memset, a, 99 * j, n)
          }}
        }}"""
    assert run_program(build(tmp_path, source, "-fno-builtin", "-D_DEFAULT_SOURCE")).returncode == 0


def test_firmware_gets_them_unless_it_has_its_own(compile_c, tmp_path):
    own = write(tmp_path, "own.c", "unsigned strlen(const char *text) { return 3; }")
    source = """
        unsigned strlen(const char *);
        int main(char *to, char *from) { return __builtin_memcpy(to, from, strlen(from)), 0; }"""
    compile_c(source, "-O1", *FIRMWARE, own, f"-Wl,-Map={tmp_path}/map")
    places = re.findall(r"(\S+):\(\.text.*\)\n(?:.*\$.*\n)*.* (\w+)\n", (tmp_path / "map").read_text())
    files = {name: file for file, name in places}
    assert "burnish-strings.a" in files["memcpy"]
    assert "own" in files["strlen"]


@pytest.mark.parametrize(("policy", "outcome"), [("detect", "burnish: fault detected"), ("correct", "1 34")])
def test_a_flip_in_library_mathematics_is_seen(faulty, policy, outcome):
    source = "double pow(double, double); double subject(double x) { return pow(x, 1 / x); }"
    harness = """
        #include <errno.h>
        #include <stdio.h>
        double subject(double), calls;
        double upset(double result) { return calls++ ? result : 7; }
        int main(void) { double one = subject(1); subject(1e-9), printf("%g %d", one, errno); }"""
    run = faulty(source, api.Hardening(policy), harness, lambda item: item.callee == "pow")()
    assert (run.stdout or run.stderr[:23]) == outcome
