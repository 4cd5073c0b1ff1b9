"""What accesses claim about one another: `!tbaa`, alias scopes and `noalias` parameters.

Ignoring the source's claims is sound for a proof, so they are used only when needed. The target's cannot be ignored:
each byte that it accesses under a claim, the source must access under one at least as strong. Any write
claims that no other thread uses its bytes.
"""

from collections.abc import Callable, Hashable, Iterator
from functools import cache
from itertools import combinations

from burnish.ir.cfg import CFG
from burnish.ir.model import Instruction
from burnish.ir.tbaa import Tag, Tags
from burnish.ir.types import Type
from burnish.semantics.operations import intrinsic_name
from burnish.smt.solver import Term
from burnish.verify.encoding.folding import FoldingTerms
from burnish.verify.encoding.memory import Place
from burnish.verify.encoding.pointers import FIRST_CONSTANT, FIRST_LOCAL, FIRST_PRIVATE, UNSURE
from burnish.verify.encoding.run import Access, Run


def _typed(run: Run) -> list[tuple[Access, Tag]]:
    """Without the accesses of plain `char`, which claim nothing."""
    tags = Tags(run.function.module.metadata)
    typed: list[tuple[Access, Tag | None]] = []
    for access in run.accesses:
        typed.append((access, tags.of(access.instruction)))
        for offset, size, tag in tags.fields_of(access.instruction):
            member = access.pointer._replace(address=run.alg.plus(access.pointer.address, offset))
            typed.append((access._replace(pointer=member, size=run.alg.like(access.size, size)), tag))
    return [(access, tag) for access, tag in typed if tag and not tag.aliases_all]


def _clash(run: Run, first: Access, second: Access) -> Term:
    """Whether both accesses happen, share a byte, and one of them writes."""
    alg, same_block = run.alg, run.pointers.same_block(first.pointer.block, second.pointer.block)
    if not (first.is_write or second.is_write) or same_block == alg.false:
        return alg.false
    ahead = alg.distance(first.pointer.address, second.pointer.address)
    overlap = alg.any(alg.ult(ahead, second.size), alg.ult(alg.neg(ahead), first.size))
    return alg.all(first.guard, second.guard, same_block, overlap)


def _type_conflicts(run: Run, typed: list[tuple[Access, Tag]]) -> Iterator[Term]:
    """As in LLVM, tags do not part accesses that are seen to overlap: C lets a store change the type of memory."""
    excludes = cache(Tag.excludes)
    for (first, one), (second, other) in combinations(typed, 2):
        if (first.is_write or second.is_write) and excludes(one, other):
            is_seen = run.is_source and run.alg.distance(first.pointer.address, second.pointer.address).is_value()
            if run.is_source and run.world.assumptions.stores_retype and not is_seen:
                yield _reads_other_type(run, first, second)
            elif not is_seen:
                yield _clash(run, first, second)


def _reads_other_type(run: Run, first: Access, second: Access) -> Term:
    """All that C forbids: to read what was last written as another type."""
    if second.is_write:
        return run.alg.false
    places = [at for at, each in enumerate(run.accesses) if each is first or each is second]
    between = run.accesses[places[0] + 1 : places[1]] if len(places) == 2 else run.accesses
    overwritten = run.alg.any(*(_clash(run, each, second) for each in between))
    return run.alg.all(_clash(run, first, second), run.alg.not_(overwritten))


def _restricted_tags(run: Run) -> list[int]:
    parameters = run.contract.parameters
    return [tag for index, tag in run.world.tags.items() if parameters[index].claim("noalias") is not None]


def parameter_conflicts(run: Run, tags: list[int], *, surely: bool = True) -> Iterator[Term]:
    alg = run.alg
    for first, second in combinations(run.accesses if tags else (), 2):
        one, other = first.pointer.tag, second.pointer.tag
        if one != other:
            restricted = alg.any(*(alg.equals(each, tag) for each in (one, other) for tag in tags))
            unsure = alg.any(alg.equals(one, UNSURE), alg.equals(other, UNSURE)) if surely else alg.false
            yield alg.all(restricted, alg.ne(one, other), alg.not_(unsure), _clash(run, first, second))


def conflicts(run: Run) -> Term:
    """When two of the run's accesses contradict their claims, which is undefined."""
    if any("noalias" in access.instruction.metadata for access in run.accesses):
        run.alg.approximated.add("alias scopes")
    return run.alg.any(*_type_conflicts(run, _typed(run)), *parameter_conflicts(run, _restricted_tags(run)))


def new_conflicts(source: Run, target: Run) -> Term:
    """Those that break a `noalias` which only the target has."""
    return target.alg.any(*parameter_conflicts(target, _new_tags(source, target)))


def _new_tags(source: Run, target: Run) -> list[int]:
    return [tag for tag in _restricted_tags(target) if tag not in _restricted_tags(source)]


def covers(alg: FoldingTerms, access: Access, byte: Place) -> Term:
    inside = alg.ult(alg.distance(byte.address, access.pointer.address), access.size)
    return alg.all(access.guard, alg.eq(byte.block, access.pointer.block), inside)


