"""Translation validation of each pass, from a witness. A module holds one proof rule; docs/checker.md states them."""
