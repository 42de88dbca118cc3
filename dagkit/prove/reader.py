"""Reads z3's model: floats as numbers, vectors by lane, and addresses by the pointers that lead to them."""

import math
from collections.abc import Sequence
from typing import Any

import z3

from dagkit.dag.types import ValueType, i8, integer, vector
from dagkit.ops import mask, signed, to_float
from dagkit.ops.ieee import EXPONENT, SIGNIFICAND_BITS
from dagkit.prove.addresses import Base, Span
from dagkit.prove.claim import Claim
from dagkit.prove.lanes import Lane, constant_lane, recut
from dagkit.prove.logic import Bits, Condition, as_z3


def number_text(number: int, type: ValueType) -> str:
    if type.kind != "f" or type.bits not in SIGNIFICAND_BITS:
        return str(signed(number, type.bits) if type.bits > 1 else number)
    if number & mask(type.bits - 1) > EXPONENT[type.bits]:
        return f"nan (bits {number:#x})"
    if type.bits not in (32, 64):
        exact = constant_lane(number, type.bits).term.to_float(type.bits)
        return str(z3.simplify(exact.number))
    value = to_float(number, type.bits)
    has_a_fraction = math.isfinite(value) and value != int(value)
    return f"{value:.9g}" if type.bits == 32 and has_a_fraction else repr(value)  # nine digits settle a float


def lanes_text(texts: Sequence[str]) -> str:
    return texts[0] if len(texts) == 1 else f"<{', '.join(texts)}>"


def input_name(claim: Claim, key: Any) -> str:
    """Its name in the IR, or else that of the node that reads it."""
    if name := claim.old.world.input(key).name:
        return name
    node = claim.old.inputs.get(key) or claim.new.inputs.get(key)
    return f"t{node.id}" if node else f"{key[0]!r}+{key[1]}"


def input_type(claim: Claim, key: Any, width: int) -> ValueType:
    """That of one lane, which may be narrower than its register."""
    node = claim.old.inputs.get(key) or claim.new.inputs.get(key)
    type = claim.old.world.input(key).type or (node.types[0] if node else integer(width))
    return type.element if 0 < type.bits <= width else integer(width)


class Reader:
    def __init__(self, claim: Claim, model: Any) -> None:
        self.claim, self.model, self.world = claim, model, claim.old.world

    def number(self, bits: Bits) -> int:
        return int(self.model.eval(bits, model_completion=True).as_long())

    def is_true(self, condition: Condition) -> bool:
        return bool(z3.is_true(self.model.eval(as_z3(condition), model_completion=True)))

    def lane(self, lane: Lane, type: ValueType) -> str:
        if self.is_true(lane.any_poison):
            return "poison"
        return "undef" if lane.is_undef else number_text(self.number(lane.bits), type)

    def value(self, lanes: Sequence[Lane], type: ValueType | None) -> str:
        element = type.element if type and type.bits == lanes[0].width else integer(lanes[0].width)
        return lanes_text([self.lane(lane, element) for lane in lanes])

    def pair(self, old: Sequence[Lane], new: Sequence[Lane], type: ValueType | None) -> tuple[str, str]:
        """What was expected, and what was got."""
        expected, got = self.value(old, type), self.value(new, type)
        if expected == got and any(lane.undefs for lane in new):
            got = "a value that may differ at each use, as undef does"
        return expected, got

    def stored_pair(self, old: Sequence[Lane], new: Sequence[Lane], type: ValueType) -> tuple[str, str]:
        """The same for bytes: as the type that was stored, unless only single bytes tell them apart."""
        type = type if type.bits % 8 == 0 else vector(len(old), i8)
        old_value, new_value = (recut(side, type.bits, self.world.is_big_endian) for side in (old, new))
        expected, got = self.pair(old_value, new_value, type)
        return self.pair(old, new, None) if expected == got else (expected, got)

    def block(self, lane: Lane) -> str:
        blocks = {number: block for block, number in self.claim.translator.blocks.items()}
        block = blocks.get(self.number(lane.bits))
        return "the next in the text" if block is None else f"%{block.name}"

    def place(self, span: Span) -> str:
        """`%p+4`, or a bare address if it is not that plain."""
        name = self._base_name(span.base)
        if not name:
            return f"{self.number(span.start):#x}"
        return f"{name}{span.offset:+}" if span.offset else name

    def _base_name(self, base: Base) -> str:
        if base.object is not None and not base.index:
            return repr(base.object)
        term = z3.simplify(base.at(0))
        for key, lanes in self.claim.translator.sources.items():
            if term.eq(lanes[0].variants[0]):
                return input_name(self.claim, key)
        return ""

    def generic_address(self, address: Bits, space: int) -> int:
        """Where an address of some space lies in the generic one."""
        window, generic = (self.claim.variables.input(("window", which), 64) for which in (space, 0))
        return (self.number(address) + self.number(window - generic)) & mask(64)
