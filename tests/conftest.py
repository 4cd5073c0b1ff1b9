"""Property tests are seeded, so that a run repeats exactly, and are never failed for a busy machine."""

from hypothesis import HealthCheck, settings

settings.register_profile(
    "burnish", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("burnish")
