"""Judges a pair that is written as IR text, or as C with its edits marked."""

import re

from burnish import api
from burnish.verify.prover import NoProof, Problem, prove
from burnish.verify.strategy import deep_recursion, judge
from burnish.verify.verdict import Assumptions
from tests.support.compile import ir_to_module, write

#: A target on which `int` and pointers have 16 bits, so that the solver soon rejects each certificate of a wrong pair.
NARROW = "--target=msp430"


def judged(text, **assumptions):
    functions = ir_to_module(text).functions
    return judge(functions["src"], functions["tgt"], Assumptions(**assumptions))


@deep_recursion()
def is_proved(source, target, **assumptions):
    """By the prover alone, with no tests before it and no limit on time."""
    try:
        prove(Problem(source, target, Assumptions(**assumptions)))
    except NoProof as reason:
        print("no proof:", reason)
        return False
    return True


def ir_is_proved(text):
    functions = ir_to_module(text).functions
    return is_proved(functions["src"], functions["tgt"])


def pair(header, source, target, rest="", target_header=None):
    """Two functions from a header such as `i8 (i8 %x)`, and bodies with `;` between instructions."""
    sides = (("src", header, source), ("tgt", target_header or header, target))
    functions = (
        f"define {head.replace(' (', f' @{name}(', 1)} {{\n{body.replace(';', chr(10))}\n}}\n"
        for name, head, body in sides
    )
    return "".join(functions) + rest


def twin(rewrite, rest, is_right):
    """The `pair` of a header and two bodies, in which `{right|wrong}` marks how a broken twin differs."""
    return pair(*(re.sub(r"\{([^{}|]*)\|([^{}|]*)\}", r"\1" if is_right else r"\2", part) for part in rewrite), rest)


def verdict_on_edit(folder, text, function):
    """On two C files, which differ where `text` says `@old|new@`."""
    sides = (("old.c", r"\1"), ("new.c", r"\2"))
    files = [write(folder, name, re.sub(r"(?s)@(.*?)\|(.*?)@", side, text)) for name, side in sides]
    (result,) = api.verify(api.Sources(files), functions=[function])
    return result.verdict
