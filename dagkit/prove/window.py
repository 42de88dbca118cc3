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

ENTRY, ROOT = -1, -2  # the ids of a window's ends. Its observers count down from there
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


def reaches_a_wide_condition(dag: Snapshot, values: Iterable[Ref], booleans: str) -> bool:
    """Whether a select depends on one of these values for a condition that might be no boolean.

    Poison may become any number, but not there: a select on poison gives poison, and one on 2 is undefined.
    """

    def is_a_boolean(condition: Ref) -> bool:
        id, index = condition
        node = dag.nodes[id]
        if node.opcode == "and" and booleans == "zero_or_one":
            mask = dag.nodes[node.operands[1][0]]
            if mask.opcode == "Constant" and mask.detail == 1:
                return True
        return node.opcode == "setcc" or node.types[index].bits == 1

    conditions = [node.operands[0] for node in dag.nodes.values() if node.opcode == "select"]
    doubtful = [id for id, index in conditions if not is_a_boolean((id, index))]
    return not {node.id for node in dag.in_order(doubtful)}.isdisjoint(id for id, _ in values)


def _operation(node: NodeRecord) -> Hashable:
    """Two MemOperands are equal whatever their alignments, but an alignment is a promise."""
    return node.opcode, node.types, node.detail, getattr(node.detail, "align", 0)


def cost(node: NodeRecord) -> int:
    """A product or a quotient takes the solver's memory as many other operations would."""
    return 15 if COSTLY.search(node.opcode) else 1


def window(step: Rewrite, changes: Mapping[Ref, Ref], reach: int, has_undef: bool) -> Window | None:
    """The nodes that the step makes and deletes, and those below them as far as `reach` lasts."""
    opened = _nodes_to_open(step, changes, reach)
    if opened is None:
        return None
    before, after = step.before.nodes, step.after.nodes
    staying = [id for id in opened if id in before and id in after]
    if any(before[id].operands != after[id].operands for id in staying):
        return None

    cutter = _Cutter(opened, has_undef)
    old, old_values = cutter.cut(step.before, list(changes.keys()))
    new, new_values = cutter.cut(step.after, list(changes.values()))
    # What the old values did not need might have undefined behaviour, which would now come sooner.
    newly_needed = (id for (id, _), number in cutter.inputs.items() if number not in old.nodes)
    if any(after[id].opcode != "CopyFromReg" for id in newly_needed):
        return None
    # An input is free of the old DAG's choices. A load that goes may have a freeze that goes in its address.
    inputs_that_go = [id for id, _ in cutter.inputs if id not in after]
    if any(node.operands and node.id in opened for node in step.before.in_order(inputs_that_go)):
        return None
    kept = frozenset(cutter.numbers[id] for id in staying if id in cutter.numbers)
    return Window(old, new, dict(zip(old_values, new_values)), kept)


def _nodes_to_open(step: Rewrite, changes: Mapping[Ref, Ref], reach: int) -> set[int] | None:
    """Those whose definitions count. None if the step is too large, or makes a node with a chain."""
    before, after = step.before.nodes, step.after.nodes
    replaced = {id for id, _ in changes}
    opened, own_cost = set[int](), 0
    queue = [id for pair in changes.items() for id, _ in pair]
    for id in queue:
        if id in opened:
            continue
        versions = [nodes[id] for nodes in (before, after) if id in nodes]
        node, stays = versions[0], len(versions) == 2
        if ch in node.types and node.operands:  # in a dump, a condition code has that type too
            if id not in before:
                return None
            continue
        if node.opcode == "freeze" and stays:
            continue  # it has one value for all its users, inside the window and outside it
        if id in replaced or not stays:
            own_cost += cost(node)
        elif node.operands:
            if reach <= 0:
                continue
            reach -= cost(node)
        opened.add(id)
        queue += [operand for version in versions for operand, _ in version.operands]
    return opened if own_cost <= MAX_COST else None


class _Cutter:
    """Copies the opened nodes out of both DAGs. What has one id in the two gets one number."""

    def __init__(self, opened: set[int], has_undef: bool) -> None:
        self.opened, self.has_undef = opened, has_undef
        self.numbers: dict[int, int] = {}  # of the opened nodes, by id
        self.inputs: dict[Ref, int] = {}  # the numbers of the values that those take from other nodes

    def cut(self, dag: Snapshot, values: list[Ref]) -> tuple[Snapshot, list[Ref]]:
        """A DAG that observes these values and nothing else, and what they are called in it."""
        nodes = {ENTRY: NodeRecord(ENTRY, "EntryToken", (ch,), ())}

        def renumbered(value: Ref) -> Ref:
            id, index = value
            if id in self.opened:
                return self.numbers[id], index
            input = self._input(dag.nodes[id], index)
            nodes[input.id] = input
            return input.id, 0

        def opened_operands(id: int) -> list[int]:
            return [operand for operand, _ in dag.nodes[id].operands if operand in self.opened]

        for id in post_order([id for id, _ in values if id in self.opened], opened_operands):
            node, number = dag.nodes[id], self.numbers.setdefault(id, self._next_number())
            operands = tuple(map(renumbered, node.operands))
            nodes[number] = NodeRecord(
                number, node.opcode, node.types, operands, node.detail, flags=node.flags
            )

        observed = list(map(renumbered, values))
        observers = range(ROOT - 1, ROOT - 1 - len(observed), -1)
        for id, value in zip(observers, observed):
            nodes[id] = NodeRecord(id, OBSERVE, (ch,), ((ENTRY, 0), value), detail=id)
        nodes[ROOT] = NodeRecord(ROOT, "TokenFactor", (ch,), tuple((id, 0) for id in observers))
        return Snapshot("", "", nodes=nodes, root=(ROOT, 0)), observed

    def _next_number(self) -> int:
        return len(self.numbers) + len(self.inputs)

    def _input(self, node: NodeRecord, index: int) -> NodeRecord:
        number = self.inputs.setdefault((node.id, index), self._next_number())
        may_be_poison = node.opcode != "freeze"
        may_be_undef = may_be_poison and self.has_undef
        return NodeRecord(number, INPUT, (node.types[index],), (), (number, may_be_poison, may_be_undef))
