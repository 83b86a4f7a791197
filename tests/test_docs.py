"""The Python examples of each page run, in order, in an empty folder."""

import re
import sys
import types
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def text_of(page):
    return page.read_text(encoding="utf-8")


@pytest.mark.parametrize("page", [p for p in PAGES if EXAMPLE.search(text_of(p))], ids=lambda page: page.name)
def test_examples_run(page, monkeypatch):
    notebook = types.ModuleType("__main__")
    monkeypatch.setitem(sys.modules, "__main__", notebook)
    for example in EXAMPLE.findall(text_of(page)):
        exec(compile(example, page.name, "exec"), vars(notebook))


def test_the_readmes_job_runs_on_adult(adult):
    job = EXAMPLE.findall(text_of(ROOT / "README.md"))[0]
    names = {"adult": adult}
    exec(job.replace('nk.example("churn")', "adult").replace("churn", "income"), names)
    assert names["model"].evaluate(names["test"]).scores["error"] < 0.14
    assert "Predicting income" in text_of(Path("income.html"))


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", text_of(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors_of(target))


@pytest.mark.parametrize("page", [*PAGES, *ROOT.glob("notebooks/*.ipynb")], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)\s]+)\)", text_of(page))
    assert [link for link in links if not leads_somewhere(page, link)] == []
