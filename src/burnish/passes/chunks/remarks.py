"""The optimisation remarks of chunk motion."""

from collections.abc import Sequence
from dataclasses import replace

from burnish.analysis.descriptions import describe_instruction, describe_write
from burnish.analysis.fp_environment import environment_barriers
from burnish.errors import Position
from burnish.findings import Remark
from burnish.ir.cfg import CFG, Loop
from burnish.ir.debuginfo import loop_position, position
from burnish.ir.model import Instruction
from burnish.passes.chunks.candidates import MemoEstimate


def peeled(cfg: CFG, loop: Loop, chunk: Sequence[Instruction], degree: int) -> Remark:
    since = "" if degree == 1 else f" from iteration {degree} on"
    runs = "once" if degree == 1 else f"at most {degree} times"
    return _remark(
        cfg, loop, chunk, f"gives the same result on every iteration of {_named(loop)}{since}; it now runs {runs}"
    )


def saved(cfg: CFG, loop: Loop, estimate: MemoEstimate) -> Remark:
    causes = ["its inputs change"] if estimate.keys else []
    causes += [f"{describe_write(writer)} changes what it read" for writer in list(estimate.clobbers.watched)[:1]]
    causes += [f"{describe_write(writer)} runs" for writer in estimate.clobbers.blind[:1]]
    again = f"again only when {' or '.join(causes)}" if causes else "at most once"
    chunk = estimate.chunk.instructions()
    remark = _remark(cfg, loop, chunk, f"repeats its work in {_named(loop)}; it now runs {again}")
    # That the saved results mostly last is only an estimate.
    return replace(remark, priority=0.3) if causes else remark


def held(cfg: CFG, loop: Loop, chunk: Sequence[Instruction], writer: Instruction) -> Remark:
    what = "the floating-point environment" if environment_barriers([writer], chunk) else "what it reads"
    message = f"stays in {_named(loop)}, because {describe_write(writer)} may change {what}"
    # What a call writes, it mostly means to, and then there is nothing to be done.
    return replace(_remark(cfg, loop, chunk, message, applied=False), priority=0.1 if writer.site else 0.5)


def blocked(cfg: CFG, loop: Loop, chunk: Sequence[Instruction], obstacle: str) -> Remark:
    message = f"repeats its work in {_named(loop)}, which is left alone because it has {obstacle}"
    return _remark(cfg, loop, chunk, message, applied=False)


def unaffordable(planned: Remark) -> Remark:
    message = "this repeats its work, but the file has more such loops than can be changed in its compile time"
    return replace(planned, applied=False, message=f"{message}; -fburnish-unlimited lifts the limit")


def _named(loop: Loop) -> str:
    line = loop_position(loop).line
    return f"the loop at line {line}" if line else f"the loop at {loop.header!r}"


def _remark(cfg: CFG, loop: Loop, chunk: Sequence[Instruction], predicate: str, applied: bool = True) -> Remark:
    subject, where = _subject(cfg, loop, chunk)
    priority = (0.7 if applied else 0.6) if subject == "inner loop" else 0.4
    return Remark(
        position=where,
        function=cfg.function.name,
        message=f"this {subject} {predicate}",
        pass_name="chunks",
        applied=applied,
        priority=priority,
    )


def _subject(cfg: CFG, loop: Loop, chunk: Sequence[Instruction]) -> tuple[str, Position]:
    inner = (cfg.loop_of.get(item.block) for item in chunk)
    if found := next((other for other in inner if other and other.parent is loop), None):
        return "inner loop", loop_position(found)
    return ("conditional" if chunk[0].is_terminator else describe_instruction(chunk[0])), position(chunk[0])
