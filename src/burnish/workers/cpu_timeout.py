"""A CPU time limit on the current process, by the SIGPROF timer. A busy machine gets as far as an idle one."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

#: The system's timer has no infinity.
_LONGEST = 1e6
#: Python drops an exception that is raised in a finaliser, so the timer goes on until one gets out.
_AGAIN = 0.02


class OutOfTime(BaseException):
    """No `Exception`, so that an analysis cannot take it for a failure of its own."""


@contextmanager
def cpu_timeout(seconds: float) -> Iterator[None]:
    """Raise `OutOfTime` after so much work. Only for a worker or a command, which owns its process's signals."""

    def expire(*_: object) -> None:
        raise OutOfTime(f"its {seconds:g} s ran out; --timeout gives it more")

    signal.signal(signal.SIGPROF, expire)
    signal.setitimer(signal.ITIMER_PROF, min(seconds, _LONGEST), _AGAIN)
    try:
        yield
    except RuntimeError as error:
        # Python 3.11 wraps whatever is raised while it makes a class, as it may be doing in a lazy import.
        if isinstance(error.__cause__, OutOfTime):
            raise error.__cause__ from None
        raise
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
