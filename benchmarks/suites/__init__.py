"""Public suites of numeric C, which stay outside the repository and are described by a manifest."""
