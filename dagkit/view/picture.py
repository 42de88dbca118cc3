"""A DAG as a Graphviz graph. Data flows down: a box lists its operands on top, and its opcode below."""

import re

import graphviz

from dagkit.dag.snapshot import Snapshot, label, opcode_text
from dagkit.steps import NodeRecord, Ref
from dagkit.view.boxes import Boxes, Scene, choose_boxes, longest_chain
from dagkit.view.graphs import (
    COLORS,
    MAX_TEXT,
    FilePath,
    captioned,
    font,
    new_graph,
    render,
    safe,
    save_graph,
    themed_image,
)

EDGES = {"value": ("solid", "1.1"), "chain": ("dashed", "1.3"), "glue": ("dotted", "2.4")}
HASTY_ABOVE = 60  # boxes, for which a careful layout would take seconds
MAX_OPERANDS = 9
MAX_DIGITS = 11


class Picture:
    """A block's DAG at one moment. Given a scene, it also marks what a step changed."""

    def __init__(self, snapshot: Snapshot, scene: Scene | None = None, caption: str = "") -> None:
        self.snapshot = snapshot
        self._scene, self._caption = scene or Scene(snapshot), caption

    def __repr__(self) -> str:
        return str(self.snapshot)

    def _repr_png_(self) -> bytes:
        return render(self.to_graphviz(), "png")

    def _repr_html_(self) -> str:
        return themed_image(self._repr_png_())

    def to_graphviz(self, unfold: bool = False) -> graphviz.Digraph:
        """The graph. With `unfold`, similar nodes keep their own boxes, up to 300."""
        return draw_captioned(self._scene, self._caption, unfold)

    def save(self, path: FilePath, unfold: bool = False) -> None:
        """Write an .svg, .png or .dot file."""
        save_graph(self.to_graphviz(unfold), path)


def draw_captioned(scene: Scene, caption: str, unfold: bool, centre: int | None = None) -> graphviz.Digraph:
    boxes, hidden = choose_boxes(scene, unfold, centre)
    return draw(scene, boxes, caption + (f"\n{hidden} more nodes are not shown." if hidden else ""))


def draw(scene: Scene, boxes: Boxes, caption: str | None = None) -> graphviz.Digraph:
    """The graph of these boxes. With a caption it stands alone, and so gets a legend too."""
    graph = new_graph()
    if len(boxes) > HASTY_ABOVE:
        graph.attr(nslimit="1", mclimit="0.2", splines="line")
    box_of = {id: box for box, members in boxes.items() for id in members}
    kinds = set()
    for box, members in boxes.items():
        operands = _operands(scene, members, box_of)
        graph.node(_name(box), _box_label(scene, box, boxes, box_of, operands), id=f"box{box}")
        for port, operand in enumerate(operands):
            if operand[0] in box_of:
                kind = scene.kind(operand)
                kinds.add(kind)
                style, width = EDGES[kind]
                color = COLORS["deleted" if scene.marks.get(box) == "deleted" else kind]
                head = f"{_name(box)}:p{min(port, MAX_OPERANDS)}:n"
                tail = box_of[operand[0]]
                look = {"style": style, "penwidth": width, "color": color}
                graph.edge(_name(tail), head, id=f"edge{tail}_{box}", **look)
    return graph if caption is None else captioned(graph, caption, kinds)


def short_operand(dag: Snapshot, operand: Ref) -> str:
    """A leaf is cut down to what tells it apart: `Constant:i32<1>` is `1`."""
    node = dag.nodes.get(operand[0])
    if node and dag.is_inline(node):
        return f"slot {_detail(node)}" if "FrameIndex" in node.opcode else _detail(node) or opcode_text(node)
    return f"t{operand[0]}:{operand[1]}" if operand[1] else f"t{operand[0]}"


def _name(box: int) -> str:
    return f"t{box}".replace("-", "_")


def _operands(scene: Scene, members: list[int], box_of: dict[int, int]) -> list[Ref]:
    """A box's operands. Those from one folded box are listed once, as is a leaf that its members share."""
    nodes, own = scene.dag.nodes, box_of[members[0]]
    operands = [operand for id in members for operand in nodes[id].operands]
    if len(members) > 1:
        shared = set.intersection(*(set(nodes[id].operands) for id in members))
        operands = [use for use in operands if box_of.get(use[0], own) != own or use in shared]
        operands = list(dict.fromkeys(operands))
    elif len(operands) <= 4:
        return operands
    firsts: dict[object, Ref] = {}
    for place, operand in enumerate(operands):
        firsts.setdefault(
            (box_of[operand[0]], scene.kind(operand)) if operand[0] in box_of else place, operand
        )
    folded = len(members) > 1 or len({use for use in operands if use[0] in box_of}) > len(firsts)
    return list(firsts.values()) if folded else operands


