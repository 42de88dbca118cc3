"""Turns nodes into terms, and remembers them. So what two DAGs have in common is translated only once."""

from collections.abc import Callable, Collection, Hashable, Sequence
from typing import Any, NamedTuple, TypeVar, cast

import z3

from dagkit.dag.details import Symbol
from dagkit.dag.types import ValueType, i8, vector
from dagkit.prove.addresses import Addresses
from dagkit.prove.deadline import seconds_left
from dagkit.prove.lanes import Lane, Value
from dagkit.prove.logic import Bits, Condition, constant, either, part
from dagkit.prove.nodes import evaluate
from dagkit.prove.values import Evaluation, Operand, costly_kind, lane_width
from dagkit.prove.variables import MAY_BE_UNDEF, UNDEF_VARIANTS, Notes, Variables
from dagkit.prove.world import World
from dagkit.steps import NodeRecord

T = TypeVar("T")


class Source(NamedTuple):
    """One lane of an input."""

    variants: list[Bits]  # more than one if it may be undef
    poison: Condition


class Translator:
    """`hidden` are the kinds of costly arithmetic that are left to unknown functions."""

    def __init__(self, world: World, is_exact: bool, hidden: Collection[Hashable] = ()) -> None:
        self.world, self.hidden = world, hidden
        self.variables = Variables(is_exact)
        self.addresses = Addresses(self.variables, world)
        self.sources: dict[Hashable, dict[int, Source]] = {}  # the lanes of each input
        self.blocks: dict[Any, int] = {}  # the number that stands for each
        self._remembered: dict[Hashable, tuple[Any, Notes]] = {}

    def remembered(self, key: Hashable, make: Callable[[], T], node: int | None = None) -> T:
        """What `make` gives, with its notes added to the current ones.

        If it makes a choice, then another node, or the other side of an exact claim, makes its own.
        """
        variables = self.variables
        own_key = (key, node, variables.is_exact and variables.side)
        if found := self._remembered.get(key) or self._remembered.get(own_key):
            made, notes = found
        else:
            seconds_left()
            outer, variables.notes = variables.notes, Notes()
            try:
                made, notes = make(), variables.notes
            finally:
                variables.notes = outer
            self._remembered[own_key if notes.choices else key] = made, notes
        variables.notes.add(notes)
        return cast(T, made)

    def evaluation(self, node: NodeRecord, operands: list[Operand]) -> Evaluation:
        is_hidden = (
            bool(self.hidden) and costly_kind(node, [operand.node for operand in operands]) in self.hidden
        )
        return Evaluation(self.variables, self.world, node, operands, is_hidden)

    def results(self, node: NodeRecord, operands: list[Operand]) -> Sequence[Value]:
        """Of a node without a chain."""

        def translate() -> Sequence[Value]:
            if address := self._address(node, operands):
                return [(address,)]
            return evaluate(self.evaluation(node, operands))

        return self.remembered(node_key(node, operands), translate, node.id)

    def _address(self, node: NodeRecord, operands: list[Operand]) -> Lane | None:
        """The value of a node that is an object's address."""
        detail, type = node.detail, node.types[0]
        if not type.is_integer or isinstance(detail, str):
            return None
        if node.opcode.endswith("FrameIndex"):
            return Lane(self.addresses.of_object(detail, type.bits))
        if node.opcode.endswith(("GlobalAddress", "ExternalSymbol")) and not detail.target_flags:
            start = self.addresses.of_object(detail._replace(offset=0), type.bits)
            return Lane(start + constant(detail.offset, type.bits) if detail.offset else start)
        if node.opcode == "addrspacecast":
            cast = self.addresses.after_cast(operands[0].lanes[0].bits, detail, type.bits)
            return None if cast is None else Lane(cast)
        return None

    def symbol_address(self, symbol: Symbol) -> Any:
        return self.addresses.of_object(symbol, self.world.pointer_bits(symbol.space))

    def input(self, key: Hashable, bits: int, lanes: int = 1, like: Any = None) -> Value:
        """A value from outside the block. `like` is its key in `World.inputs`, if that is not `key`."""
        known = self.world.input(key if like is None else like)

        def lane(index: int) -> Lane:
            variables = self.variables
            count = UNDEF_VARIANTS if known.may_be_undef else 1
            variants = [variables.input((key, index, variant), bits) for variant in range(count)]
            poison = variables.input((key, index), 0) if known.may_be_poison else False
            if known.extension and known.type and known.type.bits < bits:
                extend = z3.ZeroExt if known.extension == "zero_extend" else z3.SignExt
                narrow = known.type.bits
                variants = [extend(bits - narrow, part(variant, 0, narrow)) for variant in variants]
            if known.may_be_undef and not known.is_surely_undef:
                variables.excuse(MAY_BE_UNDEF, either(variant != variants[0] for variant in variants[1:]))
            if not known.poison_is_harmless:
                variables.excuse("it rests on poison in a value that a call takes as `noundef`", poison)
            self.sources.setdefault(key, {})[index] = Source(variants, poison)
            if known.may_be_undef:
                return variables.any_of((key, index), variants, poison)
            return Lane(variants[0], poison)

        return self.remembered(("input", key, bits, lanes), lambda: tuple(map(lane, range(lanes))))

    def unknown_input(self, key: Hashable, type: ValueType) -> Value:
        """What an event gives. Both DAGs have the same events, so both get the same."""

        def lane(index: int) -> Lane:
            bits = self.variables.input((key, index), lane_width(type))
            return Lane(bits, poison=self.variables.input((key, index), 0))

        return self.remembered(("unknown", key, type), lambda: tuple(map(lane, range(type.lanes))))

    def volatile_bytes(self, key: Hashable, in_memory: Value) -> Value:
        """What a volatile load gives: anything, and that may be undef where memory holds undef."""
        type = vector(len(in_memory), i8)
        contents = self.unknown_input(key, type)
        if not self.world.memory_holds_poison:
            self.variables.excuse("it rests on poison in memory", either(byte.poison for byte in contents))
        if not any(byte.undefs for byte in in_memory):
            return contents
        others = [self.unknown_input((key, variant), type) for variant in range(1, UNDEF_VARIANTS)]
        lanes = []
        for index, (byte, *variants) in enumerate(zip(contents, *others)):
            bits = [variant.bits for variant in variants]
            self.variables.excuse(MAY_BE_UNDEF, either(other != byte.bits for other in bits))
            lanes.append(self.variables.any_of((key, index), [byte.bits, *bits], byte.poison))
        return tuple(lanes)

    def block_number(self, block: Any) -> int:
        return self.blocks.setdefault(block, len(self.blocks))


def node_key(node: NodeRecord, operands: Sequence[Operand]) -> Hashable:
    """All that a node's results depend on."""
    taken = tuple(
        (operand.type, operand.lanes or operand.node.detail, operand.node.opcode == "CopyFromReg")
        for operand in operands
        if operand.lanes or not operand.node.operands
    )
    return node.opcode, node.types, node.detail, type(node.detail).__name__, node.flags, taken
