"""Stochastic search, as in STOKE: a Metropolis walk over programs, whose energy is their wrong bits plus their cost.

Hundreds of walks at a ladder of temperatures take each step together. An episode starts either from the best program
so far, to improve it, or from noise, to find an unrelated one. Now and then the worst walks restart from better ones.
"""

import numpy as np

from burnish.semantics.arrays import Mask, Numbers
from burnish.semantics.expressions import instructions_in
from burnish.superopt.cegis import Verifier
from burnish.superopt.cost_model import CYCLE
from burnish.superopt.population import ARITY, IMMEDIATE, InstructionSet, Population
from burnish.superopt.problem import Method
from burnish.superopt.vocabulary import FULL, Vocabulary

_WALKS = 1024
_STEPS = 160
_CONSTANTS = 24
_RESAMPLE_EVERY = 8
_SPARE_SLOTS = 3
_LONGEST = 28
_FRESH_SLOTS = (5, 7, 9)
_MAX_OFFERS = 4


class StochasticSearch:
    def __init__(self, verifier: Verifier) -> None:
        self.verifier = verifier
        self.proposals = 0
        self._episodes = 0
        self._random = np.random.default_rng(0)

    def describe(self) -> str:
        return f"{self.proposals:,} random mutations" if self.proposals else ""

    def run(self, steps: int = _STEPS) -> None:
        """One episode."""
        verifier = self.verifier
        if not verifier.bound or not verifier.has_tests(Method.STOCHASTIC) or not verifier.problem.goal.inputs:
            return
        self._episodes += 1
        episode = _Episode(
            verifier,
            Vocabulary(verifier.problem, verifier.best, FULL, _CONSTANTS),
            self._random,
            is_fresh=self._episodes % 2 == 0,
        )
        for step in range(1, steps + 1):
            verifier.check_time()
            episode.step()
            self.proposals += _WALKS
            if step % _RESAMPLE_EVERY == 0:
                episode.resample()


