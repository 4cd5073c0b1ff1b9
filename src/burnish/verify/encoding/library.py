"""The intrinsics and C library functions whose effect on memory is modelled."""

from collections.abc import Callable
from typing import NamedTuple

from burnish.ir.model import Instruction
from burnish.ir.types import I32, PTR, VOID, FunctionType, IntType, Type
from burnish.ir.values import ConstFloat, ConstInt
from burnish.semantics.effects import effects_of, library_name
from burnish.semantics.operations import intrinsic_name
from burnish.semantics.table import Lane
from burnish.semantics.value_attributes import argument_value_attributes
from burnish.smt.solver import Term
from burnish.verify.encoding import conduct
from burnish.verify.encoding.access import Memory
from burnish.verify.encoding.allocations import is_operator_new
from burnish.verify.encoding.contracts import Contract
from burnish.verify.encoding.memory import Contents, union
from burnish.verify.encoding.numbers import library_operation
from burnish.verify.encoding.pointers import Byte, Pointer
from burnish.verify.encoding.run import Run
from burnish.verify.encoding.state import State
from burnish.verify.encoding.values import Symbolic

#: How many bytes `memcmp` and `strlen` are followed for, unless a constant says how many there are.
_HORIZON = 8
_LONGEST_SCAN = 256
_NO_VALUE = Symbolic(())


class _Invocation(NamedTuple):
    name: str
    state: State
    instruction: Instruction
    arguments: list[Symbolic]


