"""Seeded calls of the C library, for differential testing of the interpreter's models against a native run.

A case is a block of C with no undefined behaviour. It prints one line: results, errno, and the memory that was written.
"""

import contextlib
import os
import platform
import re
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path
from random import Random
from typing import NamedTuple
from unittest import mock

from burnish import api
from burnish.errors import InputError
from burnish.semantics.interpreter.libc import maths
from tests.support.compile import build

#: Releases differ in corners, such as how much of a malformed number `scanf` consumes.
HOST_HAS_MODELLED_LIBRARY = platform.libc_ver() == ("glibc", "2.36")

_HEADERS = "complex ctype errno fcntl getopt inttypes locale malloc math signal stdarg stdio stdlib string strings"
_HEADERS += " sys/mman sys/stat sys/time time unistd"
_PRELUDE = r"""
#define I(call) { errno = 0; long r_ = (long)(call); printf(" %ld/%d", r_, errno); }
#define SCAN(call) { errno = 0; int n_ = (call), is_bad_ = errno == EBADF; I(n_) I(is_bad_) }
#define F(call) { errno = 0; long double r_ = (call); printf(" %La/%d", r_, errno); }
#define SIGN(call) { int s_ = (call); I((s_ > 0) - (s_ < 0)) }
#define AT(call, base) { char *p_ = (char *)(call); I(p_ ? p_ - (char *)(base) : -1) }
#define S(call) { errno = 0; const char *s_ = (call); int e_ = errno; show(s_, s_ ? strlen(s_) : 0); I(e_ * 2 + !s_) }
#define B show(b, sizeof b);
#define VIA(name, first, ...) \
  static int via_##name(first, ...) { va_list ap; va_start(ap, format); int r = name(__VA_ARGS__, ap); return r; }
#define COMMA ,
VIA(vprintf, char *format, format) VIA(vscanf, char *format, format)
VIA(vfprintf, FILE *f COMMA char *format, f, format) VIA(vfscanf, FILE *f COMMA char *format, f, format)
VIA(vsprintf, char *s COMMA char *format, s, format) VIA(vsscanf, char *s COMMA char *format, s, format)
VIA(vdprintf, int d COMMA char *format, d, format) VIA(vasprintf, char **s COMMA char *format, s, format)
VIA(vsnprintf, char *s COMMA size_t n COMMA char *format, s, n, format)
static _Alignas(16) char b[96];
static char big[20000], *e;
static unsigned history;
static void show(const void *bytes, size_t size) {
  const char *text = bytes;
  putchar(' ');
  for (size_t at = 0, run; at < size; at += run) {
    if ((run = size == sizeof b ? strspn(text + at, "#") : 0)) printf("#%zu", run);
    else printf("%02hhx", text[at]), run = 1;
  }
}
static void create(const char *name, const char *text) {
  int d = open(name, O_WRONLY | O_CREAT | O_TRUNC, 0644);
  write(d, text, strlen(text)); close(d);
}
static void contents(const char *name) {
  char text[40]; int d = open(name, O_RDONLY); long size = read(d, text, sizeof text);
  show(text, size < 0 ? 0 : size); I(lseek(d, 0, SEEK_END)) close(d);
}
static void date(struct tm *t) {
  if (t) printf(" %d-%d-%d %d:%d:%d %d %d %d %ld %s", t->tm_year, t->tm_mon, t->tm_mday, t->tm_hour, t->tm_min,
                t->tm_sec, t->tm_wday, t->tm_yday, t->tm_isdst, t->tm_gmtoff, t->tm_zone);
}
static int order(const void *x, const void *y) {
  history = history * 31 + *(char *)x * 7 + *(char *)y;
  return *(char *)x / 4 - *(char *)y / 4;
}
static int order_r(const void *x, const void *y, void *sign) { return *(int *)sign * order(x, y); }
static void handler(int number) {}
static void begin(int number) { memset(b, '#', sizeof b - 1); b[sizeof b - 1] = history = 0; printf("\n%d:", number); }
"""

