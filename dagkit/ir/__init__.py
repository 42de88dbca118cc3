"""LLVM IR: its types and values, and how to read, check and print it."""
