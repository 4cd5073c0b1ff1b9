"""The hardening pass, last in the pipeline: choose the policies, rewrite each function, prove it, and report."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import replace

from burnish.checker.carried_copies import CarriedCopies
from burnish.checker.replicated_memory import ReplicatedMemory
from burnish.checker.witness import Rejected, Step, check
from burnish.errors import InputError, Position
from burnish.findings import Remark, Severity
from burnish.gc_tuning import no_collection
from burnish.harden.calls import carry_copies
from burnish.harden.concurrency import racing_loads, shows_concurrency
from burnish.harden.plan import Plan
from burnish.harden.policy import NONE, Handler
from burnish.harden.recovery import Support
from burnish.harden.replicate import replicate
from burnish.harden.scopes import Scopes
from burnish.ir.debuginfo import function_position
from burnish.ir.model import Function, Instruction
from burnish.ir.module import Module
from burnish.ir.printer import print_function
from burnish.ir.redundancy import FAULT_HANDLER, VOTE_PREFIX
from burnish.ir.types import VOID
from burnish.options import Options
from burnish.semantics.determinism import is_plain
from burnish.toolchain.jobs import Job


def run(module: Module, options: Options) -> list[Remark]:
    scopes = Scopes(module, options)
    if any(name.startswith(VOTE_PREFIX) for name in module.functions):
        raise InputError("this code is hardened already", Position(module.source_filename))
    plans = {function: scopes.plan(function) for function in module.definitions()}
    handlers = handler_names(plans.values())
    plans = {function: plan for function, plan in plans.items() if function.name not in handlers}
    remarks = list(scopes.unmatched())
    if options.harden_budget is not None:
        from burnish.harden.budget import plan_within_budget

        plans, remark = plan_within_budget(module, plans, options)
        remarks.append(remark)
    plans = {function: plan for function, plan in plans.items() if plan.policies != [NONE]}
    if options.harden_control_flow:
        plans = {function: replace(plan, checks_control_flow=True) for function, plan in plans.items()}
    if options.harden_memory:
        remarks += _prepare_for_link(module, plans, options)
    is_sequential = not options.threads and not shows_concurrency(module)

    def racing(function: Function) -> set[Instruction]:
        # To gather every other element, the vectoriser loads those in between too, which `restrict` does not cover.
        return racing_loads(function, trusts_restrict=is_sequential and plans[function].checks_only_uses)

    private = [function for function in plans if function.is_local and not options.writes_ir]
    support = Support(module, may_number_places=not options.writes_ir)
    return remarks + harden_functions(support, plans, ReplicatedMemory(), racing, private)


def handler_names(plans: Iterable[Plan]) -> set[str]:
    """These are not hardened: a handler that met a fault of its own would call itself."""
    steps = {step for plan in plans for policy in plan.policies for step in policy.steps}
    return {FAULT_HANDLER, *(step.name for step in steps if isinstance(step, Handler))}


def harden_functions(
    support: Support,
    plans: Mapping[Function, Plan],
    replicas: ReplicatedMemory,
    racing: Callable[[Function], Collection[Instruction]],
    private: Collection[Function],
) -> list[Remark]:
    """No other module names the functions in `private`, so their signatures may change."""
    carried = carry_copies(support.module, plans, private) if private else CarriedCopies()
    remarks = list[Remark]()
    with no_collection():
        for function, plan in plans.items():
            remarks += _install(function, plan, replicate(function, plan, support, replicas, carried, racing(function)))
    return remarks


def _prepare_for_link(module: Module, plans: Mapping[Function, Plan], options: Options) -> Iterator[Remark]:
    from burnish.harden import embedding

    embedding.require_elf(module)
    if options.harden_single_core:
        embedding.require_interrupt_mask(module)
    if why := embedding.obstacle(module):
        message = f"the memory that this file defines or uses gets no copies, because {why}"
    else:
        message = "memory gets its copies when burnish-cc links the program"
        embedding.embed(module, plans, Job(options.code_generator), options.harden_single_core)
    remark = Remark(position=Position(module.file), function="", message=message, pass_name="harden", applied=not why)
    # The link cannot tell of it, since the object is then like any other.
    yield replace(remark, severity=Severity.WARNING) if why else remark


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
