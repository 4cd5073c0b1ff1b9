"""Writes a counterexample as a C program, which passes with the old file and fails with the new.

The program includes the file, and defines all that the file only declares. Each such function checks that it is the one
that the old code calls next, and then does what the counterexample says.
"""

import struct
from collections.abc import Iterator
from errno import ENOMEM
from itertools import groupby
from pathlib import Path

from burnish.errors import Unsupported
from burnish.ir.model import Function, Instruction
from burnish.ir.module import Variable
from burnish.ir.types import DOUBLE, FLOAT, PTR, VOID, IntType, Type
from burnish.semantics.interpreter.data import Storage
from burnish.semantics.scenario import Behaviour, Data, Ending, MemoryObject, Pointer, Writes
from burnish.semantics.system_library import is_in_c_library
from burnish.verify.testing.c_printer import cause, poison_origin
from burnish.verify.testing.calls import TrialEvent
from burnish.verify.testing.comparison import Reason, Refutation
from burnish.verify.testing.inputs import ERRNO
from burnish.verify.testing.library import FAILING_FUNCTIONS, OUTPUT_FUNCTIONS

_INTEGERS = {1: "_Bool", 8: "unsigned char", 16: "unsigned short", 32: "unsigned", 64: "unsigned long long"}
#: Each with its parameters, and with the arguments that pass them on.
_ALLOCATORS = {
    "malloc": ("__SIZE_TYPE__ size", "size"),
    "calloc": ("__SIZE_TYPE__ count, __SIZE_TYPE__ size", "count, size"),
    "realloc": ("void *block, __SIZE_TYPE__ size", "block, size"),
}
_FORMATTED = "__builtin_va_list rest; __builtin_va_start(rest, text); return test_format(text, rest);"
#: The parameters and body of each output function. A stream of the counterexample is none that the C library could use.
_PRINTERS = {
    "printf": ("char *text, ...", _FORMATTED),
    "fprintf": ("void *stream, char *text, ...", _FORMATTED),
    "vprintf": ("char *text, __builtin_va_list rest", "return test_format(text, rest);"),
    "vfprintf": ("void *stream, char *text, __builtin_va_list rest", "return test_format(text, rest);"),
    "puts": ("char *text", 'return test_write(text, __builtin_strlen(text)) + test_write("\\n", 1);'),
    "fputs": ("char *text", "return test_write(text, __builtin_strlen(text)), 1;"),
    "fwrite": ("char *text, unsigned long size, unsigned long n", "return test_write(text, size * n) ? n : 0;"),
    "fflush": ("void", "return 0;"),
} | dict.fromkeys(("putchar", "putc", "fputc"), ("int code", "return test_write(&(char){code}, 1), code & 255;"))
_OUTPUT = """\
static char test_output[1 << 20];
static long test_length;
static long test_write(char *text, long size) {
    __builtin_memcpy(test_output + test_length, text, size);
    return test_length += size, size;
}
static long test_format(char *text, __builtin_va_list rest) {
    long size = __builtin_vsnprintf(test_output + test_length, sizeof test_output - test_length, text, rest);
    return test_length += size, size;
}"""
#: How the causes of undefined behaviour begin that AddressSanitizer and UndefinedBehaviorSanitizer report.
_SANITISED = (
    *(
        "out of bounds",
        "null pointer dereference",
        "a call goes through a null",
        "misaligned",
        "use after",
        "double free",
    ),
    *("division by zero", "signed overflow", "signed integer overflow", "a shift is", "`unreachable`"),
    *(f"it needs that the {subject}" for subject in ("index", "struct", "shift", "length")),
)
_PRELUDE = """\
/* A counterexample to a change of {name}. Compile it with the flags of your build, and -lm.
   It fails with the new version of SOURCE, and passes with the old one, which is or was "{old}".
   Where the change adds undefined behaviour, it may take -fsanitize=address,undefined to see that. */
#ifndef SOURCE
#define SOURCE "{new}"
#endif
#define main test_main
{renamings}#include SOURCE
#undef main
{restorations}
int test_print(int, const char *, ...) __asm__("dprintf");
void test_exit(int) __asm__("_Exit");
int *test_errno(void) __asm__("__errno_location");
const char *__asan_default_options(void) {{ return "detect_leaks=0"; }}
#define TEST(condition) ((condition) ? (void)0 : (test_print(2, "failed: %s\\n", #condition), test_exit(1)))
#define TEST_AT(type, place) (*(type volatile *)(place))
static int test_calls, test_requests, test_blocks;
"""


