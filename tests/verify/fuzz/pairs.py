"""Pairs of IR functions for the fuzzer. Most are near misses: a right transformation, and then one small mutation."""

import re
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from random import Random

import llvmlite.binding as llvm

from burnish.toolchain.llvm import parse, target_machine
from burnish.verify.verdict import Assumptions
from tests.verify.fuzz import exhaustive
from tests.verify.fuzz.ir_generator import FEATURES, generate
from tests.verify.fuzz.ir_mutations import ARBITRARY, RIGHT, Text

_PASSES = (
    *("instruction_combine", "instruction_combine", "simplify_cfg", "sroa", "new_gvn", "dead_store_elimination"),
    *("reassociate", "sccp", "jump_threading", "loop_rotate", "loop_unroll", "mem_copy_opt", "sinking"),
    *("always_inliner", "always_inliner", "post_order_function_attributes", "aggressive_dce"),
)
_MOVES = ("move instruction", "delete effect", "forward memory")
#: The mutations that bear most on each feature.
_APT = {
    "arithmetic": ("add flag", "change constant", "change opcode", "bypass", "move instruction"),
    "undef": ("use twice", "add demand", "bypass", "use undef", "add result attribute", "fold to constant"),
    "memory": (*_MOVES, "use twice", "add demand", "add access", "add metadata", "raise alignment"),
    "loop": ("change constant", "change opcode", "change operand", "add flag", "move instruction"),
    "call": (*_MOVES, "use twice", "delete call", "repeat call", "add function attribute", "add value attribute"),
    "heap": ("delete effect", "move instruction", "fix branch", "change constant", "repeat call"),
    "tbaa": (*_MOVES, "change type tag"),
    "lifetime": (*_MOVES, "move local to helper"),
    "helper": ("add value attribute", "add function attribute", "add result attribute", "add flag", "use twice"),
    "library": (
        *("change opcode", "change constant", "move instruction", "bypass", "swap operands", "narrow comparison"),
        *("add value attribute", "add function attribute"),
    ),
    "data": (*_MOVES, "change initial value", "add function attribute"),
    "floating": ("add flag", "add flag to call", "bypass", "change opcode"),
    "vector": ("change constant", "use undef", "bypass"),
    "pointers": (
        "change address",
        "bypass",
        "fix branch",
        "add value attribute",
        "add flag",
        "store pointer for number",
    ),
}
_MUTATED_SHARE = 0.8
_ATTEMPTS = 40


@dataclass(frozen=True)
class Pair:
    #: The family of the source, and the steps that led to the target.
    family: str
    steps: tuple[str, ...]
    source: str
    target: str
    name: str = "f"
    assumptions: Assumptions = field(default_factory=Assumptions)
    #: Whether the target refines the source by construction.
    is_right: bool = False
    #: Whether that rests on LLVM, which is sometimes wrong.
    trusts_llvm: bool = False
    #: The two programs, if they can be run on every input.
    programs: tuple | None = None


def _checked(text: str) -> str | None:
    """As LLVM prints it, if it is valid."""
    try:
        return str(parse(text))
    except RuntimeError:
        return None


@cache
def _machine():
    return target_machine("x86_64-pc-linux-gnu")


def _optimised(text: str, random: Random) -> tuple[str, str]:
    module, level = parse(text), random.choice((0, 0, 0, 0, 2))
    builder = llvm.create_pass_builder(_machine(), llvm.create_pipeline_tuning_options(level))
    passes = builder.getModulePassManager() if level else llvm.create_new_module_pass_manager()
    names = [] if level else random.sample(_PASSES, random.randint(1, 4))
    for name in names:
        getattr(passes, f"add_{name}_pass")()
    passes.run(module, builder)
    return str(module), ",".join(names) or "O2"


def edited(text: str, edits: dict, random: Random, name: str | None = None) -> tuple[str, str]:
    """After one edit that applies, with its name."""
    for kind in random.choices(list(edits), k=_ATTEMPTS):
        draft = Text(text, random, name)
        try:
            edits[kind](draft)
        except IndexError:
            continue
        if str(draft) != text and (result := _checked(str(draft))) and result != text:
            return result, kind
    return text, "nothing"


def generated_pair(random: Random) -> Pair:
    features = random.sample(FEATURES, random.choice((1, 1, 2)))
    if "loop" not in features and random.random() < 0.1:
        features.append("loop")
    uses_llvm = random.random() < 0.5
    # LLVM's passes are often wrong about undef.
    with_undef = random.random() < (0.2 if uses_llvm else 0.8)
    source = str(parse(generate(random, features, with_undef)))
    is_mutated = random.random() < _MUTATED_SHARE
    steps = []
    if is_mutated and random.random() < 0.3:
        source, _ = edited(source, ARBITRARY, random)
    target = source
    if uses_llvm and not (is_mutated and "undef" in source and random.random() < 0.5):
        target, step = _optimised(source, random)
        steps.append(step)
    if target == source and (not is_mutated or random.random() < 0.3):
        target, step = edited(source, RIGHT, random)
        steps.append(step)
    if is_mutated:
        edits = {name: ARBITRARY[name] for name in _APT[features[0]]} if random.random() < 0.5 else ARBITRARY
        target, step = edited(target, edits, random)
        if step == "nothing":
            target, step = edited(target, ARBITRARY, random)
        if random.random() < 0.2:
            source, target, step = target, source, f"{step}, backwards"
        steps.append(step)
    # They also turn a copy of bytes into one of a number, which loses provenance and spreads poison.
    is_right = not is_mutated and not (uses_llvm and (with_undef or re.search("@llvm.mem(cpy|move)", source)))
    assumptions = Assumptions(undef_inputs=with_undef)
    return Pair(features[0], tuple(steps), source, target, "f", assumptions, is_right, uses_llvm)


def narrow_pair(random: Random) -> Pair:
    with_memory = random.random() < 0.25
    source = [exhaustive.random_step(random, index, with_memory) for index in range(random.randint(2, 4))]
    target, steps = [exhaustive.improved(random, step) for step in source], ("improve",)
    if random.random() < _MUTATED_SHARE:
        target, steps = exhaustive.mutated(random, target, with_memory), (*steps, "change step")
    texts = (str(parse(exhaustive.to_ir("f", program))) for program in (source, target))
    return Pair("narrow", steps, *texts, programs=(source, target))


@cache
def real_sources(folder: Path, most_bytes: int = 12_000) -> list[Path]:
    return [path for path in sorted(folder.rglob("*.src.ll")) if path.stat().st_size <= most_bytes]


def real_pair(random: Random, folder: Path) -> Pair:
    """From a folder in which each X.src.ll defines one function, and X.tgt.ll has it optimised."""
    path = random.choice(real_sources(folder))
    source, target = path.read_text(), path.with_name(path.name.replace(".src.", ".tgt.")).read_text()
    name = re.findall(r"^define [^\n]*?@([\w.]+)\(", source, re.M)[-1]
    target, step = edited(str(parse(target)), ARBITRARY, random, name)
    return Pair("real", (path.name, step), source, target, name, Assumptions(undef_inputs=random.random() < 0.3))
