"""An address that a native run passes through the C library never has probability 0 where it comes out."""

import random

import pytest

from burnish.analysis.pointers.analysis import PointsTo
from burnish.analysis.pointers.program import FRONT_END
from tests.support.compile import build, c_to_module, run_program

HEADERS = "math pthread setjmp signal stdarg stdio stdlib string strings sys/mman sys/stat time unistd"
PRELUDE = "#define _GNU_SOURCE\n" + "".join(f"#include <{name}.h>\n" for name in HEADERS.split())
PRELUDE += r"""
#define EACH_BYTE for (char *s = (char *)from, *d = (char *)to; s != (char *)(from + 1); s++, d++)
#define VARIADIC(name, T, call) static void name(T x, const char *f, ...) { va_list v; va_start(v, f); call(x, f, v); }
VARIADIC(say, FILE *, vfprintf) VARIADIC(hear, FILE *, vfscanf) VARIADIC(spell, char *, vsprintf)
static char *kept, **goal;
static void deliver(void) { *goal = kept; }
static void on_signal(int number) { deliver(); }
static ssize_t on_write(void *cookie, const char *bytes, size_t size) { deliver(); return size; }
static void *same(void *p) { return p; }
static int order(const void *a, const void *b) { return *(char **)a ? -1 : 1; }
static int take(const void *key, const void *element) { *(char **)key = *(char **)element; return 0; }
"""
#: Each copies the pointer `*from`, which is to the string "k=1", into `*to`.
CHANNELS = {
    "memcpy": "memcpy(to, from, 8);",
    "mempcpy": "mempcpy(to, from, 8);",
    "bcopy": "bcopy(from, to, 8);",
    "memccpy": "EACH_BYTE memccpy(d, s, 0, 1);",
    "memset": "EACH_BYTE memset(d, *s, 1);",
    "strncpy": "EACH_BYTE strncpy(d, s, 1);",
    "strncat": "EACH_BYTE { char t[2] = {0}; strncat(t, s, 1); stpncpy(d, t, 1); }",
    "strndup": "EACH_BYTE *d = *strndup(s, 1);",
    "memchr": "EACH_BYTE for (int c = 0; c < 256; c++) if (memchr(s, c, 1)) *d = c;",
    "indirect memcmp": """int (*volatile f)(const void *, const void *, size_t) = memcmp;
        EACH_BYTE for (int c = 0; c < 256; c++) if (!f(s, &(char){c}, 1)) *d = c;""",
    "indirect strncpy": "char *(*volatile f)(char *, const char *, size_t) = strncpy; EACH_BYTE f(d, s, 1);",
    "%s": """EACH_BYTE { char t[2]; snprintf(t, 2, "%.1s", s); strncpy(d, t, 1); }""",
    "%c": """EACH_BYTE { char t[2] = {*s}; if (sscanf(t, "%c", d) < 1) *d = 0; }""",
    "%n": """EACH_BYTE snprintf(0, 0, "%*s%hhn", *s & 255, "", d);""",
    "%p": """char t[32]; sprintf(t, "%p", *from); sscanf(t, "%p", to);""",
    "%lx": """char t[32]; sprintf(t, "%lx", *(long *)from); *to = (char *)strtoul(t, 0, 16);""",
    "vsprintf": """char t[32]; spell(t, "%p", *from); sscanf(t, "%p", to);""",
    "vfprintf": """FILE *f = tmpfile(); say(f, "%p", *from); rewind(f); hear(f, "%p", to); fclose(f);""",
    "asprintf": """char *t; asprintf(&t, "%p", *from); sscanf(t, "%p", to);""",
    "indirect sprintf": """int (*volatile f)(char *, const char *, ...) = sprintf;
        char t[32]; f(t, "%p", *from); sscanf(t, "%p", to);""",
    "fgets": """FILE *f = tmpfile(); char t[9];
        EACH_BYTE { rewind(f); fputc(*s, f); rewind(f); fgets(t, 2, f); strncpy(d, t, 1); } fclose(f);""",
    "getline": """FILE *f = tmpfile(); char *t = 0; size_t n = 0;
        EACH_BYTE { rewind(f); fwrite(s, 1, 1, f); rewind(f); getline(&t, &n, f); strncpy(d, t, 1); } fclose(f);""",
    "pipe": "int p[2]; pipe(p); write(p[1], from, 8); read(p[0], to, 8); close(p[0]); close(p[1]);",
    "setvbuf": """FILE *f = tmpfile(); char *t[64]; setvbuf(f, (char *)t, _IOFBF, sizeof t);
        fwrite(from, 8, 1, f); *to = t[0]; fclose(f);""",
    "fmemopen": """char *t[2]; FILE *f = fmemopen(t, sizeof t, "r+"); t[0] = *to;
        fwrite(from, 8, 1, f); fclose(f); *to = t[0];""",
    "cookie": """static char *t; FILE *f = fopencookie(0, "w", (cookie_io_functions_t){.write = on_write});
        kept = *from; goal = &t; fputc(1, f); t = *to; fclose(f); *to = t;""",
    "indirect fclose": """static char *t; FILE *f = fopencookie(0, "w", (cookie_io_functions_t){.write = on_write});
        int (*volatile end)(FILE *) = fclose; kept = *from; goal = &t; fputc(1, f); t = *to; end(f); *to = t;""",
    "SIGPIPE": """static char *t; int p[2]; pipe(p); close(p[0]); signal(SIGPIPE, on_signal);
        kept = *from; goal = &t; t = *to; write(p[1], "", 1); *to = t; close(p[1]);""",
    "frexp": "EACH_BYTE { int e; frexp(ldexp(.5, *s), &e); memcpy(d, &e, 1); }",
    "indirect frexp": """double (*volatile f)(double, int *) = frexp;
        EACH_BYTE { int e; f(ldexp(.5, *s), &e); memcpy(d, &e, 1); }""",
    "fstat": """FILE *f = tmpfile(); struct stat t;
        EACH_BYTE { ftruncate(fileno(f), *s & 255); fstat(fileno(f), &t); memcpy(d, &t.st_size, 1); } fclose(f);""",
    "gmtime": "EACH_BYTE memcpy(d, &gmtime(&(time_t){(*s & 255) * 86400})->tm_yday, 1);",
    "gmtime_r": "EACH_BYTE { struct tm t; gmtime_r(&(time_t){(*s & 255) * 86400}, &t); memcpy(d, &t.tm_yday, 1); }",
    "%qn": """EACH_BYTE { long long t; snprintf(0, 0, "%*s%qn", *s & 255, "", &t); memcpy(d, &t, 1); }""",
    "mmap": """FILE *f = tmpfile(); write(fileno(f), from, 8);
        *to = *(char **)mmap(0, 8, PROT_READ, MAP_SHARED, fileno(f), 0); fclose(f);""",
    "shared file": """FILE *f = tmpfile(); ftruncate(fileno(f), 8);
        *(char **)mmap(0, 8, PROT_WRITE, MAP_SHARED, fileno(f), 0) = *from; read(fileno(f), to, 8); fclose(f);""",
    "setenv": """EACH_BYTE { char t[2] = {*s}; setenv("byte", t, 1); strncpy(d, getenv("byte"), 1); }""",
    "putenv": """putenv(*from); *to = getenv("k") - 2; unsetenv("k");""",
    "environ": """char **old = environ, *own[] = {*from, 0}; environ = own; *to = getenv("k") - 2; environ = old;""",
    "getopt": """char *words[] = {"", "-o", *from, 0}; optind = 0; getopt(3, words, "o:"); *to = optarg;""",
    "strtol": "strtol(*from, to, 10);",
    "strtol in no base": "char *t = *from; strtol(*to, &t, 1); *to = t;",
    "strstr": """*to = strstr(*from, "k");""",
    "strtok": """strtok(*from, "="); char *t = strtok(0, "=") - 2; t[1] = '='; *to = t;""",
    "strtok_r": """char *r; strtok_r(*from, "=", &r); char *t = strtok_r(0, "=", &r) - 2; t[1] = '='; *to = t;""",
    "strsep": """char *r = *from; *to = strsep(&r, ",");""",
    "realloc": "char **t = malloc(8); *t = *from; *to = *(char **)realloc(t, 4096);",
    "qsort": "char *t[2] = {0, *from}; qsort(t, 2, 8, order); *to = t[0];",
    "bsearch": "bsearch(to, from, 1, 8, take);",
    "thread": "pthread_t t; pthread_create(&t, 0, same, *from); pthread_join(t, (void **)to);",
    "key": "pthread_key_t k; pthread_key_create(&k, 0); pthread_setspecific(k, *from); *to = pthread_getspecific(k);",
    "once": "pthread_once_t o = PTHREAD_ONCE_INIT; kept = *from; goal = to; pthread_once(&o, deliver);",
    "signal": "signal(SIGUSR1, on_signal); kept = *from; goal = to; raise(SIGUSR1);",
    "longjmp": "jmp_buf j; char *volatile t = *to; if (!setjmp(j)) { t = *from; longjmp(j, 1); } *to = t;",
}
#: Each declares a pointer to a pointer, which is called `$`.
HOLDERS = [
    "char *$_, **$ = &$_;",
    "static char *$_[3]; char **$ = $_ + 1;",
    "char **$ = malloc(8);",
    "struct $s { char name[12], *p; long n; } *$_ = calloc(1, sizeof *$_); char **$ = &$_->p;",
    "struct $s { int n; char *p; } $_; char **$ = &$_.p;",
]


