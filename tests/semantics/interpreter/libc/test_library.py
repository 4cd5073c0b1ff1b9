"""The models of the C library give what the real one gives."""

import pytest

from burnish import api
from burnish.errors import InputError
from burnish.semantics.interpreter.libc.calls import Call
from tests.support.compile import write
from tests.support.running import assert_runs_as_native, interpret

NAMES = ["assert", "ctype", "errno", "fcntl", "math", "stdarg", "stdio", "stdlib", "string", "time", "unistd"]
NAMES += ["complex", "sys/mman", "sys/stat"]
HEADERS = "#define _GNU_SOURCE\n" + "".join(f"#include <{name}.h>\n" for name in NAMES)
HELPERS = r"""
static void say(const char *format, ...) { va_list ap; va_start(ap, format); vprintf(format, ap); va_end(ap); }
static int by_tens(const void *a, const void *b) { return *(int *)a / 10 - *(int *)b / 10; }
static int by_text(const void *a, const void *b) { return strcmp(*(char **)a, *(char **)b); }
static int by_sign(const void *a, const void *b, void *sign) { return *(int *)sign * (*(int *)a - *(int *)b); }
#define SIGN(x) (((x) > 0) - ((x) < 0))
"""

BODIES = {
    "printing": r"""
      char b[8]; int n;
      printf("[%5d|%-5d|%05d|%+d|% d|%.3d|%#x|%#o|%X|%u]\n", 42, 42, -42, 1, 2, 3, 255, 8, 0xabc, -1);
      printf("[%hhd|%hu|%ld|%llu|%zu|%c|%%|%p]%n\n", 200, 70000, -1L, -1ULL, sizeof b, 'x', NULL, &n);
      printf("[%f|%.0f|%10.3e|%g|%G|%a|%.25Lf|%f|%f]\n", 1.5, 2.5, 1234.56, 1e-5, 1e20, 0.1, 1.0L / 3, -INFINITY, NAN);
      say("[%*d|%-*.*s|%8s|%d|%g]\n", -4, n, 6, 2, "abcdef", "right", snprintf(b, sizeof b, "%d", 123456789), 0.25);
      fprintf(stderr, "%s\n", b); fputs(b, stdout); putchar('!'); fwrite("ab\n", 1, 3, stdout);""",
    "scanning": r"""
      int a, b, n; unsigned x; long l; double d; float f; char word[9], rest[20], c;
      int got = scanf("%d,%i %x %ld %lf %f %8s %c%*d %[^]\n]%n", &a, &b, &x, &l, &d, &f, word, &c, rest, &n);
      printf("%d %d %d %u %ld %g %g %s %c %s %d\n", got, a, b, x, l, d, f, word, c, rest, n);
      printf("%d %d %d ", sscanf("", "%d", &a), sscanf("x", "%d", &a), sscanf("12345", "%2d%d;", &a, &b));
      printf("%d %d %d\n", a, b, getchar());
      char *line = NULL; size_t room = 0;
      while (getline(&line, &room, stdin) > 0) printf("<%s>", line);
      printf("%d\n", feof(stdin));""",
    "files": r"""
      char line[8]; FILE *f = fopen(argv[1], "w+");
      fprintf(f, "one\nand a long one\n"); rewind(f);
      while (fgets(line, sizeof line, f)) printf("%s|%ld|", line, ftell(f));
      fseek(f, -4, SEEK_END); ungetc('X', f);
      printf("%zu %.4s %d %d\n", fread(line, 2, 4, f), line, feof(f), fclose(f));
      f = fopen(argv[1], "r");
      int refused = fputc('a', f);
      printf("%d %d %d\n", refused, ferror(f), remove(argv[1]));
      if (!fopen(argv[1], "r")) { puts(strerror(errno)); perror("gone"); }""",
    "strings": r"""
      char b[32], *s = strdup("a,b,,cd"), *end, raw[3] = "xyz";
      strcat(strncpy(b, "hello", 8), ", world"); strncat(b, "!?", 1); memmove(b + 1, b, 3);
      printf("%s %zu %s %s %s %s\n", b, strlen(b), strchr(b, 'o'), strrchr(b, 'o'), strstr(b, "wo"), strpbrk(b, ",w"));
      printf("%zu %zu %td ", strspn(b, "eh"), strcspn(b, " "), (char *)memchr(raw, 'y', 99 * argc) - raw);
      printf("%d %d %d\n", SIGN(strcmp(b, s)), SIGN(strncmp(raw, s, 9)), SIGN(memcmp(raw, "xz", argc)));
      for (char *t = strtok(s, ","); t; t = strtok(NULL, ",")) puts(t);
      printf("%ld %lu %d %g ", strtol(" -0x1fz", &end, 0), strtoul("777", NULL, 8), atoi("12x"), atof("1e3"));
      strtol("99999999999999999999", NULL, 10);
      printf("%s %d %a\n", end, errno == ERANGE, strtof("0.1", NULL));
      for (int c = -1; c < 256; c++)
        printf("%d%d%d%d%d%d ", isalpha(c), isspace(c), ispunct(c), !!(isxdigit)(c), toupper(c), tolower(c));""",
    "numbers": r"""
      double x = argc * 0.35, whole; int e;
      printf("%a %a %a %a %a %La\n", sin(x), pow(x, 2.5), sqrt(x), logf(x), fmod(7, x), expl(x));
      printf("%g %g %ld %g %g ", floor(-x), round(x), lround(x * 9), ldexp(x, 3), modf(x * 9, &whole));
      printf("%g %g ", whole, frexp(x * 9, &e));
      errno = 0; log(-x);
      printf("%d %d %d %d %ld\n", e, errno == EDOM, abs(-argc), div(-7, argc).rem, ldiv(7, -argc).quot);
      int v[40]; srand(argc);
      for (int i = 0; i < 40; i++) v[i] = rand() % 100;
      qsort(v, 40, sizeof *v, by_tens);
      for (int i = 0; i < 40; i++) printf("%d ", v[i] / 10);
      const char *words[] = {"pear", "apple", "fig"}, *key = "fig";
      qsort(words, 3, sizeof *words, by_text);
      printf("%s %td\n", words[0], (const char **)bsearch(&key, words, 3, sizeof *words, by_text) - words);
      long *p = calloc(2, sizeof *p); p[1] = 5; p = realloc(p, 800);
      printf("%ld %ld\n", p[0], p[1]); exit(3);""",
    "more strings": r"""
      char *s = strdup("a,b;;Cd"), *rest = s, *t, *end, b[8], *big = malloc(5001), *twin;
      while ((t = strsep(&rest, ",;"))) printf("<%s>", t);
      printf("%td %s %s %d\n", stpncpy(b, "abc", 8) - b, strcasestr(s + 5, "cD"), strchrnul(b, 'z'), ffs(argc * 12));
      memset(big, 'a', 5000); big[5000] = 0; twin = strdup(big);
      for (int i = 0, places[] = {4999, 4096, 1024, 1023, 256, 255, 2}; i < 7; i++) {
        int at = places[i];
        twin[at] = at % 2 ? 'A' : 'b';
        printf("%d%d%d", SIGN(strcmp(big, twin)), SIGN(strcasecmp(big, twin)), SIGN(strncmp(big, twin, at + at % 3)));
        printf(" %zu %zu %td ", strspn(twin, "a"), strcspn(twin, "bA"), strstr(twin, twin + at - 1) - twin);
      }
      const char *numbers[] = {"1e+5+2", " -.5e", "0x1.8p1z", "0x", "infinity!", "nan(12)x", "-", "1.2.3",
                               "00000000000000000000000000000000000000000000012.5e1"};
      for (int i = 0; i < 9; i++) {
        printf("%g ", strtod(numbers[i], &end)); printf("%s ", end);
        printf("%ld ", strtol(numbers[i], &end, i % 2 * 10)); puts(end);
      }""",
    "more numbers": r"""
      unsigned seed = argc; int quotient, sign = -1, v[] = {2, 3, 1}; double sine, cosine, **rows = NULL;
      printf("%a ", drand48()); srand48(argc); printf("%ld ", lrand48());
      printf("%d ", rand_r(&seed)); printf("%u %g ", seed, remquo(7.5, argc, &quotient));
      sincos(argc, &sine, &cosine); qsort_r(v, 3, sizeof *v, by_sign, &sign);
      printf("%d %a %a %d %g\n", quotient, sine, cosine, v[0], nan(""));
      for (int i = 0; i < 40; i++) { rows = realloc(rows, (i + 1) * sizeof *rows); rows[i] = i % 2 ? &sine : &cosine; }
      double complex z = cexp(argc + 2 * I) / csqrt(-argc + I);
      printf("%a %a %a ", creal(z), cimag(z), cabs(z));
      setenv("SOME", "x", 0); setenv("SOME", "y", 0);
      printf("%a %a %s\n", *rows[0], *rows[39], getenv("SOME"));""",
    "dates": r"""
      setenv("TZ", "UTC", 1); tzset();
      char text[80]; struct tm when;
      for (time_t t = -4000000000; t < 9000000000; t += 1234567891) {
        strftime(text, sizeof text, "%F %T %a %b %j %U %I%p %Z %z", gmtime_r(&t, &when));
        when.tm_mon -= 30; when.tm_mday += 400; when.tm_sec = -1;
        printf("%s %ld ", text, mktime(&when));
        printf("%d %d %s", when.tm_wday, when.tm_yday, asctime(&when));
        printf("%g %zu %s", difftime(t, 5), strftime(text, 4, "%Y", localtime(&t)), ctime(&t));
      }
      when.tm_isdst = 1; printf("%ld %d\n", timegm(&when), unsetenv("A=B"));""",
    "descriptors": r"""
      char text[9] = "", *line = NULL; size_t room = 0; fpos_t place;
      int fd = open(argv[1], O_RDWR | O_CREAT | O_TRUNC, 0600);
      dprintf(fd, "%d;", 12); write(fd, "ab;cd", 5);
      printf("%ld ", lseek(fd, 1, SEEK_SET)); printf("%zd ", read(fd, text, 4));
      printf("%s %d %d ", text, isatty(fd), fileno(stderr)); close(fd);
      printf("%zd ", read(fd, text, 1)); printf("%d %d\n", errno == EBADF, open("", O_RDONLY));
      printf("%d %d ", access(argv[1], R_OK), access("", F_OK));
      struct stat status; char name[999]; sprintf(name, "%sXXXXXX", argv[1]);
      stat(argv[1], &status); printf("%ld %o %lu ", status.st_size, status.st_mode, status.st_nlink);
      fd = mkstemp(name); write(fd, "abc", 3); fstat(fd, &status); unlink(name);
      printf("%ld %d %d ", status.st_size, status.st_mtime > 1000000, stat(name, &status));
      freopen(argv[1], "r", stdin); getchar(); fgetpos(stdin, &place);
      while (getdelim(&line, &room, ';', stdin) > 0) puts(line);
      fsetpos(stdin, &place); printf("%c\n", getchar());""",
    "buffering": r"""
      printf("second "); write(1, "first ", 6); fflush(stdout);
      FILE *out = stdout, *f = stdout = fopen(argv[1], "w"), *g = fopen(argv[1], "r");
      puts("a"); stdout = out;
      printf("%d ", getc(g)); fflush(f); printf("%d ", getc(g)); clearerr(g); printf("%d ", getc(g));
      f = fopen(argv[1], "a+"); printf("%d ", getc(f)); rewind(f); fputs("b", f); printf("%ld ", ftell(f));
      char *word = 0; sscanf("z-ab", "%m[z-a]", &word); puts(word);
      fflush(stdout); puts("lost"); _exit(0);""",
    "a buffer that is just full": r"""
      for (int i = 0; i < 4096; i++) putchar('a');
      write(1, "first", 5);""",
    "a pointer through a file": r"""
      int x = 4, *p = &x, *q; FILE *f = tmpfile();
      fwrite(&p, sizeof p, 1, f); rewind(f); fread(&q, sizeof q, 1, f); printf("%Id", *q);""",
    "a number ends at the first byte outside its base": r"""
      char hex[2] = "fz", octal[3] = "078", any[3] = "12a";
      printf("%ld %ld %ld", strtol(hex, 0, 16), strtol(octal, 0, 0), strtol(any, 0, 0));""",
    "streams on descriptors": r"""
      int fd = open(argv[1], O_WRONLY | O_CREAT | O_TRUNC, 0600), number = 0;
      write(fd, "12", 2); lseek(fd, 0, SEEK_SET);
      printf("%d ", !fdopen(fd, "r"));
      FILE *f = fdopen(fd, "a"); fputs("34", f); fclose(f);
      printf("%d ", close(fd));
      close(0); printf("%d ", open(argv[1], O_RDONLY));
      scanf("%d", &number); printf("%d ", number);
      f = fopen(argv[1], "r"); close(fileno(f));
      printf("%d ", fgetc(f)); printf("%d ", fflush(NULL)); printf("%d\n", fclose(f));
      fflush(stdout); f = fdopen(1, "w"); fputs("last\n", f); fclose(f);
      fprintf(stderr, "%d %zd\n", fflush(stdout), write(1, "lost", 4));""",
}


