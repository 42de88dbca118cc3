"""Every example in the docs runs, and what the docs list is there."""

import re

import pytest
from examples import notebook, run_console
from judges import ROOT
from pin import PAGES, code_blocks

import dagkit
import dagkit.course
from dagkit.api import optimizer_passes
from dagkit.patches.catalog import SWITCHES

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)


def read(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


@each_page
def test_examples_run(page, tmp_path, monkeypatch):
    with notebook(tmp_path, monkeypatch) as run_cell:
        for language, text in code_blocks(page):
            if language == "python" or text.startswith("%%dagkit"):
                run_cell(text)
            elif language == "console":
                run_console(text, tmp_path)


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", read(page)):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", read(target))
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_the_readme_lists_every_page():
    assert all(f"(docs/{page.name})" in read(PAGES[0]) for page in PAGES[1:])


@pytest.mark.parametrize("switch", SWITCHES.values(), ids=SWITCHES)
def test_a_switch_is_documented_as_it_is_declared(switch):
    listed = ", ".join(f"`{each}`" for each in switch.choices)
    values = {"choice": listed, "number": f"`{switch.number}`, or any integer", "set": f"Any of {listed}"}
    assert f"| `{switch.name}` | {values[switch.kind]} | {switch.help} |" in read("command-line.md")


def test_every_pass_is_documented():
    assert all(f"| `{name}` |" in read("command-line.md") for name in optimizer_passes())


def test_every_public_name_is_documented():
    assert [name for name in dagkit.__all__ if f"dagkit.{name}" not in "".join(map(read, PAGES))] == []
    assert [name for name in dagkit.course.__all__ if f"`{name}" not in read("teaching.md")] == []


@each_page
def test_source_files_that_are_named_exist(page):
    named = re.findall(r"`((?:\w+/)+(?:\w+\.py)?)`", read(page))
    missing = [name for name in named if not (ROOT / name).exists() and not (ROOT / "dagkit" / name).exists()]
    assert missing == []
