"""The points-to graph gives the same answers as the findings."""

import pytest

from burnish import api
from burnish.analysis.pointers.analysis import PointsTo
from burnish.analysis.pointers.program import FRONT_END
from tests.support.compile import c_to_module

BYTES_BESIDE_POINTERS = """#include <stdlib.h>
    struct writer { char *start, *next, *unused; } w;
    char spare[4];
    static void put(struct writer *to, const char *text) { while (*text) *to->next++ = *text++; }
    static void scribble(char *to, char *const *from) { for (int i = 0; i < 8; i++) to[i] = ((char *)from)[i]; }
    int main(int count, char **words) {
      char *literal = "text", *other = malloc(8);
      w.start = w.next = malloc(99);
      w.unused = spare;
      for (int i = 0; i < count; i++) scribble(count > 99 ? (char *)&w : other, &literal);
      put(&w, literal);
    }"""


@pytest.mark.parametrize("function", [None, "put"])
def test_a_field_points_where_its_dereference_goes(function):
    analysis = PointsTo([c_to_module(BYTES_BESIDE_POINTERS, FRONT_END)])
    (finding,) = (each for each in api.analyze_pointers(analysis) if each.pointer == "to->next")
    arrows = api.points_to_graph(analysis, function)
    drawn = {each.target: each.probability for each in arrows if (each.source, each.field) == ("w", ".next")}
    assert drawn == pytest.approx({name: share for name, share in finding.targets.items() if share > 0.005}, abs=1e-4)


def test_a_pointer_that_changes_is_drawn_as_each_function_finds_it():
    source = "int a, b, *p; void f(void) { *p = 1; } int main(void) { p = &a; f(); p = &b; }"
    arrows = api.points_to_graph(PointsTo([c_to_module(source, FRONT_END)]), "f")
    assert [(each.source, each.target, each.probability) for each in arrows] == [("p", "a", 1)]


def test_a_field_that_a_copy_of_its_struct_has_stored_is_drawn_once():
    source = """void *malloc(unsigned long); char a, b; struct s { char *p; long n; } first = {&a};
        int main(void) { struct s *h = malloc(16); *h = first; *h->p = 1; h->p = &b; }"""
    arrows = api.points_to_graph(PointsTo([c_to_module(source, FRONT_END)]))
    assert len({each.field for each in arrows if each.source.startswith("malloc")}) == 1