def unsupported_claims(source: Run, target: Run, byte: Place) -> dict[str, Term]:
    """For each kind of claim, when the target makes one about this byte that does not follow from the source's."""
    alg, pointers, block = target.alg, target.pointers, byte.block
    outside = alg.ult(block, pointers.block(FIRST_CONSTANT))
    visible = alg.all(alg.ule(pointers.block(FIRST_LOCAL), block), alg.ult(block, pointers.block(FIRST_PRIVATE)))

    def unmatched(mine: list[Access], theirs: list[Access]) -> Term:
        lacking = []
        for is_write in (False, True):
            backing = [access for access in theirs if access.is_write >= is_write]
            known = {access[:3] for access in backing}
            novel = [
                covers(alg, access, byte) for access in mine if access.is_write == is_write and access[:3] not in known
            ]
            if novel:
                lacking.append(
                    alg.all(alg.any(*novel), alg.not_(alg.any(*(covers(alg, each, byte) for each in backing))))
                )
        return alg.any(*lacking)

    mine, theirs = _typed(target), _typed(source)
    private = [entry for entry in mine if max(pointers.origins(entry[0].pointer.block)) >= FIRST_PRIVATE]
    by_type = (
        unmatched([a for a, own in mine if own == tag], [a for a, own in theirs if tag.follows_from(own)])
        for tag in dict.fromkeys(tag for _, tag in mine)
    )
    return {
        "!tbaa": alg.any(alg.all(alg.any(outside, visible), alg.any(*by_type)), *_type_conflicts(target, private)),
        "noalias": alg.any(alg.all(outside, _by_parameter(source, target, unmatched)), _new_noalias(source, target)),
        "write to memory that the source may leave alone": alg.all(outside, _new_write(source, target, unmatched)),
        "load of a type with spare bits": alg.all(outside, _by_odd_type(source, target, unmatched)),
        "alias scopes": _by_scope(source, target, unmatched),
    }


_Unmatched = Callable[[list[Access], list[Access]], Term]


def _new_write(source: Run, target: Run, unmatched: _Unmatched) -> Term:
    """Even one that changes nothing may race with another thread, or break a caller's `noalias`."""
    return unmatched([access for access in target.accesses if access.is_write], source.accesses)


def _by_odd_type(source: Run, target: Run, unmatched: _Unmatched) -> Term:
    """To load a type such as i1 is to claim that it was stored as that type."""

    def of_type(run: Run, type: Type) -> list[Access]:
        return [each for each in run.accesses if type in (each.instruction.type, each.instruction.operands[0].type)]

    loaded = (access.instruction.type for access in target.accesses if access.instruction.opcode == "load")
    odd = [type for type in dict.fromkeys(loaded) if target.world.layout.bits(type) % 8]
    loads = {type: [access for access in of_type(target, type) if not access.is_write] for type in odd}
    return target.alg.any(*(unmatched(loads[type], of_type(source, type)) for type in odd))


def _by_parameter(source: Run, target: Run, unmatched: _Unmatched) -> Term:
    alg = target.alg

    def where(run: Run, tag: int, based: bool) -> list[Access]:
        tests = ((access, alg.equals(access.pointer.tag, tag)) for access in run.accesses)
        narrowed = (a._replace(guard=alg.all(a.guard, test if based else alg.not_(test))) for a, test in tests)
        return [access for access in narrowed if access.guard != alg.false]

    kept = [tag for tag in _restricted_tags(target) if tag in _restricted_tags(source)]
    cases = ((tag, based) for tag in kept for based in (True, False))
    return alg.any(*(unmatched(where(target, *case), where(source, *case)) for case in cases))


def _new_noalias(source: Run, target: Run) -> Term:
    """Outside code may access memory too, and in ways that are not followed."""
    tags = _new_tags(source, target)
    calls = (call.state.guard for call in target.calls if tags and (call.touches.everything or call.touches.blocks))
    return target.alg.any(*calls, *parameter_conflicts(target, tags, surely=False))


def _by_scope(source: Run, target: Run, unmatched: _Unmatched) -> Term:
    """Scopes are told apart by the order in which they first appear."""
    alg = target.alg
    if not any("noalias" in step.instruction.metadata for step in target.steps):
        return alg.false
    kinds = {kind for call in target.calls for kind in call.instruction.metadata}
    if kinds & {"noalias", "alias.scope"} or _renews_scopes(source, target):
        return alg.true
    mine, theirs = _scoped(target), _scoped(source)
    return alg.any(*(unmatched(accesses, theirs.get(claim, [])) for claim, accesses in mine.items()))


def _renews_scopes(*runs: Run) -> bool:
    """A scope that is declared twice, in a loop or in an inlined callee is a new one each time."""
    for run in runs:
        looping = CFG(run.function).loop_of
        declarations = [step.instruction for step in run.steps if _declares_scope(step.instruction)]
        if len({str(each.arguments[0]) for each in declarations}) < len(declarations):
            return True
        if any(each.block in looping or each.block.function is not run.function for each in declarations):
            return True
    return False


def _declares_scope(instruction: Instruction) -> bool:
    return intrinsic_name(instruction) == "experimental.noalias.scope.decl"


def _scoped(run: Run) -> dict[Hashable, list[Access]]:
    metadata = run.function.module.metadata
    numbers: dict[str, int] = {}

    def numbered(access: Access, kind: str) -> frozenset[tuple[int, ...]]:
        scopes = metadata[access.instruction.metadata[kind]].items if kind in access.instruction.metadata else ()
        with_domains = ((scope, metadata[scope].items[1]) for scope in scopes)
        return frozenset(tuple(numbers.setdefault(node, len(numbers)) for node in pair) for pair in with_domains)

    groups: dict[Hashable, list[Access]] = {}
    for access in run.accesses:
        claim = numbered(access, "alias.scope"), numbered(access, "noalias")
        if any(claim):
            groups.setdefault(claim, []).append(access)
    return groups
