"""Ownership that the code's own releases imply, where the summaries do not know it: Engler's deviant behaviour.

    doc = doc_open(path);                   // not in the given files, but doc_close gets its result
    if (doc_check(doc) < 0) return -1;      // only borrows doc, since a release can follow: so doc is lost here
    doc_close(doc);

Code is mostly right. So a belief is given up if, by it, the function would lose the block in its ordinary course.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache, cached_property

from burnish.analysis.access_paths import access_path, is_pointer_load
from burnish.analysis.heap.bodies import Body, is_pointer_variable, sides_that_rejoin
from burnish.analysis.heap.naming import callee_name, sounds_like_acquisition, sounds_like_release
from burnish.analysis.heap.ownership import RESULT, RETURNS_THE_BLOCK, Belief, Ending, Fate, Outcome, Slot
from burnish.analysis.heap.path_facts import ANY, ZERO, Range
from burnish.analysis.heap.summaries import Summaries, outcome_of
from burnish.analysis.slices import choices_of, inputs_of
from burnish.ir.graph import reachable
from burnish.ir.model import Block, Function, Instruction, is_instruction
from burnish.ir.types import I1, PTR, StructType
from burnish.ir.values import NULL, Constant, ConstInt, Undef, Value
from burnish.semantics.effects import effects_of
from burnish.semantics.operations import intrinsic_name

#: A callee is known to give new blocks if so many of its results are released, and at least this share of them.
_LEAST_RELEASES, _LEAST_SHARE = 2, 0.6


class Beliefs:
    """The summaries have been through all functions."""

    def __init__(self, summaries: Summaries) -> None:
        self._summaries = summaries
        self._released, self._result_releases = cache(self._find_released), cache(self._find_result_releases)

    def of(self, body: Body) -> Iterator[Belief]:
        for call in body.calls:
            for source, holders in self._sources(body, call):
                if belief := self._belief(body, call, source, holders):
                    yield belief

    def _sources(self, body: Body, call: Instruction) -> Iterator[tuple[Outcome, set[Value]]]:
        """The ways in which the call may give a new block, each with the values that may then hold it."""
        known = self._summaries.sources(call)
        for source in known:
            (slot,) = source.slots
            if slot == RESULT:
                yield source, body.copies(call)
            elif slot.argument is not None and slot.offset == 0 and is_pointer_variable(call.arguments[slot.argument]):
                yield source, body.contents(call.arguments[slot.argument])
        if self._summaries.is_library(call) or self._released(call):
            return
        if call.type is PTR and not known and self._may_acquire(call):
            yield RETURNS_THE_BLOCK, body.copies(call)
        for index, argument in enumerate(call.arguments):
            if is_pointer_variable(argument) and not known and sounds_like_acquisition(call):
                yield Outcome(Fate.HELD, slots=frozenset([Slot(index, 0)])), body.contents(argument)
            elif _is_structure(argument) and self._may_fill(call) and self._keeps_its_members(body, argument):
                yield Outcome(Fate.HELD, slots=frozenset([Slot(index)])), {argument}

    def _belief(self, body: Body, call: Instruction, source: Outcome, holders: set[Value]) -> Belief | None:
        """None if it adds nothing to the summaries, or has no evidence."""
        is_known, calls = source in self._summaries.sources(call), _calls_with(body, holders)
        releases = [each for each in calls if self._released(each) in holders]
        before_release = _leading_to(body, releases, call)
        unknown = [each for each in calls if each not in (call, *releases) and self._is_unknown(each, holders)]
        # One whose own result is released may have moved the block.
        borrowing = [each for each in unknown if not self._result_releases(each)]
        shown = {each: release for each in borrowing if (release := self._shown_to_borrow(each, holders))}
        assumed = [each for each in borrowing if each not in shown and each.block in before_release]
        if is_known:
            evidence = [*releases[-1:], *shown.values()] if shown or assumed else []
        else:
            evidence = releases[-1:] or self._released_elsewhere(call)
        if not evidence:
            return None
        fates = dict.fromkeys(unknown, Fate.ESCAPED) | dict.fromkeys([*shown, *assumed], Fate.HELD)
        fates |= dict.fromkeys(releases, Fate.FREED)
        is_tentative = bool(assumed or (releases and not is_known))
        if source.result == ANY:
            source = source._replace(result=_success(body, call, before_release))
        return Belief(call, source, fates, evidence[0], before_release, is_tentative)

    def _released_elsewhere(self, call: Instruction) -> list[Instruction]:
        """Only for a callee that is not seen. The summary of any other has a reason not to call its result new."""
        is_unseen = not self._summaries.graph.callee(call) and call.type is PTR and sounds_like_acquisition(call)
        return self._usual_releases.get(callee_name(call), []) if is_unseen else []

    def _find_released(self, call: Instruction) -> Value | None:
        """The argument that the call disposes of."""
        if freed := self._summaries.freed(call):
            return freed
        pointers = [each for each in call.arguments if each.type is PTR and not isinstance(each, Constant)]
        if not pointers or call.type is PTR or not sounds_like_release(call):
            return None
        callee = self._summaries.graph.callee(call)
        return pointers[-1] if callee is None or self._disposes(callee, call.arguments.index(pointers[-1])) else None

    def _disposes(self, function: Function, index: int) -> bool:
        """Whether its body bears its name out: it hands the parameter, or a member of that, to a release."""
        calls = self._summaries.body(function).calls
        releases = (each for each in calls if self._summaries.freed(each) or sounds_like_release(each))
        roots = {access_path(argument).root for each in releases for argument in each.arguments}
        return any(not choices_of(root).isdisjoint(function.arguments[index : index + 1]) for root in roots)

    def _find_result_releases(self, call: Instruction) -> list[Instruction]:
        body = self._summaries.body(call.block.function)
        holders = body.copies(call) if call.type is PTR else set()
        return [each for each in _calls_with(body, holders) if self._released(each) in holders]

    def _is_unknown(self, call: Instruction, holders: set[Value]) -> bool:
        """Whether the summaries give the block up. They do not follow what a local structure holds as a whole."""
        if any(map(_is_structure, holders)):
            return True
        slots = (Slot(index) for index, each in enumerate(call.arguments) if each in holders)
        return any(each.fate is Fate.ESCAPED for slot in slots for each in self._summaries.outcomes(call, slot))

    def _may_acquire(self, call: Instruction) -> bool:
        if effects_of(call).is_read_only:
            return False
        return sounds_like_acquisition(call) or callee_name(call) in self._usual_releases or self._makes(call)

    def _makes(self, call: Instruction) -> bool:
        """Whether the callee returns only what it has allocated, though other code may have got that too."""
        callee = self._summaries.graph.callee(call)
        results = self._summaries.body(callee).results if callee else set()
        made = [each for each in results if each is not NULL and not isinstance(each, Undef)]
        calls = [each for each in made if isinstance(each, Instruction) and each.site]
        are_new = (self._summaries.sources(each) or sounds_like_acquisition(each) for each in calls)
        return bool(made) and made == calls and all(are_new)

    def _may_fill(self, call: Instruction) -> bool:
        callee = self._summaries.graph.callee(call)
        return sounds_like_acquisition(call) and (callee is None or callee in self._summaries.allocating)

    def _keeps_its_members(self, body: Body, structure: Value) -> bool:
        """Whether the function neither copies a local structure nor takes a pointer out of it."""
        addresses = reachable([structure], lambda each: _users(body, each, "getelementptr"))
        if any(intrinsic_name(call) == "memcpy" and call.arguments[1] in addresses for call in body.calls):
            return False
        loads = (load for each in addresses for load in _users(body, each, "load") if is_pointer_load(load))
        members = {copy for load in loads for copy in body.copies(load)}
        is_stored = any(store.operands[0] is each for each in members for store in _users(body, each, "store"))
        is_freed = any(self._released(call) in members for call in _calls_with(body, members))
        return not is_stored and not is_freed and members.isdisjoint(body.results)

    def _shown_to_borrow(self, call: Instruction, holders: set[Value]) -> Instruction | None:
        """A release, anywhere, which shows that the callee only borrows the argument."""
        proofs = [self._borrowed.get(_use(call, index)) for index, each in enumerate(call.arguments) if each in holders]
        return proofs[0] if all(proofs) and not any(map(_is_structure, holders)) else None

    @cached_property
    def _borrowed(self) -> dict[tuple[object, ...], Instruction]:
        """For each way to pass a pointer after which some caller always releases it, that release."""
        borrowed = {}
        for release in self._summaries.calls():
            if (block := self._released(release)) is None:
                continue
            body = self._summaries.body(release.block.function)
            # Only the last call counts, since it may undo what an earlier one did.
            for call in [each for each in _calls_with(body, {block}) if not self._released(each)][-1:]:
                if callee_name(call) and _always_precedes(body, call, release):
                    borrowed[_use(call, call.arguments.index(block))] = release
        return borrowed

    @cached_property
    def _usual_releases(self) -> dict[str, list[Instruction]]:
        """For each callee whose results are mostly released by the function that gets them, those releases."""
        sites, releases = Counter[str](), dict[str, list[Instruction]]()
        for call in (each for each in self._summaries.calls() if each.type is PTR and callee_name(each)):
            sites[callee_name(call)] += 1
            releases.setdefault(callee_name(call), []).extend(self._result_releases(call)[-1:])
        least = {name: max(_LEAST_RELEASES, _LEAST_SHARE * count) for name, count in sites.items()}
        return {name: each for name, each in releases.items() if len(each) >= least[name]}


def deviations(body: Body, belief: Belief, losses: list[Ending]) -> list[Ending]:
    """The losses that stand. A call that fails to fill its argument leaves nothing to release."""
    if RESULT not in belief.source.slots:
        losses = [each for each in losses if not _tests(_parting(belief, each), belief.call)]
    if belief.is_tentative and not all(_is_exceptional(body, belief, each) for each in losses):
        return []
    return losses


def _is_exceptional(body: Body, belief: Belief, loss: Ending) -> bool:
    """Whether the path returns a failure, or else jumps out of an `if` ahead of the release."""
    branch = _parting(belief, loss)
    if branch and _may_leave_it_to_others(belief, branch):
        return False
    if (has_failed := _has_failed(body, loss)) is not None:
        return has_failed
    if branch is None or any(each.name.startswith("if.else") for each in branch.targets):
        return False
    return any(each.name.startswith("if.then") and each not in belief.before_release for each in branch.targets)


def _may_leave_it_to_others(belief: Belief, branch: Instruction) -> bool:
    """As in `if (owns) free(p);` and `if (add(list, p) < 0) { free(p); return; }`, where other code has the block.

    Only the names that clang gives to blocks tell the body of an `if` from what follows it. Without them, any may be.
    """
    if all(each.name.isdigit() or not each.name for each in branch.targets):
        return True
    tests = [branch]
    while (further := _side_toward_release(belief, tests[-1], "land.lhs.true")) and further.terminator not in tests:
        tests.append(further.terminator)
    if not _side_toward_release(belief, tests[-1], "if.then"):
        return False
    return any(sides_that_rejoin(tests[-1])) or any(_tests(each, call) for each in tests for call in belief.fates)


def _side_toward_release(belief: Belief, branch: Instruction, name: str) -> Block | None:
    return next((each for each in branch.targets if each.name.startswith(name) and each in belief.before_release), None)


def _has_failed(body: Body, ending: Ending) -> bool | None:
    """None where the result does not tell, as in a function that returns only 0 and 1."""
    result = outcome_of(body, ending).result
    if body.function.result_type in (PTR, I1):
        return True if result == ZERO else None if result.meet(ZERO) else False
    if result.high < 0:
        return True
    has_failures = any(isinstance(each, ConstInt) and each.signed < 0 for each in body.results)
    return False if has_failures and result.low >= 0 else None


def _success(body: Body, call: Instruction, before_release: set[Block]) -> Range:
    """The results with which the test just after the call goes on toward a release."""
    branch = call.block.terminator
    goes_on = [each in before_release for each in branch.targets]
    if branch.opcode != "br" or sorted(goes_on) != [False, True]:
        return ANY
    return (body.facts.assume({}, branch.operands[0], goes_on[0]) or {}).get(body.facts.key(call), ANY)


def _parting(belief: Belief, loss: Ending) -> Instruction | None:
    """The branch at which the path leaves those that can release the block."""
    branches = (each for each in reversed(loss.state.steps()) if len(each.targets) > 1)
    return next((each for each in branches if each.block in belief.before_release), None)


def _tests(branch: Instruction | None, call: Instruction) -> bool:
    return branch is not None and any(call in choices_of(each) for each in inputs_of(branch.operands[0]))


def _leading_to(body: Body, releases: list[Instruction], source: Instruction) -> set[Block]:
    """The blocks after the source from which a path goes to a release within one iteration of the loops around it."""
    starts = {source.block, *(loop.header for loop in body.cfg.loops if source.block in loop)}
    ends = (each.block for each in releases)
    blocks = reachable(ends, lambda each: () if each in starts else body.cfg.predecessors[each])
    return {each for each in blocks if body.cfg.rank[each] >= body.cfg.rank[source.block]}


def _always_precedes(body: Body, call: Instruction, release: Instruction) -> bool:
    is_inevitable = body.cfg.post_dominators.dominates(release.block, call.block)
    return is_inevitable and body.cfg.is_available(call, release)


def _use(call: Instruction, index: int) -> tuple[object, ...]:
    """A constant among the arguments may be a flag that says whether to copy the block or to take it."""
    return callee_name(call), index, *(each for each in call.arguments if isinstance(each, ConstInt))


def _calls_with(body: Body, values: Iterable[Value]) -> list[Instruction]:
    calls = {user for each in values for user in body.users.get(each, ()) if user.site and each in user.arguments}
    return sorted((each for each in calls if each in body.cfg.index and not intrinsic_name(each)), key=body.place)


def _users(body: Body, value: Value, opcode: str) -> list[Instruction]:
    return [each for each in body.users.get(value, ()) if each.opcode == opcode]


def _is_structure(address: Value) -> bool:
    return is_instruction(address, "alloca") and isinstance(address.element_type, StructType)
