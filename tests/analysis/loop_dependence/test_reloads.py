"""Loads that stay in a loop for fear of a store. LLVM's optimiser is the oracle for what stays."""

import re

import pytest

from burnish.analysis.loop_dependence.reloads import reloads_of
from burnish.analysis.pointers.alias_probability import Dependences
from burnish.analysis.pointers.analysis import PointsTo
from burnish.analysis.pointers.program import FRONT_END
from tests.support.compile import c_to_ir, c_to_module

SOURCE = """
#define APART __attribute__((noinline))
struct buffer { int count; char *bytes; float *numbers; } one, other;
struct pair { int first, second; } pair; char space[64];
float numbers[64];
void unknown(void);
APART void feared(struct buffer *b) { for (int i = 0; i < b->count; i++) b->bytes[i] ^= i; }
APART void kept(struct buffer *b) { char *to = b->bytes; for (int i = 0, n = b->count; i < n; i++) to[i] ^= i; }
APART void typed(struct buffer *b) { for (int i = 0; i < b->count; i++) b->numbers[i] += i; }
APART void restricted(struct buffer *b, char *restrict to) { for (int i = 0; i < b->count; i++) to[i] ^= i; }
APART void overwritten(struct buffer *b, char *to) { for (int i = 0; i < b->count; i++) to[i] = 0; }
APART void calling(struct buffer *b) { for (int i = 0; i < b->count; i++) unknown(); }
APART void fields(struct buffer *b, struct pair *p) { for (int i = 0; i < b->count; i++) p->first ^= p->second + i; }
int main(void) {
    one = (struct buffer){64, space, numbers};
    feared(&one), kept(&one), typed(&one), restricted(&one, space), overwritten(&other, (char *)&other), calling(&one);
    fields(&one, &pair);
}
"""


@pytest.fixture(scope="module")
def found():
    dependences = Dependences(PointsTo([c_to_module(SOURCE, FRONT_END)]))
    functions = dependences.analysis.program.procedures
    return {each.function: each for function in functions for each in reloads_of(dependences, function)}


def test_only_a_store_that_is_feared_in_vain_is_reported(found):
    assert list(found) == ["feared"]
    assert (found["feared"].values, found["feared"].stores) == (("b->count", "b->bytes"), (7,))
    assert found["feared"].probability < 1e-3


def test_the_advice_lets_llvm_vectorise_the_loop():
    bodies = dict(re.findall(r"define [^@]*@(\w+)(.*?)\n}", c_to_ir(SOURCE, "-O3"), re.DOTALL))
    assert "vector.body" not in bodies["feared"] and "vector.body" in bodies["kept"]
