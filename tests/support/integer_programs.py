"""Random C functions on integers of mixed types, each with a Python twin that follows C's rules and notes each wrap."""

import operator
import random
from typing import NamedTuple


class CType(NamedTuple):
    name: str
    bits: int
    is_signed: bool

    def wrap(self, number):
        low = -(1 << self.bits - 1) if self.is_signed else 0
        return (number - low) % (1 << self.bits) + low


INT, UNSIGNED = CType("int", 32, True), CType("unsigned", 32, False)
LONG, SIZE = CType("long", 64, True), CType("unsigned long", 64, False)
NARROW = [CType("unsigned char", 8, False), CType("signed char", 8, True), CType("unsigned short", 16, False)]
PARAMETERS = ["x", "y", "n", "*a"]
_MOST_ITERATIONS = 400
_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "&": operator.and_, "|": operator.or_}
_OPERATORS |= {"^": operator.xor, ">>": operator.rshift, "/": lambda a, b: abs(a) // b * (-1 if a < 0 else 1)}
_TESTS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "!=": operator.ne}


class Undefined(Exception):
    pass


class TooLong(Exception):
    pass


class Run:
    def __init__(self, values):
        self.values, self.iterations, self.has_wrapped = dict(values), 0, False

    def convert(self, number, type):
        self.has_wrapped |= type.wrap(number) != number
        return type.wrap(number)


class Code(NamedTuple):
    """An expression or a statement: its C text, what it does to a run, and an expression's type."""

    text: str
    run: object
    type: CType = INT


def _promoted(type):
    return INT if type.bits < 32 else type


def _binary(left, sign, right):
    type = max(_promoted(left.type), _promoted(right.type), key=lambda each: (each.bits, not each.is_signed))
    type = _promoted(left.type) if sign == ">>" else type

    def run(state):
        a, b = state.convert(left.run(state), type), state.convert(right.run(state), type)
        if sign in _TESTS:
            return int(_TESTS[sign](a, b))
        exact = _OPERATORS[sign](a, b)
        if type.is_signed and type.wrap(exact) != exact:
            raise Undefined
        return state.convert(exact, type)

    return Code(f"({left.text} {sign} {right.text})", run, INT if sign in _TESTS else type)


def _constant(number):
    return Code(f"({number})", lambda state: number)


def _sequence(statements):
    return Code("\n".join(each.text for each in statements), lambda state: [each.run(state) for each in statements])


