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
from dagkit.ops.shapes import Shape, fits
from dagkit.ops.signatures import integer_binary

ARCHITECTURE = Path(__file__).parents[2] / "docs" / "architecture.md"
USE = """
import dagkit
text = "define i8 @f(i8 %x, i8 %y) { %r = call i8 @llvm.avgfloors.i8(i8 %x, i8 %y)  ret i8 %r }"
for target in ("nvptx", "amdgpu"):
    result = dagkit.compile(text, target)
    print(*(result.run("f", [(200, 21)], stage=stage)[0] & 255 for stage in ("ir", "dag", "asm")))
    assert result.check(count=8).ok
constants = text.replace("i8 %x, i8 %y)  ret", "i8 200, i8 21)  ret")
folded = dagkit.compile(constants, "nvptx")
assert "fold_constants" in [step.rule for step in folded.steps]
assert "238" in folded.asm
try:
    dagkit.compile(text.replace("i8 %y", "i16 %y"), "nvptx")
except dagkit.Error as error:
    print(error.cause)
"""


def test_the_documented_record_adds_an_opcode_at_every_stage(tmp_path):
    assert "avgfloors" not in OPCODES
    section = ARCHITECTURE.read_text(encoding="utf-8").partition("## Adding an opcode")[2]
    record = section.split("```")[1].removeprefix("text")
    package = shutil.copytree(Path(dagkit.__file__).parent, tmp_path / "dagkit")
    with (package / "ops" / "integers.py").open("a") as file:
        file.write(record)
    done = subprocess.run([sys.executable, "-c", USE], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.splitlines() == [
        "238 238 238",
        "238 238 238",
        "call of @llvm.avgfloors.i8 does not fit its signature: "
        "it takes two integers of one type, and gives that type",
    ], done.stderr


def test_every_record_has_a_sentence():
    for op in (*OPCODES.values(), *INSTRUCTIONS.values(), *INTRINSICS.values()):
        assert op.meaning.endswith(".") and "\n" not in op.meaning


I8, I16, F32, V2I8 = Shape("i", 8), Shape("i", 16), Shape("f", 32), Shape("i", 8, 2, True)
CHAIN, GLUE = Shape("ch"), Shape("glue")


@pytest.mark.parametrize(
    ("opcode", "results", "operands", "expected"),
    [
        ("add", (V2I8,), (V2I8, V2I8), True),
        ("add", (I8,), (I8, I16), False),
        ("add", (F32,), (F32, F32), False),
        ("add", (I8,), (I8,), False),
        ("shl", (I8,), (I8, I16), True),
        ("bswap", (I8,), (I8,), False),
        ("zero_extend", (I16,), (I8,), True),
        ("zero_extend", (I16,), (V2I8,), False),
        ("truncate", (I16,), (I8,), False),
        ("bitcast", (I16,), (V2I8,), True),
        ("load", (F32, CHAIN), (CHAIN, I16), True),
        ("load", (F32,), (CHAIN, CHAIN, I16), False),
        ("TokenFactor", (CHAIN,), (CHAIN, CHAIN, CHAIN), True),
        ("TokenFactor", (CHAIN,), (), False),
        ("CopyToReg", (CHAIN, GLUE), (CHAIN, I8, I8, GLUE), True),
        ("CopyToReg", (CHAIN,), (CHAIN, I8, GLUE), False),
    ],
)
def test_a_signature_accepts_only_its_types(opcode, results, operands, expected):
    assert fits(OPCODES[opcode].signature, results, operands) == expected


@pytest.mark.parametrize(
    "opcode", [name for name, op in OPCODES.items() if op.expansion and op.signature is integer_binary]
)
def test_a_recorded_expansion_runs_as_its_opcode_does(opcode):
    @dagkit.rule("xor")
    def use_it(dag, node):
        return node.operands[0].apply(opcode, node.operands[1]) if dag.phase == "combine" else None

    text = "define i32 @f(i32 %x, i32 %y) { %r = xor i32 %x, %y  ret i32 %r }"
    result = dagkit.compile(text, "nvptx", rules=[use_it])
    pairs = [(5, 9), (0xFFFFFFFF, 1), (0x80000001, 33), (7, 0x80000000)]
    expected = [compute(opcode, pair, 32, 32) for pair in pairs]
    assert "expand_as_recorded" in [step.rule for step in result.steps]
    assert [value % 2**32 for value in result.run("f", pairs)] == expected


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
        expected = reference(*(to_float(operand, bits) for operand in (a, b, c)))
        assert repr(to_float(compute("fma", (a, b, c), bits, bits), bits)) == repr(expected), (a, b, c)


def test_a_long_integer_is_rounded_to_a_float_only_once():
    just_above_a_tie = 2**60 + 2**36 + 1
    assert to_float(compute("uint_to_fp", [just_above_a_tie], 64, 32), 32) == 2**60 + 2**37
    assert to_float(compute("uint_to_fp", [just_above_a_tie - 1], 64, 32), 32) == 2**60
