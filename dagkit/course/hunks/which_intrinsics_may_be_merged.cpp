// Lesson 9's C++ hunks, in our own words. course/machinery/hunks.py explains the marks.
#include "llvm/IR/Module.h"

// REAL https://github.com/llvm/llvm-project/blob/llvmorg-4.0.0/llvm/lib/Target/AMDGPU/SIAnnotateControlFlow.cpp

namespace before {
void declareIfBreak(Module &M, Type *I1, Type *I64) {
  // SHOW declarations before
  // Find the function in module M, or declare it.
  auto IfBreak = M.getOrInsertFunction(
      "llvm.amdgcn.if.break", I64, I1, I64);
  // END
}
} // namespace before

namespace after {
void declareIfBreak(Module &M, Type *I1, Type *I64) {
  // SHOW declarations after
  // Find the function in module M, or declare it.
  auto IfBreak = M.getOrInsertFunction(
      "llvm.amdgcn.if.break", I64, I1, I64);
  // The IR's way to say IntrNoMem.
  auto *F = cast<Function>(IfBreak.getCallee());
  F->setDoesNotAccessMemory();
  // END
}
} // namespace after

// REAL https://github.com/llvm/llvm-project/blob/llvmorg-4.0.0/llvm/lib/Target/AMDGPU/SIISelLowering.cpp

// Stand-ins for the real code's lists of IDs.
bool changesExec(uint64_t ID);
bool isBreak(uint64_t ID);

namespace before {
// SHOW recognise before
bool isCFIntrinsic(SDNode *N) {
  if (N->getOpcode() == ISD::INTRINSIC_W_CHAIN) {
    uint64_t ID = N->getConstantOperandVal(1);
    return changesExec(ID) || isBreak(ID);
  }
  return false;
}
// END

SmallVector<SDValue> newOperands(SDNode *Branch, SDNode *Call, SDValue Destination) {
  // SHOW branch before
  // The operands of the new node.
  SmallVector<SDValue> Ops;
  auto Rest = Call->ops();
  Ops.push_back(Branch->getOperand(0)); // its chain
  Rest = Rest.drop_front(); // skip operand 0
  Ops.append(Rest.begin(), Rest.end());
  Ops.push_back(Destination);
  // END
  return Ops;
}
} // namespace before

namespace after {
// SHOW recognise after
bool isCFIntrinsic(SDNode *N) {
  if (N->getOpcode() == ISD::INTRINSIC_W_CHAIN) {
    uint64_t ID = N->getConstantOperandVal(1);
    return changesExec(ID);
  }
  if (N->getOpcode() == ISD::INTRINSIC_WO_CHAIN)
    return isBreak(N->getConstantOperandVal(0));
  return false;
}
// END

SmallVector<SDValue> newOperands(SDNode *Branch, SDNode *Call, SDValue Destination) {
  // SHOW branch after
  // The operands of the new node.
  SmallVector<SDValue> Ops;
  auto Rest = Call->ops();
  if (Call->getOpcode() != ISD::INTRINSIC_WO_CHAIN) {
    Ops.push_back(Branch->getOperand(0)); // its chain
    Rest = Rest.drop_front(); // skip operand 0
  }
  Ops.append(Rest.begin(), Rest.end());
  Ops.push_back(Destination);
  // END
  return Ops;
}
} // namespace after
