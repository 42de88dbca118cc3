"""The registers.  In LLVM: X86RegisterInfo.td."""

from dagkit.dag.types import ValueType, f32, f64, i8, i16, i32, i64, vector
from dagkit.machine.ir import Register, RegisterClass

INTEGERS = (i8, i16, i32, i64)
FLOATS = (f32, f64)
VECTORS = tuple(vector(128 // lane.bits, lane) for lane in (*INTEGERS, *FLOATS))

CLASSES: dict[ValueType, RegisterClass] = {
    **{type: RegisterClass(f"GR{type.bits}", "general", type.bits) for type in INTEGERS},
    **{type: RegisterClass(f"FR{type.bits}", "xmm", type.bits) for type in FLOATS},
    **dict.fromkeys(VECTORS, RegisterClass("VR128", "xmm", 128)),
}

# A general register has a name for each of its widths.
RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R8, R9, R10, R11, R12, R13, R14, R15 = range(16)
_NAMES = {
    8: ["al", "cl", "dl", "bl", "spl", "bpl", "sil", "dil", *(f"r{n}b" for n in range(8, 16))],
    16: ["ax", "cx", "dx", "bx", "sp", "bp", "si", "di", *(f"r{n}w" for n in range(8, 16))],
    32: ["eax", "ecx", "edx", "ebx", "esp", "ebp", "esi", "edi", *(f"r{n}d" for n in range(8, 16))],
    64: ["rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi", *(f"r{n}" for n in range(8, 16))],
}


def physical(number: int, type: ValueType = i64) -> Register:
    """The general register with this number at an integer type's width, or else that xmm register."""
    return Register(number, CLASSES[type], _NAMES[type.bits][number] if type.is_integer else f"xmm{number}")


CALLER_SAVED = (RAX, RCX, RDX, RSI, RDI, R8, R9, R10, R11)
CALLEE_SAVED = (RBX, R12, R13, R14, R15)  # and rbp, which is kept for the frame
XMM = range(16)
CLOBBERED_BY_CALLS = (*map(physical, CALLER_SAVED), *(physical(number, f64) for number in XMM))

STACK_POINTER, FRAME_POINTER = physical(RSP), physical(RBP)
EFLAGS = Register(0, RegisterClass("CCR", "flags", 32), "eflags")
NOREG = Register(0, RegisterClass("none", "none", 64), "noreg")  # the index of an address that has none

# The order of allocation. A callee-saved register costs a push and a pop, so it is taken last.
ORDER = {
    cls: [physical(number, type) for number in (CALLER_SAVED + CALLEE_SAVED if type.is_integer else XMM)]
    for type, cls in CLASSES.items()
}
