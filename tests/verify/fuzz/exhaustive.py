"""Tiny programs on two-bit numbers, and an oracle that decides refinement by running them on every input.

The oracle shares no code with Burnish. A value is the set of what a use may see, so undef is the set of all numbers.
"""

import operator
from dataclasses import dataclass, replace
from itertools import product

BITS = 2
NUMBERS = range(1 << BITS)
POISON = "poison"
UNDEF = frozenset(NUMBERS)
ARGUMENTS = [frozenset([value]) for value in (*NUMBERS, POISON)] + [UNDEF]
#: A byte matters through its low bits, and through whether it has any others.
BYTES = [frozenset([value]) for value in (*range(2 << BITS), POISON)] + [frozenset(range(2 << BITS))]

ARITHMETIC = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "shl": operator.lshift}
BITWISE = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}
EXTREMES = {"umin": min, "umax": max}
TESTS = {"eq": operator.eq, "ne": operator.ne, "ult": operator.lt, "uge": operator.ge}
PLACES = ("%p", "%q", "%local")


@dataclass(frozen=True)
class Step:
    """`select` and `branch` compare their first two operands, and give the third or the fourth."""

    name: str
    operands: tuple[str, ...]
    #: A flag, a predicate or a place.
    detail: str = ""


class GoesWrong(Exception):
    pass


def signed(value):
    return value - (value >> BITS - 1 << BITS)


def compute(step, a, b):
    if step.name == "udiv" and b in (0, POISON):
        raise GoesWrong
    if POISON in (a, b) or (step.name == "shl" and b >= BITS):
        return POISON
    if step.name in ARITHMETIC:
        exact = ARITHMETIC[step.name]
        value = exact(a, b) % len(NUMBERS)
        as_signed = exact(signed(a), b if step.name == "shl" else signed(b))
        wraps = {"nuw": exact(a, b) != value, "nsw": as_signed != signed(value), "": False}
        return POISON if wraps[step.detail] else value
    return a // b if step.name == "udiv" else (BITWISE | EXTREMES)[step.name](a, b)


def choose(step, left, right, then, otherwise):
    tests = {POISON if POISON in pair else TESTS[step.detail](*pair) for pair in product(left, right)}
    if step.name == "branch" and (POISON in tests or len(tests) > 1):
        raise GoesWrong
    arms = {True: then, False: otherwise, POISON: {POISON}}
    return frozenset(value for test in tests for value in arms[test])


def outcomes(steps, values, memory, cells):
    """For each way of freezing: the sets that the result and each byte of the caller's may be."""
    if not steps:
        return [(values[f"%v{len(values) - 3}"], memory[0], memory[1])]
    step = steps[0]
    known = {"undef": UNDEF, "poison": {POISON}, **values}
    inputs = [known[name] if name in known else {int(name)} for name in step.operands]
    if step.name == "freeze":
        results = [frozenset([value]) for value in (NUMBERS if POISON in inputs[0] else inputs[0])]
    elif step.name == "load":
        results = [frozenset(byte if byte == POISON else byte % len(NUMBERS) for byte in memory[cells[step.detail]])]
    elif step.name == "store":
        results, memory = [frozenset(inputs[0])], {**memory, cells[step.detail]: frozenset(inputs[0])}
    elif step.name in ("select", "branch"):
        results = [choose(step, *inputs)]
    else:
        results = [frozenset(compute(step, *pair) for pair in product(*inputs))]
    name = f"%v{len(values) - 2}"
    return [outcome for result in results for outcome in outcomes(steps[1:], {**values, name: result}, memory, cells)]


def refines(source, target):
    used = {word for step in (*source, *target) for word in (*step.operands, step.detail)}
    domains = [domain if name in used else domain[:1] for name, domain in _DOMAINS.items()]
    for x, y, first, second, q in product(*domains, (0, 1) if {"%p", "%q"} <= used else (1,)):
        start = {"%x": x, "%y": y}, {0: first, 1: second, 2: UNDEF}, {"%p": 0, "%q": q, "%local": 2}
        try:
            allowed = outcomes(source, *start)
        except GoesWrong:
            continue
        try:
            seen = outcomes(target, *start)
        except GoesWrong:
            return False
        if not all(any(all(map(_within, outcome, other)) for other in allowed) for outcome in seen):
            return False
    return True


