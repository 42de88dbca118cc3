"""The bare graph: making, replacing and deleting nodes, and noting every such edit for the step record.

Three things hold between edits. Each node knows its users. No two nodes in the CSE map are the same.
There is no cycle.
"""

from collections import deque
from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from dagkit.dag.node import NO_FLAGS, Node, Owner, Value
from dagkit.dag.types import ValueType, ch, glue
from dagkit.errors import Error
from dagkit.steps import Lookup

HEAD_START = 8  # nodes ruled out for each node searched, in `depends_on`

Key = tuple[str, tuple[ValueType, ...], tuple[Value, ...], Any]  # opcode, types, operands, detail


class CSEMap:
    """Finds an existing node that is the same as the one wanted.  In LLVM: FoldingSet.

    Like LLVM's, it keeps no keys. The key of a node in the map, its *profile*, is worked out afresh for
    each comparison. So the code that asks for a node and the code that profiles one must agree.
    """

    def __init__(self, cast_profile: Callable[[Node], Hashable], keep_log: bool) -> None:
        self._cast_profile = cast_profile
        self._buckets: dict[int, list[Node]] = {}
        self._bucket_of: dict[Node, int] = {}
        self.log: list[Lookup] | None = [] if keep_log else None

    def profile(self, node: Node) -> Key:
        """Everything that makes a node what it is.  In LLVM: AddNodeIDNode and AddNodeIDCustom."""
        detail = self._cast_profile(node) if node.opcode == "addrspacecast" else node.detail
        return node.opcode, node.types, node.operands, detail

    def find(self, key: Key, purpose: str) -> Node | None:
        """The node in the key's bucket whose profile is the key.  In LLVM: FindNodeOrInsertPos."""
        residents = self._buckets.get(hash(key), ())
        found = None
        for node in residents:
            if self.profile(node) == key:
                found = node
                break
        if self.log is not None:
            profiles = tuple((node.id, _text(self.profile(node))) for node in residents)
            self.log.append(Lookup(purpose, _text(key), profiles, found.id if found else None))
        return found

    def insert(self, node: Node, key: Key) -> None:
        """Put a node in the bucket where a search for `key` has just failed."""
        self._bucket_of[node] = bucket = hash(key)
        self._buckets.setdefault(bucket, []).append(node)

    def remove(self, node: Node) -> None:
        bucket = self._bucket_of.pop(node, None)
        if bucket is not None:
            self._buckets[bucket].remove(node)
            if not self._buckets[bucket]:
                del self._buckets[bucket]


def _text(key: Key) -> str:
    opcode, types, operands, detail = key
    if hasattr(detail, "suffix"):
        detail = detail.suffix(types[0]).strip()
    parts = [str(part) for part in (opcode, *types, *operands, detail) if part is not None]
    return f"({', '.join(parts)})"


@dataclass(slots=True)
class Edit:
    """What has happened to the graph since the last step was recorded."""

    added: dict[Node, None] = field(default_factory=dict)
    changed: dict[Node, None] = field(default_factory=dict)
    deleted: list[Node] = field(default_factory=list)
    replaced: dict[Value, Value] = field(default_factory=dict)
    released: list[Node] = field(default_factory=list)  # nodes that lost a user
    old_flags: dict[Node, frozenset[str]] = field(default_factory=dict)  # of the nodes that lost some


