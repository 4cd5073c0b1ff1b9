"""No object that a native run reaches has probability 0."""

import random
import subprocess
from pathlib import Path

import pytest

from burnish import api
from burnish.analysis.pointers import andersen, contexts
from burnish.analysis.pointers.analysis import PointsTo
from burnish.analysis.pointers.constraint_graph import SolverLimits
from burnish.analysis.pointers.program import FRONT_END
from tests.support.cli import burnish
from tests.support.compile import c_to_module, write

HAZARDS = Path(__file__).with_name("hazards.c")


def record(source, folder):
    profile, program = folder / "run.profile", folder / "program"
    flags = ["-O1", "-w", f"-fburnish-profile-generate={profile}", "-fburnish-profile-pointers"]
    assert api.cc([*flags, str(source), "-o", str(program), "-pthread"]).status == 0
    subprocess.run([program], check=True, timeout=60)
    return profile


def accuracy(source, profile, weights=None):
    *problems, summary = api.check_pointers(api.points_to(api.Sources([source]), profile=weights), profile)
    assert [str(problem) for problem in problems] == []
    assert summary.rebuilt == 0
    return summary


@pytest.fixture(scope="module")
def hazards(tmp_path_factory):
    return record(HAZARDS, tmp_path_factory.mktemp("hazards"))


@pytest.fixture(params=["in full", "without contexts", "saturating"])
def precision(request, monkeypatch):
    """What large programs get, tried on small ones."""
    if request.param == "without contexts":
        monkeypatch.setattr(andersen, "plan_contexts", lambda bodies, is_library: contexts.ContextPlan({}, 0))
    elif request.param == "saturating":
        monkeypatch.setattr(andersen, "_GENEROUS", SolverLimits(widest_set=2))


def test_pointers_that_travel_unseen_are_found(hazards, precision):
    assert accuracy(HAZARDS, hazards).dereferences > 40


PUNS = {
    "characters": """unsigned char *from = (void *)&p, *to = (void *)&q;
        for (int i = 0; i < sizeof p; i++) to[i] = flipped(flipped(from[i]));""",
    "double": "double d, e; memcpy(&d, &p, sizeof d); e = same(d); memcpy(&q, &e, sizeof e);",
    "halves": """union { int *pointer; unsigned half[2]; } u = {p}, v = {q};
        v.half[0] = u.half[0] + zero; v.half[1] = u.half[1] + zero; q = v.pointer;""",
    "integer": """unsigned low = (long)p, high = (long)p >> 32; long whole = (long)high << 32 | low;
        memcpy(&q, &whole, sizeof q);""",
    "bytes to a cast": """unsigned long whole = 0;
        for (int i = 8; i--;) whole = whole * 256 + ((unsigned char *)&p)[i];
        q = (int *)whole;""",
    "heap": """int **from = malloc(8), **to = malloc(8); *from = p;
        for (int i = 0; i < 8; i++) ((char *)to)[i] = ((char *)from)[i] + zero;
        q = *to;""",
    "over a member": """struct node { char name[9]; int *value; } *from = calloc(1, 24), *to = calloc(1, 24);
        from->value = p; to->value = q; mask((char *)to, (char *)from, 24, zero);
        q = to->value;""",
    "buffers": """char *sent = malloc(64), *got = malloc(64); memcpy(sent + zero, &p, 8);
        for (int i = 0; i < 8; i++) got[i] = sent[i] ^ zero;
        memcpy(&q, got + zero, 8);""",
    "stream": """FILE *file = tmpfile(); fwrite(&p, 8, 1, file); rewind(file);
        for (int i = 0; i < 8; i++) ((char *)&q)[i] = getc(file);""",
    "text": 'char text[32]; sprintf(text, "%p", p); sscanf(text, "%p", &q);',
}


@pytest.mark.parametrize("name", PUNS)
def test_an_address_that_is_taken_apart_and_put_together_is_found(name):
    source = f"""
        #include <stdio.h>
        #include <stdlib.h>
        #include <string.h>
        static int a, b, c, *unrelated = &c;
        static char flipped(char x) {{ return ~x; }}
        static void mask(char *to, char *from, int n, char key) {{ while (n--) *to++ = *from++ ^ key; }}
        static double same(double x) {{ return x; }}
        int main(int count, char **words) {{
          int zero = count - 1, *p = &a, *q = &b;
          {PUNS[name]}
          *q = *unrelated;
        }}"""
    analysis = PointsTo([c_to_module(source, FRONT_END)])
    write_through_q = [site.dereference for site in analysis.sites() if site.pointer == "q"][-1]
    reached = {target.origin.name for target in analysis.targets(write_through_q.instruction, 1).listed}
    assert "a" in reached
    assert "c" not in reached


KEPT_IN_MEMORY = """#include <stdlib.h>
    struct node { char name[9]; int *value; void (*act)(int *); };
    static int a, b, c, d, *slot = &c, *unrelated = &d, zero;
    static char *from, *to;
    static void poke(int *poked) { *poked = 1; }
    static char flipped(char x) { return ~x; }
    static void idle(int *ignored) {}
    int main(int count, char **words) {
      struct node *one = calloc(1, sizeof *one), *two = calloc(1, sizeof *two);
      zero = count - 1; from = (char *)one; to = (char *)two; one->value = &a; two->value = &b;
      BEFORE
      for (int i = 0; i < sizeof *one; i++) to[i] = from[i] ^ zero;
      AFTER
      *unrelated = 1;
    }"""
