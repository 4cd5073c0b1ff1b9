"""`-fharden-memory`: a flip in any kind of memory is caught or mended, and no other write is taken for one."""

import platform
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from burnish import api
from burnish.driver.memory_link import job_for_all
from burnish.toolchain.bundle import FAT_OBJECT_MARK, RUNTIME, ZIG_EXECUTABLE, has_fat_object
from burnish.toolchain.jobs import Job
from tests.support.compile import build, clang, run_program, write

HERE = Path(__file__).parent
LIBRARY = """
    int exported[8];
    static int pool[64], used;
    int *take(int count) { return pool + (used += count) - count; }
    int *fill(int *cells) { for (int i = 0; i < 8; i++) cells[i] = i; return cells; }
    int sum(const int *cells) { int total = 0; for (int i = 0; i < 8; i++) total += cells[i]; return total; }"""
CASES = re.findall(r'CASE\("(.*?)"', (HERE / "struck.c").read_text())


def cc(*arguments):
    result = api.cc(["-w", *arguments])
    assert result.status == 0
    return [remark.message for remark in result.remarks if remark.pass_name == "harden"]


@pytest.fixture(scope="module")
def struck(tmp_path_factory):
    """An ordinary build of several files and an archive, whose link has no flag."""
    folder, programs = tmp_path_factory.mktemp("struck"), {}
    cc("-O2", "-fharden-memory", "-c", write(folder, "library.c", LIBRARY), "-o", folder / "library.o")
    subprocess.run([ZIG_EXECUTABLE, "ar", "rc", folder / "libcells.a", folder / "library.o"], check=True)
    for mode in ("detect", "correct"):
        cc("-O1", f"-fharden={mode}", "-fharden-memory", "-c", HERE / "struck.c", "-o", folder / "main.o")
        cc("-O2", f"-fharden={mode}", "-fharden-memory", "-c", folder / "library.c", "-o", folder / "own.o")
        library = [f"-L{folder}", "-lcells"] if mode == "detect" else [folder / "own.o"]
        cc(folder / "main.o", *library, "-o", folder / mode)
        programs[mode] = folder / mode
    if run_program(programs["correct"], CASES[0]).returncode == 77:
        pytest.skip("needs /proc/self/mem")
    return programs


@pytest.mark.parametrize("case", CASES)
def test_a_flip_is_detected(struck, case):
    result = run_program(struck["detect"], case)
    assert (result.stdout, result.stderr[:23]) == ("", "burnish: fault detected")


@pytest.mark.parametrize("case", CASES)
def test_a_flip_is_outvoted_and_mended(struck, case):
    """A flip that stayed would be counted on each read."""
    assert run_program(struck["correct"], case).stdout == ("28 2" if case == "scrubbed" else "28 1")


@pytest.mark.parametrize("flags", ["-O2 -fharden=detect", "-O0 -g -fharden=correct"])
def test_no_write_misses_a_copy(tmp_path, flags):
    plain = """
        extern int named;
        void plain_set(int *cell) { *cell = 1; }
        void plain_set_named(void) { named = 2; }
        void plain_follow(int **cell) { **cell = 3; }
        int sscanf(const char *, const char *, ...);
        void plain_spell(char byte) {
          static char text[20], length;
          int *cell;
          if (!(text[length++] = byte)) sscanf(text, "%p", &cell), *cell = 5;
        }
        void plain_call(void (*callback)(int *)) { int own = 4; callback(&own); }"""
    source = HERE / "unseen_writes.c"
    clang("-c", write(tmp_path, "plain.c", plain), "-o", tmp_path / "plain.o")
    expected = run_program(build(tmp_path, source.read_text(), f"-I{RUNTIME}", tmp_path / "plain.o")).stdout
    remarks = cc(*flags.split(), "-fharden-memory", source, tmp_path / "plain.o", "-o", tmp_path / "hardened")
    result = run_program(tmp_path / "hardened")
    assert (result.returncode, result.stdout, result.stderr) == (0, expected, "")
    for name in ("library.text", "library.line", "library.block", "addresses.cells", "addresses.pool"):
        assert f"'{name}' is replicated in memory" in remarks
    assert "the heap is replicated in memory" in remarks


