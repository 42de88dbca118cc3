"""The passes between selection and printing, judged by running x86-64 code.

Set DAGKIT_SEEDS to try more random programs.
"""

from dataclasses import replace
from functools import partial

import pytest
from judges import checked_on_the_cpu, seeds
from random_ir import random_function

import dagkit
from dagkit.machine.ir import COPY, InstrDesc, MachineBlock, MachineFunction, MachineInstr, RegisterClass
from dagkit.machine.liveness import live_ranges, loop_depths
from dagkit.targets.x86 import passes

SEEDS = seeds(12)


checked = partial(checked_on_the_cpu, count=6)


def leave_registers(count, monkeypatch):
    order = {cls: registers[:count] for cls, registers in passes.REGISTERS.order.items()}
    monkeypatch.setattr(passes, "REGISTERS", replace(passes.REGISTERS, order=order))


def all_live_at_once(count, value="load volatile i64, ptr %p", name="v"):
    return [
        *(f"%{name}{n} = {value}" for n in range(count)),
        *(f"store volatile i64 %{name}{n}, ptr %p" for n in range(count)),
    ]


def function(lines):
    return "\n".join(["define void @f(ptr %p) {", *lines, "ret void }"])


def test_a_value_is_live_all_round_a_loop():
    blocks = entry, loop, exit = [MachineBlock(number, f"b{number}") for number in range(3)]
    machine, op = MachineFunction("f", blocks), InstrDesc("OP")
    outer, inner = (machine.new_register(RegisterClass("R", "r", 32)) for _ in range(2))
    entry.instructions, entry.successors = [MachineInstr(op, [outer], [])], [loop]
    loop.instructions = [
        MachineInstr(COPY, [inner], [outer]),
        MachineInstr(op, [], [inner]),
        MachineInstr(op, [], []),
    ]
    loop.successors, exit.instructions = [loop, exit], [MachineInstr(op, [], [])]
    assert live_ranges(machine) == {outer: [(1, 8)], inner: [(3, 5)]}
    assert loop_depths(machine) == [0, 1, 0]


def test_only_what_does_not_fit_is_spilled():
    """There are 14 registers to allocate, and the pointer takes one. A reload needs one too."""
    assert [checked(function(all_live_at_once(n))).asm.count("# spill") for n in (13, 14, 20)] == [0, 2, 8]


def test_spill_slots_are_used_again():
    once, twice = all_live_at_once(20), [*all_live_at_once(20), *all_live_at_once(20, name="w")]
    assert len({len(checked(function(lines)).functions["f"].machine.frame) for lines in (once, twice)}) == 1


def test_a_constant_is_made_again_and_not_spilled():
    result = checked(function([f"store volatile i64 {2**40 + n % 20}, ptr %p" for n in range(40)]))
    assert "# spill" not in result.asm
    assert 20 < result.asm.count("movabsq") < 40
    assert any(step.rule == "spill" and "made again" in step.reason for step in result.steps)


def test_too_few_registers_is_an_error(monkeypatch):
    leave_registers(1, monkeypatch)
    with pytest.raises(dagkit.Error, match="needs too many GR64 registers"):
        dagkit.compile(function(all_live_at_once(2)))


@pytest.mark.parametrize("seed", SEEDS)
def test_random_function_in_four_registers(seed, monkeypatch):
    leave_registers(4, monkeypatch)
    checked(random_function(seed))


def test_phis_that_swap():
    result = checked("""define i32 @f(i32 %a, i32 %b, i2 %n) {
        entry: br label %loop
        loop:
          %x = phi i32 [%a, %entry], [%y, %loop]
          %y = phi i32 [%b, %entry], [%x, %loop]
          %i = phi i2 [%n, %entry], [%next, %loop]
          %next = sub i2 %i, 1
          %again = icmp ne i2 %i, 0
          br i1 %again, label %loop, label %done
        done: %r = sub i32 %x, %y ret i32 %r }""")
    assert result.run("f", 5, 3, [0, 1, 2]) == [2, 2**32 - 2, 2]


def test_a_chain_of_two_address_instructions_needs_one_copy():
    lines = [f"%x{n + 1} = {('xor', 'sub', 'mul')[n % 3]} i32 %x{n}, %y" for n in range(12)]
    result = checked("\n".join(["define i32 @f(i32 %x0, i32 %y) {", *lines, "ret i32 %x12 }"]))
    assert result.asm.count("mov") == 1


@pytest.mark.parametrize(
    ("first_block", "machine_cse", "left"), [("entry", True, 1), ("entry", False, 2), ("then", True, 2)]
)
def test_machine_cse_needs_dominance(first_block, machine_cse, left):
    first = "%a = mul i32 %x, %y store i32 %a, ptr %p"
    source = f"""define i32 @f(i32 %x, i32 %y, i1 %c, ptr %p) {{
        entry: {first * (first_block == "entry")} br i1 %c, label %then, label %join
        then: {first * (first_block == "then")} br label %join
        join: %b = mul i32 %x, %y ret i32 %b }}"""
    assert checked(source, ir_cse=False, machine_cse=machine_cse).asm.count("imull") == left


def test_machine_cse_tells_readers_of_different_flags_apart():
    checked("""define i32 @f(i32 %x, i32 %y) {
        %a = icmp slt i32 %x, 5  %b = icmp slt i32 %y, 5
        %s = select i1 %a, i32 %x, i32 %y  %t = select i1 %b, i32 %x, i32 %y
        %r = sub i32 %s, %t  ret i32 %r }""")
