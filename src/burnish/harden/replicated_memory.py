"""The code that keeps and checks the copies of memory: their addresses, repeated writes, and calls of the runtime."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from burnish.analysis.escape.extents import Span
from burnish.checker.replicated_memory import Distance, ReplicatedMemory, find_roots, replicated_write
from burnish.harden.builder import Copies, RedundancyBuilder
from burnish.harden.checks import Checks
from burnish.harden.policy import Policy
from burnish.harden.recovery import Support, place_of
from burnish.ir.attributes import Attributes
from burnish.ir.model import Argument, Function, Instruction
from burnish.ir.module import Variable
from burnish.ir.redundancy import (
    COMPARE,
    END_WRITE,
    HEAP_BITS,
    HEAP_STRIDE,
    HEAP_TAG,
    LOST,
    MIRROR,
    REPAIR,
    interrupt_mask,
)
from burnish.ir.types import I8, I32, PTR, VOID, ArrayType, FunctionType, IntType, Type
from burnish.ir.values import FALSE, Value, const_int
from burnish.semantics.determinism import VOLATILE, holds_float, may_be_undefined


class ReplicaWriter:
    def __init__(self, out: RedundancyBuilder, checks: Checks, replicas: ReplicatedMemory, source: Function) -> None:
        self._out, self._checks, self._replicas = out, checks, replicas
        self._word = IntType(out.machine.word_bits)
        self._roots = find_roots(source) if replicas.count > 1 else {}
        self._wanted = set(self._roots.values())
        #: For the roots whose distance depends on where they point, how far each further copy is.
        self._offsets: dict[Value, list[Value]] = {}

    def note(self, value: Value, copies: Copies) -> None:
        """Where a root is defined, each of its copies finds its own offset, outside the loops that use it.

        Programs do step back from an array, as in `v - 1`, and only the heap has a margin for that.
        """
        distance = self._replicas.distance(value) if value in self._wanted else None
        if distance and distance.in_heap and not distance.arenas:
            indices = range(1, self._replicas.count)
            self._offsets[value] = [offset(self._out, copies[k % len(copies)], distance, k) for k in indices]

    def address(self, pointer: Value, original: Value, index: int) -> Value:
        """`pointer`, which stands for the source's `original`, moved to the copy of that number if there is one."""
        index %= self._replicas.count
        distance = self._replicas.distance(original) if index else None
        if distance is None:
            return pointer
        known = self._offsets.get(self._roots.get(original, original))
        return self._out.address(
            I8, pointer, known[index - 1] if known else offset(self._out, pointer, distance, index)
        )

    def is_compared_first(self, call: Instruction) -> bool:
        replicas = self._replicas
        return bool(replicas.spans(call)[0]) and not (replicas.repeats(call) or replicas.is_pure_reader(call))

    def compare_first(self, call: Instruction, operands: Sequence[Value], policy: Policy) -> None:
        """Compare the copies of what the call, which is about to be emitted, will read of the first."""
        _stop_if_lost(self._out, self._checks, policy, self._compare(call, operands))

    def confirm_result(self, old: Instruction, new: Instruction, results: Copies, policy: Policy) -> Copies:
        """Of a pure reader. To compare its bytes afterwards leaves no moment at which a flip slips through."""
        out, found = self._out, self._compare(old, new.operands)
        if self._replicas.count == 2:
            _stop_if_lost(out, self._checks, policy, found)
            return results

        def call_again() -> Copies:
            _stop_if_lost(out, self._checks, policy, found)
            return [out.freeze(out.insert(new.copy()))] * len(results)

        return self._checks.unless_zero(found, results, call_again)

    def _compare(self, call: Instruction, operands: Sequence[Value]) -> Value:
        values = dict(zip(call.operands, operands, strict=True))
        spans = self._replicas.spans(call)[0]
        return self._out.combine("or", [self._call_runtime(COMPARE, I32, span, values) for span in spans])

    def writes_apart(self, store: Instruction, policy: Policy) -> bool:
        """Whether each copy of the operands can go to its own copy of memory. The loads then check both.

        Copies of a float may hold different NaNs, and those of memory may not.
        """
        distance = self._replicas.distance(store.operands[1])
        is_exact = not holds_float(store.operands[0].type)
        return bool(distance and distance.stride) and is_exact and policy.copies == self._replicas.count

    @contextmanager
    def uninterrupted(self, store: Instruction) -> Iterator[None]:
        """Around the writes to all copies. Nothing in between may branch."""
        out = self._out
        mask = interrupt_mask(out.function.module.triple) if self._replicas.is_shared(store.operands[1]) else None
        if mask:
            state = out.assembly(mask.set, self._word)
        yield
        if mask:
            out.assembly(mask.restore, VOID, state)

    def announce(self, event: str, call: Instruction, current: Callable[[Value], Value]) -> None:
        """Tell the runtime that a write to shared memory begins or ends. In between, its copies may differ."""
        for span in self._replicas.announced(call):
            pointer, *sizes = map(current, (span.pointer, span.unit, span.most))
            _call(self._out, event, VOID, pointer, *map(self._as_word, sizes))

    def repeat(self, old: Instruction, new: Instruction, *operands: Copies) -> list[Instruction]:
        """The writes to the other copies, after the one that has just been emitted, with these first operands."""
        writes = []
        for index in range(1, self._replicas.count if self._replicas.distance(old.operands[1]) else 1):
            copy = replicated_write(new)
            copy.operands[: len(operands)] = [copies[index] for copies in operands]
            copy.operands[1] = self.address(copy.operands[1], old.operands[1], index)
            if old.site and old.operands[2].type is PTR:
                copy.operands[2] = self.address(copy.operands[2], old.operands[2], index)
            writes.append(self._out.insert(copy))
        return writes

    def follow(self, old: Instruction, new: Instruction) -> Instruction:
        """Do for the copies what `new`, which has just been emitted, does for the object. Gives its result."""
        replicas, out = self._replicas, self._out
        if stride := replicas.slots.get(old):
            new.element_type = ArrayType(stride * replicas.count, I8)
            size = const_int(self._word, new.element_type.count)
            out.intrinsic("memset", VOID, new, const_int(I8, 0), size, FALSE, overloads=[PTR, self._word])
        elif replicas.repeats(old):
            self.repeat(old, new)
        elif spans := replicas.spans(old)[1]:
            result = out.freeze(new) if old.type is not VOID and may_be_undefined(old) else new
            values = dict(zip([old, *old.operands], [result, *new.operands], strict=True))
            for span in spans:
                self._call_runtime(MIRROR, VOID, span, values)
            self.announce(END_WRITE, old, lambda value: values.get(value, value))
            return result
        return new

    def _call_runtime(self, name: str, result: Type, span: Span, values: Mapping[Value, Value]) -> Instruction:
        out, pointer, distance = self._out, values[span.pointer], self._replicas.distance(span.pointer)
        assert distance
        words = [self._as_word(values.get(size, size)) for size in span.sizes]
        return _call(out, name, result, pointer, offset(out, pointer, distance, 1), *words)

    def _as_word(self, size: Value) -> Value:
        return size if size.type is self._word else self._out.cast("sext", size, self._word)