def failing_test(refutation: Refutation, old: Path, new: Path) -> str:
    """Raises Unsupported for a counterexample that a C program cannot set up."""
    function, paths = refutation.source.function, [str(path.resolve()) for path in (old, new)]
    if any(".coerce" in each.name or {"byval", "sret"} & each.attributes.keys() for each in function.arguments):
        raise Unsupported("the function takes or gives a struct by value")
    if any(mark in path for path in paths for mark in ('"', "\n", "\\", "*/")):
        raise Unsupported("a file's path cannot stand in an #include")
    if len(list(function.module.metadata.definitions.mentioning("!DICompileUnit("))) > 1:
        raise Unsupported("it needs code from several files")
    if refutation.difference.reason is Reason.POISON or not _is_visible(refutation.target.behaviour):
        raise Unsupported("the new code's behaviour is undefined in a way that the sanitisers do not report")
    test = _Test(refutation)
    renamed = [name for name in (*_ALLOCATORS, "free") if name in test.declared]
    prelude = _PRELUDE.format(
        name=function.name,
        old=paths[0],
        new=paths[1],
        renamings="".join(f"#define {name} test_{name}\n" for name in renamed),
        restorations="".join(f"#undef {name}\n" for name in renamed),
    )
    return prelude + "".join(f"{line}\n" for line in test.lines())


def _is_visible(behaviour: Behaviour) -> bool:
    """Whether a native run is sure to end so. A pointer that has left its object is noticed only once it is used."""
    if behaviour.ending is not Ending.UNDEFINED or cause(behaviour).startswith(_SANITISED):
        return True
    origin = poison_origin(behaviour)
    if origin is None or origin.opcode != "getelementptr":
        return False
    users = origin.block.function.users().get(origin, ())
    return any(user.opcode in ("load", "store") and user.operands[-1] is origin for user in users)


def _allocation(region: MemoryObject) -> str:
    """AddressSanitizer lets a program read a byte of an empty block, so an empty object lies past the end of one."""
    return f"__builtin_calloc({region.size}, 1)" if region.size or region.heap else "(char *)__builtin_malloc(1) + 16"


def _c_type(type: Type) -> str:
    if isinstance(type, IntType) and type.bits in _INTEGERS:
        return _INTEGERS[type.bits]
    if type not in (PTR, VOID, FLOAT, DOUBLE):
        raise Unsupported(f"it needs a value of type {type}")
    return "void *" if type is PTR else str(type)


def _body(lines: list[str]) -> list[str]:
    return [f"    {line}" for line in lines]


