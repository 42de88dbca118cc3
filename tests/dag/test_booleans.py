"""Generic code keeps to what a target says of its booleans."""

import pytest

import dagkit
from dagkit.backend import NVPTX, i32

ADD = "define i32 @f(i32 %x, i32 %y) { %r = add i32 %x, %y  ret i32 %r }"


@pytest.mark.parametrize(
    ("contents", "true", "known_zeros"),
    [("zero_or_one", 1, 0xFFFF_FFFE), ("zero_or_negative_one", 0xFFFF_FFFF, 0), ("undefined", 1, 0)],
)
def test_a_wide_comparison_is_folded_and_known_by_the_contents(contents, true, known_zeros):
    class Mine(NVPTX):
        boolean_contents = contents

    known = []

    @dagkit.rule("add")
    def compare_constants(dag, node):
        x, y = node.operands
        known.append(dag.known_bits(dag.setcc(x, "setlt", y, i32)))
        return dag.setcc(dag.constant(1, i32), "setlt", 2, i32)

    result = dagkit.compile(ADD, Mine, rules=[compare_constants])
    assert known[0].zero == known_zeros
    assert result.run("f", 0, 0) & 0xFFFF_FFFF == true
