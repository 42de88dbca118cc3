"""What a rewrite claims: that some new expressions may stand for old ones, whatever their inputs hold."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

from dagkit.dag.details import MemOperand
from dagkit.dag.types import integer
from dagkit.ops import OPCODES, apply, mask
from dagkit.steps import NodeRecord, Ref

Nodes = Mapping[int, NodeRecord]
Values = Mapping["Expression", int | None]  # None is poison
MAX_BITS = 128
CHOOSERS = ("undef", "any_extend", "freeze")  # each may fill some bits as it likes
_LEAVES = ("Constant", "TargetConstant", "CondCode", "ValueType", "undef", "poison")
_INTEGER_CODE = re.compile("set(eq|ne|u?[lg][te])")


class Rewrite(NamedTuple):
    """A node has the same id before and after."""

    before: Nodes
    after: Nodes
    changes: Mapping[Ref, Ref]


@dataclass(eq=False)
class Expression:
    """An opcode that has a definition, an `input`, a `Constant`, `undef` or `poison`."""

    is_new: bool  # whether only the rewritten DAG computes it
    opcode: str
    bits: int
    operands: tuple[Expression, ...] = ()
    detail: Any = None  # a constant's value, an input's Ref, or what tells one chooser from another
    flags: frozenset[str] = frozenset()
    index: int = 0  # which of the opcode's results

    def compute(self, rows: list[Any]) -> list[Any]:
        """The result for each row of operands."""
        if self.opcode == "select":
            return [None if condition is None else a if condition else b for condition, a, b in rows]
        if self.opcode == "freeze":
            return [value or 0 for (value,) in rows]
        op, n, m = OPCODES[self.opcode], self.operands[0].bits, self.bits
        outcomes = [
            None if None in row else apply(op, (n, m), row, (), self.flags, self.index) for row in rows
        ]
        return [None if x is None or x.poison else x.bits for x in outcomes]

    def faults(self, operands: Any) -> bool:
        """Whether a division has undefined behaviour, as it has if poison could stand for such numbers."""
        worst = [bad if each is None else each for each, bad in zip(operands, (1 << self.bits - 1, 0))]
        return any(happens(self.bits, *worst) for happens in OPCODES[self.opcode].undefined.values())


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


def cost(node: NodeRecord) -> int:
    """A product or a quotient takes the solver's memory as many other operations would."""
    return 15 if re.search("mul|div|rem", node.opcode) else 1


def nearest(nodes: Nodes, starts: Iterable[int], budget: int) -> set[int]:
    """The operations below the starts, as far as they are understood and the budget lasts."""
    queue, found = list(starts), set[int]()
    for id in queue:
        if budget > 0 and id not in found and nodes[id].operands and is_understood(nodes[id], nodes):
            found.add(id)
            budget -= cost(nodes[id])
            queue += [operand for operand, _ in nodes[id].operands]
    return found


