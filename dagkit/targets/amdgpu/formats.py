"""What the instruction tables are written in.  In LLVM: SIInstrFormats.td.

In an instruction's text, `{0.lo}` and `{0.hi}` are the halves of a 64-bit operand.
"""

from dataclasses import dataclass
from typing import Any

from dagkit.dag.node import Value
from dagkit.dag.patterns import Operand, Pattern, Tree, folded
from dagkit.dag.types import ValueType
from dagkit.ir.semantics import from_float, signed
from dagkit.machine.ir import InstrDesc
from dagkit.targets.amdgpu.registers import EXEC

# By width, the floats that an instruction has room for. It also has room for the integers from -16 to 64.
INLINE_FLOATS = {
    bits: {from_float(each, bits): each for each in (0.5, 1.0, 2.0, 4.0, -0.5, -1.0, -2.0, -4.0)}
    for bits in (32, 64)
}


@dataclass(frozen=True, eq=False)
class VectorDesc(InstrDesc):
    """An instruction that works in each lane that is on, so it reads exec."""

    implicit_uses: Any = (EXEC,)
    scalar_operands: int = 1  # how many scalar registers it can read: the *constant bus* carries one
    twin: InstrDesc | None = None  # does the same once for the whole wave, on scalar registers


@dataclass(frozen=True, eq=False)
class ScalarDesc(InstrDesc):
    """An instruction that works once for the whole wave, whatever is in exec."""


def vector(asm: str, tree: Tree | Operand, twin: str = "", name: str = "", **properties: Any) -> Pattern:
    """A row of the table: a vector instruction, what it computes, and the text of its scalar twin."""
    shared = {key: value for key, value in properties.items() if key in ("may_load", "is_rematerializable")}
    scalar_twin = scalar_desc(twin, **shared) if twin else None
    return Pattern(VectorDesc(name or _name(asm), asm, twin=scalar_twin, **properties), tree)


def scalar_desc(asm: str, name: str = "", **properties: Any) -> ScalarDesc:
    return ScalarDesc(name or _name(asm), asm, **properties)


def scalar(asm: str, tree: Tree | Operand, name: str = "", **properties: Any) -> Pattern:
    return Pattern(scalar_desc(asm, name, **properties), tree)


def source(type: ValueType) -> Operand:
    """A register, or a constant that fits in the instruction.  In LLVM: VSrc_b32, and its like."""

    def select(value: Value) -> list[Value]:
        fits = value.constant is not None and -16 <= signed(value.constant, type.bits) <= 64
        fits |= type.is_float and value.constant in INLINE_FLOATS[type.bits]
        return [folded(value) if fits else value]

    return Operand(type, select)


def _name(asm: str) -> str:
    return asm.split()[0].upper()
