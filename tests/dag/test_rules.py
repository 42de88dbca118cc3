"""Every combine and legalization fires on some input, and leaves the behaviour as it was."""

import pkgutil
from importlib import import_module

import pytest

import dagkit
from dagkit.dag.rule import rules_in


def wide(operation):
    """An i64 operation, which may use %v too, and whose whole result is stored."""
    return f"%v = load i64, ptr %p|%a = {operation}|store i64 %a, ptr %p|%r = add i32 1, 1"


# Each body may use %x, %y (i32), %w (i64), %c (i1), %f (float) and %p, and ends by defining the i32 %r.
CASES = {
    "fold_constants": "%a = mul i32 6, 7|%r = add i32 %x, %a",
    "fold_constant_compare": "%a = icmp slt i32 -1, 2|%r = select i1 %a, i32 %x, i32 %y",
    "fold_undef": "%a = and i32 undef, %x|%r = or i32 %a, %y",
    "constant_to_the_right": "%r = add i32 5, %x",
    "drop_identity": "%r = and i32 %x, -1",
    "absorb": "%r = or i32 %x, -1",
    "same_operands": "%r = xor i32 %x, %x",
    "cancel_addition": "%a = add i32 %y, %x|%r = sub i32 %a, %y",
    "cancel_subtraction": "%a = sub i32 %x, %y|%r = add i32 %y, %a",
    "subtract_constant": "%r = sub i32 %x, 9",
    "reassociate_constants": "%a = mul i32 %x, 3|%r = mul i32 %a, 5",
    "merge_shifts": "%a = ashr i32 %x, 20|%r = ashr i32 %a, 20",
    "drop_redundant_mask": "%a = lshr i32 %x, 24|%r = and i32 %a, 255",
    "multiply_by_power_of_two": "%r = mul i32 %x, 8",
    "divide_by_power_of_two": "%a = urem i32 %x, 16|%r = udiv i32 %a, 4",
    "divide_by_constant": "%a = udiv i32 %x, 7|%b = urem i32 %y, -5|%r = xor i32 %a, %b",
    "compare_constant_to_the_right": "%a = icmp ult i32 7, %x|%r = zext i1 %a to i32",
    "invert_compare": "%a = fcmp olt float %f, 1.0|%b = xor i1 %a, true|%r = zext i1 %b to i32",
    "decide_select": "%r = select i1 %c, i32 %x, i32 %x",
    "select_of_booleans": "%a = icmp eq i32 %x, 0|%b = select i1 %c, i1 true, i1 %a|%r = zext i1 %b to i32",
    "extend_once": "%a = trunc i32 %x to i8|%b = zext i8 %a to i16|%r = sext i16 %b to i32",
    "truncate_the_source": "%a = sext i32 %x to i64|%r = trunc i64 %a to i32",
    "extend_in_place": "%a = trunc i32 %x to i8|%r = sext i8 %a to i32",
    "drop_sign_extension": "%z = lshr i32 %x, 25|%a = trunc i32 %z to i8|%r = sext i8 %a to i32",
    "bitcast_once": "%a = bitcast i32 %x to float|%r = bitcast float %a to i32",
    "extract_what_was_built": "%a = load <2 x i32>, ptr %p|%r = extractelement <2 x i32> %a, i32 1",
    "build_what_was_extracted": "%a = load <2 x i32>, ptr %p|store volatile <2 x i32> %a, ptr %p|"
    "%r = add i32 1, 1",
    "drop_unused_load": "%a = load i32, ptr %p|store i32 %x, ptr %p|%z = and i32 %a, 0|%r = add i32 %z, %y",
    "forward_stored_value": "store i32 %x, ptr %p|%r = load i32, ptr %p",
    "drop_store_of_undef": "store i32 undef, ptr %p|%r = add i32 %x, %y",
    "drop_store_of_loaded_value": "%r = load i32, ptr %p|store i32 %r, ptr %p",
    "drop_overwritten_store": "store i32 %x, ptr %p|store i32 %y, ptr %p|%r = add i32 %x, %y",
    "extend_while_loading": "%a = load i8, ptr %p|%r = sext i8 %a to i32",
    "choose_load_extension": "%a = load i8, ptr %p|%b = icmp slt i8 %a, 3|%r = zext i1 %b to i32",
    "simplify_token_factor": "store { i32, i32 } { i32 1, i32 undef }, ptr %p|%r = add i32 %x, %y",
    "round_up_to_bytes": "store i1 %c, ptr %p|%a = load volatile i1, ptr %p|%r = sext i1 %a to i32",
    "split_load": "%r = load i32, ptr %p, align 1",
    "split_store": "store float %f, ptr %p, align 2|%r = add i32 %x, %y",
    "promote_operation": "%a = trunc i32 %x to i8|%b = sdiv i8 %a, 3|%r = zext i8 %b to i32",
    "promote_count": "%a = trunc i32 %x to i8|%b = call i8 @llvm.ctlz.i8(i8 %a, i1 0)|%r = zext i8 %b to i32",
    "promote_resize": "%a = trunc i64 %w to i8|%r = sext i8 %a to i32",
    "promote_compare": "%a = trunc i32 %x to i8|%b = icmp slt i8 %a, 5|%r = zext i1 %b to i32",
    "promote_select": "%a = trunc i32 %x to i8|%b = select i1 %c, i8 %a, i8 9|%r = zext i8 %b to i32",
    "promote_branch": "br i1 %c, label %t, label %e|t: ret i32 1|e: %r = add i32 %x, %y",
    "promote_int_to_float": "%a = trunc i32 %x to i8|%b = uitofp i8 %a to float|%r = bitcast float %b to i32",
    "promote_float_to_int": "%a = fptosi float %f to i8|%r = sext i8 %a to i32",
    "promote_load": "%a = load i8, ptr %p|%b = add i8 %a, 1|%r = zext i8 %b to i32",
    "promote_store": "%a = trunc i32 %x to i8|store i8 %a, ptr %p|%r = add i32 %x, %y",
    "expand_min_max": "%r = call i32 @llvm.umax.i32(i32 %x, i32 %y)",
    "expand_abs": "%r = call i32 @llvm.abs.i32(i32 %x, i1 0)",
    "expand_three_way_compare": "%r = call i32 @llvm.scmp.i32.i32(i32 %x, i32 %y)",
    "expand_add_with_overflow": "%a = call {i32, i1} @llvm.ssub.with.overflow.i32(i32 %x, i32 %y)|"
    "%b = extractvalue {i32, i1} %a, 1|%r = zext i1 %b to i32",
    "expand_multiply_with_overflow": "%a = call {i32, i1} @llvm.smul.with.overflow.i32(i32 %x, i32 %y)|"
    "%b = extractvalue {i32, i1} %a, 1|%r = zext i1 %b to i32",
    "expand_saturating": "%r = call i32 @llvm.sadd.sat.i32(i32 %x, i32 %y)",
    "expand_saturating_shift": "%n = and i32 %y, 31|%r = call i32 @llvm.sshl.sat.i32(i32 %x, i32 %n)",
    "expand_saturating_conversion": "%r = call i32 @llvm.fptosi.sat.i32.f32(float %f)",
    "expand_class_test": "%a = call i1 @llvm.is.fpclass.f32(float %f, i32 264)|%r = zext i1 %a to i32",
    "expand_signed_high_product": "%n = trunc i64 %w to i33|"
    "%a = call {i33, i1} @llvm.smul.with.overflow.i33(i33 %n, i33 77)|"
    "%b = extractvalue {i33, i1} %a, 1|%r = zext i1 %b to i32",
    "expand_unsigned_high_product": "%a = call {i64, i1} @llvm.umul.with.overflow.i64(i64 %w, i64 %w)|"
    "%b = extractvalue {i64, i1} %a, 1|%r = zext i1 %b to i32",
    "expand_remainder": "%r = srem i32 %x, %y",
    "expand_signed_division": "%r = sdiv i32 %x, %y",
    "lower_division": "%n = zext i32 %y to i64|%a = udiv i64 %w, %n|%r = trunc i64 %a to i32",
    "expand_sign_extend_inreg": "%a = trunc i32 %x to i5|%r = sext i5 %a to i32",
    "expand_funnel_shift": "%a = call i64 @llvm.fshr.i64(i64 %w, i64 99, i64 %w)|%r = trunc i64 %a to i32",
    "expand_population_count": "%a = call i64 @llvm.ctpop.i64(i64 %w)|%r = trunc i64 %a to i32",
    "expand_leading_zeros": "%a = call i64 @llvm.ctlz.i64(i64 %w, i1 0)|%r = trunc i64 %a to i32",
    "expand_trailing_zeros": "%r = call i32 @llvm.cttz.i32(i32 %x, i1 0)",
    "expand_byte_swap": "%r = call i32 @llvm.bswap.i32(i32 %x)",
    "expand_bit_reverse": "%a = call i64 @llvm.bitreverse.i64(i64 %w)|%r = trunc i64 %a to i32",
    "expand_sign_operation": "%a = call float @llvm.copysign.f32(float 2.0, float %f)|"
    "%r = bitcast float %a to i32",
    "expand_float_min_max": "%a = call float @llvm.minnum.f32(float 2.0, float %f)|"
    "%r = fptosi float %a to i32",
    "expand_unsigned_to_float": "%a = uitofp i64 %w to float|%r = bitcast float %a to i32",
    "expand_float_to_unsigned": "%a = fptoui float %f to i64|%r = trunc i64 %a to i32",
    "drop_undefined_result": "%r = add i32 %x, undef",
    "lower_vector_load": "%a = load <4 x i32>, ptr %p|%r = extractelement <4 x i32> %a, i32 2",
    "lower_vector_store": "store <2 x i32> <i32 1, i32 2>, ptr %p|%r = add i32 %x, %y",
    "lower_truncate_to_predicate": "%a = trunc i32 %x to i1|%r = select i1 %a, i32 %y, i32 4",
    "cast_through_generic": "%a = inttoptr i64 %w to ptr addrspace(3)|"
    "%b = addrspacecast ptr addrspace(3) %a to ptr addrspace(1)|store ptr addrspace(1) %b, ptr %p|"
    "%r = add i32 1, 1",
    "lower_stackrestore": "%s = call ptr @llvm.stacksave()|call void @llvm.stackrestore(ptr %s)|"
    "%r = add i32 1, 1",
    "lower_stack_address": "%n = and i32 %x, 3|%m = add i32 %n, 1|%a = alloca i32, i32 %m|"
    "store volatile i32 %y, ptr %a|%r = load volatile i32, ptr %a",
    "expand_logic": wide("xor i64 %w, %v"),
    "expand_select": wide("select i1 %c, i64 %w, i64 %v"),
    "expand_add": wide("sub i64 %w, %v"),
    "expand_unless_address": "%n = add i64 %w, 4294967295|" + wide("xor i64 %n, %v"),
    "expand_multiply": wide("mul i64 %w, %v"),
    "expand_long_shift": wide("ashr i64 %w, 40"),
    "expand_extension": wide("sext i32 %x to i64"),
    "expand_truncate": "%r = trunc i64 %w to i32",
    "expand_count": wide("call i64 @llvm.ctlz.i64(i64 %w, i1 false)"),
    "expand_reverse": wide("call i64 @llvm.bswap.i64(i64 %w)"),
    "expand_pair_to_float": "%a = sitofp i64 %w to float|%r = bitcast float %a to i32",
    "expand_float_to_pair": wide("fptosi float %f to i64"),
    "lower_truncate_to_mask": "%a = trunc i32 %x to i1|%r = select i1 %a, i32 %y, i32 4",
    "lower_extending_load": "%n = load i16, ptr %p|" + wide("sext i16 %n to i64"),
    "lower_truncating_store": "%n = trunc i64 %w to i48|store i48 %n, ptr %p|%r = add i32 1, 1",
    "lower_address_space_cast": "%a = addrspacecast ptr %p to ptr addrspace(1)|"
    "%r = load i32, ptr addrspace(1) %a",
    "lower_divergent_branch": "br i1 %c, label %a, label %b|a: store i32 %x, ptr %p|br label %b|"
    "b: %r = add i32 1, 1",
}
# AMDGPU has no stack that grows at run time.
REFUSED = {("lower_stackrestore", "amdgpu"), ("lower_stack_address", "amdgpu")}
# These have the same kind of test beside their target, or in test_store_merging.py.
TESTED_ELSEWHERE = ("targets.x86.lowering", "dag.rules.chains", "store_merging")


