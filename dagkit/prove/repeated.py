"""The arguments that a step uses more often than before. A proof takes them not to be undef, and says so."""

from collections import Counter
from collections.abc import Iterable
from functools import cache

from dagkit.dag.snapshot import Snapshot
from dagkit.dag.types import ch
from dagkit.ir.cfg import post_order
from dagkit.prove.window import Rewrite
from dagkit.prove.world import World
from dagkit.steps import Ref

MAX_NODES = 200  # that are looked at below a step


def arguments_used_more(step: Rewrite, world: World) -> tuple[str, ...]:
    """Their names. Were one undef, its uses could differ."""
    old = _uses(step.before, step.replaced.keys())
    new = _uses(step.after, step.replaced.values())
    more = (id for id, count in new.items() if count > max(old[id], 1) and id in step.before.nodes)
    names = (_input_name(step.before, id, world) for id in more)
    return tuple(dict.fromkeys(filter(None, names)))


def _uses(dag: Snapshot, values: Iterable[Ref]) -> Counter[int]:
    """By how many ways these values reach each of the nodes near them. A freeze ends a way."""
    near: dict[int, None] = {}
    starts = [id for id, index in values if id in dag.nodes and dag.nodes[id].types[index] != ch]

    def operands(id: int) -> list[int]:
        node = dag.nodes[id]
        near[id] = None
        is_end = node.opcode == "freeze" or ch in node.types or len(near) > MAX_NODES
        return [] if is_end else [operand for operand, _ in node.operands]

    ways, below = Counter(starts), cache(operands)
    for id in reversed(post_order(starts, below)):
        for operand in below(id):
            ways[operand] += ways[id]
    return ways


def _input_name(dag: Snapshot, id: int, world: World) -> str:
    """The name of the argument that a node reads, unless that is `noundef`."""
    node = dag.nodes[id]
    if node.opcode not in ("CopyFromReg", "load"):
        return ""
    place, offset = dag.nodes[node.operands[1][0]], 0
    if place.opcode == "add":
        place, offset = dag.nodes[place.operands[0][0]], dag.nodes[place.operands[1][0]].detail
    known = world.input(place.detail if node.opcode == "CopyFromReg" else (place.detail, offset))
    return known.name if known.may_be_poison and not known.may_be_undef else ""
