"""Bit manipulation that a target lacks, spelled out in shifts and masks. Each works at any width."""

import functools

from dagkit.dag.node import Node, Value
from dagkit.dag.rule import Replacement, rule, rules_in
from dagkit.dag.selection_dag import SelectionDAG
from dagkit.dag.types import i64, integer
from dagkit.ir.layout import next_power_of_two

_EACH_BYTE = i64.ones // 0xFF  # 0x0101...01


@rule("sign_extend_inreg")
def expand_sign_extend_inreg(dag: SelectionDAG, node: Node) -> Replacement:
    """Shift the narrow part to the top, and back down with its sign.
    In LLVM: SelectionDAGLegalize::ExpandNode."""
    value, narrow = node.operands
    spare: int = node.type.bits - narrow.detail.bits
    return (value << spare).apply("sra", spare)


@rule("fshl", "fshr")
def expand_funnel_shift(dag: SelectionDAG, node: Node) -> Replacement:
    """Two shifts and an `or`. One is done in two goes, so that no amount reaches the width.
    In LLVM: TargetLowering::expandFunnelShift."""
    high, low, amount = node.operands
    bits = node.type.bits
    if bits == 1:
        return high if node.opcode == "fshl" else low
    amount = amount & bits - 1 if bits.bit_count() == 1 else amount.apply("urem", bits)
    rest = dag.constant(bits - 1, node.type) - amount
    return high << amount | low >> 1 >> rest if node.opcode == "fshl" else high << 1 << rest | low >> amount


@rule("ctpop")
def expand_population_count(dag: SelectionDAG, node: Node) -> Replacement:
    """Count the bits of each pair, each nibble and each byte at once, then add up the bytes.
    In LLVM: TargetLowering::expandCTPOP."""
    x = node.operands[0]
    x = x - (x >> 1 & 0x55 * _EACH_BYTE)
    x = (x & 0x33 * _EACH_BYTE) + (x >> 2 & 0x33 * _EACH_BYTE)
    x = x + (x >> 4) & 0x0F * _EACH_BYTE
    return x * _EACH_BYTE >> node.type.bits - 8


@rule("ctlz")
def expand_leading_zeros(dag: SelectionDAG, node: Node) -> Replacement:
    """Smear the highest set bit downwards, and count what is still clear.  In LLVM: expandCTLZ."""
    x = node.operands[0]
    for power in range((node.type.bits - 1).bit_length()):
        x |= x >> (1 << power)
    return (~x).apply("ctpop")


@rule("cttz")
def expand_trailing_zeros(dag: SelectionDAG, node: Node) -> Replacement:
    """cttz(x)  ->  ctpop(~x & (x - 1)).  In LLVM: TargetLowering::expandCTTZ."""
    x = node.operands[0]
    return (~x & x - 1).apply("ctpop")


@rule("bswap")
def expand_byte_swap(dag: SelectionDAG, node: Node) -> Replacement:
    """Move each byte to its mirror place.  In LLVM: TargetLowering::expandBSWAP."""
    x, top = node.operands[0], node.type.bits - 8
    return functools.reduce(
        Value.__or__, ((x >> start & 0xFF) << top - start for start in range(0, top + 1, 8))
    )


@rule("bitreverse")
def expand_bit_reverse(dag: SelectionDAG, node: Node) -> Replacement:
    """Swap neighbouring bits, then pairs, then nibbles, and so on.  In LLVM: expandBITREVERSE."""
    bits = next_power_of_two(node.type.bits)
    x = dag.resize(node.operands[0], integer(bits), "zero_extend")
    for width in (1 << power for power in range(bits.bit_length() - 1)):
        lower_halves = x.type.ones // ((1 << width) + 1)
        x = x >> width & lower_halves | (x & lower_halves) << width
    return dag.resize(x >> bits - node.type.bits, node.type)


RULES = rules_in(globals())