def _box_label(scene: Scene, box: int, boxes: Boxes, box_of: dict[int, int], operands: list[Ref]) -> str:
    node, members, mark = scene.dag.nodes[box], boxes[box], scene.marks.get(box, "")
    used = {operand[0] for id in members for operand in scene.dag.nodes[id].operands}
    is_many = (len(used.intersection(boxes.get(box_of.get(id, id), ()))) > 1 for id, _ in operands)
    cells = [_operand_cell(scene, node, port, *use) for port, use in enumerate(zip(operands, is_many))]
    if len(cells) > MAX_OPERANDS:
        rest = font(f"{len(cells) - MAX_OPERANDS} more", "muted", 10)
        cells[MAX_OPERANDS:] = [f'<td port="p{MAX_OPERANDS}" bgcolor="{COLORS["shade"]}">{rest}</td>']
    title = f"<b>{safe(opcode_text(node), 40)}</b>"
    title = f"<s>{title}</s>" if mark == "deleted" else title
    name = f"<b>{len(members)} × </b>" if len(members) > 1 else font(f"t{box} ", "muted") * (box >= 0)
    rows = [name + title + font(" " + safe(",".join(map(str, node.types))), "muted", 10)]
    detail = _detail(node) if len(members) == 1 else _arrangement(scene, members)
    halves = len(detail) > MAX_TEXT and re.fullmatch(rf"(.{{1,{MAX_TEXT}}}), (.*)", detail)
    notes = [font(safe(line), "muted", 10) for line in (halves.groups() if halves else [detail]) if line]
    if len(members) == 1 and box in scene.names:
        notes.append(font(safe(scene.names[box]), "muted", 10))
    if mark:
        successor = scene.replaced.get(box) if len(members) == 1 else None
        fate = f"replaced by {safe(short_operand(scene.dag, successor))}" if successor else mark
        notes.append(font(f"<b>{fate}</b>", mark, 10))
    rows += [" ".join(notes)] if len(notes) < 2 or len(detail) < 16 else notes
    body = "".join(f'<tr><td colspan="{len(cells) or 1}">{row}</td></tr>' for row in rows if row)
    top = f"<tr>{''.join(cells)}</tr>" if cells else ""
    border = 3 if len(members) > 1 else 1
    colors = f'color="{COLORS[mark or "line"]}" bgcolor="{COLORS[f"{mark}-fill" if mark else "box"]}"'
    frame = f'border="{border}" cellborder="0" cellspacing="1" cellpadding="1"'
    return f"<<table {frame} {colors}>{top}{body}</table>>"


def _arrangement(scene: Scene, members: list[int]) -> str:
    """How the nodes in a folded box are ordered."""
    length = longest_chain(scene, members)
    words = {0: "", 1: "side by side", len(members): "one after another"}
    return words.get(length, f"in chains of up to {length}")


def _operand_cell(scene: Scene, node: NodeRecord, port: int, operand: Ref, is_many: bool) -> str:
    """An operand that the step has just put there stands out. Dots say that it stands for many."""
    was = scene.before.get(node.id, node).operands
    is_new = was.count(operand) < node.operands.count(operand)
    is_leaf = scene.dag.is_inline(scene.dag.nodes[operand[0]])
    text = short_operand(scene.dag, operand)
    text = f" {safe(text, MAX_DIGITS if text.lstrip('-').isdecimal() else MAX_TEXT)}{' …' * is_many} "
    text = font(f"<b>{text}</b>", "edited", 10) if is_new else font(text, "ink" if is_leaf else "muted", 10)
    return f'<td port="p{port}" bgcolor="{COLORS["edited-fill" if is_new else "shade"]}">{text}</td>'


def _detail(node: NodeRecord) -> str:
    """What follows the opcode in a dump, without the brackets and the words that every load has."""
    detail = label(node).removeprefix(opcode_text(node))
    detail = re.sub(r"Mem:|dereferenceable |invariant | # D:0", "", detail)
    detail = re.sub(r"^<(.*)>(?= |$)", r"\1", detail.strip())
    detail = re.sub(r"^\((?:load |store )?(.*)\)|^'(.*)'$", r"\1\2", detail)
    detail = re.sub(r"^volatile (load|store)", "volatile,", detail)
    detail = re.sub(r"\(s(\d+)\)", r"\1 bits", detail)
    return detail.replace("%ir.", "%").replace("addrspace ", "space ").replace("# D:1", "divergent")
