"""Path conditions that keep their shape, so that the two arms of a branch merge into the condition before it."""

from dataclasses import dataclass

from burnish.analysis.faults.simplifier import Simplified
from burnish.smt.solver import Term


@dataclass(frozen=True)
class Path:
    #: What was decided on the way, from the first branch to the last.
    literals: tuple[Term, ...]
    #: Their conjunction.
    condition: Term

    def given(self, alg: Simplified, literal: Term) -> "Path":
        if literal == alg.true or literal in self.literals:
            return self
        if alg.not_(literal) in self.literals:
            literal = alg.false
        return Path((*self.literals, literal), alg.all(self.condition, literal))

    def follows(self, other: "Path") -> bool:
        """Whether this path is `other` and then more."""
        return self.literals[: len(other.literals)] == other.literals

    def merge(self, alg: Simplified, other: "Path") -> tuple["Path", Term]:
        """The path that is either of two which exclude each other, and the condition on it for being this one."""
        differing = (at for at, (a, b) in enumerate(zip(self.literals, other.literals, strict=False)) if a != b)
        shared = next(differing, min(len(self.literals), len(other.literals)))
        own, others = alg.all(*self.literals[shared:]), alg.all(*other.literals[shared:])
        common = Path(self.literals[:shared], alg.all(*self.literals[:shared]))
        return common.given(alg, alg.any(own, others)), own
