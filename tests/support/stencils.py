"""Random stencils for `numeric_nests`: a loop over time around one or more sweeps, which may or may not be tileable."""

import random


class StencilWriter:
    def __init__(self, seed: int) -> None:
        self._chance = chance = random.Random(seed)
        self.type = chance.choice(["float", "double", "double", "unsigned"])
        self._counter = chance.choice(["int", "long", "long"])
        self._stride = chance.choice(["w", "80", "80", "(w + 5)"])
        self._is_flat = chance.random() < 0.25

    def _pick(self, *options):
        return self._chance.choice(options)

    def _rarely(self, probability=0.12):
        return self._chance.random() < probability

    def _element(self, array, is_near=True):
        row, column = (self._pick(-1, -1, 1, 1, 2 if self._rarely() else 0) * is_near for _ in range(2))
        if self._is_flat:
            return f"{array}[i + {row}]"
        i = self._pick("(n - i)", "t", "0") if self._rarely(0.03) else f"(i + {row})"
        return f"{array}[{i} * {self._stride} + j + {column}]"

    def _loop(self, name, size):
        if self._rarely(0.05):
            return f"for ({self._counter} {name} = {size}; {name}-- > 2;)"
        start = "t" if self._rarely(0.03) else self._pick("1", "1", "2")
        return f"for ({self._counter} {name} = {start}; {name} < {size} - {self._pick(1, 2)}; {name}++)"

    def _sweep(self, target, source):
        terms = [self._element(self._pick(source, source, "a")) for _ in range(self._pick(1, 2, 4))]
        terms += self._pick([], [], ["force"], ["t"], [self._element(target, is_near=self._rarely(0.3))])
        # A result that died away would hide a wrong order.
        scale = "* 3" if self.type == "unsigned" else f"/ -{len(terms) - 0.125}f"
        statement = f"{self._element(target, is_near=False)} = ({' + '.join(terms)}) {scale};"
        if self._rarely():
            statement = f"if ({self._element('a')} > 0) {statement}"
        if self._rarely(0.05):
            statement += " CHECK(i < w + 9, i)"
        inner = "" if self._is_flat else self._loop("j", self._pick("m", "m", "n"))
        return f"{self._loop('i', self._pick('n', 'n', 'm', '40'))} {inner} {{ {statement} }}"

    def function(self, name):
        sweeps = [self._sweep(*pair) for pair in ("bc", "cb", "bc")[: self._pick(1, 2, 2, 2, 3)]]
        if self._rarely(0.2):
            sweeps.insert(0, f"for (int j = 0; j < m; j++) c[{self._pick('', '', '400 + ')}j] = force + j;")
        if self._rarely(0.05):
            sweeps.append("c[3] = force;")
        return f"""
__attribute__((noinline)) void {name}(int n, int m, int p, int w, {self.type} *a, {self.type} *b, {self.type} *c) {{
  for ({self._counter} t = 0; t < p; t++) {{
    {self.type} force = {self._pick("a[t]", "a[t]", "t * 3", "c[t]")};
    {" ".join(sweeps)}
  }}
}}
"""
