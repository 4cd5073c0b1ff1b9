import pytest

from burnish.toolchain.gcc_releases import ANY_GCC, distinct_releases


@pytest.mark.parametrize(
    ("code", "count"),
    [
        ("#ifdef __GNUC__", 1),
        ("#if defined(__GNUC__) && ((__GNUC__*100 + __GNUC_MINOR__) >= 302) && defined(__ELF__)", 1),
        ("#if A && !(__GNUC__ > 7 || B)\n#elif __GNUC__ == 12", 3),
        ("#define V (__GNUC__ * 100 + __GNUC_MINOR__)\n#define W V\n#if W == 1203", 2),
        ("#define AT_LEAST(a, b) (__GNUC__ > a || (__GNUC__ == a && __GNUC_MINOR__ >= b))\n#if AT_LEAST(9, 3)", 2),
    ],
)
def test_releases_that_no_test_tells_apart_are_read_once(code, count):
    assert len(distinct_releases(code)) == count


@pytest.mark.parametrize(
    "code",
    [
        "int v = __GNUC__;",
        "char v[] = __VERSION__;",
        "#define V __GNUC__\nint v = V;",
        "#if __GNUC__ > LEAST",
        "#if __GNUC__ + defined A > 20",
        "#if (A && 1) + __GNUC__ > 16",
        "#if A && 1 ? 1 : __GNUC__ > 9",
        "#define V 1 || __GNUC__ > 9\n#if A && V",
        "#define V __GNUC__\n#define V 0 * __GNUC__\n#if V > 9",
    ],
)
def test_every_release_is_read_unless_the_tests_are_plain(code):
    assert distinct_releases(code) == ANY_GCC
