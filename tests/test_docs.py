"""The examples of the README and the docs run as written, and their links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
GUIDES = [page for page in PAGES if page.parent.name == "guides"]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def test_the_readme_has_an_example():
    assert examples(ROOT / "README.md")


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(compile("\n".join(examples(page)), page.name, "exec"), {"__name__": "example"})


@pytest.mark.parametrize("page", [ROOT / "README.md", *GUIDES], ids=lambda page: page.name)
def test_a_guide_prints_what_it_shows(page, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = page.read_text()
    for file, contents in re.findall(r"^```toml\n# (\S+)\n(.*?)^```", text, re.M | re.DOTALL):
        Path(file).write_text(contents)
    calls = re.findall(r"^\$ firstcause (.*)\n([^$`\n]*)", text, re.MULTILINE)
    assert any(shown for _, shown in calls)
    for arguments, shown in calls:
        done = command(*shlex.split(arguments))
        assert done.status == 0, done.err
        assert done.out.startswith(shown.removesuffix("..."))


def test_links_resolve():
    links = [
        page.parent / link
        for page in PAGES
        for link in re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text())
    ]
    assert len(links) > len(PAGES)
    assert [link for link in links if not link.exists()] == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_to_sections_resolve():
    links = [
        (page.parent / file if file else page, anchor)
        for page in PAGES
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#([^)\s]+)", page.read_text())
    ]
    assert links
    assert [(page, anchor) for page, anchor in links if anchor not in anchors(page)] == []
