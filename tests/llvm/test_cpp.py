"""C++ rules in real llc. They need `dagkit toolchain`."""

import pytest
from examples import notebook
from judges import DATA, missing

import dagkit
from dagkit import cli
from dagkit.dag.snapshot import snapshot_at
from dagkit.llvm import llc
from dagkit.llvm.architectures import architecture_of_triple
from dagkit.llvm.process import run_program
from dagkit.llvm.toolchain import NoToolchain, find_toolchain

TARGETS = ["riscv32", "x86_64", "nvptx64", "amdgcn"]


def ir(name="f", inner="and", flags=""):
    return f"""define i32 @{name}(i32 %x, i32 %y) {{
      %both = {inner} i32 %x, %y
      %either = or i32 %x, %y
      %r = add {flags} i32 %both, %either
      ret i32 %r
    }}"""


def text(body):
    return f"""SDValue combine(SDNode *N, SelectionDAG &DAG) {{
  SDValue X, Y;
  if (!sd_match(N, m_Add(m_And(m_Value(X), m_Value(Y)), m_Or(m_Deferred(X), m_Deferred(Y)))))
    return SDValue();
  {body}
}}"""


RIGHT = text("return DAG.getNode(ISD::ADD, SDLoc(N), N->getValueType(0), X, Y);")
WRONG = RIGHT.replace("ISD::ADD", "ISD::OR")

# One rule for many cases, since each costs a compilation. The function's name chooses.
MANY = text("""StringRef Case = DAG.getMachineFunction().getName();
  SDLoc DL(N);
  EVT VT = N->getValueType(0);
  auto add = [&](SDValue A, SDValue B, SDNodeFlags Flags = {}) { return DAG.getNode(ISD::ADD, DL, VT, A, B, Flags); };
  if (Case == "adds_nsw") return add(X, Y, SDNodeFlags::NoSignedWrap);
  if (Case == "keeps_flags") return add(X, Y, N->getFlags());
  if (Case == "unknown_node") return DAG.getNode(ISD::CLMUL, DL, VT, X, Y);
  if (Case == "unknown_flag") return add(X, Y, SDNodeFlags::InBounds);
  if (Case == "in_place" && !N->getFlags().hasNoUnsignedWrap()) N->setFlags(SDNodeFlags::NoUnsignedWrap);
  if (Case == "wide_condition") // right only if any value but 0 counts as true
    return DAG.getNode(ISD::SELECT, DL, VT, X, add(X, Y), Y);
  if (Case == "comparison") {
    SDValue IsZero = DAG.getSetCC(DL, MVT::i1, X, DAG.getConstant(0, DL, VT), ISD::SETEQ);
    SDValue Negated = DAG.getNode(ISD::MUL, DL, VT, Y, DAG.getAllOnesConstant(DL, VT));
    return DAG.getSelect(DL, VT, IsZero, Y, DAG.getNode(ISD::SUB, DL, VT, X, Negated));
  }
  if (Case == "crashes") return *(SDValue *volatile)nullptr;
  if (Case == "asserts") return N->getOperand(7);
  if (Case == "endless") return add(N->getOperand(1), N->getOperand(0), SDNodeFlags());
  if (Case == "grows") return add(DAG.getNode(ISD::AND, DL, VT, DAG.getNode(ISD::BSWAP, DL, VT, add(X, Y)), Y),
                                  DAG.getNode(ISD::OR, DL, VT, DAG.getNode(ISD::BSWAP, DL, VT, add(X, Y)), Y));
  if (Case == "hangs") for (volatile bool Always = true; Always;);
  if (Case == "wrong_type") return DAG.getConstant(1, DL, MVT::i64);
  if (Case == "wrong_operand") return add(X, DAG.getConstant(1, DL, MVT::i64));
  if (Case == "cycle") return DAG.getNode(ISD::BSWAP, DL, VT, SDValue(N, 0));
  if (Case == "prints") outs() << "hello from C++";
  return SDValue();""")  # noqa: E501


@pytest.fixture(autouse=True)
def toolchain():
    try:
        find_toolchain()
    except NoToolchain:
        missing("the toolchain (`dagkit toolchain`)")


def run(source, rule=RIGHT, target="riscv32", **keywords):
    return dagkit.llc(source, target, rules=[dagkit.cpp_rule(rule)], **keywords)


