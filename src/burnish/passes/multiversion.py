"""Function multiversioning: a changed function becomes a twin of clang's own, which calls it only where it gains.

    void f(int n, ...) { if (n >= 24 && has_avx2) return f.avx2(n, ...); /* clang's own code */ }

Small sizes then pay one comparison, and not the new code's prologue, and a build without `-march` gets wide vectors.
The test can change how LLVM allocates the registers of a deep nest, so there clang's own code moves to `f.small`.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce

from burnish.checker.dispatch import (
    AVX2,
    FEATURES,
    HAS_AVX2,
    Dispatch,
    calls_alike_with_avx2,
    features_of,
    fixed_slots,
    may_have_twin,
    require_hand_over,
)
from burnish.checker.witness import Step, check
from burnish.ir.builder import Builder
from burnish.ir.cfg import CFG
from burnish.ir.edit import remove
from burnish.ir.model import Block, CallSite, Function, Instruction
from burnish.ir.parser import parse_function, parse_module
from burnish.ir.printer import print_function
from burnish.ir.types import I1, I64, PTR, VOID
from burnish.ir.values import Symbol, Value
from burnish.pass_manager import ArgumentBound, Benefit
from burnish.semantics.operations import intrinsic_name
from burnish.toolchain.reoptimise import RUNTIME_FOLDER

_COMDAT = re.compile(r" ?\bcomdat\b(?:\([^)]*\))?")
#: Only a short call would notice a jump.
_FALLS_THROUGH = '!{!"branch_weights", i32 1, i32 4}'
#: A call of a function with a nest so deep is long enough not to notice one.
_DEEP = 3
_DETECT = "burnish.detect_avx2"
_CONSTRUCTORS = "llvm.global_ctors"
#: The first that the C library leaves to programs.
_PRIORITY = 101
#: What the constructor takes from a function of the user's. Other features may be missing from the processor.
_MITIGATIONS = ("fn_ret_thunk_extern", "speculative_load_hardening", '"zero-call-used-regs"')
_MITIGATING_FEATURES = ("+harden-sls", "+lvi-", "+seses")


def may_differ_with_avx2(function: Function) -> bool:
    """All the function gets the new instructions. With them `round` becomes a sum, which obeys the rounding mode."""
    return any(intrinsic_name(item) == "round" for item in function.instructions())


@dataclass(frozen=True)
class Twin:
    function: Function
    benefit: Benefit

    @staticmethod
    def of(changed: Function, clangs: Function, benefit: Benefit) -> "Twin | None":
        """None if the changed function should simply take the place of clang's."""
        fits = (changed.signature, changed.convention) == (clangs.signature, clangs.convention)
        if benefit.is_unconditional or not fits or not may_have_twin(changed) or not may_have_twin(clangs):
            return None
        twin = _private_copy(changed, "avx2" if benefit.needs_avx2 else "large")
        if benefit.needs_avx2:
            twin.attributes |= {FEATURES: f'"{",".join(sorted({*features_of(changed), AVX2}))}"'}
        return None if twin.name in clangs.module.functions else Twin(twin, benefit)

    def objection(self, optimised: Function, inlinable: Iterable[Function]) -> str | None:
        """Inlining may have brought new calls and new arithmetic into the twin."""
        if self.benefit.needs_avx2 and not calls_alike_with_avx2(optimised):
            return "with AVX2 it would make its calls differently"
        if self.benefit.needs_avx2 and any(map(may_differ_with_avx2, inlinable)):
            return "with AVX2 a function that it inlines might give other bits"
        return None

    def call_from(self, clangs: Function) -> None:
        """Put the test in front of clang's function, in whose module the twin now is."""
        module = clangs.module
        if any(loop.depth >= _DEEP for loop in CFG.of(clangs).loops):
            clangs = _moved_aside(clangs)
        target, value_map = clangs.copy()
        target.attributes = target.attributes.without("memory")
        own, slots = target.entry, fixed_slots(target)
        remove(slots)
        entry, handing = target.add_block("dispatch"), target.add_block("twin")
        target.blocks.remove(entry)
        target.blocks.insert(0, entry)
        for slot in slots:
            entry.append(slot)
        builder = _at_first_line(entry)
        if first := self._first_bound():
            rest = target.add_block("dispatch.rest")
            self._choose(builder, builder.freeze(_all_hold(builder, [first])), rest, own)
            builder = _at_first_line(rest)
        self._choose(builder, self._test(builder), handing, own)
        _hand_over(handing, self.function)
        check(clangs, [Step(target, Dispatch(value_map, module.functions[self.function.name]))])
        module.replace(target)
        if self.benefit.needs_avx2 and _DETECT not in module.functions:
            _add_detection(clangs)

    def _first_bound(self) -> ArgumentBound | None:
        """Of several that must all hold, the one that a short call is likeliest to fail. It then pays for no other."""
        bounds = self.benefit.sizes[0] if len(self.benefit.sizes) == 1 else ()
        has_several = len(bounds) + self.benefit.needs_avx2 > 1
        return max(bounds, key=lambda each: each.least) if has_several else None

    def _choose(self, builder: Builder, test: Value, onward: Block, own: Block) -> None:
        branch = builder.branch(test, onward, own)
        if all(self.benefit.sizes):
            branch.metadata = {**branch.metadata, "prof": builder.function.module.metadata.add(_FALLS_THROUGH)}

    def _test(self, builder: Builder) -> Value:
        tests: list[Value] = []
        if all(self.benefit.sizes):
            tests.append(builder.freeze(_joined(builder, "or", [_all_hold(builder, e) for e in self.benefit.sizes])))
        if self.benefit.needs_avx2:
            tests.append(builder.load(I1, Symbol(PTR, HAS_AVX2)))
        return builder.freeze(_joined(builder, "and", tests))


