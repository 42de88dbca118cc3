"""The opcodes' records: one is enough to add an opcode, and what they compute is right."""

import ctypes
import ctypes.util
import math
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import dagkit
from dagkit.ops import INSTRUCTIONS, INTRINSICS, OPCODES, compute, from_float, to_float
from dagkit.ops.record import CONSTANT_ROLES, ROLES

RECORD = """
define("mean", "The mean of two unsigned integers, rounded down.", BINARY, "llvm.mean",
       compute=lambda n, a, b: a + b >> 1, expansion=lambda a, b: (a & b) + ((a ^ b) >> 1))
"""
USE = """
import dagkit
text = "define i8 @f(i8 %x, i8 %y) { %r = call i8 @llvm.mean.i8(i8 %x, i8 %y)  ret i8 %r }"
for target in ("nvptx", "amdgpu"):
    result = dagkit.compile(text, target)
    print(*(result.run("f", [(200, 251)], stage=stage)[0] & 255 for stage in ("ir", "dag", "asm")))
    assert result.check(count=8).ok
folded = dagkit.compile(text.replace("i8 %x, i8 %y)  ret", "i8 200, i8 251)  ret"), "nvptx")
assert "fold_constants" in [step.rule for step in folded.steps] and "225" in folded.asm
try:
    dagkit.compile(text.replace("i8 %y", "i16 %y"), "nvptx")
except dagkit.Error as error:
    print(error.cause)
"""


def test_one_record_adds_an_opcode_at_every_stage(tmp_path):
    package = shutil.copytree(Path(dagkit.__file__).parent, tmp_path / "dagkit")
    with (package / "ops" / "integers.py").open("a") as file:
        file.write(RECORD)
    done = subprocess.run([sys.executable, "-c", USE], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.splitlines() == [
        "225 225 225",
        "225 225 225",
        "call of @llvm.mean.i8 does not fit its signature, int (int, int)",
    ], done.stderr


def test_every_record_has_a_sentence_and_known_roles():
    fixed = {"i1", "i8", "i32", "i64", "double", "ch", "glue", *CONSTANT_ROLES}
    for op in (*OPCODES.values(), *INSTRUCTIONS.values(), *INTRINSICS.values()):
        assert op.meaning.endswith(".")
        assert {role.removesuffix("...") for half in op.roles for role in half} <= {*ROLES, *fixed}


@pytest.mark.parametrize(
    "opcode", [name for name, op in OPCODES.items() if op.expansion and op.types == "int (int, int)"]
)
def test_a_recorded_expansion_runs_as_its_opcode_does(opcode):
    @dagkit.rule("xor")
    def use_it(dag, node):
        return node.operands[0].apply(opcode, node.operands[1]) if dag.phase == "combine" else None

    text = "define i32 @f(i32 %x, i32 %y) { %r = xor i32 %x, %y  ret i32 %r }"
    result = dagkit.compile(text, "nvptx", rules=[use_it])
    pairs = [(5, 9), (0xFFFFFFFF, 1), (0x80000001, 33), (7, 0x80000000)]
    assert "expand_as_recorded" in [step.rule for step in result.steps]
    assert [each % 2**32 for each in result.run("f", pairs)] == [compute(opcode, x, 32, 32) for x in pairs]


@pytest.mark.parametrize(
    ("bits", "name", "type"), [(32, "fmaf", ctypes.c_float), (64, "fma", ctypes.c_double)]
)
def test_fused_multiply_add_agrees_with_the_c_library(bits, name, type):
    reference = getattr(ctypes.CDLL(ctypes.util.find_library("m")), name)
    reference.restype, reference.argtypes = type, [type] * 3
    rng = random.Random(bits)
    edges = [
        0.0,
        -0.0,
        1.0,
        2.0,
        1e308,
        -1e308,
        3e38,
        5e-324,
        1e-45,
        math.inf,
        -math.inf,
        math.nan,
        1 + 2**-23,
    ]
    for _ in range(3000):
        a, b, c = (from_float(rng.choice([rng.choice(edges), rng.uniform(-4, 4)]), bits) for _ in range(3))
        if rng.random() < 0.3:  # the sum nearly cancels
            c = from_float(-to_float(a, bits) * to_float(b, bits), bits)
        expected = reference(*(to_float(each, bits) for each in (a, b, c)))
        assert repr(to_float(compute("fma", (a, b, c), bits, bits), bits)) == repr(expected), (a, b, c)


def test_a_long_integer_is_rounded_to_a_float_only_once():
    just_above_a_tie = 2**60 + 2**36 + 1
    assert to_float(compute("uint_to_fp", [just_above_a_tie], 64, 32), 32) == 2**60 + 2**37
    assert to_float(compute("uint_to_fp", [just_above_a_tie - 1], 64, 32), 32) == 2**60
