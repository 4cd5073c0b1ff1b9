"""The polyhedral model of a few consecutive iterations of a loop: trip counts and addresses, read as polynomials.

    for (j...) for (k = 0; k < p; k++) ... b[k * m + j]        b + 8 * (k * m + j + lane), for 0 <= k <= p - 1

`LANE` numbers the iterations, from one at which the loop's phis are parameters. So is all that outer loops compute.
A value equals its polynomial modulo 2 ** width, or is poison. No `nsw` is trusted: wherever an extension or a
comparison needs the number itself, the model notes an assumption, and a guard must establish all of them.
A size or pointer that each iteration loads from one place, as `m->columns`, is a parameter too: the guard loads it,
and sees to it that no store changes it.
"""

from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass

from burnish.analysis.polyhedral.body import Body, comparisons_on, conditions_on
from burnish.analysis.polyhedral.calls import Harmless, harmless, harmless_targets
from burnish.analysis.polyhedral.finiteness import Magnitudes, finiteness_test
from burnish.analysis.polyhedral.polynomial import ZERO, Polynomial
from burnish.errors import Unsupported
from burnish.ir.cfg import Loop
from burnish.ir.graph import reachable
from burnish.ir.model import Argument, Block, Instruction
from burnish.ir.types import DOUBLE, FLOAT, I1, I8, I16, I32, I64, PTR, VOID, IntType, Type
from burnish.ir.values import ConstExpr, ConstInt, Symbol, Value
from burnish.semantics.effects import ERRNO_SIZE, effects_of, errno_locator
from burnish.semantics.integers import NEGATED, SWAPPED
from burnish.semantics.libcalls import library_name
from burnish.semantics.operations import intrinsic_name

LANE = "k"
#: The parameter that stands for the address of `errno`.
ERRNO = "perrno"
WORD_BITS = 64
#: Sums of a few numbers below this cannot wrap round a word.
LARGEST = 1 << 60
DIVISIONS = ("udiv", "sdiv", "urem", "srem")

_STORED_TYPES = (I8, I16, I32, I64, FLOAT, DOUBLE, PTR)
_SQUARE_ROOTS: dict[Type, str] = {FLOAT: "sqrtf", DOUBLE: "sqrt"}
_HINTS = ("assume", "experimental.noalias.scope.decl")
#: Starts a symbol that stands for a phi while its step is sought.
_UNKNOWN = "x"
_DEEPEST = 60
_MOST_TERMS, _HIGHEST_DEGREE = 24, 5
#: Stands for the last iteration of a loop that is not counted. No address or bound may depend on its counter.
_ENDLESS = Polynomial.of(1 << 40)


@dataclass(frozen=True)
class Access:
    instruction: Instruction
    #: One pointer parameter plus an offset in bytes, or None if the address depends on data.
    address: Polynomial | None
    size: int
    #: A call that leaves even `errno` alone, so the guard need not ask the C library for that. The schedule keeps it
    #: in order with all stores, as it does any call that reads.
    only_reads: bool = False

    @property
    def writes(self) -> bool:
        return self.instruction.opcode != "load"

    @property
    def is_square_root(self) -> bool:
        """It sets `errno` to EDOM for a negative argument, and otherwise leaves it. So any two of them commute."""
        call = self.instruction
        is_unary = call.site is not None and [each.type for each in call.arguments] == [call.type]
        return is_unary and _SQUARE_ROOTS.get(call.type, "") == library_name(call)

    @property
    def block(self) -> Block:
        return self.instruction.block


@dataclass(frozen=True)
class Assumption:
    """For all values of the counters: `polynomial >= 0`, or with `nonzero` that it keeps to one side of 0."""

    polynomial: Polynomial
    nonzero: bool = False
    #: It is what lets the loop go on after a lane, so it need not hold in the last, unless the group is a prefix.
    between_lanes: bool = False