@pytest.mark.parametrize("target", TARGETS)
def test_a_right_rule_is_proved(target):
    real = run(ir(), target=target)
    assert len(real.asm.split("\n")) < len(real.asm_without_rules.split("\n"))
    assert (verdict := real.check()).ok and verdict.proved, verdict


@pytest.mark.parametrize("target", TARGETS)
def test_a_wrong_rule_is_refuted(target):
    real = run(ir(), WRONG, target)
    verdict = real.check()
    assert not verdict.ok and not verdict.proved and real.steps[verdict.step].rule == "rule.cpp"
    assert verdict.counterexample.expected != verdict.counterexample.got


def test_a_firing_is_the_dag_before_and_the_change():
    steps = run(ir()).steps
    before, after = ([node.opcode for node in snapshot_at(steps, at).nodes.values()] for at in (0, 1))
    assert {"and", "or", "add"} <= set(before) and not {"and", "or"} & set(after) and "add" in after
    assert [(step.function, step.block, step.phase) for step in steps] == [("f", "0", "combine")] * 2


@pytest.mark.parametrize("target", ["x86", "nvptx", "amdgpu"])
def test_a_rule_that_never_fires_changes_nothing_and_says_so(target):
    real = run((DATA / "c" / f"{target}.ll").read_text(), target=None)
    assert real.asm == real.asm_without_rules and real.steps == []
    assert "never fired. LLVM's generic combines go first" in repr(real)
    assert not real.check().proved


def test_flags_go_to_the_prover():
    assert run(ir("keeps_flags", flags="nuw"), MANY).check().proved
    assert run(ir("adds_nsw"), MANY).check().counterexample
    assert run(ir("in_place"), MANY).check().counterexample.got == "poison"


@pytest.mark.parametrize("case", ["unknown_node", "unknown_flag", "wide_condition"])
def test_what_the_prover_cannot_judge_is_not_proved(case):
    verdict = run(ir(case), MANY, "x86_64").check()
    assert not verdict.proved and not verdict.counterexample and "not proved" in repr(verdict)


def test_constants_and_comparisons_go_to_the_prover():
    assert run(ir("comparison"), MANY).check().proved


def test_a_block_with_inline_assembly_is_recorded_whole():
    source = ir().replace("ret i32", 'call void asm sideeffect "nop\\0Anop", "r"(i32 %r)\n ret i32')
    real = run(source)
    assert real.check().proved and all(node.types != ("?",) for node in real.steps[0].added)


def test_a_vector_is_not_proved():
    verdict = run(ir().replace("i32", "<4 x i32>"), WRONG, "x86_64").check()
    assert not verdict.proved and not verdict.ok


def test_firings_that_are_not_recorded_are_not_proved(monkeypatch):
    monkeypatch.setattr(llc, "MAX_RECORDED", 1)
    real = run(ir("f") + ir("g"))
    assert len(real.steps) == 2 and not real.check().proved and "first 1 of 2" in real.notes[0]


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ("crashes", "in rule.cpp, on a node 'add' of @crashes: it crashed"),
        ("asserts", "Invalid child # of SDNode"),
        ("grows", "does not stop"),
        ("endless", "does not stop"),
        ("wrong_type", "type i32 with one of type i64"),
        ("wrong_operand", "'add' whose operands have the wrong types"),
        ("cycle", "makes a cycle"),
    ],
)
def test_a_bad_rule_is_a_message(case, message):
    with pytest.raises(dagkit.Error, match=message):
        run(ir(case), MANY)


def test_an_endless_loop_in_the_rule(monkeypatch):
    monkeypatch.setattr(llc, "TIMEOUT", 1)
    with pytest.raises(dagkit.Error, match="did not finish"):
        run(ir("hangs"), MANY)


def test_what_a_rule_prints_is_shown_and_stays_out_of_the_assembly():
    real = run(ir("prints"), MANY)
    assert "hello from C++" in real.notes[-1] and "hello" not in real.asm


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (text("return Z;"), r"rule.cpp:5:10: error: 'Z' was not declared"),
        (
            text("return sd_match(N, m_Add(X, Y)) ? X : Y;"),
            r"rule.cpp:5:\d+: error: .*no member named 'match'",
        ),
        (RIGHT[:-1], r"rule.cpp:1:\d+: error: expected '}'"),
        ("SDValue visit(SDNode *N);", r"must define `SDValue combine"),
    ],
)
def test_a_compile_error_is_at_the_users_line(rule, message):
    with pytest.raises(dagkit.Error, match=message):
        dagkit.cpp_rule(rule)


