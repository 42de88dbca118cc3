"""How fast the lessons' widgets answer, beside real LLVM and Graphviz: `python tools/bench_widgets.py`.

All figures are CPU time, children included, so a busy machine changes them little.
"""

import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import partial
from typing import Any

from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output

from dagkit.dag.snapshot import snapshot_at
from dagkit.llvm.runner import run_llvm
from dagkit.view.explorer import Explorer
from dagkit.view.graphs import render
from dagkit.view.picture import Picture
from lessons import SOURCES, read_cells, role

STEPS = 8  # that are timed in each explorer, evenly spread


def cpu_time(work: Callable[[], object]) -> float:
    def now() -> float:
        times = os.times()
        return time.process_time() + times.children_user + times.children_system

    start = now()
    work()
    return now() - start


def explorers() -> Iterator[tuple[str, Explorer]]:
    """Each explorer of each lesson, as its cell leaves it."""
    shell = InteractiveShell.instance()
    for source in SOURCES:
        for cell in read_cells(source):
            if cell.cell_type == "code" and role(cell) in ("", "solution"):
                with capture_output():
                    shown = shell.run_cell(cell.source).result
                if isinstance(shown := getattr(shown, "explorer", shown), Explorer) and shown.result:
                    yield source.stem, shown


def real_llvm(explorer: Explorer) -> None:
    """LLVM prints the DAGs in a child process, and Graphviz lays out the first. No `dot` is started."""
    result = explorer.result
    run = run_llvm(explorer.source, result.target.triple, result.target.cpu, result.options["opt_level"])
    if run.steps:
        render(Picture(snapshot_at(run.steps, 0)).to_graphviz(unfold=True), "svg")


def other_values(control: Any) -> list[Any]:
    if isinstance(control.value, tuple):
        return [() if control.value else control.options[:1]]
    values = getattr(control, "options", [False, True] if isinstance(control.value, bool) else [6])
    return [value for value in values if value != control.value]


def timings(explorer: Explorer) -> tuple[list[float], list[float]]:
    """Of flips and of steps. Each setting and each step is met only once, so nothing comes from a cache."""
    opening, count = explorer.step, len(explorer.result.steps)
    spread = [index for index in range(0, count, count // STEPS + 1) if index != opening]
    flips = []
    for control in explorer.controls.values():
        first = control.value
        flips += [cpu_time(partial(setattr, control, "value", value)) for value in other_values(control)]
        control.value = first
    return flips, [cpu_time(partial(setattr, explorer, "step", index)) for index in spread]


def main() -> None:
    ratios: dict[str, list[float]] = {"flip": [], "step": []}
    print(f"{'lesson':44} {'LLVM':>8} {'worst flip':>11} {'worst step':>11}")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for lesson, explorer in explorers():
            beside = min(cpu_time(partial(real_llvm, explorer)) for _ in range(2))
            flips, steps = timings(explorer)
            ratios["flip"] += [each / beside for each in flips]
            ratios["step"] += [each / beside for each in steps]
            print(f"{lesson:44} {beside:7.3f}s {max(flips, default=0):10.3f}s {max(steps, default=0):10.3f}s")
    for name, each in ratios.items():
        median, worst = statistics.median(each), max(each)
        print(f"{len(each)} {name}s: median {median:.2f}x (aim 0.5x), worst {worst:.2f}x (aim 2x)")


if __name__ == "__main__":
    main()