def test_no_rule_lacks_a_case():
    found = pkgutil.walk_packages(dagkit.__path__, "dagkit.")
    names = [each.name for each in found if each.name.split(".")[1] in ("dag", "targets", "patches")]
    modules = [import_module(name) for name in names if not name.endswith(TESTED_ELSEWHERE)]
    rules = {each.name for module in modules for each in rules_in(vars(module))}
    assert {name for name in rules - set(CASES) if not name.startswith("refuse_")} == {
        "lower_kernel_arguments",
        "unpack_halves",  # tested beside its target
        *("take_half", "expand_compare", "expand_shift"),  # tested in test_pairs.py
        "expand_as_recorded",  # tested in tests/ops
    }


def test_kernel_arguments_are_found():
    text = "define amdgpu_kernel void @k(ptr %p, i32 %x) { store i32 %x, ptr %p ret void }"
    result = dagkit.compile(text, "amdgpu")
    assert "lower_kernel_arguments" in {step.rule for step in result.steps}
    assert result.check().ok


@pytest.mark.parametrize("name", CASES)
def test_rule_fires_somewhere_and_its_case_is_right_on_every_target(name):
    body = CASES[name].replace("|", "\n")
    text = f"define i32 @f(i32 %x, i32 %y, i64 %w, i1 %c, float %f, ptr %p) {{\n{body}\nret i32 %r\n}}"
    fired = False
    for target in ("nvptx", "x86", "amdgpu"):
        try:
            result = dagkit.compile(text, target, opt_level=0)
        except dagkit.Unsupported:
            assert (name, target) in REFUSED
            continue
        verdict = result.check(count=12)
        assert verdict.ok, (target, verdict)
        for step in (step for step in result.steps if step.rule == name):
            assert f"def {name}(" in step.source and step.llvm and step.reason
            fired = True
    assert fired


@pytest.mark.parametrize("divisor", [3, 7, 10, 641, 2**15 - 1, 2**15 + 1, 2**16 - 1])
def test_division_by_a_constant_at_the_edges_of_each_quotient(divisor):
    result = dagkit.compile(f"define i16 @f(i16 %x) {{ %r = udiv i16 %x, {divisor} ret i16 %r }}", "nvptx")
    top = 0xFFFF // divisor * divisor
    inputs = [0, divisor - 1, divisor, top - 1, top, 0xFFFF]
    assert "div." not in result.asm
    assert result.run("f", inputs) == [each // divisor for each in inputs]


@pytest.mark.parametrize(("opcode", "rule"), [("mul", "reassociate_constants"), ("ashr", "merge_shifts")])
def test_a_chain_whose_links_are_all_used_folds_each_link_once(opcode, rule):
    links = "".join(
        f"%v{n + 1} = {opcode} i32 %v{n}, 3\nstore volatile i32 %v{n + 1}, ptr %p\n" for n in range(60)
    )
    result = dagkit.compile(f"define void @f(i32 %v0, ptr %p) {{\n{links}ret void }}", "nvptx")
    assert sum(step.rule == rule for step in result.steps) == 59
    assert result.check().ok