_NUMERALS = ["0", "1", "7", "9", "10", "0x", "0X", "1f", "z", "-", "+", ".", "e", "E-", "p", "p+3", " ", "\t", ","]
_NUMERALS += ["inf", "inity", "in", "NaN", "na", "(", "(7)", "2147483648", "99999999999999999999", "e999", "(nil)", "%"]
_REALS = ["0.0", "-0.0", "1.0", "-1.0", "0.5", "2.5", "-3.5", "1e-310", "1e-40", "1e30", "1e308", "710.0", "-750.0"]
_REALS += ["INFINITY", "-INFINITY", "NAN", "0x1p63", "2147483647.5"]
_INTEGERS = [0, 1, -1, 2, 7, -9, 127, 128, 255, 256, 65535, 2**31 - 1, -(2**31) + 1]
_LONGS = [*_INTEGERS, 2**31, 2**32, -(2**40), 2**55, 2**63 - 1, -(2**63) + 1]
_INTEGER_TYPES = {"": "int", "hh": "char", "h": "short", "l": "long", "ll": "long long", "j": "intmax_t"}
_INTEGER_TYPES |= {"z": "size_t", "t": "ptrdiff_t", "q": "long long"}
_OPTION_WORDS = ["-a", "-b", "-c", "-ab", "-abx", "-c3", "-z", "-\xe9", "-:", "-W", "--", "-", "x", "y", "size=2", ""]
_OPTION_WORDS += ["--size", "--si", "--sig", "--sign=1", "--col", "--colour=red", "--no", "--=", "--size="]

