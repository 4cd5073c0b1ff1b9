"""Which policy holds where. The innermost wins: a range of lines, then a function, then the program."""

import difflib
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from burnish.errors import InputError, Position
from burnish.findings import Remark, Severity
from burnish.harden.plan import UNDECIDED, Plan
from burnish.harden.policy import CORRECT, DETECT, NONE, Policy, parse_policy
from burnish.ir.annotations import EXEMPT, take_markers
from burnish.ir.debuginfo import function_position, node_position
from burnish.ir.metadata import Node
from burnish.ir.model import Function, Instruction
from burnish.ir.module import Module
from burnish.ir.names import unquote
from burnish.ir.values import Value
from burnish.options import HardenMode, Options

_FUNCTION_POLICY = '"burnish.harden"'
_LINES = re.compile(r"(.+):(\d+)-(\d+)")


@dataclass(frozen=True)
class _Region:
    file: str
    lines: range
    policy: Policy

    def holds(self, position: Position) -> bool:
        return position.line in self.lines and os.path.realpath(position.file) == self.file


class Scopes:
    def __init__(self, module: Module, options: Options) -> None:
        self._module = module
        self._program = CORRECT if options.harden is HardenMode.CORRECT else DETECT
        if options.harden is None and not options.harden_memory:
            self._program = NONE if options.harden_budget is None else UNDECIDED
        self._functions: dict[str, Policy] = {}
        self._missing_files: list[str] = []
        self._regions = list(_marked_regions(module))
        for choice in options.harden_policies:
            where, _, text = choice.rpartition("=")
            if lines := _LINES.fullmatch(where):
                span = range(int(lines[2]), int(lines[3]) + 1)
                self._regions.append(_Region(os.path.realpath(lines[1]), span, parse_policy(text)))
                if not Path(lines[1]).exists():
                    self._missing_files.append(lines[1])
            elif where:
                self._functions[where] = parse_policy(text)
            else:
                self._program = parse_policy(text)
        self._regions.sort(key=lambda region: len(region.lines))
        if self._regions and "!llvm.dbg.cu" not in module.metadata and any(module.definitions()):
            raise InputError(
                "a policy for a block needs source positions; compile with -g", Position(module.source_filename)
            )
        self._by_location: dict[str, Policy | None] = {}

    def unmatched(self) -> Iterator[Remark]:
        """Warnings and not errors, since the same flags may serve other files, to which the policy does apply."""
        known = _function_names(self._module) if self._functions else set()
        for name in (name for name in self._functions if name not in known):
            hint = "".join(f"; did you mean '{each}'?" for each in difflib.get_close_matches(name, known, n=1))
            yield self._warning(f"-fharden-policy names '{name}', but this file has no code of such a function{hint}")
        for file in self._missing_files:
            yield self._warning(f"-fharden-policy names lines of '{file}', but there is no such file")

    def _warning(self, message: str) -> Remark:
        position = Position(self._module.source_filename)
        return Remark(
            position=position,
            function="",
            message=message,
            pass_name="harden",
            applied=False,
            severity=Severity.WARNING,
        )

    def plan(self, function: Function) -> Plan:
        if (
            any(mark in function.attributes for mark in (EXEMPT, "naked"))
            or "available_externally" in function.keywords
        ):
            return Plan(NONE)
        # LLVM names a specialised version `name.suffix`.
        default = self._functions.get(function.name.partition(".")[0]) or _annotated_policy(function) or self._program
        if not self._regions and not self._functions:
            return Plan(default)
        return Plan(
            default, {item: policy for item, policy in self._placed(function, default) if policy is not default}
        )

    def _placed(self, function: Function, default: Policy) -> Iterator[tuple[Value, Policy]]:
        """An instruction that has no line of its own, such as a phi, goes with the next one that has."""
        for block in function.blocks:
            policy = default
            for instruction in reversed(block.instructions):
                if location := self._own_location(instruction):
                    policy = self._policy_at(location) or default
                yield instruction, policy

    def _own_location(self, instruction: Instruction) -> str | None:
        location = instruction.metadata.get("dbg")
        return location if location and self._module.metadata[location].number("line") else None

    def _policy_at(self, location: str) -> Policy | None:
        """Inlined code keeps the policy of its own lines or function, and otherwise takes that of its call."""
        if location not in self._by_location:
            position, node = node_position(self._module, location), self._module.metadata[location]
            policy = next((region.policy for region in self._regions if region.holds(position)), None)
            if policy is None and "inlinedAt" in node.fields:
                policy = self._functions.get(self._function_name(location)) or self._policy_at(node.fields["inlinedAt"])
            self._by_location[location] = policy
        return self._by_location[location]

    def _function_name(self, location: str) -> str:
        node = self._module.metadata[location]
        while node.kind != "DISubprogram":
            node = self._module.metadata[node.fields["scope"]]
        return _symbol_name(node)


def _symbol_name(subprogram: Node) -> str:
    return subprogram.string("linkageName" if "linkageName" in subprogram.fields else "name")


def _function_names(module: Module) -> set[str]:
    """Those that the file defines, calls or has inlined."""
    described = (name for name, text in module.metadata.definitions.items() if "!DISubprogram(" in text)
    inlined = {_symbol_name(module.metadata[name]) for name in described}
    return inlined | {name.partition(".")[0] for name in module.functions}


def _annotated_policy(function: Function) -> Policy | None:
    if _FUNCTION_POLICY not in function.attributes:
        return None
    return _parse_at(unquote(function.attributes[_FUNCTION_POLICY]), function_position(function))


def _marked_regions(module: Module) -> Iterator[_Region]:
    opened: list[tuple[Position, Policy]] = []
    for position, key, value in sorted(set(take_markers(module))):
        if key == "burnish.begin":
            opened.append((position, _parse_at(value, position)))
        elif not opened or opened[-1][0].file != position.file:
            raise InputError("BURNISH_HARDEN_END has no BURNISH_HARDEN_BEGIN", position)
        else:
            start, policy = opened.pop()
            yield _Region(os.path.realpath(start.file), range(start.line, position.line + 1), policy)
    if opened:
        raise InputError("BURNISH_HARDEN_BEGIN has no BURNISH_HARDEN_END", opened[-1][0])


def _parse_at(text: str, position: Position) -> Policy:
    try:
        return parse_policy(text)
    except InputError as error:
        raise InputError(error.cause, position) from None
