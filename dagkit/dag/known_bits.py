"""What is certain of an integer's bits whatever the inputs, as long as it is not poison.

A *transfer function* says what is known of a node's result, from what is known of its operands. It may
always claim less than is true, and never more.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from dagkit.dag.node import Node, Value, require
from dagkit.errors import Error
from dagkit.ops import SHIFTS, compute, mask, signed

MAX_DEPTH = 6  # how many operands deep the analysis goes.  In LLVM: SelectionDAG::MaxRecursionDepth

Masks = tuple[int, int]  # the bits that are known to be zero, and those known to be one
Transfer = Callable[[Any, Node], Masks | None]  # takes the DAG and a node, as a rule does
TRANSFERS: dict[str, Transfer] = {}


class KnownBits(NamedTuple):
    """Each of so many bits is known to be `zero`, known to be `one`, or unknown.  In LLVM: KnownBits."""

    zero: int
    one: int
    bits: int

    def __repr__(self) -> str:
        return "".join(self._digit(1 << position) for position in reversed(range(self.bits)))

    def _digit(self, bit: int) -> str:
        if self.zero & bit:
            return "0"
        return "1" if self.one & bit else "?"

    @property
    def smallest(self) -> int:
        return self.one

    @property
    def largest(self) -> int:
        return mask(self.bits) & ~self.zero

    @property
    def unknown(self) -> int:
        return self.largest & ~self.one

    @property
    def trailing_zeros(self) -> int:
        """How many of the lowest bits are known to be zero."""
        lowest_run = self.zero & ~(self.zero + 1)
        return lowest_run.bit_length()

    def allows(self, number: int) -> bool:
        return (number & ~self.unknown) == self.one


class Analysis:
    """The questions that a DAG answers about its values. `extra` transfer functions go before dagkit's."""

    boolean_contents = "zero_or_one"  # a DAG has its target's

    def __init__(self, extra: Mapping[str, Transfer], called: set[Any]) -> None:
        self._extra, self._called = extra, called
        self._depth = 0
        self.reader = ""  # as in Graph

    def known_bits(self, value: Value) -> KnownBits:
        """In LLVM: SelectionDAG::computeKnownBits."""
        require("known_bits", Value, value)
        zero = one = 0
        if value.constant is not None:
            zero, one = ~value.constant, value.constant
        elif self._depth < MAX_DEPTH and value.type.is_integer and value.index == 0:
            self._depth += 1
            try:
                zero, one = self._transfer(value.node) or (0, 0)
            finally:
                self._depth -= 1
        return KnownBits(zero & value.type.ones, one & value.type.ones, value.type.bits)

    def _transfer(self, node: Node) -> Masks | None:
        if extra := self._extra.get(node.opcode):
            self._called.add(extra)
            asker = self.reader
            self.reader = f"the transfer function {getattr(extra, '__name__', 'for ' + node.opcode)}"
            try:
                answer = extra(self, node)
            finally:
                self.reader = asker
            if answer is not None:
                masks = _checked(answer, node)
                self.note_answer(node, masks)
                return masks
        return TRANSFERS[node.opcode](self, node) if node.opcode in TRANSFERS else None

    def note_answer(self, node: Node, masks: Masks) -> None:
        """A DAG keeps what the `extra` functions say, so that `check` can prove it."""

    def sign_bits(self, value: Value, depth: int = 0) -> int:
        """How many top bits are equal, the sign bit included.  In LLVM: SelectionDAG::ComputeNumSignBits."""
        known = self.known_bits(value)
        leading_zeros = known.bits - known.largest.bit_length()
        leading_ones = known.bits - (mask(known.bits) & ~known.one).bit_length()
        count = max(leading_zeros, leading_ones)
        if depth < MAX_DEPTH and value.index == 0:
            count = max(count, known.bits + 1 - self._signed_width(value, depth + 1))
        return max(count, 1)

    def _signed_width(self, value: Value, depth: int) -> int:
        """How many bits a signed number needs to hold the value, judging by the operation alone."""
        operands = value.operands

        def width(index: int) -> int:
            """The same of an operand. One of its sign bits is needed, and the others are not."""
            return operands[index].type.bits + 1 - self.sign_bits(operands[index], depth)

        match value.opcode:
            case "sign_extend" | "truncate" | "srem":
                return width(0)
            case "sign_extend_inreg":
                return min(width(0), int(operands[1].detail.bits))
            case "load" if value.detail.extension == "sign_extend":
                return int(value.detail.type.bits)
            case "and" | "or" | "xor" | "smin" | "smax" | "umin" | "umax" | "select":
                return max(width(-2), width(-1))
            case "add" | "sub" | "saddo" | "ssubo" | "saddsat" | "ssubsat":
                return max(width(0), width(1)) + 1
            case "abs" | "sdiv":
                return width(0) + 1
            case "mul" | "smulo":
                return width(0) + width(1)
            case "shl" | "sshlsat":
                return width(0) + self.known_bits(operands[1]).largest
            case "sra":
                return max(width(0) - self.known_bits(operands[1]).smallest, 1)
            case "scmp" | "ucmp":
                return 2
        return value.type.bits


