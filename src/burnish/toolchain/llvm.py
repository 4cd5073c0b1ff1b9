"""LLVM's reader, linker, optimiser and code generator through llvmlite, from text to text.

LLVM ends the process on many kinds of bad input, so every call here runs in a forked child.
"""

import codecs
import os
import re
from collections.abc import Callable, Sequence
from functools import partial
from graphlib import CycleError, TopologicalSorter
from typing import Any

import llvmlite.binding as llvm

from burnish.errors import InputError, Position
from burnish.workers import Crashed, isolate

_BITCODE_MAGIC = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")
_SYNTAX_ERROR = re.compile(r"^<string>:(\d+):(\d+): error: (.*)", re.MULTILINE)
#: In the text of a module, or in the complaint of the bitcode reader.
_PRODUCER = re.compile(r"(?:clang version |Producer: 'LLVM)(\d+)\.")
_OPTNONE = re.compile(r"^(attributes #\d+ = \{[^\"\n]*?) optnone\b", re.MULTILINE)
#: The function attributes from which a target machine chooses a subtarget. `_HIDDEN` marks one as no such attribute.
_SUBTARGET = r'"(target-cpu|target-features|tune-cpu)%s"="'
_HIDDEN = ".hidden"
#: The chains of debug metadata that LLVM follows to their end. A pointer that has a size ends a chain of types.
_CHAINS = {
    "scope": "",
    "inlinedAt": "",
    "baseType": r"(?!DerivedType\(tag: DW_TAG_pointer_type.* size: )",
}

#: Corrupt bitcode can ask for any amount of memory. Sound input takes far less than this many times its size.
_READER_MEMORY_FACTOR = 200
_READER_BASE_MEMORY = 1 << 30


class LlvmError(Exception):
    """LLVM refused a module, or died on it."""


class _InvalidModule(Exception):
    """The verifier refused a user's module."""

    def __init__(self, error: InputError) -> None:
        super().__init__(error)
        self.error = error


def canonicalise(content: str | bytes, file: str = "<input>") -> str:
    """A user's IR text or bitcode, checked, upgraded and printed in LLVM's one canonical form."""
    data = content.encode("utf-8", "surrogateescape") if isinstance(content, str) else content
    read, memory = partial(_read, data, file), _READER_BASE_MEMORY + _READER_MEMORY_FACTOR * len(data)
    try:
        return _guarded(read, memory)
    except LlvmError as error:
        raise InputError(f"LLVM cannot read this file: {_first_line(str(error))}", Position(file)) from None
    except _InvalidModule as invalid:
        # As in `opt`, a module whose only error is in its debug information is read without that.
        try:
            return _guarded(read, memory, strips_bad_debug_info=True)
        except (LlvmError, _InvalidModule):
            raise invalid.error from None


def with_version(cause: str, version: int) -> str:
    """Why IR that this version of LLVM wrote cannot be read."""
    ours = llvm.llvm_version_info[0]
    return f"this IR is from LLVM {version}, and Burnish reads up to LLVM {ours}: {cause}" if version > ours else cause


def is_bitcode(data: bytes) -> bool:
    return data.startswith(_BITCODE_MAGIC)


def link(texts: Sequence[str]) -> str:
    """The modules as one. Two definitions of one symbol are an `InputError`."""

    def linked() -> str:
        context = llvm.create_context()
        whole, *others = (llvm.parse_assembly(text, context) for text in texts)
        for other in others:
            whole.link_in(other)
        return _print(whole)

    try:
        return _guarded(linked)
    except LlvmError as error:
        raise InputError(f"cannot link the files into one program: {_first_line(str(error))}") from None


def promote_to_ssa(text: str, infer_attributes: bool = False) -> str:
    """The module with local variables in registers (SROA), its control flow and all else unchanged.

    With `infer_attributes`, its functions also say what memory they touch.
    """

    def promoted() -> str:
        # These passes ask nothing of the target. So the host's machine serves a module for any, even one that
        # llvmlite lacks, if it does not see the module's CPU.
        module = parse(re.sub(_SUBTARGET % "", rf'"\1{_HIDDEN}"="', _OPTNONE.sub(r"\1", text)))
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        if infer_attributes:
            passes.add_post_order_function_attributes_pass()
        machine = target_machine(llvm.get_process_triple())
        passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(0)))
        return re.sub(_SUBTARGET % re.escape(_HIDDEN), r'"\1"="', _print(module))

    return _guarded(promoted)


def optimise(text: str, level: int = 3, *, cpu: str = "", features: str = "") -> str:
    """The module after LLVM's pipeline for `-O<level>`, vectorisers included, for its own triple or else the host's."""

    def optimised() -> str:
        module = parse(text)
        tuning = llvm.create_pipeline_tuning_options(level)
        tuning.loop_vectorization = tuning.slp_vectorization = level >= 2
        machine = target_machine(module.triple or llvm.get_process_triple(), cpu, features, level)
        builder = llvm.create_pass_builder(machine, tuning)
        builder.getModulePassManager().run(module, builder)
        return _print(module)

    return _guarded(optimised)


def emit_assembly(text: str, *, triple: str = "", cpu: str = "", features: str = "", level: int = 3) -> str:
    """Code generation alone, for `triple`, or else the module's own, or else the host's.

    As in `llc`, a function's `target-cpu` and `target-features` attributes override `cpu` and `features`.
    """

    def assembly() -> str:
        module, machine = _targeted(text, triple, cpu, features, level)
        return str(machine.emit_assembly(module))

    return _guarded(assembly)


