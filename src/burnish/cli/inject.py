"""`burnish inject`: flip bits in a running program, and count what comes of it."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from burnish import api
from burnish.cli.inject_tables import gain_table, summary_tables
from burnish.cli.options import JsonFlag, ProgramArguments, SourceOptions, Words, WorkOptions
from burnish.cli.output import Output
from burnish.errors import InputError
from burnish.inject.trials import DEFAULT_TRIALS

if TYPE_CHECKING:
    from burnish.inject.experiment import Board
    from burnish.inject.record import Campaign
    from burnish.inject.summary import InjectionSummary

SOURCE_SUFFIXES = (".c", ".ll", ".bc")


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class ValueOptions:
    value: Annotated[Words, Parameter(help="For C or IR: flip only this value, written FUNCTION:%NAME.")] = ()
    occurrence: Annotated[int | None, Parameter(help="For C or IR: flip this execution of it, from 1.")] = None
    bit: Annotated[int | None, Parameter(help="For C or IR: flip this bit of it, from 0.")] = None
    probability: Annotated[float | None, Parameter(help="For C or IR: flip each execution with this chance.")] = None


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class BoardOptions:
    peripherals: Annotated[Path | None, Parameter(help="For firmware: the file of values that devices give.")] = None
    until: Annotated[str | None, Parameter(help="For firmware: the function or address at which a run ends.")] = None
    entry: Annotated[str | None, Parameter(help="For firmware: the function or address at which it starts.")] = None
    flash: Annotated[Words, Parameter(help="For firmware: flash, as ADDRESS:SIZE. May be repeated.")] = ()
    ram: Annotated[Words, Parameter(help="For firmware: RAM, as ADDRESS:SIZE. May be repeated.")] = ()
    mirror: Annotated[Words, Parameter(help="For firmware: ADDRESS=ORIGINAL, a second address of flash or RAM.")] = ()
    interrupt: Annotated[Words, Parameter(help="For firmware: NUMBER:PERIOD, an interrupt and its period.")] = ()


def inject(
    *programs: Path,
    trials: Annotated[int | None, Parameter(name=("--trials", "-n"))] = None,
    width: float | None = None,
    prune: Annotated[bool, Parameter(negative="--no-prune")] = True,
    targets: str | None = None,
    function: Words = (),
    own_code: bool = False,
    stdin: Path | None = None,
    env: Words = (),
    seed: int = 0,
    record: Path | None = None,
    replay: int | None = None,
    board: BoardOptions = BoardOptions(),
    values: ValueOptions = ValueOptions(),
    source: SourceOptions = SourceOptions(),
    work: WorkOptions = WorkOptions(),
    json: JsonFlag = False,
    arguments: ProgramArguments = (),
) -> None:
    """Flip bits in a confined program and sort the outcomes. Its arguments follow `--`.

    Parameters
    ----------
    programs
        A native program or a firmware image; or two, plain then hardened, to compare; or C and IR files, to flip
        their IR values.
    trials
        How many runs, each with one flip; 2,000 by default.
    width
        In place of a count: go on until the interval of the rate of corruption is this narrow, such as 0.01.
    prune
        Skip the trials on dead bits, and end a trial on firmware once it has rejoined the fault-free run.
    targets
        Where flips land, separated by commas: registers (the default; or general, vector, flags), pc, memory (or
        static, stack, heap), all, none.
    function
        Flip only while this function's own code runs. May be repeated.
    own_code
        Flip only while the executable's code runs, not that of shared libraries.
    stdin
        The file that the program reads as standard input.
    env
        NAME=VALUE for the program, which inherits only LD_LIBRARY_PATH. May be repeated.
    seed
        The same seed gives the same trials.
    record
        Keep every trial in this file, and go on from what it holds.
    replay
        Run only the trial with this number, and show its output. With --record, no program need be named.
    """
    if trials is not None and width is not None:
        raise InputError("give either --trials or --width")
    trials = DEFAULT_TRIALS if trials is None else trials
    with Output(json) as output:
        if source.database or any(program.suffix in SOURCE_SUFFIXES for program in programs):
            native = {"targets": targets, "own-code": own_code or None, "record": record, "replay": replay}
            _refuse({**native, "cluster": work.cluster, "width": width}, "native programs and firmware")
            _refuse({name: value or None for name, value in vars(board).items()}, "firmware")
            with api.SiteInjector(
                source.sources(programs),
                arguments,
                functions=function or {name.partition(":")[0] for name in values.value},
                stdin=stdin or _redirected_input(),
                environment=api.program_environment(env),
                timeout=work.timeout,
            ) as injector:
                _flip_values(injector, values, trials, seed, output)
            return
        _refuse({**vars(values), "value": values.value or None, "cflags": source.cflags or None}, "C and IR files")
        experiments = [
            api.experiment(
                program,
                arguments,
                targets=[name.strip() for name in (targets or "registers").split(",")],
                functions=function,
                own_code=own_code,
                stdin=stdin,
                default_stdin=_redirected_input(),
                environment=env,
                seed=seed,
                board=_board(board),
            )
            for program in programs
        ]
        if replay is not None:
            _show_replays(record or experiments, replay, work.timeout, output)
        else:
            _run_campaign(experiments, trials, width, prune, record, work, output)


def _run_campaign(
    experiments: Sequence["api.Experiment"],
    trials: int,
    width: float | None,
    prune: bool,
    record: Path | None,
    work: WorkOptions,
    output: Output,
) -> None:
    resources = work.resources(output.progress)
    try:
        result = api.inject(
            *experiments, trials=trials, width=width, prune=prune, record=record, resumable=True, resources=resources
        )
    except KeyboardInterrupt:
        output.note("burnish: note: run the same command again to go on from here")
        raise
    output.progress(trials, trials)
    for campaign, summary in zip(result.campaigns, result.summaries, strict=True):
        _warn_about_golden_run(campaign, output)
        _show(summary, output)
    if output.as_json:
        output.emit_all(result.target_gains)
    elif len(result.target_gains) > 1:
        print(*gain_table(result.target_gains), sep="\n", end="\n\n")
    if result.gain:
        output.emit(result.gain)


def _board(options: BoardOptions) -> "Board":
    return api.board(
        flash=options.flash,
        ram=options.ram,
        mirrors=options.mirror,
        entry=options.entry,
        until=options.until,
        peripherals=options.peripherals,
        interrupts=options.interrupt,
    )


def _redirected_input() -> Path | None:
    """The file after a shell's `<`. Pipes and terminals cannot be read again for a replay."""
    path = Path("/dev/stdin").resolve()
    return path if path.is_file() else None