def scenario(channels, generator):
    """The body of a function that gives 0 if its last store reaches `sent`."""
    lines = ['static char sent[] = "k=1", other[] = "k=1";']
    for index in range(len(channels) + 1):
        lines += [generator.choice(HOLDERS).replace("$", f"p{index}"), f"*p{index} = {'other' if index else 'sent'};"]
    for index, name in enumerate(channels):
        lines.append(f"{{ char **from = p{index}, **to = p{index + 1}; {CHANNELS[name]} }}")
    return "\n".join([*lines, f"char *last = *p{len(channels)}; *last = 'K'; return sent[0] != 'K';"])


def targets_of_last_store(body, definitions=""):
    """Each scenario is a program of its own, so that what one exposes cannot hide a fault in another."""
    analysis = PointsTo([c_to_module(f"{PRELUDE} {definitions} int main(void) {{ {body} }}", FRONT_END, "-w")])
    (store,) = (site.dereference for site in analysis.sites() if site.pointer == "last")
    objects = {target.origin.name: target for target in analysis.inclusion.memory.objects}
    targets = analysis.targets(store.instruction, store.operand)
    return {name: targets.probability(target) for name, target in objects.items()}


def check(chains, generator, folder):
    bodies = [scenario(chain, generator) for chain in chains]
    functions = "\n".join(f"int f{index}(void) {{ {body} }}" for index, body in enumerate(bodies))
    calls = "".join(f'if (f{index}()) puts("{chain}");' for index, chain in enumerate(chains))
    native = run_program(build(folder, f"{PRELUDE} {functions} int main(void) {{ {calls} }}", "-pthread"))
    assert (native.returncode, native.stdout) == (0, "")
    assert [body for body in bodies if not targets_of_last_store(body)["sent"]] == []


