"""The manual's examples run, and its links lead somewhere."""

import doctest
import pkgutil
import re
from importlib import import_module
from pathlib import Path

import pytest

import levar

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
CODE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


def name_of(page):
    return page.name


def text_of(page):
    return page.read_text(encoding="utf-8")


@pytest.mark.parametrize("page", [p for p in PAGES if CODE.search(text_of(p))], ids=name_of)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for block in CODE.findall(text_of(page)):
        exec(compile(block, page.name, "exec"), names)
    assert "levar" in names


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", text_of(page))
    assert not [target for target in targets if not (page.parent / target).exists()]


def test_docstring_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = [each.name for each in pkgutil.walk_packages(levar.__path__, "levar.")]
    modules = [levar, *(import_module(name) for name in names if name != "levar.__main__")]
    results = [doctest.testmod(module, extraglobs={"levar": levar}) for module in modules]
    assert sum(result.attempted for result in results) > 10
    assert not sum(result.failed for result in results)
