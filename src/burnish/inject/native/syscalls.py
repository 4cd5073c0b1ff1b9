"""The system calls of a confined program, answered from a `System`. A call that is not listed here fails."""

import ctypes
import errno
import mmap
import os
import resource
import signal
import stat
import struct
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from burnish.inject.binary import PAGE
from burnish.inject.native.filesystem import MOST_DESCRIPTORS, RANDOM, STDIN, ZERO, File, failure
from burnish.inject.native.syscall_numbers import Syscall
from burnish.inject.native.system import AT_FDCWD, EPOCH_NS, TICK_NS, Exited, Forbidden, Stuck, System, as_int
from burnish.inject.native.tracee import GATE_BUFFER, NO_CALL, Registers

PID = 4242
#: The machine seems to have one core and this much memory.
MEMORY = 1 << 32
LARGEST_TRANSFER = 1 << 26
AT_EMPTY_PATH = 0x1000
STAT = struct.Struct("=QQQIII4xQqqq6q24x")

FORBIDDEN = {
    **dict.fromkeys((Syscall.CLONE, Syscall.CLONE3, Syscall.FORK, Syscall.VFORK), "starts a thread or a process"),
    **dict.fromkeys((Syscall.EXECVE, Syscall.EXECVEAT), "runs another program"),
    **dict.fromkeys((Syscall.ALARM, Syscall.SETITIMER, Syscall.TIMER_CREATE), "sets a timer"),
    **dict.fromkeys((Syscall.PIPE, Syscall.PIPE2), "makes a pipe"),
}
#: Calls that succeed with nothing to do.
IGNORED = {
    *(
        Syscall.FSYNC,
        Syscall.FDATASYNC,
        Syscall.FLOCK,
        Syscall.CHMOD,
        Syscall.FCHMOD,
        Syscall.FCHOWN,
        Syscall.UTIMENSAT,
        Syscall.UMASK,
    ),
    *(Syscall.NANOSLEEP, Syscall.CLOCK_NANOSLEEP, Syscall.SCHED_YIELD, Syscall.GETPPID, Syscall.FADVISE64),
}
#: Calls that C libraries try, and do without.
OPTIONAL = {Syscall.RSEQ, Syscall.STATX, Syscall.FACCESSAT2}

#: A handler takes as many of the call's arguments as it names. It returns the result, or None to let the kernel act.
Handler = Callable[..., int | None]
H = TypeVar("H", bound=Handler)
HANDLERS: dict[int, Handler] = {}


def handles(*calls: Syscall) -> Callable[[H], H]:
    def register(handler: H) -> H:
        HANDLERS.update(dict.fromkeys(calls, handler))
        return handler

    return register


def _offset(value: int) -> int:
    if ctypes.c_int64(value).value < 0:
        raise failure(errno.EINVAL)
    return ctypes.c_int64(value).value


def serve(system: System) -> None:
    """Answer the call at which the tracee has stopped."""
    system.count_call()
    registers = system.tracee.registers()
    try:
        result = _answer(system, registers)
    except OSError as error:
        result = -(error.errno or errno.EIO)
    if result is not None:
        registers.orig_rax, registers.rax = NO_CALL, result
        system.tracee.set_registers(registers)


def _answer(system: System, registers: Registers) -> int | None:
    number = registers.orig_rax
    if number in HANDLERS:
        handler = HANDLERS[number]
        return handler(system, *registers.arguments[: handler.__code__.co_argcount - 1])
    if number in FORBIDDEN:
        raise Forbidden(FORBIDDEN[number])
    if number in IGNORED:
        return 0
    if number not in OPTIONAL:
        system.refused |= {number}
    return -errno.ENOSYS


# The process


@handles(Syscall.EXIT, Syscall.EXIT_GROUP)
def _exit(_system: System, status: int) -> int:
    raise Exited(status & 0xFF)


@handles(Syscall.GETPID, Syscall.GETTID, Syscall.SET_TID_ADDRESS)
def _getpid(_system: System) -> int:
    return PID


@handles(Syscall.KILL, Syscall.TKILL)
def _kill(system: System, pid: int, number: int) -> int:
    if as_int(pid) != PID:
        raise Forbidden("signals another process")
    if not 0 <= as_int(number) < signal.NSIG:
        raise failure(errno.EINVAL)
    os.kill(system.tracee.pid, as_int(number))
    return 0


