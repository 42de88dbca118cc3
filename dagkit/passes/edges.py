"""Small edits to the edges of a control-flow graph, shared by the passes that reshape one."""

from collections.abc import Iterable

from dagkit.errors import Position
from dagkit.ir.types import I1, VOID
from dagkit.ir.values import Block, Constant, Instruction, Value

TRUE, FALSE = Constant(I1, 1), Constant(I1, 0)


def jump(target: Block, position: Position | None) -> Instruction:
    return Instruction("br", VOID, blocks=[target], position=position)


def branch(condition: Value, taken: Block, otherwise: Block, position: Position | None) -> Instruction:
    return Instruction("br", VOID, [condition], blocks=[taken, otherwise], position=position)


def incoming(phi: Instruction) -> list[tuple[Block, Value]]:
    return list(zip(phi.blocks, phi.operands, strict=True))


def set_incoming(phi: Instruction, entries: Iterable[tuple[Block, Value]]) -> None:
    pairs = list(entries)
    phi.blocks = [block for block, _ in pairs]
    phi.set_operands(value for _, value in pairs)


def replace_predecessor(block: Block, old: Block, new: list[Block]) -> None:
    """Make the block's phis take from each of `new` what they took from `old`."""
    for phi in block.phis:
        value = phi.operands[phi.blocks.index(old)]
        kept = [entry for entry in incoming(phi) if entry[0] is not old]
        set_incoming(phi, kept + [(source, value) for source in new])
