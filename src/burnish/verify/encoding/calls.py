"""Calls of outside code, and volatile accesses.

A call that may write is an event. What it returns, writes and frees, and whether it comes back at all, are
uninterpreted functions of its place in the trace: as long as the two traces agree, both sides see the same. A call
that only reads is a function of its arguments and of memory.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce

from burnish.errors import Unsupported
from burnish.ir.clone import may_return_twice
from burnish.ir.model import Instruction
from burnish.ir.types import VOID, IntType, PointerType, Type
from burnish.ir.values import InlineAsm
from burnish.semantics.effects import call_attributes
from burnish.semantics.floating import REWRITE_FLAGS
from burnish.semantics.operations import intrinsic_name
from burnish.semantics.table import Lane
from burnish.smt.solver import Term
from burnish.verify.encoding import conduct
from burnish.verify.encoding.access import Memory
from burnish.verify.encoding.contracts import Contract, ParameterContract
from burnish.verify.encoding.known_functions import is_library_call
from burnish.verify.encoding.lifetimes import FreedOutside
from burnish.verify.encoding.memory import VERSION_BITS, Clobbered, Reach
from burnish.verify.encoding.pointers import BLOCK_BITS, FIRST_PRIVATE, Byte, Pointer
from burnish.verify.encoding.run import Call, Run
from burnish.verify.encoding.state import State
from burnish.verify.encoding.values import Symbolic, TermLanes

_LARGEST_COPY = 512
_NOTHING = Reach((), False, ())

#: Gives an uninterpreted fact about one call, from the fact's name and width.
Oracle = Callable[[str, int], Term]


def _keeps_its_place(call: Instruction) -> bool:
    callee = call.operands[0]
    has_effects = isinstance(callee, InlineAsm) and "sideeffect" in callee.flags
    return has_effects or not {"convergent", "strictfp"}.isdisjoint(call_attributes(call))


class OutsideCalls:
    def __init__(self, run: Run, memory: Memory) -> None:
        self._run, self._memory, self._world, self._alg = run, memory, run.world, run.alg

    def call(self, state: State, instruction: Instruction, arguments: list[Symbolic]) -> Symbolic:
        run = self._run
        callee = self._callee(state, instruction)
        name = callee if isinstance(callee, str) else None
        own = Contract.of_call(instruction, instruction.block.function.module.functions.get(name or ""))
        # Both sides must give a callee the same powers, so each takes the weakest promise made at any of its calls.
        contract = own | self._world.weakest_contracts.get(name, own)
        if not contract.writes and _keeps_its_place(instruction):
            self._alg.approximated.add("a call that writes nothing and yet may not be moved")
            contract = replace(contract, writes=frozenset(["inaccessiblemem"]))
        call = Call(instruction, state, callee, [], [], _NOTHING, _NOTHING, bool(contract.writes))
        pointers = self._pass(state, call, arguments)
        passed = [(pointer, contract.parameters[index]) for index, pointer in pointers]
        for pointer, parameter in passed:
            if parameter.captures or parameter.returns:
                self._memory.escape(state, pointer, surely=call.is_event and "provenance" in parameter.captures)
        conduct.check_call(run, state, own, [(pointer, own.parameters[index]) for index, pointer in pointers])
        call.state, call.earlier_faults = replace(state, values={}), len(run.faults)
        self._doubt_new_flags(state, instruction)
        call.reads = self._reach(state, contract.reads, [p for p, parameter in passed if parameter.reads])
        touched = [pointer for pointer, parameter in passed if parameter.reads or parameter.writes]
        call.touches = self._reach(state, contract.reads | contract.writes, touched)
        oracle = self._happen(state, contract, passed) if call.is_event else self._evaluate(call, contract, arguments)
        call.result = self._result(state, instruction.type, oracle)
        self._keep_counterexamples_real(call, own, contract, [pointer for pointer, _ in passed])
        self._leave_or_stop(state, call, own, contract, oracle)
        self._check_allocated_size(state, call)
        run.calls.append(call)
        run.step.call = call
        return self._returned_argument(call, own, arguments) or self._drawn_result(call, oracle)

    def volatile(self, state: State, instruction: Instruction, arguments: list[tuple[Type, TermLanes]]) -> TermLanes:
        """An access that is an event. What a volatile load gives is up to the outside."""
        run, name = self._run, f"volatile {instruction.opcode}"
        pointer = run.pointers.unpack(arguments[-1][1][0].value)
        block, is_write = pointer.block, instruction.opcode == "store"
        self._memory.check_volatile(state, pointer, arguments[0][0] if is_write else instruction.type, is_write)
        touched = Reach((block,), False, ()) if not is_write else _NOTHING
        call = Call(instruction, replace(state, values={}), name, arguments, [], _NOTHING, touched, True)
        call.earlier_faults = len(run.faults)
        # In ordinary memory a volatile load gives what is there, which a counterexample must not contradict.
        run.avoid(state, run.pointers.is_local(block) if not is_write else self._alg.false)
        oracle = self._oracle(state.events)
        call.result = self._result(state, instruction.type, oracle)
        state.events = self._alg.plus(state.events, 1)
        run.calls.append(call)
        run.step.call = call
        added = conduct.new_restraints(run) & {"nosync", "willreturn"}
        hidden = "inaccessiblemem" in self._world.source_contract.writes - run.contract.writes
        run.doubt(state, self._alg.truth(bool(added) or hidden), "an attribute that forbids volatile accesses")
        if is_write and "willreturn" not in self._world.source_contract.restraints:
            self._may_trap(state, self._alg.to_condition(oracle("trap", 1)))
        return call.result

    def _may_trap(self, state: State, traps: Term) -> None:
        """A volatile store need not come back: C programs crash on purpose with one. The interpreter's always does."""
        run, alg = self._run, self._alg
        run.avoid(state, traps)
        run.stops.append(replace(state, guard=alg.all(state.guard, traps), values={}))
        state.guard = alg.all(state.guard, alg.not_(traps))

    def _doubt_new_flags(self, state: State, call: Instruction) -> None:
        """Flags such as `afn` let a call give another result, and both sides are given the same."""
        if flags := call.flags & REWRITE_FLAGS:
            alike = [each for each in self._world.source.instructions() if each.site and each.callee == call.callee]
            is_new = not alike or any(flags - each.flags for each in alike)
            self._run.doubt(state, self._alg.truth(is_new), " ".join(sorted(flags)))

    def _callee(self, state: State, instruction: Instruction) -> str | Term:
        run, callee = self._run, instruction.operands[0]
        assert instruction.site is not None
        declared = instruction.block.function.module.functions.get(instruction.callee or "")
        if isinstance(callee, InlineAsm):
            self._alg.approximated.add("inline assembly")
            return str(callee)
        if declared is not None:
            if (
                declared.signature is not instruction.site.signature
                or declared.convention != instruction.site.convention
            ):
                self._alg.approximated.add(f"a call that does not fit the declaration of @{declared.name}")
            if declared.is_definition:
                run.opaque_callees.add(declared)
            return declared.name
        pointer = run.pointers.unpack(run.use_settled(state, 0, "the callee")[0].value)
        if not self._world.null_is_valid:
            run.fault(state, self._alg.equals(pointer.address, 0), "a call of null")
        if "callees" in instruction.metadata:
            module = instruction.block.function.module
            listed = map(module.parse_constant, module.metadata[instruction.metadata["callees"]].items)
            addresses = (run.pointers.address(self._world.constants.exact(module, each)[0].value) for each in listed)
            run.fault(
                state, self._alg.all(*(self._alg.ne(pointer.address, each) for each in addresses)), "an unlisted callee"
            )
        for number in run.pointers.origins(pointer.block):
            symbol, module = self._world.symbols.by_number.get(number), instruction.block.function.module
            known = module.functions.get(symbol.names.get(module, "")) if symbol else None
            if known and (known.signature is not instruction.site.signature or known.is_definition):
                run.avoid(state, run.pointers.is_block(pointer.block, number))
            elif known and pointer == self._world.symbols.pointer(module, known.symbol):
                return known.name
        return pointer.address

    def _pass(self, state: State, call: Call, arguments: list[Symbolic]) -> list[tuple[int, Pointer]]:
        """Fill in what the callee receives, and give the pointers among it with their positions."""
        run, pointers = self._run, []
        conventions = [dict(each.convention) for each in Contract.of_call(call.instruction).parameters]
        for index, (operand, argument) in enumerate(zip(call.instruction.arguments, arguments, strict=True)):
            if "byval" in conventions[index]:
                call.copies.append(self._copy(state, call.instruction, conventions[index]["byval"], argument))
                call.arguments.append((VOID, ()))
                continue
            call.arguments.append((operand.type, argument.lanes))
            lanes = zip(self._world.codec.lane_types(operand.type), argument.lanes, strict=True)
            pointers += [
                (index, run.pointers.unpack(lane.value)) for type, lane in lanes if isinstance(type, PointerType)
            ]
        if any(max(run.pointers.origins(pointer.block)) >= FIRST_PRIVATE for _, pointer in pointers):
            raise Unsupported(f"@{call.callee} with an unusual prototype")
        return pointers

    def _copy(self, state: State, instruction: Instruction, type: str, argument: Symbolic) -> tuple[Byte, ...]:
        size = self._world.layout.size(instruction.block.function.module.parse_type(type))
        if size > _LARGEST_COPY:
            raise Unsupported(f"a byval argument of {size} bytes")
        pointer = self._run.pointers.unpack(self._run.settle(state, argument, "a byval argument")[0].value)
        self._memory.check(state, pointer, self._memory.size(size), 1, is_write=False)
        return self._memory.read(state, pointer, size).data if size else ()

    def _reach(self, state: State, places: frozenset[str], pointers: list[Pointer]) -> Reach:
        blocks = tuple(pointer.block for pointer in pointers) if "argmem" in places else ()
        # Errno may be any int in memory that the program does not own.
        return Reach(blocks, "other" in places or "errnomem" in places, state.reachable_locals)

    def _oracle(self, *question: Term) -> Oracle:
        return lambda name, bits: self._alg.opaque(name, bits, *question)

    def _happen(self, state: State, contract: Contract, passed: list[tuple[Pointer, ParameterContract]]) -> Oracle:
        """Let an event have its effects."""
        world, alg, index = self._world, self._alg, state.events
        reach = self._reach(state, contract.writes, [pointer for pointer, parameter in passed if parameter.writes])
        if reach.everything or reach.blocks:
            state.memory = world.share(Clobbered, state.memory, index, reach)
        if "nofree" not in contract.restraints:
            state.frees = world.share(FreedOutside, state.frees, index)
            for number in (number for number in state.alive if self._run.locals[number].heap):
                block = world.pointers.block(number)
                self._memory.kill(state, block, alg.all(reach.includes(world, block), world.frees(index, block)))
        state.events = alg.plus(index, 1)
        return self._oracle(index)

    def _evaluate(self, call: Call, contract: Contract, arguments: list[Symbolic]) -> Oracle:
        """The answers of a call that only reads. A counterexample gets a callee that ignores memory."""
        run, alg, state = self._run, self._alg, call.state
        parts = [alg.const(0, 1)] if isinstance(call.callee, str) else [call.callee]
        for (type, lanes), argument in zip(call.arguments, arguments, strict=True):
            for lane_type, lane in zip(
                self._world.codec.lane_types(type), run.freeze(argument) if lanes else (), strict=False
            ):
                bits = alg.bits(lane.value) - (8 if isinstance(lane_type, PointerType) else 0)
                parts += [alg.ite(lane.poison, alg.const(0, bits), alg.field(lane.value, 0, bits))]
                parts += [alg.from_condition(lane.poison)]
                run.avoid(state, lane.poison if run.is_source else alg.false)
        parts += [
            part for copy in call.copies for byte in copy for part in (byte.data, alg.from_condition(byte.poison))
        ]
        sees_memory = call.reads.everything or call.reads.blocks
        history = state.memory if call.reads.everything else state.memory.as_seen_in(call.reads.blocks)
        memory = history.version if sees_memory else alg.const(0, VERSION_BITS)
        hidden = state.events if contract.reads - {"argmem"} else alg.like(state.events, 0)
        call.version, inputs = alg.concat(memory, hidden), alg.concat(*parts)
        callee = call.callee if isinstance(call.callee, str) else "a pointer"

        def oracle(name: str, bits: int) -> Term:
            assert call.version is not None
            answer = alg.opaque(f"{name} of {callee}", bits, inputs, call.version)
            self._world.tame.append(alg.eq(answer, alg.opaque(f"plain {name} of {callee}", bits, inputs)))
            return answer

        return oracle

    def _result(self, state: State, type: Type, oracle: Oracle) -> TermLanes:
        alg, pointers, lanes = self._alg, self._run.pointers, []
        for index, lane_type in enumerate(self._world.codec.lane_types(type) if type is not VOID else ()):
            bits = self._world.codec.lane_bits(lane_type)
            if isinstance(lane_type, PointerType):
                provenance = self._world.outside_provenance(
                    oracle(f"block {index}", BLOCK_BITS), state.reachable_locals
                )
                value = alg.concat(provenance, oracle(f"result {index}", pointers.address_bits))
            else:
                value = oracle(f"result {index}", bits)
            lanes.append(Lane(value, alg.to_condition(oracle(f"poison {index}", 1))))
        return tuple(lanes)

    def _leave_or_stop(self, state: State, call: Call, own: Contract, contract: Contract, oracle: Oracle) -> None:
        run, alg = self._run, self._alg
        unwinds = alg.false if "nounwind" in contract.restraints else alg.to_condition(oracle("unwind", 1))
        hangs = alg.false if "willreturn" in contract.restraints else alg.to_condition(oracle("stop", 1))
        for restraint, breach in (("nounwind", unwinds), ("willreturn", hangs)):
            if restraint in own.restraints | run.contract.restraints:
                run.fault(state, breach, f"a call that breaks {restraint}")
        run.avoid(state, unwinds)
        call.stops = alg.any(unwinds, hangs)
        if call.stops != alg.false:
            run.stops.append(replace(state, guard=alg.all(state.guard, call.stops), values={}))
            if unwinds != alg.false and not (call.is_event and call.touches.everything):
                run.unwinds.append(replace(state, guard=alg.all(state.guard, unwinds), values={}))
            state.guard = alg.all(state.guard, alg.not_(call.stops))
        if "noreturn" in call_attributes(call.instruction):
            run.fault(state, alg.true, "a noreturn call returns")
            state.guard = alg.false

    def _keep_counterexamples_real(self, call: Call, own: Contract, contract: Contract, passed: list[Pointer]) -> None:
        """The callee of a counterexample uses no power that is only an artefact of this model."""
        run, alg, world, state = self._run, self._alg, self._world, call.state
        attributes, pointers = call_attributes(call.instruction), run.pointers
        if call.is_event:
            world.tame += [
                alg.not_(world.does(action, state.events)) for action in self._doubtful_powers(call, own, contract)
            ]
        if isinstance(call.instruction.type, PointerType):
            block = pointers.unpack(call.result[0].value).block
            if run.overstates_escapes:
                run.avoid(state, pointers.is_local(block))
            if own.result.claim("noalias") is not None:
                world.fresh_blocks.append(block)
        if "allockind" in attributes:
            alg.approximated.add(f"the allocator @{call.callee}")
        if may_return_twice(call.instruction):
            raise Unsupported("a call that returns twice")
        if "tail" in call.instruction.flags:
            run.avoid(state, self._memory.is_any_on_stack([pointer.block for pointer in passed]))

    def _doubtful_powers(self, call: Call, own: Contract, contract: Contract) -> tuple[str, ...]:
        """Those of writing and freeing that some promise may limit more than the model does."""
        run = self._run
        limits_on_writing = (
            own != contract,
            own.writes & {"errnomem", "other"} == {"errnomem"},
            is_library_call(call.instruction),
            "memory" in run.function.attributes,
            any(parameter.claim("noalias") is not None for parameter in run.contract.parameters),
            run.overstates_escapes,
            self._world.fresh_blocks,
        )
        limits_on_freeing = (
            "other" not in own.writes,
            "nofree" in run.contract.restraints,
            any("dereferenceable" in str(argument.attributes) for argument in run.function.arguments),
        )
        return ("write", "free") if any(limits_on_writing) else ("free",) if any(limits_on_freeing) else ()

    def _check_allocated_size(self, state: State, call: Call) -> None:
        """`allocsize` names the arguments whose product is how many bytes the result has, unless it is null."""
        alg, factors = self._alg, call_attributes(call.instruction).get("allocsize")
        if factors is None or not isinstance(call.instruction.type, PointerType):
            return
        counts = [call.arguments[int(index)][1][0] for index in factors.split(",")]
        size = reduce(alg.mul, (alg.resize(count.value, self._run.pointers.address_bits) for count in counts))
        pointer, poison = self._run.pointers.unpack(call.result[0].value), call.result[0].poison
        short = alg.all(
            alg.nonzero(pointer.address),
            alg.nonzero(size),
            alg.not_(self._memory.is_dereferenceable(state, pointer, size)),
        )
        self._run.fault(state, alg.any(poison, short), "an allocation that is smaller than asked")

    def _returned_argument(self, call: Call, own: Contract, arguments: list[Symbolic]) -> Symbolic | None:
        for parameter, argument in zip(own.parameters, arguments, strict=True):
            if parameter.claim("returned") is not None and len(argument.lanes) == len(call.result):
                for given, known in zip(call.result, argument.lanes, strict=True):
                    same = self._alg.all(
                        self._alg.eq(given.value, known.value), self._alg.eq(given.poison, known.poison)
                    )
                    self._run.avoid(call.state, self._alg.not_(same))
                return Symbolic(argument.lanes, argument.undefs)
        return None

    def _drawn_result(self, call: Call, oracle: Oracle) -> Symbolic:
        """Only unknown code returns undef. It may do so in some bytes of a number, as in the padding of a struct."""
        alg, item = self._alg, call.instruction
        is_known = intrinsic_name(item) or is_library_call(item) or "allocsize" in call_attributes(item)
        if not self._world.undef_outside or not call.result or is_known:
            return Symbolic(call.result)
        call.undef = tuple(alg.to_condition(oracle(f"undef {at}", 1)) for at in range(len(call.result)))
        drawn = self._run.with_undef("result", item.type, call.result, call.undef)
        if not isinstance(item.type, IntType) or item.type.bits % 8:
            return drawn
        [(value, poison)], given = drawn.lanes, call.result[0].value
        kept = [alg.to_condition(oracle(f"defined byte {low}", 1)) for low in range(0, item.type.bits, 8)]
        parts = [
            alg.ite(keep, *(alg.extract(each, 8 * at, 8) for each in (given, value))) for at, keep in enumerate(kept)
        ]
        # A counterexample can only say that the whole is undef.
        self._run.avoid(call.state, alg.any(*kept))
        return replace(drawn, lanes=(Lane(alg.concat(*reversed(parts)), poison),))