AMBIGUOUS = {
    "member": ("", "*two->value = 1;"),
    "copy": ("", "struct node copy = *two; *copy.value = 1;"),
    "store": ("one->value = (int *)&slot;", "*(int **)two->value = &a; *slot = 1;"),
    "union": (
        "",
        """static union { int *pointer; char bytes[8]; } u = {&b};
        for (int i = 0; i < 8; i++) u.bytes[i] = flipped(~from[16 + i]);
        *u.pointer = 1;""",
    ),
    "call": ("one->act = poke; two->act = idle;", "two->act(&c);"),
}


def ambiguous(name, folder):
    before, after = AMBIGUOUS[name]
    return write(folder, "kept.c", KEPT_IN_MEMORY.replace("BEFORE", before).replace("AFTER", after))


@pytest.mark.parametrize("name", AMBIGUOUS)
def test_an_address_rebuilt_through_a_pointer_kept_in_memory_is_not_ruled_out(name, tmp_path):
    source = ambiguous(name, tmp_path)
    *problems, summary = api.check_pointers(api.points_to(api.Sources([source])), record(source, tmp_path))
    assert problems == []
    assert summary.rebuilt > 0


def test_unknown_provenance_is_shown_where_it_reaches_and_nowhere_else(tmp_path):
    records = burnish("analyze", "pointers", ambiguous("member", tmp_path), "--json").records
    targets = {record["pointer"]: record["targets"] for record in records}
    assert targets["two->value"] == pytest.approx({"b": 1 - 1e-6, "(any object, by a rebuilt address)": 1e-6})
    assert targets["unrelated"] == {"d": 1}


def test_a_rebuilt_address_may_alias(tmp_path):
    analysis = api.points_to(api.Sources([ambiguous("store", tmp_path)]))
    writes = {site.pointer: site.dereference.instruction for site in analysis.sites() if site.dereference.writes}
    assert 0 < api.Dependences(analysis).alias(writes["slot"], writes["unrelated"]) < 1e-6


def random_program(generator, prefix):
    """Functions that shuffle valid pointers of two levels between globals, locals, fields and the heap."""

    def pick(*choices):
        return generator.choice(choices).replace("$", prefix).replace("#", str(generator.randrange(3)))

    def cell():
        return pick("$p#", "mine", "*out", "*$pp#", "$s.f#", "$heap->f#", "$array[rand() % 3]", "$array[#]")

    def place():
        return pick("&$p#", "$pp#", "&$s.f#", "&$heap->f#", "&$array[#]")

    def statement(depth, callees):
        value = pick("&$x#", "&$x#", "in", cell())
        choices = [f"{cell()} = {value};"] * 3 + [f"*{cell()} += 1;"] * 3 + [f"{pick('$pp#')} = {place()};"]
        choices += [pick("$s = *$heap;", "*$heap = $s;")]
        if callees:
            call = f"{prefix}f{generator.randrange(callees)}({pick('&mine', 'out', place())}, {value})"
            choices += [f"if (depth++ < 4) {{ int *got = {call}; {cell()} = got; }} depth--;"] * 2
        if depth:
            choices += [f"if (rand() % 3) {{ {block(depth - 1, callees)} }} else {{ {block(depth - 1, callees)} }}"]
            choices += [f"while (rand() % 2) {{ {block(depth - 1, callees)} }}"]
        return generator.choice(choices)

    def block(depth, callees):
        return "\n".join(statement(depth, callees) for _ in range(3))

    header = """int $x0, $x1, $x2, *$p0 = &$x0, *$p1 = &$x1, *$p2 = &$x2, **$pp0 = &$p0, **$pp1 = &$p1, **$pp2 = &$p2;
        struct $t { int *f0, *f1, *f2; } $s = {&$x0, &$x0, &$x1}, *$heap; int *$array[3] = {&$x2, &$x2, &$x2};"""
    recursion = generator.randrange(2)
    functions = [
        f"int *$f{n}(int **out, int *in) {{ int *mine = in; {block(1, n + recursion)} {block(0, n)} return {cell()}; }}"
        for n in range(3)
    ]
    start = "void $run(void) { $heap = malloc(sizeof $s); *$heap = $s; for (int i = 0; i < 30; i++) $f2(&$p0, &$x1); }"
    return "\n".join([header, *functions, start]).replace("$", prefix)


def random_programs(seed, count):
    parts = [random_program(random.Random(seed + n), f"r{n}_") for n in range(count)]
    calls = "".join(f"r{n}_run();" for n in range(count))
    return "\n".join(["#include <stdlib.h>\nint depth;", *parts, f"int main(void) {{ {calls} }}"])


@pytest.fixture(scope="module")
def shuffles(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shuffles")
    source = write(folder, "shuffles.c", random_programs(0, 12))
    return source, record(source, folder)


def test_random_programs_are_predicted_safely(shuffles, precision):
    assert accuracy(*shuffles).dereferences > 200


def test_predictions_beat_an_even_guess(shuffles):
    source, profile = shuffles
    summary = accuracy(source, profile, weights=profile)
    assert summary.mean_error < 0.8 * summary.uniform_error


def test_check_reports_an_object_that_was_ruled_out(hazards, tmp_path):
    forged = write(tmp_path, "forged", hazards.read_text().replace("global:hazards.c:sorting.c", "global::elsewhere"))
    result = burnish("analyze", "pointers", HAZARDS, "--check", forged, "--json")
    assert result.status == 1
    assert {record["target"] for record in result.records[:-1]} == {"global::elsewhere"}
    assert result.records[-1]["violations"] == len(result.records) - 1
