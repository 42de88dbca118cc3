"""The objects of LLVM IR: constants, instructions, blocks, functions and modules.

Names are kept without their `%` or `@` and without quotes. An unnamed value keeps the number that it
had in the source as its name. A name is unique in its function.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from dagkit.errors import Position
from dagkit.ir.layout import DataLayout
from dagkit.ir.types import VOID, PointerType, Type, VectorType, vectors_in
from dagkit.ops import ASKED, INSTRUCTIONS, INTRINSICS, Op, signatures

# Attribute names with their argument, if any: {"byval": the type, "align": 8, "signext": None}.
Attributes = dict[str, Any]

TERMINATORS = frozenset({"ret", "br", "switch", "unreachable"})
_BINARY_SIGNATURES = (signatures.integer_binary, signatures.shift, signatures.float_binary)
BINARY = frozenset(name for name, op in INSTRUCTIONS.items() if op.signature in _BINARY_SIGNATURES)
CASTS = frozenset(name for name, op in INSTRUCTIONS.items() if op.is_cast)
PREDICATES = {
    "icmp": "eq ne ugt uge ult ule sgt sge slt sle",
    "fcmp": "false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true",
}


class Value:
    """Anything that can be an operand."""

    type: Type


@dataclass(frozen=True)
class Constant(Value):
    """An integer, a float or `null`, held as its unsigned bit pattern."""

    type: Type
    bits: int


@dataclass(frozen=True)
class Undef(Value):
    """`undef` or `poison`, of any type."""

    type: Type
    poison: bool = False


@dataclass(frozen=True)
class Zero(Value):
    """`zeroinitializer` of a struct, array or vector."""

    type: Type


@dataclass(frozen=True)
class Aggregate(Value):
    """A constant struct, array, string or vector."""

    type: Type
    elements: tuple[Value, ...]


class Local(Value):
    """An argument or an instruction: a value that knows its users, oldest first."""

    def __init__(self, type: Type, name: str, position: Position | None) -> None:
        self.type = type
        self.name = name
        self.position = position
        self.users: dict[Instruction, None] = {}

    def __repr__(self) -> str:
        return f"%{self.name}"

    def uses(self) -> Iterator[tuple[Instruction, int, Block]]:
        """Each user, its operand's index, and the block that reads it: for a phi, the predecessor."""
        for user in self.users:
            for index, operand in enumerate(user.operands):
                if operand is self and user.block:
                    yield user, index, user.blocks[index] if user.opcode == "phi" else user.block

    def replace_all_uses_with(self, new: Value) -> None:
        for user in list(self.users):
            user.set_operands(new if operand is self else operand for operand in user.operands)


class Argument(Local):
    def __init__(
        self, type: Type, name: str, attributes: Attributes, position: Position | None = None
    ) -> None:
        super().__init__(type, name, position)
        self.attributes = attributes


class Instruction(Local):
    """An instruction or, if it belongs to no block, a constant expression.

    Operands are in the order of the text, except that a call's callee comes last. `blocks` are a
    branch's targets (a switch's default first, then one for each operand after the condition) or a
    phi's predecessors (one for each operand). An alloca's one operand is its element count.
    """

    def __init__(
        self,
        opcode: str,
        type: Type,
        operands: Iterable[Value] = (),
        *,
        name: str = "",
        blocks: Iterable[Block] = (),
        predicate: str = "",
        flags: Sequence[str] = (),
        element_type: Type = VOID,
        indices: Sequence[int] = (),
        align: int = 0,
        argument_attributes: Sequence[Attributes] = (),
        position: Position | None = None,
    ) -> None:
        super().__init__(type, name, position)
        self.opcode = opcode
        self.operands: list[Value] = []
        self.blocks = list(blocks)
        self.predicate = predicate  # of icmp and fcmp
        self.flags = tuple(flags)  # such as volatile, nsw, inbounds; `vararg` on a variadic call
        self.element_type = element_type  # what alloca allocates and getelementptr steps over
        self.indices = tuple(indices)  # of extractvalue and insertvalue
        self.align = align  # of load, store and alloca; the parser fills in the default
        self.argument_attributes = argument_attributes  # of a call: one for each argument, or empty
        self.effects: Sequence[str] = ()  # of a call: its own attributes such as `memory(none)`
        self.return_attributes: Attributes = {}  # of a call: those written at the call
        self.convention = ""  # of a call: as written at the call
        self.is_noundef_load = False  # `!noundef`: to load undef or poison is undefined behaviour
        self.block: Block | None = None
        self.set_operands(operands)

    def set_operands(self, operands: Iterable[Value]) -> None:
        """The one way to change operands, since it keeps the lists of users true."""
        old, self.operands = self.operands, list(operands)
        kept = set(map(id, self.operands)) if old else ()
        for operand in old:
            if isinstance(operand, Local) and id(operand) not in kept:
                operand.users.pop(self, None)
        for operand in self.operands:
            if isinstance(operand, Local):
                operand.users[self] = None

    def erase(self) -> None:
        assert self.block is not None
        self.block.instructions.remove(self)
        self.set_operands(())

    @property
    def is_volatile(self) -> bool:
        return "volatile" in self.flags

    @property
    def arguments(self) -> list[Value]:
        return self.operands[:-1]

    def argument_alignment(self, index: int) -> int:
        """What a call promises of one of its pointers.  In LLVM: CallBase::getParamAlign."""
        return int(self.argument_attributes[index].get("align", 1)) if self.argument_attributes else 1

    @property
    def result_attributes(self) -> Attributes:
        """What is promised of a call's result, at the call or on the callee.  In LLVM: hasRetAttr."""
        callee = self.operands[-1] if self.opcode == "call" else None
        if isinstance(callee, Function) and callee.return_type == self.type:
            return callee.return_attributes | self.return_attributes
        return self.return_attributes

    @property
    def intrinsic(self) -> str:
        """For a call of `llvm.smax.i32`, `smax`. Empty for anything but an intrinsic's call."""
        callee = self.operands[-1] if self.opcode == "call" else None
        return callee.intrinsic if isinstance(callee, Function) else ""

    @property
    def op(self) -> Op | None:
        """Its record. A terminator has none, nor has a call of anything but a known intrinsic."""
        return INTRINSICS.get(self.intrinsic) if self.opcode == "call" else INSTRUCTIONS.get(self.opcode)

    @property
    def inputs(self) -> list[Value]:
        """The operands in its record: neither the callee nor the `true` of `llvm.abs(x, true)`."""
        if self.opcode != "call":
            return self.operands
        return self.arguments[:-1] if self.op and ASKED in self.op.flags else self.arguments


