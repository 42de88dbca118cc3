// Lesson 4's hunks, in our own words. course/machinery/hunks.py explains the marks.

// Stand-ins. A target's headers are not installed, and LLVM 21 removed these nodes.
namespace NVPTXISD {
enum { StoreRetval = ISD::BUILTIN_OP_END, StoreRetvalV2, StoreRetvalV4 };
}
SDValue combineAdd(SDNode *N);
SDValue combineSetCC(SDNode *N);

// REAL https://github.com/llvm/llvm-project/blob/llvmorg-15.0.0/llvm/lib/Target/NVPTX/NVPTXISelLowering.cpp

// SHOW rule after
SDValue PerformStoreRetvalCombine(SDNode *N) {
  SDValue Chain = N->getOperand(0);
  for (SDValue Stored : N->ops().drop_front(2)) {
    if (!Stored.isUndef())
      return SDValue();
  }
  return Chain;
}
// END

namespace before {
// SHOW switch before
SDValue PerformDAGCombine(SDNode *N) {
  switch (N->getOpcode()) {
  case ISD::ADD:
    return combineAdd(N);
  case ISD::SETCC:
    return combineSetCC(N);
  default:
    return SDValue();
  }
}
// END
} // namespace before

namespace after {
// SHOW switch after
SDValue PerformDAGCombine(SDNode *N) {
  switch (N->getOpcode()) {
  case ISD::ADD:
    return combineAdd(N);
  case ISD::SETCC:
    return combineSetCC(N);
  case NVPTXISD::StoreRetval:
  case NVPTXISD::StoreRetvalV2:
  case NVPTXISD::StoreRetvalV4:
    return PerformStoreRetvalCombine(N);
  default:
    return SDValue();
  }
}
// END
} // namespace after
