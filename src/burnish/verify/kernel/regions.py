"""Outlines the regions in which two functions of C differ, so that the code around them need not be executed.

Outside the regions the two are the same, instruction for instruction. A region has one entry, and becomes a function
of the values that it uses. At each exit it calls unknown code with the values that are used beyond that exit. So if the
target's refines the source's, then from corresponding states both leave by one exit in corresponding states, and the
two functions stay in a simulation. A value is passed at an exit unless no use of it can be reached from there.
"""

from collections.abc import Hashable, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from burnish.errors import Unsupported
from burnish.ir.attributes import NO_ATTRIBUTES, Attributes
from burnish.ir.builder import Builder
from burnish.ir.cfg import CFG
from burnish.ir.clone import may_return_twice
from burnish.ir.edit import remove_unreachable, split_block
from burnish.ir.fingerprint import expanded, symbols_in
from burnish.ir.model import Argument, Block, Function, Instruction, ValueMap
from burnish.ir.module import Module
from burnish.ir.types import METADATA, PTR, VOID, FunctionType
from burnish.ir.values import Constant, Symbol, Value
from burnish.semantics.libcalls import library_function
from burnish.semantics.operations import intrinsic_name
from burnish.verify.kernel.frames import LIFETIME_MARKERS
from burnish.verify.kernel.inline import may_see_frame

_LONG_BLOCK = 16
#: A function or a parameter with no other attributes promises nothing that code in a region could break.
_HARMLESS = frozenset(
    ["noundef", "signext", "zeroext", "nonnull", "byval", "align", "nounwind", "uwtable", "inlinehint", "noinline"]
    + ["alwaysinline", "optsize", "minsize", "cold", "hot", "ssp", "sspstrong", "sspreq", "noreturn"]
)
_Values = tuple[Value, Value]


class Region(NamedTuple):
    """The blocks of each side, the entry first."""

    source: Sequence[Block]
    target: Sequence[Block]


def split(function: Function) -> Function:
    """A copy in which phis, stack objects and returns have blocks of their own, and long blocks are cut up."""
    function, _ = function.copy()
    remove_unreachable(function)
    if function.having(("invoke", "callbr", "indirectbr")) or any(map(may_return_twice, function.having(("call",)))):
        raise Unsupported("a jump that is no branch")
    predecessors = CFG(function).predecessors
    for block in list(function.blocks):
        items = [item for item in block.instructions if item.opcode not in ("phi", "alloca")]
        cuts = items[:1] if len(predecessors[block]) != 1 or block.phis else []
        if len(items) > _LONG_BLOCK:
            cuts += [item for before, item in pairwise(items) if before.opcode in ("store", "call")]
        for item in reversed(dict.fromkeys([*cuts, *(item for item in items if item.opcode == "ret")])):
            split_block(item, block.name)
    return function


def makes_undef(function: Function) -> bool:
    """Whether it may have undef in a value or in memory, though its inputs have none."""
    allocates = any((row := library_function(call)) and row.allocation for call in function.having(("call",)))
    constants = (each for each in function.users() if isinstance(each, Constant))
    return allocates or bool(function.having(("alloca",))) or any("undef" in str(each) for each in constants)


