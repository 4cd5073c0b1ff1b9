"""Writes a counterexample as a C program, which passes with the old file and fails with the new."""

import struct
from collections.abc import Iterator
from pathlib import Path

from burnish.errors import Unsupported
from burnish.ir.model import Function
from burnish.ir.types import DOUBLE, FLOAT, VOID, IntType, PointerType, Type
from burnish.ir.values import ConstInt
from burnish.semantics.interpreter.replay.stepper import replay
from burnish.semantics.scenario import Behaviour, Datum, Ending, Pointer, Scenario, Writes

_LARGEST_OBJECT = 1 << 24
_ALIGNMENT = 64
_PRELUDE = """\
/* A counterexample to a rewrite of {name}. Compiled as it is, it fails; with -DSOURCE='"{old}"' it passes.
   Where the rewrite adds undefined behaviour or a leak, it may take a sanitiser to see that. */
#ifndef SOURCE
#define SOURCE "{new}"
#endif
#define main main_of_the_source
#include SOURCE
#undef main
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define CHECK(condition) (failures += !(condition) && fprintf(stderr, "failed: %s\\n", #condition))

int main(void) {{
    int failures = 0;
"""


def failing_test(function: Function, scenario: Scenario, old: Path, new: Path) -> str:
    """`function` is the old one. Raises Unsupported for a counterexample that a plain C program cannot set up."""
    if scenario.outcomes:
        raise Unsupported("it depends on what an outside call does")
    has_failure = any(block.region is None for block in scenario.allocations.values())
    may_free = not {"free", "realloc"}.isdisjoint(function.module.functions)
    if has_failure or (may_free and any(region.heap for region in scenario.objects.values())):
        raise Unsupported("it needs an object that can be freed, or an allocation that fails")
    if any(".coerce" in each.name or {"byval", "sret"} & each.attributes.keys() for each in function.arguments):
        raise Unsupported("the function takes or gives a struct by value")
    paths = [str(path.resolve()) for path in (old, new)]
    if any(mark in path for path in paths for mark in ('"', "\n", "\\", "*/")):
        raise Unsupported("a file's path cannot stand in an #include")
    behaviour = replay(function, scenario)
    if behaviour.ending is not Ending.RETURNS:
        raise Unsupported("the old function does not return")
    lines = _Test(function, scenario).lines(behaviour)
    body = "".join(f"    {line}\n" for line in lines)
    return _PRELUDE.format(name=function.name, old=paths[0], new=paths[1]) + body + "    return failures != 0;\n}\n"


class _Test:
    def __init__(self, function: Function, scenario: Scenario) -> None:
        self._function, self._scenario = function, scenario
        symbols = function.module.variables
        #: Constants and functions need no setting up.
        self._objects = {
            key: region
            for key, region in scenario.objects.items()
            if not region.symbol or (region.writable and region.symbol in symbols)
        }
        self._names = {key: f"object{number}" for number, key in enumerate(self._objects, 1)}

    def lines(self, behaviour: Behaviour) -> Iterator[str]:
        function = self._function
        for key, region in self._objects.items():
            name = self._names[key]
            if region.size > _LARGEST_OBJECT or (region.symbol and not region.symbol.isidentifier()):
                raise Unsupported("it needs a huge object, or a function's own static one")
            if region.symbol:
                yield f"unsigned char *{name} = memset((void *)&{region.symbol}, 0, {region.size});"
            else:
                skew = region.address % _ALIGNMENT
                yield f"static _Alignas({_ALIGNMENT}) unsigned char storage_{name}[{skew + region.size + 1}];"
                yield f"unsigned char *{name} = storage_{name} + {skew};"
        before = {(key, at): datum for key, region in self._objects.items() for at, datum in region.contents.items()}
        yield from (f"memcpy({place}, {value}, {size});" for place, value, size in self._stretches(before))
        pairs = zip(function.arguments, self._scenario.arguments, strict=True)
        arguments = ", ".join(f"/* {each.name} */ {self._value(each.type, data[0])}" for each, data in pairs)
        yield self._check_result(f"{function.name}({arguments})", behaviour)
        after = {place: datum for place, datum in behaviour.written.items() if place[0] in self._objects}
        untouched = {
            (key, at): 0 for key, region in self._objects.items() for at in range(min(region.size, _ALIGNMENT))
        }
        for place, value, size in self._stretches({**untouched, **before, **after}):
            yield f"CHECK(!memcmp({place}, {value}, {size}));"

    def _check_result(self, call: str, behaviour: Behaviour) -> str:
        type = self._function.result_type
        if type is VOID or not isinstance(result := behaviour.result[0], int | Pointer):
            return f"{call};"
        expected = self._value(type, result)
        if isinstance(type, IntType) and type.bits > 1:
            return f"CHECK((int{type.bits}_t){call} == {expected});"
        if type in (FLOAT, DOUBLE):
            return f"CHECK(!memcmp(&({type}){{{call}}}, &({type}){{{expected}}}, sizeof({type})));"
        return f"CHECK({call} == {expected});"

    def _stretches(self, contents: Writes) -> Iterator[tuple[str, str, int]]:
        """Each run of plain bytes and each pointer: where it lies, the address of its value, and its size."""
        width, places = self._function.module.layout.pointer_bits() // 8, sorted(contents)
        while places:
            key, at = places[0]
            run = [contents[place] for index, place in enumerate(places) if place == (key, at + index)]
            is_pointer = isinstance(first := run[0], Pointer) and first.region is not None
            data = bytes(_leading_bytes(run[:width] if is_pointer else run, is_pointer))
            if is_pointer and isinstance(first, Pointer) and len(data) == width:
                pointer = self._value(PointerType(0), Pointer(int.from_bytes(data, "little"), first.region))
                yield f"{self._names[key]} + {at}", f"&(void *){{{pointer}}}", width
            elif data and not is_pointer:
                yield f"{self._names[key]} + {at}", '"' + "".join(f"\\x{byte:02x}" for byte in data) + '"', len(data)
            del places[: len(data) or 1]

    def _value(self, type: Type, datum: Datum) -> str:
        if isinstance(datum, Pointer):
            if datum.region is None:
                return f"(void *){datum.address:#x}"
            if datum.region not in self._names:
                raise Unsupported("it needs a pointer to a constant, a function or a new object")
            return f"(void *)({self._names[datum.region]} + {datum.address - self._objects[datum.region].address})"
        if isinstance(datum, int) and isinstance(type, IntType) and type.bits in (1, 8, 16, 32, 64):
            number = ConstInt(type, datum).signed if type.bits > 1 else datum
            return "INT64_MIN" if number == -(1 << 63) else str(number)
        if isinstance(datum, int) and type in (FLOAT, DOUBLE):
            size = struct.calcsize("f" if type is FLOAT else "d")
            return f"(union {{ uint{8 * size}_t bits; {type} number; }}){{{datum:#x}}}.number"
        raise Unsupported(f"it needs a value of type {type}, or one that is poison")


def _leading_bytes(run: list[Datum], of_pointer: bool) -> Iterator[int]:
    for datum in run:
        if isinstance(datum, Pointer) and (datum.region is not None) == of_pointer:
            yield datum.address & 0xFF
        elif isinstance(datum, int) and not of_pointer:
            yield datum
        else:
            return
