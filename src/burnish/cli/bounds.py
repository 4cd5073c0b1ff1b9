"""`burnish analyze growth` and `burnish analyze heap`."""

from pathlib import Path

from burnish import api
from burnish.cli.options import JsonFlag, ProgramOptions, SourceOptions, Words
from burnish.cli.output import Output


def growth(
    *files: Path,
    source: SourceOptions = SourceOptions(),
    work: ProgramOptions = ProgramOptions(),
    json: JsonFlag = False,
) -> None:
    """Bound each function's result and cost by polynomials in its parameters.

    Parameters
    ----------
    files
        C, LLVM IR or bitcode. Calls are followed from one file into another.
    """
    with Output(json) as output, work.limit():
        output.emit_all(api.analyze_growth(source.sources(files, work.jobs)))


def heap(
    *files: Path,
    allocator: Words = (),
    deallocator: Words = (),
    source: SourceOptions = SourceOptions(),
    work: ProgramOptions = ProgramOptions(),
    json: JsonFlag = False,
) -> None:
    """Bound what each function adds to the heap, or show the loop or recursion that grows it.

    Parameters
    ----------
    files
        C, LLVM IR or bitcode. Calls are followed from one file into another.
    allocator
        A function of your own that returns one new block or null. May be repeated.
    deallocator
        A function of your own that frees its last pointer argument. May be repeated.
    """
    with Output(json) as output, work.limit():
        sources = source.sources(files, work.jobs)
        output.emit_all(api.analyze_heap(sources, allocators=allocator, deallocators=deallocator))
