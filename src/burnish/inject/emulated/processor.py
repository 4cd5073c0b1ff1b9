"""What the emulator needs of a processor beyond Unicorn, which has neither timers nor interrupt controllers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import ClassVar, Generic, NamedTuple, Protocol, Self, TypeVar

from burnish.inject.emulated.dataflow import MachineLanguage
from burnish.inject.emulated.engine import Engine, Model
from burnish.inject.emulated.image import Image
from burnish.inject.experiment import PeriodicInterrupt
from burnish.inject.faults import FaultTarget

NEVER = 1 << 62


class Register(NamedTuple):
    target: FaultTarget
    name: str
    #: Unicorn's number for it.
    number: int
    bits: range
    #: Its number in the instruction set's def-use masks; None if they do not follow it.
    slot: int | None = None


class Copyable(Protocol):
    def copy(self) -> Self: ...


State = TypeVar("State", bound=Copyable)


class Processor(ABC, Generic[State]):
    """Its timers count `clock`, which is the number of instructions run, plus the time spent asleep."""

    instruction_set: ClassVar[MachineLanguage]
    #: The exception numbers that a periodic interrupt may have.
    interrupt_numbers: ClassVar[range]
    #: All that Unicorn does not hold. It compares equal for equal futures.
    state: State
    #: Where faults may land.
    registers: list[Register]

    def __init__(
        self, engine: Engine, image: Image, clock: Callable[[], int], periodic: Sequence[PeriodicInterrupt]
    ) -> None:
        self._engine, self._image, self._clock, self._periodic = engine, image, clock, periodic

    @staticmethod
    @abstractmethod
    def model(image: Image) -> Model: ...

    @property
    @abstractmethod
    def pc(self) -> int: ...

    @abstractmethod
    def resume_address(self) -> int:
        """The program counter in the form that Unicorn starts from."""

    @abstractmethod
    def flip(self, register: Register, bit: int) -> None: ...

    @abstractmethod
    def read_registers(self) -> tuple[list[int], list[int]]:
        """The values that def-use masks follow, by slot, and all other registers that the program can see."""

    @abstractmethod
    def unmasking_instructions(self) -> Iterable[int]:
        """The addresses of all the instructions after which a pending interrupt may be taken."""

    @abstractmethod
    def endless_loops(self) -> Iterable[int]:
        """The addresses of branches to themselves."""

    def aligned_accesses(self) -> dict[int, int]:
        """The addresses of the instructions that fault unless their base register is aligned, with that register."""
        return {}

    def emulated_instructions(self) -> Iterable[int]:
        """The addresses at which `emulate` has work."""
        return ()

    def emulate(self) -> None:
        """Do what the next instruction does, where Unicorn would not do it repeatably."""
        raise NotImplementedError

    @abstractmethod
    def resume_after(self, semihost: Callable[[int, int], int]) -> bool:
        """Do what the instruction does that Unicorn has just refused, if it is in fact a valid one."""

    @abstractmethod
    def load(self, address: int, size: int) -> int | None:
        """Read one of the processor's own devices. None if the address is not theirs."""

    @abstractmethod
    def store(self, address: int, size: int, value: int) -> bool:
        """Write to one of the processor's own devices, if the address is theirs."""

    @abstractmethod
    def trap(self, number: int, semihost: Callable[[int, int], int]) -> None:
        """Deal with the exception at which Unicorn has stopped. `semihost` serves a call of the debugger."""

    @abstractmethod
    def take_interrupt(self) -> bool:
        """Bring the timers up to date, and enter the handler of a pending interrupt if one may be taken."""

    @abstractmethod
    def has_pending(self) -> bool:
        """Whether an enabled interrupt waits to be unmasked."""

    @abstractmethod
    def next_interrupt(self) -> int:
        """The clock's value when a timer next makes an interrupt pending, or `NEVER`."""

    @abstractmethod
    def wake_time(self, only_if_taken: bool) -> int:
        """The clock's value when an interrupt ends a wait, or `NEVER`. `wfi` ends even if interrupts are masked."""


def next_multiple(period: int, clock: int) -> int:
    return (clock // period + 1) * period


def part_of(word: int, address: int, size: int) -> int:
    """What a load of `size` bytes at `address` gets of the aligned word that holds them."""
    return word >> 8 * (address % 4) & (1 << 8 * size) - 1


def merged_into(word: int, address: int, size: int, value: int) -> int:
    """The aligned word after a store to a part of it."""
    shift = 8 * (address % 4)
    mask = (1 << 8 * size) - 1 << shift
    return (word & ~mask | value << shift & mask) & 0xFFFFFFFF
