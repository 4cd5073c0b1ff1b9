"""Random numeric loop nests, and a program that runs them on overlapping arrays, odd sizes, NaNs and wrapping indices.

Every array lies well inside one arena, whatever its offset, so each run is defined. NaNs are hashed as one value: which
of two NaNs an operation passes on is up to the compiler.
"""

import os
import random
import re
import subprocess
import sysconfig
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from burnish import api
from burnish.analysis.polyhedral.dependences import tiling_guard
from burnish.errors import Unsupported
from burnish.passes.loop_nest import driver, parallel, selection, tile_search, versions
from burnish.passes.loop_nest.plan import model, plan
from burnish.passes.loop_nest.search import Choice
from tests.support.compile import write
from tests.support.innermost_loops import InnermostWriter
from tests.support.stencils import StencilWriter

_BURNISH_CC = Path(sysconfig.get_path("scripts"), "burnish-cc")
_THREADS = {**os.environ, "OMP_NUM_THREADS": "3", "OMP_WAIT_POLICY": "passive"}
#: Only for a program that waits for ever.
_WALL_SECONDS = 600
_WIDTHS = [(2,), (2,), (2,), (3,), (4,), (8, 2)]
_PRELUDE = r"""
#include <errno.h>
#include <math.h>
#include <setjmp.h>
#include <stddef.h>
#include <stdio.h>
#define MEAN(a, b) (((a) + (b)) / 2)
enum { ROOM = 9000, ARENA = 5 * ROOM };
static unsigned long long state, hash;
static unsigned draw(unsigned below) { state = state * 6364136223846793005u + 1; return (state >> 33) % below; }
static jmp_buf failure;
__attribute__((noinline, noreturn)) void fail(long place) { hash += place; longjmp(failure, 1); }
#define CHECK(test, place) if (!(test)) fail(place);
static int size(void) { return draw(5) ? 13 + draw(60) : draw(9); }
#define RUNNER(T) \
  T arena_##T[ARENA]; \
  __attribute__((noinline)) T peek_##T(T x, T *c) { return x + c[2]; } \
  T halve_##T(T x, T *c) { return x / 2; } \
  __attribute__((noinline)) T insist_##T(T x, T *c) { CHECK(x == x, 5) return x + c[1]; } \
  T poke_##T(T x, T *c) { return c[(unsigned)hash % 64] = arena_##T[2 * ROOM / 3 + 70] = x; } \
  T (*activate_##T)(T, T *); \
  __attribute__((noinline, optnone)) static void run_##T( \
      int seed, void (*kernel)(int, int, int, int, T *, T *, T *)) { \
    T *arena = arena_##T; \
    state = seed; \
    for (int run = 0; run < RUNS; run++) { \
      int n = size(), m = run % 3 ? size() : n, p = draw(4) ? 12 + draw(9) : draw(4), most = n > m ? n : m; \
      int w = run % 4 < 3 ? (most > p ? most : p) + draw(3) : draw(20), near = run % 2; \
      T *a = arena + 2 * ROOM / 3, *b = a + 3 * ROOM / 2, *c = b + 3 * ROOM / 2; \
      if (near) c = (draw(2) ? a : b) + \
        (draw(2) ? (int)draw(9) - 4 : draw(2) ? w * (int)draw(n + 2) : (int)draw(n * w + 9)); \
      refill_##T(arena, run % 5 == 2); \
      activate_##T = draw(2) ? (draw(2) ? halve_##T : insist_##T) : draw(2) ? peek_##T : poke_##T; \
      errno = 0; \
      if (!setjmp(failure)) kernel(n, m, p, w, a, b, c); \
      hash = digest_##T(arena) + errno + hash * 31; \
    } \
    printf("kernel%d %016llx\n", seed, hash); \
    hash = 0; \
  }
#define ARRAYS(T, BITS, SPECIAL) \
  __attribute__((noinline)) static void refill_##T(T *arena, int odd) { \
    unsigned first = draw(1 << 30); \
    for (unsigned i = 0; i < ARENA; i++) \
      arena[i] = (T)((int)((first + i) * (i | 1) * 2654435761u >> 20) - 1500) / (T)SCALE_##T; \
    for (int i = 0; odd && i < 40; i++) arena[draw(ARENA)] = SPECIAL; \
  } \
  __attribute__((noinline)) static unsigned long long digest_##T(T *arena) { \
    unsigned long long sum = 0; \
    for (unsigned i = 0; i < ARENA; i++) { \
      union { T value; BITS bits; } cell = {arena[i] == arena[i] ? arena[i] : 77}; \
      sum += (cell.bits ^ (unsigned long long)cell.bits >> 29) * (2 * i + 1); \
    } \
    return sum; \
  } \
  RUNNER(T)
enum { SCALE_float = 3001, SCALE_double = 3001, SCALE_unsigned = 1, RUNS = 12 };
"""
#: For each type: the integer with its bits, and its odd values.
_ARRAYS = {
    "float": "unsigned, draw(2) ? NAN : draw(2) ? INFINITY : draw(2) ? 3e38f : -0.0f",
    "double": "unsigned long long, draw(2) ? NAN : draw(2) ? -INFINITY : draw(2) ? 1e308 : -0.0",
    "unsigned": "unsigned, -1u",
}


