"""Follows a running program through the profile that it keeps adding to, and refits the static estimates to it."""

import math
import os
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from burnish.analysis.fuzzy.refinement import Refiner
from burnish.errors import InputError, Position
from burnish.profile.format import Profile, store_learned

#: Seconds between two saves, and that a program is given to end when it is asked to.
_SAVE_INTERVAL, _GRACE = 5.0, 2.0


def follow(
    refiner: Refiner,
    profile: Path,
    command: Sequence[str | Path],
    interval: float,
    timeout: float | None,
    stdout: IO[str] | None,
) -> int | None:
    """Gives the program's exit status, if it was started here and ended by itself."""
    follower = _Follower(refiner, profile)
    deadline = time.monotonic() + (timeout or math.inf)
    with _started(command, profile, interval, stdout) as poll:
        with suppress(KeyboardInterrupt):
            while poll() is None and time.monotonic() < deadline:
                time.sleep(min(interval, 1.0) / 4)
                follower.catch_up()
        status = poll()
    follower.finish()
    return status


@contextmanager
def _started(
    command: Sequence[str | Path], profile: Path, interval: float, stdout: IO[str] | None
) -> Iterator[Callable[[], int | None]]:
    if not command:
        yield lambda: None
        return
    settings = {"BURNISH_PROFILE_FILE": str(profile.absolute()), "BURNISH_PROFILE_INTERVAL": str(interval)}
    try:
        program = subprocess.Popen(command, env=os.environ | settings, stdout=stdout)
    except OSError as error:
        raise InputError(f"cannot run it: {error.strerror}", Position(str(command[0]))) from None
    try:
        yield program.poll
    finally:
        program.terminate()
        with suppress(subprocess.TimeoutExpired):
            program.wait(_GRACE)
        program.kill()
        program.wait()


class _Follower:
    def __init__(self, refiner: Refiner, path: Path) -> None:
        self._refiner, self._path = refiner, path
        self._stamp = self._look()
        self._last = Profile.read(path) if self._stamp else Profile(path, ())
        self._has_news = False
        self._saved_at = time.monotonic()

    def catch_up(self) -> None:
        stamp = self._look()
        if stamp and stamp != self._stamp:
            latest = Profile.read(self._path)
            self._refiner.learn(latest.since(self._last))
            self._stamp, self._last, self._has_news = stamp, latest, True
            if time.monotonic() > self._saved_at + _SAVE_INTERVAL:
                self._save()

    def finish(self) -> None:
        self.catch_up()
        if not self._has_news:
            cause = "no program added to this profile; build one with -fburnish-profile-generate"
            raise InputError(cause, Position(str(self._path)))
        if not any(map(self._refiner.knows, self._last.records())):
            cause = "the program was built from other sources than these, or with other macros"
            raise InputError(cause, Position(str(self._path)))
        self._save()

    def _save(self) -> None:
        store_learned(self._path, self._refiner.learned(self._last.records()))
        self._saved_at = time.monotonic()

    def _look(self) -> tuple[int, int] | None:
        """Each writer replaces the file. The first leaves it empty until it has done so."""
        try:
            status = self._path.stat()
        except OSError:
            return None
        return (status.st_ino, status.st_mtime_ns) if status.st_size else None
