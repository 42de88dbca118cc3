"""The bare graph: making, replacing and deleting nodes, and noting every such edit for the step record.

Three things hold between edits. Each node knows its users. No two nodes in the CSE map are the same.
There is no cycle.
"""

from collections import deque
from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from dagkit.dag.node import NO_FLAGS, Node, Owner, Value, set_field
from dagkit.dag.types import ValueType, ch, glue
from dagkit.errors import Error
from dagkit.steps import Lookup

HEAD_START = 8  # how many times faster than the first search in `depends_on` the second goes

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
    """A key or a profile, as the log of lookups shows it."""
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
    """While a rule runs, it may make nodes with `get_node`. Every other edit is then refused."""

    def __init__(self, cse: CSEMap | None) -> None:
        self.nodes: dict[int, Node] = {}
        self.cse = cse
        self.edit = Edit()
        self.line = self.order = 0
        self.reader = ""  # who is running that may not edit, such as "rule fold_constants"
        self._next_id = 0
        self._entry = self._root = self.get_node(("EntryToken", (ch,), (), None)).results[0]

    @property
    def entry(self) -> Value:
        """The chain that comes before every side effect."""
        return self._entry

    @entry.setter
    def entry(self, chain: Value) -> None:
        raise self.edit_refused("set `dag.entry`")

    @property
    def root(self) -> Value:
        """The block's last chain. A node that the root does not depend on is dead."""
        return self._root

    @root.setter
    def root(self, chain: Value) -> None:
        self.check_may_edit("set `dag.root`")
        self._root = chain

    def check_may_edit(self, action: str) -> None:
        if self.reader:
            raise self.edit_refused(action)

    def edit_refused(self, action: str) -> Error:
        return Error(
            f"{self.reader or 'your code'} tried to {action}, but it may not edit the DAG, whose nodes are "
            "shared: make a new node, as with dag.node(opcode, type, *operands, flags=...), and return that"
        )

    def get_node(self, key: Key, flags: frozenset[str] = NO_FLAGS) -> Node:
        """Find this node, or else make it. A node that produces glue is never shared."""
        opcode, types, operands, detail = key
        cse = self.cse if types[-1] != glue else None
        if cse and (twin := cse.find(key, "create")):
            self._intersect_flags(twin, flags)
            return twin
        node = Node(self, self._next_id, opcode, types, detail, operands, flags)
        self._next_id += 1
        self.nodes[node.id] = node
        self.edit.added[node] = None
        for operand in operands:
            operand.node.users[node] = None
        if cse:
            cse.insert(node, key)
        return node

    def _intersect_flags(self, node: Node, flags: frozenset[str]) -> None:
        """A node that serves two purposes may promise only what both do.  In LLVM: intersectFlagsWith."""
        if not node.flags <= flags:
            self.edit.old_flags.setdefault(node, node.flags)
            self.edit.changed[node] = None
            set_field(node, "flags", node.flags & flags)

    def replace_all_uses(self, replacements: Mapping[Value, Value]) -> None:
        """Make every user of each old value use the new one.  In LLVM: ReplaceAllUsesWith.

        An edited user may now equal another node, its twin. Then it is replaced by the twin in the next
        round, and so merges cascade.
        """
        self.check_may_edit("call `dag.replace_all_uses`")
        merged: set[Node] = set()
        while replacements:
            self.edit.replaced.update(replacements)
            self._root = replacements.get(self._root, self._root)
            users = dict.fromkeys(user for old in replacements for user in old.users if user not in merged)
            for user in users:
                self.update(user, tuple([replacements.get(operand, operand) for operand in user.operands]))
            twins = {user: twin for user in users if (twin := self._reinsert(user))}
            merged.update(twins)
            replacements = {}
            for user, twin in twins.items():
                self._intersect_flags(twin, user.flags)
                replacements.update(zip(user.results, twin.results))

    def update(self, node: Node, operands: tuple[Value, ...]) -> None:
        """Give a node other operands. That changes its profile, so it leaves the CSE map."""
        self.check_may_edit("call `dag.update`")
        if self.cse:
            self.cse.remove(node)
        self._release_operands(node, kept={operand.node for operand in operands})
        for operand in operands:
            operand.node.users[node] = None
        set_field(node, "operands", operands)
        self.edit.changed[node] = None

    def _release_operands(self, node: Node, kept: Container[Node]) -> None:
        """The node stops being a user of its operands, except for the `kept` ones."""
        for old in node.operands:
            if old.node not in kept and node in old.node.users:
                del old.node.users[node]
                self.edit.released.append(old.node)

    def morph(self, node: Node, opcode: str, operands: tuple[Value, ...], instruction: object) -> None:
        """Turn a node into a machine instruction, in place.  In LLVM: MorphNodeTo."""
        self.check_may_edit("call `dag.morph`")
        if not node.operands:
            set_field(node, "detail", None)  # a leaf's detail is now in its folded operand
        self.update(node, operands)
        set_field(node, "opcode", opcode)
        set_field(node, "instruction", instruction)

    def _reinsert(self, node: Node) -> Node | None:
        """Put an edited node back in the CSE map, or find its twin.  In LLVM: AddModifiedNodeToCSEMaps."""
        if not self.cse or node.types[-1] == glue or node.instruction:
            return None
        key = self.cse.profile(node)
        twin = self.cse.find(key, "reinsert")
        if twin is None:
            self.cse.insert(node, key)
        return twin

    def remove_dead_nodes(self, suspects: Iterable[Node]) -> None:
        """Delete the suspects that nothing uses, and the operands that die with them."""
        self.check_may_edit("call `dag.remove_dead_nodes`")
        stack = list(suspects)
        while stack:
            node = stack.pop()
            if node.users or node.deleted or node is self._root.node or node is self._entry.node:
                continue
            stack += [operand.node for operand in node.operands]
            self._delete(node)

    def _delete(self, node: Node) -> None:
        if self.cse:
            self.cse.remove(node)
        self._release_operands(node, kept=())
        set_field(node, "operands", ())
        set_field(node, "deleted", True)
        del self.nodes[node.id]
        self.edit.changed.pop(node, None)
        if node in self.edit.added:
            del self.edit.added[node]
        else:
            self.edit.deleted.append(node)

    def discard_new_nodes(self) -> None:
        """Forget the nodes made by a rule that then gave up, and give back the flags that it cost."""
        self.check_may_edit("call `dag.discard_new_nodes`")
        edit = self.edit
        if not edit.added and not edit.old_flags:
            return
        if edit.added:
            first_new = next(iter(edit.added))
            self._next_id = first_new.id
        self.remove_dead_nodes(edit.added)
        for node, flags in edit.old_flags.items():
            set_field(node, "flags", flags)
        self.edit = Edit()

    def topological_order(self) -> list[Node]:
        """Every node, after all its operands."""
        # For each node, how many of the nodes that it uses are not yet in the order.
        waiting = {node: len({operand.node for operand in node.operands}) for node in self.nodes.values()}
        order = [node for node, count in waiting.items() if count == 0]
        for node in order:  # the list grows as we go
            for user in node.users:
                waiting[user] -= 1
                if waiting[user] == 0:
                    order.append(user)
        if len(order) < len(self.nodes):
            raise Error("the DAG has a cycle: a rule made a node depend on itself")
        return order


def depends_on(starts: Iterable[Node], target: Node) -> bool:
    """Whether `target` is among the starts or their predecessors.  In LLVM: hasPredecessorHelper.

    The DAG has no cycle, so the search need not enter a predecessor of the target: it cannot lead to the
    target. A second, faster search lists those. The starts are usually built from the target's operands,
    and then the answer comes at once, however large the DAG.
    """
    target_operands = (operand.node for operand in target.operands)
    target_predecessors = _with_predecessors(target_operands, avoiding=())
    ruled_out = set(islice(target_predecessors, HEAD_START))
    for node in _with_predecessors(starts, avoiding=ruled_out):
        if node is target:
            return True
        ruled_out.update(islice(target_predecessors, HEAD_START))
    return False


def _with_predecessors(starts: Iterable[Node], avoiding: Container[Node]) -> Iterator[Node]:
    """The starts and all that they depend on, nearest first."""
    queue = deque(starts)
    seen: set[Node] = set()
    while queue:
        node = queue.popleft()
        if node not in seen and node not in avoiding:
            seen.add(node)
            yield node
            queue.extend(operand.node for operand in node.operands)
