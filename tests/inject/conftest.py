import platform
import sys

import pytest

from tests.support.compile import build

CHECKSUM = r"""
#include <stdio.h>
#include <stdlib.h>
unsigned table[64];
__attribute__((noinline)) unsigned mix(unsigned sum, int n) {
  for (int i = 0; i < n; i++)
    sum = sum * 33 + table[i & 63];
  return sum;
}
int main(int argc, char **argv) {
  for (int i = 0; i < 64; i++)
    table[i] = i * 2654435761u;
  printf("%u\n", mix(1, argc > 1 ? atoi(argv[1]) : 20000));
}
"""


@pytest.fixture(autouse=True)
def needs_x86_64_linux(monkeypatch, tmp_path):
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        pytest.skip("injection needs x86-64 Linux")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture(scope="session")
def checksum(tmp_path_factory):
    return build(tmp_path_factory.mktemp("checksum"), CHECKSUM, "-O1", "-g")
