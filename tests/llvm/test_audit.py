"""Audits of real LLVM: known miscompiles are found, dumps that were spoiled are, and right ones are not."""

import re
import time
from functools import cache

import pytest
from judges import DATA, MISCOMPILES

import dagkit
from dagkit import cli
from dagkit.dag.snapshot import snapshot_at
from dagkit.llvm.architectures import architecture_of_triple
from dagkit.llvm.audit import audit_steps
from dagkit.llvm.runner import DAG_TOPICS, Flags, run_llvm
from dagkit.prove.deadline import OUT_OF_TIME

FIRST, SECOND = "Initial selection DAG", "Optimized lowered selection DAG"


def refuted(report):
    return [finding for finding in report.findings if finding.status == "refuted"]


@cache
def dump_of(ir, target="x86_64"):
    return run_llvm(ir, Flags(target, topics=DAG_TOPICS)).dump


def spoiled(dump, right, wrong):
    """The first two DAGs, with a change in the second."""
    first, second = re.match(rf"(?s)(.*?)({SECOND}.*?\n\n)", dump).groups()
    assert right in second
    return first + second.replace(right, wrong, 1)


def two_dags(old, new, counts):
    """Both return t9, on a target that the dump does not show."""
    end = "t10: ch = CopyToReg t0, Register:i32 %9, t9"
    return "".join(
        f"{banner}: %bb.0 'f:'\nSelectionDAG has {count} nodes:\nt0: ch = EntryToken\n{lines}\n{end}\n\n"
        for banner, lines, count in zip((FIRST, SECOND), (old, new), counts)
    )


# Known miscompiles


@pytest.mark.parametrize(
    "name, function, expected, got, blamed",
    [
        ("two-rotates", "spin", "512", "1", "rotl"),
        ("merged-bytes", "put", "31", "-1", "store"),
        ("select-to-and", "both", "0", "poison", "select"),
    ],
)
def test_llvm_14_is_refuted_in_the_first_combine_and_llvm_22_is_not(name, function, expected, got, blamed):
    report = dagkit.audit(MISCOMPILES / f"{name}.llvm14.txt")
    (finding,) = refuted(report)
    assert (report.status, finding.function, finding.phase) == ("refuted", function, "combine")
    assert (finding.counterexample.expected, finding.counterexample.got) == (expected, got)
    (old, _), _ = report.steps[finding.step].replaced[0]
    assert snapshot_at(report.steps, finding.step - 1).nodes[old].opcode == blamed

    today = dagkit.audit(MISCOMPILES / f"{name}.ll")
    assert not refuted(today)
    assert [finding.status for finding in today.findings if finding.phase == "combine"] == ["proved"]


def test_a_bug_in_selection_is_not_refuted_and_the_report_points_there():
    report = dagkit.audit(MISCOMPILES / "wrong-result-number.ll", "powerpc-unknown-openbsd")
    assert report.findings and not refuted(report)
    text = " ".join(str(report).split())
    assert "Not looked at" in text and "with the selected one" in text and "machine passes" in text


def test_a_finding_has_its_steps_and_the_values_of_its_nodes():
    report = dagkit.audit(MISCOMPILES / "two-rotates.llvm14.txt")
    (finding,) = report.findings
    assert [report.steps[index].rule for index in (finding.old_step, finding.new_step)] == [FIRST, SECOND]
    assert finding.counterexample.old_values[8, 0] == "512"
    assert finding.counterexample.new_values[19, 0] == "1"
    assert finding.step_counterexample.new_values[16, 0] != finding.step_counterexample.old_values[8, 0]
    assert "t8: i11 = rotl t6, Constant:i11<7>" in str(report)


def test_no_rewrite_is_blamed_where_none_is_reported():
    dump = (MISCOMPILES / "two-rotates.llvm14.txt").read_text()
    (finding,) = dagkit.audit(re.sub(r"(?m)^(Combining| \.\.\. into):.*\n", "", dump)).findings
    assert (finding.status, finding.step) == ("refuted", None)


# Right dumps, with one thing changed

