"""Pairs of small C functions with their data. In every name, `#` stands for what tells one pair from another.

A source has no undefined behaviour that the sanitisers miss: no read is uninitialised, or of the wrong type.
"""

import re
from dataclasses import dataclass
from random import Random

PRELUDE = """\
#include <errno.h>
#include <fenv.h>
#include <stdlib.h>
#include <string.h>
struct item { char tag; int value; int *link; };
int event(int);
void use(int *);
void visit(struct item *);
"""
HEADER = "int f#(int x, int y, int *p, int *q, float *r, struct item *s) {"
DATA = ("int counter# = 3;", 'const char *name# = "abc";', "const int table#[4] = { 1, 2, 3, 5 };")

#: By family. E is any expression, C a condition and K a constant; `$` makes a name unique, and `|` parts lines.
_STATEMENTS = {
    "arithmetic": ("v = E;", "v += E;", "if (C) v = E;", "v = C ? E : E;", "unsigned char t$ = E;|v ^= t$;"),
    "guard": (
        "if (x < K) {|int t$ = x + K;|v ^= t$;|}",
        "if (y > 0) {|int t$ = x / y;|v ^= t$;|}",
        "if (y >= 0 && y < 4) {|int t$ = q[y];|v ^= t$;|}",
        "if (x >= 0 && x < K) {|int t$ = x * 1e6f;|v ^= t$;|}",
    ),
    "scale": ("v ^= (x * 2);", "v ^= (y * 8);", "int t$ = x & 255;|v ^= (t$ * 2);", "v ^= (x / 2);"),
    "aggregate": (
        "int m$[2][2] = { { x, K }, { y, K } };|v ^= m$[x & 1][y & 1];",
        "int m$[2][2] = { { x, K }, { y, K } };|use(m$[0]);|v ^= m$[1][0];",
        "struct { int a[2], b; } w$ = { { x, K }, y };|use(w$.a);|v ^= w$.b;",
        "struct item w$ = *s;|w$.value = E;|visit(&w$);",
    ),
    "memory": ("p[0] = E;|v += q[0];", "v += p[1];|q[x & 1] = E;", "if (p != q) *p = v;", "s->value = E;|s->tag = K;"),
    "loop": (
        "for (int i = 0; i < (x & 3); i++) {|v += p[i];|}",
        "for (int i = 0; i < (y & 3); i++) {|p[i] = E;|v ^= q[i];|}",
        "for (int i = 0; i < (x & 63); i++) {|if (i == K) v = E;|}",
        "int i$ = 0;|while (i$ < 3 && p[i$] != y) i$++;|v += i$;",
    ),
    "call": ("v += event(E);", "*p = E;|use(q);|v += *p;", "int t$ = E;|use(&t$);|v ^= t$;", "event(K);|event(v);"),
    "order": ("int t$ = event(x);|int u$ = event(K);|v += t$ ^ u$;",),
    "rounding": (
        "fesetround(FE_UPWARD);|float t$ = (x & 63) / 7.0f;|fesetround(FE_TONEAREST);|v += t$ > (x & 63) / 7.0;",
    ),
    "heap": (
        "int *h$ = malloc(8);|if (!h$) return K;|h$[0] = E;|h$[1] = K;|v += h$[x & 1];|free(h$);",
        "int *h$ = malloc(4);|if (!h$) return K;|*h$ = E;|s->link = h$;",
        "int *h$ = calloc(2, 4);|if (h$) v += h$[1];|free(h$);",
        "int *h$ = malloc(4);|*h$ = K;|int *k$ = malloc(4);|if (!k$) return K;|*k$ = v;|use(k$);|free(k$);|free(h$);",
    ),
    "errno": ("errno = 0;|s->link = malloc(4);|v += errno;", "if (C) errno = K;|v += event(v);"),
    "library": (
        "int t$ = memcmp(p, q, 4);|v += t$ < 0;",
        "int t$ = memcmp(p, q, 4);|v = - t$;",
        "memmove(p, q, 4);|v += *p;",
        "memset(p, K, 8);",
        "v += strlen(name#);",
    ),
    "data": ("counter# += E;", "v += table#[x & 3];", "v += name#[y & 1];", "v += counter#;|counter# = K;"),
    "lifetime": (
        "int t$ = E;|s->link = &t$;|visit(s);|s->link = 0;",
        "s->link = (int[]){ E };|visit(s);|s->link = 0;",
        "int a$[2] = { E, K };|int *t$ = &a$[x & 1];|v += *t$;",
    ),
    "helper": ("v += helper#(E, p);",),
    # It comes last, for `r` may point to the same memory as `p`.
    "retyping": ("v ^= *p;|*r = 1.0f;", "*p = E;|v += *q;|*r = 2.0f;"),
}
_HELPER = "static int helper#(int x, int *p) {|int v = *p, y = K;|if (C) *p = E;|return v;|}"
_OPERATORS = ("+", "-", "*", "&", "|", "^", ">>", "<<", "/", "%")
_COMPARISONS = ("<", "<=", "==", "!=", ">", ">=")

