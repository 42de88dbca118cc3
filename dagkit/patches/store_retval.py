"""NVPTX stops storing the undefined parts of a result (LLVM 15).

The patch is one rule, `drop_undefined_result` in targets/nvptx/lowering.py. Off, the target lacks it.
"""

from dagkit.switches import Switch

SWITCHES = [
    Switch("store_retval_elim", "The StoreRetval patch: NVPTX does not store the undef parts of a result."),
]
