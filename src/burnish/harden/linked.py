"""Hardening of a linked program, whose memory can have copies because all that writes it is known."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

from burnish.analysis.escape.constraints import MAIN
from burnish.analysis.escape.facts import Allocation, OtherInputs
from burnish.analysis.escape.verdicts import EscapeAnalysis, Object
from burnish.checker.replicated_memory import ReplicaLayout, ReplicatedMemory, shape_of
from burnish.checker.witness import Rejected
from burnish.errors import InputError, Position
from burnish.findings import Remark, Severity
from burnish.harden.driver import handler_names, harden_functions
from burnish.harden.embedding import SINGLE_CORE, recorded_plan, require_interrupt_mask
from burnish.harden.placement import Placement, place
from burnish.harden.plan import Plan
from burnish.harden.policy import NONE
from burnish.harden.recovery import Support
from burnish.ir.builder import Builder
from burnish.ir.debuginfo import function_position, global_variable, position, source_variables
from burnish.ir.model import NO_FLAGS, Argument, Function, Instruction
from burnish.ir.module import Module, Variable
from burnish.ir.redundancy import HEAP_REGION, OPEN_ARENA, PROTECT, RUNTIME_PREFIX, SCRUB, interrupt_mask
from burnish.ir.types import I32, PTR, VOID, FunctionType, IntType, Type
from burnish.ir.values import NULL, Symbol, Value
from burnish.options import HardenMode
from burnish.semantics.determinism import VOLATILE, is_repeatable
from burnish.semantics.libcalls import LIBRARY_FUNCTIONS

#: How many of the objects that are left out the summary names.
_NAMED = 3
#: What the runtime calls, where a program may have its own.
_RUNTIME_IMPORTS = ("abort", "fprintf", "getpagesize", "madvise", "mmap", "mprotect", "strlen", "strnlen")


@dataclass(frozen=True)
class HardenedProgram:
    #: Of memory: three if any policy recovers, and otherwise two.
    copies: int
    #: The summary comes first.
    remarks: list[Remark]
    #: What `runtime/memory.c` must be told of it.
    macros: dict[str, object]

    @property
    def mode(self) -> HardenMode:
        return HardenMode.CORRECT if self.copies > 2 else HardenMode.DETECT


def harden_program(module: Module, others: OtherInputs) -> HardenedProgram:
    plans = {function: recorded_plan(function) for function in module.definitions()}
    handlers = handler_names(plans.values())
    plans = {each: plan for each, plan in plans.items() if plan.policies != [NONE] and each.name not in handlers}
    copies = 3 if any(policy.recovers for plan in plans.values() for policy in plan.policies) else 2
    if others.is_single_core or SINGLE_CORE in module.variables:
        require_interrupt_mask(module)
        others = replace(others, is_single_core=True)
    visible = {*others.visible, *handlers, *(_RUNTIME_IMPORTS if "linux" in module.triple else ())}
    escapes = EscapeAnalysis(module, replace(others, visible=visible), plans)
    placement = place(escapes, copies)
    try:
        replicas = ReplicatedMemory(escapes, placement.layout)
    except Rejected as rejection:
        raise InputError(f"the copies of memory were not proved: {rejection}", Position(module.file)) from None
    remarks = list(_remarks(escapes, placement))
    _relax_volatile(plans, replicas)

    def racing(function: Function) -> set[Instruction]:
        loads = filter(is_repeatable, function.having(["load"]))
        return {load for load in loads if escapes.may_race(load.operands[0])}

    private = [each for each in plans if each.is_local or not (each.name in visible or _may_be_called_late(each.name))]
    harden_functions(Support(module, may_number_places=True), plans, replicas, racing, private)
    _add_entry_points(module, replicas)
    return HardenedProgram(copies, remarks, _macros(module, placement.layout, others))


def _relax_volatile(plans: Mapping[Function, Plan], replicas: ReplicatedMemory) -> None:
    """What surely has copies is no device. The hardened form of a plain access to shared memory keeps its order too."""
    for function, plan in plans.items():
        for access in function.having(["load", "store"]):
            distance = replicas.distance(access.operands[-1]) if access.flags == VOLATILE else None
            if distance and distance.stride and not plan.policy(access).is_staged:
                function.edit()
                access.flags = NO_FLAGS


def _macros(module: Module, layout: ReplicaLayout, others: OtherInputs) -> dict[str, object]:
    macros: dict[str, object] = {"COPIES": layout.count}
    if others.is_single_core and (mask := interrupt_mask(module.triple)):
        macros["MASK"], macros["RESTORE"] = (f'"{code.template.replace("$", "%")}"' for code in mask)
    if layout.open_arena:
        macros["OPEN_BYTES"] = layout.open_arena.stride
    return macros


def _may_be_called_late(name: str) -> bool:
    """By start-up code, by the code generator, or by the routines that it draws into the link."""
    return name == MAIN or name.startswith("_") or name in LIBRARY_FUNCTIONS


def _add_entry_points(module: Module, replicas: ReplicatedMemory) -> None:
    """Local functions that take the names of the library's, so that pointers to those lead to the runtime too."""
    layout, word = replicas.layout, IntType(module.layout.pointer_bits())
    if layout.has_heap:
        _forward(module, "free", "free", VOID, [PTR])
    if replicas.replaces_allocators:
        _forward(module, "malloc", "malloc", PTR, [word])
        _forward(module, "calloc", "calloc", PTR, [word, word])
        _forward(module, "realloc", "realloc", PTR, [PTR, word])
    if layout.open_arena:
        module.add_variable(OPEN_ARENA, f"hidden alias i8, {layout.open_arena.symbol!r}")
        _forward(module, PROTECT, "mark_bytes", VOID, [PTR, word, I32])
    if SCRUB in module.functions:
        region = f"{{ ptr, {word}, {word} }}"
        rows = [f"{{ {arena.symbol!r}, {word} {arena.stride}, {word} {arena.stride} }}" for arena in layout.arenas]
        members = ", ".join(f"{region} {row}" for row in [*rows, "zeroinitializer"])
        table = module.add_variable(".burnish.arenas", f"private constant [{len(rows) + 1} x {region}] [{members}]")
        heap: Value = NULL
        if layout.has_heap:
            module.variables[HEAP_REGION] = Variable(module, HEAP_REGION, f"external dso_local global {region}")
            heap = module.variables[HEAP_REGION].symbol
        _forward(module, SCRUB, "scrub_regions", I32, [word], table.symbol, heap)


