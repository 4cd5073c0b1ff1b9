"""What the user asked of the passes: Burnish's own flags, and what the passes need to know of clang's."""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import islice
from pathlib import Path

from burnish.errors import InputError

DEFAULT_PROFILE = Path("default.burnish-profile")
DEFAULT_SUPEROPT_SECONDS = 10.0
#: In `print_after`, it stands for every pass.
ALL_PASSES = "all"

#: Every flag that starts like this is Burnish's, so a misspelt one is named here and never reaches clang.
_OWN_PREFIXES = ("-fburnish", "-fno-burnish", "-Rburnish", "-Rno-burnish", "-fsuperopt", "-fno-superopt", "-fharden")
#: The options of clang that take the next word, but for those of Apple's linker and of other languages.
_TAKING_NEXT = re.compile(
    r"""-[ABDFGILTUbelouxz] | -M[FJQT] | -X(?!parser|compiler).+ | -m(llvm|mlir|eabi|thread-model)
    | -i(nclude(-pch)?|macros|quote|dirafter|system(-after)?|(with)?sysroot|(with)?prefix|withprefixbefore|multilib)
    | -(cxx|stdlib\+\+)-isystem | -iframework(withsysroot)? | -[-i]?vfsoverlay | --?serialize-diagnostics
    | -(target|arch|framework|rpath|dumpdir|(resource|module-dependency)-dir|working-directory|dependency-(file|dot))
    | -f(debug-compilation-dir|trapv-handler|modules-user-build-path) | -gen-cdb-fragment-path
    | --?specs | -undefined | --(no-)?system-header-prefix | --dyld-prefix | --mhwdiv | -ccc-(gcc-name|install-dir)
    | --(output|language|std(lib)?|rtlib|sysroot|prefix|param|config|assert|(un)?define-macro|for(-linker|ce-link))
    | --(imacros|library-directory|include(-directory(-after)?|-prefix|-with-prefix(-after|-before)?)?)""",
    re.VERBOSE,
)


class HardenMode(StrEnum):
    DETECT = "detect"
    CORRECT = "correct"


@dataclass(frozen=True)
class TargetMachine:
    """The machine that clang compiles for. Each function's attributes may refine the CPU and its features."""

    triple: str = ""
    cpu: str = ""
    #: As LLVM spells them, such as `+avx2`; those that the CPU implies are listed only in the attributes.
    features: tuple[str, ...] = ()
    freestanding: bool = False


@dataclass(frozen=True, kw_only=True)
class Options:
    """The settings of one compilation."""

    #: 0 to 3. `-Os` and `-Oz` are level 2, with `size` 1 and 2.
    level: int = 3
    size: int = 0
    target: TargetMachine = TargetMachine()
    enabled: bool = True
    remarks: bool = False
    #: Whether the remark on a change carries the function's IR on both sides of it.
    with_text: bool = False
    #: Whether the caller reads the remarks, although none is printed.
    keeps_remarks: bool = False
    #: Run only the passes of these names. None means all.
    only: frozenset[str] | None = None
    #: The names of the passes after which the IR is printed.
    print_after: frozenset[str] = frozenset()
    time_passes: bool = False
    #: Whether loops may run on several threads.
    parallel: bool = False
    #: Whether the limits that keep compiling quick are lifted.
    unlimited: bool = False
    superopt_seconds: float | None = None
    #: Where the search adds its discoveries, as rules.
    superopt_rules: Path | None = None
    rules_files: tuple[Path, ...] = ()
    #: Where the instrumented program writes its profile, relative to the folder in which it runs.
    profile_generate: Path | None = None
    profile_pointers: bool = False
    profile_use: Path | None = None
    harden: HardenMode | None = None
    #: Each is `POLICY`, `FUNCTION=POLICY` or `FILE:FIRST-LAST=POLICY`.
    harden_policies: tuple[str, ...] = ()
    harden_memory: bool = False
    #: Whether the firmware runs on one core and may mask interrupts, so that what tasks and handlers share gets copies.
    harden_single_core: bool = False
    harden_control_flow: bool = False
    harden_budget: float | None = None
    harden_rates: Path | None = None
    #: Whether `-pthread` was given, so that other threads may run this file's code.
    threads: bool = False
    #: Whether the result is IR, whose readers expect each function's own signature, and a fault's place as text.
    writes_ir: bool = True
    #: The part of clang's job that decides how code is generated, which the link repeats under `harden_memory`.
    code_generator: tuple[str, ...] = ()

    @property
    def hardens(self) -> bool:
        return bool(self.harden or self.harden_policies or self.harden_memory or self.harden_budget)

    @property
    def input_files(self) -> list[Path]:
        """Those that the passes read."""
        named = [*self.rules_files, self.profile_use, self.harden_rates]
        return [path for path in named if path and self.enabled]

    @property
    def is_mandatory(self) -> bool:
        """Whether clang's own code would lack something that the user asked for, and so is no fallback."""
        return self.hardens or self.profile_generate is not None


def is_own_flag(argument: str) -> bool:
    return argument.startswith(_OWN_PREFIXES) and not argument.startswith("-fhardened")


def takes_next(option: str) -> bool:
    return bool(_TAKING_NEXT.fullmatch(option))


