"""The record of one operation, the tables that find it, and the language of its types."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, NamedTuple

from dagkit.ops.bits import Number

# A definition takes the first operand's width `n`, then the operands as unsigned bit patterns.
# A cast's takes the result's width `m` as well, after `n`.
Definition = Callable[..., Number]
# The flag for an intrinsic's extra argument, as in `llvm.abs(x, true)`: its one awkward operand gives poison.
ASKED = "edge_poison"


@dataclass(frozen=True, eq=False)
class Op:
    """An opcode of the DAG, an instruction or intrinsic of the IR, or both.  In LLVM: ISDOpcodes.h."""

    name: str  # in the DAG. Empty if the builder makes other nodes of it, or refuses it
    meaning: str
    types: str  # such as "int (int, int)": the results, then the operands, each one of the ROLES
    ir: str = ""  # an instruction such as "lshr", or an intrinsic such as "llvm.smax"
    compute: Definition | None = None
    overflow: Definition | None = None  # computes the second result
    poison: Definition | None = None  # when the result is poison
    undefined: Mapping[str, Definition] = field(default_factory=dict)  # each undefined behaviour, and when
    flags: Mapping[str, Definition] = field(default_factory=dict)  # when each is broken, which gives poison
    words: str = ""  # what else the IR may write after the opcode
    pure: bool = True  # whether its result depends on its operands alone, and nothing else happens
    commutes: bool = False
    moves_bits: bool = False  # each bit of the result is zero, or a copy of an operand's bit
    expansion: Callable[..., Any] | None = None  # the same in other nodes, for a target that lacks it
    in_lane: Callable[..., list[int]] | None = None  # a GPU intrinsic's results, from the lane and operands
    register: str = ""  # the position that a GPU intrinsic reads, such as "tid.x"

    @cached_property
    def roles(self) -> tuple[list[str], ...]:
        """Those of the results, and those of the operands."""
        return tuple(re.findall(r"[\w.]+", half) for half in self.types.removeprefix("void").split("("))

    @property
    def result_count(self) -> int:
        return len(self.roles[0])

    @property
    def operand_count(self) -> int:
        return len(self.roles[1])

    @cached_property
    def is_cast(self) -> bool:
        return self.types.startswith(("wider", "narrower", "to_", "same_size")) and len(self.roles[1]) == 1

    @cached_property
    def reads_floats(self) -> bool:
        """Whether it takes its operands as numbers. `fneg`, `fabs` and `fcopysign` take them as bits."""
        return self.roles[1][:1] == ["float"] and not self.moves_bits and self.name != "fneg"

    @cached_property
    def rounds(self) -> bool:
        """Whether it computes a float from floats. If that is a NaN, it may be any NaN."""
        return self.reads_floats and self.roles[0][0] not in ("to_int", "bool")


OPCODES: dict[str, Op] = {}  # by their names in the DAG
INSTRUCTIONS: dict[str, Op] = {}  # by their names in the IR
INTRINSICS: dict[str, Op] = {}  # by their names without `llvm.`


def define(name: str, meaning: str, types: str, ir: str = "", **facts: Any) -> None:
    """Add a record to the tables. The keywords are the other fields of `Op`."""
    op = Op(name, meaning, types, ir, **facts)
    if name:
        OPCODES[name] = op
    if ir:
        table = INTRINSICS if ir.startswith("llvm.") else INSTRUCTIONS
        table[ir.removeprefix("llvm.")] = op


def define_ir(ir: str, meaning: str, types: str, **facts: Any) -> None:
    """Add an instruction or an intrinsic that has no node of its own."""
    define("", meaning, types, ir, **facts)


class Shape(NamedTuple):
    """What the roles ask about a type, of the IR or of the DAG."""

    kind: str  # i, f, ch or glue; p and the address space for a pointer of the IR; otherwise empty
    bits: int = 0  # of one lane
    lanes: int = 1
    is_vector: bool = False

    def like(self, other: "Shape", kind: str) -> bool:
        """Whether this has as many lanes as the other, of this kind."""
        return self.kind.startswith(kind) and self[2:] == other[2:]


# What each role asks of `it`, given the first operand. `role...` stands for any number of them.
ROLES: dict[str, Callable[[Shape, Shape], bool]] = {
    "any": lambda it, first: it.kind != "glue",
    "same": lambda it, first: it == first,
    "int": lambda it, first: it == first and it.kind == "i",
    "bytes": lambda it, first: it == first and it.kind == "i" and it.bits % 16 == 0,
    "float": lambda it, first: it == first and it.kind == "f",
    "pointers": lambda it, first: it == first and it.kind.startswith("p"),
    "wider": lambda it, first: it.like(first, first.kind) and it.bits > first.bits,
    "narrower": lambda it, first: it.like(first, first.kind) and it.bits < first.bits,
    "double_width": lambda it, first: it == first._replace(bits=2 * first.bits),
    "half_width": lambda it, first: first == it._replace(bits=2 * it.bits),
    "same_size": lambda it, first: it.bits * it.lanes == first.bits * first.lanes > 0,
    "to_int": lambda it, first: it.like(first, "i"),
    "to_float": lambda it, first: it.like(first, "f"),
    "to_pointer": lambda it, first: it.like(first, "p") and it != first,
    "order": lambda it, first: it.like(first, "i") and it.bits > 1,
    "bool": lambda it, first: it.like(first, "i") and it.bits == 1,
    "amount": lambda it, first: it.kind == "i",  # of a shift. In the DAG, the target chooses its type
    "element": lambda it, first: first.is_vector and it == Shape(first.kind, first.bits),
    "size": lambda it, first: it.kind == "i" and not it.is_vector,
    "ptr": lambda it, first: it.kind.startswith("p") and not it.is_vector,
}
_FIXED = {f"i{bits}": Shape("i", bits) for bits in (1, 8, 32, 64)}
_FIXED |= {"double": Shape("f", 64), "ch": Shape("ch"), "glue": Shape("glue")}
CONSTANT_ROLES = {"flag": Shape("i", 1), "classes": Shape("i", 32)}


@cache
def fits(op: Op, results: tuple[Shape, ...], operands: tuple[Shape, ...]) -> bool:
    """Whether results and operands of these types are what the record asks for."""
    first = operands[0] if operands else Shape("")
    for roles, shapes in zip(op.roles, (results, operands)):
        if roles and roles[-1].endswith("..."):
            roles = roles[:-1] + [roles[-1].removesuffix("...")] * (len(shapes) - len(roles) + 1)
        if len(roles) != len(shapes):
            return False
        for role, it in zip(roles, shapes):
            if not (ROLES[role](it, first) if role in ROLES else it == (_FIXED | CONSTANT_ROLES)[role]):
                return False
    return True