@pytest.mark.parametrize("topic", BODIES)
def test_it_agrees_with_the_native_library(tmp_path, topic):
    source = f"{HEADERS}{HELPERS}int main(int argc, char **argv) {{{BODIES[topic]}\n}}"
    stdin = "-3,010 ff 123456789012 2.5e2 .5 overlong#77 the rest]\nsecond\nlast"
    assert_runs_as_native(tmp_path, source, str(tmp_path / "data"), stdin=stdin)


OPTIONS = r"""
#include <getopt.h>
#include <stdio.h>
#include <string.h>
static int flag;
static struct option table[] = {{"size", 1, 0, 's'}, {"sign", 0, &flag, 7}, {"colour", 2, 0, 'c'}, {0}};
static void scan(const char *letters, const char *line, int is_long) {
  char text[99], *words[30] = {"p"};
  int n = 1, c, at = -1;
  for (char *word = strtok(strcpy(text, line), " "); word; word = strtok(0, " ")) words[n++] = word;
  optind = 0;
  while ((c = is_long ? getopt_long(n, words, letters, table, &at) : getopt(n, words, letters)) != -1)
    printf("%d %s %d %d %d %d|", c, optarg ? optarg : "-", optind, optopt, at, flag);
  for (int i = 1; i < n; i++) printf(" %s%s", i == optind ? "^" : "", words[i]);
  puts("");
}
int main(void) {
  const char *letters[] = {"ab:c::", "+a;b:", "-ab:", ":ab:"};
  const char *lines[] = {"x -ab1 y -b 2 - -c -c3 z", "-aza -: -; x -- -a y", "x -b", "", "-a x -ab",
                         "--size 3 x --sig --si --col=red --colour y --sign=1 --no --size=4 --size"};
  for (int i = 0; i < 4; i++)
    for (int j = 0; j < 6; j++) scan(letters[i], lines[j], j == 5 || i == 3);
}"""


