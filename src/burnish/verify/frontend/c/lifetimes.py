"""Marks where each local variable and compound literal of an inner block begins and ends its lifetime.

Clang's own markers leave out compound literals, and variables that follow a label or that a jump bypasses; and they
route each early exit through a `switch`. These come from the lexical block that debug information gives each
instruction.
"""

from collections.abc import Collection
from functools import cache

from burnish.ir.builder import Builder
from burnish.ir.cfg import CFG
from burnish.ir.edit import split_edges
from burnish.ir.graph import reachable
from burnish.ir.model import Block, Function, Instruction
from burnish.ir.types import PTR, VOID
from burnish.ir.values import Value

_Live = frozenset[Value]
#: The name of the storage of a compound literal starts so.
LITERAL = ".compoundliteral"
#: Clang names slots of its own so.
_CLANGS = frozenset(["retval", "tmp", "coerce"])


def declarations(function: Function) -> dict[Value, tuple[Instruction, str]]:
    """For each variable's storage, the instruction that follows its declaration, and its `DILocalVariable`."""
    records = ((item, record) for item in function.instructions() for record in item.records)
    declared = (pair for pair in records if pair[1].template.startswith("#dbg_declare(") and pair[1].operands)
    return {record.operands[0]: (item, record.template.split(", ")[1]) for item, record in declared}


def unscoped_variable(function: Function, variables: Collection[str]) -> str | None:
    """One of those variables that has no debug information, as when no path reaches its declaration."""
    declared = declarations(function)
    names = (each.name for each in function.having(("alloca",)) if each not in declared)
    return next((name for name in names if {name, name.rstrip("0123456789")} & {*variables} - _CLANGS), None)


def mark_lifetimes(function: Function, redeclared: Collection[str]) -> None:
    """A variable named in `redeclared` also becomes indeterminate each time that its declaration is reached."""
    metadata, declared = function.module.metadata, declarations(function)
    scopes = _scopes(function, {variable: node for variable, (_, node) in declared.items()})

    @cache
    def live_in(scope: str) -> _Live:
        """The objects of this block and of the inner blocks around it."""
        if metadata[scope].kind == "DISubprogram":
            return frozenset()
        return live_in(metadata[scope].fields["scope"]) | {each for each in scopes if scopes[each] == scope}

    located = ((item, metadata[item.metadata["dbg"]]) for item in function.instructions() if "dbg" in item.metadata)
    live = {item: live_in(location.fields["scope"]) for item, location in located if location.number("line")}
    # The edges of a computed `goto` cannot be split. The provers model neither it nor `asm goto`.
    if function.having(("indirectbr", "callbr")):
        return
    if any(live.values()):
        _mark_transitions(CFG(function), live)
    for variable, (following, node) in declared.items():
        if variable in scopes and metadata[node].string("name") in redeclared:
            _mark(Builder.before(following), frozenset(), frozenset([variable]))
            if variable not in live_in(scopes[variable]) and isinstance(variable, Instruction):
                _mark(Builder.after(variable), frozenset(), frozenset([variable]))


def _scopes(function: Function, declared: dict[Value, str]) -> dict[Value, str]:
    """The innermost block that holds each object's declaration, and every use of it and of its neighbours."""
    metadata, users = function.module.metadata, function.users()

    @cache
    def blocks_around(node: str) -> list[str]:
        scope = metadata[node].fields["scope"]
        outer = [] if metadata[scope].kind == "DISubprogram" else blocks_around(scope)
        return outer if metadata[scope].kind == "DILexicalBlockFile" else [scope, *outer]

    homes, common = dict[Value, str](), dict[str, list[str]]()
    for variable in function.entry.instructions:
        uses = [user.metadata["dbg"] for user in users.get(variable, ()) if "dbg" in user.metadata]
        is_named = variable in declared or (variable.name.startswith(LITERAL) and uses)
        # A struct that is returned may be declared in the slot of the result, which outlives every block.
        is_result = variable.name == "retval" and function.result_type is not VOID
        if variable.opcode == "alloca" and not variable.operands and is_named and not is_result:
            blocks = blocks_around(declared.get(variable) or uses[0])
            homes[variable] = blocks[0]
            # Clang calls a variable's `cleanup` function from the block outside.
            for around in (blocks, *map(blocks_around, uses)):
                common[blocks[0]] = [each for each in common.get(blocks[0], blocks) if each in around]
    return {variable: common[home][0] for variable, home in homes.items()}


def _mark_transitions(cfg: CFG, live: dict[Instruction, _Live]) -> None:
    located = {block: [item for item in block.instructions if item in live] for block in cfg.order}
    first: dict[Block, _Live] = {}
    last: dict[Block, _Live] = {}
    for block in cfg.order:
        # A block with no position belongs to what follows it, so that no lifetime ends early.
        ahead = reachable([block], lambda each: () if located[each] else each.successors)
        first[block] = frozenset().union(*(live[located[each][0]] for each in ahead if located[each]))
        last[block] = first[block] if cfg.predecessors[block] else frozenset()
        for item in located[block]:
            if item.opcode != "phi" and live[item] != last[block]:
                _mark(Builder.before(item), last[block], live[item])
                last[block] = live[item]
    for block in cfg.order:
        sources = cfg.predecessors[block]
        for arriving in dict.fromkeys(last[source] for source in sources if last[source] != first[block]):
            alike = [source for source in sources if last[source] == arriving]
            if alike == sources:
                _mark(Builder.at_start(block), arriving, first[block])
                continue
            for source in alike:
                edge = source if len(source.successors) == 1 else split_edges([source], block)
                _mark(Builder.before(edge.terminator), arriving, first[block])


def _mark(builder: Builder, before: _Live, after: _Live) -> None:
    for name, variables in (("lifetime.end", before - after), ("lifetime.start", after - before)):
        for variable in sorted(variables, key=repr):
            builder.intrinsic(name, VOID, variable, overloads=[PTR])
