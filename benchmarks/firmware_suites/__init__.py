"""Firmware for the `firmware` benchmark: building public suites, and running them under QEMU."""
