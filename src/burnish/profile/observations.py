"""What a profile saw of single values, carried through LLVM's passes in debug records.

    #dbg_value(i32 %v, !7, !DIExpression(), !8)     !7 = !DILocalVariable(name: "burnish.seen {...}", ...)

Metadata on an instruction is lost when LLVM rewrites it. A debug record follows its value through promotion, inlining
and loop rotation, and never changes the code. The last stage of `cc` takes these records out again.
"""

import json
import re
from dataclasses import asdict, dataclass, field

from burnish.ir.model import DebugRecord, Function, Instruction
from burnish.ir.module import Module
from burnish.ir.names import quote
from burnish.ir.parser import parse_function
from burnish.ir.values import Value

_PREFIX = "burnish.seen "
_RECORD = re.compile(r"#dbg_value\([^!]*\{\}, (!\d+), !DIExpression\(\)")
_RECORD_LINE = re.compile(r"\n    #dbg_value\((?:!DIArgList\(.*?\)|[^!\n]*|!\{\}|!\d+), (!\d+), .*")


@dataclass(frozen=True)
class Observation:
    """The numbers are estimates from samples. Shares are lower bounds, and values that are rare are left out."""

    #: The site's key, under which `store_learned` keeps what is learned about it.
    site: str
    runs: int
    #: The share of runs on which the value differed from that of the run before. None if it ran only once.
    change_rate: float | None
    #: The bits of the commonest values, as unsigned integers, each with its share, the largest first.
    values: tuple[tuple[int, float], ...] = ()
    #: Likewise the functions that a pointer named.
    callees: tuple[tuple[str, float], ...] = ()
    learned: tuple[float, ...] = ()
    #: The fields of the FunctionKey of the function that the site was written in, before any inlining.
    function: tuple[str, ...] = field(default=(), repr=False)


def attach(observation: Observation, value: Value, before: Instruction) -> None:
    """Does nothing in a function without source positions."""
    function = before.block.function
    scope = function.metadata.get("dbg")
    if scope is not None:
        metadata = function.edit().module.metadata
        name = quote(_PREFIX + json.dumps(asdict(observation), separators=(",", ":")))
        # LLVM asks for a variable's sign when it narrows its value, and crashes if it has no type.
        type = metadata.add('!DIBasicType(name: "seen", encoding: DW_ATE_address)')
        fields = f"name: {name}, scope: {scope}, type: {type}, flags: DIFlagArtificial"
        variable = metadata.add(f"!DILocalVariable({fields})")
        location = metadata.add(f"!DILocation(line: 0, scope: {scope})")
        template = f"#dbg_value({value.type} {{}}, {variable}, !DIExpression(), {location})"
        before.records = (*before.records, DebugRecord(template, (value,)))


def observations(function: Function) -> dict[Value, Observation]:
    """The arguments and instructions of a function, at any stage of `cc`, that the profile knows something about.

    An integer is observed before it is extended, so look through `zext` and `sext`.
    """
    found: dict[Value, Observation] = {}
    metadata = function.module.metadata
    for instruction in function.instructions():
        for record in instruction.records:
            match = _RECORD.match(record.template)
            if match and _is_ours(metadata.definitions[match[1]]):
                observation = _decode(metadata[match[1]].string("name"))
                value = record.operands[0]
                if value not in found or found[value].runs < observation.runs:
                    found[value] = observation
    return found


def detach_all(module: Module) -> None:
    """Take the records out of what the module prints, so that no debugger shows them."""
    ours = {name for name, node in module.metadata.definitions.mentioning("!DILocalVariable(") if _is_ours(node)}
    for function in module.definitions() if ours else ():
        if function.text is not None:
            text = _RECORD_LINE.sub(lambda match: "" if match[1] in ours else match[0], function.text)
            if text != function.text:
                module.replace(parse_function(module, text))
        else:
            for instruction in function.instructions():
                kept = (each for each in instruction.records if ours.isdisjoint(re.findall(r"!\d+", each.template)))
                instruction.records = tuple(kept)


def _is_ours(node: str) -> bool:
    return node.startswith(f'!DILocalVariable(name: "{_PREFIX}')


def _decode(name: str) -> Observation:
    fields = json.loads(name.removeprefix(_PREFIX))
    return Observation(**{key: _frozen(value) for key, value in fields.items()})  # type: ignore[arg-type]


def _frozen(value: object) -> object:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
