"""Loop alignment: guesses which loops of the two sides correspond, where to cut them, and at what rates they run."""

from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import chain, islice, product

from burnish.analysis.induction import inductions, trip_bound
from burnish.ir.alias_scopes import has_scopes
from burnish.ir.cfg import CFG, Loop
from burnish.ir.graph import reachable
from burnish.ir.model import Block, Instruction
from burnish.ir.types import I1
from burnish.ir.values import ConstInt, Value
from burnish.semantics.effects import effects_of
from burnish.semantics.operations import intrinsic_name
from burnish.verify.kernel.certificate import Lockstep, Stuttering, Treatment, Unrolled
from burnish.verify.kernel.loops import has_events

#: A loop that runs at most this often may be run to its end. That covers a loop over the bits of a word.
_MOST_ITERATIONS = 65
_FEW_ITERATIONS = 8
_MOST_UNROLLED = 3000
_MOST_CUTS = 4
_MOST_FACTOR = 128
_MOST_STEPS = 2
_MOST_PEELED = 8
_PATIENT_TRIES = 2


class Plan:
    """For each loop of the target, and each of the source that has no partner, the treatments that are left to try."""

    def __init__(self, source: CFG, target: CFG, pairs: dict[Loop, Loop]) -> None:
        self._options: dict[Loop, list[Treatment]] = {}
        #: Whether the solver gets all the time that it wants to show that two loops run together.
        self.is_patient = False
        for loop in target.loops:
            options = _locksteps(source, pairs[loop], target, loop) if loop in pairs else _alone(target, loop)
            self._options[loop] = list(options)
        for old in source.loops if not any(map(has_scopes, source.function.instructions())) else ():
            # That the ranges which a run-time check compares do not wrap round follows from the last iteration.
            checked = (
                new for new in target.loops if pairs.get(new) is old and any(map(has_scopes, new.instructions()))
            )
            for new in islice(checked, 1):
                self._options[new] = [replace(each, foresees_end=True) for each in _locksteps(source, old, target, new)]
        self._options |= {loop: list(_alone(source, loop)) for loop in source.loops if loop not in pairs.values()}
        # No certificate has a nest of loops go with one loop, so other cuts would fail just as the first does.
        for inner in (loop for loop in pairs if loop.parent and pairs.get(loop.parent) is pairs[loop]):
            for loop in (loop for loop in pairs if pairs[loop] is pairs[inner]):
                del self._options[loop][1:]

    @staticmethod
    def uniform(source: CFG, target: CFG, treatment: Treatment) -> "Plan":
        plan = Plan(source, target, {})
        plan._options = {loop: [treatment] for loop in plan._options}
        plan.is_patient = True
        return plan

    def be_patient(self) -> None:
        """With the likeliest treatments only."""
        self._options = {loop: options[:_PATIENT_TRIES] for loop, options in self._options.items()}
        self.is_patient = True

    def prefer(self, loop: Loop, treatment: Treatment) -> None:
        self._options[loop].insert(0, treatment)

    def treatment(self, loop: Loop) -> Treatment:
        return self._options[loop][0]

    def partners(self, source: Loop) -> list[Lockstep]:
        current = (options[0] for options in self._options.values())
        return [option for option in current if isinstance(option, Lockstep) and option.source is source]

    def has_remainder(self, loop: Loop) -> bool:
        """Whether this loop of the target is unrolled, and leaves some iterations to a later one."""
        step = self.treatment(loop) if loop in self._options else None
        return isinstance(step, Lockstep) and step.factor > self.partners(step.source)[-1].factor

    def look_ahead(self) -> bool:
        """In all loops, since the target may have hoisted code out of any. False if they all do already."""
        steps = (options[0] for options in self._options.values())
        plain = [step for step in steps if isinstance(step, Lockstep) and not step.looks_ahead]
        for step in plain:
            self._options[step.target][0] = replace(step, looks_ahead=True)
        return bool(plain)

    def keep_peeling(self, loop: Loop) -> None:
        """The two sides do enter and go round it together, so they start in the same iteration."""
        if loop in self._options and isinstance(step := self.treatment(loop), Lockstep):
            steps = (each for each in self._options[loop] if isinstance(each, Lockstep))
            self._options[loop] = [each for each in steps if each.peeled == step.peeled]

    def advance(self, loop: Loop) -> bool:
        """Go on to the loop's next treatment, if it has one. The partners of one loop keep to one cut."""
        if len(self._options.get(loop, ())) <= 1:
            return False
        del self._options[loop][0]
        if isinstance(chosen := self.treatment(loop), Lockstep):
            for other in (other for other in self.partners(chosen.source) if other.cut is not chosen.cut):
                self._options[other.target].sort(key=lambda option: getattr(option, "cut", None) is not chosen.cut)
        return True