def test_options_are_read_as_natively(tmp_path):
    assert_runs_as_native(tmp_path, OPTIONS)


def test_a_failed_assertion_ends_the_program_with_its_place(tmp_path):
    found = interpret(tmp_path, "#include <assert.h>\nint main(int n, char **v) {\n assert(n == 2); }")
    assert (found.ending, found.status, found.position.line) == ("terminates", 134, 3)
    assert found.message == "assertion failed: n == 2"


def test_glibcs_old_length_of_a_size_is_valid(tmp_path):
    assert interpret(tmp_path, HEADERS + 'int main(void) { printf("%Zu", 1UL << 32); }').stdout == "4294967296"


def test_an_hour_comes_off_summer_time_and_sleep_takes_no_processor_time(tmp_path):
    body = """struct timespec used; struct tm when = {.tm_year = 70, .tm_mday = 1, .tm_hour = 2, .tm_isdst = 1};
      sleep(5); clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used); printf("%ld %ld", mktime(&when), used.tv_sec);"""
    assert interpret(tmp_path, f"{HEADERS}int main(void) {{ {body} }}").stdout == "3600 0"


@pytest.mark.parametrize(
    ("call", "what"),
    [
        ('setenv("TZ", "EST5", 1)', "time zone"),
        ("!mmap(0, 1, 1, MAP_PRIVATE, 0, 0)", "of a file"),
        ('printf("%#m")', "format"),
    ],
)
def test_what_would_differ_from_a_native_run_is_refused(tmp_path, call, what):
    with pytest.raises(InputError, match=what):
        interpret(tmp_path, f"{HEADERS}int main(void) {{ return {call}; }}")


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ('printf("%2$d", 1, 2)', "skips argument 1"),
        ('printf("%1$d %d", 1, 2)', "numbers its arguments"),
        ('printf("%1$d %1$s", 1)', "two types"),
        ("char *p = mmap(0, 1, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); munmap(p, 1); *p = 1", "use after free"),
    ],
)
def test_a_misused_format_or_mapping_stops_the_run(tmp_path, body, cause):
    found = interpret(tmp_path, f"{HEADERS}int main(void) {{ {body}; }}")
    assert found.is_undefined and cause in found.message


