"""Makes and judges the pairs of a seed. Each pair depends only on the seed and its number."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from random import Random

from tests.verify.fuzz.c_edits import edit_pair
from tests.verify.fuzz.c_judging import judged_c
from tests.verify.fuzz.construct_pairs import construct_pair
from tests.verify.fuzz.judging import Outcome, judged
from tests.verify.fuzz.library_pairs import judged_library
from tests.verify.fuzz.pairs import generated_pair, narrow_pair, real_pair

#: Of every hundred pairs of IR. A real one costs some twenty times as much as the others.
_NARROW, _REAL = 10, 1
#: The last of each hundred.
_CONSTRUCTS, _LIBRARY = range(88, 97), range(97, 100)


@dataclass(frozen=True)
class Campaign:
    seed: int
    #: The prover's CPU time for one small pair.
    seconds: float = 0.2
    #: A folder of real pairs to mutate.
    real: Path | None = None

    def c_outcomes(self, numbers: range) -> Iterator[tuple[int, Outcome]]:
        pairs = [edit_pair(Random(f"{self.seed}/{number}")) for number in numbers]
        return zip(numbers, judged_c(pairs, 3 * self.seconds), strict=True)

    def ir_outcomes(self, numbers: range) -> Iterator[tuple[int, Outcome]]:
        for number in numbers:
            random, place = Random(f"{self.seed}/{number}"), number % 100
            if place < _NARROW:
                yield number, judged(narrow_pair(random), self.seconds)
            elif place < _NARROW + _REAL and self.real:
                yield number, judged(real_pair(random, self.real), 5 * self.seconds)
            elif place in _CONSTRUCTS:
                yield number, judged(construct_pair(random), self.seconds)
            elif place in _LIBRARY:
                yield number, judged_library(random, self.seconds)
            else:
                yield number, judged(generated_pair(random), self.seconds)
