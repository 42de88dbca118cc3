"""x86's own nodes: what each means, and what it computes.  In LLVM: X86ISD::NodeType."""

from collections.abc import Callable
from typing import Any, NamedTuple

from dagkit.dag.node import MemOperand
from dagkit.dag.target import Machine, Operation, Semantics
from dagkit.dag.types import i8
from dagkit.ops import compare, compute_with_overflow

MEANINGS = {
    "X86ISD::REP_MOVS": "Copies so many bytes from one address to another.",
    "X86ISD::CMP": "Subtracts two integers only to set the flags. Glue keeps it next to their reader.",
    "X86ISD::FCMP": "Compares two floats and sets the flags. Glue keeps it next to their reader.",
    "X86ISD::SETCC": "Gives 1 if the flags meet a condition, and otherwise 0.",
    "X86ISD::CMOV": "Gives its second operand if the flags meet a condition, and otherwise its first.",
    "X86ISD::BRCOND": "Jumps to a block if the flags meet a condition.",
}


class Flags(NamedTuple):
    zero: bool
    carry: bool
    parity: bool  # only read after a comparison of floats, where it means that one was a NaN
    sign: bool = False
    overflow: bool = False


CONDITIONS: dict[str, Callable[[Flags], bool]] = {
    "COND_E": lambda flags: flags.zero,
    "COND_NE": lambda flags: not flags.zero,
    "COND_B": lambda flags: flags.carry,
    "COND_AE": lambda flags: not flags.carry,
    "COND_BE": lambda flags: flags.carry or flags.zero,
    "COND_A": lambda flags: not (flags.carry or flags.zero),
    "COND_L": lambda flags: flags.sign != flags.overflow,
    "COND_GE": lambda flags: flags.sign == flags.overflow,
    "COND_LE": lambda flags: flags.zero or flags.sign != flags.overflow,
    "COND_G": lambda flags: not flags.zero and flags.sign == flags.overflow,
    "COND_P": lambda flags: flags.parity,
    "COND_NP": lambda flags: not flags.parity,
}


def _compare_integers(machine: Machine, node: Operation) -> list[Flags]:
    (a, b), bits = node.operands, node.operand_types[0].bits
    difference, overflow = compute_with_overflow("ssubo", a, b, bits)
    return [Flags(a == b, a < b, False, bool(difference >> bits - 1), bool(overflow))]


def _compare_floats(machine: Machine, node: Operation) -> list[Flags]:
    (a, b), bits = node.operands, node.operand_types[0].bits
    return [Flags(*(compare(code, a, b, bits, is_float=True) for code in ("setueq", "setult", "setuo")))]


def _holds(node: Operation) -> bool:
    """A reader of the flags has its condition and their glue as its last two operands."""
    *_, condition, flags = node.operands
    return CONDITIONS[condition](flags)


def _branch(machine: Machine, node: Operation) -> list[Any]:
    if _holds(node):
        machine.jump(node.operands[0])
    return []


def _copy_bytes(machine: Machine, node: Operation) -> list[Any]:
    source, count, destination = node.operands
    for at in range(count):
        machine.write(
            destination + at, MemOperand("store", i8), machine.read(source + at, MemOperand("load", i8))
        )
    return []


SEMANTICS: dict[str, Semantics] = {
    "X86ISD::REP_MOVS": _copy_bytes,
    "X86ISD::CMP": _compare_integers,
    "X86ISD::FCMP": _compare_floats,
    "X86ISD::SETCC": lambda machine, node: [int(_holds(node))],
    "X86ISD::CMOV": lambda machine, node: [node.operands[_holds(node)]],
    "X86ISD::BRCOND": _branch,
}
