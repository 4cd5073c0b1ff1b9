"""Gives the verdict on a pair of functions, and combines the verdicts of a file."""

import time
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from math import inf

from burnish.ir.graph import reachable
from burnish.ir.model import Function
from burnish.ir.module import Module
from burnish.verify.frontend.c.checks import CHARACTER_CHECK, INDEX_CHECK, check_name, loaded_members
from burnish.verify.frontend.c.flattening import flattened
from burnish.verify.frontend.c.lowering import STRICT, Reading, VariableTable, lowered
from burnish.verify.frontend.c.sroa import SET
from burnish.verify.frontend.pairs import Obligations, Pair
from burnish.verify.frontend.sides import lowered_c
from burnish.verify.kernel.callees import Callees
from burnish.verify.kernel.regions import makes_undef
from burnish.verify.strategy import judge, judge_by_proof
from burnish.verify.verdict import Assumptions, Judgement, Verdict

#: A proof that fails so may succeed once structs are known to be whole.
_STRUCT_FAILURES = ("out of bounds", "misaligned", "type tag")


def judge_pair(
    pair: Pair, assumptions: Assumptions, deadline: float | None, patience: float | None = None
) -> Judgement:
    """`patience` limits the seconds of each first attempt on C, but not those of checking its verdict."""
    is_c = {pair.path.suffix, (pair.target_path or pair.path).suffix} == {".c"}
    assumptions = replace(assumptions, from_c=is_c)
    if pair.tables:
        judgement = _judge_c(pair, STRICT, assumptions, deadline, patience)
        # A counterexample may be a struct that is only partly there. To rule that out costs proofs.
        is_partial = judgement.verdict is Verdict.REFUTED or any(map(judgement.reason.__contains__, _STRUCT_FAILURES))
        if is_partial and (reading := _with_whole_structs(pair)).members:
            judgement = _judge_c(pair, reading, assumptions, deadline, patience)
    else:
        judgement = judge(*functions_of(pair), assumptions, deadline)
    added = [hazard.reason for hazard in pair.hazards[1] - pair.hazards[0]]
    added += [hazard.reason for hazard in pair.hazards[0] - pair.hazards[1] if hazard.must_stay]
    return Judgement(Verdict.UNKNOWN, min(added)) if added and judgement.verdict is not Verdict.REFUTED else judgement


def _judge_c(
    pair: Pair, reading: Reading, assumptions: Assumptions, deadline: float | None, patience: float | None
) -> Judgement:
    """By the standard, and again as compilers read the code.

    Working programs shift into the sign bit, index across rows, read unset memory, and overflow in results that they
    discard. None of that should excuse the target. All but the last can taint what follows, and need a second proof.
    """
    source, target = functions_of(pair, replace(reading, is_marked=True))
    first_deadline = min(deadline or inf, time.process_time() + patience) if patience else deadline
    strict = _judge_lowered(source, target, replace(assumptions, is_strict_c=True), first_deadline)
    if strict.verdict not in (Verdict.PROVED, Verdict.REFUTED) or Callees(source, target).is_all_unchanged():
        return strict
    # The source may pass the end of the same array through a pointer, where no check sees it.
    is_doubted = strict.verdict is Verdict.REFUTED and INDEX_CHECK in _checks(strict.executed, target)
    checks = _checks(strict.executed, source)
    if not is_doubted and not (strict.verdict is Verdict.PROVED and checks):
        return strict
    needs_proof = is_doubted or not checks.isdisjoint(("shl", "unset", INDEX_CHECK, CHARACTER_CHECK))
    if deadline and not needs_proof:
        deadline = (deadline + time.process_time()) / 2
    relaxed = _judge_lowered(*functions_of(pair, replace(reading, is_strict=False)), assumptions, deadline)
    if is_doubted:
        reason = "the target may index past an inner array, or add other undefined behaviour"
        return relaxed if relaxed.verdict is Verdict.REFUTED else Judgement(Verdict.UNKNOWN, reason)
    if relaxed.verdict is Verdict.REFUTED:
        reason = "they differ only where the source has undefined behaviour that compilers tolerate"
        return Judgement(Verdict.UNKNOWN, f"{reason}, such as a signed `<<` that overflows or an index past a row")
    return relaxed if needs_proof and relaxed.verdict is not Verdict.PROVED else strict


def _judge_lowered(source: Function, target: Function, assumptions: Assumptions, deadline: float | None) -> Judgement:
    if source.signature is target.signature and (flat := flattened(source, target)):
        judgement = judge_by_proof(*flat, assumptions, deadline and (2 * deadline + time.process_time()) / 3)
        if judgement.verdict is Verdict.PROVED:
            return judgement
    return judge(source, target, assumptions, deadline)


