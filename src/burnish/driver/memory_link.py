"""The link under `-fharden-memory`: merge the objects' IR, harden it as one module, and link that in their place."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from burnish.driver import bare_metal, link, processes
from burnish.driver.command_line import CompilerInvocation
from burnish.errors import InputError, Position
from burnish.findings import Remark, Severity
from burnish.harden.backend import for_hardened_code
from burnish.harden.embedding import recorded_flags
from burnish.harden.linked import HardenedProgram, harden_program
from burnish.ir.parser import parse_module
from burnish.options import HardenMode
from burnish.semantics.libcalls import LIBRARY_FUNCTIONS
from burnish.toolchain import fat_objects
from burnish.toolchain.fat_objects import Merged, Part
from burnish.toolchain.jobs import Job
from burnish.toolchain.reoptimise import LlvmFailure, codegen_job, private_runtime_flags, runtime_flags
from burnish.workers import Crashed, isolate

_OBJECT = "burnish-hardened.o"
#: What a C library that takes no part in the merge may refer to, besides its own functions.
_LIBRARY_VARIABLES = ("environ", "optarg", "optind", "opterr", "optopt", "signgam", "timezone", "daylight", "tzname")
_OWN_SECTION = re.compile(r"(\*|\.[sl]?(data|bss)\b)[^/]*\.[^.]*\w[^.]*$")
_SCRIPT_FLAG = re.compile(r"(?:-d?T|--?script=?|--default-script=?)(.*)")


class _Inputs(NamedTuple):
    """The linker's arguments, and the words of its scripts."""

    arguments: list[str]
    script_words: set[str]
    #: Where it looks for libraries and scripts.
    folders: list[str]

    def files(self) -> Iterator[str]:
        """Those that the arguments name, but for the output."""
        for before, word in pairwise(["", *self.arguments]):
            paths = [word]
            if word.startswith("-l"):
                name = word[3:] if word.startswith("-l:") else f"lib{word[2:]}.a"
                paths = [f"{folder}/{name}" for folder in self.folders]
            yield from [path for path in paths if before != "-o" and Path(path).is_file()][:1]

    def words_for(self, file: str) -> set[str]:
        """The arguments that may stand for a file."""
        library = re.fullmatch(r"lib(.*)\.a", Path(file).name)
        return {file, f"-l:{Path(file).name}", *([f"-l{library[1]}"] if library else [])}

    def may_name(self, symbol: str) -> bool:
        """Whether a script has it, or a pattern for the section that `-fdata-sections` gives it and not all others."""
        patterns = (word.rpartition(".")[2] for word in self.script_words if _OWN_SECTION.match(word))
        return symbol in self.script_words or any(fnmatchcase(symbol, each) for each in patterns)

    def must_stay(self, part: Part, merged: Merged) -> str | None:
        """Why the link must have the part's own code."""
        names = [part.file, Path(part.file).name, part.member or part.file]
        patterns = (word for word in self.script_words if not fnmatchcase(f"/{_OBJECT}", word))
        if any(fnmatchcase(name, pattern) for pattern in patterns for name in names):
            return "the linker script names it"
        wrapped = re.findall(r"(?:^| )--?wrap[ =](\S+)", " ".join(self.arguments))
        if part in merged.redefined or any(name.removeprefix("__real_") in wrapped for name in merged.parts[part]):
            return "the linker wraps or redefines one of its symbols"
        is_whole = False
        for word in self.arguments:
            is_whole = word.lstrip("-") == "whole-archive" or (is_whole and word.lstrip("-") != "no-whole-archive")
            if is_whole and part.member and word in self.words_for(part.file):
                return "it is linked with --whole-archive"
        return None


def link_program(
    job: Job, invocation: CompilerInvocation, objects: Mapping[str, str], folder: Path
) -> tuple[int, list[Remark]]:
    """The status of the link, and what has copies."""
    output = Position(job.output or "a.out")
    inputs = _inputs(job, invocation, objects)
    try:
        merged, remarks = _merge(inputs, folder, output)
        if merged.parts:
            visible = set(merged.visible)
            if link.links_with_zig(job, invocation):
                visible.update(LIBRARY_FUNCTIONS, _LIBRARY_VARIABLES)
            remarks = [*_harden(merged.bitcode, visible, inputs, invocation, folder, output), *remarks]
    except LlvmFailure as failure:
        # A mistake in the link is best told in the words of the user's own linker.
        if status := link.link(job, invocation, objects):
            return status, []
        raise InputError(f"cannot give the program's memory its copies: {failure}", output) from None
    if merged.parts:
        job = Job((job.command[0], *_substituted(job.command[1:], merged, inputs, folder)))
        words = [objects.get(word, word) for word in invocation.words]
        invocation = invocation._replace(words=_substituted(words, merged, inputs, folder))
    else:
        remarks.insert(0, _note(output, "no memory has copies, since no object has usable IR from -fharden-memory"))
    status = link.link(job, invocation, objects)
    if not status:
        speaks = "-w" not in invocation.words
        shown = [each for each in remarks if invocation.options.remarks or (speaks and each.severity is Severity.NOTE)]
        processes.tell("".join(dict.fromkeys(f"{remark}\n" for remark in shown)))
    return status, remarks


def _note(position: Position, message: str) -> Remark:
    return Remark(
        position=position, function="", message=message, pass_name="harden", applied=False, severity=Severity.NOTE
    )


