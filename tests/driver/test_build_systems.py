"""Build systems take the driver for clang."""

import shutil

import pytest

from tests.driver.support import BURNISH_CC, output_of, run
from tests.support.compile import write


def needs(*tools):
    return pytest.mark.skipif(not all(map(shutil.which, tools)), reason=f"needs {' and '.join(tools)}")


def succeed(*command):
    done = run(*command)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(autouse=True)
def project(folder, monkeypatch):
    monkeypatch.setenv("CC", BURNISH_CC)
    write(folder, "part.c", "int part(void) { return 42; }\n")
    write(folder, "main.c", '#include <stdio.h>\nint part(void);\nint main(void) { printf("%d", part()); }\n')


@needs("make")
def test_parallel_make(folder):
    write(folder, "Makefile", "CFLAGS = -O2 -MMD\nmain: main.o part.o\n")
    succeed("make", "-j4")
    assert output_of("main") == "42"


@needs("autoconf")
def test_autoconf(folder):
    checks = "AC_INIT([p], [1])\nAC_PROG_CC\nAC_CHECK_FUNC([puts])\nAC_CHECK_FUNC([absent])\n"
    write(folder, "configure.ac", checks)
    succeed("autoconf")
    answers = succeed("./configure")
    assert "checking for puts... yes" in answers
    assert "checking for absent... no" in answers


@needs("cmake", "make")
def test_cmake(folder):
    lists = "cmake_minimum_required(VERSION 3.10)\nproject(p C)\nadd_executable(main main.c part.c)\n"
    write(folder, "CMakeLists.txt", lists)
    assert "Clang 22" in succeed("cmake", "-B", "build", "-DCMAKE_BUILD_TYPE=Release")
    succeed("cmake", "--build", "build")
    assert output_of("build/main") == "42"


@needs("meson", "ninja")
def test_meson(folder):
    write(folder, "meson.build", "project('p', 'c')\nexecutable('main', 'main.c', 'part.c')\n")
    assert "clang 22" in succeed("meson", "setup", "build", "--buildtype=release")
    succeed("ninja", "-C", "build")
    assert output_of("build/main") == "42"
