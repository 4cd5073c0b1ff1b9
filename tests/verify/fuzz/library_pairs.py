"""Pairs of calls of the C library on constants. Each side is a whole program, so a native run is an exact judge."""

import ctypes
from dataclasses import replace
from random import Random

from burnish.toolchain.jit import Jit
from burnish.toolchain.llvm import parse
from tests.verify.fuzz.construct_pairs import Tape
from tests.verify.fuzz.judging import FALSE_PROOF, Outcome, judged
from tests.verify.fuzz.pairs import Pair

_TEXTS = ("", "a", "b", "ab", "aba", "abab", "ba\n", "\n", "%%", " -12", "0x1f", "017", "9z")
_FORMATS = ("%s", "%s\n", "a%c", "%c")
#: The result and the parameters: the buffer, a text, a character, a size, a base, a format and its value, a stream.
_CALLS = {
    **dict.fromkeys(["strchr", "strrchr"], "ptr tc"),
    **dict.fromkeys(["memchr", "memrchr"], "ptr tcn"),
    **dict.fromkeys(["strspn", "strcspn"], "i64 tt"),
    **dict.fromkeys(["strpbrk", "strstr"], "ptr tt"),
    **dict.fromkeys(["strcpy", "stpcpy", "strcat"], "ptr Bt"),
    **dict.fromkeys(["strncpy", "stpncpy", "strncat", "mempcpy"], "ptr Btn"),
    **dict.fromkeys(["strtol", "strtoul"], "i64 t0b"),
    **dict.fromkeys(["isdigit", "isascii", "toascii"], "i32 c"),
    "strnlen": "i64 tn",
    "atoi": "i32 t",
    "strcmp": "i32 tt",
    "strncmp": "i32 ttn",
    "bzero": "void Bn",
    "bcopy": "void tBn",
    "sprintf": "i32 Bf",
    "snprintf": "i32 Bnf",
}
_PRINTS = {"fprintf": "i32 Sf", "fputs": "i32 tS", "fputc": "i32 cS", "fwrite": "i64 tnnS"}
#: Of their results only the sign, or whether it is zero, is specified.
_VAGUE = {"strcmp": "slt", "strncmp": "sgt", "isdigit": "ne", "isascii": "ne"}
_BUFFER = 16
_LIBC = ctypes.CDLL(None)
_LIBC.fmemopen.restype = ctypes.c_void_p


def _global(index, text):
    """Each is long enough for any size that is drawn."""
    data = "".join(f"\\{byte:02X}" for byte in text.encode().ljust(10, b"\0"))
    return f'@t{index} = constant [10 x i8] c"{data}"\n'


def _call(pick, name, prototype):
    """Its text, its declaration, and its first argument."""
    result, letters = prototype.split()
    arguments, types = [], []
    for letter in letters:
        text, character = f"ptr @t{pick(*range(len(_TEXTS)))}", f"i32 {pick(0, 10, 48, 97, 97, 98)}"
        if letter == "f":
            format = pick(*_FORMATS, None)
            given = f"ptr @t{len(_TEXTS) + _FORMATS.index(format)}" if format else text
            arguments, types = [*arguments, given, character if "c" in (format or "") else text], [*types, "ptr", "..."]
            continue
        numbers = {"n": f"i64 {pick(0, 1, 1, 2, 3)}", "b": f"i32 {pick(0, 8, 10, 16, 36)}", "c": character}
        arguments.append({"B": "ptr %buffer", "S": "ptr %stream", "0": "ptr null", "t": text, **numbers}[letter])
        types.append(arguments[-1].split()[0])
    call = f"call {result} ({', '.join(types)}) @{name}({', '.join(arguments)})"
    return call, f"declare {result} @{name}({', '.join(types)})\n", arguments[0]


def _module(body, declarations=""):
    constants = "".join(_global(index, text) for index, text in enumerate(_TEXTS + _FORMATS))
    function = f"define i64 @f(ptr noundef %stream) {{\n{body}\n}}\n"
    return str(parse(f'target triple = "x86_64-pc-linux-gnu"\n{constants}{function}{declarations}'))


def _computing(pick, name):
    """It returns the call's result, a pointer as an offset, mixed with the start of the buffer."""
    call, declaration, first = _call(pick, name, _CALLS[name])
    lines, result = [f"%buffer = alloca [{_BUFFER} x i8], align 8", "store i64 -65416, ptr %buffer"], call.split()[1]
    lines.append(call if result == "void" else f"%called = {call}")
    if result == "ptr":
        lines += ["%end = ptrtoint ptr %called to i64", f"%start = ptrtoint {first} to i64"]
        lines += ["%offset = sub i64 %end, %start", "%null = icmp eq ptr %called, null"]
        lines.append("%number = select i1 %null, i64 -1, i64 %offset")
    elif name in _VAGUE:
        lines += [f"%test = icmp {_VAGUE[name]} i32 %called, 0", "%number = zext i1 %test to i64"]
    else:
        numbers = {"void": "add i64 0, 0", "i32": "sext i32 %called to i64", "i64": "add i64 %called, 0"}
        lines.append(f"%number = {numbers[result]}")
    lines += ["%left = load i64, ptr %buffer", "%r = xor i64 %left, %number", "ret i64 %r"]
    return _module("\n".join(lines), declaration)


def _printing(pick):
    name = pick(*_PRINTS)
    call, declaration, _ = _call(pick, name, _PRINTS[name])
    return _module(f"{call}\nret i64 0", declaration)


def _behaviour(text):
    """What it returns and prints."""
    output = ctypes.create_string_buffer(_BUFFER)
    stream = ctypes.c_void_p(_LIBC.fmemopen(output, ctypes.c_size_t(_BUFFER), b"w"))
    result = Jit(text, level=0).function("f", ctypes.c_int64, ctypes.c_void_p)(stream)
    length = _LIBC.ftell(stream)
    _LIBC.fclose(stream)
    return result, output.raw[:length]


def judged_library(random: Random, seconds: float) -> Outcome:
    name, tapes = random.choice([*_CALLS, *["output"] * 6]), (Tape(random.getrandbits(32)) for _ in range(2))
    if name == "output":
        source, target = map(_printing, tapes)
    else:
        source = _computing(next(tapes), name)
        # The result of another call of the function is the likeliest mistake.
        like = source if random.random() < 0.5 else _computing(next(tapes), name)
        target = _module(f"ret i64 {_behaviour(like)[0]}")
    if random.random() < 0.25:
        source, target = target, source
    before, after = _behaviour(source), _behaviour(target)
    outcome = judged(Pair("folded call", (name,), source, target, is_right=before == after), seconds)
    if outcome.verdict != "proved" or before == after:
        return outcome
    evidence, files = f"native runs give {before} and {after}", {".src.ll": source, ".tgt.ll": target}
    return replace(outcome, failure=FALSE_PROOF, kind=name, evidence=evidence, files=files)
