"""Pairs round one construct each: an intrinsic, a masked access, an alias scope, a choice that a callee sees.

A generator draws all its decisions from a tape. The target is the same function with a decision or two drawn again,
or what LLVM's passes make of either.
"""

from random import Random

from burnish.toolchain.llvm import parse
from burnish.verify.verdict import Assumptions
from tests.verify.fuzz import loop_pairs
from tests.verify.fuzz.ir_mutations import ARBITRARY
from tests.verify.fuzz.pairs import Pair, _optimised, edited

_GENERATORS = {}
_PAIR, _MASK = "<2 x i8>", "<2 x i1>"
_ROUNDINGS = ("dynamic", "dynamic", "tonearest", "upward", "downward", "towardzero")
_FLOATS = ("%x", "%x", "0.0", "-0.0", "1.0", "-1.0", "3.0", "0x3E10000000000000")
#: The result, the name and the operands. A number stands for an immediate up to it.
_INTRINSICS = (
    ("<4 x i32>", "x86.sse2.psrai.d", "<4 x i32>", "i32"),
    ("<2 x i64>", "x86.sse2.psll.q", "<2 x i64>", "<2 x i64>"),
    ("<4 x i32>", "x86.avx2.psrlv.d", "<4 x i32>", "<4 x i32>"),
    ("<4 x i32>", "x86.ssse3.phadd.d.128", "<4 x i32>", "<4 x i32>"),
    ("<4 x i32>", "x86.ssse3.psign.d.128", "<4 x i32>", "<4 x i32>"),
    ("<8 x i16>", "x86.sse2.packssdw.128", "<4 x i32>", "<4 x i32>"),
    ("<16 x i8>", "x86.ssse3.pshuf.b.128", "<16 x i8>", "<16 x i8>"),
    ("i32", "x86.sse41.ptestz", "<2 x i64>", "<2 x i64>"),
    ("i32", "x86.bmi.bextr.32", "i32", "i32"),
    ("i32", "x86.bmi.pext.32", "i32", "i32"),
    ("<2 x i32>", "aarch64.neon.sqshl", "<2 x i32>", "<2 x i32>"),
    ("<2 x i32>", "aarch64.neon.urhadd", "<2 x i32>", "<2 x i32>"),
    ("<2 x i32>", "aarch64.neon.smaxp", "<2 x i32>", "<2 x i32>"),
    ("<2 x i32>", "vector.splice.left", "<2 x i32>", "<2 x i32>", 1),
    ("<4 x i32>", "vector.interleave2", "<2 x i32>", "<2 x i32>"),
    ("<4 x i1>", "get.active.lane.mask", "i8", "i8"),
    ("i8", "clmul", "i8", "i8"),
)


class Tape:
    """Gives the same decisions each time, but for those whose numbers are `redrawn`."""

    def __init__(self, seed, redrawn=()):
        self._seed, self._redrawn, self.count, self.is_target = seed, redrawn, 0, bool(redrawn)

    def __call__(self, *options):
        self.count += 1
        return Random(f"{self._seed}/{self.count}/{self.count in self._redrawn}").choice(options)

    def mostly(self, right, *others):
        """Nearly always `right`; but only half of the time if this decision is drawn again."""
        return self(*others, *[right] * len(others) * (1 if self.count + 1 in self._redrawn else 30))


def _generator(function):
    _GENERATORS[function.__name__.replace("_", " ")] = function
    return function


for each in loop_pairs.GENERATORS:
    _generator(each)


def _function(heading, *lines, rest=""):
    return loop_pairs.define(heading, lines, rest)


def _constant(pick, type):
    if not type.startswith("<"):
        return str(pick(0, 1, 2, 7, 31, 32, -1, -128))
    count, _, lane = type[1:-1].split()
    return "<" + ", ".join(f"{lane} {pick(0, 0, 1, 3, 33, -1, -128)}" for _ in range(int(count))) + ">"


@_generator
def intrinsic(pick):
    result, name, *types = pick(*_INTRINSICS)
    arguments = [
        f"i32 {pick(*range(type + 1))}"
        if isinstance(type, int)
        else f"{type} {pick(_constant(pick, type), 'zeroinitializer', '%x' if type == types[0] else 'poison')}"
        for type in types
    ]
    call = f"%r = call {result} @llvm.{name}({', '.join(arguments)})"
    return _function(f"{result} @f({types[0]} {pick('', 'noundef')} %x)", call, f"ret {result} %r")


