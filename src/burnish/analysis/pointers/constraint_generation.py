"""Constraint generation: reduces a function in SSA form to its statements on pointers.

Addresses are followed through integers that are wide enough to hold one, through aggregates in registers, and through
copies of memory down to single bytes. An address that becomes a number is also exposed, and a pointer made from a
number may be any that was exposed. type_punning.py finds where either happens in memory.
"""

from functools import cache

from burnish.analysis.branch_probability import select_probability
from burnish.analysis.pointers.emitter import Emitter
from burnish.analysis.pointers.library import VA_LIST_BYTES, call_library
from burnish.analysis.pointers.objects import ESCAPED, LIBRARY, AllocationSite, ObjectKind
from burnish.analysis.pointers.program import Procedure, WholeProgram
from burnish.analysis.pointers.statements import (
    NOTHING,
    AccessedBytes,
    AddressOf,
    CallConstraint,
    Constraints,
    Expose,
    IntToPointer,
    Mix,
    TypeHint,
)
from burnish.analysis.pointers.strided_intervals import ROAM, STAY, UNBOUNDED, Move, move_of
from burnish.ir.clone import may_return_twice
from burnish.ir.model import BINARY, Function, Instruction
from burnish.ir.module import Module
from burnish.ir.types import I8, PTR, ArrayType, IntType, PointerType, ScalableType, StructType, Type, VectorType
from burnish.ir.values import CASTS, Aggregate, Constant, ConstExpr, ConstInt, Poison, Symbol, Undef, Value, Zero
from burnish.profile.sites import OUTSIDE, address_operands
from burnish.semantics.effects import effects_of
from burnish.semantics.operations import intrinsic_name

_CHARACTERS = '!"omnipotent char"'
#: How clang names the operands of a difference of pointers.
_SUBTRACTED = "sub.ptr."
#: The weight of a pointer that is made from an integer, beside one whose provenance is known.
_UNLIKELY = 1e-4
_PASSING = frozenset(["freeze", "extractvalue", "insertvalue", "extractelement", "insertelement", "shufflevector"])
_IGNORED_INTRINSICS = ("lifetime.", "va_end", "stacksave", "stackrestore", "assume", "prefetch", "memset", "trap")


@cache
def holds_address(type: Type, pointer_bits: int) -> bool:
    if isinstance(type, StructType):
        return any(holds_address(field, pointer_bits) for field in type.fields)
    if isinstance(type, ArrayType | VectorType | ScalableType):
        return holds_address(type.element, pointer_bits)
    return isinstance(type, PointerType) or (isinstance(type, IntType) and type.bits >= pointer_bits)


def addresses_in(constant: Value, module: Module, program: WholeProgram) -> list[tuple[AllocationSite, Move]]:
    """The objects that a constant may point into."""
    if isinstance(constant, Symbol):
        return [(program.symbol_origin(module, constant), STAY)]
    if isinstance(constant, Aggregate):
        return [address for member in constant.members for address in addresses_in(member, module, program)]
    if not isinstance(constant, ConstExpr):
        return []
    is_step = constant.opcode == "getelementptr"
    move = move_of(constant, module.layout, is_kept=False) if is_step else STAY if constant.opcode in CASTS else ROAM
    found = [address for operand in constant.operands for address in addresses_in(operand, module, program)]
    fixed = [(LIBRARY, STAY)] if constant.opcode == "inttoptr" else []
    return [(origin, first.then(move)) for origin, first in found] or fixed


def generate_constraints(procedure: Procedure, program: WholeProgram) -> Constraints:
    return _Generator(procedure, program).run()


