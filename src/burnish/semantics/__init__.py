"""What each instruction means, written once. docs/semantics.md explains how to add one."""
