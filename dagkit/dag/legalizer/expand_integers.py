"""Integer operations that a target lacks, spelled out in simpler ones. `ctpop` needs whole bytes."""

from dagkit.dag.rule import Node, Replacement, SelectionDAG, Value, rule
from dagkit.dag.types import i1, i64, integer
from dagkit.ir.layout import next_power_of_two
from dagkit.ops import OPCODES, mask


def sign_of(value: Value) -> Value:
    """All ones if the value is negative, and otherwise zero."""
    return value.apply("sra", value.type.bits - 1)


@rule("smin", "smax", "umin", "umax")
def expand_min_max(dag: SelectionDAG, node: Node) -> Replacement:
    """min(a, b)  ->  a < b ? a : b.  In LLVM: TargetLowering::expandIntMINMAX."""
    a, b = node.operands
    code = {"smin": "setlt", "smax": "setgt", "umin": "setult", "umax": "setugt"}[node.opcode]
    return dag.select(dag.setcc(a, code, b), a, b)


@rule("abs")
def expand_abs(dag: SelectionDAG, node: Node) -> Replacement:
    """abs(x)  ->  (x ^ sign) - sign, where sign is all ones for a negative x.  In LLVM: expandABS."""
    sign = sign_of(node.operands[0])
    return (node.operands[0] ^ sign) - sign


@rule("scmp", "ucmp")
def expand_three_way_compare(dag: SelectionDAG, node: Node) -> Replacement:
    """cmp(a, b)  ->  (a > b) - (a < b).  In LLVM: TargetLowering::expandCMP."""
    a, b = node.operands
    code = "setlt" if node.opcode == "scmp" else "setult"
    above = dag.resize(dag.setcc(b, code, a), node.type, "zero_extend")
    below = dag.resize(dag.setcc(a, code, b), node.type, "zero_extend")
    return above - below


@rule("uaddo", "usubo", "saddo", "ssubo")
def expand_add_with_overflow(dag: SelectionDAG, node: Node) -> Replacement:
    """A sum overflowed if it moved the wrong way from its first operand.
    In LLVM: TargetLowering::expandUADDSUBO and expandSADDSUBO."""
    a, b = node.operands
    adds = "add" in node.opcode
    result = a + b if adds else a - b
    if node.opcode.startswith("u"):
        return result, dag.setcc(result, "setult" if adds else "setugt", a)
    went_down = dag.setcc(result, "setlt", a)
    should_go_down = dag.setcc(b, "setlt" if adds else "setgt", 0)
    return result, went_down ^ should_go_down


@rule("umulo", "smulo")
def expand_multiply_with_overflow(dag: SelectionDAG, node: Node) -> Replacement:
    """A product overflowed if its high half is more than an extension of its low half.
    In LLVM: TargetLowering::expandMULO."""
    a, b = node.operands
    if node.opcode == "umulo":
        return a * b, dag.setcc(a.apply("mulhu", b), "setne", 0)
    return a * b, dag.setcc(a.apply("mulhs", b), "setne", sign_of(a * b))


@rule("uaddsat", "usubsat", "saddsat", "ssubsat")
def expand_saturating(dag: SelectionDAG, node: Node) -> Replacement:
    """On overflow, take the limit that was passed.  In LLVM: TargetLowering::expandAddSubSat."""
    opcode = node.opcode.replace("sat", "o")
    result, overflowed = dag.node(opcode, (node.type, i1), *node.operands).node.results
    if opcode.startswith("u"):
        limit = dag.constant(-1 if opcode == "uaddo" else 0, node.type)
    else:
        lowest = 1 << (node.type.bits - 1)
        limit = sign_of(result) ^ lowest  # a result that overflowed has the wrong sign
    return dag.select(overflowed, limit, result)


