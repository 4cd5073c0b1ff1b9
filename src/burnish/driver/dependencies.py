"""Makes the files that Burnish's flags name (rules, a profile, fault rates) visible to `make` and to compiler caches.

`make` learns of a file from the dependency list of `-MD`. A compiler cache reads the preprocessor's output: ccache's
direct mode hashes each file that a line marker names, and its preprocessor mode hashes the text. So preprocessed text
ends with two line markers for each file, one with its name and one with a digest of its content.
"""

import os
import re
import sys
from pathlib import Path

from burnish.files import is_pipe, read_bytes, write_atomically
from burnish.options import Options
from burnish.toolchain.jobs import Job

#: With these, the preprocessor writes no line markers.
_WITHOUT_MARKERS = frozenset(["-P", "-dM"])
_DEPENDENCY_FILE = "-dependency-file"


def _input_files(options: Options) -> list[Path]:
    """A pipe is left out, since it can be read only once. So is a missing file, which a pass will report."""
    return [path for path in options.input_files if path.is_file()]


def needs_prerequisites(job: Job, options: Options) -> bool:
    return job.is_cc1 and _DEPENDENCY_FILE in job.command and bool(_input_files(options))


def listing_to(job: Job, draft: Path) -> Job:
    """The job, with its dependency list sent to `draft`."""
    return job.setting(_DEPENDENCY_FILE, str(draft))


def add_prerequisites(job: Job, options: Options, draft: Path) -> None:
    """Write the job's dependency list: that of `draft`, with the files at the end of its rule.

    Clang's `-fdepfile-entry` would put them ahead of the source, and a makefile may take the first one for `$<`.
    """
    names = [_escaped_for_make(path) for path in dict.fromkeys(_input_files(options))]
    rule, rest = re.split(rb"(?<!\\)\n", read_bytes(draft), maxsplit=1)
    phony_rules = b"".join(name + b":\n" for name in names) if "-MP" in job.command else b""
    text = b" \\\n  ".join([rule, *names]) + b"\n" + rest + phony_rules
    write_atomically(Path(str(job.value(_DEPENDENCY_FILE))), text)


def _escaped_for_make(path: Path) -> bytes:
    """As clang does it: the backslashes before a space are doubled."""
    name = re.sub(rb"(\\*) ", rb"\1\1\\ ", os.fsencode(path))
    return name.replace(b"#", rb"\#").replace(b"$", b"$$")


def needs_markers(job: Job, options: Options) -> bool:
    has_markers = job.is_cc1 and "-E" in job.command and _WITHOUT_MARKERS.isdisjoint(job.command)
    return has_markers and bool(_marked_files(options))


def _marked_files(options: Options) -> list[Path]:
    return [*_input_files(options), *filter(is_pipe, options.input_files)]


def append_markers(job: Job, options: Options) -> None:
    """Add the line markers to what a preprocessor job has written."""
    import hashlib

    markers, start = b"", b"#line 1" if "-fuse-line-directives" in job.command else b"# 1"
    for path in _marked_files(options):
        name = os.fsencode(path).replace(b"\\", b"\\\\").replace(b'"', b'\\"').replace(b"\n", b"\\n")
        # A pipe must keep its content for the compile, so no cached object may match.
        digest = hashlib.sha256(os.urandom(16) if is_pipe(path) else read_bytes(path)).hexdigest().encode()
        markers += b'%s "%s"\n%s "<burnish input %s>"\n' % (start, name, start, digest)
    if job.output in (None, "-"):
        sys.stdout.buffer.write(markers)
        sys.stdout.buffer.flush()
    else:
        with Path(str(job.output)).open("ab") as output:
            output.write(markers)
