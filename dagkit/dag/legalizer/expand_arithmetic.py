"""Integer arithmetic that a target lacks, spelled out in simpler operations. Each works at any width."""

from dagkit.dag.node import Node, Value
from dagkit.dag.rule import Replacement, rule
from dagkit.dag.selection_dag import SelectionDAG
from dagkit.dag.types import i1, i64, integer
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
    limit = sign_of(a) ^ mask(a.type.bits - 1) if is_signed else dag.constant(-1, a.type)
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
    """Multiply in a type twice as wide or, failing that, long-hand in 32-bit digits.
    In LLVM: TargetLowering::forceExpandWideMUL."""
    bits = node.type.bits
    wide = integer(2 * bits) if bits <= 32 else i64
    a, b = (dag.resize(each, wide, "zero_extend") for each in node.operands)
    if bits <= 32:
        return dag.resize((a * b) >> bits, node.type)
    if bits < 64:
        at_the_top = a << (64 - bits)
        return dag.resize(at_the_top.apply("mulhu", b), node.type)
    a_high, a_low = a >> 32, a & mask(32)
    b_high, b_low = b >> 32, b & mask(32)
    first = a_high * b_low + ((a_low * b_low) >> 32)
    second = a_low * b_high + (first & mask(32))
    return a_high * b_high + (first >> 32) + (second >> 32)


@rule("urem", "srem")
def expand_remainder(dag: SelectionDAG, node: Node) -> Replacement:
    """a % b  ->  a - a / b * b.  In LLVM: TargetLowering::expandREM."""
    a, b = node.operands
    quotient = a.apply(node.opcode.replace("rem", "div"), b)
    return a - quotient * b


@rule("sdiv")
def expand_signed_division(dag: SelectionDAG, node: Node) -> Replacement:
    """Divide the sizes, then put the sign back.  In LLVM: AMDGPUTargetLowering::LowerSDIVREM."""
    a, b = node.operands
    sign = sign_of(a ^ b)
    size = a.apply("abs").apply("udiv", b.apply("abs"))
    return (size ^ sign) - sign


@rule(*(name for name, op in OPCODES.items() if op.expansion))
def expand_as_recorded(dag: SelectionDAG, node: Node) -> Replacement:
    """An opcode that the target lacks  ->  the simpler nodes that its record gives.
    In LLVM: SelectionDAGLegalize::ExpandNode."""
    expansion = OPCODES[node.opcode].expansion
    return expansion(*node.operands) if expansion else None
