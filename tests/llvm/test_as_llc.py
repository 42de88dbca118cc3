"""`--llvm` does what llc 22 does, and all that it prints is read."""

import re
import subprocess
from pathlib import Path

import pytest
from judges import DATA, judge

import dagkit
from dagkit import cli
from dagkit.llvm.dump import printed_dags
from dagkit.llvm.llc import AS_LLVMLITE
from dagkit.llvm.runner import Flags, run_llvm

TRIPLES = ["x86_64-linux-gnu", "riscv64", "nvptx64-nvidia-cuda", "amdgcn-amd-amdhsa"]
EXAMPLES = sorted((Path(dagkit.__file__).parent / "examples").glob("*.ll"))
NO_ALIGNMENT = DATA / "faults" / "no-alignment.ll"
# What ties an example to one target. LLVM 22 no longer has the `break` and `else.break` of 2016.
OWNERS = {
    r"amdgcn\.(else\.)?break": "none",
    r"@llvm\.amdgcn|addrspace\(5\)": "amdgcn",
    r"addrspacecast": "nvptx",
}


def suited(triple):
    for path in [NO_ALIGNMENT, *EXAMPLES]:
        text = path.read_text()
        owner = next((owner for pattern, owner in OWNERS.items() if re.search(pattern, text)), "")
        if triple.startswith(owner):
            yield re.sub(r"amdgpu_\w+ ", "", text)  # only some systems have shaders and kernels


def joined(texts):
    """Many files as one, since starting LLVM takes longer than compiling an example."""
    declarations, bodies = set(), []
    for number, text in enumerate(texts):
        declarations.update(re.findall(r"(?m)^declare .*@llvm\..*", text))
        text = re.sub(r"(?m)^(target .*|declare .*@llvm\..*)", "", text)
        text = re.sub(r"@(?!llvm\.)(\w+)", rf"@\1_{number}", text)
        for name in re.findall(r"(?m)^(%[\w.]+) = type", text):
            text = re.sub(rf"{re.escape(name)}\b", f"{name}.{number}", text)
        bodies.append(text)
    return "\n".join([*bodies, *{line.partition("(")[0]: line for line in sorted(declarations)}.values()])


def instructions(asm):
    """Without comments, and without what names the file or the release."""
    lines = (re.sub(r"\s*(//|; |# ).*", "", line).strip() for line in asm.splitlines())
    return [line for line in lines if line and not line.startswith((".file", "//", "#", ";"))]


@pytest.mark.parametrize("triple", TRIPLES)
def test_the_examples_compile_as_with_llc(triple):
    texts = list(suited(triple))
    ir, flags = joined(texts), Flags(triple, topics=()).completed("")
    machine = [f"-mtriple={triple}", f"-mcpu={flags.cpu}", f"-mattr={flags.features}", "-O2"]
    llc = subprocess.run([judge("llc"), *machine, *AS_LLVMLITE], input=ir, text=True, capture_output=True)
    assert llc.returncode == 0 and len(texts) > 8, llc.stderr
    ours = run_llvm(ir, flags)
    assert not ours.message and instructions(ours.asm) == instructions(llc.stdout)


def printed_operand_count(line):
    """Found without the reader: the commas that are outside all brackets."""
    rest = re.sub(r"'[^']*'|`[^`]*`|->| # D:\d", "", line.partition(" = ")[2])
    while (shorter := re.sub(r"<[^<>]*>|\[[^\[\]]*\]", "", rest)) != rest:
        rest = shorter
    has_operands = re.search(r" (t\d+\b|[\w:]+:\w)", rest)
    return rest.count(", ") + 1 if has_operands else 0


@pytest.mark.parametrize(
    ("triple", "file"), list(zip(TRIPLES, ["x86.ll", "x86.ll", "nvptx.ll", "amdgpu.ll"])), ids=TRIPLES
)
def test_every_dump_of_the_c_programs_is_read_completely(triple, file):
    ir = (DATA / "c" / file).read_text()
    if triple == "riscv64":
        ir = re.sub(r'"(target-cpu|target-features|tune-cpu)"="[^"]*"', "", ir)
    run = run_llvm(ir, Flags(triple))
    assert not run.message and run.steps.notes == []
    bodies = re.findall(r"SelectionDAG has \d+ nodes:\n((?: +t\d+:.*\n)+)", run.dump)
    dags = list(printed_dags(run.steps))
    assert len(dags) == len(bodies) > 100
    for printed, body in zip(dags, bodies):
        assert not printed.flaw or printed.dag.phase == "select"
        for line in body.splitlines():
            node = printed.dag.nodes[int(line.partition(":")[0].strip()[1:])]
            assert len(node.operands) == printed_operand_count(line), line
            assert not (node.opcode in ("load", "store") and isinstance(node.detail, str)), line


def llc(capfd, file, *flags):
    status = cli.main(["llc", str(file), *flags])
    return status, *capfd.readouterr()


