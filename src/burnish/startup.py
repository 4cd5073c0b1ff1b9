"""The first steps of an entry point: open standard streams, and the signals that it has inherited."""

import os
import signal
import sys


def open_standard_streams() -> None:
    """Put the null device behind each closed stream, as LLVM's tools do. The next file opened would take its place."""
    for descriptor, name, mode in ((0, "stdin", "r"), (1, "stdout", "w"), (2, "stderr", "w")):
        if getattr(sys, name) is None:
            os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
            os.set_inheritable(descriptor, True)
            setattr(sys, name, os.fdopen(descriptor, mode, closefd=False))


def keep_statuses_of_children() -> None:
    """If the parent has left SIGCHLD ignored, each child's status is lost, and `subprocess` takes it for success."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)


def die_of_interrupts() -> None:
    """Let Ctrl-C end the process at once, with no traceback, while there is nothing to clean up.

    The launcher blocks the signal until now, since Python would raise KeyboardInterrupt in its own start-up.
    """
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])


def raise_on_interrupts() -> None:
    """Give Ctrl-C back to Python, once the caller is ready for KeyboardInterrupt."""
    if signal.getsignal(signal.SIGINT) is signal.SIG_DFL:
        signal.signal(signal.SIGINT, signal.default_int_handler)