def _checked(answer: Any, node: Node) -> Masks:
    blame = f"the transfer function for {node.opcode}, on {node},"
    if not isinstance(answer, tuple) or [type(part) for part in answer[:2]] != [int, int]:
        raise Error(f"{blame} returned {answer!r}, where it returns two masks, (zero, one), or None")
    zero, one = answer[:2]
    if both := zero & one & node.type.ones:
        raise Error(f"{blame} says that bit {both.bit_length() - 1} is both zero and one")
    return zero, one


def transfer(*opcodes: str) -> Callable[[Transfer], Transfer]:
    def register(function: Transfer) -> Transfer:
        TRANSFERS.update(dict.fromkeys(opcodes, function))
        return function

    return register


def _all_but(unknown: int, bits: int) -> Masks:
    """Everything is as in `bits`, except for the `unknown` ones."""
    return ~bits & ~unknown, bits & ~unknown


def _between(lowest: int, highest: int) -> Masks:
    """All the numbers of a range begin with the bits that its two ends begin with."""
    below_common_prefix = mask((lowest ^ highest).bit_length())
    return _all_but(below_common_prefix, lowest)


def _compute(node: Node, opcode: str, operands: list[int]) -> int:
    """An operation on numbers, at the node's widths. Poison may be taken as anything, and here it is 0."""
    return compute(opcode, operands, node.operands[0].type.bits, node.type.bits) or 0


def _extremes(operands: Iterable[KnownBits]) -> tuple[list[int], list[int]]:
    """The smallest number that each operand can be, and the largest."""
    listed = list(operands)
    return [operand.smallest for operand in listed], [operand.largest for operand in listed]


@transfer("xor")
def known_xor(dag: Analysis, node: Node) -> Masks:
    """A bit of the result is known where the bits of both operands are."""
    a, b = map(dag.known_bits, node.operands)
    zero = (a.zero & b.zero) | (a.one & b.one)
    one = (a.zero & b.one) | (a.one & b.zero)
    return zero, one


@transfer("and", "or", "truncate", "zero_extend", "sign_extend", "bswap", "bitreverse", "build_pair")
def known_bitwise(dag: Analysis, node: Node) -> Masks:
    """Here a one in an operand never clears a bit. So try the unknown bits all clear, and then all set."""
    smallest, largest = _extremes(map(dag.known_bits, node.operands))
    always = _compute(node, node.opcode, smallest)
    sometimes = _compute(node, node.opcode, largest)
    return ~sometimes, always


@transfer("shl", "srl", "sra", "fshl", "fshr", "rotl", "rotr", "extract_element")
def known_shift(dag: Analysis, node: Node) -> Masks | None:
    """As for `known_bitwise`, with every possible amount, keeping what holds for all.
    In LLVM: KnownBits::shl."""
    *operands, amount = map(dag.known_bits, node.operands)
    if amount.unknown and node.opcode not in SHIFTS:
        return None
    amounts = filter(amount.allows, range(node.type.bits)) if amount.unknown else [amount.one]
    smallest, largest = _extremes(operands)
    zero, one = node.type.ones, node.type.ones
    for distance in amounts:
        zero &= ~_compute(node, node.opcode, [*largest, distance])
        one &= _compute(node, node.opcode, [*smallest, distance])
        if zero == 0 and one == 0:
            break
    return zero, one & ~zero  # they overlap if every amount is too large, which gives poison


