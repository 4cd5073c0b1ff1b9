"""Pairs of C for the rules that follow an edit: proofs by regions, and locals that are handed to a helper."""

from random import Random

from tests.verify.fuzz.c_pairs import _ARBITRARY, _RIGHT, _STATEMENTS, DATA, HEADER, CPair, _edited, _filled, c_pair

#: With few ways to be undefined, so that most inputs come through a long function.
_AROUND = (
    "v ^= event(v & 7);",
    "if (C) {|p[1] = v;|v ^= q[0];|}",
    "for (int i = 0; i < (x & 3); i++) {|if (C) continue;|v ^= p[i];|if (C) break;|}",
    "switch (y & 3) {|case 0: v ^= K;|case 1: s->value = v;|break;|default: use(q);|}",
    "int u$ = v ^ K;|use(&u$);|if (C) v ^= u$;",
    "int w$ = C ? x : y;|event(K);|v ^= w$;",
    "if (C) goto end$;|counter# = v;|end$: v ^= K;",
)
#: Edits that leave a region's own results alone, and matter only to the code around it.
_ACROSS = {
    "change what is live": (r"(?<=^int [uw]\d = )(.*);", r"(\1) ^ 1;", r"(\1) & 255;", r"(\1) + 0;"),
    "change the exit": (r"\b(break|continue);", "break;", "continue;", ";"),
    "leave another type": (r"^p\[1\] = v;", "((float *)p)[1] = v;", "*(unsigned *)(p + 1) = v;"),
}
_STEPS = ("A += E & 7;", "if (A < E) B ^= K;", "B = C ? A : B;", "v ^= A;", "A ^= p[0];", "*p = B;", "A = event(B);")
#: The helper's parameters, the locals of the caller, what it passes, and how each of the two names `A` and `B`.
_HOMES = (
    ("int *a, int *b", "int a = x & 15;|int b = y;", "&a, &b", ("a", "b"), ("a[0]", "b[0]")),
    ("struct two# *c", "struct two# c = { x & 15, y };", "&c", ("c.a", "c.b"), ("c->a", "c->b")),
    ("int *c", "int c[2] = { x & 15, y };", "c", ("c[0]", "c[1]"), ("c[0]", "c[1]")),
)
_MISUSES = {
    "end a local's scope": (r"^(.*) = y;\n(for.*\n)(.*)&b", r"int b = y, *k;\n{ \1 = y; k = &b; }\n\2\3k"),
    "return a local": (r"^return v;\n}\n(?=int f)", r"int *k;\n{ int t = v; k = same#(&t); }\nreturn *k;\n}\n"),
    "pass one local twice": (r"&a, &b", "&a, &a"),
    "step past a local": (r"(?<=\()(&a|&c|c),", r"\1 + 1,", r"\1 + 2 - 2,", r"\1 + 3 - 3,"),
}


def edit_pair(random: Random) -> CPair:
    return random.choice((c_pair, c_pair, _region_pair, _helper_pair))(random)


def _mutated(random, family, source, target, edits):
    is_right = random.random() < 0.25
    data = "\n".join(DATA)
    target, step = _edited(
        target.removeprefix(data), _RIGHT if is_right else random.choice((_ARBITRARY, edits)), random
    )
    return CPair(family, (step,), source, data + target, is_right)


def _region_pair(random):
    own = random.choice(
        [each for family, forms in _STATEMENTS.items() if family not in ("helper", "retyping") for each in forms]
    )
    templates = random.choices(_AROUND, k=7)
    templates.insert(random.randrange(len(templates)), own)
    lines = [_filled(template, random, number) for number, template in enumerate(templates)]
    source = "\n".join([*DATA, HEADER, "int v = x;", *lines, "return v;", "}"])
    return _mutated(random, "C regions", source, source, _ACROSS)


def _helper_pair(random):
    parameters, locals, passed, outer, inner = random.choice(_HOMES)
    body = _filled("|".join(random.choices(_STEPS, k=3)), random, 0)

    def named(text, names):
        return text.replace("A", names[0]).replace("B", names[1])

    def caller(locals, step, names):
        lines = [HEADER, "int v = y;", *locals.split("|"), "for (int i = 0; i < (x & 3); i++) {", step, "}"]
        return [*lines, named("v ^= A ^ B;", names), "return v;", "}"]

    helper = ["struct two# { int a, b; };", "static inline int *same#(int *t) { return t; }"]
    helper += [f"static int step#({parameters}, int v, int x, int y, int *p) {{", named(body, inner), "return v;", "}"]
    source = "\n".join([*DATA, *caller(_HOMES[0][1], named(body, "ab"), "ab")])
    target = "\n".join([*DATA, *helper, *caller(locals, f"v = step#({passed}, v, x, y, p);", outer)])
    return _mutated(random, "C helpers", source, target, _MISUSES)
