"""The `va_arg` instruction and its intrinsics. A list is a counter in memory; the arguments are inputs.

Most targets do without `va_arg`: clang then reads the list's fields itself, and the intrinsics are outside calls.
"""

from burnish.errors import Unsupported
from burnish.ir.model import Function, Instruction
from burnish.ir.types import I32, PointerType
from burnish.semantics.operations import intrinsic_name
from burnish.semantics.table import Lane
from burnish.verify.encoding.access import Memory
from burnish.verify.encoding.pointers import BLOCK_BITS, Pointer
from burnish.verify.encoding.run import Run
from burnish.verify.encoding.state import State
from burnish.verify.encoding.values import Symbolic

LIST_INTRINSICS = ("va_start", "va_end", "va_copy")


def uses_va_arg(function: Function) -> bool:
    return any(instruction.opcode == "va_arg" for instruction in function.instructions())


class Lists:
    def __init__(self, run: Run, memory: Memory) -> None:
        self._run, self._memory, self._alg = run, memory, run.alg

    def _list(self, state: State, instruction: Instruction, index: int) -> Pointer:
        for user in instruction.block.function.users()[instruction.operands[index]]:
            name = intrinsic_name(user) or user.opcode
            if name not in ("va_arg", *LIST_INTRINSICS, "lifetime.start", "lifetime.end"):
                raise Unsupported(f"a va_list that is used both by va_arg and by {name}")
        return self._run.pointers.unpack(self._run.use_settled(state, index, "a va_list")[0].value)

    def _set(self, state: State, place: Pointer, counter: Symbolic) -> None:
        self._memory.check(state, place, self._memory.size(I32.bits // 8), 1, is_write=True)
        self._memory.put(state, place, I32, counter, 1)

    def manage(self, state: State, call: Instruction) -> Symbolic:
        alg, name = self._alg, intrinsic_name(call)
        if name == "va_copy":
            counter = self._memory.load(state, self._list(state, call, 2), I32, 1)
        else:
            counter = Symbolic((Lane(alg.const(0, I32.bits), alg.truth(name == "va_end")),))
        self._set(state, self._list(state, call, 1), counter)
        self._run.step.answer = ()
        return Symbolic(())

    def next_argument(self, state: State, instruction: Instruction) -> Symbolic:
        run, alg, type = self._run, self._alg, instruction.type
        place, bits = self._list(state, instruction, 0), run.world.codec.lane_bits(type)
        index = run.settle(state, self._memory.load(state, place, I32, 1), "a va_list")[0].value
        self._set(state, place, Symbolic((Lane(alg.plus(index, 1), alg.false),)))
        missing = alg.to_condition(alg.opaque(f"no further {type}", 1, index))
        run.fault(state, missing, "a va_arg beyond the last argument")
        if isinstance(type, PointerType):
            provenance = run.world.outside_provenance(alg.opaque("further block", BLOCK_BITS, index), None)
            value = alg.concat(provenance, alg.opaque("further address", run.pointers.address_bits, index))
        else:
            value = alg.opaque(f"further {type}", bits, index)
        run.step.answer = (Lane(value, alg.to_condition(alg.opaque("further poison", 1, index))),)
        run.step.fails = missing
        return Symbolic(run.step.answer)
