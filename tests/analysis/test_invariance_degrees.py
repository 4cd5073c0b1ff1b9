import pytest

from burnish.analysis.descriptions import describe_write
from tests.support.cli import burnish
from tests.support.compile import ir_to_module, write

HEAD = "#include <string.h>\n#include <math.h>\nvoid show(int); int level;\n"
INNER = "int t = 0; for (int k = 0; k < y; k++) t += k ^ x; s = s * 3 + t;"
SUM = "int t = 0; for (int k = 0; k < n; k++) t += in[k];"


def chunks(tmp_path, parameters, *body, kind="inner loop"):
    """Each statement of the body gets a line of its own, from line 6 on."""
    lines = "\n".join(body)
    text = f"{HEAD}int f({parameters}, int n) {{ int s = 0;\nfor (int i = 0; i < n; i++) {{\n{lines}\n}} return s; }}"
    result = burnish("analyze", "loops", "--json", "--no-parallel", write(tmp_path, "a.c", text))
    assert result.status == 0
    return [record for record in result.records if record.get("chunk") == kind]


@pytest.mark.parametrize(
    ("updates", "degree"),
    [
        ([], 1),
        (["y = x + x;"], 2),
        (["y = a + 1;", "a = 12;"], 3),
        (["y = a;", "a = x;", "x = 5;"], 4),
        (["if (x > 3) y = 9;"], 2),
        (["if (a > 3) y = 9;", "a = 1;"], 3),
        (["if (s == 5) break;"], 1),
        (["if (s == 5) continue;", "show(s);"], 1),
    ],
)
def test_degree(tmp_path, updates, degree):
    (chunk,) = chunks(tmp_path, "int x, int y, int a", INNER, *updates)
    assert (chunk["degree"], chunk["line"], chunk["loop_line"]) == (degree, 6, 5)


@pytest.mark.parametrize(
    ("updates", "line"),
    [(["y += 2;"], 7), (["a = 1;", "y = i;"], 5), (["if (i == 4) y = 0;"], 5), (["show(1);", "y = level;"], 7)],
)
def test_the_line_that_holds_a_chunk_is_named(tmp_path, updates, line):
    (chunk,) = chunks(tmp_path, "int x, int y, int a", INNER, *updates)
    assert (chunk["degree"], chunk["held_by"]) == (None, line)


@pytest.mark.parametrize(
    ("call", "held_by"),
    [
        ("fesetround(i & 0xc00);", 7),
        ("show(i);", 7),
        ("putchar(i);", 7),
        ("void srand(unsigned); srand(i);", None),
    ],
)
def test_a_change_of_the_rounding_mode_holds_floating_point_arithmetic(tmp_path, call, held_by):
    inner = "double t = 0; for (int k = 1; k < n; k++) t += x / k; s += t;"
    (chunk,) = chunks(tmp_path, "double x", inner, f"int fesetround(int), putchar(int); {call}")
    assert (chunk["degree"], chunk["held_by"]) == (None if held_by else 1, held_by)


def test_a_late_iteration_is_named_by_its_ordinal(tmp_path):
    (chunk,) = chunks(tmp_path, "int x, int y, int a, int b, int c", INNER, "y = a; a = b; b = c; c = x; x = 5;")
    assert "from the 6th on" in chunk["message"]


def test_a_write_without_a_line_gets_the_right_article():
    (function,) = ir_to_module("define void @f() {\n  %slot = alloca i32\n  ret void\n}\n").definitions()
    assert describe_write(function.entry.instructions[0]) == "an allocation"


def test_two_variables_that_swap_never_settle(tmp_path):
    (chunk,) = chunks(tmp_path, "int x, int y, int a", INNER, "int u = a; a = y; y = u;")
    assert chunk["degree"] is None


@pytest.mark.parametrize(
    ("parameters", "write_statement", "degree"),
    [
        ("int *in, int *out", "out[i] = t;", None),
        ("int *restrict in, int *out", "out[i] = t;", 1),
        ("int *in, int *restrict out", "out[i] = t;", 1),
        ("int *in, float *out", "out[i] = t;", 1),
        ("int *in, char *out", "out[i] = t;", None),
        ("int *in", "int own[9]; own[i % 9] = t; s += own[i % 3];", 1),
        ("int *in", "level = t;", None),
        ("int *in", "show(t);", None),
        ("int *restrict in", "show(t);", 1),
        ("int *restrict in, int **seen", "*seen = in; show(t);", None),
        ("int *in", "s += sqrt(t);", None),
        ("long *in", "s += sqrt(t);", 1),
        ("volatile int *restrict in", "s += t;", None),
    ],
)
def test_memory_that_the_loop_may_write(tmp_path, parameters, write_statement, degree):
    (chunk,) = chunks(tmp_path, parameters, SUM, write_statement)
    assert chunk["degree"] == degree


def test_a_library_call_is_a_chunk(tmp_path):
    (chunk,) = chunks(tmp_path, "char *restrict text, char *out", "out[i] = strlen(text);", kind="call")
    assert chunk["degree"] == 1
    assert "call of strlen" in chunk["message"]


def test_a_loop_with_two_entries_is_reported(tmp_path):
    text = "int f(int n) { if (n) goto in; while (n < 9) { n *= 2; in: n++; } return n; }"
    records = burnish("analyze", "loops", "--json", write(tmp_path, "a.c", text)).records
    assert any("entered in several places" in record["message"] for record in records)


def test_each_program_s_loops_are_said_to_be_parallel_or_not(tmp_path):
    main = "int a[99], b[99]; int main(void) {{ for (int i = 1; i < 99; i++) a[i] = {}[i - 1]; }}"
    files = [write(tmp_path, f"{name}.c", main.format(name)) for name in "ab"]
    records = burnish("analyze", "loops", "--json", *files).records
    assert [record["probability"] > 0 for record in records if "probability" in record] == [True, False]