#: `{kind}` stands for a generated value, and `{a|b}` for one of the alternatives.
_TEMPLATES = {
    "strings": [
        "char *s = {text}; AT({strchr|index|strrchr|rindex|strchrnul}(s, {byte}), s)",
        "char *s = {text}; AT({strstr|strcasestr|strpbrk}(s, {part}), s)",
        "char *s = {text}; AT({memchr|memrchr}(s, {byte}, strlen(s)), s) char *p = {part};"
        " AT(memmem(s, strlen(s), p, strlen(p)), s)",
        "I({strspn|strcspn}({text}, {part})) I(strlen({text})) I(strnlen({text}, {size}))",
        "SIGN({strcmp|strcoll|strcasecmp}({part}, {part})) SIGN({strncmp|strncasecmp}({part}, {part}, {size}))",
        "strcpy(b, {part}); SIGN(memcmp(b, b + 1, {size})) I(!bcmp(b, b + 2, {size}))",
        "AT({strcpy|stpcpy}(b, {text}), b) AT(strcat(b, {text}), b) AT(strncat(b, {text}, {size}), b) B",
        "AT({strncpy|stpncpy}(b, {text}, {size}), b) B I(strxfrm(b, {text}, 40)) B I(strxfrm(0, {text}, 0))",
        "strcpy(b, {text}); AT({memcpy|mempcpy}(b + 40, b, {size}), b) AT(memmove(b + {size}, b + {size}, {size}), b)"
        " AT(memset(b + 20, {int}, {size}), b) {bzero|explicit_bzero}(b + 3, {size}); B",
        "S(strdup({text})) S(strndup({text}, {size})) S(strerror({int}))",
        "strcpy(b, {text}); AT(strtok(b, {part}), b) for (int i = 0; i < 4; i++) AT(strtok(0, {part}), b) B",
        "strcpy(e = b, {text}); for (int i = 0; i < 4; i++) { AT(strtok_r(0, {part}, &e), b) AT(e, b) } B",
        "strcpy(e = b, {text}); for (int i = 0; i < 4; i++) { AT(strsep(&e, {part}), b) AT(e, b) } B",
        "int c = {character}; I({is}(c)) I(({is})(c)) I((isascii)(c)) I({toupper|tolower}(c))"
        " I((*__ctype_{toupper|tolower}_loc())[c])",
    ],
    "numbers": [
        "char *s = {numeral}; e = s + 1;"
        " I({strtol|strtoll|strtoul|strtoull|strtoimax|strtoumax}(s, &e, {0|0|10|10|16|8|2|36|1|37|-1})) AT(e, s)",
        "char *s = {numeral}; F({strtod|strtof|strtold}(s, &e)) AT(e, s) F(atof(s)) I({atoi|atol|atoll}(s))",
        "I(abs({int})) I({labs|llabs|imaxabs}({long})) I(ffs({int})) I({ffsl|ffsll}({long}))",
        "I(div({int}, {3|-7|1}).{quot|rem}) I({ldiv|lldiv}({long}, {3|-7|-1}).{quot|rem})",
        "{srand|srandom}({int}); I(rand()) I(random()) unsigned s = {int}; I(rand_r(&s)) I(s)",
        "srand48({long}); I(lrand48()) F(drand48())",
        "strcpy(b, {text}); int n = strlen(b), sign = -1; qsort_r(b, n, 1, order_r, &sign); B I(history)"
        " qsort(b, n, 1, order); B char key = {byte}; AT(bsearch(&key, b, n, 1, order), b) I(history)",
    ],
    "mathematics": [
        "F({unary}({real}))",
        "F({unary}({real})) F({binary}({real}, {real}) + 0.0)",
        "F(fma{|f|l}({real}, {real}, {real})) I({lround|llround|lrint|llrint|ilogb}{|f|l}({real}))",
        'F({ldexp|scalbn}{|f|l}({real}, {int})) F(nan{|f|l}("{|1|0x7}"))',
        "int n = 0; F(frexp{|f|l}({real}, &n)) I(n) F(remquo{|f|l}({real}, {real}, &n)) I(n)",
        "double s, c; F(modf({real}, &s)) F(s) I((sincos({real}, &s, &c), 0)) F(s) F(c)",
        "float s, c; F(modff({real}, &s)) F(s) I((sincosf({real}, &s, &c), 0)) F(s) F(c)",
        "long double s, c; F(modfl({real}, &s)) F(s) I((sincosl({real}, &s, &c), 0)) F(s) F(c)",
        "double complex z = __builtin_complex((double){real}, (double){real}); F({cabs|carg}(z))"
        " z = {cexp|clog|csqrt|csin|ccos|ctan|csinh|ccosh|ctanh}(z); F(fabs(__real__ z)) F(fabs(__imag__ z))"
        " z = cpow(z, 2); F(fabs(__real__ z))",
    ],
    "printing": [
        "I({snprintf|via_vsnprintf}(b, {size}, {printed})) B",
        "I({sprintf|via_vsprintf}(big, {printed})) S(big)",
        "I({asprintf|via_vasprintf}(&e, {printed})) S(e) free(e);",
        "I({printf|via_vprintf}({printed})) I(putchar({65|321|-191}))",
        'I(snprintf(b, 40, "a%{||3|-3}{lc|C}|%{||4|-4}{|.0|.1|.3}{ls|S}|", {65|0|127|233|0xe0001|-1}, L"{|ab|a\\xe9}"))'
        ' B I(printf("x%lc", {66|256})) I(asprintf(&e, "%lc", {66|256}))',
        'I({snprintf|via_vsnprintf}(b, 60, "%2${||*1$|-*1$|.*1$}s%%%4$.{1|*1$}f %3${|#}lx%1$d%2$.1s", {-6|0|2|5},'
        " {part}, {long}, {real})) B",
        'I(puts("{|text}")) errno = {0|2|22|999}; perror({NULL|""|"prefix"});',
    ],
    "scanning": [
        "SCAN({sscanf|via_vsscanf}({numeral}, {scanned})) B",
        "SCAN(sscanf({text}, {scanned})) B",
        'SCAN(sscanf({numeral}, "%3${d|c|3s}%*{c|d}%1${i|f|p}%2$n", b, b + 16, b + 32)) B'
        ' SCAN(sscanf({numeral}, "%{lc|2lc|C|3ls|3S|3l[^e]}", b + 48)) B',
        'int *p = malloc(4), *q; sprintf(big, "%p", p); SCAN(sscanf(big, "%p", &q)) *q = {int}; I(*p) free(q);',
        'create("f", {numeral}); FILE *f = fopen("f", "r"); SCAN(fscanf(f, {scanned})) I(feof(f)) I(ftell(f))'
        " fclose(f);",
    ],
    "process": [
        "I(!(e = malloc({amount}))) I(!(e = realloc(e, {amount}))) I(!reallocarray(0, {amount}, {amount}))",
        "I(!calloc({amount}, {amount})) I(!aligned_alloc({1|16|64|4096}, {amount}))",
        "void *(*f)(size_t, size_t) = memalign; I(!(e = f({0|1|3|24|64|-1}, {amount}))) I((long)e % 16)",
        "void *p; I(posix_memalign(&p, {0|4|8|24|64|1L << 62}, {amount}))",
        "I(setenv({variable}, {part}, {0|1})) S(getenv({variable})) I(unsetenv({variable})) S(getenv({variable}))",
        "int n = {SIGUSR1|SIGUSR2|SIGKILL|SIGSTOP|0|-1|32|40|65}; void (*old)(int);"
        " I((old = signal(n, {handler|SIG_IGN|SIG_DFL|SIG_ERR})) == handler) I(old == handler ? 2 : (long)old)",
        "sigset_t *s = (void *)big; memset(big, 1, 128); I({sigemptyset|sigfillset}(s)) I(sigaddset(s, {signal}))"
        " I(sigdelset(s, {signal})) I(sigismember(s, {signal})) show(s, 16);"
        " I(sigprocmask({0|0|1|2|3}, {s|s|0}, (void *)b)) B I(sigpending(s)) show(s, 16);",
        "struct sigaction a = {.sa_flags = {0|SA_RESTART|SA_SIGINFO}}, old = {0}; a.sa_handler = {handler|SIG_IGN};"
        " {sigemptyset|sigfillset}(&a.sa_mask); int n = {signal}; I(sigaction(n, &a, 0)) {|signal(n, handler);}"
        " I(sigaction(n, 0, &old)) I(old.sa_handler == handler) I(old.sa_flags) show(&old.sa_mask, 8);",
        "size_t n = {0|1|4096|5000|1UL << 62}; I((e = mmap(0, n, {1|3|3}, MAP_ANONYMOUS + {0|1|2|2|2|0x4002}, -1,"
        " {0|0|0|4096|1})) == MAP_FAILED) if (e != MAP_FAILED) { I(e[4095]) I((long)e % sysconf(_SC_PAGESIZE))"
        " I(munmap(e + 1, n)) I(munmap(e, 0)) I(munmap(e, n)) I(munmap(e, n)) } I(getpagesize() >= 4096)",
        'S(setlocale({LC_ALL|LC_NUMERIC|-1|99}, {NULL|"C"|"POSIX"})) S(localeconv()->{decimal_point|grouping})'
        " I(localeconv()->{frac_digits|int_n_sign_posn})",
    ],
    "dates": [
        "time_t t = {time}; struct tm w, *p; I(!(p = {gmtime|localtime}_r(&t, &w))) date(p);"
        " date({gmtime|localtime}(&t)); S(ctime(&t)) F(difftime(t, {long}))",
        "struct tm w = {{fields}}; w.tm_isdst = {0|-1}; tzset(); I({mktime|timegm}(&w)) date(&w); S(asctime_r(&w, b))",
        "struct tm w = {{fields}}; S(asctime(&w))",
        'time_t t = {int}; struct tm w = *{gmtime|localtime}(&t); {|w.tm_gmtoff = -5400;|w.tm_zone = "XYZ";'
        "|w.tm_zone = 0;|w.tm_isdst = -1;|w.tm_mday += 40;|w.tm_sec = 99;|w.tm_year = -1895;}"
        " int n = strftime(big, {5|200|200|200}, {date_format}, &w); show(big, n);",
        "struct timespec t = {{0|-1}, {0|1|-1|1000000000}}; I(nanosleep(&t, 0)) I(usleep(1)) I(sleep(0))"
        " I(clock_gettime({0|1|2|3|4|7|99}, &t)) I(timespec_get(&t, {0|1|9}))"
        " struct timeval v; struct timezone z = {1, 1}; I(gettimeofday(&v, &z)) I(z.tz_dsttime)",
    ],
    "options": [
        "char *v[] = {0, {words}0}; int n = sizeof v / sizeof *v - 1, c, flag = 0, at = -1; v[0] = {part};"
        ' struct option t[] = {{"size", 1, 0, 1}, {"sign", 0, &flag, 7}, {"signs", 0, &flag, {7|8}},'
        ' {"colour", 2, 0, 3}, {0}}; char *letters = "{|+|-}{|:}{ab:c::|a;b|abW;}"; optind = 0; opterr = {0|1};'
        ' {|||setenv("POSIXLY_CORRECT", "", 1);} int is_long = {0|1};'
        " while ((c = is_long ? getopt_long(n, v, letters, t, &at) : getopt(n, v, letters)) != -1)"
        " { I(c) S(optarg) I(optind) I(optopt) I(at) I(flag) }"
        ' I(optind) for (int i = 0; i < n; i++) S(v[i]) unsetenv("POSIXLY_CORRECT");'
    ],
    "files": [
        'create("f", {text}); I({remove|unlink}({path})) I(rename({path}, {path})) I(access({path}, {0|4|1|8}))'
        ' contents("f"); remove("g");',
        'create("f", "1"); struct stat s = {0}; I({stat|lstat}({path}, &s)) I(s.st_mode) I(s.st_nlink)',
        'strcpy(b, "{|t|gone/t}{XXXXXX|XXXXX|XXXXXXX}"); int d; I(d = mkstemp(b)) I(close(d)) I(unlink(b))',
        'create("f", {text}); int d; I(d = open({path}, {flags}, 0640)) {descriptor_calls} I(close(d)) I(close(d))'
        ' contents("f"); remove("g");',
        'create("f", {text}); FILE *f = fopen("f", "r"); I(open("f", O_RDONLY)) I(fileno(f))'
        " I(close({3|4})) I(getc(f)) I(ferror(f)) I(fclose(f)) I(close(4))",
    ],
    "streams": [
        'create("f", {content}); FILE *f; I(!(f = fopen({"f"|"f"|"f"|"f"|"f"|"g"}, {mode})))'
        ' if (f) { {stream_calls} } contents("f"); remove("g");',
        # Positions are unspecified if the descriptor appends and the stream's mode does not say so.
        'create("f", {content}); FILE *f; int d = open("f", ({flags}) & ~O_APPEND, 0640); lseek(d, {0|1}, SEEK_SET);'
        ' I(!(f = fdopen(d, {mode}))) if (f) { {stream_calls} } else close(d); contents("f");',
        'create("f", {content}); FILE *f = fopen("f", "r+"); fputs({part}, f);'
        ' I(!(f = freopen({"f"|"g"|NULL}, {mode}, f))) if (f) { {stream_calls} } contents("f"); remove("g");',
        'FILE *f; I(!(f = fopen(".", {mode}))) if (f) { I(getc(f)) I(ferror(f)) I(feof(f)) I(fclose(f)) }',
        "FILE *f = tmpfile(); {stream_calls}",
        'FILE *f = fopen("/dev/full", "w");{|setbuf(f, 0);} I(fputs({part}, f)) I(fflush(f)) I(ferror(f)) fclose(f);',
        "I(getchar()) SCAN({scanf|via_vscanf}({scanned})) B",
    ],
}
TOPICS = tuple(_TEMPLATES)

