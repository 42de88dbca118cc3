"""What assembly files are made of: lines that know their origin, safe names, constants, ELF directives."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from dagkit.errors import Unsupported
from dagkit.ir.addresses import Addresses
from dagkit.ir.layout import DataLayout
from dagkit.ir.printer import print_value
from dagkit.ir.types import I32, PointerType, VectorType
from dagkit.ir.values import Aggregate, Constant, GlobalValue, GlobalVariable, Instruction, Undef, Value, Zero
from dagkit.ops import mask, signed


class Line(NamedTuple):
    """A line of assembly, with the function, the IR line and the DAG node (block, id) that it came from."""

    text: str
    function: str = ""
    line: int = 0
    node: tuple[str, int] | None = None
    block: str | None = None  # the one that it stands in, or is the label of

    @property
    def is_instruction(self) -> bool:
        return bool(self.function) and re.match(r"\t[@a-z]", self.text) is not None


def safe_name(name: str, reserved: str = "(?!)") -> str:
    """A name that any assembler takes. Other bytes become `_$XX`, and so different names stay different.

    A name that matches the `reserved` expression has its first letter spelled that way too.
    """

    def spell(found: re.Match[str]) -> str:
        return "".join(f"_${byte:02X}" for byte in found[0].encode(errors="surrogateescape"))

    return re.sub(rf"^[0-9]|^(?=(?:{reserved})\Z).|[^A-Za-z0-9_]", spell, name)


class Relocation(NamedTuple):
    """An address in a global's initial value: the assembler or the linker fills it in."""

    target: GlobalValue
    addend: int
    space: int  # of the pointer that is stored
    size: int
    is_relative: bool = False  # whether the address of the global that holds it is subtracted


def initial_bytes(
    variable: GlobalVariable, layout: DataLayout, allow_relative: bool = False
) -> tuple[bytearray, dict[int, Relocation]]:
    """A global's initial value, and the addresses in it by their offsets."""
    data = bytearray(max(layout.size(variable.value_type), 1))
    relocations = {}
    stack = [(variable.initializer, 0)] if variable.initializer else []
    while stack:
        value, offset = stack.pop()
        if isinstance(value, Aggregate):
            if isinstance(value.type, VectorType) and layout.has_packed_lanes(value.type):
                raise Unsupported(f"{value.type} in the initial value of {variable}", variable.position)
            starts = (layout.member(value.type, index).offset for index in range(len(value.elements)))
            stack += [(element, offset + start) for element, start in zip(value.elements, starts)]
        elif not isinstance(value, Undef | Zero):
            size, found = layout.store_size(value.type), _resolve(value, variable, layout, allow_relative)
            if isinstance(found, Relocation):
                relocations[offset] = found._replace(size=size)
            else:
                bits = found & mask(layout.bits(value.type))
                data[offset : offset + size] = bits.to_bytes(size, "little")
    return data, dict(sorted(relocations.items()))


def _resolve(value: Value, variable: GlobalVariable, layout: DataLayout, relative: bool) -> Relocation | int:
    """A constant scalar as a number, or as a global's address plus a number."""
    match value:
        case Constant():
            return value.bits
        case Instruction(opcode="trunc", operands=[Instruction(opcode="sub") as distance]) if relative:
            to, start = (_resolve(operand, variable, layout, False) for operand in distance.operands)
            if isinstance(to, Relocation) and value.type == I32 and start == Relocation(variable, 0, 0, 0):
                return to._replace(is_relative=True)
        case Instruction(opcode="add", operands=[left, Constant() as right]):
            found = _resolve(left, variable, layout, False)
            number = signed(right.bits, layout.bits(right.type))
            if isinstance(found, Relocation):
                return found._replace(addend=found.addend + number)
            return found + number
        case Instruction(opcode="ptrtoint" | "inttoptr" | "bitcast", operands=[source]):
            if layout.bits(source.type) == layout.bits(value.type) and not isinstance(value.type, VectorType):
                return _resolve(source, variable, layout, False)
        case _ if isinstance(value.type, PointerType):
            base, offset = Addresses(layout).split(value)
            if isinstance(base, GlobalValue) and layout.bits(base.type) == layout.bits(value.type):
                return Relocation(base, offset, value.type.space, 0)
            if base is not value and base.type == value.type:
                found = _resolve(base, variable, layout, False)
                if isinstance(found, int):
                    return found + offset
    raise Unsupported(f"'{print_value(value)[:60]}' in the initial value of {variable}", variable.position)


# The directives that declare symbols and data in an ELF object, whatever the processor

_WEAK = {"weak", "weak_odr", "linkonce", "linkonce_odr", "common", "extern_weak", "available_externally"}


def elf_name(name: str) -> str:
    """A name that C could have written stays as it is, so that it links."""
    if re.fullmatch(r"(?!\.(L|text|data|bss|rodata|note))\.?[A-Za-z_][A-Za-z0-9_.]*", name):
        return name
    is_identifier = name.replace("$", "_").isidentifier() and not re.search(r"^\$|_\$[0-9A-F]{2}", name)
    return f'"{name}"' if is_identifier else safe_name(name)


def elf_heading(value: GlobalValue, name: str, kind: str, align: int) -> Iterator[str]:
    """What comes before a `function` or an `object`, ending with its label."""
    if not value.is_local:
        yield f"\t{'.globl' if _WEAK.isdisjoint(value.keywords) else '.weak'} {name}"
        yield from (f"\t.{word} {name}" for word in ("hidden", "protected") if word in value.keywords)
    yield from (f"\t.p2align {align.bit_length() - 1}", f"\t.type {name},@{kind}", f"{name}:")


def elf_variable(
    variable: GlobalVariable, layout: DataLayout, spell: Callable[[str], str], allow_relative: bool = False
) -> Iterator[str]:
    """In LLVM: AsmPrinter::emitGlobalVariable."""
    if variable.initializer is None:
        return
    name, (data, relocations) = spell(variable.name), initial_bytes(variable, layout, allow_relative)
    if variable.is_constant:  # the loader must be able to fill in addresses
        section = '.data.rel.ro,"aw"' if relocations else ".rodata"
    else:
        section = ".data" if relocations or any(data) else ".bss"
    yield from ("", f"\t.section {section}", *elf_heading(variable, name, "object", variable.align))
    start = 0
    for offset, relocation in relocations.items():
        yield from _bytes(data[start:offset])
        addend = f"{relocation.addend:+}" if relocation.addend else ""
        address = spell(relocation.target.name) + addend + (f"-{name}" if relocation.is_relative else "")
        yield f"\t{'.long' if relocation.size == 4 else '.quad'} {address}"
        start = offset + relocation.size
    yield from _bytes(data[start:])
    yield f"\t.size {name}, {len(data)}"


def _bytes(data: bytearray) -> Iterator[str]:
    meaningful = data.rstrip(b"\0")
    for start in range(0, len(meaningful), 16):
        yield f"\t.byte {', '.join(map(str, meaningful[start : start + 16]))}"
    if len(meaningful) < len(data):
        yield f"\t.zero {len(data) - len(meaningful)}"
