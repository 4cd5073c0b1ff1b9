"""Analyses. They answer questions about a program and change nothing."""
