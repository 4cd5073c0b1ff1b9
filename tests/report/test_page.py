"""The page, as a browser shows it."""

import base64
import codecs
import gzip
import json
import re
from itertools import combinations
from pathlib import Path

import pytest

from burnish import api
from tests.support.browser import CHROMIUM, Browser
from tests.support.cli import burnish_process
from tests.support.compile import run_program, write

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


LONG_NAME = "a_project_s_long_prefix_parser_scan_block_scalar_"
#: It has a leak, a long line with a note, a dense points-to graph, dead code, and a function in a missing file.
SECOND = f"""#include <stdlib.h>
struct node {{ struct node *left, *right, *up; char *text; }} one, two, *root = &one;
int {LONG_NAME}breaks(int n) {{
  char *block = malloc(8); /* {"a long comment " * 6} */
  if (n > 5) return 0;
  while (n-- > 0) root->text = malloc(1);
  free(block);
  return 1;
}}
int {LONG_NAME}header(int n) {{
  struct node *p = n ? &one : &two, *q = calloc(1, sizeof *q);
  p->left = q, p->right = p, q->up = p, q->left = &two, p->up = &one, q->right = q, p->text = "<{{a|b}}>";
  return p->left->up->right->up->text == q->left->text || q->right->left->left;
}}
int dead(int *p) {{ return *p; }}
{"".join(f"int filler{index}(int n) {{ return n + {index}; }}" for index in range(60))}
#line 1 "gone.c"
int main(int n) {{ return !{LONG_NAME}breaks(n) + 0 * {LONG_NAME}header(n); }}
"""


def second_page(folder):
    """With a profile, and an omission."""
    source, counts = write(folder, "writer.c", SECOND), folder / "counts"
    assert burnish_process("cc", "-O1", f"-fburnish-profile-generate={counts}", source, "-o", folder / "a").status == 0
    run_program(folder / "a")
    return api.to_html(api.report(api.Sources([source]), profile=counts, analyses=[fail_on_main]))


def fail_on_main(function):
    return [] if function.name != "main" else [1 / 0]


@pytest.fixture(scope="module")
def show(tmp_path_factory):
    """Opens one of the two pages, in the one browser."""
    if not CHROMIUM:
        pytest.skip("Chromium is not installed")
    folder, shown = tmp_path_factory.mktemp("page"), []
    makers = {"first": lambda: page_of(folder, SOURCE, analyses=[shout], faults=True)}
    makers["second"] = lambda: second_page(folder)

    def opened(name):
        if shown != [name]:
            browser.open(write(folder, f"{name}.html", makers[name]()))
            shown[:] = [name]
        browser.resize(1280, 500)
        browser.act("location.hash = '#overview'")
        yield browser
        assert browser.problems == [] and len(browser.requests) == 1
        assert browser.evaluate("document.querySelectorAll('img').length") == 0

    with Browser(folder / "profile") as browser:
        yield opened


@pytest.fixture
def page(show):
    yield from show("first")


@pytest.fixture
def second(show):
    yield from show("second")


def boxes(page, selector):
    return page.evaluate(f"[...document.querySelectorAll('{selector}')].map(r => r.getBoundingClientRect().toJSON())")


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
    assert f"// {MARKUP}" in page.texts(".code .comment") and "cost O(count^2)" in "".join(page.texts(".note"))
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
    drawn = boxes(page, ".flow rect")
    assert len(drawn) == len(blocks) == 13 and len(page.texts(".flow .back")) == 3
    assert len(page.texts(".flow .edge")) == sum(len(block[-1]) for block in blocks)
    for index, a in enumerate(drawn):
        assert all(a["top"] != b["top"] or a["right"] < b["left"] or b["right"] < a["left"] for b in drawn[:index])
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


@pytest.mark.parametrize("address", ["function/99/%", "source/length", "function/at", "change/-1", "source/7"])
def test_an_address_that_names_nothing_shows_the_overview(page, address):
    page.act(f"location.hash = '#{address}'")
    assert page.texts("nav [aria-current]") == ["Overview"]


def test_the_arrows_and_enter_work_the_overview_and_the_changes(page):
    for key in ("ArrowDown", "ArrowDown", "ArrowUp", "Enter"):
        page.press(key)
    assert page.evaluate("location.hash") == "#source/0/11"
    page.act("history.back()")
    page.act("")
    assert page.evaluate("document.activeElement.matches('.picks > :first-child')")
    for key in ("5", "ArrowDown", "Enter"):
        page.press(key)
    assert page.evaluate("location.hash") == "#change/0"


