"""The reader of real LLVM's dumps."""

import html
import json
import re

import pytest
from judges import DATA

import dagkit
from dagkit.dag.snapshot import snapshot_at
from dagkit.ir import limits, source
from dagkit.llvm.dump import BANNERS, is_dump, printed_dags, read_dump
from dagkit.llvm.notation import Leaf, Reference, parse_node

DUMPS = sorted((DATA / "dumps").glob("*.txt"))
X86 = (DATA / "dumps" / "llvm22-x86-fill-and-call.txt").read_text()


def dags_in(text):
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
    assert ours and ours == list(dags_in(path.read_text()))


@pytest.mark.parametrize("path", DUMPS, ids=lambda path: path.stem)
def test_every_operand_of_every_step_is_resolved(path):
    steps = read_dump(path.read_text())
    for index in (index for index, step in enumerate(steps) if step.root):
        nodes = snapshot_at(steps, index).nodes
        for id, result in (operand for node in nodes.values() for operand in node.operands):
            assert nodes[id].types[result].kind != "?"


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
    assert node.operands == (Reference("t0", 0), Reference("t2", 1), Leaf("undef", ("i64",), ""))
    node = parse_node("t5: i64 = addrspacecast[0 -> 3] X86ISD::GlobalBaseReg:i64")
    assert (node.detail, node.operands) == ("[0 -> 3]", (Leaf("X86ISD::GlobalBaseReg", ("i64",), ""),))


def test_a_cycle_in_a_damaged_dump_is_survived():
    assert len(lines_at(read_dump("t1: i32 = add t2, t2\nt2: i32 = add t1, t1\n"), 0)) == 2


def test_ir_is_not_a_dump_even_with_one_in_its_comments():
    assert is_dump(X86)
    assert not is_dump("; CHECK: t0: ch = EntryToken\ndefine void @f() { ret void }")
    assert read_dump("hello") == []


def read(text):
    """The last step, its DAG by opcode, and the notes."""
    steps = read_dump(text)
    dag = snapshot_at(steps, len(steps) - 1)
    return steps[-1], {node.opcode: node for node in dag.nodes.values()}, steps.notes


def fault(name):
    return (DATA / "faults" / f"dump-{name}.txt").read_text()


def test_an_old_cannot_select_keeps_its_operands_failing_node_function_and_addresses():
    step, nodes, notes = read(fault("old-suffix"))
    assert len(nodes["load"].operands) == 3 and nodes["load"].detail == "<LD2[%count], zext from i16>"
    assert (step.rule, step.function, step.focus) == (
        "Cannot select",
        "count_flags",
        (str(nodes["ctpop"].id),),
    )
    assert step.names[nodes["ctpop"].id] == "0x51a0c40" and not notes


def test_nodes_in_backticks():
    _, nodes, notes = read(fault("backticks"))
    assert (nodes["sub"].operands, nodes["smax"].operands) == (((2, 0), (4, 0)), ((7, 0), (2, 0)))
    assert not notes


def test_a_wrapped_line():
    _, nodes, notes = read(fault("wrapped"))
    assert len(nodes["store"].operands) == 4 and not notes


def test_a_dump_in_an_escaped_string():
    assert is_dump(fault("escaped"))
    step, nodes, notes = read(fault("escaped"))
    opcodes = {node.id: node.opcode for node in step.added}
    assert [opcodes[id] for id, _ in nodes["fpow"].operands] == ["CopyFromReg"] * 2
    assert step.function == "raise" and not notes


def test_the_type_legalizers_log():
    steps = read_dump(fault("legalizer-log"))
    assert len(steps) == 2 and {step.phase for step in steps} == {"legalize-types"}
    assert lines_at(steps, 1) == ["t12: i32 = add t2:?, t4:?", "t14: i32 = and t12, Constant:i32<255>"]


TREE = """LLVM ERROR: Cannot select: 0x7a10: i32,ch = load<(load (s16) from %ir.p), sext from i16> 0x7000, 0x7b20:1, undef:i64
  0x7b20: i64,i64 = smul_lohi nsw GlobalAddress:i64<ptr @g> + 8, Constant:i64<-3>
    0x7c30: i64 = Constant<-3>
  0x7d40: i64 = undef
In function: f"""  # noqa: E501


def on_node_lines(change):
    return lambda text: "\n".join(change(line) if " = " in line else line for line in text.split("\n"))


