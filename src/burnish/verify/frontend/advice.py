"""Says, of a verdict on C that is no decision, where to look and what to try."""

import re

from burnish.errors import Position

_PLACE = re.compile(r"\S:\d+\b")
_SPLIT = "committing that edit by itself, or stating what the callers guarantee with --assume"
#: The first pattern that a reason matches gives its advice.
_ADVICE = (
    (r"may break its precondition", "a precondition for that caller too, or --function to leave the callers out"),
    (r"it is recursive", "a precondition for a function that calls it"),
    (r"was not reached", "a longer --timeout, or stating what the callers guarantee with --assume"),
    (r"out of time", "a longer --timeout, or a commit with fewer edits"),
    (r"does not fix the order", "giving one of the two a statement of its own"),
    (r"it is gone|has become static", "keeping the symbol until no other program links against it"),
    (r"is new, and", "making it static, or another name"),
    (r"the types differ", "keeping the old prototype as a wrapper of the new function"),
    (r"never makes", "stating what its callers guarantee with --assume"),
    (r"compilers tolerate|is not checked for|index past", "removing that undefined behaviour in a commit of its own"),
    (r"C leaves undefined|may leave the member|may have died", "leaving that expression where and as it was"),
    (r"point to another type|no prototype vouches|the type of", "keeping the old types while you compare the rest"),
    (r"has gained `", "adding that to the declaration in both versions while you compare them"),
    (r"different objects", "comparing the addresses as uintptr_t"),
    (r"`restrict`|`const`", "dropping that qualifier from both versions while you compare them"),
    (r"not modelled|longjmp|lifetime of", "moving the edited code to a function that does not use that construct"),
    (r"loop|invariant", "changing the loop's form and its body in separate commits, or --unroll for a deeper bound"),
    (r"type tag|is now accessed as", "--cflags=-fno-strict-aliasing, if the project is built so"),
    (r"narrow pointers", "a 32-bit --target, under which one may be found"),
    (r"may differ|no match|may be|leaves alone", _SPLIT),
    (r"is not proved", "the verdict on that function, with --function"),
    (r"", "checking by hand that no other file depends on it"),
)


def advised(reason: str, place: Position) -> str:
    advice = next(advice for pattern, advice in _ADVICE if re.search(pattern, reason))
    return f"{reason if _PLACE.search(reason) else f'{reason} (at {place})'}; try {advice}"
