"""What stays the same while numbers change: a node through its replacements, and a step in another run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from dagkit.dag.snapshot import label
from dagkit.steps import NodeRecord, Step


@dataclass(slots=True)
class Life:
    """When a node came and went, as indices of steps, and which nodes did its work before and after."""

    line: int  # in the IR, if the node was built for one
    born: int
    forebear: int | None
    died: int | None = None
    heir: int | None = None


def lives(steps: Sequence[Step], indices: Sequence[int]) -> dict[int, Life]:
    """The life of each node in these steps of one block."""
    found: dict[int, Life] = {}
    nodes: dict[int, NodeRecord] = {}
    for index in indices:
        step = steps[index]
        forebear = step.replaced[0][0][0] if step.replaced else None
        forebears = {new: old for (old, _), (new, _) in reversed(step.replaced)}
        for node in step.added:
            line = node.line if step.phase == "build" and node.operands else 0
            nodes[node.id], found[node.id] = node, Life(line, index, forebears.get(node.id, forebear))
        heirs = _heirs(step, nodes)
        for id in step.deleted:
            found[id].died, found[id].heir = index, heirs.get(id)
    return found


def _heirs(step: Step, nodes: dict[int, NodeRecord]) -> dict[int, int | None]:
    """A node passes its work to its replacement. One that dies with it, as a mul does in a mad, does too."""
    added = {node.id for node in step.added}
    heirs: dict[int, int | None] = {}
    for (old, result), (new, _) in step.replaced:
        is_bypassed = str(nodes[old].types[result]) == "ch" and new not in added  # as a dead store is
        heirs.setdefault(old, None if is_bypassed else new)
    selected = [node.id for node in step.changed if step.phase == "select" and len(step.changed) == 1]
    return dict.fromkeys(step.deleted, next(iter([*heirs.values(), *selected]), None)) | heirs


def effects(steps: Sequence[Step]) -> Iterator[tuple[int, object]]:
    """The index of each step that changes a picture or a listing, and what it does, without node numbers."""
    shapes: dict[int, int] = {}  # a hash of each node's opcode and its operands' shapes
    boxes: dict[int, bool] = {}  # a leaf has no box, so one more of them changes nothing
    for index, step in enumerate(steps):
        for node in step.added + step.changed:
            operands = tuple((shapes.get(id), result) for id, result in node.operands)
            shapes[node.id], boxes[node.id] = hash((label(node), node.types, operands)), bool(operands)
        made = sorted(shapes[node.id] for node in step.added + step.changed if boxes[node.id])
        lost = sorted(shapes[id] for id in step.deleted if boxes[id])
        if step.root is None:
            yield index, (step.function, step.rule, step.focus, step.texts)
        elif made or lost:
            yield index, (step.function, step.block, made, lost)
