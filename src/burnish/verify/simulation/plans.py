"""Guessing which loops correspond, and how. Nothing here is trusted: a wrong plan only fails to give a proof."""

from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import product

from burnish.analysis.induction import inductions, trip_bound
from burnish.ir.cfg import CFG, Loop
from burnish.ir.model import Block, Instruction
from burnish.ir.values import ConstInt
from burnish.semantics.effects import effects_of
from burnish.semantics.operations import intrinsic_name
from burnish.verify.simulation.cuts import has_events

#: A loop that runs at most this often may be run to its end. That covers a loop over the bits of a word.
_MOST_PASSES = 65
_MOST_UNROLLED = 3000
_MOST_CUTS = 4
_MOST_FACTOR = 64


@dataclass(frozen=True)
class Lockstep:
    """Each time the target is at its loop's header, the source is at `cut`."""

    source: Loop
    target: Loop
    cut: Block
    #: How often the source goes round for each time that the target does.
    factor: int = 1
    #: How often the source goes round before the target enters its loop.
    peeled: int = 0


@dataclass(frozen=True)
class Unrolled:
    """A loop without a partner is run until it is left."""

    passes: int


@dataclass(frozen=True)
class Silent:
    """A loop without a partner is shown to end, and then stands for its last iteration."""

    cut: Block


Treatment = Lockstep | Unrolled | Silent


class Plan:
    """For each loop of the target, and each of the source that has no partner, the treatments that are left to try."""

    def __init__(self, source: CFG, target: CFG, pairs: dict[Loop, Loop]) -> None:
        self._options: dict[Loop, list[Treatment]] = {}
        for loop in target.loops:
            options = _locksteps(source, pairs[loop], target, loop) if loop in pairs else _alone(target, loop)
            self._options[loop] = list(options)
        self._options |= {loop: list(_alone(source, loop)) for loop in source.loops if loop not in pairs.values()}

    def treatment(self, loop: Loop) -> Treatment:
        return self._options[loop][0]

    def partners(self, source: Loop) -> list[Lockstep]:
        current = (options[0] for options in self._options.values())
        return [option for option in current if isinstance(option, Lockstep) and option.source is source]

    def advance(self, loop: Loop) -> bool:
        """Go on to the loop's next treatment, if it has one. The partners of one loop keep to one cut."""
        if len(self._options[loop]) == 1:
            return False
        del self._options[loop][0]
        if isinstance(chosen := self.treatment(loop), Lockstep):
            for other in (other for other in self.partners(chosen.source) if other.cut is not chosen.cut):
                self._options[other.target].sort(key=lambda option: getattr(option, "cut", None) is not chosen.cut)
        return True


def plans(source: CFG, target: CFG) -> Iterator[Plan]:
    pairs = _pair(source, target)
    yield Plan(source, target, pairs)
    loops = [*source.loops, *target.loops]
    if pairs and not any(_traffic(loop) or has_events(loop) for loop in loops):
        yield Plan(source, target, {})


def shares_names(step: Lockstep) -> bool:
    """Whether the headers have phis of the same names, as when a pass has left the loop's shape alone."""
    names = ({phi.name for phi in loop.header.phis if not phi.name.isdigit()} for loop in (step.source, step.target))
    count = len(step.source.header.phis)
    return step.cut is step.source.header and len(set.intersection(*names)) == count == len(step.target.header.phis)


def _features(loop: Loop) -> Counter[Hashable]:
    found: Counter[Hashable] = Counter({("depth", loop.depth): 2})
    found.update(("phi", phi.name) for phi in loop.header.phis * 3 if not phi.name.isdigit())
    for item in loop.instructions():
        if item.opcode in ("load", "store"):
            found[item.opcode, (item.type if item.opcode == "load" else item.operands[0].type).scalar] += 2
        elif item.site and not intrinsic_name(item):
            found[item.callee] += 4
        elif item.opcode not in ("br", "phi", "getelementptr"):
            found[item.opcode] += 1
            found.update(operand.signed for operand in item.operands if isinstance(operand, ConstInt))
    return found


def _pair(source: CFG, target: CFG) -> dict[Loop, Loop]:
    """Each loop of the target with the one of the source that it most resembles; one to one as far as that goes."""
    features = {loop: _features(loop) for loop in (*source.loops, *target.loops)}

    def likeness(pair: tuple[Loop, Loop]) -> float:
        ours, theirs = (features[loop] for loop in pair)
        places = (cfg.loops.index(loop) / len(cfg.loops) for cfg, loop in zip((source, target), pair, strict=True))
        kinds = len(ours.keys() & theirs.keys()) / len(ours.keys() | theirs.keys())
        return kinds + (ours & theirs).total() / (ours | theirs).total() - abs(float.__sub__(*places)) / 10

    pairs: dict[Loop, Loop] = {}
    ranked = sorted(product(source.loops, target.loops), key=likeness, reverse=True)
    for is_exclusive in (len(source.loops) >= len(target.loops), False):
        for ours, theirs in ranked:
            if theirs not in pairs and not (is_exclusive and ours in pairs.values()):
                pairs[theirs] = ours
    return pairs