class _Writer:
    def __init__(self, seed: int) -> None:
        self._chance = chance = random.Random(seed)
        self.type = chance.choice(["float", "double", "double", "float", "unsigned"])
        self._counter = chance.choice(["int", "int", "long", "size_t", "unsigned"])
        self._stride = chance.choice(["w", "w", "w", "80", "(w + 1)"])
        self._lanes: list[str] = []

    def _pick(self, *options):
        return self._chance.choice(options)

    def _rarely(self, probability=0.12):
        return self._chance.random() < probability

    def _loop(self, name, size, outer):
        start, end = "0", size
        if outer and self._rarely(0.2):
            other = self._pick(*outer)
            start, end = self._pick(("0", other), ("0", f"{other} + 1"), (other, size), (f"{other} + 1", size))
        elif self._rarely():
            start = self._pick("1", "2")
        if self._rarely():
            return f"for ({self._counter} {name} = {end}; {name}-- > {start};)"
        step = f"{name} += 2" if self._rarely(0.04) else f"{name}++"
        return f"for ({self._counter} {name} = {start}; {name} < {end}; {step})"

    def _subscript(self, name):
        if self._rarely():
            return f"((long){name} {self._pick('+ 1', '- 1', '+ 3', '+ p')})"
        if self._rarely(0.03):
            return self._pick(
                f"(unsigned char)({name} + 230)", f"(int)({name} + 4294967290u)", f"(signed char)({name} * 3)"
            )
        return name

    def _element(self, array, names):
        row, column = map(self._subscript, self._chance.sample(names, 2) if len(names) > 1 else names * 2)
        if len(names) == 1 or self._rarely(0.15):
            return f"{array}[{column}]"
        if "char" in row or "4294" in row:
            row, column = names[0], row
        return f"{array}[{'(long)' * ('(' in row + column)}{row} * {self._stride} + {column}]"

    def _input(self, names):
        """It moves with the innermost counter."""
        array = "c" if self._rarely(0.08) else self._pick("a", "b")
        return self._element(array, [self._pick(*names[:-1]), names[-1]] if len(names) > 1 else names)

    def _update(self, total, names):
        x, y = self._input(names), self._input(names)
        if self.type == "unsigned":
            return self._pick(
                f"{total} = {total} * 31 + {x};",
                f"{total} += {x} * {y};",
                f"{total} = ({total} ^ {x}) * {y} + 1;",
                f"{total} = {total} * 3 + {x} / ({y} | 1);",
            )
        mean = self._pick("fmin", *["MEAN"] * 6)
        # Nothing is stored there, so the sign is never that of a computed NaN.
        sign = f"{total} = copysign({total} + 1, a[-900 - (long){names[-1]}]);"
        return self._pick(
            f"{total} += {x} * {y};",
            f"{total} -= {x} * {y};",
            f"{total} += {x};",
            f"{total} += sqrt{'f' * (self.type == 'float')}({x} + {self._pick('0.5f', '0.498f', '0.45f')});",
            sign if self._rarely() else f"{total} = {mean}({total} + 1, {x} * floor({y}));",
            f"{total} = {total} * {x} + {y};",
            f"{total} = {x} > {total} ? {x} : {total} - {y};",
            f"{total} += {x} / (2 + {total} * {total});",
            f"{total} += {x} * ({self.type})({names[0]} + {names[-1]});",
        )

    def _inner(self, total, names):
        inner = [*names, "k"]
        statements = [self._update(total, inner)]
        if self._rarely():
            statements.insert(
                self._pick(0, 1), f"if ({total} > {'4000000000u' if self.type == 'unsigned' else 1}) break;"
            )
        if self._rarely(0.2):
            statements.insert(
                self._pick(0, len(statements)), f"{self._element('c', inner[-2:])} {self._pick('=', '+=')} {total};"
            )
        if self._rarely(0.08):
            statements.append(
                f"if ({self._pick('k & 1', 'p > 15', 'a[k] > 0', f'k != {names[-1]}')}) {self._update(total, inner)}"
            )
        if self._rarely(0.15):
            test = self._pick(f"k != {names[-1]}", f"{self._input(inner)} > 0", f"({names[-1]} + k) % 3")
            arms = [self._update(total, inner), f"{self._element('c', inner[-2:])} = {total};", f"{total} = 1 - b[k];"]
            then, otherwise = self._chance.sample(arms, 2)
            statements.append(f"if ({test}) {then}" + f" else {otherwise}" * self._rarely(0.5))
        if self._rarely(0.03):
            statements.insert(0, self._assertion(total, "k"))
        if self._rarely(0.08):
            statements.append(f"{total} += *walker++;")
        if self._rarely(0.12):
            statements.append(f"for (int l = 0; l < {self._pick('p', 'k')}; l++) {self._update(total, [*inner, 'l'])}")
        return f"{self._loop('k', self._pick('p', 'p', 'm', '20'), names)} {{ {' '.join(statements)} }}"

    def _assertion(self, total, counter):
        tests = [f"{counter} < w", f"{counter} + 3 < 2 * p + 20 && {counter} != 50"]
        tests += [f"!isnan({total})", f"isfinite({total})", f"!isinf({total} * {total})"] * (self.type != "unsigned")
        return f"CHECK({self._pick(*tests)}, {self._pick('1', counter)})"

    def _checked_sum(self, names):
        x, y = (self._input([*names, "k"]) for _ in range(2))
        term = self._pick(f"{x} * {y}", f"{x} * {y}", x, f"({x} - {y}) * {x}", f"{x} * {y} * {x} * {y}")
        checks = [self._assertion("s", "j"), *(f"s = {each}_{self.type}(s, c);" for each in ("insist", "activate"))]
        loop = f"{self._loop('k', self._pick('p', 'n'), names)} s {self._pick('+=', '-=')} {term};"
        return f"{self.type} s = {self._pick('0', 'b[j]')}; {loop} {self._pick(checks[0], *checks)} c[j] = s;"

    def _body(self, names):
        if self._rarely(0.3):
            return self._wavefront() if self._rarely(0.6) else self._checked_sum(names)
        is_plain = not self._rarely(0.25)
        result = f"c[{f'i * {self._stride} + ' * (len(names) - 1)}j]" if is_plain else self._element("c", names)
        total = result if self._rarely(0.3) else "s"
        statements = [f"{self.type} s = {self._pick('0', '1', self._input(names))};", self._inner(total, names)]
        if self._rarely(0.06):
            row = f"a + j * {self._stride}"
            statements.append(f"for ({self.type} *q = {row}; q {self._pick('<', '!=')} {row} + p; q++) s = s * *q + 1;")
        if self._rarely(0.06) and self.type != "unsigned":
            statements.append("s = fabs(s) < 9 ? s * s + 0.01 : 1; while (s < 50) s = s * 1.25 + 0.125;")
        if self._rarely(0.2):
            statements.append(self._inner(self._pick(total, "s"), names))
        if self._rarely(0.15):
            statements.append(self._assertion("s", "j"))
        if self._rarely(0.1):
            statements.append(f"s = {self._pick('activate', 'activate', 'peek', 'insist')}_{self.type}(s, c);")
        if self._rarely(0.08):
            statements.append(
                self._pick("s += b[before]; before = j;", "for (int k = 0; k < 13; k++) s += a[count++];")
            )
        if self._rarely(0.15) and self.type != "unsigned":
            root = "sqrtf" if self.type == "float" else "sqrt"
            statements.append(self._pick(f"s = {root}(s);", f"s = j == p ? {root}(s) : s / {self._input(names)};"))
        if self._rarely():
            statements.append(self._pick("carried += s;", "s += carried; carried = s;", "carried = s;"))
        if total == "s" or self._rarely(0.3):
            statements.append(f"{'if (s > 0) ' * self._rarely()}{result} {self._pick('=', '=', '+=')} s;")
        if self._rarely(0.06):
            statements.append(f"{self._element('c', names)} = {result};")
        return "\n    ".join(statements)

    def _wavefront(self):
        """A stencil in place, on rows `j` and columns `k`."""

        def near(array="c"):
            row, column = self._pick(-1, -1, 0, 0, 0, 1, -2), self._pick(-1, -1, 0, 1, 1, 2, -3, 5)
            return f"{array}[((long)j + {row}) * {self._stride} + (long)k + {column}]"

        mean = " + ".join(near(self._pick(*"cccca")) for _ in range(self._pick(1, 2, 3, 5)))
        update = self._pick(f"({mean}) / 5", f"(s + {mean}) / 6", f"({near()} < s ? s : 1 - s) + a[j]")
        statements = [f"c[(long)j * {self._stride} + k] = s = {update};"]
        statements += self._pick([], [], [], [f"{near()} = s + 1;"], ["b[k] = s;"], ["s += *walker++;"])
        before = self._pick("", "", "c[j] = s;", "if (j > 3) s = b[j];")
        after = self._pick("", "", "carried += s;", f"c[(long)j * {self._stride}] = s;")
        loop = self._loop("k", self._pick("n", "n", "p", "30"), ["j"])
        return f"{self.type} s = {self._pick('1', 'c[j]')}; {before} {loop} {{ {' '.join(statements)} }} {after}"

    def function(self, name):
        names = self._pick(["j"], ["i", "j"])
        loops = [self._loop(each, "m" if each == "j" else "n", names[:depth]) for depth, each in enumerate(names)]
        restart = "walker = b; count = 0; " * (len(names) - 1)
        signature = f"(int n, int m, int p, int w, {self.type} *a, {self.type} *b, {self.type} *c)"
        text = self._definition(name, signature, loops, restart, names)
        return self._with_struct(name, signature, text) if self._rarely(0.2) else text

    def _with_struct(self, name, signature, text):
        """The sizes and arrays are fields, and one of the sizes may lie among the results, which overwrite it."""
        body = re.sub(r"\b[nmwabc]\b", r"s_->\g<0>", text.partition(signature)[2])
        body = re.sub(r"\bp\b", "(*s_->p & 31)" if self._rarely(0.3) else "*s_->p", body)
        place = "(int *)c + 5" if "& 31" in body and self.type == "unsigned" else "&p"
        return f"""
struct of_{name} {{ int n, m, w, *p; {self.type} *a, *b, *c; }};
__attribute__((noinline)) void {name}_(struct of_{name} *s_){body}
__attribute__((noinline)) void {name}{signature} {{ {name}_(&(struct of_{name}){{n, m, w, {place}, a, b, c}}); }}
"""

    def _definition(self, name, signature, loops, restart, names):
        return f"""
__attribute__((noinline)) void {name}{signature} {{
  {self.type} carried = 0, *walker = b;
  int before = 3, count = 0;
  {" ".join(loops[:-1])} {{ {restart}{loops[-1]} {{
    {self._body(names)}
  }} }}
  c[-9] = carried + *walker;
}}
"""