def plans(source: CFG, target: CFG) -> Iterator[Plan]:
    pairs = _pair(source, target)
    # Where two loops have one partner, and the less alike only computes though that partner does more, it is new.
    likest = {old: new for new, old in reversed(pairs.items())}
    added = [new for new, old in pairs.items() if likest[old] is not new and _only_computes(new) > _only_computes(old)]
    if added:
        plan = Plan(source, target, {new: old for new, old in pairs.items() if new not in added})
        for loop in added:
            plan.prefer(loop, Unrolled(_FEW_ITERATIONS))
        yield plan
    yield Plan(source, target, pairs)
    loops = [*source.loops, *target.loops]
    if pairs and all(map(_only_computes, loops)):
        yield Plan(source, target, {})


def _only_computes(loop: Loop) -> bool:
    return not _traffic(loop) and not has_events(loop)


def _shares_names(step: Lockstep) -> bool:
    """Whether the headers have phis of the same names, as when a pass has left the loop's shape alone."""
    names = ({phi.name for phi in loop.header.phis if not phi.name.isdigit()} for loop in (step.source, step.target))
    count = len(step.source.header.phis)
    is_at_headers = step.cut is step.source.header and step.target_cut is step.target.header
    return is_at_headers and len(set.intersection(*names)) == count == len(step.target.header.phis)


def phis_behind(loop: Loop, value: Value) -> set[Value]:
    """The loop's variables that it is computed from, and not merely read through."""
    return reachable([value], lambda each: _inputs(loop, each)).intersection(loop.header.phis)


def _inputs(loop: Loop, value: Value) -> list[Value]:
    if not isinstance(value, Instruction) or not loop.defines(value) or value in loop.header.phis:
        return []
    return [] if value.opcode in ("load", "call") else value.operands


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
        old, new = (features[loop] for loop in pair)
        places = (cfg.loops.index(loop) / len(cfg.loops) for cfg, loop in zip((source, target), pair, strict=True))
        kinds = len(old.keys() & new.keys()) / len(old.keys() | new.keys())
        return kinds + (old & new).total() / (old | new).total() - abs(float.__sub__(*places)) / 10

    pairs: dict[Loop, Loop] = {}
    ranked = sorted(product(source.loops, target.loops), key=likeness, reverse=True)
    for is_exclusive in (len(source.loops) >= len(target.loops), False):
        for old, new in ranked:
            if new not in pairs and not (is_exclusive and old in pairs.values()):
                pairs[new] = old
    return pairs


def _opening(block: Block, loop: Loop) -> list[Hashable]:
    """What runs from `block` to the first branch; whether that can leave the loop, and whether it tests memory."""
    found: list[Hashable] = []
    for _ in loop.blocks:
        found += [item.callee or item.opcode for item in block.instructions if item.opcode in ("load", "store", "call")]
        if len(block.successors) != 1 or block.successors[0] not in loop:
            break
        block = block.successors[0]
    tested = reachable(block.terminator.operands[:1], lambda value: _inputs(loop, value))
    reads = any(
        isinstance(each, Instruction) and each.block is block and effects_of(each).reads_memory for each in tested
    )
    return [*found, (all(successor in loop for successor in block.successors), reads)]


def _landmarks(loop: Loop, start: Block) -> list[Hashable]:
    """The loop's accesses, calls and comparisons, once round from `start`. Rotation turns this list round too."""
    items, found = list(loop.instructions()), list[Hashable]()
    at = items.index(start.instructions[0])
    for item in items[at:] + items[:at]:
        if item.opcode == "icmp" and phis_behind(loop, item):
            found.append("test of a variable")
        elif item.opcode == "icmp":
            found.append(("test", *(each.signed for each in item.operands if isinstance(each, ConstInt))))
        elif item.opcode in ("load", "store") or (item.site and not intrinsic_name(item)):
            found.append((item.callee or item.opcode, item.type.scalar))
    return found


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
    while block is not loop.header and _only_steps(block) and len(cfg.predecessors[block]) == 1:
        block = cfg.predecessors[block][0]
    return any(successor not in loop for successor in block.successors)


def _only_steps(block: Block) -> bool:
    """Whether it does no more than move a counter on, which an optimiser does before the test instead."""
    is_pure = all(effects_of(item).is_speculatable for item in block.instructions[:-1])
    return is_pure and len(block.successors) == 1 and len(block.instructions) <= _MOST_STEPS


def _follows_exit(cfg: CFG, loop: Loop, cut: Block) -> bool:
    """Whether the branch before it can leave the loop, at once or as the first half of `&&`."""
    origin = cfg.predecessors[cut][0]
    others = [other for other in origin.successors if other is not cut]
    return any(
        other not in loop or any(phi.type is I1 and isinstance(phi.incoming(origin), ConstInt) for phi in other.phis)
        for other in others
    )


