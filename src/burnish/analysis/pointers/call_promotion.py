"""Indirect call promotion: each call through a pointer becomes a choice of direct calls, by Andersen's may-sets.

    %r = call ptr %allocate(i64 8)          br i1 undef, label %first, label %second
                                            first:  %a = call ptr @malloc(i64 8)
                                            second: %b = call ptr @pool_get(i64 8)

The result is for analysis only, since nothing decides the choice. Where other code can set the pointer, the call is
*assumed* to reach only what the given files put there, and whatever is derived from it must say so.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from burnish.analysis.callgraph import CallGraph, whole_programs
from burnish.analysis.pointers.andersen import solve_inclusion
from burnish.analysis.pointers.constraint_generation import generate_constraints
from burnish.analysis.pointers.objects import AllocationSite, ObjectKind
from burnish.analysis.pointers.program import WholeProgram
from burnish.analysis.pointers.statements import CallConstraint
from burnish.analysis.pointers.unknown_provenance import UnknownProvenance
from burnish.errors import InputError
from burnish.gc_tuning import no_collection
from burnish.ir.builder import Builder
from burnish.ir.cfg import CFG
from burnish.ir.edit import remove, replace_uses, split_block
from burnish.ir.model import Function, Instruction
from burnish.ir.module import Module
from burnish.ir.types import I1, PTR, VOID
from burnish.ir.values import Constant, Undef
from burnish.semantics.libcalls import LIBRARY_FUNCTIONS

ASSUMPTION = "calls through pointers reach only what these files store in them"

#: A call with more possible callees stays as it is.
_MOST_CALLEES = 8
#: The operand bundle of an assumed call. Like any bundle, it also makes the call's effects on memory unknown.
_ASSUMED = ("assumed", 0)
#: That of a callee which the pointer could get only from other code, and which merely has the right type.
_BY_TYPE = ("by type", 0)


class _Resolved(NamedTuple):
    call: Instruction
    #: Each with the bundles that its direct call gets.
    callees: dict[Function, tuple[tuple[str, int], ...]]


def is_assumed(instruction: Instruction) -> bool:
    return instruction.site is not None and _ASSUMED in instruction.site.bundles


def is_far_fetched(cfg: CFG, call: Instruction) -> bool:
    """Whether its callee merely has the right type, unless it is the only one that takes just sizes, as a hook does."""
    if call.site is None or _BY_TYPE not in call.site.bundles:
        return False
    return is_one_of_several(cfg, call) or any(each.type is PTR for each in call.arguments)


def is_guessed(cfg: CFG, call: Instruction) -> bool:
    """Whether it stands for a call through a pointer that may well reach another function."""
    return is_assumed(call) or is_one_of_several(cfg, call)


def is_one_of_several(cfg: CFG, call: Instruction) -> bool:
    return any(each.terminator.operands[:1] == [Undef(I1)] for each in cfg.predecessors[call.block])


class _OpenProgram(WholeProgram):
    """A bound is for every call of a function, and not only for those that `main` leads to."""

    @property
    def main(self) -> None:
        return None


class PromotedCallGraph(CallGraph):
    """It takes the modules over: their functions are edited."""

    def __init__(self, modules: Iterable[Module]) -> None:
        super().__init__(modules)
        self._promoted: dict[Instruction, Function] = {}
        self._declarations: dict[tuple[Module, Function], Function] = {}
        for members in whole_programs(self.modules):
            program = [self.modules[index] for index in members]
            functions = (function for module in program for function in module.definitions())
            if any(_is_indirect(item) for function in functions for item in function.instructions()):
                for resolved in self._resolve(program):
                    self._promote(resolved)

    def callee(self, call: Instruction) -> Function | None:
        return self._promoted.get(call) or super().callee(call)

    @no_collection()
    def _resolve(self, modules: Sequence[Module]) -> list[_Resolved]:
        # Read from the text, which the analysis is about to give up.
        taken = self._address_taken
        try:
            program = _OpenProgram(modules)
        except InputError:
            return []  # Two of the files define one variable, so they are no program.
        bodies = {function: generate_constraints(each, program) for function, each in program.procedures.items()}
        inclusion = solve_inclusion(program, bodies)
        memory, has_stray_calls = inclusion.memory, UnknownProvenance(inclusion).has_stray_calls
        escaped = [
            each.origin for each in memory.escaped if _is_code(each.origin) and _symbol_name(each.origin) in taken
        ]
        reached: dict[Instruction, set[int]] = {}
        for instance in inclusion.instances:
            for effect in instance.body.effects:
                if isinstance(effect, CallConstraint) and _is_indirect(effect.instruction) and not effect.is_callback:
                    reached.setdefault(effect.instruction, set()).update(memory.sets[instance.base + effect.pointer])
        resolved = []
        for call, locations in reached.items():
            origins = [memory.objects[location].origin for location in sorted(locations)]
            is_open = any(origin.storage is ObjectKind.OUTSIDE for origin in origins)
            named = list(filter(_is_code, origins))
            if callees := _callable(call, named, escaped if is_open else ()):
                bundles = () if named == origins and not has_stray_calls else (_ASSUMED,)
                stored = {each.function for each in named}
                resolved.append(
                    _Resolved(call, {each: bundles + (_BY_TYPE,) * (each not in stored) for each in callees})
                )
        return resolved

    def _promote(self, resolved: _Resolved) -> None:
        call = resolved.call
        function, direct = call.block.function.edit(), list(self._direct_calls(resolved))
        choice, rest = call.block, split_block(call)
        choice.instructions.pop()
        for each in direct:
            builder, arm = Builder(choice), choice
            builder.location = call.metadata.get("dbg")
            if each is not direct[-1]:
                arm, choice = function.add_block(), function.add_block()
                builder.branch(Undef(I1), arm, choice)
                builder.block = arm
            builder.insert(each)
            builder.jump(rest)
        if call.type is not VOID:
            phi = Builder(rest).phi(call.type, [(each, each.block) for each in direct]) if direct[1:] else None
            replace_uses(function, {call: phi or direct[0]})
        remove([call])

    def _direct_calls(self, resolved: _Resolved) -> Iterator[Instruction]:
        call, module = resolved.call, resolved.call.block.function.module
        assert call.site is not None
        for callee, bundles in resolved.callees.items():
            direct = call.copy()
            direct.records = ()
            direct.operands[0] = self._declared_in(module, callee).symbol
            direct.site = replace(call.site, bundles=bundles)
            if callee.is_definition and not callee.is_interposable:
                self._promoted[direct] = callee
            yield direct

    def _declared_in(self, module: Module, callee: Function) -> Function:
        """Under another name, if its own means something else there."""
        name, own = callee.name, module.functions.get(callee.name)
        is_linked = own and not own.is_local and not callee.is_local and own not in self._declarations.values()
        if own and (own is callee or is_linked):
            return own
        if (module, callee) not in self._declarations:
            reserved = LIBRARY_FUNCTIONS if callee.is_local else ()
            while name in module.functions or name in module.variables or name in reserved:
                name += "'"
            self._declarations[module, callee] = module.declare(name, callee.signature)
        return self._declarations[module, callee]


def _is_indirect(item: Instruction) -> bool:
    is_plain_call = item.opcode == "call" and item.site is not None and not item.site.bundles
    return is_plain_call and not isinstance(item.operands[0], Constant)


def _is_code(origin: AllocationSite) -> bool:
    """A function, or an ifunc or alias that may stand for any."""
    if origin.variable is None:
        return origin.storage is ObjectKind.FUNCTION
    return origin.variable.definition.kind in ("alias", "ifunc")


def _symbol_name(origin: AllocationSite) -> str:
    return origin.variable.name if origin.variable else origin.name


def _lacks_prototype(function: Function) -> bool:
    return not function.is_definition and function.signature.variadic and not function.signature.parameters


def _callable(call: Instruction, named: Sequence[AllocationSite], escaped: Sequence[AllocationSite]) -> list[Function]:
    """None at all if the call or a callee is loosely typed. To call one that takes other parameters is undefined."""
    assert call.site is not None
    signature, callees = call.site.signature, dict[Function, None]()
    for origin in (*named, *escaped):
        function = origin.function
        if function is None or _lacks_prototype(function):
            return []
        if function.signature is signature:
            callees[function] = None
        elif function.signature.parameters == signature.parameters and origin in named:
            return []
    return list(callees) if len(callees) <= _MOST_CALLEES and not signature.variadic else []
