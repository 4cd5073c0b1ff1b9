"""<getopt.h>: `getopt` and `getopt_long`. As in the GNU C library, operands are moved to the end of `argv`."""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

from burnish.ir.types import I32, PTR
from burnish.semantics.interpreter.data import NULL, Allocation, Pointer, Storage
from burnish.semantics.interpreter.libc.calls import Call, Library, Signed, model, moved
from burnish.semantics.interpreter.libc.process import Process
from burnish.semantics.interpreter.libc.stdio import standard, stream_at
from burnish.semantics.interpreter.machine import Machine

_END = -1
_UNKNOWN = ord("?")
_FIRST_VALUES = {"optind": (I32, 1), "opterr": (I32, 1), "optopt": (I32, _UNKNOWN), "optarg": (PTR, NULL)}
_NO_ARGUMENT, _REQUIRED_ARGUMENT = 0, 1
_SIGNED_CHAR_TARGETS = ("x86", "i386", "i686", "mips", "sparc", "loongarch")


def provide(machine: Machine, name: str, variable: Allocation) -> bool:
    if name in _FIRST_VALUES:
        machine.typed.store(*_FIRST_VALUES[name], (variable, 0))
    return name in _FIRST_VALUES


class _State:
    def __init__(self, library: Library) -> None:
        self.variables = {name: _variable(library.machine, name) for name in _FIRST_VALUES}
        #: The places of the operands that have been passed over.
        self.skipped: list[int] = []
        #: How far into a word of several letters the next one is; 0 between words.
        self.letter = 0
        #: The latest option that was wrong. Every call stores it in `optopt`.
        self.wrong = 0


def _variable(machine: Machine, name: str) -> Pointer:
    """The program's, if it names it."""
    if name in machine.module.variables:
        named: Pointer = machine.constants.value(machine.module.variables[name].symbol)
        return named
    block = machine.memory.allocate(Storage.GIVEN, name, 8, 8)
    provide(machine, name, block)
    return block, 0


class _LongOption(NamedTuple):
    place: int
    name: bytes
    argument: int
    flag: Pointer
    value: int

    @property
    def effect(self) -> tuple[int, Pointer, int]:
        return self.argument, self.flag, self.value


