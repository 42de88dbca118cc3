"""Bit manipulation that a target lacks, spelled out in shifts and masks. Each works at any width."""

from dagkit.dag.node import Node
from dagkit.dag.rule import Replacement, rule
from dagkit.dag.selection_dag import SelectionDAG
from dagkit.dag.types import integer
from dagkit.ir.layout import next_power_of_two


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
    is_power_of_two = bits.bit_count() == 1
    amount = amount & (bits - 1) if is_power_of_two else amount.apply("urem", bits)
    rest = (bits - 1) - amount
    if node.opcode == "fshl":
        return (high << amount) | ((low >> 1) >> rest)
    return ((high << 1) << rest) | (low >> amount)


@rule("ctpop")
def expand_population_count(dag: SelectionDAG, node: Node) -> Replacement:
    """Count the bits of each pair, each nibble and each byte at once, then add up the bytes.
    In LLVM: TargetLowering::expandCTPOP."""
    x = node.operands[0]
    pairs = x - ((x >> 1) & 0x5555555555555555)
    nibbles = (pairs & 0x3333333333333333) + ((pairs >> 2) & 0x3333333333333333)
    bytes = (nibbles + (nibbles >> 4)) & 0x0F0F0F0F0F0F0F0F
    sums = bytes * 0x0101010101010101  # the top byte is the sum of them all
    return sums >> (node.type.bits - 8)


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
    trailing = ~x & (x - 1)  # a one for each zero below the lowest set bit
    return trailing.apply("ctpop")


@rule("bswap")
def expand_byte_swap(dag: SelectionDAG, node: Node) -> Replacement:
    """Move each byte to its mirror place.  In LLVM: TargetLowering::expandBSWAP."""
    x = node.operands[0]
    top = node.type.bits - 8
    swapped = None
    for start in range(0, node.type.bits, 8):
        byte = (x >> start) & 0xFF
        moved = byte << (top - start)
        swapped = moved if swapped is None else swapped | moved
    return swapped


@rule("bitreverse")
def expand_bit_reverse(dag: SelectionDAG, node: Node) -> Replacement:
    """Swap neighbouring bits, then pairs, then nibbles, and so on.  In LLVM: expandBITREVERSE."""
    bits = next_power_of_two(node.type.bits)
    x = dag.resize(node.operands[0], integer(bits), "zero_extend")
    for power in range(bits.bit_length() - 1):
        width = 1 << power
        lower_halves = x.type.ones // ((1 << width) + 1)  # 0x55..., then 0x33..., then 0x0F...
        moved_down = (x >> width) & lower_halves
        moved_up = (x & lower_halves) << width
        x = moved_down | moved_up
    return dag.resize(x >> (bits - node.type.bits), node.type)