def test_abort_runs_the_programs_handler(tmp_path):
    source = """
    #include <signal.h>
    static void handler(int number) { printf("%d", number); exit(3); }
    int main(int count, char **words) { signal(SIGABRT, handler); if (count > 1) abort(); assert(!count); }"""
    assert_runs_as_native(tmp_path, HEADERS + source, "abort")
    assert interpret(tmp_path, HEADERS + source).status == 3


def test_the_library_allocates_with_the_programs_own_malloc(tmp_path):
    source = """
    static _Alignas(16) char pool[1 << 16];
    static size_t used;
    void *malloc(size_t size) { void *block = pool + used; used += size + 15 & ~15; return block; }
    void free(void *block) {}
    int main(void) {
      char *line = 0, *copy = strdup("text");
      size_t size = 0;
      getline(&line, &size, stdin);
      printf("%d %d %s", (size_t)copy - (size_t)pool < used, (size_t)line - (size_t)pool < used, line);
    }"""
    assert assert_runs_as_native(tmp_path, HEADERS + source, stdin="line").stdout == "1 1 line"


def test_output_that_is_still_buffered_is_shown_when_the_run_stops(tmp_path):
    found = interpret(tmp_path, f'{HEADERS}int main(int n, char **v) {{ printf("so far"); return *v[n]; }}')
    assert (found.stdout, found.status) == ("so far", 70)


