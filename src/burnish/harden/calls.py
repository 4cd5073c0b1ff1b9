"""Which functions take and return copies: those whose every call is in sight, and has the same policy on both sides."""

from collections.abc import Collection, Mapping

from burnish.checker.carried_copies import CarriedCopies, Convention, closed_functions, is_direct
from burnish.harden.plan import Plan
from burnish.harden.policy import Policy
from burnish.harden.unreplicable import is_tail_call
from burnish.ir.clone import may_return_twice
from burnish.ir.graph import strongly_connected
from burnish.ir.model import Function, Instruction
from burnish.ir.module import Module


def carry_copies(module: Module, plans: Mapping[Function, Plan], private: Collection[Function]) -> CarriedCopies:
    """No other module names those in `private`. A call whose result is now unpacked stops being a tail call."""
    policies = {function: _only_policy(function, plan) for function, plan in plans.items()}
    calls = {function: [item for item in function.instructions() if item.site] for function in module.definitions()}
    candidates = closed_functions(module).intersection(private)
    # The suffix may give it a section or a comdat, by which it could be reached or replaced.
    chosen = {function for function in candidates if policies.get(function) and not function.suffix}
    for caller, sites in calls.items():
        for call in sites:
            callee = module.functions.get(call.callee or "")
            if callee in chosen and not (policies.get(caller) == policies[callee] and is_direct(call, callee)):
                chosen.remove(callee)
    chosen -= _in_tail_cycles(module, calls, chosen)
    conventions = (Convention.of(each, plans[each].default.copies) for each in plans if each in chosen)
    carried = CarriedCopies([each for each in conventions if each.places or each.has_result], plans)
    for caller, sites in calls.items():
        for call in sites:
            if is_tail_call(call) and (carried.of(caller) or carried.of_call(call)):
                caller.edit()
                call.flags -= {"tail"}
    return carried


def _only_policy(function: Function, plan: Plan) -> Policy | None:
    """The one under which all its values have copies, if there is one."""
    for item in function.instructions():
        if item.opcode == "callbr" or "musttail" in item.flags or may_return_twice(item):
            return None
    return None if plan.exceptions or plan.default.is_staged else plan.default


def _in_tail_cycles(
    module: Module, calls: Mapping[Function, list[Instruction]], closed: set[Function]
) -> set[Function]:
    """Those that may recurse by tail calls alone, and so without bound. None stands for any unknown function."""

    def successors(function: Function | None) -> list[Function | None]:
        if function is None:
            return [each for each in calls if each not in closed]
        callees = (module.functions.get(call.callee or "") for call in filter(is_tail_call, calls[function]))
        return [callee if callee in calls else None for callee in callees]

    cycles = strongly_connected([None, *calls], successors)
    return {each for cycle in cycles for each in cycle if each and (len(cycle) > 1 or each in successors(each))}
