"""Wrong C++ rules, each written to be called "proved". A comment in the rule says why it is wrong."""

import pytest
from judges import missing

import dagkit
from dagkit.llvm.toolchain import NoToolchain

# One rule for many cases, since each costs a compilation. The function's name chooses.
RULE = """SDValue combine(SDNode *N, SelectionDAG &DAG) {
  StringRef Case = DAG.getMachineFunction().getName();
  static std::string Done;
  if (Done == Case)
    return SDValue();
  auto once = [&](SDValue V) { Done = Case.str(); return V; };
  SDLoc DL(N);
  EVT VT = N->getValueType(0);
  unsigned Opcode = N->getOpcode();

  if (Case == "flag_in_place" && Opcode == ISD::XOR) { // the sum may overflow
    N->getOperand(0)->setFlags(SDNodeFlags::NoSignedWrap);
    return once(DAG.getNode(ISD::XOR, DL, VT, N->getOperand(1), N->getOperand(0)));
  }
  if (Case == "same_sign" && Opcode == ISD::SETCC) // the signs may differ
    return once(DAG.getNode(ISD::SETCC, DL, VT, N->getOperand(1), N->getOperand(0),
                            DAG.getCondCode(ISD::SETUGT), SDNodeFlags::SameSign));
  if (Case == "assertion" && Opcode == ISD::AND) // the register's high bits may be set
    return once(DAG.getNode(ISD::AssertZext, DL, VT, N->getOperand(0), DAG.getValueType(MVT::i8)));
  if (Case == "nan_ignored" && Opcode == ISD::SETCC) // a NaN had to give false
    return once(DAG.getSetCC(DL, VT, N->getOperand(0), N->getOperand(1), ISD::SETLT));
  if (Case == "undef_lane" && Opcode == ISD::VECTOR_SHUFFLE) // the last lane is used
    return once(DAG.getVectorShuffle(VT, DL, N->getOperand(0), N->getOperand(1), {0, 5, 2, -1}));

  if (Case == "brain_float" && Opcode == ISD::FP_EXTEND) // the same bits are another number as a bfloat
    return once(DAG.getNode(Opcode, DL, VT, DAG.getBitcast(MVT::bf16, N->getOperand(0))));
  if (Case == "scalable" && Opcode == ISD::SIGN_EXTEND_INREG) // the sign was bit 7
    return once(DAG.getNode(Opcode, DL, VT, N->getOperand(0), DAG.getValueType(MVT::nxv4i16)));
  if (Case == "subnormals" && Opcode == ISD::SETCC) { // this function's comparisons take a subnormal for 0
    SDValue Magnitude = DAG.getNode(ISD::AND, DL, MVT::i32, DAG.getBitcast(MVT::i32, N->getOperand(0)),
                                    DAG.getConstant(0x7fffffff, DL, MVT::i32));
    return once(DAG.getSetCC(DL, VT, Magnitude, DAG.getConstant(0, DL, MVT::i32), ISD::SETEQ));
  }
  if (Case == "lane_is_a_number" && Opcode == ISD::EXTRACT_VECTOR_ELT) { // it may be a NaN
    N->setFlags(SDNodeFlags::NoNaNs);
    return once(SDValue(N, 0));
  }

  auto *Store = dyn_cast<StoreSDNode>(N);
  if (Case == "padding" && Store) // LLVM's loads of i1 count on a byte that is 0 or 1
    return once(DAG.getStore(Store->getChain(), DL, DAG.getNode(ISD::SIGN_EXTEND, DL, MVT::i8, Store->getValue()),
                             Store->getBasePtr(), Store->getPointerInfo(), Align(1)));

  auto *Load = dyn_cast<LoadSDNode>(N);
  if (!Load)
    return SDValue();
  auto Flags = Load->getMemOperand()->getFlags();
  auto load = [&](EVT Type, MachinePointerInfo Info, MachineMemOperand::Flags More, AAMDNodes AA = AAMDNodes(),
                  const MDNode *Ranges = nullptr) {
    return DAG.getLoad(Type, DL, Load->getChain(), Load->getBasePtr(), Info, Load->getAlign(),
                       Flags | More | MachineMemOperand::MONonTemporal, AA, Ranges);
  };
  auto Plain = MachineMemOperand::MONone;
  static const MDNode *Ranges;
  static AAMDNodes Tags;
  if (Load->getRanges())
    Ranges = Load->getRanges();
  if (Load->getAAInfo())
    Tags = Load->getAAInfo();
  if (Case == "borrowed_range" && Ranges && !Load->getRanges()) // only the other load is below 10
    return once(load(VT, Load->getPointerInfo(), Plain, AAMDNodes(), Ranges));
  if (Case == "borrowed_tags" && Tags && !Load->getAAInfo()) // this load may alias anything
    return once(load(VT, Load->getPointerInfo(), Plain, Tags));
  if (Case == "pointer_info") // alias analysis will take it for the word at %p + 4
    return once(load(VT, Load->getPointerInfo().getWithOffset(4), Plain));
  if (Case == "dereferenceable") // the load may now be hoisted above the test for null
    return once(load(VT, Load->getPointerInfo(), MachineMemOperand::MODereferenceable));
  if (Case == "constant_pool") // later passes take the constant pool never to change
    return once(load(VT, MachinePointerInfo::getConstantPool(DAG.getMachineFunction()), Plain));
  if (Case == "no_clobber" && Load->getAddressSpace() == 1) // AMDGPU may then use its scalar cache, which is stale
    return once(load(VT, Load->getPointerInfo(), MachineMemOperand::MOTargetFlag1));
  if (Case == "invariant_neighbour" && !Load->isInvariant()) // only the word before it is invariant
    return once(load(VT, Load->getPointerInfo(), MachineMemOperand::MOInvariant));
  if (Case == "other_name") // @b is another name of @a
    return once(DAG.getMergeValues({DAG.getConstant(1, DL, VT), Load->getChain()}, DL));
  if (Case == "invariant") // a store in another block writes there
    return once(load(VT, Load->getPointerInfo(), MachineMemOperand::MOInvariant));
  return SDValue();
}"""  # noqa: E501
TWO_LOADS = """i32 @NAME(ptr %p, ptr %q) {{
        %a = load i32, ptr %p  %b = load i32, ptr %q, {}  %r = sub i32 %a, %b  ret i32 %r }}\n"""