class _Test:
    def __init__(self, refutation: Refutation) -> None:
        self._refutation, self._scenario = refutation, refutation.scenario
        self._function, self._run, self._behaviour = refutation.source
        self._layout = self._function.module.layout
        modules = self._function.module, refutation.target.function.module
        symbols: list[Function | Variable] = [each for module in modules for each in module.functions.values()]
        symbols += [each for module in modules for each in module.variables.values()]
        self._defined = {each.name for each in symbols if not _is_declaration(each)}
        #: What neither version defines.
        self.declared = {each.name: each for each in symbols if each.name not in self._defined and "." not in each.name}
        #: An expression for the start of each object, once the program has come to know it.
        self._names: dict[int, str] = {}
        #: The functions to define, by their symbol or by the key of the object that is called.
        self._stubs: dict[str | int, tuple[Instruction, list[str]]] = {}
        for event in self._run.events:
            call = event.seen.visit.instruction
            if call.site is None or (call.callee and call.callee not in self.declared) or call.callee == "_Exit":
                raise Unsupported("it needs a volatile access, or another definition of a function of the file")
            self._stubs.setdefault(self._stub_of(event), (call, []))
        if len(self._scenario.outcomes) > len(self._run.events):
            raise Unsupported("it depends on what a function without side effects returns")

    def _stub_of(self, event: TrialEvent) -> str | int:
        [callee] = event.callee
        if not isinstance(callee, Pointer) or callee.region not in self._scenario.objects or callee.region is None:
            raise Unsupported("it calls through a pointer to no function")
        return self._scenario.objects[callee.region].symbol or callee.region

    def lines(self) -> Iterator[str]:
        main = [*self._objects(), *self._stores(self._initial_contents())]
        for number, event in enumerate(self._run.events):
            self._stubs[self._stub_of(event)][1].extend([f"case {number}:", *_body(list(self._event(number, event)))])
        main += self._call()
        yield from (f"static char *{name};" for name in self._names.values() if name.startswith("test_"))
        yield from (f"{self._heading(name)}{_label(name)};" for name in self._stubs)
        yield from self._allocators()
        yield from self._system()
        for name, (_, cases) in self._stubs.items():
            yield from ["", self._heading(name) + " {", "    switch (test_calls++) {", *_body(cases), "    }"]
            yield from [
                '    TEST(!"a call that the old code does not make here");',
                "    __builtin_unreachable();",
                "}",
            ]
        yield from self._others()
        yield from ["", "int main(void) {", *_body(main), "    test_exit(0);", "}"]

    def _heading(self, name: str | int) -> str:
        site = self._stubs[name][0].site
        assert site is not None
        kinds = site.signature.parameters
        parameters = [f"{_c_type(each)} a{index}" for index, each in enumerate(kinds)]
        listed = ", ".join([*parameters, *["..."] * site.signature.variadic]) if parameters else "void"
        return f"{_c_type(site.signature.result)} test_stub_{name}({listed})"

    def _others(self) -> Iterator[str]:
        """What the file declares, so that the program links."""
        for name, symbol in self.declared.items():
            if name in self._stubs or not _needs_definition(name):
                continue
            if isinstance(symbol, Function):
                yield f'void test_stub_{name}(void){_label(name)}; void test_stub_{name}(void) {{ TEST(!"{name}"); }}'
            else:
                sizes = (each.size for each in self._scenario.objects.values() if each.symbol == name)
                size = max(1, *sizes, self._layout.size(symbol.definition.value_type))
                yield f"_Alignas(64) char test_variable_{name}[{size}]{_label(name)};"

    def _allocators(self) -> Iterator[str]:
        failing = self._refutation.inputs.failing_allocation
        if failing is not None and {"strdup", "strndup"} & self.declared.keys():
            raise Unsupported("it needs an allocation of the C library's to fail")
        for name, (parameters, arguments) in _ALLOCATORS.items():
            if name in self.declared:
                yield f"void *test_{name}({parameters}) {{"
                if failing is not None:
                    yield f"    if (test_requests++ == {failing}) return *test_errno() = {ENOMEM}, (void *)0;"
                yield f"    test_blocks += {'!block' if name == 'realloc' else 1};"
                yield from [f"    return __builtin_{name}({arguments});", "}"]
        if "free" in self.declared:
            yield "void test_free(void *block) { test_blocks -= !!block; __builtin_free(block); }"

    def _system(self) -> Iterator[str]:
        """Output is kept in memory, by all its functions since a compiler turns one into another. Other calls fail."""
        stubs = {}
        if not self.declared.keys().isdisjoint(OUTPUT_FUNCTIONS):
            yield _OUTPUT
            stubs = {name: each for name, each in _PRINTERS.items() if name not in self._defined}
        for name in sorted(self.declared.keys() & FAILING_FUNCTIONS.keys()):
            result, error = FAILING_FUNCTIONS[name]
            stubs[name] = "void", f"return *test_errno() = {error}, {result};" if error else f"return {result};"
        for name, (parameters, body) in stubs.items():
            heading = f"long test_stub_{name}({parameters})"
            yield from [f"{heading}{_label(name)};", f"{heading} {{ {body} }}"]

    def _output_checks(self) -> Iterator[str]:
        if self._refutation.difference.reason is Reason.OUTPUT:
            text = bytes(self._run.output)
            yield f"TEST(test_length == {len(text)} && !__builtin_memcmp(test_output, {_literal(text)}, {len(text)}));"

    def _objects(self) -> Iterator[str]:
        """Each is exactly as large as the old code needs, so that a sanitiser sees an access past it."""
        for key, region in self._scenario.objects.items():
            symbol, name = region.symbol, f"test_object{key}"
            if symbol and symbol != ERRNO and not symbol.isidentifier():
                raise Unsupported("it needs a symbol that has no name in C")
            if symbol in self._stubs or key in self._stubs:
                self._names[key] = f"(char *)test_stub_{symbol or key}"
            elif symbol in (*_ALLOCATORS, "free") and symbol in self.declared:
                self._names[key] = f"(char *)test_{symbol}"
            elif symbol and symbol != ERRNO:
                self._names[key] = f"(char *)&{symbol if self._is_own(symbol) else self._definition_of(symbol)}"
            else:
                self._names[key] = name
                yield f"{name} = {'(char *)test_errno()' if symbol else _allocation(region)};"

    def _is_own(self, symbol: str) -> bool:
        return symbol not in self.declared or not _needs_definition(symbol)

    def _definition_of(self, symbol: str) -> str:
        return f"test_{'stub' if isinstance(self.declared[symbol], Function) else 'variable'}_{symbol}"

    def _initial_contents(self) -> Writes:
        objects = self._scenario.objects.items()
        given = (
            (key, each) for key, each in objects if not each.symbol or each.writable or not self._is_own(each.symbol)
        )
        return {(key, at): datum for key, each in given for at, datum in each.contents.items()}

    def _call(self) -> Iterator[str]:
        function, behaviour = self._function, self._behaviour
        pairs = zip(function.arguments, self._scenario.arguments, strict=True)
        arguments = ", ".join(f"/* {each.name} */ {self._value(each.type, data)}" for each, data in pairs)
        call = f"{'test_main' if function.name == 'main' else function.name}({arguments})"
        kind = _c_type(function.result_type)
        yield f"{call};" if function.result_type is VOID else f"{kind} result = ({kind}){call};"
        yield f"TEST(test_calls == {len(self._run.events) if behaviour.ending is Ending.RETURNS else -1});"
        if behaviour.ending is Ending.RETURNS:
            yield from self._check("result", function.result_type, behaviour.result)
            yield from self._checks(behaviour.written, len(self._run.events))
            yield from self._output_checks()
        if self._refutation.difference.reason is Reason.LEAK:
            machine = self._run.machine
            kept = sum(each.storage is Storage.HEAP and each.is_live for each in machine.allocated)
            yield f"TEST(test_blocks <= {kept - sum(key > 0 for key in machine.freed)});"

    def _event(self, number: int, event: TrialEvent) -> Iterator[str]:
        call, outcome = event.seen.visit.instruction, self._scenario.outcomes[event.seen.visit]
        assert call.site is not None
        named = len(call.site.signature.parameters)
        has_extras = len(call.arguments) > named > 0
        if has_extras:
            yield f"{{ __builtin_va_list rest; __builtin_va_start(rest, a{named - 1});"
        for index, (argument, data) in enumerate(zip(call.arguments, event.seen.operands, strict=True)):
            if index >= named > 0:
                yield f"{_c_type(argument.type)} a{index} = __builtin_va_arg(rest, {_c_type(argument.type)});"
            # A failed assertion names its file and line, which are not compared.
            if named and not (call.callee == "__assert_fail" and index in (1, 2)):
                yield from self._check(f"a{index}", argument.type, data)
        if has_extras:
            yield "__builtin_va_end(rest); }"
        yield from self._checks(event.seen.written, number)
        yield from () if outcome.returns else self._output_checks()
        yield from self._stores(outcome.writes)
        yield from (f"__builtin_free({self._names[key]});" for key in outcome.frees)
        result = "" if call.type is VOID or not outcome.returns else " " + self._value(call.type, outcome.result)
        yield f"return{result};" if outcome.returns else "test_exit(0);"

    def _check(self, actual: str, type: Type, expected: Data) -> Iterator[str]:
        """A pointer to a block of the code's own cannot be foretold. It shows where that block is."""
        datum = expected[0] if expected else None
        if isinstance(datum, Pointer) and datum.region is not None and datum.region not in self._names:
            block, name = self._run.machine.block(datum.region), f"test_block{-datum.region}"
            yield f"TEST({actual});"
            start = f"(char *){actual} - {datum.address - block.address}"
            if isinstance(block.maker, Variable) and not block.is_writable and not any(block.unknown):
                yield f"TEST(!__builtin_memcmp({start}, {_literal(bytes(block.data))}, {block.size}));"
            elif block.storage is not Storage.FUNCTION:
                self._names[datum.region] = name
                yield f"{name} = {start};"
        elif isinstance(datum, int) and type in (FLOAT, DOUBLE):
            sides = ", ".join(f"&({type}){{{each}}}" for each in (actual, self._value(type, expected)))
            yield f"TEST(!__builtin_memcmp({sides}, sizeof({type})));"
        elif isinstance(datum, int | Pointer):
            yield f"TEST({actual} == {self._value(type, expected)});"

    def _checks(self, written: Writes, events: int) -> Iterator[str]:
        """Only where the two sides part, since memory may differ while no one looks."""
        difference = self._refutation.difference
        if difference.reason is not Reason.MEMORY or difference.events != events:
            return
        expected = {
            place: self._refutation.inputs.objects[place[0]].contents[place[1]] for place in difference.unwritten
        }
        waiting = {
            place: datum for place, datum in (expected | dict(written)).items() if place not in self._run.padding
        }
        freed = self._run.machine.freed if events == len(self._run.events) else ()
        # A pointer that is checked may show where a further block is.
        while known := {place: waiting.pop(place) for place in list(waiting) if place[0] in self._names}:
            for place, value in self._stretches({at: datum for at, datum in known.items() if at[0] not in freed}):
                if isinstance(value, bytes):
                    yield f"TEST(!__builtin_memcmp({place}, {_literal(value)}, {len(value)}));"
                else:
                    yield from self._check(f"TEST_AT(void *, {place})", PTR, (value,))

    def _stores(self, contents: Writes) -> Iterator[str]:
        if any(key not in self._names for key, _ in contents):
            raise Unsupported("a call writes to memory that it is not given")
        for place, value in self._stretches(contents):
            if isinstance(value, bytes):
                yield f"__builtin_memcpy({place}, {_literal(value)}, {len(value)});"
            else:
                yield f"TEST_AT(void *, {place}) = {self._value(PTR, (value,))};"

    def _stretches(self, contents: Writes) -> Iterator[tuple[str, bytes | Pointer]]:
        """Each run of plain bytes and each pointer, with its address."""
        width, order = self._layout.pointer_bits() // 8, self._run.machine.memory.order
        parts = {at: Pointer(each) if isinstance(each, int) else each for at, each in sorted(contents.items())}
        data = [(key, offset, each) for (key, offset), each in parts.items() if isinstance(each, Pointer)]
        runs = groupby(enumerate(data), key=lambda each: (each[1][0], each[1][1] - each[0], each[1][2].region))
        for (key, _, region), run in runs:
            offsets, numbers = zip(*((offset, each.address) for _, (_, offset, each) in run), strict=True)
            if region is None:
                yield f"{self._names[key]} + {offsets[0]}", bytes(numbers)
            for at in range(0, len(numbers) - width + 1, width) if region is not None else ():
                yield (
                    f"{self._names[key]} + {offsets[at]}",
                    Pointer(int.from_bytes(numbers[at : at + width], order), region),
                )

    def _value(self, type: Type, data: Data) -> str:
        kind, datum = _c_type(type), data[0]
        if isinstance(datum, Pointer) and datum.region is None:
            return f"(void *){datum.address:#x}"
        if isinstance(datum, Pointer) and datum.region in self._names and datum.region is not None:
            region = self._scenario.objects.get(datum.region) or self._run.machine.block(datum.region)
            return f"(void *)({self._names[datum.region]} + {datum.address - region.address})"
        if isinstance(datum, int) and isinstance(type, IntType):
            return f"({kind}){datum}u"
        if isinstance(datum, int):
            size = struct.calcsize("f" if type is FLOAT else "d")
            return f"(union {{ {_INTEGERS[8 * size]} bits; {kind} number; }}){{{datum:#x}}}.number"
        raise Unsupported("it needs a pointer to a block that the old code makes, or a value that is not set")


def _needs_definition(name: str) -> bool:
    """Programs do use reserved names, such as `_init_tables` and `__set_error`."""
    return name.isidentifier() and name != "main" and not is_in_c_library(name)


def _is_declaration(symbol: Function | Variable) -> bool:
    return not symbol.is_definition if isinstance(symbol, Function) else symbol.definition.is_declaration


def _label(name: str | int) -> str:
    return f' __asm__("{name}")' if isinstance(name, str) else ""


def _literal(data: bytes) -> str:
    return '"' + "".join(chr(each) if chr(each).isalnum() and each < 128 else f"\\{each:03o}" for each in data) + '"'
