"""Assembly text in AT&T syntax.  In LLVM: X86ATTInstPrinter."""

from collections.abc import Sequence
from typing import Any

from dagkit.dag.details import Symbol
from dagkit.dag.types import integer
from dagkit.machine.assembly import elf_name
from dagkit.machine.ir import COPY, FrameObject, MachineInstr, Register
from dagkit.targets.cpu import INCOMING, OUTGOING
from dagkit.targets.printer import Printer
from dagkit.targets.x86.addressing import is_near
from dagkit.targets.x86.instructions import SUFFIX
from dagkit.targets.x86.registers import CLASSES, NOREG, physical

_MOVES = {cls: f"mov{SUFFIX.get(type, 'ups')}" for type, cls in CLASSES.items()}  # to and from memory


class X86Printer(Printer):
    def instruction(self, instruction: MachineInstr) -> str:
        if instruction.desc is COPY:
            return self.fill(_copy(instruction.defs[0], instruction.operands[0]), instruction)
        return super().instruction(instruction)

    def operand(self, operands: Sequence[Any], form: str = "") -> str:
        match operands[0], form:
            case _, "mem":
                return _address(*operands[:4])
            case int(bits), "pool":
                return self.constant_pool.setdefault(bits, f".LCPI{len(self.constant_pool)}") + "(%rip)"
            case int(number), _:
                return str(number) if form == "number" else f"${number}"
            case Register() as register, "move":
                return _MOVES[register.cls]
            case Register() as register, _:
                return f"%{physical(register.number, integer(int(form))).name if form else register.name}"
            case FrameObject() as slot, _:
                return _address(slot, 1, NOREG, 0)
            case Symbol(name), "callee":
                callee = self.function.module.functions.get(name)
                return elf_name(name) + ("@PLT" if callee and not is_near(callee) else "")
            case str(condition), _:
                return condition.removeprefix("COND_").lower()
        return super().operand(operands)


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
        return f"{elf_name(base.name)}{f'{displacement:+}' if displacement else ''}(%rip)"
    else:
        register, start = {INCOMING: ("rbp", 16), OUTGOING: ("rsp", 0)}[base]
        displacement += start
    indexed = "" if index == NOREG else f",%{physical(index.number).name}" + f",{scale}" * (scale > 1)
    return f"{displacement or ''}(%{register}{indexed})"