def test_the_theme_switches(page):
    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.click("#theme")
    assert page.evaluate(background) != light


def test_the_overview_names_the_profile_and_what_is_left_out(second):
    assert "Runs are counted in counts" in second.texts(".lede")[0]
    assert any("main is left out" in each for each in second.texts("#omissions li"))


def test_a_missing_file_leads_to_its_functions(second):
    second.act("location.hash = '#source/1/1'")
    assert "does not have the text" in second.texts(".empty")[0]
    second.click(".outline .row")
    assert second.texts("#view h1") == ["main"]


def test_no_text_of_a_points_to_graph_covers_another_and_each_arrow_starts_at_its_label(second):
    second.press("6")
    texts, arrows = boxes(second, ".points-to text"), second.texts(".points-to .edge")
    for a, b in combinations(texts, 2):
        assert a["right"] <= b["left"] or b["right"] <= a["left"] or abs(a["top"] - b["top"]) > 0.8 * a["height"]
    starts = second.evaluate("""[...document.querySelectorAll('.points-to .edge path')].map(path =>
        path.getPointAtLength(0).matrixTransform(path.getScreenCTM())).map(({x, y}) => [x, y])""")
    labels = boxes(second, ".points-to .node text:not(:first-of-type)")
    assert len(labels) == len(arrows) > 10
    assert all(any(0 < x - at["right"] < 30 and at["top"] < y < at["bottom"] for x, y in starts) for at in labels)
    points = second.evaluate("""[...document.querySelectorAll('.points-to .edge path')].flatMap(path =>
        Array.from({length: 40}, (_, step) => path.getPointAtLength(path.getTotalLength() * step / 40)
            .matrixTransform(path.getScreenCTM()))).map(({x, y}) => [x, y])""")
    assert not any(at["left"] < x < at["right"] and at["top"] < y < at["bottom"] for x, y in points for at in texts)


def test_back_restores_the_row_the_scroll_and_the_focus(second):
    state = "(list => [list.scrollTop, list.querySelector('[aria-selected=true]').textContent])(document.activeElement)"
    second.press("3")
    second.press("End")
    before = second.evaluate(state)
    second.press("Enter")
    second.act("history.back()")
    second.act("")
    assert second.evaluate(state) == before and before[0] > 1000


def test_the_ends_of_names_and_whole_notes_show_in_a_narrow_window(second):
    second.resize(800, 600)
    second.press("3")
    for cell, name in zip(boxes(second, ".list .wide"), boxes(second, ".list .wide bdi"), strict=True):
        assert cell["width"] >= 300 and name["right"] <= cell["right"] + 1
    for width in (800, 1280):
        second.resize(width, 600)
        second.act("location.hash = '#source/0/4'")
        (code,) = boxes(second, ".code")
        assert "leak: lost at line 5" in second.texts(".note")
        assert all(each["right"] <= code["right"] for each in boxes(second, ".note"))


def test_the_panel_has_the_findings_that_name_a_line_and_starts_at_its_top(second):
    for line, label in ((3, "Heap"), (5, "Leak"), (6, "Heap")):
        second.act(f"location.hash = '#source/0/{line}'")
        before_the_function = second.texts(".inspector .card:not(h3 ~ *) .badge")
        assert label in before_the_function
    second.act("document.querySelector('.inspector').scrollTop = 50")
    second.press("ArrowUp")
    assert second.evaluate("document.querySelector('.inspector').scrollTop") == 0


def test_a_function_that_no_run_reaches_says_so(second):
    second.act("ready.then(report => location.hash = '#function/' + report.functions.find(f => f.name == 'dead').id)")
    assert second.texts("#view .lede")[0].endswith("No run reaches it")


def test_search_finds_a_place_and_keeps_the_chosen_kind(second):
    second.press("/")
    second.type("writer.c:4")
    assert second.texts(".row .badge")[:2] == ["Source", "Leak"]
    second.act("[...document.querySelectorAll('.toolbar a')].find(chip => chip.text.startsWith('Leak')).click()")
    second.press("/")
    second.type("block")
    assert second.texts(".toolbar [aria-current]") == ["Leak 1"] and second.texts(".row .badge") == ["Leak"]