def test_a_rule_that_cannot_be_loaded_is_not_left_out():
    lacking = dagkit.cpp_rule("SDValue helper();\n" + text("return helper();"))
    with pytest.raises(dagkit.Error, match=r"undefined symbol: \w*helper"):
        dagkit.llc(ir(), rules=[lacking, dagkit.cpp_rule(RIGHT)])


def test_rules_are_tried_in_order():
    right, wrong = dagkit.cpp_rule(RIGHT), dagkit.cpp_rule(WRONG)
    assert not dagkit.llc(ir(), rules=[wrong, right]).check().ok
    reports = dagkit.llc(ir(), rules=[right, wrong, right]).check().rules
    assert [report.status for report in reports] == ["proved", "never fired"]


def test_the_flags_reach_llc():
    multiply = (DATA / "faults" / "multiply.ll").read_text()
    assert "__muldi3" not in run(multiply, target=None, features=["+m"]).asm
    assert "mulhu" in run(multiply, cpu="sifive-e31").asm
    assert run(ir(), target="aarch64", opt_level=0).steps
    with pytest.raises(dagkit.Error, match="not a recognized feature"):
        run(multiply, features="+wings")


def test_the_cache_goes_by_content(tmp_path):
    (tmp_path / "mine.cpp").write_text(RIGHT)
    library = dagkit.cpp_rule(RIGHT).library()
    built = library.stat().st_mtime_ns
    assert dagkit.cpp_rule(str(tmp_path / "mine.cpp")).library() == library
    assert library.stat().st_mtime_ns == built
    (tmp_path / "mine.cpp").write_text(WRONG)
    assert dagkit.cpp_rule(tmp_path / "mine.cpp").library() != library


def test_a_cached_rule_loads_from_another_path(tmp_path):
    library = dagkit.cpp_rule(RIGHT).library()
    assert str(library.parent).encode() not in library.read_bytes()
    for name in (library.name, "host.so"):
        (tmp_path / name).write_bytes(library.with_name(name).read_bytes())
    command = [find_toolchain().program("llc"), f"-load={tmp_path / library.name}", "-dagkit-log=log"]
    status, _, printed = run_program("llc", command, "", 30, tmp_path)
    assert (status, printed) == (0, "")


def test_the_cell_magic_counts_its_own_line(tmp_path, monkeypatch):
    with notebook(tmp_path, monkeypatch) as run_cell, pytest.raises(dagkit.Error, match="mine:6:10"):
        run_cell("%%cpp_rule mine\n" + text("return Z;"))


def test_the_command_line(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "f.ll").write_text(ir())
    (tmp_path / "mine.cpp").write_text(RIGHT)
    flags = ["f.ll", "-mtriple=riscv32", "--llvm", "--load", "mine.cpp"]
    assert cli.main(["llc", *flags]) == 0
    assert "add\ta0, a0, a1\n\tret" in capfd.readouterr().out
    assert cli.main(["llc", *flags, "-o", "mine.cpp"]) == 1
    assert cli.main(["llc", "f.ll", "--load", "mine.cpp"]) == 1
    assert "needs --llvm" in capfd.readouterr().err


@pytest.mark.parametrize(
    ("inner", "shown"), [("and", "The rule rewrote"), ("xor", "generic combines go first")]
)
def test_a_page_shows_the_firing_or_says_that_there_was_none(tmp_path, monkeypatch, inner, shown):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "f.ll").write_text(ir(inner=inner))
    (tmp_path / "mine.cpp").write_text(RIGHT)
    assert cli.main(["view", "f.ll", "--llvm", "--load", "mine.cpp", "-o", "f.html"]) == 0
    assert shown in (tmp_path / "f.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "target", [*TARGETS, "aarch64", "aarch64_be", "armv7", "powerpc", "powerpc64le", "s390x", "loongarch64"]
)
def test_the_audit_knows_of_a_target_what_llvm_says(target):
    known, ours = run(ir(), target=target).firings[0].known, architecture_of_triple(target)
    assert (ours.scalar_booleans, ours.is_big_endian) == (known["scalar_booleans"], known["is_big_endian"])
    assert ours.vector_booleans in (known["vector_booleans"], "")
