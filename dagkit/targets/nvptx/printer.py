"""Writes functions and global variables as PTX.  In LLVM: NVPTXAsmPrinter."""

from collections import Counter
from collections.abc import Iterator, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Any

from dagkit.dag.details import MemOperand
from dagkit.dag.function import FunctionLowering
from dagkit.errors import Unsupported
from dagkit.ir.layout import DataLayout
from dagkit.ir.types import VOID, FloatType, IntType, PointerType, Type
from dagkit.ir.values import GlobalValue, GlobalVariable, Module, Undef
from dagkit.machine.assembly import Line, Relocation, initial_bytes
from dagkit.machine.ir import COPY, MachineInstr, Register, RegisterClass
from dagkit.targets.base import Target
from dagkit.targets.nvptx.parameters import alignment, passed_as
from dagkit.targets.nvptx.subtarget import GENERIC, GLOBAL, PARAM, REGISTER_CLASSES, SHARED, SPACES
from dagkit.targets.printer import Printer


class PtxPrinter(Printer):
    label_prefix, comment_mark = "$L__BB", "\t\t//"

    def __init__(self, function: FunctionLowering, number: int) -> None:
        super().__init__(function, number)
        self.names: dict[Register, str] = {}
        self.counts: Counter[RegisterClass] = Counter()

    def print(self) -> list[Line]:
        frame_size = self.machine.lay_out_frame()
        body = list(self.body())  # first, since it counts the registers
        head = [*self.signature(), "{", *self.declarations(frame_size)]
        return [*map(Line, head), *body, Line("}"), Line("")]

    def signature(self) -> Iterator[str]:
        source, layout = self.function.source, self.function.layout
        name, is_kernel = self.symbol_name(source.name), source.convention == "ptx_kernel"
        has_result = source.return_type != VOID
        result = f"({_parameter('func_retval0', source.return_type, layout)}) " if has_result else ""
        opening = f"{linkage(source)}{'.entry' if is_kernel else '.func'} {result}{name}("
        yield opening if source.arguments else f"{opening})"
        for number, argument in enumerate(source.arguments):
            type, align = passed_as(argument, layout)
            in_bytes = align if "byval" in argument.attributes else 0
            text = _parameter(f"{name}_param_{number}", type, layout, in_bytes, is_kernel)
            yield from [f"\t{text}", ")"] if argument is source.arguments[-1] else [f"\t{text},"]

    def declarations(self, frame_size: int) -> Iterator[str]:
        depot, bits = f"__local_depot{self.number}", self.function.layout.pointer_bits(GENERIC)
        if frame_size:
            align = max(slot.align for slot in self.machine.frame)
            yield f"\t.local .align {align} .b8 \t{depot}[{frame_size}];"
            yield f"\t.reg .b{bits} \t%SPL;"
        for cls in REGISTER_CLASSES.values():
            if self.counts[cls]:
                yield f"\t.reg .{_register_type(cls, 'b')} \t{cls.bank}<{self.counts[cls] + 1}>;"
        yield ""
        if frame_size:
            yield f"\tmov.u{bits} \t%SPL, {depot};"

    def instruction(self, instruction: MachineInstr) -> str:
        asm = instruction.desc.asm
        if instruction.desc is COPY:
            asm = f"mov.{_register_type(instruction.defs[0].cls, 'u')} {{d}}, {{0}};"
        for register in (*instruction.defs, *instruction.reads):
            if register not in self.names:
                self.counts[register.cls] += 1
                self.names[register] = f"{register.cls.bank}{self.counts[register.cls]}"
        text = self.fill(asm, instruction)
        text = text if "func_retval0+" in text else text.replace("+0]", "]")
        return text if text.startswith("@") else text.replace(" ", " \t", 1)

    def field(self, instruction: MachineInstr, name: str, form: str) -> str:
        return _access(instruction.detail) if name == "access" else super().field(instruction, name, form)

    def operand(self, operands: Sequence[Any], form: str = "") -> str:
        first = operands[0]
        return self.names[first] if isinstance(first, Register) else super().operand(operands, form)


def _register_type(cls: RegisterClass, integer_letter: str) -> str:
    return "pred" if cls.bits == 1 else f"{'f' if cls.name.startswith('float') else integer_letter}{cls.bits}"


def _access(memory: MemOperand) -> str:
    """What follows `ld` or `st`, such as `.volatile.global.v2.u32`."""
    is_result = memory.action == "store" and memory.space == PARAM
    letter = "s" if memory.extension == "sign_extend" else "b" if is_result else "u"
    volatile = ".volatile" * (memory.volatile and memory.space in (GENERIC, GLOBAL, SHARED))
    space = f".{SPACES.names[memory.space]}" * (memory.space != GENERIC)
    lanes = f".v{memory.type.lanes}" * memory.type.is_vector
    return f"{volatile}{space}{lanes}.{'f' if memory.type.kind == 'f' else letter}{memory.type.bits}"


def _parameter(name: str, type: Type, layout: DataLayout, align: int = 0, is_kernel: bool = False) -> str:
    """A scalar takes at least 32 bits, except in a kernel. Anything else, or anything aligned, is bytes."""
    if align or not isinstance(type, IntType | FloatType | PointerType):
        size = max(layout.size(type), 0 if align else len(layout.pieces(type)), 1)
        return f".param .align {align or alignment(type, layout)} .b8 {name}[{size}]"
    bits = 8 * layout.size(type)
    letter = "f" if isinstance(type, FloatType) else "u"
    return f".param .{letter}{bits} {name}" if is_kernel else f".param .b{max(bits, 32)} {name}"


def linkage(value: GlobalValue) -> str:
    if "extern_weak" in value.keywords:
        raise Unsupported("the linkage extern_weak on nvptx", value.position)
    if isinstance(value, GlobalVariable) and value.initializer is None:
        return ".extern "
    is_weak = any(word.startswith(("weak", "linkonce", "common", "available")) for word in value.keywords)
    return "" if value.is_local else ".weak " if is_weak else ".visible "


def print_variables(module: Module, target: Target) -> Iterator[str]:
    """PTX has no forward references, so a variable comes after those that it points to.
    In LLVM: NVPTXAsmPrinter::emitGlobals."""
    contents = {variable: initial_bytes(variable, module.layout) for variable in module.variables.values()}
    needs: dict[GlobalValue, list[GlobalValue]] = {
        variable: [relocation.target for relocation in relocations.values()]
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
    element = ".b8" if size == 1 else f".u{8 * size}"
    text += f"{element} {target.symbol_name(variable.name)}[{len(data) // size}]"
    if not any(data) and not relocations:
        return f"{text};"
    end = max([len(data.rstrip(b"\0")), *(at + size for at in relocations)])  # PTX fills the rest with zeros
    words = {at: str(int.from_bytes(data[at : at + size], "little")) for at in range(0, end, size)}
    words |= {at: _address(relocation, target) for at, relocation in relocations.items()}
    return f"{text} = {{{', '.join(words.values())}}};"


def _address(relocation: Relocation, target: Target) -> str:
    name = target.symbol_name(relocation.target.name)
    name = f"generic({name})" if relocation.space == GENERIC else name
    return f"{name}+{relocation.addend}" if relocation.addend else name
