"""A node's life, read from the steps of its block: whose work it took over, and who took over its own."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from dagkit.steps import NodeRecord, Ref, Step

CONSTANTS = ("Constant", "ConstantFP", "undef")  # so many lines share one that it passes on none of them
WRAPPERS = ("truncate", "bitcast", "build_pair", "build_vector")  # give a legalized value its old type back
MAX_PATTERN_DEPTH = 3  # of the nodes that are folded into one user, while they stay for another


@dataclass(slots=True)
class Life:
    """When a node came and went, as indices of steps, and which nodes did its work before and after."""

    born: int
    lines: list[int]  # the IR lines that it was built for
    forebear: int | None = None
    died: int | None = None
    heir: int | None = None
    absorbed: list[tuple[int, int]] = field(default_factory=list)  # each step at which it took over a node


class Lives(dict[int, Life]):
    """The life of each node in some steps of one block."""

    def __init__(self, steps: Sequence[Step], indices: Iterable[int]) -> None:
        self.nodes: dict[int, NodeRecord] = {}  # as they were last
        for index in indices:
            step = steps[index]
            if step.root:
                self._follow(step, index)

    def lines(self, id: int, index: float = float("inf")) -> list[int]:
        """The IR lines that a node stands for after a step, through all merges and folds. Its own lead."""
        lines: dict[int, None] = {}
        seen, queue = {id}, [(id, index)]
        for node, until in queue:  # the list grows as we go
            lines.update(dict.fromkeys(self[node].lines))
            for when, source in self[node].absorbed:
                if when <= until and source not in seen:
                    seen.add(source)
                    queue.append((source, when))
        return list(lines)

    def _follow(self, step: Step, index: int) -> None:
        for node in step.added:
            does_work = node.line and node.operands and node.opcode != "TokenFactor"
            self[node.id] = Life(index, [node.line] if does_work else [])
        for line, id in step.defines:
            self[id].lines.append(line)
        for id in step.deleted:
            self[id].died = index
        if step.phase != "build" and not step.is_printed:
            _Handover(self, step, index).run()
        self.nodes.update((node.id, node) for node in step.added + step.changed)


class _Handover:
    """Who takes over whose work in one rewrite or one selection."""

    def __init__(self, lives: Lives, step: Step, index: int) -> None:
        self.lives, self.step, self.index, self.before = lives, step, index, lives.nodes
        self.added = {node.id: node for node in step.added}
        self.touched = self.added | {node.id: node for node in step.changed}
        self.deleted = set(step.deleted)
        self.successors = self._replacements() | self._remade()
        self.new_tops = set(self.successors.values())

    def run(self) -> None:
        for old, new in self.successors.items():
            takers = self._takers(self.before[old], new)
            if old in self.deleted:
                self.lives[old].heir = takers[0] if takers else new
            self._hand_over(old, takers)
            self._fold_operands(old, takers)
        if self.step.phase == "select" and not self.step.replaced and len(self.step.changed) == 1:
            selected = self.step.changed[0].id
            self._fold_operands(selected, [selected])
        first = next(iter(self.successors), None)
        for id in self.added:
            if self.lives[id].forebear is None:
                self.lives[id].forebear = first

    def _now(self, id: int) -> NodeRecord:
        return self.touched.get(id) or self.before[id]

    def _replacements(self) -> dict[int, int]:
        """The node that stands in the place of each old one. A value counts for more than a chain."""
        moves, found = dict(self.step.replaced), dict[int, int]()
        for old, result in sorted(moves):
            new = _last_of(moves, (old, result))[0]
            if old in found or old not in self.before or new not in self.lives:
                continue
            node = self.before[old]
            is_twin = self._now(new).opcode == node.opcode and (new, 0) not in node.operands
            if new in self.added or is_twin or not _is_chain(node, result):  # else it was dead, and bypassed
                found[old] = new
        return found

    def _remade(self) -> dict[int, int]:
        """The loads and stores that the step made again on another chain."""

        def key(node: NodeRecord) -> tuple[object, ...]:
            return node.opcode, node.line, node.operands[1:]

        copies = {key(node): node.id for node in self.step.added if node.opcode in ("load", "store")}
        olds = (self.before[id] for id in self.step.deleted)
        return {old.id: copies[key(old)] for old in olds if key(old) in copies}

    def _takers(self, old: NodeRecord, new: int) -> list[int]:
        """The replacement, and the nodes that the step made for it. The first is the heir."""
        found, seen = [new], {new}
        for id in found:  # the list grows as we go
            operands = self.added[id].operands if id in self.added else ()
            for operand, result in operands:
                node = self.added.get(operand)
                if not node or not node.operands or operand in seen or operand in self.new_tops:
                    continue
                if node.line == old.line or not _is_chain(node, result):
                    seen.add(operand)
                    found.append(operand)
        return [id for id in found if self._now(id).opcode != "TokenFactor" and old.opcode != "TokenFactor"]

    def _hand_over(self, old: int, takers: Iterable[int]) -> None:
        for id in takers:
            life = self.lives[id]
            life.absorbed.append((self.index, old))
            if id in self.added and life.forebear is None:
                life.forebear = old

    def _fold_operands(self, user: int, takers: list[int]) -> None:
        """What lay between an old node and the operands of its takers is folded into those."""
        if not takers:
            return
        kept = {*takers, *(operand for id in takers for operand, _ in self._now(id).operands)}
        seen, stack = kept | {user}, self._inputs(user)
        while stack:
            node = self.before[stack.pop()]
            if node.id in seen or node.id in self.successors or node.opcode in CONSTANTS:
                continue
            seen.add(node.id)
            is_deleted = node.id in self.deleted
            if not is_deleted and not self._is_covered(node.id, kept, MAX_PATTERN_DEPTH):
                continue
            inputs = self._inputs(node.id)
            stack += inputs
            heirs = self._wrapped(node) or sorted(takers, key=lambda id: not self._uses_any(id, inputs))
            self._hand_over(node.id, heirs)
            if is_deleted and self.lives[node.id].heir is None:
                self.lives[node.id].heir = heirs[0]
                if heirs[0] in self.added and heirs[0] != takers[0]:  # as a CMP is to its setcc
                    self.lives[heirs[0]].forebear = node.id

    def _inputs(self, id: int) -> list[int]:
        """A node's operands before the step, but for chains."""
        operands = self.before[id].operands
        return [operand for operand, result in operands if not _is_chain(self.before[operand], result)]

    def _uses_any(self, id: int, nodes: list[int]) -> bool:
        return any(operand in nodes for operand, _ in self._now(id).operands)

    def _is_covered(self, id: int, kept: set[int], depth: int) -> bool:
        """Whether a node that stays for other users is computed again by the takers, from what they keep."""
        if not self.before[id].operands:
            return True
        inputs = (input for input in self._inputs(id) if self.before[input].opcode not in CONSTANTS)
        return depth > 0 and any(
            input in kept or self._is_covered(input, kept, depth - 1) for input in inputs
        )

    def _wrapped(self, node: NodeRecord) -> list[int]:
        """A wrapper, as in truncate(or), leaves its work to what was made for the same line and stays."""
        inputs = self._inputs(node.id) if node.opcode in WRAPPERS else ()
        staying = (self.before[id] for id in inputs if id not in self.deleted)
        return [input.id for input in staying if input.operands and input.line == node.line]


def _is_chain(node: NodeRecord, result: int) -> bool:
    return result < len(node.types) and str(node.types[result]) == "ch"


def _last_of(moves: Mapping[Ref, Ref], value: Ref) -> Ref:
    """A replacement may be merged into a twin within the same step."""
    for _ in moves:
        if value not in moves:
            break
        value = moves[value]
    return value
