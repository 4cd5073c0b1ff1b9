"""The two functions' own objects: which of them outside code can reach, and which correspond.

One that only loads, stores and copies reach is private. It lives in a memory of its own, which calls leave alone and
which is never compared, so either side may drop or split it. Any other is shared with its partner on the other side.
"""

from dataclasses import dataclass, field
from itertools import combinations

from burnish.errors import Unsupported
from burnish.ir.cfg import CFG
from burnish.ir.graph import reachable
from burnish.ir.model import Argument, Function, Instruction
from burnish.ir.types import PointerType
from burnish.ir.values import ConstInt, Value
from burnish.semantics.effects import argument_attributes, effects_of
from burnish.semantics.operations import intrinsic_name
from burnish.verify.simulation.lifetimes import MARKERS, Lifetime
from burnish.verify.simulation.nodes import Node
from burnish.verify.simulation.objects import Objects

TRANSFERS = ("memcpy", "memcpy.inline", "memmove", "memset", "memset.inline")


def is_ordered(access: Instruction) -> bool:
    """Whether a load, store or transfer is volatile or atomic, and so an event."""
    if access.opcode == "call":
        return isinstance(flag := access.arguments[3], ConstInt) and bool(flag.value)
    return "volatile" in access.flags or "atomic" in access.flags


@dataclass(eq=False)
class Local:
    origin: Value
    size: int
    align: int
    #: The origin, and the addresses that are computed from it.
    addresses: set[Value]
    #: The instructions by which outside code may learn of it.
    exposers: list[Instruction]
    changes_in_loop: bool
    #: Whether it is dead until a `lifetime.start`.
    is_marked: bool

    @property
    def escapes(self) -> bool:
        return bool(self.exposers)


@dataclass
class Frame:
    pointers: dict[Value, Node] = field(default_factory=dict)
    #: The values that point into a private object.
    private: set[Value] = field(default_factory=set)
    dead_on_entry: set[Node] = field(default_factory=set)
    #: The objects that each instruction exposes. Under None are those that are taken for exposed from the start.
    exposers: dict[Instruction | None, set[Node]] = field(default_factory=dict)

    def add(self, local: Local, pointer: Node, is_private: bool) -> None:
        self.pointers[local.origin] = pointer
        self.private |= local.addresses if is_private else set()
        for user in local.exposers:
            self.exposers.setdefault(None if user.opcode == "phi" else user, set()).add(pointer.operands[0])
        self.dead_on_entry |= {pointer.operands[0]} if local.is_marked else set()


def lay_out(objects: Objects, source: CFG, target: CFG) -> tuple[Frame, Frame]:
    frames = Frame(), Frame()
    ours, theirs = _locals(source), _locals(target)
    partners = _partners(ours, theirs)
    _require_kept_apart(source.function, target.function, partners)
    for one, other in partners:
        if other.size != one.size or other.align < one.align:
            raise Unsupported("a copied argument whose size changes or whose alignment falls")
        pointer = objects.local(one.size, other.align)
        is_private = not any(local.escapes or local.changes_in_loop for local in (one, other))
        for frame, local, rest in zip(frames, (one, other), (ours, theirs), strict=True):
            frame.add(local, pointer, is_private)
            rest.remove(local)
    for frame, rest in zip(frames, (ours, theirs), strict=True):
        for local in rest:
            frame.add(local, objects.local(local.size, local.align), not local.escapes)
    return frames


def _require_kept_apart(source: Function, target: Function, partners: list[tuple[Local, Local]]) -> None:
    lifetimes = [
        (Lifetime(source, one.origin, one.exposers), Lifetime(target, other.origin, other.exposers))
        for one, other in partners
        if other.escapes
    ]
    for (old, new), (other_old, other_new) in combinations(lifetimes, 2):
        if old.may_overlap(other_old) and not new.must_overlap(other_new):
            raise Unsupported("two objects that may share an address, which in the source they may not")


def _partners(ours: list[Local], theirs: list[Local]) -> list[tuple[Local, Local]]:
    """Copies of arguments pair by position; other objects by size and order, like with like first."""
    copies = ([local for local in side if isinstance(local.origin, Argument)] for side in (ours, theirs))
    pairs = dict(zip(*copies, strict=True))
    for alike in (True, False):
        for one in (local for local in ours if local not in pairs):
            fitting = (other for other in theirs if other.size == one.size and other.align >= one.align)
            free = (other for other in fitting if other not in pairs.values())
            if partner := next((other for other in free if not alike or other.escapes == one.escapes), None):
                pairs[one] = partner
    return list(pairs.items())


def _locals(cfg: CFG) -> list[Local]:
    function = cfg.function
    origins: list[Value] = [argument for argument in function.arguments if "byval" in argument.attributes]
    origins += [item for block in cfg.order for item in block.instructions if item.opcode == "alloca"]
    users = function.users() if origins else {}
    return [_local(cfg, origin, users) for origin in origins]


def _local(cfg: CFG, origin: Value, users: dict[Value, list[Instruction]]) -> Local:
    def derived(value: Value) -> list[Value]:
        return [user for user in users.get(value, ()) if user.opcode == "getelementptr"]

    addresses = reachable([origin], derived)
    uses = [(user, address) for address in addresses for user in users.get(address, ())]
    in_loops = (user for user, _ in uses if user.block in cfg.loop_of and intrinsic_name(user) not in MARKERS)
    return Local(
        origin,
        *_extent(cfg.function, origin),
        addresses,
        exposers=[user for user, address in uses if not _is_contained(user, address)],
        changes_in_loop=any(write.pointer in addresses for user in in_loops for write in effects_of(user).writes),
        is_marked=any(intrinsic_name(user) == "lifetime.start" for user, _ in uses),
    )


def is_withheld(pointer: Value, function: Function) -> bool:
    """Whether it, and the addresses that are computed from it, are only used for plain accesses and comparisons."""
    users, carriers = function.users(), ("getelementptr", "phi", "select")

    def derived(value: Value) -> list[Value]:
        return [user for user in users.get(value, ()) if user.opcode in carriers]

    uses = ((user, address) for address in reachable([pointer], derived) for user in users.get(address, ()))
    return isinstance(pointer.type, PointerType) and all(
        user.opcode in (*carriers, "icmp") or _is_contained(user, address) for user, address in uses
    )


def _extent(function: Function, origin: Value) -> tuple[int, int]:
    layout = function.module.layout
    if isinstance(origin, Argument):
        type = function.module.parse_type(origin.attributes["byval"])
        return layout.size(type), int(origin.attributes.get("align", 1))
    assert isinstance(origin, Instruction) and origin.element_type is not None
    counts = [count.value for count in origin.operands if isinstance(count, ConstInt)]
    if origin.block is not function.entry or len(counts) != len(origin.operands):
        raise Unsupported("an alloca of variable size, or outside the entry block")
    return layout.size(origin.element_type) * (counts or [1])[0], origin.align or 1


def _is_contained(user: Instruction, address: Value) -> bool:
    name = intrinsic_name(user)
    if user.opcode in ("load", "store") or name in TRANSFERS:
        return not is_ordered(user) and not (user.opcode == "store" and user.operands[0] is address)
    if user.opcode == "getelementptr" or name in MARKERS:
        return True
    if (
        user.opcode != "call"
        or user.operands[0] is address
        or user.operands.count(address) > user.arguments.count(address)
    ):
        return False
    places = (index for index, argument in enumerate(user.arguments) if argument is address)
    return all("byval" in argument_attributes(user, index) for index in places)
