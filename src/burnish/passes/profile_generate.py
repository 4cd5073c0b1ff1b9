"""`-fburnish-profile-generate`: counts entries and edges, and samples values.

A watched value costs a decrement and a branch; only now and then is the runtime called:

    if (--countdown < 0) __burnish_sample(unit, &countdown, value);
"""

import re
from collections import Counter
from collections.abc import Iterable

from burnish.errors import InputError
from burnish.findings import Remark
from burnish.ir.builder import Builder
from burnish.ir.cfg import CFG
from burnish.ir.edit import split_block
from burnish.ir.model import Function, Instruction
from burnish.ir.module import Module
from burnish.ir.names import unquote
from burnish.ir.types import I32, I64, PTR, FloatType, IntType
from burnish.ir.values import Symbol, Value
from burnish.options import Options
from burnish.passes.profile_objects import track_function, track_globals
from burnish.profile.annotate import ways
from burnish.profile.format import Kind
from burnish.profile.probes import Probes
from burnish.profile.sites import Sites, is_profiled
from burnish.profile.watches import Watch, watches

_SYMBOL = re.compile(r'(?<!blockaddress\()@("[^"]*"|[-\w$.]+)')


def run(module: Module, options: Options) -> Iterable[Remark]:
    assert options.profile_generate is not None
    if options.target.freestanding:
        raise InputError("-fburnish-profile-generate needs a C library to write the profile with")
    probes = Probes(module)
    callees = _address_taken_functions(module)
    variables = list(module.variables.values())
    # Values are chosen by what their callees do, so all are chosen before any function is changed.
    plans = [_Instrumenter(function, probes) for function in module.definitions() if is_profiled(function)]
    for plan in plans:
        plan.instrument(options.profile_pointers)
    at_start = probes.hook("join", "llvm.global_ctors")
    if options.profile_pointers:
        track_globals(variables, at_start, probes)
    probes.hook("leave", "llvm.global_dtors")
    probes.finish(options.profile_generate, callees)
    return ()


def _address_taken_functions(module: Module) -> list[Function]:
    names = {
        unquote(name)
        for variable in module.variables.values()
        if not variable.name.startswith("llvm.")
        for name in _SYMBOL.findall(variable.text)
    }
    for function in module.definitions():
        for instruction in function.instructions():
            operands = instruction.operands[1:] if instruction.site else instruction.operands
            names.update(operand.name for operand in operands if isinstance(operand, Symbol))
    return [function for name, function in module.functions.items() if name in names]


class _Instrumenter:
    def __init__(self, function: Function, probes: Probes) -> None:
        self._function = function.edit()
        self._probes = probes
        self._sites = Sites(function)
        self._key = self._sites.function_key
        self._cfg = CFG(function)
        self._watches = watches(self._sites, self._cfg)
        #: For each counted edge, an instruction that runs exactly when the edge is taken.
        self._edges: dict[tuple[Instruction, int], Instruction] = {}

    def instrument(self, with_pointers: bool) -> None:
        function = self._function
        function.attributes = function.attributes.without("memory", "speculatable")
        self._probes.begin(self._key)
        # Samples split blocks, so their places are fixed first.
        entries = {watch: self._loop_entries(watch) for watch in self._watches}
        _increment(Builder.before(self._sites.start), self._probes.counter(Kind.ENTRY, "", ""))
        if with_pointers:
            track_function(self._sites, self._probes)
        for branch in self._sites.branches:
            self._count(branch)
        for watch in self._watches:
            self._sample_all(watch, entries[watch])

    def _loop_entries(self, watch: Watch) -> list[Instruction]:
        return [block.terminator for block in self._cfg.entries(watch.invariant_in)] if watch.invariant_in else []

    def _count(self, branch: Instruction) -> None:
        counters = [self._probes.counter(Kind.EDGE, self._sites.key(branch), str(way)) for way in range(ways(branch))]
        if branch.opcode == "select":
            builder = Builder.before(branch)
            _increment(builder, builder.select(builder.freeze(branch.operands[0]), *counters))
        elif branch.block in self._cfg.rank:
            arrivals = Counter(branch.targets)
            for way, (target, counter) in enumerate(zip(branch.targets, counters, strict=True)):
                is_only_way = arrivals[target] == len(self._cfg.predecessors[target]) == 1
                # The edges of a computed goto cannot be split, so there a label's other arrivals count too.
                is_at_target = is_only_way or branch.opcode == "indirectbr"
                builder = Builder.at_start(target) if is_at_target else self._split_edge(branch, way)
                self._edges[branch, way] = _increment(builder, counter)

    def _split_edge(self, branch: Instruction, way: int) -> Builder:
        source, target = branch.block, branch.targets[way]
        middle = self._function.add_block()
        branch.targets = [middle if index == way else other for index, other in enumerate(branch.targets)]
        for phi in target.phis:
            first = phi.targets.index(source)
            phi.targets = [middle if index == first else other for index, other in enumerate(phi.targets)]
        return Builder.before(Builder(middle).jump(target))

    def _sample_all(self, watch: Watch, loop_entries: list[Instruction]) -> None:
        countdown = self._probes.watch(watch.site, watch.is_callee)
        if not loop_entries:
            self._sample(watch.value, countdown, self._edges[watch.on_edge] if watch.on_edge else watch.user)
        for entry in loop_entries:
            assert isinstance(watch.value, Instruction)
            self._sample(Builder.before(entry).load(watch.value.type, watch.value.operands[0]), countdown, entry)

    def _sample(self, value: Value, countdown: Value, before: Instruction) -> None:
        block = before.block
        builder = Builder.before(before)
        left = builder.binary("sub", builder.load(I32, countdown), 1)
        builder.store(left, countdown)
        is_due = builder.icmp("slt", left, 0)
        rest = split_block(before)
        block.instructions.pop()
        slow = self._function.add_block()
        Builder(block).branch(is_due, slow, rest)
        builder = Builder.before(Builder(slow).jump(rest))
        call = self._probes.call(builder, "sample", countdown, _bits(builder, value))
        callee = self._function.module.functions[call.callee or ""]
        callee.attributes |= {"cold": ""}


def _increment(builder: Builder, counter: Value) -> Instruction:
    return builder.store(builder.binary("add", builder.load(I64, counter), 1), counter)


def _bits(builder: Builder, value: Value) -> Value:
    """A variable may be sampled before it has been given a value."""
    value = builder.freeze(value)
    if value.type is PTR:
        return builder.cast("ptrtoint", value, I64)
    if isinstance(value.type, FloatType):
        value = builder.cast("bitcast", value, IntType(value.type.bits))
    return value if value.type is I64 else builder.cast("zext", value, I64)
