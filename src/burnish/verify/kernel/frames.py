"""The stack frames of the two functions: which objects other code can reach, and which correspond.

An object that only loads, stores and copies reach is private. It lives in a memory of its own, which calls leave alone
and which is never compared, so either side may drop or split it. Any other is in the memory that both sides share.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import combinations, pairwise, takewhile

from burnish.errors import Unsupported
from burnish.ir.attributes import Capture, captures_of
from burnish.ir.cfg import CFG
from burnish.ir.graph import reachable
from burnish.ir.model import Argument, Function, Instruction
from burnish.ir.types import PTR
from burnish.ir.values import ConstInt, Value
from burnish.semantics.effects import argument_attributes, effects_of
from burnish.semantics.libcalls import library_function
from burnish.semantics.operations import intrinsic_name
from burnish.verify.kernel.call_attributes import result_attributes
from burnish.verify.kernel.certificate import Certificate
from burnish.verify.kernel.memory import FIRST_STACK
from burnish.verify.kernel.objects import Objects
from burnish.verify.kernel.terms.nodes import Node

TRANSFERS = ("memcpy", "memcpy.inline", "memmove", "memset", "memset.inline")
LIFETIME_MARKERS = ("lifetime.start", "lifetime.end")

_Users = dict[Value, list[Instruction]]


def is_ordered(access: Instruction) -> bool:
    """Whether a load, store or transfer is volatile or atomic, and so an event."""
    if access.opcode == "call":
        return isinstance(flag := access.arguments[3], ConstInt) and bool(flag.value)
    return "volatile" in access.flags or "atomic" in access.flags


def is_volatile(item: Instruction) -> bool:
    return "volatile" in item.flags or (intrinsic_name(item) in TRANSFERS and is_ordered(item))


def transfer_name(call: Instruction) -> str | None:
    """The name of a `memcpy`, `memmove` or `memset` that is executed, whether an intrinsic or the library's."""
    if (name := intrinsic_name(call)) is not None:
        return name if name in TRANSFERS and not is_ordered(call) else None
    row = library_function(call)
    return row.name if row and row.name in TRANSFERS else None


def base_pointer(pointer: Value) -> Value:
    while isinstance(pointer, Instruction) and pointer.opcode == "getelementptr":
        pointer = pointer.operands[0]
    return pointer


def is_static(alloca: Instruction) -> bool:
    """Whether it lasts until the return. A `stackrestore` pops what was allocated after its `stacksave`."""
    is_fixed = all(isinstance(count, ConstInt) for count in alloca.operands)
    if not is_fixed or alloca.block is not alloca.block.function.entry or alloca.flags:
        return False
    earlier = takewhile(lambda item: item is not alloca, alloca.block.instructions)
    return not any(item.site and intrinsic_name(item) == "stacksave" for item in earlier)


@dataclass(eq=False)
class Local:
    origin: Value
    size: int
    align: int
    #: The origin, and the addresses that are computed from it.
    addresses: set[Value]
    #: The instructions that do more with it than access it.
    observers: list[Instruction]
    changes_in_loop: bool
    #: Whether it has lifetime markers, and whether it is dead until one starts it.
    has_markers: bool
    starts_dead: bool
    #: Without markers, one whose address goes through `select` and `phi` to nothing but accesses does not.
    may_escape: bool

    @property
    def is_private(self) -> bool:
        return all(user.opcode == "icmp" for user in self.observers)


@dataclass
class Frame:
    pointers: dict[Value, Node] = field(default_factory=dict)
    #: The values that point into a private object.
    private: set[Value] = field(default_factory=set)
    #: Each stack object, and whether it is private.
    objects: dict[Node, bool] = field(default_factory=dict)
    #: Each object with lifetime markers, and whether it is alive on entry.
    marked: dict[Node, bool] = field(default_factory=dict)
    #: The objects that each instruction lets escape. Under None are those that count as escaped from the start.
    escapes: dict[Instruction | None, set[Node]] = field(default_factory=dict)
    #: For each allocation on the heap, the calls and returns that run after it and before its block can have escaped.
    unescaped: dict[Instruction, set[Instruction]] = field(default_factory=dict)
    #: The source's allocations that the target does without, and the calls that free them.
    elided: set[Instruction] = field(default_factory=set)
    #: The values that point into an object of the source alone, whose address it is free to choose.
    unseen: set[Value] = field(default_factory=set)

    def add(self, local: Local, pointer: Node, is_private: bool) -> None:
        object = pointer.operands[0]
        self.pointers[local.origin], self.objects[object] = pointer, is_private
        self.private |= local.addresses if is_private else set()
        self.marked |= {object: not local.starts_dead} if local.has_markers else {}
        for user in local.observers if local.may_escape else ():
            if _captures(user, local.addresses):
                self.escapes.setdefault(None if user.opcode == "phi" else user, set()).add(object)


