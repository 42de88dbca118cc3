"""All that the viewer shows of one step, as data for its JavaScript. Only `html` and `svg` hold markup."""

import re
from typing import NamedTuple

import graphviz

from dagkit.compiler import Compilation
from dagkit.dag.pipeline import known_bits_at
from dagkit.dag.snapshot import Snapshot, opcode_text
from dagkit.steps import Lookup, NodeRecord, Step
from dagkit.view.boxes import Scene, choose_boxes, scene_at
from dagkit.view.def_use import draw_values, looked_at, pointer_values
from dagkit.view.graphs import captioned, draw_text, themed_svg
from dagkit.view.picture import draw, draw_captioned, short_operand
from dagkit.view.runs import CompilerRun, StepShown
from dagkit.view.text import Data, diff_rows, highlight

MAX_REMARKS = 100
MARKS = ("failed", "new", "edited", "deleted")  # the most telling first
LOOKUP_HEADER = ("Key asked for", "Profiles in its bucket", "Outcome")


class Framing(NamedTuple):
    """Which part of a large DAG a picture shows."""

    unfold: bool = False
    centre: int | None = None  # a node that must have a box of its own


def panel(run: CompilerRun, at: StepShown, framing: Framing) -> Data:
    """A step's picture, text and explanation."""
    step = run.steps[at.step]
    data: Data = {"index": at.step, "function": step.function, "block": step.block, "phase": step.phase}
    data["missed"] = _missed(run, step)
    if at.marked:
        data |= {"rule": step.rule, "reason": step.reason, "llvm": step.llvm}
        data["code"] = highlight(step.source, "python") if step.source else []
    if step.root is None:
        data["rows"] = _listing_rows(run, *at)
        if values := pointer_values(run.steps, at.step):
            data["svg"] = themed_svg(draw_values(values, run, *at))
            data["nodes"] = [value._asdict() for value in values]
            data["focus"] = [value.id for value in looked_at(values, step)]
        return data
    if run.has_lookups:
        data["lookups"] = [LOOKUP_HEADER, *map(lookup_row, step.lookups[: MAX_REMARKS * at.marked])]
    scene = scene_at(run.steps, *at)
    boxes, hidden = choose_boxes(scene, *framing)
    lives = run.lives(step.function, step.block)
    return data | {
        "svg": themed_svg(draw(scene, boxes)),
        "nodes": [_describe(scene, id, text, lives.lines(id, at.step)) for id, text in scene.dag.lines()],
        "meanings": {opcode_text(node): _meaning(run, node.opcode) for node in scene.dag.nodes.values()},
        "known": _known_bits(run, scene.dag, list(boxes)),
        "folds": {box: members for box, members in boxes.items() if len(members) > 1},
        "focus": [box for mark in MARKS for box in boxes if scene.marks.get(box) == mark],
        "hidden": hidden,
        "unfolded": framing.unfold,
    }


def standalone(run: CompilerRun, at: StepShown, caption: str, framing: Framing) -> graphviz.Digraph:
    """The picture or the listing of that panel, for where there is no viewer."""
    if run.steps[at.step].root:
        return draw_captioned(scene_at(run.steps, *at), caption, *framing)
    if values := pointer_values(run.steps, at.step):
        return captioned(draw_values(values, run, *at), caption)
    return draw_text([*caption.split("\n"), "", *run.listing_at(at.step).split("\n")])


def _listing_rows(run: CompilerRun, index: int, marked: bool) -> list[Data]:
    step, after = run.steps[index], run.listing_at(index)
    earlier = run.phase_so_far(index)[:-1] if marked and step.phase != "schedule" else []
    before = run.listing_at(earlier[-1]) if earlier else after
    rows = diff_rows(before, after, "llvm" if step.phase == "ir" else "text")
    lines, focus = after.split("\n"), {name.removeprefix("%") for name in step.focus if marked}
    for row in rows:
        if not row["mark"] and lines[row["number"]].partition(" = ")[0].strip()[1:] in focus:
            row["mark"] = "focus"
    return rows


def _describe(scene: Scene, id: int, text: str, lines: list[int]) -> Data:
    """A line of the dump, and what else there is to say of its node."""
    dag, node = scene.dag, scene.dag.nodes[id]
    uses = [[use[0], scene.kind(use)] for use in node.operands if not dag.is_inline(dag.nodes[use[0]])]
    extras = {
        "mark": scene.marks.get(id),
        "name": scene.names.get(id),
        "was": id in scene.before and dag.node_text(scene.before[id]),
        "spelling": node.instruction and _spelling(dag, node),
    }
    facts = {"id": id, "text": text, "opcode": opcode_text(node), "lines": lines, "uses": uses}
    return facts | {name: extra for name, extra in extras.items() if extra}


def _known_bits(run: CompilerRun, dag: Snapshot, ids: list[int]) -> dict[int, str]:
    if not isinstance(run.result, Compilation) or dag.phase == "select":
        return {}
    known = known_bits_at(run.result.functions[dag.function], dag, ids)
    return {id: str(bits) for id, bits in known.items()}


def _spelling(dag: Snapshot, node: NodeRecord) -> str:
    """A selected node's assembly, with nodes where the registers will be."""
    names = {str(place): short_operand(dag, operand) for place, operand in enumerate(node.operands)}
    names |= {"d": f"t{node.id}", "d1": f"t{node.id}:1"}
    spelling = re.sub(r"\{(\w+)[^{}]*\}", lambda field: names.get(field[1], "…"), node.instruction.desc.asm)
    spelling = " ".join(spelling.replace("{{", "{").replace("}}", "}").split())
    return f"A machine instruction: {spelling}" if spelling else "A pseudo-instruction, expanded later."


def _meaning(run: CompilerRun, opcode: str) -> str:
    if opcode in run.meanings:
        return run.meanings[opcode]
    if "::" in opcode:
        return "A node of the target's own, which only its back end understands."
    if opcode in run.instructions:
        return "A machine instruction."
    return "dagkit lacks this opcode. LLVM describes its generic ones in ISDOpcodes.h."


def _missed(run: CompilerRun, step: Step) -> list[Data]:
    """What rules declined to do: to this block's DAG, or in this phase of a listing."""
    rows = {}
    for missed in run.missed_in.get(step.function, ()):
        if missed.block == step.block if step.root else missed.phase == step.phase:
            row = {"rule": missed.rule, "reason": missed.reason, "phase": missed.phase, "node": missed.node}
            rows[missed.rule, missed.reason, missed.node] = row
    return list(rows.values())[: MAX_REMARKS * 10]


def lookup_row(lookup: Lookup) -> list[str]:
    """One question to the CSE map, under LOOKUP_HEADER."""
    residents = "; ".join(f"t{id} {profile}" for id, profile in lookup.residents)
    is_new = lookup.purpose == "create"
    miss, hit = ("make a node", "reuse") if is_new else ("keep the edited node", "merge into")
    outcome = f"miss: {miss}" if lookup.hit is None else f"hit: {hit} t{lookup.hit}"
    return [lookup.key, residents or "none", outcome]
