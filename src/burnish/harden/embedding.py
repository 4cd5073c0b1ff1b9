"""What an object carries for `-fharden-memory`: its IR before hardening, with its policies and flags.

`burnish-cc` merges the IR of all such objects and hardens that in their place. An object's own code has no copies of
memory. It serves where the object cannot be merged, and needs a symbol that no other driver's link has.
"""

import json
import re
from collections.abc import Mapping, Sequence

from burnish.errors import InputError, Position
from burnish.harden.plan import Plan
from burnish.harden.policy import NONE, Policy, parse_policy
from burnish.ir.assembly import inline_assembly, module_assembly, names_in
from burnish.ir.model import Function
from burnish.ir.module import Module, Variable
from burnish.ir.names import escape, unquote
from burnish.ir.parser import parse_module
from burnish.ir.redundancy import interrupt_mask
from burnish.ir.values import Bytes, Value
from burnish.toolchain.bundle import FAT_OBJECT_MARK
from burnish.toolchain.fat_objects import FLAGS_VARIABLE, SECTION, to_bitcode
from burnish.toolchain.jobs import Job

_FUNCTION_POLICY, _INSTRUCTION_POLICY = '"burnish.plan"', "burnish.policy"
_SIGNED = '"burnish.signed"'
_NAMED_BY_ASSEMBLY = "burnish.assembly"
#: A module has it if any of its files was compiled for a single core.
SINGLE_CORE = "burnish.single_core"
#: LLVM's linker joins such arrays, and its code generator leaves them out.
_APPENDING = 'appending global {}, section "llvm.metadata"'
#: `R` keeps the section under `--gc-sections`. A hidden symbol must be defined even in a shared library.
_NEEDS_MARK = b""".pushsection .rodata.burnish,"aR",%%progbits
.hidden %(mark)s
.long %(mark)s - .
.popsection""" % {b"mark": FAT_OBJECT_MARK}
_NOT_ELF = re.compile(r"^wasm|-(apple|macos|windows|uefi)")
#: A label with a name, a macro, or a directive that defines or includes something.
_DEFINES_NAMES = re.compile(r"(^|[\n;])\s*[A-Za-z_.][\w.]*\s*[:=]|\\|\.(macro|include|incbin|set|equ|l?comm|symver)\b")


def obstacle(module: Module) -> str | None:
    """Why the file cannot be merged with others, whose names could clash with those in its assembly."""
    if module_assembly(module):
        return "it has assembly outside functions"
    statements = list(inline_assembly(module))
    if any(map(_DEFINES_NAMES.search, statements)):
        return "its assembly defines names or macros"
    for name in names_in(statements):
        if (item := module.functions.get(name) or module.variables.get(name)) and item.is_local:
            return f"its assembly names '{name}', which is static"
    return None


def require_elf(module: Module) -> None:
    if _NOT_ELF.search(module.triple):
        raise InputError(f"-fharden-memory is for ELF targets, not '{module.triple}'", Position(module.file))


def require_interrupt_mask(module: Module) -> None:
    if not interrupt_mask(module.triple):
        cause = f"-fharden-memory=single-core is for Cortex-M and RISC-V firmware, not '{module.triple}'"
        raise InputError(cause, Position(module.file))


def embed(module: Module, plans: Mapping[Function, Plan], job: Job, is_single_core: bool) -> None:
    """Add the module's bitcode to it, in the section that LLD reads of a fat object."""
    for function, plan in plans.items():
        function.edit().attributes |= {_FUNCTION_POLICY: f'"{plan.default}"'}
        if plan.checks_control_flow:
            function.attributes |= {_SIGNED: '"true"'}
        nodes = {policy: module.metadata.add(f'!{{!"{policy}"}}') for policy in plan.policies[1:]}
        for instruction in function.instructions() if nodes else ():
            if node := nodes.get(plan.policy(instruction)):
                instruction.metadata = {**instruction.metadata, _INSTRUCTION_POLICY: node}
    carried = parse_module(str(module))
    carried.add_variable(FLAGS_VARIABLE, _APPENDING.format(_array(f"{json.dumps(job.command[2:])}\n".encode())))
    if is_single_core:
        carried.add_variable(SINGLE_CORE, _APPENDING.format(_array(b"1")))
    # Assembly refers to symbols by name. As declarations they take part in the link, and no static takes their name.
    words = names_in(inline_assembly(module))
    for word in (word for word in words if word not in carried.functions):
        carried.variables.setdefault(word, Variable(carried, word, "external global i8"))
    if words:
        members = ", ".join(f"ptr @{word}" for word in words)
        carried.add_variable(_NAMED_BY_ASSEMBLY, _APPENDING.format(f"[{len(words)} x ptr] [{members}]"))
    bitcode = _array(to_bitcode(str(carried), job))
    module.add_variable(".burnish.ir", f'private constant {bitcode}, section "{SECTION}", align 4, !exclude !{{}}')
    module.preamble.append(f'module asm "{escape(_NEEDS_MARK)}"')


def recorded_plan(function: Function) -> Plan:
    if _FUNCTION_POLICY not in function.attributes:
        return Plan(NONE)
    metadata = function.module.metadata
    exceptions: dict[Value, Policy] = {}
    for instruction in function.instructions():
        if node := instruction.metadata.get(_INSTRUCTION_POLICY):
            exceptions[instruction] = parse_policy(unquote(metadata[node].items[0][1:]))
    default = parse_policy(unquote(function.attributes[_FUNCTION_POLICY]))
    return Plan(default, exceptions, checks_control_flow=_SIGNED in function.attributes)


def recorded_flags(module: Module) -> list[Sequence[str]]:
    """Those of each file that has gone into the module."""
    value = module.variables[FLAGS_VARIABLE].definition.initializer
    assert isinstance(value, Bytes)
    return list(map(json.loads, value.data.splitlines()))


def _array(data: bytes) -> str:
    return f'[{len(data)} x i8] c"{escape(data)}"'
