// Lesson 9's TableGen before the patch, in our own words. course/machinery/hunks.py explains the marks.
// Before and after define the same names, so each has a file of its own.
include "llvm/Target/Target.td"

// Stand-ins. A target's own definitions are not installed.
def EXEC : Register<"exec">;
def SCC : Register<"scc">;
defvar Mask = llvm_i64_ty;
defvar Bool = llvm_i1_ty;

// REAL https://github.com/llvm/llvm-project/blob/llvmorg-4.0.0/llvm/lib/Target/AMDGPU/SIIntrinsics.td

// SHOW intrinsics before
def int_if_break : Intrinsic<[Mask], [Bool, Mask],
  []>;

def int_end_cf : Intrinsic<[], [Mask],
  []>;
// END

// REAL https://github.com/llvm/llvm-project/blob/llvmorg-4.0.0/llvm/lib/Target/AMDGPU/SIInstructions.td

// SHOW instructions before
class ControlFlowPseudo : Instruction {
  let Defs = [SCC];
}

let hasSideEffects = 1 in {
def SI_IF_BREAK : ControlFlowPseudo {
}
def SI_END_CF : ControlFlowPseudo {
  let Uses = [EXEC];
  let Defs = [EXEC, SCC];
}
}
// END
