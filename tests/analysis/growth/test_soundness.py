"""No defined run that meets a bound's conditions exceeds it, whether or not its arithmetic wraps."""

import ctypes
from collections import Counter

from burnish import api
from burnish.analysis.growth.conditions import Claim, Inequality
from burnish.analysis.growth.polynomial import PolynomialBound
from tests.support.compile import build, run_program, write
from tests.support.data_programs import analysed_text, counted_text, random_functions
from tests.support.integer_programs import PARAMETERS, RandomFunction, Run, TooLong, Undefined


def functions(seeds):
    for seed in seeds:
        callee = RandomFunction(f"g{seed}", 2 * seed)
        yield from (callee, RandomFunction(f"f{seed}", 2 * seed + 1, callee))


def runs(function, count):
    """The inputs, the finished or abandoned run, and its result if it has one."""
    for _ in range(count):
        inputs = {}
        for name in PARAMETERS:
            type = function.types[name]
            edge = function.random.choice([0, 0, 0, 0, 0, 256, 1 << 31, 1 << type.bits - 1])
            inputs[name] = type.wrap(edge + function.random.randint(-3, 7))
        run = Run(inputs)
        try:
            yield inputs, run, function.call(run)
        except TooLong:
            yield inputs, run, None
        except Undefined:
            continue


def check(seeds, folder):
    subjects, tally = list(functions(seeds)), Counter()
    source = write(folder, "random.c", "\n".join(each.text for each in subjects))
    summaries = {each.function: each.summary for each in api.analyze_growth(api.Sources([source], ["-w"]))}
    for function in subjects:
        summary = summaries[function.name]
        for inputs, run, result in runs(function, 25):
            claims = [(summary.result, summary.result_conditions, abs(result or 0))]
            if result is not None or function.is_all_unsigned:
                # With a signed counter, a run that was cut short might have gone on to overflow.
                claims.append((summary.cost, summary.cost_conditions, run.iterations))
            for bound, conditions, seen in claims:
                met = [
                    each.holds(inputs) if isinstance(each, Inequality) else not run.has_wrapped for each in conditions
                ]
                if isinstance(bound, PolynomialBound) and all(met):
                    assert seen <= bound.evaluate(inputs), (function.text, inputs, str(bound), conditions)
                    tally["wrapped" if run.has_wrapped else "plain"] += 1
                elif isinstance(bound, PolynomialBound):
                    tally["needed its conditions"] += seen > bound.evaluate(inputs)
    return tally


def test_no_run_exceeds_a_bound(tmp_path):
    tally = check(range(50), tmp_path)
    assert tally["plain"] > 700 and tally["wrapped"] > 700 and tally["needed its conditions"] > 20


def test_the_python_twins_agree_with_native_runs(tmp_path):
    subjects = list(functions(range(30)))
    library = ctypes.CDLL(build(tmp_path, "\n".join(each.text for each in subjects), "-shared", "-fPIC"))
    for function in subjects:
        types = {name: getattr(ctypes, f"c_{'u' * (not t.is_signed)}int{t.bits}") for name, t in function.types.items()}
        native = library[function.name]
        native.restype = types["result"]
        for inputs, _, result in runs(function, 10):
            *numbers, pointee = (types[name](inputs[name]) for name in PARAMETERS)
            assert result is None or result == native(*numbers, ctypes.byref(pointee)), (function.text, inputs)


def check_on_data(seed, count, folder):
    subjects, tally = random_functions(seed, count), Counter()
    source = write(folder, "data.c", analysed_text(subjects))
    summaries = {each.function: each.summary for each in api.analyze_growth(api.Sources([source]))}
    for line in run_program(build(folder, counted_text(subjects), "-O0")).stdout.splitlines():
        index, steps, length, size, nodes, n, relinked, stalled = map(int, line.split())
        summary = summaries[f"f{index}"]
        if not isinstance(summary.cost, PolynomialBound):
            continue
        sizes = {"n": n, "strlen(s)": length, "size(s)": size, "nodes(t)": nodes, "strlen(*)": size, "size(*)": size}
        # A list that is made longer may get a node in each step, and `c` leads to `t` and `s`.
        sizes |= {"nodes(*)": nodes + relinked * steps, "nodes(c)": nodes + 1}
        claims = {getattr(each, "claim", None) for each in summary.cost_conditions}
        is_broken = (relinked and Claim.LINKS_STAY in claims) or (stalled and Claim.ADVANCES in claims)
        bound = summary.cost.evaluate(sizes)
        assert is_broken or steps <= bound, (subjects[index], line, str(summary.cost))
        tally["needed its conditions"] += steps > bound
        tally.update({each.measure for each in summary.cost.variables if not is_broken})
        tally["recursive"] += f"f{index}(s" in subjects[index]
    return tally


def test_no_run_on_strings_lists_or_trees_exceeds_a_bound(tmp_path):
    tally = check_on_data(0, 130, tmp_path)
    assert min(tally[each] for each in ("strlen", "nodes", "size", "recursive")) > 100, tally
