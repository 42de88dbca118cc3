"""All that the DAG's phases may ask of a target. `targets/base.py` adds what comes before and after them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from copy import copy
from typing import TYPE_CHECKING, NamedTuple, Self

from dagkit.dag.convention import Convention
from dagkit.dag.details import MemOperand
from dagkit.dag.known_bits import Transfer
from dagkit.dag.node import Node, Value
from dagkit.dag.patterns import Pattern
from dagkit.dag.rule import Rule, by_opcode
from dagkit.dag.semantics import MemoryModel, Semantics
from dagkit.dag.types import ValueType, ch, glue, i32, i64
from dagkit.errors import Unsupported
from dagkit.ir import values as ir
from dagkit.ir.layout import DataLayout
from dagkit.machine.ir import RegisterClass
from dagkit.ops import MATERIALIZED, STRUCTURAL
from dagkit.passes.context import AddressSpaces
from dagkit.switches import Options

if TYPE_CHECKING:
    from dagkit.dag.builder import Builder

# What a boolean wider than i1 can hold, and the extension that makes one of an i1. With "undefined", only
# the lowest bit counts.  In LLVM: BooleanContent and getExtendForContent.
BOOLEAN_EXTENSIONS = {
    "zero_or_one": "zero_extend",
    "zero_or_negative_one": "sign_extend",
    "undefined": "any_extend",
}
_ALWAYS_LEGAL = {*STRUCTURAL, *MATERIALIZED, "undef", "freeze"}


class Additions(NamedTuple):
    """What a caller adds to the compiler. Each goes before its kind in dagkit and in the target."""

    rules: Sequence[Rule] = ()
    lowerings: Sequence[Rule] = ()  # for both legalizers
    known_bits: Mapping[str, Transfer] = {}
    patterns: Sequence[Pattern] = ()


class TargetLowering(ABC):
    """A few tables and a few decisions.  In LLVM: TargetLowering.

    It is a value: nothing changes it once it is made. The `with_` methods give a changed copy.
    """

    name: str
    triple: str  # on the class, the one that the name stands for
    architectures: tuple[str, ...] = ()  # how its other triples begin
    data_layout: str
    spaces = AddressSpaces({0: "generic"})
    stack_space = 0  # where frame objects are
    register_classes: Mapping[ValueType, RegisterClass]  # a type is legal if it has a class
    shift_amount_type = i32
    boolean_contents = "zero_or_one"  # what a boolean wider than i1 holds: a key of BOOLEAN_EXTENSIONS
    prefers_fallthrough = True  # whether a branch to the next block is inverted
    widest_merged_store = 0  # in bytes, for integers; with 0, stores are not merged
    patterns: Sequence[Pattern] = ()  # tried in order; an operation is legal if it has one
    rules: Sequence[Rule] = ()  # combines, tried after the generic ones.  In LLVM: PerformDAGCombine
    type_lowerings: Sequence[Rule] = ()  # tried first by the type legalizer.  In LLVM: ReplaceNodeResults
    lowerings: Sequence[Rule] = ()  # tried first by the operation legalizer.  In LLVM: LowerOperation
    known_bits: Mapping[str, Transfer] = {}  # by opcode.  In LLVM: computeKnownBitsForTargetNode
    meanings: Mapping[str, str] = {}  # a sentence for each of the target's own opcodes
    semantics: Mapping[str, Semantics] = {}  # and what each computes
    memory_model = MemoryModel()

    def __init__(self, triple: str, options: Options) -> None:
        self.triple, self.options = triple, options
        self.layout = DataLayout(self.data_layout)
        self._legal_types = {*self.register_classes, ch, glue}
        self._index_tables(Additions())

    @classmethod
    def triple_for(cls, wanted: str) -> str | None:
        """The triple that a name, an architecture or a triple stands for, if it is this target's."""
        if wanted == cls.name:
            return cls.triple
        architectures = (cls.triple.partition("-")[0], *cls.architectures)
        is_ours = any(f"{wanted}-".startswith(f"{architecture}-") for architecture in architectures)
        return wanted if is_ours else None

    def with_layout(self, layout: DataLayout) -> Self:
        """The same target, for a module that has a data layout of its own."""
        changed = copy(self)
        changed.layout = layout
        return changed

    def with_additions(self, own: Additions) -> Self:
        """The same target, with a caller's lowerings, transfer functions and patterns before its own."""
        changed = copy(self)
        changed._index_tables(own)
        return changed

    def _index_tables(self, own: Additions) -> None:
        self.custom_types = by_opcode([*own.lowerings, *self.type_lowerings])
        self.custom = by_opcode([*own.lowerings, *self.lowerings])
        self.known_bits = {**self.known_bits, **own.known_bits}
        self._patterns: dict[tuple[str, ValueType | None], list[Pattern]] = {}
        for pattern in map(self.adopt, [*own.patterns, *self.patterns]):
            for opcode in pattern.opcodes:
                self._patterns.setdefault((opcode, pattern.tree.type), []).append(pattern)

    def adopt(self, pattern: Pattern) -> Pattern:
        """A pattern, with whatever the target's machine passes must know of every instruction."""
        return pattern

    # What is legal

    def patterns_for(self, opcode: str, type: ValueType) -> list[Pattern]:
        return self._patterns.get((opcode, type), [])

    def is_type_legal(self, type: ValueType) -> bool:
        return type in self._legal_types

    def has_legal_types(self, node: Node) -> bool:
        for operand in node.operands:
            if operand.type not in self._legal_types:
                return False
        return self._legal_types.issuperset(node.types)

    def wider_type(self, type: ValueType) -> ValueType | None:
        """The narrowest legal integer type that is wider than this one, or else an i64 in two halves."""
        wider = [legal for legal in self.register_classes if legal.is_integer and legal.bits > type.bits]
        return min(wider, default=i64 if 32 < type.bits < 64 else None)

    def register_type(self, type: ValueType) -> ValueType:
        """The type in which a value is held: its own, or the one that it is promoted to."""
        if type.is_integer and not self.is_type_legal(type):
            return self.wider_type(type) or type
        return type

    def register_parts(self, type: ValueType) -> list[ValueType]:
        """The type of each register that a value takes.  In LLVM: getNumRegisters and getRegisterType."""
        whole = self.register_type(type)
        return [i32, i32] if whole == i64 and not self.is_type_legal(i64) else [whole]

    def is_legal(self, node: Node) -> bool:
        """Whether the target has an instruction for the node as it stands."""
        if not self.has_legal_types(node):
            return False
        if node.opcode in _ALWAYS_LEGAL:
            return True
        if node.opcode in ("load", "store") and not self.allows_access(node.detail):
            return False
        return any(pattern.covers(node) for pattern in self.patterns_for(node.opcode, node.type))

    def allows_access(self, memory: MemOperand) -> bool:
        """Whether one instruction can touch this memory. A vector that cannot be touched is flattened."""
        is_whole_scalar = memory.type.bits in (8, 16, 32, 64) and not memory.type.is_vector
        return is_whole_scalar and memory.align >= memory.type.size

    # From IR to the DAG

    def special_classes(self, function: ir.Function) -> Mapping[ir.Value, RegisterClass]:
        """The values that cross blocks in other registers than those of their type."""
        return {}

    def home_space(self, value: ir.GlobalValue) -> int:
        """The address space in which a global really lives."""
        return value.type.space

    @abstractmethod
    def convention(self, function: ir.Function) -> Convention:
        """Where a function finds its arguments and leaves its result."""

    @abstractmethod
    def lower_return(self, builder: Builder, chain: Value, pieces: list[Value]) -> Value:
        """Put the result in its places and return. Gives the block's last chain."""

    def lower_call(self, builder: Builder, call: ir.Instruction) -> list[Value]:
        raise Unsupported(f"calls on {self.name}", call.position)

    def lower_intrinsic(self, builder: Builder, call: ir.Instruction) -> list[Value]:
        raise Unsupported(f"the intrinsic llvm.{call.intrinsic} on {self.name}", call.position)

    def symbol_name(self, name: str) -> str:
        """What a global is called in the assembly."""
        return name
