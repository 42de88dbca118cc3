"""Real LLVM: a runner that makes it print its DAGs, and a reader of what it prints."""
