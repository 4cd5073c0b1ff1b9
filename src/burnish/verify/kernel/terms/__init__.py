"""The hash-consed term graph that the source and the target share, with path conditions as BDDs."""
