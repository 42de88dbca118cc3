"""A DAG as a Graphviz graph. Data flows down: a box lists its operands on top, and its opcode below."""

import os
import re
import textwrap
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from html import escape

import graphviz
import pygraphviz

from dagkit.dag.snapshot import Snapshot, label
from dagkit.steps import NodeRecord, Ref
from dagkit.view.boxes import Boxes, Scene

# The colours on paper. The viewer's style sheet has a variable of each name, which follows the theme.
COLORS = {
    "ink": "#1f2328",
    "muted": "#59636e",
    "line": "#8c959f",
    "box": "#fefefe",
    "shade": "#eef1f4",
    "value": "#424a53",
    "chain": "#0969da",
    "glue": "#bf3989",
    "new": "#1a7f37",
    "new-fill": "#dafbe1",
    "edited": "#9a6700",
    "edited-fill": "#fff3bf",
    "deleted": "#cf222e",
    "deleted-fill": "#ffebe9",
    "blue": "#d4eafe",
    "teal": "#c7f0e8",
    "pink": "#ffe0f0",
    "orange": "#ffe2c2",
    "purple": "#e9dcff",
}
SPACE_FILLS = ("blue", "teal", "shade", "pink", "orange", "purple")  # of the address spaces from 0 up
EDGES = {"value": ("solid", "1.1"), "chain": ("dashed", "1.3"), "glue": ("dotted", "2.4")}
FONT = "DejaVu Sans Mono,Menlo,Consolas,monospace"  # all equally wide, so a layout suits any browser
MAX_OPERANDS = 9
MAX_TEXT = 26


def draw(scene: Scene, boxes: Boxes, caption: str | None = None) -> graphviz.Digraph:
    """The graph of these boxes. With a caption it stands alone, and so gets a legend too."""
    graph = new_graph()
    box_of = {id: box for box, members in boxes.items() for id in members}
    kinds = set()
    for box, members in boxes.items():
        operands = _operands(scene, members, box_of)
        graph.node(_name(box), _box_label(scene, box, members, operands), id=f"box{box}")
        for port, operand in enumerate(operands):
            if operand[0] in box_of:
                kind = scene.kind(operand)
                kinds.add(kind)
                style, width = EDGES[kind]
                color = COLORS["deleted" if scene.marks.get(box) == "deleted" else kind]
                head = f"{_name(box)}:p{min(port, MAX_OPERANDS)}:n"
                tail = box_of[operand[0]]
                graph.edge(
                    _name(tail), head, style=style, penwidth=width, color=color, id=f"edge{tail}_{box}"
                )
    return graph if caption is None else captioned(graph, caption, kinds)


def captioned(graph: graphviz.Digraph, caption: str, kinds: Collection[str] = ()) -> graphviz.Digraph:
    """The graph on white, above a caption and a legend of these kinds of edge."""
    graph.attr(label=_caption(caption, kinds), labelloc="b", bgcolor="white", pad="0.15")
    return graph


def draw_text(lines: list[str]) -> graphviz.Digraph:
    """A text as a picture, for what has no DAG to show."""
    graph = new_graph()
    graph.attr(bgcolor="white", pad="0.15")
    graph.node("text", "<" + "".join(f'{safe(line, 120)} <br align="left"/>' for line in lines) + ">")
    return graph


def render(graph: graphviz.Digraph, format: str) -> bytes:
    """Lay a graph out, in this process, as "svg" or "png"."""
    with _quiet():
        return bytes(pygraphviz.AGraph(string=graph.source).draw(format=format, prog="dot"))


def themed_svg(graph: graphviz.Digraph) -> str:
    """An SVG element for the viewer, whose style sheet supplies the colours and the font."""
    svg = render(graph, "svg").decode()
    svg = re.sub(r'<!--.*?-->|<title>.*?</title>|\n| (font-family|xml:space|text-anchor)="[^"]*"', "", svg)
    for name, color in COLORS.items():
        svg = svg.replace(f'="{color}"', f'="var(--dk-{name})"')
    return svg[svg.index("<svg") :]


def short_operand(dag: Snapshot, operand: Ref) -> str:
    """A leaf is cut down to what tells it apart: `Constant:i32<1>` is `1`."""
    node = dag.nodes.get(operand[0])
    if node and dag.is_inline(node):
        return f"slot {_detail(node)}" if "FrameIndex" in node.opcode else _detail(node) or node.opcode
    return f"t{operand[0]}:{operand[1]}" if operand[1] else f"t{operand[0]}"


def new_graph() -> graphviz.Digraph:
    type = {"fontname": FONT, "fontsize": "11", "fontcolor": COLORS["ink"]}
    return graphviz.Digraph(
        graph_attr={"ranksep": "0.3", "nodesep": "0.2", "bgcolor": "transparent", **type},
        node_attr={"shape": "plain", **type},
        edge_attr={"arrowsize": "0.55"},
    )


