"""Generates small modules of IR with one function, @f, that uses a few randomly chosen features."""

import re
from collections import Counter
from random import Random

#: Each is a method of `_Generator` that emits a statement.
FEATURES = (
    *("arithmetic", "undef", "memory", "loop", "call", "heap", "tbaa", "lifetime", "helper", "library"),
    *("data", "floating", "vector", "pointers"),
)

_HEADER = """\
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-pc-linux-gnu"
"""
#: By name, with `T` for the function's integer type. A module has those that it mentions.
DECLARATIONS = {
    "@counter": "@counter = global T 5",
    "@table": "@table = constant [4 x T] [T 1, T 2, T 3, T 5]",
    "@text": '@text = private constant [4 x i8] c"abc\\00"',
    "@hidden": "@hidden = internal global T 0",
    "@event": "declare T @event(T)",
    "@use": "declare void @use(ptr)",
    "@get": "declare ptr @get()",
    "@peek": "declare T @peek(ptr) memory(argmem: read) nounwind willreturn",
    "@poke": "declare void @poke(ptr captures(none)) memory(argmem: readwrite) nounwind willreturn",
    "@pure": "declare T @pure(T) memory(none) nounwind willreturn",
    "@choose": "declare ptr @choose(ptr) memory(none) nounwind willreturn",
    "@malloc": 'declare noalias ptr @malloc(i64) allockind("alloc,uninitialized") allocsize(0) "alloc-family"="malloc"'
    " memory(inaccessiblemem: readwrite, errnomem: write) nounwind willreturn",
    "@free": 'declare void @free(ptr allocptr captures(none)) allockind("free") "alloc-family"="malloc"'
    " memory(argmem: readwrite, inaccessiblemem: readwrite) nounwind willreturn",
    "@memcmp": "declare i32 @memcmp(ptr captures(none), ptr captures(none), i64) memory(argmem: read)"
    " nounwind willreturn",
    "@strlen": "declare i64 @strlen(ptr captures(none)) memory(argmem: read) nounwind willreturn",
    "@strcpy": "declare ptr @strcpy(ptr, ptr)",
    "@strcmp": "declare i32 @strcmp(ptr, ptr)",
    "@measure": "declare float @measure(float)",
    "@__errno_location": "declare ptr @__errno_location() memory(none) nounwind willreturn",
}
_TYPE_TAGS = """\
!0 = !{!"root"}
!1 = !{!"int", !0, i64 0}
!2 = !{!"float", !0, i64 0}
!3 = !{!1, !1, i64 0}
!4 = !{!2, !2, i64 0}
"""
BINARY = ("add", "add", "sub", "mul", "and", "or", "xor", "shl", "lshr", "ashr", "udiv", "sdiv", "urem", "srem")
FLAGS = {
    **dict.fromkeys(("add", "sub", "mul", "shl", "trunc"), ("nsw", "nuw")),
    **dict.fromkeys(("lshr", "ashr", "udiv", "sdiv"), ("exact",)),
    **dict.fromkeys(("fadd", "fsub", "fmul", "fdiv", "fcmp"), ("nnan", "ninf", "nsz")),
    "or": ("disjoint",),
    "zext": ("nneg",),
    "icmp": ("samesign",),
    "getelementptr": ("inbounds", "nuw", "nusw"),
}
PREDICATES = ("eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge")


def generate(random: Random, features: list[str], with_undef: bool) -> str:
    """Unless `with_undef`, it has no `undef` and reads no uninitialised memory."""
    return _Generator(random, features, with_undef).module()


