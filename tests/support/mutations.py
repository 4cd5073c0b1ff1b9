"""Small random changes to a function or to a witness, as a faulty pass might make them.

An edit is written against a value_map, so that the same one can be made in a proof's source and in its target.
"""

import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields, is_dataclass, replace

from burnish.ir.attributes import Attributes
from burnish.ir.cfg import CFG
from burnish.ir.model import Block, Function, Instruction, ValueMap
from burnish.ir.types import VOID, IntType
from burnish.ir.values import Aggregate, ConstInt, Poison, Undef, Value, const_int

_PREDICATES = {
    "icmp": ("eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge"),
    "fcmp": ("oeq", "une", "uno", "olt", "ole", "ogt", "oge", "ult", "ule", "ugt", "uge"),
}
_KINDRED = (("add", "sub", "mul", "and", "or", "xor"), ("shl", "lshr", "ashr"), ("udiv", "sdiv", "urem", "srem"))
_KINDRED += (("zext", "sext"), ("fadd", "fsub", "fmul", "fdiv"))
_FLAGS = {
    **dict.fromkeys(["add", "sub", "mul", "shl", "trunc"], ("nsw", "nuw")),
    **dict.fromkeys(["lshr", "ashr", "udiv", "sdiv"], ("exact",)),
    **dict.fromkeys(["fadd", "fsub", "fmul", "fdiv", "fcmp"], ("nnan", "ninf")),
    **dict.fromkeys(["load", "store"], ("volatile",)),
    "or": ("disjoint",),
    "zext": ("nneg",),
    "icmp": ("samesign",),
    "getelementptr": ("inbounds", "nuw"),
}
_PROMISES = ("noreturn", "memory(none)", "willreturn", "nounwind")


@dataclass(frozen=True)
class Edit:
    description: str
    make: Callable[[ValueMap], None]


@contextmanager
def restored(*functions: Function) -> Iterator[None]:
    """Undo whatever edits are made in the meantime."""
    blocks = {block: list(block.instructions) for function in functions for block in function.blocks}
    saved = {item: item.copy() for items in blocks.values() for item in items}
    try:
        yield
    finally:
        for block, items in blocks.items():
            block.instructions = items
            for item in items:
                old = saved[item]
                item.opcode, item.operands, item.targets, item.flags = old.opcode, old.operands, old.targets, old.flags
                item.predicate, item.site, item.metadata, item.block = old.predicate, old.site, old.metadata, block


