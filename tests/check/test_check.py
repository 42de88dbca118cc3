"""The behaviour check on real compilations: wrong rules are caught and named, and right ones are not."""

import csv
from pathlib import Path

import numpy
import pytest
from examples import target_named
from judges import DATA, judge

import dagkit
from dagkit.check.stages import evaluator_at
from dagkit.run.interpreter import initial_memory

EXAMPLES = Path(dagkit.__file__).parent / "examples"
TARGETS = ["nvptx", "amdgpu", "x86"]

DIVIDE = "define i32 @f(i32 %x) {\n%y = add i32 %x, 0\n%r = sdiv i32 %y, 8\nret i32 %r\n}"
STORE_THEN_LOAD = """define i32 @f(ptr %p, ptr %q, i32 %x) {
  store i32 %x, ptr %p
  %r = load i32, ptr %q
  ret i32 %r
}"""
TWO_STORES = "define void @f(ptr %p, ptr %q) {\nstore i32 1, ptr %p\nstore i32 2, ptr %q\nret void\n}"
WIDEN = "define i32 @f(i32 %x) {\n%b = icmp slt i32 %x, 3\n%r = zext i1 %b to i32\nret i32 %r\n}"


@dagkit.rule("sdiv")
def divide_by_shifting(dag, node):
    """Wrong for negative numbers."""
    return node.operands[0].apply("sra", 3)


@dagkit.rule("load")
def hoist_load(dag, node):
    """The load no longer waits for the store before it."""
    chain, address = node.operands
    if chain.opcode == "store":
        value, after = dag.load(node.type, chain.operands[0], address, node.detail)
        return value, dag.token_factor([chain, after])


@dagkit.rule("store")
def unchain_stores(dag, node):
    """Both stores still happen, but in any order."""
    chain, value, address = node.operands
    if chain.opcode == "store":
        return dag.token_factor([chain, dag.store(chain.operands[0], value, address, node.detail)])


@dagkit.rule("store")
def drop_chain(dag, node):
    """The store before this one is cut off from the root."""
    chain, value, address = node.operands
    if chain.opcode == "store":
        return dag.store(dag.entry, value, address, node.detail)


@dagkit.rule("zero_extend")
def extend_with_anything(dag, node):
    """Right only if the high bits happen to be zero."""
    return dag.node("any_extend", node.type, node.operands[0])


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("rule", "source"),
    [
        (divide_by_shifting, DIVIDE),
        (hoist_load, STORE_THEN_LOAD),
        (unchain_stores, TWO_STORES),
        (drop_chain, TWO_STORES),
    ],
    ids=lambda each: getattr(each, "name", ""),
)
def test_a_wrong_rule_is_caught_and_named(rule, source, target):
    assert dagkit.compile(source, target).check().ok
    result = dagkit.compile(source, target, rules=[rule])
    for seed in range(3):
        verdict = result.check(seed=seed)
        assert (verdict.stage, verdict.rule) == ("dag", rule.name)
        assert result.steps[verdict.step].rule == rule.name
        assert rule.name in str(verdict)


def test_a_wrong_ir_pass_is_caught_and_named(monkeypatch):
    def forget_the_opcode(instruction):
        return instruction.type, *instruction.operands

    monkeypatch.setattr("dagkit.passes.clean_up.expression", forget_the_opcode)
    source = "define i32 @f(i32, i32) {\n%3 = add i32 %0, %1\n%7 = sub i32 %0, %1\n"
    source += "%8 = or i32 %3, %7\nret i32 %8\n}"
    for result in (dagkit.compile(source, "nvptx"), dagkit.optimize(source, "early-cse,instcombine")):
        verdict = result.check()
        assert (verdict.stage, verdict.rule) == ("ir", "early_cse")
        assert verdict.counterexample.inputs == ("%0 = 0, %1 = 1",)


@pytest.mark.parametrize("target", TARGETS)
def test_an_endless_loop_is_no_verdict(target):
    verdict = dagkit.compile("define void @f() {\nbr label %l\nl: br label %l\n}", target).check()
    assert not verdict.ok and "endless loop" in str(verdict)


