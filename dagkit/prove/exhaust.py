"""Where the solver stalls on a window with few inputs, all of them are tried on Python's integers."""

from itertools import product
from math import prod
from typing import Any

from dagkit.dag.snapshot import Snapshot
from dagkit.ops import OPCODES, apply
from dagkit.prove.block import INPUT
from dagkit.prove.effects import OBSERVE
from dagkit.prove.window import Window
from dagkit.steps import NodeRecord

FEW_INPUTS = 1 << 17  # 16 bits, and poison
POISON = None
Column = list[Any]  # a node's bits for each input in turn


def holds_for_all(window: Window) -> bool:
    """False as well if there are too many inputs, or a node that is more than plain integer arithmetic."""
    nodes = [*window.old.nodes.values(), *window.new.nodes.values()]
    if not all(map(_is_plain, nodes)):
        return False
    widths = {node.id: _bits_that_matter(node, nodes) for node in nodes if node.opcode == INPUT}
    if prod((1 << bits) + 1 for bits in widths.values()) > FEW_INPUTS:
        return False
    rows = list(product(*([*range(1 << bits), POISON] for bits in widths.values())))
    inputs = dict(zip(widths, map(list, zip(*rows))))
    (old, old_faults), (new, new_faults) = (_run(dag, inputs, len(rows)) for dag in (window.old, window.new))
    differs = (row for row, (expected, got) in enumerate(zip(old, new)) if expected not in (got, POISON))
    return old_faults.issuperset(new_faults) and old_faults.issuperset(differs)


def _is_plain(node: NodeRecord) -> bool:
    if node.opcode == INPUT:
        _, _, may_be_undef = node.detail
        return node.types[0].is_integer and not may_be_undef
    if node.opcode == "TokenFactor":
        return len(node.operands) == 1
    if node.opcode in ("EntryToken", OBSERVE, "CondCode", "ValueType"):
        return True
    if len(node.types) > 1 or not node.types[0].is_integer:
        return False
    if node.opcode == "setcc" and node.types[0].bits > 1:
        return False  # that depends on the target's booleans, as does a select
    op = OPCODES.get(node.opcode)
    makes_a_choice = node.opcode in ("freeze", "any_extend", "select")
    return node.opcode == "Constant" or bool(
        op and op.compute and not makes_a_choice and node.flags <= op.flags.keys()
    )


def _bits_that_matter(input: NodeRecord, nodes: list[NodeRecord]) -> int:
    """A narrow argument arrives in a wide register."""
    users = [node for node in nodes if (input.id, 0) in node.operands]
    is_cut = all(user.opcode == "truncate" and not user.flags for user in users)
    return int(max(user.types[0].bits for user in users) if is_cut else input.types[0].bits)


def _run(dag: Snapshot, inputs: dict[int, Column], count: int) -> tuple[Column, set[int]]:
    """The observed value for each input, and the inputs that have undefined behaviour."""
    (observer,) = (node for node in dag.nodes.values() if node.opcode == OBSERVE)
    columns, faults = dict(inputs), set()
    for node in dag.in_order([observer.operands[1][0]]):
        if node.operands:
            op, operands = OPCODES[node.opcode], [columns[id] for id, _ in node.operands]
            widths = (dag.nodes[node.operands[0][0]].types[0].bits, node.types[0].bits)
            column = columns[node.id] = []
            for index, row in enumerate(zip(*operands)):
                poisons = [operand is POISON for operand in row] if POISON in row else ()
                numbers = [operand or 0 for operand in row] if poisons else row
                outcome = apply(op, widths, numbers, poisons, node.flags)
                column.append(POISON if outcome.poison else outcome.bits)
                if outcome.poison and outcome.fault:
                    faults.add(index)
        elif node.opcode != INPUT:
            columns[node.id] = [node.detail] * count
    return columns[observer.operands[1][0]], faults
