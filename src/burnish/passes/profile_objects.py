"""`-fburnish-profile-pointers`: tells the runtime where each object lies, and the address of each dereference."""

from collections.abc import Iterable

from burnish.ir.builder import Builder
from burnish.ir.edit import remove
from burnish.ir.mem2reg import is_lifetime_marker
from burnish.ir.model import Argument, Instruction
from burnish.ir.module import Variable
from burnish.ir.types import I64, PTR, VOID
from burnish.ir.values import NULL, Constant, Symbol, Value, const_int
from burnish.profile.probes import Probes
from burnish.profile.sites import LITERALS, Sites, global_key, is_thread_local_address
from burnish.semantics.libcall_types import Allocates, Family
from burnish.semantics.libcalls import LIBRARY_FUNCTIONS, fits

#: C++'s operators are left out: their blocks are memory that the program did not allocate, in every recorded profile.
_ALLOCATORS = {
    row.name: row.allocation
    for row in LIBRARY_FUNCTIONS.values()
    if row.allocation and row.allocation.family is Family.MALLOC
}

#: For this size the runtime measures a string.
_STRING_SIZE = const_int(I64, -1)
#: The runtime reads a new string, and must see the addresses as they escape.
_ATTRIBUTES = "nounwind"


def track_globals(variables: Iterable[Variable], builder: Builder, probes: Probes) -> None:
    for variable in variables:
        definition = variable.definition
        is_data = definition.kind in ("global", "constant") and not variable.name.startswith("llvm.")
        is_ours = definition.initializer is not None and "available_externally" not in definition.keywords
        if is_data and is_ours and not any(word.startswith("thread_local") for word in definition.keywords):
            _mark_global(variable, variable.symbol, builder, probes)
            if global_key(variable) != LITERALS:
                # Or else the linker may merge it with an equal constant.
                variable.text = variable.text.replace("unnamed_addr constant ", "constant ", 1)


def _mark_global(variable: Variable, address: Value, builder: Builder, probes: Probes) -> None:
    size = const_int(I64, variable.module.layout.size(variable.definition.value_type))
    probes.call(builder, "mark", address, size, probes.object(global_key(variable)), attributes=_ATTRIBUTES)


def track_function(sites: Sites, probes: Probes) -> None:
    function = sites.function
    stack_objects = sites.stack_objects
    # Without the markers no two variables share a place in a frame.
    remove([item for item in function.instructions() if is_lifetime_marker(item)])
    for call in [item for item in function.instructions() if item.opcode == "call" and "musttail" not in item.flags]:
        _track_call(call, sites, probes)
    for dereference in sites.dereferences:
        instruction = dereference.instruction
        builder = Builder.before(instruction)
        pointer = dereference.pointer
        if instruction.site is not None:
            # To copy no bytes, any address will do.
            pointer = builder.select(builder.icmp("eq", instruction.arguments[2], 0), NULL, pointer)
        site = probes.dereference(sites.key(instruction, dereference.operand))
        probes.call(builder, "reach", site, pointer, attributes=_ATTRIBUTES)
    for local, key in stack_objects.items():
        builder = Builder.after(local) if isinstance(local, Instruction) else Builder.at_start(function.entry)
        probes.call(builder, "mark", local, _size_of(local, builder), probes.object(key), attributes=_ATTRIBUTES)


def _size_of(local: Value, builder: Builder) -> Value:
    module = builder.function.module
    if isinstance(local, Argument):
        return const_int(I64, module.layout.size(module.parse_type(local.attributes["byval"])))
    assert isinstance(local, Instruction) and local.element_type is not None
    return _product(builder, [const_int(I64, module.layout.size(local.element_type)), *local.operands])


def _product(builder: Builder, factors: list[Value]) -> Value:
    product, *others = (each if each.type is I64 else builder.cast("zext", each, I64) for each in factors)
    for factor in others:
        product = builder.binary("mul", product, factor)
    return product


def _track_call(call: Instruction, sites: Sites, probes: Probes) -> None:
    if is_thread_local_address(call):
        symbol = call.arguments[0]
        assert isinstance(symbol, Symbol)
        _mark_global(sites.function.module.variables[symbol.name], call, Builder.after(call), probes)
        return
    if call.type is VOID and [argument.type for argument in call.arguments] == [PTR]:
        builder = Builder.before(call)
        if block := _if_calls(call, "free", call.arguments[0], builder):
            probes.call(builder, "free", block, attributes=_ATTRIBUTES)
    for name, allocator in _ALLOCATORS.items():
        if fits(LIBRARY_FUNCTIONS[name], call) and (call.callee == name or not isinstance(call.operands[0], Constant)):
            _track_allocation(call, name, allocator, probes.object(sites.heap_key(call)), probes)


def _track_allocation(call: Instruction, name: str, allocator: Allocates, site: Value, probes: Probes) -> None:
    builder = Builder.after(call)
    arguments = call.arguments
    block: Value = call
    if allocator.stored_at is not None:
        if call.callee is None:
            return
        block = builder.select(builder.icmp("eq", call, 0), builder.load(PTR, arguments[allocator.stored_at]), NULL)
    new = _if_calls(call, name, block, builder)
    if new is not None:
        old = NULL if allocator.resizes is None else arguments[allocator.resizes]
        size = _product(builder, [arguments[index] for index in allocator.size]) if allocator.size else _STRING_SIZE
        probes.call(builder, "allocate", new, size, site, old, attributes=_ATTRIBUTES)


def _if_calls(call: Instruction, name: str, pointer: Value, builder: Builder) -> Value | None:
    """`pointer` if the call reaches the C library's function `name`, and else null. None if it never does."""
    assert call.site is not None
    module = builder.function.module
    if name in module.variables or (name in module.functions and module.functions[name].is_definition):
        return None
    if isinstance(call.operands[0], Constant):
        return pointer if call.callee == name else None
    if name not in ("malloc", "calloc", "realloc", "strdup", "free"):
        return None
    library = module.declare(name, call.site.signature).symbol
    return builder.select(builder.icmp("eq", call.operands[0], library), pointer, NULL)
