"""Work in processes that can be killed, so that a crash or a time-out costs one item and no more."""

from burnish.workers.outcome import Crashed, Done, Outcome, TimedOut, WorkerError
from burnish.workers.pool import Progress, Resources, isolate, map_items

__all__ = ["Crashed", "Done", "Outcome", "Progress", "Resources", "TimedOut", "WorkerError", "isolate", "map_items"]