def test_an_access_without_align_has_the_targets_alignment(capfd):
    _, asm, printed = llc(capfd, NO_ALIGNMENT, "--llvm", "-mtriple=riscv64")
    assert re.findall(r"(?m)^\t(\w+)", asm) == ["ld", "sd", "ret"] and not printed


def test_an_error_is_placed_in_the_text_as_it_was_written():
    with pytest.raises(dagkit.Error, match=r"1:27: error: use of undefined value '%x'\ndefine i32"):
        dagkit.llc("define i32 @f() { ret i32 %x }")


def test_a_crash_gives_the_dags_before_it_and_the_message(capfd):
    status, asm, printed = llc(capfd, DATA / "faults" / "cannot-select.ll", "--llvm", "-debug-only=isel")
    assert (status, asm) == (1, "") and "Optimized legalized selection DAG" in printed
    assert printed.endswith(
        "LLVM stopped: LLVM ERROR: Cannot select: intrinsic %llvm.x86.sse42.crc32.32.32\n"
    )


def test_a_crash_from_python_has_all_of_the_message_and_the_steps():
    ir = 'define float @"my f"(float %x) {\n %y = call float @llvm.sin.f32(float %x)\n ret float %y\n}'
    with pytest.raises(dagkit.Error, match=r"(?s)Cannot select: t\d+.*\nIn function: my f") as failure:
        dagkit.llc(ir, "nvptx")
    last = failure.value.steps[-1]
    assert (last.rule, last.function) == ("Cannot select", "my f")


STORES = """define void @f(ptr %p) {
  %q = getelementptr i8, ptr %p, i64 1
  store i8 1, ptr %p
  store i8 2, ptr %q
  ret void
}"""


@pytest.fixture
def stores(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("f.ll").write_text(STORES)
    return "f.ll"


@pytest.mark.parametrize(
    ("flag", "is_merged", "says"),
    [
        ("-O2", True, ""),
        ("-combiner-store-merging=false", False, ""),
        ("-debug-counter=dagcombine=1000", False, ""),
        ("-opt-bisect-limit=5", False, "BISECT: NOT running pass"),
    ],
)
def test_llvms_own_flags_are_applied(capfd, stores, flag, is_merged, says):
    status, asm, printed = llc(capfd, stores, "--llvm", flag)
    assert status == 0 and ("movw" in asm) == is_merged and says in printed
    assert [path.name for path in Path().iterdir()] == [stores]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("-opt-bisect-limit=5", "unrecognized arguments: -opt-bisect-limit=5 (with --llvm"),
        ("--llvm -combiner-store-merge=false", "did you mean -combiner-store-merging?"),
        ("--llvm -combiner-store-merging=maybe", "'maybe' is invalid value"),
        ("--llvm -debug-counter=nothing=1", "nothing is not a registered counter"),
        ("--llvm -opt-bisect-limit 5", "takes its value after ="),
        ("--llvm -opt-bisect-limit", "requires a value"),
    ],
)
def test_a_flag_that_is_not_applied_is_refused(capfd, stores, flags, cause):
    status, asm, printed = llc(capfd, stores, *flags.split())
    assert (status, asm) == (1, "") and cause in printed
    assert [path.name for path in Path().iterdir()] == [stores]


WIDE = """define i32 @f(i8 %x, i32 %y) {
  %sum = add i8 %x, 1
  %wide = zext i8 %sum to i32
  %count = call i32 @llvm.ctpop.i32(i32 %y)
  %r = xor i32 %wide, %count
  ret i32 %r
}"""


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--llvm -mtriple=riscv32 -debug-only=legalize-types", "Promote integer result: t"),
        ("--llvm -mtriple=riscv32 -debug-only=legalizedag", " ... replacing: t"),
        ("-mtriple=amdgcn -debug-only=legalize-types", " ... replacing: t"),
        ("-debug-only=legalizedag", " ... replacing: t"),
        ("-debug-only=regalloc", "only real LLVM has -debug-only=regalloc"),
    ],
)
def test_the_topics_of_debug_only(capfd, tmp_path, flags, expected):
    (tmp_path / "f.ll").write_text(WIDE)
    status, _, printed = llc(capfd, tmp_path / "f.ll", *flags.split())
    assert status == 0 and expected in printed and "Combining" not in printed


def test_the_legalization_of_each_node_is_a_step():
    steps = dagkit.llc(WIDE, "riscv32").steps
    promoted = next(
        step for step in steps if step.rule == "Promote integer result" and "(add)" in step.reason
    )
    assert promoted.phase == "legalize-types" and "add" in [node.opcode for node in promoted.added]
    expanded = next(step for step in steps if step.rule == "Legalizer" and "(ctpop)" in step.reason)
    assert expanded.phase == "legalize" and len(expanded.added) > 10
    assert all(type.kind != "?" for step in steps for node in step.added for type in node.types)
