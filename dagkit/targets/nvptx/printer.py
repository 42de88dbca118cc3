"""Writes functions as PTX.  In LLVM: NVPTXAsmPrinter."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from dagkit.dag.function import FunctionLowering
from dagkit.dag.node import MemOperand, Symbol
from dagkit.ir.layout import DataLayout
from dagkit.ir.types import VOID, FloatType, IntType, PointerType, Type
from dagkit.machine.assembly import Line, comment, lines_of, without_fallthrough
from dagkit.machine.ir import COPY, FrameObject, MachineBlock, MachineInstr, Register, RegisterClass
from dagkit.targets.nvptx.parameters import alignment, passed_as
from dagkit.targets.nvptx.registers import GENERIC, GLOBAL, PARAM, REGISTER_CLASSES, SHARED, SPACES
from dagkit.targets.nvptx.variables import linkage


class FunctionPrinter:
    def __init__(self, function: FunctionLowering, number: int) -> None:
        self.function, self.machine, self.number = function, function.machine, number
        self.symbol_name = function.target.symbol_name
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
        result = (
            ""
            if source.return_type == VOID
            else f"({_parameter('func_retval0', source.return_type, layout)}) "
        )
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
            align = max(each.align for each in self.machine.frame)
            yield f"\t.local .align {align} .b8 \t{depot}[{frame_size}];"
            yield f"\t.reg .b{bits} \t%SPL;"
        for cls in REGISTER_CLASSES.values():
            if self.counts[cls]:
                yield f"\t.reg .{_register_type(cls, 'b')} \t{cls.bank}<{self.counts[cls] + 1}>;"
        yield ""
        if frame_size:
            yield f"\tmov.u{bits} \t%SPL, {depot};"

    def body(self) -> Iterator[Line]:
        for block, instructions in without_fallthrough(self.machine):
            if block is not self.machine.blocks[0]:
                yield Line(f"{self.operand(block)}:\t\t// %{comment(block.name)}")
            for instruction in instructions:
                yield from lines_of(self.instruction(instruction), self.machine, instruction)

    def instruction(self, instruction: MachineInstr) -> str:
        asm, memory = instruction.desc.asm, instruction.detail
        if instruction.desc is COPY:
            asm = f"mov.{_register_type(instruction.defs[0].cls, 'u')} {{d}}, {{0}};"
        fields = {f"d{index or ''}": self.operand(each) for index, each in enumerate(instruction.defs)}
        if isinstance(memory, MemOperand):
            fields["access"] = _access(memory)
        text = asm.format(*map(self.operand, instruction.operands), **fields)
        text = text if "func_retval0+" in text else text.replace("+0]", "]")
        return text if text.startswith("@") else text.replace(" ", " \t", 1)

    def operand(self, operand: Any) -> Any:
        match operand:
            case Register():
                if operand not in self.names:
                    self.counts[operand.cls] += 1
                    self.names[operand] = f"{operand.cls.bank}{self.counts[operand.cls]}"
                return self.names[operand]
            case MachineBlock():
                return f"$L__BB{self.number}_{operand.number}"
            case FrameObject():
                return operand.offset
            case Symbol():
                return self.symbol_name(operand.name) if operand.is_global else operand.name
        return operand


def _register_type(cls: RegisterClass, integer_letter: str) -> str:
    return "pred" if cls.bits == 1 else f"{'f' if cls.name.startswith('float') else integer_letter}{cls.bits}"


def _access(memory: MemOperand) -> str:
    """What follows `ld` or `st`, such as `.volatile.global.v2.u32`."""
    letter = (
        "s"
        if memory.extension == "sign_extend"
        else "b"
        if (memory.action, memory.space) == ("store", PARAM)
        else "u"
    )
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