@pytest.mark.parametrize(
    "mangle",
    [
        repr,
        json.dumps,
        lambda text: json.dumps(json.dumps(text)),
        html.escape,
        lambda text: text.replace("\n", " "),
        lambda text: text.replace("\n", "<br>"),
        lambda text: text.replace(" ", "\xa0"),
        lambda text: text.replace(", 0x", ",\n      0x"),
        lambda text: "> " + text.replace(" 0x7000", "\n0x7000").replace("\n", "\n> "),
        lambda text: re.sub("(?m)^", "2024-01-02T03:04:05Z [job] ", text),
        lambda text: re.sub(r"0x\w+", "\x1b[1m\\g<0>\x1b[0m", text),
        on_node_lines(lambda line: f"`{line}`, as you see"),
        on_node_lines(lambda line: f"{line} [ORD=3] [ID=-1]"),
        on_node_lines(lambda line: f"{line} [ID=7] dbg:a.c:3:10"),
        on_node_lines(lambda line: f"{line}, src/a.rs:3:10"),
        on_node_lines(lambda line: f"{line}, m.jl:9 @[ REPL[1]:3 @[ none:0 ] ]"),
    ],
)
def test_however_a_tree_is_pasted_it_reads_the_same(mangle):
    assert is_dump(mangle(TREE))
    pasted = read_dump(mangle(TREE))
    assert pasted == read_dump(TREE) and not pasted.notes
    assert lines_at(pasted, 0)[0].endswith("= smul_lohi nsw GlobalAddress:i64<ptr @g> + 8, Constant:i64<-3>")
    assert len(pasted[0].added) == 6


def shape(steps):
    return [
        (node.opcode, len(node.operands), node.types, node.flags) for step in steps for node in step.added
    ]


def test_a_line_broken_anywhere_is_read_right_or_reported():
    first, rest = TREE.split("\n", 1)
    misread = []
    for column in range(first.index(" = ") - 6, len(first)):
        wrapped = read_dump(f"{first[:column]}\n{first[column:]}\n{rest}")
        if shape(wrapped) != shape(read_dump(TREE)) and not wrapped.notes:
            misread.append(first[:column])
    assert misread == []


@pytest.mark.parametrize(
    "line",
    [
        "t9: ch = store<(store (s32) into %ir.p, al",
        "t9: i32 = add t1,",
        "t9: v4i32 = BUILD_VECTOR t1, t2, ...",
        "t9: i32 = add futureflag t1, t2",
        "t9: i32 =",
    ],
)
def test_a_line_that_cannot_be_read_whole_is_reported(line):
    steps = read_dump(f"t1: i32 = undef\n{line}\nDoes anyone know why?")
    assert len(steps.notes) == 1 and steps.notes[0].startswith("Line 2")


def test_prose_after_a_line_is_not_taken_for_more_of_it():
    _, nodes, notes = read("t5: i32 = add t1, Register:i32 %0\n1. <eof> parser at end of file\nt1 is fine")
    assert len(nodes["add"].operands) == 2 and nodes["Register"].detail.number == 0 and not notes


def test_two_nodes_in_one_sentence():
    _, nodes, notes = read("Here `t3: i8 = add t1, t2` feeds `t4: i8 = shl t3, t2`.")
    assert [len(nodes[opcode].operands) for opcode in ("add", "shl")] == [2, 2] and not notes


def test_inline_assembly_with_a_line_break():
    _, nodes, notes = read("t5: ch,glue = inlineasm t0, TargetExternalSymbol:i64'mov a, b\n\t', t4:1")
    assert len(nodes["inlineasm"].operands) == 3 and not notes


def test_flags_are_read():
    node = parse_node("t5: i32 = add nuw nsw # D:1 t1, t2")
    assert (node.flags, node.detail, len(node.operands)) == ({"nuw", "nsw"}, " # D:1", 2)


def test_a_node_printed_before_and_after_gives_two_steps():
    steps = read_dump("Before:\nt5: i32 = mul t1, t2\nAfter:\nt5: i32 = shl t1, t2")
    assert [lines_at(steps, index) for index in (0, 1)] == [
        [f"t5: i32 = {op} t1:?, t2:?"] for op in ("mul", "shl")
    ]


def test_two_failures_keep_their_own_functions():
    steps = read_dump(f"{TREE}\n{TREE.replace('function: f', 'function: g')}")
    assert [(step.rule, step.function) for step in steps] == [("Cannot select", "f"), ("Cannot select", "g")]


def test_where_the_type_legalizer_gave_up():
    step, _, _ = read("PromoteIntegerOperand Op #1: t8: v4i8 = splat t5\nLLVM ERROR: Do not know how")
    assert (step.phase, step.focus) == ("legalize-types", ("8",))


def test_a_failure_without_a_node_is_named():
    assert "llvm.foo" in read_dump("LLVM ERROR: Cannot select: intrinsic %llvm.foo").notes[0]


