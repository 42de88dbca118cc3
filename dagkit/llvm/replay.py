"""One block's DAG, kept up to date as a dump reports on it, and the steps that this amounts to."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from dagkit.dag.types import ValueType, ch
from dagkit.llvm.decode import UNKNOWN_TYPE, decode_operation, decode_types
from dagkit.llvm.notation import Leaf, NodeLine, Reference
from dagkit.steps import NodeRecord, Ref, Spelling, Step

# It tells two blocks of one name apart, but differs from run to run, so it is not shown.
BLOCK_ADDRESS = re.compile(r" ?\b0x[0-9a-f]{6,}(?=>)")


class Replay:
    def __init__(self, function: str, block: str, lines: Sequence[NodeLine]) -> None:
        """A dump can use a node before it prints it, so `lines` has all that it says about the block."""
        self.function, self.block = function, block
        self.nodes: dict[int, NodeRecord] = {}
        self.root = 0
        self._addresses: dict[int, str] = {}
        names = {line.name for line in lines} | {operand[0] for line in lines for operand in line.operands}
        numbers = (int(name[1:]) for name in names if re.fullmatch(r"t\d+", name))
        self._first_free = 1 + max(numbers, default=-1)
        self._ids: dict[str | Leaf, int] = {}
        self._known: dict[int, NodeRecord] = {}
        self._users: dict[int, dict[int, None]] = defaultdict(dict)
        self._before: dict[int, NodeRecord | None] = {}  # each node touched since the last step, as it was
        self._replaced: list[tuple[Ref, Ref]] = []
        self._types: dict[str, tuple[str, ...]] = {}  # of each named node, as last printed
        self._decoded: dict[str, tuple[NodeLine, NodeRecord]] = {}  # each node's last line, to save time
        first_mentions = {line.name: line for line in reversed(lines)}
        self._known.update((node.id, node) for node in self._records([*reversed(first_mentions.values())]))

    def id_of(self, line: NodeLine) -> int:
        return self._id(line.name)

    def users(self, id: int) -> list[int]:
        return list(self._users[id])

    def show(self, lines: Sequence[NodeLine]) -> None:
        """The dump printed the whole DAG. The last node without a user is taken for the root."""
        for id in list(self.nodes):
            self._set(id, None)
        records = self._records(lines)
        self._add(records)
        unused = [node.id for node in records if node.operands and not self._users[node.id]]
        self.root = unused[-1] if unused else records[-1].id

    def mention(self, *lines: NodeLine) -> NodeRecord:
        """The dump printed some nodes, as they are now. Returns the first."""
        nodes = self._records(lines)
        for index, line in enumerate(lines):
            if not line.operands and line.as_leaf() in self._ids:  # its users spell it out
                nodes[index] = self._known[self._ids[line.as_leaf()]]
        self._add(nodes)
        if self.root not in self.nodes or self._users[self.root]:
            self.root = nodes[0].id
        return nodes[0]

    def replace(self, line: NodeLine, by: NodeLine) -> None:
        """The dump says that one node took the place of another, or of its former self."""
        old, root = self.mention(line), self.root
        users = self.users(old.id)
        new, self.root = self.mention(by), root
        moves = {(old.id, result): self._successor(old, result, new) for result in range(len(old.types))}
        self.move(old, new, moves, users)

    def move(self, old: NodeRecord, new: NodeRecord, moves: dict[Ref, Ref], users: Iterable[int]) -> None:
        """These users of the old node get other operands, and what is left without a use goes."""
        for user in (self.nodes[id] for id in users if id != new.id):
            self._set(user.id, user._replace(operands=tuple(moves.get(ref, ref) for ref in user.operands)))
        self._replaced += [(before, after) for before, after in moves.items() if before[0] != after[0]]
        self.root = new.id if self.root == old.id else self.root
        self._remove_unused([old.id, *(id for id, _ in old.operands)], keep=new.id)

    def step(
        self,
        phase: str,
        rule: str,
        reason: str,
        lines: Sequence[NodeLine] = (),
        focus: NodeRecord | None = None,
    ) -> Step:
        """What these lines have changed since the last step. The focus is the node where LLVM stopped."""
        step = Step(phase, rule, reason, self.function, self.block, names=self._addresses)
        if lines:
            step.span = min(line.number for line in lines), max(line.number for line in lines)
        root_types = self.nodes[self.root].types if self.root in self.nodes else ()
        step.root = (self.root, root_types.index(ch) if ch in root_types else 0)
        step.focus = (str(focus.id),) if focus else ()
        pairs = [(id, before, self.nodes.get(id)) for id, before in self._before.items()]
        step.added = tuple(now for _, before, now in pairs if now and not before)
        step.changed = tuple(now for _, before, now in pairs if now and before and now != before)
        step.deleted = tuple(id for id, before, now in pairs if before and not now)
        step.replaced, self._replaced, self._before = tuple(self._replaced), [], {}
        return step

    def _successor(self, old: NodeRecord, result: int, new: NodeRecord) -> Ref:
        """A dump names the new node but not which of its results: the types tell."""
        type = old.types[result]
        if new.types[result : result + 1] == (type,):
            return new.id, result
        if type in new.types:
            return new.id, new.types.index(type)
        return old.operands[0] if type == ch and old.operands else (new.id, 0)

    def _id(self, name: str | Leaf) -> int:
        """Leaves have no names, so they get negative ids. A node that a fragment lacks gets a stand-in."""
        if name not in self._ids:
            if isinstance(name, Leaf):
                node = _decode(-1 - len(self._ids), name, ())
            elif name[0] == "t":
                node = NodeRecord(int(name[1:]), name, (UNKNOWN_TYPE,), ())
            else:
                node = NodeRecord(self._first_free + len(self._addresses), name, (UNKNOWN_TYPE,), ())
                self._addresses[node.id] = name
            self._ids[name], self._known[node.id] = node.id, node
        return self._ids[name]

    def _records(self, lines: Sequence[NodeLine]) -> list[NodeRecord]:
        self._types.update((line.name, line.types) for line in lines)
        return [self._record(line) for line in lines]

    def _record(self, line: NodeLine) -> NodeRecord:
        earlier = self._decoded.get(line.name)
        if earlier and earlier[0].says_the_same(line):
            return earlier[1]
        operands = tuple(map(self._ref, line.operands))
        node = _decode(self._id(line.name), line, operands, self._stored_type(line))
        self._decoded[line.name] = line, node
        return node

    def _ref(self, operand: Reference | Leaf) -> Ref:
        if isinstance(operand, Reference):
            return self._id(operand.name), operand.result
        return self._id(operand), 0

    def _stored_type(self, line: NodeLine) -> ValueType | None:
        """A store prints only the size of what it stores. Its second operand has the type."""
        if line.opcode != "store":
            return None
        match line.operands:
            case (_, Leaf(types=types), *_):
                return decode_types(types)[0]
            case (_, Reference(name, result), *_) if result < len(self._types.get(name, ())):
                return decode_types(self._types[name])[result]
        return UNKNOWN_TYPE

    def _add(self, nodes: Iterable[NodeRecord]) -> None:
        """Put these nodes into the DAG, with whatever they need."""
        needed: list[Ref] = []
        for node in nodes:
            self._set(node.id, node)
            needed += node.operands
        while needed:
            id, _ = needed.pop()
            if id not in self.nodes:
                self._set(id, self._known[id])
                needed += self._known[id].operands

    def _remove_unused(self, candidates: list[int], keep: int) -> None:
        while candidates:
            node = self.nodes.get(candidates.pop())
            if node and not self._users[node.id] and node.id not in (keep, self.root):
                self._set(node.id, None)
                candidates += [id for id, _ in node.operands]

    def _set(self, id: int, node: NodeRecord | None) -> None:
        old = self.nodes.pop(id, None)
        self._before.setdefault(id, old)
        for operand, _ in old.operands if old else ():
            self._users[operand].pop(id, None)
        if node:
            self.nodes[id] = self._known[id] = node
            for operand, _ in node.operands:
                self._users[operand][id] = None


def _decode(
    id: int, line: NodeLine | Leaf, operands: tuple[Ref, ...], stored_type: ValueType | None = None
) -> NodeRecord:
    types = decode_types(line.types)
    opcode, detail = decode_operation(line.opcode, line.detail, stored_type or types[0])
    printed = Spelling(line.opcode, BLOCK_ADDRESS.sub("", line.detail))
    return NodeRecord(id, opcode, types, operands, detail, flags=line.flags, printed=printed)
