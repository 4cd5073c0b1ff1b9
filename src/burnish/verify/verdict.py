"""What the validator is asked, and what it answers."""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from burnish.errors import InputError, Unsupported
from burnish.findings import Finding

if TYPE_CHECKING:
    from burnish.ir.model import Function

#: In C, the value of `__LINE__` where it is only passed to a function or put in a string.
ANY_LINE = 32_749


class Verdict(StrEnum):
    PROVED = "proved"
    REFUTED = "refuted"
    BOUNDED = "bounded"
    UNKNOWN = "unknown"


@dataclass(frozen=True, kw_only=True)
class Assumptions:
    """What the user lets the validator take for granted."""

    #: The most iterations of each loop that are looked at when no proof is found. None lets the validator choose.
    unroll: int | None = None
    undef_inputs: bool = True
    poison_inputs: bool = True
    #: Both sides come from C, so a counterexample may not rest on poison or provenance in bytes that are only copied.
    from_c: bool = False
    #: The target must also keep the rules of C that no compiler needs the IR to show.
    is_strict_c: bool = False
    #: The folder to which each query to the solver is written, if any.
    query_log: Path | None = None

    @property
    def is_general(self) -> bool:
        """Whether a proof holds for all that a caller in the same module may pass."""
        return self.poison_inputs and self.undef_inputs

    def generalised(self) -> "Assumptions":
        return replace(self, undef_inputs=True, poison_inputs=True)

    def __post_init__(self) -> None:
        if self.unroll is not None and self.unroll < 0:
            raise InputError(f"the number of iterations to unroll cannot be {self.unroll}")


@dataclass(frozen=True)
class Counterexample:
    """Inputs on which the interpreter has seen the two sides differ, in words."""

    #: From each parameter's name to its value.
    arguments: dict[str, str]
    #: The objects that exist on entry and matter, and what outside calls do.
    memory: tuple[str, ...]
    source: str
    target: str
    #: The first point at which the two sides part.
    divergence: str
    #: For IR, what each instruction gives, and why if that is new poison.
    source_values: tuple[str, ...] = ()
    target_values: tuple[str, ...] = ()

    def __str__(self) -> str:
        lines = [f"{name} = {value}" for name, value in self.arguments.items()]
        lines += [*self.memory, f"source: {self.source}", *(f"    {each}" for each in self.source_values)]
        lines += [f"target: {self.target}", *(f"    {each}" for each in self.target_values)]
        lines.append(f"they part: {self.divergence}")
        return "\n".join(f"    {line}" for line in lines)


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    reason: str
    counterexample: Counterexample | None = None
    #: For `bounded`, the iterations of each loop within which there is no difference.
    bound: int | None = None
    #: For `unknown` in C, whether that is because every run of the source has undefined behaviour.
    is_vacuous: bool = False
    #: For `proved` in C, whether it holds only for the uses that its own file makes.
    is_conditional: bool = False
    #: The code of both sides that the proof executed, or that runs on the counterexample.
    executed: "tuple[Function, ...]" = field(default=(), repr=False, compare=False)


@dataclass(frozen=True, kw_only=True)
class Verification(Finding):
    """The verdict on one function."""

    kind: ClassVar[str] = "verification"

    verdict: Verdict
    reason: str
    seconds: float
    bound: int | None = None
    counterexample: Counterexample | None = None
    #: For two C files, the counterexample as a C program; or an Unsupported that says why there is none.
    test: str | Unsupported | None = field(default=None, repr=False)
    #: Whether it holds only for the uses that its own file makes, or under preconditions.
    is_conditional: bool = field(default=False, repr=False)
    #: The bug in Burnish itself that made the verdict `unknown`, if one did.
    error: Exception | None = field(default=None, repr=False)
    #: The functions that run on the counterexample, and the variables that they name.
    involved: frozenset[str] = field(default=frozenset(), repr=False)
    #: The `static` variables that its proofs may have taken for constants.
    constants: frozenset[str] = field(default=frozenset(), repr=False)

    def __str__(self) -> str:
        line = f"{self.position}: {self.function}: {self.message}"
        return f"{line}\n{self.counterexample}" if self.counterexample else line
