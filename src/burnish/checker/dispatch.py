"""The rule of dispatch: a function first decides, without any effect, whether to hand the whole call to its twin.

The twin is another refinement of the same function, under a name of its own, so either choice is right. The rule takes
that as given, and checks the rest: that nobody can tell which of the two has run, and that the processor can run it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod

from burnish.checker.side_conditions import is_bare, require_kept, require_same_interface, require_well_formed
from burnish.checker.witness import Witness, require
from burnish.ir.cfg import CFG
from burnish.ir.clone import cloning_obstacle
from burnish.ir.graph import reachable
from burnish.ir.metadata import INERT_METADATA
from burnish.ir.model import Block, Function, Instruction, ValueMap, is_instruction
from burnish.ir.types import I1, ArrayType, StructType, Type, VectorType
from burnish.ir.values import ConstInt, InlineAsm, Symbol, Value
from burnish.semantics.effects import call_attributes, effects_of
from burnish.semantics.operations import intrinsic_name

CPU, FEATURES = '"target-cpu"', '"target-features"'
#: What a twin may add to the features. It does not include FMA, so no product is fused that was not.
AVX2 = "+avx2"
#: An `i1` that `runtime/avx2.ll` sets at start-up, if the processor and the system support AVX2.
HAS_AVX2 = "burnish.has_avx2"

_SPECIAL_ARGUMENTS = ("byval", "byref", "inalloca", "preallocated", "nest", "swiftself", "swifterror", "swiftasync")
_SAVES_REGISTERS = '"no_caller_saved_registers"'
_SPECIAL_FUNCTIONS = {"alwaysinline", "returns_twice", '"interrupt"', '"instrument-function-entry-inlined"'}
_SPECIAL_FUNCTIONS |= {_SAVES_REGISTERS}
_FRAME_INTRINSICS = {"returnaddress", "addressofreturnaddress", "frameaddress", "sponentry", "localescape"}
_FRAME_INTRINSICS |= {"stackaddress", "eh.dwarf.cfa", "eh.return", "eh.unwind.init"}
_PLAIN_CONVENTIONS = ("", "fastcc")
#: In bytes. Where the call of the twin cannot become a jump, the stack holds both frames.
_LARGEST_FRAME = 4096


def may_have_twin(function: Function) -> bool:
    """Its arguments can be passed on, it does not look at its own frame, and a second frame does no harm."""
    if function.variadic or function.convention not in _PLAIN_CONVENTIONS or cloning_obstacle(function.blocks):
        return False
    if any(name in function.attributes for name in _SPECIAL_FUNCTIONS) or {"prefix", "prologue"} & _words(function):
        return False
    if any(name in argument.attributes for argument in function.arguments for name in _SPECIAL_ARGUMENTS):
        return False
    if any(_is_tied_to_frame(item) for item in function.instructions() if item.site):
        return False
    return sum(map(_size_of_slot, fixed_slots(function))) <= _LARGEST_FRAME


def calls_alike_with_avx2(function: Function) -> bool:
    """No vector crosses a call, and no callee promises to keep registers, of which it would keep only half."""
    types = [function.signature.result, *function.signature.parameters]
    for call in (item for item in function.instructions() if item.site and not intrinsic_name(item)):
        assert call.site
        if call.site.convention not in _PLAIN_CONVENTIONS or _SAVES_REGISTERS in call_attributes(call):
            return False
        types += [call.type, *(each.type for each in call.arguments)]
    return not any(isinstance(each, VectorType) for each in reachable(types, _parts))


def features_of(function: Function) -> set[str]:
    return set(function.target_features)


def fixed_slots(function: Function) -> list[Instruction]:
    """The stack slots that are part of the frame as long as they stand in the entry block."""
    slots = (item for item in function.entry.instructions if item.opcode == "alloca")
    return [slot for slot in slots if all(isinstance(count, ConstInt) for count in slot.operands)]


def require_hand_over(block: Block, twin: Function) -> None:
    """The block only passes its function's arguments to the twin, and returns the result."""
    target, call, last = block.function, block.instructions[0], block.terminator
    require((twin.signature, twin.convention) == (target.signature, target.convention), "the twin does not fit")
    require(block.instructions == [call, last] and last.opcode == "ret", "the twin's result is not returned")
    require(last.operands in ([], [call]), "the twin's result is not returned")
    require(call.opcode == "call" and call.operands == [twin.symbol, *target.arguments], "the call is wrong")
    assert call.site
    promises = (call.site.arguments, call.site.result, call.site.convention)
    own = (tuple(each.attributes for each in target.arguments), target.result_attributes, target.convention)
    is_plain = not call.site.function and not call.site.bundles and call.flags <= {"tail"}
    is_inert = INERT_METADATA.issuperset(call.metadata) and is_bare(last)
    require(promises == own and is_plain and is_inert, "the call promises something else")


