"""Tests of Burnish, mirroring its source tree."""
