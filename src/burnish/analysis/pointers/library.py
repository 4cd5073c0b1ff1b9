"""What functions of the C library do with pointers. A function that is not listed may do anything."""

import re

from burnish.analysis.pointers.emitter import Emitter
from burnish.analysis.pointers.objects import LIBRARY, STREAMS, Origin
from burnish.analysis.pointers.statements import NOTHING, Call, Conjure, Escape, Expose, Place, Resize
from burnish.analysis.pointers.strided_intervals import ROAM, Move
from burnish.ir.model import Instruction
from burnish.ir.types import PTR
from burnish.ir.values import ConstInt
from burnish.profile.sites import ALLOCATORS


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


#: These keep no pointer, store none and call nothing back. A pointer that they return is to the library's own memory.
_HARMLESS = _names("""
    abort _exit _Exit assert_fail assert_rtn stack_chk_fail free atoi atol atoll atof abs labs llabs div ldiv lldiv
    rand srand random srandom rand_r drand48 lrand48 srand48 setenv unsetenv system
    strlen strnlen strcmp strncmp strcasecmp strncasecmp strcoll strxfrm strspn strcspn memcmp bcmp bzero strerror
    errno_location ctype_b_loc ctype_tolower_loc ctype_toupper_loc ctype_get_mb_cur_max tolower toupper isalnum
    isalpha isblank iscntrl isdigit isgraph islower isprint ispunct isspace isupper isxdigit setlocale localeconv
    fopen fdopen tmpfile popen pclose fclose fflush fseek fseeko ftell ftello rewind fgetpos fsetpos feof ferror
    clearerr fileno getc fgetc getchar getc_unlocked ungetc putc fputc putchar putc_unlocked puts fputs perror remove
    rename vprintf vfprintf vsprintf vsnprintf time clock difftime gmtime localtime ctime
    asctime strftime gettimeofday clock_gettime getrusage open creat close lseek access stat fstat lstat unlink mkdir
    rmdir chdir chmod fchmod fchown fcntl fsync fdatasync ftruncate readlink utimes isatty dup dup2 pipe mkstemp
    getpid getuid geteuid sysconf getpagesize munmap opendir readdir closedir htonl htons ntohl ntohs longjmp _longjmp
    siglongjmp setjmp _setjmp sigsetjmp mbstowcs wcstombs mbtowc wctomb wcslen
""")
_MATHEMATICAL = re.compile(
    r"(a?(sin|cos|tan)h?|atan2|exp(2|m1)?|log(2|10|1p|b)?|pow|sqrt|cbrt|hypot|fabs|floor|ceil|l?l?round|trunc|l?l?rint"
    r"|nearbyint|fmod|remainder|frexp|ldexp|modf|scalbn|fmin|fmax|fma|copysign|erfc?|[lt]gamma|nan|nextafter)[fl]?"
)
_STATELESS = _names("free abort assert_fail strcpy strncpy strcat strncat memcpy memmove memset sprintf snprintf qsort")
_PRINTS = _names("printf fprintf sprintf snprintf dprintf")
#: These let other code run, but give it none of the program's pointers.
_WAITS = _names("""
    exit quick_exit sleep usleep nanosleep pause raise kill fork wait waitpid sched_yield pthread_self pthread_detach
    pthread_mutex_init pthread_mutex_destroy pthread_mutex_lock pthread_mutex_trylock pthread_mutex_unlock
    pthread_cond_init pthread_cond_destroy pthread_cond_wait pthread_cond_timedwait pthread_cond_signal
    pthread_cond_broadcast pthread_barrier_init pthread_barrier_wait sem_init sem_post sem_wait
""")
#: These may do anything with their arguments, but know no symbol of the program.
_OPAQUE = _names("""
    signal sysv_signal sigaction atexit at_quick_exit mmap mremap sbrk getline getdelim getopt getopt_long asprintf
    vasprintf pthread_join pthread_exit pthread_once pthread_key_create pthread_getspecific pthread_setspecific ioctl
""")
#: The argument into whose object the result points, unless that argument is null.
_RETURNS_INTO = {
    **dict.fromkeys(_names("strchr strrchr strstr strcasestr strpbrk memchr memrchr stpcpy stpncpy strchrnul"), 0),
    **dict.fromkeys(_names("strcpy strncpy strcat strncat memset fgets getcwd tmpnam"), 0),
    **dict.fromkeys(_names("ctime_r asctime_r realpath"), 1),
    "freopen": 2,
}
_MAY_USE_OWN_BUFFER = _names("getcwd tmpnam realpath")
_SETS_END = re.compile(r"strto(d|f|ld|u?ll?|[iu]max)")
#: The argument that the library keeps, and may later return a pointer into.
_KEEPS = {"strtok": 0, "putenv": 0, "setvbuf": 1, "setbuf": 1}
#: The argument that is the buffer.
_SENDS = {"fwrite": 0, "write": 1, "pwrite": 1, "send": 1}
_RECEIVES = {"fread": 0, "read": 1, "pread": 1, "recv": 1}
_TM_BYTES = 56
_DECORATIONS = re.compile(r"^__(?:isoc\d\d_)?|(?<=[a-z])64$")


