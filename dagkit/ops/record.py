"""The record of one operation, and the tables that find it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from dagkit.ops.bits import Number
from dagkit.ops.shapes import Signature

# A definition takes the first operand's width `n`, then the operands as unsigned bit patterns.
# A cast's takes the result's width `m` as well, after `n`.
Definition = Callable[..., Number]
# The flag that stands for the `true` in `llvm.abs(x, true)`, and in `llvm.ctlz` and `llvm.cttz`.
# It makes the result poison in the one edge case: the lowest number for `abs`, and zero for the counts.
ASKED = "edge_poison"


@dataclass(frozen=True, eq=False)
class Op:
    """An opcode of the DAG, an instruction or intrinsic of the IR, or both.  In LLVM: ISDOpcodes.h."""

    name: str  # in the DAG. Empty if the builder makes other nodes of it, or refuses it
    meaning: str
    signature: Signature
    ir: str = ""  # an instruction such as "lshr", or an intrinsic such as "llvm.smax"
    compute: Definition | None = None
    overflow: Definition | None = None  # computes the second result
    poison: Definition | None = None  # when the result is poison
    undefined: Mapping[str, Definition] = field(default_factory=dict)  # each undefined behaviour, and when
    flags: Mapping[str, Definition] = field(default_factory=dict)  # when each is broken, which gives poison
    keywords: tuple[str, ...] = ()  # what the IR may write after the opcode, besides those flags
    pure: bool = True  # whether its result depends on its operands alone, and nothing else happens
    commutes: bool = False
    moves_bits: bool = False  # each bit of the result is zero, or a copy of an operand's bit
    expansion: Callable[..., Any] | None = None  # the same in other nodes, for a target that lacks it
    in_lane: Callable[..., list[int]] | None = None  # a GPU intrinsic's results, from the lane and operands
    register: str = ""  # the position that a GPU intrinsic reads, such as "tid.x"

    @property
    def operand_count(self) -> int:
        return self.signature.operand_count

    @property
    def result_count(self) -> int:
        return self.signature.result_count

    @cached_property
    def is_cast(self) -> bool:
        return self.signature.is_cast

    @cached_property
    def reads_floats(self) -> bool:
        """Whether it takes its operands as numbers. `fneg`, `fabs` and `fcopysign` take them as bits."""
        return self.signature.takes_floats and not self.moves_bits and self.name != "fneg"

    @cached_property
    def rounds(self) -> bool:
        """Whether it computes a float from floats. If that is a NaN, it may be any NaN."""
        return self.reads_floats and self.signature.gives_float


OPCODES: dict[str, Op] = {}  # by their names in the DAG
INSTRUCTIONS: dict[str, Op] = {}  # by their names in the IR
INTRINSICS: dict[str, Op] = {}  # by their names without `llvm.`


def define(name: str, meaning: str, signature: Signature, ir: str = "", **facts: Any) -> None:
    """Add a record to the tables. The keywords are the other fields of `Op`."""
    op = Op(name, meaning, signature, ir, **facts)
    if name:
        OPCODES[name] = op
    if ir:
        table = INTRINSICS if ir.startswith("llvm.") else INSTRUCTIONS
        table[ir.removeprefix("llvm.")] = op


def define_ir(ir: str, meaning: str, signature: Signature, **facts: Any) -> None:
    """Add an instruction or an intrinsic that has no node of its own."""
    define("", meaning, signature, ir, **facts)


def opcode(name: str, signature: Signature, ir: str = "", **facts: Any) -> Callable[[Definition], Definition]:
    """Add the record of an opcode. The function says what it computes, and the docstring what it means."""

    def add_record(compute: Definition) -> Definition:
        define(name, compute.__doc__ or "", signature, ir, compute=compute, **facts)
        return compute

    return add_record