VECTORS = """define <4 x i32> @f(<4 x i32> %a, <4 x i32> %b) {
  %s = shufflevector <4 x i32> %a, <4 x i32> %b, <4 x i32> <i32 0, i32 5, i32 2, i32 7>
  %n = sub <4 x i32> zeroinitializer, %b
  %r = add <4 x i32> %s, %n
  ret <4 x i32> %r
}"""
FLOATS = """define float @f(float %a, float %b) {
  %n = fneg float %b
  %s = fadd float %a, %n
  %r = fadd float %s, 3.0
  ret float %r
}"""
MEMORY = """define i32 @f(ptr %p, i32 %x) {
  %q = getelementptr i8, ptr %p, i64 12
  %v = load i32, ptr %q
  %n = sub i32 0, %x
  %s = add i32 %v, %n
  store i32 %s, ptr %p
  ret i32 7
}"""
GLOBAL = """@g = dso_local global i32 0
define void @f(i32 %x) {
  %m = mul i32 %x, 8
  store i32 %m, ptr @g
  ret void
}"""
BEFORE_A_CALL = """declare void @use()
define void @f(ptr %p, i32 %x) {
  %m = mul i32 %x, 8
  store i32 %m, ptr %p
  call void @use()
  store i32 0, ptr %p
  ret void
}"""


@pytest.mark.parametrize(
    "ir, right, wrong",
    [
        (VECTORS, "= sub", "= add"),
        (VECTORS, "<0,5,2,7>", "<0,5,2,6>"),
        (FLOATS, "= fsub", "= fadd"),
        (FLOATS, "3.000000e+00", "4.000000e+00"),
        (MEMORY, "= sub", "= xor"),
        (MEMORY, "i64<12>", "i64<8>"),
        (GLOBAL, "<3>", "<2>"),
        (BEFORE_A_CALL, "<3>", "<2>"),
    ],
    ids=lambda text: text if len(text) < 20 else "",
)
def test_one_change_in_a_right_dump_is_refuted(ir, right, wrong):
    dump = dump_of(ir)
    assert dagkit.audit(spoiled(dump, right, right)).status == "proved"
    (finding,) = dagkit.audit(spoiled(dump, right, wrong)).findings
    assert (finding.status, finding.phase, finding.step) == ("refuted", "combine", None), finding


def test_inputs_have_the_names_of_the_ir():
    steps = dagkit.read_dump(spoiled(dump_of(MEMORY), "= sub", "= xor"))
    (finding,) = audit_steps(steps, MEMORY, "x86_64").findings
    assert "%x" in finding.counterexample.inputs and "at %p" in finding.counterexample.what


def test_an_argument_in_two_registers_leaves_the_inputs_nameless():
    ir = "define i32 @f(i64 %a, i32 %x) { %m = mul i32 %x, 8  ret i32 %m }"
    steps = dagkit.read_dump(spoiled(dump_of(ir, "riscv32"), "<3>", "<2>"))
    (finding,) = audit_steps(steps, ir, "riscv32").findings
    assert re.fullmatch(r"t\d+ = \S+", finding.counterexample.given)


@pytest.mark.parametrize("operation", ["udiv i32 %x, 7", "sdiv i32 %x, 7", "urem i32 %x, 1000"])
def test_a_magic_number_is_proved_and_its_neighbour_is_not(operation):
    dump = dump_of(f"define i32 @f(i32 %x) {{ %r = {operation}  ret i32 %r }}")
    magic = re.search(r"mul t\d+, Constant:i64<(-?\d+)>", dump.partition(SECOND)[2])[1]
    assert dagkit.audit(spoiled(dump, magic, magic)).status == "proved"
    assert dagkit.audit(spoiled(dump, magic, str(int(magic) - 1))).status != "proved"


# The C programs


def test_most_of_the_c_programs_is_proved_before_legalization():
    ir = (DATA / "c" / "x86.ll").read_text()
    report = dagkit.audit(ir, timeout=None)
    early = [finding.status for finding in report.findings if finding.phase not in ("legalize", "combine2")]
    assert not refuted(report)
    assert len(early) > 60 and early.count("proved") >= 0.8 * len(early)


@pytest.mark.parametrize("path", sorted((DATA / "dumps").glob("*.txt")), ids=lambda path: path.stem)
def test_the_dumps_of_three_releases_are_followed(path):
    report = dagkit.audit(path)
    assert report.architecture.name and not refuted(report)
    assert not [finding for finding in report.findings if "could not follow" in finding.reason]


# Right code that looks wrong without what LLVM knows