def test_a_global_that_states_no_alignment_keeps_the_one_that_llvm_prefers(tmp_path):
    """LLVM makes one of the table, and clears it with aligned stores. It follows the margin of its arena."""
    source = """void *calloc(unsigned long, unsigned long);
        static struct entry { struct entry *next; } **table;
        __attribute__((noinline)) static void append(int key) {
          struct entry **link = table + key % 4;
          while (*link) link = &(*link)->next;
          *link = calloc(1, sizeof **link);
        }
        int main(int count, char **words) { table = calloc(4, sizeof *table), append(count), append(count); }"""
    remarks = cc("-Os", "-fharden-memory", write(tmp_path, "table.c", source), "-o", tmp_path / "table")
    assert "'table.body' is replicated in memory" in remarks
    assert run_program(tmp_path / "table").returncode == 0


def test_the_heap_keeps_blocks_apart_and_joins_free_ones(tmp_path):
    """Each block holds its number in all copies. Sizes grow with time, so old blocks are of no use unless joined.

    A block that shrinks must give up its rest, and small blocks must be of use for other sizes too.
    """
    source = f"""
        #define COPIES 3
        #include "{RUNTIME}/memory.c"
        int rand(void);
        unsigned long __burnish_corrected;
        void __burnish_fault(const char *place) {{ __builtin_trap(); }}
        static byte *blocks[64];
        static size_t sizes[64];
        static void expect(byte *block, size_t size, int value) {{
          for (size_t i = 0; i < size; i++) if (block[i] != value) __builtin_trap();
        }}
        int main(void) {{
          for (int step = 0; step < 20000; step++) {{
            int n = rand() % 64, way = rand() % 3;
            size_t size = 1 + (rand() % 2 ? rand() % 100 : step / 4 + rand() % 1000);
            expect(blocks[n], sizes[n], n);
            if (way) __burnish_free(blocks[n]);
            else blocks[n] = __burnish_realloc(blocks[n], size);
            if (way) blocks[n] = way == 1 ? __burnish_malloc(size) : __burnish_calloc(size, 1);
            if (way != 1) expect(blocks[n], way || size < sizes[n] ? size : sizes[n], way ? 0 : n);
            for (int k = 0; k < COPIES; k++) __builtin_memset(blocks[n] + k * HEAP_STRIDE, n, sizes[n] = size);
          }}
          for (int i = 0; i < 100; i++) __burnish_realloc(__burnish_malloc(50000), 1);
          for (int i = 0; i < 20000; i++) __burnish_free(__burnish_realloc(__burnish_malloc(16), 400));
          size_t used = __burnish_heap.size;
          return __burnish_repair(__burnish_heap.start, HEAP_STRIDE, used) || used > 600000;
        }}"""
    assert run_program(build(tmp_path, source, "-O1")).returncode == 0


def test_firmware_has_no_copies_of_flash_or_of_placed_data_and_no_padding(tmp_path, capfd):
    source = """
        unsigned char buffer[4096], retained_log[64], sent[16];
        static const unsigned char rom[4096] = {1, 2, 3, [4000] = 9};
        int main(int i) {
          *(void *volatile *)0x40001000 = sent;
          return buffer[i]++ + rom[i] + retained_log[i]++ + sent[i];
        }"""
    script = """
        ENTRY(main)
        SECTIONS { .text : { *(.text*) } .rodata : { *(.rodata*) }
                   .retained 0x10000000 : { *(.bss.retained_*) } .bss 0x20000000 : { *(.bss*) } }"""
    flags = ["--target=thumbv7m-none-eabi", "-O2", "-ffreestanding", "-nostdlib", "-fdata-sections", "-fharden-memory"]
    flags += ["-T", write(tmp_path, "board.ld", script), f"-Wl,-Map={tmp_path}/map", "-o", tmp_path / "image"]
    assert api.cc([*flags, write(tmp_path, "main.c", source)]).status == 0
    note = "note: 4,096 of 4,176 bytes of variables have copies; left out: 'retained_log', 'sent' (-Rburnish says why)"
    assert note in capfd.readouterr().err
    rows = re.findall(r"^ *\w+ +\w+ +(\w+) +\d+ (\.\w+)$", (tmp_path / "map").read_text(), re.MULTILINE)
    sizes = {name: int(size, 16) for size, name in rows}
    assert sizes[".retained"] == 64
    assert sizes[".rodata"] // 4096 == 1
    assert 2 * 4096 <= sizes[".bss"] < 2 * 4096 + 64


