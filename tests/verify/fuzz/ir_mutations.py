"""Small edits of a module's text, as LLVM prints it. An edit may give invalid IR, which its caller discards."""

import re
from random import Random

from tests.verify.fuzz.ir_generator import BINARY, FLAGS, PREDICATES

_VALUE = r"%[\w.]+"
_INSTRUCTION = r"^  (?!br |ret |switch |unreachable|\]|.* = phi | )(.+)$"
_NUMBER_ATTRIBUTES = ("noundef", "noundef", "range(T 0, 2)", "range(T 1, 0)", "returned")
_POINTER_ATTRIBUTES = (
    *("noundef", "nonnull", "noalias", "readonly", "writeonly", "readnone", "captures(none)", "align 4", "nofree"),
    *("dereferenceable(1)", "dereferenceable(16)", "dereferenceable_or_null(4)", "initializes((0, 1))"),
)
_FUNCTION_ATTRIBUTES = (
    *("memory(none)", "memory(read)", "memory(write)", "memory(argmem: readwrite)", "memory(argmem: read)"),
    *("willreturn nounwind", "nofree", "noreturn", "norecurse", "mustprogress"),
)
_LOAD_METADATA = ("!noundef !{}", "!range !{T 0, T 2}", "!range !{T 1, T 0}", "!nonnull !{}", "!invariant.load !{}")

#: Edits that keep the target a refinement of the source, and edits that may not.
RIGHT, ARBITRARY = {}, {}


def _edit(table):
    def register(function):
        table[function.__name__.replace("_", " ")] = function
        return function

    return register


class Text:
    """A module, of which one function is edited."""

    def __init__(self, module: str, random: Random, name: str | None = None) -> None:
        self.random = random
        found = list(re.finditer(r"^define [^\n]*?@([\w.]+)\(.*?^}", module, re.M | re.S))
        # The later ones call the earlier.
        chosen = next((each for each in found if each[1] == name), None) or random.choice([*found, found[-1]])
        self.before, self.body, self.after = module[: chosen.start()], chosen[0], module[chosen.end() :]

    def __str__(self) -> str:
        return self.before + self.body + self.after

    def find(self, pattern):
        """Raises IndexError if there is no match."""
        return self.random.choice(list(re.finditer(pattern, self.body, re.M)))

    def put(self, match, text, group=0):
        self.body = self.body[: match.start(group)] + text + self.body[match.end(group) :]

    def replace(self, pattern, *templates):
        match = self.find(pattern)
        self.put(match, match.expand(self.random.choice(templates)))

    def fresh(self):
        return f"%new{self.random.getrandbits(20)}"

    def earlier(self, match, type):
        """A value of this type that is used before the match."""
        uses = re.findall(rf"\b{type} (?:[a-z]+ )*({_VALUE})", self.body[: match.end()])
        return self.random.choice(uses[-6:])

    def replace_uses(self, match, name, value):
        self.put(match, "")
        self.body = re.sub(rf"{re.escape(name)}(?![\w.])", value, self.body)


@_edit(RIGHT)
def commute(text):
    text.replace(r"= ((?:add|mul|and|or|xor|icmp eq|icmp ne)(?: [a-z]+)* i\d+) ([^,\n]+), ([^,\n]+)", r"= \1 \3, \2")


@_edit(RIGHT)
def drop_flag(text):
    text.replace(r"(?<!,) (nsw|nuw|exact|disjoint|nneg|samesign|inbounds|nnan|ninf|nsz)\b", "")


@_edit(RIGHT)
def drop_metadata(text):
    text.replace(r", !(tbaa|range|noundef|nonnull) !\d+", "")


@_edit(RIGHT)
def invert_branch(text):
    name = text.fresh()
    pattern = rf"^  br i1 ({_VALUE}), label ({_VALUE}), label ({_VALUE})"
    text.replace(pattern, rf"  {name} = xor i1 \1, true\n  br i1 {name}, label \3, label \2")


@_edit(RIGHT)
def add_freeze(text):
    name = text.fresh()
    text.replace(rf"^  (ret|store) (i\d+) ({_VALUE})", rf"  {name} = freeze \2 \3\n  \1 \2 {name}")


@_edit(RIGHT)
def add_dead_arithmetic(text):
    text.replace(rf"^  ret (i\d+) ({_VALUE})", rf"  {text.fresh()} = add nsw \1 \2, \2\n\g<0>")


@_edit(RIGHT)
def repeat_store(text):
    text.replace(r"^  store i\d+ .*\n", r"\g<0>\g<0>")


@_edit(ARBITRARY)
def change_constant(text):
    match = text.find(r"(?:\bi\d+|\[|^  %.*,) (-?\d+)\b(?! x)")
    number = int(match[1])
    text.put(match, str(text.random.choice((number + 1, number - 1, 0, 1, -number, 2 * number))), 1)


