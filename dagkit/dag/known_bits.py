"""Which bits of a value are certain to be zero.  In LLVM: SelectionDAG::computeKnownBits."""

from dagkit.dag.node import Value
from dagkit.ir.semantics import mask

MAX_DEPTH = 4


def known_zeros(value: Value, depth: int = 0) -> int:
    """A mask of the bits that are zero whatever the inputs. Where it cannot tell, it claims none."""
    ones, opcode, operands = value.type.ones, value.opcode, value.operands
    if value.constant is not None:
        return ones & ~value.constant
    if opcode == "setcc":
        return ones & ~1
    if opcode == "load" and value.detail.extension == "zero_extend":
        return ones & ~int(value.detail.type.ones)
    if depth == MAX_DEPTH:
        return 0

    def of(index: int) -> int:
        return known_zeros(operands[index], depth + 1)

    match opcode:
        case "and":
            return of(0) | of(1)
        case "or" | "xor":
            return (zeros := of(1)) and zeros & of(0)
        case "select":
            return of(1) & of(2)
        case "truncate":
            return of(0) & ones
        case "zero_extend":
            return of(0) | ones & ~operands[0].type.ones
        case "shl" if (amount := operands[1].constant) is not None and amount < value.type.bits:
            return (of(0) << amount | mask(amount)) & ones
        case "srl" if (amount := operands[1].constant) is not None:
            return of(0) >> amount | ones & ~(ones >> amount)
    return 0
