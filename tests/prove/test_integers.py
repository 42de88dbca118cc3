"""A formula on integers must allow whatever it allows on bit-vectors."""

import operator
import random

import pytest
import z3

from dagkit.prove.integers import is_impossible

WORK = 200_000
BY_ANYTHING = [operator.add, operator.sub, operator.mul, operator.and_, operator.or_, operator.xor]
BY_A_CONSTANT = [z3.UDiv, z3.URem, z3.SRem, operator.truediv, z3.LShR, operator.rshift, operator.lshift]


def expression(draw, x, depth):
    if not depth:
        return x
    a, b = expression(draw, x, depth - 1), expression(draw, x, draw.randrange(depth))
    constant = z3.BitVecVal(draw.choice([draw.randrange(8), draw.randrange(256), 128, 255]), 8)
    extend, low = draw.choice([z3.SignExt, z3.ZeroExt]), draw.randrange(9)
    return draw.choice(
        [
            draw.choice(BY_ANYTHING)(a, b),
            draw.choice(BY_ANYTHING)(a, constant),
            draw.choice(BY_A_CONSTANT)(a, constant),
            draw.choice(BY_A_CONSTANT)(a, constant),
            z3.Extract(low + 7, low, extend(8, a) * draw.randrange(-300, 300)),
            z3.If(draw.choice([z3.ULT, operator.lt, operator.eq])(a, b), ~a, constant),
        ]
    )


@pytest.mark.parametrize("seed", range(4))
def test_what_an_input_gives_is_never_impossible(seed):
    draw, x = random.Random(seed), z3.BitVec("x", 8)
    for _ in range(60):
        term, number = expression(draw, x, 3), draw.choice([0, 127, 128, 255, draw.randrange(256)])
        result = z3.simplify(z3.substitute(term, (x, z3.BitVecVal(number, 8))))
        is_the_number = z3.And(z3.UGE(x, number), z3.ULE(x, number))
        assert not is_impossible(z3.And(is_the_number, term == result), WORK), (term, number)


def test_a_magic_number_is_told_from_its_neighbour():
    x = z3.BitVec("x", 32)

    def differs(magic):
        return z3.Extract(31, 0, z3.LShR(z3.ZeroExt(32, x) * magic, 35)) != z3.UDiv(x, 10)

    assert is_impossible(differs(0xCCCCCCCD), WORK)
    assert not is_impossible(differs(0xCCCCCCCE), WORK)
