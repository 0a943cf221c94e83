"""The manual's examples run, and its links lead somewhere."""

import doctest
import pkgutil
import re
from importlib import import_module
from pathlib import Path

import pytest

import levar
from levar.recipe.settings import SETTINGS

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
CODE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


def name_of(page):
    return page.name


def text_of(page):
    return page.read_text(encoding="utf-8")


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", CODE.sub("", text_of(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [p for p in PAGES if CODE.search(text_of(p))], ids=name_of)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for block in CODE.findall(text_of(page)):
        exec(compile(block, page.name, "exec"), names)
    assert "levar" in names


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text_of(page)):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors_of(target), f"{file}#{anchor}"


def test_the_table_of_settings_has_every_choice_and_no_unknown_name():
    recipes = text_of(ROOT / "docs" / "results.md").split("## What is written")[0]
    table = "".join(line for line in recipes.splitlines() if line.startswith("|"))
    listed = re.findall(r"`([a-z_]+)([^`]*`(?: \([^)]*\))?)", table)
    assert [name for name, _ in listed] == list(SETTINGS)
    for name, values in listed:
        for choice in SETTINGS[name].kind.choices or ():
            assert f'"{choice}"' in values, name


def test_docstring_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = [each.name for each in pkgutil.walk_packages(levar.__path__, "levar.")]
    modules = [levar, *(import_module(name) for name in names if name != "levar.__main__")]
    results = [doctest.testmod(module, extraglobs={"levar": levar}) for module in modules]
    assert sum(result.attempted for result in results) > 10
    assert not sum(result.failed for result in results)


def test_the_scripts_that_make_the_tables_find_what_they_import():
    for script in (ROOT / "benchmarks").glob("*.py"):
        for module, names in re.findall(r"(?m)^from (levar\S*) import (.*)", text_of(script)):
            assert all(hasattr(import_module(module), name) for name in names.split(", ")), script