def offset(out: RedundancyBuilder, pointer: Value, distance: Distance, index: int) -> Value:
    """From the pointer to its copy of that number; zero if it turns out to have none."""
    word = IntType(out.machine.word_bits)
    result: Value = const_int(word, distance.stride * index)
    if distance.stride:
        return result
    address = out.cast("ptrtoint", pointer, word)
    for arena in distance.arenas:
        within = out.binary("sub", out.binary("sub", address, out.cast("ptrtoint", arena.symbol, word)), 1)
        result = out.select(out.icmp("ult", within, arena.stride - 1), const_int(word, arena.stride * index), result)
    if distance.in_heap:
        module = out.function.module
        tag = module.variables.setdefault(HEAP_TAG, Variable(module, HEAP_TAG, f"external dso_local global {word}"))
        is_inside = out.icmp("eq", out.binary("lshr", address, HEAP_BITS), out.load(word, tag.symbol))
        result = out.select(is_inside, const_int(word, HEAP_STRIDE * index), result)
    return result


def reloader(
    support: Support, caller: RedundancyBuilder, load: Instruction, policy: Policy, distance: Distance
) -> Function:
    """A function for when the copies of a load differ. It checks the address, mends the memory and loads once more."""
    addresses = [Argument(PTR, f"address{index}") for index in range(policy.copies)]
    passed = caller.machine.passed_as(load.type)

    def write(out: RedundancyBuilder) -> None:
        checks = Checks(out, support, out.function, place_of(out.function))
        (address,) = checks.settle(policy, [addresses])
        size = const_int(IntType(out.machine.word_bits), support.module.layout.store_size(load.type))
        found = _call(out, REPAIR, I32, address, offset(out, address, distance, 1), size)
        _stop_if_lost(out, checks, policy, found)
        value = out.load(passed, address, load.align)
        value.flags = VOLATILE
        out.ret(value)
        checks.finish()

    arguments = [*addresses, *support.place_parameter(caller)]
    return support.helper(caller, (load.align, policy, distance), passed, arguments, write)


def _stop_if_lost(out: RedundancyBuilder, checks: Checks, policy: Policy, found: Value) -> None:
    checks.stop_if(policy, out.icmp("ne", out.binary("and", found, LOST), 0))


def _call(out: RedundancyBuilder, name: str, result: Type, *arguments: Value) -> Instruction:
    signature = FunctionType(result, tuple(argument.type for argument in arguments), False)
    return out.call(out.function.module.declare(name, signature, Attributes.parse("nounwind")), *arguments)
