"""The builder hands an instruction's flags on to its nodes."""

import pytest

import dagkit

FAST = "nnan ninf nsz arcp contract afn reassoc"


@pytest.mark.parametrize(
    ("type", "instruction", "wanted"),
    [
        ("float", "fadd fast float %a, %b", {"fadd": FAST}),
        ("float", "call nsz float @llvm.minnum.f32(float %a, float %b)", {"fminnum": "nsz"}),
        (
            "float",
            "call ninf float @llvm.fmuladd.f32(float %a, float %b, float %a)",
            {"fmul": "ninf", "fadd": "ninf"},
        ),
        ("i1", "fcmp nnan olt float %a, %b", {"setcc": "nnan"}),
        ("float", "select nnan i1 %c, float %a, float %b", {"select": "nnan"}),
        ("i32", "add nuw i32 %x, %x", {"add": "nuw"}),
        ("i32", "call i32 @llvm.abs.i32(i32 %x, i1 true)", {"abs": "edge_poison"}),
        ("i32", "call i32 @llvm.cttz.i32(i32 %x, i1 true)", {"cttz": "edge_poison"}),
        ("i32", "call i32 @llvm.ctlz.i32(i32 %x, i1 false)", {}),
    ],
)
def test_flags_reach_the_nodes(type, instruction, wanted):
    source = f"define {type} @f(float %a, float %b, i1 %c, i32 %x) {{ %r = {instruction}  ret {type} %r }}"
    result = dagkit.compile(source, "nvptx")
    built = [node for step in result.steps if step.phase == "build" for node in step.added]
    found = {node.opcode: node.flags for node in built if node.flags}
    assert found == {opcode: set(flags.split()) for opcode, flags in wanted.items()}
    assert result.check().ok
