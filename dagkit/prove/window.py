"""A shortcut: a step that replaces only values is proved on the few nodes around it.

What lies below those nodes is taken to be anything, and the new values must refine the old ones in place,
whoever uses them. If that holds, the whole block's claim holds too. If it does not, nothing follows.
"""

from collections.abc import Hashable, Iterable, Mapping
from typing import NamedTuple

from dagkit.dag.snapshot import Snapshot
from dagkit.dag.types import ch, glue
from dagkit.ir.cfg import post_order
from dagkit.prove.block import INPUT
from dagkit.prove.effects import OBSERVE
from dagkit.prove.values import COSTLY
from dagkit.prove.world import Input
from dagkit.steps import NodeRecord, Ref

Nodes = Mapping[int, NodeRecord]
MAX_COST = 400  # of the nodes that a step itself makes and deletes


class Rewrite(NamedTuple):
    """One step. A node has the same id before and after."""

    before: Snapshot
    after: Snapshot
    replaced: Mapping[Ref, Ref]
    edited: Iterable[int]  # the nodes that stay, but with other operands or flags


class Window(NamedTuple):
    """Two small DAGs, numbered afresh. So the windows of two steps are equal if the steps are alike."""

    old: Snapshot
    new: Snapshot
    replaced: dict[Ref, Ref]
    kept: frozenset[int]  # the nodes that stay in the block

    @property
    def key(self) -> Hashable:
        return tuple(self.old.nodes.values()), tuple(self.new.nodes.values()), self.kept


class Inputs(dict[Hashable, Input]):
    """A window's inputs. The key of each says all that is known of it."""

    def get(self, key: Hashable, default: object = None) -> Input:
        assert isinstance(key, tuple)
        _, may_be_poison, may_be_undef = key
        return Input(may_be_poison=may_be_poison, may_be_undef=may_be_undef)


def changes_in_place(step: Rewrite) -> dict[Ref, Ref]:
    """The rule's own replacements, without the merges that followed. None if it did more than that."""
    before, after, replaced = step.before.nodes, step.after.nodes, step.replaced

    def now(ref: Ref) -> Ref:
        ref = replaced.get(ref, ref)
        return ref if ref[0] in after or ref not in replaced else now(ref)

    def follows(old: NodeRecord, new: NodeRecord) -> bool:
        """Whether the old node turns into the new one as its operands are replaced."""
        is_alike = _operation(old) == _operation(new)
        edited = tuple(map(now, old.operands))
        return is_alike and new.flags <= old.flags and new.operands in (old.operands, edited)

    def is_merge(old: Ref, new: Ref) -> bool:
        loser, twin = before[old[0]], after[new[0]]
        was_another = twin.id in before and twin.operands != loser.operands
        return was_another and old[1] == new[1] and ch not in loser.types and follows(loser, twin)

    if not all(follows(before[id], after[id]) for id in step.edited if id in before and id in after):
        return {}
    changes = {old: now(old) for old in replaced if old[0] in before and now(old)[0] in after}
    changes = {old: new for old, new in changes.items() if not is_merge(old, new)}
    is_of_values = all(before[id].types[index] not in (ch, glue) for id, index in changes)
    return changes if is_of_values and step.before.root == step.after.root else {}


def _operation(node: NodeRecord) -> Hashable:
    """Two MemOperands are equal whatever their alignments, but an alignment is a promise."""
    return node.opcode, node.types, node.detail, getattr(node.detail, "align", 0)


def _cost(node: NodeRecord) -> int:
    """A product or a quotient takes the solver's memory as many other operations would."""
    return 15 if COSTLY.search(node.opcode) else 1


def window(step: Rewrite, changes: Mapping[Ref, Ref], reach: int, has_undef: bool) -> Window | None:
    """The nodes that the step makes and deletes, and those below them as far as `reach` lasts."""
    before, after = step.before.nodes, step.after.nodes

    def can_open(node: NodeRecord) -> bool:
        # A freeze that stays has one value for all its users, inside the window and outside it.
        return ch not in node.types and not (
            node.opcode == "freeze" and node.id in before and node.id in after
        )

    opened, own_cost = set[int](), 0
    queue = [id for pair in changes.items() for id, _ in pair]
    heads = {id for id, _ in changes}
    for id in queue:
        node = before.get(id) or after[id]
        if id in opened:
            continue
        is_the_steps = id in heads or id not in before or id not in after
        if id not in before and not can_open(node):
            return None  # a new load, or the like
        if can_open(node) and (is_the_steps or reach > 0 or not node.operands):
            opened.add(id)
            own_cost += _cost(node) * is_the_steps
            reach -= _cost(node) * bool(node.operands and not is_the_steps)
            queue += [
                operand for nodes in (before, after) if id in nodes for operand, _ in nodes[id].operands
            ]
    if own_cost > MAX_COST or any(
        before[id].operands != after[id].operands for id in opened if id in before and id in after
    ):
        return None

    numbers: dict[Hashable, int] = {}

    def cut(dag: Snapshot, values: Iterable[Ref]) -> tuple[Snapshot, list[Ref]]:
        nodes = {-1: NodeRecord(-1, "EntryToken", (ch,), ())}

        def renumbered(ref: Ref) -> Ref:
            if ref[0] in opened:
                return numbers[ref[0]], ref[1]
            node, number = dag.nodes[ref[0]], numbers.setdefault(ref, len(numbers))
            is_frozen = node.opcode == "freeze"
            key = (number, not is_frozen, has_undef and not is_frozen)
            nodes[number] = NodeRecord(number, INPUT, (node.types[ref[1]],), (), key)
            return number, 0

        def below(id: int) -> list[int]:
            return [operand for operand, _ in dag.nodes[id].operands if operand in opened]

        for id in post_order([id for id, _ in values if id in opened], below):
            node, number = dag.nodes[id], numbers.setdefault(id, len(numbers))
            operands = tuple(map(renumbered, node.operands))
            nodes[number] = NodeRecord(
                number, node.opcode, node.types, operands, node.detail, flags=node.flags
            )
        refs = list(map(renumbered, values))
        for id, ref in enumerate(refs, 3):
            nodes[-id] = NodeRecord(-id, OBSERVE, (ch,), ((-1, 0), ref), id)
        nodes[-2] = NodeRecord(-2, "TokenFactor", (ch,), tuple((-id, 0) for id in range(3, 3 + len(refs))))
        return Snapshot("", "", nodes=nodes, root=(-2, 0)), refs

    (old, old_refs), (new, new_refs) = (
        cut(step.before, list(changes)),
        cut(step.after, list(changes.values())),
    )
    # What the old values did not need might have undefined behaviour, which would now come sooner.
    refs = {number: ref for ref, number in numbers.items() if isinstance(ref, tuple)}
    if any(after[refs[number][0]].opcode != "CopyFromReg" for number in refs.keys() - old.nodes.keys()):
        return None
    kept = frozenset(numbers[id] for id in opened if id in before and id in after and id in numbers)
    return Window(old, new, dict(zip(old_refs, new_refs)), kept)