FALSE_ALARMS = {
    "neighbouring slots for arguments": (
        "i386",
        "define i64 @f(i64 %a, i64 %b) { %r = add i64 %a, %b  ret i64 %r }",
    ),
    "an argument in memory, which no chain orders": (
        "riscv64",
        """define i16 @f(<4 x i16> %a, ptr %p) {
          %x = extractelement <4 x i16> %a, i32 0
          %y = extractelement <4 x i16> %a, i32 1
          %high = shl i16 %x, 8
          %both = or i16 %high, %y
          %low = trunc i16 %both to i8
          store i8 %low, ptr %p
          ret i16 %x
        }""",
    ),
    "high bits that become undef": (
        "x86_64",
        "define <2 x i4> @f(i8 %x) { %v = bitcast i8 %x to <2 x i4>  ret <2 x i4> %v }",
    ),
    "poison from a lane of undef that is packed": (
        "amdgcn",
        """define <4 x i16> @f(<4 x i16> %a) {
          %less = sub nuw <4 x i16> <i16 32767, i16 25534, i16 32768, i16 32768>, %a
          %set = insertelement <4 x i16> %less, i16 32767, i32 3
          %above = icmp sgt <4 x i16> %set, %a
          %r = select <4 x i1> %above, <4 x i16> %set, <4 x i16> splat (i16 1)
          ret <4 x i16> %r
        }""",
    ),
    "poison in a lane that is packed by a shift": (
        "amdgcn",
        """define <4 x i8> @f(<4 x i8> %a) {
          %turned = shufflevector <4 x i8> %a, <4 x i8> %a, <4 x i32> <i32 1, i32 2, i32 0, i32 0>
          %r = shl <4 x i8> %turned, %a
          ret <4 x i8> %r
        }""",
    ),
    "a store that passes a target's own load": (
        "nvptx64",
        """define void @f(<2 x i32> %a, i32 %x, ptr %p) {
          %both = insertelement <2 x i32> %a, i32 %x, i32 0
          %third = getelementptr i8, ptr %p, i32 3
          store <2 x i32> %both, ptr %third, align 1
          %second = getelementptr i8, ptr %p, i32 2
          store i16 0, ptr %second, align 1
          ret void
        }""",
    ),
    "poison in one of two lanes that are packed": (
        "amdgcn",
        """define void @f(i32 %a, i8 %b, ptr %p) {
          %low = trunc nsw i32 %a to i8
          %q = getelementptr i8, ptr %p, i32 1
          store i8 %b, ptr %q
          store i8 %low, ptr %p, align 4
          ret void
        }""",
    ),
}


@pytest.mark.parametrize("target, ir", FALSE_ALARMS.values(), ids=FALSE_ALARMS)
def test_right_code_is_not_refuted(target, ir):
    report = dagkit.audit(ir, target)
    assert report.findings and not refuted(report)


def test_a_load_from_the_constant_pool_refutes_nothing():
    load = "t9: i32,ch = load<(load (s32) from constant-pool)> t0, ConstantPool:i64<i32 7> 0, undef:i64"
    (finding,) = dagkit.audit(two_dags("t9: i32 = freeze Constant:i32<7>", load, (5, 6)), "x86").findings
    assert finding.status == "unknown" and "not read whole" not in finding.reason


def test_a_split_access_and_a_result_in_memory_are_proved():
    ir = """define [3 x i64] @in_memory(i64 %x) {
      %m = mul i64 %x, 8
      %r = insertvalue [3 x i64] zeroinitializer, i64 %m, 1
      ret [3 x i64] %r
    }
    define i16 @split(ptr %p) {
      %v = load i16, ptr %p, align 1
      ret i16 %v
    }"""
    assert dagkit.audit(ir, "riscv64").status == "proved"


# What is not known

LOADS = "t1: i64,ch = CopyFromReg t0, Register:i64 %0\n"
WIDE = LOADS + "t2: i64,ch = load<(load (s64))> t0, t1, undef:i64\nt9: i32 = truncate t2"
NARROW = LOADS + "t9: i32,ch = load<(load (s32))> t0, t1, undef:i64"


def test_what_depends_on_the_byte_order_needs_the_target():
    dump = two_dags(WIDE, NARROW, (8, 7))
    (finding,) = dagkit.audit(dump).findings
    assert finding.status == "unknown" and "byte order" in finding.reason
    assert dagkit.audit(dump, "aarch64").status == "proved"
    assert dagkit.audit(dump, "aarch64_be").status == "refuted"


def test_what_depends_on_the_booleans_needs_the_target():
    read = "t1: i32,ch = CopyFromReg t0, Register:i32 %0\n"
    old = read + "t2: i1 = setcc t1, Constant:i32<0>, seteq:ch\nt9: i32 = zero_extend t2"
    dump = two_dags(old, read + "t9: i32 = setcc t1, Constant:i32<0>, seteq:ch", (9, 8))
    assert [dagkit.audit(dump, target).status for target in (None, "x86", "nvptx")] == [
        "unknown",
        "proved",
        "refuted",
    ]


def test_the_byte_order_of_a_triple():
    big = ["aarch64_be", "armebv7", "thumbeb", "mips64", "powerpc", "ppc64", "s390x", "sparcv9", "bpfeb"]
    little = ["x86_64", "arm64", "armv7", "mips64el", "powerpc64le", "ppc32le", "sparcel", "riscv64"]
    assert [name for name in big + little if architecture_of_triple(f"{name}-linux").is_big_endian] == big