def _locksteps(source: CFG, old: Loop, target: CFG, new: Loop) -> Iterator[Lockstep]:
    is_rotated = _tests_last(target, new) and not _tests_last(source, old)
    wanted = _opening(new.header, new)

    def likeness(cut: Block) -> tuple[int, float]:
        is_likely = cut is old.header or _follows_exit(source, old, cut)
        similarity = SequenceMatcher(None, _opening(cut, old), wanted).ratio()
        matches = SequenceMatcher(None, _landmarks(old, cut), _landmarks(new, new.header)).get_matching_blocks()
        in_order = sum(match.size for match in matches) if is_likely else 0
        return in_order, similarity + ((cut is not old.header) == is_rotated) / 2 + is_likely

    cuts = [(cut, new.header) for cut in sorted(_cuts(source, old), key=likeness, reverse=True)]
    factors, peeled_count = _factors(old, new), _peeled_count(old, new)
    # Where both test first, and the tests differ, the sides are together only once both have passed them.
    at = len(cuts) if _tests_last(target, new) else 0 if factors[0] > 1 or peeled_count else 1
    cuts[at:at] = product(_bodies(source, old), _bodies(target, new))
    for peeled, factor, (cut, target_cut) in product((peeled_count, 0) if peeled_count else (0, 1), factors, cuts):
        step = Lockstep(old, new, cut, target_cut, factor, peeled)
        yield replace(step, looks_ahead=not _shares_names(step))


def _bodies(cfg: CFG, loop: Loop) -> list[Block]:
    """The block that follows the test at the top of the loop, if there is one."""
    return [
        cut for cut in _cuts(cfg, loop)[1:] if any(each not in loop for each in cfg.predecessors[cut][0].successors)
    ][:1]


def _peeled_count(old: Loop, new: Loop) -> int:
    """By how many steps the target's counters start after the source's, as they do once iterations are peeled."""
    early, late = (
        {(start, each.stride) for each in inductions(loop).values() if (start := _folded(each.start)) is not None}
        for loop in (old, new)
    )
    counts = range(1, _MOST_PEELED + 1) if early.isdisjoint(late) else ()
    fitting = (n for n in counts for start, stride in early if stride and (start + n * stride, stride) in late)
    return next(fitting, 0)


def _folded(value: Value) -> int | None:
    """A constant, or a sum of constants such as peeling leaves."""
    if isinstance(value, Instruction) and value.opcode == "add" and isinstance(step := value.operands[1], ConstInt):
        start = _folded(value.operands[0])
        return None if start is None else start + step.signed
    return value.signed if isinstance(value, ConstInt) else None


def _factors(old: Loop, new: Loop) -> list[int]:
    """How many times the target has unrolled the loop, judged by its strides and by how much it touches."""
    strides = [{abs(each.stride) for each in inductions(loop).values() if each.stride} for loop in (old, new)]
    ratios = {
        wide // narrow for narrow, wide in product(*strides) if not wide % narrow and wide <= _MOST_FACTOR * narrow
    }
    sizes = ((measure(old), measure(new)) for measure in (_moving_traffic, _traffic, _length))
    expected = next(wide / narrow for narrow, wide in sizes if narrow and wide)
    ratios |= {round(expected)} if 1 < expected == round(expected) <= _MOST_FACTOR and len(ratios) < 2 else set()
    return sorted(ratios | {1}, key=lambda factor: max(factor / expected, expected / factor))[:2]


def _length(loop: Loop) -> int:
    return len(list(loop.instructions()))


def _traffic(loop: Loop) -> int:
    def size(item: Instruction) -> int:
        effects = effects_of(item)
        sizes = [access.size.value for access in effects.reads + effects.writes if isinstance(access.size, ConstInt)]
        return sum(sizes) or int(effects.writes_unknown)

    return sum(map(size, loop.instructions()))


def _moving_traffic(loop: Loop) -> int:
    """The bytes written at addresses that move, or failing that read. An optimiser seldom changes how many."""
    effects = [effects_of(item) for item in loop.instructions() if item.opcode in ("load", "store")]
    writes, reads = (
        sum(each.size.value for each in accesses if isinstance(each.size, ConstInt) and phis_behind(loop, each.pointer))
        for accesses in (chain(*(each.writes for each in effects)), chain(*(each.reads for each in effects)))
    )
    return writes or reads


def _stops_soon(loop: Loop) -> bool:
    """Whether a counter that starts at a constant is compared with one that is only a few steps on."""
    counters, steps = inductions(loop), []
    for item in (item for item in loop.instructions() if item.opcode == "icmp"):
        counter, limit = counters.get(item.operands[0]), item.operands[1]
        if counter and counter.stride and isinstance(counter.start, ConstInt) and isinstance(limit, ConstInt):
            steps.append((limit.signed - counter.start.signed) // counter.stride)
    return any(0 < each < _FEW_ITERATIONS for each in steps)


def _alone(cfg: CFG, loop: Loop) -> Iterator[Treatment]:
    bound, size = trip_bound(cfg, loop), _length(loop)
    if bound and bound * size <= _MOST_UNROLLED:
        yield Unrolled(bound, may_end_early=False)
    cuts = sorted(_cuts(cfg, loop)[:2], key=lambda cut: (cut is loop.header) != _tests_last(cfg, loop))
    options: list[Treatment] = [*map(Stuttering, cuts), Unrolled(min(_MOST_ITERATIONS, _MOST_UNROLLED // size + 1))]
    if has_events(loop) or sum(item.opcode == "store" for item in loop.instructions()) > 1 or _stops_soon(loop):
        options.insert(0, Unrolled(_FEW_ITERATIONS))
    yield from options
