"""<sys/mman.h>: anonymous mappings, with Linux's flags."""

import errno

from burnish.errors import Unsupported
from burnish.semantics.interpreter.data import Allocation, Pointer, Storage
from burnish.semantics.interpreter.libc.calls import Call, Library, Signed, model
from burnish.semantics.interpreter.libc.file_table import system_error
from burnish.semantics.interpreter.libc.process import fails_with, set_errno
from burnish.semantics.interpreter.memory import MAX_ALLOCATION

_PAGE = 4096
_SC_PAGESIZE = 30
_PROT_READ, _PROT_WRITE = 1, 2
_MAP_SHARED, _MAP_PRIVATE, _MAP_ANONYMOUS = 1, 2, 0x20
#: MAP_NORESERVE, MAP_POPULATE and MAP_STACK.
_HINTS = 0x4000 | 0x8000 | 0x20000


class Mappings:
    def __init__(self, library: Library) -> None:
        self.live: set[Allocation] = set()


@model("mmap", "mmap64")
def mmap(call: Call, hint: Pointer, size: int, access: int, flags: int, descriptor: int, offset: int) -> Pointer:
    """With one process, a shared mapping is as a private one."""
    sharing = flags & (_MAP_SHARED | _MAP_PRIVATE)
    if not flags & _MAP_ANONYMOUS:
        raise Unsupported("the mapping of a file")
    if flags & ~_HINTS != _MAP_ANONYMOUS | sharing or not access & (_PROT_READ | _PROT_WRITE):
        raise Unsupported(f"a mapping with the flags {flags:#x} and the protection {access:#x}")
    if not size or offset % _PAGE:
        return _failed(call, errno.EINVAL)
    if size > MAX_ALLOCATION:
        return _failed(call, errno.ENOMEM)
    if sharing not in (_MAP_SHARED, _MAP_PRIVATE):
        return _failed(call, errno.EINVAL)
    block = call.memory.allocate(Storage.MAPPED, call.at, _in_pages(size), _PAGE)
    block.zero()
    block.is_writable = bool(access & _PROT_WRITE)
    call.state(Mappings).live.add(block)
    return block, 0


def _failed(call: Call, error: int) -> Pointer:
    set_errno(call, error)
    return call.memory.from_integer(call.memory.address_mask)


def _in_pages(size: int) -> int:
    return size + -size % _PAGE


@model("munmap")
@fails_with(-1)
def munmap(call: Call, start: Pointer, size: int) -> int:
    if call.memory.address_of(start) % _PAGE or not size:
        raise system_error(errno.EINVAL)
    block, offset = call.memory.resolve(start)
    if block.storage is not Storage.MAPPED or offset or _in_pages(size) != block.size:
        raise Unsupported("munmap of anything but a whole mapping")
    if block.is_live:
        call.state(Mappings).live.remove(block)
        block.end(call.at)
    return 0


@model("getpagesize")
def getpagesize(call: Call) -> int:
    return _PAGE


@model("sysconf")
def sysconf(call: Call, name: Signed) -> int:
    if name != _SC_PAGESIZE:
        raise Unsupported("sysconf of anything but the size of a page")
    return _PAGE