def lay_out(objects: Objects, source: CFG, target: CFG, certificate: Certificate) -> tuple[Frame, Frame]:
    frames, unpaired = (Frame(), Frame()), (_locals(source), _locals(target))
    copies = ([local for local in side if isinstance(local.origin, Argument)] for side in unpaired)
    allocas = [[local for local in side if not isinstance(local.origin, Argument)] for side in unpaired]
    pairs = [*zip(*copies, strict=True), *certificate.pair_objects(*allocas)]
    _require_kept_apart(source.function, target.function, pairs)
    for old, new in pairs:
        if new.size != old.size or new.align < old.align or new.origin.type is not old.origin.type:
            raise Unsupported("a stack object whose size or address space changes, or whose alignment falls")
        number = objects.new_number() if isinstance(old.origin, Argument) else objects.new_number(FIRST_STACK)
        pointer = objects.place(number, old.size, new.align).pointer
        is_private = all(local.is_private and not local.changes_in_loop for local in (old, new))
        for frame, local, rest in zip(frames, (old, new), unpaired, strict=True):
            frame.add(local, pointer, is_private)
            rest.remove(local)
    for frame, rest in zip(frames, unpaired, strict=True):
        for local in rest:
            named = objects.place(objects.new_number(FIRST_STACK), local.size, local.align)
            frame.add(local, named.pointer, local.is_private)
    frames[0].unseen.update(*(each.addresses for each in unpaired[0] if _reveal_nothing(source, each.observers)))
    for call in filter(certificate.elides, source.function.instructions()):
        _elide(frames[0], source, call)
    for frame, cfg in zip(frames, (source, target), strict=True):
        allocations = (item for item in cfg.function.instructions() if is_allocation(item) and item not in frame.elided)
        frame.unescaped = {call: _before_escape(cfg, call) for call in allocations}
    return frames


def is_allocation(call: Instruction) -> bool:
    """Whether it is a call that returns a new object."""
    row = library_function(call)
    return bool(call.site and call.type is PTR and ("noalias" in result_attributes(call) or (row and row.allocation)))


def _before_escape(cfg: CFG, allocation: Instruction) -> set[Instruction]:
    users = cfg.function.users()
    addresses = _addresses(allocation, users)
    observers = (user for address in addresses for user in users.get(address, ()) if not _accesses(user, address))
    escaped = _flood(cfg.function, [user for user in observers if _captures(user, addresses)], [allocation])
    events = (item for item in cfg.function.instructions() if item.site or item.opcode == "ret")
    return {item for item in events if item not in escaped and cfg.is_available(allocation, item)}


def _elide(frame: Frame, cfg: CFG, origin: Instruction) -> None:
    """An allocation that never escapes may succeed unseen, like an object of the stack frame."""
    row, users = library_function(origin), cfg.function.users()
    is_heap = row and row.allocation and row.allocation.size and row.allocation.resizes is None
    if origin.type is not PTR or not (is_heap or (origin.opcode == "alloca" and not is_static(origin))):
        return
    addresses = _addresses(origin, users)
    observers = {user for address in addresses for user in users.get(address, ()) if not _accesses(user, address)}
    frees = {user for user in observers if is_heap and (freer := library_function(user)) and freer.deallocation}
    numbers = {user for user in observers if user.opcode == "ptrtoint"}
    tests = (observers - frees - numbers).union(*(users.get(number, ()) for number in numbers))
    if all(user.opcode == "icmp" for user in tests):
        frame.elided |= {origin, *frees}
        frame.private |= addresses
        frame.unseen |= addresses if not numbers and _reveal_nothing(cfg, tests) else set()


def _reveal_nothing(cfg: CFG, observers: Iterable[Instruction]) -> bool:
    """Whether they are tests for equality that run once each, and so cannot find an address out."""
    return all(
        each.predicate in ("eq", "ne") and each.opcode == "icmp" and each.block not in cfg.loop_of for each in observers
    )


def _locals(cfg: CFG) -> list[Local]:
    function = cfg.function
    origins: list[Value] = [argument for argument in function.arguments if "byval" in argument.attributes]
    origins += [item for item in function.entry.instructions if item.opcode == "alloca" and is_static(item)]
    users = function.users() if origins else {}
    return [_local(cfg, origin, users) for origin in origins]


def _addresses(origin: Value, users: _Users) -> set[Value]:
    return reachable([origin], lambda value: [user for user in users.get(value, ()) if user.opcode == "getelementptr"])


def _local(cfg: CFG, origin: Value, users: _Users) -> Local:
    addresses = _addresses(origin, users)
    uses = [(user, address) for address in addresses for user in users.get(address, ())]
    names = {user: intrinsic_name(user) for user, _ in uses}
    in_loops = (user for user, name in names.items() if user.block in cfg.loop_of and name not in LIFETIME_MARKERS)
    observers = [user for user, address in uses if not _accesses(user, address)]
    has_markers = any(name in LIFETIME_MARKERS for name in names.values())
    return Local(
        origin,
        *_extent(cfg.function, origin),
        addresses,
        observers,
        changes_in_loop=any(write.pointer in addresses for user in in_loops for write in effects_of(user).writes),
        has_markers=has_markers,
        starts_dead="lifetime.start" in names.values(),
        may_escape=has_markers or not is_withheld(origin, users),
    )


