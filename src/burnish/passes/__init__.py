"""The transformations, and in `pipeline` the order in which they run."""
