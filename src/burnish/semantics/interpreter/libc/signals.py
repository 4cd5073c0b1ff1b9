"""<signal.h>: sets, the mask and handlers, as on Linux. The only signal that ever arrives is that of `abort`."""

import errno
import os
from signal import SIGABRT, SIGKILL, SIGSTOP
from typing import NamedTuple

from burnish.errors import Unsupported
from burnish.ir.types import I32, PTR, VOID, FunctionType
from burnish.semantics.interpreter.data import NULL, Pointer
from burnish.semantics.interpreter.exceptions import Exit
from burnish.semantics.interpreter.libc.calls import Call, Library, model, moved
from burnish.semantics.interpreter.libc.file_table import system_error
from burnish.semantics.interpreter.libc.process import Process, fails_with, set_errno

#: What a shell reports for a process that SIGABRT has ended.
_ABORTED = 134
_SIGNALS = frozenset(range(1, 65))
#: The GNU C library keeps two for threads.
_USABLE = _SIGNALS - {32, 33}
_CATCHABLE = _USABLE - {SIGKILL, SIGSTOP}
_SIG_DFL, _SIG_IGN = 0, 1
_SIG_BLOCK, _SIG_UNBLOCK, _SIG_SETMASK = 0, 1, 2
_SA_SIGINFO, _SA_RESTORER, _SA_RESTART, _SA_NODEFER, _SA_RESETHAND = 4, 1 << 26, 1 << 28, 1 << 30, 1 << 31
#: The bytes of a `sigset_t`, and those of them that the library uses.
_SET_SIZE, _USED_SIZE = 128, 8


class _Action(NamedTuple):
    handler: Pointer = NULL
    mask: frozenset[int] = frozenset()
    flags: int = 0


class Signals:
    def __init__(self, library: Library) -> None:
        self.actions: dict[int, _Action] = {}
        self.blocked = frozenset[int]()


def _read_set(call: Call, place: Pointer) -> frozenset[int]:
    return _members(call, call.read(place, _USED_SIZE))


def _members(call: Call, data: bytes) -> frozenset[int]:
    if call.memory.order == "big" and call.memory.pointer_size < _USED_SIZE:
        raise Unsupported("signal sets on this target")
    bits = int.from_bytes(data, call.memory.order)
    return frozenset(number for number in _SIGNALS if bits >> number - 1 & 1)


def _write_set(call: Call, place: Pointer, members: frozenset[int]) -> int:
    call.write(place, sum(1 << number - 1 for number in members).to_bytes(_USED_SIZE, call.memory.order))
    return 0


def _require(condition: bool) -> None:
    if not condition:
        raise system_error(errno.EINVAL)


@model("sigemptyset", "sigfillset")
@fails_with(-1)
def fill_set(call: Call, place: Pointer) -> int:
    _require(not call.is_null(place))
    return _write_set(call, place, _USABLE if call.name == "sigfillset" else frozenset())


@model("sigaddset", "sigdelset")
@fails_with(-1)
def change_set(call: Call, place: Pointer, number: int) -> int:
    _require(not call.is_null(place) and number in _USABLE)
    members = _read_set(call, place)
    return _write_set(call, place, members | {number} if call.name == "sigaddset" else members - {number})


@model("sigismember")
@fails_with(-1)
def sigismember(call: Call, place: Pointer, number: int) -> int:
    _require(not call.is_null(place) and number in _SIGNALS)
    return number in _read_set(call, place)


@model("sigprocmask")
@fails_with(-1)
def sigprocmask(call: Call, how: int, new: Pointer, old: Pointer) -> int:
    state = call.state(Signals)
    before = state.blocked
    if not call.is_null(new):
        given = _read_set(call, new) & _CATCHABLE
        results = {_SIG_BLOCK: before | given, _SIG_UNBLOCK: before - given, _SIG_SETMASK: given}
        _require(how in results)
        state.blocked = results[how]
    return 0 if call.is_null(old) else _write_set(call, old, before)


@model("sigpending")
def sigpending(call: Call, place: Pointer) -> int:
    return _write_set(call, place, frozenset())


@model("sigaction")
@fails_with(-1)
def sigaction(call: Call, number: int, new: Pointer, old: Pointer) -> int:
    """Working programs leave the mask uninitialised."""
    _require(number in (_USABLE if call.is_null(new) else _CATCHABLE))
    mask_at = call.memory.pointer_size
    flags_at, before = mask_at + _SET_SIZE, call.state(Signals).actions.get(number, _Action())
    if not call.is_null(new):
        mask = _members(call, call.machine.typed.read_padded(moved(new, mask_at), _USED_SIZE)) - {SIGKILL, SIGSTOP}
        _install(call, number, _Action(call.load(PTR, new), mask, call.load(I32, moved(new, flags_at))))
    if not call.is_null(old):
        call.store_pointer(old, before.handler)
        _write_set(call, moved(old, mask_at), before.mask)
        call.machine.typed.store(I32, before.flags, moved(old, flags_at))
    return 0


@model("signal", "__sysv_signal")
def signal(call: Call, number: int, handler: Pointer) -> Pointer:
    """Strict ISO C selects System V's, whose handlers run once."""
    if number not in _CATCHABLE or call.memory.address_of(handler) == call.memory.address_mask:
        set_errno(call, errno.EINVAL)
        return call.memory.from_integer(call.memory.address_mask)
    before = call.state(Signals).actions.get(number, _Action())
    if call.name == "signal":
        _install(call, number, _Action(handler, frozenset([number]), _SA_RESTART))
    else:
        _install(call, number, _Action(handler, flags=_SA_RESETHAND | _SA_NODEFER))
    return before.handler


def _install(call: Call, number: int, action: _Action) -> None:
    restorer = _SA_RESTORER if call.machine.module.triple.startswith("x86_64") else 0
    call.state(Signals).actions[number] = action._replace(flags=action.flags | restorer)


@model("abort")
def abort(call: Call) -> None:
    _run_handler(call, SIGABRT)
    raise Exit(_ABORTED, "the program called abort")


@model("__assert_fail")
def assert_fail(call: Call, condition: Pointer) -> None:
    _run_handler(call, SIGABRT)
    raise Exit(_ABORTED, f"assertion failed: {os.fsdecode(call.string(condition))}")


def _run_handler(call: Call, number: int) -> None:
    signals = call.state(Signals)
    action = signals.actions.get(number, _Action())
    if call.memory.address_of(action.handler) in (_SIG_DFL, _SIG_IGN):
        return
    if action.flags & _SA_SIGINFO:
        raise Unsupported("the call of a signal handler with SA_SIGINFO")
    if action.flags & _SA_RESETHAND:
        signals.actions[number] = action._replace(handler=NULL)
    signals.blocked = signals.blocked - {number} | action.mask | (set() if action.flags & _SA_NODEFER else {number})
    call.state(Process).callback(action.handler, FunctionType(VOID, (I32,), False), call.at)(number)
