"""Turns files into pairs of functions to judge, and gives a verdict to all else that another file can see."""
