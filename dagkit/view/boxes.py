"""Which boxes a picture of a DAG has: similar nodes share one, and a big DAG shows only a part."""

from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from dagkit.dag.snapshot import Snapshot, snapshot_at
from dagkit.steps import NodeRecord, Ref, Step

MIN_FOLD = 5  # fewer similar nodes than this keep their own boxes
FOLD_ABOVE = 14  # so do all the nodes of a DAG this small
FOLD_DEPTH = 4  # how far above a folded run its operands are folded too
NEIGHBOURHOOD = 36  # boxes
MAX_BOXES = 300
HUB = 8  # a node with more users than this, such as the entry token, does not make them neighbours

Boxes = dict[int, list[int]]  # the nodes in each box, under the id of one of them


@dataclass
class Scene:
    """A DAG as a step left it, together with the nodes that the step deleted."""

    dag: Snapshot
    names: Mapping[int, str] = field(default_factory=dict)  # what a dump calls the nodes, if not by number
    marks: dict[int, str] = field(default_factory=dict)  # "new", "edited", "deleted" or "failed"
    before: dict[int, NodeRecord] = field(default_factory=dict)  # the edited nodes as they were
    replaced: dict[int, Ref] = field(default_factory=dict)

    def kind(self, operand: Ref) -> str:
        """What an edge carries: a "value", a "chain" or "glue"."""
        types = self.dag.nodes[operand[0]].types
        type = str(types[operand[1]]) if operand[1] < len(types) else ""
        return {"ch": "chain", "glue": "glue"}.get(type, "value")

    def users(self) -> dict[int, list[int]]:
        """The users of each node that needs a box. A leaf is written inside its users' boxes instead."""
        nodes = self.dag.nodes
        users: dict[int, list[int]] = {id: [] for id in nodes}
        for node in nodes.values():
            for id, _ in node.operands:
                users[id].append(node.id)
        alone = {id for id in (*self.marks, self.dag.root[0]) if not users.get(id)}
        return {id: found for id, found in users.items() if id in alone or not self.dag.is_inline(nodes[id])}


def scene_at(steps: Sequence[Step], index: int, marked: bool = True) -> Scene:
    """What a step did to its block's DAG or, unless `marked`, just the DAG that it left."""
    step, last = steps[index], steps[index - 1]
    failed = dict.fromkeys(map(int, step.focus), "failed")  # where real LLVM gave up
    if not marked:
        return Scene(snapshot_at(steps, index), step.names, failed)
    follows = index and last.root and (last.function, last.block) == (step.function, step.block)
    before = snapshot_at(steps, index - 1).nodes if follows else {}
    nodes = before | {node.id: node for node in (*step.added, *step.changed)}
    scene = Scene(Snapshot(step.function, step.block, step.phase, nodes, step.root or (0, 0)), step.names)
    if before:
        scene.before = {node.id: before[node.id] for node in step.changed if node.id in before}
        scene.marks = dict.fromkeys(scene.before, "edited") | {node.id: "new" for node in step.added}
    scene.marks |= dict.fromkeys(step.deleted, "deleted") | failed
    scene.replaced = {old[0]: new for old, new in reversed(step.replaced)}
    return scene


def choose_boxes(scene: Scene, unfold: bool = False, centre: int | None = None) -> tuple[Boxes, int]:
    """The boxes to draw, and how many nodes are left out. `centre` is a node that must have its own."""
    if centre is not None:
        scene = replace(scene, marks=scene.marks | {centre: "centre"})  # so that no other node is like it
    users = scene.users()
    box_of = {id: id for id in users}
    if len(users) > FOLD_ABOVE and not unfold:
        _fold_runs(scene, users, box_of)
        for _ in range(FOLD_DEPTH):
            _fold_siblings(scene, users, box_of)
    boxes: Boxes = defaultdict(list)
    for id, box in box_of.items():
        boxes[box].append(id)
    limit = MAX_BOXES if unfold else NEIGHBOURHOOD
    if len(boxes) > limit:
        seeds = [centre] if centre in users else [id for id in scene.marks if id in users]
        starts = [box_of[id] for id in seeds or [scene.dag.root[0]] if id in box_of] or list(boxes)[-1:]
        boxes = {box: boxes[box] for box in sorted(_nearest(starts, users, box_of, limit))}
    return dict(boxes), len(users) - sum(map(len, boxes.values()))


def longest_chain(scene: Scene, members: list[int]) -> int:
    """The most nodes of a box that follow each other on the chain, or 0 if they have no chain."""
    depths = dict.fromkeys(members, 0)
    for node in (member for member in scene.dag.in_order(members) if member.id in depths):
        above = (depths.get(ref[0], 0) + 1 for ref in node.operands if scene.kind(ref) == "chain")
        depths[node.id] = max(above, default=0)
    return max(depths.values())


def _likeness(scene: Scene, id: int) -> tuple[object, ...]:
    nodes = scene.dag.nodes
    undefined = sum(nodes[operand].opcode == "undef" for operand, _ in nodes[id].operands)
    return nodes[id].opcode, nodes[id].types, undefined, scene.marks.get(id)


def _fold_runs(scene: Scene, users: dict[int, list[int]], box_of: dict[int, int]) -> None:
    """Similar nodes that follow each other on the chain."""
    runs: dict[int, list[int]] = {}  # each under its last node
    for node in scene.dag.in_order(users):
        chains = (ref[0] for ref in node.operands if ref[0] in runs and scene.kind(ref) == "chain")
        previous = next((id for id in chains if _likeness(scene, id) == _likeness(scene, node.id)), None)
        if node.id in users:
            runs[node.id] = [] if previous is None else runs.pop(previous)
            runs[node.id].append(node.id)
    for last, run in runs.items():
        if len(run) >= MIN_FOLD:
            box_of.update(dict.fromkeys(run, last))


def _fold_siblings(scene: Scene, users: dict[int, list[int]], box_of: dict[int, int]) -> None:
    """Similar nodes that feed the same boxes."""
    groups = defaultdict(list)
    for id in users:
        groups[_likeness(scene, id), frozenset(box_of[user] for user in users[id])].append(id)
    for group in groups.values():
        if len(group) >= MIN_FOLD:
            box_of.update(dict.fromkeys(group, box_of[group[-1]]))


def _nearest(starts: list[int], users: dict[int, list[int]], box_of: dict[int, int], limit: int) -> set[int]:
    """The boxes that are fewest edges away from the starts."""
    neighbours: dict[int, list[int]] = defaultdict(list)
    for id, its_users in users.items():
        user_boxes = dict.fromkeys(box_of[user] for user in its_users)
        for box in user_boxes:
            neighbours[box].append(box_of[id])
        if len(user_boxes) <= HUB or box_of[id] == starts[0]:
            neighbours[box_of[id]] += user_boxes
    found: set[int] = set()
    queue = deque(starts)
    while queue and len(found) < limit:
        box = queue.popleft()
        if box not in found:
            found.add(box)
            queue += neighbours[box]
    return found
