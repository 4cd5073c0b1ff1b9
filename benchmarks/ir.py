"""The parser's speed on the corpus at -O3 beside walking llvmlite's values, and that nothing is lost on the way."""

import gc
from collections.abc import Iterator

from benchmarks.harness import CLANG, Command, Row, Settings, cpu_seconds, programs, run
from burnish.gc_tuning import collect_seldom
from burnish.ir.parser import parse_module
from burnish.toolchain import llvm
from tests.support.round_trip import normal_form, through_the_model


def rows(settings: Settings) -> Iterator[Row]:
    collect_seldom()  # As every command does.
    for program in programs(settings):
        command = [*CLANG, "-w", "-O3", *program.flags, "-S", "-emit-llvm", "-o", "-"]
        texts = [normal_form(run(Command([*command, source])).stdout) for source in program.files]
        if any(through_the_model(text) != text for text in texts):
            raise RuntimeError(f"{program.name} does not survive parsing and printing")
        count = _parse(texts)
        gc.collect()  # The modules above are not the parser's to pay for.
        ours, theirs = (cpu_seconds(lambda read=read, texts=texts: read(texts)) for read in (_parse, _walk))
        yield Row(program.name, count / ours, count / theirs, "instructions/s", "llvmlite", higher_is_better=True)


def _parse(texts: list[str]) -> int:
    functions = (function for text in texts for function in parse_module(text).definitions())
    return sum(len(block.instructions) for function in functions for block in function.blocks)


def _walk(texts: list[str]) -> int:
    """The least that any analysis needs: each instruction's opcode and operands."""
    blocks = (block for text in texts for function in llvm.parse(text).functions for block in function.blocks)
    return len([(item.opcode, list(item.operands)) for block in blocks for item in block.instructions])
