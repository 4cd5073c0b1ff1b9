"""Generated calls give what the GNU C library gives. `python -m benchmarks libc` runs many more."""

import re

import pytest

from burnish.semantics.interpreter.libc import maths
from burnish.semantics.interpreter.libc.calls import MODELS
from tests.support.library_calls import HOST_HAS_MODELLED_LIBRARY, TOPICS, differences, generate

#: They end or leave the caller, or by design give what no native run does.
NOT_GENERATED = {"exit", "_exit", "_Exit", "abort", "atexit", "longjmp", "_longjmp", "siglongjmp"}
NOT_GENERATED |= {"time", "clock", "getpid"}
#: It came with glibc 2.38.
NOT_GENERATED.add("strlcpy")


@pytest.mark.skipif(not HOST_HAS_MODELLED_LIBRARY, reason="needs the release of glibc that the models follow")
@pytest.mark.parametrize("topic", TOPICS)
def test_generated_calls_agree_with_a_native_run(tmp_path, topic):
    assert differences(generate(seed=0, count=40, topics=[topic]), tmp_path) == []


def test_every_model_is_generated():
    """Names that the headers or the compiler put in place of a documented one share its model."""
    called = {name.removeprefix("via_") for case in generate(1, 9000) for name in re.findall(r"\w+", case)}
    documented = {name for name in MODELS if not re.search(r"^__|^llvm\.|64$", name)}
    # Each of these is drawn from the model's own list.
    listed = {name for name in MODELS if MODELS[name] in (maths.unary, maths.binary)}
    assert documented - called - listed == NOT_GENERATED
