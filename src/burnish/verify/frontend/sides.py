"""One side of a comparison: a file of IR, or C files that are linked into one module."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

from burnish.ir.cfg import CFG
from burnish.ir.fingerprint import renamed
from burnish.ir.graph import reachable
from burnish.ir.model import Function
from burnish.ir.module import Module
from burnish.semantics.libcalls import LIBRARY_FUNCTIONS
from burnish.verify.frontend.c.compiled import Compiled, with_declarations
from burnish.verify.frontend.c.hazards import Hazard
from burnish.verify.frontend.c.lowering import STRICT, Reading, VariableTable, lowered
from burnish.verify.frontend.c.preconditions import preconditions_of
from burnish.verify.frontend.interface import Interface

_HEADER = re.compile(r"^define .*\n", re.MULTILINE)
_HARMLESS_INTRINSICS = ("llvm.assume", "llvm.lifetime.", "llvm.ubsantrap")


@lru_cache(maxsize=16)
def lowered_c(text: str, table: VariableTable, reading: Reading) -> Module:
    """So that a local worker inherits the bodies that were lowered to find their hazards."""
    return lowered(text, table, reading)


class Origin(NamedTuple):
    """The file that defines a function, and its name there."""

    file: Compiled
    name: str

    @property
    def c_name(self) -> str:
        return self.file.c_names[self.name]


class Side:
    def __init__(self, given: str | Sequence[Compiled]) -> None:
        """Of the text of a module, or of C files."""
        self.files = () if isinstance(given, str) else given
        self._origins: dict[str, Origin] = {}
        self._first_names: dict[str, str] = {}
        self._hazards: dict[str, list[Hazard]] = {}
        self.set_text(given if isinstance(given, str) else with_declarations(self._linked()))

    def __reduce__(self) -> tuple[object, ...]:
        assert not self.files, "only IR is sent between processes"
        return Side, (self.text,)

    def _linked(self) -> str:
        """A static name that an earlier file has too, or that any exports, gets the number of its file."""
        globals = [Interface(file.module).globals for file in self.files]
        taken, texts = {name for each in globals for name in each if not each[name].is_local}, []
        for number, (file, own) in enumerate(zip(self.files, globals, strict=True)):
            names = {name: f"{name} ({number})" for name in own.keys() & taken if own[name].is_local}
            taken |= own.keys()
            self._origins |= {names.get(name, name): Origin(file, name) for name in file.c_names}
            self._first_names |= {new: old for old, new in names.items()}
            texts.append(renamed(file.ir, names))
        if len(texts) == 1:
            return texts[0]
        from burnish.toolchain.llvm import link

        return link(texts)

    def set_text(self, text: str) -> None:
        origins = self.origins = dict(self._origins)
        table = VariableTable(
            origins.keys(),
            lambda name: origins[name].file.variables(origins[name].name),
            lambda name: origins[name].file.marks(origins[name].name, self._all_hazards(name)),
        )
        self.text, self.table = text, table if self.files else None
        self.interface = Interface(lowered_c(text, table, STRICT) if self.files else lowered(text, None))

    def rename(self, names: dict[str, str]) -> None:
        """This keeps the module's meaning, however the names were chosen."""
        if not names:
            return
        before = self.interface
        self._origins = {names.get(name, name): origin for name, origin in self._origins.items()}
        self._first_names |= {new: self._first_names.get(old, old) for old, new in names.items()}
        self.set_text(renamed(self.text, names))
        assert before.roots.keys().isdisjoint(names) and before.defined.keys() >= names.keys()
        assert len(self.interface.globals) == len(before.globals)

    def seal(self) -> None:
        """Put the digest of each function's tokens in its text, as a comment that `fingerprint` keeps."""
        if not self.files:
            return
        origins = (self.origins.get(function.name) for function in self.interface.module.definitions())
        comments = (f";{origin.file.digest(origin.name)}\n" if origin else "" for origin in origins)
        self.set_text(_HEADER.sub(lambda header: header[0] + next(comments), self.text))

    def as_ir(self, reading: Reading) -> str:
        """The lowered module, printed."""
        from burnish.toolchain.llvm import canonicalise

        module = lowered(self.text, self.table, reading)
        for function in module.definitions():
            function.edit()
        return canonicalise(str(module))

    def preconditions(self, name: str) -> list[str]:
        if not (origin := self.origins.get(name)):
            return []
        return [each.condition for each in preconditions_of(origin.file.syntax, origin.c_name)]

    @cached_property
    def _constants(self) -> frozenset[str]:
        """By their names in C. Clang numbers the `static` variables of one function that share a name."""
        constant, written = set[str](), set[str]()
        for name, variable in self.interface.module.variables.items():
            own = re.sub(r"\.\d+$", "", self._first_names.get(name, name))
            (constant if variable.definition.kind == "constant" else written).add(own)
        return frozenset(constant - written)

    def hazards(self, *names: str) -> set[Hazard]:
        """Those that the other side must have too."""
        return {hazard for name in names for hazard in self._all_hazards(name) if hazard.reason}

    def kernel_hazards(self, *names: str) -> set[Hazard]:
        """The others, which only a proof by the kernel compares."""
        return {each for name in names for each in self._all_hazards(name) if not each.reason and not each.is_fact}

    def hazards_within(self, name: str) -> set[Hazard]:
        """Its own, and those of all that it leads to."""
        return self.hazards(*sorted(reachable([name], self.interface.uses.__getitem__)))

    def _all_hazards(self, name: str) -> list[Hazard]:
        function, origin = self.interface.module.functions.get(name), self.origins.get(name)
        if name not in self._hazards and function and function.is_definition:
            own = origin.file.hazards(origin.name, function, self._constants) if origin else []
            self._hazards[name] = [*self._self_calls(function), *own]
        return self._hazards.get(name, [])

    def _self_calls(self, function: Function) -> Iterator[Hazard]:
        """Compilers implement intrinsics, loops and other library functions by calls of the C library."""
        if function.is_local or function.name not in LIBRARY_FUNCTIONS:
            return
        for name in reachable([function.name], self.interface.uses.__getitem__):
            is_intrinsic = name.startswith("llvm.") and not name.startswith(_HARMLESS_INTRINSICS)
            is_library = name in LIBRARY_FUNCTIONS and name != function.name
            body = self.interface.defined.get(name)
            parts = [f"the call of {name}"] if is_intrinsic or is_library else []
            parts += ["a loop"] if isinstance(body, Function) and CFG.of(body).retreating_edges else []
            for reason in (f"a compiler may turn {part} into a call of {function.name} itself" for part in parts):
                yield Hazard(reason, reason)
