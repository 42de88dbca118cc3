"""What a rule may not do is refused quickly, by name, and without a traceback."""

import pytest

import dagkit
from dagkit.backend import NVPTX, f32, i32, op, pattern, reg

ADD = "define i32 @f(i32 %x, i32 %y) { %r = add i32 %x, %y  ret i32 %r }"

EDITS = [
    *(
        f"node.{field} = node.{field}"
        for field in ("flags", "operands", "detail", "opcode", "types", "users")
    ),
    "del node.flags",
    "(x - y).node.flags |= {'nuw'}",
    "x.node = y.node",
    "x.flags = {'nuw'}",
    "dag.root = dag.entry",
    "dag.entry = dag.root",
    "dag.update(node, (x, x))",
    "dag.morph(node, 'sub', (x, y), None)",
    "dag.replace_all_uses({x: y})",
    "dag.remove_dead_nodes([node])",
    "dag.discard_new_nodes()",
    "dag.record(print)",
]


def running(statement):
    def meddle(dag, node):
        x, y = node.operands
        exec(statement, {"dag": dag, "node": node, "x": x, "y": y, "i32": i32, "f32": f32})

    return meddle


@pytest.mark.parametrize("statement", EDITS)
def test_no_rule_lowering_or_transfer_function_can_edit_the_dag(statement):
    meddle = running(statement)
    ask = dagkit.rule("add")(lambda dag, node: dag.known_bits(node.results[0]) and None)
    for keywords, name in [
        ({"rules": [dagkit.rule("add")(meddle)]}, "rule meddle"),
        ({"lowerings": [dagkit.rule("add")(meddle)]}, "rule meddle"),
        ({"rules": [ask], "known_bits": {"add": meddle}}, "the transfer function meddle"),
    ]:
        with pytest.raises(dagkit.Error, match=f"{name} tried to .* may not edit the DAG"):
            dagkit.compile(ADD, "nvptx", **keywords)


def test_nor_can_a_rule_edit_a_memory_operand():
    @dagkit.rule("load")
    def align_better(dag, node):
        node.detail.align = 16

    with pytest.raises(dagkit.Error, match="rule align_better tried to change a node's `detail`"):
        dagkit.compile("define i32 @f(ptr %p) { %r = load i32, ptr %p  ret i32 %r }", rules=[align_better])


def test_nor_can_a_pattern():
    tree = op("add", i32, reg(i32), reg(i32), where=lambda node: setattr(node, "opcode", "sub"))
    with pytest.raises(dagkit.Error, match="the pattern MINE tried to set `opcode`"):
        dagkit.compile(ADD, "nvptx", patterns=[pattern("MINE", "add.s32 {d}, {0}, {1};", tree)])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("dag.constant(2.0, f32)", "2.0 as an f32 is 0x40000000"),
        ("dag.constant(2.0, i32)", "the float 2.0 where it takes a Python int"),
        ("dag.constant(x, i32)", "takes a Python int"),
        ("dag.constant(2, 'i32')", "takes a type"),
        ("dag.undef(32)", "takes a type"),
        ("dag.node('add', 32, x, y)", "dag.node takes"),
        ("dag.node('add', [], x, y)", "dag.node takes"),
        ("dag.node(['add'], i32, x, y)", "dag.node takes"),
        ("dag.node('add', i32, x, y, flags=1)", "dag.node was given the int"),
        ("dag.node('add', i32, x, y, detail=[])", "dag.node was given the list"),
        ("dag.node('Constant', i32, detail=2.0)", "cannot be 2.0"),
        ("dag.node('Constant', i32, detail=-1)", "use dag.constant"),
        ("dag.select(dag.setcc(x, 'lt', y), x, y)", "no comparison 'lt' of i32"),
        ("dag.setcc(0, 'setlt', x)", "takes a value"),
        ("dag.setcc(x, 'setlt', 0.5)", "takes a value"),
        ("dag.select(x, 1, 0)", "takes a value"),
        ("dag.resize(x, 64)", "takes a type"),
        ("dag.bitcast(node, f32)", "the Node"),
        ("dag.sign_extend_inreg(x, 8)", "takes a type"),
        ("dag.offset(x, y)", "takes a Python int"),
        ("dag.load(i32, dag.entry, x, None)", "takes a MemOperand"),
        ("dag.token_factor(dag.entry)", "dag.token_factor was given"),
        ("dag.known_bits(node)", "takes a value"),
        ("x + 0.5", "dag.node takes"),
    ],
)
def test_a_builder_refuses_the_wrong_python_type(call, message):
    @dagkit.rule("add")
    def careless(dag, node):
        x, y = node.operands
        return eval(call, {"dag": dag, "node": node, "x": x, "y": y, "i32": i32, "f32": f32})

    with pytest.raises(dagkit.Error, match=message):
        dagkit.compile(ADD, "nvptx", rules=[careless])


@pytest.mark.parametrize("copies", [1, 2])
def test_a_lowering_that_feeds_itself(copies):
    @dagkit.rule("ctlz")
    def never_zero(dag, node):
        return sum((node.operands[0] | bit).apply("ctlz") for bit in range(1, copies + 1))

    source = "define i32 @f(i32 %x) { %r = call i32 @llvm.ctlz.i32(i32 %x, i1 false)  ret i32 %r }"
    with pytest.raises(dagkit.Error, match="legalizer would never finish: rule never_zero feeds itself"):
        dagkit.compile(source, "nvptx", lowerings=[never_zero])


@pytest.mark.parametrize("keyword", ["rules", "lowerings"])
def test_a_select_on_a_wide_condition_for_amdgpu(keyword):
    @dagkit.rule("add")
    def wide_condition(dag, node):
        x, y = node.operands
        return dag.select(x & 1, x, y)

    with pytest.raises(dagkit.Error, match=r"never finish.*wide_condition"):
        dagkit.compile(ADD, "amdgpu", **{keyword: [wide_condition]})


def test_boolean_contents_has_three_values():
    class Odd(NVPTX):
        boolean_contents = "ZeroOrOne"

    with pytest.raises(dagkit.Error, match="one of zero_or_one, zero_or_negative_one, undefined"):
        dagkit.compile(ADD, Odd)
