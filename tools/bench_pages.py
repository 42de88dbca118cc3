"""Saved pages of a dump and of ten times that dump, for tools/bench.py. It needs Chromium."""

import re
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from playwright.sync_api import sync_playwright

from dagkit.errors import Source
from dagkit.llvm.runner import Flags, run_llvm
from dagkit.view.comparison import Comparison
from dagkit.view.page import Page

ROOT = Path(__file__).parent.parent
sys.path.append(str(ROOT / "tests" / "helpers"))
from browser import LAPTOP, launch  # type: ignore[import-not-found]  # noqa: E402

REPEATS = 5


def pages() -> Iterator[tuple[Any, ...]]:
    """Ten times the dump: LLVM's of the twelve C functions, and the same under ten sets of names"""
    yield "Action", "Small", "Ten times", "Ratio"
    dump = run_llvm((ROOT / "tests/data/c/x86.ll").read_text(), Flags()).dump
    dumps = [dump, "".join(renamed(dump, f"copy{number}_") for number in range(10))]
    lines = [text.count("\n") for text in dumps]
    yield "Lines", *lines, lines[1] / lines[0]
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        paths = [Path(folder, f"{number}.html") for number in range(2)]
        small, large = map(_seconds_to_write, dumps, paths)
        yield "Write the page", f"{small:.2f} s", f"{large:.2f} s", large / small
        small, large = (path.stat().st_size / 1e6 for path in paths)
        yield "Its size", f"{small:.1f} MB", f"{large:.1f} MB", large / small
        browser = launch(playwright)
        rounds = [[seconds_to_use(browser, path) for path in paths] for _ in range(1 + REPEATS)]
        small, large = (statistics.median(times) for times in zip(*rounds[1:]))
        yield "Open it and take a step", f"{small:.2f} s", f"{large:.2f} s", large / small


def renamed(dump: str, prefix: str) -> str:
    """The dump of the same functions under other names."""
    return re.sub(r"(selection DAG: \S+ '|Machine code for function )", rf"\1{prefix}", dump)


def _seconds_to_write(dump: str, path: Path) -> float:
    start = time.perf_counter()
    page = Page(Comparison.of_dumps(Source("dump.txt", dump)), audit=0)  # which would run to its time limit
    path.write_text(page.html("dump.txt"), encoding="utf-8")
    return time.perf_counter() - start


def seconds_to_use(browser: Any, path: Path) -> float:
    """From the request for the page until the step after its first has been painted."""
    tab = browser.new_page(viewport=LAPTOP)
    start = time.perf_counter()
    tab.goto(path.as_uri())
    first = tab.locator(".dk-counter").inner_text()
    tab.keyboard.press("ArrowRight")
    tab.wait_for_function("first => document.querySelector('.dk-counter').innerText !== first", arg=first)
    tab.evaluate("new Promise((painted) => requestAnimationFrame(() => setTimeout(painted)))")
    took = time.perf_counter() - start
    tab.close()
    return took
