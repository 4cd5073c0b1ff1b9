"""Each NAME.old.c of cases/c opens with the worst verdict that it gets against NAME.new.c."""

import re
from pathlib import Path

import pytest

from burnish import api

CASES = sorted((Path(__file__).parents[1] / "cases" / "c").glob("*.old.c"))
WORST_FIRST = ("refuted", "unknown", "bounded", "proved")


@pytest.mark.parametrize("old", CASES, ids=lambda path: path.name.removesuffix(".old.c"))
def test_case(old):
    header = dict(re.findall(r"^// (verdict|reason|cflags): (.*)", old.read_text(), re.MULTILINE))
    new = old.with_name(old.name.replace(".old.", ".new."))
    results = list(api.verify(api.Sources([old, new], header.get("cflags", "").split())))
    assert not [result.error for result in results if result.error]
    worst = min((result.verdict for result in results), key=WORST_FIRST.index)
    assert worst == header["verdict"], "\n".join(map(str, results))
    if worst == "unknown":
        assert header["reason"] in "\n".join(result.reason for result in results if result.verdict == worst)