class Graph(Owner):
    def __init__(self, cse: CSEMap | None) -> None:
        self.nodes: dict[int, Node] = {}
        self.cse = cse
        self.edit = Edit()
        self.line = self.order = 0
        self._next_id = 0
        self.entry = self.root = self.get_node(("EntryToken", (ch,), (), None)).results[0]

    def get_node(self, key: Key, flags: frozenset[str] = NO_FLAGS) -> Node:
        """Find this node, or else make it. A node that produces glue is never shared."""
        opcode, types, operands, detail = key
        cse = self.cse if types[-1] != glue else None
        if cse and (twin := cse.find(key, "create")):
            self._share(twin, flags)
            return twin
        node = Node(self, self._next_id, opcode, types, detail)
        node.flags = flags
        self._next_id += 1
        self.nodes[node.id] = node
        self.edit.added[node] = None
        self._set_operands(node, operands)
        if cse:
            cse.insert(node, key)
        return node

    def _share(self, node: Node, flags: frozenset[str]) -> None:
        """A node with two purposes may promise only what both do.  In LLVM: intersectFlagsWith."""
        if not node.flags <= flags:
            self.edit.old_flags.setdefault(node, node.flags)
            self.edit.changed[node] = None
            node.flags &= flags

    def replace_all_uses(self, replacements: Mapping[Value, Value]) -> None:
        """Make every user of each old value use the new one.  In LLVM: ReplaceAllUsesWith.

        An edited user may now equal another node. Then it is replaced by that node in its turn, and
        so merges cascade.
        """
        merged: set[Node] = set()
        while replacements:
            self.edit.replaced.update(replacements)
            self.root = replacements.get(self.root, self.root)
            users = dict.fromkeys(user for old in replacements for user in old.users if user not in merged)
            for user in users:
                self.update(user, tuple([replacements.get(each, each) for each in user.operands]))
            twins = {user: twin for user in users if (twin := self._reinsert(user))}
            merged.update(twins)
            replacements = {}
            for user, twin in twins.items():
                self._share(twin, user.flags)
                replacements.update(zip(user.results, twin.results))

    def update(self, node: Node, operands: tuple[Value, ...]) -> None:
        """Edit a node in place. Its profile changes, so it leaves the CSE map."""
        if self.cse:
            self.cse.remove(node)
        self._set_operands(node, operands)
        self.edit.changed[node] = None

    def _reinsert(self, node: Node) -> Node | None:
        """Put an edited node back in the CSE map, or find its twin.  In LLVM: AddModifiedNodeToCSEMaps."""
        if not self.cse or node.types[-1] == glue or node.instruction:
            return None
        key = self.cse.profile(node)
        twin = self.cse.find(key, "reinsert")
        if twin is None:
            self.cse.insert(node, key)
        return twin

    def _set_operands(self, node: Node, operands: tuple[Value, ...]) -> None:
        if node.operands:
            kept = {operand.node for operand in operands}
            for operand in node.operands:
                if operand.node not in kept and node in operand.node.users:
                    del operand.node.users[node]
                    self.edit.released.append(operand.node)
        for operand in operands:
            operand.node.users[node] = None
        node.operands = operands

    def remove_dead_nodes(self, suspects: Iterable[Node]) -> None:
        """Delete the suspects that nothing uses, and the operands that die with them."""
        stack = list(suspects)
        while stack:
            node = stack.pop()
            if node.users or node.deleted or node is self.root.node or node is self.entry.node:
                continue
            stack += [operand.node for operand in node.operands]
            self.update(node, ())
            node.deleted = True
            del self.nodes[node.id], self.edit.changed[node]
            if node in self.edit.added:
                del self.edit.added[node]
            else:
                self.edit.deleted.append(node)

    def discard_new_nodes(self) -> None:
        """Forget the nodes made by a rule that then gave up, and give back the flags that it cost."""
        edit = self.edit
        if edit.added:
            self._next_id = next(iter(edit.added)).id
        if edit.added or edit.old_flags:
            self.remove_dead_nodes(edit.added)
            for node, flags in edit.old_flags.items():
                node.flags = flags
            self.edit = Edit()

    def topological_order(self) -> list[Node]:
        """Every node, after all its operands."""
        waiting = {node: len({operand.node for operand in node.operands}) for node in self.nodes.values()}
        order = [node for node, count in waiting.items() if not count]
        for node in order:
            for user in node.users:
                waiting[user] -= 1
                if not waiting[user]:
                    order.append(user)
        if len(order) < len(self.nodes):
            raise Error("the DAG has a cycle: a rule made a node depend on itself")
        return order


def depends_on(starts: Iterable[Node], target: Node) -> bool:
    """Whether `target` is among the starts or anything that they use.  In LLVM: hasPredecessorHelper.

    What the target uses cannot use the target. A second, faster search rules those nodes out, and so the
    usual answer, that the starts lie just above the target, is found without going up the whole DAG.
    """
    above_target = _upwards((operand.node for operand in target.operands), avoiding=())
    ruled_out = set(islice(above_target, HEAD_START))
    for node in _upwards(starts, avoiding=ruled_out):
        if node is target:
            return True
        ruled_out.update(islice(above_target, HEAD_START))
    return False


def _upwards(starts: Iterable[Node], avoiding: Container[Node]) -> Iterator[Node]:
    """The starts and all that they use, nearest first."""
    queue = deque(starts)
    seen: set[Node] = set()
    while queue:
        node = queue.popleft()
        if node not in seen and node not in avoiding:
            seen.add(node)
            yield node
            queue.extend(operand.node for operand in node.operands)
