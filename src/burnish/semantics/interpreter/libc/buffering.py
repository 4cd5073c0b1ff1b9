"""The state of one `FILE`: its buffers, and its end-of-file and error indicators, as the GNU C library keeps them."""

import errno
import os
from collections.abc import Callable
from enum import IntEnum

from burnish.semantics.interpreter.data import NULL
from burnish.semantics.interpreter.libc.calls import Library
from burnish.semantics.interpreter.libc.file_table import FileTable, OpenFile, system_error
from burnish.semantics.interpreter.libc.process import Process

#: The block size of most file systems and of pipes.
_BUFFER_SIZE = 4096
#: What bypasses a smaller buffer is not rounded to whole blocks.
_LEAST_BLOCK = 128


class Buffering(IntEnum):
    """With the values of `_IOFBF`, `_IOLBF` and `_IONBF`."""

    FULL = 0
    LINE = 1
    NONE = 2


class Stream:
    """A read or write that fails sets errno and `failed`. `tell` and `seek` raise OSError instead."""

    def __init__(self, library: Library, descriptor: int, flags: int) -> None:
        self._files, self._process = library.state(FileTable), library.state(Process)
        self.descriptor = descriptor
        self.can_read = flags & os.O_ACCMODE != os.O_WRONLY
        self.can_write = flags & os.O_ACCMODE != os.O_RDONLY
        self._appends = bool(flags & os.O_APPEND)
        self.buffering = Buffering.LINE if self.file.is_terminal() else Buffering.FULL
        self.buffer_size = _BUFFER_SIZE
        #: What `setvbuf` was given. It is not used, but it is no leak.
        self.lent_buffer = NULL
        self.at_end = self.failed = False
        #: Runs before a stream that is not fully buffered waits for input.
        self.show_prompt: Callable[[], object] = lambda: None
        self._input, self._position = b"", 0
        self._pushed_back = bytearray()
        self._output = bytearray()
        self._has_written = False

    @property
    def file(self) -> OpenFile:
        return self._files[self.descriptor]

    def fail(self, error: OSError) -> None:
        """A reader of our output that has gone ends the run, as SIGPIPE would."""
        if isinstance(error, BrokenPipeError):
            raise error
        self.failed = True
        self._process.set_errno(error.errno or errno.EBADF)

    def read(self, size: int, delimiter: int | None = None) -> bytes:
        """Up to `size` bytes, or up to and including the delimiter."""
        data = bytearray()
        while len(data) < size and not (data and data[-1] == delimiter):
            if self._pushed_back:
                data.append(self._pushed_back.pop())
            elif self._position < len(self._input) or self._refill():
                start, end = self._position, min(self._position + size - len(data), len(self._input))
                if delimiter is not None:
                    end = self._input.find(delimiter, start, end) + 1 or end
                data += self._input[start:end]
                self._position = end
            else:
                break
        return bytes(data)

    def read_block(self, size: int) -> bytes:
        """For `fread`. A large request bypasses the buffer, and with it the end-of-file indicator."""
        data = bytearray(self.read(min(size, self._unread)))
        while size - len(data) >= self._capacity:
            wanted = size - len(data)
            more = self._fetch(wanted - wanted % self._block)
            if not more:
                return bytes(data)
            data += more
        return bytes(data) + self.read(size - len(data))

    def push_back(self, byte: int) -> None:
        if not self._pushed_back and self._position and self._input[self._position - 1] == byte:
            self._position -= 1
        else:
            self._pushed_back.append(byte)
        self.at_end = False

    @property
    def _capacity(self) -> int:
        return 1 if self.buffering is Buffering.NONE else self.buffer_size

    @property
    def _block(self) -> int:
        return self._capacity if self._capacity >= _LEAST_BLOCK else 1

    @property
    def _unread(self) -> int:
        return len(self._pushed_back) + len(self._input) - self._position

    def _refill(self) -> bool:
        if self.at_end:
            return False
        if not self.can_read:
            self.fail(system_error(errno.EBADF))
            return False
        if self.buffering is not Buffering.FULL:
            self.show_prompt()
        self._input, self._position = self._fetch(self._capacity), 0
        return bool(self._input)

    def _fetch(self, size: int) -> bytes:
        if not self._send(len(self._output)):
            return b""
        try:
            data = self.file.read(size)
        except OSError as error:
            self.fail(error)
            return b""
        self.at_end |= not data
        return data

    def write(self, data: bytes) -> bool:
        if not data:
            return True
        if not self.can_write:
            self.fail(system_error(errno.EBADF))
            return False
        if self._unread and not self.flush():
            return False
        # A buffer that is in use is written when it overflows, and not when it is just full.
        fits = self._has_written and len(self._output) + len(data) <= self.buffer_size
        self._output += data
        self._has_written = True
        is_kept = fits and self.buffering is not Buffering.NONE
        ready = 0 if is_kept else len(self._output) - len(self._output) % self._block
        if self.buffering is Buffering.LINE:
            ready = max(ready, self._output.rfind(b"\n") + 1)
        return self._send(ready)

    def _send(self, size: int) -> bool:
        """Write the start of the buffer. What cannot be written is lost."""
        data = bytes(self._output[:size])
        del self._output[:size]
        try:
            while data:
                data = data[self.file.write(data) :]
        except OSError as error:
            self.fail(error)
            return False
        return True

    def flush_output(self) -> bool:
        return self._send(len(self._output))

    def flush(self) -> bool:
        """Also gives back what was read ahead, if the file can seek."""
        if self._unread:
            try:
                self.file.seek(-self._unread, os.SEEK_CUR)
            except OSError as error:
                self._process.set_errno(error.errno or errno.EBADF)
                return error.errno == errno.ESPIPE
            self._drop_input()
        return self.flush_output()

    def _drop_input(self) -> None:
        self._input, self._position = b"", 0
        self._pushed_back.clear()

    def tell(self) -> int:
        origin = os.SEEK_END if self._appends and self._output else os.SEEK_CUR
        position = self.file.seek(0, origin) + len(self._output) - self._unread
        if position < 0:
            raise system_error(errno.EINVAL)
        return position

    def seek(self, offset: int, origin: int) -> int:
        """0, or -1 if pending output cannot be written."""
        if origin not in (os.SEEK_SET, os.SEEK_CUR, os.SEEK_END):
            raise system_error(errno.EINVAL)
        if not self.flush_output():
            return -1
        self.file.seek(offset - self._unread if origin == os.SEEK_CUR else offset, origin)
        self._drop_input()
        self.at_end = self._has_written = False
        return 0