@transfer("any_extend", "sign_extend_inreg")
def known_low_part(dag: Analysis, node: Node) -> Masks:
    """The low bits stay as they are. Above them come copies of their sign, or anything."""
    x = dag.known_bits(node.operands[0])
    if node.opcode == "any_extend":
        return x.zero, x.one
    low = node.operands[1].detail
    return signed(x.zero & low.ones, low.bits), signed(x.one & low.ones, low.bits)


@transfer("setcc")
def known_boolean(dag: Analysis, node: Node) -> Masks | None:
    """A comparison gives 0 or 1, on a target whose booleans are like that."""
    return _between(0, 1) if dag.boolean_contents == "zero_or_one" else None


@transfer("load")
def known_load(dag: Analysis, node: Node) -> Masks | None:
    """A zero-extending load gives no more than it read."""
    return _between(0, node.detail.type.ones) if node.detail.extension == "zero_extend" else None


@transfer("select")
def known_choice(dag: Analysis, node: Node) -> Masks:
    """The result is one of two values, so what is known of both is known.  In LLVM: intersectWith."""
    a, b = map(dag.known_bits, node.operands[-2:])
    return a.zero & b.zero, a.one & b.one


@transfer("add", "uaddo", "saddo", "sub", "usubo", "ssubo")
def known_sum(dag: Analysis, node: Node) -> Masks:
    """A carry is known if it is the same in the lowest and the highest sum.  In LLVM: computeForAddSub."""
    a, b = map(dag.known_bits, node.operands)
    if "add" in node.opcode:
        lowest, highest = a.smallest + b.smallest, a.largest + b.largest
    else:
        lowest, highest = a.smallest - b.largest, a.largest - b.smallest
    unknown_carries = lowest ^ highest
    return _all_but(a.unknown | b.unknown | unknown_carries, lowest)


@transfer("mul", "umulo", "smulo")
def known_product(dag: Analysis, node: Node) -> Masks:
    """Trailing zeros add up, and so do the operands' lengths.  In LLVM: KnownBits::mul."""
    a, b = map(dag.known_bits, node.operands)
    leading_zeros, _ = _between(0, a.largest * b.largest)
    trailing_zeros = mask(a.trailing_zeros + b.trailing_zeros)
    return leading_zeros | trailing_zeros, 0


_UNSIGNED = {"smin": "umin", "smax": "umax", "sdiv": "udiv", "srem": "urem", "mulhs": "mulhu", "abds": "abdu"}


@transfer("umin", "umax", "uaddsat", "mulhu", "ctpop", "udiv", "usubsat", "ctlz", "cttz", "urem", "abdu")
@transfer("ushlsat")
def known_range(dag: Analysis, node: Node) -> Masks:
    """The result lies between those for the operands' extremes."""
    opcode = _UNSIGNED.get(node.opcode, node.opcode)
    low, high = _extremes(map(dag.known_bits, node.operands))
    if opcode == "urem":  # at most the dividend, and less than the divisor
        return _between(0, min(high[0], max(high[1] - 1, 0)))
    if opcode == "abdu":
        return _between(0, max(high))
    if opcode == "ushlsat":
        return _between(low[0], node.type.ones)
    if opcode == "udiv":  # the divisor is never 0
        low[1] = max(low[1], 1)
    if opcode in ("udiv", "usubsat", "ctlz", "cttz"):  # these fall as their last operand rises
        low[-1], high[-1] = high[-1], low[-1]
    return _between(_compute(node, opcode, low), _compute(node, opcode, high))


@transfer(*_UNSIGNED, "abs", "saddsat", "sshlsat")
def known_signed(dag: Analysis, node: Node) -> Masks | None:
    """While no operand is negative, a signed operation is the unsigned one, or at least not negative."""
    sign = 1 << (node.type.bits - 1)
    operands = [dag.known_bits(operand) for operand in node.operands]
    non_negative = [(operand.zero & sign) != 0 for operand in operands]
    if node.opcode == "abs":
        x = operands[0]
        return (x.zero, x.one) if all(non_negative) else (mask(x.trailing_zeros), 0)
    if node.opcode == "smax" and any(non_negative):
        return _between(0, max(operand.largest & ~sign for operand in operands))
    if not all(non_negative):
        return None
    return known_range(dag, node) if node.opcode in _UNSIGNED else (sign, 0)
