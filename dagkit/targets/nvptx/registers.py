"""PTX's register classes and address spaces."""

from dagkit.dag.types import f32, f64, i1, i16, i32, i64
from dagkit.machine.ir import RegisterClass
from dagkit.passes.context import AddressSpaces

GENERIC, GLOBAL, SHARED, CONST, LOCAL, PARAM = 0, 1, 3, 4, 5, 101
SPACES = AddressSpaces(
    {GENERIC: "generic", GLOBAL: "global", SHARED: "shared", CONST: "const", LOCAL: "local", PARAM: "param"},
    flat=GENERIC,
    constant=frozenset({CONST, PARAM}),
)

# A class's bank is the prefix of its registers' names. There are no 8-bit registers.
REGISTER_CLASSES = {
    i1: RegisterClass("int1regs", "%p", 1),
    i16: RegisterClass("int16regs", "%rs", 16),
    i32: RegisterClass("int32regs", "%r", 32),
    i64: RegisterClass("int64regs", "%rd", 64),
    f32: RegisterClass("float32regs", "%f", 32),
    f64: RegisterClass("float64regs", "%fd", 64),
}
