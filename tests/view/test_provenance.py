"""Each line of the IR leads to its own node and its instructions, and each instruction leads back."""

import re
import subprocess
from collections import defaultdict

import pytest
from judges import DATA, judge
from widget_driver import BYTES, SWAPS

import dagkit
from dagkit.ir.values import line_of
from dagkit.view.provenance import destinations, origins
from dagkit.view.runs import CompilerRun

TRIPLES = {
    "x86": "--target=x86_64-linux-gnu",
    "nvptx": "--target=nvptx64-nvidia-cuda -march=sm_80",
    "amdgpu": "--target=amdgcn-amd-amdhsa -mcpu=gfx900 -nogpulib",
}
OWN_OPCODES = {
    "icmp": "setcc",
    "fcmp": "setcc",
    "lshr": "srl",
    "ashr": "sra",
    "zext": "zero_extend",
    "sext": "sign_extend",
    "trunc": "truncate",
    **{name: name for name in ("add", "sub", "mul", "and", "or", "xor", "shl", "select", "load", "store")},
    **{name: name for name in ("sdiv", "udiv", "srem", "urem", "fadd", "fmul")},
}


class Traced:
    def __init__(self, source, target=None, **keywords):
        self.result = dagkit.compile(source, target, **keywords)
        self.run = CompilerRun.of_result(self.result)
        self.destinations = destinations(self.run)
        self.code = [pair for pair in zip(self.result.asm_lines, origins(self.run)) if pair[0].is_instruction]
        self.instructions = defaultdict(list)
        for line, origin in self.code:
            for number in origin.lines:
                self.instructions[number].append(line.text.split()[0])
        added = ((step, node) for step in self.result.steps for node in step.added)
        self.built = {(step.function, step.block, node.id): node for step, node in added}

    def line(self, text):
        lines = enumerate(self.result.source.text.split("\n"), 1)
        return next(number for number, line in lines if text in line)

    def opcode(self, number):
        return self.built[self.destinations[number][:3]].opcode

    def mnemonics(self, number):
        return self.instructions[number]


@pytest.mark.parametrize("file", ["x86", "x86-O0-debug", "nvptx", "amdgpu"])
def test_every_line_of_the_c_programs_leads_both_ways(file):
    check_both_ways(Traced(DATA / "c" / f"{file}.ll"))


@pytest.mark.parametrize("target", TRIPLES)
def test_so_does_every_line_of_the_other_c_programs(target):
    flags = ["-O2", "-S", "-emit-llvm", "-o", "-", *TRIPLES[target].split()]
    command = [judge("clang"), *flags, DATA / "c" / "shapes.c"]
    check_both_ways(Traced(subprocess.run(command, capture_output=True, text=True, check=True).stdout))


def check_both_ways(traced):
    for function in traced.result.original.definitions:
        for instruction in function.instructions():
            check_line(traced, function, instruction)
    for line, origin in traced.code:
        assert origin.lines, line
        assert {traced.destinations[number].function for number in origin.lines} == {line.function}, line
        assert line.block in traced.run.outline[line.function], line


def check_line(traced, function, instruction):
    number, opcode = line_of(instruction), instruction.opcode
    destination, text = traced.destinations[number], f"line {number}, {opcode}"
    assert destination.function == function.name, text
    if destination.node is None:
        assert opcode in ("phi", "alloca", "call", "unreachable") or "IR pass removed" in destination.why, (
            text
        )
        assert destination.why, text
        return
    own = traced.opcode(number)
    assert own not in ("CopyToReg", "TokenFactor", "callseq_end"), text
    if opcode in OWN_OPCODES:
        is_vectorized = (opcode, own) == ("load", "extract_vector_elt")
        assert own == OWN_OPCODES[opcode] or is_vectorized, text
    if opcode == "br" and instruction.operands and traced.result.target.name != "amdgpu":  # it structurizes
        assert own == "brcond", text
    if opcode in ("srem", "urem", "sdiv", "udiv", "mul", "icmp", "select", "store", "load"):
        assert traced.mnemonics(number) or is_gone(traced, destination), text


def is_gone(traced, destination):
    """Whether a node's last heir is dead or is no instruction, as after a load of what was just stored."""
    lives, id = traced.run.lives(*destination[:2]), destination.node
    while id is not None and lives[id].died:
        id = lives[id].heir
    return id is None or lives.nodes[id].instruction is None


@pytest.mark.parametrize("store_chains", ["none", "any_order"])
def test_merged_stores_lead_to_their_own_wide_store(store_chains):
    traced = Traced(f"define void @f(ptr %p) {{\n{BYTES}ret void\n}}", store_chains=store_chains)
    stores = [traced.mnemonics(traced.line(f"store i8 {value}")) for value in range(1, 7)]
    assert stores == [["movl"]] * 4 + [["movw"]] * 2


def test_a_phi_has_its_copies_and_a_comparison_its_cmp():
    traced = Traced(SWAPS)
    assert traced.opcode(traced.line("srem")) == "srem" and traced.opcode(traced.line("br i1")) == "brcond"
    assert "cmpl" in traced.mnemonics(traced.line("icmp"))
    assert traced.opcode(traced.line("%a = phi")) == "CopyFromReg"
    assert set(traced.mnemonics(traced.line("%a = phi"))) == {"movl"}
    assert [origin.lines for line, origin in traced.code if "$77" in line.text] == [[traced.line("%n = phi")]]


def test_an_address_leads_to_each_access_that_it_is_folded_into():
    body = "%q = getelementptr i32, ptr %p, i64 9\n%v = load i32, ptr %q\n"
    body += "%w = mul i32 %v, %v\nstore i32 %w, ptr %q"
    traced = Traced(f"define void @f(ptr %p) {{\n{body}\nret void\n}}", "nvptx")
    assert [name[:2] for name in traced.mnemonics(traced.line("getelementptr"))] == ["ld", "st"]


def test_a_promoted_operation_is_not_taken_for_its_user():
    body = "%o = or i8 %x, %y\n%m = mul i8 %o, %y\nret i8 %m"
    traced = Traced(f"define i8 @f(i8 %x, i8 %y) {{\n{body}\n}}", "nvptx")
    assert traced.mnemonics(traced.line("%o =")) == ["or.b16"]


def test_a_repetition_leads_to_what_does_its_work_or_says_why_not():
    source = """define i32 @f(i32 %x, i1 %c) {
      %a = mul i32 %x, %x
      br i1 %c, label %again, label %out
    again:
      %b = mul i32 %x, %x
      %s = sub i32 %b, %x
      ret i32 %s
    out:
      ret i32 %a
    }"""
    traced = Traced(source, "nvptx", ir_cse=False)
    assert [origin.lines for line, origin in traced.code if "mul" in line.text] == [[2, 5]]
    assert "IR pass removed" in Traced(source, "nvptx").destinations[5].why


def test_a_dead_store_leads_to_no_instruction():
    traced = Traced("define void @f(ptr %p) {\nstore i32 1, ptr %p\nstore i32 2, ptr %p\nret void\n}")
    stores = [(re.findall(r"\$\d", line.text), origin.lines) for line, origin in traced.code[:-1]]
    assert stores == [(["$2"], [3])]