class Nest:
    """Raises Unsupported, with a phrase for the user, if an iteration does what the model cannot express."""

    def __init__(self, body: Body, unit_strides: Collection[str] = ()) -> None:
        """The parameters that `unit_strides` names are assumed to be 1."""
        self.unit_strides = unit_strides
        self.body, self.loop = body, body.loop
        self._cfg, self._module = body.cfg, body.cfg.function.module
        if (self._module.layout.pointer_bits(), self._module.layout.index_bits()) != (WORD_BITS, WORD_BITS):
            raise Unsupported("pointers that are not 64 bits wide")
        #: An integer stands for its zero extension.
        self.parameters: dict[str, Value] = {}
        self.assumptions: dict[Assumption, None] = {}
        self.counters = {inner: f"k{number}" for number, inner in enumerate(body.inner_loops)}
        self._known: dict[Value, Polynomial] = {}
        self._last: dict[Loop, Polynomial] = {}
        #: The latches of inner loops that lead back exactly when the counter is below its greatest value.
        self.counting_latches: set[Block] = set()
        self._depth = 0
        self._is_guess = False
        #: Variables that trail an induction variable, as `previous = i` does, with their values in the first lane.
        #: Until they have those, the guard fails, which peels the loop.
        self.wrap_around: dict[str, Polynomial] = {}
        #: The loads that are read as parameters, each with the one that stands for it in `parameters`.
        self.invariant_loads: dict[Instruction, Instruction] = {}
        #: The conditions on data that decide whether a prefix goes on, each with the value for which it does.
        self.votes: dict[Value, bool] = {}
        #: For each call through a pointer, that pointer's distances from the functions that it may be. One must be 0.
        self.callees: dict[Instruction, frozenset[Polynomial]] = {}
        #: Whether some call may read any memory.
        self.has_reading_call = False
        #: The branches and calls that may end the program unless these values are finite.
        self.assertions: dict[Instruction, list[Value]] = {}
        for block in body.blocks:
            if len(block.successors) == 2 and len(body.successors(block)) == 1:
                self._assume_branch(block, body.successors(block)[0])
        for inner in reversed(body.inner_loops):
            if any(self.counters[inner] in each.polynomial.counters for each in self.assumptions):
                self._last_iteration(inner)
        #: Under these, the first lane keeps to the body's edges. They need no load that `is_loaded_first` refuses.
        self.path_assumptions = list(self.assumptions)
        if not all(map(self.is_loaded_first, self.invariant_loads)):
            raise Unsupported("a size that a store may change")
        #: The loop's induction variables, as they are in each lane.
        self.inductions = {phi: found for phi in self.loop.header.phis if (found := self._try(phi, phi.block))}
        #: Its other phis, which carry values from lane to lane.
        self.carried = [phi for phi in self.loop.header.phis if phi not in self.inductions]
        for phi in self.inductions:
            if self.symbol(phi) in self.wrap_around:
                self._assume_wrapped(phi)
        #: The greatest value of each inner loop's counter. An early exit may keep it from getting there.
        self.last = {self.counters[inner]: self._last_iteration(inner) for inner in body.inner_loops}
        self._assume_branch(body.latch, self.loop.header)
        self.accesses = {item: access for item in body.instructions() if (access := self._access(item))}
        uncounted = {counter for counter, last in self.last.items() if last is _ENDLESS}
        if any(uncounted.intersection(each.polynomial.counters) for each in self.assumptions):
            raise Unsupported("an inner loop that is not counted")
        pointers = {name for distances in self.callees.values() for each in distances for name in each.symbols}
        if any(self.symbol(e) in pointers and self.may_follow_pointer_call(e) for e in self.invariant_loads.values()):
            raise Unsupported("a function pointer that is read after a call through one")

    def symbol(self, value: Value) -> str:
        """The name of a parameter. It depends only on where the value stands, so every reader agrees on it."""
        if isinstance(value, Instruction):
            place = f"{self._cfg.rank[value.block]}_{self._cfg.index[value]}"
        elif isinstance(value, Argument):
            place = f"a{self._cfg.function.arguments.index(value)}"
        elif isinstance(value, Symbol):
            place = f"g{value.name.encode(errors='surrogateescape').hex()}"
        else:
            raise Unsupported("an address or bound that is no ordinary value")
        name = ("p" if value.type is PTR else "n") + place
        self.parameters[name] = value
        return name

    def is_loaded_first(self, load: Instruction) -> bool:
        """Whether every iteration makes the load, before it can have written anything."""
        before = load.block.instructions[: self._cfg.index[load]]
        return load.block is self.loop.header and not any(effects_of(each).writes_memory for each in before)

    def may_follow_pointer_call(self, load: Instruction) -> bool:
        """Until the callee is known, it may never return, or may be what makes the place readable."""
        return any(self.body.may_follow(load, call) for call in self.callees)

    def iterations_left(self) -> Polynomial:
        """How many times the loop will go on, from the first lane. Only a guard on those iterations can confirm it."""
        latch = self.body.latch
        (test,) = comparisons_on(latch, self.loop.header)
        return _first_failure(*self._slack(test, latch, self.loop.header), LANE)

    def step(self, phi: Instruction, inner: Loop) -> Polynomial:
        """Of a phi in the header of an inner loop. It may add to the assumptions."""
        return self._read(phi).coefficient(self.counters[inner])

    def last_of(self, inner: Loop) -> Polynomial:
        return self.last[self.counters[inner]]

    def is_counted(self, inner: Loop) -> bool:
        return self.last_of(inner) is not _ENDLESS

    def early_exits(self, inner: Loop) -> list[Block]:
        """The blocks from which the loop may be left before its counter is at its greatest."""
        return [source for source, _ in self.body.exits(inner) if source not in self.counting_latches]

    def is_contiguous(self, access: Access) -> bool:
        """Whether each lane's bytes follow those of the lane before."""
        return self.direction(access) == 1

    def direction(self, access: Access) -> int:
        """1 if each lane's bytes follow those of the lane before, -1 if they precede them, and otherwise 0."""
        stride = access.address.coefficient(LANE).constant if access.address else None
        return {access.size: 1, -access.size: -1}.get(stride or 0, 0)

    def loads_feeding(self, values: Iterable[Value]) -> list[Instruction]:
        """All else that the values need can be computed again, ahead of their group, with the same result."""

        def inputs(value: Value) -> list[Value]:
            if not isinstance(value, Instruction) or not self.loop.defines(value) or value in self.inductions:
                return []
            if value.opcode == "freeze" or not (value.opcode == "load" or is_pure(value)):
                raise Unsupported("a condition that cannot be computed ahead")
            return [] if value.opcode == "load" else value.operands

        needed = reachable(values, inputs)
        return [item for item in self.accesses if item in needed]

    def _access(self, item: Instruction) -> Access | None:
        if item.type not in (*_STORED_TYPES, I1, VOID) or any(
            each.type.scalar is not each.type for each in item.operands
        ):
            raise Unsupported(f"a value of type {item.type}")
        effects = effects_of(item)
        if item.opcode in ("load", "store"):
            stored = item.type if item.opcode == "load" else item.operands[0].type
            if effects.ordered or stored not in _STORED_TYPES or item.operands[-1].type is not PTR:
                raise Unsupported("a volatile, atomic or unusual access")
            address = self._try(item.operands[-1], item.block)
            if address is not None:
                self._assume_between(-LARGEST, address - address.pointers, LARGEST)
            return Access(item, address, self._module.layout.store_size(stored))
        if effects.only_sets_errno and errno_locator(self._module):
            return Access(item, Polynomial.of(ERRNO), ERRNO_SIZE.value)
        if is_pure(item) or is_hint(item) or item.is_terminator or item.opcode in DIVISIONS:
            return None
        if item.site and not intrinsic_name(item) and (calls := self._harmless_calls(item)):
            sets_errno = any(each.sets_errno for each in calls)
            if places := sorted({place for each in calls for place in each.finite}):
                self.assertions[item] = [item.arguments[place] for place in places]
            if not sets_errno or errno_locator(self._module):
                self.has_reading_call = True
                return Access(item, Polynomial.of(ERRNO), ERRNO_SIZE.value, only_reads=not sets_errno)
        raise Unsupported(_described(item))

    def _harmless_calls(self, call: Instruction) -> list[Harmless]:
        """If it writes nothing but `errno`: the call, or those that it may be once the guard has seen its pointer."""
        if call.callee or call.opcode != "call" or not (targets := harmless_targets(call)):
            return [effects] if (effects := harmless(call)) else []
        targets = {symbol: each for symbol, each in targets.items() if self._can_bound(call, each.finite)}
        pointer = self._try(call.operands[0], call.block)
        if not targets or pointer is None or pointer != pointer.pointers or pointer.counters:
            return []
        self.callees[call] = frozenset(pointer - Polynomial.of(self.symbol(each)) for each in targets)
        return list(targets.values())

    def _can_bound(self, call: Instruction, places: Iterable[int]) -> bool:
        with suppress(Unsupported):
            for place in places:
                Magnitudes(self.body).exponent(call.arguments[place])
            return True
        return False

    def _try(self, value: Value, block: Block) -> Polynomial | None:
        with suppress(Unsupported):
            return self._at(value, block)
        return None

    def _at(self, value: Value, block: Block) -> Polynomial:
        """The value as `block` sees it. One that comes out of an inner loop is that of its last iteration."""
        polynomial = self._read(value)
        for inner in reversed(self.body.inner_loops):
            if block not in inner and self.counters[inner] in polynomial.counters:
                last = self._last_iteration(inner)
                if self.early_exits(inner):
                    raise Unsupported("a value that depends on an early exit")
                polynomial = _checked(polynomial.substituted(self.counters[inner], last))
        return polynomial

    def _read(self, value: Value) -> Polynomial:
        if value not in self._known:
            if value.type is not PTR and not (isinstance(value.type, IntType) and value.type.bits <= WORD_BITS):
                raise Unsupported("an address or bound that depends on data")
            if self._depth > _DEEPEST:
                raise Unsupported("too long a computation of an address or bound")
            self._depth += 1
            try:
                self._known[value] = _checked(self._derive(value))
            finally:
                self._depth -= 1
        return self._known[value]

    def _derive(self, value: Value) -> Polynomial:
        if isinstance(value, ConstInt):
            return Polynomial.of(value.signed)
        if isinstance(value, Instruction) and value.block in self.loop:
            block = value.block
            if value.opcode == "load":
                return self._invariant_load(value)
            return self._phi(value) if value.opcode == "phi" else self._operation(value, lambda v: self._at(v, block))
        if isinstance(value, Instruction | ConstExpr):
            with suppress(Unsupported):
                return self._operation(value, self._read)
        name = self.symbol(value)
        if name in self.unit_strides and value.type is not PTR:
            self._assume_between(1, Polynomial.of(name), 1)
            return Polynomial.of(1)
        return Polynomial.of(name)

    def _invariant_load(self, load: Instruction) -> Polynomial:
        """The guard may load only what the first lane is sure to."""
        body, pointer = self.body, load.operands[0]
        ends = all(inner.must_progress for inner in body.inner_loops) and not body.is_prefix
        twins = (each for each in body.instructions() if each.opcode == "load" and each.operands[0] is pointer)
        sure = (
            e for e in twins if self.is_loaded_first(e) or (ends and body.dominators.dominates(e.block, body.latch))
        )
        first = next((each for each in sure if each.type is load.type), None)
        if first is None or self.loop.defines(pointer):
            raise Unsupported("an address or bound that depends on data")
        self.invariant_loads[load] = first
        return Polynomial.of(self.symbol(first))

    def _operation(self, item: Instruction | ConstExpr, read: Callable[[Value], Polynomial]) -> Polynomial:
        operands = item.operands
        amount = operands[-1].value if operands and isinstance(operands[-1], ConstInt) else None
        match item.opcode:
            case "getelementptr" if item.element_type:
                address = read(operands[0])
                for step in self._module.layout.steps(item.element_type, operands[1:]):
                    index = read(step.index)
                    if step.index.type is not I64:
                        self._assume_fits(index, step.index, signed=True)
                    address += index * step.scale + step.offset
                return address
            case "add":
                return read(operands[0]) + read(operands[1])
            case "or" if "disjoint" in item.flags:
                return read(operands[0]) + read(operands[1])
            case "sub":
                return read(operands[0]) - read(operands[1])
            case "xor" if isinstance(operands[1], ConstInt) and operands[1].signed == -1:
                return -read(operands[0]) - 1
            case "mul":
                return read(operands[0]) * read(operands[1])
            case "shl" if amount is not None and amount < _width(item):
                return read(operands[0]) * (1 << amount)
            case "ashr" if amount is not None and amount < _width(item):
                if (quotient := read(operands[0]).exact_quotient(1 << amount)) is not None:
                    self._assume_fits(read(operands[0]), item, signed=True)
                    return quotient
            case "and" if amount in (0x7FFF_FFFF, 0xFFFF_FFFF):
                self._assume_between(0, read(operands[0]), amount)
                return read(operands[0])
            case "trunc":
                return read(operands[0])
            case "sext" | "zext" if operands[0].type is not I1:
                self._assume_fits(read(operands[0]), operands[0], signed=item.opcode == "sext")
                return read(operands[0])
        raise Unsupported("an address or bound that is not affine")

    def _phi(self, phi: Instruction) -> Polynomial:
        loop = self._cfg.loop_of[phi.block]
        if loop is self.loop and phi.block is loop.header:
            return self._induction(phi)
        is_header = phi.block is loop.header
        arrivals = self.body.arrivals(phi)
        values = {self._at(value, phi.block) for value, source in arrivals if not (is_header and source in loop)}
        if len(values) != 1:
            raise Unsupported("an address or bound that depends on a condition")
        return values.pop() + (self._step(phi, loop) * Polynomial.of(self.counters[loop]) if is_header else ZERO)

    def _induction(self, phi: Instruction) -> Polynomial:
        """A form is guessed, without regard to wrapping, and is then shown to hold in the next lane too."""
        unknown, lane, first = Polynomial.of(f"{_UNKNOWN}{self._depth}"), Polynomial.of(LANE), self.symbol(phi)
        loads = dict(self.invariant_loads)
        following = self._next(phi, self.loop, unknown, is_guess=True)
        self.invariant_loads = loads
        if not _has_unknown(following) and phi.type is not PTR:
            self.wrap_around[first] = following.substituted(LANE, -1)
            return Polynomial.of(first) + following.coefficient(LANE) * lane
        guess = Polynomial.of(first) + _as_step(following - unknown) * lane
        if self._next(phi, self.loop, guess) != guess.substituted(LANE, lane + 1):
            raise Unsupported("an address or bound that is not affine")
        return guess

    def _assume_wrapped(self, phi: Instruction) -> None:
        """What each lane hands on is the next lane's value."""
        latch = self.body.latch
        expected = self.inductions[phi].substituted(LANE, Polynomial.of(LANE) + 1)
        self._assume_between(0, self._at(phi.incoming(latch), latch) - expected, 0)

    def _step(self, phi: Instruction, loop: Loop) -> Polynomial:
        unknown = Polynomial.of(f"{_UNKNOWN}{self._depth}")
        return _as_step(self._next(phi, loop, unknown) - unknown)

    def _next(self, phi: Instruction, loop: Loop, value: Polynomial, is_guess: bool = False) -> Polynomial:
        """What the phi is in the next iteration, if it is `value` in this one. Nothing is remembered of that."""
        outer = self._known, self._last, self.counting_latches, self._is_guess
        self._known, self._last, self.counting_latches = {**self._known, phi: value}, dict(self._last), set(outer[2])
        self._is_guess |= is_guess
        try:
            return self._at(phi.incoming(loop.latches[0]), loop.latches[0])
        finally:
            self._known, self._last, self.counting_latches, self._is_guess = outer

    def _slack(self, test: Instruction, block: Block, target: Block) -> tuple[str, Polynomial]:
        """The predicate on the edge, and a number that is 0 for `eq`, not 0 for `ne`, and otherwise at least 0."""
        predicate = test.predicate if block.successors[0] is target else NEGATED[test.predicate]
        left, right = test.operands
        if predicate[1] == "g":
            predicate, left, right = SWAPPED[predicate], right, left
        low, high = self._at(left, block), self._at(right, block)
        if predicate in ("eq", "ne"):
            most = min((1 << _width(left)) - 1, LARGEST)
            self._assume_between(-most, high - low - (high - low).pointers, most)
            return predicate, high - low
        for side in (low, high):
            self._assume_fits(side, left, signed=predicate[0] == "s")
        return predicate, high - low - predicate.endswith("t")

    def _assume_branch(self, block: Block, target: Block) -> None:
        if not self.body.is_prefix:
            return self._assume_edge(block, target)
        for test in conditions_on(block, target):
            try:
                self._assume_test(test, block, target)
            except Unsupported:
                stays = block.successors[0] is target
                if self.votes.setdefault(test, stays) != stays:
                    raise
        return None

    def _assume_edge(self, block: Block, target: Block) -> None:
        for test in block.terminator.operands if block is self.body.latch else conditions_on(block, target):
            finite = finiteness_test(test)
            if finite and finite[1] == (block.successors[0] is target) and block is not self.body.latch:
                self.assertions.setdefault(block.terminator, []).append(finite[0])
            elif all(each in self.loop for each in block.successors) or block is self.body.latch:
                self._assume_test(test, block, target)
            else:
                try:
                    self._assume_test(test, block, target)
                except Unsupported:
                    raise Unsupported("an assertion that depends on data") from None

    def _assume_test(self, test: Value, block: Block, target: Block) -> None:
        if not isinstance(test, Instruction) or test.opcode != "icmp":
            raise Unsupported("a loop that is not counted")
        predicate, slack = self._slack(test, block, target)
        for each in (slack, -slack) if predicate == "eq" else (slack,):
            goes_on = block is self.body.latch or self.body.is_prefix
            self._assume(Assumption(each, nonzero=predicate == "ne", between_lanes=goes_on))

    def _last_iteration(self, inner: Loop) -> Polynomial:
        """By the first test, from the latch upward, that counts the iterations."""
        if inner in self._last:
            return self._last[inner]
        for block in self.body.dominators.ancestors(inner.latches[0]):
            staying = [each for each in block.successors if each in inner]
            is_exiting = self._cfg.loop_of[block] is inner and len(staying) < len(block.successors)
            for test in comparisons_on(block, staying[0]) if is_exiting else ():
                with suppress(Unsupported):
                    last = _first_failure(*self._slack(test, block, staying[0]), self.counters[inner])
                    self._assume(Assumption(last + 1 if self._is_skipped_when_empty(inner, last) else last))
                    self._last[inner] = last
                    if [test] == inner.latches[0].terminator.operands and block is inner.latches[0]:
                        self.counting_latches.add(block)
                    return self._last[inner]
        if not inner.must_progress:
            raise Unsupported("an inner loop that may never end")
        return self._last.setdefault(inner, _ENDLESS)

    def _is_skipped_when_empty(self, inner: Loop, last: Polynomial) -> bool:
        """Whether the loop is entered only on a test, which is not assumed, that `last` is not -1."""
        block, sources = inner.header, self._cfg.entries(inner)
        while len(sources) == 1 and len(sources[0].successors) == 1:
            block, sources = sources[0], self._cfg.predecessors[sources[0]]
        if len(sources) != 1 or sources[0] not in self.loop or len(self.body.successors(sources[0])) != 2:
            return False
        if self.body.dominators.dominates(inner.header, self.body.latch):
            return False
        for test in comparisons_on(sources[0], block):
            with suppress(Unsupported):
                predicate, slack = self._slack(test, sources[0], block)
                if slack in (last + 1, -last - 1) if predicate == "ne" else predicate != "eq" and slack == last:
                    return True
        return False

    def _assume_fits(self, polynomial: Polynomial, value: Value, signed: bool) -> None:
        size = 1 << (_width(value) - signed)
        self._assume_between(max(-size, -LARGEST) if signed else 0, polynomial, min(size - 1, LARGEST))

    def _assume_between(self, low: int, polynomial: Polynomial, high: int) -> None:
        self._assume(Assumption(polynomial - low))
        self._assume(Assumption(-polynomial + high))

    def _assume(self, assumption: Assumption) -> None:
        polynomial = assumption.polynomial
        if self._is_guess:
            return
        if _has_unknown(polynomial) or (polynomial.constant is not None and not _holds(assumption)):
            raise Unsupported("arithmetic that wraps round")
        self.assumptions[assumption] = None


