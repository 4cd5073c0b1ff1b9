"""Inputs that are read from a tape of choices, each with a solver variable, and the solving for another tape.

A choice is known by the execution of the instruction that first needs it, so it keeps its meaning when an index or a
pointer before it changes. What the tape lacks is zero, or a pointer to a new object.
"""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from random import Random
from types import MappingProxyType
from typing import NamedTuple

from burnish.ir.model import Function
from burnish.ir.types import I8, PTR, FloatType, IntType, PointerType, Type
from burnish.semantics.scenario import Data, Datum, Pointer, Visit
from burnish.semantics.symbolic import Terms
from burnish.semantics.value_attributes import NO_VALUE_ATTRIBUTES, ValueAttributes
from burnish.smt.solver import Answer, Budget, Solver, Term
from burnish.verify.testing.inputs import SPACING, Literals, TrialInputs
from burnish.verify.verdict import Assumptions

#: Of a longer range that is read at once, the rest is zero.
_MOST_BYTES = 96
#: A number is kept if it can be, and else is below the first of these that it can be.
_SMALL_NUMBERS = (2, 17, 129, 1 << 12)
#: A pointer lies less far into its object.
_FARTHEST = 1 << 9
_MOST_CHECKS = 24
#: Of a choice: the step that makes it, how many that step has made, and its type.
_Name = tuple[Visit | None, int, Type]


class Shadow(NamedTuple):
    """A value or a condition as a term over the choices. A pointer is its address."""

    term: Term
    #: A bit for each variable in it.
    variables: int = 0


class ShadowByte(NamedTuple):
    whole: Shadow
    #: In the order of memory.
    place: int
    size: int


class Target(NamedTuple):
    """Where a pointer on the tape leads: into the object of some choice, or of a symbol."""

    owner: Hashable
    offset: int


Choices = Mapping[_Name, int | Target]


class Tape(NamedTuple):
    values: Choices = MappingProxyType({})
    #: The number of the event that does not return.
    last_event: int | None = None
    #: Unless it is zero, the numbers that it lacks are random.
    seed: int = 0
    #: One instruction makes so many new objects, and then null pointers. That ends a list.
    new_objects: int = 2

    @property
    def identity(self) -> Hashable:
        """The same for two tapes that differ only in numbers that go without saying."""
        said = (item for item in self.values.items() if item[1] or self.seed or item[0][-1] is PTR)
        return frozenset(said), *self[1:]


class Variables(Terms):
    """Those of one search."""

    def __init__(self) -> None:
        super().__init__()
        self._shadows: dict[Hashable, Shadow] = {}

    def named(self, name: Hashable, bits: int) -> Shadow:
        if name not in self._shadows:
            self._shadows[name] = Shadow(self.variable("choice", bits), 1 << len(self._shadows))
        return self._shadows[name]


class _Choice(NamedTuple):
    name: _Name
    shadow: Shadow
    value: int
    promise: ValueAttributes
    #: For a pointer, the key of the object that is made for it.
    own: int = 0


def shadow_bytes(whole: Shadow | None, size: int) -> list[ShadowByte | None]:
    return [whole and ShadowByte(whole, place, size) for place in range(size)]