@_edit(ARBITRARY)
def change_operand(text):
    match = text.find(rf"^  .*?\b(i\d+|ptr) (?:{_VALUE}, )??({_VALUE})")
    text.put(match, text.earlier(match, match[1]), 2)


@_edit(ARBITRARY)
def change_address(text):
    match = text.find(rf"^  .*\bptr ({_VALUE})")
    text.put(match, text.earlier(match, "ptr"), 1)


@_edit(ARBITRARY)
def use_undef(text):
    match = text.find(rf"^  .*(?:\bi\d+|\[) ({_VALUE}|-?\d+|undef|poison)")
    text.put(match, text.random.choice(("undef", "poison")), 1)


@_edit(ARBITRARY)
def change_opcode(text):
    groups = [BINARY, PREDICATES, ("zext", "sext"), ("memcpy", "memmove"), ("fadd", "fsub", "fmul"), ("oeq", "ueq")]
    match = text.find(rf"(?:= |cmp |@llvm\.)({'|'.join(word for group in groups for word in group)})\b")
    text.put(match, text.random.choice(next(group for group in groups if match[1] in group)), 1)


@_edit(ARBITRARY)
def narrow_comparison(text):
    """Right if the value can pass the bound by one at most."""
    match = text.find(rf"icmp [su](lt|gt) (i\d+ {_VALUE}), (-?\d+)")
    text.put(match, f"icmp eq {match[2]}, {int(match[3]) + (1 if match[1] == 'gt' else -1)}")


@_edit(ARBITRARY)
def swap_operands(text):
    text.replace(r"(= (?:sub|shl|[su]div|icmp)(?: [a-z]+)* i\d+) ([^,\n]+), ([^,\n]+)", r"\1 \3, \2")


@_edit(ARBITRARY)
def add_flag(text):
    match = text.find(rf"= ({'|'.join(FLAGS)})\b")
    text.put(match, f"{match[0]} {text.random.choice(FLAGS[match[1]])}")


@_edit(ARBITRARY)
def add_flag_to_call(text):
    text.replace(r"call (?=float)", *(f"call {flag} " for flag in FLAGS["fadd"]))


@_edit(ARBITRARY)
def store_pointer_for_number(text):
    text.replace(rf"({_VALUE}) = ptrtoint ptr (\S+) to i64\n  store i64 \1,", r"store ptr \2,")


@_edit(ARBITRARY)
def fold_to_constant(text):
    match = text.find(rf"^  ({_VALUE}) = (?:call|select|and|or|mul|freeze|phi) (?:i1 .*?, )?i\d+ .*\n")
    text.replace_uses(match, match[1], text.random.choice(("0", "1", "-1", "undef")))


@_edit(ARBITRARY)
def use_twice(text):
    """Right for every value but undef."""
    text.replace(rf"= (?:mul (i\d+ )({_VALUE}), 2|shl (i\d+ )({_VALUE}), 1)$", r"= add \1\3\2\4, \2\4")


@_edit(ARBITRARY)
def bypass(text):
    """An instruction gives way to one of its operands."""
    match = text.find(rf"^  ({_VALUE}) = (?!phi|alloca)(.*)\n")
    text.replace_uses(match, match[1], text.random.choice(re.findall(_VALUE, match[2])))


@_edit(ARBITRARY)
def forward_memory(text):
    """A load gives way to an earlier load or store of its address, whatever lies between."""
    match = text.find(rf"^  ({_VALUE}) = load (\w+), ptr ([%@][\w.]+),.*\n")
    place = f"ptr {re.escape(match[3])},"
    pattern = rf"({_VALUE}) = load {match[2]}, {place}|store {match[2]} (\S+), {place}"
    text.replace_uses(match, match[1], "".join(re.findall(pattern, text.body[: match.start()])[-1]))


@_edit(ARBITRARY)
def delete_effect(text):
    text.replace(r"^  (store|(tail )?call void) .*\n", "")


@_edit(ARBITRARY)
def delete_call(text):
    match = text.find(rf"^  ({_VALUE}) = (?:tail )?call i\d+ .*\n")
    text.replace_uses(match, match[1], "0")


@_edit(ARBITRARY)
def repeat_call(text):
    text.replace(rf"^  (?:{_VALUE} = )?(.*call (?!void).*)\n", rf"\g<0>  {text.fresh()} = \1\n")


@_edit(ARBITRARY)
def move_instruction(text):
    """Past a few others, or out of its block."""
    match = text.find(r"^  (?:store|call|%\S+ = (?:load|call|[su]div|[su]rem)) .*\n")
    text.put(match, "")
    places = [each.start() for each in re.finditer(r"^  (?!.* = phi | |\])", text.body, re.M)]
    places.sort(key=lambda place: abs(place - match.start()))
    place = text.random.choice(places[1:6])
    text.body = text.body[:place] + match[0] + text.body[place:]