class RandomFunction:
    """`T name(T x, T y, T n, T *a)`. With a `callee`, it may call that."""

    def __init__(self, name, seed, callee=None):
        self.name, self.random, self._callee = name, random.Random(seed), callee
        self._palette = self.random.choice([[LONG], [UNSIGNED], [SIZE], [INT, UNSIGNED], [INT, UNSIGNED, LONG, SIZE]])
        self._palette = self._palette * 3 + NARROW * (self.random.random() < 0.3)
        self.types = {name: self.random.choice(self._palette) for name in [*PARAMETERS, "result"]}
        statements = [self._statement(PARAMETERS, 2) for _ in range(self.random.randint(1, 2))]
        self._body = _sequence([*statements, self._assign("result", self._expression(PARAMETERS, 1))])
        parameters = ", ".join(f"{self.types[each].name} {each}" for each in PARAMETERS)
        result = self.types["result"].name
        self.text = f"{result} {name}({parameters}) {{ {result} result;\n{self._body.text}\nreturn result; }}"

    @property
    def is_all_unsigned(self):
        is_own = not any(type.is_signed for type in self.types.values())
        return is_own and (self._callee is None or self._callee.is_all_unsigned)

    def call(self, state):
        """Raises if the run is undefined, or is cut short."""
        self._body.run(state)
        return state.values["result"]

    def _variable(self, name):
        return Code(name, lambda state: state.values[name], self.types[name])

    def _expression(self, names, depth):
        kind = self.random.random() if depth else 0
        if kind < 0.4:
            return self.random.choice([*map(self._variable, names), _constant(self.random.choice([0, 1, 2, -3]))])
        left = self._expression(names, depth - 1)
        if kind < 0.5:
            type = self.random.choice(self._palette)
            return Code(f"(({type.name}){left.text})", lambda state: state.convert(left.run(state), type), type)
        if kind < 0.6:
            return _binary(left, self.random.choice(["/", ">>"]), _constant(2))
        return _binary(left, self.random.choice("+++---*&|^"), self._expression(names, depth - 1))

    def _assign(self, name, value):
        def run(state):
            state.values[name] = state.convert(value.run(state), self.types[name])

        return Code(f"{name} = {value.text};", run)

    def _step(self, name):
        sign, amount = self.random.choice(
            [("+", 1), ("+", 1), ("-", 1), ("-", 1), ("+", 2), ("-", 3), ("*", 2), ("/", 2)]
        )
        step = self._assign(name, _binary(self._variable(name), sign, _constant(amount)))
        return step._replace(text=f"({name}){sign}{sign};") if amount == 1 else step, sign

    def _statement(self, names, depth):
        kind, target = self.random.random() if depth else self.random.uniform(0.6, 1), self.random.choice(PARAMETERS)
        if kind < 0.45:
            return self._loop(names, depth)
        if kind < 0.6:
            test = _binary(self._expression(names, 0), self.random.choice(list(_TESTS)), self._expression(names, 0))
            then = self._statement(names, depth - 1)
            return Code(f"if {test.text} {{\n{then.text} }}", lambda state: test.run(state) and then.run(state))
        if kind < 0.7:
            return self._step(target)[0]
        if kind < 0.8 and self._callee:
            return self._assign(target, self._call(names))
        return self._assign(target, self._expression(names, 2))

    def _call(self, names):
        callee, arguments = self._callee, [self._expression(names, 1) for _ in PARAMETERS]
        types = [callee.types[name] for name in PARAMETERS]

        def run(state):
            values = [state.convert(each.run(state), type) for each, type in zip(arguments, types, strict=True)]
            own, state.values = state.values, dict(zip(PARAMETERS, values, strict=True))
            result, state.values = callee.call(state), own
            return result

        texts = [*(each.text for each in arguments[:-1]), f"&({types[-1].name}){{{arguments[-1].text}}}"]
        return Code(f"{callee.name}({', '.join(texts)})", run, callee.types["result"])

    def _loop(self, names, depth):
        counter = f"i{len(self.types)}"
        self.types[counter] = self.random.choice(self._palette)
        start, (step, sign) = self._assign(counter, self._expression(names, 1)), self._step(counter)
        moving = self._variable(counter)
        moving = _binary(moving, "+", _constant(1)) if self.random.random() < 0.15 else moving
        predicate = self.random.choice(["<", "<", "<=", "!="] if sign in "+*" else [">", ">", ">=", "!="])
        limit = _constant(0) if sign == "/" else self._expression(names, 1)
        test, is_beyond = _binary(moving, predicate, limit), _binary(moving, ">" if sign in "+*" else "<", limit)
        low_bits = _binary(self._variable("y"), "&", _constant(3))
        also = _binary(low_bits, "!=", _constant(3)) if self.random.random() < 0.25 else _constant(1)
        body = self._statement([*names, counter], depth - 1)

        def run(state):
            start.run(state)
            if predicate == "!=" and is_beyond.run(state):
                state.has_wrapped = True  # It can meet its limit in no other way.
            while test.run(state) and also.run(state):
                state.iterations += 1
                if state.iterations > _MOST_ITERATIONS:
                    raise TooLong
                body.run(state)
                step.run(state)

        condition = test.text if also.text == "(1)" else f"{test.text} && {also.text}"
        declaration = f"{self.types[counter].name} {start.text}"
        return Code(f"{{ {declaration}\nwhile ({condition}) {{\n{body.text}\n{step.text} }} }}", run)