def _private_copy(function: Function, suffix: str) -> Function:
    copy, _ = function.copy()
    copy.name, copy.keywords, copy.suffix = f"{function.name}.{suffix}", ("internal",), _COMDAT.sub("", function.suffix)
    copy.metadata = {kind: node for kind, node in function.metadata.items() if kind in ("dbg", "prof")}
    copy.attributes |= {"noinline": ""}
    return copy


def _moved_aside(clangs: Function) -> Function:
    """Give its body to a new function, and return what then only calls that one."""
    module, small = clangs.module, _private_copy(clangs, "small")
    if small.name in module.functions:
        return clangs
    # Only the body's own text has the order of each value's uses, on which code generation depends.
    header, body = print_function(small).partition("\n")[0], print_function(clangs).partition("\n")[2]
    module.replace(parse_function(module, f"{header}\n{body}"))
    caller = replace(clangs, metadata=_with_own_subprogram(clangs), text=None, _blocks=[])
    _hand_over(caller.add_block(), small)
    require_hand_over(caller.entry, module.functions[small.name])
    return caller


def _with_own_subprogram(function: Function) -> dict[str, str]:
    """Two functions may not share one, and a debugger would step over a function that has none."""
    metadata, table = dict(function.metadata), function.module.metadata
    if scope := metadata.get("dbg"):
        fields = (f"{name}: {text}" for name, text in table[scope].fields.items() if name != "retainedNodes")
        metadata["dbg"] = table.add(f"distinct !DISubprogram({', '.join(fields)})")
    return metadata


def _hand_over(block: Block, callee: Function) -> None:
    builder, caller = _at_first_line(block), block.function
    attributes = tuple(each.attributes for each in caller.arguments)
    site = CallSite(caller.signature, attributes, caller.result_attributes, convention=caller.convention)
    operands: list[Value] = [callee.symbol, *caller.arguments]
    call = builder.insert(Instruction("call", caller.result_type, operands, flags=frozenset(["tail"]), site=site))
    builder.ret(*([] if call.type is VOID else [call]))


def _at_first_line(block: Block) -> Builder:
    """If a function starts without a location, LLVM may write a line table that names no file, which `as` refuses."""
    builder, metadata = Builder(block), block.function.module.metadata
    if scope := block.function.metadata.get("dbg"):
        builder.location = metadata.add(f"!DILocation(line: {metadata[scope].number('scopeLine')}, scope: {scope})")
    return builder


def _all_hold(builder: Builder, bounds: Sequence[ArgumentBound]) -> Value:
    tests: list[Value] = []
    for bound in bounds:
        terms: list[Value] = []
        for index, factor in bound.factors:
            term: Value = builder.function.arguments[index]
            term = term if term.type is I64 else builder.cast("sext", term, I64)
            terms.append(term if factor == 1 else builder.binary("mul", term, factor))
        tests.append(builder.icmp("sge", _joined(builder, "add", terms), bound.least))
    return _joined(builder, "and", tests)


def _joined(builder: Builder, opcode: str, tests: Sequence[Value]) -> Value:
    return reduce(partial(builder.binary, opcode), tests)


def _add_detection(like: Function) -> None:
    module, runtime = like.module, parse_module((RUNTIME_FOLDER / "avx2.ll").read_text())
    module.add_variable(HAS_AVX2, runtime.variables[HAS_AVX2].text)
    detect, _ = runtime.functions[_DETECT].copy()
    detect.attributes |= {name: text for name, text in like.attributes.items() if name in _MITIGATIONS}
    if features := sorted(each for each in features_of(like) if each.startswith(_MITIGATING_FEATURES)):
        detect.attributes |= {FEATURES: f'"{",".join(features)}"'}
    module.replace(replace(detect, module=module))
    others = module.variables.pop(_CONSTRUCTORS, None)
    rows = re.findall(r"\{ i32, ptr, ptr \} \{[^}]*\}", others.text) if others else []
    rows.append(f"{{ i32, ptr, ptr }} {{ i32 {_PRIORITY}, ptr @{_DETECT}, ptr null }}")
    module.add_variable(_CONSTRUCTORS, f"appending global [{len(rows)} x {{ i32, ptr, ptr }}] [{', '.join(rows)}]")
