"""The policy of each instruction of a function."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from burnish.harden.policy import Policy
from burnish.ir.values import Value

#: Stands, by its identity, where a budget has yet to choose.
UNDECIDED = Policy(1)


@dataclass(frozen=True)
class Plan:
    default: Policy
    exceptions: Mapping[Value, Policy] = field(default_factory=dict)
    #: Instructions with a staged voter that share the vote of their only user.
    fused: frozenset[Value] = frozenset()

    def policy(self, value: Value) -> Policy:
        return self.exceptions.get(value, self.default)

    @property
    def policies(self) -> list[Policy]:
        return list(dict.fromkeys([self.default, *self.exceptions.values()]))