_DESCRIPTOR_CALLS = [
    "I(read(d, b, {size})) B",
    "char *s = {text}; I(write(d, s, strlen(s)))",
    "I(lseek(d, {0|2|-1|-3|30}, {0|1|2|9}) % 1000)",
    "I({dprintf|via_vdprintf}(d, {printed}))",
    "struct stat s = {0}; I(fstat(d, &s)) I(s.st_mode) I(isatty(d))",
]
_READS = [
    "I({fgetc|getc|getc_unlocked}(f))",
    "I(fread(b, {0|1|1|3}, {size}, f)) B",
    "I(fread(big, 1, {4096|9000}, f))",
    "AT(fgets(b, {-1|0|1|2|5|40}, f), b) B",
    "e = 0; size_t n = {0|7}; long r; I(r = getline(&e, &n, f)) show(e, r < 0 ? 0 : r); I(r < 200 ? n : n > r)",
    "e = malloc(3); size_t n = 3; long r; I(r = getdelim(&e, &n, {byte}, f)) show(e, r < 0 ? 0 : r);",
    "SCAN({fscanf|via_vfscanf}(f, {scanned})) B",
    "int c = getc(f); if (c != EOF) { I(ungetc({c|c|'?'|EOF|-2}, f)) I(ftell(f)) I(feof(f)) I(getc(f)) }",
    # Another writer makes the file longer.
    'while (getc(f) != EOF); int d = open("f", O_WRONLY | O_APPEND); write(d, "+", 1); close(d); I(getc(f))',
]
_WRITES = [
    "I({fputc|putc}({byte}, f))",
    "I(fputs({text}, f))",
    'I(fwrite("abcdefghijklmnopqrstuvwxyz0123456789", {0|1|3}, {size}, f))',
    "I({fprintf|via_vfprintf}(f, {printed}))",
    "memset(big, 'k', sizeof big); I(fwrite(big, 1, {4090|4096|9000}, f)) I(ftell(f)) I(fflush({f|NULL}))",
]
_SEEKS = ["I({fseek|fseeko}(f, {0|0|1|3}, {SEEK_SET|SEEK_CUR|SEEK_END}))", "rewind(f);"]
_SEEKS += ["fpos_t p; I(fgetpos(f, &p)) rewind(f); I(fsetpos(f, &p))"]
_QUERIES = ["I({ftell|ftello}(f) % 1000)", "I(feof(f)) I(ferror(f))", "clearerr(f);", "I(fflush(f))", "I(fileno(f))"]
_QUERIES += ["I(fseek(f, {-1|-99|0}, {SEEK_SET|SEEK_CUR|SEEK_END|7}))", 'contents("f");']
_BUFFERINGS = ["", "", "", "", "I(setvbuf(f, 0, {_IOFBF|_IOLBF|_IONBF|9}, 0))", "setbuf(f, 0);", "setlinebuf(f);"]
_PLACEHOLDER = re.compile(r"\{([a-z_]+|[^{}]*\|[^{}]*)\}")


