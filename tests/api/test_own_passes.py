import ctypes

import pytest

from burnish import api
from burnish.toolchain.jit import Jit
from tests.support.compile import write


def test_a_rule_reaches_every_link_of_a_chain_and_keeps_the_result(tmp_path):
    @api.rewriting
    def double(operation, operands):
        match operation, operands:
            case "mul", [x, api.Literal(value=2)]:
                return api.build("shl", x, 1)
            case "mul", [x, api.Literal(value=3)]:
                return api.build("shl", x, 2)

    source = write(tmp_path, "a.c", "unsigned f(unsigned x) { return x * 2 * 2 * 3 * 2; }")
    [module] = api.load(api.Sources([source]))
    remarks = api.run_pass(module, double)
    assert [remark.applied for remark in remarks] == [True, False, True, True]
    assert str(module).count(" shl ") == 3
    jit = Jit(str(module))
    assert jit.function("f", ctypes.c_uint, ctypes.c_uint)(5) == 120


def test_a_pass_that_edits_in_place_gets_no_proof(tmp_path):
    def careless(function, context):
        next(item for item in function.instructions() if item.opcode == "mul").opcode = "add"
        yield from api.rewriting(lambda operation, operands: api.build(operation, *operands[::-1]))(function, context)

    [module] = api.load(api.Sources([write(tmp_path, "a.c", "unsigned f(unsigned x) { return x * 2; }")]))
    with pytest.raises(api.InputError, match="changed f in place"):
        api.run_pass(module, careless)