def _extent(function: Function, origin: Value) -> tuple[int, int]:
    layout = function.module.layout
    if isinstance(origin, Argument):
        type = function.module.parse_type(origin.attributes["byval"])
        return layout.size(type), int(origin.attributes.get("align", 1))
    assert isinstance(origin, Instruction) and origin.element_type is not None
    counts = [count.value for count in origin.operands if isinstance(count, ConstInt)]
    return layout.size(origin.element_type) * (counts or [1])[0], origin.align or 1


def _accesses(user: Instruction, address: Value) -> bool:
    """Whether this use does no more than access the object."""
    if user.opcode in ("load", "store"):
        return not is_ordered(user) and not (user.opcode == "store" and user.operands[0] is address)
    if user.opcode == "getelementptr" or intrinsic_name(user) in LIFETIME_MARKERS:
        return True
    if user.opcode != "call" or user.operands.count(address) > user.arguments.count(address):
        return False
    if intrinsic_name(user) and transfer_name(user):
        return True
    places = (index for index, argument in enumerate(user.arguments) if argument is address)
    return all("byval" in argument_attributes(user, index) for index in places)


def _captures(user: Instruction, addresses: set[Value]) -> bool:
    """Whether other code may reach the object after this use."""
    if intrinsic_name(user) == "invariant.start":
        return True
    if user.site is None or user.site.bundles or user.operands[0] in addresses:
        return user.opcode != "icmp"
    passed = (argument_attributes(user, at) for at, argument in enumerate(user.arguments) if argument in addresses)
    return any(Capture.READ_PROVENANCE in captures_of(attributes).returned for attributes in passed)


def is_withheld(pointer: Value, users: _Users) -> bool:
    """Whether it, and the addresses that are computed from it, are only used for plain accesses and comparisons."""
    carriers = ("getelementptr", "phi", "select")
    derived = reachable([pointer], lambda value: [user for user in users.get(value, ()) if user.opcode in carriers])
    uses = ((user, address) for address in derived for user in users.get(address, ()))
    return all(user.opcode in (*carriers, "icmp") or _accesses(user, address) for user, address in uses)


def _require_kept_apart(source: Function, target: Function, pairs: list[tuple[Local, Local]]) -> None:
    """Both sides give an object the same address, so the target must keep apart all that the source may."""
    lifetimes = [
        (_Lifetime(source, old.origin, old.observers), _Lifetime(target, new.origin, new.observers))
        for old, new in pairs
        if old.observers or new.observers
    ]
    if any(new.is_given_unborn and not old.is_given_unborn for old, new in lifetimes):
        raise Unsupported("an object that a callee is given before its lifetime, which in the source has begun")
    for (old, new), (other_old, other_new) in combinations(lifetimes, 2):
        if old.may_overlap(other_old) and not new.must_overlap(other_new):
            raise Unsupported("two objects that may share an address, which in the source they may not")


class _Lifetime:
    """Where an object may be alive and where dead, each as the instructions that control is about to run."""

    def __init__(self, function: Function, origin: Value, observers: Sequence[Instruction]) -> None:
        markers = [item for item in function.instructions() if item.site and origin in item.operands]
        starts, ends = ([item for item in markers if intrinsic_name(item) == name] for name in LIFETIME_MARKERS)
        entry = function.entry.instructions[:1]
        self._births = starts or entry
        self._maybe_alive = _flood(function, self._births, ends)
        unborn = _flood(function, entry, starts) if starts else set()
        self._maybe_dead = unborn | _flood(function, ends, starts)
        self._is_seen_unborn = not unborn.isdisjoint(observers)
        self.is_given_unborn = any(each.opcode != "icmp" for each in unborn.intersection(observers))

    def may_overlap(self, other: "_Lifetime") -> bool:
        return any(not b._maybe_alive.isdisjoint(a._births) for a, b in ((self, other), (other, self)))

    def must_overlap(self, other: "_Lifetime") -> bool:
        """Whether it does in every run that shows both addresses."""
        orders = (self, other), (other, self)
        return any(not a._is_seen_unborn and b._maybe_dead.isdisjoint(a._births) for a, b in orders)


def _flood(function: Function, seeds: list[Instruction], stops: list[Instruction]) -> set[Instruction]:
    """The instructions that control may reach from the seeds, up to the first stop."""
    following: dict[Instruction, list[Instruction]] = {}
    for block in function.blocks:
        following |= {item: [after] for item, after in pairwise(block.instructions)}
        following[block.terminator] = [successor.instructions[0] for successor in block.successors]
    return reachable(seeds, lambda item: [] if item in stops else following[item])