@pytest.mark.skipif(not shutil.which("ld"), reason="needs the system's linker")
def test_an_object_that_another_linker_has_made_keeps_its_own_code(tmp_path):
    """The IR of one part says nothing of the other's constructor."""
    source = "int cells[4]; int main(int count, char **words) { return cells[count] += 5; }"
    other = "extern int cells[4]; __attribute__((constructor)) static void set(void) { cells[1] = 2; }"
    main, plain, joined = (tmp_path / name for name in ("main.o", "plain.o", "joined.o"))
    cc("-O2", "-fharden-memory", "-c", write(tmp_path, "main.c", source), "-o", main)
    clang("-c", write(tmp_path, "plain.c", other), "-o", plain)
    subprocess.run(["ld", "-r", main, plain, "-o", joined], check=True)
    assert "'joined.o' has no copies, because another tool" in cc(joined, "-o", tmp_path / "program")[-1]
    assert run_program(tmp_path / "program").returncode == 7


@pytest.mark.skipif(not shutil.which("ld"), reason="needs the system's linker")
def test_a_link_by_another_driver_fails_and_says_why(tmp_path):
    code = tmp_path / "main.o"
    cc("-fharden-memory", "-fPIC", "-c", write(tmp_path, "main.c", "int cell; int main(void) {}"), "-o", code)
    for linker in [[ZIG_EXECUTABLE, "ld.lld"], *([name] for name in ("ld", "ld.gold") if shutil.which(name))]:
        command = [*linker, "-shared", "--gc-sections", code, "-o", tmp_path / "library"]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode
        assert "fharden_memory_need_burnish_cc" in done.stderr


def test_an_archive_is_found_among_the_linkers_own_words(tmp_path):
    (tmp_path / "libcells.a").write_bytes(b"!<arch>\n".ljust(68) + FAT_OBJECT_MARK)
    assert has_fat_object([f"-Wl,--start-group,{tmp_path}/libcells.a,--end-group"])
    assert has_fat_object([f"-Wl,-L,{tmp_path},-lcells"])
    assert not has_fat_object([f"-Wl,-L,{tmp_path},-lother"])


def test_it_is_only_for_elf(tmp_path, capfd):
    source = write(tmp_path, "test.c", "int cell;")
    assert api.cc(["--target=aarch64-macos", "-fharden-memory", "-c", source, "-o", tmp_path / "test.o"]).status
    assert "-fharden-memory is for ELF targets" in capfd.readouterr().err


#: For each, a hardened `main` that returns 7, and plain code that it is linked with.
NEIGHBOURS = {
    "frees what a pointer to malloc gave": (
        """void release(void *); void *(*get)(size_t) = malloc; char *copy;
        int main(int n, char **words) { copy = strdup(words[0]); return release(get(8)), 6 + !!copy[n]; }""",
        "void release(void *block) { free(block); }",
    ),
    "replaces malloc": (
        "extern int calls; char *block; int main(void) { return *(block = malloc(77)) = 0, calls; }",
        """void *__libc_malloc(size_t); int calls;
        void *malloc(size_t size) { return calls += 7 * (size == 77), __libc_malloc(size); }""",
    ),
    "knows the address of free": (
        """void (*pick(void))(void *); char *block;
        int main(void) { return *(block = malloc(8)) = 6 + (pick() == free); }""",
        "void (*pick(void))(void *) { return free; }",
    ),
    "has its own function with a name of the library's": (
        """long recv(int, void *, size_t, int); void complete(void); char packet[8];
        int main(int n, char **words) { return recv(0, packet, 8, 0), complete(), packet[n]; }""",
        """static char *target; long recv(int channel, void *to, size_t size, int flags) { return target = to, 0; }
        void complete(void) { target[1] = 7; }""",
    ),
    "is sent an address through a pipe": (
        """void serve(int); int job[2], *message = job, ends[2];
        int main(int n, char **words) { return pipe(ends), write(ends[1], &message, 8), serve(ends[0]), job[n]; }""",
        "void serve(int end) { int *job; read(end, &job, 8), job[1] = 7; }",
    ),
}