def code_size(text: str, *, triple: str = "", cpu: str = "", features: str = "") -> int:
    """The bytes of machine code for the module, compiled as by `emit_assembly`."""

    def size() -> str:
        module, machine = _targeted(text, triple, cpu, features, 2)
        compiled = llvm.ObjectFileRef.from_data(machine.emit_object(module))
        return str(sum(section.size() for section in compiled.sections() if section.is_text()))

    return int(_guarded(size))


def targeted_bitcode(text: str, triple: str = "", layout: str = "") -> bytes:
    """For `triple`, or else the module's own, or else the host's; likewise with `layout`, its own, or the target's."""

    def written() -> str:
        module = parse(text)
        module.triple = triple or module.triple or llvm.get_process_triple()
        module.data_layout = layout or module.data_layout or str(target_machine(module.triple).target_data)
        return str(module.as_bitcode().hex())

    try:
        return bytes.fromhex(_guarded(written))
    except LlvmError as error:
        raise InputError(f"LLVM has no such target: {_first_line(str(error))}") from None


def _targeted(text: str, triple: str, cpu: str, features: str, level: int) -> tuple[Any, Any]:
    module = parse(text)
    module.triple = triple or module.triple or llvm.get_process_triple()
    machine = target_machine(module.triple, cpu, features, level)
    module.data_layout = str(machine.target_data)
    return module, machine


def parse(text: str) -> Any:
    """A verified llvmlite module, in this process. The fresh context keeps `%S` from becoming `%S.0`."""
    module = llvm.parse_assembly(text, llvm.create_context())
    module.verify()
    return module


def target_machine(triple: str, cpu: str = "", features: str = "", level: int = 2, *, jit: bool = False) -> Any:
    """A new llvmlite target machine, in this process."""
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    llvm.initialize_native_asmparser()
    model = "jitdefault" if jit else "default"
    return llvm.Target.from_triple(triple).create_target_machine(cpu, features, level, codemodel=model, jit=jit)


def _guarded(work: Callable[[], str], memory: int | None = None, strips_bad_debug_info: bool = False) -> str:
    def in_child() -> str:
        # To strip, the reader runs the verifier, prints its complaints, and aborts if the code itself is invalid.
        llvm.set_option("burnish", f"-disable-auto-upgrade-debug-info={int(not strips_bad_debug_info)}")
        if strips_bad_debug_info:
            os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        try:
            return work()
        except RuntimeError as error:
            raise LlvmError(str(error)) from None

    outcome = isolate(in_child, memory=memory)
    if isinstance(outcome, Crashed) and outcome.error is None:
        raise LlvmError(outcome.reason)
    return outcome.unwrap()


def _read(data: bytes, file: str) -> str:
    text = "" if is_bitcode(data) else _as_ascii(data, file)
    try:
        context = llvm.create_context()
        module = llvm.parse_bitcode(data, context) if is_bitcode(data) else llvm.parse_assembly(text, context)
    except RuntimeError as error:
        version = max(map(int, _PRODUCER.findall(text or str(error))), default=0)
        if found := _SYNTAX_ERROR.search(str(error)):
            raise InputError(with_version(found[3], version), Position(file, int(found[1]), int(found[2]))) from None
        cause = f"truncated or corrupt bitcode: {str(error).splitlines()[-1]}"
        raise InputError(with_version(cause, version), Position(file)) from None
    printed = _print(module)
    _check_chains(printed, file)
    try:
        module.verify()
    except RuntimeError as error:
        raise _InvalidModule(_invalid(str(error), text, file)) from None
    return printed


def _check_chains(text: str, file: str) -> None:
    """On a cycle, LLVM's verifier or its passes would never return."""
    for field, condition in _CHAINS.items():
        links = re.findall(rf"\n(!\d+) = (?:distinct )?!DI{condition}(\w+).*?\b{field}: (!\d+)(?=[,)])", text)
        try:
            TopologicalSorter({node: [following] for node, _, following in links}).prepare()
        except CycleError as cycle:
            kind = next(kind for node, kind, _ in links if node in cycle.args[1])
            cause = f"invalid debug information: the '{field}' of a DI{kind} leads back to itself"
            raise InputError(cause, Position(file)) from None


def _as_ascii(data: bytes, file: str) -> str:
    """IR text is bytes in no particular encoding. LLVM's own escapes keep each byte, and llvmlite from recoding it."""
    if b"\0" in data:  # llvmlite would stop reading there without a word.
        raise InputError("this is neither LLVM IR text nor bitcode: it holds NUL bytes", Position(file))
    escaped = re.sub(rb"[\x80-\xff]", lambda byte: b"\\%02X" % byte[0][0], data.removeprefix(codecs.BOM_UTF8))
    return escaped.decode("ascii")


def _invalid(complaint: str, text: str, file: str) -> InputError:
    """The verifier quotes the invalid instruction but gives no position, so look for it in the text."""
    cause, *quoted = (line.strip() for line in complaint.splitlines())
    position = Position(file)
    if not quoted:
        return InputError(f"invalid IR: {cause}", position)
    if text.count(quoted[0]) == 1:
        before = text.partition(quoted[0])[0]
        position = Position(file, before.count("\n") + 1, len(before) - before.rfind("\n"))
    return InputError(f"invalid IR: {cause} ({quoted[0]})", position)


def _print(module: Any) -> str:
    module.name = "burnish"
    return str(module)


def _first_line(message: str) -> str:
    return message.strip().partition("\n")[0]