@dataclass(frozen=True)
class Dispatch(Witness):
    rule = "dispatch"

    #: To the target's copy of the source, whose fixed stack slots have moved to the new entry block.
    value_map: ValueMap
    twin: Function

    def check(self, source: Function, target: Function) -> None:
        require_well_formed(CFG(target))
        require(may_have_twin(source), "the function could tell that it is a twin")
        require(list(map(self.value_map.value, source.arguments)) == target.arguments, "the arguments changed")
        require_same_interface(replace(source, attributes=source.attributes.without("memory")), target)
        slots, copy = fixed_slots(source), self.value_map.instruction
        for block in source.blocks:
            own = [copy(item) for item in block.instructions if item not in slots]
            require(own == self.value_map.block(block).instructions, "an instruction is missing")
            for item in block.instructions:
                require_kept(item, copy(item), self.value_map.value, self.value_map.block)
        require(target.entry.instructions[: len(slots)] == list(map(copy, slots)), "a stack slot has moved")
        branch = self._check_test(source, target.entry.instructions[len(slots) :])
        for _ in range(len(target.blocks) - len(source.blocks) - 2):
            branch = self._check_test(source, branch.targets[0].instructions)
        require_hand_over(branch.targets[0], self.twin)
        self._check_features(source, branch.operands[0])

    def _check_test(self, source: Function, code: Sequence[Instruction]) -> Instruction:
        """One of a chain, each of which leads to the source's own code if it fails. Gives its branch."""
        *test, branch = code
        require(all(map(_is_silent, test)), "the test may have an effect")
        is_choice = branch.opcode == "br" and list(branch.targets[1:]) == [self.value_map.block(source.entry)]
        require(is_choice and is_instruction(branch.operands[0], "freeze"), "the test leads astray")
        return branch

    def _check_features(self, source: Function, choice: Value) -> None:
        """Each conjunct of a frozen test is true or poison. The flag is never poison, but the others might be."""
        added = features_of(self.twin) - features_of(source)
        is_alike = self.twin.attributes.get(CPU) == source.attributes.get(CPU)
        is_alike &= features_of(source) <= features_of(self.twin)
        require(added <= {AVX2} and is_alike, "the twin needs features that are not tested")
        require(not added or calls_alike_with_avx2(self.twin), "the twin would make its calls differently")
        assert isinstance(choice, Instruction)
        conjuncts = reachable(choice.operands, _conjuncts)
        leaves = [each for each in conjuncts if not is_instruction(each, "and")]
        is_tested = any(map(_reads_flag, leaves)) and all(_reads_flag(e) or is_instruction(e, "freeze") for e in leaves)
        require(is_tested or not added, "the twin may run on a processor without AVX2")


def _is_tied_to_frame(call: Instruction) -> bool:
    """A chain of `musttail` calls would grow the stack by a frame for each call of the twin."""
    is_special = intrinsic_name(call) in _FRAME_INTRINSICS or isinstance(call.operands[0], InlineAsm)
    return is_special or "musttail" in call.flags


def _size_of_slot(slot: Instruction) -> int:
    assert slot.element_type
    counts = (each.value for each in slot.operands if isinstance(each, ConstInt))
    return slot.block.function.module.layout.store_size(slot.element_type) * prod(counts)


def _parts(type: Type) -> Sequence[Type]:
    return (type.element,) if isinstance(type, ArrayType) else type.fields if isinstance(type, StructType) else ()


def _words(function: Function) -> set[str]:
    return set(function.suffix.split())


def _conjuncts(value: Value) -> list[Value]:
    return value.operands if isinstance(value, Instruction) and value.opcode == "and" else []


def _reads_flag(value: Value) -> bool:
    if not isinstance(value, Instruction) or value.opcode != "load" or value.type is not I1 or value.flags:
        return False
    return isinstance(value.operands[0], Symbol) and value.operands[0].name == HAS_AVX2


def _is_silent(item: Instruction) -> bool:
    return is_bare(item) and (_reads_flag(item) or (item.site is None and effects_of(item).is_speculatable))
