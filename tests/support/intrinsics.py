"""Runs x86's and AArch64's intrinsics on the processor or under qemu, and compares the results with the table's."""

import ctypes
import platform
import re
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

import llvmlite.binding as llvm

from burnish.ir.parser import parse_module
from burnish.semantics import neon, x86  # noqa: F401 - importing them fills the table
from burnish.semantics.concrete import INTEGERS, Word, constant_lanes
from burnish.semantics.operations import apply, operation_of
from burnish.semantics.table import MEANINGS, Lane, lane_types
from burnish.toolchain.bundle import ZIG_EXECUTABLE
from burnish.toolchain.clang import clang_command
from burnish.toolchain.jit import Jit
from burnish.toolchain.llvm import canonicalise
from tests.semantics.samples import sample_integer

#: The bytes of the buffer for each operand, and for the result.
SLOT = 32
RECORD = 7 * SLOT
LETTERS = {"b": "i8", "w": "i16", "sw": "i16", "d": "i32", "q": "i64", "ps": "float", "pd": "double"}
BITS = {"float": 32, "double": 64} | {f"i{bits}": bits for bits in (8, 16, 32, 64)}


class Case(NamedTuple):
    name: str
    result: str
    operands: tuple[str, ...]
    #: A last argument that is a constant, with its type.
    immediate: str = ""


def filling(lane, bits):
    return f"<{bits // BITS[lane]} x {lane}>"


def x86_cases(name, random):
    """The operands' types follow from the name, as Intel's mnemonics spell them."""
    extension, mnemonic, *suffixes = name.split(".")[1:] + ["", ""]
    is_narrow_avx2 = re.match(r"ps..v$", mnemonic) and "256" not in suffixes
    width = 256 if "256" in suffixes or (extension == "avx2" and not is_narrow_avx2) else 128
    b, w, d, q = (filling(lane, width) for lane in ("i8", "i16", "i32", "i64"))
    letter = next((each for each in [*suffixes, mnemonic[-2:]] if each in LETTERS), "b")
    own, integer = filling(LETTERS[letter], width), f"i{suffixes[0] or mnemonic}"
    signatures = {
        r"addcarry|subborrow": (f"{{i8, {integer}}}", "i8", integer, integer),
        r"bmi": (integer, integer, integer),
        r"crc32": (integer, integer, f"i{name.rpartition('.')[2]}"),
        r"\.ps(ll|rl|ra)\.": (own, own, filling(LETTERS[letter], 128)),
        r"\.ps(ll|rl|ra)i\.": (own, own, "i32"),
        r"pmadd\.wd|permd": (d, d, d) if "permd" in name else (d, w, w),
        r"pmadd\.ub|mpsadbw": (w, b, b),
        r"psad\.": (q, b, b),
        r"pack..wb": (b, w, w),
        r"pack..dw": (w, d, d),
        r"phminposuw": (w, w),
        r"permilvar|permps": (own, own, q if letter == "pd" else d),
        r"blendv": (own,) * 4,
        r"insertps": (own,) * 3,
        r"movmsk": ("i32", own),
        r"ptest": ("i32", q, q),
        r"vtest": ("i32", own, own),
        r"pclmul": (q, q, q),
    }
    result, *operands = next((types for key, types in signatures.items() if re.search(key, name)), (own,) * 3)
    if not re.search("mpsadbw|insertps|pclmul", name):
        return [Case(name, result, tuple(operands))]
    return [Case(name, result, tuple(operands), f"i8 {each}") for each in (0, 0x11, *random.sample(range(256), 6))]


