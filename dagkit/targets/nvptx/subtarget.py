"""What the processor offers: PTX's register classes, its address spaces and its versions."""

import re

from dagkit.dag.types import f32, f64, i1, i16, i32, i64
from dagkit.errors import Unsupported
from dagkit.machine.ir import RegisterClass
from dagkit.passes.context import AddressSpaces

GENERIC, GLOBAL, SHARED, CONST, LOCAL, PARAM = 0, 1, 3, 4, 5, 101
SPACES = AddressSpaces(
    {GENERIC: "generic", GLOBAL: "global", SHARED: "shared", CONST: "const", LOCAL: "local", PARAM: "param"},
    flat=GENERIC,
    constant=frozenset({CONST, PARAM}),
)
# Where each space lies when code is run. PTX has no window for global: ours exposes a missing cast.
WINDOWS = {GLOBAL: 1 << 28, SHARED: 3 << 28, CONST: 4 << 28, LOCAL: 5 << 28, PARAM: 6 << 28}

# A class's bank is the prefix of its registers' names. There are no 8-bit registers.
REGISTER_CLASSES = {
    i1: RegisterClass("int1regs", "%p", 1),
    i16: RegisterClass("int16regs", "%rs", 16),
    i32: RegisterClass("int32regs", "%r", 32),
    i64: RegisterClass("int64regs", "%rd", 64),
    f32: RegisterClass("float32regs", "%f", 32),
    f64: RegisterClass("float64regs", "%fd", 64),
}

# A version is written ten times over, as in the feature `+ptx73`.
VERSIONS = (32, *range(40, 44), 50, *range(60, 66), *range(70, 79), *range(80, 89), 90)
DEFAULT_VERSION, VERSION_WITH_STACK = 63, 73
# The first version that knows each processor.
PROCESSORS = {
    "20 21 30 35": 32, "32 50": 40, "37 52": 41, "53": 42, "60 61 62": 50, "70": 60, "72": 61, "75": 63,
    "80": 70, "86": 71, "87": 74, "89 90": 78, "90a": 80, "100 100a 101 101a": 86, "120 120a": 87,
    "100f 101f 103 103a 103f 120f 121 121a 121f": 88, "88 110 110a 110f": 90,
}  # fmt: skip
FIRST_VERSION = {f"sm_{name}": version for names, version in PROCESSORS.items() for name in names.split()}


class Subtarget:
    """What `-mcpu` and `-mattr` ask for.  In LLVM: NVPTXSubtarget."""

    def __init__(self, cpu: str, features: str) -> None:
        if cpu not in FIRST_VERSION:
            raise Unsupported(f"the processor '{cpu}' for nvptx; a known one looks like sm_80")
        self.cpu, self.generation = cpu, int(re.sub(r"\D", "", cpu))
        known = {f"+ptx{version}": version for version in VERSIONS}
        asked = features.replace(",", " ").split()
        for feature in asked:
            if feature not in known:
                raise Unsupported(f"the feature '{feature}' on nvptx, which takes a version such as +ptx73")
        self.asked_version = max((known[feature] for feature in asked), default=None)

    def version(self, uses_stack: bool) -> int:
        """The version that was asked for, or else one that the processor and the code can do with."""
        needed, needer = FIRST_VERSION[self.cpu], self.cpu
        if uses_stack and self.generation < 52:
            raise Unsupported(f"a stack that grows at run time on {self.cpu}; it needs sm_52")
        if uses_stack and needed < VERSION_WITH_STACK:
            needed, needer = VERSION_WITH_STACK, "a stack that grows at run time"
        if self.asked_version and self.asked_version < needed:
            raise Unsupported(f"+ptx{self.asked_version}, since {needer} needs PTX {needed / 10}")
        return self.asked_version or max(needed, DEFAULT_VERSION)