def plain_name(name: str) -> str:
    """Without what glibc's headers add, as in `__isoc99_sscanf` and `fopen64`."""
    return _DECORATIONS.sub("", name)


def is_harmless(name: str) -> bool:
    name = plain_name(name)
    return name in _HARMLESS or _MATHEMATICAL.fullmatch(name) is not None


def keeps_no_state(name: str) -> bool:
    """Whether calls of it may run in any order, but for the memory that their arguments name."""
    name = plain_name(name)
    return name in _STATELESS or name in ALLOCATORS or _MATHEMATICAL.fullmatch(name) is not None


def is_known(name: str) -> bool:
    """Whether it is surely no part of the program."""
    groups = (_PRINTS, _WAITS, _OPAQUE, _RETURNS_INTO, _KEEPS, _SENDS, _RECEIVES, ALLOCATORS, _SPECIAL)
    plain = plain_name(name)
    return is_harmless(name) or any(plain in group for group in groups) or _SETS_END.fullmatch(plain) is not None


def call_library(emit: Emitter, call: Instruction, name: str, arguments: list[int]) -> int:
    """Emit what a call of a function without a body does, and give the node of its result."""
    if is_harmless(name):
        return emit.take(LIBRARY) if call.type is PTR else NOTHING
    name = plain_name(name)
    # A program may declare one of these names with fewer parameters.
    padded = arguments + [NOTHING] * 5
    if name in ALLOCATORS and ALLOCATORS[name].fits(call):
        return _allocate(emit, call, name, padded)
    if name in _SPECIAL:
        return _SPECIAL[name](emit, call, padded)
    if name in _RETURNS_INTO:
        inside = emit.shift(padded[_RETURNS_INTO[name]], ROAM)
        return emit.either([inside, emit.take(LIBRARY)]) if name in _MAY_USE_OWN_BUFFER else inside
    if name in _KEEPS:
        kept = emit.shift(padded[_KEEPS[name]], ROAM)
        emit.store(kept, _all_of(emit, LIBRARY), is_certain=False)
        return emit.either([kept, emit.load(_all_of(emit, LIBRARY))])
    if not _emit_effects(emit, name, padded):
        return emit.unknown_code(arguments, opens_program=name not in _OPAQUE)
    return NOTHING


def _emit_effects(emit: Emitter, name: str, arguments: list[int]) -> bool:
    """For the functions that return no pointer. False if this is none of them."""
    if name in _PRINTS:
        emit.body.effects += [Expose(argument) for argument in arguments if argument]
    elif name in _WAITS:
        emit.barrier()
    elif name in _SENDS:
        emit.copy(_all_of(emit, STREAMS), Place(arguments[_SENDS[name]]), None)
        emit.body.numbers_read.append(Place(arguments[_SENDS[name]]))
    elif name in _RECEIVES:
        emit.barrier()
        emit.copy(Place(arguments[_RECEIVES[name]]), _all_of(emit, STREAMS), None)
        emit.body.numbers_written.append(Place(arguments[_RECEIVES[name]]))
    elif _SETS_END.fullmatch(name):
        emit.store(emit.shift(arguments[0], ROAM), Place(arguments[1], size=emit.word))
    else:
        return False
    return True