class Library:
    def __init__(self, run: Run, memory: Memory) -> None:
        self._run, self._memory, self._alg, self._pointers = run, memory, run.alg, run.pointers

    def model_of(self, instruction: Instruction) -> Callable[[State, list[Symbolic]], Symbolic] | None:
        assert instruction.site is not None
        name = intrinsic_name(instruction)
        if is_operator_new(instruction):
            name = "new"
        elif name is None:
            name = library_name(instruction)
            if _prototypes(IntType(self._pointers.address_bits)).get(name or "") is not instruction.site.signature:
                return None
        elif effects_of(instruction).ordered and name.startswith("mem"):
            return None
        if name is None or name not in _MODELS:
            return None
        return lambda state, arguments: _MODELS[name](self, _Invocation(name, state, instruction, arguments))

    def _pointer(self, call: _Invocation, index: int, needed: Term | None = None) -> Pointer:
        """An argument that must be well defined, if it is `needed`."""
        self._run.avoid(call.state, call.arguments[index].lanes[0].poison if self._run.is_source else self._alg.false)
        state = call.state if needed is None else call.state.under(self._alg.all(call.state.guard, needed))
        return self._pointers.unpack(self._run.settle(state, call.arguments[index], "an address")[0].value)

    def _count(self, call: _Invocation, index: int) -> Term:
        alg, bits = self._alg, self._pointers.address_bits
        count = self._run.settle(call.state, call.arguments[index], "a size")[0].value
        if alg.bits(count) > bits:
            self._run.fault(call.state, alg.nonzero(alg.extract(count, bits, alg.bits(count) - bits)), "a huge size")
        return alg.resize(count, bits)

    def _destination(self, call: _Invocation) -> Symbolic:
        return (
            _NO_VALUE if call.instruction.type is VOID else Symbolic(call.arguments[0].lanes, call.arguments[0].undefs)
        )

    def _copy(self, call: _Invocation) -> Symbolic:
        alg, memory, size = self._alg, self._memory, self._count(call, 2)
        destination, source = (self._pointer(call, index, alg.nonzero(size)) for index in (0, 1))
        memory.check(call.state, destination, size, 1, is_write=True)
        memory.check(call.state, source, size, 1, is_write=False)
        if call.name != "memmove":
            distance = alg.distance(destination.address, source.address)
            close = alg.any(alg.ult(distance, size), alg.ult(alg.neg(distance), size))
            overlap = alg.all(self._pointers.same_block(destination.block, source.block), alg.nonzero(distance), close)
            self._run.fault(call.state, overlap, "a memcpy between ranges that overlap")
        aligns = (
            argument_value_attributes(call.instruction, 0).align,
            argument_value_attributes(call.instruction, 1).align,
        )
        memory.copy(call.state, destination, source, size, aligns)
        return self._destination(call)

    def _fill(self, call: _Invocation) -> Symbolic:
        size = self._count(call, 2)
        destination, value = self._pointer(call, 0, self._alg.nonzero(size)), call.arguments[1]
        self._memory.check(call.state, destination, size, 1, is_write=True)
        byte = self._run.world.codec.number_byte(self._alg.extract(value.lanes[0].value, 0, 8), value.lanes[0].poison)
        align = argument_value_attributes(call.instruction, 0).align
        self._memory.fill(call.state, destination, size, Contents((byte,), value.undefs), align)
        return self._destination(call)

    def _mark_lifetime(self, call: _Invocation) -> Symbolic:
        block = self._pointers.unpack(call.arguments[0].lanes[0].value).block
        if call.name == "lifetime.end":
            self._memory.kill(call.state, block, self._alg.true)
        for number in self._pointers.locals_of(block) if call.name == "lifetime.start" else ():
            self._memory.revive(call.state, number, self._alg.true, self._pointers.uninitialised)
        return _NO_VALUE

    def _allocate(self, call: _Invocation, size: Term, possible: Term, contents: Byte) -> tuple[Pointer, Term]:
        """A new heap block, and whether there was room for it."""
        run, alg = self._run, self._alg
        fails = alg.all(run.world.memory_is_short, alg.to_condition(run.choose("failure", 1).variable))
        succeeds = alg.all(possible, alg.not_(alg.negative(size)), alg.not_(fails))
        conduct.check_call(run, call.state, Contract.of_call(call.instruction), [])
        return self._memory.allocate(call.state, call.instruction, size, succeeds, contents), succeeds

    def _allocated(self, pointer: Pointer, succeeds: Term) -> Symbolic:
        lane = self._alg.ite(succeeds, self._pointers.pack(pointer), self._pointers.pack(self._run.world.null))
        self._run.step.allocation = self._pointers.unpack(lane)
        return Symbolic((Lane(lane, self._alg.false),))

    def _malloc(self, call: _Invocation) -> Symbolic:
        return self._allocated(
            *self._allocate(call, self._count(call, 0), self._alg.true, self._pointers.uninitialised)
        )

    def _new(self, call: _Invocation) -> Symbolic:
        """A compiler may drop it, and its exception with it, so it is taken to succeed."""
        alg, size = self._alg, self._count(call, 0)
        conduct.check_call(self._run, call.state, Contract.of_call(call.instruction), [])
        pointer = self._memory.allocate(call.state, call.instruction, size, alg.true, self._pointers.uninitialised)
        self._run.locals[alg.number(pointer.block) or 0].allocator = call.instruction.callee
        result = self._allocated(pointer, alg.true)
        self._run.step.answer = result.lanes
        return result

    def _calloc(self, call: _Invocation) -> Symbolic:
        alg, count, each = self._alg, self._count(call, 0), self._count(call, 1)
        zero = self._run.world.codec.number_byte(alg.const(0, 8))
        return self._allocated(
            *self._allocate(call, alg.mul(count, each), alg.not_(alg.umul_overflows(count, each)), zero)
        )

    def _realloc(self, call: _Invocation) -> Symbolic:
        alg, memory, state = self._alg, self._memory, call.state
        old, size = self._pointer(call, 0), self._count(call, 1)
        self._check_freeable(state, old)
        new, succeeds = self._allocate(call, size, alg.true, self._pointers.uninitialised)
        start, end = memory.extent(old.block)
        held = alg.ite(alg.equals(old.address, 0), alg.like(size, 0), alg.distance(end, start))
        memory.copy(state, new, old, alg.ite(alg.ult(held, size), held, size), (1, 1))
        # What a size of zero does is up to the C library.
        self._run.avoid(state, alg.equals(size, 0))
        memory.kill(state, old.block, alg.all(alg.nonzero(old.address), alg.any(succeeds, alg.equals(size, 0))))
        return self._allocated(new, succeeds)

    def _free(self, call: _Invocation) -> Symbolic:
        pointer = self._pointer(call, 0)
        self._check_freeable(call.state, pointer)
        self._memory.kill(call.state, pointer.block, self._alg.nonzero(pointer.address))
        return _NO_VALUE

    def _check_freeable(self, state: State, pointer: Pointer) -> None:
        run, alg, memory = self._run, self._alg, self._memory
        state = state.under(alg.all(state.guard, alg.nonzero(pointer.address)))
        at_start = alg.eq(pointer.address, memory.extent(pointer.block).start)
        valid = alg.all(at_start, memory.is_on_heap(pointer.block), memory.is_alive(state, pointer.block))
        run.fault(state, alg.not_(valid), "a bad free")
        made_by_new = (number for number in self._pointers.locals_of(pointer.block) if run.locals[number].allocator)
        is_foreign = alg.any(*(self._pointers.is_block(pointer.block, number) for number in made_by_new))
        run.doubt(state, is_foreign, "a free of what operator new gave")
        conduct.check_access(run, state, pointer, is_write=True)
        conduct.check_free(run, state, [pointer])
        if "nofree" in run.contract.restraints:
            run.fault(state, alg.not_(self._pointers.is_local(pointer.block)), "a free in a nofree function")

    def _beyond_horizon(self, call: _Invocation, far: Term, bits: int, *question: Term) -> Term:
        """What a scan finds where it is no longer followed: anything that depends on these terms alone."""
        self._run.avoid(call.state, far)
        return self._alg.opaque("scan by strlen" if call.name == "strlen" else "scan by memcmp", bits, *question)

    def _identity(self, state: State, pointer: Pointer) -> list[Term]:
        return [
            self._memory.history(state, pointer.block).as_seen_in((pointer.block,)).version,
            pointer.block,
            pointer.address,
        ]

    def _compare(self, call: _Invocation) -> Symbolic:
        run, alg, memory, state, size = self._run, self._alg, self._memory, call.state, self._count(call, 2)
        left, right = (self._pointer(call, index, alg.nonzero(size)) for index in (0, 1))
        known = alg.number(size)
        horizon = known if known is not None and known <= _LONGEST_SCAN else _HORIZON
        for pointer in (left, right):
            memory.check(state, pointer, size, 1, is_write=False)
        differ = less = poison = alg.false
        if horizon != known and left != right:
            far = alg.ult(memory.size(horizon), size)
            rest = self._beyond_horizon(call, far, 3, size, *self._identity(state, left), *self._identity(state, right))
            differ, less, poison = (alg.all(far, alg.to_condition(alg.extract(rest, at, 1))) for at in range(3))
        first, second = (memory.read(state, each, horizon) if horizon else Contents(()) for each in (left, right))
        for index in reversed(range(horizon)):
            a, b, counts = first.data[index], second.data[index], alg.ult(memory.size(index), size)
            decides = alg.all(counts, alg.ne(a.data, b.data))
            differ, less = alg.any(decides, differ), alg.branch(decides, alg.ult(a.data, b.data), less)
            poison = alg.any(alg.all(counts, alg.any(a.poison, b.poison)), alg.all(alg.not_(decides), poison))
        any_value = run.choose("comparison", 32).variable
        fits = alg.nonzero(any_value)
        if call.name == "memcmp":
            fits = alg.all(fits, alg.eq(less, alg.negative(any_value)))
        fitting = alg.ite(fits, any_value, alg.ite(less, alg.const(-1, 32), alg.const(1, 32)))
        result = Lane(alg.ite(differ, fitting, alg.const(0, 32)), poison)
        run.step.is_open = True
        # In C it is undefined to compare uninitialised bytes, and the interpreter would say so.
        run.step.answer = (result,) if first.undefs or second.undefs else None
        return Symbolic((result,), union(first.undefs, second.undefs), spent=False)

    def _string_length(self, call: _Invocation) -> Symbolic:
        run, alg, memory, state, pointer = self._run, self._alg, self._memory, call.state, self._pointer(call, 0)
        known = run.world.symbols.by_number.get(alg.number(pointer.block) or 0)
        horizon = min(known.size, _LONGEST_SCAN) if known and known.initializer and known.size else _HORIZON
        contents = memory.read(state, pointer, horizon)
        far = alg.all(*(alg.nonzero(byte.data) for byte in contents.data))
        rest = self._beyond_horizon(call, far, self._pointers.address_bits, *self._identity(state, pointer))
        poison = alg.negative(rest)
        length = alg.plus(alg.ite(poison, alg.like(rest, 0), rest), horizon)
        for index, byte in reversed(list(enumerate(contents.data))):
            ends = alg.equals(byte.data, 0)
            length = alg.ite(ends, memory.size(index), length)
            poison = alg.any(byte.poison, alg.all(alg.not_(ends), poison))
        length = run.settle(state, Symbolic((Lane(length, poison),), contents.undefs), "a string")[0].value
        memory.check(state, pointer, alg.plus(length, 1), 1, is_write=False)
        return Symbolic((Lane(length, alg.false),))

    def _mask_pointer(self, call: _Invocation) -> Symbolic:
        alg, pointers, (pointer, mask) = self._alg, self._pointers, call.arguments
        lanes = []
        for base, bits in zip(pointer.lanes, mask.lanes, strict=True):
            whole = pointers.unpack(base.value)
            masked = whole._replace(address=alg.and_(whole.address, bits.value))
            lanes.append(Lane(pointers.pack(masked), alg.any(base.poison, bits.poison)))
        return Symbolic(tuple(lanes), union(pointer.undefs, mask.undefs), spent=False)

    def _is_constant(self, call: _Invocation) -> Symbolic:
        """A compiler may come to know any value, or fail to."""
        is_known = isinstance(call.instruction.arguments[0], ConstInt | ConstFloat)
        answer = self._alg.const(1, 1) if is_known else self._run.choose("is.constant", 1).variable
        self._run.step.answer = (Lane(answer, self._alg.false),)
        return Symbolic(self._run.step.answer)

    def _first_argument(self, call: _Invocation) -> Symbolic:
        return self._destination(call)

    def _ignore(self, call: _Invocation) -> Symbolic:
        return _NO_VALUE


