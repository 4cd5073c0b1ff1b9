import ctypes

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
