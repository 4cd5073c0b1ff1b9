"""No refutation rests on something that the C library never does."""

from burnish import api
from tests.support.compile import write

DECLARED = """
int poll(void *, long, int), close(int), access(const char *, int), *__errno_location(void);
long strtol(const char *, char **, int), fread(void *, long, long, void *);
char *fgets(char *, int, void *), buffer[1];
_Noreturn void longjmp(void *, int);
#define errno (*__errno_location())
"""
#: Each edit keeps the behaviour.
EDITS = {
    "unmodelled": ("poll(p, 1, 0) < 0", "poll(p, 1, 0) == -1"),
    "jump": ("longjmp(p, n), 0", "longjmp(p, n ? n : 1), 0"),
    "no_line": ("!fgets(buffer, 1, p)", "fgets(buffer, 1, p), 0"),
    "no_bytes": ("errno = 0, fread(buffer, 1, 0, p), errno", "errno = 0, fread(buffer, 1, 0, p), 0"),
    "no_descriptor": ("close(-1), errno", "close(-1), 9"),
    "no_path": ('access("", 0), errno', 'access("", 0), 2'),
    "no_base": ('strtol("1", 0, 1), errno', 'strtol("1", 0, 1), 22'),
}


def refuted(folder, edits):
    files = []
    for side in (0, 1):
        code = "".join(f"int {name}(void *p, int n) {{ return {each[side]}; }}\n" for name, each in edits.items())
        files.append(write(folder, f"{side}.c", DECLARED + code))
    results = api.verify(api.Sources(files), resources=api.Resources(jobs=1))
    return {each.function for each in results if each.verdict == "refuted"}


def test_only_a_real_difference_is_refuted(tmp_path):
    assert refuted(tmp_path, EDITS | {"real": ("close(-1), errno", "close(-1), 2")}) == {"real"}


def test_a_call_sets_errno_in_a_file_that_never_names_it(tmp_path):
    assert not refuted(tmp_path, {"f": EDITS["no_descriptor"]})
