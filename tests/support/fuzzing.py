"""Seeded mutation of a valid file of each format. A reader may accept a mutant or raise `InputError`, and no more."""

import math
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from random import Random

from burnish import inputs
from burnish.errors import InputError
from burnish.harden.policy import Retry, parse_policy
from burnish.harden.rates import Rates
from burnish.inject.experiment import Command, Experiment
from burnish.inject.faults import FaultTarget, Flip
from burnish.inject.gain import compare
from burnish.inject.golden_run import Golden, Verdict
from burnish.inject.record import Campaign, read_record, recording
from burnish.inject.trials import Trial
from burnish.profile.format import Profile
from burnish.rules.loading import BUILT_IN, read_text
from burnish.rules.parser import HEADER, parse_rules
from burnish.rules.printer import print_rule
from burnish.toolchain import llvm
from burnish.toolchain.compile_commands import read_compile_commands
from tests.support.round_trip import normal_form, through_the_model

_TOKEN = re.compile(rb'"[^"\n]*"|[\w.%@!#-]+|\s|.', re.DOTALL)
_NUMBER = re.compile(rb"-?[\d.]+(e-?\d+)?")
_ODD_NUMBERS = (b"0", b"1", b"-1", b"255", b"1e400", b"nan", b"NaN", b"inf", b"9" * 20, b"9" * 400, b"9" * 5000)
_ODD_TOKENS = (
    *(b"", b"\0", b"\xff", b"\r", b"\t", b"\n", "é²\u2028".encode(), b'"', b"\\", b'""', b'"\\u0000"', b'"a, ;\\22)"'),
    *(b"null", b"true", b"[]", b"{}", b"[" * 3000, b"(" * 3000),
)

_IR = r"""
%pair = type { i32, [2 x ptr] }
@text = private unnamed_addr constant [6 x i8] c"a;\22}\0A\00", align 1
@table = global %pair { i32 7, [2 x ptr] [ptr @text, ptr getelementptr (i8, ptr @text, i64 1)] }, section "data"
declare i32 @log(ptr nonnull, ...) "key"="value"
define internal i32 @sum(ptr noundef align 4 %p, i32 range(i32 0, 99) %n, <2 x float> %v) nounwind "cpu"="any" {
entry:
  %slot = alloca %pair, align 8
  %lane = extractelement <2 x float> %v, i64 0
  %half = fmul fast float %lane, 0.5
  store volatile float %half, ptr %slot, align 4
  switch i32 %n, label %loop [ i32 0, label %done
                               i32 1, label %done ]
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %at = getelementptr inbounds i32, ptr %p, i32 %i
  %x = load atomic i32, ptr %at syncscope("one") acquire, align 4, !note !0
  %next = add nuw nsw i32 %i, 1
  %said = tail call i32 (ptr, ...) @log(ptr @text, i32 signext %x) [ "tag"(i32 %i) ]
  %more = icmp samesign ult i32 %next, %n
  br i1 %more, label %loop, label %done
done:
  call void asm sideeffect "nop", "r"(i32 %n)
  ret i32 poison
}
!0 = !{!"name", i64 3, null}
"""
_PROFILE = """burnish-profile 1
sum a.c 6-e06fb124 edge 1 0 2
sum a.c 6-e06fb124 entry   1
sum a.c 6-e06fb124 learned argument.1 0.5,2.0 0
sum a.c 6-e06fb124 value argument.1 2 1
""".replace(" ", "\t").replace("\t", " ", 1)
_RATES = "version = 1\nscale = 1000 # all\n[rates]\ndivider = 1e-12\nsqrt = 0\n"
_POLICY = "copies(3) retry(2), within(0.5) vote(median) handler(log) proceed"
_DATABASE = """[{"directory": "/", "file": "a.c", "command": "cc -DA='b c' -o a.o -c a.c"},
{"directory": "/", "file": "b.c", "arguments": ["cc", "-include", "b.h", "b.c"]}]"""


@dataclass(frozen=True)
class Format:
    name: str
    file: str
    #: Writes a valid file.
    write: Callable[[Path], object]
    #: Reads a file, and asserts what its users rely on.
    check: Callable[[Path], None]