#: A pattern, and what may replace it.
_RIGHT = {
    "expand assignment": (r"\bv (\+|\^)= (.*);", r"v = v \1 (\2);"),
    "commute": (r"\((\w+) ([+*&|^]|==|!=) (\w+)\)", r"(\3 \2 \1)"),
    "add temporary": (r"^return v;\n}\Z", "int result = v;\nreturn result;\n}"),
    "index by pointer": (r"\b([pq])\[(\w+)\]", r"*(\1 + \2)"),
    "invert test": (r"^if \((.*?)\) (v = .*;)$", r"if (!(\1)) {} else { \2 }"),
    "step by assignment": (r"i\+\+\)", "i = i + 1)"),
    "compare with null": (r"\(!(\w+)\)", r"(\1 == NULL)"),
}
_ARBITRARY = {
    "delete line": (r"^(?!int \w+ =|return)[^{}\n]*;\n", ""),
    "delete check": (r"^if \(.*\) return .*\n", ""),
    "delete condition": (r"^if \(.*?\) (?=[*\w]+ \+?=)", ""),
    "swap lines": (r"^([^\n]*;\n)(?=([^\n]*;\n))\2", r"\2\1"),
    "repeat line": (r"^[^{}\n]*;\n", r"\g<0>\g<0>"),
    "end scope early": (r"^(.*;\n)?s->link = .*\n", r"{\n\g<0>}\n"),
    "change constant": (r"(?<![\w.#])\d+(?![\w.])", "0", "1", "2", "4", "7", "40", r"(\g<0> + 1)"),
    "change string": (r'"abc"', '"abd"', '"ab"'),
    "change operator": (r" (?:[-+*&|^/%]|>>|<<) ", *(f" {each} " for each in _OPERATORS)),
    "change comparison": (r" (?:[<>]=?|[=!]=) ", *(f" {each} " for each in _COMPARISONS)),
    "change variable": (r"(?<!int )\b[xyv]\b(?! [+^]?= )", "x", "y", "v"),
    "change pointer": (r"(?<!int \*)\b[pq]\b", "p", "q"),
    "change type": (r"^(?:int|unsigned char)(?= [vt]\d* =)", "unsigned", "short", "long", "signed char", "int"),
    "multiply by shift": (r"\((\w+) \* 2\)", r"(\1 << 1)"),
    "divide by shift": (r"\((\w+) / 2\)", r"(\1 >> 1)"),
    "hoist past a test": (r"^(if .*\{\n)(int .*\n)", r"\2\1"),
    "add dead arithmetic": (r"^int v = .*\n", *(rf"\g<0>int dead = x {each} y;\n" for each in _OPERATORS)),
    "index past a part": (r"(?<=\.)b(?=;)", "a[2]"),
    "index past a row": (r"\[1\]\[0\]", "[0][2]"),
    "take the sign": (r"= - (t\d+)", r"= \1 > 0 ? -1 : 0", r"= (\1 < 0) - (\1 > 0)"),
    "change function": (r"\b(memmove|calloc\(2, 4\))", "memcpy", "malloc(8)"),
    "add read": (r"^return v;\n}\Z", "v += p[y & 7] & 0;\nreturn v;\n}", "v += *s->link & 0;\nreturn v;\n}"),
    "add restrict": (r"int \*([pq]),", r"int *restrict \1,"),
}
_UNDEFINED = (
    "int unset, copy = unset;",
    "struct item unset; int copy = unset.value;",
    "int *beyond = p + 1000;",
    "int order = (void *)r < (void *)&v;",
    "int twice = 0; twice = twice++;",
    "long *wider = (long *)((char *)&v + 1);",
    "memcpy(s->link, s->link, 0);",
    "int *gone; { int inner; gone = &inner; } int is_null = !gone;",
    "int none[x & 1];",
)
#: No run shows what is wrong with these.
_WRONG = {
    "leave the order open": (r"int (t\d) = (event.*);\nint (u\d) = (event.*);\nv \+= .*", r"v += \2 ^ \4;"),
    "hide data": (r"^(int counter#|const int table#)", r"static \1"),
    "make data constant": (r"^const char \*name#", "const char *const name#"),
    "make a written local constant": (r"^int (t\d) = (.*);\nuse\(&\1\);", r"const int \1 = \2;\nuse((int *)&\1);"),
    "add an undefined statement": (r"^int v = .*\n", *(rf"\g<0>{each}\n" for each in _UNDEFINED)),
    "enlarge the frame": (
        r"^int (t\d) = (.*);\nuse\(&\1\);\nv \^= \1;",
        r"int \1[1 << 24];\n*\1 = \2;\nuse(\1);\nv ^= *\1;",
    ),
}
_WRONG_SHARE = 0.15
_MUTATED_SHARE = 0.8
_ATTEMPTS, _DRAWS = 40, 200