_DOMAINS = {"%x": ARGUMENTS, "%y": ARGUMENTS, "%p": BYTES, "%q": BYTES}


def _within(seen, allowed):
    return POISON in allowed or seen <= allowed


def to_ir(name, steps):
    pointer = "ptr noundef writable dereferenceable(1)"
    lines = [f"define i2 @{name}(i2 %x, i2 %y, {pointer} %p, {pointer} %q) {{", "%local = alloca i8"]
    for index, step in enumerate(steps):
        lines += _spell(f"%v{index}", step)
    return "\n".join([*lines, f"ret i2 %v{len(steps) - 1}", "}\n"])


def _spell(result, step):
    a, b, then, otherwise, label = (*step.operands, "", "", "", "")[:4] + (result[1:],)
    test = f"{result}.test = icmp {step.detail} i2 {a}, {b}"
    match step.name:
        case "freeze":
            return [f"{result} = freeze i2 {a}"]
        case "load":
            return [f"{result}.byte = load i8, ptr {step.detail}", f"{result} = trunc i8 {result}.byte to i2"]
        case "store":
            widened = f"{result}.byte = zext i2 {a} to i8"
            return [widened, f"store i8 {result}.byte, ptr {step.detail}", f"{result} = or i2 {a}, 0"]
        case "umin" | "umax":
            return [f"{result} = call i2 @llvm.{step.name}.i2(i2 {a}, i2 {b})"]
        case "select":
            return [test, f"{result} = select i1 {result}.test, i2 {then}, i2 {otherwise}"]
        case "branch":
            arms = [f"{label}.{arm}:\nbr label {result}.join" for arm in ("then", "else")]
            phi = f"{label}.join:\n{result} = phi i2 [{then}, {result}.then], [{otherwise}, {result}.else]"
            return [test, f"br i1 {result}.test, label {result}.then, label {result}.else", *arms, phi]
    return [f"{result} = {step.name} {step.detail} i2 {a}, {b}"]


def random_operand(generator, index, inputs):
    recent = [f"%v{earlier}" for earlier in range(max(0, index - 2), index)]
    return generator.choice(
        [*recent * 4, *inputs * 3, "0", "1", "2", "3", generator.choice(["undef", "undef", "poison"])]
    )


def random_step(generator, index, with_memory):
    names = [*ARITHMETIC, *BITWISE, *EXTREMES, "udiv", "freeze", "select", "branch"]
    names += ["load", "store"] * 5 * with_memory
    name = generator.choice(names)
    count = {"load": 0, "store": 1, "freeze": 1, "select": 4, "branch": 4}.get(name, 2)
    details = {**dict.fromkeys(ARITHMETIC, ("", "", "nsw", "nuw")), "load": PLACES, "store": PLACES}
    details |= dict.fromkeys(("select", "branch"), tuple(TESTS))
    inputs = ["%x"] if with_memory else ["%x", "%y"]
    operands = tuple(random_operand(generator, index, inputs) for _ in range(count))
    return Step(name, operands, generator.choice(details.get(name, [""])))


def improved(generator, step):
    """A step that refines this one."""
    if step.name in ("add", "mul", *BITWISE, *EXTREMES):
        step = replace(step, operands=step.operands[::-1])
    if step.name in ARITHMETIC and generator.random() < 0.5:
        step = replace(step, detail="")
    if step.name == "branch" and generator.random() < 0.5:
        step = replace(step, name="select")
    return replace(step, operands=tuple("1" if each == "poison" else each for each in step.operands))


def mutated(generator, steps, with_memory):
    index = generator.randrange(len(steps))
    old = steps[index]
    alike = (random_step(generator, index, with_memory) for _ in range(200))
    new = next((each for each in alike if len(each.operands) == len(old.operands)), old)
    mixed = tuple(
        generator.choice([mine, mine, theirs]) for mine, theirs in zip(old.operands, new.operands, strict=True)
    )
    change = generator.choice([replace(old, operands=mixed), replace(new, operands=old.operands), new])
    if old.name in EXTREMES and generator.random() < 0.5:
        arms = (generator.choice([mine, theirs]) for mine, theirs in zip(old.operands, new.operands, strict=True))
        change = Step("select", (*old.operands, *arms), "ult" if old.name == "umin" else "uge")
    return [*steps[:index], change, *steps[index + 1 :]]
