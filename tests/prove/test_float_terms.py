"""The definitions of the float operations give the same on Python's numbers as on z3's terms."""

import math
import random
from itertools import product

import pytest
import z3

from dagkit.ops import OPCODES, apply, comparison, from_float, mask, to_float
from dagkit.prove.terms import of_bits, term

ON_FLOATS = [
    name
    for name, op in OPCODES.items()
    if op.compute and (op.signature.takes_floats or op.signature.gives_float)
]
EDGES = [0.0, 0.5, 1.0, 1.5, 0.1, 127.5, 128.0, 255.9, 256.0, 2.0**31, 2.0**63, 2.0**64, math.inf, math.nan]
CODES = ["seto", "setuo", *map("set{0[0]}{0[1]}".format, product("ou", ("eq", "ne", "lt", "le", "gt", "ge")))]


def floats(bits, rng):
    """Bit patterns of both signs: the edges, subnormals, the largest number, a signalling NaN, and others."""
    infinity = from_float(math.inf, bits)
    patterns = [from_float(number, bits) for number in EDGES]
    patterns += [1, mask(bits - 13), infinity - 1, infinity + 1]
    patterns += [from_float(rng.uniform(0, 300), bits) for _ in range(4)]
    return [sign << (bits - 1) | pattern for sign in (0, 1) for pattern in patterns]


def integers(bits, rng):
    """Among them those that lie on, and just above, the middle between two floats."""
    ties = [(1 << 24) + 1, (1 << 24) + 3, (1 << 53) + 1, (1 << 60) + (1 << 36) + 1]
    numbers = [0, 1, -1, 1 << (bits - 1), mask(bits - 1), *ties, *(rng.getrandbits(bits) for _ in range(4))]
    return [number & mask(bits) for number in numbers]


def widths_of(op):
    """Of the first operand and of the result."""
    signature = op.signature
    if op.name in ("fp_round", "fp_extend"):
        return [(64, 32) if op.name == "fp_round" else (32, 64)]
    if not signature.takes_floats:
        return list(product((8, 32, 64), (32, 64)))
    return [(32, 32), (64, 64)] if signature.gives_float else list(product((32, 64), (8, 32, 64)))


def assert_agreement(op, widths, count, details=()):
    """`count` operands are numbers, and the `details` follow them."""
    rng, (bits, result_bits) = random.Random(op.name), widths
    pool = integers(bits, rng) if op.name.endswith("int_to_fp") else floats(bits, rng)
    variables = [z3.BitVec(f"operand {index}", bits) for index in range(count)]
    symbolic = apply(op, widths, [*map(of_bits, variables), *details])
    rows = [[first, *rng.choices(pool, k=count - 1)] for first in pool]
    if count > 1:
        rows += [[number] * count for number in pool[::4]]
    for row in rows:
        values = [(variable, z3.BitVecVal(number, bits)) for variable, number in zip(variables, row)]

        def evaluated(formula, values=values):
            return z3.simplify(z3.substitute(formula, *values))

        expected = apply(op, widths, [*row, *details])
        assert evaluated(term(symbolic.poison).bits(1)).as_long() == expected.poison, (widths, row)
        if op.rounds and math.isnan(to_float(expected.bits, result_bits)):  # its payload is free
            is_nan = term(symbolic.bits).to_float(result_bits).is_nan()
            assert z3.is_true(evaluated(is_nan.is_true())), (widths, row)
        elif not expected.poison:
            assert evaluated(term(symbolic.bits).bits(result_bits)).as_long() == expected.bits, (widths, row)


@pytest.mark.parametrize("opcode", [name for name in ON_FLOATS if name != "is_fpclass"])
def test_an_operation(opcode):
    op = OPCODES[opcode]
    for widths in widths_of(op):
        assert_agreement(op, widths, op.operand_count)


@pytest.mark.parametrize("bits", [32, 64])
def test_comparisons_and_class_tests(bits):
    for code in CODES:
        assert_agreement(comparison(True), (bits, 1), 2, [code])
    for position in range(10):
        assert_agreement(OPCODES["is_fpclass"], (bits, 1), 1, [1 << position])
