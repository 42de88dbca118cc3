"""How nbval compares the notebooks' outputs."""

import re
from pathlib import Path

import pytest

from dagkit.llvm.toolchain import NoToolchain, find_toolchain

SOURCES = sorted(Path(__file__).parent.glob("lessons/*.md"))
USES_THE_TOOLCHAIN = re.compile(r"%%cpp_rule|llvm_reduce\(")


def pytest_collectstart(collector):
    """A picture's HTML holds a PNG, whose bytes vary with the fonts. Every output's text is compared."""
    if hasattr(collector, "skip_compare"):
        collector.skip_compare += ("text/html",)


def pytest_collection_modifyitems(items):
    """Where a lesson's saved outputs come from the C++ toolchain, there is nothing to compare without one."""
    try:
        find_toolchain()
    except NoToolchain:
        texts = {source.stem: source.read_text(encoding="utf-8") for source in SOURCES}
        with_toolchain = [lesson for lesson, text in texts.items() if USES_THE_TOOLCHAIN.search(text)]
        for item in items:
            runs_cells = item.path.suffix == ".ipynb" or "answers_are_judged" in item.name
            if runs_cells and any(lesson in item.nodeid for lesson in with_toolchain):
                item.add_marker(pytest.mark.skip("this lesson needs `dagkit toolchain`"))
