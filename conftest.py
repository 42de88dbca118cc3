"""Lesson 13's saved outputs come from the C++ toolchain, so without one there is nothing to compare."""

import pytest

from dagkit.llvm.toolchain import NoToolchain, find_toolchain


def pytest_collection_modifyitems(items):
    try:
        find_toolchain()
    except NoToolchain:
        for item in items:
            runs_cells = item.path.suffix == ".ipynb" or "answers_are_judged" in item.name
            if runs_cells and "13-into-real-llvm" in item.nodeid:
                item.add_marker(pytest.mark.skip("lesson 13 needs `dagkit toolchain`"))
