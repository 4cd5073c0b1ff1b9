"""Symbolic execution of single instructions, as a machine runs them: the table, memory, and external calls."""

from collections import Counter
from collections.abc import Hashable, Iterable

from burnish.analysis.faults import outputs
from burnish.analysis.faults.calls import copied_bytes
from burnish.analysis.faults.context import SharedContext, Words
from burnish.analysis.faults.hardened import counts_corrections, is_alarm, is_copied_load
from burnish.analysis.faults.memory import Clobber, SymbolicAccess, SymbolicMemory
from burnish.analysis.faults.model import lane_offsets, machine_operation
from burnish.analysis.faults.runs import Faults, OutputPoint, PathState, SymbolicRun
from burnish.errors import Unsupported
from burnish.ir.clone import may_return_twice
from burnish.ir.model import Instruction
from burnish.ir.redundancy import barrier_input, is_fence
from burnish.ir.types import VOID, FloatType, IntType, PointerType, Type
from burnish.ir.values import Constant, InlineAsm, Value
from burnish.semantics.effects import call_attributes, effects_of
from burnish.semantics.formats import Float
from burnish.semantics.integers import compare
from burnish.semantics.libcall_types import Extent
from burnish.semantics.operations import intrinsic_name, operands_of
from burnish.semantics.table import Lane, Lanes, Operation, lane_types
from burnish.smt.solver import Term

_NEAR_POINTERS = ("bitcast", "ptrtoint", "ptrtoaddr", "inttoptr")


