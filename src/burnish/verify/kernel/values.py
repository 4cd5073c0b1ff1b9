"""Symbolic execution of the instructions that only compute. What differs between the sides is left to subclasses."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import combinations

from burnish.errors import Unsupported
from burnish.ir.cfg import Loop
from burnish.ir.model import FAST_MATH, Instruction
from burnish.ir.module import Module
from burnish.ir.types import PTR, ArrayType, FloatType, StructType, Type, VectorType, is_pointer
from burnish.ir.values import Constant, ConstExpr, ConstFloat, ConstInt, Poison, Symbol, Undef, Value, Zero, members_of
from burnish.semantics.floating import fast_math
from burnish.semantics.integers import compare
from burnish.semantics.operations import apply, intrinsic_name, mixes_lanes, operands_of, operation_of
from burnish.semantics.table import Lane, Operation
from burnish.semantics.value_attributes import NO_VALUE_ATTRIBUTES, ValueAttributes, value_attributes_of
from burnish.smt.bdd import Cond
from burnish.verify.kernel.codec import scalar_types
from burnish.verify.kernel.facts import Effort
from burnish.verify.kernel.memory import FIRST_HEAP, NOTHING, OBJECT_BITS, Place
from burnish.verify.kernel.run import Choice, Goal, Obligation, Run, Side, State, Values
from burnish.verify.kernel.terms.comparisons import Terms
from burnish.verify.kernel.terms.graph import linear_form
from burnish.verify.kernel.terms.nodes import Cell, Cells, Node, parts_of
from burnish.verify.kernel.ties import has_independent_lanes, observes_lanes
from burnish.verify.kernel.undef import Use

_READ_ADDRESS = ("ptrtoint", "ptrtoaddr", "icmp")
_ON_POINTERS = (*_READ_ADDRESS, "getelementptr", "inttoptr", "bitcast", "addrspacecast", "ptrmask")
#: These move lanes without combining them. The first kind has an operand that picks among the others.
_PICKERS = {"select": 0, "extractelement": 1, "insertelement": 2}
_MOVERS = ("shufflevector", "extractvalue", "insertvalue")

Lookup = Callable[[Value], Cells | None]


def _nodes(terms: Terms, cells: Cells) -> list[Node]:
    return [part for value, poison in cells for part in (*parts_of(value), terms.from_condition(poison))]


class ValueExecutor(ABC):
    is_source: bool

    def __init__(self, run: Run, side: Side) -> None:
        self.run, self.side, self.context, self.certificate = run, side, run.context, run.certificate
        self.facts, self.terms, self.undef = run.facts, self.context.terms, self.context.undef
        self.objects, self.memories = self.context.objects, self.context.memories
        self.state = self.context.entry_state(side)
        self.values: Values = {}
        #: The instruction that is running, and the loop whose treatment was begun last.
        self.at: Instruction | None = None
        self.latest: Loop | None = None
        #: The iteration that is running. Choices of different iterations are unrelated.
        self.scope = 0
        #: While set, instructions are only evaluated: they neither assume nor require anything.
        self.is_peeking = False
        self._measured: list[Node] = []
        #: Where each copy of each shared choice has been made.
        self._copies: dict[Hashable, dict[int, Cond]] = defaultdict(dict)

    @abstractmethod
    def require(self, condition: Cond, otherwise: str) -> None:
        """It is undefined behaviour unless `condition` holds. The source assumes it, and the target must prove it."""

    @abstractmethod
    def require_one_value(self, value: Node) -> None:
        """It is undefined behaviour if readings of undef can change `value`."""

    @abstractmethod
    def note_dereferenceable(self, guard: Cond, place: Place) -> None:
        """It is undefined behaviour unless the place can be read."""

    @abstractmethod
    def takes_reading(self, readings: Iterable[Node], is_needed: bool) -> bool:
        """Whether to read an operand again, which shares a varying leaf with another."""

    @abstractmethod
    def fixes_undef(self, cell: Cell, varies: bool) -> bool:
        """Whether `freeze` of a varying value makes a choice. In the target, the whole set may stand for it instead."""

    def settle(self, value: Node) -> Node:
        """The term by which a value that was just computed is known from now on."""
        return value

    def owe(
        self,
        goals: Callable[[], Iterable[Goal]],
        failure: str,
        leaves: int,
        is_structural: bool = False,
        invariant: tuple[Loop, Hashable] | None = None,
    ) -> None:
        self.run.obligations.append(Obligation(goals, failure, self.at, leaves, self.latest, is_structural, invariant))

    def owe_that(self, guard: Cond, goal: Cond, failure: str, is_structural: bool = False) -> None:
        if not goal.always:
            self.owe(lambda: [(guard, goal)], failure, goal.leaves or guard.leaves, is_structural=is_structural)

    def lemma(self, guard: Cond, term: Node, proposed: Node) -> Node:
        """`proposed`, if it is proved equal to `term`."""
        if proposed is term or (proposed.bits, proposed.kind == "pointer") != (term.bits, term.kind == "pointer"):
            return term
        if term.bits == 1:
            return self.terms.from_condition(self.equivalent(guard, *map(self.terms.to_condition, (term, proposed))))
        arms = ((guard & test, arm) for test, arm in self.terms.arms(proposed)) if term.kind == "sum" else None
        if arms and all(self.terms.given(term, where) is arm for where, arm in arms):
            return proposed
        pairs = zip(*(parts_of(self.terms.given(each, guard)) for each in (term, proposed)), strict=True)
        return proposed if self.run.proves(((guard, self.terms.eq(*pair)) for pair in pairs), Effort.UNFOLD) else term

    def equivalent(self, guard: Cond, test: Cond, proposed: Cond) -> Cond:
        goals = (guard & proposed, test), (guard & ~proposed, ~test)
        return proposed if proposed is test or self.run.proves(goals, Effort.UNFOLD) else test

    def start(self) -> None:
        self.terms.choose, self.context.codec.evaluate = self.choose, self.constant
        for argument, cells in zip(self.side.function.arguments, self.context.arguments, strict=True):
            self.values[argument] = self.constrained(value_attributes_of(argument.attributes), argument.type, cells)

    def get(self, value: Value) -> Cells:
        if value not in self.values:
            assert isinstance(value, Constant), value
            scalar_types(value.type)
            self.values[value] = self.constant(self.side.function.module, value)
        cells, guard = self.values[value], self.state.guard
        return tuple(
            Lane(self.terms.given(data, guard), self.facts.simplified(guard, poison)) for data, poison in cells
        )

    def use(self, value: Value) -> Cells:
        """An operand. For the exists-forall query, each use is a reading of its own."""
        cells = self.get(value)
        lanes = [leaves for cell in cells if (leaves := self.undef.leaves_in([cell]))] if self.is_source else []
        if len(lanes) > 1 and self.at and observes_lanes(self.at) and not has_independent_lanes(value):
            self.run.observed.append(lanes)
        if not self.certificate.quantifies:
            return cells
        operand = self.at.operands.index(value) if self.at and value in self.at.operands else 0
        shared = self._use(operand) if self.kin(cells) else None
        return tuple(self.undef.used(cell, shared or self._use(operand)) for cell in cells)

    def _use(self, operand: int, is_frozen: bool = False) -> Use:
        return Use(self.run.visit("use"), self.is_source, self.at, operand, is_frozen)

    def defined(self, cell: Cell, what: str) -> Node:
        """A lane that must be neither poison nor undef."""
        self.require(~cell.poison, f"{what} may be poison")
        if self.undef.leaves(cell.value) and not self.is_peeking:
            self.require_one_value(cell.value)
            if self.certificate.quantifies:
                bits = (parts_of(each.value)[-1] for each in (cell, self.undef.used(cell, self._use(-1))))
                self.require(self.terms.eq(*bits), f"{what} may be undef")
        return cell.value

    def constant(self, module: Module, constant: Constant) -> Cells:
        terms, type = self.terms, constant.type
        if isinstance(type, ArrayType | StructType | VectorType) and (members := members_of(constant)) is not None:
            lanes = enumerate(cell for member in members for cell in self.constant(module, member))
            return tuple(self.undef.in_lane(cell, at, keeps_ties=False) for at, cell in lanes)
        match constant:
            case ConstInt():
                return (Lane(terms.const(constant.value, constant.type.bits), terms.false),)
            case ConstFloat():
                return (Lane(terms.const(constant.bits, constant.type.bits), terms.false),)
            case Symbol():
                return (Lane(self.objects.symbol(module, constant.name), terms.false),)
            case Zero() if is_pointer(type):
                return (Lane(self.objects.null_of(type), terms.false),)
            case Undef() | Poison():
                [lane], is_poison = scalar_types(type), isinstance(constant, Poison)
                bits = self.objects.bits if is_pointer(lane) else self.objects.layout.bits(lane)
                data = terms.const(0, bits) if is_poison else self.undef.constant(bits)
                return (
                    Lane(
                        terms.pointer(self.memories.nothing, data) if is_pointer(lane) else data, terms.truth(is_poison)
                    ),
                )
            case ConstExpr() if not constant.detail or type is PTR:
                stand_in = Instruction(constant.opcode, type, list(constant.operands), flags=constant.flags)
                stand_in.element_type, stand_in.block = constant.element_type, self.side.function.entry
                operands = [self.constant(module, operand) for operand in constant.operands]
                if (cells := self.compute(stand_in, operands)) is not None:
                    value, poison = cells[0]
                    return (Lane(self.objects.limited(value, constant.detail), poison),) if constant.detail else cells
        raise Unsupported(f"the constant {constant}")

    def compute(self, instruction: Instruction, operands: Sequence[Cells] | None = None) -> Cells | None:
        """The result of an instruction that only computes; None for any other."""
        operation, name = operation_of(instruction), intrinsic_name(instruction) or instruction.opcode
        is_on_pointers = name in _ON_POINTERS and any(
            is_pointer(v.type.scalar) for v in (instruction, *instruction.operands)
        )
        if operation is None and not is_on_pointers:
            return None
        scalar_types(instruction.type)
        operands = operands or [self.use(operand) for operand in operands_of(instruction)]
        if operation is not None:
            return self.operate(operation, operands)
        count = instruction.type.count if isinstance(instruction.type, VectorType) else 1
        lanes = zip(*(each * count if len(each) == 1 else each for each in self.apart(operands)), strict=True)
        return tuple(self._on_pointers(instruction, name, self.independent(inputs)) for inputs in lanes)

    def operate(self, operation: Operation, operands: Sequence[Cells]) -> Cells:
        if any(map(self.undef.leaves_in, operands)):
            operands = self._independent_operands(operation, list(operands))
        rounds = isinstance(operation.type.scalar, FloatType) or "rint" in operation.name
        self.terms.rounding_mode = self.rounding_mode if rounds else None
        cells, undefined = apply(self.terms, operation, operands)
        self.require(~undefined, "a division may be undefined")
        if operation.name not in ("shufflevector", "insertelement", "insertvalue"):
            return self.undef.whole(cells)
        stays = set(enumerate(operands[0]))
        return tuple(cell if (at, cell) in stays else self.undef.in_lane(cell, at) for at, cell in enumerate(cells))

    @property
    def rounding_mode(self) -> Node | None:
        """In C, a call that begins an epoch may have changed it. None is the default mode, which IR always has."""
        mode = self.region_of(self.state) if self.context.assumptions.from_c else None
        return mode if mode and mode.most else None

    def region_of(self, state: State) -> Node:
        """The synchronisation-free region: the last event, other than a `free`, that began an epoch."""

        def past_frees(epoch: Node) -> Node:
            freed = self.objects.freed
            return self.terms.each(freed[epoch][0], past_frees) if epoch in freed else epoch

        return self.terms.each(state.epoch, past_frees)

    def _independent_operands(self, operation: Operation, operands: list[Cells]) -> list[Cells]:
        if (name := operation.name) == "select" and len(operands[0]) == 1:
            # It takes one arm whole, so the two may share a reading.
            operands[1:] = (self.apart([arm], self.undef.leaves_in(operands[0]))[0] for arm in operands[1:])
        else:
            operands = self.apart(operands)
        if name in _MOVERS:
            return operands
        if name in _PICKERS:
            picker = operands[_PICKERS[name]]
            for at in (at for at in range(len(operands)) if at != _PICKERS[name]):
                arm = enumerate(operands[at])
                operands[at] = tuple(self._apart_from(picker[lane % len(picker)], cell) for lane, cell in arm)
            return operands
        if not mixes_lanes(operation):
            return list(zip(*map(self.independent, zip(*operands, strict=True)), strict=True))
        lanes = [cell for operand in operands for cell in operand]
        untied = [self.undef.leaves(cell.value) & ~self.undef.ties.tied for cell in lanes]
        if self.kin(lanes) and (self.is_source or not any(a & b for a, b in combinations(untied, 2))):
            return operands
        cells = iter(self.independent(lanes))
        return [tuple(next(cells) for _ in operand) for operand in operands]

    def kin(self, cells: Iterable[Cell]) -> int:
        return self.undef.ties.kin(self.undef.leaves_in(cells)) if self.undef.ties.tied else 0

    def apart(self, operands: Sequence[Cells], taken: int = 0) -> list[Cells]:
        """Operands with tied leaves as separate readings, of each other and of the leaves that are `taken`."""
        undef, result = self.undef, list(operands)

        def age(at: int) -> tuple[bool, int]:
            return bool(self.kin(result[at])), max((cell.value.number for cell in result[at]), default=0)

        for at in sorted(range(len(result)), key=age) if undef.ties.tied else ():
            own, kin = undef.leaves_in(result[at]), self.kin(result[at])
            undef.joined |= own | taken if own and taken and not self.is_source else 0
            if kin and (own | kin) & taken:
                reading = undef.reread_lanes(result[at], taken | undef.ties.kin(taken))
                result[at] = (
                    reading if self._takes(_nodes(self.terms, reading), _nodes(self.terms, result[at])) else result[at]
                )
            taken |= undef.leaves_in(result[at])
        return result

    def _takes(self, readings: Sequence[Node], values: Sequence[Node], matters: bool = True) -> bool:
        """Whether the values are read again. A reading of one that is well defined is the value itself."""
        pairs = {new: old for new, old in zip(readings, values, strict=True) if new is not old}
        is_needed = matters and not all(self.run.well_defined.holds(self.state.guard, each) for each in values)
        if is_taken := self.takes_reading(pairs, is_needed):
            self.run.well_defined.rereads.update(pairs)
        return is_taken

    def independent(self, cells: Sequence[Cell]) -> list[Cell]:
        """The operands of one lane, as separate readings. Their order does not matter."""
        result, earlier = list(cells), list[Node]()
        for at in sorted(range(len(cells)), key=lambda at: cells[at].value.number):
            if self.undef.leaves(cells[at].value):
                earlier.append(self._reread(cells[at].value, earlier))
                result[at] = Lane(earlier[-1], cells[at].poison)
        return result

    def _apart_from(self, picker: Cell, cell: Cell) -> Cell:
        """A lane that may be picked. Its poison counts only if it is."""
        if not self.undef.leaves(picker.value):
            return cell
        poison = self.terms.from_condition(
            cell.poison.given(~picker.poison) if not picker.poison.always else cell.poison
        )
        value, poison = (self._reread(part, [picker.value]) for part in (cell.value, poison))
        return Lane(value, self.terms.to_condition(poison))

    def _reread(self, value: Node, others: list[Node]) -> Node:
        own, taken = self.undef.leaves(value), 0
        for other in others:
            taken |= self.undef.leaves(other)
        if not own or not taken:
            return value
        self.undef.joined |= 0 if self.is_source else own | taken
        if not own & taken:
            return value
        reading = self.undef.reread(value, taken)
        matters = not all(self.run.well_defined.holds(self.state.guard, each) for each in others)
        return reading if self._takes(parts_of(reading), parts_of(value), matters) else value

    def _on_pointers(self, instruction: Instruction, name: str, cells: list[Cell]) -> Cell:
        terms, objects, inputs = self.terms, self.objects, [cell.value for cell in cells]
        given, type = operands_of(instruction)[0].type.scalar, instruction.type.scalar
        first, poison = inputs[0], terms.any(*(cell.poison for cell in cells))
        if name in _READ_ADDRESS and any(self.objects.is_limited(each.operands[1]) for each in inputs):
            raise Unsupported("the address of a pointer with inrange")
        match name:
            case "getelementptr":
                assert instruction.element_type is not None
                steps = objects.layout.steps(instruction.element_type, instruction.operands[1:])
                value, wraps = objects.element(
                    instruction.flags, first, list(zip(steps, inputs[1:], strict=True)), type
                )
                return Lane(value, poison | wraps)
            case "icmp":
                if given is PTR:
                    self._assume_apart(instruction, *inputs)
                operation = Operation("icmp", type, (), instruction.flags, instruction.predicate)
                return apply(terms, operation, [(Lane(objects.number(each, given), poison),) for each in inputs]).lanes[
                    0
                ]
            case "inttoptr":
                number = terms.resize(first, objects.layout.bits(type))
                return Lane(objects.pointer(objects.owner(number, self.state.last, type), number, type), poison)
            case "ptrmask":
                return Lane(
                    objects.pointer(first.operands[0], terms.and_(objects.number(first, type), inputs[1]), type), poison
                )
            case "bitcast":
                return Lane(first, poison)
            case "addrspacecast":
                value, is_unsupported = objects.cast(first, given, type)
                return Lane(value, poison | is_unsupported)
        self.context.source_exposes |= name == "ptrtoint" and self.is_source
        if name == "ptrtoaddr" and not self.is_source and self.context.source_exposes:
            raise Unsupported("a ptrtoaddr that may stand for a ptrtoint")
        if given is PTR:
            self._assume_disjoint(first.operands[0])
        return Lane(terms.resize(objects.number(first, given), objects.layout.bits(type)), poison)

    def _assume_apart(self, comparison: Instruction, *pointers: Node) -> None:
        """Two objects that are alive do not overlap, if one of them is known to have its addresses to itself."""
        terms, objects = self.terms, self.objects
        (one, first), (other, second) = (pointer.operands for pointer in pointers)
        if self.is_peeking or one is other or not (self._is_unique(one) or self._is_unique(other)):
            return
        places = [Place.at(pointer, objects.size(1)) for pointer in pointers]
        valid = [terms.all(*objects.holds(place, self.state.epoch), self.is_alive(place.object)) for place in places]
        # The source may put an object whose address nothing else reveals away from any one address.
        unseen = [
            terms.all(*objects.holds(place, self.state.epoch)[:2])
            for place, each in zip(places, comparison.operands, strict=True)
            if each in self.side.frame.unseen
        ]
        self.facts.assume(
            self.state.guard, ~terms.all(terms.ne(one, other), terms.eq(first, second), *(unseen[:1] or valid))
        )

    def _assume_disjoint(self, object: Node) -> None:
        """The same of whole objects, whose addresses are taken as numbers."""
        terms, objects = self.terms, self.objects
        if self.is_peeking or object not in objects.named or object in self._measured or not self._is_unique(object):
            return
        for other in self._measured:
            a, b = (objects.named[each] for each in (object, other))
            gap = terms.sub(b.pointer.operands[1], a.pointer.operands[1])
            apart = terms.ule(objects.size(a.size), gap) & terms.ule(objects.size(b.size), terms.neg(gap))
            self.facts.assume(
                self.state.guard & self.is_alive(object) & self.is_alive(other),
                apart | terms.truth(not a.size * b.size),
            )
        self._measured.append(object)

    def _is_unique(self, object: Node) -> bool:
        named = self.objects.named.get(object)
        if named is None:
            return object.least >= FIRST_HEAP
        return named.is_unique and (named.variable is None or not self.context.has_noalias)

    def is_in_frame(self, object: Node) -> Cond:
        """Where it is seen to be one of this side's stack objects."""
        return self.terms.where(object, lambda each: self.terms.truth(each in self.side.frame.objects))

    def is_alive(self, object: Node) -> Cond:
        """That it is no stack object outside its lifetime. A pointer from elsewhere may point to one that escaped."""
        terms, state = self.terms, self.state

        def of(number: Node) -> Cond:
            if number.is_constant:
                return state.alive.get(number, terms.true)
            mortal = ((each, alive) for each, alive in state.alive.items() if each in state.escaped)
            return terms.all(*(alive | terms.ne(number, each) for each, alive in mortal if not alive.always))

        return terms.where(object, of) if state.alive else terms.true

    def respelled(self, instruction: Instruction, cells: Cells, lookup: Lookup) -> Cells:
        """Equal terms wherever it is not poison, so that `a[i - 1]` and `(a + i)[-1]` are one.

        sext (add nsw a, b) = sext a + sext b        zext nneg a = sext a        icmp samesign ult = icmp slt
        """
        terms, opcode = self.terms, instruction.opcode
        if instruction.type is not instruction.type.scalar or opcode not in ("icmp", "sext", "zext"):
            return cells
        [(exact, poison)], options = cells, list[Node | None]()
        if opcode != "icmp":
            signs = [opcode == "sext", *([True] if "nneg" in instruction.flags else [])]
            options = [self._widened(instruction, instruction.operands[0], sign, lookup) for sign in signs] + [exact]
        elif "samesign" in instruction.flags and instruction.predicate[0] == "u":
            left, right = map(lookup, instruction.operands)
            if left and right and left[0].value.kind != "pointer" and self._are_apart(left[0].value, right[0].value):
                signed = compare(terms, "s" + instruction.predicate[1:], left[0].value, right[0].value)
                options = [exact, terms.from_condition(signed)]
        if not options or self.certificate.quantifies:
            return cells
        guard = self.state.guard & ~poison
        spellings = [self._by_summands(guard, each) for each in dict.fromkeys(options) if each is not None]
        return (Lane(spellings[self.certificate.spelling(spellings, self.is_source)], poison),)

    def _are_apart(self, a: Node, b: Node) -> bool:
        return not self.undef.leaves(a) & b.leaves

    def _widened(self, cast: Instruction, value: Value, is_signed: bool, lookup: Lookup) -> Node | None:
        """Only within the cast's block, where an operand cannot have been computed again since it was used."""
        terms, flag = self.terms, "nsw" if is_signed else "nuw"
        if isinstance(value, Instruction) and value.block is cast.block and flag in value.flags:
            is_scaled = value.opcode in ("mul", "shl") and isinstance(value.operands[1], ConstInt)
            if is_scaled or value.opcode in ("add", "sub"):
                a, b = (self._widened(cast, operand, is_signed, lookup) for operand in value.operands)
                combine = {"add": terms.add, "sub": terms.sub, "mul": terms.mul, "shl": terms.shl}[value.opcode]
                return combine(a, b) if a and b and self._are_apart(a, b) else None
        cells = lookup(value)
        return terms.resize(cells[0].value, self.objects.layout.bits(cast.type), is_signed) if cells else None

    def _by_summands(self, guard: Cond, value: Node) -> Node:
        parts, constant = linear_form(value)
        total = self.terms.like(value, constant)
        for part, factor in parts.items():
            total = self.terms.scaled_sum(
                total, self.lemma(guard, part, self.certificate.equal_summand(guard, part)), factor
            )
        return total

    def freeze(self, instruction: Instruction) -> Cells:
        terms, cells = self.terms, []
        for cell in self.get(instruction.operands[0]):
            varying = [each for each in cell if not self.run.well_defined.holds(self.state.guard, each)]
            if varying and self.has_own_choices:
                cell = self.undef.used(cell, self._use(0, is_frozen=True))
            elif self.fixes_undef(cell, bool(varying)):
                reason = f"undef with {cell.poison.number}"
                cell = Lane(self._chosen(reason, cell.value, cell.value), terms.false)
            value, poison = cell
            if not poison.never:
                value = terms.ite(poison, self._chosen("freeze", value, parts_of(value)[-1]), value)
            cells.append(Lane(value, terms.false))
        return tuple(cells)

    def _chosen(self, reason: str, like: Node, varied: Node) -> Node:
        """Any value of the type of `like`. Frozen poison points to nothing."""
        if like.kind != "pointer":
            return self.choose(reason, like.bits, varied)
        object = self.memories.nothing if reason == "freeze" else self.choose(f"{reason} object", OBJECT_BITS, varied)
        object = self.terms.ite(self.terms.equals(object, 0), self.terms.like(object, NOTHING), object)
        return self.terms.pointer(object, self.choose(reason, self.objects.bits, varied))

    @property
    def has_own_choices(self) -> bool:
        """The solver may choose for the source only where it gains nothing by foreseeing a callee's answer."""
        return self.certificate.quantifies and (self.certificate.chooses_around_calls or not self.run.has_calls)

    def own_choice(self, reason: str, bits: int, varied: Node) -> Node:
        choice = self.terms.unknown(("choice", self.run.visit(reason)), bits)
        self.run.choices[choice] = Choice(reason, varied, self.is_source)
        return choice

    def choose(self, reason: str, bits: int, varied: Node) -> Node:
        """A choice that LLVM leaves open. The source may make the target's, but two of the target's never agree.

        So it goes by the term and not by its value, and each time that a path repeats it there is a new copy.
        """
        if self.has_own_choices:
            return self.own_choice(reason, bits, varied)
        key, context = (reason, self.scope, varied.number), self.context
        copy = 0 if self.is_source and key not in context.repeated_choices else self.unused_copy(key)
        context.has_choices = True
        context.repeated_choices.update([key] if copy else [])
        return self.terms.unknown(("choice", key, copy), bits)

    def unused_copy(self, choice: Hashable, preferred: Sequence[int] = ()) -> int:
        regions, guard, nowhere = self._copies[choice], self.state.guard, self.terms.false
        options = (*preferred, *range(len(regions) + 1))
        copy = next(each for each in options if not regions.get(each, nowhere).meets(guard))
        regions[copy] = regions.get(copy, nowhere) | guard
        return copy

    def flagged(self, instruction: Instruction, cells: Cells) -> Cells:
        """The result of a phi or a call, under its fast-math flags."""
        if not instruction.flags & FAST_MATH:
            return cells
        typed = zip(scalar_types(instruction.type), cells, strict=True)
        return tuple(fast_math(self.terms, instruction.flags, type, cell) for type, cell in typed)

    def constrained(self, attributes: ValueAttributes, type: Type, cells: Cells) -> Cells:
        """A value under its attributes or metadata."""
        if attributes is NO_VALUE_ATTRIBUTES:
            return cells
        kept = []
        for lane, (value, poison) in zip(scalar_types(type), cells, strict=True):
            if attributes.excluded_classes and not isinstance(lane, FloatType):
                raise Unsupported(f"nofpclass on {type}")
            number = self.objects.number(value, lane)
            poison |= attributes.broken(self.terms, lane, number)
            if attributes.noundef:
                self.defined(Lane(value, poison), "a value that must be well defined")
                poison = self.terms.false
            if is_pointer(lane):
                self.require_dereferenceable(value, self.objects.size(attributes.dereferenceable))
                self.require_dereferenceable(
                    value, self.objects.size(attributes.dereferenceable_or_null), self.terms.equals(number, 0)
                )
            kept.append(Lane(value, poison))
        return tuple(kept)

    def require_dereferenceable(
        self, pointer: Node, size: Node, unless: Cond | None = None, writes: bool = False
    ) -> None:
        if size.most:
            terms, place = self.terms, Place.at(pointer, size)
            excused = terms.equals(size, 0) | (terms.false if unless is None else unless)
            for condition in self.objects.holds(place, self.state.epoch):
                self.require(excused | condition, "a pointer may be out of bounds, or its object freed")
            if self.run.pops_frames and not self.is_source:
                self.require(excused | self.is_alive(place.object), "an object may be used outside its lifetime")
            if not writes:
                self.note_dereferenceable(self.state.guard & ~excused, place)
