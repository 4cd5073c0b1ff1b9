"""The link under `-fharden-memory`: merge the objects' IR, harden it as one module, and link that in their place."""

import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from burnish.analysis.escape.facts import OtherInputs
from burnish.analysis.escape.library import DESCRIPTOR_TRANSFERS
from burnish.driver import link, processes
from burnish.driver.command_line import CompilerInvocation
from burnish.driver.link_inputs import LinkInputs, read_inputs
from burnish.driver.string_routines import with_hardened_routines
from burnish.errors import InputError, Position
from burnish.findings import Remark, Severity
from burnish.harden.backend import for_hardened_code
from burnish.harden.embedding import recorded_flags
from burnish.harden.linked import HardenedProgram, harden_program
from burnish.ir.parser import parse_module
from burnish.semantics.libcalls import LIBRARY_FUNCTIONS
from burnish.toolchain import fat_objects
from burnish.toolchain.bundle import FAT_OBJECT_MARK, has_fat_object
from burnish.toolchain.fat_objects import Merged, Part
from burnish.toolchain.jobs import Job
from burnish.toolchain.reoptimise import LlvmFailure, codegen_job, private_runtime_flags, runtime_flags
from burnish.workers import Crashed, isolate

_IR, _OBJECT = "hardened.ll", "burnish-hardened.o"
_PROCESSOR = ("-target-cpu", "-tune-cpu", "-target-feature")
_OWN_SECTIONS = ("-ffunction-sections", "-fdata-sections")
#: What a C library that takes no part in the merge may refer to, besides its own functions.
_LIBRARY_VARIABLES = ("environ", "optarg", "optind", "opterr", "optopt", "signgam", "timezone", "daylight", "tzname")


def link_program(
    job: Job, invocation: CompilerInvocation, objects: Mapping[str, str], folder: Path
) -> tuple[int, list[Remark]]:
    """The status of the link, and what has copies."""
    output = Position(job.output or "a.out")
    inputs, for_c = read_inputs(job, invocation, objects), invocation.job_for_c()
    try:
        mark = fat_objects.archive_with_mark(for_c, folder)
        job, invocation = Job((*job.command, mark)), invocation._replace(words=[*invocation.words, mark])
        merged, remarks = _merge(inputs, for_c, folder, output)
        if merged.parts:
            visible = set(merged.visible)
            if link.links_with_zig(job, invocation):
                visible.update(LIBRARY_FUNCTIONS, _LIBRARY_VARIABLES)
            others = OtherInputs(visible, merged.defined_by_others, merged.used_by_others)
            others = replace(others, is_single_core=invocation.options.harden_single_core)
            program = _harden(merged, others, inputs, for_c, folder, output)
            remarks = [*program.remarks, *remarks]
            job = with_hardened_routines(job, invocation, program.mode, folder)
    except LlvmFailure as failure:
        # A mistake in the link is best told in the words of the user's own linker.
        if status := link.link(job, invocation, objects):
            return status, []
        raise InputError(f"cannot give the program's memory its copies: {failure}", output) from None
    if merged.parts:
        if any(word.startswith("-save-temps") for word in invocation.flags):
            with suppress(OSError):
                shutil.copyfile(folder / _IR, f"{output.file}.hardened.ll")
        job = Job((job.command[0], *_substituted(job.command[1:], merged, inputs, folder)))
        words = [objects.get(word, word) for word in invocation.words]
        invocation = invocation._replace(words=_substituted(words, merged, inputs, folder))
    else:
        remarks.insert(0, _note(output, "no memory has copies, since no object has usable IR from -fharden-memory"))
    status = link.link(job, invocation, objects)
    if not status:
        _name_inputs_as_dependencies(inputs, folder)
        speaks = "-w" not in invocation.flags
        shown = [each for each in remarks if invocation.options.remarks or (speaks and each.severity is Severity.NOTE)]
        processes.tell("".join(dict.fromkeys(f"{remark}\n" for remark in shown)))
    return status, remarks


def _note(position: Position, message: str) -> Remark:
    return Remark(
        position=position, function="", message=message, pass_name="harden", applied=False, severity=Severity.NOTE
    )


def _must_stay(part: Part, merged: Merged, inputs: LinkInputs) -> str | None:
    """Why the link must have the part's own code."""
    if inputs.may_place(part.file, Path(part.file).name, part.member or part.file):
        return "the linker script names it"
    wrapped = re.findall(r"(?:^| )--?wrap[ =](\S+)", " ".join(inputs.arguments))
    if part in merged.redefined or any(name.removeprefix("__real_") in wrapped for name in merged.parts[part]):
        return "the linker wraps or redefines one of its symbols"
    is_whole = False
    for word in inputs.arguments:
        is_whole = word.lstrip("-") == "whole-archive" or (is_whole and word.lstrip("-") != "no-whole-archive")
        if is_whole and part.member and word in inputs.words_for(part.file):
            return "it is linked with --whole-archive"
    return None


