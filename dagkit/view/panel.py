"""All that the viewer shows of one step, as data for its JavaScript. Only `html` and `svg` hold markup."""

import re
from collections.abc import Sequence
from html import escape

import graphviz

from dagkit.dag.snapshot import Snapshot
from dagkit.steps import Lookup, NodeRecord, Step, listing_at
from dagkit.view.boxes import Scene, choose_boxes, scene_at
from dagkit.view.def_use import Value, draw_values, looked_at, pointer_values
from dagkit.view.graphs import captioned, draw_text, themed_svg
from dagkit.view.picture import Picture, draw, short_operand
from dagkit.view.runs import CompilerRun, StepShown
from dagkit.view.text import Data, diff_rows, highlight

MAX_LINES = 40  # of a listing in a picture
MAX_REMARKS = 100
MARKS = ("new", "edited", "deleted")  # the most telling first
LOOKUP_HEADER = ("Key asked for", "Residents' profiles", "Outcome")


def panel(run: CompilerRun, at: StepShown, unfold: bool = False, centre: int | None = None) -> Data:
    """A step's picture, text and explanation."""
    index, marked = at
    step = run.steps[index]
    data: Data = {"index": index, "function": step.function, "block": step.block, "phase": step.phase}
    data["missed"] = _missed(run, step)
    if marked:
        data |= {"rule": step.rule, "reason": step.reason, "llvm": step.llvm}
        data["code"] = highlight(step.source, "python") if step.source else []
    if step.root is None:
        data["rows"] = _listing_rows(run.steps, index, marked)
        values = pointer_values(run.steps, index)
        return data | _def_use(run, index, marked, values) if values else data
    if run.has_lookups:
        data["lookups"] = [LOOKUP_HEADER, *map(lookup_row, step.lookups[: MAX_REMARKS * marked])]
    scene = scene_at(run.steps, index, marked)
    boxes, hidden = choose_boxes(scene, unfold, centre)
    return data | {
        "svg": themed_svg(draw(scene, boxes)),
        "rows": _dump_rows(scene),
        "nodes": {str(id): _describe(run, scene.dag, id) for id in scene.users()},
        "folds": {str(box): members for box, members in boxes.items() if len(members) > 1},
        "focus": [box for mark in MARKS for box in boxes if scene.marks.get(box) == mark],
        "hidden": hidden,
        "unfolded": unfold,
    }


def _def_use(run: CompilerRun, index: int, marked: bool, values: Sequence[Value]) -> Data:
    return {
        "svg": themed_svg(draw_values(values, run, index, marked)),
        "nodes": {str(each.id): {"text": each.text, "opcode": each.opcode, "line": 0} for each in values},
        "folds": {},
        "focus": [each.id for each in looked_at(values, run.steps[index])],
    }


def standalone(run: CompilerRun, at: StepShown, caption: str) -> graphviz.Digraph:
    """What the viewer shows at a step, for where there is no viewer."""
    if run.steps[at.step].root:
        scene = scene_at(run.steps, *at)
        return Picture(scene.dag, scene, caption).to_graphviz()
    if values := pointer_values(run.steps, at.step):
        return captioned(draw_values(values, run, *at), caption)
    return draw_text([*caption.split("\n"), "", *listing_text(run.steps, at.step).split("\n")[:MAX_LINES]])


def listing_text(steps: Sequence[Step], index: int) -> str:
    return "\n".join(listing_at(steps, index).values())


def _listing_rows(steps: Sequence[Step], index: int, marked: bool) -> list[Data]:
    step = steps[index]
    if step.phase == "schedule":
        after = before = "\n".join((step.texts or {}).values())
    else:
        after = listing_text(steps, index)
        earlier = (i for i in reversed(range(index)) if marked and steps[i].function == step.function)
        last = next((i for i in earlier if steps[i].phase == step.phase), None)
        before = after if last is None else listing_text(steps, last)
    rows = diff_rows(before, after, "llvm" if step.phase == "ir" else "text")
    lines, focus = after.split("\n"), {name.removeprefix("%") for name in step.focus if marked}
    for row in rows:
        if not row["mark"] and lines[row["number"]].partition(" = ")[0].strip()[1:] in focus:
            row["mark"] = "focus"
    return rows


def _dump_rows(scene: Scene) -> list[Data]:
    """The dump, with each deleted or edited node's old line in it too."""
    rows = []
    for id, text in scene.dag.lines():
        mark = scene.marks.get(id, "")
        if mark == "edited":
            old = text[: len(text) - len(text.lstrip())] + scene.dag.node_text(scene.before[id])
            rows.append({"html": escape(old), "mark": "deleted", "node": id})
        rows.append({"html": escape(text), "mark": "new" if mark == "edited" else mark, "node": id})
    return rows


def _describe(run: CompilerRun, dag: Snapshot, id: int) -> Data:
    node = dag.nodes[id]
    meaning = _instruction(dag, node) if node.instruction else _meaning(run, node)
    return {"text": dag.node_text(node)[:400], "opcode": node.opcode, "line": node.line, "meaning": meaning}


def _instruction(dag: Snapshot, node: NodeRecord) -> str:
    """A selected node's assembly, with nodes where the registers will be."""
    names = {str(place): short_operand(dag, each) for place, each in enumerate(node.operands)}
    names |= {"d": f"t{node.id}", "d1": f"t{node.id}:1"}
    spelling = re.sub(r"\{(\w+)[^{}]*\}", lambda field: names.get(field[1], "…"), node.instruction.desc.asm)
    spelling = " ".join(spelling.replace("{{", "{").replace("}}", "}").split())
    return f"A machine instruction: {spelling}" if spelling else "A pseudo-instruction, expanded later."


def _meaning(run: CompilerRun, node: NodeRecord) -> str:
    if node.opcode in run.meanings:
        return run.meanings[node.opcode]
    if "ISD::" in node.opcode:
        return "A node of the target's own, which only its back end understands."
    return "A machine instruction." if node.opcode[0].isupper() else ""


def _missed(run: CompilerRun, step: Step) -> list[Data]:
    """What rules declined to do: to this block's DAG, or in this phase of a listing."""
    mine = (each for each in run.missed if each.function == step.function)
    mine = (each for each in mine if (each.block == step.block if step.root else each.phase == step.phase))
    distinct = {(each.rule, each.reason, each.node): each for each in mine}
    rows = ({"rule": m.rule, "reason": m.reason, "phase": m.phase, "node": m.node} for m in distinct.values())
    return list(rows)[: MAX_REMARKS * 10]


def lookup_row(lookup: Lookup) -> list[str]:
    """One question to the CSE map, under LOOKUP_HEADER."""
    residents = "; ".join(f"t{id} {profile}" for id, profile in lookup.residents)
    is_new = lookup.purpose == "create"
    miss, hit = ("make a node", "reuse") if is_new else ("keep the edited node", "merge into")
    outcome = f"miss: {miss}" if lookup.hit is None else f"hit: {hit} t{lookup.hit}"
    return [lookup.key, residents or "none", outcome]