class _Scan:
    """One call."""

    def __init__(self, call: Call, size: int, vector: Pointer, letters: Pointer) -> None:
        self._call, self._size, self._vector, self._state = call, size, vector, call.state(_State)
        text = call.string(letters)
        is_posix = "posix" in call.name or b"POSIXLY_CORRECT" in call.state(Process).environment
        self._order = text[:1] if text[:1] in (b"+", b"-") else b"+" if is_posix else b""
        self._letters = text.removeprefix(self._order)
        self._missing = ord(":") if self._letters.startswith(b":") else _UNKNOWN
        self._index = int(call.load(I32, self._state.variables["optind"]))
        if self._index <= 1 and not (self._index and self._state.letter):
            self._index, self._state.letter, self._state.skipped = 1, 0, []

    def next(self, table: Pointer = NULL, found: Pointer = NULL) -> int:
        self._set("optarg", NULL)
        result = None if self._state.letter else self._find_word()
        if result is None:
            is_long = not self._state.letter and not self._call.is_null(table) and self._text().startswith(b"--")
            result = (
                self._long(b"--", moved(self._take_word(), 2), table, found) if is_long else self._short(table, found)
            )
        self._set("optind", self._index)
        self._set("optopt", self._state.wrong)
        return result

    def _set(self, name: str, value: int | tuple[Allocation, int]) -> None:
        self._call.machine.typed.store(_FIRST_VALUES[name][0], value, self._state.variables[name])

    def _place(self, index: int) -> Pointer:
        return moved(self._vector, index * self._call.memory.pointer_size)

    def _word(self, index: int) -> Pointer:
        word: Pointer = self._call.load(PTR, self._place(index))
        return word

    def _text(self) -> bytes:
        return self._call.string(self._word(self._index))

    def _take_word(self) -> Pointer:
        self._index += 1
        return self._word(self._index - 1)

    def _find_word(self) -> int | None:
        """None if the next word holds options, or else the result of the call."""
        while self._index < self._size:
            text = self._text()
            if text == b"--":
                self._index += 1
                break
            if text.startswith(b"-") and text != b"-":
                return None
            if self._order == b"+":
                break
            if self._order == b"-":
                self._set("optarg", self._take_word())
                return 1
            self._state.skipped.append(self._index)
            self._index += 1
        self._move_operands_last()
        return _END

    def _move_operands_last(self) -> None:
        skipped = set(self._state.skipped)
        words = [self._word(index) for index in sorted(range(1, self._index), key=skipped.__contains__)]
        for index, word in enumerate(words if skipped else [], 1):
            self._call.store_pointer(self._place(index), word)
        self._index, self._state.skipped = self._index - len(skipped), []

    def _fail(self, complaint: bytes, option: int, result: int = _UNKNOWN) -> int:
        call = self._call
        if self._missing == _UNKNOWN and call.load(I32, self._state.variables["opterr"]):
            stream_at(call, standard(call, "stderr")).write(b"%s: %s\n" % (call.string(self._word(0)), complaint))
        self._state.wrong = option
        return result

    def _short(self, table: Pointer, found: Pointer) -> int:
        text, word, at = self._text(), self._word(self._index), self._state.letter or 1
        letter, has_rest = text[at], at + 1 < len(text)
        _, listed, after = self._letters.partition(bytes([letter]))
        is_known = listed not in (b"", b":", b";")
        # With "W;" among the letters, `-W name` means `--name`.
        names_long_option = listed == b"W" and after.startswith(b";") and not self._call.is_null(table)
        takes_argument = names_long_option or (is_known and after.startswith(b":"))
        self._state.letter = at + 1 if has_rest and not takes_argument else 0
        self._index += not self._state.letter
        if not is_known:
            is_negative = letter >= 0x80 and self._call.machine.module.triple.startswith(_SIGNED_CHAR_TARGETS)
            return self._fail(b"invalid option -- '%c'" % letter, letter | 0xFFFFFF00 if is_negative else letter)
        if not takes_argument or (after.startswith(b"::") and not has_rest):
            return letter
        if not has_rest and self._index >= self._size:
            return self._fail(b"option requires an argument -- '%c'" % letter, letter, self._missing)
        argument = moved(word, at + 1) if has_rest else self._take_word()
        if names_long_option:
            return self._long(b"-W ", argument, table, found)
        self._set("optarg", argument)
        return letter

    def _long(self, prefix: bytes, word: Pointer, table: Pointer, found: Pointer) -> int:
        """`word` is what follows the prefix."""
        text = self._call.string(word)
        name, has_value, _ = text.partition(b"=")
        options = [option for option in _long_options(self._call, table) if option.name.startswith(name)]
        options = [option for option in options if option.name == name][:1] or options
        if not options:
            return self._fail(b"unrecognized option '%s'" % (prefix + text), 0)
        option, spelling = options[0], prefix + options[0].name
        if rivals := [other for other in options if other.effect != option.effect]:
            names = b"".join(b" '%s'" % (prefix + each.name) for each in [option, *rivals])
            return self._fail(b"option '%s' is ambiguous; possibilities:%s" % (prefix + text, names), 0)
        if has_value and option.argument == _NO_ARGUMENT:
            return self._fail(b"option '%s' doesn't allow an argument" % spelling, option.value)
        if has_value:
            self._set("optarg", moved(word, len(name) + 1))
        elif option.argument == _REQUIRED_ARGUMENT:
            if self._index >= self._size:
                return self._fail(b"option '%s' requires an argument" % spelling, option.value, self._missing)
            self._set("optarg", self._take_word())
        for place, value in ((found, option.place), (option.flag, option.value)):
            if not self._call.is_null(place):
                self._call.machine.typed.store(I32, value, place, 4)
        return option.value if self._call.is_null(option.flag) else 0


def _long_options(call: Call, table: Pointer) -> Iterator[_LongOption]:
    """Each of the four fields of an entry takes the room of a pointer."""
    size = call.memory.pointer_size
    for index in count():
        name, argument, flag, value = (moved(table, (4 * index + field) * size) for field in range(4))
        if call.is_null(call.load(PTR, name)):
            return
        text = call.string(call.load(PTR, name))
        yield _LongOption(index, text, call.load(I32, argument), call.load(PTR, flag), call.load(I32, value))


@model("getopt", "__posix_getopt")
def getopt(call: Call, size: Signed, vector: Pointer, letters: Pointer) -> int:
    return _Scan(call, size, vector, letters).next()


@model("getopt_long")
def getopt_long(call: Call, size: Signed, vector: Pointer, letters: Pointer, table: Pointer, found: Pointer) -> int:
    return _Scan(call, size, vector, letters).next(table, found)