class Claim:
    """That so many low bits of each `observed` value stay as they were.

    Only the new nodes and the `opened` ones are looked into. The others are inputs.
    """

    def __init__(self, step: Rewrite, observed: Iterable[tuple[Ref, int]], opened: set[int]) -> None:
        self.step, self.opened = step, opened | (step.after.keys() - step.before.keys())
        self.expressions: dict[Any, Expression] = {}  # by all that makes each what it is; operands first
        self._built: dict[Any, Expression] = {}
        self._has_undef = any(
            node.opcode == "undef" for node in (*step.before.values(), *step.after.values())
        )
        # What is undefined may look different each time, so it takes a second look to tell it from a number.
        looks = list(product(observed, range(1 + self._has_undef)))
        self._is_new = False
        olds = [self._low_bits("before", ref, bits, look) for (ref, bits), look in looks]
        for id in opened:  # undefined behaviour in these was there before
            self._value("before", (id, 0), (0,))
        self._is_new = True
        self.pairs = list(zip(olds, [self._low_bits("user", ref, bits, look) for (ref, bits), look in looks]))
        self.changes = [[self._value(side, ref, (0,)) for side in ("before", "user")] for ref in step.changes]

    def _low_bits(self, side: str, ref: Ref, bits: int, look: int) -> Expression:
        value = self._value(side, ref, (look,))
        return self._make("truncate", bits, (value,)) if bits < value.bits else value

    def _value(self, side: str, ref: Ref, use: tuple[Any, ...]) -> Expression:
        """A value "before" the rewrite, "after" it, or as a "user" of the replaced values now gives it.

        Each `use` of undef may see other bits. A use is the look, and the last few users on the way down.
        """
        if side == "user" and ref in self.step.changes:
            side, ref = "after", self.step.changes[ref]
        node = (self.step.after if side == "after" else self.step.before)[ref[0]]
        bits, use = width(node.types[ref[1]]), use if self._has_undef and node.opcode != "freeze" else ()
        if node.opcode in _LEAVES:
            return self._leaf(node, bits, use)
        if node.id not in self.opened:
            return self._input(node, ref, bits)
        if (side, ref, use) not in self._built:
            way = (*use[:1], *use[1:][-2:])
            operands = [self._value(side, each, (*way, (node.id, n))) for n, each in enumerate(node.operands)]
            flags = (node if side == "before" else self.step.after.get(node.id, node)).flags
            detail = node.id if node.opcode in CHOOSERS else None
            self._built[side, ref, use] = self._make(node.opcode, bits, (*operands,), detail, flags, ref[1])
        return self._built[side, ref, use]

    def _make(self, *parts: Any) -> Expression:
        if parts not in self.expressions:
            self.expressions[parts] = Expression(self._is_new, *parts)
        return self.expressions[parts]

    def _leaf(self, node: NodeRecord, bits: int, use: Any) -> Expression:
        if node.opcode in ("undef", "poison"):
            return self._make(node.opcode, bits, (), use)
        detail: Any = integer(width(node.detail)) if node.opcode == "ValueType" else node.detail
        return self._make("Constant", bits, (), detail & mask(bits) if bits else detail)

    def _input(self, node: NodeRecord, ref: Ref, bits: int) -> Expression:
        memory = node.detail
        if node.opcode != "load" or not isinstance(memory, MemOperand) or memory.type.bits == bits:
            return self._make("input", bits, (), ref)
        return self._make(memory.extension, bits, (self._make("input", memory.type.bits, (), ref),), node.id)

    @cached_property
    def inputs(self) -> dict[Expression, int]:
        """Each input, with how many of its low bits matter: a narrow argument arrives in a wide register."""
        needed = {each: each.bits for pair in (*self.pairs, *self.changes) for each in pair}
        for user in self.expressions.values():
            for each in user.operands:
                is_cut = user.opcode == "truncate" and not user.flags
                needed[each] = max(needed.get(each, 0), user.bits if is_cut else each.bits)
        return {each: needed[each] for each in self.expressions.values() if each.opcode == "input"}

    def doubt(self) -> str:
        """Why the inputs might not hold just anything, so that values which break the claim prove nothing."""
        nodes, pointers = self.step.before, 0
        for node in (nodes[each.detail[0]] for each in self.inputs):
            if node.opcode == "load" and isinstance(node.detail, MemOperand):
                # An argument is unknown. So is what one pointer, but not two, points at before any store.
                chain, base = nodes[node.operands[0][0]], split_address(nodes, node.operands[1])[0]
                pointers += not node.detail.invariant
                is_unknown = base.opcode in ("ExternalSymbol", "CopyFromReg", "load") and pointers < 2
                if is_unknown and chain.opcode == "EntryToken":
                    continue
            if node.opcode != "CopyFromReg":
                return "it depends on too many nodes" if is_understood(node, nodes) else outside(node, nodes)
        return ""

    def first_difference(self, inputs: Mapping[Expression, Sequence[int | None]]) -> Values | None:
        """Compute on Python's integers, a column of values at a time. Undefined bits are taken as zeros."""
        columns, count = dict(inputs), max(map(len, inputs.values()), default=1)
        excused, wrong = set[int](), set[int]()
        for it in self.expressions.values():
            if it.operands:
                rows = list(zip(*(columns[each] for each in it.operands)))
                columns[it] = it.compute(rows)
                suspects = (n for n, result in enumerate(columns[it]) if result is None)
                (wrong if it.is_new else excused).update(n for n in suspects if it.faults(rows[n]))
            elif it.opcode != "input":
                columns[it] = [{"undef": 0, "poison": None}.get(it.opcode, it.detail)] * count
        for old, new in self.pairs:
            wrong.update(n for n, (a, b) in enumerate(zip(columns[old], columns[new])) if a not in (b, None))
        first = min(wrong - excused, default=None)
        return None if first is None else {each: columns[each][first] for each in inputs}


def split_address(nodes: Nodes, address: Ref) -> tuple[NodeRecord, int]:
    """An address as a base and a constant offset."""
    node = nodes[address[0]]
    if node.opcode == "add" and (offset := nodes[node.operands[1][0]]).opcode == "Constant":
        return nodes[node.operands[0][0]], offset.detail
    return node, 0