@handles(Syscall.FUTEX)
def _futex(_system: System, _address: int, operation: int) -> int:
    wait, wait_bitset = 0, 9
    if operation & 0x7F in (wait, wait_bitset):
        raise Stuck("waits for a lock that nothing can release")
    return 0


@handles(Syscall.GETRLIMIT)
def _getrlimit(system: System, kind: int, address: int) -> int:
    """Not the real limits, which differ between the golden run and the trials."""
    limit = {resource.RLIMIT_STACK: 1 << 23, resource.RLIMIT_NOFILE: MOST_DESCRIPTORS}.get(as_int(kind), -1)
    return system.give_struct(address, "qq", limit, limit)


@handles(Syscall.MADVISE)
def _madvise(_system: System, _address: int, _size: int, advice: int) -> int | None:
    return None if advice == mmap.MADV_DONTNEED else 0


@handles(Syscall.MMAP)
def _mmap(system: System, address: int, size: int, protection: int, flags: int, descriptor: int, offset: int) -> int:
    """Every mapping is made private, or forks of the program would share it."""
    tracee, private = system.tracee, flags & ~mmap.MAP_SHARED | mmap.MAP_PRIVATE
    if flags & mmap.MAP_ANONYMOUS:
        return tracee.call(Syscall.MMAP, address, size, protection, private, -1)
    file = system.opened(descriptor).file
    if flags & mmap.MAP_SHARED and protection & mmap.PROT_WRITE:
        raise Forbidden("writes to a file through a shared mapping")
    if file.data is not None:
        start = tracee.call(Syscall.MMAP, address, size, protection, private | mmap.MAP_ANONYMOUS, -1)
        tracee.poke(start, bytes(file.read(offset, size)))
        return start
    tracee.poke(GATE_BUFFER, os.fsencode(file.path) + b"\0")
    real = tracee.call(Syscall.OPEN, GATE_BUFFER, os.O_RDONLY)
    try:
        return tracee.call(Syscall.MMAP, address, size, protection, private, real, offset)
    finally:
        tracee.call(Syscall.CLOSE, real)


# Time and chance


@handles(Syscall.CLOCK_GETTIME)
def _clock_gettime(system: System, clock: int, address: int) -> int:
    is_calendar = clock in (0, 5)  # CLOCK_REALTIME and its coarse form
    return system.give_struct(address, "qq", *divmod(system.now() - (0 if is_calendar else EPOCH_NS), 10**9))


