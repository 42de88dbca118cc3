"""What the assembly printers share: lines that know their origin, safe names, and the bytes of constants."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from dagkit.errors import Unsupported
from dagkit.ir.layout import DataLayout
from dagkit.ir.semantics import signed
from dagkit.ir.values import Aggregate, Constant, GlobalValue, GlobalVariable, Instruction, Undef, Value, Zero
from dagkit.machine.ir import MachineBlock, MachineFunction, MachineInstr


class Line(NamedTuple):
    """A line of assembly, with the function, the IR line and the DAG node (block, id) that it came from."""

    text: str
    function: str = ""
    line: int = 0
    node: tuple[str, int] | None = None

    @property
    def is_instruction(self) -> bool:
        return bool(self.function) and re.match(r"\t[@a-z]", self.text) is not None


def lines_of(text: str, function: MachineFunction, instruction: MachineInstr) -> list[Line]:
    return [
        Line(f"\t{each}", function.name, instruction.line, instruction.node) for each in text.splitlines()
    ]


def safe_name(name: str, reserved: str = "(?!)") -> str:
    """A name that any assembler takes. Other bytes become `_$XX`, and so different names stay different.

    A name that matches the `reserved` expression has its first letter spelled that way too.
    """

    def spell(found: re.Match[str]) -> str:
        return "".join(f"_${byte:02X}" for byte in found[0].encode(errors="surrogateescape"))

    return re.sub(rf"^[0-9]|^(?=(?:{reserved})\Z).|[^A-Za-z0-9_]", spell, name)


def comment(name: str) -> str:
    """A user's name, fit to follow a comment mark."""
    return name if name.isascii() and name.isprintable() else ascii(name)


def without_fallthrough(function: MachineFunction) -> Iterator[tuple[MachineBlock, list[MachineInstr]]]:
    """Each block with its instructions, less a final jump to the block that comes next anyway."""
    for block, following in zip(function.blocks, [*function.blocks[1:], None]):
        last = block.instructions[-1] if block.instructions else None
        falls_through = last is not None and last.desc.is_jump and last.operands == [following]
        yield block, block.instructions[: -1 if falls_through else None]


class Relocation(NamedTuple):
    """An address in a global's initial value: the assembler or the linker fills it in."""

    target: GlobalValue
    addend: int
    space: int  # of the pointer that is stored
    size: int


def initial_bytes(variable: GlobalVariable, layout: DataLayout) -> tuple[bytearray, dict[int, Relocation]]:
    """A global's initial value, and the addresses in it by their offsets."""
    data = bytearray(max(layout.size(variable.value_type), 1))
    relocations = {}
    stack = [(variable.initializer, 0)] if variable.initializer else []
    while stack:
        value, offset = stack.pop()
        if isinstance(value, Aggregate):
            starts = (layout.member(value.type, index).offset for index in range(len(value.elements)))
            stack += [(element, offset + start) for element, start in zip(value.elements, starts)]
        elif not isinstance(value, Undef | Zero):
            size = layout.store_size(value.type)
            base, number = _resolve(value, variable, layout)
            if base:
                relocations[offset] = Relocation(base, number, getattr(value.type, "space", 0), size)
            else:
                data[offset : offset + size] = (number % (1 << layout.bits(value.type))).to_bytes(
                    size, "little"
                )
    return data, dict(sorted(relocations.items()))


def _resolve(value: Value, variable: GlobalVariable, layout: DataLayout) -> tuple[GlobalValue | None, int]:
    """A constant scalar as a global's address, or none, plus a number."""
    number = 0
    while isinstance(value, Instruction):
        source, *indices = value.operands
        if value.opcode == "getelementptr" and all(isinstance(each, Constant) for each in indices):
            first, *rest = (
                signed(each.bits, layout.bits(each.type)) for each in indices if isinstance(each, Constant)
            )
            type, number = value.element_type, number + first * layout.size(value.element_type)
            for index in rest:
                type, start = layout.member(type, index)
                number += start
        elif indices or layout.bits(source.type) != layout.bits(value.type):
            raise Unsupported(f"'{value.opcode}' in the initial value of {variable}", variable.position)
        value = source
    if isinstance(value, GlobalValue):
        return value, number
    return None, number + (value.bits if isinstance(value, Constant) else 0)
