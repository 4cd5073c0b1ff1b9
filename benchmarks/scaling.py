"""Two workers against one, by the clock, on a long job of each kind. It needs two idle cores."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.harness import BURNISH, CLANG, Command, Row, Settings, build, run

#: Each item is a fixed amount of work, and differs from the others in its constants. An item that ran until its
#: time-out would take as long on a shared core as on one of its own, and flatter the second worker.
_PAIR = """
define i{bits} @src(i{bits} noundef %x, i{bits} noundef %y) {{
  %sum = add i{bits} %y, {number}
  %product = mul i{bits} %x, %sum
  ret i{bits} %product
}}
define i{bits} @tgt(i{bits} noundef %x, i{bits} noundef %y) {{
  %first = mul i{bits} %x, %y
  %second = mul i{bits} %x, {number}
  %product = add i{bits} %first, %second
  ret i{bits} %product
}}
"""
_FUNCTION = """
define i32 @f{number}(i32 %x, i32 %y) {{
  %both = and i32 %x, %y
  %either = or i32 %x, %y
  %sum = add i32 %both, %either
  %result = xor i32 %sum, {number}
  ret i32 %result
}}
"""
_PROGRAM = r"""
#include <stdio.h>
int main(void) {
  unsigned state = 1;
  for (unsigned i = 0; i < 1000000; i++) state = (state ^ state >> 7) * 33 + i;
  printf("%u\n", state);
}
"""
_PAIRS, _BITS, _FUNCTIONS, _TRIALS = 1000, 6, 192, 3500


def rows(settings: Settings) -> Iterator[Row]:
    share = 10 if settings.quick else 1
    yield _scaling("verify", [_pairs(settings.scratch / "pairs", _PAIRS // share), "--timeout", "600"])
    yield _scaling("superopt", [_functions(settings.scratch / "functions.ll", _FUNCTIONS // share), "--timeout", "600"])
    yield _scaling("inject", [_program(settings.scratch / "program"), "--trials", str(_TRIALS // share)])


def _scaling(command: str, words: Sequence[str | Path]) -> Row:
    two, one = (run(Command([*BURNISH, command, *words, "-j", jobs])) for jobs in "21")
    note = f"-j 1; CPU time {two.seconds:.1f} s and {one.seconds:.1f} s"
    return Row(f"{command} -j 2", two.wall_seconds, one.wall_seconds, note=note)


def _pairs(folder: Path, count: int) -> Path:
    folder.mkdir()
    for number in range(count):
        (folder / f"{number}.ll").write_text(_PAIR.format(bits=_BITS, number=number % (1 << _BITS)))
    return folder


def _functions(path: Path, count: int) -> Path:
    path.write_text("".join(_FUNCTION.format(number=1000 + number) for number in range(count)))
    return path


def _program(path: Path) -> Path:
    source = path.with_suffix(".c")
    source.write_text(_PROGRAM)
    build(CLANG, [source], path, ["-O2"])
    return path
