"""The public names for writing patterns and targets."""

from dagkit.dag.patterns import Operand, Pattern, exactly, folded, imm, leaf, op, pattern, reg
from dagkit.dag.target import Target
from dagkit.dag.types import ch, f32, f64, glue, i1, i8, i16, i32, i64
from dagkit.targets.amdgpu.target import AMDGPU
from dagkit.targets.nvptx.target import NVPTX
from dagkit.targets.x86.target import X86

__all__ = [  # noqa: RUF022
    "Target", "NVPTX", "AMDGPU", "X86",
    "Pattern", "Operand", "pattern", "op", "reg", "imm", "leaf", "exactly", "folded",
    "i1", "i8", "i16", "i32", "i64", "f32", "f64", "ch", "glue",
]  # fmt: skip