@pytest.mark.parametrize("case", NEIGHBOURS)
def test_the_program_is_unchanged_beside_plain_code_that(tmp_path, case):
    if case == "replaces malloc" and platform.libc_ver()[0] != "glibc":
        pytest.skip("needs glibc")
    headers = "#include <stdlib.h>\n#include <string.h>\n#include <unistd.h>\n"
    main, plain = (headers + text for text in NEIGHBOURS[case])
    clang("-w", "-c", write(tmp_path, "plain.c", plain), "-o", tmp_path / "plain.o")
    cc("-fharden-memory", write(tmp_path, "main.c", main), tmp_path / "plain.o", "-o", tmp_path / "program")
    assert run_program(tmp_path / "program").returncode == 7


@pytest.mark.skipif(not shutil.which("ld") or platform.machine() != "x86_64", reason="needs GNU ld on x86-64")
def test_each_file_keeps_its_flags_and_the_link_its_own(tmp_path):
    """The archive is thin, only `-l` names it, and LLD does not know `--hash-size`."""
    later = "int missing(void); int dead(void) { return missing(); } int later(int x) { return x; }"
    main = """
        void *calloc(unsigned long, unsigned long); int later(int), *block;
        int main(int n, char **words) { return n > 1 ? later(n) : (block = calloc(n, 8))[n] + 7; }"""
    first, second, program = tmp_path / "main.o", tmp_path / "later.o", tmp_path / "program"
    cc("-fharden-memory", "-c", write(tmp_path, "main.c", main), "-o", first, "-ffunction-sections")
    cc("-fharden-memory", "-c", write(tmp_path, "later.c", later), "-o", second, "-O1", "-march=x86-64-v4")
    subprocess.run([ZIG_EXECUTABLE, "ar", "rcT", tmp_path / "liball.a", first, second], check=True)
    flags = f"-Wl,--gc-sections,--hash-size=31,--dependency-file={tmp_path}/listing"
    assert "all of the heap" in cc("-L", tmp_path, "-lall", flags, "-o", program)[0]
    assert run_program(program).returncode == 7
    listed = (tmp_path / "listing").read_text().replace(":", " ").replace("\\", " ").split()
    assert all(Path(file).exists() for file in listed)


def test_the_runtime_is_not_built_for_the_processor_of_one_file():
    plain = Job(("clang", "-cc1", "-target-cpu", "x86-64"))
    later = Job(("clang", "-cc1", "-O2", "-target-cpu", "x86-64-v4", "-target-feature", "+sha"))
    assert job_for_all([later, plain], plain).command == (*plain.command, "-O2")
    assert job_for_all([later, later], plain) == later


def test_firmware_may_have_plain_files_from_thin_lto(tmp_path):
    flags = ["--target=thumbv7m-none-eabi", "-O1", "-ffreestanding", "-nostdlib", "-flto=thin"]
    plain = write(tmp_path, "plain.c", "extern int cells[2]; void set(void) { cells[1] = 7; }")
    main = write(tmp_path, "main.c", "int cells[2]; void set(void); int main(int i) { return set(), cells[i]; }")
    clang(*flags, "-c", plain, "-o", tmp_path / "plain.o")
    remarks = cc(*flags, "-fharden-memory", main, tmp_path / "plain.o", "-Wl,-e,main", "-o", tmp_path / "image")
    assert "'cells' is not replicated in memory, because code that is not hardened can name it" in remarks


def test_a_file_that_cannot_be_merged_draws_a_warning(tmp_path, capfd):
    source = write(tmp_path, "test.c", '__asm__("label:"); static int count; int next(void) { return count++; }')
    assert api.cc(["-fharden-memory", "-c", source, "-o", tmp_path / "test.o"]).status == 0
    assert "warning: the memory that this file defines or uses gets no copies" in capfd.readouterr().err
