"""The polyhedral model of a loop nest, and its dependence analysis."""