class Block:
    """A basic block: phis, other instructions, and one terminator."""

    def __init__(self, name: str, position: Position | None = None) -> None:
        self.name = name
        self.position = position
        self.instructions: list[Instruction] = []

    def __repr__(self) -> str:
        return f"%{self.name}"

    def insert(self, index: int, instruction: Instruction) -> Instruction:
        instruction.block = self
        self.instructions.insert(index, instruction)
        return instruction

    def append(self, instruction: Instruction) -> Instruction:
        return self.insert(len(self.instructions), instruction)

    @property
    def terminator(self) -> Instruction:
        return self.instructions[-1]

    @property
    def successors(self) -> list[Block]:
        return self.terminator.blocks

    @property
    def phis(self) -> list[Instruction]:
        count = next(i for i, instruction in enumerate(self.instructions) if instruction.opcode != "phi")
        return self.instructions[:count]


@dataclass(eq=False)
class GlobalValue(Value):
    """A function or a global variable. As an operand it stands for its address."""

    name: str
    type: PointerType = field(default_factory=PointerType)
    keywords: tuple[str, ...] = ()  # linkage, visibility and the like, such as `internal`
    position: Position | None = None

    def __repr__(self) -> str:
        return f"@{self.name}"

    @property
    def is_local(self) -> bool:
        return "internal" in self.keywords or "private" in self.keywords


@dataclass(eq=False, repr=False)
class GlobalVariable(GlobalValue):
    value_type: Type = VOID
    initializer: Value | None = None  # None if it is defined elsewhere
    is_constant: bool = False
    align: int = 1


@dataclass(eq=False, repr=False)
class Function(GlobalValue):
    """A definition or, without blocks, a declaration."""

    return_type: Type = VOID
    return_attributes: Attributes = field(default_factory=dict)
    arguments: list[Argument] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)
    convention: str = ""  # such as `amdgpu_ps` or `ptx_kernel`
    is_vararg: bool = False
    effects: Sequence[str] = ()  # the attributes that limit what it does to memory, such as `memory(none)`
    align: int = 1
    attributes: dict[str, str] = field(default_factory=dict)  # those that a target must look at, with values
    intrinsic: str = ""  # the name without `llvm.` and without type suffixes
    names: dict[str, int] = field(default_factory=dict)  # each local name in use, and its last suffix

    def instructions(self) -> Iterator[Instruction]:
        return (instruction for block in self.blocks for instruction in block.instructions)

    def calls(self) -> Iterator[Instruction]:
        """Its calls of anything but an intrinsic."""
        return (call for call in self.instructions() if call.opcode == "call" and not call.intrinsic)

    @property
    def cpu(self) -> str:
        return self.attributes.get('"target-cpu"', "")

    @property
    def features(self) -> str:
        return self.attributes.get('"target-features"', "")

    @property
    def passed_vectors(self) -> list[VectorType]:
        """The vectors in its result and its arguments, also those inside a struct or an array."""
        types = [self.return_type, *(argument.type for argument in self.arguments)]
        return [vector for type in types for vector in vectors_in(type)]

    def fresh_name(self, stem: str) -> str:
        """Reserve a name for a new value or block: `Flow`, then `Flow1`, and so on."""
        name = stem
        while name in self.names:
            self.names[stem] += 1
            name = f"{stem}{self.names[stem]}"
        self.names[name] = 0
        return name


@dataclass(eq=False)
class Module:
    triple: str = ""
    layout: DataLayout = field(default_factory=DataLayout)
    variables: dict[str, GlobalVariable] = field(default_factory=dict)
    functions: dict[str, Function] = field(default_factory=dict)

    @property
    def definitions(self) -> list[Function]:
        return [function for function in self.functions.values() if function.blocks]


def line_of(value: Value) -> int:
    """The line of the file that an instruction or a function comes from, or 0."""
    position = getattr(value, "position", None)
    return int(position.line) if position else 0