@_edit(ARBITRARY)
def add_access(text):
    match = text.find(_INSTRUCTION + "|^  ret .*")
    place, name, type = text.earlier(match, "ptr"), text.fresh(), text.random.choice(("i8", "i8", "i16"))
    store = text.random.choice(("", f"  store {type} {name}, ptr {place}, align 1\n"))
    text.put(match, f"  {name} = load {type}, ptr {place}, align 1\n{store}{match[0]}")


@_edit(ARBITRARY)
def add_demand(text):
    """A use that changes nothing, but is undefined for undef or poison."""
    match = text.find(r"^  ret (i\d+) ")
    type, name = match[1], text.fresh()
    value, label = text.earlier(text.find(rf"\b{type} {_VALUE}"), type), name[1:] + ".next"
    test = f"{name} = icmp eq {type} {value}, 0"
    demands = (
        f"{test}\n  br i1 {name}, label %{label}, label %{label}\n{label}:",
        f"{name} = or {type} {value}, 1\n  {name}.quotient = udiv {type} 1, {name}",
        f"{name} = icmp ne {type} {value}, 1\n  call void @llvm.assume(i1 {name})",
    )
    text.put(match, f"  {text.random.choice(demands)}\n{match[0]}")


@_edit(ARBITRARY)
def fix_branch(text):
    text.replace(rf"(br|select) i1 {_VALUE}", r"\1 i1 true", r"\1 i1 false")


@_edit(ARBITRARY)
def cut_branch(text):
    text.replace(r"^  ret .*", "  unreachable")


@_edit(ARBITRARY)
def raise_alignment(text):
    match = text.find(r"(?:load|store) .*, align (\d+)")
    text.put(match, str(2 * int(match[1])), 1)


@_edit(ARBITRARY)
def change_access(text):
    text.replace(r"\b(load|store) (volatile )?", r"\1 ", r"\1 volatile ")


@_edit(ARBITRARY)
def add_metadata(text):
    match = text.find(r"= load (\w+),.*")
    text.put(match, f"{match[0]}, {text.random.choice(_LOAD_METADATA).replace('T', match[1])}")


@_edit(ARBITRARY)
def change_type_tag(text):
    match = text.find(r"^  (?:store|\S+ = load) .*?align \d+(.*)")
    text.put(match, text.find(r", !tbaa !\d+")[0], 1)


@_edit(ARBITRARY)
def add_value_attribute(text):
    """To a parameter or an argument."""
    match = text.find(rf"(?<=[(,]) ?(i\d+|ptr)\b(?=[^,\n]*{_VALUE}[^\n]*\))")
    attribute = text.random.choice(_POINTER_ATTRIBUTES if match[1] == "ptr" else _NUMBER_ATTRIBUTES)
    text.put(match, f"{match[0]} {attribute.replace('T', match[1])}")


@_edit(ARBITRARY)
def add_result_attribute(text):
    match = text.find(r"(?:^define|call)(?: [a-z]+)*? (i\d+) @")
    text.put(match, f"{text.random.choice(_NUMBER_ATTRIBUTES[:-1])} T".replace("T", match[1]), 1)


@_edit(ARBITRARY)
def add_function_attribute(text):
    match = text.find(r"^define .*\)(?: local_unnamed_addr)?|call [^\n]* @(?!llvm)[^\n]*\)")
    text.put(match, f"{match[0]} {text.random.choice(_FUNCTION_ATTRIBUTES)}")


@_edit(ARBITRARY)
def change_initial_value(text):
    match = text.random.choice(list(re.finditer(r'^@.*?(?:constant|global) .*?(?:i\d+ |c")(\w)', text.before, re.M)))
    text.before = text.before[: match.start(1)] + "7" + text.before[match.end(1) :]


@_edit(ARBITRARY)
def move_local_to_helper(text):
    """Its block then dies when the helper returns. The helper may mark another block's lifetime."""
    match = text.find(rf"^  ({_VALUE}) = (alloca .*)")
    text.put(match, f"  {match[1]} = call ptr @local()")
    text.body = re.sub(rf".*@llvm.lifetime.*{re.escape(match[1])}\).*\n", "", text.body)
    marked = "".join(f"  call void @llvm.lifetime.{end}.p0(ptr %other)\n" for end in ("start", "end"))
    rest = text.random.choice(("", f"  %other = alloca i64\n{marked}"))
    text.before += f"define internal ptr @local() {{\n  %own = {match[2]}\n{rest}  ret ptr %own\n}}\n"
