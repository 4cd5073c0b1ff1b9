"""The campaign file: a header, then one line of JSON for each finished trial, only ever appended to.

A kill can tear the last line and nothing else, so that line is dropped and its trial runs again.
"""

import fcntl
import json
import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, is_dataclass, replace
from enum import EnumType
from pathlib import Path
from types import UnionType
from typing import Any, BinaryIO, get_args, get_origin

from burnish.errors import InputError, Position
from burnish.files import read_bytes, write_atomically
from burnish.inject.experiment import Experiment
from burnish.inject.golden_run import Golden
from burnish.inject.trials import Trial

FORMAT, VERSION = "burnish-inject", 2
#: Version 2 has only added fields, each with a default. A record of version 1 is extended without these.
_TRIAL_FIELDS_SINCE_2 = ("pruned", "crosses_call")
_DAMAGE = (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError)


@dataclass(frozen=True)
class Campaign:
    experiment: Experiment
    golden: Golden
    #: By number.
    trials: dict[int, Trial]


def read_record(path: Path) -> list[Campaign]:
    """One campaign for each program."""
    return _read(path)[1]


def _read(path: Path) -> tuple[int, list[Campaign]]:
    header, *lines = read_bytes(path).split(b"\n")[:-1] or [b""]
    version, campaigns = _read_header(header, Position(str(path), 1))
    for number, line in enumerate(lines, 2):
        try:
            fields = json.loads(line)
            campaign = campaigns[fields.pop("program")]
            trial = _decoded(Trial, fields)
        except _DAMAGE:
            raise InputError("this line of the record is damaged", Position(str(path), number)) from None
        campaign.trials[trial.number] = trial
    return version, campaigns


def _read_header(line: bytes, position: Position) -> tuple[int, list[Campaign]]:
    try:
        header = json.loads(line)
        if header["format"] != FORMAT:
            raise KeyError(FORMAT)
        if header["version"] not in (1, VERSION):
            raise InputError(f"this record has version {header['version']}; Burnish reads up to {VERSION}", position)
        return header["version"], [
            Campaign(_decoded(Experiment, each["experiment"]), _decoded(Golden, each["golden"]), {})
            for each in header["programs"]
        ]
    except _DAMAGE:
        raise InputError("this is not a record of a fault-injection campaign", position) from None


def _decoded(kind: Any, value: Any) -> Any:
    """A JSON value as the type that the record's classes declare for it. Anything else raises one of `_DAMAGE`."""
    if get_origin(kind) is UnionType:
        return None if value is None else _decoded(get_args(kind)[0], value)
    if get_origin(kind) is tuple and isinstance(value, list):
        return tuple(_decoded(get_args(kind)[0], member) for member in value)
    if is_dataclass(kind) and isinstance(kind, type):
        return kind(**{name: _decoded(kind.__annotations__[name], member) for name, member in value.items()})
    if isinstance(kind, EnumType):
        return kind(value)
    if type(value) is kind and ("\0" not in value if kind is str else math.isfinite(value)):
        return value
    raise ValueError(value)


def staleness(recorded: Campaign, experiment: Experiment, golden: Golden) -> str | None:
    """Why trials made now would not be those of the recorded campaign."""
    before, now = ({**asdict(each.program), **asdict(each)} for each in (recorded.experiment, experiment))
    for name in before:
        if before[name] != now[name]:
            return f"it differs in its {name}"
    if recorded.golden.binary != golden.binary:
        return f"{experiment.program.path} has changed"
    if recorded.golden != golden:
        return "the program's inputs, its libraries or the kind of processor have changed"
    return None


@dataclass(frozen=True)
class Recorder:
    path: Path
    stream: BinaryIO
    version: int
    campaigns: list[Campaign]

    def append(self, program: int, trials: Sequence[Trial]) -> None:
        omitted = _TRIAL_FIELDS_SINCE_2 if self.version == 1 else ()
        rows = ({name: value for name, value in vars(trial).items() if name not in omitted} for trial in trials)
        data = "".join(json.dumps({"program": program, **row}, default=vars) + "\n" for row in rows).encode()
        with _writing(self.path):
            while data:
                data = data[self.stream.write(data) :]


@contextmanager
def recording(path: Path, planned: Sequence[Campaign]) -> Iterator[Recorder]:
    """Start a record of these campaigns, or go on with one. A file that holds anything else is left as it is."""
    if not path.exists() or (path.is_file() and not path.stat().st_size):
        programs = [{"experiment": asdict(each.experiment), "golden": asdict(each.golden)} for each in planned]
        write_atomically(path, json.dumps({"format": FORMAT, "version": VERSION, "programs": programs}) + "\n")
    if not path.is_file():
        raise InputError("a record must be a regular file", Position(str(path)))
    with ExitStack() as cleanup:
        with _writing(path):
            stream = cleanup.enter_context(path.open("r+b", buffering=0))
            fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
            version, campaigns = _read(path)
            _check_same(campaigns, planned, Position(str(path)))
            stream.seek(stream.readall().rfind(b"\n") + 1)
            stream.truncate()
        if version == 1:  # It lacks the golden runs' timings and load addresses.
            campaigns = [replace(old, golden=new.golden) for old, new in zip(campaigns, planned, strict=True)]
        yield Recorder(path, stream, version, campaigns)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except BlockingIOError:
        raise InputError("another campaign is writing to this record", Position(str(path))) from None
    except OSError as error:
        raise InputError(f"cannot write: {error.strerror}", Position(str(path))) from None


def _check_same(recorded: Sequence[Campaign], planned: Sequence[Campaign], position: Position) -> None:
    reasons = (staleness(old, new.experiment, new.golden) for old, new in zip(recorded, planned, strict=True))
    reason = next(filter(None, reasons), None) if len(recorded) == len(planned) else "it differs in its programs"
    if reason:
        raise InputError(f"this record is of another campaign: {reason}; remove it or name another file", position)