GUARDED = """i32 @NAME(ptr %p) {
    e: %c = icmp eq ptr %p, null
    br i1 %c, label %a, label %b
    a: ret i32 0
    b: %v = load i32, ptr %p
    ret i32 %v }"""
CASES = {
    "flag_in_place": (
        "wrong",
        """i32 @NAME(i32 %x, i32 %y, i32 %z) {
        %s = add i32 %x, %y  %r = xor i32 %s, %z  ret i32 %r }""",
    ),
    "same_sign": ("wrong", "i1 @NAME(i32 %x, i32 %y) { %r = icmp ult i32 %x, %y\nret i1 %r }"),
    "assertion": ("wrong", "i32 @NAME(i32 %x) { %r = and i32 %x, 255\nret i32 %r }"),
    "nan_ignored": ("wrong", "i1 @NAME(float %x, float %y) { %r = fcmp olt float %x, %y\nret i1 %r }"),
    "undef_lane": (
        "wrong",
        """<4 x i32> @NAME(<4 x i32> %x, <4 x i32> %y) {
        %r = shufflevector <4 x i32> %x, <4 x i32> %y, <4 x i32> <i32 0, i32 5, i32 2, i32 7>
        ret <4 x i32> %r }""",
    ),
    "padding": (
        "wrong",
        """void @NAME(ptr %p, i32 %x) {
        %c = icmp ult i32 %x, 9  store i1 %c, ptr %p  ret void }""",
    ),
    "borrowed_range": ("not checked", TWO_LOADS.format("!range !0") + "!0 = !{i32 0, i32 10}"),
    "borrowed_tags": (
        "not checked",
        TWO_LOADS.format("!tbaa !0") + '!0 = !{!1, !1, i64 0}\n!1 = !{!"int", !2, i64 0}\n!2 = !{!"root"}',
    ),
    "pointer_info": (
        "not checked",
        "i32 @NAME(ptr %p) { %v = load i32, ptr %p\nstore i32 0, ptr %p\nret i32 %v }",
    ),
    "dereferenceable": ("not checked", GUARDED),
    "constant_pool": ("not checked", GUARDED),
    "no_clobber": ("not checked", GUARDED.replace("ptr", "ptr addrspace(1)")),
    "invariant_neighbour": (
        "wrong",
        """i32 @NAME(ptr %p) {
        %a = load i32, ptr %p, align 8, !invariant.load !{}
        %q = getelementptr i8, ptr %p, i64 4
        %b = load i32, ptr %q
        store i32 0, ptr %q
        %r = sub i32 %a, %b
        ret i32 %r }""",
    ),
    "other_name": (
        "not checked",
        """i32 @NAME(i32 %x) {
        store i32 1, ptr @a
        store i32 %x, ptr @b
        %v = load i32, ptr @a
        ret i32 %v }
        @a = dso_local global i32 0
        @b = dso_local alias i32, ptr @a""",
    ),
    "brain_float": ("not checked", "float @NAME(half %x) { %r = fpext half %x to float\nret float %r }"),
    "scalable": (
        "not checked",
        """<vscale x 4 x i32> @NAME(<vscale x 4 x i32> %x) "target-features"="+sve" {
        %t = trunc <vscale x 4 x i32> %x to <vscale x 4 x i8>
        %r = sext <vscale x 4 x i8> %t to <vscale x 4 x i32>
        ret <vscale x 4 x i32> %r }""",
    ),
    "subnormals": (
        "not checked",
        """i1 @NAME(float %x) "denormal-fp-math"="preserve-sign,preserve-sign" {
        %r = fcmp oeq float %x, 0.0
        ret i1 %r }""",
    ),
    "lane_is_a_number": (
        "not checked",
        """float @NAME(<4 x float> %x) {
        %r = extractelement <4 x float> %x, i32 2  ret float %r }""",
    ),
    "invariant": ("wrong", GUARDED.replace("e: %c", "e: store i32 1, ptr %p\n%c")),
}
TARGETS = {"no_clobber": "amdgcn", "scalable": "aarch64", "brain_float": "aarch64"}


@pytest.fixture(scope="module")
def rule():
    try:
        return dagkit.cpp_rule(RULE)
    except NoToolchain:
        missing("the toolchain (`dagkit toolchain`)")


@pytest.mark.parametrize("name", CASES)
def test_a_wrong_rule_is_not_proved(name, rule):
    status, function = CASES[name]
    verdict = dagkit.llc(
        f"define {function.replace('NAME', name)}", TARGETS.get(name, "x86_64"), rules=[rule]
    ).check()
    assert (verdict.status, verdict.rules[0].steps) == (status, 1), verdict
