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
    #: Instructions with a staged voter whose runs are compared together with those of the next vote in their block.
    deferred: frozenset[Value] = frozenset()
    checks_control_flow: bool = False

    def policy(self, value: Value) -> Policy:
        return self.exceptions.get(value, self.default)

    @property
    def policies(self) -> list[Policy]:
        return list(dict.fromkeys([self.default, *self.exceptions.values()]))

    @property
    def checks_only_uses(self) -> bool:
        """Whether a value's copies are compared only where it is used, and not at once or as it leaves a policy."""
        return not (self.exceptions or self.default.retries or self.default.is_staged)
