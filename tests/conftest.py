"""Tunes the cycle collector as Burnish's own processes do, since most tests call the passes and the prover directly."""

import gc

from burnish.gc_tuning import collect_seldom


def pytest_collection_finish():
    collect_seldom()
    gc.freeze()
