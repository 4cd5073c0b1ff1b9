"""A whole program, made ready for analysis: symbols resolved across its modules, and functions in SSA form."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from burnish.analysis.block_frequency import Frequencies
from burnish.analysis.pointers.objects import LIBRARY, LITERAL, AllocationSite, ObjectKind
from burnish.analysis.source_names import Names
from burnish.errors import InputError, Position
from burnish.inputs import Form
from burnish.ir.cfg import CFG
from burnish.ir.debuginfo import function_position, global_variable, position, source_variables
from burnish.ir.mem2reg import promote
from burnish.ir.model import Argument, Function, Instruction
from burnish.ir.module import Module, Variable
from burnish.ir.types import ArrayType
from burnish.ir.values import ConstInt, Symbol, Value
from burnish.profile.annotate import Mismatch, add_weights, find_record
from burnish.profile.format import Kind, Profile, Record
from burnish.profile.sites import LITERALS, OUTSIDE, Dereference, Sites, base_of, global_key, is_profiled

#: The IR to load: clang's front end alone, to which profiles are keyed. Any other form will do without a profile.
FRONT_END = Form(library_inlines=True)

_LIBRARY_VARIABLES = frozenset(["stdin", "stdout", "stderr", "environ", "__environ", "optarg", "optind", "opterr"])
_TEMPORARIES = ("tmp", "agg.tmp", "ref.tmp", "byval-temp", "coerce")
#: Several files may define these, all alike, so they are not interposable.
_ONE_DEFINITION_RULE = frozenset(["weak_odr", "linkonce_odr"])


@dataclass(frozen=True, eq=False)
class DereferenceSite:
    """A dereference, with its key in a profile and the source's spelling of its pointer."""

    dereference: Dereference
    key: str
    pointer: str


class Procedure:
    """A function that has a body. Making one promotes the function's local variables, in place."""

    def __init__(self, function: Function, names: Names, profile: Profile | None) -> None:
        self.function = function
        self._sites = sites = Sites(function)
        self.record = self.find_in(profile) if profile and is_profiled(function) else None
        if isinstance(self.record, Record):
            add_weights(sites, self.record)
        self._stack_keys = sites.stack_objects
        self._variables = source_variables(function)
        self.dereferences = [
            DereferenceSite(
                each, sites.key(each.instruction, each.operand), names.pointer(base_of(each.pointer), self._variables)
            )
            for each in sites.dereferences
        ]
        #: The variable to which each value is assigned.
        self.assignments = {
            access.operands[0]: self._variables[slot].name
            for slot, accesses in sites.slots.items()
            for access in accesses
            if access.opcode == "store" and slot in self._variables
        }
        self._heap: dict[Instruction, AllocationSite] = {}
        self.cfg = CFG(function)
        #: What each load in a loop reads from memory, as the source spells it.
        self.spellings = {
            item: names.pointer(item, self._variables)
            for block in self.cfg.loop_of
            for item in block.instructions
            if item.opcode == "load" and item.operands[0] not in sites.slots
        }
        promote(self.cfg, sites.slots)

    def find_in(self, profile: Profile) -> Record | Mismatch:
        return find_record(profile, self._sites)

    @cached_property
    def frequencies(self) -> Frequencies:
        return Frequencies(self.cfg)

    def observed_callees(self, call: Instruction) -> Counter[str]:
        return self.record.at(Kind.CALLEE, self._sites.key(call, 0)) if isinstance(self.record, Record) else Counter()

    def stack_origin(self, local: Argument | Instruction) -> AllocationSite:
        module = self.function.module
        variable = self._variables.get(local)
        if isinstance(local, Argument):
            type, is_repeated = module.parse_type(local.attributes["byval"]), False
        else:
            assert local.element_type is not None
            count = local.operands[0] if local.operands else None
            is_repeated = local.block is not self.function.entry or not isinstance(count, ConstInt | None)
            type = ArrayType(count.value, local.element_type) if isinstance(count, ConstInt) else local.element_type
        return AllocationSite(
            ObjectKind.STACK,
            self._stack_keys.get(local, f"stack:{self.function.name}:{local!r}"),
            variable.name if variable else f"{local!r} in {self.function.name}",
            None if is_repeated else module.layout.size(type),
            type,
            variable.position if variable else function_position(self.function),
            self.function,
            type_node=variable.type_node if variable else "",
            module=module,
            is_repeated=is_repeated,
            is_temporary=variable is None and local.name.startswith(_TEMPORARIES),
        )

    def heap_origin(self, call: Instruction) -> AllocationSite:
        if call not in self._heap:
            where = position(call)
            name = f"{call.callee or 'allocation'} at {short_position(where)}"
            self._heap[call] = AllocationSite(
                ObjectKind.HEAP, self._sites.heap_key(call), name, position=where, function=self.function
            )
        return self._heap[call]


