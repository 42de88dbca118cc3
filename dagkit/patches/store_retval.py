"""NVPTX stops storing the undefined parts of a result: "Eliminate StoreRetval instructions with undef
operand", in LLVM 15.

A PTX function returns a value by storing it into `func_retval0`. The value is first split into scalars, such
as a struct's fields. So `ret` becomes a chain of StoreRetval nodes. A node stores one scalar, or two or four
neighbouring scalars (StoreRetvalV2 and V4), and prints as one `st.param`:

    t5: ch = NVPTXISD::StoreRetval t0, Constant:i32<0>, t2          chain, byte offset, values...
    t8: ch = NVPTXISD::StoreRetval t5, Constant:i32<4>, undef:i32
    t9: ch = NVPTXISD::RET_FLAG t8

Before the patch, t8 stayed. The generic combiner drops a `store` of undef, but a StoreRetval is the
target's own node, and no combine knew it. A large struct got a store for every field, defined or not.

The patch gives NVPTX a combine for these nodes. With it, t9 takes t5 as its chain, and t8 is gone.
A V2 or V4 node that is only partly undef stays.
"""

from dagkit.dag.rule import Node, Replacement, Rule, SelectionDAG, rule
from dagkit.switches import Switch


@rule("NVPTXISD::StoreRetval", "NVPTXISD::StoreRetvalV2", "NVPTXISD::StoreRetvalV4")
def drop_undefined_result(dag: SelectionDAG, node: Node) -> Replacement:
    """A StoreRetval of nothing but undef  ->  its input chain: the caller may find anything there.
    In LLVM: PerformStoreRetvalCombine."""
    chain, _offset, *values = node.operands
    if all(value.is_undef for value in values):
        return chain  # not the entry token, which would cut off every store before this one
    return dag.decline("it stores a value that is defined")


# The combines that NVPTX adds to the generic ones.  In LLVM: NVPTXTargetLowering::PerformDAGCombine.
BEFORE: list[Rule] = []
AFTER = [drop_undefined_result]

SWITCHES = [
    Switch(
        "store_retval_elim",
        "The StoreRetval patch: NVPTX does not store the undef parts of a result.",
        {"on": AFTER, "off": BEFORE},
    ),
]
