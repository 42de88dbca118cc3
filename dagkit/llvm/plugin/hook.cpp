// Gets outside combines into an unmodified llc. LLVM has no plug-in point for them, so this
// overwrites the slot of PerformDAGCombine in the target's vtable. It is a workbench's trick: a real
// patch goes into DAGCombiner.cpp.
//
// The slot is changed in place. A copy of the table would need its length, which nothing records.
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/Target/RegisterTargetPassConfigCallback.h"
#include <bitset>
#include <map>
#include <sys/mman.h>
#include <unistd.h>

#if LLVM_VERSION_MAJOR != 22
#error "C++ rules need LLVM 22"
#endif
#if !defined(__GXX_ABI_VERSION) || !defined(__x86_64__) || !defined(__linux__)
#error "C++ rules need the Itanium C++ ABI, as on x86-64 Linux"
#endif

namespace {
using Combine = SDValue (*)(const TargetLowering *, SDNode *, TargetLowering::DAGCombinerInfo &);

Combine TargetsCombine; // what the slot held: one llc compiles for one target
std::map<const TargetLowering *, std::bitset<ISD::BUILTIN_OP_END>> AskedFor; // by each subtarget

SDValue hook(const TargetLowering *TLI, SDNode *N, TargetLowering::DAGCombinerInfo &DCI) {
  if (SDValue New = dagkit::runRules(N, DCI.DAG, DCI.getDAGCombineLevel()))
    return New;
  // The target's combine may count on seeing only its own opcodes and those that it asked for.
  bool IsWanted = N->getOpcode() >= ISD::BUILTIN_OP_END || AskedFor[TLI][N->getOpcode()];
  return IsWanted ? TargetsCombine(TLI, N, DCI) : SDValue();
}

// In this ABI an object starts with the address of its vtable, and a pointer to a virtual member
// holds the slot's offset in bytes, plus one.
Combine *findSlot(const TargetLowering *TLI) {
  struct MemberPointer { uintptr_t OffsetPlusOne, Adjustment; };
  auto Member = bit_cast<MemberPointer>(&TargetLowering::PerformDAGCombine);
  if (Member.OffsetPlusOne % sizeof(Combine) != 1 || Member.Adjustment != 0)
    reportFatalUsageError("this compiler lays out virtual functions in a way that dagkit does not know");
  char *Table = *reinterpret_cast<char *const *>(TLI);
  return reinterpret_cast<Combine *>(Table + Member.OffsetPlusOne - 1);
}

void install(TargetLowering *TLI) {
  if (Combine *Slot = findSlot(TLI); *Slot != hook) {
    uintptr_t Page = alignDown(reinterpret_cast<uintptr_t>(Slot), getpagesize());
    if (mprotect(reinterpret_cast<void *>(Page), getpagesize(), PROT_READ | PROT_WRITE) != 0)
      reportFatalUsageError("this system does not let dagkit write to LLVM's vtable");
    TargetsCombine = std::exchange(*Slot, hook);
  }
  // The combiner offers a target only the opcodes that it asked for, so ask for all of them.
  for (unsigned Opcode = 0; Opcode < ISD::BUILTIN_OP_END; ++Opcode) {
    AskedFor[TLI][Opcode] = TLI->hasTargetDAGCombine(ISD::NodeType(Opcode));
    TLI->setTargetDAGCombine(ISD::NodeType(Opcode));
  }
}

// A function's attributes choose its subtarget, and each subtarget has a TargetLowering.
struct InstallHook : FunctionPass {
  static inline char ID = 0;
  TargetMachine &TM;
  InstallHook(TargetMachine &TM) : FunctionPass(ID), TM(TM) {}

  bool runOnFunction(Function &F) override {
    const TargetLowering *TLI = TM.getSubtargetImpl(F)->getTargetLowering();
    if (TLI && !AskedFor.count(TLI))
      install(const_cast<TargetLowering *>(TLI));
    return false;
  }
};

RegisterTargetPassConfigCallback
    Registration([](TargetMachine &TM, PassManagerBase &PM, TargetPassConfig *) { PM.add(new InstallHook(TM)); });
} // namespace