@handles(Syscall.GETTIMEOFDAY)
def _gettimeofday(system: System, address: int) -> int:
    return system.give_struct(address, "qq", *divmod(system.now() // 1000, 10**6))


@handles(Syscall.TIME)
def _time(system: System, address: int) -> int:
    seconds = system.now() // 10**9
    system.give_struct(address, "q", seconds)
    return seconds


@handles(Syscall.GETRANDOM)
def _getrandom(system: System, address: int, size: int) -> int:
    return system.give(address, system.random_bytes(min(size, LARGEST_TRANSFER)))


# Open files


@handles(Syscall.PREAD64)
def _pread(system: System, descriptor: int, address: int, size: int, offset: int) -> int:
    file, size = system.opened(descriptor, unless=os.O_WRONLY).file, min(size, LARGEST_TRANSFER)
    if file.path == STDIN and not system.has_stdin:
        raise Forbidden("reads standard input: name a file with --stdin (/dev/null for none)")
    if file.path in RANDOM:
        return _getrandom(system, address, size)
    return system.give(address, bytes(size) if file.path == ZERO else file.read(_offset(offset), size))


@handles(Syscall.PWRITE64)
def _pwrite(system: System, descriptor: int, address: int, size: int, offset: int) -> int:
    file = system.opened(descriptor, unless=os.O_RDONLY).file
    data = system.tracee.load(address, min(size, LARGEST_TRANSFER))
    if data and stat.S_ISREG(file.mode):
        system.reserve(len(data))
        if _offset(offset) > file.size():
            _ftruncate(system, descriptor, offset)
        file.writable()[offset : offset + len(data)] = data
    return len(data)


@handles(Syscall.READ)
def _read(system: System, descriptor: int, address: int, size: int) -> int:
    opened = system.opened(descriptor)
    count = _pread(system, descriptor, address, size, opened.offset)
    opened.offset += count
    return count


@handles(Syscall.WRITE)
def _write(system: System, descriptor: int, address: int, size: int) -> int:
    opened = system.opened(descriptor)
    if opened.flags & os.O_APPEND:
        opened.offset = opened.file.size()
    count = _pwrite(system, descriptor, address, size, opened.offset)
    opened.offset += count
    return count


def _vectored(transfer: Callable[[System, int, int, int], int]) -> Handler:
    def handler(system: System, descriptor: int, vectors: int, count: int) -> int:
        if count > os.sysconf("SC_IOV_MAX"):
            raise failure(errno.EINVAL)
        buffers = struct.iter_unpack("QQ", system.tracee.load(vectors, 16 * count))
        return sum(transfer(system, descriptor, address, size) for address, size in buffers)

    return handler


@handles(Syscall.LSEEK)
def _lseek(system: System, descriptor: int, distance: int, whence: int) -> int:
    opened = system.opened(descriptor)
    origins = {os.SEEK_SET: 0, os.SEEK_CUR: opened.offset, os.SEEK_END: opened.file.size()}
    if as_int(whence) not in origins:
        raise failure(errno.EINVAL)
    opened.offset = _offset(origins[as_int(whence)] + distance)
    return opened.offset


@handles(Syscall.FTRUNCATE)
def _ftruncate(system: System, descriptor: int, size: int) -> int:
    file = system.opened(descriptor, unless=os.O_RDONLY).file
    system.reserve(max(0, _offset(size) - file.size()))
    file.resize(size)
    return 0


@handles(Syscall.CLOSE)
def _close(system: System, descriptor: int) -> int:
    system.opened(descriptor)
    del system.files.descriptors[as_int(descriptor)]
    return 0


@handles(Syscall.DUP2, Syscall.DUP3)
def _dup2(system: System, old: int, new: int) -> int:
    if not 0 <= as_int(new) < MOST_DESCRIPTORS:
        raise failure(errno.EBADF)
    system.files.descriptors[as_int(new)] = system.opened(old)
    return as_int(new)


@handles(Syscall.FCNTL)
def _fcntl(system: System, descriptor: int, command: int, argument: int) -> int:
    duplicate, get_flags, get_lock, duplicate_cloexec, unlocked = 0, 3, 5, 1030, 2
    opened = system.opened(descriptor)
    if command in (duplicate, duplicate_cloexec):
        return system.files.attach(opened, lowest=argument)
    if command == get_lock:
        return system.give_struct(argument, "h", unlocked)
    return opened.flags if command == get_flags else 0


@handles(Syscall.GETDENTS64)
def _getdents(system: System, descriptor: int, address: int, size: int) -> int:
    """One entry a call, of unknown type; the offset counts entries."""
    opened = system.opened(descriptor)
    if not opened.offset or not opened.entries:
        opened.entries = system.files.entries(opened.file.path)
    if opened.offset >= len(opened.entries):
        return 0
    path = opened.entries[opened.offset]
    name = os.fsencode(Path(path).name)
    length = (19 + len(name) + 8) & ~7
    if length > size:
        raise failure(errno.EINVAL)
    opened.offset += 1
    entry = struct.pack("=QqHB", _inode(path), opened.offset, length, 0) + name
    return system.give(address, entry.ljust(length, b"\0"))


# Paths


def _inode(path: str) -> int:
    return zlib.crc32(os.fsencode(path)) + 1


def _give_status(system: System, file: File, address: int) -> int:
    size = file.size() if stat.S_ISREG(file.mode) else 0
    owner = (os.getuid(), os.getgid())
    sizes, times = (size, PAGE, -(-size // 512)), divmod(EPOCH_NS, 10**9) * 3
    system.give(address, STAT.pack(1, _inode(file.path), 1, file.mode, *owner, 0, *sizes, *times))
    return 0


@handles(Syscall.NEWFSTATAT)
def _fstatat(system: System, directory: int, path: int, address: int, flags: int = 0) -> int:
    if flags & AT_EMPTY_PATH and not system.text(path):
        return _give_status(system, system.opened(directory).file, address)
    return _give_status(system, system.files.existing(system.path(directory, path)), address)


@handles(Syscall.OPENAT)
def _openat(system: System, directory: int, path: int, flags: int) -> int:
    return system.files.open(system.path(directory, path), as_int(flags))


@handles(Syscall.FACCESSAT)
def _faccessat(system: System, directory: int, path: int) -> int:
    system.files.existing(system.path(directory, path))
    return 0


@handles(Syscall.READLINKAT)
def _readlinkat(system: System, directory: int, path: int, address: int, size: int) -> int:
    """Links are followed everywhere, so the program sees none but the one to itself."""
    if system.text(path) == "/proc/self/exe":
        return system.give(address, os.fsencode(system.executable)[:size])
    system.files.existing(system.path(directory, path))
    raise failure(errno.EINVAL)


@handles(Syscall.UNLINKAT)
def _unlinkat(system: System, directory: int, path: int) -> int:
    system.files.remove(system.path(directory, path))
    return 0


@handles(Syscall.MKDIRAT)
def _mkdirat(system: System, directory: int, path: int) -> int:
    system.files.create(system.path(directory, path), stat.S_IFDIR | 0o755)
    return 0


@handles(Syscall.RENAMEAT)
def _renameat(system: System, old_directory: int, old: int, new_directory: int, new: int) -> int:
    system.files.rename(system.path(old_directory, old), system.path(new_directory, new))
    return 0


@handles(Syscall.CHDIR)
def _chdir(system: System, path: int) -> int:
    file = system.files.existing(system.path(AT_FDCWD, path))
    if not stat.S_ISDIR(file.mode):
        raise failure(errno.ENOTDIR)
    system.files.directory = file.path
    return 0


@handles(Syscall.GETCWD)
def _getcwd(system: System, address: int, size: int) -> int:
    name = os.fsencode(system.files.directory) + b"\0"
    if len(name) > size:
        raise failure(errno.ERANGE)
    return system.give(address, name)


# Calls that are another call with other arguments, or have a fixed answer.
HANDLERS |= {
    Syscall.READV: _vectored(_read),
    Syscall.WRITEV: _vectored(_write),
    Syscall.TGKILL: lambda system, _group, thread, number: _kill(system, thread, number),
    Syscall.PRLIMIT64: lambda system, _pid, kind, _new, old: _getrlimit(system, kind, old),
    Syscall.DUP: lambda system, descriptor: system.files.attach(system.opened(descriptor)),
    Syscall.FSTAT: lambda system, descriptor, address: _give_status(system, system.opened(descriptor).file, address),
    Syscall.STAT: lambda system, path, address: _fstatat(system, AT_FDCWD, path, address),
    Syscall.LSTAT: lambda system, path, address: _fstatat(system, AT_FDCWD, path, address),
    Syscall.OPEN: lambda system, path, flags: _openat(system, AT_FDCWD, path, flags),
    Syscall.CREAT: lambda system, path: _openat(system, AT_FDCWD, path, os.O_CREAT | os.O_WRONLY | os.O_TRUNC),
    Syscall.ACCESS: lambda system, path: _faccessat(system, AT_FDCWD, path),
    Syscall.READLINK: lambda system, path, address, size: _readlinkat(system, AT_FDCWD, path, address, size),
    Syscall.UNLINK: lambda system, path: _unlinkat(system, AT_FDCWD, path),
    Syscall.RMDIR: lambda system, path: _unlinkat(system, AT_FDCWD, path),
    Syscall.MKDIR: lambda system, path: _mkdirat(system, AT_FDCWD, path),
    Syscall.RENAME: lambda system, old, new: _renameat(system, AT_FDCWD, old, AT_FDCWD, new),
    Syscall.IOCTL: lambda _system: -errno.ENOTTY,
    Syscall.CLOCK_GETRES: lambda system, _clock, address: system.give_struct(address, "qq", 0, TICK_NS),
    Syscall.GETRUSAGE: lambda system, _who, address: system.give_struct(address, "144x"),
    Syscall.SYSINFO: lambda system, address: system.give_struct(address, "32xQQ56xI4x", MEMORY, MEMORY, 1),
    Syscall.SCHED_GETAFFINITY: lambda system, _pid, _size, address: system.give(address, struct.pack("Q", 1)),
    Syscall.TIMES: lambda system, address: system.give_struct(address, "32x"),
}
