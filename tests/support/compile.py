"""From C or IR text to IR, modules and programs, with the bundled clang."""

import subprocess
import tempfile
from pathlib import Path

from burnish import inputs
from burnish.ir.module import Module
from burnish.ir.parser import parse_module
from burnish.toolchain import llvm
from burnish.toolchain.clang import clang_command


def write(folder: Path, name: str, content: str | bytes) -> Path:
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def clang(*arguments: object, stdin: str = "") -> str:
    """Run clang, which must succeed, and give its standard output."""
    result = subprocess.run([*clang_command(), *map(str, arguments)], input=stdin, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def c_to_ir(source: str, *flags: str) -> str:
    """Clang's own IR text under these flags, such as `-O3`, with source names kept."""
    return clang("-fno-discard-value-names", *flags, "-S", "-emit-llvm", "-o", "-", "-x", "c", "-", stdin=source)


def c_to_module(source: str, form: inputs.Form = inputs.SSA, *flags: str) -> Module:
    """The module that a command would load from this text, saved as test.c."""
    with tempfile.TemporaryDirectory() as folder:
        return inputs.load_file(write(Path(folder), "test.c", source), form, flags)


def ir_to_module(text: str) -> Module:
    """Hand-written IR, checked by LLVM."""
    return parse_module(llvm.canonicalise(text))


def build(folder: Path, source: str, *flags: str, name: str = "program", suffix: str = ".c") -> Path:
    """A program from C text, or from IR text with `suffix=".ll"`."""
    clang("-w", *flags, write(folder, name + suffix, source), "-o", folder / name, "-lm")
    return folder / name


def run_program(program: Path, *arguments: object, stdin: str = "") -> subprocess.CompletedProcess[str]:
    return subprocess.run([program, *map(str, arguments)], input=stdin, capture_output=True, text=True, timeout=120)
