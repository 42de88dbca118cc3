"""Machine IR: a target's instructions in blocks, on virtual and then physical registers."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import FrozenInstanceError, dataclass, field, replace
from typing import Any, NamedTuple


class RegisterClass(NamedTuple):
    """The registers that can hold one kind of value.

    Classes of one `bank` share their registers. A register of a class with `width` 2 is an aligned pair.
    """

    name: str
    bank: str
    bits: int
    width: int = 1


class Register(NamedTuple):
    """A virtual register or, if it has a `name`, the physical register at `number` in its bank."""

    number: int
    cls: RegisterClass
    name: str = ""

    def __repr__(self) -> str:
        return f"${self.name}" if self.name else f"%{self.number}"

    def suffix(self, type: object) -> str:
        return f" {self}"

    @property
    def is_virtual(self) -> bool:
        return not self.name

    @property
    def units(self) -> list[tuple[str, int]]:
        """What a physical register occupies. Two registers overlap if they share a unit."""
        return [(self.cls.bank, self.number + part) for part in range(self.cls.width)]


@dataclass(frozen=True, eq=False)
class InstrDesc:
    """What is known about an opcode.  In LLVM: MCInstrDesc.

    `asm` is a format string: `{d}` is the first result, `{d1}` the second, `{0}` the first operand.
    """

    name: str
    asm: str = ""
    may_load: bool = False
    may_store: bool = False
    has_side_effects: bool = False
    is_terminator: bool = False
    is_jump: bool = False  # an unconditional branch, which may be dropped where the code falls through
    is_commutable: bool = False  # its first two operands may change places
    is_convergent: bool = False
    is_rematerializable: bool = False  # it disturbs nothing, so it can be done again wherever it is needed
    implicit_uses: tuple[Register, ...] = ()
    implicit_defs: tuple[Register, ...] = ()
    tied: int | None = None  # the operand that must share the first result's register
    early_clobber: bool = False  # results are written before every operand has been read
    result_classes: tuple[RegisterClass, ...] = ()  # if not the usual classes of the results' types


COPY = InstrDesc("COPY")
PHI = InstrDesc("PHI")  # operands alternate: a register, then the block that it comes from
IMPLICIT_DEF = InstrDesc("IMPLICIT_DEF")


@dataclass(eq=False)
class FrameObject:
    """A slot in the stack frame, for an alloca or a spill. Frame layout sets `offset`."""

    index: int
    size: int
    align: int
    offset: int = 0

    def __setattr__(self, name: str, value: int) -> None:
        if name in ("size", "align") and value < getattr(self, name, 0):  # its accesses count on both
            raise FrozenInstanceError(f"the {name} of {self} can only grow")
        super().__setattr__(name, value)

    def __repr__(self) -> str:
        return f"%stack.{self.index}"

    def suffix(self, type: object) -> str:
        return f"<{self.index}>"


@dataclass(eq=False, slots=True)
class MachineInstr:
    """An operand is a Register, an int, a MachineBlock, a FrameObject, a Symbol or a condition code."""

    desc: InstrDesc
    defs: list[Register]
    operands: list[Any]
    detail: Any = None  # the selected node's, such as its MemOperand
    line: int = 0  # the IR line that it came from
    node: tuple[str, int] | None = None  # the block and id of the DAG node that it came from

    def __repr__(self) -> str:
        defs = ", ".join(
            f"{register}:{register.cls.name}" if register.is_virtual else str(register)
            for register in self.defs
        )
        operands = [str(operand) for operand in self.operands]
        operands += [f"implicit {register}" for register in self.desc.implicit_uses]
        return f"{defs}{' = ' if defs else ''}{self.desc.name} {', '.join(operands)}".rstrip()

    @property
    def is_virtual_copy(self) -> bool:
        """Whether this only gives a virtual register's value a second name, in the same class."""
        if self.desc is not COPY:
            return False
        a, b = self.defs[0], self.operands[0]
        return isinstance(b, Register) and a.is_virtual and b.is_virtual and a.cls == b.cls

    @property
    def reads(self) -> list[Register]:
        explicit = [operand for operand in self.operands if isinstance(operand, Register)]
        return [*explicit, *self.desc.implicit_uses]

    def derive(self, desc: InstrDesc, defs: list[Register], *operands: Any) -> MachineInstr:
        """A new instruction that comes from the same IR line and DAG node as this one."""
        return replace(self, desc=desc, defs=defs[:], operands=list(operands))

    def rename(self, names: Mapping[Register, Register]) -> None:
        self.defs = [names.get(register, register) for register in self.defs]
        self.operands = [names.get(x, x) if isinstance(x, Register) else x for x in self.operands]

    @property
    def writes(self) -> list[Register]:
        return [*self.defs, *self.desc.implicit_defs]


@dataclass(eq=False)
class MachineBlock:
    """Every block ends in explicit branches: only the printer relies on falling through."""

    number: int
    name: str
    instructions: list[MachineInstr] = field(default_factory=list)
    successors: list[MachineBlock] = field(default_factory=list)

    def __repr__(self) -> str:
        return f"%bb.{self.number}"

    def suffix(self, type: object) -> str:
        return f"<{self.name}>"

    def text(self) -> str:
        body = [f"  {instruction}" for instruction in self.instructions]
        return "\n".join([f"bb.{self.number}.{self.name}:", *body])

    @property
    def first_terminator(self) -> int:
        index = len(self.instructions)
        while index and self.instructions[index - 1].desc.is_terminator:
            index -= 1
        return index


@dataclass(eq=False)
class MachineFunction:
    name: str
    blocks: list[MachineBlock] = field(default_factory=list)
    frame: list[FrameObject] = field(default_factory=list)
    live_ins: dict[Register, Register] = field(default_factory=dict)  # physical, to its virtual copy
    register_count: int = 0
    # Each instruction whose work a pass gave to another, with that other.
    merged: dict[MachineInstr, MachineInstr] = field(default_factory=dict)

    def new_register(self, cls: RegisterClass) -> Register:
        self.register_count += 1
        return Register(self.register_count - 1, cls)

    def new_frame_object(self, size: int, align: int) -> FrameObject:
        self.frame.append(FrameObject(len(self.frame), size, align))
        return self.frame[-1]

    def lay_out_frame(self, start: int = 0) -> int:
        """Give each frame object an aligned offset from `start` upwards, and return where they end."""
        for slot in self.frame:
            slot.offset = start + -start % slot.align
            start = slot.offset + slot.size
        return start

    def instructions(self) -> Iterator[MachineInstr]:
        return (instruction for block in self.blocks for instruction in block.instructions)

    def homes(self) -> dict[MachineInstr, MachineBlock]:
        """The block of each instruction, in the order of the text."""
        return {instruction: block for block in self.blocks for instruction in block.instructions}

    def rename(self, names: Mapping[Register, Register]) -> None:
        for instruction in self.instructions():
            instruction.rename(names)

    def remove(self, is_unwanted: Callable[[MachineInstr], bool]) -> None:
        self.rewrite(lambda instruction: [] if is_unwanted(instruction) else [instruction])

    def rewrite(self, replacements: Callable[[MachineInstr], Iterable[MachineInstr]]) -> None:
        """Put none, one or several instructions in the place of each."""
        for block in self.blocks:
            block.instructions = [new for old in block.instructions for new in replacements(old)]
