"""The page, as a browser shows it."""

import base64
import codecs
import gzip
import json
import re
from pathlib import Path

import pytest

from burnish import api
from tests.support.browser import CHROMIUM, Browser
from tests.support.compile import write

MARKUP = "</script><!--<img src=x onerror=alert(1)>"
NAME = "a <b>&'.c"
ZSCORES = (Path(__file__).parents[2] / "examples" / "zscores.c").read_text()
SOURCE = ZSCORES.replace("double sum = 0;", f"double sum = 0; // {MARKUP}") + "// filler\n" * 5000 + "int the_end;\n"


def page_of(folder, content, **options):
    return api.to_html(api.report(api.Sources([write(folder, NAME, content)]), **options))


def tables_of(page):
    return json.loads(gzip.decompress(base64.b64decode(re.search(r'id="data".*?>(.*?)<', page)[1])))


def shout(function):
    yield api.Finding(position=api.position(function.entry.terminator), function=MARKUP, message=MARKUP, priority=0.2)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not CHROMIUM:
        pytest.skip("Chromium is not installed")
    folder = tmp_path_factory.mktemp("page")
    with Browser(folder / "profile") as browser:
        browser.open(write(folder, "report.html", page_of(folder, SOURCE, analyses=[shout])))
        yield browser


@pytest.fixture
def page(browser):
    browser.act("location.hash = '#overview'")
    yield browser
    assert browser.problems == [] and len(browser.requests) == 1
    assert browser.evaluate("document.querySelectorAll('img').length") == 0


def test_files_as_users_save_them_give_the_same_page(tmp_path):
    source = b"/* caf\xe9 \x0c */\nint f(int *p) {\n  return *p;\n}\n"
    clean = page_of(tmp_path, source)
    assert page_of(tmp_path, codecs.BOM_UTF8 + source.replace(b"\n", b"\r\n")) == clean
    assert tables_of(clean)["files"] == [[NAME, "/* caf\\xe9 \x0c */\nint f(int *p) {\n  return *p;\n}"]]


def test_a_file_that_is_no_source_is_not_copied_into_the_page(tmp_path):
    private = write(tmp_path, "notes.txt", "not for the page")
    files = tables_of(page_of(tmp_path, f'#line 1 "{private}"\nint f(int x) {{ return x + 1; }}'))["files"]
    assert ["notes.txt", ""] in files


def test_it_opens_on_the_top_findings_with_their_text_as_text(page):
    assert page.texts(".picks .message")[0].endswith("it now runs once")
    assert MARKUP in page.texts(".picks .message") and page.texts(".picks .where a")[0] == f"{NAME}:11"
    assert page.texts(".excerpt code")[0] == f"double sum = 0; // {MARKUP}"


def test_a_finding_leads_to_its_line_and_keys_move_on_from_there(page):
    page.click(".picks .where a")
    assert page.texts(".code [aria-selected=true] .keyword") == ["for"]
    assert page.texts(".inspector .proved") == ["✓ Proved by unfolding, reuse"]
    assert f"// {MARKUP}" in page.texts(".code .comment") and "cost O(count^2)" in page.texts(".note")
    page.press("ArrowDown")
    assert set(page.texts(".inspector .badge")[:2]) == {"Pointer", "Fault heat"}
    assert page.texts(".targets span")[::2] == [f"calloc at {NAME}:25", "100%"]
    page.press("n")
    assert page.evaluate("location.hash") == "#source/0/16"


def test_only_the_lines_in_view_exist_and_comments_keep_their_colour(page):
    page.act("location.hash = '#source/0/1'")
    assert page.texts(".code .comment")[1] == ZSCORES.splitlines()[1]
    page.press("End")
    assert page.texts(".code code")[-1] == "int the_end;" and len(page.texts(".code .row")) < 100


def test_a_change_shows_its_before_and_after(page):
    page.click(".picks .advice a")
    assert page.texts(".diff th") == ["Before", "After"]
    # The first pass is peeled, so the store of a score now stands twice.
    before, after = (page.texts(f".diff td:{side}-child") for side in ("first", "last"))
    assert [sum("store double" in line for line in side) for side in (before, after)] == [1, 2]


def test_graphs_are_drawn_whole_and_no_blocks_overlap(page):
    page.press("3")
    page.press("ArrowDown")
    page.press("Enter")
    blocks = page.evaluate("ready.then(report => report.functions[0].blocks)")
    boxes = page.evaluate("[...document.querySelectorAll('.flow rect')].map(r => r.getBoundingClientRect().toJSON())")
    assert len(boxes) == len(blocks) == 13 and len(page.texts(".flow .back")) == 3
    assert len(page.texts(".flow .edge")) == sum(len(block[-1]) for block in blocks)
    for index, a in enumerate(boxes):
        assert all(a["top"] != b["top"] or a["right"] < b["left"] or b["right"] < a["left"] for b in boxes[:index])
    assert f"calloc at {NAME}:25" in page.texts("[aria-label='Points-to graph'] text")


def test_search_finds_functions_findings_and_text(page):
    page.press("/")
    page.type("standardise")
    assert {"Function", "Change", "Source"} <= set(page.texts(".row .badge") + page.texts(".toolbar a")[-1].split())
    page.act("document.getElementById('search').select()")
    page.type("// </script><!--")
    assert page.texts(".row .wide") == [f"double sum = 0; // {MARKUP}"]
    page.press("Enter")
    page.press("Enter")
    assert page.evaluate("location.hash") == "#source/0/10"


def test_an_address_that_names_nothing_shows_the_overview(page):
    page.act("location.hash = '#function/99/%'")
    assert page.texts("nav [aria-current]") == ["Overview"]


def test_the_theme_switches(page):
    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.click("#theme")
    assert page.evaluate(background) != light
