"""A target's own load or store, such as StoreRetval. The target's `semantics` say what it does.

Such a node has a MemOperand, makes one access, and only moves bits. Its semantics are run on terms to find
the address and the data, and on masks to find which operand each byte comes from.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import z3

from dagkit.dag.details import MemOperand, Symbol
from dagkit.dag.semantics import Operation, Semantics
from dagkit.ops import mask
from dagkit.prove.lanes import Lane, Value, concatenation, undefs_of
from dagkit.prove.logic import either, joined, part
from dagkit.prove.terms import of_bits, term
from dagkit.prove.values import Operand
from dagkit.steps import NodeRecord


class Effect(NamedTuple):
    address: Any
    written: Any
    results: Sequence[Any]
    align: int


class Recorder:
    """A machine that only notes the accesses. It has nothing else that a node might ask for."""

    def __init__(self, address_of: Callable[[Symbol], Any], contents: Any) -> None:
        self.address, self._contents = address_of, contents
        self.accesses: list[tuple[MemOperand, Any, Any]] = []  # each with its address and what it writes

    def read(self, address: Any, memory: MemOperand) -> Any:
        self.accesses.append((memory, address, 0))
        return self._contents

    def write(self, address: Any, memory: MemOperand, bits: Any) -> None:
        self.accesses.append((memory, address, bits))


class OwnAccess:
    def __init__(self, semantics: Semantics, node: NodeRecord, operands: Sequence[Operand]) -> None:
        self.semantics, self.node, self.memory = semantics, node, node.detail
        self.operands = [operand for operand in operands if operand.lanes]
        self.lanes = [concatenation(operand.lanes) for operand in self.operands]

    def _run(
        self,
        numbers: Sequence[Any],
        address_of: Callable[[Symbol], Any] = lambda symbol: 0,
        contents: Any = 0,
    ) -> Effect:
        machine: Any = Recorder(address_of, contents)
        types = [operand.type for operand in self.operands]
        results = self.semantics(
            machine, Operation(self.node.opcode, self.node.types, numbers, types, self.memory)
        )
        ((memory, address, written),) = machine.accesses
        if memory != self.memory:
            raise ValueError("it makes another access than its MemOperand says")
        return Effect(address, written, results, memory.align)

    def alignment(self) -> int:
        """That of the access which the semantics make."""
        return self._on_masks().align

    def _on_masks(self, ones_at: int | None = None, contents: int = 0) -> Effect:
        """With all operands 0, but for one that is all ones."""
        numbers = [mask(lane.width) if index == ones_at else 0 for index, lane in enumerate(self.lanes)]
        return self._run(numbers, contents=contents)

    def address_and_data(self, address_of: Callable[[Symbol], Any], width: int) -> tuple[Lane, Value]:
        address, written, *_ = self._run([lane.term for lane in self.lanes], address_of)
        plain = self._on_masks()
        effects = [(lane, self._on_masks(ones_at=index)) for index, lane in enumerate(self.lanes)]
        sources = [lane for lane, effect in effects if effect.address != plain.address]
        pointer = _made_of(term(address).bits(width), sources)
        if self.memory.action != "store":
            return pointer, ()
        size = self.memory.type.size
        reach = [(lane, effect.written ^ plain.written) for lane, effect in effects]
        data, stored = z3.simplify(term(written).bits(8 * size)), []
        for low in range(0, 8 * size, 8):
            sources = [lane for lane, reached in reach if (reached >> low) & 0xFF]
            stored.append(_made_of(part(data, low, 8), sources))
        return pointer, tuple(stored)

    def loaded(self, contents: Value) -> list[Value]:
        """The results of a load, given the bytes that it reads."""
        numbers = [lane.term for lane in self.lanes]
        values = self._run(numbers, contents=of_bits(joined([byte.bits for byte in contents]))).results
        reach = [self._on_masks(contents=0xFF << 8 * index).results for index in range(len(contents))]
        results: list[Value] = []
        for index, (value, type) in enumerate(zip(values, self.node.types)):
            sources = [byte for byte, reached in zip(contents, reach) if reached[index]]
            results.append((_made_of(term(value).bits(type.bits), sources),))
        return results


def _made_of(bits: Any, sources: Sequence[Lane]) -> Lane:
    is_undef = bool(sources) and all(lane.is_undef for lane in sources)
    return Lane(bits, either(lane.any_poison for lane in sources), undefs_of(sources), is_undef=is_undef)
