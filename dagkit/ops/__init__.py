"""One record for each opcode and each intrinsic: its types, its sentence, its LLVM name, what it computes.

`record.py` says what a record holds, and `bits.py` what a definition may use. The records are in
`integers.py`, `floats.py` and `structure.py`. The IR's reader and verifier, the DAG's builder and verifier,
constant folding, the interpreter, the evaluator and the prover all read them.
"""

# ruff: noqa: F401
from collections.abc import Sequence

from dagkit.ops import integers
from dagkit.ops.bits import integer_range, mask, signed
from dagkit.ops.floats import EXPONENT, clamp, compare, condition_code, float_classes, from_float, to_float
from dagkit.ops.record import ASKED, INSTRUCTIONS, INTRINSICS, OPCODES, Op
from dagkit.ops.structure import MATERIALIZED, REDUCTIONS

MEANINGS = {name: op.meaning for name, op in OPCODES.items()}
COMMUTATIVE = tuple(name for name, op in OPCODES.items() if op.commutes)
SHIFTS = frozenset(name for name, op in OPCODES.items() if "amount" in op.types)
EXTENSIONS = ("zero_extend", "sign_extend", "any_extend")
# Leaves that become an instruction's operands, and never an instruction.
PASSIVE = frozenset(
    {"Register", "BasicBlock", "CondCode", "ValueType", *(f"Target{x}" for x in MATERIALIZED)}
)
# Nodes that stay as they are through instruction selection.
STRUCTURAL = PASSIVE | {"EntryToken", "TokenFactor", "CopyFromReg", "CopyToReg"}


def compute(opcode: str, operands: Sequence[int], bits: int, result_bits: int) -> int | None:
    """Apply an opcode to operands that are `bits` wide. None means that no result is defined."""
    return OPCODES[opcode].evaluate(operands, bits, result_bits)


def compute_with_overflow(opcode: str, a: int, b: int, bits: int) -> tuple[int, int]:
    """The two results of an opcode such as `uaddo`: the wrapped value, and whether it wrapped."""
    op = OPCODES[opcode]
    assert op.compute and op.overflow
    return op.compute(bits, a, b) & mask(bits), int(op.overflow(bits, a, b))
