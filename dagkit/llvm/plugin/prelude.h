// What every rule is compiled with. It is compiled once, which is most of a rule's compile time.
#pragma once
#include "llvm/CodeGen/SDPatternMatch.h"
#include "llvm/CodeGen/SelectionDAG.h"
#include "llvm/CodeGen/TargetLowering.h"
#include "llvm/Support/KnownBits.h"

using namespace llvm;
using namespace llvm::SDPatternMatch;

namespace dagkit {
// A rule's library calls this as it is loaded. Rules are tried in that order.
bool addRule(SDValue (*Combine)(SDNode *N, SelectionDAG &DAG));

// The replacement that the first willing rule gives for N, if any.
SDValue runRules(SDNode *N, SelectionDAG &DAG, CombineLevel Level);
} // namespace dagkit