class Mutator:
    """Each method gives an edit of one instruction that keeps the types right, or None if it has none."""

    def __init__(self, function: Function, chance: random.Random) -> None:
        self._function, self._chance = function, chance
        self._cfg = CFG(function)
        self._items = list(self._cfg.index)
        self._kinds = [self._swap, self._constant, self._rewire, self._rewire, self._bypass, self._predicate]
        self._kinds += [self._opcode, self._flag, self._attribute, self._metadata, self._drop, self._move, self._branch]

    def edit(self, favoured: Sequence[Instruction] = ()) -> Edit:
        """Half of all edits are of the `favoured` instructions."""
        while True:
            item = self._chance.choice(favoured if favoured and self._chance.random() < 0.5 else self._items)
            kind = self._chance.choice(self._kinds)
            if make := kind(item):
                return Edit(f"{kind.__name__[1:]} of the {item.opcode} {item!r} in {item.block!r}", make)

    def _setting(self, item, **parts):
        def make(value_map):
            for name, part in parts.items():
                setattr(value_map.instruction(item), name, part)

        return make

    def _operands(self, item, changes: Mapping[int, Value]):
        def make(value_map):
            twin = value_map.instruction(item)
            twin.operands = [
                value_map.value(changes[i]) if i in changes else old for i, old in enumerate(twin.operands)
            ]

        return make

    def _free_operand(self, item) -> int | None:
        """LLVM wants constants as the cases of a switch, the fields of a structure and some arguments of intrinsics."""
        is_strict = item.opcode in ("switch", "getelementptr", "alloca", "shufflevector") or item.site
        indices = range(bool(item.site), len(item.operands))
        free = [index for index in indices if not is_strict or isinstance(item.operands[index], Instruction)]
        return self._chance.choice(free) if free and not (item.callee or "").startswith("llvm.lifetime") else None

    def _swap(self, item):
        first, second = self._free_operand(item), self._free_operand(item)
        if first is None or second is None:
            return None
        a, b = item.operands[first], item.operands[second]
        return self._operands(item, {first: b, second: a}) if a is not b and a.type is b.type else None

    def _constant(self, item):
        if item.opcode == "shufflevector" and isinstance(mask := item.operands[2], Aggregate):
            shuffled = self._chance.sample(mask.members, len(mask.members))
            return self._operands(item, {2: Aggregate(mask.type, tuple(shuffled))})
        index = self._free_operand(item)
        if index is None or not isinstance((old := item.operands[index]).type, IntType):
            return None
        near = old.value if isinstance(old, ConstInt) else 0
        choices = [const_int(old.type, number) for number in (near + 1, near - 1, 0, -1)]
        new = self._chance.choice([*choices, Poison(old.type), Undef(old.type)])
        return None if new is old else self._operands(item, {index: new})

    def _rewire(self, item):
        index = self._free_operand(item)
        if index is None:
            return None
        old, use = item.operands[index], item.targets[index].terminator if item.opcode == "phi" else item
        alike = (value for value in (*self._function.arguments, *self._items) if value.type is old.type)
        choices = [value for value in alike if value is not old and self._cfg.is_available(value, use)]
        return self._operands(item, {index: self._chance.choice(choices[-12:])}) if choices else None

    def _bypass(self, item):
        """Take an operand's own operand. It weakens a guard by a conjunct, or removes a `freeze`."""
        index = self._free_operand(item)
        if index is None or not isinstance(old := item.operands[index], Instruction) or old.opcode == "phi":
            return None
        choices = [value for value in old.operands[bool(old.site) :] if value.type is old.type]
        return self._operands(item, {index: self._chance.choice(choices)}) if choices else None

    def _predicate(self, item):
        others = [predicate for predicate in _PREDICATES.get(item.opcode, ()) if predicate != item.predicate]
        return self._setting(item, predicate=self._chance.choice(others)) if others else None

    def _opcode(self, item):
        others = [other for kin in _KINDRED if item.opcode in kin for other in kin if other != item.opcode]
        return self._setting(item, opcode=self._chance.choice(others), flags=frozenset()) if others else None

    def _flag(self, item):
        flags = _FLAGS.get(item.opcode)
        return self._setting(item, flags=item.flags ^ {self._chance.choice(flags)}) if flags else None

    def _attribute(self, item):
        if item.site is None:
            return None
        promised = item.site.function | Attributes.parse(self._chance.choice(_PROMISES))
        return self._setting(item, site=replace(item.site, function=promised))

    def _metadata(self, item):
        donor = self._chance.choice([other for other in self._items if other.opcode == item.opcode])
        return self._setting(item, metadata=donor.metadata) if donor.metadata != item.metadata else None

    def _drop(self, item):
        return (lambda value_map: _take_out(value_map.instruction(item))) if _is_statement(item) else None

    def _move(self, item):
        places = [at for at in self._items if at.opcode != "phi" and at is not item] if _is_statement(item) else []
        places = [at for at in places if all(self._cfg.is_available(operand, at) for operand in item.operands)]
        if not places:
            return None
        place = self._chance.choice(places)

        def make(value_map):
            twin, at = value_map.instruction(item), value_map.instruction(place)
            if at in at.block.instructions:
                _take_out(twin)
                at.block.insert(at.block.instructions.index(at), twin)

        return make

    def _branch(self, item):
        if not item.is_terminator or not item.targets:
            return None
        targets = list(item.targets)
        if len(targets) > 1 and self._chance.random() < 0.5:
            targets.reverse()
        else:
            targets[self._chance.randrange(len(targets))] = self._chance.choice(self._function.blocks)
        return lambda value_map: setattr(value_map.instruction(item), "targets", list(map(value_map.block, targets)))


def _is_statement(item: Instruction) -> bool:
    return item.type is VOID and not item.is_terminator


def _take_out(item: Instruction) -> None:
    item.block.instructions = [other for other in item.block.instructions if other is not item]


def damaged(part, chance: random.Random):
    """A witness, or a part of one, in which one entry is missing or names a neighbour of what it did."""
    if isinstance(part, Instruction):
        return chance.choice(part.block.instructions)
    if isinstance(part, Block):
        return chance.choice(part.function.blocks)
    if isinstance(part, Mapping) and part:
        key = chance.choice(list(part))
        rest = {other: value for other, value in part.items() if other is not key}
        return rest if chance.random() < 0.5 else {**part, key: damaged(part[key], chance)}
    if isinstance(part, list) and part:
        index = chance.randrange(len(part))
        return [*part[:index], *([damaged(part[index], chance)] * chance.randrange(2)), *part[index + 1 :]]
    if is_dataclass(part) and not isinstance(part, Value):
        name = chance.choice(fields(part)).name
        return replace(part, **{name: damaged(getattr(part, name), chance)})
    return part
