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

The nodes of real LLVM's dumps have the same, and so do their `Target` twins. But a ConstantFP may have a
PrintedFloat, a BasicBlock has a BlockName, a vector_shuffle has a ShuffleMask, and a target's own node may
have a MemOperand. A detail that was not understood is the text that LLVM printed.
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

    action: str  # "load" or "store"; in real LLVM also "load store"
    type: ValueType
    space: int = 0
    align: int = field(default=1, compare=False)
    volatile: bool = False
    invariant: bool = False  # nothing writes this memory while the function runs
    extension: str = "any_extend"  # or "zero_extend" or "sign_extend"
    pointer: str = field(default="", compare=False)  # the IR pointer's name, for dumps
    # Only real LLVM's nodes have these:
    indexed: str = ""  # "pre-inc", "pre-dec", "post-inc" or "post-dec", if the node also moves its pointer
    atomic: str = ""  # the ordering, such as "acquire"
    dereferenceable: bool = False
    facts: tuple[str, ...] = ()  # what LLVM knows and the DAG does not show, as "!range" or "fixed-stack"
    metadata: tuple[str, ...] = field(default=(), compare=False)  # those with a `!`, each with its node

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
    offset: int = 0  # real LLVM folds a constant into the address
    target_flags: int = 0  # which part of the address is meant, or how it is reached

    def __repr__(self) -> str:
        return f"@{self.name}" if self.is_global else f"&{self.name}"

    def suffix(self, type: ValueType) -> str:
        return f"<@{self.name}>" if self.is_global else f"'{self.name}'"


class PrintedFloat(int):
    """The bits of the float nearest to `text`. A dump has seven digits, so the true bits may be others."""

    text: str

    def __new__(cls, bits: int, text: str = "") -> PrintedFloat:
        number = super().__new__(cls, bits)
        number.text = text
        return number


class ShuffleMask(tuple[int, ...]):
    """Which lane of the two operands, counted through, each lane of the result takes. -1 is undef."""

    def suffix(self, type: ValueType) -> str:
        return f"<{','.join('u' if lane < 0 else str(lane) for lane in self)}>"


class BlockName(NamedTuple):
    """A block as a dump names it. The address tells two of one name apart, and differs from run to run."""

    name: str
    address: int

    def suffix(self, type: ValueType) -> str:
        return f"<{self.name}>"
