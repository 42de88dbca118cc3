"""A target is one value: all that generic code may ask of it is here.
In LLVM: TargetLowering and TargetMachine."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from dagkit.dag.convention import Convention
from dagkit.dag.details import MemOperand, Symbol
from dagkit.dag.known_bits import Transfer
from dagkit.dag.node import Node, Value
from dagkit.dag.patterns import Pattern
from dagkit.dag.rule import Rule, by_opcode
from dagkit.dag.types import ValueType, ch, glue, i32, i64
from dagkit.errors import Error, Source, Unavailable, Unsupported
from dagkit.ir import values as ir
from dagkit.ir.layout import DataLayout
from dagkit.machine.assembly import Line
from dagkit.machine.ir import MachineBlock, MachineFunction, Register, RegisterClass
from dagkit.ops import MATERIALIZED, STRUCTURAL
from dagkit.passes.context import AddressSpaces, Pass
from dagkit.steps import Listing
from dagkit.switches import Options

if TYPE_CHECKING:
    from dagkit.dag.builder import Builder
    from dagkit.dag.function import FunctionLowering
    from dagkit.run.executor import Assembly, Executor

MachinePass = Callable[[MachineFunction, Listing], None]

# What a boolean wider than i1 can hold, and the extension that makes one of an i1. With "undefined", only
# the lowest bit counts.  In LLVM: BooleanContent and getExtendForContent.
BOOLEAN_EXTENSIONS = {
    "zero_or_one": "zero_extend",
    "zero_or_negative_one": "sign_extend",
    "undefined": "any_extend",
}


class Operation(NamedTuple):
    """A node that is being run. Chains are left out. Glue is kept, since it can carry a value (flags)."""

    opcode: str
    types: tuple[ValueType, ...]
    operands: Sequence[Any]  # bit patterns; for a Register, BasicBlock, CondCode or ValueType, its detail
    operand_types: Sequence[ValueType]
    detail: Any


class Machine(Protocol):
    """What the DAG evaluator offers to a target's description of its own nodes."""

    lane: int
    registers: dict[Register, int]

    def position(self, name: str) -> int: ...  # where a GPU thread is: `tid.x`, `workgroup.id.y`
    def address(self, symbol: Symbol) -> int: ...
    def read(self, address: int, memory: MemOperand) -> int: ...
    def write(self, address: int, memory: MemOperand, bits: int) -> None: ...
    def jump(self, block: MachineBlock) -> None: ...  # the first jump of a block wins
    def leave(self) -> None: ...  # return, with the results in their places
    def call(self, callee: int, convention: Convention) -> None: ...
    def generic(self, operation: Operation) -> Sequence[Any]: ...  # run a generic opcode


# Gives the node's results, chains left out. A glue result that carries nothing may be left out too.
Semantics = Callable[[Machine, Operation], Sequence[Any]]


class MemoryModel(NamedTuple):
    """Where address spaces lie when code is run. One without a window sees generic addresses as they are."""

    windows: Mapping[int, int] = {}  # each window's base
    private: int = 0  # the space that holds the stack. Each lane has its own
    default: int = 0  # the space that holds an object which was declared generic
    null: int = 0  # what generic null is in a window
    is_wave: bool = False  # whether the lanes run together, rather than one after another
    constant: frozenset[int] = frozenset()  # the spaces whose contents nothing may change while code runs

    @property
    def stack(self) -> int:
        """Where in the private space the stack starts. Without a window, it lies just below the objects."""
        return 0x100 if self.private in self.windows else 0x0F80_0000


