"""What all the pictures share: colours, safe labels, captions, and layout by Graphviz."""

import os
import re
import textwrap
from base64 import b64encode
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from html import escape
from pathlib import Path

import graphviz
import pygraphviz

from dagkit.errors import Error
from dagkit.view import STYLE

# The colours on paper are those of the style sheet's light theme.
COLORS: dict[str, str] = dict(re.findall(r"--dk-([\w-]+): light-dark\((#\w+)", STYLE))
SPACE_FILLS = ("blue", "teal", "shade", "pink", "orange", "purple")  # of the address spaces from 0 up
FONT = "DejaVu Sans Mono,Menlo,Consolas,monospace"  # all equally wide, so a layout suits any browser
MAX_TEXT = 26
NODE_NAME = re.compile(r"(^\t| -> )(\w+)(?= \[| -> |:p)")  # in a line of DOT
IN_THE_DARK = '[data-jp-theme-light="false"] .dk-picture { filter: invert(0.93) hue-rotate(180deg) }'
FilePath = str | os.PathLike[str]


def new_graph() -> graphviz.Digraph:
    type = {"fontname": FONT, "fontsize": "11", "fontcolor": COLORS["ink"]}
    return graphviz.Digraph(
        graph_attr={"ranksep": "0.3", "nodesep": "0.2", "bgcolor": "transparent", **type},
        node_attr={"shape": "plain", **type},
        edge_attr={"arrowsize": "0.55"},
    )


def captioned(graph: graphviz.Digraph, caption: str, kinds: Collection[str] = ()) -> graphviz.Digraph:
    """The graph on white, above a caption and a legend of these kinds of edge."""
    samples = {"value": "───", "chain": "- - -", "glue": "•••"}
    legend = "   ".join(font(f"{sample} {kind}", kind) for kind, sample in samples.items() if kind in kinds)
    lines = [safe(line, 90) for part in caption.split("\n") for line in textwrap.wrap(part, 80)]
    label = "< <br/>" + "<br/>".join([*lines, legend + " "]) + ">"
    graph.attr(label=label, labelloc="b", bgcolor="white", pad="0.15")
    return graph


def draw_text(lines: list[str]) -> graphviz.Digraph:
    """A text as a picture, for what has no DAG to show."""
    graph = new_graph()
    graph.attr(bgcolor="white", pad="0.15")
    graph.node("text", "<" + "".join(f'{safe(line, len(line))} <br align="left"/>' for line in lines) + ">")
    return graph


def side_by_side(graphs: Collection[graphviz.Digraph]) -> graphviz.Digraph:
    """Several graphs as one, each in a frame with its own caption."""
    whole = new_graph()
    whole.attr(bgcolor="white", pad="0.15", packmode=f"array_it{len(graphs)}")
    for number, graph in enumerate(graphs):
        body = [NODE_NAME.sub(rf"\1side{number}\2", line) for line in graph.body]
        whole.subgraph(graphviz.Digraph(f"cluster{number}", graph_attr={"color": COLORS["line"]}, body=body))
    return whole


def render(graph: graphviz.Digraph, format: str) -> bytes:
    """Lay a graph out, in this process, as "svg" or "png"."""
    with _quiet():
        return bytes(pygraphviz.AGraph(string=graph.source).draw(format=format, prog="dot"))


def save_graph(graph: graphviz.Digraph, path: FilePath) -> None:
    format = Path(path).suffix.lower().removeprefix(".")
    if format not in ("svg", "png", "dot"):
        raise Error(f"cannot tell how to save '{path}' as a picture: its name must end in .svg, .png or .dot")
    Path(path).write_bytes(graph.source.encode() if format == "dot" else render(graph, format))


def themed_svg(graph: graphviz.Digraph) -> str:
    """An SVG element for the viewer, whose style sheet supplies the colours and the font."""
    svg = render(graph, "svg").decode()
    svg = re.sub(r'<!--.*?-->|<title>.*?</title>|\n| (font-family|xml:space|text-anchor)="[^"]*"', "", svg)
    for name, color in COLORS.items():
        svg = svg.replace(f'="{color}"', f'="var(--dk-{name})"')
    return svg[svg.index("<svg") :]


def themed_image(png: bytes) -> str:
    """A PNG as HTML that follows JupyterLab's dark theme."""
    data = b64encode(png).decode()
    return f'<style>{IN_THE_DARK}</style><img class="dk-picture" src="data:image/png;base64,{data}">'


def font(html: str, color: str, size: int = 11) -> str:
    return f'<font color="{COLORS[color]}" point-size="{size}">{html}</font>'


def safe(text: str, limit: int = MAX_TEXT) -> str:
    """Any text, shortened and made safe for a label."""
    text = text if len(text) <= limit else text[: limit - 1] + "…"
    printable = "".join(character if character.isprintable() else " " for character in text)
    return escape(printable).replace("\\", "\\\\").replace("]", "&#93;") or " "


@contextmanager
def _quiet() -> Iterator[None]:
    """Graphviz's font library chatters on the process's stderr, which a notebook would show."""
    stderr = os.dup(2)
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)