def short_position(where: Position) -> str:
    return str(Position(os.path.basename(where.file), where.line))  # noqa: PTH119


class WholeProgram:
    """It takes the modules over: their functions are edited."""

    def __init__(self, modules: Sequence[Module], profile: Profile | None = None) -> None:
        self.modules = modules
        self.names = {module: Names(module) for module in modules}
        self._public: dict[str, Function | Variable] = {}
        self._origins: dict[Function | Variable, AllocationSite] = {}
        for module in modules:
            items: list[Function | Variable] = [*module.variables.values(), *module.functions.values()]
            for item in items:
                if not item.is_local and not item.name.startswith("llvm."):
                    self._publish(item)
        self.procedures = {
            function: Procedure(function, self.names[module], profile)
            for module in modules
            for function in module.definitions()
            if _strength(function) and self.resolve(module, function.name) is function
        }

    def _publish(self, item: Function | Variable) -> None:
        known = self._public.setdefault(item.name, item)
        if _strength(item) == _strength(known) == _STRONG and known is not item:
            cause = f"'{item.name}' is also defined in {known.module.source_filename}; name the files of one program"
            raise InputError(cause, Position(item.module.source_filename))
        if _strength(item) > _strength(known):
            self._public[item.name] = item

    @property
    def main(self) -> Function | None:
        found = self._public.get("main")
        return found if isinstance(found, Function) and found.is_definition else None

    @cached_property
    def has_own_allocator(self) -> bool:
        """Whether it defines `malloc` or its kin, which the C library then calls too."""
        return any(_strength(self._public[name]) for name in _ALLOCATORS if name in self._public)

    @property
    def mismatches(self) -> list[Mismatch]:
        """The functions that the profile does not fit."""
        return [each.record for each in self.procedures.values() if isinstance(each.record, Mismatch)]

    @property
    def public(self) -> list[Function | Variable]:
        """The definitions that code elsewhere can name."""
        return [item for item in self._public.values() if _strength(item)]

    def resolve(self, module: Module, name: str) -> Function | Variable:
        """What the linker makes of a name in a module. An alias of a whole object is that object."""
        item = module.functions.get(name) or module.variables[name]
        item = item if item.is_local else self._public.get(name, item)
        if isinstance(item, Variable) and " alias " in item.text[:80] and item.definition.kind == "alias":
            target = item.definition.initializer
            return self.resolve(item.module, target.name) if isinstance(target, Symbol) else item
        return item

    def origin(self, item: Function | Variable) -> AllocationSite:
        if item not in self._origins:
            if isinstance(item, Function):
                self._origins[item] = AllocationSite(
                    ObjectKind.FUNCTION, f"function:{item.name}", item.name, function=item
                )
            else:
                self._origins[item] = _variable_origin(item)
        return self._origins[item]

    def symbol_origin(self, module: Module, symbol: Value) -> AllocationSite:
        assert isinstance(symbol, Symbol)
        return self.origin(self.resolve(module, symbol.name))


_STRONG = 2
_ALLOCATORS = ("malloc", "calloc", "realloc", "free", "aligned_alloc", "memalign", "posix_memalign")


def _strength(item: Function | Variable) -> int:
    """0 for a declaration, and 1 for a definition that another may replace."""
    if isinstance(item, Function):
        is_defined, keywords = item.is_definition and "available_externally" not in item.keywords, item.keywords
    else:
        keywords = tuple(item.text.split(" ", 1)[:1])
        is_defined = keywords[0] not in ("external", "extern_weak", "available_externally")
    if not is_defined:
        return 0
    return 1 if item.is_interposable or not _ONE_DEFINITION_RULE.isdisjoint(keywords) else _STRONG


def _variable_origin(variable: Variable) -> AllocationSite:
    if not _strength(variable):
        is_librarys = variable.name in _LIBRARY_VARIABLES
        return LIBRARY if is_librarys else AllocationSite(ObjectKind.GLOBAL, OUTSIDE, variable.name, variable=variable)
    key = global_key(variable)
    if key == LITERALS:
        return LITERAL
    definition, source = variable.definition, global_variable(variable)
    is_data = definition.kind in ("global", "constant")
    return AllocationSite(
        ObjectKind.CONSTANT if definition.kind == "constant" else ObjectKind.GLOBAL,
        key,
        source.name if source and source.name else variable.name,
        variable.module.layout.size(definition.value_type) if is_data else None,
        definition.value_type,
        source.position if source else None,
        variable=variable,
        type_node=source.type_node if source else "",
        module=variable.module,
        is_repeated=any(word.startswith("thread_local") for word in definition.keywords),
    )
