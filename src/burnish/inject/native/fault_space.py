"""The bits of a process that a fault can hit at a given moment, all equally likely, and how to flip one."""

from collections.abc import Collection, Iterator
from random import Random

from burnish.inject.binary import Binary
from burnish.inject.faults import MEMORY, FaultTarget, Flip
from burnish.inject.native.tracee import Mapping, Tracee
from burnish.inject.native.translate import VectorUse

GENERAL_REGISTERS = ("rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi", *(f"r{n}" for n in range(8, 16)))
#: Carry, parity, adjust, zero, sign and overflow.
STATUS_FLAGS = (0, 2, 4, 6, 7, 11)
RED_ZONE = 128
XSTATE_BV = 512


def apply_flip(flip: Flip, tracee: Tracee) -> None:
    if flip.target in MEMORY:
        address = int(flip.location, 16)
        tracee.poke(address, bytes([tracee.peek(address, 1)[0] ^ 1 << flip.bit]))
    elif flip.target is FaultTarget.VECTOR:
        state = tracee.vector_state()
        component, offset = _xsave_place(int(flip.location[3:]), flip.bit // 8, len(state))
        state[offset] ^= 1 << flip.bit % 8
        state[XSTATE_BV] |= 1 << component  # or the kernel takes the component to be all zeros
        tracee.set_vector_state(state)
    else:
        registers = tracee.registers()
        setattr(registers, flip.location, getattr(registers, flip.location) ^ 1 << flip.bit)
        tracee.set_registers(registers)


def invert_vectors(tracee: Tracee) -> None:
    """Flip all the bits of xmm0 to xmm15."""
    state = tracee.vector_state()
    component, start = _xsave_place(0, 0, len(state))
    state[start : start + 256] = bytes(byte ^ 0xFF for byte in state[start : start + 256])
    state[XSTATE_BV] |= 1 << component
    tracee.set_vector_state(state)


def _xsave_place(register: int, byte: int, area_size: int) -> tuple[int, int]:
    """The state component that holds a byte of a vector register, and the byte's offset in the XSAVE area."""
    # Intel leaves a gap for MPX before the AVX-512 state and AMD does not; the area's size tells which this is.
    upper_halves = 1152 if area_size >= 2688 else 896
    if register >= 16:
        return 7, upper_halves + 512 + 64 * (register - 16) + byte
    if byte >= 32:
        return 6, upper_halves + 32 * register + byte - 32
    if byte >= 16:
        return 2, 576 + 16 * register + byte - 16
    return 1, 160 + 16 * register + byte


class FaultSpace:
    """Where a program's bits are."""

    def __init__(
        self, targets: Collection[FaultTarget], at_entry: Tracee, binary: Binary, base: int, vectors: VectorUse
    ):
        self._targets = [target for target in FaultTarget if target in targets]
        #: Whether the bits are the same at every moment.
        self.is_fixed = FaultTarget.STACK not in targets and FaultTarget.HEAP not in targets
        self._vectors = vectors
        self._static = [range(base + span.start, base + span.stop) for span in binary.static_data]
        self._stack_top = at_entry.registers().rsp
        self._loaded = [mapping for mapping in at_entry.mappings() if mapping.path != "[heap]"]

    def choose(self, tracee: Tracee, random: Random) -> tuple[Flip | None, int]:
        """A flip, unless there is no bit to hit just now, and the number of bits that it was chosen from."""
        spans = [(target, span) for target in self._targets for span in self._bits(target, tracee)]
        total = sum(len(span) for _, span in spans)
        index = random.randrange(total) if total else 0
        for target, span in spans:
            if index < len(span):
                return self._flip(target, span[index]), total
            index -= len(span)
        return None, 0

    def _bits(self, target: FaultTarget, tracee: Tracee) -> list[range]:
        match target:
            case FaultTarget.GENERAL:
                return [range(64 * len(GENERAL_REGISTERS))]
            case FaultTarget.VECTOR:
                return [range(self._vectors.registers * self._vectors.bits)]
            case FaultTarget.FLAGS:
                return [range(len(STATUS_FLAGS))]
            case FaultTarget.PC:
                return [range(64)]
            case FaultTarget.STATIC:
                spans = self._static
            case FaultTarget.STACK:
                spans = list(self._stack(tracee))
            case FaultTarget.HEAP:
                spans = list(self._heap(tracee))
        return [range(8 * span.start, 8 * span.stop) for span in spans]

    def _flip(self, target: FaultTarget, index: int) -> Flip:
        if target is FaultTarget.GENERAL:
            return Flip(target, GENERAL_REGISTERS[index // 64], index % 64)
        if target is FaultTarget.VECTOR:
            family = {128: "xmm", 256: "ymm", 512: "zmm"}[self._vectors.bits]
            return Flip(target, f"{family}{index // self._vectors.bits}", index % self._vectors.bits)
        if target is FaultTarget.FLAGS:
            return Flip(target, "eflags", STATUS_FLAGS[index])
        if target is FaultTarget.PC:
            return Flip(target, "rip", index)
        return Flip(target, hex(index // 8), index % 8)

    def _stack(self, tracee: Tracee) -> Iterator[range]:
        """The frames and the red zone. A program that runs on a stack of its own making has none just now."""
        pointer = tracee.registers().rsp
        for mapping in tracee.mappings():
            if mapping.path == "[stack]" and mapping.start <= pointer:
                yield range(max(mapping.start, pointer - RED_ZONE), self._stack_top)

    def _heap(self, tracee: Tracee) -> Iterator[range]:
        """The break, and anonymous memory that the program has mapped since its start."""
        for mapping in tracee.mappings():
            if mapping.path in ("[heap]", "") and "w" in mapping.permissions:
                yield from _without(mapping, self._loaded)


def _without(mapping: Mapping, others: list[Mapping]) -> Iterator[range]:
    """The kernel merges neighbouring mappings, so a new one may have swallowed some of the `others`."""
    start = mapping.start
    for other in others:
        if other.start < mapping.end and other.end > start:
            yield range(start, other.start)
            start = other.end
    yield range(start, mapping.end)
