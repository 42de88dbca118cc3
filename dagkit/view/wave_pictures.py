"""How a wave's run is shown: as data for static/wave.js, and as a picture for where there is no kernel."""

from collections.abc import Sequence
from typing import Any

import graphviz
from matplotlib.figure import Figure

from dagkit.view.graphs import COLORS, FONT, themed_svg
from dagkit.view.plots import png
from dagkit.view.wave_trace import CodeBlock, WaveHistory

MAX_DRAWN_BLOCKS = 150
MAX_NAME = 16
ON = "#54aeff"


def for_browser(trace: WaveHistory) -> dict[str, Any]:
    """A mask travels as a text of 0s and 1s, lane 0 first: JavaScript's numbers are too narrow for it."""

    def bits(mask: int | None) -> str | None:
        return None if mask is None else f"{mask:064b}"[::-1][: len(trace.lanes)]

    return {
        "headline": trace.headline(),
        "ok": not trace.verdict,
        "length": trace.length,
        "blocks": [
            {"name": block.name, "label": block.label, "code": [line.text for line in block.instructions]}
            for block in trace.blocks
        ],
        "graph": themed_svg(flow_graph(trace.blocks)) if len(trace.blocks) <= MAX_DRAWN_BLOCKS else "",
        "visits": trace.visits(),
        "moments": [
            moment._asdict()
            | {"exec": bits(moment.exec), "masks": {name: bits(mask) for name, mask in moment.masks.items()}}
            for moment in trace.moments
        ],
        "lanes": [
            {
                "spans": trace.spans(lane),
                "result": trace.text(trace.results, lane),
                "expected": trace.text(trace.expected, lane),
                "wrong": lane in trace.wrong,
            }
            for lane in trace.lanes
        ],
    }


def flow_graph(blocks: Sequence[CodeBlock]) -> graphviz.Digraph:
    """Blocks from top to bottom in the order of the code. An edge that goes back is dashed."""
    box = {"shape": "box", "height": "0.24", "width": "0.6", "margin": "0.06,0.02", "style": "filled"}
    graph = graphviz.Digraph(
        graph_attr={"ranksep": "0.14", "nodesep": "0.12", "bgcolor": "transparent"},
        node_attr={"fontname": FONT, "fontsize": "10", "color": COLORS["line"], **box},
        edge_attr={"arrowsize": "0.5", "color": COLORS["muted"]},
    )
    for number, block in enumerate(blocks):
        name = block.name if len(block.name) <= MAX_NAME else block.name[: MAX_NAME - 1] + "…"
        colors = {"fillcolor": COLORS["box"], "fontcolor": COLORS["ink"]}
        graph.node(str(number), graphviz.escape(name.replace("&", "&amp;")), id=f"block{number}", **colors)
        for successor in dict.fromkeys(block.successors):
            if successor > number:
                graph.edge(str(number), str(successor), weight="8" if successor == number + 1 else "1")
            else:
                graph.edge(str(successor), str(number), dir="back", style="dashed")
    return graph


def lanes_picture(trace: WaveHistory, labels: Sequence[str], title: str) -> bytes:
    """A bar wherever a lane is on, with its inputs on the left and its result on the right."""
    count, steps = len(trace.lanes), max(len(trace.moments), 1)
    figure = Figure(figsize=(9, 1.7 + count * (0.24 if count <= 16 else 0.14)), layout="constrained")
    axes, size = figure.subplots(), 9 if count <= 16 else 7
    for lane in trace.lanes:
        is_wrong = lane in trace.wrong
        axes.broken_barh([(0, steps)], (lane - 0.4, 0.8), color=COLORS["shade"], linewidth=0)
        axes.broken_barh(trace.spans(lane), (lane - 0.4, 0.8), color=ON, linewidth=0)
        text = trace.text(trace.results, lane)[:30]
        text += f", should be {trace.text(trace.expected, lane)[:30]}" if is_wrong else ""
        color = COLORS["deleted" if is_wrong else "ink"]
        axes.text(steps * 1.01, lane, text, va="center", size=size, color=color, parse_math=False)
    for start, length, block in trace.visits():
        if length * 90 > steps:
            axes.axvline(start, color="white", linewidth=0.6)
        if length * 90 > steps * len(name := trace.blocks[block].name):
            axes.text(start, -0.55, name, size=7, color=COLORS["muted"], parse_math=False)
    axes.set_yticks(trace.lanes, [label[:40] for label in labels], size=size, parse_math=False)
    axes.set(xlim=(0, steps), ylim=(count - 0.5, -1.1), xlabel="instructions run (blue: the lane is on)")
    axes.set_title(title, loc="left", size=10, wrap=True, parse_math=False)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.tick_params(left=False)
    return png(figure)