def _opening(block: Block, loop: Loop) -> list[Hashable]:
    """What runs from `block` to the first branch, and whether that can leave the loop."""
    found: list[Hashable] = []
    for _ in loop.blocks:
        found += [item.callee or item.opcode for item in block.instructions if item.opcode in ("load", "store", "call")]
        if len(block.successors) != 1 or block.successors[0] not in loop:
            break
        block = block.successors[0]
    return [*found, all(successor in loop for successor in block.successors)]


def _cuts(cfg: CFG, loop: Loop) -> list[Block]:
    """The header, and the places to which rotation may move it: just past a test, ahead of any inner loop."""
    cuts = [loop.header]
    for block in loop.blocks:
        if cfg.loop_of[block] is not loop or len(cuts) == _MOST_CUTS:
            break
        origins = cfg.predecessors[block]
        if block is not loop.header and len(origins) == 1 and len(origins[0].successors) > 1:
            cuts.append(block)
    return cuts


def _tests_last(cfg: CFG, loop: Loop) -> bool:
    """Whether the way back to the header ends in a test that can leave the loop."""
    block = loop.latches[-1]
    while (
        len(block.instructions) == 1 == len(block.successors) == len(cfg.predecessors[block])
        and block is not loop.header
    ):
        block = cfg.predecessors[block][0]
    is_one_block = all(len(other.instructions) == 1 for other in loop.blocks if other is not loop.header)
    return is_one_block or (block is not loop.header and any(successor not in loop for successor in block.successors))


def _locksteps(source: CFG, ours: Loop, target: CFG, theirs: Loop) -> Iterator[Lockstep]:
    is_rotated = _tests_last(target, theirs) and not _tests_last(source, ours)
    wanted = _opening(theirs.header, theirs)

    def likeness(cut: Block) -> float:
        return SequenceMatcher(None, _opening(cut, ours), wanted).ratio() + ((cut is not ours.header) == is_rotated) / 2

    cuts = sorted(_cuts(source, ours), key=likeness, reverse=True)
    for peeled, factor, cut in product((1, 0) if _starts_late(ours, theirs) else (0, 1), _factors(ours, theirs), cuts):
        yield Lockstep(ours, theirs, cut, factor, peeled)


def _starts_late(ours: Loop, theirs: Loop) -> bool:
    """Whether the target's counters start one step after the source's, as they do once an iteration is peeled."""
    early, late = (
        {(each.start.signed, each.stride) for each in inductions(loop).values() if isinstance(each.start, ConstInt)}
        for loop in (ours, theirs)
    )
    return early.isdisjoint(late) and any((start + stride, stride) in late for start, stride in early if stride)


def _factors(ours: Loop, theirs: Loop) -> list[int]:
    """How many times the target has unrolled the loop, judged by its strides and by how much it touches."""
    strides = [{abs(each.stride) for each in inductions(loop).values() if each.stride} for loop in (ours, theirs)]
    ratios = {
        wide // narrow for narrow, wide in product(*strides) if not wide % narrow and wide <= _MOST_FACTOR * narrow
    }
    expected = (_traffic(theirs) or len(list(theirs.instructions()))) / (
        _traffic(ours) or len(list(ours.instructions()))
    )
    return sorted(ratios | {1}, key=lambda factor: max(factor / expected, expected / factor))[:2]


def _traffic(loop: Loop) -> int:
    def size(item: Instruction) -> int:
        effects = effects_of(item)
        sizes = [access.size.value for access in effects.reads + effects.writes if isinstance(access.size, ConstInt)]
        return sum(sizes) or int(effects.writes_unknown)

    return sum(map(size, loop.instructions()))


def _alone(cfg: CFG, loop: Loop) -> Iterator[Treatment]:
    bound, size = trip_bound(cfg, loop), len(list(loop.instructions()))
    if bound and bound * size <= _MOST_UNROLLED:
        yield Unrolled(bound)
    yield from map(Silent, sorted(_cuts(cfg, loop)[:2], key=lambda cut: (cut is loop.header) != _tests_last(cfg, loop)))
    yield Unrolled(min(_MOST_PASSES, _MOST_UNROLLED // size + 1))
