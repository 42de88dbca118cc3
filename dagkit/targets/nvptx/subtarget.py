"""Which processor and which version of PTX the code is for.  In LLVM: NVPTXSubtarget.

A version is written ten times over, as in the feature `+ptx73`.
"""

import re

from dagkit.errors import Unsupported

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
    def __init__(self, cpu: str, features: str) -> None:
        if cpu not in FIRST_VERSION:
            raise Unsupported(f"the processor '{cpu}' for nvptx; a known one looks like sm_80")
        self.cpu, self.generation = cpu, int(re.sub(r"\D", "", cpu))
        known = {f"+ptx{each}": each for each in VERSIONS}
        asked = features.replace(",", " ").split()
        for feature in asked:
            if feature not in known:
                raise Unsupported(f"the feature '{feature}' on nvptx, which takes a version such as +ptx73")
        self.asked_version = max((known[each] for each in asked), default=None)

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
