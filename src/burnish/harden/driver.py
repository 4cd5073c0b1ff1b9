"""The hardening pass, last in the pipeline: choose the policies, rewrite each function, prove it, and report."""

from collections.abc import Iterator
from dataclasses import replace

from burnish.checker.replicated_memory import ReplicatedMemory
from burnish.checker.witness import Rejected, Step, check
from burnish.errors import InputError, Position
from burnish.findings import Remark
from burnish.gc_tuning import no_collection
from burnish.harden.concurrency import Concurrency
from burnish.harden.plan import Plan
from burnish.harden.policy import NONE, Handler
from burnish.harden.recovery import Support
from burnish.harden.replicate import replicate
from burnish.harden.scopes import Scopes
from burnish.ir.debuginfo import function_position
from burnish.ir.model import Function, Instruction
from burnish.ir.module import Module
from burnish.ir.printer import print_function
from burnish.ir.redundancy import FAULT_HANDLER, RACE_TEST, VOTE_PREFIX
from burnish.ir.types import VOID
from burnish.options import Options
from burnish.semantics.determinism import is_plain


def run(module: Module, options: Options) -> list[Remark]:
    scopes = Scopes(module, options)
    if any(name.startswith(VOTE_PREFIX) for name in module.functions):
        raise InputError("this code is hardened already", Position(module.source_filename))
    plans = {function: scopes.plan(function) for function in module.definitions()}
    # A handler that met a fault of its own would call itself.
    steps = {step for plan in plans.values() for policy in plan.policies for step in policy.steps}
    handlers = {FAULT_HANDLER, RACE_TEST, *(step.name for step in steps if isinstance(step, Handler))}
    plans = {function: plan for function, plan in plans.items() if function.name not in handlers}
    remarks = list(scopes.unmatched())
    if options.harden_budget is not None:
        from burnish.harden.budget import plan_within_budget

        plans, remark = plan_within_budget(module, plans, options)
        remarks.append(remark)
    plans = {function: plan for function, plan in plans.items() if plan.policies != [NONE]}
    replicas, concurrency = ReplicatedMemory(), Concurrency.of(module, options)
    racing_replicas: set[Instruction] = set()
    if options.harden_memory and plans:
        from burnish.harden.replicable_objects import replicate_objects

        count = max(policy.copies for plan in plans.values() for policy in plan.policies)
        handled = frozenset(function.name for function in plans)
        replicas, racing_replicas, on_objects = replicate_objects(module, handled, count, concurrency)
        remarks += on_objects
    support = Support(module)
    with no_collection():
        for function, plan in plans.items():
            # To gather every other element, the vectoriser loads those in between too, which `restrict` does not cover.
            shared = concurrency.racing_loads(function, trusts_restrict=plan.checks_only_uses)
            racing = {load for load in shared if not replicas.stride(load.operands[0])} | racing_replicas
            remarks += _install(function, plan, replicate(function, plan, support, replicas, racing))
    return remarks


def _install(function: Function, plan: Plan, step: Step) -> Iterator[Remark]:
    """Replace the function by its hardened form, once that is proved."""
    position = function_position(function)
    try:
        check(function, [step])
    except Rejected as rejection:
        raise InputError(f"the hardening of '{function.name}' was not proved: {rejection}", position) from None
    function.module.replace(_compacted(step.target))
    policies = " and ".join(str(policy) for policy in plan.policies if policy is not NONE)
    message = f"'{function.name}' is hardened with {policies}"
    remark = Remark(position=position, function=function.name, message=message, pass_name="harden", applied=True)
    yield replace(remark, proof=step.witness.rule)
    types = dict.fromkeys(instruction.type for instruction in function.instructions())
    if skipped := [str(type) for type in types if type is not VOID and not is_plain(type)]:
        yield replace(remark, applied=False, message=f"values of type {', '.join(skipped)} have no copies here")


def _compacted(function: Function) -> Function:
    """As text alone, since hardened IR is large and is not read again. Labels are renamed with the whole module."""
    if any(name == function.name for name, _ in function.module.address_taken_labels):
        return function
    compact = replace(function, text=print_function(function), _blocks=None)
    for block in function.blocks:
        block.instructions = []
    return compact
