"""The records of NVPTX's intrinsics, for the IR's reader and interpreter.  In LLVM: IntrinsicsNVVM.td."""

from dagkit.ops.record import define_ir
from dagkit.ops.shapes import I32, takes

POSITIONS = [f"{name}.{axis}" for name in ("tid", "ntid", "ctaid", "nctaid") for axis in "xyz"]

for register in (*POSITIONS, "laneid", "warpid", "warpsize"):
    name = f"llvm.nvvm.read.ptx.sreg.{register}"
    define_ir(name, "Says where a thread is.", takes(gives=[I32]), pure=False, register=register)
