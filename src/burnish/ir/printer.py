"""Prints instructions and functions as text that LLVM reads."""

from collections.abc import Iterable, Mapping
from functools import lru_cache

from burnish.ir.model import (
    BINARY,
    CALLS,
    LANE_MOVERS,
    TAIL_MARKERS,
    Argument,
    Block,
    DebugRecord,
    Function,
    Instruction,
)
from burnish.ir.names import quote
from burnish.ir.types import METADATA, PTR, VOID, Type
from burnish.ir.values import CASTS, BlockAddress, Constant, Value

_LEADING_FLAGS = ("inalloca", "atomic", "weak")


def print_function(function: Function) -> str:
    return function.text or FunctionPrinter(function).function()


def _words(*words: object) -> str:
    return " ".join(filter(None, map(str, words)))


def _attachments(metadata: Mapping[str, str], separator: str) -> str:
    return "".join([f"{separator}!{kind} {node}" for kind, node in metadata.items()]) if metadata else ""


@lru_cache(maxsize=256)
def _head(opcode: str, flags: frozenset[str], predicate: str) -> str:
    others = sorted(flags - TAIL_MARKERS, key=lambda flag: (flag not in _LEADING_FLAGS, flag))
    return _words(*(flags & TAIL_MARKERS), opcode, *others, predicate)


class _Spellings(dict[object, str]):
    """Remembers how types and constants are written."""

    def __missing__(self, item: object) -> str:
        if not isinstance(item, Constant | Type):
            raise KeyError(item)
        text = self[item] = str(item)
        return text


class InstructionPrinter:
    def name(self, item: Value | Block) -> str:
        return str(item) if isinstance(item, Constant) else repr(item)

    def typed(self, value: Value) -> str:
        return f"{value.type} {self.name(value)}"

    def _list(self, values: Iterable[Value]) -> str:
        return ", ".join(map(self.typed, values))

    def _labels(self, blocks: Iterable[Block]) -> str:
        return ", ".join([f"label {self.name(block)}" for block in blocks])

    def line(self, instruction: Instruction) -> str:
        head, operands = (
            _head(instruction.opcode, instruction.flags, instruction.predicate),
            self._operands(instruction),
        )
        text = f"{head} {operands}" if operands else head
        return text if instruction.type is VOID else f"{self.name(instruction)} = {text}"

    def _operands(self, instruction: Instruction) -> str:
        opcode, operands = instruction.opcode, instruction.operands
        if opcode in BINARY or opcode in ("icmp", "fcmp"):
            return f"{self.typed(operands[0])}, {self.name(operands[1])}"
        if opcode in CASTS:
            return f"{self.typed(operands[0])} to {instruction.type}"
        if opcode in LANE_MOVERS or opcode in ("fneg", "freeze", "resume", "unreachable"):
            return ", ".join([*map(self.typed, operands), *map(str, instruction.indices)])
        if opcode in CALLS:
            return self._call(instruction)
        if opcode in ("load", "store", "cmpxchg", "atomicrmw", "fence", "alloca"):
            return self._memory(instruction)
        return self._control(instruction)

    def _memory(self, instruction: Instruction) -> str:
        leading = instruction.type if instruction.opcode == "load" else instruction.element_type
        parts = [*([str(leading)] if leading else []), *map(self.typed, instruction.operands)]
        text = _words(", ".join(parts), instruction.detail)
        if instruction.align:
            text += f", align {instruction.align}"
        if instruction.opcode == "alloca" and instruction.type is not PTR:
            text += "," + str(instruction.type).removeprefix("ptr")
        return text

    def _control(self, instruction: Instruction) -> str:
        operands, targets = instruction.operands, instruction.targets
        match instruction.opcode:
            case "getelementptr":
                return f"{instruction.element_type}, {self._list(operands)}"
            case "phi":
                pairs = zip(map(self.name, operands), map(self.name, targets), strict=True)
                return f"{instruction.type} " + ", ".join([f"[ {value}, {block} ]" for value, block in pairs])
            case "br":
                return ", ".join([*map(self.typed, operands), self._labels(targets)])
            case "switch":
                pairs = zip(map(self.typed, operands[1:]), map(self.name, targets[1:]), strict=True)
                cases = "".join(f"    {value}, label {block}\n" for value, block in pairs)
                return f"{self.typed(operands[0])}, {self._labels(targets[:1])} [\n{cases}  ]"
            case "indirectbr":
                return f"{self.typed(operands[0])}, [{self._labels(targets)}]"
            case "ret":
                return self._list(operands) or "void"
            case "va_arg":
                return f"{self.typed(operands[0])}, {instruction.type}"
            case "landingpad":
                return f"{instruction.type} {instruction.detail}"
        return instruction.detail.format(*map(self.name, operands), targets=list(map(self.name, targets))).strip()

    def _call(self, instruction: Instruction) -> str:
        site = instruction.site
        assert site is not None
        arguments = []
        for index, (argument, attributes) in enumerate(zip(instruction.arguments, site.arguments, strict=True)):
            wrapped = site.signature.parameters[index : index + 1] == (METADATA,) and argument.type is not METADATA
            text = f"{argument.type} {attributes} {self.name(argument)}" if attributes else self.typed(argument)
            arguments.append(f"metadata {text}" if wrapped else text)
        if "musttail" in instruction.flags and site.signature.variadic and instruction.block.function.variadic:
            arguments.append("...")
        call = f"{self.name(instruction.operands[0])}({', '.join(arguments)})"
        shown_type = site.signature if site.signature.variadic else instruction.type
        text = _words(site.convention, site.result, shown_type, call, site.function, self._bundles(instruction))
        if not instruction.targets:
            return text
        normal, others = self._labels(instruction.targets[:1]), self._labels(instruction.targets[1:])
        return (
            f"{text} to {normal} unwind {others}"
            if instruction.opcode == "invoke"
            else f"{text} to {normal} [{others}]"
        )

    def _bundles(self, instruction: Instruction) -> str:
        assert instruction.site is not None
        at = 1 + len(instruction.site.arguments)
        bundles = []
        for tag, count in instruction.site.bundles:
            bundles.append(f'"{tag}"({self._list(instruction.operands[at : at + count])})')
            at += count
        return f"[ {', '.join(bundles)} ]" if bundles else ""


