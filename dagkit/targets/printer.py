"""What the assembly printers share: the walk through a function, and an instruction's text filled in."""

from collections.abc import Iterator, Sequence
from functools import cache
from string import Formatter
from typing import Any

from dagkit.dag.details import Symbol
from dagkit.dag.function import FunctionLowering
from dagkit.errors import Error
from dagkit.machine.assembly import Line
from dagkit.machine.ir import FrameObject, MachineBlock, MachineInstr, Register

ConstantPool = dict[int, str]  # the label of each constant that a file keeps in memory


class Printer:
    """Prints one function, the `number`th of its file.  In LLVM: AsmPrinter and MCInstPrinter."""

    label_prefix, comment_mark = ".LBB", "  #"

    def __init__(
        self, function: FunctionLowering, number: int, constant_pool: ConstantPool | None = None
    ) -> None:
        self.function, self.machine, self.number = function, function.machine, number
        self.symbol_name = function.target.symbol_name
        self.constant_pool = {} if constant_pool is None else constant_pool

    def body(self) -> Iterator[Line]:
        """Each block with its instructions, less a final jump to the block that comes next anyway."""
        blocks = self.machine.blocks
        for block, following in zip(blocks, [*blocks[1:], None]):
            is_plain = block.name.isascii() and block.name.isprintable()
            for text in self.block_start(block, block.name if is_plain else ascii(block.name)):
                yield Line(text, self.machine.name, block=block.name)
            for instruction in block.instructions:
                is_last = instruction is block.instructions[-1]
                if is_last and instruction.desc.is_jump and instruction.operands == [following]:
                    break
                for text in self.instruction(instruction).splitlines():
                    yield Line(f"\t{text}", self.machine.name, instruction.line, instruction.node, block.name)

    def block_start(self, block: MachineBlock, name: str) -> list[str]:
        """The label. `name` is the block's name in the IR, made fit to follow a comment mark."""
        label = f"{self.operand([block])}:{self.comment_mark} %{name}"
        return [] if block is self.machine.blocks[0] else [label]

    def instruction(self, instruction: MachineInstr) -> str:
        return self.fill(instruction.desc.asm, instruction)

    def fill(self, asm: str, instruction: MachineInstr) -> str:
        """An instruction's text, with an operand in the place of each `{name}` or `{name:form}`."""
        try:
            return "".join(
                text if name is None else text + self.field(instruction, name, form or "")
                for text, name, form, _ in _parts(asm)
            )
        except (IndexError, ValueError) as error:
            fields = ["{d}"] * bool(instruction.defs) + [f"{{{n}}}" for n in range(len(instruction.operands))]
            cause = f"the text of {instruction.desc.name}, {asm!r}, can only use {', '.join(fields)}"
            raise Error(cause) from error

    def field(self, instruction: MachineInstr, name: str, form: str) -> str:
        """`d` is the first result, `d1` the second, and `0` the first operand."""
        if name.startswith("d"):
            return self.operand(instruction.defs[int(name[1:] or 0) :], form)
        return self.operand(instruction.operands[int(name) :], form)

    def operand(self, operands: Sequence[Any], form: str = "") -> str:
        """The first of these operands. A target's own `form`, such as an address, may read the next too."""
        match operands[0]:
            case Register() as register:
                return register.name
            case MachineBlock() as block:
                return f"{self.label_prefix}{self.number}_{block.number}"
            case FrameObject() as slot:
                return str(slot.offset)
            case Symbol() as symbol:
                return self.symbol_name(symbol.name) if symbol.is_global else symbol.name
        return format(operands[0], form)


@cache
def _parts(asm: str) -> list[tuple[str, str | None, str | None, str | None]]:
    return list(Formatter().parse(asm))
