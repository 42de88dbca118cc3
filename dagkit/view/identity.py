"""What stays the same while numbers change: a node through its replacements."""

from collections.abc import Sequence
from dataclasses import dataclass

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
        for id in step.deleted:
            found[id].died, found[id].heir = index, _heir(id, step, nodes, found)
    return found


def _heir(id: int, step: Step, nodes: dict[int, NodeRecord], found: dict[int, Life]) -> int | None:
    """The node that takes over the work of one that a step deletes."""
    for (old, result), (new, _) in step.replaced:
        if old == id:
            is_bypassed = str(nodes[id].types[result]) == "ch" and all(new != each.id for each in step.added)
            return None if is_bypassed else new  # a dead store gives way to a chain that was there
    if step.phase == "select":  # it was folded into its user, as a mul is into a mad
        return step.changed[0].id if len(step.changed) == 1 else None
    # A wrapper, as in truncate(or), leaves its work to what was made with it and stays.
    staying = [each for each, _ in nodes[id].operands if nodes[each].operands and each not in step.deleted]
    wrapped = [each for each in staying if found[each].born == found[id].born and found[each].forebear]
    return wrapped[0] if wrapped else step.replaced[0][1][0] if step.replaced else None
