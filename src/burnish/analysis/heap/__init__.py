"""Does a function make the heap grow? docs/heap.md gives the method."""