def program(seeds: Iterable[int]) -> str:
    """Odd seeds give innermost loops, but for one in four, which gives a stencil."""
    kinds = [_Writer, InnermostWriter] * 3 + [_Writer, StencilWriter]
    writers = {seed: kinds[seed % len(kinds)](seed) for seed in seeds}
    kernels = "".join(writer.function(f"kernel{seed}") for seed, writer in writers.items())
    calls = "".join(f"  run_{writer.type}({seed}, kernel{seed});\n" for seed, writer in writers.items())
    types = sorted({writer.type for writer in writers.values()})
    arrays = "".join(f"ARRAYS({each}, {_ARRAYS[each]})\n" for each in types)
    return f"{_PRELUDE}{arrays}{kernels}int main(void) {{\n{calls}}}\n"


@contextmanager
def without_cost_model() -> Iterator[None]:
    """Within it the pass takes any loop and any number of lanes, however unlikely the guard is to hold."""

    def any_choice(search, nest):
        chance = random.Random(search.cfg.function.name)
        if chance.random() < 0.8 and _any_tiles(search, nest):
            return [], 1
        loops = [loop for loop in search.cfg.loops if loop.header in nest]
        for loop in sorted(loops, key=lambda each: chance.random() + (not each.children) / 2):
            with suppress(Unsupported):
                base, outer = _any_plan(search.cfg, loop, chance), None
                base = replace(base, prefetches=not base.schedule.skew and chance.random() < 0.3)
                plans = [base.with_lanes(each) for each in chance.choice(_WIDTHS)]
                if loop.parent and not base.nest.body.is_prefix and chance.random() < 0.5:
                    outer = plan(model(search.cfg, loop.parent), vectorised=False)
                    outer = outer if loop.header not in outer.schedule.tail else None
                versions.require_legal(Choice(plans, outer, 0), ())
                return [Choice(plans, outer, 0)], 0
        return [], 1

    with (
        mock.patch.multiple(selection, _best=any_choice, choose_tiles=_any_tiles),
        mock.patch.multiple(tile_search, _LEAST_SWEEP=0, _LEAST_TILE=0, _LEAST_ROWS=0),
        mock.patch.object(driver, "wanted", _is_kernel),
        mock.patch.multiple(parallel, _LEAST_WORK=1, _LEAST_ITERATIONS=2),
    ):
        yield