class Stepper:
    """Only a golden run has poison, and only in scalars: it serves to rule out inputs such as oversized shifts."""

    def __init__(self, context: SharedContext, faults: Faults | None) -> None:
        self._context, self._alg, self._faults = context, context.alg, faults
        self.run = SymbolicRun(SymbolicMemory(context, faults.prior_error if faults else None))
        self._allocations: Counter[Instruction] = Counter()

    def lanes(self, words: Iterable[Term]) -> Lanes[Term, Term]:
        return tuple(Lane(word, self._alg.false) for word in words)

    def operand(self, user: Instruction, value: Value, state: PathState) -> Lanes[Term, Term]:
        return self.lanes(self._context.constant(value, user)) if isinstance(value, Constant) else state.values[value]

    def used(self, state: PathState, lanes: Lanes[Term, Term]) -> Words:
        """The words of a value that must not be poison."""
        self._trap(state, self._alg.any(*(lane.poison for lane in lanes)))
        return tuple(lane.value for lane in lanes)

    def output(self, state: PathState, lanes: Lanes[Term, Term], type: Type) -> Words:
        """The words of a value that is stored, passed or returned. To hardened code all NaNs are equal."""
        alg, words = self._alg, list(self.used(state, lanes))
        for at, lane in enumerate(lane_types(type) if self._context.is_hardened else ()):
            if isinstance(lane, FloatType):
                words[at] = alg.ite(Float(alg, lane, words[at]).is_nan, alg.like(words[at], -1), words[at])
        return tuple(words)

    def exposed(self, instruction: Instruction, lanes: Lanes[Term, Term]) -> Lanes[Term, Term]:
        """A result, after the flips that may hit it."""
        if self._faults is None or self._faults.flips.site is not instruction:
            return lanes
        mask, low, words = self._faults.flips.next_mask(), 0, []
        for lane, type in zip(lanes, lane_types(instruction.type), strict=True):
            bits = self._alg.bits(lane.value)
            part = self._alg.extract(mask, low, bits)
            words.append(self._context.flipped(lane.value, part, isinstance(type, PointerType)))
            low += bits
        return self.lanes(words)

    def observe(self, state: PathState, kind: Hashable, words: Words = (), critical: Words = ()) -> None:
        observation = OutputPoint(state.path, state.epoch, kind, len(self.run.memory.log), words, critical)
        self.run.observations.append(observation)
        if self._faults:
            outputs.compare(self._alg, self._faults.golden, self.run, observation)

    def step(self, instruction: Instruction, state: PathState) -> Lanes[Term, Term] | None:
        """The result; None if the run ends here."""
        if instruction.opcode == "phi":
            return state.values[instruction]
        if op := machine_operation(instruction):
            operands = tuple(self.operand(instruction, value, state) for value in operands_of(instruction))
            return self._compute(op, operands, state)
        if instruction.opcode == "call":
            words = self._call(instruction, state)
            return None if words is None else self.lanes(words)
        return self.lanes(self._other(instruction, state))

    def _trap(self, state: PathState, condition: Term) -> None:
        if condition != self._alg.false:
            self.run.traps.append(self._alg.all(state.path.condition, condition))

    def _words(self, user: Instruction, values: Iterable[Value], state: PathState) -> list[Words]:
        return [tuple(lane.value for lane in self.operand(user, value, state)) for value in values]

    def _compute(self, op: Operation, operands: tuple[Lanes[Term, Term], ...], state: PathState) -> Lanes[Term, Term]:
        alg = self._alg
        inputs = [lane.value for lanes in operands for lane in lanes]
        if op.name == "select" and isinstance(op.type, PointerType):
            return self.lanes([self._context.choose(alg.to_condition(inputs[0]), *inputs[1:])])
        result = self._context.compute(op, tuple(self.lanes(lane.value for lane in lanes) for lanes in operands))
        self._trap(state, result.undefined)
        words = []
        for at, (value, poison) in enumerate(result.lanes):
            anything = value if poison == alg.false else alg.opaque(f"{op} {at}", alg.bits(value), *inputs)
            words.append(alg.ite(poison, anything, value))
        if self._faults or not isinstance(op.type, IntType):
            return self.lanes(words)
        return (Lane(words[0], self._context.compute(op, operands).lanes[0].poison),)

    def _other(self, instruction: Instruction, state: PathState) -> Words:
        alg, context, opcode = self._alg, self._context, instruction.opcode
        operands = self._words(instruction, instruction.operands, state)
        if opcode == "freeze":
            return operands[0]
        if opcode == "getelementptr":
            return (context.element(instruction, operands),)
        if opcode == "alloca":
            self._allocations[instruction] += 1
            return (context.local(instruction, self._allocations[instruction]),)
        if opcode in ("load", "store"):
            return self._access(instruction, operands, state)
        if opcode == "icmp":
            pairs = zip(*operands, strict=True)
            return tuple(alg.from_condition(compare(alg, instruction.predicate, *self._ranks(*p))) for p in pairs)
        if opcode in _NEAR_POINTERS:
            return tuple(map(alg.resize, operands[0], context.widths(instruction.type)))
        raise Unsupported(f"`{opcode}`")

    def _ranks(self, a: Term, b: Term) -> tuple[Term, Term]:
        """Two addresses, or what compares as they do: constant offsets within one object, which cannot wrap."""
        alg, first, second = self._alg, self._context.location(a), self._context.location(b)
        if first.object is not second.object or first.object.size is None:
            return a, b
        end = alg.like(a, first.object.size + 1)
        are_inside = alg.all(alg.ult(first.offset, end), alg.ult(second.offset, end))
        return (first.offset, second.offset) if are_inside == alg.true else (a, b)

    def _access(self, instruction: Instruction, operands: list[Words], state: PathState) -> Words:
        (address,) = operands[-1]
        is_load = instruction.opcode == "load"
        value = instruction if is_load else instruction.operands[0]
        stored = () if is_load else self.output(state, self.operand(instruction, value, state), value.type)
        if counts_corrections(instruction):
            return self._context.unknown("count", instruction.type) if is_load else ()
        is_ordered = effects_of(instruction).ordered and not is_copied_load(instruction)
        if is_ordered and not self._context.location(address).object.is_private:
            return self._external((instruction.opcode, value.type), instruction.type, state, stored, (address,))
        type = value.type
        lanes = zip(lane_offsets(self._context.layout, type), self._context.widths(type), strict=True)
        accesses = [self._part(state, address, offset, (bits + 7) // 8, instruction.align) for offset, bits in lanes]
        if is_load:
            return tuple(map(self._alg.resize, map(self.run.memory.load, accesses), self._context.widths(type)))
        for access, word in zip(accesses, stored, strict=True):
            self._store(access, word, state)
        return ()

    def _part(self, state: PathState, address: Term, offset: int, size: int, align: int) -> SymbolicAccess:
        location = self._context.location(self._context.moved(address, self._alg.like(address, offset)))
        return SymbolicAccess(
            state.path, state.epoch, location, size, min(align, offset & -offset) if offset else align
        )

    def _store(self, access: SymbolicAccess, word: Term, state: PathState) -> None:
        if access.location.object.is_constant:
            self._trap(state, self._alg.true)
        self.run.memory.store(access, word)

    def _call(self, call: Instruction, state: PathState) -> Words | None:
        if is_alarm(call):
            self.run.alarms.append(state.path.condition)
            return None
        if (original := barrier_input(call)) is not None:
            return self._words(call, [original], state)[0]
        if is_fence(call):
            return ()
        if may_return_twice(call):
            raise Unsupported("calls that return twice")
        if name := intrinsic_name(call):
            return self._intrinsic(name, call, state)
        is_own = self._context.calls.targets(call)
        return self._unfollowed(call, state) if is_own else self._external_call(call, state)

    def _unfollowed(self, call: Instruction, state: PathState) -> Words | None:
        """Code of the program's own that is not followed. It may do anything with any difference that it is given."""
        path = state.path
        result = self._external_call(call, state)
        self._alg.approximated.add("calls")
        self.run.wrong_calls.append(self._alg.all(path.condition, self.run.disturbed(self._alg)))
        return result

    def _external_call(self, call: Instruction, state: PathState) -> Words | None:
        effects, callee = effects_of(call), call.operands[0]
        sizes = [access.size for access in effects.reads + effects.writes if not isinstance(access.size, Extent)]
        is_direct = call.callee is not None or isinstance(callee, InlineAsm)
        words: list[Term] = []
        critical = [] if is_direct else list(self._words(call, [callee], state)[0])
        for argument in call.arguments:
            passed = self.output(state, self.operand(call, argument, state), argument.type)
            for word, type in zip(passed, lane_types(argument.type), strict=True):
                (critical if isinstance(type, PointerType) or argument in sizes else words).append(word)
        shape = tuple((argument.type, argument in sizes) for argument in call.arguments)
        result = self._external((callee if is_direct else None, shape), call.type, state, tuple(words), tuple(critical))
        if effects.may_not_return:
            returns = self._alg.to_condition(self._alg.opaque("returns", 1, state.epoch))
            state.path = state.path.given(self._alg, returns)
        return None if "noreturn" in call_attributes(call) else result

    def _external(self, kind: Hashable, type: Type, state: PathState, words: Words, critical: Words) -> Words:
        """External code answers as in the golden run until it sees a difference, and then in any way."""
        alg = self._alg
        self.observe(state, kind, words, critical)
        disturbed = self.run.disturbed(alg)
        state.epoch = alg.add(state.epoch, alg.like(state.epoch, 1))
        self.run.memory.log.append(Clobber(state.path, state.epoch, disturbed))
        widths = enumerate(() if type is VOID else self._context.widths(type))
        return tuple(
            alg.opaque(f"answer {at}", bits, state.epoch, alg.from_condition(disturbed)) for at, bits in widths
        )

    def _intrinsic(self, name: str, call: Instruction, state: PathState) -> Words | None:
        alg = self._alg
        if name == "experimental.noalias.scope.decl":
            return ()
        arguments = sum(self._words(call, call.arguments, state), ())
        if name in ("trap", "ubsantrap"):
            self._trap(state, alg.true)
            return None
        if name == "assume":
            self._trap(state, alg.equals(arguments[0], 0))
        elif name in ("lifetime.start", "lifetime.end"):
            object = self._context.location(arguments[-1]).object
            self.run.memory.log.append(Clobber(state.path, alg.like(state.epoch, -1), alg.false, object))
        elif (size := copied_bytes(call)) is not None:
            self._copy(call, arguments[0], arguments[1], size, state)
        elif name in ("memcpy", "memmove", "memset"):
            return self._unfollowed(call, state)
        elif name == "expect":
            return arguments[:1]
        elif effects_of(call).is_read_only and not effects_of(call).reads_memory and arguments:
            widths = enumerate(() if call.type is VOID else self._context.widths(call.type))
            return tuple(alg.approximate(f"{call.callee} {at}", alg.const(0, bits), *arguments) for at, bits in widths)
        else:
            raise Unsupported(f"`llvm.{name}`")
        return ()

    def _copy(self, call: Instruction, target: Term, source: Term, size: int, state: PathState) -> None:
        """In words of up to four bytes, as the alignment allows."""
        assert call.site is not None
        fills = intrinsic_name(call) == "memset"
        pointers = call.site.arguments[: 1 if fills else 2]
        unit = min(4, size & -size or 1, *(int(attributes.get("align", 1)) for attributes in pointers))
        offsets = range(0, size, unit)
        if fills:
            words = [self._alg.concat(*[source] * unit)] * len(offsets)
        else:
            words = [self.run.memory.load(self._part(state, source, offset, unit, unit)) for offset in offsets]
        for offset, word in zip(offsets, words, strict=True):
            self._store(self._part(state, target, offset, unit, unit), word, state)
