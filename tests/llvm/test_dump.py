"""The reader of real LLVM's dumps."""

import re

import pytest
from judges import DATA

from dagkit.dag.snapshot import snapshot_at
from dagkit.llvm.dump import BANNERS, is_dump, read_dump
from dagkit.llvm.notation import Leaf, Reference, parse_node

DUMPS = sorted((DATA / "dumps").glob("*.txt"))
X86 = (DATA / "dumps" / "llvm22-x86-fill-and-call.txt").read_text()


def printed_dags(text):
    """Each DAG's node count and lines, found without the reader."""
    for count, body in re.findall(r"SelectionDAG has (\d+) nodes:\n((?: +t\d+:.*\n)+)", text):
        yield int(count), sorted(re.sub(r" ?0x[0-9a-f]+>", ">", line.strip()) for line in body.splitlines())


def lines_at(steps, index):
    return [text.strip() for _, text in snapshot_at(steps, index).lines()]


@pytest.mark.parametrize("path", DUMPS, ids=lambda path: path.stem)
def test_every_dag_prints_back_as_llvm_printed_it(path):
    steps = read_dump(path.read_text())
    banners = [index for index, step in enumerate(steps) if step.rule in BANNERS]
    ours = [(len(snapshot_at(steps, index).nodes), sorted(lines_at(steps, index))) for index in banners]
    assert ours and ours == list(printed_dags(path.read_text()))


@pytest.mark.parametrize("path", DUMPS, ids=lambda path: path.stem)
def test_every_operand_of_every_step_is_resolved(path):
    steps = read_dump(path.read_text())
    for index in (index for index, step in enumerate(steps) if step.root):
        nodes = snapshot_at(steps, index).nodes
        for id, result in (operand for node in nodes.values() for operand in node.operands):
            assert nodes[id].types[result] != "?"


def test_the_combiners_remarks_lead_to_the_next_printed_dag():
    steps = read_dump(X86)
    assert [step.rule for step in steps[1:6]] == ["DAGCombiner"] * 4 + ["Optimized lowered selection DAG"]
    assert steps[1].replaced == (((12, 0), (31, 0)),)
    assert "t31: ch = TokenFactor t10, t30" in lines_at(steps, 1)
    assert not steps[5].added and not steps[5].changed


def test_a_selected_node_keeps_its_users_although_its_results_move():
    steps = read_dump(X86)
    index = next(index for index, step in enumerate(steps) if "ADJCALLSTACKUP64" in step.reason)
    assert "t25: i32,ch,glue = CopyFromReg t23:1, Register:i32 $eax, t23:2" in lines_at(steps, index)


def test_blocks_and_functions_are_told_apart():
    steps = read_dump((DATA / "dumps" / "llvm20-nvptx-undef-returns.txt").read_text() * 2)
    places = {(step.function, step.block) for step in steps if step.root}
    assert {function for function, _ in places} == {"part", "small", "word", "zero"}
    assert len(places) == 8


@pytest.mark.parametrize(
    "mangle",
    [lambda text: text.replace("\n", "\r\n"), lambda text: "```\n> " + text.replace("\n", "\n> ") + "\n```"],
    ids=["windows", "quoted"],
)
def test_a_pasted_dump_reads_like_a_clean_one(mangle):
    clean, pasted = ([step for step in read_dump(text) if step.root] for text in (X86, mangle(X86)))
    assert pasted == clean


def test_a_fragment_gets_stand_ins_for_what_it_lacks():
    steps = read_dump(
        "It goes wrong here:\n  t7: i32 = add nsw t5, Constant:i32<1>\n  t9: i32 = mul t7, t3:1\n"
    )
    assert lines_at(steps, 0) == ["t7: i32 = add nsw t5:?, Constant:i32<1>", "t9: i32 = mul t7, t3:?"]
    assert steps[0].root == (9, 0)


def test_a_fragment_of_remarks_alone():
    steps = read_dump(
        "Combining: t7: i32 = mul t5, Constant:i32<2>\n ... into: t9: i32 = shl t5, Constant:i8<1>\n"
    )
    assert lines_at(steps, 0) == ["t9: i32 = shl t5:?, Constant:i8<1>"]
    assert [node.opcode for node in snapshot_at(steps, 0).nodes.values()].count("mul") == 0


def test_a_release_builds_cannot_select():
    steps = read_dump(
        "LLVM ERROR: Cannot select: 0x55d0c8: f64 = fsin 0x55d0a0, a.c:3:10\n"
        "  0x55d0a0: f64,ch = CopyFromReg 0x55cf00, Register:f64 %1\n"
        "    0x55d010: f64 = Register %1\n"
        "In function: f\n"
    )
    dag = snapshot_at(steps, 0)
    root = dag.nodes[dag.root[0]]
    assert (root.opcode, [dag.nodes[id].opcode for id, _ in root.operands]) == ("fsin", ["CopyFromReg"])


def test_commas_and_brackets_in_names_and_details():
    node = parse_node(
        't4: ch = store<(store (s8) into %ir."a, t9 >", align 2), trunc to i8> t0, t2:1, undef:i64'
    )
    assert node.operands == (Reference("t0", 0), Reference("t2", 1), Leaf("undef", "i64", ""))
    node = parse_node("t5: i64 = addrspacecast[0 -> 3] X86ISD::GlobalBaseReg:i64")
    assert (node.detail, node.operands) == ("[0 -> 3]", (Leaf("X86ISD::GlobalBaseReg", "i64", ""),))


def test_a_cycle_in_a_damaged_dump_is_survived():
    assert len(lines_at(read_dump("t1: i32 = add t2, t2\nt2: i32 = add t1, t1\n"), 0)) == 2


def test_ir_is_not_a_dump_even_with_one_in_its_comments():
    assert is_dump(X86)
    assert not is_dump("; CHECK: t0: ch = EntryToken\ndefine void @f() { ret void }")
    assert read_dump("hello") == []
