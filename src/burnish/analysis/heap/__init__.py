"""Heap-bound analysis: the most blocks that a call of a function can add. docs/heap.md gives the method."""