def _name(box: int) -> str:
    return f"t{box}".replace("-", "_")


def _operands(scene: Scene, members: list[int], box_of: dict[int, int]) -> list[Ref]:
    """A box's operands. Those that come from one folded box are listed once."""
    nodes, own = scene.dag.nodes, box_of[members[0]]
    operands = [operand for id in members for operand in nodes[id].operands]
    if len(members) > 1:
        operands = [each for each in operands if box_of.get(each[0], own) != own]
    elif len(operands) <= 4:
        return operands
    firsts: dict[object, Ref] = {}
    for place, operand in enumerate(operands):
        firsts.setdefault(
            (box_of[operand[0]], scene.kind(operand)) if operand[0] in box_of else place, operand
        )
    folded = len(members) > 1 or len({each for each in operands if each[0] in box_of}) > len(firsts)
    return list(firsts.values()) if folded else operands


def _box_label(scene: Scene, box: int, members: list[int], operands: list[Ref]) -> str:
    node, mark = scene.dag.nodes[box], scene.marks.get(box, "")
    cells = [_operand_cell(scene, node, port, operand) for port, operand in enumerate(operands)]
    if len(cells) > MAX_OPERANDS:
        rest = font(f"{len(cells) - MAX_OPERANDS} more", "muted", 10)
        cells[MAX_OPERANDS:] = [f'<td port="p{MAX_OPERANDS}" bgcolor="{COLORS["shade"]}">{rest}</td>']
    title = f"<b>{safe(node.opcode, 40)}</b>"
    title = f"<s>{title}</s>" if mark == "deleted" else title
    name = f"<b>{len(members)} × </b>" if len(members) > 1 else font(f"t{box} ", "muted") * (box >= 0)
    rows = [name + title + font(" " + safe(",".join(map(str, node.types))), "muted", 10)]
    notes = [font(safe(_detail(node)), "muted", 10)] if len(members) == 1 and _detail(node) else []
    if mark:
        successor = scene.replaced.get(box) if len(members) == 1 else None
        fate = f"replaced by {safe(short_operand(scene.dag, successor))}" if successor else mark
        notes.append(font(f"<b>{fate}</b>", mark, 10))
    rows += [" ".join(notes)] if len(notes) < 2 or len(_detail(node)) < 16 else notes
    body = "".join(f'<tr><td colspan="{len(cells) or 1}">{row}</td></tr>' for row in rows if row)
    top = f"<tr>{''.join(cells)}</tr>" if cells else ""
    border = 3 if len(members) > 1 else 1
    colors = f'color="{COLORS[mark or "line"]}" bgcolor="{COLORS[f"{mark}-fill" if mark else "box"]}"'
    frame = f'border="{border}" cellborder="0" cellspacing="1" cellpadding="1"'
    return f"<<table {frame} {colors}>{top}{body}</table>>"


def _operand_cell(scene: Scene, node: NodeRecord, port: int, operand: Ref) -> str:
    """An operand that the step has just put there stands out."""
    is_new = node.id in scene.before and operand not in scene.before[node.id].operands
    is_leaf = scene.dag.is_inline(scene.dag.nodes[operand[0]])
    text = f" {safe(short_operand(scene.dag, operand))} "
    text = font(f"<b>{text}</b>", "edited", 10) if is_new else font(text, "ink" if is_leaf else "muted", 10)
    return f'<td port="p{port}" bgcolor="{COLORS["edited-fill" if is_new else "shade"]}">{text}</td>'


def _detail(node: NodeRecord) -> str:
    """What follows the opcode in a dump, without the brackets and the words that every load has."""
    detail = re.sub(r"Mem:|dereferenceable |invariant | # D:0", "", label(node).removeprefix(node.opcode))
    detail = re.sub(r"^<(.*)>(?= |$)", r"\1", detail.strip())
    detail = re.sub(r"^\((?:load |store )?(.*)\)|^'(.*)'$", r"\1\2", detail)
    detail = re.sub(r"\(s(\d+)\)", r"\1 bits", detail)
    return detail.replace("%ir.", "%").replace("addrspace ", "space ").replace("# D:1", "divergent")


def _caption(caption: str, kinds: Collection[str]) -> str:
    samples = {"value": "───", "chain": "- - -", "glue": "•••"}
    legend = "   ".join(font(f"{sample} {kind}", kind) for kind, sample in samples.items() if kind in kinds)
    lines = [safe(line, 90) for part in caption.split("\n") for line in textwrap.wrap(part, 80)]
    return "< <br/>" + "<br/>".join([*lines, legend + " "]) + ">"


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
