// Lesson 5's hunks, in our own words. course/machinery/hunks.py explains the marks.
#include "llvm/CodeGen/SelectionDAGAddressAnalysis.h"

// Stand-ins for the members and the local variables of DAGCombiner, which no header declares.
extern SelectionDAG &DAG;
extern SmallVector<StoreSDNode *> StoreNodes;
extern SDLoc DL;
int64_t offsetOf(StoreSDNode *Store);
bool haveSameKindOfValue(StoreSDNode *A, StoreSDNode *B);
SDValue makeWideStore(SDValue Chain, ArrayRef<StoreSDNode *> Merged);

// REAL https://reviews.llvm.org/D31068

namespace before {
// SHOW match before
void consider(StoreSDNode *St, StoreSDNode *Other) {
  if (Other->isVolatile() || Other->isIndexed())
    return;
  if (Other->getMemoryVT() != St->getMemoryVT())
    return; // but see exercise 3
  auto Ours = BaseIndexOffset::match(St, DAG);
  auto Theirs = BaseIndexOffset::match(Other, DAG);
  if (!Ours.equalBaseIndex(Theirs, DAG))
    return;
  // Two constants, two loaded values or two lanes
  if (haveSameKindOfValue(St, Other))
    StoreNodes.push_back(Other);
}
// END
} // namespace before

// SHOW match after
bool CandidateMatch(StoreSDNode *St, StoreSDNode *Other) {
  if (Other->isVolatile() || Other->isIndexed())
    return false;
  if (Other->getMemoryVT() != St->getMemoryVT())
    return false; // but see exercise 3
  auto Ours = BaseIndexOffset::match(St, DAG);
  auto Theirs = BaseIndexOffset::match(Other, DAG);
  if (!Ours.equalBaseIndex(Theirs, DAG))
    return false;
  // Two constants, two loaded values or two lanes
  return haveSameKindOfValue(St, Other);
}
// END

// SHOW search unchanged
// The nodes that have N as their chain.
SmallVector<SDNode *> chainUsers(SDNode *N) {
  SmallVector<SDNode *> Users;
  for (SDUse &Use : N->uses())
    if (Use.getOperandNo() == 0)
      Users.push_back(Use.getUser());
  return Users;
}

void addParallelStores(StoreSDNode *St) {
  SDNode *Root = St->getChain().getNode();
  SmallVector<SDNode *> Parents = {Root};
  if (auto *Load = dyn_cast<LoadSDNode>(Root)) {
    Root = Load->getChain().getNode(); // climb
    Parents.clear();
    for (SDNode *User : chainUsers(Root))
      if (isa<LoadSDNode>(User))
        Parents.push_back(User);
  }
  for (SDNode *Parent : Parents)
    for (SDNode *User : chainUsers(Parent))
      if (auto *Other = dyn_cast<StoreSDNode>(User))
        if (CandidateMatch(St, Other))
          StoreNodes.push_back(Other);
}
// END

namespace before {
// SHOW walk before
void getStoreMergeCandidates(StoreSDNode *St) {
  addParallelStores(St);
}
// END

// SHOW caller before
SDValue merge(ArrayRef<StoreSDNode *> Merged) {
  SmallVector<SDValue> Chains;
  for (StoreSDNode *Store : Merged)
    Chains.push_back(Store->getChain());
  SDValue Chain = DAG.getTokenFactor(DL, Chains);
  return makeWideStore(Chain, Merged);
}
// END
} // namespace before

namespace after {
// SHOW walk after
void getStoreMergeCandidates(StoreSDNode *St) {
  StoreSDNode *Top = St;
  while (isa<StoreSDNode>(Top->getChain())) {
    auto *Above = cast<StoreSDNode>(Top->getChain());
    if (!CandidateMatch(St, Above))
      break;
    if (offsetOf(Above) > offsetOf(Top))
      break;
    StoreNodes.push_back(Top);
    Top = Above;
  }
  addParallelStores(Top);
}
// END

// SHOW chain after
SDValue getMergeStoreChains(ArrayRef<StoreSDNode *> Merged) {
  SmallVector<SDValue> Chains;
  for (StoreSDNode *Store : Merged) {
    SDValue Chain = Store->getChain();
    if (!is_contained(Merged, Chain.getNode()))
      Chains.push_back(Chain);
  }
  return DAG.getTokenFactor(DL, Chains);
}
// END

// SHOW caller after
SDValue merge(ArrayRef<StoreSDNode *> Merged) {
  SDValue Chain = getMergeStoreChains(Merged);
  return makeWideStore(Chain, Merged);
}
// END
} // namespace after
