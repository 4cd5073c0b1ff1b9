"""One of clang's compile jobs, cut in two with Burnish's passes in between.

    the job, stopping at optimised IR  ->  the passes, in a child process  ->  the job again, generating code only

Once clang reads IR, its messages have no source positions. So when any later step has something to say, the user's
job is run as it is, and its diagnostics are the ones shown.
"""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from subprocess import CompletedProcess
from typing import TYPE_CHECKING

from burnish.driver import hints, processes
from burnish.driver.selection import TRACK_POSITIONS, needs_positions
from burnish.errors import InputError, Position
from burnish.files import is_pipe, write_atomically
from burnish.findings import Remark, Severity
from burnish.harden.backend import for_hardened_code
from burnish.options import Options
from burnish.passes import prefilter
from burnish.passes.pipeline import EARLY, FRONT_END, check_selection, may_have_work, read_ir, runtime_files, selected
from burnish.toolchain.jobs import Job
from burnish.toolchain.reoptimise import LAST_BEFORE_VECTORISING, LlvmFailure, runtime_flags

if TYPE_CHECKING:
    from burnish.passes.runner import Pipeline

_SNAPSHOT = "*ReversePostOrderFunctionAttrsPass-after.ll"
#: Without their order, a replay from the snapshot would not give clang's code.
_KEEP_USE_LISTS = ("-mllvm", "-preserve-ll-uselistorder")
#: Flags for reports that cover a whole job, and that each half would overwrite with its own part.
_WHOLE_JOB_REPORTS = (
    *("-opt-record-file", "-ftime-trace=", "-ftime-report", "-serialize-diagnostic-file", "-stats-file="),
    *("-stack-usage-file", "-print-", "--print-"),
)
#: Otherwise a module with debug information is verified a second time, to see whether that must be dropped.
_VERIFY_ONCE = ("-mllvm", "-disable-auto-upgrade-debug-info")


class _InternalError(Exception):
    """A failure that is Burnish's and not the user's."""