def _literal(text: str) -> str:
    return '"' + "".join(c if c.isascii() and c.isprintable() else f"\\{ord(c):03o}" for c in text) + '"'


class _Generator:
    """The method `a_kind` gives the C for the placeholder `{kind}`."""

    def __init__(self, random: Random) -> None:
        self._random, self._pick = random, random.choice

    def expand(self, template: str) -> str:
        def value(found: re.Match[str]) -> str:
            if "|" not in found[1]:
                return str(getattr(self, f"a_{found[1]}")())
            # `O_WRONLY | O_APPEND` has spaces, and alternatives have none.
            return found[0] if " | " in found[1] else self._pick(found[1].split("|"))

        return _PLACEHOLDER.sub(value, template)

    def _joined(self, pieces: Sequence[str], least: int, most: int) -> str:
        return "".join(self._random.choices(pieces, k=self._random.randint(least, most)))

    def _calls(self, templates: Sequence[str]) -> str:
        return "{ " + self.expand(self._pick(templates)) + " }"

    def a_text(self):
        return _literal(self._joined("aabbAz-]^,1 \n\xe9", 0, 12))

    def a_part(self):
        return _literal(self._joined("aabA,\xe9", 0, 3))

    def a_numeral(self):
        return _literal(self._joined(_NUMERALS, 1, 5))

    def a_content(self):
        return _literal(self._joined([*_NUMERALS, "\n", "\n", "ab"], 0, 8))

    def a_byte(self):
        return self._pick([0, 97, 98, 44, 10, 0xE9, -23, 256 + 97])

    def a_character(self):
        return self._random.randint(-128, 255)

    def a_is(self):
        return "is" + self.expand("{upper|lower|alpha|digit|xdigit|space|print|graph|blank|cntrl|punct|alnum}")

    def a_size(self):
        return self._pick([0, 1, 2, 3, 5, 8, 12])

    def a_amount(self):
        return self._pick(["0", "1", "24", "1000", "-1UL", "1UL << 62"])

    def a_int(self):
        return self._pick([self._pick(_INTEGERS), self._random.randint(-(2**31) + 1, 2**31 - 1)])

    def a_long(self):
        return f"{self._pick([self._pick(_LONGS), self._random.randint(-(2**62), 2**62)])}L"

    def a_time(self):
        return self._pick([self.a_long(), self.a_int(), self._random.randint(-(2**40), 2**40)])

    def a_real(self):
        return self._pick([self._pick(_REALS), repr(self._random.uniform(-9, 9))])

    def a_unary(self):
        return self._pick(maths.UNARY) + self._pick(["", "f", "l"])

    def a_binary(self):
        return self._pick(maths.BINARY) + self._pick(["", "f", "l"])

    def a_signal(self):
        return self._pick(["SIGHUP", "SIGUSR1", "SIGUSR2", "SIGKILL", 0, -1, 32, 33, 40, 64, 65])

    def a_variable(self):
        return self._pick(['"ONE"', '"ONE"', '"TWO"', '""', '"ONE=a"'])

    def a_path(self):
        return self._pick(['"f"', '"f"', '"f"', '"g"', '""', '"f/g"', '"gone/g"'])

    def a_flags(self):
        extras = self._random.sample(["O_CREAT", "O_TRUNC", "O_APPEND", "O_EXCL"], self._random.randint(0, 2))
        return " | ".join([self._pick(["O_RDONLY", "O_WRONLY", "O_RDWR", "O_RDWR"]), *extras])

    def a_mode(self):
        return self.expand('"{r|r|r|w|w|a|a|z}{|+|+|b|b+|+x|e}"')

    def a_words(self):
        return "".join(f"{_literal(word)}, " for word in self._random.choices(_OPTION_WORDS, k=self.a_size() % 7))

    def a_fields(self):
        return ", ".join(str(self._pick([self._random.randint(0, 11)] * 5 + [-40, 400, 99999])) for _ in range(7))

    def a_date_format(self):
        letters = "aAbBcCdDeFgGhHIjklmMnpPrRsStTuUVwWxXyYzZ%q"
        conversions = [self.expand("%{|||-|_|0|^|#}{|||5}{||||E|O}") + self._pick(letters) for _ in range(3)]
        return _literal(self._pick(["", " ", "\xe9"]).join(conversions))

    def a_printed(self):
        """A format and its arguments."""
        text, arguments = "", []
        for _ in range(self._random.randint(0, 3)):
            letter, length = self._pick("ddiuoxXfeEgGaAFcsspnm%"), ""
            flags = self._joined("-+ #0'" if letter not in "csm" else "-", 0, 3)
            width, precision = self._pick(["", "", "1", "9", "*"]), self._pick(["", "", ".", ".0", ".3", ".20", ".*"])
            if letter in "n%":
                flags = width = precision = ""
            arguments += [str(self._pick([-7, -1, 0, 6])) for part in (width, precision) if "*" in part]
            if letter in "diuoxXn":
                length = self._pick(list(_INTEGER_TYPES))
                arguments.append("b + 80" if letter == "n" else f"({_INTEGER_TYPES[length]}){self.a_long()}")
            elif letter in "feEgGaAF":
                length = self._pick(["", "l", "L"])
                arguments.append(f"({'long ' * (length == 'L')}double){self.a_real()}")
            elif letter in "csp":
                pointer = self._pick(["NULL", "(void *)0xbeef"])
                arguments.append({"c": "65", "s": self.a_part(), "p": pointer}[letter])
            text += f"{self._pick(['', 'x'])}%{flags}{width}{precision}{length}{letter}"
        return ", ".join([_literal(text), *arguments])

    def a_scanned(self):
        """A format and its arguments, which point into `b`."""
        text, places = "", 0
        for _ in range(self._random.randint(1, 3)):
            letter, skip = self._pick("ddiiuoxpffgaccs[[[n%"), self._pick(["", "", "", "*"])
            width, length = self._pick(["", "", "1", "2", "3", "4", "9"]), ""
            if letter in "n%":
                skip = width = ""
            elif letter in "s[":
                width = width or "15"
            if letter in "diuoxn":
                length = self._pick(list(_INTEGER_TYPES))
            elif letter in "fga":
                length = self._pick(["", "l", "L"])
            elif letter == "[":
                letter += self._pick(["", "^"]) + self._pick("]-a0z") + self._joined("abz-^09\xe9 ", 0, 3) + "]"
            text += f"{self._pick(['', '', '', ' ', ',', '1'])}%{skip}{width}{length}{letter}"
            places += not skip and letter != "%"
        text += self._pick(["%n", "%n", " %n"])
        return ", ".join([_literal(text), *(f"b + {16 * place}" for place in range(places + 1))])

    def a_descriptor_calls(self):
        return " ".join(self._calls(_DESCRIPTOR_CALLS) for _ in range(4))

    def a_stream_calls(self):
        """C requires a seek between reading and writing."""
        calls, direction = [self._calls(_BUFFERINGS)], None
        for _ in range(self._random.randint(2, 9)):
            kind = self._pick([_READS, _READS, _WRITES, _WRITES, _SEEKS, _QUERIES, _QUERIES])
            if kind in (_READS, _WRITES):
                calls += [self._calls(_SEEKS)] if direction not in (None, kind) else []
                direction = kind
            calls.append(self._calls(kind))
        return " ".join([*calls, "I(feof(f)) I(ferror(f)) I(fclose(f))"])