class Outliner:
    """Raises Unsupported unless the two split functions are the same outside the regions."""

    def __init__(self, source: Function, target: Function, regions: Sequence[Region]) -> None:
        self._functions, self._regions = (source, target), regions
        self._cfgs = CFG(source), CFG(target)
        self._region_of = {block: at for at, region in enumerate(regions) for side in region for block in side}
        _require(len(self._region_of) == sum(len(side) for region in regions for side in region))
        _require(_heading(source) == _heading(target) and (not regions or _promises_nothing(source)))
        rest = [[block for block in function.blocks if block not in self._region_of] for function in self._functions]
        _require(len(rest[0]) == len(rest[1]) and [blocks[:1] for blocks in rest] == [[source.entry], [target.entry]])
        outside = list(zip(*rest, strict=True))
        _require(all(len(old.instructions) == len(new.instructions) for old, new in outside))
        pairs = [pair for old, new in outside for pair in zip(old.instructions, new.instructions, strict=True)]
        self._blocks = dict([*outside, *((region.source[0], region.target[0]) for region in regions)])
        self._values: dict[Value, Value] = dict([*pairs, *zip(source.arguments, target.arguments, strict=True)])
        #: For each region, the values that the code outside takes for the same.
        self._results: list[dict[_Values, None]] = [{} for _ in regions]
        #: The symbols that the code outside names. They must be the same on both sides.
        self.symbols: set[str] = set()
        for old, new in pairs:
            self._compare(old, new)

    def _compare(self, old: Instruction, new: Instruction) -> None:
        _require(_shape(old) == _shape(new))
        if old.opcode == "phi":
            origins = [[each for each in phi.targets if each not in self._region_of] for phi in (old, new)]
            _require({self._blocks[each] for each in origins[0]} == set(origins[1]))
            operands = [(old.incoming(each), new.incoming(self._blocks[each])) for each in origins[0]]
        else:
            _require(len(old.operands) == len(new.operands) and [*map(self._blocks.get, old.targets)] == [*new.targets])
            operands = list(zip(old.operands, new.operands, strict=True))
        for pair in operands:
            if homes := {self._home(each) for each in pair} - {None}:
                _require(len(homes) == 1 and pair[0].type is pair[1].type)
                self._results[homes.pop() or 0][pair] = None
            else:
                _require(self._values.get(pair[0], pair[0]) == pair[1] and pair[0].type is not METADATA)
                self.symbols.update(() if pair[0] in self._values else symbols_in(str(pair[0])))

    def _home(self, value: Value) -> int | None:
        return self._region_of.get(value.block) if isinstance(value, Instruction) else None

    def functions(self, number: int) -> tuple[Function, Function]:
        """One region, of the source and of the target."""
        region, results = self._regions[number], list(self._results[number])
        exits = [self._exits(number, cfg, blocks) for cfg, blocks in zip(self._cfgs, region, strict=True)]
        _require({self._blocks.get(block): marks for block, marks in exits[0].items()} == exits[1])
        ways = [(block, self._blocks[block]) for block in exits[0]]
        inputs = self._inputs(number, ways)
        sides = [
            _Outlined(self._functions[side], region[side], [pair[side] for pair in inputs], [way[side] for way in ways])
            for side in (0, 1)
        ]
        for way in ways:
            live = [pair for pair in results if all(map(_Outlined.has, sides, pair, way))]
            for side, outlined in enumerate(sides):
                outlined.leave(way[side], [pair[side] for pair in live])
        return sides[0].function, sides[1].function

    def _exits(self, number: int, cfg: CFG, blocks: Sequence[Block]) -> dict[Block, set[Hashable]]:
        """Each block that it leads to, with what the jumps there say of the loop that they close."""
        exits: dict[Block, set[Hashable]] = {}
        for block in blocks:
            is_inner = [self._region_of.get(each) == number for each in cfg.predecessors[block]]
            _require(is_inner == [False] and not block.phis if block is blocks[0] else all(is_inner))
            _require(not any(map(_depends_on_frame, block.instructions)))
            for successor in (each for each in block.successors if self._region_of.get(each) != number):
                exits.setdefault(successor, set()).add(_shape(block.terminator)[-1])
        return exits

    def _inputs(self, number: int, ways: list[tuple[Block, Block]]) -> list[_Values]:
        region, inputs = self._regions[number], dict[_Values, None]()
        mates = self._values, {new: old for old, new in self._values.items()}
        for side, blocks in enumerate(region):
            used = [operand for block in blocks for item in block.instructions for operand in item.operands]
            used += [phi.incoming(at) for way in ways for phi in way[side].phis for at in phi.targets if at in blocks]
            for value in (*used, *(pair[side] for pair in self._results[number])):
                if isinstance(value, Instruction | Argument) and self._home(value) != number:
                    _require(value in mates[side] and self._cfgs[side].is_available(value, blocks[0].instructions[0]))
                    inputs[(mates[1][value], value) if side else (value, mates[0][value])] = None
        return list(inputs)


