"""Plausible values for a nest's parameters, on which the cost model counts iterations and tries a guard."""

from collections.abc import Callable
from operator import add, and_, lshift, mul, or_, rshift, sub

from burnish.analysis.induction import exit_tests, inductions
from burnish.analysis.polyhedral.nest import ERRNO, Nest
from burnish.analysis.polyhedral.polynomial import Polynomial
from burnish.ir.cfg import CFG, Loop
from burnish.ir.model import Instruction
from burnish.ir.types import I64, PTR, IntType
from burnish.ir.values import ConstInt, Value
from burnish.semantics.operations import intrinsic_name, operands_of

#: An unknown size, and the trip count of a loop that is not counted.
_SIZE, _UNCOUNTED = 600, 200
#: How far the loops at each depth have got. They differ, so that no two counters are equal by accident.
_PROGRESS = (0.55, 0.3, 0.7, 0.4)
_OBJECT_DISTANCE = 1 << 44
_DEEPEST = 60
_OPERATIONS: dict[str, Callable[..., int]] = {
    "add": add,
    "sub": sub,
    "mul": mul,
    "and": and_,
    "or": or_,
    "shl": lambda a, b: lshift(a, b % 64),
    "lshr": lambda a, b: rshift(a, b % 64),
    **dict.fromkeys(["sdiv", "udiv"], lambda a, b: a // (b or 1)),
    **dict.fromkeys(["smax", "umax"], max),
    **dict.fromkeys(["smin", "umin"], min),
    **dict.fromkeys(["sext", "zext", "trunc", "freeze"], int),
}


class SampleSizes:
    """Unknown pointers are to separate objects. Each unknown size is `ratio` times the one that was met before it."""

    def __init__(self, cfg: CFG, ratio: float) -> None:
        self._cfg, self._ratio = cfg, ratio
        self._values: dict[Value, int] = {}
        self._trips: dict[Loop, int] = {}
        self._loads: dict[Value, Instruction] = {}
        self._sizes = self._depth = 0
        for argument in cfg.function.arguments:
            self.value(argument)

    def trips(self, loop: Loop) -> int:
        if loop not in self._trips:
            self._trips[loop] = _UNCOUNTED
            for test in exit_tests(self._cfg, loop, truncated=True):
                if stride := test.counter.stride:
                    distance = self.value(test.bound) - self.value(test.counter.start) - test.offset
                    self._trips[loop] = max(distance // stride + 1, 1) if abs(distance) < 1 << 40 else _UNCOUNTED
        return self._trips[loop]

    def value(self, value: Value) -> int:
        if value not in self._values:
            self._values[value] = 0
            self._depth += 1
            number = self._compute(value) if self._depth < _DEEPEST else _SIZE
            self._depth -= 1
            self._values[value] = ConstInt(I64, number % (1 << I64.bits)).signed
        return self._values[value]

    def symbols(self, nest: Nest, at_start: bool = False) -> Callable[[str], int]:
        """Inner loops are half done. So is the nest's own loop, more or less, unless it is `at_start`."""

        def symbol_value(name: str) -> int:
            if name in nest.last:
                return nest.last[name].value(symbol_value) // 2
            if name in nest.unit_strides:
                return 1
            if name in nest.wrap_around:
                return nest.wrap_around[name].value(symbol_value)
            if name not in nest.parameters:
                return -_OBJECT_DISTANCE if name == ERRNO else 0
            parameter = nest.parameters[name]
            is_own = parameter in nest.loop.header.phis
            return self._start(parameter, nest.loop) if is_own and at_start else self.value(parameter)

        return symbol_value

    def estimate(self, nest: Nest, polynomial: Polynomial) -> int:
        return polynomial.value(self.symbols(nest))

    def _start(self, phi: Value, loop: Loop) -> int:
        assert isinstance(phi, Instruction)
        return self.value(phi.incoming(self._cfg.entries(loop)[0]))

    def _compute(self, value: Value) -> int:
        if isinstance(value, ConstInt):
            return value.signed
        if isinstance(value, Instruction):
            if value.opcode == "phi":
                return self._phi(value)
            if value.opcode == "getelementptr" and value.element_type:
                steps = self._cfg.function.module.layout.steps(value.element_type, value.operands[1:])
                return self.value(value.operands[0]) + sum(self.value(s.index) * s.scale + s.offset for s in steps)
            if operation := _OPERATIONS.get(intrinsic_name(value) or value.opcode):
                return operation(*map(self.value, operands_of(value)))
            if value.opcode == "load" and (twin := self._loads.setdefault(value.operands[0], value)) is not value:
                return self.value(twin)
        if value.type is PTR:
            return len(self._values) * _OBJECT_DISTANCE
        self._sizes += 1
        size = int(_SIZE * self._ratio ** min(self._sizes - 3, 3))
        return min(size, (1 << value.type.bits - 1) - 1) if isinstance(value.type, IntType) else 0

    def _phi(self, phi: Instruction) -> int:
        loop = self._cfg.loop_of.get(phi.block)
        if loop is None or loop.header is not phi.block:
            return max(map(self.value, phi.operands))
        counter = inductions(loop).get(phi)
        if counter is None:
            return self._start(phi, loop)
        step = counter.scale * (self.value(counter.amount) if counter.amount else 1)
        return self.value(counter.start) + step * int(self.trips(loop) * _PROGRESS[(loop.depth - 1) % len(_PROGRESS)])


def samples(cfg: CFG) -> list[SampleSizes]:
    """Equal sizes suit a row's length and stride. Unequal ones suit a bound such as `width - kernel_width`."""
    return [SampleSizes(cfg, ratio) for ratio in (1, 0.3, 3)]