def neon_cases(name, random):
    """For each size of lane that the instruction has."""
    mnemonic, cases = name.rpartition(".")[2], []
    if mnemonic.startswith("crc32"):
        return [Case(name, "i32", ("i32", "i64" if mnemonic.endswith("x") else "i32"))]
    for bits in (8, 16, 32, 64):
        own, half = filling(f"i{bits}", 128), filling(f"i{bits}", 64)
        wide = filling(f"i{min(2 * bits, 64)}", 128)
        shift = f"i32 {random.choice([1, bits, random.randint(1, bits)]) - (mnemonic == 'vsli')}"
        shapes = {
            r"tb[lx]\d": ([8], own, [own] * ("1234".find(mnemonic[-1]) + 2)),
            r"[su]dot": ([8], filling("i32", 128), [filling("i32", 128), own, own]),
            r"pmul": ([8], own, [own, own]),
            r"pmull": ([8], wide, [half, half]),
            r"sqdmull": ([16, 32], wide, [half, half]),
            r"sqr?dmulh": ([16, 32], own, [own, own]),
            r"[su]mull": ([8, 16, 32], wide, [half, half]),
            r"[su]addlp": ([8, 16, 32], wide, [own]),
            r"[su]addlv": ([8, 16, 32], "i64" if bits == 32 else "i32", [own]),
            r"[su](add|min|max)v": ([8, 16, 32], "i32", [own]),
            r"r(add|sub)hn": ([8, 16, 32], half, [wide, wide]),
            r".*(xt|shr)u?n": ([8, 16, 32], half, [wide]),
            r"abs|sqabs|sqneg": ([8, 16, 32, 64], own, [own]),
            r"cls": ([8, 16, 32], own, [own]),
            r"[su](r?hadd|hsub|abd|minp?|maxp?)": ([8, 16, 32], own, [own, own]),
            r".*": ([8, 16, 32, 64], own, [own, own]),
        }
        sizes, result, operands = next(shape for key, shape in shapes.items() if re.fullmatch(key, mnemonic))
        operands += [own] * mnemonic.startswith("tbx")
        if bits in sizes and mnemonic == "sqshlu":
            cases.append(Case(name, own, (own,), f"{own} splat (i{bits} {random.randrange(bits)})"))
        elif bits in sizes:
            cases.append(Case(name, result, tuple(operands), shift if re.search("shr|vs[lr]i", mnemonic) else ""))
    return cases


def cases_of(prefix, random):
    cases_named = x86_cases if prefix == "x86." else neon_cases
    return [case for name in sorted(MEANINGS) if name.startswith(prefix) for case in cases_named(name, random)]


def definition(index, case):
    """It reads its operands from a record, and writes its result over the first."""
    lines = []
    for place, type in enumerate(case.operands):
        lines += [f"%p{place} = getelementptr i8, ptr %b, i64 {place * SLOT}"]
        lines += [f"%a{place} = load {type}, ptr %p{place}, align 1"]
    arguments = [f"{type} %a{place}" for place, type in enumerate(case.operands)] + [case.immediate]
    lines.append(f"%r = call {case.result} @llvm.{case.name}({', '.join(filter(None, arguments))})")
    lines += [f"store {case.result} %r, ptr %b, align 1", "ret void"]
    return f"define void @run{index}(ptr %b) {{\n" + "\n".join(lines) + "\n}\n"


def has_avx2():
    features = llvm.get_host_cpu_features()
    return platform.machine() == "x86_64" and all(features.get(each) for each in ("avx2", "bmi2", "pclmul"))


def has_qemu():
    return shutil.which("qemu-aarch64") is not None


def on_processor(text, records, folder):
    jit, results = Jit(text, level=1), []
    for index, own in enumerate(records):
        run = jit.function(f"run{index}", None, ctypes.c_void_p)
        for buffer in (ctypes.create_string_buffer(record) for record in own):
            run(buffer)
            results.append(buffer.raw[:RECORD])
    return results


