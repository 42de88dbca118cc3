"""Patterns: each says which tree of DAG nodes one machine instruction computes.  In LLVM: TableGen's Pat.

    pattern("MAD32rrr", "mad.lo.s32 {d}, {0}, {1}, {2};", op("add", i32, op("mul", i32, r, r), r))

A pattern is read in both directions: forwards to select the instruction, and backwards to know what a
selected node computes. Chains and glue are passed along, and never appear in a pattern.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from dagkit.dag.node import Node, Value
from dagkit.dag.types import ValueType, ch
from dagkit.errors import Error
from dagkit.machine.ir import InstrDesc
from dagkit.ops import MATERIALIZED, signed

_CONSTANTS = ("Constant", "ConstantFP")
# The properties of an instruction that follow from the opcode at its pattern's root.
_IMPLIED = {
    "load": ("may_load",),
    "store": ("may_store",),
    "brcond": ("is_terminator",),
    "br": ("is_terminator", "is_jump"),
}


class Operand(NamedTuple):
    """A leaf of a pattern.  In LLVM: a register class, `imm`, or a ComplexPattern.

    `select` turns a value into `size` machine operands, or refuses it with None. `evaluate` gets the
    value back from what those operands hold. `opcodes` are those it can match as a whole pattern.
    """

    type: ValueType | None
    select: Callable[[Value], Sequence[Value] | None]
    evaluate: Callable[..., Any] = lambda held: held
    size: int = 1
    opcodes: tuple[str, ...] = ()


class Tree(NamedTuple):
    """An inner node of a pattern. Operands beyond those listed are passed on as they are."""

    opcode: str
    type: ValueType
    operands: tuple[Tree | Operand, ...]
    where: Callable[[Node], bool] | None = None


class Pattern(NamedTuple):
    desc: InstrDesc
    tree: Tree | Operand

    @property
    def opcodes(self) -> tuple[str, ...]:
        return (self.tree.opcode,) if isinstance(self.tree, Tree) else self.tree.opcodes

    def covers(self, node: Node) -> bool:
        """Whether this is an instruction for the node alone, judged by types and named leaves."""
        if not isinstance(self.tree, Tree):
            return False
        return all(map(_could_take, self.tree.operands, data_operands(node)))


def _could_take(wanted: Tree | Operand, value: Value) -> bool:
    """Whether a part of a pattern is a leaf that suits the value. Unlike `select`, this makes no node."""
    if not isinstance(wanted, Operand) or wanted.type not in (None, value.type):
        return False
    if wanted.opcodes == _CONSTANTS and value.constant is None:
        return False
    is_implied = wanted.size == 0  # made by `exactly`
    return not is_implied or bool(wanted.evaluate() == value.detail)


def pattern(name: str, asm: str, tree: Tree | Operand, **properties: Any) -> Pattern:
    """One row of an instruction table. The keywords are those of InstrDesc; some follow from the tree."""
    if not isinstance(asm, str) or not isinstance(tree, Tree | Operand):
        raise Error('pattern takes a name, a text and a tree, as in pattern("NEG", "neg {d}, {0}", op(...))')
    implied = _IMPLIED.get(tree.opcode, ()) if isinstance(tree, Tree) else ()
    properties = dict.fromkeys(implied, True) | properties
    return Pattern(InstrDesc(name, asm, **properties), tree)


def op(
    opcode: str, type: ValueType, *operands: Tree | Operand, where: Callable[[Node], bool] | None = None
) -> Tree:
    """A node with this opcode and this type of first result."""
    if not isinstance(type, ValueType) or not all(isinstance(part, Tree | Operand) for part in operands):
        raise Error('op takes an opcode, a type and operands, as in op("add", i32, reg(i32), exactly(1))')
    inner_nodes = [operand for operand in operands if isinstance(operand, Tree)]
    if any(inner.opcode == "load" or inner.type == ch for inner in inner_nodes):
        raise Error(f"a pattern passes on one chain, so the node inside this {opcode} cannot have its own")
    return Tree(opcode, type, operands, where)


def reg(type: ValueType | None) -> Operand:
    """Any value, in a register. Without a type, this also passes on a BasicBlock or a CondCode."""
    return Operand(type, lambda value: [value])


def imm(type: ValueType, bits: int = 64) -> Operand:
    """A constant that, taken as signed, fits in so many bits of the instruction."""
    limit = 1 << (bits - 1)

    def select(value: Value) -> list[Value] | None:
        fits = value.constant is not None and -limit <= signed(value.constant, type.bits) < limit
        return [folded(value)] if fits else None

    return Operand(type, select, opcodes=_CONSTANTS)


def leaf(type: ValueType, *opcodes: str) -> Operand:
    """A FrameIndex, GlobalAddress or ExternalSymbol, as part of the instruction."""
    return Operand(type, lambda value: [folded(value)] if value.opcode in opcodes else None, opcodes=opcodes)


def exactly(detail: Any) -> Operand:
    """This very constant, condition code or ValueType. The instruction implies it, so it is no operand."""

    def select(value: Value) -> list[Value] | None:
        return [] if not value.operands and value.detail == detail else None

    return Operand(None, select, lambda: detail, size=0)


def folded(value: Value) -> Value:
    """A leaf as part of an instruction: `Constant` becomes `TargetConstant`. Other values stay."""
    if value.opcode not in MATERIALIZED:
        return value
    return value.node.dag.node(f"Target{value.opcode}", value.type, detail=value.detail)


def data_operands(node: Node) -> tuple[Value, ...]:
    """The operands without the chain and the glue."""
    operands = node.operands[1:] if node.chain else node.operands
    return operands[:-1] if node.glued_to else operands


def opcodes_in(tree: Tree | Operand) -> list[str]:
    if isinstance(tree, Operand):
        return []
    return [tree.opcode, *(opcode for operand in tree.operands for opcode in opcodes_in(operand))]


def match(tree: Tree | Operand, value: Value) -> list[Value] | None:
    """The machine operands, if the value has the tree's shape. This recurses only as deep as a pattern."""
    if tree.type is not None and tree.type != value.type:
        return None
    if isinstance(tree, Operand):
        selected = tree.select(value)
        return None if selected is None else list(selected)
    if value.opcode != tree.opcode or (tree.where and not tree.where(value.node)):
        return None
    operands, found = data_operands(value.node), []
    for wanted, operand in zip(tree.operands, operands):
        if (part := match(wanted, operand)) is None:
            return None
        found += part
    unlisted = operands[len(tree.operands) :]
    return [*found, *unlisted]