@pytest.mark.parametrize("path", DUMPS, ids=lambda path: path.stem)
def test_a_clean_dump_has_no_notes(path):
    assert read_dump(path.read_text()).notes == []


def test_two_blocks_without_names_stay_two_nodes():
    steps = read_dump(
        "t3: ch = brcond t0, t1, BasicBlock:ch< 0x55aa10>\nt4: ch = br t3, BasicBlock:ch< 0x55aa80>"
    )
    assert [node.opcode for node in steps[0].added].count("BasicBlock") == 2


def test_addresses_and_numbers_in_one_text_name_different_nodes():
    _, nodes, _ = read("0x7a10: i32 = ctpop 0x7b20\nt9: i32 = add t0, t1")
    assert not {nodes["ctpop"].id, nodes["0x7b20"].id} & {id for id, _ in nodes["add"].operands}


def test_what_follows_a_failure_is_no_part_of_its_tree():
    assert [step.rule for step in read_dump(f"{TREE}\nt9: i32 = add t0, t1")] == [
        "Cannot select",
        "SelectionDAG",
    ]


@pytest.mark.parametrize("marks", ["-+", "<>"])
def test_a_diff_is_two_dags(marks):
    steps = read_dump(re.sub("(?m)^[-+]", lambda mark: marks[mark[0] == "+"], fault("as-diff")))
    shifts = [
        (printed.dag.block, [node.opcode for node in printed.dag.nodes.values() if "sr" in node.opcode])
        for printed in printed_dags(steps)
    ]
    assert shifts == [("entry (old)", ["sra"]), ("entry (new)", ["srl"])]
    assert len(steps.notes) == 1 and "a diff" in steps.notes[0] and all(step.flaw for step in steps)


def test_a_list_of_nodes_is_no_diff():
    steps = read_dump("- t3: i8 = add t1, t2\n- t4: i8 = shl t3, t2")
    assert len(steps) == 1 and not steps.notes


@pytest.mark.parametrize(
    "mangle",
    [
        lambda text: text.replace(" ", "\xa0"),
        lambda text: text.replace(" ", "&nbsp;"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "> " + text.replace("\n", "\n> "),
    ],
)
def test_no_step_is_lost_in_pasting(mangle):
    clean, pasted = read_dump(X86), read_dump(mangle(X86))
    assert [(step.rule, step.added, step.flaw) for step in pasted] == [
        (step.rule, step.added, step.flaw) for step in clean
    ]
    assert pasted[-1].texts[""].split() == clean[-1].texts[""].split()


def test_a_dump_with_an_empty_line_after_each_line():
    assert list(printed_dags(read_dump(X86.replace("\n", "\n\n")))) == list(printed_dags(read_dump(X86)))


@pytest.mark.parametrize("name", ["operator new", "-[Queue push:after:]", "core::mem::swap"])
def test_a_functions_name_is_kept_whole(name):
    whole = read_dump(X86.replace("fill_and_call", name))
    failure = read_dump(TREE.replace("function: f", f"function: {name}"))
    assert {step.function for step in (*whole, *failure)} == {name}


def test_a_node_that_a_target_prints_between_two_dags_is_no_dag():
    noisy = X86.replace("\nCombining:", "\nLooking at t90: i32 = add t91, t92\nCombining:")
    assert [str(printed.dag) for printed in printed_dags(read_dump(noisy))] == [
        str(printed.dag) for printed in printed_dags(read_dump(X86))
    ]


@pytest.mark.parametrize(
    "line", ["t{}: i32 = add t1, t2", "t3: i32 = add t1, t{}", "t3: i32 = add t2, t1:{}"]
)
def test_a_number_of_five_thousand_digits_gives_a_note(line):
    assert len(read_dump(line.format("9" * 5000)).notes) == 1


def test_a_constant_of_five_thousand_digits_stays_text():
    _, nodes, notes = read(f"t3: i20000 = add t1, Constant:i20000<{'9' * 5000}>")
    assert isinstance(nodes["Constant"].detail, str) and not notes


def test_a_dump_may_be_larger_than_ir(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "MAX_FILE_BYTES", len(X86) // 2)
    monkeypatch.setattr(source, "MAX_DUMP_BYTES", len(X86))
    assert limits.MAX_DUMP_BYTES >= 64 << 20 and dagkit.read_dump(X86)
    with pytest.raises(dagkit.Error, match="the dump is larger"):
        dagkit.read_dump(X86 + "\n")
    with pytest.raises(dagkit.Error, match="the input is larger"):
        dagkit.compile("; SelectionDAG has 5 nodes\n" + " " * (len(X86) // 2))
