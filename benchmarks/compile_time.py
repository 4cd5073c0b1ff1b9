"""What `burnish-cc` costs beside clang on the least work, and how the time grows with ten times the input."""

import compileall
from collections.abc import Callable, Iterator
from pathlib import Path

import burnish
from benchmarks.harness import BURNISH_CC, CLANG, Command, Row, Run, Settings, compare

_PROBE = "char puts(void);\nint main(void) { return puts(); }\n"
_LEAST_WORK = {
    "preprocess": "-O2 -E probe.c -o probe.i",
    "list dependencies": "-O2 -M probe.c",
    "compile at -O0": "-c probe.c",
    "link": "-O2 probe.o -o probe",
    "configure's probe": "-g -O2 probe.c -o probe",
}
_START_REPEATS = 15


def _function(body: str) -> str:
    return f"void g(int);\nunsigned f(unsigned *restrict a, int n, unsigned s) {{\n{body}\nreturn s;\n}}\n"


def _repeated(template: str, count: int) -> str:
    return "\n".join(template.replace("#", str(number)) for number in range(1, count + 1))


def _many_functions(scale: int) -> str:
    loop = "for (int i = 0; i < n; i++) s += a[i] % d ^ #;"
    return _repeated(f"int f#(int *a, int n, int d) {{ int s = 0; {loop} return s; }}", 60 * scale)


def _one_long_function(scale: int) -> str:
    return _function(
        _repeated("if (a[# % 97] > s) g(s = s * # + a[# % 89]); else s ^= s >> (# % 13 + 1);", 200 * scale)
    )


def _many_loops(scale: int) -> str:
    nest = "for (int i = 0; i < n; i++) { a[i] += s; for (int j = 0; j < n && a[j] != #; j++) s = s * 3 + a[j]; } g(s);"
    return _function(_repeated(nest, 20 * scale))


def _many_loops_that_move(scale: int) -> str:
    inner = "unsigned t = 1; for (int j = 0; j < n; j++) t = t * (2 * # + 1) + a[j];"
    return _function(_repeated(f"for (int i = 0; i < n; i++) {{ {inner} s = s * 5 + t; }} g(s);", 10 * scale))


def _a_deep_nest(scale: int) -> str:
    depth = 6 * scale
    return _function(_repeated("for (int i# = 0; i# < a[#]; i#++) { s += a[i#];", depth) + "g(s);" + "}" * depth)


def _a_huge_switch(scale: int) -> str:
    cases = _repeated("case 3 * #: s = s * # + a[# % 7]; if (# % 2) g(s / n); break;", 150 * scale)
    return _function(f"for (; *a; a++) switch (*a) {{ {cases} }}")


def _a_huge_table(scale: int) -> str:
    rows = _repeated('{# * 7919 % 1000, "row #"},', 5000 * scale)
    nest = "for (int i = 0; i < n; i++) { s = 1; for (int j = 0; j < n; j++) s = s * 3 + table[j].number; a[i] = s; }"
    return f"const struct {{ int number; const char *name; }} table[] = {{ {rows} }};\n{_function(nest)}"


_SHAPES: list[Callable[[int], str]] = [
    _many_functions,
    _one_long_function,
    _many_loops,
    _many_loops_that_move,
    _a_deep_nest,
    _a_huge_switch,
    _a_huge_table,
]


def rows(settings: Settings) -> Iterator[Row]:
    compileall.compile_dir(Path(burnish.__file__).parent, quiet=1)
    (settings.scratch / "probe.c").write_text(_PROBE)
    for case, line in _LEAST_WORK.items():
        ours, theirs = _both(line, settings, _START_REPEATS)
        yield Row(case, 1000 * ours.seconds, 1000 * theirs.seconds, "ms", "clang")
    for shape in _SHAPES:
        runs = []
        for scale in (1, 10):
            (settings.scratch / "sized.c").write_text(shape(scale))
            runs.append(_both("-O3 -c sized.c", settings, settings.repeats))
        ours, theirs = (large.seconds / small.seconds for small, large in zip(*runs, strict=True))
        note = f"at ten times the size, {runs[1][0].seconds:.2f} s beside clang's {runs[1][1].seconds:.2f} s"
        yield Row(shape.__name__.replace("_", " ").strip(), ours, theirs, "growth", note)


def _both(line: str, settings: Settings, repeats: int) -> list[Run]:
    words = ["-w", *line.split()]
    return compare([Command([*compiler, *words], settings.scratch) for compiler in (BURNISH_CC, CLANG)], repeats)