class FunctionPrinter(InstructionPrinter):
    """Numbers the unnamed values and blocks in order, and makes the other names unique."""

    def __init__(self, function: Function) -> None:
        self._function = function
        self._names = _Spellings()
        items: list[Argument | Instruction | Block] = list(function.arguments)
        for block in function.blocks:
            items.append(block)
            items += [instruction for instruction in block.instructions if instruction.type is not VOID]
        written = {item.name for item in items}
        copies: dict[str, int] = {}
        number = 0
        for item in items:
            name = item.name
            if not name or name.isdigit():
                self._names[item] = f"%{number}"
                number += 1
                continue
            if name not in copies:
                copies[name] = 0
            else:
                while name in written:
                    copies[item.name] += 1
                    name = f"{item.name}.{copies[item.name]}"
                written.add(name)
            self._names[item] = f"%{quote(name)}"

    def name(self, item: Value | Block) -> str:
        return self._names[item]

    def typed(self, value: Value) -> str:
        return f"{self._names[value.type]} {self._names[value]}"

    def moved_labels(self) -> dict[str, str]:
        """Each `blockaddress` whose block is printed under a new name, and what it must become."""
        function = self._function
        moved = {}
        for block in reversed(function.blocks):
            if (function.name, block.name) in function.module.address_taken_labels:
                address = str(BlockAddress(PTR, function.name, block.name))
                moved[address] = f"blockaddress({function!r}, {self.name(block)})"
        return moved

    def function(self) -> str:
        function = self._function
        attachments = _attachments(function.metadata, " ")
        if not function.is_definition:
            return f"declare{attachments} {self._header()}"
        lines = [f"define {self._header()}{attachments} {{"]
        for block in function.blocks:
            lines.append(f"{self.name(block)[1:]}:")
            for instruction in block.instructions:
                if instruction.records:
                    lines += map(self._record, instruction.records)
                lines.append(f"  {self.line(instruction)}{_attachments(instruction.metadata, ', ')}")
        return "\n".join([*lines, "}"])

    def _header(self) -> str:
        function = self._function
        parameters = [
            _words(argument.type, argument.attributes, self.name(argument) if function.is_definition else "")
            for argument in function.arguments
        ]
        prototype = f"{function!r}({', '.join([*parameters, *(['...'] if function.variadic else [])])})"
        before = [*function.keywords, function.convention, function.result_attributes, function.result_type]
        return _words(*before, prototype, function.placement, function.attributes, function.suffix)

    def _record(self, record: DebugRecord) -> str:
        """A debug record outlives a deleted value, which then reads as optimised out."""
        names = (str(v) if isinstance(v, Constant) else self._names.get(v, "poison") for v in record.operands)
        return "    " + record.template.format(*names)
