"""Build zscores.c with clang and with Burnish, show what Burnish says, and time both programs."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from burnish.toolchain.clang import clang_command

SOURCE = "zscores.c"


def build_and_time(label: str, compiler: list[str], flags: list[str], program: Path) -> tuple[str, float]:
    print(f"\n$ {label} {' '.join(flags)} {SOURCE} -lm && ./a.out", flush=True)
    subprocess.run([*compiler, *flags, SOURCE, "-lm", "-o", program], cwd=Path(__file__).parent, check=True)
    started = time.perf_counter()
    output = subprocess.run([program, *sys.argv[1:]], capture_output=True, text=True, check=True).stdout
    seconds = time.perf_counter() - started
    print(f"{output}({seconds * 1000:,.1f} ms)")
    return output, seconds


def main() -> None:
    burnish_cc = [sys.executable, "-m", "burnish", "cc"]
    with tempfile.TemporaryDirectory() as folder:
        expected, theirs = build_and_time("clang", clang_command(), ["-O3"], Path(folder, "clang"))
        output, ours = build_and_time("burnish-cc", burnish_cc, ["-O3", "-Rburnish"], Path(folder, "burnish"))
    if output != expected:
        sys.exit("the two programs disagree")
    print(f"\nThe same output, at {theirs / ours:,.1f} times the speed.")


if __name__ == "__main__":
    main()
