"""How a target says what its own nodes compute, and how its memory is laid out when code is run."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from dagkit.dag.convention import Convention
from dagkit.dag.details import MemOperand, Symbol
from dagkit.dag.types import ValueType
from dagkit.machine.ir import MachineBlock, Register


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
