"""Notes that follow clang's diagnostics where the cause is something that the bundled clang lacks."""

import re

from burnish.toolchain.clang import users_clang
from burnish.toolchain.jobs import Job

_MISSING_HEADER = re.compile(rb"'(omp\.h|omp-tools\.h|(?:sanitizer|fuzzer|xray|profile)/[\w.]+)' file not found")


def may_need_hint(job: Job) -> bool:
    """Whether the job's flags ask for a runtime library, whose headers the source is then likely to include."""
    return job.is_cc1 and job.find("-fopenmp", "-fsanitize=") is not None and not users_clang()


def with_hint(diagnostics: bytes) -> bytes:
    missing = _MISSING_HEADER.search(diagnostics)
    if missing is None or users_clang():
        return diagnostics
    return diagnostics + (
        b"burnish: note: <%s> belongs to a runtime library that the bundled clang lacks; "
        b"install clang 22 with its runtimes and name it in BURNISH_CLANG\n" % missing[1]
    )
