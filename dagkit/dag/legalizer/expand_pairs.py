"""A 64-bit operation, on a target that holds such a value in a pair of 32-bit registers.
In LLVM: the ExpandIntRes functions of LegalizeIntegerTypes.cpp.

The result's halves are joined by a `build_pair`. When its user is expanded in its turn, it takes the halves
directly. Where i64 is no legal type, that goes on until no pair is left.
"""

from dagkit.dag.rule import Node, Replacement, Value, rule
from dagkit.dag.selection_dag import SelectionDAG, halves, pair
from dagkit.dag.target import TargetLowering
from dagkit.dag.types import f32, f64, i1, i32, i64
from dagkit.errors import Unsupported
from dagkit.ops import EXTENSIONS, from_float


def is_on_pairs(target: TargetLowering, node: Node) -> bool:
    """Whether the node makes a value that is held in a pair, or converts one to something else."""
    converts = node.opcode in ("truncate", "sint_to_fp", "uint_to_fp")
    type = node.operands[0].type if converts else node.type
    return type.bits == 64 and bool(target.patterns_for("build_pair", i64))


def must_split(target: TargetLowering, node: Node) -> bool:
    """Whether the node has an i64 that the target lacks, and no i33 to i63, which is promoted first."""
    types = [*node.types, *(operand.type for operand in node.operands)]
    widths = {type.bits for type in types if type.is_integer and type.bits > 32}
    return widths == {64} and not target.is_type_legal(i64)


@rule("extract_element")
def take_half(dag: SelectionDAG, node: Node) -> Replacement:
    """(low, high)[1]  ->  high.  In LLVM: ExpandOp_EXTRACT_ELEMENT."""
    whole, index = node.operands
    is_at_hand = whole.opcode in ("build_pair", "Constant", "undef")
    return halves(whole)[index.detail] if is_at_hand else None


@rule("and", "or", "xor", "freeze")
def expand_logic(dag: SelectionDAG, node: Node) -> Replacement:
    """a & b  ->  (a.low & b.low, a.high & b.high).  In LLVM: ExpandIntRes_Logical."""
    lows, highs = zip(*map(halves, node.operands))
    return pair(dag.node(node.opcode, i32, *lows), dag.node(node.opcode, i32, *highs))


@rule("select")
def expand_select(dag: SelectionDAG, node: Node) -> Replacement:
    """Each half gets a `select` of its own.  In LLVM: SplitRes_Select."""
    condition, *arms = node.operands
    (a_low, a_high), (b_low, b_high) = map(halves, arms)
    chosen = pair(dag.select(condition, a_low, b_low), dag.select(condition, a_high, b_high))
    return dag.bitcast(chosen, node.type)


@rule("setcc")
def expand_compare(dag: SelectionDAG, node: Node) -> Replacement:
    """The high halves decide, unless they are equal. The low ones have no sign.
    In LLVM: IntegerExpandSetCCOperands."""
    a, b, condition = node.operands
    (a_low, a_high), (b_low, b_high) = halves(a), halves(b)
    code = condition.detail
    if code in ("seteq", "setne"):
        return dag.setcc((a_low ^ b_low) | (a_high ^ b_high), code, 0, node.type)
    by_low = dag.setcc(a_low, f"setu{code[-2:]}", b_low, node.type)
    by_high = dag.setcc(a_high, code, b_high, node.type)
    return dag.select(dag.setcc(a_high, "seteq", b_high), by_low, by_high)


@rule("add", "sub")
def expand_add(dag: SelectionDAG, node: Node) -> Replacement:
    """The low halves are added, and their carry goes into the sum of the high halves.
    In LLVM: ExpandIntRes_ADDSUB."""
    (a_low, a_high), (b_low, b_high) = map(halves, node.operands)
    low, carry = dag.node(f"u{node.opcode}o", (i32, i1), a_low, b_low).node.results
    high = a_high.apply(node.opcode, b_high)
    return pair(low, high.apply(node.opcode, dag.node("zero_extend", i32, carry)))


@rule("mul")
def expand_multiply(dag: SelectionDAG, node: Node) -> Replacement:
    """Long multiplication in two 32-bit digits.  In LLVM: ExpandIntRes_MUL."""
    (a_low, a_high), (b_low, b_high) = map(halves, node.operands)
    low = a_low * b_low
    carry = a_low.apply("mulhu", b_low)
    return pair(low, carry + a_low * b_high + a_high * b_low)


@rule("shl", "srl", "sra")
def expand_long_shift(dag: SelectionDAG, node: Node) -> Replacement:
    """x >> 40  ->  (x.high >> 8, 0): a shift by 32 or more needs only one half.
    In LLVM: ExpandShiftByConstant."""
    amount = node.operands[1].constant
    if amount is None or not 32 <= amount < 64 or node.type != i64:
        return None
    low, high = halves(node.operands[0])
    zero = dag.constant(0, i32)
    if node.opcode == "shl":
        return pair(zero, low << (amount - 32))
    shifted = high.apply(node.opcode, amount - 32)
    return pair(shifted, high.apply("sra", 31) if node.opcode == "sra" else zero)


