"""A pass that halves by shifting: right for unsigned numbers, and wrong for signed ones, as the checker finds."""

import tempfile
from pathlib import Path

from burnish import api

SOURCE = """
unsigned middle(unsigned x) { return x / 2; }
int half(int x) { return x / 2; }
"""


@api.rewriting
def halve(operation, operands):
    match operation, operands:
        case "udiv", [x, api.Literal(value=2)]:
            return api.build("lshr", x, 1)
        case "sdiv", [x, api.Literal(value=2)]:
            return api.build("ashr", x, 1)


with tempfile.TemporaryDirectory() as folder:
    file = Path(folder, "halves.c")
    file.write_text(SOURCE)
    [module] = api.load(api.Sources([file]))
    for remark in api.run_pass(module, halve):
        print(f"{remark.function}: {remark.message}")