class _Outlined:
    """It begins with a call of unknown code, since what ran before it may have set the rounding mode.

    A lifetime marker becomes such a call too, which may do as much to the object.
    """

    def __init__(self, parent: Function, blocks: Sequence[Block], inputs: list[Value], exits: list[Block]) -> None:
        arguments = [Argument(value.type, f"input{at}", _known_of(value)) for at, value in enumerate(inputs)]
        self.function = Function(parent.module, parent.name, VOID, arguments, keywords=parent.keywords, _blocks=[])
        self.function.attributes, self._exits = parent.attributes.without("noreturn"), exits
        self._map = ValueMap(dict(zip(inputs, arguments, strict=True)))
        stubs = {block: Block(block.name) for block in exits}
        self._map.blocks |= stubs
        self._map.copy_blocks(blocks, self.function)
        for block, stub in stubs.items():
            stub.function = self.function
            self.function.blocks.append(stub)
            for phi in block.phis:
                edges = [(phi.incoming(at), at) for at in phi.targets if at in blocks]
                Builder(stub).phi(phi.type, [(self._map.value(value), self._map.block(at)) for value, at in edges])
            Builder(stub).ret()
        for call in self.function.having(("call",)):
            if (name := intrinsic_name(call)) in LIFETIME_MARKERS:
                call.operands[0] = Symbol(PTR, f"<{name}>")
        Builder.at_start(self.function.entry).call_pointer(Symbol(PTR, "<entry>"), FunctionType(VOID, (), False), ())
        self._cfg = CFG(self.function)

    def has(self, value: Value, exit: Block) -> bool:
        return self._cfg.is_available(self._map.value(value), self._map.block(exit).terminator)

    def leave(self, exit: Block, values: list[Value]) -> None:
        stub = self._map.block(exit)
        passed = [*stub.phis, *map(self._map.value, values)]
        signature = FunctionType(VOID, tuple(each.type for each in passed), False)
        Builder.before(stub.terminator).call_pointer(
            Symbol(PTR, f"<exit {self._exits.index(exit)}>"), signature, passed
        )


def _depends_on_frame(item: Instruction) -> bool:
    """A tail call may not access the function's stack objects, which a region takes for its caller's."""
    return item.opcode in ("alloca", "ret") or bool({"tail", "musttail"} & item.flags) or may_see_frame(item)


def _known_of(value: Value) -> Attributes:
    is_defined = (
        "noundef" in value.attributes if isinstance(value, Argument) else getattr(value, "opcode", "") == "alloca"
    )
    return Attributes.parse("noundef") if is_defined else NO_ATTRIBUTES


def _require(condition: bool) -> None:
    if not condition:
        raise Unsupported("a difference outside the regions")


def _promises_nothing(function: Function) -> bool:
    names = [*function.attributes, *(name for each in function.arguments for name in each.attributes)]
    return (
        all(name in _HARMLESS or name.startswith('"') for name in names) and "noalias" not in function.result_attributes
    )


def _heading(function: Function) -> Hashable:
    attributes = (function.attributes, function.result_attributes, *(each.attributes for each in function.arguments))
    notes = [f"{kind} {node}" for kind, node in function.metadata.items() if kind != "dbg"]
    text = " | ".join(map(str, (*attributes, function.suffix, *notes)))
    return function.signature, function.convention, expanded(function.module, text)


def _shape(item: Instruction) -> tuple[Hashable, ...]:
    """All but its operands and targets. Its metadata comes last."""
    module, site = item.block.function.module, item.site
    typed = [expanded(module, text) for each in site.arguments if "%" in (text := str(each))] if site else ()
    notes = frozenset((kind, _meaning(module, kind, node)) for kind, node in item.metadata.items() if kind != "dbg")
    parts = item.opcode, item.type, item.flags, item.predicate, item.element_type, item.align, item.indices, item.detail
    return *parts, site, *typed, notes


@lru_cache(maxsize=1024)
def _meaning(module: Module, kind: str, node: str) -> Hashable:
    if kind != "llvm.loop":
        return expanded(module, node)
    items = (each for each in module.metadata[node].items[1:] if module.metadata[each].kind != "DILocation")
    return tuple(expanded(module, each) for each in items)
