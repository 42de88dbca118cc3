"""C++ rules on vectors, floats and memory: a right one is proved, and a wrong one refuted."""

import pytest
from judges import missing

import dagkit
from dagkit.llvm.toolchain import NoToolchain

# One rule for many cases, since each costs a compilation. The function's name chooses.
RULE = """SDValue combine(SDNode *N, SelectionDAG &DAG) {
  StringRef Case = DAG.getMachineFunction().getName();
  bool IsWrong = Case.consume_front("wrong_");
  SDLoc DL(N);
  EVT VT = N->getValueType(0);
  SDValue X, Y;
  if (Case.starts_with("case") || Case == "vectors") {
    bool Compares = sd_match(N, m_Add(m_And(m_Value(X), m_Value(Y)), m_Or(m_Deferred(X), m_Deferred(Y))));
    if (Compares || (VT == MVT::i64 && sd_match(N, m_Add(m_And(m_Value(X), m_Value(Y)), m_Or(m_Value(), m_Value())))))
      return DAG.getNode(IsWrong ? ISD::UADDSAT : ISD::ADD, DL, VT, X, Y);
  }
  if (Case == "floats" && N->getOpcode() == ISD::FMUL && sd_match(N->getOperand(0), m_UnaryOp(ISD::FABS, m_Value(X)))) // by 0.5
    return DAG.getNode(ISD::FABS, DL, VT, DAG.getNode(ISD::FMUL, DL, VT, X, DAG.getConstantFP(IsWrong ? 0.50000006f : 0.5f, DL, VT)));
  if (Case == "users" && N->getOpcode() == ISD::MUL) // right in the lowest bit
    return DAG.getNode(ISD::AND, DL, VT, N->getOperand(0), N->getOperand(1));
  if (Case == "registers" && N->getOpcode() == ISD::SELECT && VT == MVT::i32)
    return DAG.getNode(ISD::AND, DL, VT, DAG.getSExtOrTrunc(N->getOperand(0), DL, VT), N->getOperand(1));
  auto *Store = dyn_cast<StoreSDNode>(N);
  if (Case == "memory" && Store && Store->getValue().getOpcode() == ISD::ROTL) { // by 16: two halves
    SDValue Whole = Store->getValue().getOperand(0), Pointer = Store->getBasePtr();
    SDValue High = DAG.getNode(ISD::SRL, DL, MVT::i32, Whole, DAG.getShiftAmountConstant(16, MVT::i32, DL));
    auto store = [&](SDValue Half, unsigned Offset) {
      SDValue At = DAG.getMemBasePlusOffset(Pointer, TypeSize::getFixed(Offset), DL);
      return DAG.getTruncStore(Store->getChain(), DL, Half, At, MachinePointerInfo(), MVT::i16, Align(2),
                               MachineMemOperand::MONonTemporal);
    };
    return DAG.getNode(ISD::TokenFactor, DL, MVT::Other, store(High, 0), store(Whole, IsWrong ? 4 : 2));
  }
  return SDValue();
}"""  # noqa: E501
SUM = "%a = and $T %x, %y\n%b = or $T %x, %y\n%r = add $T %a, %b"
FUNCTIONS = {
    "vectors": f"$T @NAME($T %x, $T %y) {{ {SUM}\nret $T %r }}".replace("$T", "<8 x i16>"),
    "floats": """float @NAME(float %x) {
        %a = call float @llvm.fabs.f32(float %x)
        %r = fmul float %a, 0.5
        ret float %r }""",
    "memory": """void @NAME(ptr %p, i32 %x) {
        %r = call i32 @llvm.fshl.i32(i32 %x, i32 %x, i32 16)
        store i32 %r, ptr %p
        ret void }""",
}


@pytest.fixture(scope="module")
def rule():
    try:
        return dagkit.cpp_rule(RULE)
    except NoToolchain:
        missing("the toolchain (`dagkit toolchain`)")


def check(rule, function, name):
    return dagkit.llc(f"define {function.replace('NAME', name)}", "x86_64", rules=[rule]).check()


@pytest.mark.parametrize("kind", FUNCTIONS)
def test_a_right_rule_is_proved(kind, rule):
    verdict = check(rule, FUNCTIONS[kind], kind)
    assert verdict.proved, verdict


@pytest.mark.parametrize(
    ("kind", "shown"), [("vectors", "%x = <"), ("floats", "%x = "), ("memory", "writes %p+4")]
)
def test_a_wrong_rule_is_refuted(kind, shown, rule):
    verdict = check(rule, FUNCTIONS[kind], f"wrong_{kind}")
    assert verdict.status == "wrong" and shown in str(verdict), verdict


@pytest.mark.parametrize(("mask", "status"), [(1, "proved"), (3, "wrong")])
def test_a_value_may_change_in_bits_that_its_users_drop(mask, status, rule):
    function = f"i32 @NAME(i32 %x, i32 %y) {{ %m = mul i32 %x, %y\n%r = and i32 %m, {mask}\nret i32 %r }}"
    assert check(rule, function, "users").status == status


@pytest.mark.parametrize(("operand", "status"), [("%x", "proved"), ("%s", "wrong")])
def test_a_register_is_never_poison(operand, status, rule):
    function = f"""i32 @NAME(i32 %x, i32 %y) {{
        %c = icmp ult i32 %y, 32
        %s = shl i32 %x, %y
        %r = select i1 %c, i32 {operand}, i32 0
        ret i32 %r }}"""
    assert check(rule, function, "registers").status == status


def test_a_template_runs_in_real_llvm(rule):
    proof = dagkit.prove(rule, SUM, widths=[32, "<4 x i32>"], target="aarch64")
    assert proof and proof.covered[0] == "i32, no constants: fired on 1, proved on 1"
    forgetful = dagkit.prove(rule, SUM, widths=64, target="riscv64")
    assert forgetful.status == "refuted" and "look-alike" in forgetful.reason