class Compilation:
    def __init__(self, job: Job, options: Options, scratch: Path, job_for_c: Callable[[], Job]) -> None:
        self.remarks: list[Remark] = []
        self.failures: list[str] = []
        self._options, self._scratch, self._job_for_c = options, scratch, job_for_c
        self._name = "<stdin>" if job.input == "-" else job.input
        # A stream can be read only once, and the source may be needed again.
        self._source: bytes | None = None
        if job.input == "-" or Path(job.input).is_fifo():
            self._source = sys.stdin.buffer.read() if job.input == "-" else Path(job.input).read_bytes()
            job = job.reading(job.command[-2], "-")
        self._job = _with_piped_headers_copied(job, scratch)
        #: The module as the latest step left it.
        self._ir = scratch / "module.ll"
        #: The files that the last run on the source has read, as a rule for `make`.
        self._rule = b""
        self._changed = False
        self._later_messages = b""

    def run(self) -> int:
        """Write the job's output, and give the status that clang would."""
        try:
            status = self._compile()
        except _InternalError as failure:
            self.remarks, self.failures = [], [str(failure)]
            if self._options.is_mandatory:
                return self._fail(InputError(f"cannot harden or instrument this file: {failure}", Position(self._name)))
            status = self._run_as_clang()
            if not status:
                processes.tell(
                    f"{self._name}: warning: Burnish failed, so this file gets clang's own code: {failure}\n"
                )
            return status
        except InputError as error:
            return self._fail(error)
        if not status:
            self._print_remarks()
        return status

    def _compile(self) -> int:
        check_selection(self._options)
        first, text = self._optimise_with_clang()
        if first.returncode:
            return _show(first)
        self._keep_temporary("before")
        if self._options.time_passes or may_have_work(text, self._options):
            snapshot = next(self._scratch.glob(_SNAPSHOT), None)
            self._transform(lambda pipeline: pipeline.on_optimised_text(text, snapshot))
        self._keep_temporary("after")
        wants_reports = self._job.find(*_WHOLE_JOB_REPORTS) is not None
        if not self._changed and (wants_reports or self._job.action == "-emit-llvm"):
            return self._run_as_clang()
        last = self._generate_code(self._job)
        if last.returncode or self._later_messages or wants_reports:
            return self._diagnose(first, last) if self._changed else self._run_as_clang()
        _show(first)
        return _show(last)

    def _optimise_with_clang(self) -> tuple[CompletedProcess[bytes], str]:
        """The result of the step that read the source, and the optimised IR if there is any."""
        job = self._job.writing_ir(self._ir)
        if needs_positions(self._options) or job.find("-stack-usage-file"):
            job = job.adding(TRACK_POSITIONS)
        if not selected(FRONT_END, self._options):
            first = self._read_source(self._with_snapshot(job))
            text = "" if first.returncode else read_ir(self._ir)
            if not prefilter.annotations(text):
                return first, text
        first = self._read_source(job.adding("-disable-llvm-passes"))
        if first.returncode:
            return first, ""
        self._transform(lambda pipeline: pipeline.on_front_end_text(read_ir(self._ir)))
        optimised = self._continue_from_ir(self._with_snapshot(self._job.writing_ir(self._ir)))
        return (self._blame(optimised), "") if optimised.returncode else (first, read_ir(self._ir))

    def _read_source(self, job: Job) -> CompletedProcess[bytes]:
        self._check_repeatable()
        if job.value("-dependency-file") is None:
            job = job.adding("-dependency-file", str(self._scratch / "rule"), "-MT", "all")
        done = processes.run(job.command, self._source, capture=True)
        rule = Path(job.value("-dependency-file") or "")
        self._rule = rule.read_bytes() if rule.is_file() else b""
        return done

    def _check_repeatable(self) -> None:
        if pipe := next((name for name in map(os.fsdecode, self._rule.split()) if is_pipe(Path(name))), None):
            raise InputError(f"it must be read twice, and so cannot take in the pipe {pipe}", Position(self._name))

    def _with_snapshot(self, job: Job) -> Job:
        if not selected(EARLY, self._options):
            return job
        for stale in self._scratch.glob(_SNAPSHOT):
            stale.unlink()
        dump = f"-print-after={LAST_BEFORE_VECTORISING}"
        return job.adding("-mllvm", dump, "-mllvm", f"-ir-dump-directory={self._scratch}", *_KEEP_USE_LISTS)

    def _transform(self, passes: Callable[["Pipeline"], str | None]) -> None:
        """Run passes on the current IR in a child process, which may crash, and which takes its memory with it."""
        # Imported here so that a file in which no pass can have work does not pay for them.
        from burnish.workers import Crashed, isolate

        def work() -> tuple[bool, list[Remark]]:
            from burnish.passes.runner import Pipeline

            pipeline = Pipeline(self._options, self._job, self._scratch)
            new = passes(pipeline)
            pipeline.instrumentation.print_times(self._name)
            if new is not None:
                self._ir.write_bytes(new.encode(errors="surrogateescape"))
            return new is not None, pipeline.remarks

        outcome = isolate(work)
        if isinstance(outcome, Crashed) and not isinstance(outcome.error, InputError):
            trace = getattr(outcome.error, "__notes__", []) if "-v" in self._job.command else []
            raise _InternalError("\n".join([outcome.reason, *trace]))
        changed, remarks = outcome.unwrap()
        self._changed |= changed
        self.remarks += remarks

    def _generate_code(self, job: Job) -> CompletedProcess[bytes]:
        runtime = runtime_files(self._options)
        like = self._job_for_c() if runtime and self._job.value("-x") not in ("c", "c++") else self._job
        try:
            job = job.adding(*runtime_flags(runtime, like, self._scratch))
        except LlvmFailure as failure:
            raise _InternalError(str(failure)) from None
        if job.find("-flto="):
            # Disabling the passes would also drop the summary that the linker needs.
            return self._continue_from_ir(job.dropping(("-O",)).adding("-O0"))
        job = job.adding("-disable-llvm-passes")
        return self._continue_from_ir(for_hardened_code(job, self._options.harden) if self._options.hardens else job)

    def _continue_from_ir(self, job: Job) -> CompletedProcess[bytes]:
        """Clang verifies text IR as it reads it. It comes on standard input so that no temporary name is recorded."""
        job = job.replacing("-v").adding("-Wno-unknown-warning-option").reading("ir", "-")
        if not self._options.is_mandatory:
            job = job.adding(*_VERIFY_ONCE)
        with self._ir.open("rb") as ir:
            done = processes.run(job.command, ir, capture=True)
        self._later_messages += done.stderr
        return done

    def _diagnose(self, first: CompletedProcess[bytes], last: CompletedProcess[bytes]) -> int:
        """Keep Burnish's code, but show the diagnostics, and write the reports, of the user's own job."""
        if last.returncode:
            # If the same code can be written elsewhere, the trouble is with the output file, as clang has said.
            is_unwritable = not self._generate_code(self._writing_to_scratch()).returncode
            return _show(last if is_unwritable else self._blame(last))
        replay = self._replay()
        # If clang's own code draws no message from the back end, those that Burnish's drew are worth showing.
        ours = self._later_messages if replay.stderr == first.stderr else b""
        return _show(
            CompletedProcess(replay.args, replay.returncode, replay.stdout + last.stdout, replay.stderr + ours)
        )

    def _blame(self, failure: CompletedProcess[bytes]) -> CompletedProcess[bytes]:
        """The user's own job if that fails too, as it does on bad inline assembly. Otherwise Burnish is to blame."""
        replay = self._replay()
        if not replay.returncode:
            raise _InternalError(os.fsdecode(failure.stderr).strip() or f"clang ended with status {failure.returncode}")
        return replay

    def _replay(self) -> CompletedProcess[bytes]:
        return self._read_source(self._writing_to_scratch())

    def _writing_to_scratch(self) -> Job:
        job = self._job.dropping(with_value=["-stack-usage-file"])
        for flag in ("-o", "-split-dwarf-output"):
            job = job.setting(flag, str(self._scratch / f"replay{flag}"))
        return job

    def _run_as_clang(self) -> int:
        self._check_repeatable()
        return processes.run(self._job.command, self._source).returncode

    def _fail(self, error: InputError) -> int:
        processes.tell(f"{error}\n")
        return 1

    def _keep_temporary(self, moment: str) -> None:
        if where := self._job.find("-save-temps="):
            folder = Path(self._job.output or "").parent if where.endswith("=obj") else Path()
            stem = Path(self._job.value("-main-file-name") or "-").stem
            write_atomically(folder / f"{stem}.{moment}.ll", self._ir.read_bytes())

    def _print_remarks(self) -> None:
        """Warnings, such as that a profile is stale, are printed unasked. Inlined copies of a loop are told of once."""
        warns = "-w" not in self._job.command
        shown = [r for r in self.remarks if self._options.remarks or (warns and r.severity is Severity.WARNING)]
        shown.sort(key=lambda remark: (not remark.applied, remark.position))
        processes.tell("".join(dict.fromkeys(f"{remark}\n" for remark in shown)))


def _with_piped_headers_copied(job: Job, scratch: Path) -> Job:
    """As for `-include <(...)`: a second run of the job would find the pipe empty."""
    for number, name in enumerate(dict.fromkeys([*job.values("-include"), *job.values("-imacros")])):
        if is_pipe(Path(name)):
            copy = scratch / f"piped{number}.h"
            copy.write_bytes(Path(name).read_bytes())
            job = job.replacing(name, str(copy))
    return job


def _show(done: CompletedProcess[bytes]) -> int:
    processes.tell(done.stderr + hints.hint_for(done.stderr))
    sys.stdout.buffer.write(done.stdout)
    sys.stdout.buffer.flush()
    return done.returncode
