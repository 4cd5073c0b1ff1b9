"""`-fburnish-profile-use`: puts a profile's weights and observed values on the front end's IR."""

from collections.abc import Iterator

from burnish.findings import Remark
from burnish.ir.annotations import EXEMPT
from burnish.ir.module import Module
from burnish.options import Options
from burnish.profile.annotate import Mismatch, add_observations, add_weights, find_record
from burnish.profile.format import Profile
from burnish.profile.sites import Sites, is_profiled


def run(module: Module, options: Options) -> Iterator[Remark]:
    assert options.profile_use is not None
    profile = Profile.read(options.profile_use)
    for function in module.definitions():
        if is_profiled(function) and EXEMPT not in function.attributes:
            sites = Sites(function)
            record = find_record(profile, sites)
            if isinstance(record, Mismatch):
                yield record
            else:
                add_weights(sites, record)
                add_observations(sites, record)
