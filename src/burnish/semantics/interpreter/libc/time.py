"""<time.h>, on a clock that counts instructions and starts in 1970. The time zone is UTC."""

import errno
import re
import struct
from collections.abc import Sequence
from datetime import date

from burnish.ir.types import I32, PTR, IntType
from burnish.semantics.concrete import Word
from burnish.semantics.interpreter.data import NULL, Pointer
from burnish.semantics.interpreter.libc import host
from burnish.semantics.interpreter.libc.calls import Call, Floating, Library, Signed, model, moved
from burnish.semantics.interpreter.libc.process import Process, lasting_string, set_errno

#: A `struct tm` has so many `int`s, and then the offset from UTC and the zone's name.
_TM_INTEGERS = 9
#: The Gregorian calendar repeats after 400 years.
_CYCLE_YEARS, _CYCLE_DAYS = 400, 146_097
_ASCTIME_BYTES, _ASCTIME_R_BYTES = 114, 26
#: Linux's numbers for the clocks of the process and of the thread, which stand still during sleep.
_PROCESSOR_CLOCKS = (2, 3)
_CLOCKS = (*range(10), 11)
_TIME_UTC = 1
_EPOCH = date(1970, 1, 1).toordinal()
_DAY = 86_400
_LONGEST_DATE = 1 << 20
_WEEKDAYS = dict(enumerate(b"Sun Mon Tue Wed Thu Fri Sat".split()))
_MONTHS = dict(enumerate(b"Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split()))
_DATE_CONVERSION = re.compile(rb"%([-_0^#]*)(\d*)[EO]?(.?)", re.DOTALL)


class _Clock:
    def __init__(self, library: Library) -> None:
        self.nanoseconds_asleep = 0
        #: What `gmtime` and `asctime` return pointers to.
        self.date = library.machine.memory.holding("the C library's struct tm", bytes(56), 8, is_writable=True)
        self.text = library.machine.memory.holding("the text from asctime", bytes(_ASCTIME_BYTES), is_writable=True)


def _now(call: Call) -> int:
    return call.state(Process).executed() + call.state(_Clock).nanoseconds_asleep


def _long(call: Call) -> IntType:
    return IntType(8 * call.memory.pointer_size)


def _load_signed(call: Call, type: IntType, place: Pointer, index: int = 0) -> int:
    return Word(call.load(type, moved(place, index * type.bits // 8)), type.bits).signed


def _store_longs(call: Call, place: Pointer, *numbers: int) -> None:
    size = call.memory.pointer_size
    if not call.is_null(place):
        for index, number in enumerate(numbers):
            call.machine.typed.store(_long(call), number % 256**size, moved(place, index * size), size)


@model("time")
def seconds_now(call: Call, place: Pointer) -> int:
    seconds = _now(call) // 10**9
    _store_longs(call, place, seconds)
    return seconds


@model("clock")
def clock(call: Call) -> int:
    """Time asleep does not count."""
    return call.state(Process).executed() // 1000


@model("clock_gettime")
def clock_gettime(call: Call, which: int, place: Pointer) -> int:
    if which not in _CLOCKS:
        set_errno(call, errno.EINVAL)
        return -1
    nanoseconds = call.state(Process).executed() if which in _PROCESSOR_CLOCKS else _now(call)
    _store_longs(call, place, *divmod(nanoseconds, 10**9))
    return 0


@model("gettimeofday")
def gettimeofday(call: Call, place: Pointer, zone: Pointer) -> int:
    if not call.is_null(zone):
        call.write(zone, bytes(8))
    _store_longs(call, place, *divmod(_now(call) // 1000, 10**6))
    return 0


@model("timespec_get")
def timespec_get(call: Call, place: Pointer, base: int) -> int:
    if base != _TIME_UTC:
        return 0
    clock_gettime(call, 0, place)
    return base


@model("sleep", "usleep")
def sleep(call: Call, length: int) -> int:
    """Only the program's clock moves on."""
    call.state(_Clock).nanoseconds_asleep += length * (10**9 if call.name == "sleep" else 1000)
    return 0


@model("nanosleep")
def nanosleep(call: Call, length: Pointer) -> int:
    seconds, nanoseconds = (_load_signed(call, _long(call), length, index) for index in range(2))
    if seconds < 0 or not 0 <= nanoseconds < 10**9:
        set_errno(call, errno.EINVAL)
        return -1
    call.state(_Clock).nanoseconds_asleep += seconds * 10**9 + nanoseconds
    return 0


@model("difftime")
def difftime(call: Call, later: Signed, earlier: Signed) -> Floating:
    return Floating(int.from_bytes(struct.pack(">d", later - earlier)))


def _zone_field(call: Call, place: Pointer) -> Pointer:
    size, end = call.memory.pointer_size, 4 * _TM_INTEGERS
    return moved(place, end + -end % size + size)


def _break_down(call: Call, seconds: int, place: Pointer) -> Pointer:
    """Fill a `struct tm`. Gives null if the year does not fit."""
    days, second = divmod(seconds, _DAY)
    cycles, day_of_cycle = divmod(days + _EPOCH - 1, _CYCLE_DAYS)
    day = date.fromordinal(day_of_cycle + 1)
    year = day.year + cycles * _CYCLE_YEARS - 1900
    if not -(2**31) <= year < 2**31:
        set_errno(call, errno.EOVERFLOW)
        return NULL
    fields = [second % 60, second // 60 % 60, second // 3600, day.day, day.month - 1, year]
    for index, field in enumerate([*fields, day.isoweekday() % 7, day.timetuple().tm_yday - 1, 0]):
        call.machine.typed.store(I32, field % 2**32, moved(place, 4 * index), 4)
    zone = _zone_field(call, place)
    _store_longs(call, moved(zone, -call.memory.pointer_size), 0)
    call.store_pointer(zone, lasting_string(call, b"GMT" if "gm" in call.name else b"UTC"))
    return place


@model("gmtime_r", "localtime_r")
def gmtime_r(call: Call, seconds: Pointer, place: Pointer) -> Pointer:
    return _break_down(call, _load_signed(call, _long(call), seconds), place)


@model("gmtime", "localtime")
def gmtime(call: Call, seconds: Pointer) -> Pointer:
    return gmtime_r(call, seconds, call.state(_Clock).date)


@model("tzset")
def tzset(call: Call) -> None:
    pass


@model("mktime", "timegm")
def mktime(call: Call, place: Pointer) -> int:
    """The fields may lie outside their ranges, and are brought into them."""
    seconds = _seconds([_load_signed(call, I32, place, index) for index in range(6)])
    if call.name == "mktime" and _fields(call, place)[-1] > 0:
        # The date is said to be in summer time.
        seconds -= 3600
    return -1 if _break_down(call, seconds, place) is NULL else seconds


def _seconds(fields: Sequence[int]) -> int:
    second, minute, hour, day, month, year, *_ = fields
    cycles, year = divmod(year + 1900 + month // 12 - 1, _CYCLE_YEARS)
    days = cycles * _CYCLE_DAYS + date(year + 1, month % 12 + 1, 1).toordinal() - _EPOCH + day - 1
    return ((days * 24 + hour) * 60 + minute) * 60 + second


def _fields(call: Call, place: Pointer) -> tuple[int, ...]:
    """Programs set only those that matter to them, so those that are not initialised count as zero."""
    data = call.machine.typed.read_padded(place, 4 * _TM_INTEGERS)
    return struct.unpack(f"{'>' if call.memory.order == 'big' else '<'}{_TM_INTEGERS}i", data)


def _zone(call: Call, when: Pointer) -> tuple[int, bytes]:
    """The offset from UTC and the zone's name, which portable programs leave uninitialised."""
    place = _zone_field(call, when)
    offset = call.machine.typed.read_padded(moved(place, -call.memory.pointer_size), call.memory.pointer_size)
    name = call.machine.typed.load(PTR, place)
    is_named = isinstance(name, tuple) and call.peek(name, 1)
    return int.from_bytes(offset, call.memory.order, signed=True), (call.string(name) if is_named else b"") or b"UTC"


@model("strftime")
def strftime(call: Call, place: Pointer, size: int, template: Pointer, when: Pointer) -> int:
    fields = _fields(call, when)

    def without_host_zone(conversion: re.Match[bytes]) -> bytes:
        """The host would compute `%s` in its own time zone."""
        flags, width, letter = conversion.groups()
        padding = b"0" if flags.rstrip(b"^#").endswith(b"0") else b" "
        return (b"%d" % _seconds(fields)).rjust(int(width or 0), padding) if letter == b"s" else conversion[0]

    conversions = _DATE_CONVERSION.sub(without_host_zone, call.string(template))
    text = host.formatted_date(conversions, fields, *_zone(call, when), min(size, _LONGEST_DATE))
    if text is None:
        return 0
    call.write(place, text + b"\0")
    return len(text)


@model("asctime_r")
def asctime_r(call: Call, when: Pointer, place: Pointer) -> Pointer:
    second, minute, hour, day, month, year, weekday, *_ = _fields(call, when)
    names = _WEEKDAYS.get(weekday, b"???"), _MONTHS.get(month, b"???")
    text = b"%s %s%3d %.2d:%.2d:%.2d %d\n\0" % (*names, day, hour, minute, second, year + 1900)
    if year + 1900 >= 2**31 or len(text) > (_ASCTIME_R_BYTES if call.name == "asctime_r" else _ASCTIME_BYTES):
        set_errno(call, errno.EOVERFLOW)
        return NULL
    call.write(place, text)
    return place


@model("asctime")
def asctime(call: Call, when: Pointer) -> Pointer:
    return asctime_r(call, when, call.state(_Clock).text)


@model("ctime")
def ctime(call: Call, seconds: Pointer) -> Pointer:
    when = gmtime(call, seconds)
    if when is NULL:
        set_errno(call, errno.EINVAL)
        return NULL
    return asctime(call, when)
