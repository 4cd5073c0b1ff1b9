"""Pairs that agree on plain inputs, judged by enumerating the sets of values that each gives when its inputs vary."""

from collections import defaultdict
from itertools import combinations, product
from random import Random
from unittest.mock import patch

from burnish.smt import cegis
from tests.verify.judging import ir_is_proved

BIT, PAIR, NUMBER = "i1", "<2 x i1>", "i2"
#: The result's type, the operands' types, the text and the meaning. A pair is a number, with its first lane lowest.
OPERATIONS = [
    *((type, (type, type), f"xor {type} {{}}, {{}}", int.__xor__) for type in (BIT, PAIR, NUMBER)),
    *((type, (type, type), f"and {type} {{}}, {{}}", int.__and__) for type in (BIT, PAIR)),
    *((BIT, (PAIR,), f"extractelement {PAIR} {{}}, i32 {at}", lambda v, at=at: v >> at & 1) for at in (0, 1)),
    (PAIR, (PAIR, BIT), f"insertelement {PAIR} {{}}, i1 {{}}, i32 0", lambda v, x: v & 2 | x),
    (PAIR, (PAIR, BIT), f"insertelement {PAIR} {{}}, i1 {{}}, i32 1", lambda v, x: v & 1 | x << 1),
    *(
        (
            PAIR,
            (PAIR, PAIR),
            f"shufflevector {PAIR} {{}}, {PAIR} {{}}, <2 x i32> <i32 {i}, i32 {j}>",
            lambda v, w, i=i, j=j: (v | w << 2) >> i & 1 | ((v | w << 2) >> j & 1) << 1,
        )
        for i, j in ((0, 0), (1, 0), (0, 3), (1, 2))
    ),
    (PAIR, (BIT, PAIR, PAIR), f"select i1 {{}}, {PAIR} {{}}, {PAIR} {{}}", lambda c, v, w: v if c else w),
    (PAIR, (PAIR,) * 3, f"select {PAIR} {{}}, {PAIR} {{}}, {PAIR} {{}}", lambda c, v, w: v & c | w & ~c),
    (BIT, (PAIR,), f"call i1 @llvm.vector.reduce.xor({PAIR} {{}})", lambda v: v.bit_count() & 1),
    (NUMBER, (PAIR,), f"bitcast {PAIR} {{}} to i2", int),
    (PAIR, (NUMBER,), f"bitcast i2 {{}} to {PAIR}", int),
    (NUMBER, (BIT,), "sext i1 {} to i2", lambda x: 3 * x),
    (BIT, (NUMBER,), "trunc i2 {} to i1", lambda n: n & 1),
]
LEAVES = [("%v", PAIR), ("%x", BIT), ("zeroinitializer", PAIR), ("splat (i1 true)", PAIR), ("true", BIT)]
INPUTS = list(product((set(each) for n in (1, 2, 3, 4) for each in combinations(range(4), n)), ({0}, {1}, {0, 1})))


def expression(random, type, depth):
    """A leaf's name, or an operation with its operands. Each use reads anew, so a tree is as general as a graph."""
    leaves = [name for name, each in LEAVES if each == type]
    if leaves and (depth <= 0 or random.random() < 0.2):
        return random.choice(leaves + leaves[:1] * 2)
    operation = random.choice([each for each in OPERATIONS if each[0] == type and (depth > 0 or type not in each[1])])
    return operation, [expression(random, each, depth - 1) for each in operation[1]]


def values(tree, v, x):
    if isinstance(tree, str):
        return {"%v": v, "%x": x, "zeroinitializer": {0}, "splat (i1 true)": {3}, "true": {1}}[tree]
    return {tree[0][3](*each) for each in product(*(values(operand, v, x) for operand in tree[1]))}


def function(name, type, tree):
    lines = []

    def emitted(tree):
        if isinstance(tree, str):
            return tree
        text = tree[0][2].format(*map(emitted, tree[1]))
        lines.append(f"%t{len(lines)} = {text}\n")
        return f"%t{len(lines) - 1}"

    result = emitted(tree)
    return f"define {type} @{name}({PAIR} %v, i1 %x) {{\n{''.join(lines)}ret {type} {result}\n}}\n"


def pairs(random, count):
    """Each with whether the target's sets lie within the source's."""
    alike = defaultdict(list)
    while count:
        type = random.choice((PAIR, PAIR, BIT))
        tree = expression(random, type, random.choice((1, 2, 2, 3)))
        group = alike[type, tuple(min(values(tree, {v}, {x})) for v in range(4) for x in range(2))]
        if group and (other := random.choice(group)) != tree:
            count -= 1
            is_right = all(values(tree, *each) <= values(other, *each) for each in INPUTS)
            yield function("src", type, other) + function("tgt", type, tree), is_right
        group.append(tree)


def test_a_proof_holds_of_the_lanes_together():
    with patch.object(cegis, "_MOST_ROUNDS", 4):
        verdicts = [(ir_is_proved(text), is_right, text) for text, is_right in pairs(Random(0), 30)]
    assert [text for is_proved, is_right, text in verdicts if is_proved and not is_right] == []
    assert {(True, True), (False, False)} <= {each[:2] for each in verdicts}
