"""How a target describes its own nodes: in a table of opcodes, what they compute, and what they mean."""

from collections.abc import Iterable

from dagkit.dag.semantics import Machine, Operation, Semantics

Row = tuple[Iterable[str], Semantics, str]


def tables(*rows: Row) -> tuple[dict[str, str], dict[str, Semantics]]:
    """A target's `meanings` and `semantics`."""
    meanings = {opcode: meaning for opcodes, _, meaning in rows for opcode in opcodes}
    return meanings, {opcode: semantics for opcodes, semantics, _ in rows for opcode in opcodes}


def leave(machine: Machine, node: Operation) -> list[int]:
    machine.leave()
    return []


def nothing(machine: Machine, node: Operation) -> list[int]:
    return []
