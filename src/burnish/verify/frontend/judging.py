"""Gives the verdict on a pair of functions, and combines the verdicts of a file."""

import re
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache, partial

from burnish.ir.fingerprint import fingerprint
from burnish.ir.graph import reachable
from burnish.ir.model import Function
from burnish.ir.module import Module
from burnish.ir.parser import parse_module
from burnish.verify.frontend.c.checks import CHECK, INDEX_CHECK, check_whole_structs
from burnish.verify.frontend.interface import Interface
from burnish.verify.frontend.pairs import Obligations, Pair
from burnish.verify.strategy import judge
from burnish.verify.verdict import Assumptions, Judgement, Verdict

_CHECKS = re.compile(rf"(?<= = shl) nuw nsw|^  call void @llvm\.assume\(i1 %{re.escape(CHECK)}.*\n", re.MULTILINE)
_Functions = tuple[Function, Function]


def judge_pair(pair: Pair, assumptions: Assumptions, deadline: float | None) -> Judgement:
    is_c = {pair.path.suffix, (pair.target_path or pair.path).suffix} == {".c"}
    # Only a pass of LLVM's has a second text and no second file.
    is_pass = pair.target_text is not None and pair.target_path is None
    assumptions = replace(assumptions, from_c=is_c)
    if is_c and not is_pass:
        judgement = _judge_c(pair, functions_of, assumptions, deadline)
        if judgement.verdict is Verdict.REFUTED and " %struct." in _reached_text(functions_of(pair)[0]):
            # The counterexample may be a struct that is only partly there. To rule that out costs proofs.
            judgement = _judge_c(pair, _with_whole_structs, assumptions, deadline)
    else:
        judgement = judge(*functions_of(pair), assumptions, deadline)
    added = [hazard.reason for hazard in pair.hazards[1] - pair.hazards[0]]
    is_positive = judgement.verdict in (Verdict.PROVED, Verdict.BOUNDED)
    return Judgement(Verdict.UNKNOWN, min(added)) if added and is_positive else judgement


def _judge_c(
    pair: Pair, read: Callable[[Pair], _Functions], assumptions: Assumptions, deadline: float | None
) -> Judgement:
    """By the standard, and again as compilers read the code.

    Working programs shift into the sign bit, index across rows, and overflow in results that they then discard. None of
    that should excuse the target. The first two can taint all that follows, so there the second reading needs a proof.
    """
    strict = judge(*read(pair), assumptions, deadline)
    source, target = map(_reached_text, functions_of(pair))
    # The source may pass the end of the same array through a pointer, where no check sees it.
    is_doubted = strict.verdict is Verdict.REFUTED and f"%{INDEX_CHECK}" in target
    if not is_doubted and not (strict.verdict is Verdict.PROVED and _CHECKS.search(source)):
        return strict
    needs_proof = is_doubted or " = shl nuw nsw" in source or f"%{INDEX_CHECK}" in source
    if deadline and not needs_proof:
        deadline = (deadline + time.process_time()) / 2
    texts = _relaxed(pair.source_text), pair.target_text and _relaxed(pair.target_text)
    relaxed = judge(*read(replace(pair, source_text=texts[0], target_text=texts[1])), assumptions, deadline)
    if is_doubted:
        reason = "the target may index past an inner array, or add other undefined behaviour"
        return relaxed if relaxed.verdict is Verdict.REFUTED else Judgement(Verdict.UNKNOWN, reason)
    if relaxed.verdict is Verdict.REFUTED:
        reason = "they differ only where the source has undefined behaviour that compilers tolerate"
        return Judgement(Verdict.UNKNOWN, f"{reason}, such as a signed `<<` that overflows or an index past a row")
    return relaxed if needs_proof and relaxed.verdict is not Verdict.PROVED else strict


def _parse(source_text: str, target_text: str | None) -> tuple[Module, Module]:
    source = parse_module(source_text)
    return source, source if target_text is None else parse_module(target_text)


#: A worker gets one function of two files after another, and no prover edits a module.
_parse_once = lru_cache(maxsize=3)(_parse)
_relaxed = lru_cache(maxsize=2)(partial(_CHECKS.sub, ""))
_interface = lru_cache(maxsize=2)(Interface)


def functions_of(pair: Pair) -> _Functions:
    before, after = _parse_once(pair.source_text, pair.target_text)
    return before.functions[pair.source_name], after.functions[pair.target_name]


def _reached(function: Function) -> set[str]:
    return reachable([function.name], _interface(function.module).uses.__getitem__)


def _reached_text(function: Function) -> str:
    functions = function.module.functions
    return "".join(functions[name].text or "" for name in _reached(function) if name in functions)


def _with_whole_structs(pair: Pair) -> _Functions:
    before, after = _parse(pair.source_text, pair.target_text)
    names = {name for function in functions_of(pair) for name in _reached(function)}
    changed = {name for name in names if fingerprint(before, name) != fingerprint(after, name)}
    for function in {*before.definitions(), *after.definitions()}:
        if function.name in (*changed, pair.source_name, pair.target_name):
            check_whole_structs(function)
    return before.functions[pair.source_name], after.functions[pair.target_name]


def needs(obligations: Obligations, name: str, bodies: Mapping[str, Judgement]) -> set[str]:
    """The functions whose bodies the verdict on a symbol rests on, as far as those in `bodies` show."""

    def callers(each: str) -> set[str]:
        is_open = each not in obligations.pairs or (each in bodies and bodies[each].verdict is not Verdict.PROVED)
        return obligations.callers.get(each, set()) if is_open else set()

    symbol = obligations.symbols.get(name)
    return obligations.pairs.keys() & (symbol.needs if symbol else reachable([name], callers))


def settle(obligations: Obligations, name: str, bodies: Mapping[str, Judgement]) -> Judgement:
    """The verdict on a symbol. `bodies` has all that it `needs`."""
    if symbol := obligations.symbols.get(name):
        unproved = [each for each in symbol.needs if each not in bodies or bodies[each].verdict is not Verdict.PROVED]
        if unproved:
            return Judgement(Verdict.UNKNOWN, f"it leads to @{min(unproved)}, which is not proved")
        return symbol.judgement
    own = bodies[name]
    if name not in obligations.callers or own.verdict is Verdict.PROVED:
        return own
    entries = {each: bodies[each].verdict for each in needs(obligations, name, bodies) - obligations.callers.keys()}
    failed = [each for each, verdict in entries.items() if verdict is not Verdict.PROVED]
    if not failed:
        return Judgement(Verdict.PROVED, "for the calls that its file makes: it is static, and its callers are proved")
    if own.verdict is Verdict.REFUTED and Verdict.REFUTED not in entries.values():
        return Judgement(Verdict.UNKNOWN, f"{own.reason}, but perhaps only in calls that @{min(failed)} never makes")
    return own
