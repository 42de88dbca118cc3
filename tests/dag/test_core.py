"""The graph, the step record, and what happens to rules that users write."""

import pytest

import dagkit
from dagkit.dag.snapshot import Snapshot, snapshot_at
from dagkit.dag.types import i32, i64
from dagkit.prove.slips import slips

PRODUCT = "define i32 @f(i32 %x, i32 %y) {\n  %r = mul i32 %x, %y\n  ret i32 %r\n}"
TWICE = """define i32 @f(i32 %x, i32 %y) {
  %a = xor i32 %x, %y
  %b = xor i32 %x, %y
  %r = mul i32 %a, %b
  ret i32 %r
}"""


def opcodes(result, phase):
    steps = result.steps
    last = max(index for index, step in enumerate(steps) if step.phase == phase)
    return [node.opcode for node in snapshot_at(steps, last).nodes.values()]


@pytest.mark.parametrize(("cse", "count"), [(True, 1), (False, 2)])
def test_the_cse_map_shares_equal_nodes(cse, count):
    result = dagkit.compile(TWICE, "nvptx", opt_level=0, cse=cse)
    assert opcodes(result, "build").count("xor") == result.asm.count("xor.b32") == count
    assert result.run("f", 6, 3) == 25


def test_merges_cascade_within_one_step():
    text = """define i32 @f(i32 %x, i32 %y) {
      %same = or i32 %x, 0
      %a1 = xor i32 %x, %y     %b1 = xor i32 %same, %y
      %a2 = shl i32 %a1, %y    %b2 = shl i32 %b1, %y
      %r = udiv i32 %a2, %b2
      ret i32 %r
    }"""
    result = dagkit.compile(text, "nvptx", opt_level=0)
    (step,) = [step for step in result.steps if step.rule == "drop_identity"]
    assert len(step.replaced) == 3
    assert result.asm.count("shl.b32") == 1


def test_a_user_that_comes_to_equal_the_replaced_node_is_still_combined():
    text = "define i32 @f(i32 %x) { %a = or i32 %x, 0  %b = or i32 %a, 0  %c = sub i32 %b, %a  ret i32 %c }"
    assert "or.b32" not in dagkit.compile(text, "nvptx", opt_level=0).asm


def test_replaying_the_steps_never_leaves_an_operand_dangling():
    steps = dagkit.compile(dagkit.example("undef-returns")).steps
    snapshots = {}
    for step in (each for each in steps if each.root):
        snapshot = snapshots.setdefault(step.function, Snapshot(step.function, step.block))
        snapshot.apply(step)
        assert {id for node in snapshot.nodes.values() for id, _ in node.operands} <= set(snapshot.nodes)


def test_the_dump_is_in_llvms_notation():
    dump = str(dagkit.compile(PRODUCT, "nvptx").dag("build"))
    assert dump.startswith("SelectionDAG has 9 nodes:\n  t0: ch = EntryToken\n")
    assert "      t5: i32 = mul t2, t4\n" in dump
    assert dump.endswith("\n  t8: ch = NVPTXISD::RET_FLAG t7")


def test_a_long_chain_needs_no_recursion():
    body = "".join(f"%v{i + 1} = {('add', 'mul', 'xor')[i % 3]} i32 %v{i}, %y\n" for i in range(3000))
    result = dagkit.compile(f"define i32 @f(i32 %v0, i32 %y) {{\n{body}ret i32 %v3000\n}}", "nvptx")
    expected = 5
    for _ in range(1000):
        expected = ((expected + 3) * 3 ^ 3) % 2**32
    assert result.run("f", 5, 3) == result.run("f", 5, 3, stage="dag") == expected
    assert len(str(result.dag("select")).splitlines()) > 3000


def test_own_rules_go_first_and_can_say_why_not():
    @dagkit.rule("mul")
    def double_by_adding(dag, node):
        """x * 2  ->  x + x.  In LLVM: nowhere."""
        x, c = node.operands
        return x + x if c.constant == 2 else dag.decline("not by two")

    result = dagkit.compile(PRODUCT.replace("%x, %y\n", "%x, 2\n"), "nvptx", rules=[double_by_adding])
    step = next(step for step in result.steps if step.phase == "combine" and step.replaced)
    assert (step.rule, step.reason, step.llvm) == ("double_by_adding", "x * 2 -> x + x.", "nowhere")
    assert [node.opcode for node in step.added] == ["add"] and len(step.deleted) == 2
    missed = dagkit.compile(PRODUCT, "nvptx", rules=[double_by_adding]).missed
    assert [each.reason for each in missed if each.rule == "double_by_adding"] == ["not by two"]


def test_rules_that_undo_each_other_are_named():
    @dagkit.rule("shl")
    def shift_to_multiply(dag, node):
        x, amount = node.operands
        return x * (1 << amount.constant)

    with pytest.raises(dagkit.Error, match="multiply_by_power_of_two and shift_to_multiply undo each other"):
        dagkit.compile(PRODUCT.replace("%x, %y\n", "%x, 8\n"), "nvptx", rules=[shift_to_multiply])


