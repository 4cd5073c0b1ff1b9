"""A loop with several entries is given one, and does what it did."""

import random

from burnish.inputs import SSA
from burnish.ir.cfg import CFG
from burnish.ir.edit import remove_unreachable
from burnish.semantics.interpreter.replay.stepper import replay
from burnish.semantics.scenario import Scenario
from burnish.verify.kernel.fix_irreducible import make_reducible
from tests.support.compile import c_to_module
from tests.verify.judging import is_proved

LABELS = 5


def tangle(name, generator):
    def statement(label):
        update = generator.choice(["x = x * 3 + y", "y = x ^ n", "x += 5", "y += x >> 1"])
        there, elsewhere = (generator.randrange(LABELS) for _ in range(2))
        return f"l{label}: {update}; if (!n--) return x + y; if (x & 4) goto l{there}; if (y & 2) goto l{elsewhere};"

    body = " ".join(map(statement, range(LABELS)))
    return f"unsigned {name}(unsigned x, unsigned n) {{ unsigned y = x / 3; if (x & 1) goto l2; {body} return y; }}\n"


def test_a_tangle_of_jumps_runs_as_it_did():
    generator = random.Random(2)
    module = c_to_module("".join(tangle(f"f{number}", generator) for number in range(12)), SSA)
    assert sum(not CFG(function).is_reducible for function in module.definitions()) >= 8
    for function in module.definitions():
        twin, _ = function.copy()
        remove_unreachable(twin)
        make_reducible(twin)
        assert CFG(twin).is_reducible
        for _ in range(6):
            scenario = Scenario(((generator.getrandbits(8),), (generator.randrange(12),)), {})
            assert replay(twin, scenario, fuel=5000).result == replay(function, scenario, fuel=5000).result != ()


RESUMED = """
void use(unsigned);
void {}(unsigned n, int k) {{ if (k) goto middle; while (n) {{ use({}); middle: use(n); n >>= 1; }} }}
"""


def test_a_loop_that_is_entered_in_the_middle_is_proved():
    versions = {"old": "n * 2", "new": "n << 1", "wrong": "n * 2 + (n == 77)"}
    functions = c_to_module("".join(RESUMED.format(*each) for each in versions.items()), SSA).functions
    assert is_proved(functions["old"], functions["new"])
    assert not is_proved(functions["old"], functions["wrong"])