@rule("ushlsat", "sshlsat")
def expand_saturating_shift(dag: SelectionDAG, node: Node) -> Replacement:
    """If shifting back does not restore the value, take the limit.  In LLVM: TargetLowering::expandShlSat."""
    a, amount = node.operands
    is_signed = node.opcode == "sshlsat"
    limit = (sign_of(a) ^ mask(a.type.bits - 1)) if is_signed else dag.constant(-1, a.type)
    restored = (a << amount).apply("sra" if is_signed else "srl", amount)
    return dag.select(dag.setcc(restored, "seteq", a), a << amount, limit)


@rule("mulhs")
def expand_signed_high_product(dag: SelectionDAG, node: Node) -> Replacement:
    """Take the unsigned high half, and correct it for each negative operand.
    In LLVM: TargetLowering::forceExpandWideMUL."""
    a, b = node.operands
    return a.apply("mulhu", b) - (sign_of(a) & b) - (sign_of(b) & a)


@rule("mulhu")
def expand_unsigned_high_product(dag: SelectionDAG, node: Node) -> Replacement:
    """Multiply in a type twice as wide or, failing that, long-hand in digits of half the width.
    In LLVM: TargetLowering::forceExpandWideMUL."""
    bits = node.type.bits
    a, b = node.operands
    if bits not in (32, 64) or (bits == 32 and dag.target.is_type_legal(i64)):
        wide = integer(min(2 * bits, 64))
        a, b = dag.resize(a, wide, "zero_extend"), dag.resize(b, wide, "zero_extend")
        high = ((a * b) >> bits) if bits <= 32 else (a << (64 - bits)).apply("mulhu", b)
        return dag.resize(high, node.type)
    half = bits // 2
    a_high, a_low = a >> half, a & mask(half)
    b_high, b_low = b >> half, b & mask(half)
    first = a_high * b_low + ((a_low * b_low) >> half)
    second = a_low * b_high + (first & mask(half))
    return a_high * b_high + (first >> half) + (second >> half)


@rule("urem", "srem")
def expand_remainder(dag: SelectionDAG, node: Node) -> Replacement:
    """a % b  ->  a - a / b * b.  In LLVM: TargetLowering::expandREM."""
    a, b = node.operands
    quotient = a.apply(node.opcode.replace("rem", "div"), b)
    return a - quotient * b


@rule("sdiv")
def expand_signed_division(dag: SelectionDAG, node: Node) -> Replacement:
    """Divide the magnitudes, then put the sign back.  In LLVM: AMDGPUTargetLowering::LowerSDIVREM."""
    a, b = node.operands
    sign = sign_of(a ^ b)
    magnitude = a.apply("abs").apply("udiv", b.apply("abs"))
    return (magnitude ^ sign) - sign


@rule(*(name for name, op in OPCODES.items() if op.expansion))
def expand_as_recorded(dag: SelectionDAG, node: Node) -> Replacement:
    """An opcode that the target lacks  ->  the simpler nodes that its record gives.
    In LLVM: SelectionDAGLegalize::ExpandNode."""
    expansion = OPCODES[node.opcode].expansion
    return expansion(*node.operands) if expansion else None


@rule("sign_extend_inreg")
def expand_sign_extend_inreg(dag: SelectionDAG, node: Node) -> Replacement:
    """Shift the narrow part to the top, and back down with its sign.
    In LLVM: SelectionDAGLegalize::ExpandNode."""
    value, narrow = node.operands
    spare: int = node.type.bits - narrow.detail.bits
    return (value << spare).apply("sra", spare)


@rule("fshl", "fshr")
def expand_funnel_shift(dag: SelectionDAG, node: Node) -> Replacement:
    """Two shifts and an `or`. One shift is split in two, so that no amount reaches the width.
    In LLVM: TargetLowering::expandFunnelShift."""
    high, low, amount = node.operands
    bits = node.type.bits
    if bits == 1:
        return high if node.opcode == "fshl" else low
    is_power_of_two = bits.bit_count() == 1
    amount = (amount & (bits - 1)) if is_power_of_two else amount.apply("urem", bits)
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
