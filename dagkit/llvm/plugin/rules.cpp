// Calls the user's rules, stops those that would wreck the DAG, and writes the log that firings.py reads.
//
// Only afterwards is it known whether a call did anything, and printing the DAG before each call
// would take too long. So a first run lists the calls that fired, and a second records those.
#include "llvm/CodeGen/FunctionLoweringInfo.h"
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

// Whether each truth value that the node gives or takes is 0 or 1, as the prover assumes. In a type
// wider than i1, that is up to the target and to whatever made the value.
bool hasPlainBooleans(const SDNode &N, const SelectionDAG &DAG) {
  auto isPlain = [&](EVT Boolean, EVT Compared) {
    auto Contents = DAG.getTargetLoweringInfo().getBooleanContents(Compared);
    return !Boolean.isScalarInteger() || Boolean == MVT::i1 || Contents == TargetLowering::ZeroOrOneBooleanContent;
  };
  switch (N.getOpcode()) {
  case ISD::SETCC:
    return isPlain(N.getValueType(0), N.getOperand(0).getValueType());
  case ISD::SADDO: case ISD::UADDO: case ISD::SSUBO: case ISD::USUBO: case ISD::SMULO: case ISD::UMULO:
    return isPlain(N.getValueType(1), N.getValueType(0));
  case ISD::SELECT: {
    SDValue Condition = N.getOperand(0);
    bool IsComparison = Condition.getOpcode() == ISD::SETCC && hasPlainBooleans(*Condition.getNode(), DAG);
    return IsComparison || Condition.getValueType() == MVT::i1;
  }
  default:
    return true;
  }
}

// As in a dump, but each constant has a line of its own: two different floats can print alike.
void printDAG(StringRef Moment, const SelectionDAG &DAG) {
  for (const SDNode &N : DAG.allnodes()) {
    log() << Moment << " t" << number(&N) << ": ";
    N.print_types(log(), &DAG);
    log() << " = " << N.getOperationName(&DAG);
    std::string Details;
    raw_string_ostream Stream(Details);
    N.print_details(Stream, &DAG);
    llvm::replace(Details, '\n', ' '); // inline assembly can have several lines
    log() << Details << (hasPlainBooleans(N, DAG) ? "" : "<wide boolean>");
    ListSeparator Comma(",");
    for (SDValue Operand : N.ops())
      log() << Comma << " t" << number(Operand.getNode()) << ':' << Operand.getResNo();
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
  if (IsRecorded)
    printDAG("after", DAG);
  SDValue Result = New ? New : SDValue(N, 0);
  log() << "fired\t" << Calls << '\t' << Rule << '\t' << int(Level) << '\t' << number(N) << '\t'
        << number(Result.getNode()) << '\t' << Result.getResNo() << '\t' << Function << '\t';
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
