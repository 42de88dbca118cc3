"""One record for each opcode and each intrinsic: its types, its sentence, its LLVM name, what it computes.

The records are in `integers.py`, `casts.py`, `floats.py` and `structure.py`: start there. `record.py` says
what a record holds, `shapes.py` and `signatures.py` which types it takes, `bits.py` and `ieee.py` what a
definition may use, and `meaning.py` how poison spreads.

The IR's reader and verifier, the DAG's builder and verifier, constant folding, the interpreter, the
evaluator and the prover all read them.
"""

# ruff: noqa: F401
from collections.abc import Sequence

from dagkit.ops import casts, floats, integers, signatures
from dagkit.ops.bits import integer_range, mask, signed
from dagkit.ops.ieee import EXPONENT, clamp, float_classes, from_float, to_float
from dagkit.ops.meaning import apply
from dagkit.ops.record import ASKED, INSTRUCTIONS, INTRINSICS, OPCODES, Op
from dagkit.ops.structure import MATERIALIZED, REDUCTIONS

MEANINGS = {name: op.meaning for name, op in OPCODES.items()}
COMMUTATIVE = tuple(name for name, op in OPCODES.items() if op.commutes)
SHIFTS = frozenset(name for name, op in OPCODES.items() if op.signature is signatures.shift)
EXTENSIONS = ("zero_extend", "sign_extend", "any_extend")
# Leaves that become an instruction's operands, and never an instruction.
PASSIVE = frozenset(
    {"Register", "BasicBlock", "CondCode", "ValueType", *(f"Target{leaf}" for leaf in MATERIALIZED)}
)
# Nodes that stay as they are through instruction selection.
STRUCTURAL = PASSIVE | {"EntryToken", "TokenFactor", "CopyFromReg", "CopyToReg"}


def compute(opcode: str, operands: Sequence[int], bits: int, result_bits: int) -> int | None:
    """Apply an opcode to operands that are `bits` wide. None means that no result is defined."""
    outcome = apply(OPCODES[opcode], (bits, result_bits), operands)
    return None if outcome.poison else int(outcome.bits)


def comparison(is_float: bool) -> Op:
    """The record that says what a `setcc` computes. Its third operand is the condition code."""
    return INSTRUCTIONS["fcmp"] if is_float else OPCODES["setcc"]


def compare(code: str, a: int, b: int, bits: int, is_float: bool = False) -> bool:
    """Apply a condition code. Its `u` means unsigned for integers, and "or unordered" for floats."""
    return bool(apply(comparison(is_float), (bits, 1), (a, b, code)).bits)


def condition_code(predicate: str) -> str:
    """The SelectionDAG's name for an icmp or fcmp predicate: `slt` is `setlt`, `oeq` is `setoeq`."""
    irregular = {"ord": "seto", "uno": "setuo"}
    return irregular.get(predicate, "set" + predicate.removeprefix("s"))