def generate(seed: int, count: int, topics: Sequence[str] = TOPICS) -> list[str]:
    """`count` cases. Each template comes once before any comes again, and streams have the weight of their variety."""
    generator = _Generator(Random(seed))
    weights = {"streams": 4, "scanning": 4, "printing": 2, "options": 3}
    templates = [template for topic in topics for template in _TEMPLATES[topic] * weights.get(topic, 1)]
    return [generator.expand(templates[index % len(templates)]) for index in range(count)]


class Difference(NamedTuple):
    case: str
    native: str
    interpreted: str


def differences(cases: Sequence[str], folder: Path) -> list[Difference]:
    """The cases for which the interpreter prints something else than a native run does."""
    headers = "".join(f"#include <{name}.h>\n" for name in ["stddef", *_HEADERS.split()])
    functions = "".join(f"static void case{index}(void) {{ {case} }}\n" for index, case in enumerate(cases))
    calls = "".join(f'begin({index}); fprintf(stderr, "\\n{index}:"); case{index}();\n' for index in range(len(cases)))
    source = f"#define _GNU_SOURCE\n{headers}{_PRELUDE}{functions}int main(void) {{\n{calls}}}\n"
    program = build(folder, source, "-fno-builtin")
    stdin = " ".join(_NUMERALS * 3).encode()

    def native() -> tuple[str, str]:
        result = subprocess.run([program], input=stdin, capture_output=True, timeout=60, check=True)
        return os.fsdecode(result.stdout), os.fsdecode(result.stderr)

    def interpreted() -> tuple[str, str]:
        try:
            found = api.run(api.Sources([program.with_suffix(".c")], ["-fno-builtin"]), stdin=stdin)
        except InputError as error:
            return str(error), ""
        return (found.stdout or "") + (f" {found}" if found.status else ""), found.stderr or ""

    expected, found = _outputs(native, folder / "native"), _outputs(interpreted, folder / "interpreted")
    return [
        Difference(case, expected[index], found.get(index, found.get(-1, "not reached")))
        for index, case in enumerate(cases)
        if expected[index] != found.get(index)
    ]


def _outputs(run: Callable[[], tuple[str, str]], folder: Path) -> dict[int, str]:
    """What each case prints, when the program runs in a folder of its own."""
    folder.mkdir(exist_ok=True)
    with contextlib.chdir(folder), mock.patch.dict(os.environ, TZ="UTC"):
        streams = run()
    outputs: dict[int, str] = {}
    for stream in streams:
        parts = ["-1", *re.split(r"\n(\d+):", stream)]
        for index, text in zip(map(int, parts[::2]), parts[1::2], strict=True):
            outputs[index] = outputs.get(index, "") + text
    return outputs