def _inputs(job: Job, invocation: CompilerInvocation, objects: Mapping[str, str]) -> _Inputs:
    arguments = list(job.command[1:])
    if bare_metal.is_bare_metal(invocation):
        arguments = bare_metal.linker_arguments(job, invocation)
    elif link.links_with_zig(job, invocation):
        arguments = list(_without_system_files(arguments, {*invocation.words, *objects.values()}))
    folders = [".", *(word[2:] for word in arguments if word.startswith("-L") and word[2:]), *job.values("-L")]
    flags = zip(map(_SCRIPT_FLAG.fullmatch, arguments), arguments[1:], strict=False)
    scripts, words = [flag[1] or following for flag, following in flags if flag], set()
    for name in scripts:
        path = next((path for folder in folders if (path := Path(folder, name)).is_file()), None)
        text = re.sub(r"(?s)/\*.*?\*/", " ", path.read_text(errors="replace")) if path else ""
        scripts += [each for each in re.findall(r'\bINCLUDE\s+"?([^\s";]+)', text) if each not in scripts]
        words.update(re.findall(r'[^\s(){};:=",]+', text))
    return _Inputs(arguments, words, folders)


def _without_system_files(arguments: Sequence[str], own: set[str]) -> Iterator[str]:
    """Zig brings its own start-up files and libraries, where clang has guessed at the system's."""
    folders = [word[2:] for word in arguments if word.startswith("-L") and {word, word[2:]} & own]
    for word in arguments:
        if word.startswith("-l"):
            is_kept = any(any(Path(folder).glob(f"lib{word[2:]}.*")) for folder in folders)
        elif word.startswith("-L"):
            is_kept = word[2:] in folders
        else:
            is_kept = word in own or not word.endswith((".o", ".a"))
        if is_kept:
            yield word


def _merge(inputs: _Inputs, folder: Path, output: Position) -> tuple[Merged, list[Remark]]:
    """A part that must stay is hidden from the merge, to which its symbols are then those of any other object."""

    def merge_others(name: str) -> Merged:
        arguments = inputs.arguments
        for number, file in enumerate(staying):
            hidden = folder / f"{number}{Path(file).suffix}"
            hidden.write_bytes(fat_objects.without_ir(Path(file).read_bytes()))
            arguments = [str(hidden) if word in inputs.words_for(file) else word for word in arguments]
        return fat_objects.merge(arguments, folder / name)

    altered = (file for file in inputs.files() if fat_objects.is_altered(Path(file).read_bytes()))
    staying = dict.fromkeys(altered, "another tool has made it from what the compiler wrote")
    merged = merge_others("all")
    if more := {part.file: why for part in merged.parts if (why := inputs.must_stay(part, merged))}:
        staying |= more
        merged = merge_others("some")
    if stuck := next((part for part in merged.parts if part.file in staying), None):
        raise LlvmFailure(f"'{stuck.file}' must be compiled without -fharden-memory, because {staying[stuck.file]}")
    notes = (f"the memory of '{Path(file).name}' has no copies, because {why}" for file, why in staying.items())
    return merged, [_note(output, note) for note in notes]


def _harden(
    bitcode: Path, visible: set[str], inputs: _Inputs, invocation: CompilerInvocation, folder: Path, output: Position
) -> list[Remark]:
    """Write the object of the merged IR."""
    for_c, hardened = invocation.job_for_c(), folder / "hardened.ll"

    def work() -> tuple[HardenedProgram, list[Sequence[str]], bool]:
        module = parse_module(fat_objects.to_text(bitcode.read_bytes(), for_c))
        module.file = output.file
        program = harden_program(module, visible.union(filter(inputs.may_name, [*module.variables, *module.functions])))
        hardened.write_bytes(str(module).encode(errors="surrogateescape"))
        return program, recorded_flags(module), "__burnish_unit" in module.variables

    outcome = isolate(work)
    if isinstance(outcome, Crashed) and not isinstance(outcome.error, InputError):
        raise LlvmFailure("\n".join([outcome.reason, *getattr(outcome.error, "__notes__", [])]))
    program, flags, is_profiled = outcome.unwrap()
    # What differs from file to file is in the attributes of their functions, but for these two.
    jobs = [codegen_job(Job((*for_c.command[:2], *each))) for each in flags]
    job = max(jobs, key=lambda each: (each.find("-O") not in (None, "-O0"), bool(each.find("-debug-info-kind="))))
    runtime = [*runtime_flags(["harden.c"], job, folder), *runtime_flags(["profile.c"] * is_profiled, for_c, folder)]
    runtime += private_runtime_flags("memory.c", job, folder, "-fno-builtin", f"-DCOPIES={program.copies}")
    job = for_hardened_code(job, HardenMode.CORRECT if program.copies > 2 else HardenMode.DETECT)
    if any(word.startswith("-save-temps") for word in invocation.words):
        with suppress(OSError):
            Path(f"{output.file}.hardened.ll").write_bytes(hardened.read_bytes())
    command = [*job.command, *runtime, "-disable-llvm-passes", "-w", "-emit-obj", "-o", str(folder / _OBJECT)]
    done = processes.run([*command, "-x", "ir", "-"], hardened.read_bytes(), capture=True)
    if done.returncode:
        raise LlvmFailure(done.stderr.decode(errors="replace").strip())
    return program.remarks


def _substituted(words: Sequence[str], merged: Merged, inputs: _Inputs, folder: Path) -> list[str]:
    """The new object goes ahead of its parts. An archive stays: no symbol is left that would draw a merged member."""
    sources = {word for part in merged.parts for word in inputs.words_for(part.file)}
    first = next((index for index, word in enumerate(words) if word in sources), len(words))
    replaced = {part.file for part in merged.parts if part.member is None}
    return [*words[:first], str(folder / _OBJECT), *(word for word in words[first:] if word not in replaced)]