def _refuse(options: dict[str, object], meant_for: str) -> None:
    for name, value in options.items():
        if value is not None:
            raise InputError(f"--{name} is only for {meant_for}")


def _flip_values(injector: "api.SiteInjector", values: ValueOptions, trials: int, seed: int, output: Output) -> None:
    sites = [injector.site(*name.partition(":")[::2]) for name in values.value]
    fixed = [values.occurrence is not None, values.bit is not None]
    if any(fixed) and (len(sites) != 1 or values.probability is not None):
        raise InputError("--occurrence and --bit go with one --value, and without --probability")
    summary = api.inject_values(
        injector,
        sites,
        trials=1 if all(fixed) else trials,
        occurrence=values.occurrence,
        bit=values.bit,
        probability=values.probability,
        seed=seed,
        progress=output.progress,
    )
    if all(fixed):
        output.emit(summary.findings[0])
    else:
        _show(summary, output)


def _show_replays(
    source: Path | Sequence["api.Experiment"], number: int, timeout: float | None, output: Output
) -> None:
    if not source:
        raise InputError("--replay needs the campaign's program or its --record")
    for replayed in api.replay_trial(source, number, timeout):
        output.emit(replayed.finding)
        if not output.as_json:
            sys.stdout.write(replayed.stdout.decode(errors="backslashreplace"))


def _warn_about_golden_run(campaign: "Campaign", output: Output) -> None:
    path, golden = campaign.experiment.program.path, campaign.golden
    if golden.status:
        output.note(f"{path}: warning: without any fault it exits with status {golden.status}; that counts as right")
    if golden.halts_at:
        advice = "if it waits there for an interrupt, see --interrupt"
        output.note(f"{path}: warning: without any fault it ends by halting at {golden.halts_at}; {advice}")
    if golden.refused_calls:
        numbers = ", ".join(map(str, golden.refused_calls))
        output.note(f"{path}: warning: these system calls are not modelled, and failed with ENOSYS: {numbers}")


def _show(summary: "InjectionSummary", output: Output) -> None:
    if output.as_json:
        output.emit_all([summary.total, *summary.targets, *summary.functions, *summary.lines, *summary.causes])
    else:
        print(*summary_tables(summary), sep="\n", end="\n\n")
