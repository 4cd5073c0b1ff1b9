"""Shapes of real builders, and of random heap programs against their runs and against three-valued logic."""

import random
from collections import Counter

import pytest

from burnish import api
from burnish.analysis.block_frequency import Frequencies
from burnish.analysis.fuzzy.logic import Interval, Join, TNorm, Type2
from burnish.analysis.fuzzy.recursive_fields import RecursiveFields
from burnish.analysis.fuzzy.shape import Shapes, structures
from burnish.ir.cfg import CFG
from burnish.ir.graph import reachable
from burnish.ir.mem2reg import local_slots, promote
from tests.support.compile import write
from tests.support.random_flow import Graph, random_graph

BUILDERS = """
#include <stdlib.h>
typedef struct node { int key; struct node *left, *right; } N;
static N *make(void) { return calloc(1, sizeof(N)); }
int depth(N *n) { return n ? n->key + n->left->key + n->right->key : 0; }
#define EACH N *head = 0, *tail = 0; for (int i = 0; i < count; i++)
N *prepend(int count) { EACH { N *n = make(); n->right = head; head = n; } return head; }
N *append(int count) { EACH { N *n = make(); if (tail) tail->right = n; else head = n; tail = n; } return head; }
N *ring(int count) {
  N *head = make(), *tail = head;
  while (count--) tail = tail->right = make();
  return tail->right = head;
}
N *doubly(int count) { EACH { N *n = make(); n->right = head; if (head) head->left = n; head = n; } return head; }
N *diamonds(int count) { EACH { N *n = make(); n->left = n->right = head; head = n; } return head; }
N *full(int d) { if (!d) return 0; N *n = make(); n->left = full(d - 1); n->right = full(d - 1); return n; }
void insert(N **link, int key) {
  while (*link) link = key < (*link)->key ? &(*link)->left : &(*link)->right;
  *link = make();
}
static N *either(int count, int back) {
  EACH { N *n = make(); n->right = head; if (back && head) head->left = n; head = n; }
  return head;
}
N *caller(int count) { return either(count, 0); }
"""


def test_builders_get_their_shapes(tmp_path):
    findings = api.analyze_likely(api.Sources([write(tmp_path, "a.c", BUILDERS)]))
    shapes = {each.function: each for each in findings if each.analysis == "shape"}
    assert {name: each.claim for name, each in shapes.items()} == {
        **dict.fromkeys(["prepend", "append", "either"], "list"),
        **dict.fromkeys(["ring", "doubly"], "cyclic"),
        **dict.fromkeys(["full", "insert"], "tree"),
        "diamonds": "shared",
    }
    assert [name for name, each in shapes.items() if each.doubt is None] == ["prepend", "append", "full", "insert"]
    assert "without the likely constants" in shapes["either"].message


def random_body(generator, operations):
    picks = (generator.choices(range(3), k=2) for _ in range(generator.randrange(4)))
    return [(generator.choice(operations), *pick) for pick in picks]


def worst_case(graph, bodies, norm=TNorm.MINIMUM):
    """Each statement is (operation, x, y). The function first makes a node for each variable and one link."""
    texts = []
    for number, body in enumerate(bodies):
        texts.append([])
        for index, (operation, x, y) in enumerate(body):
            t = f"%t{number}.{index}"
            read = f"{t}.x = load ptr, ptr %v{x}\n{t}.y = load ptr, ptr %v{y}"
            step = f"{t}.f = getelementptr %node, ptr {t}.{'x' if operation == 'link' else 'y'}, i32 0, i32 0"
            texts[-1] += {
                "new": [f"{t} = call noalias ptr @malloc(i64 8)", f"store ptr {t}, ptr %v{x}"],
                "copy": [read, f"store ptr {t}.y, ptr %v{x}"],
                "link": [read, step, f"store ptr {t}.y, ptr {t}.f"],
                "follow": [read, step, f"{t} = load ptr, ptr {t}.f", f"store ptr {t}, ptr %v{x}"],
            }[operation]
    declarations = """%node = type { ptr }
    declare ptr @malloc(i64)
    define void @second(ptr %p) {
      %f = getelementptr %node, ptr %p, i32 0, i32 0
      %q = load ptr, ptr %f
      %g = getelementptr %node, ptr %q, i32 0, i32 0
      ret void
    }"""
    function = graph.function(texts, "\n".join(f"%v{v} = alloca ptr" for v in range(3)), declarations)
    promote(CFG(function), local_slots(function))
    links = RecursiveFields(function.module)
    (structure,) = structures(function, links)
    return Shapes(structure, links, Frequencies(CFG(function)), Type2(norm), Join.HULL).shape()


def run(path, bodies):
    """Whether the links that were made share a node and close a cycle. None if a null pointer was used."""
    variables, nexts, made = [None] * 3, [], []
    for operation, x, y in (statement for block in path for statement in bodies[block]):
        if operation == "new":
            variables[x] = len(nexts)
            nexts.append(None)
        elif operation == "copy":
            variables[x] = variables[y]
        elif variables[x if operation == "link" else y] is None:
            return None
        elif operation == "follow":
            variables[x] = nexts[variables[y]]
        else:
            nexts[variables[x]] = variables[y]
            made += [(variables[x], variables[y])] * (variables[y] is not None)

    def targets(node):
        return [end for start, end in made if start == node]

    is_cyclic = any(start in reachable([end], targets) for start, end in made)
    return max(Counter(end for _, end in made).values()) > 1, is_cyclic


START = [("new", 0, 0), ("new", 1, 0), ("new", 2, 0), ("link", 0, 1)]
FALSE, TRUE, UNKNOWN = Interval(0, 0), Interval(1, 1), Interval(0, 1)


def test_on_one_path_without_reads_the_shape_is_exact():
    generator, graph = random.Random(6), Graph([[1], [2], []], [[1], [1], []])
    for _ in range(40):
        bodies = [START, *(random_body(generator, ["new", "copy", "link"]) for _ in range(2))]
        shape = worst_case(graph, bodies)
        assert (shape.shared, shape.cyclic) == tuple(TRUE if holds else FALSE for holds in run([0, 1, 2], bodies))


def test_crisp_shapes_are_three_valued_and_bound_every_run():
    generator, answers = random.Random(7), Counter()
    for number in range(40):
        graph = random_graph(generator, 6)
        operations = ["new", "new", "new", "copy", "link", "follow"]
        bodies = [START, *(random_body(generator, operations) for _ in graph.successors[1:])]
        shape = worst_case(graph, bodies, list(TNorm)[number % 3])
        answers.update([shape.shared, shape.cyclic])
        for seen in filter(None, (run(graph.walk(generator), bodies) for _ in range(30))):
            assert shape.shared.low <= seen[0] <= shape.shared.high, bodies
            assert shape.cyclic.low <= seen[1] <= shape.cyclic.high, bodies
    assert set(answers) == {FALSE, TRUE, UNKNOWN}


def test_the_hull_needs_intervals():
    with pytest.raises(ValueError, match="Type2"):
        api.Type1().join(Join.HULL, [0, 1], [0.5, 0.5])