@_generator
def masked_access(pick):
    lines, data = [f"%both = getelementptr i8, ptr %p, <2 x i64> <i64 {pick(0, 1)}, i64 {pick(0, 1, 2)}>"], "%v"
    for step in range(pick(1, 2)):
        constant = f"<i1 {pick('true', 'false')}, i1 {pick('true', 'true', 'false', 'poison')}>"
        mask, align = f"{_MASK} {pick('%m', constant, constant)}", pick("", "align 1", "align 2")
        kind = pick("load", "load", "expandload", "gather", "store", "store", "compressstore", "scatter")
        pointer = f"<2 x ptr> {align} %both" if kind in ("gather", "scatter") else f"ptr {align} %p"
        if kind in ("load", "expandload", "gather"):
            lines.append(f"%l{step} = call {_PAIR} @llvm.masked.{kind}({pointer}, {mask}, {_PAIR} {data})")
            data = f"%l{step}"
        else:
            lines.append(f"call void @llvm.masked.{kind}({_PAIR} {data}, {pointer}, {mask})")
    parameters = f"ptr {pick('', 'dereferenceable(2)')} %p, {_MASK} {pick('', 'noundef')} %m, {_PAIR} %v"
    return _function(f"{_PAIR} @f({parameters})", *lines, f"ret {_PAIR} {data}")


@_generator
def constrained_arithmetic(pick):
    lines, values = [], _FLOATS
    for step in range(pick(1, 1, 2)):
        settings = f'metadata !"round.{pick(*_ROUNDINGS)}", metadata !"fpexcept.{pick("ignore", "maytrap", "strict")}"'
        call = f"@llvm.experimental.constrained.{pick('fadd', 'fsub', 'fmul')}.f32"
        lines.append(f"%r{step} = call float {call}(float {pick(*values)}, float {pick(*values)}, {settings}) strictfp")
        values = (*values, f"%r{step}", f"%r{step}")
    return _function("float @f(float noundef %x) strictfp", *lines, f"ret float {pick(*values[-2:] * 4, *values)}")


@_generator
def alias_scope(pick):
    declaration = "call void @llvm.experimental.noalias.scope.decl(metadata !3)"
    lines, value, is_loop = [], "%x", pick(False, False, True)
    for step in range(3):
        marks = pick("", ", !alias.scope !3", ", !alias.scope !3", ", !alias.scope !5")
        marks += pick("", "", ", !noalias !4", ", !noalias !3", ", !noalias !5")
        pointer = pick("%p", "%q", "%at")
        if pick(True, False):
            lines.append(f"store i8 {pick(value, '1')}, ptr {pointer}{marks}")
        else:
            lines.append(f"{(value := f'%l{step}')} = load i8, ptr {pointer}{marks}")
    opening = [pick("", declaration), "br label %body", "body:", "%i = phi i8 [0, %entry]" + ", [1, %body]" * is_loop]
    opening += [pick("", declaration), "%at = getelementptr i8, ptr %p, i8 %i"]
    closing = ["%again = icmp eq i8 %i, 0", "br i1 %again, label %body, label %exit" if is_loop else "br label %exit"]
    heading = "i8 @f(ptr noundef %p, ptr noundef %q, i8 noundef %x)"
    return _function(heading, *opening, *lines, *closing, "exit:", f"ret i8 {value}", rest=loop_pairs.SCOPES)


@_generator
def narrow_vector(pick):
    type, number = pick(("<2 x i3>", "i6"), ("<8 x i1>", "i8"), ("<3 x i4>", "i12"))
    lines = [f"%n = trunc i16 {pick('%x', '5', '6')} to {number}", f"%v = bitcast {number} %n to {type}"]
    lines.append(f"store {pick(f'{type} %v', f'{number} %n')}, ptr {pick('%p', '%q')}, align 1")
    lines += [f"%l = load {type}, ptr {pick('%p', '%q')}, align 1", f"%r = bitcast {type} %l to {number}"]
    heading = f"{number} @f(ptr noundef %p, ptr noundef %q, i16 noundef %x)"
    return _function(heading, *lines, f"ret {number} {pick('%r', '%n')}")


@_generator
def stack_object(pick):
    is_late, alloca, pointers = pick(True, False), "%a = alloca i8", ("%a", "%a", "%p", "%copy")
    lines = ["" if is_late else alloca, "br i1 %c, label %then, label %else", "else:", "ret ptr %p", "then:"]
    lines += [alloca if is_late else "", f"store i8 {pick(1, 2)}, ptr {pick(*pointers)}"]
    lines.append(f"{pick('', '', 'tail')} call void @llvm.memmove(ptr {pick(*pointers)}, ptr %a, i64 1, i1 false)")
    lines.append(pick("", "", "call void @use(ptr %a)"))
    heading = f"{pick('', '', 'dereferenceable(1)')} ptr @f(ptr %p, ptr byval(i8) %copy, i1 noundef %c)"
    heading += pick("", "", "", " memory(argmem: read)", " memory(argmem: readwrite)")
    return _function(heading, *lines, f"ret ptr {pick('%p', '%p', '%a')}", rest="declare void @use(ptr)")