def fuzz(format: Format, folder: Path, seeds: range) -> Counter[str]:
    """How many mutants were `accepted` and `refused`."""
    path = folder / format.file
    format.write(path)
    format.check(path)
    valid, counts = path.read_bytes(), Counter[str]()
    for seed in seeds:
        path.write_bytes(mutant := _mutate(valid, Random(seed)))
        try:
            format.check(path)
            counts["accepted"] += 1
        except InputError:
            counts["refused"] += 1
        except Exception as error:
            error.add_note(f"seed {seed}: {mutant[:2000]!r}")
            raise
    return counts


def _mutate(data: bytes, random: Random) -> bytes:
    tokens = _TOKEN.findall(data)
    for _ in range(random.choice((1, 1, 1, 2, 4))):
        place, other = random.randrange(len(tokens)), random.choice(tokens)
        match random.randrange(8):
            case 0:
                del tokens[place + 1 :]
            case 1:
                tokens.insert(place, other)
            case 2 | 3:
                tokens[place] = random.choice(_ODD_TOKENS)
            case 4 | 5:
                numbers = [index for index, token in enumerate(tokens) if _NUMBER.fullmatch(token)]
                tokens[random.choice(numbers or [place])] = random.choice(_ODD_NUMBERS)
            case _:
                tokens[place] = random.choice([token for token in tokens if token[:1] == tokens[place][:1]])
    return b"".join(tokens)


def _check_ir(path: Path) -> None:
    text = inputs.read_text(inputs.Unit(path), inputs.Form())
    try:
        expected = normal_form(text)
    except InputError:
        return  # Corrupt bitcode can hold what LLVM itself prints but cannot read.
    try:
        assert through_the_model(text) == expected
    except InputError as error:
        raise AssertionError("LLVM refuses what the model prints") from error


def _check_rules(path: Path) -> None:
    for rule in parse_rules(read_text(path), str(path)):
        assert parse_rules(f"{HEADER}\n{print_rule(rule)}", "") == [rule]


def _check_profile(path: Path) -> None:
    for record in Profile.read(path).records().values():
        for (_, site), counts in record.counts.items():
            assert all(map(math.isfinite, [counts.total(), *record.learned(site)]))


def _write_record(path: Path) -> None:
    golden = Golden("binary", "behaviour", 0, 900, 100, (7,), False, 0.25)
    with recording(path, [Campaign(Experiment(Command("/a", ("1",), directory="/")), golden, {})]) as recorder:
        flip = Flip(FaultTarget.GENERAL, "rax", 3)
        recorder.append(0, [Trial(number, 5, "/a", 16, flip, 64, Verdict.CORRUPTION, "", False) for number in (0, 1)])


def _check_record(path: Path) -> None:
    for campaign in read_record(path):
        program = campaign.experiment.program
        assert "\0" not in "".join([program.path, program.directory, *program.arguments, *program.environment])
        for number, trial in campaign.trials.items():
            assert isinstance(number, int) and isinstance(trial.module, str) and isinstance(trial.offset, int)
        if campaign.trials:
            compare(campaign, campaign)


def _check_rates(path: Path) -> None:
    assert all(0 <= float(rate) < math.inf for rate in Rates.load(path).table.values())


def _check_policy(path: Path) -> None:
    policy = parse_policy(path.read_text(errors="surrogateescape"))
    assert parse_policy(str(policy)) == policy
    assert all(step.times < 1 << 32 for step in policy.steps if isinstance(step, Retry))


def _check_database(path: Path) -> None:
    for commands in read_compile_commands(path).values():
        assert not any("\0" in "".join(command.words) for command in commands)


def _text(content: str) -> Callable[[Path], object]:
    return lambda path: path.write_text(content)


IR = Format("IR", "a.ll", _text(_IR), _check_ir)
BITCODE = Format("bitcode", "a.bc", lambda path: path.write_bytes(llvm.parse(_IR).as_bitcode()), _check_ir)
FORMATS = (
    IR,
    BITCODE,
    Format("rules", "a.rules", _text("\nrule ".join(read_text(BUILT_IN).split("\nrule ")[:4])), _check_rules),
    Format("profile", "a.burnish-profile", _text(_PROFILE), _check_profile),
    Format("campaign record", "record", _write_record, _check_record),
    Format("rates", "rates.toml", _text(_RATES), _check_rates),
    Format("policy", "policy", _text(_POLICY), _check_policy),
    Format("compilation database", "compile_commands.json", _text(_DATABASE), _check_database),
)
