// Calls the user's rules, stops those that would wreck the DAG, and writes the log that firings.py reads.
//
// Only afterwards is it known whether a call did anything, and printing the DAG before each call
// would take too long. So a first run lists the calls that fired, and a second records those.
#include "llvm/CodeGen/FunctionLoweringInfo.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/PrettyStackTrace.h"

namespace {
cl::opt<std::string> LogPath("dagkit-log", cl::init("/dev/null"));
cl::list<unsigned> CallsToRecord("dagkit-record", cl::CommaSeparated);

std::vector<SDValue (*)(SDNode *, SelectionDAG &)> Rules;
unsigned Calls;

// What is kept while the combiner works on one block.
struct BlockState {
  std::pair<unsigned, int> Id{~0u, 0}; // the numbers of the function and of the block
  size_t Firings = 0, MostFirings = 0;
  DenseMap<const SDNode *, unsigned> Numbers; // a build without assertions has none of its own
} Block;

raw_ostream &log() {
  static std::error_code Error;
  static raw_fd_ostream Log(LogPath, Error);
  return Log;
}

unsigned number(const SDNode *N) { return Block.Numbers.try_emplace(N, Block.Numbers.size()).first->second; }

// What the prover must know of the target. A boolean's contents are 3 if they depend on what was compared.
void printTarget(const SelectionDAG &DAG) {
  const TargetLowering &TLI = DAG.getTargetLoweringInfo();
  int Scalar = TLI.getBooleanContents(/*isVec=*/false, /*isFloat=*/false);
  bool Depends = Scalar != TLI.getBooleanContents(/*isVec=*/false, /*isFloat=*/true);
  log() << DAG.getDataLayout().isBigEndian() << '\t' << (Depends ? 3 : Scalar) << '\t'
        << int(TLI.getBooleanContents(/*isVec=*/true, /*isFloat=*/false)) << '\t';
}

// The virtual register of each argument, if each arrives in just one.
void printArguments(const SelectionDAG &DAG) {
  const Function &F = DAG.getMachineFunction().getFunction();
  auto LiveIns = DAG.getMachineFunction().getRegInfo().liveins();
  auto takesOneRegister = [&](const Argument &A) {
    EVT VT = DAG.getTargetLoweringInfo().getValueType(DAG.getDataLayout(), A.getType(), /*AllowUnknown=*/true);
    return VT != MVT::Other && DAG.getTargetLoweringInfo().getNumRegisters(F.getContext(), VT) == 1;
  };
  if (LiveIns.size() != F.arg_size() || !all_of(F.args(), takesOneRegister))
    return;
  for (const Argument &A : F.args()) {
    log() << "argument\t" << LiveIns[A.getArgNo()].second.virtRegIndex() << '\t';
    A.printAsOperand(log(), /*PrintType=*/false);
    log() << '\n';
  }
}

// As in a dump, but each constant has a line of its own, and a float's ends with its exact bits.
void printDAG(StringRef Moment, const SelectionDAG &DAG) {
  for (const SDNode &N : DAG.allnodes()) {
    log() << Moment << " t" << number(&N) << ": ";
    N.print_types(log(), &DAG);
    log() << " = " << N.getOperationName(&DAG);
    std::string Details;
    raw_string_ostream Stream(Details);
    N.print_details(Stream, &DAG);
    llvm::replace(Details, '\n', ' '); // inline assembly can have several lines
    log() << Details;
    ListSeparator Comma(",");
    for (SDValue Operand : N.ops())
      log() << Comma << " t" << number(Operand.getNode()) << ':' << Operand.getResNo();
    if (auto *Float = dyn_cast<ConstantFPSDNode>(&N))
      Float->getValueAPF().bitcastToAPInt().print(log() << "\tbits ", /*isSigned=*/false);
    log() << '\n';
  }
}

// A hash of the DAG's first nodes. New nodes go to the end, so it changes only if a rule edits an old one.
hash_code fingerprint(const SelectionDAG &DAG, size_t Count) {
  uint64_t Hash = 0;
  auto mix = [&](uint64_t Word) { Hash = (rotl(Hash, 23) ^ Word) * 0x9e3779b97f4a7c15; };
  for (auto N = DAG.allnodes_begin(); Count-- && N != DAG.allnodes_end(); ++N) {
    mix(N->getOpcode());
    mix(N->getFlags().Flags);
    for (SDValue Operand : N->ops())
      mix(reinterpret_cast<uintptr_t>(Operand.getNode()) + Operand.getResNo());
  }
  return Hash;
}

// Whether a node of plain arithmetic has operands of the types that its opcode asks for.
bool isWellTyped(const SDNode &N, const SelectionDAG &DAG) {
  auto type = [&](unsigned Operand) { return N.getOperand(Operand).getValueType(); };
  EVT VT = N.getValueType(0);
  switch (N.getOpcode()) {
  case ISD::SHL: case ISD::SRL: case ISD::SRA: case ISD::ROTL: case ISD::ROTR: case ISD::ABS:
  case ISD::CTPOP: case ISD::CTLZ: case ISD::CTTZ: case ISD::BSWAP: case ISD::BITREVERSE: case ISD::FREEZE:
    return type(0) == VT;
  case ISD::ZERO_EXTEND: case ISD::SIGN_EXTEND: case ISD::ANY_EXTEND:
    return type(0).bitsLT(VT);
  case ISD::TRUNCATE:
    return type(0).bitsGT(VT);
  case ISD::SETCC:
    return type(0) == type(1);
  case ISD::SELECT:
    return type(1) == VT && type(2) == VT;
  default:
    bool IsBinary = !N.isTargetOpcode() && DAG.getTargetLoweringInfo().isBinOp(N.getOpcode());
    return !IsBinary || (type(0) == VT && type(1) == VT);
  }
}

// LLVM checks these only in a build with assertions. Others go on, and emit wrong code or hang.
void checkReplacement(SDNode *N, SDValue New, const SelectionDAG &DAG, size_t OldSize) {
  size_t Index = 0;
  for (const SDNode &Each : DAG.allnodes())
    if (Index++ >= OldSize && !isWellTyped(Each, DAG))
      reportFatalUsageError("the rule made a node '" + Twine(Each.getOperationName(&DAG)) +
                            "' whose operands have the wrong types");
  bool IsWhole = N->getNumValues() == New->getNumValues();
  bool Fits = IsWhole ? equal(N->values(), New->values())
                      : N->getNumValues() == 1 && N->getValueType(0) == New.getValueType();
  if (!Fits)
    reportFatalUsageError("the rule replaced a node of type " + Twine(N->getValueType(0).getEVTString()) +
                          " with one of type " + New.getValueType().getEVTString() +
                          ", or with another number of results");
  if (New.getNode() != N && N->isPredecessorOf(New.getNode()))
    reportFatalUsageError("the rule's replacement uses the node that it replaces, which makes a cycle");
}

SDValue runRule(unsigned Rule, SDNode *N, SelectionDAG &DAG, CombineLevel Level) {
  std::string Opcode = N->getOperationName(&DAG), Function = DAG.getMachineFunction().getName().str();
  PrettyStackTraceFormat Trace("dagkit: rule %u, on a node '%s' of @%s", Rule, Opcode.c_str(), Function.c_str());
  bool IsRecorded = is_contained(CallsToRecord, ++Calls);
  if (IsRecorded)
    printDAG("before", DAG);
  size_t Size = DAG.allnodes_size();
  SDValue Root = DAG.getRoot();
  hash_code Before = fingerprint(DAG, Size);

  SDValue New = Rules[Rule](N, DAG);

  bool IsReplaced = New && New.getNode() != N;
  if (!IsReplaced && fingerprint(DAG, Size) == Before)
    return New;
  if (New)
    checkReplacement(N, New, DAG, Size);
  if (++Block.Firings > Block.MostFirings)
    reportFatalUsageError("the rule does not stop: it has fired " + Twine(Block.MostFirings) +
                          " times in one block, last on a node '" + Opcode + "' of @" + Function +
                          ". Its result may match it again, or one of LLVM's combines may undo it");
  if (IsRecorded) {
    printDAG("after", DAG);
    printArguments(DAG);
  }
  SDValue Result = New ? New : SDValue(N, 0);
  log() << "fired\t" << Calls << '\t' << Rule << '\t' << int(Level) << '\t' << number(N) << '\t'
        << number(Result.getNode()) << '\t' << Result.getResNo() << '\t' << number(Root.getNode()) << '\t'
        << Root.getResNo() << '\t';
  printTarget(DAG);
  log() << Function << '\t';
  DAG.FLI->MBB->getBasicBlock()->printAsOperand(log(), /*PrintType=*/false);
  (log() << '\n').flush();
  return New;
}
} // namespace

bool dagkit::addRule(SDValue (*Combine)(SDNode *, SelectionDAG &)) {
  Rules.push_back(Combine);
  return true;
}

SDValue dagkit::runRules(SDNode *N, SelectionDAG &DAG, CombineLevel Level) {
  std::pair Id(DAG.getMachineFunction().getFunctionNumber(), DAG.FLI->MBB->getNumber());
  if (Id != Block.Id)
    Block = {Id, 0, 1000 + 4 * size_t(DAG.allnodes_size()), {}};
  for (unsigned Rule = 0; Rule < Rules.size(); ++Rule)
    if (SDValue New = runRule(Rule, N, DAG, Level))
      return New;
  return SDValue();
}