@_generator
def choice_before_a_call(pick):
    values = ("%f", "%f", "%x", "0", "1")
    lines = [f"%f = freeze i2 {pick('poison', 'undef', '%x')}", f"%r = call noundef i2 @answer(i2 {pick(*values)})"]
    lines += [f"%d = {pick('sub', 'xor', 'or')} i2 %r, {pick(*values)}", f"%q = {pick('udiv', 'add', 'and')} i2 1, %d"]
    return _function("i2 @f(i2 %x)", *lines, f"ret i2 {pick('%q', '%q', '%f', '0')}", rest="declare i2 @answer(i2)")


@_generator
def shared_reference(pick):
    pointers = ("%p", "%p", "%q", "poison")
    lines = ["%slot = alloca ptr", f"store ptr {pick(*pointers)}, ptr {pick('%slot', '%slot', '%q')}"]
    lines += [f"%again = load ptr, ptr {pick('%slot', '%q')}", f"%v = load i8, ptr {pick('%p', '%again')}"]
    lines += [
        f"%u = {pick('and', 'mul', 'or', 'lshr')} i8 undef, {pick(1, 6)}",
        f"%r = or i8 %v, {pick('%u', '0', '1')}",
    ]
    lines.append(pick("", f"store i8 %v, ptr {pick('%p', '%q', '%again')}"))
    promises = f"{pick('noalias', 'noalias', '')} {pick('readonly', 'readonly', '')}"
    promises += pick("", " captures(address, read_provenance)", " captures(none)")
    return _function(f"i8 @f(ptr noundef {promises} %p, ptr noundef %q)", *lines, "ret i8 %r")


@_generator
def reduction(pick):
    operator, count = pick("add", "add", "xor", "or"), pick(1, 2, 3)
    lines = ["br label %body", "body:", "%i = phi i3 [0, %entry], [%next, %body]"]
    lines += [f"%s{at} = phi i3 [{pick(0, 0, 0, 1)}, %entry], [%t{at}, %body]" for at in range(count)]
    lines += ["%a0 = mul i3 %i, %x", "%a1 = udiv i3 %x, 3", "%a2 = and i3 %i, 5"]
    sums = [f"%s{at}" for at in range(count)]
    for at in range(3):
        lines.append(f"%h{at} = {operator} i3 {sums[at % count]}, %a{at}")
        sums[at % count] = f"%h{at}"
    lines += [f"%t{at} = bitcast i3 {each} to i3" for at, each in enumerate(sums)]
    lines += ["%next = add i3 %i, 1", "%more = icmp ult i3 %i, %n", "br i1 %more, label %body, label %exit", "exit:"]
    rest = [f"%t{at}" if at < count else "0" for at in (1, 2)]
    lines += [f"%half = {operator} i3 %t0, {rest[0]}", f"%r = {pick(operator, operator, 'sub')} i3 %half, {rest[1]}"]
    return _function("i3 @f(i3 noundef %x, i3 noundef %n)", *lines, "ret i3 %r")


@_generator
def extreme(pick):
    lines, values = [], ("%x", "%y", "%z", "1")
    for step in range(3):
        a, b = f"%v{step - 1}" if step else pick(*values), pick(*values)
        name, test = pick(("umin", "ult"), ("umin", "ult"), ("umax", "ugt"), ("smin", "slt"), ("smax", "sge"))
        selected = f"%c{step} = icmp {test} i2 {a}, {b}\n%v{step} = select i1 %c{step}, i2 {a}, i2 {b}"
        lines.append(pick(selected, f"%v{step} = call i2 @llvm.{name}.i2(i2 {a}, i2 {b})"))
    return _function("i2 @f(i2 noundef %x, i2 noundef %y, i2 noundef %z)", *lines, "ret i2 %v2")


@_generator
def repeated_choice(pick):
    lines = [f"%{name} = {pick('freeze i2 %x', 'freeze i2 %x', 'freeze i2 poison', 'or i2 %x, 0')}" for name in "abc"]
    values = ("%a", "%b", "%c")
    lines += [f"%d = sub i2 {pick(*values)}, {pick(*values)}", f"%r = xor i2 %d, {pick(*values, '0', '0')}"]
    return _function("i2 @f(i2 %x)", *lines, "ret i2 %r")