def _is_kernel(function, options):
    return function.name.startswith("kernel")


@lru_cache(maxsize=8)
def _any_tiles(search, loop):
    chance = random.Random(search.cfg.function.name)
    with suppress(Unsupported):
        nest = model(search.cfg, loop)
        for tiling in tile_search.tilings(nest, chance.choice([2, 3, 8]), chance.choice([1, 2, 5, 16])):
            with suppress(Unsupported):
                guard = tiling_guard(tiling)
                if chance.random() < 0.2 or any(guard.holds(each.symbols(nest, True)) for each in search.samples):
                    return tile_search.TileChoice(tiling, guard)
    return None


def _any_plan(cfg, loop, chance):
    if not loop.children and chance.random() < 0.9:
        with suppress(Unsupported):
            prefix = model(cfg, loop, is_prefix=True)
            if not prefix.wrap_around or chance.random() < 0.2:
                return plan(prefix, vectorised=True)
    nest = model(cfg, loop)
    stores_in_rows = any(each.writes and cfg.loop_of[each.block] is not loop for each in nest.accesses.values())
    if chance.random() < (0.6 if stores_in_rows else 0.1):
        with suppress(Unsupported):
            return plan(nest, vectorised=False, skew=chance.choice([1, 2, 2, 3]))
    return plan(nest, vectorised=chance.random() < 0.6, together=chance.choice([None, None, 1]))


