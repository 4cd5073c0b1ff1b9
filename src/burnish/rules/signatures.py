"""The operations that a rule may name: how many operands each takes, their widths, and its flags."""

from typing import NamedTuple

from burnish.semantics.expressions import OVERFLOW_TESTS, PREDICATES
from burnish.semantics.integers import EDGE_POISON, SWAPPED
from burnish.semantics.table import COMMUTATIVE


class Signature(NamedTuple):
    #: One letter for each operand, and one for the result. Equal letters are equal widths, and `1` is one bit.
    operands: str
    result: str
    flags: tuple[str, ...] = ()


_WRAPS = ("nuw", "nsw")
_PLAIN = ["and", "xor", "urem", "srem", "umin", "umax", "smin", "smax"]
_SATURATING = [f"{sign}{name}.sat" for sign in "us" for name in ("add", "sub", "shl")]

SIGNATURES: dict[str, Signature] = {
    **dict.fromkeys(["add", "sub", "mul", "shl"], Signature("aa", "a", _WRAPS)),
    **dict.fromkeys(["udiv", "sdiv", "lshr", "ashr"], Signature("aa", "a", ("exact",))),
    "or": Signature("aa", "a", ("disjoint",)),
    **dict.fromkeys(_PLAIN + _SATURATING, Signature("aa", "a")),
    **dict.fromkeys(PREDICATES, Signature("aa", "1", ("samesign",))),
    **dict.fromkeys(OVERFLOW_TESTS, Signature("aa", "1")),
    **dict.fromkeys(["ucmp", "scmp"], Signature("aa", "b")),
    **dict.fromkeys(["abs", "ctlz", "cttz"], Signature("a", "a", (EDGE_POISON,))),
    **dict.fromkeys(["ctpop", "bswap", "bitreverse"], Signature("a", "a")),
    **dict.fromkeys(["fshl", "fshr"], Signature("aaa", "a")),
    "select": Signature("1aa", "a"),
    "trunc": Signature("a", "b", _WRAPS),
    "zext": Signature("a", "b", ("nneg",)),
    "sext": Signature("a", "b"),
}


def commuted(name: str) -> str | None:
    """The operation that gives the same result with its two operands exchanged, if there is one."""
    is_symmetric = name in COMMUTATIVE or (name in OVERFLOW_TESTS and "sub" not in name)
    return name if is_symmetric else SWAPPED.get(name)
