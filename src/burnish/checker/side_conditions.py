"""Side conditions that several proof rules share."""

from collections import Counter
from collections.abc import Callable, Iterable

from burnish.checker.witness import require
from burnish.ir.cfg import CFG
from burnish.ir.clone import declared_scopes, mentions_scopes
from burnish.ir.metadata import INERT_METADATA
from burnish.ir.model import Argument, Block, Function, Instruction, ValueMap
from burnish.ir.values import Constant, Value


def same_operation(a: Instruction, b: Instruction) -> bool:
    """Whether they are alike in all but their operands, targets, names and metadata."""
    return (
        (a.opcode, a.type, a.flags, a.predicate) == (b.opcode, b.type, b.flags, b.predicate)
        and (a.element_type, a.align, a.indices, a.site, a.detail)
        == (b.element_type, b.align, b.indices, b.site, b.detail)
        and (a.opcode == "phi" or (len(a.operands), len(a.targets)) == (len(b.operands), len(b.targets)))
    )


def adds_no_metadata(source: Instruction, target: Instruction, but: frozenset[str] = frozenset()) -> bool:
    """Whether the source has all the metadata that the target has, leaving aside the kinds in `but`."""
    return target.metadata is source.metadata or all(
        kind in INERT_METADATA or kind in but or source.metadata.get(kind) == node
        for kind, node in target.metadata.items()
    )


def require_same_interface(source: Function, target: Function) -> None:
    def interface(function: Function) -> tuple[object, ...]:
        arguments = [argument.attributes for argument in function.arguments]
        linkage = (function.name, function.keywords, function.convention, function.placement, function.suffix)
        return (
            function.module,
            function.signature,
            function.attributes,
            function.result_attributes,
            arguments,
            linkage,
            {kind: node for kind, node in function.metadata.items() if kind not in INERT_METADATA},
        )

    require(interface(source) == interface(target), "the function's signature or attributes changed")


def require_well_formed(cfg: CFG) -> None:
    """Every block is reached and terminated, every phi covers its edges, and every definition dominates its uses."""
    function = cfg.function
    require(len(cfg.order) == len(function.blocks), "a block cannot be reached")
    require(set(cfg.order) == set(function.blocks), "a branch leaves the function")
    require(not cfg.predecessors[function.entry], "a branch leads to the entry")
    for block in cfg.order:
        phis = block.phis
        edges = (
            Counter({source: source.successors.count(block) for source in cfg.predecessors[block]}) if phis else None
        )
        for index, instruction in enumerate(block.instructions):
            require(instruction.block is block, "an instruction stands in two blocks")
            require(instruction.is_terminator == (instruction is block.terminator), "a block is not terminated once")
            if instruction.opcode == "phi":
                require(index < len(phis) and Counter(instruction.targets) == edges, "a phi does not match its edges")
                agrees = all(
                    v is instruction.incoming(b) for v, b in zip(instruction.operands, instruction.targets, strict=True)
                )
                require(agrees, "a phi has two values for one predecessor")
            _require_operands_defined(cfg, instruction)


def _require_operands_defined(cfg: CFG, instruction: Instruction) -> None:
    for index, operand in enumerate(instruction.operands):
        if isinstance(operand, Instruction):
            use = instruction.targets[index].terminator if instruction.opcode == "phi" else instruction
            on_normal_edge = operand is use and instruction.opcode == "phi" and use.targets[0] is instruction.block
            available = operand in cfg.index and (on_normal_edge or cfg.is_available(operand, use))
            require(available, "a value is used where it is not defined")
        elif not isinstance(operand, Constant):
            require(isinstance(operand, Argument) and operand in cfg.function.arguments, "a foreign argument is used")


def require_kept(
    source: Instruction, target: Instruction, value: Callable[[Value], Value], block: Callable[[Block], Block]
) -> None:
    """`target` is `source` over the values and blocks that stand for its own."""
    require(same_operation(source, target) and adds_no_metadata(source, target), "an instruction changed")
    if source.opcode == "phi":
        arrivals = set(zip(target.targets, target.operands, strict=True))
        expected = zip(map(block, source.targets), map(value, source.operands), strict=True)
        require(arrivals.issuperset(expected), "a phi takes the wrong value")
    else:
        require(list(map(value, source.operands)) == target.operands, "an instruction has the wrong operand")
        require(list(map(block, source.targets)) == list(target.targets), "a branch has the wrong target")


def require_one_to_one(source: Function, target: Function, value_map: ValueMap) -> None:
    """The value map is one to one, and pairs the entries and the arguments."""
    require_same_interface(source, target)
    require(list(map(value_map.value, source.arguments)) == target.arguments, "the arguments do not correspond")
    require(value_map.block(source.entry) is target.entry, "the entries do not correspond")
    require(
        not any(isinstance(value, Constant) for value in value_map.values), "a constant is mapped to something else"
    )
    require(len(set(value_map.values.values())) == len(value_map.values), "two values share one copy")
    require(len(set(value_map.blocks.values())) == len(value_map.blocks), "two blocks share one copy")
    for block in labelled_blocks(source):
        namesakes = [other for other in target.blocks if other.name == block.name]
        require(namesakes == [value_map.block(block)], "a label whose address is taken has moved")


def labelled_blocks(function: Function) -> list[Block]:
    """Those that a `blockaddress` knows by their names."""
    taken = function.module.address_taken_labels
    return [block for block in function.blocks if (function.name, block.name) in taken]


def require_scopes_unused(function: Function, disturbed: Iterable[Instruction]) -> None:
    """An alias scope lasts from one run of its declaration to the next, so one copied or skipped must be unused."""
    scopes = declared_scopes(disturbed)
    in_use = scopes and any(mentions_scopes(instruction, scopes) for instruction in function.instructions())
    require(not in_use, "an alias scope would outlast its declaration")


def is_bare(instruction: Instruction) -> bool:
    """Whether a new instruction means what the table says, with no attribute or metadata to restrict it."""
    site = instruction.site
    has_attributes = site is not None and any(
        [site.result, site.function, site.bundles, site.convention, *site.arguments]
    )
    return not has_attributes and INERT_METADATA.issuperset(instruction.metadata)