def is_pure(item: Instruction) -> bool:
    """Its value depends on its operands alone, and it may run anywhere."""
    return effects_of(item).is_speculatable or intrinsic_name(item) in ELEMENTWISE


def is_hint(item: Instruction) -> bool:
    """It only promises something, and so may be left out."""
    return intrinsic_name(item) in _HINTS


#: Intrinsics that give the same bits in each element of a vector as they do on a scalar.
ELEMENTWISE = frozenset(
    ["fmuladd", "fma", "fabs", "sqrt", "copysign", "floor", "ceil", "minnum", "maxnum"]
    + ["smin", "smax", "umin", "umax", "abs", "fshl", "fshr"]
    + ["sadd.sat", "uadd.sat", "ssub.sat", "usub.sat"]
)


def _first_failure(predicate: str, slack: Polynomial, counter: str) -> Polynomial:
    step, first = slack.coefficient(counter).constant, slack.substituted(counter, 0)
    last = None
    if step and predicate == "ne":
        last = first.exact_quotient(-step)
    elif step and step < 0 and predicate != "eq":
        last = (first - first.offset).exact_quotient(-step)
        last = None if last is None else last + (first.offset // -step + 1)
    if last is None or last.pointers or any(last.coefficient(each).constant is None for each in last.counters):
        raise Unsupported("an inner loop that is not counted")
    return last


def _described(item: Instruction) -> str:
    name = intrinsic_name(item) or item.callee or "a function pointer"
    if item.opcode == "alloca" or name.startswith(("lifetime.", "stack")):
        return "an array or struct that is declared in it"
    return f"the call of {name}" if item.site else f"the instruction {item.opcode}"


def _as_step(step: Polynomial) -> Polynomial:
    if _has_unknown(step) or step.counters or step.pointers:
        raise Unsupported("an address or bound that is not affine")
    return step


def _holds(assumption: Assumption) -> bool:
    return assumption.polynomial.offset != 0 if assumption.nonzero else assumption.polynomial.offset >= 0


def _has_unknown(polynomial: Polynomial) -> bool:
    return any(symbol.startswith(_UNKNOWN) for symbol in polynomial.symbols)


def _width(value: Value) -> int:
    return value.type.bits if isinstance(value.type, IntType) else WORD_BITS


def _checked(polynomial: Polynomial) -> Polynomial:
    if not polynomial.is_affine or len(polynomial.terms) > _MOST_TERMS or len(polynomial.leading[0]) > _HIGHEST_DEGREE:
        raise Unsupported("an address or bound that is not affine")
    return polynomial
