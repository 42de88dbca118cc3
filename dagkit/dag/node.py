"""Nodes and their results. `details.py` has what some nodes carry besides their operands."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn, Protocol

from dagkit.dag.types import ValueType, ch, glue
from dagkit.errors import Error
from dagkit.ir.values import Module
from dagkit.ops import ASKED, SHIFTS
from dagkit.ops.meaning import FAST_MATH_FLAGS
from dagkit.steps import NodeRecord

# What a node may promise, in the order of LLVM's dumps. If a promise is broken, the result is poison.
# Most fast-math flags allow an inexact result instead. For ASKED, LLVM has opcodes such as ctlz_zero_undef.
FLAGS = ("nuw", "nsw", "exact", "disjoint", "nneg", *FAST_MATH_FLAGS, ASKED)
NO_FLAGS: frozenset[str] = frozenset()


# Assigning to a node's field is refused, so that no rule can. `graph.py` edits nodes with this.
set_field = object.__setattr__


class Owner(Protocol):
    """What a node knows of the DAG that it is in."""

    module: Module
    target: Any  # a TargetLowering, whose module imports this one
    shift_amount_type: ValueType
    line: int  # of the IR instruction that new nodes are said to come from
    order: int  # and that instruction's place in its block

    def node(self, opcode: str, type: ValueType, *operands: Value, detail: Any = None) -> Value: ...
    def constant(self, bits: int, type: ValueType) -> Value: ...
    def edit_refused(self, action: str) -> Error: ...


class Node:
    """An operation: it takes values as operands and gives one or more results.  In LLVM: SDNode.

    A node is read-only. The CSE map shares it among all who asked for such a node, so an edit that suits
    one of them would change the others behind their backs.
    """

    __slots__ = (
        "dag", "deleted", "detail", "flags", "id", "instruction", "line", "opcode", "operands", "order",
        "results", "types", "users",
    )  # fmt: skip

    dag: Owner
    id: int
    opcode: str
    types: tuple[ValueType, ...]
    detail: Any
    operands: tuple[Value, ...]
    flags: frozenset[str]  # not part of its profile.  In LLVM: SDNodeFlags
    results: tuple[Value, ...]
    users: dict[Node, None]  # a set that keeps its order
    line: int
    order: int
    instruction: Any  # the Pattern that selected the node
    deleted: bool

    def __init__(
        self,
        dag: Owner,
        id: int,
        opcode: str,
        types: tuple[ValueType, ...],
        detail: Any,
        operands: tuple[Value, ...] = (),
        flags: frozenset[str] = NO_FLAGS,
    ) -> None:
        set_field(self, "__class__", _NewNode)  # plain assignments are several times faster than set_field
        self.dag = dag
        self.id = id
        self.opcode = opcode
        self.types = types
        self.detail = detail
        self.operands = operands
        self.flags = flags
        self.results = tuple([Value(self, index) for index in range(len(types))])
        self.users = {}
        self.line = dag.line
        self.order = dag.order
        self.instruction = None
        self.deleted = False
        self.__class__ = Node

    def __setattr__(self, name: str, value: object = None) -> NoReturn:
        raise self.dag.edit_refused(f"set `{name}` of {self} ({self.opcode})")

    __delattr__ = __setattr__

    def __repr__(self) -> str:
        return f"t{self.id}"

    @property
    def type(self) -> ValueType:
        """The type of the first result."""
        return self.types[0]

    @property
    def chain(self) -> Value | None:
        """The incoming chain of a node that takes part in the order of side effects."""
        if ch in self.types and self.operands and self.operands[0].type == ch:
            return self.operands[0]
        return None

    @property
    def glued_to(self) -> Node | None:
        """The node that must come immediately before this one."""
        if self.operands and self.operands[-1].type == glue:
            return self.operands[-1].node
        return None

    def record(self) -> NodeRecord:
        operands = tuple([operand.ref for operand in self.operands])
        return NodeRecord(
            self.id, self.opcode, self.types, operands, self.detail, self.line, self.instruction, self.flags
        )


class _NewNode(Node):
    """A node while `Node.__init__` fills it in."""

    __slots__ = ()
    __setattr__ = object.__setattr__  # type: ignore[assignment]
    __delattr__ = object.__delattr__  # type: ignore[assignment]


def _operator(opcode: str) -> Callable[[Value, Value | int], Value]:
    return lambda value, other: value.apply(opcode, other)


class Value:
    """One result of a node. There is one object for each, so `is` and `==` agree.  In LLVM: SDValue.

    The operators build integer nodes: `(x >> 1) & 0x55` is an `and` of an `srl`.
    """

    __slots__ = ("index", "node", "ref", "type")

    node: Node
    index: int  # among the node's results
    type: ValueType
    ref: tuple[int, int]  # how the step record names it

    def __init__(self, node: Node, index: int) -> None:
        set_field(self, "node", node)
        set_field(self, "index", index)
        set_field(self, "type", node.types[index])
        set_field(self, "ref", (node.id, index))

    def __setattr__(self, name: str, value: object = None) -> NoReturn:
        raise self.node.dag.edit_refused(f"set `{name}` of {self} ({self.opcode})")

    __delattr__ = __setattr__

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
    def flags(self) -> frozenset[str]:
        return self.node.flags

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
        if len(self.node.types) == 1:
            return list(self.node.users)
        return [user for user in self.node.users if self in user.operands]

    @property
    def has_one_use(self) -> bool:
        users = self.node.users if len(self.node.types) == 1 else self.users
        return len(users) == 1

    def apply(self, opcode: str, *others: Value | int) -> Value:
        """A node of this value's type: `x.apply("sra", 31)`."""
        dag = self.node.dag
        type = dag.shift_amount_type if opcode in SHIFTS else self.type
        operands = [dag.constant(other, type) if isinstance(other, int) else other for other in others]
        return dag.node(opcode, self.type, self, *operands)

    __add__ = __radd__ = _operator("add")
    __sub__ = _operator("sub")
    __mul__ = __rmul__ = _operator("mul")
    __and__ = __rand__ = _operator("and")
    __or__ = __ror__ = _operator("or")
    __xor__ = __rxor__ = _operator("xor")
    __lshift__ = _operator("shl")
    __rshift__ = _operator("srl")

    def __rsub__(self, other: int) -> Value:
        return self.node.dag.constant(other, self.type) - self

    def __lt__(self, other: object) -> NoReturn:
        raise Error("a value has no number until the program runs; `.constant` has a constant's, or None")

    __le__ = __gt__ = __ge__ = __lt__

    def __invert__(self) -> Value:
        return self ^ -1

    def __neg__(self) -> Value:
        return 0 - self


_WANTED: dict[type, str] = {
    Value: "a value, such as dag.constant(1, i32) or one of a node's `.results`",
    ValueType: "a type, such as i32 or `node.type`",
    int: "a Python int",
}


def require(method: str, kind: type, *arguments: object) -> None:
    """Refuse arguments of the wrong Python type, before they cause an error deep inside the DAG."""
    for argument in arguments:
        if not isinstance(argument, kind):
            wanted = _WANTED.get(kind, f"a {kind.__name__}")
            given = f"the {type(argument).__name__} {argument!r:.60}"
            raise Error(f"dag.{method} was given {given} where it takes {wanted}")
