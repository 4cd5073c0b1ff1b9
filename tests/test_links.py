"""The manual's links lead somewhere, and the modules that it names exist."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {"", *(re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings)}


def test_every_link_has_its_page_and_heading():
    broken = []
    for page in PAGES:
        for name, anchor in re.findall(r"\]\(([\w/.-]+\.md|(?=#))#?([\w-]*)\)", page.read_text()):
            target = page.parent / name if name else page
            if not target.exists() or anchor not in anchors(target):
                broken.append(f"{page.name}: {name}#{anchor}")
    assert not broken


def test_every_page_is_in_the_readme():
    listed = set(re.findall(r"\(docs/([\w-]+\.md)", PAGES[0].read_text()))
    assert listed == {page.name for page in PAGES[2:]}


def test_every_method_has_its_module():
    rows = [
        line.split("|") for line in (ROOT / "docs" / "methods.md").read_text().splitlines() if line.startswith("| ")
    ]
    modules = [name for row in rows for name in re.findall(r"`(.*?)`", row[2])]
    assert modules and not [name for name in modules if not (ROOT / "src" / "burnish" / name).exists()]