def _checks(executed: Collection[Function], side: Function) -> set[str]:
    """Those in one side's code on which a verdict rests."""
    own = [function for function in executed if function.module is side.module]
    items = [item for function in own for item in function.instructions()]
    is_checked = any("noundef" in item.metadata or item.name.startswith(SET) for item in items)
    # A callee that has a proof of its own may be given what any caller has left unset.
    may_be_unset = any(each.name != side.name or makes_undef(each) for each in (side, *own))
    unset = ["unset"] if is_checked and may_be_unset else []
    shifts = {"shl" for item in items if item.opcode == "shl" and "nsw" in item.flags}
    return {*shifts, *unset, *map(check_name, items)} - {""}


@lru_cache(maxsize=8)
def _modules(
    source_text: str, target_text: str | None, tables: tuple[VariableTable, VariableTable] | None, reading: Reading
) -> tuple[Module, Module]:
    """A worker gets one function of two files after another, and no prover edits a module."""
    source = lowered_c(source_text, tables[0], reading) if tables else lowered(source_text, None)
    if target_text is None:
        return source, source
    return source, lowered_c(target_text, tables[1], reading) if tables else lowered(target_text, None)


def functions_of(pair: Pair, reading: Reading = STRICT) -> tuple[Function, Function]:
    before, after = _modules(pair.source_text, pair.target_text, pair.tables, reading)
    return before.functions[pair.source_name], after.functions[pair.target_name]


def _with_whole_structs(pair: Pair) -> Reading:
    source, target = functions_of(pair)
    names = {*Callees(source, target).differing(), source.name, target.name}
    functions = (side.module.functions.get(name) for side in (source, target) for name in names)
    members = frozenset(member for function in functions if function for member in loaded_members(function))
    # Under `restrict`, to read a member that the source does not read may be undefined although it is there.
    is_restricted = any("noalias" in each.attributes and "sret" not in each.attributes for each in source.arguments)
    return STRICT if is_restricted else Reading(whole_structs=frozenset(names), members=members)


def needs(obligations: Obligations, name: str, bodies: Mapping[str, Judgement]) -> list[str]:
    """The functions whose bodies the verdict on a symbol rests on, as far as those in `bodies` show."""
    if symbol := obligations.symbols.get(name):
        return sorted(obligations.partners.keys() & symbol.needs)
    return sorted(obligations.partners.keys() & reachable([name], _open_users(obligations, bodies)))


def _open_users(obligations: Obligations, bodies: Mapping[str, Judgement]) -> Callable[[str], Collection[str]]:
    """What a change to something `static` is passed on to, as long as it has no verdict of its own.

    A change that is proved only under preconditions is passed on too.
    """

    def users(name: str) -> Collection[str]:
        if name in obligations.bound_callers and name in bodies and bodies[name].verdict is Verdict.PROVED:
            return obligations.bound_callers[name]
        is_undecided = name in bodies and bodies[name].verdict not in (Verdict.PROVED, Verdict.REFUTED)
        return obligations.callers.get(name, ()) if is_undecided or name not in obligations.partners else ()

    return users


def unproved_users(obligations: Obligations, name: str, bodies: Mapping[str, Judgement]) -> Iterator[str]:
    """Those of its users that stand in the way of a proof for the uses that its file makes."""
    for user in sorted(reachable([name], _open_users(obligations, bodies))):
        symbol, body = obligations.symbols.get(user), bodies.get(user)
        if symbol and not symbol.is_proved:
            yield user
        elif user in obligations.partners and (body is None or body.verdict is not Verdict.PROVED):
            is_passed_on = body is not None and body.verdict is not Verdict.REFUTED and user in obligations.callers
            yield from () if is_passed_on else [user]


def settle(obligations: Obligations, name: str, bodies: Mapping[str, Judgement]) -> Judgement:
    """The verdict on a symbol. What it `needs` and `bodies` lacks counts as not proved."""
    if symbol := obligations.symbols.get(name):
        unproved = [each for each in symbol.needs if each not in bodies or bodies[each].verdict is not Verdict.PROVED]
        if unproved:
            return Judgement(Verdict.UNKNOWN, f"it leads to @{min(unproved)}, which is not proved")
        return symbol.judgement
    own = bodies.get(name)
    if own and own.verdict is Verdict.PROVED and (caller := next(unproved_users(obligations, name, bodies), None)):
        return Judgement(Verdict.UNKNOWN, f"{caller} may break its precondition, and is not proved")
    if own and (name not in obligations.callers or own.verdict in (Verdict.PROVED, Verdict.REFUTED)):
        return own
    failed = next(unproved_users(obligations, name, bodies), None)
    if failed is None:
        verb, users = ("calls", "callers") if own else ("uses", "users")
        reason = f"for the {verb} that its file makes: it is static, and its {users} are proved"
        return Judgement(Verdict.PROVED, reason, is_conditional=True)
    return own or Judgement(Verdict.UNKNOWN, f"it has changed, and {failed}, which uses it, is not proved")