@dataclass(frozen=True)
class CPair:
    family: str
    steps: tuple[str, ...]
    source: str
    target: str
    is_right: bool
    is_wrong: bool = False


def _expression(random, depth=1):
    if depth == 0 or random.random() < 0.3:
        return random.choice(("x", "y", "v", "v", _constant(random)))
    right = random.choice(("x", "y", "2", _constant(random)))
    return f"({_expression(random, depth - 1)} {random.choice(_OPERATORS)} {right})"


def _constant(random):
    return str(random.choice((1, 1, 2, 2, 3, 5, 8, 31, 33)))


def _filled(template, random, number):
    makers = {
        "E": lambda: _expression(random),
        "K": lambda: _constant(random),
        "C": lambda: f"{random.choice('xyv')} {random.choice(_COMPARISONS)} {_expression(random, 0)}",
    }
    lines = template.replace("$", str(number)).replace("|", "\n")
    return re.sub(r"\b[EKC]\b", lambda match: makers[match[0]](), lines)


def _edited(text, edits, random):
    for kind in random.choices(list(edits), k=_ATTEMPTS):
        pattern, *replacements = edits[kind]
        # Matches may overlap, so each start is tried.
        starts = [each.start() for each in re.finditer(f"(?={pattern})", text, re.M)]
        if starts:
            match = re.compile(pattern, re.M).match(text, random.choice(starts))
            result = text[: match.start()] + match.expand(random.choice(replacements)) + text[match.end() :]
            if result != text:
                return result, kind
    return text, "nothing"


def _source(random, edit):
    """A family and a text. The edit is drawn first, and the text again until it applies, so that none is rare."""
    for _ in range(_DRAWS):
        families = random.sample(list(_STATEMENTS), random.choice((1, 1, 2, 3)))
        ordered = sorted(families, key=lambda family: family == "retyping")
        lines = [_filled(random.choice(_STATEMENTS[family]), random, number) for number, family in enumerate(ordered)]
        helpers = [_filled(_HELPER, random, 0)] if "helper" in families else []
        text = "\n".join([*DATA, *helpers, HEADER, f"int v = {random.choice('xy')};", *lines, "return v;", "}"])
        if re.search(edit[0], text, re.M):
            break
    return f"C {families[0]}", text


def c_pair(random: Random) -> CPair:
    is_wrong, is_right = random.random() < _WRONG_SHARE, random.random() > _MUTATED_SHARE
    kind, edit = random.choice(list((_WRONG if is_wrong else _RIGHT if is_right else _ARBITRARY).items()))
    family, source = _source(random, edit)
    # Most changes of a number spare the data, which has many.
    kept = "\n".join(DATA) if kind == "change constant" and random.random() < 0.8 else ""
    target, step = _edited(source.removeprefix(kept), {kind: edit}, random)
    target, steps = kept + target, (step,)
    if step == "nothing":
        is_wrong, is_right = False, True
    elif not is_wrong and random.random() < 0.3:
        target, step = _edited(target, _RIGHT, random)
        steps = (step, *steps)
    return CPair(family, steps, source, target, is_right and not is_wrong, is_wrong)
