"""NVIDIA's PTX, as LLVM 15 spells it. PTX has as many registers as we like, so none are allocated."""
