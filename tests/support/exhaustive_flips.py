"""Every flip on every input of a narrow function, on an interpreter that shares no meaning with the analysis."""

import math
import operator
from collections import Counter
from itertools import product

from burnish.ir.model import Function, Instruction
from burnish.ir.types import VOID, IntType
from burnish.ir.values import Aggregate, ConstInt, Symbol, Undef, Zero

FUEL = 3000
#: Objects lie this far apart, and only the bits of an address below it are flipped.
SPACING = 16
ARITHMETIC = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "xor")},
    "and": operator.and_,
    "or": operator.or_,
    "udiv": operator.floordiv,
    "urem": operator.mod,
    "shl": operator.lshift,
    "lshr": operator.rshift,
}
NORMS = {
    "hamming": lambda pairs: sum((a ^ b).bit_count() for a, b in pairs),
    "l1": lambda pairs: sum(abs(a - b) for a, b in pairs),
    "l2": lambda pairs: math.sqrt(sum((a - b) ** 2 for a, b in pairs)),
    "linf": lambda pairs: max(abs(a - b) for a, b in pairs),
}


def signed(value: int, bits: int) -> int:
    return value - (value >> bits - 1 << bits)


class Machine:
    """Each element of an array is one byte. A wrong access raises KeyError, and a hang TimeoutError."""

    def __init__(self, function: Function, site: Instruction | None = None, flips: tuple = ()) -> None:
        self.function, self.site, self.flips = function, site, flips
        self.memory: dict[int, int] = {}
        self.emitted: list[int] = []
        self.executions: Counter = Counter()
        self.fuel, self.top = FUEL, 0
        self.globals = {name: self.allocate(v.definition.initializer) for name, v in function.module.variables.items()}

    def allocate(self, contents) -> int:
        self.top += SPACING
        cells = [member.value for member in contents.members] if isinstance(contents, Aggregate) else [0] * 4
        self.memory.update(enumerate(cells, self.top))
        return self.top

    def outputs(self, arguments) -> list[int] | None:
        """None for a crash or a hang."""
        try:
            result = self.call(self.function, arguments)
        except (KeyError, ZeroDivisionError, TimeoutError):
            return None
        return [result, *(self.memory[base + at] for base in self.globals.values() for at in range(4)), *self.emitted]

    def call(self, function: Function, arguments) -> int:
        values, block, previous = dict(zip(function.arguments, arguments, strict=True)), function.entry, None
        while True:
            self.fuel -= len(block.instructions)
            if self.fuel < 0:
                raise TimeoutError
            arrivals = {phi: self.read(phi.incoming(previous), values) for phi in block.phis}
            for item in block.instructions:
                operands = [] if item in arrivals else [self.read(operand, values) for operand in item.operands]
                if item.opcode == "ret":
                    return operands[0]
                if item.opcode == "br":
                    previous, block = block, item.targets[0 if not operands or operands[0] else 1]
                else:
                    values[item] = self.hit(item, arrivals[item] if item in arrivals else self.step(item, operands))

    def read(self, value, values):
        match value:
            case ConstInt():
                return value.value
            case Aggregate():
                return [member.value for member in value.members]
            case Symbol():
                return self.globals.get(value.name)
            case Undef() | Zero():
                return 0
        return values[value]

    def hit(self, item: Instruction, result):
        if item.type is VOID:
            return None
        for execution, bit in self.flips if item is self.site else ():
            result ^= (execution == self.executions[item]) << bit
        self.executions[item] += 1
        return result % (1 << item.type.bits) if isinstance(item.type, IntType) else result

    def step(self, item: Instruction, operands):
        match item.opcode:
            case "icmp":
                bits = item.operands[0].type.bits
                a, b = (signed(operand, bits) if item.predicate[0] == "s" else operand for operand in operands)
                return int(getattr(operator, item.predicate[-2:])(a, b))
            case "ashr":
                return signed(operands[0], item.type.bits) >> operands[1]
            case "select":
                return operands[1] if operands[0] else operands[2]
            case "zext":
                return operands[0]
            case "alloca":
                return self.allocate(None)
            case "getelementptr":
                offset = signed(operands[2], 8)
                return operands[0] + offset if 0 <= operands[0] % SPACING + offset < 4 else -SPACING
            case "load":
                return self.memory[operands[0]]
            case "store":
                return self.store(*operands)
            case "call" if item.callee == "emit":
                return self.emitted.append(operands[1])
            case "call":
                return self.call(self.function.module.functions[item.callee], operands[1:])
        return ARITHMETIC[item.opcode](*operands)

    def store(self, value, address: int) -> None:
        for place, cell in enumerate(value if isinstance(value, list) else [value], address):
            if place not in self.memory:
                raise KeyError(place)
            self.memory[place] = cell


def true_radii(function: Function, most_flips: int, norm: str) -> dict[str, float]:
    """For each site, the worst distance; infinite for a crash, a hang or another number of calls."""
    radii = {item: 0.0 for item in function.instructions() if item.type is not VOID}
    for arguments in product(*(range(1 << argument.type.bits) for argument in function.arguments)):
        machine = Machine(function)
        golden = machine.outputs(arguments)
        for site in radii if golden else ():
            if radii[site] < math.inf and machine.executions[site]:
                radii[site] = max(radii[site], *_distances(function, arguments, golden, site, most_flips, NORMS[norm]))
    return {repr(site): radius for site, radius in radii.items()}


def _distances(function, arguments, golden, site, most_flips, norm, flips=()):
    """A flip may change how often the site runs, so each later flip is drawn from the run with the earlier ones."""
    machine = Machine(function, site, flips)
    faulty = machine.outputs(arguments)
    yield norm(list(zip(golden, faulty, strict=True))) if faulty and len(faulty) == len(golden) else math.inf
    if len(flips) < most_flips:
        bits = site.type.bits if isinstance(site.type, IntType) else SPACING.bit_length() - 1
        for flip in product(range(machine.executions[site]), range(bits)):
            if not flips or flip > flips[-1]:
                yield from _distances(function, arguments, golden, site, most_flips, norm, (*flips, flip))
