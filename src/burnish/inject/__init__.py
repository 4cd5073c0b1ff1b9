"""Fault-injection campaigns on native programs. docs/inject.md explains the method.

campaign, sites      spread and record trials; flip chosen IR values instead of machine state
summary, record      rates and gains; the campaign file
trials, faults       walk to each trial's moment; choose and flip a bit
bench                the golden run, and the judging of a faulty one
clock, translate     count instructions, so that a moment of a run is a number
process, confine     a program under control; how it is started
calls, system, filesystem   the kernel and the files that the program sees
tracee, binary       ptrace; ELF symbols and line tables
"""