class _Episode:
    def __init__(self, verifier: Verifier, vocabulary: Vocabulary, random: np.random.Generator, is_fresh: bool) -> None:
        self.verifier = verifier
        self.random = random
        self.program = verifier.plain(verifier.best)
        self.vocabulary = vocabulary
        self.constants = np.array([value for values in vocabulary.constants.values() for value in values], np.uint64)
        self.temperatures = np.geomspace(0.3, 4.0, _WALKS)
        self._take_sample()
        count = len(instructions_in(self.program, stop=verifier.problem.free))
        is_fresh |= count > _LONGEST
        self.walks = self._noise(min(count + 1, random.choice(_FRESH_SLOTS)) if is_fresh else count + _SPARE_SLOTS + 1)
        if not is_fresh:
            self._start_from_program(count)
        self.live = self.machine.liveness(self.walks)
        self.energies = self._weigh(self.walks, self.live)

    def step(self) -> None:
        proposed = self.walks[np.arange(_WALKS)]
        self._mutate(proposed, np.arange(_WALKS))
        self._mutate(proposed, np.flatnonzero(self.random.random(_WALKS) < 0.3))
        live, known = self.machine.liveness(proposed), len(self.verifier.tests.counterexamples)
        energies = self._weigh(proposed, live)
        allowed = self.temperatures * self.random.exponential(size=_WALKS)
        accepted = np.flatnonzero(energies - self.energies <= allowed)
        self.walks[accepted] = proposed[accepted]
        self.live[accepted], self.energies[accepted] = live[accepted], energies[accepted]
        if len(self.verifier.tests.counterexamples) > known:
            self._take_sample()
            self.energies = self._weigh(self.walks, self.live)

    def resample(self) -> None:
        ranked = np.argsort(self.energies)
        worst, better = ranked[-_WALKS // 4 :], self.random.choice(ranked[: _WALKS // 4], _WALKS // 4)
        self.walks[worst] = self.walks[better]
        self.live[worst], self.energies[worst] = self.live[better], self.energies[better]

    def _take_sample(self) -> None:
        self.sample = self.verifier.tests.sample()
        self.machine = InstructionSet(self.vocabulary, self.program, self.sample)

    def _weigh(self, population: Population, live: Mask) -> Numbers:
        """The energies. Programs that pass every test and are cheap enough go to the verifier on the way."""
        bits = self.program.bits
        care = self.verifier.problem.goal.demanded % (1 << bits)
        wrong = np.bitwise_count((self.machine.run(population, live) ^ self.sample.expected.values) & care)
        errors = (0.5 * (wrong > 0) + wrong * (2 / care.bit_count() if care else 0)).sum(axis=1)
        prices = self.machine.prices(population, live)
        hopeful = np.flatnonzero((errors == 0) & (prices < self.verifier.bound))
        chosen = hopeful[np.argsort(prices[hopeful], kind="stable")[:_MAX_OFFERS]]
        self.verifier.offer_all((self.machine.decode(population, member) for member in chosen), Method.STOCHASTIC)
        return np.asarray(errors + prices / CYCLE)

    def _noise(self, length: int) -> Population:
        slots = np.broadcast_to(np.arange(length)[:, None], (_WALKS, length, ARITY))
        constants = self.random.choice(self.constants, slots.shape)
        return Population(self._steps(slots.shape[:2]), self._registers(slots), constants)

    def _start_from_program(self, count: int) -> None:
        """The spare slots lie in other places in each group of walks."""
        for group in np.array_split(self.random.permutation(_WALKS), 8):
            members = self.walks[group]
            slots = np.sort(self.random.choice(count + _SPARE_SLOTS, count, replace=False))
            self.machine.encode(self.program, list(slots), members)
            self.walks[group] = members

    def _steps(self, shape: tuple[int, ...]) -> Numbers:
        return np.asarray(self.random.choice(len(self.machine.templates), shape, p=self.machine.chances))

    def _registers(self, slots: Numbers) -> Numbers:
        earlier = self.random.integers(len(self.machine.leaves) + slots)
        return np.where(self.random.random(slots.shape) < 0.25, IMMEDIATE, earlier)

    def _any_of(self, flags: Mask) -> Numbers:
        """In each row, a column that is set, if one is."""
        return np.asarray((self.random.random(flags.shape) * flags).argmax(axis=1))

    def _mutate(self, population: Population, members: Numbers) -> None:
        slots = self._any_of(self.live[members])
        places = self.random.integers(self.machine.arities[population.steps[members, slots]])
        moves = [self._change_step, self._change_operand, self._change_constant, self._replace, self._insert]
        kinds = self.random.choice(len(moves), len(members), p=[0.2, 0.25, 0.15, 0.15, 0.25])
        for kind, move in enumerate(moves):
            chosen = kinds == kind
            move(population, members[chosen], slots[chosen], places[chosen])

    def _change_step(self, population: Population, members: Numbers, slots: Numbers, _: Numbers) -> None:
        population.steps[members, slots] = self._steps(members.shape)

    def _change_operand(self, population: Population, members: Numbers, slots: Numbers, places: Numbers) -> None:
        population.operands[members, slots, places] = self._registers(slots)
        population.constants[members, slots, places] = self.random.choice(self.constants, len(members))

    def _change_constant(self, population: Population, members: Numbers, slots: Numbers, _: Numbers) -> None:
        places = self._any_of(population.operands[members, slots] == IMMEDIATE)
        old, other = population.constants[members, slots, places], self.random.choice(self.constants, len(members))
        bit = np.uint64(1) << self.random.integers(max(self.vocabulary.widths), size=len(members), dtype=np.uint64)
        options = [old + 1, old - 1, old ^ bit, -old, ~old, old + other, old ^ other, other]
        population.constants[members, slots, places] = np.choose(
            self.random.integers(len(options), size=len(old)), options
        )

    def _replace(self, population: Population, members: Numbers, slots: Numbers, places: Numbers) -> None:
        self._change_step(population, members, slots, places)
        for place in range(ARITY):
            self._change_operand(population, members, slots, np.full(len(members), place))

    def _insert(self, population: Population, members: Numbers, slots: Numbers, places: Numbers) -> None:
        """Put a new instruction, in an idle slot, between an operand and its user."""
        first = len(self.machine.leaves)
        old, positions = population.operands[members, slots, places], np.arange(self.live.shape[1])
        is_free = ~self.live[members] & (positions < slots[:, None]) & (positions > old[:, None] - first)
        fits = is_free.any(axis=1)
        members, slots, places, idle = members[fits], slots[fits], places[fits], self._any_of(is_free[fits])
        self._replace(population, members, idle, places)
        taken = self.random.integers(self.machine.arities[population.steps[members, idle]])
        population.operands[members, idle, taken] = old[fits]
        population.operands[members, slots, places] = first + idle