class TapedInputs(TrialInputs):
    def __init__(self, source: Function, literals: Literals, alg: Variables, tape: Tape) -> None:
        super().__init__(source, Assumptions(from_c=True), literals, Random(tape.seed), 0)
        self.has_whole_structs = True
        self.alg, self.tape, self._module = alg, tape, source.module
        #: The run keeps this up to date.
        self.visit: Visit | None = None
        #: Of the value that was chosen last.
        self.latest: Shadow | None = None
        #: Of the bytes of the objects on entry, by key and offset.
        self.shadows: dict[tuple[int, int], ShadowByte | None] = {}
        #: Of what external calls return and write.
        self.call_shadows: dict[Hashable, Shadow | None] = {}
        self.has_ended_list = False
        self._choices: list[_Choice] = []
        self._keys: dict[Hashable, int] = {}
        self._counts = Counter[Hashable]()

    def _next_name(self, type: Type) -> _Name:
        self._counts[self.visit] += 1
        return self.visit, self._counts[self.visit], type

    def number(self, type: IntType, default: int, promise: ValueAttributes = NO_VALUE_ATTRIBUTES) -> int:
        name = self._next_name(type)
        value = self.tape.values.get(name, default)
        assert isinstance(value, int)
        self.latest = self.alg.named(name, type.bits)
        self._choices.append(_Choice(name, self.latest, value, promise))
        return value

    def _lane(self, type: Type, promise: ValueAttributes, is_private: bool) -> Datum:
        self.latest = None
        if isinstance(type, PointerType):
            return self._taped_pointer(type, promise, is_private)
        default = super()._lane(type, promise, is_private) if self.tape.seed or not isinstance(type, IntType) else 0
        assert isinstance(default, int)
        return self.number(type, default, promise) if isinstance(type, IntType) else default

    def _taped_pointer(self, type: Type, promise: ValueAttributes, is_private: bool) -> Pointer:
        name, maker = self._next_name(type), self.visit and self.visit.instruction
        own = self._keys[name] = self.add_object(is_private=is_private)
        self._counts["objects", maker] += 1
        is_end = maker is not None and self._counts["objects", maker] > self.tape.new_objects and _may_be_null(promise)
        self.has_ended_list |= is_end
        target, pointer = self.tape.values.get(name, 0 if is_end else Target(name, 0)), Pointer(0)
        if isinstance(target, Target):
            owner = target.owner
            key = (self.symbol(self._module, owner) if isinstance(owner, str) else self._keys.get(owner)) or own
            key = own if is_private or self.objects[key].is_private else key
            found, self.unshared = self.objects[key], self.unshared | {own} if key == own else self.unshared - {key}
            found.size = max(found.size, target.offset) if found.may_grow else found.size
            pointer = Pointer(found.address + min(target.offset, found.size), key)
        self.latest = self.alg.named(name, self._layout.pointer_bits())
        self._choices.append(_Choice(name, self.latest, pointer.address, promise, own))
        return pointer

    def chosen_bytes(self, type: Type, promise: ValueAttributes = NO_VALUE_ATTRIBUTES) -> Data:
        return tuple(self.bytes_of(self._lane(type, promise, False), self._layout.store_size(type)))

    def fill(self, key: int, offset: int, size: int, type: Type | None, promise: ValueAttributes) -> None:
        contents = self.objects[key].contents
        missing = [at for at in range(offset, offset + size) if at not in contents]
        is_whole = isinstance(type, IntType | PointerType | FloatType) and len(missing) == size
        for start in [offset] if is_whole else missing[:_MOST_BYTES]:
            data = self.chosen_bytes(type, promise) if is_whole and type else self.chosen_bytes(I8)
            contents.update(enumerate(data, start))
            self.shadows.update(
                ((key, start + at), byte) for at, byte in enumerate(shadow_bytes(self.latest, len(data)))
            )
        contents.update((at, 0) for at in missing if at not in contents)

    def solved(self, goal: Shadow, path: Sequence[Shadow], budget: Budget) -> tuple[Tape | None, int]:
        """A tape near this one on which all the conditions hold, and the solver's work."""
        conditions, variables = _sliced(goal, path)
        choices = [each for each in self._choices if each.shadow.variables & variables]
        solver = self.alg.solver(produce_unsat_assumptions=True)
        solver.add(*conditions, *(condition for each in choices for condition in self._domain(each)))
        is_feasible = solver.check(budget=budget) is Answer.SAT
        return self._nearest(solver, choices, budget) if is_feasible else None, solver.work

    def changes_in(self, tape: Tape) -> Choices:
        """The numbers in which it differs from these inputs."""
        numbers = (each for each in self._choices if not each.own)
        return {each.name: tape.values[each.name] for each in numbers if tape.values[each.name] != each.value}

    def _nearest(self, solver: Solver, choices: Sequence[_Choice], budget: Budget) -> Tape:
        tape, wishes = self._read(solver, choices), [list(self._wishes(each)) for each in choices]
        for _ in range(_MOST_CHECKS):
            assumed = {each[0]: number for number, each in enumerate(wishes) if each}
            answer = solver.check(*assumed, budget=budget)
            if answer is not Answer.UNSAT:
                return self._read(solver, choices) if answer is Answer.SAT else tape
            # Numbers give way before pointers unless they must grow large, and later choices before earlier ones.
            failed = map(assumed.__getitem__, solver.failed_assumptions())
            wishes[max(failed, key=lambda at: (1.5 if choices[at].own else len(wishes[at]), at))].pop(0)
        return tape

    def _domain(self, choice: _Choice) -> Iterator[Term]:
        alg, term = self.alg, choice.shadow.term
        if choice.own:
            keys = [key for key, each in self.objects.items() if each.symbol and key > choice.own]
            key, offset = alg.udiv(term, alg.like(term, SPACING)), alg.and_(term, alg.like(term, SPACING - 1))
            is_older = alg.ult(alg.sub(key, alg.like(key, 1)), alg.like(key, choice.own))
            exists = alg.any(is_older, *(alg.equals(key, each) for each in keys))
            is_inside = alg.all(exists, alg.ult(offset, alg.like(term, _FARTHEST)))
            yield alg.any(is_inside, alg.equals(term, 0)) if _may_be_null(choice.promise) else is_inside
        elif choice.promise.ranges:
            yield alg.not_(choice.promise.broken(alg, IntType(alg.bits(term)), term))

    def _wishes(self, choice: _Choice) -> Iterator[Term]:
        """From the strongest to the weakest."""
        alg, term = self.alg, choice.shadow.term
        yield alg.equals(term, choice.value)
        if choice.own:
            yield alg.any(alg.equals(term, 0), alg.equals(term, choice.own * SPACING))
            yield alg.equals(alg.and_(term, alg.like(term, SPACING - 1)), 0)
            yield alg.equals(alg.and_(term, alg.like(term, SPACING - 1 & ~0x70)), 0)
            yield alg.equals(alg.and_(term, alg.like(term, 7)), 0)
        elif alg.bits(term) == 8:
            yield alg.ult(term, alg.like(term, _SMALL_NUMBERS[0]))
            yield alg.ult(alg.sub(term, alg.like(term, ord(" "))), alg.like(term, ord("~") - ord(" ")))
        elif alg.bits(term) > 8:
            yield from (alg.ult(term, alg.like(term, each)) for each in _SMALL_NUMBERS[:-1])
            yield alg.ult(alg.add(term, alg.like(term, 1)), alg.like(term, _SMALL_NUMBERS[-1]))

    def _read(self, solver: Solver, solved: Sequence[_Choice]) -> Tape:
        owners: dict[int, Hashable] = {key: name for names in (self._keys, self.symbols) for name, key in names.items()}
        values = {each.name: each.value for each in self._choices if not each.own} | dict(self.tape.values)
        for choice in solved:
            value = solver.value(choice.shadow.term)
            key, offset = divmod(value, SPACING)
            values[choice.name] = Target(owners.get(key), offset) if choice.own and value else value
        return self.tape._replace(values=values, last_event=None)


def _may_be_null(promise: ValueAttributes) -> bool:
    return not promise.nonnull and not promise.dereferenceable


def _sliced(goal: Shadow, path: Sequence[Shadow]) -> tuple[list[Term], int]:
    """The goal and the conditions that are linked to it by their variables, and all those variables."""
    variables, known = goal.variables, 0
    while variables != known:
        known = variables
        for each in path:
            variables |= each.variables if each.variables & variables else 0
    return [goal.term, *(each.term for each in path if each.variables & variables)], variables
