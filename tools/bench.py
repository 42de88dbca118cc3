"""Measure dagkit beside its peers, in one run: `python tools/bench.py [PART...]`. It prints Markdown."""

import gc
import os
import statistics
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import nbclient
import nbformat
import workloads
from bench_audit import audits, shares
from bench_pages import pages
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from lessons import ROOT, SOURCES, read_cells, role
from nbformat.v4 import new_code_cell

import dagkit
from dagkit.backend import Node, SelectionDAG, Value
from dagkit.compiler import Transformation
from dagkit.course import Feedback
from dagkit.course.into_real_llvm import MATCHES, the_patch
from dagkit.course.your_own_patch import signed_divide_by_power_of_two
from dagkit.llvm.cpp import PLUGIN
from dagkit.llvm.runner import Flags, run_llvm
from dagkit.llvm.toolchain import NoToolchain, find_toolchain
from dagkit.patches.catalog import SWITCHES
from dagkit.view.explorer import Explorer
from dagkit.view.graphs import render
from dagkit.view.wave import WaveView

BIN = Path(sys.executable).parent
REPEATS = 5
SLOWEST = 5  # how many exercises are listed
Rows = Iterator[tuple[Any, ...]]


def seconds(work: Callable[[], Any]) -> float:
    gc.collect()
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def side_by_side(*works: Callable[[], Any]) -> list[float]:
    """The median time of each. They take turns, so that a busy spell slows them all."""
    rounds = [[seconds(work) for work in works] for _ in range(1 + REPEATS)]
    return [statistics.median(times) for times in zip(*rounds[1:])]


def widgets() -> Rows:
    """The lessons' widgets, beside real LLVM and Graphviz"""
    yield "Action", "Count", "Median", "Worst", "Peer", "Median ratio", "Worst ratio"
    timings: dict[str, list[tuple[float, float]]] = {}
    for widget in _widgets():
        peer = _peer(widget.result)
        for kind, action in _actions(widget):
            timings.setdefault(kind, []).append((seconds(action), peer))
    for kind, pairs in timings.items():
        (ours, peers), ratios = zip(*pairs), [mine / peer for mine, peer in pairs]
        times = (f"{each:.3f} s" for each in (statistics.median(ours), max(ours), statistics.median(peers)))
        yield kind, len(pairs), *times, statistics.median(ratios), max(ratios)


def _run_lessons(answers: str) -> Iterator[tuple[Any, float]]:
    """What each cell shows, with the stubs or with the solutions, and the seconds that it took."""
    for cell in (cell for source in SOURCES for cell in read_cells(source)):
        if cell.cell_type == "code" and role(cell) in ("", answers):
            start = time.perf_counter()
            with capture_output():
                shown = InteractiveShell.instance().run_cell(cell.source).result
            yield shown, time.perf_counter() - start


def _widgets() -> Iterator[Explorer | WaveView]:
    for shown, _ in _run_lessons("stub"):
        if isinstance(shown, Explorer | WaveView) and isinstance(shown.result, Transformation):
            yield shown


def _peer(result: Any) -> float:
    text = result.source.text
    graph = (result if hasattr(result, "asm") else dagkit.compile(text)).dag().to_graphviz()
    return side_by_side(lambda: (run_llvm(text, Flags.of(result.target)), render(graph, "svg")))[0]


