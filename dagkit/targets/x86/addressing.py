"""Addressing modes. An instruction computes `base + index * scale + displacement` for nothing.
In LLVM: X86DAGToDAGISel::selectAddr.

An address is four machine operands: base, scale, index and displacement.
"""

from typing import Any

from dagkit.dag.node import Value
from dagkit.dag.patterns import Operand, folded
from dagkit.dag.types import ValueType, i8, i32, i64
from dagkit.ir.values import Function, GlobalValue
from dagkit.ops import signed
from dagkit.targets.cpu import STACK_ALIGNMENT
from dagkit.targets.x86.registers import NOREG

MAX_DISPLACEMENT = 1 << 24  # 32 bits must also hold the distance to a global or to a frame slot


def is_near(value: GlobalValue) -> bool:
    """Whether a global is sure to be linked in with this code. Others are found through a table, the GOT.

    A declaration's `dso_local` is a promise that holds only if the program is linked at a fixed address.
    """
    is_defined = value.blocks if isinstance(value, Function) else getattr(value, "initializer", None)
    promises = {"dso_local", "hidden", "protected"} if is_defined else {"hidden"}
    return value.is_local or not (promises.isdisjoint(value.keywords) or "extern_weak" in value.keywords)


def _is_named(value: Value) -> bool:
    """Whether this is an address at a known distance from rbp, rsp or rip."""
    if value.opcode == "GlobalAddress":
        module, name = value.node.dag.module, value.detail.name
        return is_near(module.variables.get(name) or module.functions[name])
    is_slot = value.opcode == "FrameIndex" and value.detail.align <= STACK_ALIGNMENT
    return is_slot or value.opcode == "ExternalSymbol"


def _displaced(value: Value) -> tuple[Value, int]:
    """x + 8  ->  (x, 8)"""
    if value.opcode == "add" and (bits := value.operands[1].constant) is not None:
        displacement = signed(bits, value.type.bits)
        if abs(displacement) < MAX_DISPLACEMENT or value.operands[0].opcode == "ExternalSymbol":
            return value.operands[0], displacement
    return value, 0


def _scaled(value: Value) -> tuple[Value, int]:
    """x << 2  ->  (x, 4)"""
    amount = value.operands[1].constant if value.opcode == "shl" else None
    return (value.operands[0], 1 << amount) if amount in (1, 2, 3) else (value, 1)


def select_address(value: Value) -> list[Value]:
    dag = value.node.dag
    base, displacement = _displaced(value)
    index, scale = dag.node("Register", value.type, detail=NOREG), 1
    has_index = base.opcode == "add"
    if has_index:
        terms = sorted(map(_displaced, base.operands), key=lambda x: (not _is_named(x[0]), _scaled(x[0])[1]))
        (base, first), (index, second) = terms
        (index, scale), displacement = _scaled(index), displacement + first + second
    if _is_named(base) and not (has_index and base.opcode == "GlobalAddress"):  # rip takes no index
        base = folded(base)
    return [base, folded(dag.constant(scale, i8)), index, folded(dag.constant(displacement, i32))]


def evaluate_address(base: int, scale: int, index: Any, displacement: int) -> int:
    return base + (0 if index == NOREG else int(index)) * scale + signed(displacement, 32)


def _select_lea(value: Value) -> list[Value] | None:
    """LEA is worth it for a named address, and for a sum that would take more than one instruction.

    ADD overwrites an operand, so it takes a copy as well if both are needed again.
    """
    base, scale, index, displacement = parts = select_address(value)
    does_more = index.opcode != "Register" and (scale.detail > 1 or displacement.detail != 0)
    saves_copy = not any(operand.has_one_use for operand in value.operands if operand.constant is None)
    return parts if base.opcode.startswith("Target") or does_more or (value.operands and saves_copy) else None


def _select_aligned_slot(value: Value) -> list[Value]:
    dag, align = value.node.dag, value.detail.align
    return [folded(operand) for operand in (value, dag.constant(align - 1, i64), dag.constant(-align, i64))]


def _select_stack_mask(align: Value) -> list[Value]:
    return [folded(align.node.dag.constant(-max(align.detail, STACK_ALIGNMENT), i64))]


def lea(type: ValueType) -> Operand:
    opcodes = ("add", "FrameIndex", "GlobalAddress", "ExternalSymbol")
    return Operand(type, _select_lea, evaluate_address, 4, opcodes)


ADDRESS = Operand(i64, select_address, evaluate_address, 4)
# A slot that needs more alignment than the stack has, with the two numbers that round its address up.
ALIGNED_SLOT = Operand(i64, _select_aligned_slot, lambda slot, bump, mask: slot, 3, ("FrameIndex",))
# An alignment, as the mask that rounds the stack pointer down to it.
STACK_MASK = Operand(i64, _select_stack_mask, lambda mask: -mask)