def test_two_floats_that_print_alike_give_unknown():
    ir = FLOATS.replace("%a, %n", "%a, 0x4008000020000000").replace("fneg float %b", "fneg float %a")
    (finding, *_) = dagkit.audit(ir.replace("ret float %r", "%t = fadd float %r, %n  ret float %t")).findings
    assert finding.status == "unknown" and "not read whole" in finding.reason


def test_a_dag_with_a_missing_line_gives_unknown():
    dump = (MISCOMPILES / "two-rotates.llvm14.txt").read_text()
    (finding,) = dagkit.audit(dump.replace("        t6: i11 = rotr t4, Constant:i11<9>\n", "", 1)).findings
    assert finding.status == "unknown" and "t6" in finding.reason


def test_a_node_that_makes_no_sense_gives_unknown():
    (finding,) = dagkit.audit(spoiled(dump_of(MEMORY), "= sub", "= build_pair")).findings
    assert finding.status == "unknown"


def test_a_targets_own_node_refutes_nothing_but_hides_no_other_fault():
    read = "t1: i32,ch = CopyFromReg t0, Register:i32 %0\n"
    old = read + "t2: i8 = truncate t1\nt9: i32 = any_extend t2"
    (finding,) = dagkit.audit(two_dags(old, read + "t9: i32 = RISCVISD::SRLW t1, t1", (7, 6))).findings
    assert finding.status == "unknown" and "RISCVISD::SRLW" in finding.reason

    dump = spoiled(spoiled(dump_of(MEMORY), "= sub", "= X86ISD::NEW"), "i32<7>", "i32<6>")
    assert dagkit.audit(dump).status == "refuted"


def test_what_the_time_limit_leaves_is_unknown():
    report = dagkit.audit(MISCOMPILES / "select-to-and.llvm14.txt", timeout=0)
    assert [finding.reason for finding in report.findings] == [OUT_OF_TIME] * 4
    assert report.status == "unknown"


def test_the_time_limit_stops_the_solver():
    read = "t1: i32,ch = CopyFromReg t0, Register:i32 %0\nt2: i32,ch = CopyFromReg t0, Register:i32 %1\n"
    read += "t3: i32 = bswap t1\n"
    old = read + "t4: i32 = udiv t1, t2\nt9: i32 = udiv t4, t3"
    new = read + "t5: i32 = udiv t1, t3\nt9: i32 = udiv t5, t2"
    steps = dagkit.read_dump(two_dags(old, new, (10, 10)))
    start = time.monotonic()
    (finding,) = audit_steps(steps, timeout=0.3, work=10**9).findings
    assert finding.reason == OUT_OF_TIME
    assert time.monotonic() - start < 60  # the work that it was allowed would take hours


@pytest.mark.parametrize("path", ["faults/cannot-select.ll", "faults/narrow-lanes.ll"])
def test_a_crash_of_llvm_leaves_the_audit_unknown(path):
    report = dagkit.audit(DATA / path)
    assert report.status == "unknown" and "LLVM did not finish" in str(report)


def test_flags_are_refused_for_a_dump():
    with pytest.raises(dagkit.Error, match="already compiled"):
        dagkit.audit(MISCOMPILES / "two-rotates.llvm14.txt", cpu="znver4")


def test_llvms_own_flags_are_applied():
    ir = (MISCOMPILES / "merged-bytes.ll").read_text()
    with pytest.raises(dagkit.Error, match="did you mean -combiner-store-merging"):
        dagkit.audit(ir, options="-combiner-store-mergin=false")


def test_a_dump_needs_no_llvm(monkeypatch):
    monkeypatch.setattr("dagkit.llvm.runner.has_llvm", lambda: False)
    assert dagkit.audit(MISCOMPILES / "two-rotates.llvm14.txt").status == "refuted"


# The command


@pytest.mark.parametrize(
    "words, status, text",
    [
        (["two-rotates.llvm14.txt"], 3, "expected: 512"),
        (["two-rotates.ll", "-mtriple=aarch64", "-O1", "-combiner-store-merging=false"], 0, "proved"),
        (["two-rotates.llvm14.txt", "--timeout", "0"], 0, OUT_OF_TIME),
        (["absent.ll"], 1, "absent.ll"),
    ],
)
def test_the_command_has_a_status_for_a_refutation(words, status, text, capsys, monkeypatch):
    monkeypatch.chdir(MISCOMPILES)
    assert cli.main(["audit", *words]) == status
    assert text in "".join(capsys.readouterr())