def test_a_narrow_long_saturates_at_its_own_limits(tmp_path):
    body = 'printf("%ld %lu %lu", strtol("-3000000000", 0, 10), strtoul("5000000000", 0, 10), strtoul("-2", 0, 10));'
    source = write(tmp_path, "a.c", f"{HEADERS}int main(void) {{ {body} }}")
    assert api.run(api.Sources([source], ["--target=i686-linux-gnu"])).stdout == "-2147483648 4294967295 4294967294"


def test_a_request_for_too_much_memory_fails(tmp_path):
    assert interpret(tmp_path, "#include <stdlib.h>\nint main(void) { return !calloc(-1, 2); }").status == 1


def test_passes_over_a_long_text_read_it_only_a_few_times(tmp_path, monkeypatch):
    body = r"""
      char *text = calloc(1, 50001), *p;
      for (int i = 0; i < 200; i++) { memset(p = text + 250 * i, ' ', 250); memcpy(p, "+1.5;", 5); }
      int n = 0;
      for (p = text; (p = strchr(p, ';')); p++) n += strcmp(p, ";") > 0;
      for (p = text; (p = strstr(p, ".5")); p++) n++;
      for (p = strtok(text, ";"); p; p = strtok(NULL, ";")) n += strtod(p, NULL) > 1;
      printf("%d", n);"""
    sizes, read = [], Call.read
    monkeypatch.setattr(Call, "read", lambda call, place, size: sizes.append(size) or read(call, place, size))
    assert interpret(tmp_path, f"{HEADERS}int main(void) {{{body}}}").stdout == "600"
    assert sum(sizes) < 30 * 50_000