def test_a_rule_that_feeds_itself_is_named():
    @dagkit.rule("mul")
    def swap(dag, node):
        return node.operands[1] * node.operands[0]

    with pytest.raises(dagkit.Error, match="rule swap feeds itself"):
        dagkit.compile(PRODUCT, "nvptx", rules=[swap])


@pytest.mark.parametrize(
    ("answer", "complaint"),
    [
        (lambda dag, node: 7, "returned 7"),
        (lambda dag, node: dag.constant(1, i64), "type i32 by one of i64"),
        (lambda dag, node: node.results[0] + 0, "which is a cycle"),
        (lambda dag, node: dag.node("mull", i32, *node.operands), "no opcode 'mull'"),
        (lambda dag, node: dag.node("add", i32, node.operands[0]), "add:i32 cannot have operands"),
        (lambda dag, node: dag.node("add", i32, node.operands[0], 1), "dag.constant"),
        (lambda dag, node: dag.node("add", *node.operands), "an opcode, a type and values"),
        (lambda dag, node: node.operands[0] < 0, "no number until the program runs"),
    ],
)
def test_a_malformed_answer_is_refused(answer, complaint):
    with pytest.raises(dagkit.Error, match=complaint):
        dagkit.compile(PRODUCT, "nvptx", rules=[dagkit.rule("mul")(answer)])


def test_after_legalization_a_rule_may_not_bring_back_an_illegal_node():
    text = "define i8 @f(i8 %x) { %r = add i8 %x, 1  ret i8 %r }"

    @dagkit.rule("add")
    def narrow_again(dag, node):
        narrow = node.type._replace(bits=8)
        if node.type == narrow:
            return None
        a, b = (dag.resize(each, narrow) for each in node.operands)
        return dag.resize(a + b, node.type)

    result = dagkit.compile(text, "nvptx", rules=[narrow_again])
    assert any("not legal by now" in each.reason for each in result.missed)
    assert result.run("f", 255) == 0


def test_a_number_may_stand_on_the_left_of_a_value():
    rule = dagkit.rule("mul")(lambda dag, node: 100 - (1 ^ (8 | (14 & (3 + node.operands[0])))))
    assert dagkit.compile(PRODUCT, "nvptx", rules=[rule]).run("f", 2, 0) == 87


def test_a_plain_function_is_not_a_rule():
    with pytest.raises(dagkit.Error, match=r"put @dagkit.rule"):
        dagkit.compile(PRODUCT, rules=[len])


def test_selection_leaves_no_unused_node():
    assert "Constant" not in opcodes(dagkit.compile(PRODUCT, "nvptx"), "select")


def test_the_selector_shows_the_node_that_it_refuses():
    text = "define ptr @f(ptr addrspace(2) %p) { %q = addrspacecast ptr addrspace(2) %p to ptr  ret ptr %q }"
    with pytest.raises(dagkit.Unsupported, match=r"Cannot select: t\d+: i64 = addrspacecast\[2 -> 0\] t\d+"):
        dagkit.compile(text, "nvptx")


def test_a_node_in_place_of_a_value_is_named():
    rule = dagkit.rule("load")(lambda dag, node: [node.operands[1].node, node.chain])
    with pytest.raises(dagkit.Error, match=r"returned the node t\d+ where a value is wanted"):
        dagkit.compile(PRODUCT, "nvptx", rules=[rule])


def test_a_rule_that_rebuilds_its_node_is_told_so():
    rule = dagkit.rule("mul")(lambda dag, node: node.operands[0] * node.operands[1])
    assert "the node that it was given" in str(dagkit.compile(PRODUCT, "nvptx", rules=[rule]).missed)


def through_variables(dag, node):
    opcode = node.opcode
    c = node.operands[1].constant
    if opcode == "mull" or c != -2:
        return None


@pytest.mark.parametrize(
    ("opcode", "function", "expected"),
    [
        ("laod", lambda dag, node: None, ["'laod': did you mean 'load'"]),
        ("lshr", lambda dag, node: None, ["did you mean 'srl'"]),
        ("ISD::ADD", lambda dag, node: None, ["did you mean 'add'"]),
        ("NVPTXISD::StoreRetVal", lambda dag, node: None, ["did you mean 'NVPTXISD::StoreRetval'"]),
        ("add", lambda dag, node: node.opcode == "subb", ["'subb': did you mean 'sub'"]),
        ("add", lambda dag, node: any(x.opcode in ("shl", "zext") for x in node.operands), ["'zero_extend'"]),
        ("add", lambda dag, node: node.operands[1].constant == -1, ["never -1"]),
        ("add", through_variables, ["'mull'", "never -2"]),
        ("X86ISD::CMP", lambda dag, node: node.opcode == "NVPTXISD::StoreRetval" and node.detail == -1, []),
    ],
)
def test_slips_that_python_accepts_are_found(opcode, function, expected):
    found = slips(dagkit.rule(opcode)(function), dagkit.compile(PRODUCT, "nvptx").target)
    assert len(found) == len(expected) and all(part in each for part, each in zip(expected, found))
