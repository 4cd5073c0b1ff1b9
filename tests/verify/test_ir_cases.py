"""Each file of cases/ir opens with its verdict, and perhaps with that of the pair `reversed`.

A file holds @src and @tgt, or is a NAME.old.ll whose @f is compared with that of NAME.new.ll. None has a time limit.
"""

import re
from pathlib import Path
from unittest.mock import patch

import pytest

from burnish.smt import cegis
from burnish.verify.strategy import judge
from burnish.verify.verdict import Assumptions
from tests.support.compile import ir_to_module
from tests.verify.judging import is_proved

ROOT = Path(__file__).parent / "cases" / "ir"
CASES = sorted(path for path in ROOT.rglob("*.ll") if not path.name.endswith(".new.ll"))


def sides(path):
    functions = ir_to_module(path.read_text()).functions
    if not path.name.endswith(".old.ll"):
        return functions["src"], functions["tgt"]
    return functions["f"], ir_to_module(path.with_name(path.name.replace(".old.", ".new.")).read_text()).functions["f"]


def check(source, target, expected):
    """The prover is also asked alone, since a test run that refutes the pair would hide a false proof."""
    if expected in ("not proved", "refuted"):
        # On a wrong pair CEGIS would go on through all its rounds, each like the last.
        with patch.object(cegis, "_MOST_ROUNDS", 6):
            assert not is_proved(source, target)
    if expected != "not proved":
        judgement = judge(source, target, Assumptions())
        assert judgement.verdict != "refuted" if expected == "not refuted" else judgement.verdict == expected, judgement


@pytest.mark.parametrize("path", CASES, ids=lambda path: str(path.relative_to(ROOT)))
def test_case(path):
    header = dict(re.findall(r"^; (verdict|reversed): (.*)", path.read_text(), re.MULTILINE))
    source, target = sides(path)
    check(source, target, header["verdict"])
    if "reversed" in header:
        check(target, source, header["reversed"])