def under_qemu(text, records, folder: Path):
    """The program has the records as its data, runs each one's function on it, and writes them all out."""
    data, calls = b"".join(record for own in records for record in own), len(records[0])
    table = ", ".join(f"ptr @run{index}" for index in range(len(records)))
    contents = "".join(f"\\{byte:02X}" for byte in data)
    text += f"""
        @records = global [{len(data)} x i8] c"{contents}"
        @table = constant [{len(records)} x ptr] [{table}]
        define void @_start() {{
        entry:
          br label %loop
        loop:
          %i = phi i64 [0, %entry], [%next, %loop]
          %case = udiv i64 %i, {calls}
          %slot = getelementptr ptr, ptr @table, i64 %case
          %run = load ptr, ptr %slot
          %record = getelementptr [{RECORD} x i8], ptr @records, i64 %i
          call void %run(ptr %record)
          %next = add i64 %i, 1
          %more = icmp ult i64 %next, {calls * len(records)}
          br i1 %more, label %loop, label %done
        done:
          call void asm sideeffect "svc 0; mov x8, 93; mov x0, 0; svc 0", "{{x8}},{{x0}},{{x1}},{{x2}}"(
              i64 64, i64 1, ptr @records, i64 {len(data)})
          unreachable
        }}"""
    (folder / "neon.ll").write_text(text)
    flags = ["-O1", "-w", "-march=armv8.2-a+crc+dotprod+aes", "-Xclang", "-disable-llvm-passes"]
    subprocess.run([*clang_command("aarch64-linux-gnu"), *flags, "-c", "neon.ll"], cwd=folder, check=True)
    subprocess.run([ZIG_EXECUTABLE, "ld.lld", "neon.o", "-o", "neon"], cwd=folder, check=True)
    with (folder / "results").open("wb") as results:
        subprocess.run(["qemu-aarch64", "-cpu", "max", folder / "neon"], stdout=results, check=True)
    output = (folder / "results").read_bytes()
    return [output[start : start + RECORD] for start in range(0, len(output), RECORD)]


def sampled(random, argument):
    """Shift counts and table indices must often be small, and a test's operands sparse."""
    if constant := constant_lanes(INTEGERS, argument):
        return [lane.value.value for lane in constant]
    style, bits, places = random.random(), argument.type.scalar.bits, range(len(lane_types(argument.type)))
    if style < 0.2:
        return [random.choice([random.randrange(-bits - 2, bits + 2), 0]) % (1 << bits) for _ in places]
    if style < 0.4:
        return [random.randrange(bits + 2) if place == 0 else 0 for place in places]
    return [random.getrandbits(bits) if style < 0.6 else sample_integer(random, bits) for _ in places]


def record_of(call, values):
    sizes = (argument.type.scalar.bits // 8 for argument in call.arguments)
    slots = (b"".join(lane.to_bytes(size, "little") for lane in own) for own, size in zip(values, sizes, strict=True))
    return b"".join(slot.ljust(SLOT, b"\0") for slot in slots).ljust(RECORD, b"\0")


def unpacked(call, record):
    """Each lane lies at the next multiple of its size."""
    lanes, end = [], 0
    for size in (lane.bits // 8 for lane in lane_types(call.type)):
        end += -end % size + size
        lanes.append(int.from_bytes(record[end - size : end], "little"))
    return lanes


def computed(call, values):
    op = operation_of(call)
    typed = zip(values, op.operand_types, strict=False)
    operands = [tuple(Lane(Word(lane, type.scalar.bits), False) for lane in lanes) for lanes, type in typed]
    return [None if poison else word.value for word, poison in apply(INTEGERS, op, operands).lanes]


def mismatches(prefix, random, trials, folder):
    """How many calls were compared, and a description of each that differs."""
    cases = cases_of(prefix, random)
    text = canonicalise("".join(map(definition, range(len(cases)), cases)))
    calls = [function.having(("call",))[0] for function in parse_module(text).definitions()]
    inputs = [[[sampled(random, each) for each in call.arguments] for _ in range(trials)] for call in calls]
    records = [[record_of(call, values) for values in own] for call, own in zip(calls, inputs, strict=True)]
    results = iter((on_processor if prefix == "x86." else under_qemu)(text, records, folder))
    found = []
    for call, own in zip(calls, inputs, strict=True):
        for values in own:
            ours, theirs = computed(call, values), unpacked(call, next(results))
            found += [f"{call.callee} of {values} is {theirs}, not {ours}"] * (ours != theirs)
    return len(calls) * trials, found
