"""Random innermost loops for `numeric_nests`: crossed statements, recurrences, running extremes and early exits."""

import random


class InnermostWriter:
    """Its arrays are the kernel's pointers, or places in the arena itself, whose bounds the compiler knows."""

    def __init__(self, seed: int) -> None:
        self._chance = chance = random.Random(seed)
        self.type = chance.choice(["float", "double", "float", "unsigned"])
        self._counter = chance.choice(["int", "long", "size_t", "unsigned"])
        self._leaves = chance.random() < 0.25
        self._is_global = chance.random() < (0.9 if self._leaves else 0.3)

    def _pick(self, *options):
        return self._chance.choice(options)

    def _rarely(self, probability=0.15):
        return self._chance.random() < probability

    def _element(self, arrays="abc"):
        array, index = self._pick(*arrays), self._pick("i", "i", "i", "i + 1", "i + 1", "i - 1", "i + 2", "i - 5")
        if self._rarely(0.08):
            index = self._pick("300 - i", "p", "i * (w & 1)", "i * step", "2 * i", "before", "i + p", "(char)i")
        index = index.replace("i", "(long)i", 1) if "-" in index else index
        if self._is_global:
            start = {"a": "ROOM", "b": "2 * ROOM + 1", "c": self._pick("3 * ROOM", "3 * ROOM", "3 * ROOM + w")}[array]
            return f"arena_{self.type}[{start} + {index}]"
        return f"{array}[{index}]"

    def _value(self, *scalars):
        x, y, z = (self._pick(self._element(), self._element(), *scalars) for _ in range(3))
        return self._pick(
            x,
            f"{x} + {y}",
            f"{x} * {y} + {z}",
            f"{x} - {y} * ({self.type})i",
            *[f"{x} < {y} ? {x} : {y}"] * self._rarely(0.3),
        )

    def _crossed(self):
        targets = (self._pick(*[self._element("bc")] * 4, "s", "t") for _ in range(self._pick(0, 1, 1, 2)))
        statements = [f"{each} = {self._value(*['s', 't'] * self._rarely(0.15))};" for each in targets]
        return [*statements, f"{self._element('c')} = {self._value('s')};"]

    def _extreme(self):
        absolute = {"float": "fabsf", "double": "fabs"}.get(self.type, "")
        key = self._pick(*[self._element("ab")] * 3, f"{absolute}({self._element()})", self._value())
        key = self._pick(key, key, f"({self.type})(int)({key} > 0.45f) * {self._pick('-0.0f', '1')}", f"0 * ({key})")
        test = self._pick("key {} s", "s {} key", "!(key {} s)").format(self._pick("<", ">", "<=", ">="))
        recorded = self._pick("", "", "place = i;", "place = i; t = other;", "place++;", "place = i + m; t = key;")
        statements = [f"{self.type} key = {key}, other = {self._element()};", f"if ({test}) {{ s = key; {recorded} }}"]
        return statements + [f"{self._element('c')} = s;"] * self._rarely(0.05)

    def _exit(self):
        limit = "-1400u" if self.type == "unsigned" else self._pick("0.85f", "0.86f", "9")
        test = self._pick(f"{self._element()} > {limit}", f"!({self._element()} <= {limit})", f"s > {limit}")
        test = self._pick(test, test, test, f"({test}) | ({self._element()} == 0)", f"{test} || i == p + 40")
        return f"if ({test}) {{ place = i; {self._pick('break;', 'goto done;', 't = 7; break;')} }}"

    def function(self, name):
        statements = self._extreme() if self._rarely(0.3) and not self._leaves else self._crossed()
        for _ in range(self._leaves * self._pick(1, 1, 2)):
            statements.insert(self._chance.randrange(len(statements) + 1), self._exit())
        start, end = self._pick("0", "0", "1", "p"), self._pick("3 * n + m", "2 * n", "4 * m + 1", "200")
        loop = f"for ({self._counter} i = {start}; i < {end}; i++)"
        if self._rarely():
            loop = f"for ({self._counter} i = {end}; i-- > {start};)"
        return f"""
__attribute__((noinline)) void {name}(int n, int m, int p, int w, {self.type} *a, {self.type} *b, {self.type} *c) {{
  {self.type} s = {self._pick("0", "a[w]", "b[0]")}, t = 1;
  long place = -1, before = n, step = m % 3;
  {loop} {{ {" ".join(statements)} before = i; }}
  place += 1000;
done:
  c[-9] = s; c[-8] = t; c[-7] = place;
}}
"""