class Comparison(NamedTuple):
    #: The names of kernels.
    different: list[str]
    transformed: set[str]
    #: Those of them that have a loop on several threads.
    parallel: set[str]
    #: What the checker refused, and failures of the pass.
    complaints: list[str]


def compare_with_clang(folder: Path, seeds: Iterable[int], flags: Sequence[str]) -> Comparison:
    source, is_cross = write(folder, "nests.c", program(seeds)), any("aarch64" in flag for flag in flags)
    plain = [flag for flag in flags if not flag.startswith("-fburnish")]
    command = [_BURNISH_CC, "-fno-burnish", "-w", *plain, source, "-o", folder / "clang", "-lm"]
    subprocess.run(command, check=True)
    result = api.cc([*flags, "-w", str(source), "-o", str(folder / "burnish"), "-lm"])
    expected, found = (output_of([*["qemu-aarch64"] * is_cross, folder / name]) for name in ("clang", "burnish"))
    assert expected
    printed = set((found or "").splitlines())
    remarks = [remark for remark in result.remarks if remark.pass_name in ("nests", "parallel")]
    return Comparison(
        [line.split()[0] for line in expected.splitlines() if line not in printed],
        {remark.function.rstrip("_") for remark in remarks if remark.applied},
        {remark.function.rstrip("_") for remark in remarks if remark.applied and remark.pass_name == "parallel"},
        [*(f"{each.function}: {each.message}" for each in remarks if "not proved" in each.message), *result.faults],
    )


def output_of(command: Sequence[str | Path], cpu_seconds: int = 60) -> str | None:
    """None if the program fails or does not end."""
    limited = ["sh", "-c", f'ulimit -t {cpu_seconds}; exec "$@"', "sh", *command]
    try:
        done = subprocess.run(limited, env=_THREADS, capture_output=True, text=True, timeout=_WALL_SECONDS, check=False)
    except subprocess.TimeoutExpired:
        return None
    return None if done.returncode else done.stdout
