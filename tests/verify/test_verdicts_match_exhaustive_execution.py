import random
from collections import Counter

import pytest

from burnish.verify.verdict import Verdict
from tests.verify import exhaustive
from tests.verify.judging import judged


@pytest.mark.parametrize(("with_memory", "count"), [(False, 150), (True, 50)])
def test_valid_pairs_and_their_mutants(with_memory, count):
    generator, verdicts = random.Random(count), Counter()
    for number in range(count):
        source = [exhaustive.random_step(generator, index, with_memory) for index in range(generator.randint(2, 5))]
        target = [exhaustive.improved(generator, step) for step in source]
        if number % 5:
            target = exhaustive.mutated(generator, target, with_memory)
        text = exhaustive.to_ir("src", source) + exhaustive.to_ir("tgt", target)
        verdict = judged(text).verdict
        verdicts[verdict] += 1
        if verdict is not Verdict.UNKNOWN:
            assert verdict is (Verdict.PROVED if exhaustive.refines(source, target) else Verdict.REFUTED), text
    assert verdicts[Verdict.UNKNOWN] <= count // 25
    assert min(verdicts[Verdict.PROVED], verdicts[Verdict.REFUTED]) >= count // 5
