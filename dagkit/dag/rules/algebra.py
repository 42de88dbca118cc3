"""Integer algebra. All of it holds with wrap-around."""

from dagkit.dag.rule import Node, Replacement, SelectionDAG, Value, rule
from dagkit.ops import compute

_IDENTITY = dict.fromkeys(("add", "sub", "or", "xor", "shl", "srl", "sra"), 0)
_IDENTITY |= {"mul": 1, "udiv": 1, "and": -1}
_ABSORBING = {"mul": 0, "and": 0, "or": -1, "mulhu": 0}


def _log2(value: Value) -> int | None:
    """k, if the value is the constant 2^k."""
    constant = value.constant
    return constant.bit_length() - 1 if constant is not None and constant.bit_count() == 1 else None


def _nested_constants(node: Node) -> tuple[Value, int, int] | None:
    """x, c1 and c2, if the node is (x op c1) op c2."""
    inner, c2 = node.operands
    if c2.constant is None or inner.opcode != node.opcode or inner.operands[1].constant is None:
        return None
    x, c1 = inner.operands
    if not inner.has_one_use and x.opcode == node.opcode and x.operands[1].constant is not None:
        return None  # let the shared inner node fold first, so that its users need not all repeat that work
    return x, c1.detail, c2.detail


@rule(*_IDENTITY)
def drop_identity(dag: SelectionDAG, node: Node) -> Replacement:
    """x + 0  ->  x, x * 1  ->  x, and their like: the operation changes nothing.
    In LLVM: DAGCombiner::visitADDLike, and each other operation's visitor."""
    x, c = node.operands
    return x if c.constant == (_IDENTITY[node.opcode] & c.type.ones) else None


@rule(*_ABSORBING)
def absorb(dag: SelectionDAG, node: Node) -> Replacement:
    """x * 0  ->  0, and x | -1  ->  -1: the constant decides alone.
    In LLVM: DAGCombiner::visitMUL and visitOR."""
    c = node.operands[1]
    return c if c.constant == (_ABSORBING[node.opcode] & c.type.ones) else None


@rule("sub", "xor", "and", "or")
def same_operands(dag: SelectionDAG, node: Node) -> Replacement:
    """x - x  ->  0, and x & x  ->  x: both operands are the very same node.
    In LLVM: DAGCombiner::visitSUB."""
    a, b = node.operands
    if a is not b:
        return None
    return dag.constant(0, node.type) if node.opcode in ("sub", "xor") else a


@rule("sub")
def cancel_addition(dag: SelectionDAG, node: Node) -> Replacement:
    """(x + z) - z  ->  x: what was added is taken away again.  In LLVM: DAGCombiner::visitSUB."""
    total, z = node.operands
    if total.opcode != "add" or z not in total.operands:
        return None
    a, b = total.operands
    return a if b is z else b


@rule("add")
def cancel_subtraction(dag: SelectionDAG, node: Node) -> Replacement:
    """(x - z) + z  ->  x: what was taken away is added again.  In LLVM: DAGCombiner::visitADDLike."""
    for difference, z in (node.operands, node.operands[::-1]):
        if difference.opcode == "sub" and difference.operands[1] is z:
            return difference.operands[0]
    return None


@rule("sub")
def subtract_constant(dag: SelectionDAG, node: Node) -> Replacement:
    """x - c  ->  x + (-c), so that the rules for `add` serve both.  In LLVM: DAGCombiner::visitSUB."""
    x, c = node.operands
    return None if c.constant is None else x + -c.constant


@rule("add", "mul", "and", "or", "xor")
def reassociate_constants(dag: SelectionDAG, node: Node) -> Replacement:
    """(x + 1) + 2  ->  x + 3: two constants meet and fold.  In LLVM: DAGCombiner::reassociateOps."""
    if not (found := _nested_constants(node)):
        return None
    x, c1, c2 = found
    folded = compute(node.opcode, (c1, c2), node.type.bits, node.type.bits)
    assert folded is not None
    return x.apply(node.opcode, folded)


@rule("shl", "srl", "sra")
def merge_shifts(dag: SelectionDAG, node: Node) -> Replacement:
    """(x << 1) << 2  ->  x << 3: two shifts the same way are one.  In LLVM: DAGCombiner::visitSHL."""
    if not (found := _nested_constants(node)):
        return None
    x, c1, c2 = found
    if c1 + c2 >= node.type.bits and node.opcode != "sra":
        return dag.constant(0, node.type)
    return x.apply(node.opcode, min(c1 + c2, node.type.bits - 1))


@rule("and")
def drop_redundant_mask(dag: SelectionDAG, node: Node) -> Replacement:
    """x & mask  ->  x, when every bit that the mask clears is known to be zero.
    In LLVM: TargetLowering::SimplifyDemandedBits."""
    x, mask = node.operands
    if mask.constant is None:
        return None
    return x if (mask.constant | dag.known_bits(x).zero) == node.type.ones else None


@rule("mul")
def multiply_by_power_of_two(dag: SelectionDAG, node: Node) -> Replacement:
    """x * 2^k  ->  x << k: a shift is cheaper than a multiplication.  In LLVM: DAGCombiner::visitMUL."""
    x, c = node.operands
    k = _log2(c)
    return None if k is None else x << k


@rule("udiv", "urem")
def divide_by_power_of_two(dag: SelectionDAG, node: Node) -> Replacement:
    """Unsigned x / 2^k  ->  x >> k, and x % 2^k  ->  x & (2^k - 1).  In LLVM: DAGCombiner::visitUDIVLike."""
    x, c = node.operands
    if (k := _log2(c)) is None:
        return None
    return (x >> k) if node.opcode == "udiv" else (x & (2**k - 1))


@rule("udiv", "urem")
def divide_by_constant(dag: SelectionDAG, node: Node) -> Replacement:
    """Unsigned x / c  ->  a multiplication by 1/c, scaled up to an integer and then shifted back down.
    In LLVM: TargetLowering::BuildUDIV."""
    x, divisor = node.operands
    c, bits = divisor.constant, node.type.bits
    if c is None or c < 3:
        return None
    if not dag.target.patterns_for("mulhu", node.type):
        return dag.decline(f"{dag.target.name} cannot take the high half of an {node.type} product")
    shift = (c - 1).bit_length()
    scale = 2 ** (bits + shift - 1)
    excess = -scale % c  # what rounding 1/c up adds
    if excess <= 2 ** (shift - 1):  # too little to reach the next quotient
        high = x.apply("mulhu", (scale + excess) // c)
    else:  # it takes one more bit, which does not fit: adding x stands for it
        partial = x.apply("mulhu", 2 * scale // c + 1)
        high = ((x - partial) >> 1) + partial
    quotient = high >> (shift - 1)
    return quotient if node.opcode == "udiv" else x - quotient * divisor
