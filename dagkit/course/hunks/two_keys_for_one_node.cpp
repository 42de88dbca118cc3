// Lesson 6's hunks, in our own words. course/machinery/hunks.py explains the marks.

// Stand-ins for what is private to SelectionDAG.cpp.
void AddNodeIDNode(FoldingSetNodeID &ID, unsigned Opcode, EVT Type, SDValue Operand);
SDNode *findInCSEMap(const FoldingSetNodeID &ID);
SDValue makeCast(EVT Type, SDValue Pointer, unsigned From, unsigned To);

// REAL https://github.com/llvm/llvm-project/pull/122912/files

namespace before {
// SHOW profile before
void AddNodeIDCustom(FoldingSetNodeID &ID, SDNode *N) {
  switch (N->getOpcode()) {
  case ISD::FrameIndex: {
    auto *Slot = cast<FrameIndexSDNode>(N);
    ID.AddInteger(Slot->getIndex());
    break;
  }
  // ... a case for most other nodes with details
  }
}
// END
} // namespace before

namespace after {
// SHOW profile after
void AddNodeIDCustom(FoldingSetNodeID &ID, SDNode *N) {
  switch (N->getOpcode()) {
  case ISD::FrameIndex: {
    auto *Slot = cast<FrameIndexSDNode>(N);
    ID.AddInteger(Slot->getIndex());
    break;
  }
  case ISD::ADDRSPACECAST: {
    auto *Cast = cast<AddrSpaceCastSDNode>(N);
    ID.AddInteger(Cast->getSrcAddressSpace());
    ID.AddInteger(Cast->getDestAddressSpace());
    break;
  }
  // ... a case for most other nodes with details
  }
}
// END
} // namespace after

// REAL https://github.com/llvm/llvm-project/blob/llvmorg-20.1.0/llvm/lib/CodeGen/SelectionDAG/SelectionDAG.cpp

// SHOW key unchanged
SDValue getAddrSpaceCast(EVT Type, SDValue Pointer,
                         unsigned From, unsigned To) {
  FoldingSetNodeID Key;
  AddNodeIDNode(Key, ISD::ADDRSPACECAST, Type, Pointer);
  Key.AddInteger(From);
  Key.AddInteger(To);
  // This compares Key with each profile in its bucket.
  if (SDNode *Existing = findInCSEMap(Key))
    return SDValue(Existing, 0);
  return makeCast(Type, Pointer, From, To);
}
// END
