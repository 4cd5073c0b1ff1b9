"""Bitwuzla with a budget. Its limits are soft: a caller that needs a hard one runs it in a worker."""

import itertools
import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Any, TypeAlias

import bitwuzla
from bitwuzla import Option

from burnish.files import write_atomically

#: Bitwuzla's terms. `bool(term)` is always true, and terms cannot be pickled.
Term: TypeAlias = Any
TermManager: TypeAlias = Any


class Answer(Enum):
    SAT = "sat"
    UNSAT = "unsat"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Budget:
    """What one check may use. Work is counted in the solver's polls, so it repeats exactly under any load."""

    work: int | None = None
    #: On the clock of `time.process_time`.
    deadline: float | None = None

    @property
    def is_late(self) -> bool:
        return self.deadline is not None and time.process_time() > self.deadline


UNLIMITED = Budget()
_SERIAL_NUMBERS = itertools.count()
_ANSWERS = {bitwuzla.Result.SAT: Answer.SAT, bitwuzla.Result.UNSAT: Answer.UNSAT}


class Solver:
    """Incremental: what was added stays, and each check may assume more."""

    def __init__(self, manager: TermManager, **options: object) -> None:
        settings = bitwuzla.Options()
        settings.set(Option.PRODUCE_MODELS, True)
        # Abstraction of multiplication and division would otherwise start just above C's `int`.
        settings.set(Option.ABSTRACTION_BV_SIZE, 32)
        for name, value in options.items():
            settings.set(Option[name.upper()], value)
        self._solver = bitwuzla.Bitwuzla(manager, settings)
        self._watch = _Watch()
        self._solver.configure_terminator(self._watch)

    def add(self, *facts: Term) -> None:
        self._solver.assert_formula(*facts)

    def check(self, *assumptions: Term, budget: Budget = UNLIMITED) -> Answer:
        with self._watch.watching(budget):
            return _ANSWERS.get(self._solver.check_sat(*assumptions), Answer.UNKNOWN)

    @property
    def work(self) -> int:
        """That of all its checks, in the unit of `Budget.work`."""
        return self._watch.all_polls

    def write(self, folder: Path | None, answer: Answer, *assumptions: Term) -> None:
        """Save the last check in SMT-LIB, as a file of its own in `folder` if there is one."""
        if folder is not None:
            notes = "".join(f"; assuming {' '.join(str(each).split())}\n" for each in assumptions)
            text = f"; {answer.value}\n{notes}{self._solver.print_formula('smt2')}"
            write_atomically(folder / f"{os.getpid()}-{next(_SERIAL_NUMBERS):05}.smt2", text)

    def failed_assumptions(self) -> list[Term]:
        """Those of the last check that made it UNSAT. The solver needs the option `produce_unsat_assumptions`."""
        return list(self._solver.get_unsat_assumptions())

    def value(self, term: Term) -> int:
        """A bit-vector's or a condition's value in the model of the last check."""
        value = self.model_term(term)
        return int(value.value()) if value.sort().is_bool() else int(value.value(16), 16)

    def model_term(self, term: Term) -> Term:
        return self._solver.get_value(term)

    def simplified(self, term: Term) -> Term:
        """An equal term, after the solver's rewriting."""
        return self._solver.simplify_term(term)


class _Watch:
    """The solver polls this. It would swallow a KeyboardInterrupt, so Ctrl-C sets a flag and is raised afterwards."""

    def __init__(self) -> None:
        self._budget = UNLIMITED
        self._polls = self.all_polls = 0
        self._interrupted = False

    def __call__(self) -> bool:
        self._polls += 1
        self.all_polls += 1
        work = self._budget.work
        return self._interrupted or (work is not None and self._polls > work) or self._budget.is_late

    def _interrupt(self, *_: object) -> None:
        self._interrupted = True

    @contextmanager
    def watching(self, budget: Budget) -> Iterator[None]:
        self._budget, self._polls, self._interrupted = budget, 0, False
        in_main_thread = threading.current_thread() is threading.main_thread()
        takes_over = in_main_thread and signal.getsignal(signal.SIGINT) is signal.default_int_handler
        if takes_over:
            signal.signal(signal.SIGINT, self._interrupt)
        try:
            yield
        finally:
            if takes_over:
                signal.signal(signal.SIGINT, signal.default_int_handler)
        if self._interrupted:
            raise KeyboardInterrupt