class Target(ABC):
    """A target is a few tables and a few decisions. One is made for each compilation."""

    name: str
    triple: str  # the one that the name stands for
    architectures: tuple[str, ...] = ()  # how its other triples begin
    cpu = ""  # the processor, unless another is asked for
    default_features = ""  # what real LLVM must be told about that processor, to assume what we do
    switches: tuple[str, ...] = ("cse",)  # those that the explorer offers
    lexer = "gas"  # Pygments' name for the assembly language
    memory_model = MemoryModel()
    named_passes: Mapping[str, Pass] = {}  # its IR passes that `dagkit opt` can run alone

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

    def __init__(self, triple: str, cpu: str, features: str, options: Options) -> None:
        self.triple, self.cpu, self.features, self.options = triple, cpu or self.cpu, features, options
        self.layout = DataLayout(self.data_layout)  # the compiler puts the module's own in its place
        self.constant_pool: dict[int, str] = {}  # the label of each constant that the printer puts in memory
        self._legal_types = {*self.register_classes, ch, glue}
        self.put_first([], [], {})

    @classmethod
    def triple_for(cls, wanted: str) -> str | None:
        """The triple that a name, an architecture or a triple stands for, if it is this target's."""
        if wanted == cls.name:
            return cls.triple
        own = (cls.triple.partition("-")[0], *cls.architectures)
        return wanted if any(f"{wanted}-".startswith(f"{each}-") for each in own) else None

    @classmethod
    def check_complete(cls) -> None:
        lacking = [each for each in ("name", "triple", "register_classes") if not hasattr(cls, each)]
        if lacking := [*lacking, *sorted(cls.__abstractmethods__)]:
            raise Error(f"the target {cls.__name__} must still define {', '.join(lacking)}")
        if cls.boolean_contents not in list(BOOLEAN_EXTENSIONS):
            known = ", ".join(BOOLEAN_EXTENSIONS)
            raise Error(f"boolean_contents of {cls.__name__} is one of {known}, not {cls.boolean_contents!r}")

    def put_first(
        self, lowerings: Sequence[Rule], patterns: Sequence[Pattern], known_bits: Mapping[str, Transfer]
    ) -> None:
        """A caller's own lowerings, for both legalizers, patterns and transfer functions."""
        self.custom_types = by_opcode([*lowerings, *self.type_lowerings])
        self.custom = by_opcode([*lowerings, *self.lowerings])
        self.known_bits = {**self.known_bits, **known_bits}
        self._patterns: dict[tuple[str, ValueType | None], list[Pattern]] = {}
        for pattern in map(self.adopt, [*patterns, *self.patterns]):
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
        legal = self._legal_types
        return legal.issuperset(node.types) and all(operand.type in legal for operand in node.operands)

    def wider_type(self, type: ValueType) -> ValueType | None:
        """The narrowest legal integer type that is wider than this one, or else an i64 in two halves."""
        wider = [each for each in self.register_classes if each.is_integer and each.bits > type.bits]
        return min(wider, default=i64 if 32 < type.bits < 64 else None)

    def register_type(self, type: ValueType) -> ValueType:
        is_promoted = type.is_integer and not self.is_type_legal(type)
        return (is_promoted and self.wider_type(type)) or type

    def register_parts(self, type: ValueType) -> list[ValueType]:
        """The type of each register that a value takes.  In LLVM: getNumRegisters and getRegisterType."""
        whole = self.register_type(type)
        return [i32, i32] if whole == i64 and not self.is_type_legal(i64) else [whole]

    def is_legal(self, node: Node) -> bool:
        """Whether the target has an instruction for the node as it stands."""
        if not self.has_legal_types(node):
            return False
        if node.opcode in STRUCTURAL or node.opcode in (*MATERIALIZED, "undef", "freeze"):
            return True
        if node.opcode in ("load", "store") and not self.allows_access(node.detail):
            return False
        return any(pattern.covers(node) for pattern in self.patterns_for(node.opcode, node.type))

    def allows_access(self, memory: MemOperand) -> bool:
        """Whether one instruction can touch this memory. A vector that cannot be touched is flattened."""
        is_whole_scalar = memory.type.bits in (8, 16, 32, 64) and not memory.type.is_vector
        return is_whole_scalar and memory.align >= memory.type.size

    # From IR to the DAG

    def early_ir_passes(self) -> list[Pass]:
        """The target's own passes that run before the generic ones."""
        return []

    def ir_passes(self) -> list[Pass]:
        """The target's own passes that run after the generic ones."""
        return []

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

    # From machine IR to text

    @abstractmethod
    def machine_passes(self) -> list[MachinePass]:
        """Everything between instruction selection and printing, in order."""

    @abstractmethod
    def print_module(self, module: ir.Module, functions: Sequence[FunctionLowering]) -> list[Line]:
        """The whole assembly file."""

    def symbol_name(self, name: str) -> str:
        """What a global is called in the assembly."""
        return name

    # Running the text

    def executor(self, assembly: Assembly) -> Executor:
        """A simulator, or the processor itself. It reads only the text, so it can catch a wrong pattern."""
        raise Unavailable(f"there is no simulator for {self.name}")

    def signatures(self, source: Source, function: str, argument_count: int) -> ir.Module:
        """How to call a function in assembly that comes without its IR."""
        raise Error(f"{self.name} assembly does not say how to call its functions: run the IR instead")
