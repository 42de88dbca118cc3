"""Assembly text in AT&T syntax, for ELF.  In LLVM: X86AsmPrinter and X86ATTInstPrinter."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from dagkit.dag.node import Symbol
from dagkit.dag.types import integer
from dagkit.ir.values import Module
from dagkit.machine import elf
from dagkit.machine.assembly import Line, comment, lines_of, safe_name, without_fallthrough
from dagkit.machine.ir import COPY, FrameObject, MachineBlock, MachineFunction, MachineInstr, Register
from dagkit.targets.x86.addressing import is_near
from dagkit.targets.x86.convention import INCOMING, OUTGOING
from dagkit.targets.x86.registers import NOREG, physical


def symbol_name(name: str) -> str:
    """A name that C could have written stays as it is, so that it links."""
    if re.fullmatch(r"(?!\.(L|text|data|bss|rodata|note))\.?[A-Za-z_][A-Za-z0-9_.]*", name):
        return name
    is_identifier = name.replace("$", "_").isidentifier() and not re.search(r"^\$|_\$[0-9A-F]{2}", name)
    return f'"{name}"' if is_identifier else safe_name(name)


class Printer:
    def __init__(self, module: Module) -> None:
        self.module = module
        self.pool: dict[int, str] = {}  # the label of each floating-point constant
        self.function_number = 0

    def print_module(self, functions: Sequence[MachineFunction]) -> list[Line]:
        lines = [Line("\t.text")]
        for self.function_number, function in enumerate(functions):
            lines += self.function(function)
        text: list[str] = []
        for variable in self.module.variables.values():
            text += elf.print_variable(variable, self.module.layout, symbol_name, allow_relative=True)
        if self.pool:
            text += ["", '\t.section .rodata.cst8,"aM",@progbits,8', "\t.p2align 3"]
            text += [f"{label}:\t.quad {bits:#x}" for bits, label in self.pool.items()]
        for value in (*self.module.variables.values(), *self.module.functions.values()):
            text += [f"\t.weak {symbol_name(value.name)}"] * ("extern_weak" in value.keywords)
        return [*lines, *map(Line, text), Line('\t.section .note.GNU-stack,"",@progbits')]

    def function(self, function: MachineFunction) -> Iterator[Line]:
        name = symbol_name(function.name)
        yield Line("")
        for text in elf.heading(self.module.functions[function.name], name, "function", 16):
            yield Line(text, function.name)
        for block, instructions in without_fallthrough(function):
            if block is not function.blocks[0]:
                yield Line(f"{self.operand([block], '')}:  # %{comment(block.name)}", function.name)
            for instruction in instructions:
                yield from lines_of(self.instruction(instruction), function, instruction)
        yield Line(f"\t.size {name}, .-{name}", function.name)

    def instruction(self, instruction: MachineInstr) -> str:
        def fill(field: re.Match[str]) -> str:
            which, _, form = field[1].partition(":")
            return self.operand(
                instruction.defs if which == "d" else instruction.operands[int(which) :], form
            )

        asm = (
            _copy(instruction.defs[0], instruction.operands[0])
            if instruction.desc is COPY
            else instruction.desc.asm
        )
        return re.sub(r"\{(.*?)\}", fill, asm)

    def operand(self, operands: Sequence[Any], form: str) -> str:
        """The first of these operands, in the form that the instruction's text asks for."""
        match operands[0], form:
            case _, "mem":
                return _address(*operands[:4])
            case int(bits), "pool":
                return self.pool.setdefault(bits, f".LCPI{len(self.pool)}") + "(%rip)"
            case int(number), _:
                return str(number) if form == "number" else f"${number}"
            case Register() as register, _:
                return f"%{physical(register.number, integer(int(form))).name if form else register.name}"
            case FrameObject() as slot, _:
                return _address(slot, 1, NOREG, 0)
            case MachineBlock() as block, _:
                return f".LBB{self.function_number}_{block.number}"
            case Symbol(name), _:
                callee = self.module.functions.get(name) if form == "callee" else None
                return symbol_name(name) + ("@PLT" if callee and not is_near(callee) else "")
        return str(operands[0]).removeprefix("COND_").lower()


def _copy(to: Register, source: Register) -> str:
    if to.cls.bank == "xmm":
        return "movaps {0}, {d}"
    return "movq {0}, {d}" if to.cls.bits == source.cls.bits == 64 else "movl {0:32}, {d:32}"


def _address(base: Register | FrameObject | Symbol, scale: int, index: Register, displacement: int) -> str:
    if isinstance(base, Register):
        register = physical(base.number).name
    elif isinstance(base, FrameObject):
        register, displacement = "rbp", displacement + base.offset
    elif base.is_global:
        return f"{symbol_name(base.name)}{f'{displacement:+}' if displacement else ''}(%rip)"
    else:
        register, start = {INCOMING: ("rbp", 16), OUTGOING: ("rsp", 0)}[base]
        displacement += start
    indexed = "" if index == NOREG else f",%{physical(index.number).name}" + f",{scale}" * (scale > 1)
    return f"{displacement or ''}(%{register}{indexed})"
