// Lesson 7's hunks, in our own words. course/machinery/hunks.py explains the marks.
#include "llvm/ADT/SetVector.h"
#include "llvm/IR/Instructions.h"

// Stand-ins for the members of PointerReplacer, which no header declares.
extern Instruction *Root;
extern SmallSetVector<Instruction *, 4> Worklist;
extern SmallPtrSet<Instruction *, 32> ValuesToRevisit;
bool isAvailable(Value *Arm);
Value *getReplacement(Value *Old);

unsigned spaceOf(Value *Pointer) { return Pointer->getType()->getPointerAddressSpace(); }

// REAL https://github.com/llvm/llvm-project/pull/98456/commits/703edf4c5668ebe6826c7c9008ff5b537b8af826

namespace original {
bool collectUsersRecursive(Instruction *Pointer);

// SHOW refuse before
bool visitSelect(SelectInst *SI) {
  if (!isAvailable(SI->getTrueValue()) ||
      !isAvailable(SI->getFalseValue())) {
    ValuesToRevisit.insert(SI);
    return true;
  }
  Worklist.insert(SI);
  return collectUsersRecursive(SI);
}
// END
} // namespace original

namespace revision1 {
bool collectUsersRecursive(Instruction *Pointer);

// SHOW climb after
bool foundASC(Value *Arm, SelectInst *SI) {
  auto *I = dyn_cast<Instruction>(Arm);
  if (!I || I == Root)
    return false;
  if (auto *Cast = dyn_cast<AddrSpaceCastInst>(I))
    return Cast->getSrcAddressSpace() == spaceOf(Root) &&
           Cast->getDestAddressSpace() == spaceOf(SI);
  unsigned Up = isa<Instruction>(I->getOperand(0)) ? 0 : 1;
  return foundASC(I->getOperand(Up), SI);
}

bool hasConflictingAS(SelectInst *SI) {
  return foundASC(SI->getTrueValue(), SI) !=
         foundASC(SI->getFalseValue(), SI);
}
// END

// SHOW refuse after
bool visitSelect(SelectInst *SI) {
  if (hasConflictingAS(SI))
    return false;
  if (!isAvailable(SI->getTrueValue()) ||
      !isAvailable(SI->getFalseValue())) {
    ValuesToRevisit.insert(SI);
    return true;
  }
  Worklist.insert(SI);
  return collectUsersRecursive(SI);
}
// END
} // namespace revision1

// REAL https://github.com/llvm/llvm-project/pull/98456/commits/f9c9e3cd69d7a6d96e88ba817b09862816c5ca06

namespace revision2 {
bool foundASC(Value *Arm, SelectInst *SI);
bool visit(Instruction *I);

// SHOW conflict before
bool hasConflictingAS(SelectInst *SI) {
  return foundASC(SI->getTrueValue(), SI) !=
         foundASC(SI->getFalseValue(), SI);
}
// END

// SHOW count before
bool collectUsersRecursive(Instruction *Pointer) {
  for (User *U : Pointer->users()) {
    if (!visit(cast<Instruction>(U)))
      return false;
  }
  return true;
}
// END

// SHOW decide before
bool visitSelect(SelectInst *SI) {
  if (hasConflictingAS(SI))
    return false;
  if (!isAvailable(SI->getTrueValue()) ||
      !isAvailable(SI->getFalseValue())) {
    ValuesToRevisit.insert(SI);
    return true;
  }
  Worklist.insert(SI);
  return collectUsersRecursive(SI);
}
// END

// SHOW carry before
bool visit(Instruction *I) {
  if (auto *SI = dyn_cast<SelectInst>(I))
    return visitSelect(SI);
  Worklist.insert(I);
  if (isa<GetElementPtrInst>(I))
    return collectUsersRecursive(I);
  if (isa<AddrSpaceCastInst>(I))
    return collectUsersRecursive(I);
  // Nothing below a load is visited.
  return isa<LoadInst>(I);
}
// END
} // namespace revision2

namespace revision3 {
bool visit(Instruction *I, AddrSpaceCastInst *ASC);

// SHOW conflict after
DenseMap<SelectInst *, unsigned> NumValidAscFound;

bool hasConflictingAS(SelectInst *SI,
                      AddrSpaceCastInst *ASC) {
  return ASC->getDestAddressSpace() != spaceOf(SI);
}
// END

// SHOW count after
bool collectUsersRecursive(Instruction *Pointer,
                           AddrSpaceCastInst *ASC) {
  for (User *U : Pointer->users()) {
    auto *SI = dyn_cast<SelectInst>(U);
    if (SI && ASC && !hasConflictingAS(SI, ASC))
      NumValidAscFound[SI] += 1;
    if (!visit(cast<Instruction>(U), ASC))
      return false;
  }
  return true;
}
// END

// SHOW decide after
bool visitSelect(SelectInst *SI,
                 AddrSpaceCastInst *ASC) {
  if (!isAvailable(SI->getTrueValue()) ||
      !isAvailable(SI->getFalseValue())) {
    ValuesToRevisit.insert(SI);
    return true;
  }
  if (NumValidAscFound.lookup(SI) == 1)
    return false;
  Worklist.insert(SI);
  return collectUsersRecursive(SI, ASC);
}
// END

// SHOW carry after
bool visit(Instruction *I, AddrSpaceCastInst *ASC) {
  if (auto *SI = dyn_cast<SelectInst>(I))
    return visitSelect(SI, ASC);
  Worklist.insert(I);
  if (isa<GetElementPtrInst>(I))
    return collectUsersRecursive(I, ASC);
  if (auto *NextASC = dyn_cast<AddrSpaceCastInst>(I)) {
    unsigned Space = ASC ? spaceOf(ASC) : spaceOf(Root);
    if (NextASC->getSrcAddressSpace() != Space)
      return false;
    return collectUsersRecursive(I, NextASC);
  }
  // Nothing below a load is visited.
  return isa<LoadInst>(I);
}
// END
} // namespace revision3

// REAL https://github.com/llvm/llvm-project/pull/98987/files

namespace crashing {
// SHOW rebuild before
Value *rebuild(SelectInst *SI) {
  Value *A = getReplacement(SI->getTrueValue());
  Value *B = getReplacement(SI->getFalseValue());
  return SelectInst::Create(SI->getCondition(), A, B);
}
// END
} // namespace crashing

namespace landed {
// SHOW rebuild after
Value *rebuild(SelectInst *SI) {
  Value *A = getReplacement(SI->getTrueValue());
  Value *B = getReplacement(SI->getFalseValue());
  if (!A)
    A = SI->getTrueValue();
  if (!B)
    B = SI->getFalseValue();
  return SelectInst::Create(SI->getCondition(), A, B);
}
// END
} // namespace landed
