"""Constants as run-time data, and the global variables and functions that they name, each made on first use."""

from collections.abc import Callable

from burnish.errors import Unsupported
from burnish.ir.module import Module, Variable
from burnish.ir.types import METADATA, ArrayType, IntType, PointerType, StructType
from burnish.ir.values import (
    Aggregate,
    BlockAddress,
    Bytes,
    Constant,
    ConstExpr,
    ConstFloat,
    ConstInt,
    Poison,
    Symbol,
    Undef,
    Zero,
    members_of,
)
from burnish.semantics.concrete import INTEGERS
from burnish.semantics.interpreter import pointers
from burnish.semantics.interpreter.data import (
    NULL,
    Allocation,
    Datum,
    Indeterminate,
    Pointer,
    Storage,
    is_compound,
    lanes_of,
    poison,
)
from burnish.semantics.interpreter.evaluate import compute
from burnish.semantics.interpreter.exceptions import note
from burnish.semantics.interpreter.memory import Memory
from burnish.semantics.interpreter.typed_memory import TypedMemory
from burnish.semantics.table import MEANINGS, Operation


class Constants:
    def __init__(self, module: Module, memory: Memory, typed: TypedMemory) -> None:
        self._module, self._memory, self._typed = module, memory, typed
        self.symbols: dict[str, Pointer] = {}
        #: Gives a new block the contents of a variable that is defined elsewhere, and says whether it could.
        self.provide: Callable[[str, Allocation], bool] = lambda name, block: False
        self._values: dict[Constant, Datum] = {}
        self._labels: dict[BlockAddress, Pointer] = {}
        self._code: dict[str, Allocation] = {}
        self._uninitialised: list[tuple[Allocation, Constant]] = []

    def value(self, constant: Constant) -> Datum:
        if constant not in self._values:
            self._values[constant] = self._whole_value(constant)
        return self._values[constant]

    def _whole_value(self, constant: Constant) -> Datum:
        """If it names something that is not modelled, no variable is left half initialised for a later use to find."""
        known = len(self.symbols)
        try:
            datum = self._value(constant)
            self.settle()
        except Unsupported:
            while len(self.symbols) > known:
                self.symbols.popitem()
            self._uninitialised.clear()
            raise
        return datum

    def settle(self) -> None:
        """Initialise the variables that have been made. They wait, since they may point to each other in a cycle."""
        while self._uninitialised:
            block, initializer = self._uninitialised.pop()
            block.zero()
            self._write(block, 0, initializer)

    def _value(self, constant: Constant) -> Datum:
        match constant:
            case ConstInt():
                return constant.value
            case ConstFloat():
                return constant.bits
            case Symbol():
                return self._symbol(constant.name)
            case ConstExpr():
                return self._expression(constant)
            case BlockAddress():
                return self._label(constant)
            case _ if is_compound(constant.type) and (members := members_of(constant)) is not None:
                return [lane for member in members for lane in lanes_of(self._value(member))]
            case Zero() if isinstance(constant.type, PointerType):
                return NULL
            case Poison():
                return poison(note("it comes from the constant `poison`"))
            case Undef():
                mask = (1 << self._module.layout.bits(constant.type)) - 1
                return Indeterminate(note("it comes from the constant `undef`"), mask)
            case _ if constant.type is METADATA:
                return None
        raise Unsupported(f"the constant {constant!r}")

    def _expression(self, constant: ConstExpr) -> Datum:
        operands = [self._value(operand) for operand in constant.operands]
        types = tuple(operand.type for operand in constant.operands)
        if constant.opcode == "getelementptr":
            if fast := pointers.fast_gep(self._memory, constant):
                return fast.run(*(operands[place] for place in fast.places))
            return pointers.element_pointer(self._memory, constant, operands)
        if any(isinstance(type.scalar, PointerType) for type in (constant.type, *types)) and len(types) == 1:
            return pointers.cast(self._memory, constant, operands[0])
        if constant.opcode not in MEANINGS or constant.opcode == "shufflevector":
            raise Unsupported(f"the constant {constant!r}")
        layout = self._module.layout
        op = Operation(constant.opcode, constant.type, types, constant.flags, big_endian=layout.big_endian)
        return compute(INTEGERS, op, operands, layout.pointer_bits(), None)

    def _label(self, address: BlockAddress) -> Pointer:
        """The labels of a function lie in one block, since programs add their differences to them."""
        if address not in self._labels:
            if address.function not in self._code:
                maker = f"the code of '{address.function}'"
                self._code[address.function] = self._memory.allocate(
                    Storage.FUNCTION, maker, len(self._module.functions[address.function].blocks), 1
                )
            code = self._code[address.function]
            self._labels[address] = code, sum(block is code for block, _ in self._labels.values())
        return self._labels[address]

    def _symbol(self, name: str) -> Pointer:
        if name not in self.symbols:
            if name in self._module.functions:
                function = self._module.functions[name]
                is_absent = "extern_weak" in function.keywords
                self.symbols[name] = (
                    NULL if is_absent else (self._memory.allocate(Storage.FUNCTION, function, 0, 16), 0)
                )
            else:
                self.symbols[name] = self._variable(self._module.variables[name])
        return self.symbols[name]

    def _variable(self, variable: Variable) -> Pointer:
        definition, layout = variable.definition, self._module.layout
        if definition.kind == "ifunc":
            raise Unsupported(f"the indirect function '{variable.name}'")
        if definition.kind == "alias":
            assert definition.initializer is not None
            aliased: Pointer = self._value(definition.initializer)
            return aliased
        if "extern_weak" in definition.keywords:
            return NULL
        is_final = definition.initializer is not None and not variable.is_interposable
        align = definition.align or (layout.global_alignment if is_final else layout.alignment)(definition.value_type)
        block = self._memory.allocate(Storage.GLOBAL, variable, layout.size(definition.value_type), align)
        if definition.initializer is not None:
            self._uninitialised.append((block, definition.initializer))
        elif not self.provide(variable.name, block):
            raise Unsupported(f"the variable '{variable.name}', which no input file defines")
        block.is_writable = definition.kind != "constant"
        return block, 0

    def initialise(self, block: Allocation, initializer: Constant) -> None:
        """Overwrite what the block holds. Padding is zero, as it is in C."""
        self._memory.put(block, 0, bytes(self._module.layout.size(initializer.type)))
        self._write(block, 0, initializer)

    def _write(self, block: Allocation, offset: int, constant: Constant) -> None:
        layout, type = self._module.layout, constant.type
        if isinstance(constant, Bytes):
            self._memory.put(block, offset, constant.data)
        elif isinstance(constant, ConstInt):
            self._memory.put(block, offset, constant.value.to_bytes(layout.store_size(type), self._memory.order))
        elif isinstance(constant, Undef):
            self._memory.put(block, offset, bytes(layout.size(type)), b"\xff" * layout.size(type))
        elif isinstance(constant, Aggregate) and (packed := self._packed(constant)):
            self._memory.put(block, offset, packed)
        elif isinstance(constant, Aggregate) and isinstance(type, ArrayType | StructType):
            for index, member in enumerate(constant.members):
                self._write(block, offset + layout.member_offset(type, index), member)
        elif not isinstance(constant, Zero):
            self._typed.write(block, offset, type, self._value(constant))

    def _packed(self, table: Aggregate) -> bytes:
        """An array of integers that have no padding, all at once. Anything else gives no bytes."""
        element = table.type.element if isinstance(table.type, ArrayType) else None
        if not isinstance(element, IntType) or element.bits != 8 * self._module.layout.size(element):
            return b""
        size, order = element.bits // 8, self._memory.order
        parts = [member.value.to_bytes(size, order) for member in table.members if isinstance(member, ConstInt)]
        return b"".join(parts) if len(parts) == len(table.members) else b""
