"""Makes the files that Burnish's flags name (rules, a profile, fault rates) visible to `make` and to compiler caches.

`make` learns of a file from the dependency list of `-MD`. A compiler cache reads the preprocessor's output: ccache's
direct mode hashes each file that a line marker names, and its preprocessor mode hashes the text. So preprocessed text
ends with two line markers for each file, one with its name and one with a digest of its content.
"""

import os
import sys
from pathlib import Path

from burnish.files import read_bytes
from burnish.options import Options
from burnish.toolchain.jobs import Job

#: With these, the preprocessor writes no line markers.
_WITHOUT_MARKERS = frozenset(["-P", "-dM"])


def input_files(options: Options) -> list[Path]:
    """A pipe is left out, since it can be read only once. So is a missing file, which a pass will report."""
    named = [*options.rules_files, options.profile_use, options.harden_rates]
    return [path for path in named if options.enabled and path and path.is_file()]


def needs_markers(job: Job, options: Options) -> bool:
    return (
        job.is_cc1 and "-E" in job.command and _WITHOUT_MARKERS.isdisjoint(job.command) and bool(input_files(options))
    )


def append_markers(job: Job, options: Options) -> None:
    """Add the line markers to what a preprocessor job has written."""
    import hashlib

    markers = b""
    for path in input_files(options):
        name = os.fsencode(path).replace(b"\\", b"\\\\").replace(b'"', b'\\"').replace(b"\n", b"\\n")
        digest = hashlib.sha256(read_bytes(path)).hexdigest().encode()
        markers += b'# 1 "%s"\n# 1 "<burnish input %s>"\n' % (name, digest)
    if job.output in (None, "-"):
        sys.stdout.buffer.write(markers)
        sys.stdout.buffer.flush()
    else:
        with Path(str(job.output)).open("ab") as output:
            output.write(markers)