class _Generator:
    def __init__(self, procedure: Procedure, program: WholeProgram) -> None:
        self._procedure, self._program = procedure, program
        self._module = procedure.function.module
        self._layout = self._module.layout
        self._bits = self._layout.pointer_bits()
        self._body = Constraints(procedure)
        self._emit = Emitter(self._body)
        self._nodes: dict[Value, int] = {}
        #: The integers that are computed here from pointers and constants alone.
        self._from_addresses: set[Value] = set()
        self._variadic = AllocationSite(ObjectKind.STACK, OUTSIDE, "(variadic arguments)", is_repeated=True)

    def run(self) -> Constraints:
        self._parameters()
        frequencies = self._procedure.frequencies
        phis, returns = [], []
        for block in self._procedure.cfg.order:
            self._emit.block = block
            for item in block.instructions:
                self._expose_constants(item)
                if item.opcode == "ptrtoint" or (_is_arithmetic(item) and all(map(self._is_traced, item.operands))):
                    self._from_addresses.add(item)
                if item.opcode == "phi" and (item.type is I8 or holds_address(item.type, self._bits)):
                    self._nodes[item] = self._body.fresh()
                    phis.append(item)
                elif item.opcode == "ret" and item.operands:
                    returns.append((self._node(item.operands[0]), frequencies.block[block]))
                elif node := self._instruction(item):
                    self._nodes[item] = node
        for phi in phis:
            blocks = self._procedure.cfg.predecessors[phi.block]
            sources = [(self._node(phi.incoming(block)), frequencies.edge(block, phi.block)) for block in blocks]
            self._emit.define(Mix(self._nodes[phi], sources))
        if any(node for node, _ in returns):
            self._body.result = self._emit.define(Mix(self._body.fresh(), returns))
        self._body.prune()
        return self._body

    def _parameters(self) -> None:
        function, body, emit = self._procedure.function, self._body, self._emit
        for argument in function.arguments:
            node = self._nodes[argument] = body.fresh() if holds_address(argument.type, self._bits) else NOTHING
            body.parameters.append(node)
            if "byval" in argument.attributes:
                origin = self._procedure.stack_origin(argument)
                self._nodes[argument] = emit.address_of(origin)
                emit.copy(AccessedBytes(self._nodes[argument]), AccessedBytes(node), origin.size)
        if function.variadic:
            body.extra = body.fresh()
            emit.store(body.extra, AccessedBytes(emit.address_of(self._variadic)), is_certain=False)

    def _expose_constants(self, item: Instruction) -> None:
        """A constant that casts an address exposes it, even where its value is not followed."""
        for operand in item.operands:
            if isinstance(operand, ConstExpr) and isinstance(operand.type, IntType):
                self._node(operand)

    def _node(self, value: Value) -> int:
        if value in self._nodes:
            return self._nodes[value]
        if isinstance(value, ConstInt):
            return NOTHING
        if isinstance(value, Constant):
            addresses = addresses_in(value, self._module, self._program)
            node = self._emit.either(self._emit.address_of(origin, move) for origin, move in addresses)
            if node and isinstance(value.type, IntType):
                self._body.effects.append(Expose(node, is_cast=True))
        elif isinstance(value, Instruction) and value.opcode == "getelementptr":
            base, move = self._address(value, is_kept=True)
            node = self._emit.shift(base, move)
        else:
            return NOTHING
        self._nodes[value] = node
        return node

    def _address(self, pointer: Value, is_kept: bool) -> tuple[int, Move]:
        """A chain of getelementptr as one move. From a variable's own address even a kept move is exact."""
        steps = _steps(pointer)
        base = self._node(steps[-1].operands[0] if steps else pointer)
        is_variable = isinstance(self._body.definitions.get(base), AddressOf)
        move = STAY
        may_be_end = False  # As `&a[n]` may, once a later step goes back from it.
        for step in steps:
            is_constant = is_variable and all(isinstance(index, ConstInt) for index in step.operands[1:])
            move = move.then(move_of(step, self._layout, is_kept=is_kept and not is_constant, may_be_end=may_be_end))
            may_be_end |= any(isinstance(index, ConstInt) and index.signed < 0 for index in step.operands[1:])
        if not base and steps:
            # `(char *) 0 + n` turns an integer into a pointer.
            return self._from_integer(steps[-1].operands[-1]), ROAM
        return base, move

    def _place(self, access: Instruction, operand: int, type: Type | None) -> AccessedBytes:
        pointer = access.operands[operand]
        node, move = self._address(pointer, is_kept=False)
        size = UNBOUNDED if type is None or isinstance(type, ScalableType) else self._layout.store_size(type)
        if address_operands(access) and access.site is not None and isinstance(access.arguments[2], ConstInt):
            size = access.arguments[2].value
        place = AccessedBytes(
            node, move, size, TypeHint(_member(_steps(pointer)), self._type_name(access), isinstance(type, IntType))
        )
        self._body.places[access, operand] = place
        return place

    def _type_name(self, access: Instruction) -> str | None:
        if "tbaa" not in access.metadata or access.site is not None:
            return None
        metadata = self._module.metadata
        name = metadata[metadata[access.metadata["tbaa"]].items[1]].items[0]
        return None if name == _CHARACTERS else name

    def _instruction(self, item: Instruction) -> int:
        """Emit what it does, and give the node of its value."""
        opcode, emit = item.opcode, self._emit
        if opcode in ("getelementptr", "br", "icmp", "phi"):
            return NOTHING
        if opcode == "load":
            return self._load(item)
        if opcode == "store":
            return self._store(item)
        if item.site is not None:
            return self._call(item)
        if opcode == "alloca":
            return emit.address_of(self._procedure.stack_origin(item))
        if opcode in CASTS:
            return self._cast(item)
        if opcode in ("atomicrmw", "cmpxchg", "fence"):
            return self._atomic(item)
        is_wanted = holds_address(item.type, self._bits) or (opcode == "select" and item.type is I8)
        return self._computation(item) if is_wanted else NOTHING

    def _computation(self, item: Instruction) -> int:
        emit = self._emit
        nodes = [self._node(operand) for operand in item.operands]
        if item.opcode == "select":
            chance = select_probability(item)
            mix = Mix(self._body.fresh(), [(nodes[1], chance), (nodes[2], 1 - chance)])
            return emit.define(mix) if any(nodes[1:]) else NOTHING
        if _is_distance(item):
            return NOTHING
        if item.opcode in BINARY:
            return emit.shift(emit.either(nodes), ROAM)
        if item.opcode == "va_arg":
            return emit.load(AccessedBytes(emit.load(AccessedBytes(nodes[0], size=VA_LIST_BYTES))))
        return emit.either(nodes) if item.opcode in _PASSING else emit.unknown_code(nodes)

    def _cast(self, cast: Instruction) -> int:
        if cast.opcode == "inttoptr":
            return self._from_integer(cast.operands[0])
        source = self._node(cast.operands[0])
        is_wide = holds_address(cast.type, self._bits)
        is_narrowed = not is_wide and holds_address(cast.operands[0].type, self._bits)
        if source and (is_narrowed or cast.opcode == "ptrtoint"):
            self._body.effects.append(Expose(source, is_cast=not cast.name.startswith(_SUBTRACTED)))
        # A byte of a pointer stays one while it is only widened and narrowed again.
        return source if is_wide == holds_address(cast.operands[0].type, self._bits) else NOTHING

    def _from_integer(self, integer: Value) -> int:
        """An integer that is computed here from pointers and constants alone points where they do."""
        source = self._node(integer)
        if source and self._is_traced(integer):
            return source
        unknown = self._emit.define(IntToPointer(self._body.fresh()))
        return self._emit.define(Mix(self._body.fresh(), [(source, 1.0), (unknown, _UNLIKELY)]))

    def _is_traced(self, integer: Value) -> bool:
        return isinstance(integer, Constant) or integer in self._from_addresses

    def _may_carry(self, access: Instruction, type: Type) -> bool:
        """C lets a program copy a pointer's bytes as characters, or through a union."""
        return holds_address(type, self._bits) or self._type_name(access) is None

    def _load(self, load: Instruction) -> int:
        place = self._place(load, 0, load.type)
        if load.type is not PTR:
            self._body.numbers_read.append(place)
        if "atomic" in load.flags:
            self._emit.barrier()
        node = self._emit.load(place, is_ordered=bool(load.flags)) if self._may_carry(load, load.type) else NOTHING
        if holds_address(load.type, self._bits) and not place.tag.is_integer:
            self._body.loads[load], self._body.pointers_read[node] = node, place
        return node

    def _store(self, store: Instruction) -> int:
        value = store.operands[0]
        place = self._place(store, 1, value.type)
        if value.type is not PTR and not _is_blank(value):
            self._body.numbers_written.append(place)
        node = self._node(value) if self._may_carry(store, value.type) else NOTHING
        if node or value.type is PTR:
            self._emit.store(node, place)
        return NOTHING

    def _atomic(self, item: Instruction) -> int:
        self._emit.barrier()
        if item.opcode == "fence":
            return NOTHING
        place = self._place(item, 0, item.operands[-1].type)
        if item.operands[-1].type is not PTR:
            self._body.numbers_read.append(place)
            self._body.numbers_written.append(place)
        old, new = self._emit.load(place, is_ordered=True), self._node(item.operands[-1])
        if item.opcode == "atomicrmw" and item.predicate != "xchg":
            new = self._emit.shift(self._emit.either([old, new]), ROAM)
        self._emit.store(new, place, is_certain=False)
        return old

    def _call(self, call: Instruction) -> int:
        if intrinsic_name(call):
            return self._intrinsic(call, (call.callee or "").removeprefix("llvm."))
        result = self._real_call(call)
        if call.opcode == "invoke" or may_return_twice(call):
            self._emit.barrier(is_reentry=True)
        return result if holds_address(call.type, self._bits) else NOTHING

    def _real_call(self, call: Instruction) -> int:
        emit = self._emit
        arguments = self._arguments(call)
        callee = self._program.resolve(self._module, call.callee) if call.callee else None
        if isinstance(callee, Function) and callee not in self._program.procedures:
            for index, argument in enumerate(call.arguments, start=1):
                if argument.type is PTR:
                    self._place(call, index, None)
            return call_library(emit, call, callee.name, arguments, self._program.has_own_allocator)
        if isinstance(call.operands[0], Constant) and not self._node(call.operands[0]):
            return emit.unknown_code(arguments)
        callee = callee if isinstance(callee, Function) else None
        pointer = NOTHING if callee else self._node(call.operands[0])
        result = self._body.fresh() if holds_address(call.type, self._bits) else NOTHING
        self._body.effects.append(CallConstraint(call, callee, pointer, arguments, result, emit.here()))
        return result

    def _arguments(self, call: Instruction) -> list[int]:
        assert call.site is not None
        nodes = [self._node(value) if holds_address(value.type, self._bits) else NOTHING for value in call.arguments]
        for index in range(len(call.site.signature.parameters), len(nodes)):
            if "byval" in call.site.arguments[index]:
                nodes[index] = self._emit.either([nodes[index], self._emit.load(AccessedBytes(nodes[index]))])
        return nodes

    def _intrinsic(self, call: Instruction, name: str) -> int:
        emit = self._emit
        places = [self._place(call, operand, None) for operand in address_operands(call)]
        if name.startswith("memset") and not isinstance(call.arguments[1], Constant):
            self._body.numbers_written += places
        if name.startswith(_IGNORED_INTRINSICS):
            return NOTHING
        if len(places) == 2:
            size = call.arguments[2]
            if isinstance(size, ConstInt) and 0 < size.value < emit.word:
                # A part of an address is a number, and may come from a table.
                self._body.numbers_written.append(places[0])
            emit.copy(places[0], places[1], size.value if isinstance(size, ConstInt) else None)
            return NOTHING
        nodes = [self._node(argument) for argument in call.arguments]
        if name.startswith("va_start"):
            emit.store(
                emit.address_of(self._variadic, ROAM), AccessedBytes(nodes[0], size=VA_LIST_BYTES), is_certain=False
            )
        elif name.startswith("va_copy"):
            value = emit.load(AccessedBytes(nodes[1], size=VA_LIST_BYTES))
            emit.store(value, AccessedBytes(nodes[0], size=VA_LIST_BYTES), is_certain=False)
        elif any(nodes) and ((effects := effects_of(call)).reads or effects.writes):
            return emit.unknown_code(nodes)
        elif holds_address(call.type, self._bits):
            moved = emit.shift(emit.either(nodes), STAY if name.startswith(("threadlocal.", "expect.")) else ROAM)
            return moved or (emit.address_of(ESCAPED) if call.type is PTR else NOTHING)
        return NOTHING


def _is_blank(value: Value) -> bool:
    """Any other constant may be a part of an address: by a cast, or since a branch has chosen it."""
    return isinstance(value, Zero | Undef | Poison) or (isinstance(value, ConstInt) and not value.value)


def _is_distance(item: Instruction) -> bool:
    return item.opcode == "sub" and all(getattr(operand, "opcode", "") == "ptrtoint" for operand in item.operands)


def _is_arithmetic(item: Instruction) -> bool:
    """A distance does not count: it is a mere number, and may lead from one object to another."""
    return item.opcode in BINARY and not _is_distance(item)


def _steps(pointer: Value) -> list[Instruction]:
    """The chain of getelementptr that leads to a pointer, the last first."""
    steps = []
    while isinstance(pointer, Instruction) and pointer.opcode == "getelementptr":
        steps.append(pointer)
        pointer = pointer.operands[0]
    return steps


def _member(steps: list[Instruction]) -> tuple[Type, int] | None:
    """The innermost struct member on the way to an access."""
    for step in steps:
        index = step.operands[-1]
        if isinstance(step.element_type, StructType) and len(step.operands) == 3 and isinstance(index, ConstInt):
            return (step.element_type, index.value) if step.element_type.name else None
    return None
