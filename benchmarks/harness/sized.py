"""Seeded C programs of any size, free of undefined behaviour, whose run time is in proportion to their text."""

from collections.abc import Callable
from pathlib import Path
from random import Random

_HEADER = """#include <stdio.h>
#include <stdlib.h>
#include <string.h>
struct node { struct node *next; unsigned value; };
extern unsigned table[64];
"""
_STATEMENTS = (
    "for (int i = 0; i < n; i++) s += p[i] ^ {c}u;",
    "for (int i = 0; i < n; i++) {{ unsigned t = 0; for (int j = 0; j < n; j++) t += p[j]; s ^= t * {c}u + i; }}",
    "if (s % {k} == 1) table[{i}] += s; else s = (s << 3 | s >> 29) + table[{i}];",
    "q = s & {k} ? &table[{i}] : &s; *q += {c}u;",
    "switch (s & 3) {{ case 0: s += {c}u; break; case 1: s ^= p[{k} % n]; break; default: s = s / {k} + 1; }}",
    "{{ struct node *new = malloc(sizeof *new); if (!new) abort(); *new = (struct node){{list, s}}; list = new; }}",
    "for (struct node *at = list; at && at->value % {k}; at = at->next) s += at->value;",
    "s = (s | {c}u) + (s & table[{i}]) - (s >> {k});",
    '{{ char text[16]; snprintf(text, sizeof text, "%u", s); s += strlen(text); }}',
)
_FUNCTION = """unsigned f{number}(unsigned s, const unsigned *p, int n) {{
  struct node *list = 0;
  unsigned *q;
  {body}
  while (list) {{ struct node *next = list->next; free(list); list = next; }}
  return s;
}}
"""
_MAIN = """unsigned table[64];
int main(int argc, char **argv) {{
  unsigned data[8] = {{3, 1, 4, 1, 5, 9, 2, 6}}, s = argc;
  {calls}
  printf("%u\\n", s);
}}
"""
_USUAL_STATEMENTS, _FUNCTIONS_IN_A_FILE = 5, 3
#: Each function in a run of this many calls the one before it.
_CHAIN = 4


def many_functions(folder: Path, count: int) -> list[Path]:
    return _write(folder, files=1, functions=count, statements=_USUAL_STATEMENTS)


def one_long_function(folder: Path, statements: int) -> list[Path]:
    return _write(folder, files=1, functions=1, statements=statements)


def many_files(folder: Path, count: int) -> list[Path]:
    return _write(folder, files=count, functions=_FUNCTIONS_IN_A_FILE, statements=_USUAL_STATEMENTS)


#: Each way to grow, with its usual size.
SHAPES: dict[Callable[[Path, int], list[Path]], int] = {many_functions: 20, one_long_function: 30, many_files: 4}


def _write(folder: Path, files: int, functions: int, statements: int) -> list[Path]:
    folder.mkdir(parents=True)
    random, total = Random(0), files * functions
    prototypes = "".join(f"unsigned f{number}(unsigned, const unsigned *, int);\n" for number in range(total))
    (folder / "all.h").write_text(_HEADER + prototypes)
    paths = [folder / f"part{index}.c" for index in range(files)]
    for index, path in enumerate(paths):
        numbers = range(index * functions, (index + 1) * functions)
        parts = ['#include "all.h"\n', *(_function(number, statements, random) for number in numbers)]
        path.write_text("".join(parts) + (_main(total) if index == 0 else ""))
    return paths


def _function(number: int, statements: int, random: Random) -> str:
    body = [
        random.choice(_STATEMENTS).format(c=random.getrandbits(20), k=random.randrange(3, 30), i=random.randrange(64))
        for _ in range(statements)
    ]
    if number % _CHAIN:
        body.append(f"s = f{number - 1}(s, p, n);")
    return _FUNCTION.format(number=number, body="\n  ".join(body))


def _main(functions: int) -> str:
    heads = [number for number in range(functions) if (number + 1) % _CHAIN == 0 or number + 1 == functions]
    return _MAIN.format(calls="\n  ".join(f"s = f{number}(s, data, 7 + argc % 2);" for number in heads))
