"""Writes global variables as PTX.  In LLVM: NVPTXAsmPrinter::printModuleLevelGV."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter

from dagkit.dag.target import Target
from dagkit.errors import Unsupported
from dagkit.ir.values import Function, GlobalValue, GlobalVariable, Module, Undef
from dagkit.machine.assembly import Relocation, initial_bytes
from dagkit.targets.nvptx.registers import CONST, GENERIC, GLOBAL, SHARED, SPACES


def linkage(value: GlobalValue) -> str:
    if isinstance(value, GlobalVariable) and value.initializer is None:
        return ".extern "
    is_weak = any(word.startswith(("weak", "linkonce", "common")) for word in value.keywords)
    return "" if value.is_local else ".weak " if is_weak else ".visible "


def print_variables(module: Module, target: Target) -> Iterator[str]:
    """PTX has no forward references, so a variable comes after those that it points to."""
    contents = {variable: initial_bytes(variable, module.layout) for variable in module.variables.values()}
    needs: dict[GlobalValue, list[GlobalValue]] = {
        variable: [each.target for each in relocations.values()]
        for variable, (_, relocations) in contents.items()
    }
    try:
        order = list(TopologicalSorter(needs).static_order())
    except CycleError as error:
        raise Unsupported("globals that point to each other on nvptx", error.args[1][0].position) from None
    for variable in order:
        space = target.home_space(variable)
        assert isinstance(variable, GlobalVariable)
        yield _declaration(variable, space, *contents[variable], target)


def home_space(value: GlobalValue) -> int:
    """Nothing lives in the generic space: such a variable is put in global memory.
    In LLVM: GenericToNVVM."""
    if isinstance(value, Function):
        raise Unsupported(f"the address of the function {value} on nvptx", value.position)
    if value.type.space not in (GENERIC, GLOBAL, SHARED, CONST):
        raise Unsupported(f"a global variable in address space {value.type.space} on nvptx", value.position)
    return value.type.space or GLOBAL


def _declaration(
    variable: GlobalVariable, space: int, data: bytearray, relocations: dict[int, Relocation], target: Target
) -> str:
    """An array of bytes or, if it holds addresses, of pointer-sized words."""
    size = target.layout.pointer_bits(GENERIC) // 8 if relocations else 1
    if len(data) % size or any(offset % size for offset in relocations):
        raise Unsupported("a misaligned address in a global's initial value on nvptx", variable.position)
    if space == SHARED and variable.initializer and not isinstance(variable.initializer, Undef):
        raise Unsupported("an initial value in shared memory on nvptx", variable.position)
    text = f"{linkage(variable)}.{SPACES.names[space]} .align {max(variable.align, size)} "
    text += (
        f"{'.b8' if size == 1 else f'.u{8 * size}'} {target.symbol_name(variable.name)}[{len(data) // size}]"
    )
    if not any(data) and not relocations:
        return f"{text};"
    end = max([len(data.rstrip(b"\0")), *(at + size for at in relocations)])  # PTX fills the rest with zeros
    words = (
        _address(relocations[at], target)
        if at in relocations
        else str(int.from_bytes(data[at : at + size], "little"))
        for at in range(0, end, size)
    )
    return f"{text} = {{{', '.join(words)}}};"


def _address(relocation: Relocation, target: Target) -> str:
    name = target.symbol_name(relocation.target.name)
    name = f"generic({name})" if relocation.space == GENERIC else name
    return f"{name}+{relocation.addend}" if relocation.addend else name
