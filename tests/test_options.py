from pathlib import Path

import pytest

from burnish.errors import InputError
from burnish.options import HardenMode, split_flags


def test_burnishs_flags_are_taken_out_and_the_last_one_wins():
    flags = "-O2 -fharden=detect a.c -fharden=correct -fsuperopt=2.5 -fburnish-rules=a -fburnish-rules=b -fhardened"
    options, remaining = split_flags(flags.split())
    assert remaining == ["-O2", "a.c", "-fhardened"]
    assert (options.harden, options.superopt_seconds) == (HardenMode.CORRECT, 2.5)
    assert options.rules_files == (Path("a"), Path("b"))
    assert options.is_mandatory


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ("-fharden=yes", "use -fharden=detect or"),
        ("-fharden-budget=2", "a probability"),
        ("-fharden-budget=nan", "a probability"),
        ("-fsuperopt=soon", "number of seconds"),
        ("-fburnish-rules=", "the name of a file"),
        ("-fburnish-profile-use", "needs a value"),
        ("-fburnish-porfile", "unknown argument"),
        ("-fburnish-profile-pointers", "needs -fburnish-profile-generate"),
        ("-fharden=detect -fno-burnish", "cannot be combined"),
    ],
)
def test_a_bad_flag_is_named_with_what_it_needs(flags, complaint):
    with pytest.raises(InputError, match=complaint):
        split_flags(flags.split())
