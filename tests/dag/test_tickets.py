"""Real LLVM tickets of a first patch's size, each tried through public names alone."""

import pytest

import dagkit


@pytest.mark.parametrize("careful", [True, False])
def test_a_fold_that_needs_a_flag(careful):
    """https://github.com/llvm/llvm-project/pull/175459"""

    @dagkit.rule("setcc")
    def compare_without_subtracting(dag, node):
        difference, zero, code = node.operands
        if difference.opcode != "sub" or zero.constant != 0 or code.detail != "setlt":
            return None
        if careful and "nsw" not in difference.flags:
            return dag.decline("the difference may wrap")
        a, b = difference.operands
        return dag.setcc(a, "setlt", b, node.type)

    text = "define i1 @f(i32 %a, i32 %b) { %d = sub FLAG i32 %a, %b  %r = icmp slt i32 %d, 0  ret i1 %r }"
    flagged = dagkit.compile(text.replace("FLAG", "nsw"), "nvptx", rules=[compare_without_subtracting])
    plain = dagkit.compile(text.replace("FLAG", ""), "nvptx", rules=[compare_without_subtracting])
    assert "sub." not in flagged.asm and flagged.check().proved
    assert plain.check().ok == careful


def test_a_case_for_known_bits():
    """https://github.com/llvm/llvm-project/issues/89414"""

    def shift_keeps_the_sign(dag, node):
        if "nsw" not in node.flags:
            return None
        sign = 1 << (node.type.bits - 1)
        x = dag.known_bits(node.operands[0])
        return x.zero & sign, x.one & sign

    text = """define i32 @f(i32 %x, i32 %n) {
      %positive = lshr i32 %x, 1
      %shifted = shl nsw i32 %positive, %n
      %r = and i32 %shifted, 2147483647
      ret i32 %r
    }"""
    patched = dagkit.compile(text, "nvptx", known_bits={"shl": shift_keeps_the_sign})
    assert "and.b32" in dagkit.compile(text, "nvptx").asm and "and.b32" not in patched.asm
    assert patched.check().ok


@pytest.mark.parametrize(("second_turn", "is_right"), [(24, True), (16, False)])
def test_a_lowering(second_turn, is_right):
    """https://github.com/llvm/llvm-project/pull/164848"""

    @dagkit.rule("bswap")
    def swap_by_rotating(dag, node):
        x = node.operands[0]
        if node.type.bits != 32:
            return None
        return (x & 0x00FF00FF).apply("rotr", 8) | (x.apply("rotr", second_turn) & 0x00FF00FF)

    text = "define i32 @f(i32 %x) { %r = call i32 @llvm.bswap.i32(i32 %x)  ret i32 %r }"
    result = dagkit.compile(text, "nvptx", lowerings=[swap_by_rotating])
    verdict = result.check()
    assert [step.phase for step in result.steps if step.rule == "swap_by_rotating"] == ["legalize"]
    assert verdict.proved if is_right else verdict.rule == "swap_by_rotating"
