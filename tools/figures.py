"""Draw figures/ from the code: `python tools/figures.py`. The screenshots need Chromium."""

import sys
import tempfile
from itertools import pairwise
from pathlib import Path

import graphviz
from lessons import ROOT
from playwright.sync_api import sync_playwright

from dagkit.steps import PHASES
from dagkit.view.graphs import render

sys.path.append(str(ROOT / "tests" / "helpers"))
from browser import Lab, launch  # type: ignore[import-not-found]

FIGURES = ROOT / "figures"
WHAT_HAPPENS = {
    "ir": "clean up the IR",
    "build": "make a DAG of the block",
    "combine": "simplify",
    "legalize-types": "keep only the target's types",
    "combine-lt": "simplify",
    "legalize": "keep only its operations",
    "combine2": "simplify",
    "select": "choose instructions",
    "schedule": "put them in order",
    "machine": "clean up, and assign registers",
}
SCREENSHOTS = {
    "explorer": '''
explorer = dagkit.explore("""define {i32, i32} @pair(i32 %x) {
  %r = insertvalue {i32, i32} undef, i32 %x, 0
  ret {i32, i32} %r
}""", ["store_retval_elim"], target="nvptx", phase="drop_undefined_result")
explorer''',
    "wave": """
dagkit.wave(dagkit.example("many-exits"), "many_exits", [(100, y) for y in range(8)], ["annotator"])""",
}


def pipeline() -> bytes:
    """The phases from the top down, with those that work on a DAG in one frame."""
    graph = graphviz.Digraph(
        graph_attr={"fontname": "sans-serif", "ranksep": "0.16", "dpi": "90", "pad": "0.15"}
    )
    graph.attr("node", fontname="sans-serif", fontsize="12", shape="box", width="4.4", height="0.3")
    graph.attr("edge", arrowsize="0.5")
    frame = graphviz.Digraph(
        "cluster", graph_attr={"label": "for each block", "labeljust": "l", "fontsize": "11"}
    )
    frame.attr(style="rounded,dashed", color="#777777")
    for phase in PHASES:
        per_block = phase not in ("ir", "machine")
        label = f"<<b>{phase}</b>: {WHAT_HAPPENS[phase]}>"
        color = "#dbeafe" if per_block else "#eeeeee"
        (frame if per_block else graph).node(phase, label, style="rounded,filled", fillcolor=color)
    graph.subgraph(frame)
    names = ["LLVM IR", *PHASES, "assembly"]
    for end in (names[0], names[-1]):
        graph.node(end, end, shape="plaintext")
    graph.edges(pairwise(names))
    return render(graph, "png")


def screenshots(folder: Path) -> None:
    lab = Lab(folder)
    try:
        with sync_playwright() as playwright:
            page = launch(playwright).new_page(viewport={"width": 1400, "height": 800})
            for name, code in SCREENSHOTS.items():
                lab.open(page, ["import dagkit", code])
                lab.run_all(page)
                widget = page.locator(".jp-OutputArea-output").last
                widget.get_by_text("no difference" if name == "explorer" else "expected").first.wait_for()
                widget.screenshot(path=FIGURES / f"{name}.png")
    finally:
        lab.close()


if __name__ == "__main__":
    (FIGURES / "pipeline.png").write_bytes(pipeline())
    with tempfile.TemporaryDirectory() as scratch:
        screenshots(Path(scratch))
