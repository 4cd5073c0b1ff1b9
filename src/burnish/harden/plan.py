"""The policy of each instruction of a function."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from burnish.harden.policy import Policy
from burnish.ir.model import Function
from burnish.ir.values import Value

#: Stands, by its identity, where a budget has yet to choose.
UNDECIDED = Policy(1)


@dataclass(frozen=True)
class Plan:
    default: Policy
    exceptions: Mapping[Value, Policy] = field(default_factory=dict)
    #: Instructions with a staged voter that share the vote of their only user.
    fused: frozenset[Value] = frozenset()
    #: Instructions with a staged voter whose runs are compared together with those of the next vote in their block.
    deferred: frozenset[Value] = frozenset()

    def policy(self, value: Value) -> Policy:
        return self.exceptions.get(value, self.default)

    @property
    def policies(self) -> list[Policy]:
        return list(dict.fromkeys([self.default, *self.exceptions.values()]))

    def always_checked(self, function: Function) -> Iterator[Value]:
        """The values whose copies are compared even if nothing comes of them: at once, or as they leave a policy."""
        for instruction in function.instructions():
            policy = self.policy(instruction)
            if policy.retries or (policy.is_staged and not policy.always_recovers):
                yield instruction
            if self.exceptions:
                foreign = (each for each in instruction.operands if self.policy(each) is not policy)
                yield from (
                    each for each in foreign if self.policy(each).copies > 1 and not self.policy(each).is_staged
                )
