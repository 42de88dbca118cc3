"""What is known around a block, and not shown in its DAG. dagkit knows much, and a dump next to nothing."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from dagkit.dag.semantics import Semantics
from dagkit.dag.types import ValueType


class Input(NamedTuple):
    """A value that arrives in a register, or in an area for arguments."""

    name: str = ""  # in the IR, if it has one
    type: ValueType | None = None  # in the IR. The register may be wider
    may_be_poison: bool = True
    poison_is_harmless: bool = True  # for all that the IR says, so that a counterexample may rest on it
    may_be_undef: bool = False
    is_surely_undef: bool = False  # on some path, so that a counterexample may rest on it
    extension: str = ""  # "zero_extend" or "sign_extend", if the caller promises to fill the register so
    size: int = 0  # in bytes, of one in memory


class MemoryObject(NamedTuple):
    """A global, a stack slot or an area for arguments. A size or an alignment of 0 is not known."""

    size: int = 0
    align: int = 0
    is_separate: bool = True  # whether it overlaps no other object
    may_be_null: bool = True
    is_constant: bool = False
    is_private: bool = False  # whether no pointer leads there but those made from its own address
    unset: Collection[int] = ()  # the offsets that may hold undef when the block begins
    surely_unset: Collection[int] = ()  # those that do, on some path
    space: int | None = None  # its address space, if that is known
    holds_arguments: bool = False  # the function's own, which nobody reads once it has returned


@dataclass
class World:
    # Real LLVM has nodes that dagkit lacks, and it takes no register to be poison or undef.
    is_llvm: bool = False
    is_big_endian: bool = False
    # LLVM's BooleanContent, for scalars and for vectors. Empty if it is not known.
    scalar_booleans: str = "zero_or_one"
    vector_booleans: str = "zero_or_negative_one"

    # By a Register; by an area's Symbol and an offset; or, for a call's result, by the number of the call.
    inputs: Mapping[Any, Input] = field(default_factory=dict)
    describe_object: Callable[[Any], MemoryObject] = lambda detail: MemoryObject()
    pointer_bits: Callable[[int], int] = lambda space: 64
    semantics: Mapping[str, Semantics] = field(default_factory=dict)  # of the target's own nodes
    returns: frozenset[str] = frozenset()  # the opcodes that leave the function, for dagkit's targets
    order: Mapping[int, int] = field(default_factory=dict)  # for each node, its IR instruction's place

    may_flush_subnormals: bool = False
    indexes_stay_inside: bool = True  # the object that they are added to. After an `inttoptr` they need not

    # A counterexample may rest on each of these only if it is known to be possible.
    pointers_are_free: bool = False  # that any two may alias, and nothing is promised about what they reach
    floats_are_strict: bool = False  # that no option lets NaNs, infinities, zeros or subnormals be ignored
    memory_holds_poison: bool = False

    memory_may_be_undef: bool = False  # outside the objects, for all that is known
    inputs_may_be_undef: bool = False  # whether any register or load may be

    def input(self, key: Any) -> Input:
        return self.inputs.get(key, Input(may_be_poison=not self.is_llvm))

    def booleans(self, type: ValueType) -> str:
        """The boolean contents of a type. One bit is 0 or 1 on any target."""
        if type.bits == 1:
            return "zero_or_one"
        return self.vector_booleans if type.is_vector else self.scalar_booleans

    def calls_touch(self, is_on_stack: bool) -> bool:
        """Whether a callee can surely read and write this memory. It may never learn of a stack slot."""
        return self.pointers_are_free and not is_on_stack
