"""Nodes, their results, and the details that some nodes carry.

| Opcode                        | `detail`                             |
|-------------------------------|--------------------------------------|
| Constant, ConstantFP          | the unsigned bit pattern             |
| load, store                   | a MemOperand                         |
| addrspacecast                 | a CastSpaces                         |
| GlobalAddress, ExternalSymbol | a Symbol                             |
| Register, FrameIndex          | a Register, a FrameObject            |
| BasicBlock                    | a MachineBlock                       |
| CondCode, ValueType           | a name such as "setlt", a ValueType  |
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from dagkit.dag.types import ValueType, ch, glue
from dagkit.errors import Error
from dagkit.ir.layout import common_alignment
from dagkit.ir.semantics import SHIFTS
from dagkit.steps import NodeRecord

if TYPE_CHECKING:
    from dagkit.dag.patterns import Pattern
    from dagkit.dag.selection_dag import SelectionDAG


@dataclass(frozen=True)
class MemOperand:
    """How a node touches memory.  In LLVM: MachineMemOperand.

    If `type` is narrower than the value, a store truncates and a load extends as `extension` says.
    """

    action: str  # "load" or "store"
    type: ValueType
    space: int = 0
    align: int = field(default=1, compare=False)
    volatile: bool = False
    invariant: bool = False  # nothing writes this memory while the function runs
    extension: str = "any_extend"  # or "zero_extend" or "sign_extend"
    pointer: str = field(default="", compare=False)  # the IR pointer's name, for dumps

    def part(self, type: ValueType, offset: int) -> MemOperand:
        """An access of `type` at `offset` bytes into this one."""
        pointer = f"{self.pointer} + {offset}" if self.pointer and offset else self.pointer
        return replace(self, type=type, align=common_alignment(self.align, offset), pointer=pointer)

    def suffix(self, result: ValueType) -> str:
        text = f"{'volatile ' * self.volatile}{'invariant ' * self.invariant}{self.action}"
        text += f" (s{self.type.bits * self.type.lanes})"
        if self.pointer:
            text += f" {'from' if self.action == 'load' else 'into'} %ir.{self.pointer}"
        text += f", align {self.align}" * (self.align != self.type.size)
        text += f", addrspace {self.space}" * bool(self.space)
        how = {"any_extend": "anyext", "zero_extend": "zext", "sign_extend": "sext"}[self.extension]
        extends = self.action == "load" and result.bits > self.type.bits
        return f"<({text}){f', {how} from {self.type}' * extends}>"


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

    def __repr__(self) -> str:
        return f"@{self.name}" if self.is_global else f"&{self.name}"

    def suffix(self, type: ValueType) -> str:
        return f"<@{self.name}>" if self.is_global else f"'{self.name}'"


class Node:
    """An operation: it takes values as operands and gives one or more results.  In LLVM: SDNode."""

    __slots__ = (
        "dag", "deleted", "detail", "id", "instruction", "line", "opcode", "operands", "order", "results",
        "types", "users",
    )  # fmt: skip

    def __init__(
        self, dag: SelectionDAG, id: int, opcode: str, types: tuple[ValueType, ...], detail: Any
    ) -> None:
        self.dag, self.id, self.opcode, self.types, self.detail = dag, id, opcode, types, detail
        self.results = tuple(Value(self, index) for index in range(len(types)))
        self.operands: tuple[Value, ...] = ()
        self.users: dict[Node, None] = {}
        self.line, self.order = dag.line, dag.order  # of the IR instruction that it came from
        self.instruction: Pattern | None = None  # set when the node is selected
        self.deleted = False

    def __repr__(self) -> str:
        return f"t{self.id}"

    @property
    def type(self) -> ValueType:
        """The type of the first result."""
        return self.types[0]

    @property
    def chain(self) -> Value | None:
        """The incoming chain of a node that takes part in the order of side effects."""
        return (
            self.operands[0] if ch in self.types and self.operands and self.operands[0].type == ch else None
        )

    @property
    def glued_to(self) -> Node | None:
        """The node that must come immediately before this one."""
        return self.operands[-1].node if self.operands and self.operands[-1].type == glue else None

    def record(self) -> NodeRecord:
        operands = tuple([operand.ref for operand in self.operands])
        return NodeRecord(
            self.id, self.opcode, self.types, operands, self.detail, self.line, self.instruction
        )


class Value:
    """One result of a node. There is one object for each, so `is` and `==` agree.  In LLVM: SDValue.

    The operators build integer nodes: `(x >> 1) & 0x55` is an `and` of an `srl`.
    """

    __slots__ = ("index", "node", "ref", "type")

    def __init__(self, node: Node, index: int) -> None:
        self.node, self.index, self.type, self.ref = node, index, node.types[index], (node.id, index)

    def __repr__(self) -> str:
        return f"t{self.node.id}:{self.index}" if self.index else f"t{self.node.id}"

    @property
    def opcode(self) -> str:
        return self.node.opcode

    @property
    def operands(self) -> tuple[Value, ...]:
        return self.node.operands

    @property
    def detail(self) -> Any:
        return self.node.detail

    @property
    def constant(self) -> int | None:
        """The unsigned bit pattern of a constant, and None for anything else."""
        return self.node.detail if self.node.opcode in ("Constant", "ConstantFP") else None

    @property
    def is_undef(self) -> bool:
        return self.node.opcode == "undef"

    @property
    def users(self) -> list[Node]:
        """The nodes that use this result, rather than another result of the same node."""
        return [user for user in self.node.users if len(self.node.types) == 1 or self in user.operands]

    @property
    def has_one_use(self) -> bool:
        return len(self.node.users if len(self.node.types) == 1 else self.users) == 1

    def apply(self, opcode: str, *others: Value | int) -> Value:
        """A node of this value's type: `x.apply("sra", 31)`."""
        dag = self.node.dag
        type = dag.target.shift_amount_type if opcode in SHIFTS else self.type
        operands = (dag.constant(each, type) if isinstance(each, int) else each for each in others)
        return dag.node(opcode, self.type, self, *operands)

    def __add__(self, other: Value | int) -> Value:
        return self.apply("add", other)

    def __sub__(self, other: Value | int) -> Value:
        return self.apply("sub", other)

    def __mul__(self, other: Value | int) -> Value:
        return self.apply("mul", other)

    def __and__(self, other: Value | int) -> Value:
        return self.apply("and", other)

    def __or__(self, other: Value | int) -> Value:
        return self.apply("or", other)

    def __xor__(self, other: Value | int) -> Value:
        return self.apply("xor", other)

    def __lshift__(self, other: Value | int) -> Value:
        return self.apply("shl", other)

    def __rshift__(self, other: Value | int) -> Value:
        return self.apply("srl", other)

    __radd__, __rmul__, __rand__, __ror__, __rxor__ = __add__, __mul__, __and__, __or__, __xor__

    def __rsub__(self, other: int) -> Value:
        return self.node.dag.constant(other, self.type) - self

    def __lt__(self, other: object) -> NoReturn:
        raise Error("a value has no number until the program runs; `.constant` has a constant's, or None")

    __le__ = __gt__ = __ge__ = __lt__

    def __invert__(self) -> Value:
        return self ^ -1

    def __neg__(self) -> Value:
        return 0 - self
