"""Bit patterns that favour the edges of a type."""

from burnish.semantics.concrete import INTEGERS
from burnish.semantics.formats import FORMATS


def sample_integer(generator, bits):
    near = generator.choice([0, 0, bits, 1 << bits - 1, 1 << generator.randrange(bits), generator.getrandbits(bits)])
    return (near + generator.randint(-2, 2)) % (1 << bits)


def sample_float(generator, type):
    format = FORMATS[type]
    top = (1 << format.exponent_bits) - 1
    near_one = [format.bias + generator.randint(-spread, spread) for spread in (1, 2, 8, 14, min(66, format.bias))]
    exponent = generator.choice([0, 1, top - 1, top, generator.randrange(top), *near_one])
    fraction = generator.choice([0, sample_integer(generator, format.fraction_bits), generator.getrandbits(128)])
    magnitude = exponent << format.fraction_bits | fraction % (1 << format.fraction_bits)
    return format.pack(INTEGERS, generator.random() < 0.5, format.magnitude(INTEGERS, magnitude)).value
