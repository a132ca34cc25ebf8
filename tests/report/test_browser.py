"""The page as headless Chromium lays it out."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

from firstcause.core.text import printable

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="chromium is not on PATH")

PROBE = """<script>addEventListener("load", () => {
  const all = selector => [...document.querySelectorAll(selector)];
  const box = element => element.getBoundingClientRect();
  const inside = (a, b) => a.left > b.left - 2 && a.right < b.right + 2
    && a.top > b.top - 2 && a.bottom < b.bottom + 2;
  const meet = (a, b) => a.left < b.right - 2 && b.left < a.right - 2
    && a.top < b.bottom - 2 && b.top < a.bottom - 2;
  const level = all("svg text").filter(text => Math.abs(text.getCTM().b) < 1e-6);
  const found = {
    title: document.title,
    text: document.body.innerText,
    drawn: all("svg text").map(text => text.textContent),
    charts: all("section").filter(part => part.querySelector("svg")).map(part => part.id),
    foreign: all("script, img, b, iframe, link").length - 1,
    fetched: performance.getEntriesByType("resource").length,
    overflow: document.documentElement.scrollWidth - innerWidth,
    height: document.documentElement.scrollHeight,
    clipped: all("svg text")
      .filter(t => !inside(box(t), box(t.closest(".plot, figure > * > svg"))))
      .concat(all(".node text").filter(t => !inside(box(t), box(t.parentNode.children[1]))))
      .map(text => text.textContent),
    broken: all("td, h1, p").flatMap(part => [...part.childNodes]).filter(node => node.data)
      .flatMap(node => [...node.data.matchAll(/\\w{2,30}/g)].filter(word => {
        const range = new Range();
        range.setStart(node, word.index);
        range.setEnd(node, word.index + word[0].length);
        return range.getClientRects().length > 1;
      })).map(word => word[0]),
    collisions: level.filter((a, i) => level.slice(0, i).some(b => meet(box(a), box(b))))
      .map(text => text.textContent),
  };
  document.body.innerHTML = "<pre id=found></pre>";
  document.body.firstChild.textContent = JSON.stringify(found);
})</script>"""


@pytest.fixture
def browse(tmp_path):
    def run(result, width=1000, font=""):
        # Without its content policy the page must be safe by escaping alone, and the probe can run.
        page, removed = re.subn("<meta http-equiv=[^>]*>", "", result.to_html())
        assert removed == 1
        path = tmp_path / "page.html"
        head = f"<style>body {{ font-family: {font} }}</style>{PROBE}</head>"
        path.write_text(page.replace("</head>", head), encoding="utf-8")
        flags = [
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            f"--user-data-dir={tmp_path / 'profile'}",
            f"--window-size={width},900",
            *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
        ]
        done = subprocess.run(
            [CHROMIUM, *flags, "--dump-dom", path.as_uri()], capture_output=True, timeout=300
        )
        match = re.search('<pre id="found">(.*)</pre>', done.stdout.decode(), re.DOTALL)
        assert match, done.stderr.decode()
        found = json.loads(html.unescape(match[1]))
        assert found["charts"] == ["graph", "responses", "shifts", "batches", "learning"]
        assert (found["foreign"], found["fetched"]) == (0, 0)
        assert (found["clipped"], found["collisions"]) == ([], [])
        assert found["overflow"] <= 0
        return found

    return run


def test_the_answer_comes_first_even_on_a_narrow_screen(browse, factory):
    found = browse(factory, width=500)
    assert found["text"].splitlines()[1] == factory.summary
    assert found["broken"] == []
    assert {"Phase 1", "Phase 2", "oven_temp", "cedar", "line_E", ">0.99"} <= set(found["drawn"])


def test_hostile_names_stay_text(browse, hostile, hostile_names):
    found = browse(hostile, font="DejaVu Sans, Verdana, monospace")  # the widest in common use
    assert found["title"] == f"What causes {hostile.target}?"
    for name in hostile_names.values():
        assert printable(name) in found["text"]
    assert {hostile_names["supplier"], "=<b>$\\x$cedar"} <= set(found["drawn"])


def test_200_columns_in_500_batches_stay_readable(browse, large):
    assert (len(large.variables), len(large.batches)) == (199, 500)
    found = browse(large)
    assert found["height"] < 6000
    assert len(found["drawn"]) < 250
