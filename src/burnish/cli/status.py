"""The exit statuses that commands share."""

from collections.abc import Iterable
from enum import IntEnum


class Status(IntEnum):
    """In rising order of precedence."""

    OK = 0
    UNDECIDED = 3
    REFUTED = 1
    BAD_INPUT = 2
    INTERNAL_ERROR = 4


def worst(statuses: Iterable[Status]) -> Status:
    """The status of a command that handled several items."""
    return max(statuses, key=list(Status).index, default=Status.OK)