def _forward(module: Module, name: str, to: str, result: Type, parameters: Sequence[Type], *more: Value) -> None:
    if name not in module.functions:
        return
    arguments = [Argument(type, "") for type in parameters]
    function = Function(module, name, result, arguments, keywords=("internal",))
    signature = FunctionType(result, (*parameters, *(value.type for value in more)), False)
    out = Builder(function.add_block())
    call = out.call(module.declare(RUNTIME_PREFIX + to, signature), *arguments, *more)
    call.flags = frozenset(["tail"])
    out.ret(*([] if result is VOID else [call]))
    module.replace(function)


def _remarks(escapes: EscapeAnalysis, placement: Placement) -> Iterator[Remark]:
    module, left_out, originals = escapes.module, placement.left_out, placement.layout.originals
    variables = cache(source_variables)

    def describe(item: Object) -> tuple[Position, str]:
        if isinstance(item, Symbol):
            known = global_variable(originals[item.name])
            return known.position if known else Position(module.file), f"'{item.name}'"
        if isinstance(item, Allocation):
            if item.call is None:
                return Position(module.file), "the heap"
            return position(item.call), f"a block that '{item.call.block.function.name}' allocates"
        function = item.block.function
        if known := variables(function).get(item):
            return known.position, f"'{known.name}'"
        return function_position(function), f"a variable of type {item.element_type} in '{function.name}'"

    def remark(where: Position, message: str, applied: bool, severity: Severity = Severity.REMARK) -> Remark:
        return Remark(
            position=where, function="", message=message, pass_name="harden", applied=applied, severity=severity
        )

    sizes = {
        item: module.layout.size(shape_of(item, originals, module)[0])
        for item in escapes.obstacles
        if not isinstance(item, Allocation)
    }
    largest = sorted((item for item in sizes if item in left_out), key=lambda item: -sizes[item])
    blocks = [item not in left_out for item in escapes.obstacles if isinstance(item, Allocation)]
    total, opened = sum(sizes.values()), placement.layout.open_arena.offsets if placement.layout.open_arena else {}
    summary = f"{total - sum(sizes[item] for item in largest):,} of {total:,} bytes of variables have copies"
    if opened:
        summary += f", {sum(sizes[item] for item in opened):,} of them only as far as they are protected"
    if blocks:
        summary += f", and {'all' if all(blocks) else 'some' if any(blocks) else 'none'} of the heap"
    if largest:
        names = list(dict.fromkeys(describe(item)[1] for item in largest))
        more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
        summary += f"; left out: {', '.join(names[:_NAMED])}{more}"
    yield remark(Position(module.file), summary + (" (-Rburnish says why)" if left_out else ""), True, Severity.NOTE)
    if escapes.facts.protected and not escapes.is_single_core:
        yield remark(Position(module.file), "'burnish_protect' needs -fharden-memory=single-core", False, Severity.NOTE)
    for item in escapes.obstacles:
        where, name = describe(item)
        verdict = "is replicated in memory" + (", as far as it is protected" if item in opened else "")
        if item in left_out:
            verdict = f"is not replicated in memory, because {left_out[item]}"
        yield remark(where, f"{name} {verdict}", item not in left_out)
