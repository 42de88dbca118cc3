"""All that the viewer shows of one step, as data for its JavaScript. Only `html` and `svg` hold markup."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from html import escape
from typing import Any

from dagkit.dag.snapshot import Snapshot, snapshot_at
from dagkit.steps import Lookup, NodeRecord, Step, listing_at
from dagkit.view.boxes import Scene, choose_boxes
from dagkit.view.def_use import Value, draw_values, looked_at, pointer_values
from dagkit.view.drawing import draw, short_operand
from dagkit.view.graphs import themed_svg
from dagkit.view.recording import Recording
from dagkit.view.text import diff_rows, highlight

Data = dict[str, Any]
MAX_ROWS = 400  # of a dump or a listing, around the change
MAX_REMARKS = 100
LOOKUP_HEADER = ("Key asked for", "Residents' profiles", "Outcome")


def panel(
    recording: Recording, index: int, marked: bool = True, unfold: bool = False, centre: int | None = None
) -> Data:
    """A step's picture, text and explanation. Unless `marked`, just the state that it left behind."""
    step = recording.steps[index]
    data: Data = {"index": index, "function": step.function, "block": step.block, "phase": step.phase}
    data["missed"] = _missed(recording, step)
    if marked:
        data |= {"rule": step.rule, "reason": step.reason, "llvm": step.llvm}
        data["code"] = _python(step.source)
    if step.root is None:
        data["rows"] = _around_change(_listing_rows(recording.steps, index, marked))
        values = pointer_values(recording.steps, index)
        return data | _def_use(recording, index, marked, values) if values else data
    if recording.has_lookups:
        data["lookups"] = [LOOKUP_HEADER, *map(lookup_row, step.lookups[: MAX_REMARKS * marked])]
    scene = scene_at(recording.steps, index, marked)
    boxes, hidden = choose_boxes(scene, unfold, centre)
    rows = _around_change(_dump_rows(scene))
    living = (node for id, node in scene.dag.nodes.items() if scene.marks.get(id) != "deleted")
    described = dict.fromkeys([*boxes, *(row["node"] for row in rows if "node" in row)])
    return data | {
        "svg": themed_svg(draw(scene, boxes)),
        "rows": rows,
        "nodes": {str(id): _describe(recording, scene.dag, id) for id in described},
        "folds": {str(box): members for box, members in boxes.items() if len(members) > 1},
        "focus": [
            box for mark in ("new", "edited", "deleted") for box in boxes if scene.marks.get(box) == mark
        ],
        "census": Counter(node.opcode for node in living if not scene.dag.is_inline(node)),
        "hidden": hidden,
        "unfolded": unfold,
    }


def _def_use(recording: Recording, index: int, marked: bool, values: Sequence[Value]) -> Data:
    return {
        "svg": themed_svg(draw_values(values, recording, index, marked)),
        "nodes": {str(each.id): {"text": each.text, "opcode": each.opcode, "line": 0} for each in values},
        "folds": {},
        "focus": [each.id for each in looked_at(values, recording.steps[index])],
        "census": Counter(each.opcode for each in values),
    }


def scene_at(steps: Sequence[Step], index: int, marked: bool = True) -> Scene:
    step = steps[index]
    if not marked:
        return Scene(snapshot_at(steps, index))
    last = steps[index - 1]
    follows = index and last.root and (last.function, last.block) == (step.function, step.block)
    before = snapshot_at(steps, index - 1) if follows else Snapshot(step.function, step.block)
    return Scene.of_step(before, step)


def listing_text(steps: Sequence[Step], index: int) -> str:
    return "\n".join(listing_at(steps, index).values())


def _listing_rows(steps: Sequence[Step], index: int, marked: bool) -> list[Data]:
    step = steps[index]
    if step.phase == "schedule":
        after = before = "\n".join((step.texts or {}).values())
    else:
        after = listing_text(steps, index)
        same = (i for i in reversed(range(index)) if steps[i].function == step.function)
        kin = ("ir",) if step.phase == "ir" else ("machine",)
        last = next((i for i in same if steps[i].phase in kin), None) if marked else None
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


def _around_change(rows: list[Data]) -> list[Data]:
    first = next((number for number, row in enumerate(rows) if row["mark"]), len(rows))
    start = max(0, min(first - MAX_ROWS // 4, len(rows) - MAX_ROWS))
    gaps = (start, len(rows) - start - MAX_ROWS)
    above, below = ([{"html": f"… {count} more lines", "mark": ""}] * (count > 0) for count in gaps)
    return above + rows[start : start + MAX_ROWS] + below


def _describe(recording: Recording, dag: Snapshot, id: int) -> Data:
    node = dag.nodes[id]
    meaning = _instruction(dag, node) if node.instruction else _meaning(recording, node)
    return {"text": dag.node_text(node)[:400], "opcode": node.opcode, "line": node.line, "meaning": meaning}


def _instruction(dag: Snapshot, node: NodeRecord) -> str:
    """A selected node's assembly, with nodes where the registers will be."""
    names = {str(place): short_operand(dag, each) for place, each in enumerate(node.operands)}
    names |= {"d": f"t{node.id}", "d1": f"t{node.id}:1"}
    spelling = re.sub(r"\{(\w+)[^{}]*\}", lambda field: names.get(field[1], "…"), node.instruction.desc.asm)
    spelling = " ".join(spelling.replace("{{", "{").replace("}}", "}").split())
    return (
        f"A machine instruction: {spelling}" if spelling else "A pseudo-instruction, which is expanded later."
    )


def _meaning(recording: Recording, node: NodeRecord) -> str:
    if node.opcode in recording.meanings:
        return recording.meanings[node.opcode]
    if "ISD::" in node.opcode:
        return "A node of the target's own, which only its back end understands."
    return "A machine instruction." if node.opcode[0].isupper() else ""


def _missed(recording: Recording, step: Step) -> list[Data]:
    """What rules declined to do: to this block's DAG, or in this phase of a listing."""
    mine = (each for each in recording.missed if each.function == step.function)
    mine = (each for each in mine if (each.block == step.block if step.root else each.phase == step.phase))
    distinct = {(each.rule, each.reason, each.node): each for each in mine}
    rows = ({"rule": m.rule, "reason": m.reason, "phase": m.phase, "node": m.node} for m in distinct.values())
    return list(rows)[: MAX_REMARKS * 10]


def lookup_row(lookup: Lookup) -> list[str]:
    """One question to the CSE map, under LOOKUP_HEADER."""
    residents = "; ".join(f"t{id} {profile}" for id, profile in lookup.residents)
    miss, hit = (
        ("make a node", "reuse") if lookup.purpose == "create" else ("keep the edited node", "merge into")
    )
    outcome = f"miss: {miss}" if lookup.hit is None else f"hit: {hit} t{lookup.hit}"
    return [lookup.key, residents or "none", outcome]


@lru_cache(maxsize=256)
def _python(source: str) -> list[str]:
    return highlight(source, "python") if source else []
