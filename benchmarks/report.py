"""Making the report of a real program, beside compiling it with `clang -O3`, and using the page in Chromium."""

import shlex
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import BURNISH, CLANG, Command, Row, Settings, programs, run
from tests.support.browser import CHROMIUM, Browser

_LARGEST_FILE = "report.files.toSorted((a, b) => b.text.length - a.text.length)[0].id"
_LARGEST_FUNCTION = "report.functions.toSorted((a, b) => b.blocks.length - a.blocks.length)[0].id"
_SEARCH = "searchBox.value = 'column'; searchBox.dispatchEvent(new Event('input'))"
_ACTIONS = {
    "open the largest file": f"ready.then(report => location.hash = '#source/' + {_LARGEST_FILE})",
    "scroll to its middle": "sourceView.code.element.scrollTop = sourceView.code.element.scrollHeight / 2",
    "first search": _SEARCH,
    "next search": _SEARCH.replace("column", "column n"),
    "draw the largest function": f"ready.then(report => location.hash = '#function/' + {_LARGEST_FUNCTION})",
}


def rows(settings: Settings) -> Iterator[Row]:
    page = settings.scratch / "report.html"
    for program in programs(settings)[-1:]:
        compiled = run(Command([*CLANG, "-w", "-O3", "-c", *program.flags, *program.files], settings.scratch))
        done = run(Command([*BURNISH, "report", f"--cflags={shlex.join(program.flags)}", *program.files, "-o", page]))
        note = f"clang -O3; {len(done.stderr.splitlines())} notes on what is left out"
        yield Row(f"report, {program.name}", done.seconds, compiled.seconds, note=note)
        source = sum(file.stat().st_size for file in program.files)
        yield Row("the page", page.stat().st_size / 1e6, source / 1e6, unit="MB", note="the C files")
        yield from in_the_browser(page) if CHROMIUM else ()


def in_the_browser(page: Path) -> Iterator[Row]:
    """The CPU time of the page's main thread, until the result is drawn."""
    with tempfile.TemporaryDirectory() as folder, Browser(Path(folder)) as browser:
        browser.call("Performance.enable", timeDomain="threadTicks")
        browser.open(page)
        before = _busy_seconds(browser)
        yield Row("open, until every view works", before)
        for name, statement in _ACTIONS.items():
            browser.act(statement)
            before, earlier = _busy_seconds(browser), before
            yield Row(name, before - earlier)


def _busy_seconds(browser: Browser) -> float:
    metrics = browser.call("Performance.getMetrics")["metrics"]
    return next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")
