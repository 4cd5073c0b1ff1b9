"""Replaces a call, in a copy of a function, by the instructions that it is defined to be equal to."""

from collections.abc import Callable

from burnish.ir.attributes import NO_ATTRIBUTES, Attributes
from burnish.ir.builder import Builder
from burnish.ir.edit import remove, replace_uses, split_block
from burnish.ir.model import CallSite, Instruction
from burnish.ir.types import PTR, VOID, FunctionType, Type
from burnish.ir.values import TRUE, Symbol, Value
from burnish.semantics.value_attributes import NO_VALUE_ATTRIBUTES, value_attributes_of

NOUNDEF = Attributes.parse("noundef")
_NOT_CAPTURED = Attributes.parse("captures(none)")


class Expansion(Builder):
    """Builds before the call. `finish` then removes it."""

    def __init__(self, call: Instruction) -> None:
        super().__init__(call.block, call)
        assert call.site is not None
        self.original, self._site = call, call.site
        self._callee = self.function.module.functions[call.callee or ""]
        self._identities: list[Instruction] = []
        declared = [each.attributes for each in self._callee.arguments] + [NO_ATTRIBUTES] * len(call.arguments)
        #: Under their attributes.
        self.arguments = list(map(self.constrained, call.arguments, declared, call.site.arguments))

    def constrained(self, value: Value, *promises: Attributes) -> Value:
        """A `select` of one value keeps the attributes in its detail."""
        for attributes in (each for each in promises if value_attributes_of(each) is not NO_VALUE_ATTRIBUTES):
            value = self.insert(Instruction("select", value.type, [TRUE, value, value], detail=str(attributes)))
            self._identities.append(value)
        return value

    def undeclared(self, name: str, result: Type, *arguments: Value, attributes: str = "") -> Instruction:
        """A call of what the executor knows by its name. The module is never edited, so it has no declaration."""
        signature = FunctionType(result, tuple(each.type for each in arguments), False)
        passed = tuple(_NOT_CAPTURED if each.type is PTR else NO_ATTRIBUTES for each in arguments)
        site = CallSite(signature, passed, function=Attributes.parse(attributes))
        return self.insert(Instruction("call", result, [Symbol(PTR, name), *arguments], site=site))

    def only_if(self, condition: Value, build: Callable[[Builder], Instruction], otherwise: Value) -> Value:
        """Run what `build` makes only under the condition. It gives that one's result, if any, or else `otherwise`."""
        before = self.original.block
        after, guarded = split_block(self.original), self.function.add_block(after=before)
        before.terminator.operands, before.terminator.targets = [condition], [guarded, after]
        value = build(Builder(guarded))
        Builder(guarded).jump(after)
        if value.type is VOID:
            return otherwise
        return Builder(after).phi(value.type, [(value, guarded), (otherwise, before)])

    def finish(self, result: Value) -> None:
        """For a call whose result is not used, `result` may be the call itself."""
        if result is not self.original:
            result = self.constrained(result, self._callee.result_attributes, self._site.result)
            replace_uses(self.function, {self.original: result})
        remove([self.original])

    def abandon(self) -> None:
        """Keep the call. Nothing but `constrained` may have been built."""
        remove(self._identities)
