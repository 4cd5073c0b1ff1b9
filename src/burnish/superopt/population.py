"""Many programs of one length held in arrays, so that all are mutated and run together.

A program is a row of slots over registers: first the leaves, then each slot's result, of which the last is the
program's. An operand of the wrong width is truncated or extended, so that every mutation gives a valid program.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from burnish.semantics.arrays import ARRAYS, Mask, Numbers, storage, words
from burnish.semantics.expressions import (
    Apply,
    Expr,
    Literal,
    instructions_in,
    literal,
    resized,
    substitute,
)
from burnish.superopt.testset import Sample, running_on
from burnish.superopt.vocabulary import CORE, Vocabulary, hole

#: In the place of a register: the slot's own constant.
IMMEDIATE = -1
ARITY = 3

_CAST_COST = 3


@dataclass(frozen=True)
class Population:
    #: By program and slot: the step's number; and by operand too, its register and its constant.
    steps: Numbers
    operands: Numbers
    constants: Numbers

    def __getitem__(self, chosen: Numbers) -> Population:
        return Population(self.steps[chosen], self.operands[chosen], self.constants[chosen])

    def __setitem__(self, chosen: Numbers, other: Population) -> None:
        self.steps[chosen], self.operands[chosen], self.constants[chosen] = other.steps, other.operands, other.constants


def template_of(node: Apply) -> Expr:
    """The step that does what `node` does. A plain cast is a copy, since operands are resized anyway."""
    if node.name in ("zext", "trunc"):
        return hole(0, node.bits)
    is_rotation = node.name in ("fshl", "fshr") and node.operands[0] is node.operands[1]
    numbers = (0, 0, 1) if is_rotation else range(len(node.operands))
    return Apply(node.op, tuple(hole(n, each.bits) for n, each in zip(numbers, node.operands, strict=True)), node.bits)


class InstructionSet:
    """The steps and leaves from which the programs for one problem are made, and how to run them."""

    def __init__(self, vocabulary: Vocabulary, program: Expr, sample: Sample) -> None:
        problem = vocabulary.problem
        self.vocabulary = vocabulary
        self.bits = program.bits
        self.leaves: list[Expr] = [*problem.goal.inputs, *sorted(problem.free, key=repr)]
        own = [template_of(node) for node in instructions_in(program, stop=problem.free)]
        offered = [form.template for form in vocabulary.forms if form.name not in ("zext", "trunc")]
        self.templates = list(dict.fromkeys([*(hole(0, bits) for bits in vocabulary.widths), *own, *offered]))
        self.holes = [list(dict.fromkeys(each.operands or [each])) for each in self.templates]
        self.arities = np.array([len(holes) for holes in self.holes])
        self.costs = np.array([problem.cost(template) for template in self.templates])
        self.widths = np.array([template.bits for template in self.templates])
        self.operand_widths = np.array([[node.bits for node in (holes * ARITY)[:ARITY]] for holes in self.holes])
        likely = np.array([each in own or getattr(each, "name", "") in CORE for each in self.templates])
        self.chances = (1 + 3 * likely) / (1 + 3 * likely).sum()
        self._type = storage(max(vocabulary.widths))
        run = sample.run()
        self._given = np.array(
            [np.broadcast_to(run.of(leaf).value.values, len(sample)) for leaf in self.leaves], self._type
        )
        self._junk = np.random.default_rng(0).integers(1 << 64, size=len(sample), dtype=np.uint64)

    def encode(self, program: Expr, slots: Sequence[int], into: Population) -> None:
        """Write the program's instructions into these slots of every member; the last slot copies its result."""
        registers = {leaf: index for index, leaf in enumerate(self.leaves)}
        nodes: list[Expr] = [*instructions_in(program, stop=self.vocabulary.problem.free)]
        for slot, node in zip(slots, nodes, strict=True):
            assert isinstance(node, Apply)
            step = self.templates.index(template_of(node))
            into.steps[:, slot] = step
            for place, operand in enumerate(node.operands[len(node.operands) - self.arities[step] :]):
                into.operands[:, slot, place] = registers.get(operand, IMMEDIATE)
                into.constants[:, slot, place] = operand.value if isinstance(operand, Literal) else 0
            registers[node] = len(self.leaves) + slot
        into.steps[:, -1] = self.templates.index(hole(0, self.bits))
        into.operands[:, -1, 0] = registers.get(program, 0)

    def decode(self, population: Population, member: int) -> Expr:
        values = list(self.leaves)
        for step, registers, constants in zip(*(part[member] for part in vars(population).values()), strict=True):
            operands: dict[Expr, Expr] = {
                node: literal(int(constant), node.bits)
                if register == IMMEDIATE
                else resized(values[register], node.bits)
                for node, register, constant in zip(self.holes[step], registers, constants, strict=False)
            }
            values.append(substitute(self.templates[step], operands))
        return resized(values[-1], self.bits)

    def liveness(self, population: Population) -> Mask:
        """By program and slot, whether the result depends on it."""
        count, length = population.steps.shape
        # The last column is a spare, which IMMEDIATE and the unused operands point at.
        live = np.zeros((count, len(self.leaves) + length + 1), np.bool_)
        live[:, -2] = True
        members = np.arange(count)[:, None]
        for slot in reversed(range(length)):
            is_read = (np.arange(ARITY) < self.arities[population.steps[:, slot], None]) & live[
                :, [len(self.leaves) + slot]
            ]
            live[members, np.where(is_read, population.operands[:, slot], IMMEDIATE)] = True
        return live[:, len(self.leaves) : -1]

    def prices(self, population: Population, live: Mask) -> Numbers:
        steps, registers = population.steps, population.operands
        leaf_widths = np.broadcast_to([leaf.bits for leaf in self.leaves], (len(steps), len(self.leaves)))
        widths = np.concatenate([leaf_widths, self.widths[steps]], axis=1)
        found = widths[np.arange(len(steps))[:, None, None], registers]
        is_cast = (found != self.operand_widths[steps]) & (registers != IMMEDIATE)
        casts = (is_cast & (np.arange(ARITY) < self.arities[steps][..., None])).sum(axis=2)
        own = ((self.costs[steps] + _CAST_COST * casts) * live).sum(axis=1)
        return np.asarray(own + _CAST_COST * (widths[:, -1] != self.bits))

    def run(self, population: Population, live: Mask) -> Numbers:
        """By program and test, the result. Poison and undefined behaviour give junk, which a `select` can discard."""
        count, length = population.steps.shape
        registers = np.empty((len(self.leaves) + length, count, self._given.shape[1]), self._type)
        registers[: len(self.leaves)] = self._given[:, None]
        for slot in range(length):
            members = np.flatnonzero(live[:, slot])
            members = members[np.argsort(population.steps[members, slot], kind="stable")]
            steps, starts = np.unique(population.steps[members, slot], return_index=True)
            sources = population.operands[members, slot].T
            operands = registers[sources, members]
            places, rows = np.nonzero(sources == IMMEDIATE)
            operands[places, rows] = population.constants[members[rows], slot, places][:, None]
            for step, start, end in zip(steps, starts, [*starts[1:], len(members)], strict=False):
                operands[0, start:end] = self._run_step(step, operands[:, start:end])
            registers[len(self.leaves) + slot, members] = operands[0]
        return words(registers[-1], self.bits).values

    def _run_step(self, step: int, operands: Numbers) -> Numbers:
        run = running_on(self.holes[step], operands)
        result = run.of(self.templates[step])
        is_junk = ARRAYS.any(result.poison, run.undefined)
        if is_junk is ARRAYS.false:
            return result.value.values
        return ARRAYS.ite(is_junk, words(self._junk, result.value.bits), result.value).values
