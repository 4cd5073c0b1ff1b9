"""The table of commands, and the parser made from it. A command's module is imported only when it is named.

A command is a function whose signature and docstring give its options and help. It returns its exit status, or None.
"""

import importlib
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

from burnish.errors import InputError

#: The words that name a command, and its function as `module:function` below `burnish.cli`.
COMMANDS: dict[str, str] = {
    "cc": "commands:cc",
    "verify": "verify:verify",
    "inject": "inject:inject",
    "opt": "opt:opt",
    "superopt": "superopt:superopt",
    "refine": "refine:refine",
    "run": "run:run",
    "report": "report:report",
    "analyze faults": "faults:faults",
    "analyze likely": "likely:likely",
    "analyze loops": "loops:loops",
    "analyze growth": "bounds:growth",
    "analyze pointers": "pointers:pointers",
    "analyze heap": "bounds:heap",
}

#: These receive all that follows `--`, unparsed, in a parameter `arguments: ProgramArguments`.
_RUN_A_PROGRAM = ("run", "inject", "refine")

_GROUPS = {"analyze": "Learn about a program without running it."}


def cc() -> None:
    """Compile as clang does, with Burnish's proved optimisations and hardening. Also `burnish-cc`."""
    raise AssertionError("`main` hands cc to the driver; it is listed here for the help")


def dispatch(words: Sequence[str]) -> int:
    """Run the command that the words name, and give its exit status."""
    extra: dict[str, tuple[str, ...]] = {}
    if words and words[0] in _RUN_A_PROGRAM and "--" in words:
        end = words.index("--")
        words, extra = words[:end], {"arguments": tuple(words[end + 1 :])}
    try:
        command, bound, unparsed = _parser(words).parse_args(words, print_error=False, exit_on_error=False)
    except CycloptsError as error:
        raise InputError(str(error)) from None
    try:
        status = command(*bound.args, **bound.kwargs, **(extra if unparsed else {}))
    except SystemExit as ending:
        # Rich, which prints the help, answers a closed pipe with status 1, and to us that means `refuted`.
        raise (ending.__context__ if isinstance(ending.__context__, BrokenPipeError) else ending) from None
    if command.__name__ == "help_print" and not {"-h", "--help"}.intersection(words):
        raise InputError("name a command")
    return int(status or 0)


def _parser(words: Sequence[str]) -> App:
    """A parser for the command that the words name; if they name none, for all, so that it can list them."""
    named = [name for name in COMMANDS if name.split() == list(words[: len(name.split())])]
    app = App(
        name="burnish",
        help="Make C code faster or tougher, and prove each change.",
        version=_version,
        default_parameter=Parameter(negative=()),
    )
    groups = {"": app}
    for command in named or COMMANDS:
        group, _, name = command.rpartition(" ")
        module, _, function = COMMANDS[command].partition(":")
        if group not in groups:
            groups[group] = app.command(App(name=group, help=_GROUPS[group]))
        groups[group].command(getattr(importlib.import_module(f"burnish.cli.{module}"), function), name=name)
    return app


def _version() -> str:
    from importlib.metadata import version

    return f"burnish {version('burnish')}"