@pytest.mark.parametrize("target", TARGETS)
def test_an_empty_argument_takes_no_value(target):
    if target == "x86":
        judge("cc")
    assert dagkit.compile("define i32 @f({} %a, i32 %b) { ret i32 %b }", target).run("f", 7) == 7


def test_numpy_arguments():
    result = dagkit.compile(DIVIDE, "nvptx")
    assert (result.run("f", numpy.int64(80)), result.run("f", numpy.arange(7, 9))) == (10, [0, 1])


def test_unspecified_bits_are_garbage():
    result = dagkit.compile(WIDEN, "nvptx", rules=[extend_with_anything])
    step = next(index for index, each in enumerate(result.steps) if each.rule == "extend_with_anything")
    memory = initial_memory(result.original, target_named("nvptx").memory_model)
    assert evaluator_at(result, step - 1).run("f", {0: [0]}, memory.copy()) == {0: [1]}
    assert evaluator_at(result, step).run("f", {0: [0]}, memory.copy())[0][0] > 1


def test_the_counterexample_is_small():
    example = dagkit.compile(DIVIDE, "nvptx", rules=[divide_by_shifting]).check().counterexample
    assert (example.inputs, example.expected, example.got) == (("%x = -1",), "0", "-1")


def test_casts_that_merge_by_mistake_are_caught():
    source = EXAMPLES / "casts-to-two-spaces.ll"
    assert dagkit.compile(source, opt_level=0).check().ok
    verdict = dagkit.compile(source, opt_level=0, addrspacecast_cse=False).check()
    assert verdict.stage == "dag" and verdict.counterexample.what.startswith("memory at")


def test_a_lane_that_stays_off_is_named():
    source = """define i32 @f(i32 %x, ptr addrspace(1) %p) {
      %c = icmp ult i32 %x, 5
      br i1 %c, label %then, label %end
    then:
      store volatile i32 1, ptr addrspace(1) %p
      br label %end
    end:
      %r = add i32 %x, 7
      ret i32 %r
    }"""
    assert dagkit.compile(source, "amdgpu").check().ok
    verdict = dagkit.compile(source, "amdgpu", nomem="end.cf").check()
    example = verdict.counterexample
    assert verdict.stage == "asm" and example.lanes[example.lane][0] >= 5
    assert f"in lane {example.lane}" in str(verdict)


def test_a_fault_between_lanes_shrinks_to_two():
    example = dagkit.compile(EXAMPLES / "many-exits.annotated.ll").check().counterexample
    assert len(example.lanes) == 2 and example.lane in example.lanes


@pytest.mark.parametrize("target", TARGETS)
def test_the_dag_runs_at_every_step(target):
    text = (DATA / "c" / f"{target}.ll").read_text("utf-8")
    result = dagkit.compile(text, target)
    with open(DATA / "c" / "expected.tsv", encoding="utf-8") as table:
        last_rows = {row[0]: list(map(int, row[1:])) for row in list(csv.reader(table, delimiter="\t"))[1:]}
    memory = initial_memory(result.original, target_named(target).memory_model)
    changes = [index for index, step in enumerate(result.steps) if step.root and step.phase != "build"]
    for index in changes[:: len(changes) // 60]:
        name = result.steps[index].function
        a, b, expected = last_rows[name]
        assert evaluator_at(result, index).run(name, {0: [a, b]}, memory.copy()) == {0: [expected]}, index


def test_without_a_c_compiler_the_check_says_where_it_stopped(monkeypatch):
    result = dagkit.compile(DIVIDE, "x86")
    monkeypatch.setenv("PATH", "")
    verdict = result.check()
    assert verdict.ok and "stopped at the selected DAG" in str(verdict)
    assert result.run("f", -16, stage="dag") == 2**32 - 2
    with pytest.raises(dagkit.Error, match="needs x86-64 Linux"):
        result.run("f", -16, stage="asm")
