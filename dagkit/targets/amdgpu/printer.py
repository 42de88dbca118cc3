"""GCN assembly text.  In LLVM: AMDGPUAsmPrinter and AMDGPUInstPrinter."""

import re
from collections.abc import Iterator
from typing import Any

from dagkit.dag.function import FunctionLowering
from dagkit.dag.node import Symbol
from dagkit.errors import Unsupported
from dagkit.ir.semantics import signed
from dagkit.machine import elf
from dagkit.machine.assembly import Line, comment, lines_of, without_fallthrough
from dagkit.machine.ir import FrameObject, MachineBlock, MachineInstr, Register
from dagkit.targets.amdgpu.control_flow import RETURN, RETURN_TO_EPILOG
from dagkit.targets.amdgpu.formats import INLINE_FLOATS
from dagkit.targets.amdgpu.frame import Frame, slot_address
from dagkit.targets.amdgpu.moves import constant_words
from dagkit.targets.amdgpu.registers import words
from dagkit.targets.amdgpu.symbols import global_address, kernel_descriptor, symbol_name

MAX_BRANCH = 16_000  # in instructions of up to two words: a branch counts words, in 16 signed bits


class FunctionPrinter:
    def __init__(self, function: FunctionLowering, number: int) -> None:
        self.function, self.number, self.frame = function, number, Frame(function)
        self.end = f".Lfunc_end{number}"

    def print(self) -> list[Line]:
        function, name = self.function, symbol_name(self.function.name)
        head = ["", "\t.text", *elf.heading(function.source, name, "function", 256)]
        tail = [f"{self.end}:", f"\t.size {name}, {self.end}-{name}"]
        if self.frame.has_descriptor:
            tail += kernel_descriptor(function, self.frame.size)
        body = list(self.body())
        self.check_branches(body)
        return [*map(Line, head), *body, *map(Line, tail)]

    def body(self) -> Iterator[Line]:
        machine = self.function.machine
        for block, instructions in without_fallthrough(machine):
            is_entry = block is machine.blocks[0]
            label = "; %bb.0" if is_entry else self.operand(block)
            yield Line(f"{label}:  ; %{comment(block.name)}", machine.name)
            yield from (Line(f"\t{each}", machine.name) for each in self.frame.prologue() * is_entry)
            for instruction in instructions:
                yield from lines_of(self.instruction(instruction, block), machine, instruction)

    def instruction(self, instruction: MachineInstr, block: MachineBlock) -> str:
        def fill(field: re.Match[str]) -> str:
            which, _, part = field[1].partition(".")
            if which in ("scratch", "end"):
                return self.frame.scratch if which == "scratch" else self.end
            if part == "address":
                return self.address(instruction.operands[0], instruction.defs[0])
            operand = (
                instruction.defs[int(which[1:] or 0)] if which[0] == "d" else instruction.operands[int(which)]
            )
            return self.operand(_half(operand, part) if part else operand, instruction.desc.name)

        text = re.sub(r"\{(.*?)\}", fill, instruction.desc.asm)
        text = re.sub(r"offset:(\d+)\+(\d+)", lambda sum: f"offset:{int(sum[1]) + int(sum[2])}", text)
        if instruction.desc is RETURN_TO_EPILOG and block is self.function.machine.blocks[-1]:
            return "s_nop 0  ; return to shader part epilog"
        code = [*(self.frame.epilogue() if instruction.desc is RETURN else ()), text]
        return re.sub(r" offset:0\b", "", "\n".join(code))

    def operand(self, operand: Any, opcode: str = "") -> str:
        match operand:
            case Register():
                return operand.name
            case MachineBlock():
                return f".LBB{self.number}_{operand.number}"
            case FrameObject():
                return str(operand.offset)
            case Symbol():
                return symbol_name(operand.name)
        return _constant(operand, is_float=bool(re.search("_F(32|64)|CNDMASK", opcode)))

    def address(self, place: FrameObject | Symbol, to: Register) -> str:
        if isinstance(place, FrameObject):
            return slot_address(to.name, place.offset, place.align)
        if not place.is_global:
            return slot_address(to.name, 0, 1)  # the arguments on the stack
        return global_address(self.function.module.variables[place.name], to)

    def check_branches(self, body: list[Line]) -> None:
        labels = {line.text.partition(":")[0]: at for at, line in enumerate(body)} | {self.end: len(body)}
        for at, line in enumerate(body):
            if re.match(r"\ts_c?branch", line.text) and abs(labels[line.text.split()[-1]] - at) > MAX_BRANCH:
                cause = f"a branch over more than {MAX_BRANCH:,} instructions on amdgpu"
                raise Unsupported(cause, self.function.source.position)


def _half(operand: Register | int, part: str) -> Register | int:
    return (constant_words(operand) if isinstance(operand, int) else words(operand))[part == "hi"]


def _constant(bits: int, is_float: bool) -> str:
    """An integer arrives signed, and a float as its unsigned bits. Only a 32-bit operand can be large."""
    floats = INLINE_FLOATS[32] | INLINE_FLOATS[64]
    if is_float and bits in floats:
        return str(floats[bits])
    number = signed(bits % 2**64, 64)
    assert abs(number) < 2**32
    return str(number) if abs(number) < 2**16 else hex(number % 2**32)