class _Generator:
    def __init__(self, random, features, with_undef):
        self.random, self.features, self.with_undef = random, features, with_undef
        is_plain = set(features) <= {"arithmetic", "undef", "loop", "helper"}
        self.type = random.choice(("i2", "i3", "i4", "i8") if is_plain else ("i8", "i8", "i32"))
        self.bits = int(self.type[1:])
        self.lines, self.allocas, self.helpers = [], [], []
        self.block, self.count, self.depth = "entry", 0, 0
        #: What is in scope.
        self.numbers, self.places = ["%x", "%y"], ["%p", "%q"]

    def module(self):
        random, T = self.random, self.type
        for feature in random.sample(self.features, len(self.features)):
            getattr(self, feature)()
        self.statements(random.choice((0, 0, 1, 1, 2)))
        result = self.numbers[-1]
        mentions = Counter(re.findall(r"%[\w.]+", " ".join(self.lines)))
        # A mutation of a value that nothing uses would test little.
        for unused in [each for each in self.numbers[2:-1] if mentions[each] == 1][-2:]:
            result = self.value(f"{random.choice(('add', 'xor'))} {T} {result}, {unused}")
        body = "\n".join(["entry:", *self.allocas, *self.lines, f"ret {T} {result}"])
        parameters = [f"{T} {random.choice(('', 'noundef'))} {name}" for name in ("%x", "%y")]
        qualifiers = ("", "noundef", "noundef", "noundef", "noalias noundef", "dereferenceable(8)")
        parameters += [f"ptr {random.choice(qualifiers)} {name}" for name in ("%p", "%q") if name in body]
        code = "\n".join([*self.helpers, f"define {T} @f({', '.join(parameters)}) {{\n{body}\n}}\n"])
        declared = [text.replace("T", T) for name, text in DECLARATIONS.items() if name in code]
        return "\n".join([_HEADER, *declared, code, _TYPE_TAGS if "!tbaa" in code else ""])

    def statements(self, count):
        for _ in range(count):
            small = [each for each in self.features if each not in ("loop", "heap")]
            getattr(self, self.random.choice([*small, "arithmetic", *([] if self.depth else ["branch"])]))()

    def name(self, stem="v"):
        self.count += 1
        return f"{stem}{self.count}"

    def value(self, text):
        name = f"%{self.name()}"
        self.lines.append(f"{name} = {text}")
        return name

    def number(self, text):
        self.numbers.append(self.value(text))

    def start(self, label):
        self.lines.append(f"{label}:")
        self.block = label

    def constant(self):
        top = 1 << self.bits - 1
        return str(self.random.choice((0, 1, 1, 2, 2, 3, -1, top - 1, -top, self.random.randrange(top))) % (2 * top))

    def variable(self):
        return self.random.choice([*self.numbers[-2:], *self.numbers[-1:], *self.numbers])

    def operand(self):
        return self.constant() if self.random.random() < 0.45 else self.variable()

    def condition(self):
        return self.value(f"icmp {self.random.choice(PREDICATES)} {self.type} {self.variable()}, {self.operand()}")

    def resized(self, value, old, new):
        if old == new:
            return value
        return self.value(f"{'trunc' if int(old[1:]) > int(new[1:]) else 'zext'} {old} {value} to {new}")

    def arithmetic(self):
        random, T = self.random, self.type
        kind = random.random()
        if kind < 0.7:
            opcode = random.choice(BINARY)
            flag = random.choice(("", "", *FLAGS.get(opcode, ())))
            is_small_shift = "sh" in opcode and random.random() < 0.7
            right = random.randrange(self.bits) if is_small_shift else self.operand()
            self.number(f"{opcode} {flag} {T} {self.variable()}, {right}")
        elif kind < 0.9:
            self.number(f"select i1 {self.condition()}, {T} {self.operand()}, {T} {self.operand()}")
        else:
            name = random.choice(("smax", "umin", "uadd.sat", "ssub.sat"))
            self.number(f"call {T} @llvm.{name}.{T}({T} {self.variable()}, {T} {self.operand()})")

    def undef(self):
        random, T = self.random, self.type
        special = random.choice(("undef", "undef", "poison")) if self.with_undef else "poison"
        match random.randrange(5):
            case 4:
                name = random.choice(("smax", "umin", "uadd.sat"))
                self.number(f"call {T} @llvm.{name}.{T}({T} {special}, {T} {self.operand()})")
            case 0:
                self.number(f"select i1 {self.condition()}, {T} {self.variable()}, {T} {special}")
            case 1 if self.with_undef:
                self.number(f"{random.choice(('and', 'or', 'mul'))} {T} {self.operand()}, undef")
            case 2:
                self.number(f"mul {T} {self.variable()}, 2")
            case _:
                self.number(f"freeze {T} {self.variable()}")

    def scoped(self, count):
        """Statements whose values go out of scope afterwards. It gives the last number."""
        numbers, places = list(self.numbers), list(self.places)
        self.depth += 1
        self.statements(count)
        self.depth -= 1
        last, self.numbers, self.places = self.numbers[-1], numbers, places
        return last

    def branch(self):
        then, join, before, other = self.name("then"), self.name("join"), self.block, self.operand()
        self.lines.append(f"br i1 {self.condition()}, label %{then}, label %{join}")
        self.start(then)
        last, end = self.scoped(self.random.randint(1, 2)), self.block
        self.lines.append(f"br label %{join}")
        self.start(join)
        self.number(f"phi {self.type} [ {last}, %{end} ], [ {other}, %{before} ]")

    def loop(self):
        """It counts up to a bound, with the test at its top or at its bottom."""
        random, T = self.random, self.type
        head, body, done = (self.name(stem) for stem in ("head", "body", "done"))
        index, total, before, first = f"%{self.name('i')}", f"%{self.name('sum')}", self.block, self.operand()
        bound = random.choice(("%x", "%y", "%y", "3"))
        test = f"icmp {random.choice(('ult', 'ult', 'slt', 'ne'))} {T}"
        is_rotated = random.random() < 0.5
        self.lines.append(f"br label %{head}")
        self.start(head)
        self.lines.append(f"{index} = phi {T} [ 0, %{before} ], [ {index}.next, %{body} ]")
        self.lines.append(f"{total} = phi {T} [ {first}, %{before} ], [ {total}.next, %{body} ]")
        if is_rotated:
            self.lines.append(f"br label %{body}")
        else:
            self.lines.append(f"br i1 {self.value(f'{test} {index}, {bound}')}, label %{body}, label %{done}")
        self.start(body)
        self.numbers += [total, index]
        last = self.scoped(random.randint(1, 2))
        self.lines.append(f"{total}.next = {random.choice(('add', 'xor', 'sub'))} {T} {total}, {last}")
        self.lines.append(f"{index}.next = add {random.choice(('', 'nuw', 'nsw'))} {T} {index}, 1")
        if is_rotated:
            self.lines.append(f"br i1 {self.value(f'{test} {index}.next, {bound}')}, label %{head}, label %{done}")
        else:
            self.lines.append(f"br label %{head}")
        self.start(done)
        self.numbers[-2:] = [f"{total}.next" if is_rotated else total]

    def place(self):
        base = self.random.choice([*self.places, self.places[-1]])
        if base not in ("%p", "%q") or self.random.random() < 0.65:
            return base
        index = self.random.choice(("1", self.variable()))
        return self.value(
            f"getelementptr {self.random.choice(('', 'inbounds'))} {self.type}, ptr {base}, {self.type} {index}"
        )

    def load(self, place, suffix=""):
        self.number(f"load {self.type}, ptr {place}, align 1{suffix}")
        self.sometimes_double()

    def sometimes_double(self):
        """Twice undef is even, which a target can get wrong."""
        if self.with_undef and self.random.random() < 0.2:
            self.number(f"mul {self.type} {self.numbers.pop()}, 2")

    def store(self, place, suffix=""):
        self.lines.append(f"store {self.type} {self.operand()}, ptr {place}, align 1{suffix}")

    def memory(self):
        for _ in range(self.random.randint(1, 3)):
            self.random.choice((self.load, self.store))(self.place())

    def tbaa(self):
        if self.random.random() < 0.3:
            self.retype(self.random.choice(self.places))
        for _ in range(self.random.randint(2, 4)):
            access = self.random.choice((self.load, self.store, self.store))
            access(self.random.choice(self.places), f", !tbaa !{self.random.choice((3, 4))}")

    def retype(self, place):
        """The bytes stay and their type changes, so only the rule of types tells a moved load from this one."""
        old, new = self.random.sample((3, 4), 2)
        self.number(f"load {self.type}, ptr {place}, align 1, !tbaa !{old}")
        value = self.numbers[-1]
        self.number(f"load {self.type}, ptr {place}, align 1, !tbaa !{old}")
        self.lines.append(f"store {self.type} {value}, ptr {place}, align 1, !tbaa !{new}")

    def call(self):
        T = self.type
        if self.random.random() < 0.4:
            self.random.choice((self.load, self.store))(self.place())
        match self.random.randrange(8):
            case 0 | 1:
                self.number(f"call {T} @{self.random.choice(('event', 'pure'))}({T} {self.operand()})")
                self.sometimes_double()
            case 2:
                self.number(f"call {T} @peek(ptr {self.place()})")
            case 3:
                self.load(self.value(self.random.choice(("call ptr @get()", f"call ptr @choose(ptr {self.place()})"))))
            case _:
                place = self.place()
                if self.random.random() < 0.5:
                    self.store(place)
                self.lines.append(f"call void @{self.random.choice(('use', 'poke'))}(ptr {place})")
                if self.random.random() < 0.5:
                    self.load(place)

    def heap(self):
        random, T = self.random, self.type
        block = self.value(f"call ptr @malloc(i64 {self.bits // 8 * random.choice((1, 2))})")
        if random.random() < 0.7:
            good, bad = self.name("good"), self.name("bad")
            self.lines.append(f"br i1 {self.value(f'icmp eq ptr {block}, null')}, label %{bad}, label %{good}")
            self.start(bad)
            if random.random() < 0.3:
                self.lines.append(f"store i32 22, ptr {self.value('call ptr @__errno_location()')}, align 4")
            self.lines.append(f"ret {T} {self.constant()}")
            self.start(good)
        self.store(block)
        self.places.append(block)
        self.scoped(random.randint(0, 1))
        self.places.pop()
        self.load(block)
        self.lines.append(
            random.choice((f"call void @free(ptr {block})",) * 3 + (f"store ptr {block}, ptr %p, align 1",))
        )

    def lifetime(self):
        slot, is_marked = f"%{self.name('slot')}", self.random.random() < 0.7
        self.allocas.append(f"{slot} = alloca {self.type}, align {self.bits // 8}")
        if is_marked:
            self.lines.append(f"call void @llvm.lifetime.start.p0(ptr {slot})")
        if not self.with_undef or self.random.random() < 0.8:
            self.store(slot)
        self.places.append(slot)
        self.random.choice((self.call, self.call, self.memory))()
        self.places.remove(slot)
        self.load(slot)
        if is_marked:
            self.lines.append(f"call void @llvm.lifetime.end.p0(ptr {slot})")

    def helper(self):
        random, T, name = self.random, self.type, f"@{self.name('helper')}"
        features = [each for each in self.features if each not in ("helper", "loop")] or ["arithmetic"]
        inner = _Generator(random, features, self.with_undef)
        inner.type, inner.bits, inner.depth, inner.places = T, self.bits, 1, ["%p"]
        inner.statements(random.randint(1, 2))
        body = "\n".join(["entry:", *inner.allocas, *inner.lines, f"ret {T} {inner.numbers[-1]}"])
        parameters, arguments = f"{T} %x, {T} %y", f"{T} {self.variable()}, {T} {self.operand()}"
        if "%p" in body:
            parameters, arguments = f"{parameters}, ptr %p", f"{arguments}, ptr {self.place()}"
        self.helpers.append(f"define internal {T} {name}({parameters}) alwaysinline {{\n{body}\n}}")
        self.number(f"call {T} {name}({arguments})")

    def library(self):
        random = self.random
        a, b, size = self.place(), random.choice((self.place(), "@text")), random.choice((1, 1, self.bits // 8))
        match random.randrange(7):
            case 5:
                self.value(f"call ptr @strcpy(ptr {a}, ptr @text)")
            case 6:
                order = self.value(f"call i32 @strcmp(ptr {b}, ptr @text)")
                self.number(f"zext i1 {self.value(f'icmp eq i32 {order}, 0')} to {self.type}")
            case 0 | 1:
                order = self.value(
                    f"call i32 @memcmp(ptr {a}, ptr {b}, i64 {size + (a in ('%p', '%q') and b == '@text')})"
                )
                if random.random() < 0.4:
                    order = self.value(f"sub {random.choice(('', 'nsw'))} i32 0, {order}")
                test = self.value(f"icmp {random.choice(('eq', 'slt', 'sgt'))} i32 {order}, 0")
                self.number(f"zext i1 {test} to {self.type}")
            case 2:
                self.numbers.append(self.resized(self.value(f"call i64 @strlen(ptr {b})"), "i64", self.type))
            case 3:
                name = random.choice(("memcpy", "memmove"))
                self.lines.append(f"call void @llvm.{name}.p0.p0.i64(ptr {a}, ptr {b}, i64 {size}, i1 false)")
            case _:
                self.lines.append(f"call void @llvm.memset.p0.i64(ptr {a}, i8 {size}, i64 {size}, i1 false)")

    def data(self):
        T = self.type
        if self.random.random() < 0.35:
            index = self.value(f"and {T} {self.variable()}, 3")
            self.load(self.value(f"getelementptr inbounds {T}, ptr @table, {T} {index}"))
        else:
            self.places.append(self.random.choice(("@counter", "@counter", "@hidden")))
            self.memory()

    def floating(self):
        random, T = self.random, self.type
        a = self.value(
            f"bitcast i32 {self.variable()} to float" if T == "i32" else f"sitofp {T} {self.variable()} to float"
        )
        if random.random() < 0.4:
            a = self.value(f"call float @{random.choice(('measure', 'llvm.fabs.f32'))}(float {a})")
        b = random.choice(("0.0", "-0.0", "1.0", "2.0", a))
        opcode = random.choice(("fadd", "fsub", "fmul"))
        c = self.value(f"{opcode} {random.choice(('', '', *FLAGS[opcode]))} float {a}, {b}")
        if T == "i32" and random.random() < 0.5:
            self.number(f"bitcast float {c} to i32")
        else:
            test = self.value(f"fcmp {random.choice(('oeq', 'une', 'olt', 'uge'))} float {c}, {b}")
            self.number(f"zext i1 {test} to {T}")

    def vector(self):
        random, T, V = self.random, self.type, f"<2 x {self.type}>"
        first = self.value(
            f"insertelement {V} {random.choice(('poison', 'zeroinitializer'))}, {T} {self.variable()}, i32 0"
        )
        both = self.value(f"insertelement {V} {first}, {T} {self.operand()}, i32 1")
        mask = f"<i32 {random.randrange(4)}, i32 {random.randrange(4)}>"
        mixed = self.value(f"shufflevector {V} {both}, {V} {first}, <2 x i32> {mask}")
        result = self.value(f"{random.choice(BINARY[:8])} {V} {mixed}, {both}")
        self.number(f"extractelement {V} {result}, i32 {random.randrange(2)}")

    def pointers(self):
        random, a, b = self.random, self.place(), self.place()
        match random.randrange(5):
            case 4:
                self.lines.append(f"store i64 {self.value(f'ptrtoint ptr {a} to i64')}, ptr %p, align 1")
            case 0:
                test = self.value(f"icmp {random.choice(('eq', 'ne', 'ult'))} ptr {a}, {random.choice((b, 'null'))}")
                self.load(self.value(f"select i1 {test}, ptr {a}, ptr {b}"))
            case 1:
                self.lines.append(f"store ptr {a}, ptr %p, align 1")
            case 2:
                random.choice((self.load, self.store))(self.value("load ptr, ptr %p, align 1"))
            case _:
                self.numbers.append(self.resized(self.value(f"ptrtoint ptr {a} to i64"), "i64", self.type))
