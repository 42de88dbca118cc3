"""The directives that declare symbols and data in an ELF object, whatever the processor."""

import re
from collections.abc import Callable, Iterator

from dagkit.ir.layout import DataLayout
from dagkit.ir.values import GlobalValue, GlobalVariable
from dagkit.machine.assembly import initial_bytes, safe_name

_WEAK = {"weak", "weak_odr", "linkonce", "linkonce_odr", "common", "extern_weak", "available_externally"}


def symbol_name(name: str) -> str:
    """A name that C could have written stays as it is, so that it links."""
    if re.fullmatch(r"(?!\.(L|text|data|bss|rodata|note))\.?[A-Za-z_][A-Za-z0-9_.]*", name):
        return name
    is_identifier = name.replace("$", "_").isidentifier() and not re.search(r"^\$|_\$[0-9A-F]{2}", name)
    return f'"{name}"' if is_identifier else safe_name(name)


def heading(value: GlobalValue, name: str, kind: str, align: int) -> Iterator[str]:
    """What comes before a `function` or an `object`, ending with its label."""
    if not value.is_local:
        yield f"\t{'.globl' if _WEAK.isdisjoint(value.keywords) else '.weak'} {name}"
        yield from (f"\t.{each} {name}" for each in ("hidden", "protected") if each in value.keywords)
    yield from (f"\t.p2align {align.bit_length() - 1}", f"\t.type {name},@{kind}", f"{name}:")


def print_variable(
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
    yield from ("", f"\t.section {section}", *heading(variable, name, "object", variable.align))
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
