"""The superoptimiser: three searches that share one cost model, one set of tests and one prover."""