def _actions(widget: Explorer | WaveView) -> Iterator[tuple[str, Callable[[], None]]]:
    """Each is done once, so none finds its picture in a cache: a few steps, then every switch."""
    count, name = len(widget.result.steps), "explorer" if isinstance(widget, Explorer) else "wave"
    if isinstance(widget, Explorer):  # a wave steps in the browser alone
        for step in sorted({*range(0, count, 1 + count // 6)} - {widget.step}):
            yield "Step in the explorer", partial(setattr, widget, "step", step)
    for switch, control in widget.controls.items():
        now = control.value
        for value in _other_values(switch, now):
            yield f"Flip a switch in the {name}", partial(setattr, control, "value", value)
        control.value = now


def _other_values(name: str, now: Any) -> list[Any]:
    if isinstance(now, bool):
        return [not now]
    if isinstance(now, int):
        return [now // 2, now + 1]
    others = [each for each in SWITCHES[name].choices if each != now]
    return [tuple({*now} ^ {each}) for each in others] if isinstance(now, tuple) else others


def checks() -> Rows:
    """Checks and proofs, beside real LLVM and Graphviz on lesson 10's example"""
    yield "Action", "dagkit", "Peer", "Ratio"
    source = "define i32 @f(i32 %x) { %r = sdiv i32 %x, 8  ret i32 %r }"
    compiled = partial(dagkit.compile, source, "nvptx", rules=[signed_divide_by_power_of_two])
    prove = partial(dagkit.prove, signed_divide_by_power_of_two, "%r = sdiv $T %x, $C")
    peer = _peer(compiled())
    times = {"A check with its proof": side_by_side(lambda: compiled().check())[0], "`prove`": seconds(prove)}
    shown = _run_lessons("solution")
    verdicts = {each.exercise: took for each, took in shown if isinstance(each, Feedback)}
    times[f"The median of {len(verdicts)} exercises"] = statistics.median(verdicts.values())
    for name in sorted(verdicts, key=verdicts.__getitem__)[-SLOWEST:]:
        times[f"`{name}`"] = verdicts[name]
    for action, took in times.items():
        yield action, f"{took:.2f} s", f"{peer:.2f} s", took / peer


def large_checks() -> Rows:
    """A check with a rule that fires on every fourth node, on ten times the nodes"""
    yield "Nodes", "Steps proved", "Check", "Ratio"

    @dagkit.rule("xor")
    def or_less_and(dag: SelectionDAG, node: Node) -> Value:
        a, b = node.operands
        return (a | b) - (a & b)

    results = [
        dagkit.compile(workloads.chain_in_llvm(size), "nvptx", rules=[or_less_and]) for size in (500, 5000)
    ]
    times = side_by_side(*(result.check for result in results))
    for size, result, took in zip((500, 5000), results, times):
        (report,) = result.check().rules
        yield (
            size,
            report.steps if report.status == "proved" else report.status,
            f"{took:.2f} s",
            took / times[0],
        )


def commands() -> Rows:
    """Whole processes: `dagkit llc` for NVPTX beside `xdsl-opt -p canonicalize,cse`"""
    yield "Input", "dagkit", "xdsl-opt", "Ratio"
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    for name, length in (("A chain of 10,000 operations", 10_000), ("A file of 20 lines", 17)):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "chain.ll").write_text(workloads.chain_in_llvm(length))
            Path(folder, "chain.mlir").write_text(workloads.chain_in_mlir(length))
            run = partial(subprocess.run, cwd=folder, stdout=subprocess.DEVNULL, check=True)
            ours, theirs = side_by_side(
                partial(run, [BIN / "dagkit", "llc", "-mtriple=nvptx64-nvidia-cuda", "chain.ll"]),
                partial(run, [BIN / "xdsl-opt", "-p", "canonicalize,cse", "chain.mlir"]),
            )
        yield name, f"{ours:.2f} s", f"{theirs:.2f} s", ours / theirs


def scaling() -> Rows:
    """Ten times the input: `dagkit.compile` alone, without the start of the process"""
    yield "Input", "Small", "Ten times", "Time ratio", "Memory ratio"
    for name, make, size, target in (
        ("1,000 operations", workloads.chain_in_llvm, 1000, "nvptx"),
        ("512 descending byte stores", workloads.descending_stores, 512, "x86"),
        ("250 values live across 250 blocks", workloads.long_lived_values, 250, "x86"),
        ("200 nested loops", workloads.nested_loops, 200, "x86"),
        ("30 divergent blocks", workloads.divergent_blocks, 30, "amdgpu"),
    ):
        works = [partial(dagkit.compile, make(each), target) for each in (size, 10 * size)]
        (small, large), (little, much) = side_by_side(*works), map(_peak_memory, works)
        yield name, f"{small:.2f} s", f"{large:.2f} s", large / small, much / little


def _peak_memory(work: Callable[[], Any]) -> int:
    gc.collect()
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def kernels() -> Rows:
    """The kernel's peak memory after Run All, as Linux reports it"""
    yield "Notebooks", "Least", "Most"
    peaks = []
    for path in (ROOT / "notebooks").glob("[0-9p]*.ipynb"):
        notebook = nbformat.read(path, as_version=4)
        notebook.cells.append(new_code_cell("print(open('/proc/self/status').read())"))
        nbclient.execute(notebook, cwd=str(path.parent))
        peaks.append(int(notebook.cells[-1].outputs[0].text.split("VmHWM:")[1].split()[0]) // 1024)
    yield len(peaks), f"{min(peaks)} MB", f"{max(peaks)} MB"


def code() -> Rows:
    """Instructions for the twelve C functions of tests/data/c, beside LLVM 22"""
    yield "Target", "dagkit", "LLVM 22", "Ratio"
    for target in ("nvptx", "amdgpu", "x86"):
        text = (ROOT / f"tests/data/c/{target}.ll").read_text()
        ours, theirs = (_instructions(asm) for asm in (dagkit.compile(text).asm, run_llvm(text, Flags()).asm))
        yield target, ours, theirs, ours / theirs


def _instructions(assembly: str) -> int:
    """Indented lines that are no directive, label or comment. AMDGPU's metadata is left out."""
    lines = [
        line.strip() for line in assembly.partition(".amdgpu_metadata")[0].split("\n") if line[:1] == "\t"
    ]
    return sum(line[:1].isalpha() or line[:1] == "@" for line in lines)


def cpp() -> Rows:
    """From an edit of a C++ rule to assembly, beside a plain compile of the rule with its headers"""
    yield "dagkit", "Plain compile", "Ratio"
    try:
        compiler = find_toolchain().compile
    except NoToolchain as lack:
        yield lack.cause, "", ""
        return

    def edit() -> None:
        edited = dagkit.cpp_rule(f"{the_patch.source.text}// {time.time_ns()}")
        assert dagkit.llc(MATCHES[0], "nvptx64", rules=[edited]).steps
        edited.library().unlink()

    whole = (PLUGIN / "prelude.h").read_text() + the_patch.source.text
    command = [*compiler, "-fPIC", "-w", "-x", "c++", "-c", "-", "-o", os.devnull]
    ours, plain = side_by_side(edit, partial(subprocess.run, command, input=whole.encode(), check=True))
    yield f"{ours:.2f} s", f"{plain:.2f} s", ours / plain


def main(wanted: list[str]) -> None:
    for part in (commands, scaling, kernels, code, cpp, checks, large_checks, audits, shares, widgets, pages):
        if not wanted or part.__name__ in wanted:
            print(f"\n## {part.__doc__}\n")
            for number, row in enumerate(part()):
                cells = (f"{cell:.2f}x" if isinstance(cell, float) else str(cell) for cell in row)
                print(f"| {' | '.join(cells)} |" + f"\n|{'---|' * len(row)}" * (number == 0), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
