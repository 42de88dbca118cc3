// Lesson 9's TableGen after the patch, in our own words. course/machinery/hunks.py explains the marks.
// Before and after define the same names, so each has a file of its own.
include "llvm/Target/Target.td"

// Stand-ins. A target's own definitions are not installed.
def EXEC : Register<"exec">;
def SCC : Register<"scc">;
defvar Mask = llvm_i64_ty;
defvar Bool = llvm_i1_ty;

// REAL https://github.com/llvm/llvm-project/blob/llvmorg-4.0.0/llvm/lib/Target/AMDGPU/SIIntrinsics.td

// SHOW intrinsics after
def int_if_break : Intrinsic<[Mask], [Bool, Mask],
  [IntrNoMem, IntrConvergent]>;

def int_end_cf : Intrinsic<[], [Mask],
  [IntrConvergent]>;
// END

// REAL https://github.com/llvm/llvm-project/blob/llvmorg-4.0.0/llvm/lib/Target/AMDGPU/SIInstructions.td

// SHOW instructions after
class ControlFlowPseudo : Instruction {
  let Defs = [SCC];
  let hasSideEffects = 0;
  let mayLoad = 0;
  let mayStore = 0;
}

def SI_IF_BREAK : ControlFlowPseudo {
  let isReMaterializable = 1;
  let isAsCheapAsAMove = 1;
}
def SI_END_CF : ControlFlowPseudo {
  let Uses = [EXEC];
  let Defs = [EXEC, SCC];
  let hasSideEffects = 1;
  let mayLoad = 1;
  let mayStore = 1;
  let isReMaterializable = 1;
  let isAsCheapAsAMove = 1;
}
// END
