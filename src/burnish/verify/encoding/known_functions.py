"""The library functions that compilers know by name, and so may fold, drop or exchange for others.

A difference in the calls of one of these proves nothing, because the validator does not know what the compiler does.
"""

import re

from burnish.ir.model import Instruction
from burnish.semantics.effects import library_name

_KNOWN = re.compile(
    r"""_*(?:
        # Strings, memory and characters.
        (?:str|stp|wcs|w?mem)\w+ | b(?:copy|zero|cmp) | r?index
      | is(?:digit|ascii|alpha|space) | to(?:ascii|lower|upper)
        # Input and output.
      | v?(?:f|s|sn|as|d|i|si|fi|small_|small_f|small_s)?(?:printf|scanf) | f?(?:put|get)(?:c|s|char)
      | f(?:write|read|open|dopen|close|flush|seeko?|tello?|eof|error|ileno|stat) | perror | rewind | ungetc
      | p?(?:read|write) | open | access | l?stat | unlink | remove | rename | mkdir | rmdir | getenv | system
        # Numbers.
      | ato(?:i|l|ll|f) | l{0,2}abs | f[fl]sl{0,2} | hton[sl] | ntoh[sl]
      | (?:a?(?:sin|cos|tan)h?|sincos|atan2|exp(?:2|10|m1)?|log(?:2|10|1p|b)?|ilogb|pow|sqrt|cbrt|hypot|erfc?|[lt]gamma
          |fabs|cabs|floor|ceil|trunc|l{0,2}round(?:even)?|l{0,2}rint|nearbyint|fm(?:in|ax|a|od)|fdim|copysign
          |ldexp|frexp|modf|scalbl?n|remainder|remquo|nan|nextafter)[fl]?
        # Allocation, and the end of the program.
      | (?:m|c|re|v|pv|aligned_)alloc(?:array|f)? | posix_memalign | free | Z(?:n[wa]|d[la])\w+ | cxa_\w+
      | atexit | qsort | [eE]xit
    )(?:_chk|_unlocked|_finite|64)?""",
    re.VERBOSE,
)


def is_known_to_compilers(name: str) -> bool:
    return _KNOWN.fullmatch(name) is not None


def is_library_call(call: Instruction) -> bool:
    return is_known_to_compilers(library_name(call) or "")
