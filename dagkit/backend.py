"""The public names for writing patterns and targets. docs/targets.md describes them."""

__all__ = [
    *("Target", "NVPTX", "AMDGPU", "X86"),
    *("Pattern", "Operand", "pattern", "op", "reg", "imm", "leaf", "exactly", "folded"),
    *("i1", "i8", "i16", "i32", "i64", "f32", "f64", "ch", "glue"),
]