def with_values(arguments: Iterable[str]) -> Iterator[tuple[str, ...]]:
    """Each input or option of a compiler's command line, with the next word if that is its value."""
    words = iter(arguments)
    for word in words:
        yield word, *islice(words, 1 if takes_next(word) else 0)


def split_flags(arguments: Iterable[str]) -> tuple[Options, list[str]]:
    """The options that Burnish's flags set, and the remaining arguments, which are clang's. A later flag wins."""
    options = Options()
    remaining = []
    for argument, *value in with_values(arguments):
        if is_own_flag(argument):
            options = _apply(options, argument)
        else:
            remaining += [argument, *value]
    _check_together(options)
    return options, remaining


def _apply(options: Options, flag: str) -> Options:
    name, equals, value = flag.partition("=")
    match name + equals:
        case "-fburnish" | "-fno-burnish":
            return replace(options, enabled=name == "-fburnish")
        case "-Rburnish" | "-Rno-burnish":
            return replace(options, remarks=name == "-Rburnish")
        case "-fburnish-print-after=" if value:
            return replace(options, print_after=options.print_after | set(value.split(",")))
        case "-fburnish-parallel" | "-fno-burnish-parallel":
            return replace(options, parallel=name == "-fburnish-parallel")
        case "-fburnish-time-passes":
            return replace(options, time_passes=True)
        case "-fburnish-unlimited":
            return replace(options, unlimited=True)
        case "-fsuperopt":
            return replace(options, superopt_seconds=DEFAULT_SUPEROPT_SECONDS)
        case "-fsuperopt=":
            return replace(options, superopt_seconds=_number(flag, "a positive number of seconds", lambda n: n > 0))
        case "-fsuperopt-rules=":
            return replace(options, superopt_rules=_path(flag))
        case "-fno-superopt":
            return replace(options, superopt_seconds=None)
        case "-fburnish-rules=":
            return replace(options, rules_files=(*options.rules_files, _path(flag)))
        case "-fburnish-profile-generate":
            return replace(options, profile_generate=DEFAULT_PROFILE)
        case "-fburnish-profile-generate=":
            return replace(options, profile_generate=_path(flag))
        case "-fburnish-profile-pointers":
            return replace(options, profile_pointers=True)
        case "-fburnish-profile-use=":
            return replace(options, profile_use=_path(flag))
        case "-fharden=" if value in list(HardenMode):
            return replace(options, harden=HardenMode(value))
        case "-fharden" | "-fharden=":
            raise InputError(f"'{flag}' names no mode; use -fharden=detect or -fharden=correct")
        case "-fharden-policy=" if value:
            return replace(options, harden_policies=(*options.harden_policies, value))
        case "-fharden-memory":
            return replace(options, harden_memory=True)
        case "-fharden-memory=" if value == "single-core":
            return replace(options, harden_memory=True, harden_single_core=True)
        case "-fharden-memory=":
            raise InputError(f"'{flag}' names no mode; use -fharden-memory or -fharden-memory=single-core")
        case "-fharden-control-flow":
            return replace(options, harden_control_flow=True)
        case "-fharden-budget=":
            return replace(options, harden_budget=_number(flag, "a probability between 0 and 1", lambda n: 0 < n < 1))
        case "-fharden-rates=":
            return replace(options, harden_rates=_path(flag))
        case (
            "-fsuperopt-rules"
            | "-fburnish-print-after"
            | "-fburnish-rules"
            | "-fburnish-profile-use"
            | "-fharden-budget"
            | "-fharden-rates"
            | "-fharden-policy"
        ):
            raise InputError(f"'{flag}' needs a value after '='")
    raise InputError(f"unknown argument: '{flag}'")


def _number(flag: str, expected: str, is_valid: Callable[[float], bool]) -> float:
    try:
        number = float(flag.partition("=")[2])
    except ValueError:
        number = math.nan
    if not math.isfinite(number) or not is_valid(number):
        raise InputError(f"'{flag}' needs {expected}")
    return number


def _path(flag: str) -> Path:
    name = flag.partition("=")[2]
    if not name:
        raise InputError(f"'{flag}' needs the name of a file")
    return Path(name)


def _check_together(options: Options) -> None:
    if options.profile_pointers and options.profile_generate is None:
        raise InputError("-fburnish-profile-pointers needs -fburnish-profile-generate")
    if options.superopt_rules is not None and options.superopt_seconds is None:
        raise InputError("-fsuperopt-rules needs -fsuperopt")
    if options.harden_rates is not None and options.harden_budget is None:
        raise InputError("-fharden-rates needs -fharden-budget")
    if options.harden_control_flow and not options.hardens:
        raise InputError("-fharden-control-flow needs -fharden=detect, -fharden=correct or a policy")
    if options.harden_budget is not None and (options.harden or options.harden_memory):
        raise InputError("-fharden-budget chooses the redundancy itself, so it excludes -fharden= and -fharden-memory")
    if options.parallel and options.hardens:
        raise InputError("-fburnish-parallel cannot be combined with hardening")
    if options.is_mandatory and not options.enabled:
        raise InputError("-fno-burnish cannot be combined with hardening or -fburnish-profile-generate")
