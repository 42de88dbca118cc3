"""The operations that are no arithmetic: leaves, memory, control and aggregates.

What most of them do depends on a running machine, so it is in `run/`.
"""

from functools import partial

from dagkit.ops import signatures
from dagkit.ops.floats import FAST_MATH
from dagkit.ops.record import OPCODES, define, define_ir
from dagkit.ops.shapes import ANY, CHAIN, CONSTANT_I1, I1, I8, INTEGER, NAME, POINTER, takes

# Leaves that need an instruction to bring them into a register, unless they are folded into one.
MATERIALIZED = ("Constant", "ConstantFP", "FrameIndex", "GlobalAddress", "ExternalSymbol")
REDUCTIONS = ("add", "mul", "and", "or", "xor", "smin", "smax", "umin", "umax")
define_effect = partial(define_ir, pure=False)

# Chains and leaves. In the DAG, an address is an integer.
define(
    "EntryToken",
    "The start of the block: the chain that comes before every side effect.",
    takes(gives=[CHAIN]),
)
define(
    "TokenFactor",
    "Joins chains: it comes after all of them, and leaves them unordered among themselves.",
    signatures.token_factor,
)
define("Constant", "An integer constant.", takes(gives=[ANY]))
define("ConstantFP", "A floating-point constant.", takes(gives=[ANY]))
define("undef", "A value that nobody cares about: any bits will do.", takes(gives=[ANY]))
define("Register", "Names a register: %N is virtual, $name is physical.", takes(gives=[ANY]))
define("FrameIndex", "The address of a slot in the stack frame.", takes(gives=[INTEGER]))
define("GlobalAddress", "The address of a global variable or a function.", takes(gives=[INTEGER]))
define(
    "ExternalSymbol", "The address of an area where arguments or results are passed.", takes(gives=[INTEGER])
)
define("BasicBlock", "Names the block that a branch goes to.", takes(gives=[NAME]))
define(
    "CondCode",
    "Names a comparison. For integers `u` means unsigned; for floats, `or unordered`.",
    takes(gives=[NAME]),
)
define("ValueType", "Names a type.", takes(gives=[NAME]))
for leaf in MATERIALIZED:
    define(f"Target{leaf}", f"{OPCODES[leaf].meaning} It is part of an instruction.", takes(gives=[ANY]))

# Registers, memory, control and vectors
define(
    "CopyFromReg",
    "Reads a register: this is how a value arrives from another block, or from a caller.",
    signatures.copy_from_register,
)
define(
    "CopyToReg",
    "Writes a register: this is how a value leaves for another block, or for a caller.",
    signatures.copy_to_register,
)
define(
    "load",
    "Reads memory at an address, after its chain. It gives the value and a new chain.",
    takes(CHAIN, INTEGER, gives=[ANY, CHAIN]),
)
define(
    "store",
    "Writes a value to memory at an address, after its chain. It gives a new chain.",
    takes(CHAIN, ANY, INTEGER, gives=[CHAIN]),
)
define("br", "Jumps to a block.", takes(CHAIN, NAME, gives=[CHAIN]))
define("brcond", "Jumps to a block if the condition is true.", takes(CHAIN, INTEGER, NAME, gives=[CHAIN]))
define("trap", "Stops the program.", takes(CHAIN, gives=[CHAIN]))
define("stacksave", "Reads the stack pointer.", takes(CHAIN, gives=[INTEGER, CHAIN]))
define("stackrestore", "Sets the stack pointer back to a saved value.", takes(CHAIN, INTEGER, gives=[CHAIN]))
define(
    "dynamic_stackalloc",
    "Takes a number of bytes from the stack, with an alignment, at run time.",
    takes(CHAIN, INTEGER, INTEGER, gives=[INTEGER, CHAIN]),
)
define(
    "addrspacecast",
    "Turns a pointer in one address space into a pointer in another.",
    takes(INTEGER, gives=[INTEGER]),
)
define("build_vector", "Makes a vector from scalars.", signatures.build_vector)
define("extract_vector_elt", "One lane of a vector.", takes(ANY, INTEGER, gives=[ANY]))

# Instructions that the builder takes apart. `ir/verifier.py` asks more of their types than is said here.
define_ir("icmp", "Compares integers or pointers.", signatures.icmp, keywords=("samesign",))
define_ir(
    "select", "Chooses between two values of any type.", takes(ANY, ANY, ANY, gives=[ANY]), keywords=FAST_MATH
)
define_ir("ptrtoint", "A pointer's bits.", signatures.pointer_to_integer)
define_ir("ptrtoaddr", "A pointer's address.", signatures.pointer_to_integer)
define_ir("inttoptr", "The pointer with these bits.", signatures.integer_to_pointer)
define_ir("addrspacecast", "The same place, in another address space.", signatures.address_space_cast)
define_ir(
    "getelementptr",
    "The address of a member.",
    signatures.getelementptr,
    keywords=("inbounds", "nusw", "nuw"),
)
define_ir("extractvalue", "A member of a struct or an array.", takes(ANY, gives=[ANY]))
define_ir("insertvalue", "A struct or an array, with one member replaced.", signatures.insert_member)
define_ir("extractelement", "One lane of a vector.", signatures.extract_lane)
define_ir("insertelement", "A vector, with one lane replaced.", signatures.insert_lane)
define_ir("shufflevector", "A choice of the lanes of two vectors.", signatures.shuffle)
define_effect("alloca", "Makes room on the stack.", takes(INTEGER, gives=[POINTER]))
define_effect("load", "Reads memory.", takes(POINTER, gives=[ANY]), keywords=("volatile",))
define_effect("store", "Writes memory.", takes(ANY, POINTER), keywords=("volatile",))
define_effect("phi", "The value that goes with the edge that was taken.", signatures.phi, keywords=FAST_MATH)

# Intrinsics
for operation in REDUCTIONS:
    meaning = f"Combines a vector's lanes with `{operation}`."
    define_ir(f"llvm.vector.reduce.{operation}", meaning, signatures.reduction)
define_ir("llvm.expect", "Its first operand, which is likely to equal the second.", signatures.integer_binary)
define_effect("llvm.expect.with.probability", "The same, with a probability.", signatures.with_probability)
define_effect("llvm.assume", "Promises that a condition holds.", takes(I1))
define_effect("llvm.trap", "Stops the program.", takes())
define_effect(
    "llvm.memcpy",
    "Copies bytes between places that lie apart.",
    takes(POINTER, POINTER, INTEGER, CONSTANT_I1),
)
define_effect(
    "llvm.memmove",
    "Copies bytes between places that may overlap.",
    takes(POINTER, POINTER, INTEGER, CONSTANT_I1),
)
define_effect("llvm.memset", "Fills memory with one byte.", takes(POINTER, I8, INTEGER, CONSTANT_I1))
define_effect("llvm.lifetime.start", "An alloca comes into use, with undefined contents.", takes(POINTER))
define_effect("llvm.lifetime.end", "An alloca goes out of use.", takes(POINTER))
define_effect("llvm.stacksave", "Reads the stack pointer.", takes(gives=[POINTER]))
define_effect("llvm.stackrestore", "Sets the stack pointer back to a saved value.", takes(POINTER))
define_effect(
    "llvm.load.relative",
    "A table's address, plus a distance read from it.",
    takes(POINTER, INTEGER, gives=[POINTER]),
)