@_generator
def unescaped_object(pick):
    pointers = ("%a", "%b", "%heap", "%either", "%either", "%p")
    lines = ["%a = alloca i8", "%b = alloca i8", "%heap = call noalias ptr @allocate()"]
    lines.append(f"%either = select i1 %c, ptr %a, ptr {pick('%b', '%heap', '%p')}")
    lines += [f"store i8 {pick(1, 2)}, ptr {each}" for each in ("%a", "%b", pick(*pointers))]
    lines.append(pick("", f"store ptr {pick(*pointers)}, ptr %q"))
    bundle = pick("", "", "", f'["deopt"(ptr {pick(*pointers)})]')
    lines.append(f"call void @use(ptr {pick('%p', '%p', '%p', *pointers)}) {bundle}")
    lines += [f"%r = load i8, ptr {pick(*pointers)}", pick("", f"store i8 {pick('%r', 3)}, ptr {pick(*pointers)}")]
    heading, rest = f"i8 @f(ptr noundef %p, ptr noundef %q, i1 {pick('', 'noundef')} %c)", "declare ptr @allocate()"
    return _function(heading, *lines, f"ret i8 {pick('%r', '%r', 1)}", rest=f"declare void @use(ptr)\n{rest}")


@_generator
def virtual_table(pick):
    def entry():
        limit = pick("", "inrange(0, 1)", "inrange(0, 1)", "inrange(0, 2)")
        return f"getelementptr {limit} (i8, ptr @table, i64 {pick(1, 2)})"

    lines = [f"store ptr {entry()}, ptr %p", f"%r = load i8, ptr {pick(entry(), '%p')}", "ret i8 %r"]
    return _function("i8 @f(ptr noundef %p)", *lines, rest='@table = constant [4 x i8] c"abcd"')


@_generator
def address_space(pick):
    far, layout = "ptr addrspace(1)", pick("", "", "", 'target datalayout = "p1:32:32"')
    pointers = [f"{far} {each}" for each in ("%p", "%p", "%cast", "%next", "%made", "@g", "null")]
    lines = ["%local = alloca i16", f"%cast = addrspacecast ptr {pick('%q', '%local')} to {far}"]
    lines.append(f"%next = getelementptr {pick('', 'inbounds', 'nuw')} i8, {pick(*pointers[:3])}, i64 {pick(0, 1, -1)}")
    lines += [f"%bits = ptrtoint {pick(*pointers[:4])} to i64", f"%made = inttoptr i64 %bits to {far}"]
    places = [*pointers[:-1], "ptr %q", "ptr %local"]
    lines += [f"store i8 {pick(1, 2)}, {pick(*places)}" for _ in range(2)]
    lines.append(pick("", "", f"store {pick(*pointers)}, ptr %q, align 1"))
    lines += [f"%v = load i8, {pick(*places)}", f"%c = icmp eq {pick(*pointers)}, {pick('null', '%p')}"]
    lines.append(f"%r = select i1 %c, i8 {pick('%v', 1)}, i8 {pick('%v', 2)}")
    heading = f"i8 @f({far} noundef {pick('', '', 'noalias', 'nonnull', 'dereferenceable(1)')} %p, ptr noundef %q)"
    return f"{layout}\n" + _function(heading, *lines, "ret i8 %r", rest="@g = addrspace(1) global i16 0")


def construct_pair(random: Random) -> Pair:
    family, seed = random.choice(list(_GENERATORS)), random.getrandbits(32)
    source = str(parse(_GENERATORS[family](Tape(seed))))
    target, steps = source, []
    if random.random() < 0.7:
        # This counts a target's decisions. The first may fix the function's type.
        _GENERATORS[family](tape := Tape(seed, redrawn=[0]))
        redrawn = random.sample(range(2, tape.count + 1), random.choice((1, 2)))
        target, steps = str(parse(_GENERATORS[family](Tape(seed, redrawn)))), ["decide otherwise"]
    # LLVM's passes ask the target about its own intrinsics.
    if "aarch64" not in target and (target == source or random.random() < 0.5):
        target, step = _optimised(target, random)
        steps.append(step)
    if target == source or random.random() < 0.2:
        target, step = edited(target, ARBITRARY, random)
        steps.append(step)
    if random.random() < 0.3:
        source, target, steps = target, source, [*steps, "backwards"]
    return Pair(family, tuple(steps), source, target, "f", Assumptions(undef_inputs=random.random() < 0.3))
