"""Random control-flow graphs with random branch weights, irreducible ones too, and random programs on them."""

import random
from dataclasses import dataclass

from burnish.ir.model import Function
from tests.support.compile import ir_to_module


@dataclass(frozen=True)
class Graph:
    """Block 0 is the entry and the last one returns. Each other has a path to it."""

    successors: list[list[int]]
    weights: list[list[int]]

    def function(self, bodies=None, prologue="", globals_="") -> Function:
        """Block n is called `b<n>`."""
        lines, metadata = [globals_, "define void @f(i1 %c, i32 %unknown) {"], []
        for number, (targets, weights) in enumerate(zip(self.successors, self.weights, strict=True)):
            lines += [f"b{number}:", prologue if number == 0 else "", *(bodies[number] if bodies else ())]
            labels = ", ".join(f"label %b{target}" for target in targets)
            lines.append(["ret void", f"br {labels}", f"br i1 %c, {labels}, !prof !{number}"][len(targets)])
            metadata.append(f'!{number} = !{{!"branch_weights"{"".join(f", i32 {weight}" for weight in weights)}}}')
        return ir_to_module("\n".join([*lines, "}", *metadata])).functions["f"]

    def predecessors(self, block: int) -> list[int]:
        return [source for source, targets in enumerate(self.successors) if block in targets]

    def walk(self, generator: random.Random, weights=None) -> list[int]:
        path = [0]
        while targets := self.successors[path[-1]]:
            path += generator.choices(targets, (weights or self.weights)[path[-1]])
        return path


def random_graph(generator: random.Random, most_blocks: int = 10) -> Graph:
    size = generator.randint(3, most_blocks)
    successors = [
        list(dict.fromkeys([block + 1, *generator.choices(range(1, size), k=generator.random() < 0.7)]))
        for block in range(size - 1)
    ]
    successors.append([])
    return Graph(successors, [[generator.randint(1, 4) for _ in targets] for targets in successors])