def test_each_way_through_the_library_is_followed(tmp_path):
    check([[name] for name in CHANNELS], random.Random(0), tmp_path)


@pytest.mark.parametrize(
    "copy",
    [
        """char **t; asprintf((char **)&t, "%s%c%c", (char *)&from, 0, 0); to = *t;""",
        """char *t; sscanf((char *)&from, "%6mc", &t); memcpy(&to, t, 6);""",
        """mkdir((char *)&from, 0700); memcpy(&to, realpath((char *)&from, 0) + 1, 6);""",
        """mkdir((char *)&from, 0700); chdir((char *)&from); memcpy(&to, getcwd(0, 0) + 1, 6);""",
        """char t[8] = ""; strftime(t, 8, "%Z", &(struct tm){.tm_zone = (char *)&from}); memcpy(&to, t, 8);""",
    ],
)
def test_an_address_may_come_back_as_text_from_the_library(copy):
    """A native run does so only if no byte of the address ends the string."""
    body = f"static char sent[4]; char *from = sent, *to = 0; {copy} char *last = to; *last = 1;"
    assert targets_of_last_store(body)["sent"] > 0


@pytest.mark.parametrize("callee", ["strdup", "indirect"])
def test_the_library_takes_its_blocks_from_the_programs_own_malloc(callee):
    own = "static char sent[99]; void *malloc(size_t n) { return sent; } char *(*indirect)(const char *) = strdup;"
    assert targets_of_last_store(f'char *last = {callee}("a"); *last = 1;', own)["sent"] > 0


@pytest.mark.parametrize(
    ("definitions", "body"),
    [
        ("", """struct { char name[4], *p; } s = {"abc", sent}; char *last = s.p;"""),
        ("", "char *table[] = {sent}, *last = table[0];"),
        (
            """static char *slot __attribute__((section("set"))); extern char *__start_set[];""",
            "__start_set[0] = sent; char *last = slot;",
        ),
        (
            """__attribute__((section("set"))) static char *f(void) { return sent; } char *__start_set(void);""",
            "f(); char *last = __start_set();",
        ),
        (
            "__attribute__((constructor)) static void f(int n, char **words, char **names) { *names = sent; }",
            "char *last = *environ;",
        ),
    ],
)
def test_an_address_may_come_from_an_initialiser_the_linker_or_start_up(definitions, body):
    assert targets_of_last_store(f"{body} *last = 1;", f"static char sent[4]; {definitions}")["sent"] > 0


def test_random_chains_of_them_are_followed(tmp_path):
    generator = random.Random(1)
    check([generator.sample(list(CHANNELS), generator.randint(2, 3)) for _ in range(15)], generator, tmp_path)


def test_strings_and_printing_leave_other_pointers_certain():
    body = """static char sent[4]; struct { char name[8]; char *p; int n; } s = {.p = sent};
        strcpy(s.name, getenv("k")); sscanf(s.name, "%d", &s.n); printf("%s %p", s.name, &s);
        char *last = s.p; *last = 1;"""
    assert targets_of_last_store(body)["sent"] == 1
