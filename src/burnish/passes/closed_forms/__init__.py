"""Idiom recognition for bit loops: replaces a loop on the bits of one word by its closed form."""
