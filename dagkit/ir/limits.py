"""How large an input may be. Each limit is far above real use, and keeps a refusal quick."""

MAX_FILE_BYTES = 4 << 20
MAX_DUMP_BYTES = 128 << 20  # LLVM prints hundreds of bytes for each byte of IR
MAX_NESTING = 64  # of types inside types, and of constants inside constants
MAX_TYPE_PARTS = 10_000  # types inside one type, with an array's element type counted once
MAX_VALUE_SCALARS = 4096  # scalars in a struct, array or vector that is handled as one value
MAX_FILE_SCALARS = 200_000  # in all such values of a file together
MAX_GLOBAL_BYTES = 64 << 20  # of all the global variables that a file defines
MAX_STACK_BYTES = 16 << 20  # of one alloca or byval argument
MAX_INTEGER_BITS = 64
MAX_ALIGNMENT = 1 << 20
