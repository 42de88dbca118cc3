"""The registers and address spaces.  In LLVM: SIRegisterInfo.td.

A vector register holds a value for each lane. A scalar register holds one for the whole wave. An i1 is a
*lane mask*: a pair of scalar registers with a bit for each lane, which means nothing for a lane that is off.
"""

from dagkit.dag.types import f32, f64, i1, i32, i64
from dagkit.machine.ir import Register, RegisterClass
from dagkit.passes.context import AddressSpaces

FLAT, GLOBAL, LOCAL, CONSTANT, PRIVATE = 0, 1, 3, 4, 5
SPACES = AddressSpaces(
    {FLAT: "flat", GLOBAL: "global", LOCAL: "local", CONSTANT: "constant", PRIVATE: "private"},
    flat=FLAT,
    constant=frozenset({CONSTANT}),
)

VGPR_32, VREG_64 = RegisterClass("VGPR_32", "v", 32), RegisterClass("VReg_64", "v", 64, width=2)
SREG_32, SREG_64 = RegisterClass("SReg_32", "s", 32), RegisterClass("SReg_64", "s", 64, width=2)
LANE_MASK = RegisterClass("VReg_1", "s", 64, width=2)
CLASSES = {i1: LANE_MASK, i32: VGPR_32, f32: VGPR_32, i64: VREG_64, f64: VREG_64}
VECTOR, SCALAR = {32: VGPR_32, 64: VREG_64}, {32: SREG_32, 64: SREG_64}  # by their bits

EXEC = Register(126, SREG_64, "exec")  # the lanes that are on


def physical(number: int, cls: RegisterClass) -> Register:
    name = f"{cls.bank}{number}" if cls.width == 1 else f"{cls.bank}[{number}:{number + 1}]"
    return Register(number, cls, name)


def words(register: Register) -> list[Register]:
    """The 32-bit registers that a physical one consists of, low first."""
    cls = VGPR_32 if register.cls.bank == "v" else SREG_32
    return [physical(number, cls) for _, number in register.units]


# Only registers that a caller expects to lose are used, so none has to be saved. Beyond the first few, that
# is every other group of eight. vcc and scc are never live between two machine instructions.
_FREE = {
    "s": [*range(4, 30), *(number for number in range(40, 96) if number & 8)],
    "v": [*range(40), *(number for number in range(48, 224) if not number & 8)],
}
ORDER = {
    cls: [physical(number, cls) for number in _FREE[cls.bank][:: cls.width]]
    for cls in (VGPR_32, VREG_64, SREG_32, SREG_64, LANE_MASK)
}
# A scalar register is spilled to one lane of one of these.
SPILL_LANES = [physical(number, VGPR_32) for number in (*range(224, 232), *range(240, 248))]