def _merge(inputs: LinkInputs, for_c: Job, folder: Path, output: Position) -> tuple[Merged, list[Remark]]:
    """A file that must stay is hidden from the merge, to which its symbols are then those of any other object."""

    def merge_others(name: str) -> Merged:
        arguments = inputs.arguments
        for number, file in enumerate(staying):
            hidden = folder / f"{number}-{name}" / Path(file).name
            hidden.parent.mkdir()
            hidden.write_bytes(fat_objects.without_ir(fat_objects.read(file), for_c))
            arguments = [str(hidden) if word in inputs.words_for(file) else word for word in arguments]
        return fat_objects.merge(arguments, [*LIBRARY_FUNCTIONS, *DESCRIPTOR_TRANSFERS], folder / name)

    staying = dict(_with_unusable_ir(inputs))
    merged = merge_others("all")
    if more := {part.file: why for part in merged.parts if (why := _must_stay(part, merged, inputs))}:
        staying |= more
        merged = merge_others("some")
    for part in merged.parts:
        if part.file in staying:
            raise LlvmFailure(f"'{part.file}' must be compiled without -fharden-memory, because {staying[part.file]}")
        if part.member and not has_fat_object([part.file]):
            # It is from `-flto`. Under ThinLTO it is not in the merged module, and the final link draws it.
            merged.visible |= merged.parts[part]
    notes = (f"the memory of '{Path(file).name}' has no copies, because {why}" for file, why in staying.items() if why)
    return merged, [_note(output, note) for note in notes]


def _with_unusable_ir(inputs: LinkInputs) -> Iterator[tuple[str, str | None]]:
    """Each such file; and the reason, if it was meant to have copies."""
    for file in inputs.files():
        content = fat_objects.read(file)
        if fat_objects.is_bitcode(content) or fat_objects.has_unsealed_ir(content):
            yield file, "another tool has made it from what the compiler wrote" if FAT_OBJECT_MARK in content else None


def _harden(
    merged: Merged, others: OtherInputs, inputs: LinkInputs, for_c: Job, folder: Path, output: Position
) -> HardenedProgram:
    """Write the hardened IR of the merged module, and its object."""
    hardened = folder / _IR

    def work() -> tuple[HardenedProgram, list[Sequence[str]], bool]:
        module = parse_module(fat_objects.to_text(merged.bitcode.read_bytes(), for_c))
        module.file = output.file
        placed = set(filter(inputs.may_name, [*module.variables, *module.functions]))
        program = harden_program(module, replace(others, visible=placed.union(others.visible), placed=placed))
        hardened.write_bytes(str(module).encode(errors="surrogateescape"))
        return program, recorded_flags(module), "__burnish_unit" in module.variables

    outcome = isolate(work)
    if isinstance(outcome, Crashed) and not isinstance(outcome.error, InputError):
        raise LlvmFailure("\n".join([outcome.reason, *getattr(outcome.error, "__notes__", [])]))
    program, flags, is_profiled = outcome.unwrap()
    job = job_for_all([codegen_job(Job((*for_c.command[:2], *each))) for each in flags], for_c)
    runtime = [*runtime_flags(["harden.c"], job, folder), *runtime_flags(["profile.c"] * is_profiled, for_c, folder)]
    macros = (f"-D{name}={value}" for name, value in program.macros.items())
    runtime += private_runtime_flags("memory.c", job, folder, "-fno-builtin", *macros)
    job = for_hardened_code(job, program.mode)
    command = [*job.command, *runtime, "-disable-llvm-passes", "-w", "-emit-obj", "-o", str(folder / _OBJECT)]
    done = processes.run([*command, "-x", "ir", "-"], hardened.read_bytes(), capture=True)
    if done.returncode:
        raise LlvmFailure(done.stderr.decode(errors="replace").strip())
    return program


def job_for_all(jobs: Sequence[Job], for_c: Job) -> Job:
    """Most of what differs from file to file is in the attributes of their functions. The runtime has the job's."""
    job = max(jobs, key=lambda each: (each.find("-O") not in (None, "-O0"), bool(each.find("-debug-info-kind="))))
    job = job.adding(*(flag for flag in _OWN_SECTIONS if any(each.find(flag) for each in jobs)))
    if len({each.keeping((), _PROCESSOR) for each in jobs}) == 1:
        return job
    # A file for a later processor may be one that is called only after a test for it.
    return job.dropping(with_value=_PROCESSOR).adding(*for_c.keeping((), _PROCESSOR).command[2:])


def _name_inputs_as_dependencies(inputs: LinkInputs, folder: Path) -> None:
    """The linker has listed the files that were made for it, which are about to be removed."""
    flags = re.findall(r"(?m)^--?dependency-file[=\n](.+)", "\n".join(inputs.arguments))
    if flags and (listing := Path(flags[-1])).is_file():
        files = os.fsencode(" ".join(file.replace(" ", "\\ ") for file in inputs.files() if file != flags[-1]))
        made = re.compile(re.escape(os.fsencode(folder)) + rb"/[^\s:]+")
        listing.write_bytes(made.sub(lambda _: files, listing.read_bytes()))


def _substituted(words: Sequence[str], merged: Merged, inputs: LinkInputs, folder: Path) -> list[str]:
    """The new object goes ahead of its parts. An archive stays: no symbol is left that would draw a merged member."""
    sources = {word for part in merged.parts for word in inputs.words_for(part.file)}
    first = next((index for index, word in enumerate(words) if word in sources), len(words))
    replaced = {part.file for part in merged.parts if part.member is None}
    return [*words[:first], str(folder / _OBJECT), *(word for word in words[first:] if word not in replaced)]
