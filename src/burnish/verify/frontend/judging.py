"""Gives the verdict on a pair of functions, and combines the verdicts of a file."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache

from burnish.ir.fingerprint import definition_text, symbols_in
from burnish.ir.graph import reachable
from burnish.ir.model import Function
from burnish.ir.module import Module
from burnish.ir.parser import parse_module
from burnish.toolchain.llvm import canonicalise
from burnish.verify.frontend.c.checks import PEDANTIC, check_whole_structs
from burnish.verify.frontend.pairs import Obligations, Pair
from burnish.verify.strategy import judge
from burnish.verify.verdict import Assumptions, Judgement, Verdict

_PEDANTIC = re.compile(rf"(?<= = shl) nuw nsw|^  call void @llvm\.assume\(i1 %{re.escape(PEDANTIC)}.*\n", re.MULTILINE)
_STRUCT = re.compile(r"getelementptr inbounds (?:nuw )?%struct\.")
_POSITIVE = (Verdict.PROVED, Verdict.BOUNDED)


def judge_pair(pair: Pair, assumptions: Assumptions, deadline: float | None) -> Judgement:
    is_c = {pair.path.suffix, (pair.target_path or pair.path).suffix} == {".c"}
    # Only a pass of LLVM's has a second text and no second file.
    is_pass = pair.target_text is not None and pair.target_path is None
    assumptions = replace(assumptions, from_c=is_c, stores_retype=is_c and not is_pass)
    source, target = functions_of(pair)
    if is_c and not is_pass:
        judgement = _judge_c(pair, assumptions, deadline)
        if judgement.verdict is Verdict.REFUTED and _STRUCT.search(_reached_text(source)):
            # The counterexample may be a struct that is only partly there. To rule that out costs proofs.
            judgement = _judge_c(_with_whole_structs(pair), assumptions, deadline)
    else:
        judgement = judge(source, target, assumptions, deadline)
    return (
        Judgement(Verdict.UNKNOWN, pair.objection) if pair.objection and judgement.verdict in _POSITIVE else judgement
    )


def _judge_c(pair: Pair, assumptions: Assumptions, deadline: float | None) -> Judgement:
    """Working programs shift into the sign bit and index across rows, so that must not excuse the target.

    A proof must hold both by the standard and as compilers read the code.
    """
    source, target = functions_of(pair)
    strict = judge(source, target, assumptions, deadline)
    # The source may pass the end of the same array through a pointer, where no check sees it.
    is_doubted = strict.verdict is Verdict.REFUTED and f"%{PEDANTIC}.index" in _reached_text(target)
    if not is_doubted and not (strict.verdict is Verdict.PROVED and _PEDANTIC.search(_reached_text(source))):
        return strict
    texts = _relaxed(pair.source_text), pair.target_text and _relaxed(pair.target_text)
    relaxed = judge(*functions_of(replace(pair, source_text=texts[0], target_text=texts[1])), assumptions, deadline)
    if is_doubted and relaxed.verdict is not Verdict.REFUTED:
        return Judgement(Verdict.UNKNOWN, "the target may index past an inner array, or add other undefined behaviour")
    if relaxed.verdict is Verdict.REFUTED and not is_doubted:
        reason = "it holds only because the source's signed `<<`, index or read of an unset variable is undefined"
        return Judgement(Verdict.UNKNOWN, f"{reason}, and compilers do not take it so")
    return strict if relaxed.verdict is Verdict.PROVED else relaxed


def functions_of(pair: Pair) -> tuple[Function, Function]:
    before, after = _parsed(pair.source_text, pair.target_text)
    return before.functions[pair.source_name], after.functions[pair.target_name]


@lru_cache(maxsize=3)
def _parsed(source_text: str, target_text: str | None) -> tuple[Module, Module]:
    """A worker gets one function of two files after another, and no prover edits a module."""
    source = parse_module(source_text)
    return source, source if target_text is None else parse_module(target_text)


@lru_cache(maxsize=2)
def _relaxed(text: str) -> str:
    return _PEDANTIC.sub("", text)


@lru_cache(maxsize=1 << 14)
def _mentioned(module: Module, name: str) -> list[str]:
    return symbols_in(definition_text(module, name))


def _reached(function: Function) -> list[Function]:
    module = function.module
    names = reachable([function.name], lambda name: _mentioned(module, name))
    return [each for each in module.definitions() if each.name in names]


def _reached_text(function: Function) -> str:
    return "".join(each.text or "" for each in _reached(function))


def _with_whole_structs(pair: Pair) -> Pair:
    names = {each.name for side in functions_of(pair) for each in _reached(side)}

    def edited(text: str) -> str:
        module = parse_module(text)
        for function in module.definitions():
            if function.name in names:
                check_whole_structs(function)
        return canonicalise(str(module))

    return replace(
        pair, source_text=edited(pair.source_text), target_text=pair.target_text and edited(pair.target_text)
    )


def needs(obligations: Obligations, name: str, bodies: Mapping[str, Judgement]) -> set[str]:
    """The functions whose bodies the verdict on a symbol rests on, as far as those in `bodies` show."""

    def callers(each: str) -> set[str]:
        is_open = each not in obligations.pairs or (each in bodies and bodies[each].verdict is not Verdict.PROVED)
        return obligations.callers.get(each, set()) if is_open else set()

    symbol = obligations.symbols.get(name)
    return (
        {name, *symbol.needs} & obligations.pairs.keys()
        if symbol
        else reachable([name], callers) & obligations.pairs.keys()
    )


def settle(obligations: Obligations, name: str, bodies: Mapping[str, Judgement]) -> Judgement:
    """The verdict on a symbol. `bodies` has all that it `needs`."""
    symbol = obligations.symbols.get(name)
    if symbol and symbol.judgement.verdict is not Verdict.PROVED:
        return symbol.judgement
    failed = sorted(each for each in needs(obligations, name, bodies) if bodies[each].verdict is not Verdict.PROVED)
    if symbol:
        unproved = sorted({*failed, *symbol.needs - bodies.keys()})
        return (
            Judgement(Verdict.UNKNOWN, f"it leads to @{unproved[0]}, which is not proved")
            if unproved
            else symbol.judgement
        )
    if name not in obligations.callers or bodies[name].verdict is Verdict.PROVED:
        return bodies[name]
    entries = [each for each in failed if each not in obligations.callers]
    if not entries:
        return Judgement(Verdict.PROVED, "for the calls that its file makes: it is static, and its callers are proved")
    if bodies[name].verdict is Verdict.REFUTED and all(bodies[each].verdict is not Verdict.REFUTED for each in entries):
        reason = f"{bodies[name].reason}, but perhaps only in calls that @{entries[0]} never makes"
        return Judgement(Verdict.UNKNOWN, reason)
    return bodies[name]
