"""Small functions on which dagkit's memory and chain rules fire, and look-alikes on which they must not.

`|` ends a line. `p+1` is the address one byte after %p, and `a+0` that of a global.
"""

import re
from itertools import product

LOADS_AND_STORES = [
    # A load that nobody uses, and a store of undef
    "%v = load i8, p+0|%w = and i8 %v, 0|store i8 %w, q+0",
    "%v = load volatile i8, p+0|%w = and i8 %v, 0|store i8 %w, q+0",
    "store i8 undef, p+0",
    "store volatile i8 undef, p+0",
    # A load after a store
    "store i8 %x, p+0|%v = load i8, p+0|store i8 %v, q+0",
    "store i8 %x, p+0|%v = load volatile i8, p+0|store i8 %v, q+0",
    "store i8 %x, p+0|%v = load i8, p+1|store i8 %v, q+0",
    "store i8 %x, p+0|%v = load i16, p+0|store i16 %v, q+0",
    "store i8 %x, p+0|store i8 1, a+0|%v = load i8, p+0|store i8 %v, q+0",
    "store i8 %x, p+0|store i8 1, p+4|%v = load i8, p+0|store i8 %v, q+0",
    "store i8 %x, p+0|store i8 1, q+0|%v = load i8, p+0|store i8 %v, q+4",
    "store i8 %x, p+0|call void @g()|%v = load i8, p+0|store i8 %v, q+0",
    "store i32 7, p+0|%v = load i8, p+1|store i8 %v, q+0",
    "store i8 %x, a+0|store i8 1, b+0|%v = load i8, a+0|store i8 %v, q+0",
    # A store of what was loaded
    "%v = load i8, p+0|store i8 %v, p+0",
    "%v = load i8, p+0|store volatile i8 %v, p+0",
    "%v = load i8, p+0|store i8 %v, p+1",
    "%v = load i8, p+0|store i8 1, q+0|store i8 %v, p+0",
    # A store after a store
    "store i8 1, p+0|store i8 %x, p+0",
    "store volatile i8 1, p+0|store i8 %x, p+0",
    "store i16 1, p+0|store i8 %x, p+0",
    "store i8 1, p+0|%v = load i8, q+0|store i8 %v, p+0",
    "store i8 1, p+0|store i8 2, q+0|store i8 3, p+1",
    "store i16 1, p+0|store i16 2, p+1|store i8 3, p+4",
    "%v = load i16, p+0|store i8 1, p+4|store i8 2, p+1|store i16 %v, p+8",
    "store volatile i8 1, p+0|store volatile i8 2, p+1",
    # Loads that extend
    *(f"%v = load i8, p+0|%w = {name} i8 %v to i32|store i32 %w, q+0" for name in ("zext", "sext")),
    "%v = load i8, p+0|%w = sext i8 %v to i16|%u = zext i16 %w to i32|store i32 %u, q+0",
    "%v = load volatile i8, p+0|%w = zext i8 %v to i32|store i32 %w, q+0|store i8 %v, q+8",
    "%v = load i8, p+0|%w = lshr i8 %v, %x|store i8 %w, q+0",
    "%v = load i8, p+0|%w = ashr i8 %v, %x|store i8 %w, q+0",
    "%v = load i8, p+0|%w = and i8 %v, 7|store i8 %w, q+0",
]
ORDERS = [(0, 1, 2, 3), (3, 2, 1, 0), (2, 0, 3, 1), (0, 1, 3)]
FILLS = ["|".join(f"store i8 {offset + 1}, p+{offset}" for offset in order) for order in ORDERS]
MERGES = [
    *FILLS,
    "store i8 1, p+0|store i8 2, p+1|store i16 -3, p+2",
    "store float 1.5, p+0|store i32 2, p+4",
    "store i8 1, p+0|store i8 %x, p+1",
    "store i8 1, p+0|store i8 2, q+1",
    "store i1 1, p+0|store i1 0, p+1",
    "%v = load i8, p+0|%w = load i8, p+1|store i8 %v, q+0|store i8 %w, q+1",
    "%v = load i8, p+0|%w = load i8, p+1|store i8 %w, q+0|store i8 %v, q+1",
    "%v = load i8, p+0|%w = load i8, q+1|store i8 %v, a+0|store i8 %w, a+1",
    "%v = load i8, p+0|store i8 %v, q+0|%w = load i8, p+1|store i8 %w, q+1",
    "%v = load i8, p+0|store i8 %v, p+1|%w = load i8, p+1|store i8 %w, p+2",
    "%v = load i8, a+0|store i8 %v, b+0|%w = load i8, a+1|store i8 %w, b+1",
]
# What a target cannot do in one access.
AWKWARD = [
    *(f"%v = load {type}, p+0|store {type} %v, q+0" for type in ("i1", "i24", "i33", "i64", "float")),
    "%v = load i16, p+0|%w = sext i16 %v to i32|store i32 %w, q+0",
]


def function(template):
    """Every access has an alignment of 1."""
    addresses = {}

    def address(match):
        base, offset = match.groups()
        pointer = f"@{base}" if base in "ab" else f"%{base}"
        addresses[f"%{base}{offset} = getelementptr i8, ptr {pointer}, i64 {offset}"] = None
        return f"ptr %{base}{offset}, align 1"

    body = re.sub(r"\b([pqab])\+(\d+)", address, template).split("|")
    return "\n".join(
        [
            "@a = global [16 x i8] zeroinitializer",
            "@b = global [16 x i8] zeroinitializer",
            "declare void @g()",
            "define void @f(ptr %p, ptr %q, i8 %x) {",
            *addresses,
            *body,
            "ret void }",
        ]
    )


def compilations():
    """Each function, with a target and switches."""
    for template in (*LOADS_AND_STORES, *MERGES):
        yield function(template), "x86", {}
    for template, strategy in product(FILLS, ("r346432", "none")):
        yield function(template), "x86", {"store_chains": strategy}
    for template in AWKWARD:
        yield function(template), "nvptx", {}
    for template in LOADS_AND_STORES[-3:]:  # a byte's arithmetic is promoted there
        yield function(template), "amdgpu", {}
