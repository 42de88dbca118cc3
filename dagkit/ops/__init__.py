"""One record for each opcode and each intrinsic: its types, its sentence, its LLVM name, what it computes."""

from dagkit.ops.opcodes import *  # noqa: F403
from dagkit.ops.semantics import *  # noqa: F403
