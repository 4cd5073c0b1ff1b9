"""Replays one call of one function from a counterexample, with every nondeterministic choice fixed."""
