"""What a rewrite claims: that some new expressions may stand for old ones, whatever their inputs hold."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from dagkit.dag.node import MemOperand
from dagkit.dag.types import integer
from dagkit.ops import OPCODES, mask
from dagkit.steps import NodeRecord, Ref

Nodes = Mapping[int, NodeRecord]
MAX_BITS = 128
CHOOSERS = ("undef", "any_extend", "freeze")  # each may fill some bits as it likes
_LEAVES = ("Constant", "TargetConstant", "CondCode", "ValueType", "undef", "poison")
_INTEGER_CODE = re.compile("set(eq|ne|u?[lg][te])")


@dataclass(eq=False)
class Expression:
    """An opcode that has a definition, an `input`, a `Constant`, `undef` or `poison`."""

    opcode: str
    bits: int
    operands: tuple[Expression, ...] = ()
    detail: Any = None  # a constant's value, an input's Ref, or what tells one chooser from another
    flags: frozenset[str] = frozenset()
    index: int = 0  # which of the opcode's results
    is_new: bool = False  # whether only the rewritten DAG computes it


def width(type: Any) -> int:
    """The bits of an integer type that the prover takes, and 0 for any other."""
    found = re.fullmatch(r"i(\d+)", str(type))
    return int(found[1]) if found and int(found[1]) <= MAX_BITS else 0


def is_understood(node: NodeRecord, nodes: Nodes) -> bool:
    """Whether the node is a leaf, or integer arithmetic that a record defines."""
    if node.opcode == "CondCode":
        return bool(_INTEGER_CODE.fullmatch(node.detail))
    if node.opcode in _LEAVES:
        return bool(width(node.detail if node.opcode == "ValueType" else node.types[0]))
    op = OPCODES.get(node.opcode)
    if not (op and op.compute and node.flags.issubset(op.flags) and len(node.operands) == len(op.roles[1])):
        return False
    operands = [(nodes[id], index) for id, index in node.operands]
    return all(map(width, node.types)) and all(
        is_understood(each, nodes) if each.opcode in _LEAVES else width(each.types[index])
        for each, index in operands
    )


def outside(node: NodeRecord, nodes: Nodes) -> str:
    """Why the prover does not understand a node."""
    types = " ".join(map(str, [*node.types, *(nodes[id].types[index] for id, index in node.operands)]))
    if node.opcode in ("load", "store", "TokenFactor", "EntryToken"):
        return "it touches memory"
    if found := re.search(r"\b[fv](?=\d)", types):
        return f"it involves {'floats' if found[0] == 'f' else 'vectors'}"
    return f"it involves `{' '.join([node.opcode, *sorted(node.flags)])}`, which the prover does not know"


def nearest(nodes: Nodes, starts: Iterable[Ref], count: int) -> set[int]:
    """So many of the operations below the starts, as far as they are understood."""
    queue, found = [id for id, _ in starts], set[int]()
    for id in queue:
        if len(found) < count and id not in found and nodes[id].operands and is_understood(nodes[id], nodes):
            found.add(id)
            queue += [operand for operand, _ in nodes[id].operands]
    return found


class Claim:
    """Pairs of an old and a new expression. Only the `opened` nodes are looked into: the rest are inputs."""

    def __init__(self, before: Nodes, after: Nodes, replaced: Mapping[Ref, Ref], opened: Container[int]):
        self.before, self.after, self.replaced, self.opened = before, after, replaced, opened
        self.expressions: dict[Any, Expression] = {}  # by all that makes each what it is; operands first
        self._built: dict[tuple[str, Ref], Expression] = {}
        self._is_new = False

    def compare(self, observed: Iterable[tuple[Ref, int]]) -> None:
        """Claim that the rewrite keeps so many low bits of each of these values."""
        observed = list(observed)
        olds = [self._low_bits(self._value("before", ref), bits) for ref, bits in observed]
        for id in filter(self.opened.__contains__, self.before):  # whatever these do wrong, they did before
            self._value("before", (id, 0))
        sources = [self._value("before", ref) for ref in self.replaced]
        self._is_new = True
        self.pairs = list(zip(olds, (self._low_bits(self._value("user", r), bits) for r, bits in observed)))
        self.changes = list(zip(sources, (self._value("user", ref) for ref in self.replaced)))

    def _value(self, side: str, ref: Ref, use: Any = None) -> Expression:
        """A value "before" the rewrite, "after" it, or as a "user" of the replaced values now gives it."""
        if side == "user" and ref in self.replaced:
            return self._value("after", self.replaced[ref], use)
        node = (self.after if side == "after" else self.before)[ref[0]]
        bits = width(node.types[ref[1]])
        if node.opcode in _LEAVES:
            return self._leaf(node, bits, use)
        if node.id not in self.opened:
            return self._input(node, ref, bits)
        if (side, ref) not in self._built:
            operands = [self._value(side, each, (node.id, n)) for n, each in enumerate(node.operands)]
            flags = (node if side == "before" else self.after.get(node.id, node)).flags
            detail = node.id if node.opcode in CHOOSERS else None
            self._built[side, ref] = self._make(node.opcode, bits, tuple(operands), detail, flags, ref[1])
        return self._built[side, ref]

    def _make(self, *parts: Any) -> Expression:
        if parts not in self.expressions:
            self.expressions[parts] = Expression(*parts)
            self.expressions[parts].is_new = self._is_new
        return self.expressions[parts]

    def _leaf(self, node: NodeRecord, bits: int, use: Any) -> Expression:
        if node.opcode in ("undef", "poison"):  # each use of undef may see other bits
            return self._make(node.opcode, bits, (), (node.id, use))
        detail: Any = integer(width(node.detail)) if node.opcode == "ValueType" else node.detail
        return self._make("Constant", bits, (), detail & mask(bits) if bits else detail)

    def _input(self, node: NodeRecord, ref: Ref, bits: int) -> Expression:
        memory = node.detail
        if node.opcode != "load" or not isinstance(memory, MemOperand) or memory.type.bits == bits:
            return self._make("input", bits, (), ref)
        loaded = self._make("input", memory.type.bits, (), ref)
        return self._make(memory.extension, bits, (loaded,), node.id)

    def _low_bits(self, value: Expression, bits: int) -> Expression:
        return self._make("truncate", bits, (value,)) if bits < value.bits else value

    @property
    def inputs(self) -> dict[Expression, int]:
        """Each input, with how many of its low bits matter: a narrow argument arrives in a wide register."""
        compared = (each for pair in (*self.pairs, *self.changes) for each in pair)
        needed = {each: each.bits for each in compared}
        for user in self.expressions.values():
            for each in user.operands:
                is_cut = user.opcode == "truncate" and not user.flags
                needed[each] = max(needed.get(each, 0), user.bits if is_cut else each.bits)
        return {each: needed[each] for each in self.expressions.values() if each.opcode == "input"}

    def doubt(self) -> str:
        """Why the inputs might not hold just anything, so that values which break the claim prove nothing."""
        nodes = [self.before[each.detail[0]] for each in self.inputs]
        loads = Counter(node.detail.invariant for node in nodes if self._reads_the_unknown(node))
        for node in nodes:
            if is_understood(node, self.before):
                return "it depends on too many nodes"
            if node.opcode != "CopyFromReg" and (not self._reads_the_unknown(node) or loads[False] > 1):
                return outside(node, self.before)
        return ""

    def _reads_the_unknown(self, node: NodeRecord) -> bool:
        """Whether a node loads an argument, or memory that the block has yet to write, through a pointer."""
        if node.opcode != "load" or not isinstance(node.detail, MemOperand):
            return False
        chain, base = self.before[node.operands[0][0]], split_address(self.before, node.operands[1])[0]
        return chain.opcode == "EntryToken" and base.opcode in ("ExternalSymbol", "CopyFromReg", "load")


def split_address(nodes: Nodes, address: Ref) -> tuple[NodeRecord, int]:
    """An address as a base and a constant offset."""
    node = nodes[address[0]]
    if node.opcode == "add" and (offset := nodes[node.operands[1][0]]).opcode == "Constant":
        return nodes[node.operands[0][0]], offset.detail
    return node, 0
