"""A confined program sees a working system, and changes nothing in the real one."""

import os
import subprocess
from pathlib import Path

import pytest

from burnish.errors import InputError
from burnish.inject.experiment import CodeScope, Command
from burnish.inject.native import sandbox
from burnish.inject.native.harness import Harness
from tests.support.compile import build, write

HEADERS = "".join(
    f"#include <{name}.h>\n"
    for name in [
        "dirent",
        "errno",
        "fcntl",
        "signal",
        "stdio",
        "stdlib",
        "sys/mman",
        "sys/stat",
        "sys/syscall",
        "time",
        "unistd",
        "x86intrin",
    ]
)

FILES = r"""
char line[64];
void show(const char *path) {
  FILE *file = fopen(path, "r");
  size_t n = file ? fread(line, 1, 63, file) : 0;
  printf("%s: %d %.*s\n", path, file != 0, (int)n, line);
}
int main(void) {
  printf("stdin: %s\n", fgets(line, 64, stdin));
  FILE *file = fopen("kept", "r+");
  fseek(file, 2, SEEK_SET); fputs("XX", file); fclose(file);
  file = fopen("kept", "a"); fputs("!", file); fclose(file);
  mkdir("folder", 0777);
  file = fopen("folder/new", "w"); fputs("fresh", file); fflush(file);
  int copy = dup(fileno(file));
  write(copy, "er", 2); ftruncate(copy, 6); fclose(file);
  rename("moved", "folder/moved");
  unlink("removed");
  show("kept"); show("folder/new"); show("moved"); show("folder/moved"); show("removed");
  printf("%d\n", open("kept", O_CREAT | O_EXCL | O_WRONLY, 0666) < 0 && errno == EEXIST);
  printf("%d\n", open("nowhere/x", O_CREAT | O_WRONLY, 0666) < 0 && errno == ENOENT);
  printf("%d\n", write(1, (void *)8, 4) < 0 && errno == EFAULT);
  printf("%.4s\n", (char *)mmap(0, 4, PROT_READ, MAP_SHARED, open("kept", O_RDONLY), 0));
  struct dirent **names;
  for (int i = 0, n = scandir("folder", &names, 0, alphasort); i < n; i++)
    if (names[i]->d_name[0] != '.') puts(names[i]->d_name);
}
"""


def golden_run(folder, body, *arguments, flags=(), **options):
    program = build(folder, HEADERS + body, *flags)
    with Harness(
        Command(str(program), arguments, directory=str(folder), **options), CodeScope(), timeout=0.3
    ) as harness:
        return harness.golden_run, harness.golden


def test_files_behave_as_real_ones_but_stay_untouched(tmp_path):
    before = {"kept": "abcdef", "moved": "moving", "removed": "gone", "input": "typed"}
    for name, text in before.items():
        write(tmp_path, name, text)
    run, _ = golden_run(tmp_path, FILES, stdin=str(tmp_path / "input"))
    assert {name: (tmp_path / name).read_text() for name in before} == before
    assert not (tmp_path / "folder").exists()

    real = subprocess.run([tmp_path / "program"], cwd=tmp_path, input=b"typed", capture_output=True, check=True)
    assert run.stdout == real.stdout
    for name in ("kept", "folder/new", "folder/moved", "moved", "removed"):
        path = tmp_path / name
        assert run.outputs[str(path)] == (path.read_bytes() if path.exists() else None)


def test_a_folder_can_be_emptied_while_it_is_read(tmp_path):
    for name in "abcd":
        write(tmp_path, f"folder/{name}", name)
    body = r"""int main(void) {
      DIR *folder = opendir("folder");
      for (struct dirent *entry; (entry = readdir(folder));) unlinkat(dirfd(folder), entry->d_name, 0);
      rewinddir(folder);
      printf("%d ", !readdir(folder));
      printf("%d", rmdir("folder"));
    }"""
    assert golden_run(tmp_path, body)[0].stdout == b"1 0"


def test_an_empty_path_names_no_file(tmp_path):
    body = 'int main(void) { struct stat s; printf("%d", !fstat(1, &s) && stat("", &s) < 0 && errno == ENOENT); }'
    assert golden_run(tmp_path, body)[0].stdout == b"1"


def test_a_call_that_is_not_modelled_never_reaches_the_kernel(tmp_path):
    victim = write(tmp_path, "victim", "precious")
    run, golden = golden_run(tmp_path, 'int main(void) { truncate("victim", 0); printf("%d", errno == ENOSYS); }')
    assert (run.stdout, golden.refused_calls, victim.read_text()) == (b"1", (76,), "precious")


def test_another_process_cannot_be_signalled(tmp_path):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        with pytest.raises(InputError, match="signals another process"):
            golden_run(tmp_path, "int main(int c, char **v) { kill(atoi(v[1]), SIGKILL); }", str(bystander.pid))
        assert bystander.poll() is None


def test_time_process_numbers_and_random_bytes_repeat(tmp_path):
    body = """int main(void) {
      long bytes; read(open("/dev/urandom", O_RDONLY), &bytes, 8);
      printf("%ld %ld %d %llu %ld %p", time(0), clock(), getpid(), __rdtsc(), bytes, &bytes);
    }"""
    assert golden_run(tmp_path, body)[1] == golden_run(tmp_path, body)[1]


def test_the_environment_is_not_inherited(tmp_path, monkeypatch):
    monkeypatch.setenv("SECRET", "1")
    body = 'int main(void) { printf("%d %s", !getenv("SECRET"), getenv("GIVEN")); }'
    assert golden_run(tmp_path, body, environment=("GIVEN=a=b",))[0].stdout == b"1 a=b"


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("fork()", "starts a thread or a process"),
        ("getchar()", "name a file with --stdin"),
        ("abort()", "killed by signal 6"),
        ("for (;;)", "takes more than 0.3 s"),
        ('fputs("burnish: fault detected", stderr)', "reports a fault though none was injected"),
    ],
)
def test_a_program_that_cannot_be_measured_is_refused(tmp_path, statement, cause):
    with pytest.raises(InputError, match=cause):
        golden_run(tmp_path, f"int main(void) {{ {statement}; }}")


def test_a_nondeterministic_program_is_refused(tmp_path):
    if "rdrand" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("needs rdrand")
    body = 'int main(void) { unsigned long long n; _rdrand64_step(&n); printf("%llu", n); }'
    with pytest.raises(InputError, match=r"not deterministic.*standard output"):
        golden_run(tmp_path, body, flags=["-mrdrnd"])


def test_nothing_runs_if_the_filter_cannot_be_installed(tmp_path, monkeypatch):
    monkeypatch.setattr(sandbox, "SECCOMP_SET_MODE_FILTER", 99)
    with pytest.raises(InputError, match="cannot confine"):
        golden_run(tmp_path, 'int main(void) { creat("trace", 0666); }')
    assert not (tmp_path / "trace").exists()


def test_no_process_is_left_behind(checksum):
    with Harness(Command(str(checksum)), CodeScope()) as harness:
        pid = harness.origin.tracee.pid
    with pytest.raises(ChildProcessError):
        os.waitpid(pid, os.WNOHANG)
