"""The entry point of `burnish`: it hands `cc` to the driver, and turns every way of ending into an exit status."""

import os
import sys

from burnish import startup
from burnish.gc_tuning import abandon_all, collect_seldom

# What a shell reports for a process that SIGINT or SIGPIPE has ended.
_INTERRUPTED = 130
_BROKEN_PIPE = 141
#: `Status.BAD_INPUT`, which `cc` must not import.
_UNWRITABLE = 2


def main() -> int:
    startup.die_of_interrupts()
    if sys.argv[1:2] in (["cc"], ["c++"]):  # It runs once for each source file, so nothing else may be imported first.
        from burnish.driver.main import cc, cxx

        (cc if sys.argv[1] == "cc" else cxx)(sys.argv[2:])
    startup.open_standard_streams()
    startup.keep_statuses_of_children()
    # Work is spread over processes. A pool of threads in each would only slow start-up, and make `fork` unsafe.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="surrogateescape")  # type: ignore[union-attr]
    collect_seldom()
    try:
        status = run(sys.argv[1:])
    except OSError:  # Not even the message could be written, and Python's own status would mean `refuted`.
        status = _UNWRITABLE
    startup.die_of_interrupts()
    _drop_unwritable_output()
    abandon_all()
    return status


def run(words: list[str]) -> int:
    """Run a command line other than `cc` in this process, and give its exit status."""
    from burnish.cli.status import Status
    from burnish.errors import InputError
    from burnish.workers.cpu_timeout import OutOfTime

    try:
        startup.raise_on_interrupts()
        from burnish.cli.commands import dispatch

        status = dispatch(words)
        sys.stdout.flush()
    except InputError as error:
        print(error, file=sys.stderr)
        return Status.BAD_INPUT
    except OutOfTime as error:
        print(f"burnish: warning: the analysis is unfinished, because {error}", file=sys.stderr)
        return Status.UNDECIDED
    except KeyboardInterrupt:
        print("burnish: interrupted", file=sys.stderr)
        return _INTERRUPTED
    except BrokenPipeError:
        return _BROKEN_PIPE
    except Exception as error:
        if cause := _systems_refusal(error):
            print(InputError(cause), file=sys.stderr)
            return Status.BAD_INPUT
        sys.excepthook(type(error), error, error.__traceback__)
        print("burnish: internal error: this is a bug in Burnish, not in your input", file=sys.stderr)
        return Status.INTERNAL_ERROR
    return status


def _systems_refusal(error: BaseException) -> str | None:
    """Why the system stopped a command, if that is no bug in Burnish."""
    import errno

    # Before Python 3.13, `Path.resolve` turns a loop of links into a RuntimeError.
    cause = error.__context__ if type(error) is RuntimeError else error
    if not isinstance(cause, OSError):
        return None
    if cause.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EBADF):
        return f"cannot write: {cause.strerror}"
    if cause.errno == errno.ENOENT and not _has_current_folder():
        return "the current folder has been removed"
    of_paths = (errno.ENAMETOOLONG, errno.ELOOP, errno.EACCES, errno.EROFS, errno.ENOTDIR)
    if cause.errno in (*of_paths, errno.EIO, errno.EMFILE, errno.ENFILE, errno.ENOMEM):
        return f"{cause.filename}: {cause.strerror}" if cause.filename else cause.strerror
    return None


def _has_current_folder() -> bool:
    try:
        return bool(os.getcwd())  # noqa: PTH109
    except FileNotFoundError:
        return False


def _drop_unwritable_output() -> None:
    """Python flushes once more at exit, and would replace our status with its own if that failed."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
