"""The rule of closed forms: a loop on the bits of one word, or the tree unrolled from one, becomes other straight code.

The checker runs both on every value of the word at once, as BDDs, until the loop has ended for all.
The new code reads the word through one `freeze`, which is a choice that the source could have made at each use.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from burnish.checker.side_conditions import is_bare, require_kept, require_one_to_one, require_well_formed
from burnish.checker.straightline.lifting import view_of
from burnish.checker.straightline.loops import Lifted, lift_loop, lift_tree
from burnish.checker.witness import Rejected, Witness, require
from burnish.errors import Unsupported
from burnish.ir.cfg import CFG
from burnish.ir.model import Block, Function, Instruction, ValueMap
from burnish.ir.types import IntType
from burnish.ir.values import ConstInt, Value
from burnish.semantics.bdd import BddAlgebra
from burnish.semantics.expressions import Evaluation, Expr, build, literal
from burnish.semantics.table import TRAPPING, Lane

_WORK = 200_000


@dataclass(frozen=True)
class ClosedForm(Witness):
    rule = "closed form"

    value_map: ValueMap
    #: In the source: the loop's header, which now holds the new code; or the tree's root, before which that stands.
    anchor: Block | Instruction
    #: For each result of the source, the target's value.
    results: Mapping[Instruction, Value]

    def check(self, source: Function, target: Function) -> None:
        require_one_to_one(source, target, self.value_map)
        require_well_formed(CFG(target))
        try:
            lifted, gone = self._lift(CFG(source))
            require(list(self.results) == lifted.results, "a result has no closed form")
            added = self._require_rest_kept(source, gone)
            _require_equal(lifted, self._formulas(lifted, added, gone))
        except Unsupported as error:
            raise Rejected(f"it involves {error}") from None

    def _lift(self, cfg: CFG) -> tuple[Lifted, Mapping[Block, None]]:
        if isinstance(self.anchor, Instruction):
            require(self.anchor in cfg.index, "there is no such instruction")
            return lift_tree(cfg, self.anchor), {}
        loop = cfg.loop_of.get(self.anchor)
        if loop is None or loop.header is not self.anchor:
            raise Rejected("there is no such loop")
        return lift_loop(cfg, loop), loop.blocks

    @property
    def _home(self) -> Block:
        return self.value_map.block(self.anchor if isinstance(self.anchor, Block) else self.anchor.block)

    def _require_rest_kept(self, source: Function, gone: Mapping[Block, None]) -> list[Instruction]:
        """The new instructions, which are all that differs, besides the uses of the results."""
        replaced = {old: new for old, new in self.results.items() if old.block in gone or old is self.anchor}

        def value(old: Value) -> Value:
            return replaced[old] if isinstance(old, Instruction) and old in replaced else self.value_map.value(old)

        def block(old: Block) -> Block:
            return self._home if old in gone else self.value_map.block(old)

        kept = {
            item: self.value_map.instruction(item)
            for each in source.blocks
            if each not in gone
            for item in each.instructions
        }
        copies = set(kept.values())
        for each in (each for each in source.blocks if each not in gone):
            present = [item for item in block(each).instructions if item in copies or block(each) is not self._home]
            require(
                [kept[item] for item in each.instructions] == present, "an instruction is missing, new or out of order"
            )
        for item, copy in kept.items():
            expected = item.copy()
            if item in self.results and item not in replaced:
                pairs = zip(item.operands, item.targets, strict=True)
                expected.operands = [self.results[item] if source in gone else old for old, source in pairs]
            require_kept(expected, copy, value, block)
        return [item for item in self._home.instructions if item not in copies]

    def _formulas(self, lifted: Lifted, added: list[Instruction], gone: Mapping[Block, None]) -> list[Expr]:
        """The target's value for each output of the loop."""
        read: dict[Value, Expr] = {}
        totals = {self.results[result]: lifted.offsets[result] for result in lifted.results if result in lifted.offsets}

        def formula(value: Value) -> Expr:
            require(isinstance(value, ConstInt) or value in read, "the closed form reads something besides the word")
            return literal(value.value, value.type.bits) if isinstance(value, ConstInt) else read[value]

        for item in added[:-1] if gone else added:
            view = view_of(item)
            require(is_bare(item), "new code carries attributes or metadata")
            if item.opcode == "freeze":
                require(
                    not read and item.operands[0] is self.value_map.value(lifted.word), "the word is not frozen once"
                )
                read[item] = lifted.loop.word
            elif item in totals:
                offset = totals[item]
                is_start = (item.opcode, item.flags, item.operands[1:]) == (
                    offset.opcode,
                    frozenset(),
                    [self.value_map.value(offset.start)],
                )
                require(is_start, "a total is not combined with its start")
            elif view and view.name not in TRAPPING and isinstance(item.type, IntType):
                read[item] = build(view.name, *map(formula, view.operands), bits=item.type.bits, flags=view.flags)
            else:
                raise Rejected("new code may have an effect")
        values = []
        for result, new in self.results.items():
            require(
                result not in lifted.offsets or (new in added and totals[new] == lifted.offsets[result]),
                "a total is lost",
            )
            values.append(new.operands[0] if result in lifted.offsets and isinstance(new, Instruction) else new)
        if gone:
            branch = added[-1]
            is_onward = branch.opcode == "br" and list(branch.targets) == list(map(self.value_map.block, lifted.exits))
            require(is_onward and is_bare(branch), "the closed form leads elsewhere")
            values += branch.operands
        return list(map(formula, values))


def _require_equal(lifted: Lifted, formulas: list[Expr]) -> None:
    try:
        _compare(lifted, formulas, high_first=True)
    except Unsupported:
        _compare(lifted, formulas, high_first=False)


def _compare(lifted: Lifted, formulas: list[Expr], high_first: bool) -> None:
    alg = BddAlgebra(_WORK)
    word = alg.input(lifted.loop.word.bits, high_first)
    run = lifted.loop.run(alg, word)
    require(run.is_unfinished == alg.false, "the loop may take more iterations than the word has bits")
    new = Evaluation(alg, {lifted.loop.word: Lane(word, alg.false)})
    for outcome, formula in zip(run.outcomes, formulas, strict=True):
        lane = new.of(formula)
        is_wrong = alg.any(lane.poison, alg.ne(lane.value, outcome.value))
        require(alg.all(outcome.matters, is_wrong) == alg.false, "the closed form is wrong for some word")
