"""Arm's semihosting calls, which RISC-V shares: a console, an exit and a made-up clock. No real file is ever opened."""

import struct
from dataclasses import dataclass
from enum import IntEnum

from burnish.inject.emulated.ending import Finished, ProgramCrashed
from burnish.inject.emulated.engine import Engine

_FAILURE = 0xFFFF_FFFF
_APPLICATION_EXIT = 0x2_0026
#: The only files, with their handles. The second says that `EXIT_EXTENDED` and a separate standard error exist.
_CONSOLE, _FEATURES = 1, 2
_HANDLES = {b":tt": _CONSOLE, b":semihosting-features": _FEATURES}
_FEATURE_BYTES = b"SHFB\x03"
_TICKS_PER_SECOND = 100


class SemihostCall(IntEnum):
    OPEN, CLOSE, WRITEC, WRITE0, WRITE, READ = 1, 2, 3, 4, 5, 6
    ISTTY, SEEK, FLEN, CLOCK, TIME, ERRNO = 0x09, 0x0A, 0x0C, 0x10, 0x11, 0x13
    GET_CMDLINE, HEAPINFO, EXIT, EXIT_EXTENDED, ELAPSED, TICKFREQ = 0x15, 0x16, 0x18, 0x20, 0x30, 0x31


@dataclass
class Semihost:
    console: bytes = b""
    #: Time moves only when it is read, so that a run which takes longer still prints the same.
    ticks: int = 0
    features_read: int = 0

    def serve(self, engine: Engine, operation: int, parameter: int) -> int:
        """The result of a call. The parameter is mostly the address of a block of arguments."""

        def arguments(count: int) -> tuple[int, ...]:
            return struct.unpack(f"<{count}I", engine.read(parameter, 4 * count))

        match operation:
            case SemihostCall.EXIT:
                raise Finished.exit(int(parameter != _APPLICATION_EXIT))
            case SemihostCall.EXIT_EXTENDED:
                reason, status = arguments(2)
                raise Finished.exit(status if reason == _APPLICATION_EXIT else 1)
            case SemihostCall.WRITEC:
                self.console += engine.read(parameter, 1)
            case SemihostCall.WRITE0:
                self.console += _string(engine, parameter)
            case SemihostCall.WRITE:
                handle, address, size = arguments(3)
                if handle != _CONSOLE:
                    return size
                self.console += engine.read(address, size)
            case SemihostCall.OPEN:
                address, _mode, size = arguments(3)
                return _HANDLES.get(engine.read(address, size), _FAILURE)
            case SemihostCall.READ:
                return self._read(engine, *arguments(3))
            case SemihostCall.SEEK:
                _, self.features_read = arguments(2)
            case SemihostCall.CLOSE:
                self.features_read = 0
            case SemihostCall.FLEN:
                return len(_FEATURE_BYTES) if arguments(1) == (_FEATURES,) else 0
            case SemihostCall.ISTTY:
                return int(arguments(1) == (_CONSOLE,))
            case SemihostCall.CLOCK | SemihostCall.TIME:
                self.ticks += 1
                return self.ticks if operation == SemihostCall.CLOCK else self.ticks // _TICKS_PER_SECOND
            case SemihostCall.ELAPSED:
                self.ticks += 1
                engine.write(parameter, struct.pack("<Q", self.ticks))
            case SemihostCall.TICKFREQ:
                return _TICKS_PER_SECOND
            case SemihostCall.GET_CMDLINE:
                engine.write(arguments(1)[0], b"\0")
                engine.write(parameter + 4, bytes(4))
            case SemihostCall.HEAPINFO:
                engine.write(arguments(1)[0], bytes(16))  # Zeros leave the choice to the linker script.
            case SemihostCall.ERRNO:
                pass
            case _:
                raise ProgramCrashed(f"makes semihosting call {operation:#x}, which the emulator does not serve")
        return 0

    def _read(self, engine: Engine, handle: int, address: int, size: int) -> int:
        """The number of bytes that were not read. The console's input is empty."""
        data = _FEATURE_BYTES[self.features_read :][:size] if handle == _FEATURES else b""
        if data:
            engine.write(address, data)
            self.features_read += len(data)
        return size - len(data)


def _string(engine: Engine, address: int) -> bytes:
    size = 0
    while engine.peek(address + size, 1):
        size += 1
    return engine.read(address, size + 1)[:-1]