def is_modelled(call: Instruction) -> bool:
    """Whether it is a library function that is executed here, and so is never compared with a call of the source."""
    return library_name(call) in _MODELS or is_operator_new(call) or library_operation(call) is not None


def _prototypes(size: Type) -> dict[str, FunctionType]:
    forms: dict[str, tuple[Type, ...]] = {
        "malloc": (PTR, size),
        "calloc": (PTR, size, size),
        "realloc": (PTR, PTR, size),
        "free": (VOID, PTR),
        "memcpy": (PTR, PTR, PTR, size),
        "memmove": (PTR, PTR, PTR, size),
        "memset": (PTR, PTR, I32, size),
        "memcmp": (I32, PTR, PTR, size),
        "bcmp": (I32, PTR, PTR, size),
        "strlen": (size, PTR),
    }
    return {name: FunctionType(types[0], types[1:], False) for name, types in forms.items()}


_MODELS: dict[str, Callable[[Library, _Invocation], Symbolic]] = {
    **dict.fromkeys(["memcpy", "memcpy.inline", "memmove"], Library._copy),
    **dict.fromkeys(["memset", "memset.inline"], Library._fill),
    **dict.fromkeys(["lifetime.start", "lifetime.end"], Library._mark_lifetime),
    **dict.fromkeys(["memcmp", "bcmp"], Library._compare),
    **dict.fromkeys(["expect", "expect.with.probability", "threadlocal.address"], Library._first_argument),
    **dict.fromkeys(["donothing", "prefetch"], Library._ignore),
    "malloc": Library._malloc,
    "new": Library._new,
    "calloc": Library._calloc,
    "realloc": Library._realloc,
    "free": Library._free,
    "strlen": Library._string_length,
    "is.constant": Library._is_constant,
    "ptrmask": Library._mask_pointer,
}
