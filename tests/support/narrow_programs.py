"""Random functions of two 3-bit arguments, with branches, loops, arrays, stores and calls."""

from itertools import count
from random import Random

from burnish.toolchain import llvm

VARIABLES = ["%x", "%y", "%z"]
BINARY = ["add", "sub", "mul", "and", "and", "or", "or", "xor", "add nsw", "sub nuw"]
PREDICATES = ["eq", "ne", "ult", "uge", "slt", "sgt"]


class _Writer:
    def __init__(self, random: Random, sinks: list[str]) -> None:
        self.random, self.sinks = random, sinks
        self.lines: list[str] = []
        self.numbers = count()

    def value(self, text: str) -> str:
        name = f"%v{next(self.numbers)}"
        self.lines.append(f"{name} = {text}")
        return name

    def element(self, array: str) -> str:
        index = self.value(f"zext i3 {self.value(f'and i3 {self.operand()}, 3')} to i8")
        return self.value(f"getelementptr inbounds [4 x i3], ptr {array}, i8 0, i8 {index}")

    def operand(self) -> str:
        return self.value(f"load i3, ptr {self.random.choice(VARIABLES)}")

    def either(self) -> str:
        return self.operand() if self.random.random() < 0.5 else str(self.random.randrange(-4, 4))

    def condition(self) -> str:
        return self.value(f"icmp {self.random.choice(PREDICATES)} i3 {self.operand()}, {self.either()}")

    def expression(self) -> str:
        match self.random.randrange(12):
            case 0:
                return self.value(f"select i1 {self.condition()}, i3 {self.either()}, i3 {self.either()}")
            case 1:
                return self.value(f"load i3, ptr {self.element(self.random.choice(['@table', '%local']))}")
            case 2:
                shift = self.random.choice(["shl", "lshr", "ashr"])
                return self.value(f"{shift} i3 {self.operand()}, {self.random.randrange(1, 3)}")
            case 3:
                divisor = self.value(f"or i3 {self.operand()}, {self.random.choice([1, 2, 3])}")
                return self.value(f"{self.random.choice(['udiv', 'urem'])} i3 {self.operand()}, {divisor}")
            case 4:
                return self.value(f"call i3 @helper(i3 {self.operand()})")
        return self.value(f"{self.random.choice(BINARY)} i3 {self.operand()}, {self.either()}")

    def statements(self, number: int, depth: int) -> None:
        for _ in range(number):
            choice = self.random.randrange(10)
            if choice < 2 and depth:
                self.branch(depth - 1)
            elif choice < 4 and depth:
                self.loop(depth - 1)
            elif choice < 6:
                self.output(self.random.choice(self.sinks))
            else:
                self.lines.append(f"store i3 {self.expression()}, ptr {self.random.choice(VARIABLES)}")

    def output(self, sink: str) -> None:
        value = self.expression()
        is_call = sink == "@emit"
        self.lines.append(f"call void @emit(i3 {value})" if is_call else f"store i3 {value}, ptr {self.element(sink)}")

    def branch(self, depth: int) -> None:
        label = f"if{next(self.numbers)}"
        self.lines.append(f"br i1 {self.condition()}, label %{label}.then, label %{label}.else")
        for arm in ("then", "else"):
            self.lines.append(f"{label}.{arm}:")
            self.statements(self.random.randrange(2) + (arm == "then"), depth)
            self.lines.append(f"br label %{label}.end")
        self.lines.append(f"{label}.end:")

    def loop(self, depth: int) -> None:
        label = f"loop{next(self.numbers)}"
        bound = self.value(f"and i3 {self.operand()}, 3") if self.random.random() < 0.5 else self.random.randrange(1, 4)
        self.lines += [f"store i3 0, ptr %i{depth}", f"br label %{label}", f"{label}:"]
        counter = self.value(f"load i3, ptr %i{depth}")
        goes_on = self.value(f"icmp {self.random.choice(['ult', 'ult', 'ne'])} i3 {counter}, {bound}")
        self.lines += [f"br i1 {goes_on}, label %{label}.body, label %{label}.end", f"{label}.body:"]
        self.statements(self.random.randrange(1, 3), depth)
        self.lines.append(f"store i3 {self.value(f'add i3 {counter}, 1')}, ptr %i{depth}")
        self.lines += [f"br label %{label}", f"{label}.end:"]


def narrow_program(seed: int, sinks: list[str]) -> str:
    """A module with the function @f. `sinks` are among %local, @out and @emit; @out starts and is left all written."""
    random = Random(seed)
    writer = _Writer(random, sinks)
    writer.lines += [f"{name} = alloca i3" for name in [*VARIABLES, "%i0", "%i1"]] + ["%local = alloca [4 x i3]"]
    writer.lines += ["store i3 %a, ptr %x", "store i3 %b, ptr %y", "store i3 1, ptr %z"]
    for array in ["%local", *(["@out"] if "@out" in sinks else [])]:
        writer.lines.append(f"store [4 x i3] [i3 2, i3 2, i3 1, i3 0], ptr {array}")
    writer.statements(4, 2)
    writer.lines.append(f"ret i3 {writer.expression()}")
    table = ", ".join(f"i3 {random.randrange(4)}" for _ in range(4))
    body = "\n".join(writer.lines)
    text = f"""
        @table = constant [4 x i3] [{table}]
        @out = global [4 x i3] zeroinitializer
        declare void @emit(i3)
        define i3 @helper(i3 %n) {{
          %low = and i3 %n, 5
          %next = add i3 %low, 3
          ret i3 %next
        }}
        define i3 @f(i3 %a, i3 %b) {{
          {body}
        }}"""
    return llvm.promote_to_ssa(llvm.canonicalise(text))