@rule("shl", "srl", "sra")
def expand_shift(dag: SelectionDAG, node: Node) -> Replacement:
    """Shift by the amount's low five bits, and then by a whole half if its sixth is set.
    In LLVM: TargetLowering::expandShiftParts."""
    low, high = halves(node.operands[0])
    amount = dag.resize(node.operands[1], i32, "zero_extend")
    is_long = dag.setcc(amount & 32, "setne", 0)
    zero = dag.constant(0, i32)
    if node.opcode == "shl":
        low, high = low << (amount & 31), high.apply("fshl", low, amount)
        return pair(dag.select(is_long, zero, low), dag.select(is_long, low, high))
    fill = high.apply("sra", 31) if node.opcode == "sra" else zero
    low, high = high.apply("fshr", low, amount), high.apply(node.opcode, amount & 31)
    return pair(dag.select(is_long, high, low), dag.select(is_long, fill, high))


@rule("udiv")
def refuse_long_division(dag: SelectionDAG, node: Node) -> Replacement:
    feature = f"division of more than 32 bits on {dag.target.name}, which takes a library call (__udivdi3)"
    raise Unsupported(feature, dag.position(node))


@rule("load")
def lower_extending_load(dag: SelectionDAG, node: Node) -> Replacement:
    """A load extends to 32 bits at most, so one to 64 takes a second step.  In LLVM: LegalizeLoadOps."""
    if node.type != i64 or node.detail.type.bits > 32:
        return None
    value, chain = dag.load(i32, node.operands[0], node.operands[1], node.detail)
    return dag.resize(value, i64, node.detail.extension), chain


@rule("store")
def lower_truncating_store(dag: SelectionDAG, node: Node) -> Replacement:
    """A store of at most 32 bits of a pair needs only its low half.  In LLVM: ExpandIntOp_STORE."""
    chain, value, address = node.operands
    if value.type != i64 or node.detail.type.bits > 32:
        return None
    return dag.store(chain, halves(value)[0], address, node.detail)


@rule(*EXTENSIONS)
def expand_extension(dag: SelectionDAG, node: Node) -> Replacement:
    """The high half is zero, or copies of the sign.  In LLVM: ExpandIntRes_ZERO_EXTEND, and its like."""
    low = dag.resize(node.operands[0], i32, node.opcode)
    return pair(low, low.apply("sra", 31) if node.opcode == "sign_extend" else dag.constant(0, i32))


@rule("truncate")
def expand_truncate(dag: SelectionDAG, node: Node) -> Replacement:
    """trunc x  ->  x.low.  In LLVM: ExpandIntOp_TRUNCATE."""
    low, _ = halves(node.operands[0])
    return dag.resize(low, node.type)


@rule("ctpop", "ctlz", "cttz")
def expand_count(dag: SelectionDAG, node: Node) -> Replacement:
    """Bits are counted in each half. A run of zeros goes on into the second only if it fills the first.
    In LLVM: ExpandIntRes_CTPOP, ExpandIntRes_CTLZ and ExpandIntRes_CTTZ."""
    low, high = halves(node.operands[0])
    first, second = (high, low) if node.opcode == "ctlz" else (low, high)
    count, more = first.apply(node.opcode), second.apply(node.opcode)
    zero = dag.constant(0, i32)
    if node.opcode != "ctpop":
        more = dag.select(dag.setcc(first, "seteq", 0), more, zero)
    return pair(count + more, zero)


@rule("bswap", "bitreverse")
def expand_reverse(dag: SelectionDAG, node: Node) -> Replacement:
    """Each half is reversed, and they change places.  In LLVM: ExpandIntRes_BSWAP."""
    low, high = halves(node.operands[0])
    return pair(high.apply(node.opcode), low.apply(node.opcode))


@rule("sint_to_fp", "uint_to_fp")
def expand_pair_to_float(dag: SelectionDAG, node: Node) -> Replacement:
    """x  ->  x.high * 2^32 + x.low, in doubles.  In LLVM: AMDGPUTargetLowering::LowerINT_TO_FP64.

    A float must be rounded only once. So the low bits that a double might lose first become one sticky bit.
    """
    low, high = halves(node.operands[0])
    if node.type == f32:
        bias = (1 << 20) if node.opcode == "sint_to_fp" else 0
        is_long = dag.setcc(high + bias, "setuge", 1 << 21)  # longer than a double's 53 bits
        sticky = (low & 0x7FF) + 0x7FF  # bit 11 is set if any bit below it was
        low = dag.select(is_long, (low | sticky) & ~0x7FF, low)
    upper = _times(dag.node(node.opcode, f64, high), 2.0**32)
    total = upper.apply("fadd", dag.node("uint_to_fp", f64, low))
    return total if node.type == f64 else dag.node("fp_round", f32, total)


@rule("fp_to_sint", "fp_to_uint")
def expand_float_to_pair(dag: SelectionDAG, node: Node) -> Replacement:
    """The high half is how often 2^32 goes into the magnitude, and the low half is what is left.
    In LLVM: AMDGPUTargetLowering::LowerFP_TO_INT64."""
    x = node.operands[0]
    if x.type != f64:
        x = dag.node("fp_extend", f64, x)
    magnitude = x.apply("fabs") if node.opcode == "fp_to_sint" else x
    high = dag.node("fp_to_uint", i32, _times(magnitude, 2.0**-32))
    upper = _times(dag.node("uint_to_fp", f64, high), 2.0**32)
    rest = magnitude.apply("fsub", upper)
    whole = pair(dag.node("fp_to_uint", i32, rest), high)
    return whole if magnitude is x else dag.select(dag.setcc(x, "setolt", 0), -whole, whole)


def _times(double: Value, factor: float) -> Value:
    return double.apply("fmul", from_float(factor, 64))
