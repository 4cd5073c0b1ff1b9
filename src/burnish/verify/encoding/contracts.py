"""What functions and calls promise about their conduct, as opposed to their values: read statically from attributes."""

from dataclasses import dataclass, replace

from burnish.ir.attributes import NO_ATTRIBUTES, Attributes
from burnish.ir.model import Function, Instruction
from burnish.ir.types import PointerType
from burnish.semantics.effects import memory_permissions
from burnish.semantics.table import lane_types
from burnish.verify.encoding.pointers import UNSURE

#: The ways in which a pointer can be captured, and those that each word of `captures(...)` allows.
_COMPONENTS = {
    "none": (),
    "address_is_null": ("address_is_null",),
    "address": ("address_is_null", "address"),
    "read_provenance": ("read_provenance",),
    "provenance": ("read_provenance", "provenance"),
}
ADDRESS = frozenset(_COMPONENTS["address"])
PROVENANCE = frozenset(_COMPONENTS["provenance"])
WHOLE = ADDRESS | PROVENANCE

#: Each says that a function refrains from something.
_RESTRAINTS = ("nounwind", "willreturn", "nofree", "nosync", "nocallback", "norecurse", "speculatable")
_PARAMETER_CLAIMS = ("noalias", "nofree", "returned", "initializes", "writable", "dead_on_return", "dead_on_unwind")
_CONVENTIONS = ("zeroext", "signext", "inreg", "byval", "byref", "sret", "inalloca", "preallocated", "nest")
_TRACKED = ("readonly", "readnone", "writeonly", "noalias", "captures", "nofree", "initializes", "dead_on_return")


@dataclass(frozen=True)
class ParameterContract:
    reads: bool
    writes: bool
    #: What may be captured other than through the result, and what through the result.
    captures: frozenset[str]
    returns: frozenset[str]
    claims: frozenset[tuple[str, str]]
    convention: tuple[tuple[str, str], ...]

    @staticmethod
    def of(*layers: Attributes) -> "ParameterContract":
        attributes, captures, returns = NO_ATTRIBUTES, WHOLE, WHOLE
        for layer in layers:
            attributes |= layer
            elsewhere, _, result = layer.get("captures", "address, provenance").partition("ret:")
            captures &= _components(elsewhere)
            returns &= _components(result or elsewhere)
        return ParameterContract(
            reads="readnone" not in attributes and "writeonly" not in attributes,
            writes="readnone" not in attributes and "readonly" not in attributes,
            captures=captures,
            returns=returns,
            claims=frozenset((name, attributes[name]) for name in _PARAMETER_CLAIMS if name in attributes),
            convention=tuple((name, attributes[name]) for name in _CONVENTIONS if name in attributes),
        )

    def __or__(self, other: "ParameterContract") -> "ParameterContract":
        """What either allows."""
        reads, writes = self.reads or other.reads, self.writes or other.writes
        captures, returns = self.captures | other.captures, self.returns | other.returns
        return ParameterContract(reads, writes, captures, returns, self.claims & other.claims, self.convention)

    def claim(self, name: str) -> str | None:
        return dict(self.claims).get(name)

    def beyond(self, other: "ParameterContract") -> str | None:
        """Something that this promises and `other` does not."""
        if self.convention != other.convention:
            return "another way of passing"
        if other.reads > self.reads or other.writes > self.writes:
            return "readonly" if self.reads else "writeonly" if self.writes else "readnone"
        if not (other.captures <= self.captures and other.returns <= self.returns):
            return "captures"
        return min(self.claims - other.claims, default=(None,))[0]


def _components(text: str) -> frozenset[str]:
    return frozenset(part for word in text.replace(",", " ").split() for part in _COMPONENTS[word])


@dataclass(frozen=True)
class Contract:
    #: The kinds of memory, as `memory(...)` names them.
    reads: frozenset[str]
    writes: frozenset[str]
    restraints: frozenset[str]
    parameters: tuple[ParameterContract, ...]
    result: ParameterContract
    convention: str

    @staticmethod
    def of_function(function: Function) -> "Contract":
        parameters = tuple(ParameterContract.of(argument.attributes) for argument in function.arguments)
        return _contract([function.attributes], parameters, [function.result_attributes], function.convention)

    @staticmethod
    def of_call(call: Instruction, callee: Function | None = None) -> "Contract":
        """`callee` stands in for the one that an indirect call turns out to have."""
        site = call.site
        assert site is not None
        callee = call.block.function.module.functions.get(call.callee or "", callee)
        declared = [argument.attributes for argument in callee.arguments] if callee else []
        parameters = tuple(ParameterContract.of(own, *declared[at : at + 1]) for at, own in enumerate(site.arguments))
        attributes = [site.function, callee.attributes if callee else NO_ATTRIBUTES]
        result = [site.result, callee.result_attributes if callee else NO_ATTRIBUTES]
        return _contract(attributes, parameters, result, site.convention)

    def __or__(self, other: "Contract") -> "Contract":
        """What either allows."""
        shared = tuple(mine | theirs for mine, theirs in zip(self.parameters, other.parameters, strict=False))
        return replace(
            self,
            reads=self.reads | other.reads,
            writes=self.writes | other.writes,
            restraints=self.restraints & other.restraints,
            parameters=shared + self.parameters[len(shared) :],
        )

    def unrestricted(self) -> "Contract":
        """The same way of calling, with no promise."""
        result, *parameters = (
            replace(ParameterContract.of(), convention=each.convention) for each in (self.result, *self.parameters)
        )
        return replace(_contract([NO_ATTRIBUTES], tuple(parameters), [], self.convention), result=result)

    def beyond(self, other: "Contract") -> str | None:
        """Something that this promises and `other` does not."""
        if self.convention != other.convention:
            return "another calling convention"
        if not (other.reads <= self.reads and other.writes <= self.writes):
            return "memory"
        pairs = zip((self.result, *self.parameters), (other.result, *other.parameters), strict=False)
        added = (mine.beyond(theirs) for mine, theirs in pairs)
        return min(self.restraints - other.restraints, default=None) or next(filter(None, added), None)


def _contract(
    layers: list[Attributes], parameters: tuple[ParameterContract, ...], result: list[Attributes], convention: str
) -> Contract:
    permissions = [memory_permissions(layer.get("memory")) for layer in layers]

    def places(access: str) -> frozenset[str]:
        return frozenset(place for place in permissions[0] if all(access in each[place] for each in permissions))

    restraints = {name for name in _RESTRAINTS if any(name in layer for layer in layers)}
    # To free or to synchronise counts as a write.
    restraints |= set() if places("write") else {"nofree", "nosync"}
    return Contract(
        places("read"), places("write"), frozenset(restraints), parameters, ParameterContract.of(*result), convention
    )


def parameter_tags(source: Function, target: Function) -> dict[int, int]:
    """A tag for each pointer parameter of which either side promises how it is used."""
    tags = {}
    by_origin = any("memory" in function.attributes for function in (source, target))
    for index, pair in enumerate(zip(source.arguments, target.arguments, strict=True)):
        restricted = by_origin or any(name in parameter.attributes for parameter in pair for name in _TRACKED)
        if restricted and isinstance(pair[0].type, PointerType):
            tags[index] = min(index + 1, UNSURE)
        elif restricted and any(isinstance(type, PointerType) for type in lane_types(pair[0].type)):
            tags[index] = UNSURE
    return tags
