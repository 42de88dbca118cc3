"""Random control flow gives every lane of a wave what the interpreter gives it alone.

Set DAGKIT_SEEDS to try more programs.
"""

import re

import pytest
from examples import target_named
from judges import assemble, judge, run, seeds
from random_control_flow import c_module, ir_function, lane_inputs

import dagkit
from dagkit.run.interpreter import Interpreter, initial_memory

SEEDS = seeds(12)


def compare(source, seed, inreg=False, reference=None, **settings):
    result = dagkit.compile(source, "amdgpu", **settings)
    rows = [(a, seed % 4 if inreg else b) for a, b in lane_inputs(seed, 64 if seed % 8 == 0 else 16)]
    module = dagkit.optimize(reference, "", "amdgpu").module if reference else result.original
    expected = Interpreter(module).run(
        f"f{seed}", dict(enumerate(rows)), initial_memory(module, target_named("amdgpu").memory_model)
    )
    for stage in ("dag", "asm"):
        assert result.run(f"f{seed}", *map(list, zip(*rows)), stage=stage) == [
            x for (x,) in expected.values()
        ]
    assemble(result)


@pytest.mark.parametrize("seed", SEEDS)
def test_c_as_clang_leaves_it(seed):
    source = c_module([seed], "-O0" if seed % 10 == 9 else "-O1")
    for cf_cse in (True, False):
        compare(source, seed, cf_cse=cf_cse)


@pytest.mark.parametrize("seed", SEEDS)
def test_any_reducible_graph(seed):
    for cf_cse in (True, False):
        compare(ir_function(seed), seed, cf_cse=cf_cse, opt_level=2 * bool(seed % 5))


@pytest.mark.parametrize("seed", SEEDS)
def test_uniform_and_divergent_branches_mixed(seed):
    source = ir_function(seed, inreg=True)
    compare(source, seed, inreg=True)
    compare(source.replace("[ %a, %entry ]", "[ %b, %entry ]"), seed, inreg=True)


@pytest.mark.parametrize("seed", SEEDS)
def test_ir_that_llvm_has_annotated(seed):
    source = ir_function(seed)
    passes = "lower-switch,amdgpu-unify-divergent-exit-nodes,unify-loop-exits,structurizecfg"
    passes += ",si-annotate-control-flow,lcssa"
    annotated = run(
        judge("opt"), "-S", "-mtriple=amdgcn--", "-mcpu=gfx900", f"-passes={passes}", stdin=source
    )
    compare(annotated, seed, reference=source)


COUNTER = """
define i32 @f(i32 %x, i32 inreg %step) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %next = add i32 %i, %step
  %odd = trunc i32 %next to i1
  %done = icmp uge i32 %next, %x
  br i1 %done, label %exit, label %loop
exit:
  %negated = sub i32 0, %next
  %result = select i1 %odd, i32 %next, i32 %negated
  ret i32 %result
}"""


def test_a_uniform_value_differs_by_lane_after_a_divergent_loop():
    result = dagkit.compile(COUNTER, "amdgpu")
    assert "s_add_i32" in result.asm
    assert result.run("f", [1, 4, 9], 3) == [3, 2**32 - 6, 9]


def test_a_uniform_loop_leaves_exec_alone():
    result = dagkit.compile(COUNTER.replace("(i32 %x", "(i32 inreg %x"), "amdgpu")
    assert "exec" not in result.asm and re.search("s_cmp_.*\n\ts_cbranch_scc", result.asm)
    assert result.run("f", [4, 4], 3) == [2**32 - 6] * 2


def nest(depth):
    """Ifs inside each other. Each holds a saved mask until its join."""
    lines, inner = ["define i32 @f(i32 %x) {"], f"in{depth}"
    for n in range(depth):
        lines += [f"in{n}:", f"%c{n} = icmp ugt i32 %x, {n}", f"br i1 %c{n}, label %in{n + 1}, label %out{n}"]
    lines += [f"{inner}:", f"%r{depth} = add i32 %x, 1000"]
    for n in reversed(range(depth)):
        lines += [f"br label %out{n}", f"out{n}:", f"%p{n} = phi i32 [ %r{n + 1}, %{inner} ], [ 0, %in{n} ]"]
        lines += [f"%r{n} = add i32 %p{n}, 1"]
        inner = f"out{n}"
    return "\n".join([*lines, "ret i32 %r0", "}"])


def test_more_saved_masks_than_scalar_registers():
    result = dagkit.compile(nest(70), "amdgpu")
    assert "v_writelane_b32" in result.asm
    assert result.run("f", [0, 5, 40, 69, 70]) == [1, 6, 41, 70, 1140]
    assemble(result)
