"""What some nodes carry besides their operands.

| Opcode                        | `detail`                             |
|-------------------------------|--------------------------------------|
| Constant, ConstantFP          | the unsigned bit pattern             |
| load, store                   | a MemOperand                         |
| addrspacecast                 | a CastSpaces                         |
| GlobalAddress, ExternalSymbol | a Symbol                             |
| Register, FrameIndex          | a Register, a FrameObject            |
| BasicBlock                    | a MachineBlock                       |
| CondCode, ValueType           | a name such as "setlt", a ValueType  |
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from dagkit.dag.types import ValueType
from dagkit.ir.layout import common_alignment

_SHORT_NAMES = {"any_extend": "anyext", "zero_extend": "zext", "sign_extend": "sext"}


@dataclass(frozen=True)
class MemOperand:
    """How a node touches memory.  In LLVM: MachineMemOperand.

    If `type` is narrower than the value, a store truncates and a load extends as `extension` says.
    """

    action: str  # "load" or "store"
    type: ValueType
    space: int = 0
    align: int = field(default=1, compare=False)
    volatile: bool = False
    invariant: bool = False  # nothing writes this memory while the function runs
    extension: str = "any_extend"  # or "zero_extend" or "sign_extend"
    pointer: str = field(default="", compare=False)  # the IR pointer's name, for dumps

    def part(self, type: ValueType, offset: int) -> MemOperand:
        """An access of `type` at `offset` bytes into this one."""
        pointer = f"{self.pointer} + {offset}" if self.pointer and offset else self.pointer
        return replace(self, type=type, align=common_alignment(self.align, offset), pointer=pointer)

    def suffix(self, result: ValueType) -> str:
        qualities = [name for name in ("volatile", "invariant") if getattr(self, name)]
        text = " ".join([*qualities, self.action, f"(s{self.type.bits * self.type.lanes})"])
        if self.pointer:
            text += f" {'from' if self.action == 'load' else 'into'} %ir.{self.pointer}"
        if self.align != self.type.size:
            text += f", align {self.align}"
        if self.space:
            text += f", addrspace {self.space}"
        if self.action == "load" and result.bits > self.type.bits:
            return f"<({text}), {_SHORT_NAMES[self.extension]} from {self.type}>"
        return f"<({text})>"


class CastSpaces(NamedTuple):
    source: int
    destination: int

    def suffix(self, type: ValueType) -> str:
        return f"[{self.source} -> {self.destination}]"


class Symbol(NamedTuple):
    """An address that has a name: a global's, or that of an area where arguments or results are passed."""

    name: str
    space: int = 0
    is_global: bool = True

    def __repr__(self) -> str:
        return f"@{self.name}" if self.is_global else f"&{self.name}"

    def suffix(self, type: ValueType) -> str:
        return f"<@{self.name}>" if self.is_global else f"'{self.name}'"