def _all_of(emit: Emitter, origin: Origin) -> Place:
    return Place(emit.take(origin))


def _allocate(emit: Emitter, call: Instruction, name: str, arguments: list[int]) -> int:
    allocator, origin = ALLOCATORS[name], emit.body.procedure.heap_origin(call)
    if allocator.resizes is not None:
        return emit.define(Resize(emit.body.fresh(), arguments[allocator.resizes], origin))
    if allocator.result is None:
        return emit.take(origin)
    emit.store(emit.take(origin), Place(arguments[allocator.result], size=emit.word), is_certain=False)
    return NOTHING


def _constant(call: Instruction, index: int) -> int | None:
    argument = call.arguments[index] if index < len(call.arguments) else None
    return argument.value if isinstance(argument, ConstInt) else None


def _copy(emit: Emitter, call: Instruction, arguments: list[int]) -> int:
    emit.copy(Place(arguments[0]), Place(arguments[1]), _constant(call, 2))
    return arguments[0]


def _call_back(emit: Emitter, call: Instruction, function: int, arguments: list[int]) -> None:
    emit.body.effects.append(Call(call, None, function, arguments, NOTHING, emit.here(), is_callback=True))
    emit.barrier()


def _element(emit: Emitter, array: int, size: int | None) -> int:
    return emit.shift(array, Move(0, size or 1, 0, True))


def _sort(emit: Emitter, call: Instruction, arguments: list[int]) -> int:
    size = _constant(call, 2)
    element = _element(emit, arguments[0], size)
    emit.copy(Place(element), Place(element), size)
    _call_back(emit, call, arguments[3], [element, element])
    return NOTHING


def _search(emit: Emitter, call: Instruction, arguments: list[int]) -> int:
    element = _element(emit, arguments[1], _constant(call, 3))
    _call_back(emit, call, arguments[4], [arguments[0], element])
    return element


def _start_thread(emit: Emitter, call: Instruction, arguments: list[int]) -> int:
    emit.body.effects += [Escape(arguments[2]), Escape(arguments[3])]
    _call_back(emit, call, arguments[2], [arguments[3]])
    return NOTHING


def _split_string(emit: Emitter, call: Instruction, arguments: list[int]) -> int:
    state = Place(arguments[2], size=emit.word)
    token = emit.shift(emit.either([arguments[0], emit.load(state)]), ROAM)
    emit.store(token, state, is_certain=False)
    return token


def _scan(emit: Emitter, call: Instruction, arguments: list[int]) -> int:
    """`%p` reads back what `printf` wrote."""
    assert call.site is not None
    for argument in filter(None, arguments[len(call.site.signature.parameters) :]):
        emit.store(emit.define(Conjure(emit.body.fresh())), Place(argument, size=emit.word), is_certain=False)
    return NOTHING


def _fill_time(emit: Emitter, call: Instruction, arguments: list[int]) -> int:
    """The last argument is a `struct tm`, which gets the name of its zone."""
    time = arguments[len(call.arguments) - 1]
    emit.store(emit.take(LIBRARY), Place(time, size=_TM_BYTES), is_certain=False)
    return time if call.type is PTR else NOTHING


def _look_up(emit: Emitter, call: Instruction, arguments: list[int]) -> int:
    return emit.load(_all_of(emit, LIBRARY))


_SPECIAL = {
    **dict.fromkeys(["getenv", "secure_getenv"], _look_up),
    **dict.fromkeys(["memcpy", "memmove"], _copy),
    **dict.fromkeys(["scanf", "fscanf", "sscanf"], _scan),
    **dict.fromkeys(["gmtime_r", "localtime_r", "mktime"], _fill_time),
    "qsort": _sort,
    "bsearch": _search,
    "pthread_create": _start_thread,
    "strtok_r": _split_string,
}
