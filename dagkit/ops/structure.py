"""The operations that are no arithmetic: leaves, memory, control and aggregates.

What most of them do depends on a running machine, so it is in `run/`.
"""

from functools import partial

from dagkit.ops.floats import FAST_MATH
from dagkit.ops.record import OPCODES, define, define_ir

# Leaves that need an instruction to bring them into a register, unless they are folded into one.
MATERIALIZED = ("Constant", "ConstantFP", "FrameIndex", "GlobalAddress", "ExternalSymbol")
REDUCTIONS = ("add", "mul", "and", "or", "xor", "smin", "smax", "umin", "umax")
define_effect = partial(define_ir, pure=False)

# fmt: off
define("EntryToken", "The start of the block: the chain that comes before every side effect.", "ch ()")
define("TokenFactor", "Joins chains: it comes after all of them, and leaves them unordered among themselves.",
       "ch (ch, ch...)")
define("Constant", "An integer constant.", "any ()")
define("ConstantFP", "A floating-point constant.", "any ()")
define("undef", "A value that nobody cares about: any bits will do.", "any ()")
define("Register", "Names a register: %N is virtual, $name is physical.", "any ()")
define("FrameIndex", "The address of a slot in the stack frame.", "size ()")
define("GlobalAddress", "The address of a global variable or a function.", "size ()")
define("ExternalSymbol", "The address of an area where arguments or results are passed.", "size ()")
define("BasicBlock", "Names the block that a branch goes to.", "ch ()")
define("CondCode", "Names a comparison. For integers `u` means unsigned; for floats, `or unordered`.",
       "ch ()")
define("ValueType", "Names a type.", "ch ()")
for leaf in MATERIALIZED:
    define(f"Target{leaf}", f"{OPCODES[leaf].meaning} It is part of an instruction.", "any ()")
define("CopyFromReg", "Reads a register: this is how a value arrives from another block, or from a caller.",
       "any, ch, glue... (ch, any, glue...)")
define("CopyToReg", "Writes a register: this is how a value leaves for another block, or for a caller.",
       "ch, glue... (ch, any, any, glue...)")
define("load", "Reads memory at an address, after its chain. It gives the value and a new chain.",
       "any, ch (ch, size)")
define("store", "Writes a value to memory at an address, after its chain. It gives a new chain.",
       "ch (ch, any, size)")
define("br", "Jumps to a block.", "ch (ch, ch)")
define("brcond", "Jumps to a block if the condition is true.", "ch (ch, size, ch)")
define("trap", "Stops the program.", "ch (ch)")
define("stacksave", "Reads the stack pointer.", "size, ch (ch)")
define("stackrestore", "Sets the stack pointer back to a saved value.", "ch (ch, size)")
define("dynamic_stackalloc", "Takes a number of bytes from the stack, with an alignment, at run time.",
       "size, ch (ch, size, size)")
define("addrspacecast", "Turns a pointer in one address space into a pointer in another.", "size (size)")
define("build_vector", "Makes a vector from scalars.", "any (any, same...)")
define("extract_vector_elt", "One lane of a vector.", "any (any, size)")

# Instructions that the builder takes apart. `ir/verifier.py` asks more of their types than is said here.
define_ir("icmp", "Compares integers or pointers.", "bool (any, same)", words="samesign")
define_ir("select", "Chooses between two values of any type.", "any (any, any, any)", words=FAST_MATH)
define_ir("ptrtoint", "A pointer's bits.", "to_int (pointers)")
define_ir("ptrtoaddr", "A pointer's address.", "to_int (pointers)")
define_ir("inttoptr", "The pointer with these bits.", "to_pointer (int)")
define_ir("addrspacecast", "The same place, in another address space.", "to_pointer (pointers)")
define_ir("getelementptr", "The address of a member.", "any (pointers, amount...)", words="inbounds nusw nuw")
define_ir("extractvalue", "A member of a struct or an array.", "any (any)")
define_ir("insertvalue", "A struct or an array, with one member replaced.", "same (any, any)")
define_ir("extractelement", "One lane of a vector.", "element (any, size)")
define_ir("insertelement", "A vector, with one lane replaced.", "same (any, element, size)")
define_ir("shufflevector", "A choice of the lanes of two vectors.", "any (any, same, amount)")
define_effect("alloca", "Makes room on the stack.", "ptr (size)")
define_effect("load", "Reads memory.", "any (ptr)", words="volatile")
define_effect("store", "Writes memory.", "void (any, ptr)", words="volatile")
define_effect("phi", "The value that goes with the edge that was taken.", "any (any...)", words=FAST_MATH)

for step in REDUCTIONS:
    define_ir(f"llvm.vector.reduce.{step}", f"Combines a vector's lanes with `{step}`.", "element (int)")
define_ir("llvm.expect", "Its first operand, which is likely to equal the second.", "int (int, int)")
define_effect("llvm.expect.with.probability", "The same, with a probability.", "int (int, int, double)")
define_effect("llvm.assume", "Promises that a condition holds.", "void (i1)")
define_effect("llvm.trap", "Stops the program.", "void ()")
define_effect("llvm.memcpy", "Copies bytes between places that lie apart.", "void (ptr, ptr, size, flag)")
define_effect("llvm.memmove", "Copies bytes between places that may overlap.", "void (ptr, ptr, size, flag)")
define_effect("llvm.memset", "Fills memory with one byte.", "void (ptr, i8, size, flag)")
define_effect("llvm.lifetime.start", "An alloca comes into use, with undefined contents.", "void (ptr)")
define_effect("llvm.lifetime.end", "An alloca goes out of use.", "void (ptr)")
define_effect("llvm.stacksave", "Reads the stack pointer.", "ptr ()")
define_effect("llvm.stackrestore", "Sets the stack pointer back to a saved value.", "void (ptr)")
define_effect("llvm.load.relative", "A table's address, plus a distance read from it.", "ptr (ptr, size)")
# fmt: on
