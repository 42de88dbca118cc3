"""Every example in the docs runs, and what the docs list is there."""

import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from IPython.core.interactiveshell import InteractiveShell
from judges import ROOT

import dagkit
import dagkit.course
from dagkit.api import optimizer_passes
from dagkit.patches import SWITCHES

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)


def read(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def blocks(page):
    return re.findall(r"(?ms)^```(\w+)\n(.*?)^```$", read(page))


@each_page
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    shell = InteractiveShell.instance()
    dagkit.load_ipython_extension(shell)
    try:
        for language, text in blocks(page):
            if language == "python" or text.startswith("%%dagkit"):
                shell.run_cell(text).raise_error()
            elif language == "console":
                run_console(text)
    finally:
        InteractiveShell.clear_instance()


def run_console(text):
    for command, expected in re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", text):
        done = subprocess.run(
            command, shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        assert doctest.OutputChecker().check_output(expected, done.stdout, doctest.ELLIPSIS), done.stdout
        assert done.returncode == ("error:" in expected)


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
    assert [
        name for name in dagkit.__all__ if f"dagkit.{name}" not in read("python.md") + read("explorer.md")
    ] == []
    assert [name for name in dagkit.course.__all__ if f"`{name}" not in read("teaching.md")] == []


@each_page
def test_source_files_that_are_named_exist(page):
    named = re.findall(r"`((?:\w+/)+(?:\w+\.py)?)`", read(page))
    missing = [name for name in named if not (ROOT / name).exists() and not (ROOT / "dagkit" / name).exists()]
    assert missing == []
