"""The nodes without a chain, as terms. What each computes comes from its record in `ops/`."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Callable, Collection, Hashable, Sequence
from typing import Any, NamedTuple

import z3

from dagkit.dag.types import ValueType, glue
from dagkit.ops import OPCODES, Op, comparison
from dagkit.ops.ieee import EXPONENT, SIGNIFICAND_BITS, is_signalling_nan
from dagkit.ops.meaning import (
    FAST_MATH_FLAGS,
    INEXACT_FLAGS,
    apply,
    breaks_fast_math,
    read_boolean,
    widen_boolean,
)
from dagkit.prove.lanes import Lane, Value, undefs_of
from dagkit.prove.logic import Condition, as_z3, both, constant, either, if_else, negation
from dagkit.prove.proof import INEXACT
from dagkit.prove.terms import WIDEST, Term, holds, of_bits, term, truth
from dagkit.prove.variables import Variables
from dagkit.prove.world import World
from dagkit.steps import NodeRecord

TOKEN_BITS = 64  # stand for glue, or for a value of a type that is not understood
COSTLY = re.compile("mul|div|rem|fadd|fsub|fma$|sqrt")  # for the solver
_HINTS = frozenset({"nofpexcept", "unpredictable"})  # flags that promise nothing about a value
_AT_ANY_WIDTH = ("and", "or", "xor", "select", "truncate", "zero_extend", "sign_extend")
_INTEGER_CODE = re.compile("set(eq|ne|u?[lg][te])")
_FLOAT_CODE = re.compile("set([ou]?(eq|ne|[lg][te])|u?o|true|false)")
_WITHOUT_NAN_CODE = re.compile("set(eq|ne|[lg][te])")


class Operand(NamedTuple):
    node: NodeRecord
    type: ValueType
    lanes: Value  # none for a chain, or for a leaf that only names something


class UnknownCall(NamedTuple):
    """A node without a definition, as an unknown function of its operands."""

    function: Hashable
    operands: Value
    results: Value


class NoDefinition(Exception):
    """The node has no definition after all, as for these types."""


def no_definition(opcode: str) -> str:
    """The reason for "unknown"."""
    return f"it rests on `{opcode}`, which the prover has no definition of"


def lane_width(type: ValueType) -> int:
    return type.bits or TOKEN_BITS


def costly_kind(node: NodeRecord, operands: Sequence[NodeRecord]) -> Hashable:
    """What a product or a quotient has in common with those that are the same function."""
    constants = [operand.detail for operand in operands if operand.opcode.startswith("Constant")]
    return (node.opcode, node.types, *constants) if COSTLY.search(node.opcode) else None


class Evaluation:
    """One node on its way to its results, with the operations that other nodes are made of."""

    def __init__(
        self, variables: Variables, world: World, node: NodeRecord, operands: list[Operand], is_hidden: bool
    ) -> None:
        self.variables, self.world, self.node, self.operands = variables, world, node, operands
        self.type = node.types[0]
        self._is_hidden = is_hidden  # whether its arithmetic is left to an unknown function
        self._choices_made = 0

    # Choices

    def _next_place(self) -> Hashable:
        self._choices_made += 1
        return self.node.id, self._choices_made

    def choice(self, bits: int) -> Any:
        """Bits that the node picks once, for all its users."""
        return self.variables.choice(self._next_place(), bits, self.node.id)

    def undef(self, bits: int) -> Lane:
        lane = self.variables.undef(self._next_place(), bits)
        if self.world.is_llvm and self.variables.side == "old":
            return lane.poisoned_if(self.variables.doubt("LLVM may take an undefined value for poison"))
        return lane

    def any_extend(self, lane: Lane, bits: int) -> Lane:
        if bits == lane.width:
            return lane
        poison_bits = None if lane.poison_bits is None else z3.ZeroExt(bits - lane.width, lane.poison_bits)
        widened = z3.Concat(self.choice(bits - lane.width), lane.bits)
        return Lane(widened, lane.poison, lane.undefs, poison_bits=poison_bits)

    def freeze(self, lane: Lane) -> Lane:
        """Its undefs stay as this one use saw them."""
        if lane.any_poison is False:
            return Lane(lane.bits, number=lane.number, float_number=lane.float_number)
        return Lane(if_else(lane.any_poison, self.choice(lane.width), lane.bits))

    # Arithmetic

    def compute(
        self, op: Op | str, bits: int, *operands: Any, flags: Collection[str] = (), result: int = 0
    ) -> Lane:
        """One lane of an operation with a record. Its operands are lanes, and then any details."""
        op = OPCODES[op] if isinstance(op, str) else op
        lanes = [operand for operand in operands if isinstance(operand, Lane)]
        widths = (lanes[0].width, bits)
        if max(widths) > WIDEST and op.name not in _AT_ANY_WIDTH:
            raise NoDefinition
        poison_bits = _moved_poison_bits(op, widths, lanes) if not flags else None
        numbers = [operand.term if isinstance(operand, Lane) else operand for operand in operands]
        poisons = [truth(lane.any_poison if poison_bits is None else lane.poison) for lane in lanes]
        record = self._hidden(op, bits) if self._is_hidden and COSTLY.search(op.name) else op
        outcome = apply(record, widths, numbers, poisons, sorted(flags), result)
        for kind, happens in outcome.faults.items():
            self.fault(holds(happens), kind)

        value = term(outcome.bits)
        number = value.low if value.low == value.high else None
        float_number = value.float_number.number if value.float_number else None
        lane = Lane(value.bits(bits), holds(outcome.poison), undefs_of(lanes), number, float_number)
        if op.rounds:
            return self.with_any_nan(lane)
        return lane if poison_bits is None else dataclasses.replace(lane, poison_bits=poison_bits)

    def _hidden(self, op: Op, bits: int) -> Op:
        """The record with unknown functions for its definitions. It is enough if they are the same in both
        DAGs, and it spares the solver the circuit of a multiplier."""

        def unknown(name: str, width: int) -> Callable[..., Term]:
            def definition(n: int, *operands: Term) -> Term:
                arguments = [operand.bits(n) for operand in operands]
                value = self.variables.function((op.name, name), arguments, width)
                if op.commutes or op.name in ("fadd", "fmul"):
                    value |= self.variables.function((op.name, name), arguments[::-1], width)
                return of_bits(value)

            return definition

        flags = {flag: unknown(flag, 1) for flag in op.flags}
        overflow = op.overflow and unknown("overflow", 1)
        return dataclasses.replace(op, compute=unknown("value", bits), overflow=overflow, flags=flags)

    def fault(self, condition: Condition, kind: str) -> None:
        if condition is not False:
            self.variables.notes.faults.append((condition, kind))

    # Floats

    def with_any_nan(self, lane: Lane) -> Lane:
        """Arithmetic that gives a NaN may give any NaN."""
        bits, number = lane.width, lane.term.to_float(lane.width)
        chosen = self.choice(bits)
        is_a_nan = z3.UGT(z3.Extract(bits - 2, 0, chosen), EXPONENT[bits])
        nan = z3.If(is_a_nan, chosen, constant(EXPONENT[bits] | EXPONENT[bits] >> 1, bits))
        pattern = z3.If(holds(number.is_nan()), nan, lane.bits)
        return Lane(pattern, lane.poison, lane.undefs, float_number=number.number)

    def with_either_zero(self, lane: Lane) -> Lane:
        magnitude = z3.Extract(lane.width - 2, 0, lane.bits)
        bits = z3.If(magnitude == 0, z3.Concat(self.choice(1), magnitude), lane.bits)
        return Lane(bits, lane.any_poison, lane.undefs)

    def with_fast_math(self, result: Lane, floats: Sequence[Lane], is_float: bool) -> Lane:
        """A result as the node's flags leave it. `floats` are the operands that the flags speak of."""
        flags = self.node.flags
        values = [*floats, result] if is_float else floats
        if "nnan" in flags or "ninf" in flags:
            broken = (holds(breaks_fast_math(flags, lane.term, lane.width)) for lane in values)
            result = result.poisoned_if(either(broken))
        if is_float and "nsz" in flags:
            result = self.with_either_zero(result)
        if is_float and not INEXACT_FLAGS.isdisjoint(flags):
            result = self.variables.in_doubt(result, INEXACT, self._next_place(), may_be_poison=True)
        if self.variables.is_exact and not self.world.floats_are_strict:
            reason = "it rests on a NaN, an infinity, a zero or a subnormal, which an option may rule out"
            computed = (lane for lane in values if lane.number is None)
            self.variables.excuse(reason, either(z3.Not(z3.fpIsNormal(_as_float(lane))) for lane in computed))
        return result

    def with_other_flags(self, result: Lane, op: Op, operands: Sequence[Lane]) -> Lane:
        """A flag that the record lacks is some promise, which is broken for operands that nobody knows."""
        for flag in sorted(self.node.flags.difference(op.flags, FAST_MATH_FLAGS, _HINTS)):
            is_broken = self.variables.function((op.name, flag), [lane.bits for lane in operands], 0)
            # An object can always be large enough for an address to be in its bounds.
            otherwise = False if flag == "inbounds" else self.variables.alternative(is_broken.get_id(), 0)
            doubt = self.variables.doubt(f"it rests on the flag `{flag}`, which the prover does not know")
            result = result.poisoned_if(if_else(doubt, otherwise, is_broken))
        return result

    # Booleans

    def _contents(self, type: ValueType) -> str:
        if contents := self.world.booleans(type):
            return contents
        raise NoDefinition

    def boolean(self, lane: Lane, type: ValueType) -> Lane:
        """A lane of one bit, as a lane of this type."""
        if type.bits == 1:
            return lane
        contents = self._contents(type)
        other_bits = of_bits(self.choice(type.bits)) if contents == "undefined" else 0
        widened = term(widen_boolean(lane.term, type.bits, contents, other_bits))
        return Lane(widened.bits(type.bits), lane.poison, lane.undefs)

    def condition(self, lane: Lane, type: ValueType) -> Lane:
        """A lane of this type, as a lane of one bit."""
        if type.bits == 1:
            return lane
        # Real LLVM takes the undef node for some boolean.
        contents = "undefined" if lane.is_undef and self.world.is_llvm else self._contents(type)
        is_true, is_no_boolean = read_boolean(lane.term, type.bits, contents)
        fault = both([negation(lane.any_poison), holds(is_no_boolean)])
        self.fault(fault, f"a condition that is not {contents.replace('_', ' ')}")
        if self.world.is_llvm:
            self.variables.excuse("it rests on a condition that is no boolean of this target", fault)
        return Lane(term(is_true).bits(1), lane.any_poison, lane.undefs)

    def compare(self, a: Lane, b: Lane, code: Any, type: ValueType) -> Lane:
        """A lane of one bit."""
        is_float = type.kind == "f"
        if not isinstance(code, str) or not (_FLOAT_CODE if is_float else _INTEGER_CODE).fullmatch(code):
            raise NoDefinition
        if not is_float:
            return self.compute(comparison(is_float), 1, a, b, code, flags=self.node.flags)
        require_ieee(type)
        result = self.compute(comparison(is_float), 1, a, b, code)
        if _WITHOUT_NAN_CODE.fullmatch(code):  # real LLVM uses these where it does not care about a NaN
            is_unordered = self.compute(comparison(is_float), 1, a, b, "setuo").bits == 1
            result = Lane(z3.If(is_unordered, self.choice(1), result.bits), result.poison, result.undefs)
        return self.with_fast_math(result, (a, b), is_float=False)

    def select(self, condition: Lane, if_true: Lane, if_false: Lane) -> Lane:
        """`condition` has one bit."""
        result = self.compute("select", if_true.width, condition, if_true, if_false)
        if self.type.kind != "f" or self.type.bits not in SIGNIFICAND_BITS:
            return result
        number = z3.If(condition.bits == 1, _as_float(if_true), _as_float(if_false))
        result = dataclasses.replace(result, float_number=number)
        return self.with_fast_math(result, (), is_float=True) if self.node.flags else result

    # Whole nodes

    def by_record(self, opcode: str, operands: Sequence[Operand]) -> list[Value]:
        """A node that its record defines, lane by lane."""
        op = OPCODES.get(opcode)
        if op is None or op.compute is None or len(operands) != op.operand_count:
            raise NoDefinition
        if len(self.node.types) != op.result_count:
            raise NoDefinition
        for type in (self.type, *(operand.type for operand in operands)):
            if type.kind == "f":
                require_ieee(type)
        columns = [_column(operand, self.type.lanes) for operand in operands]
        rows = list(zip(*columns))
        values = tuple(self._lane_by_record(op, row, operands) for row in rows)
        if not op.overflow:
            return [values]
        overflows = (self.compute(op, 1, *row, result=1) for row in rows)
        return [values, tuple(self.boolean(lane, self.node.types[1]) for lane in overflows)]

    def _lane_by_record(self, op: Op, row: Sequence[Any], operands: Sequence[Operand]) -> Lane:
        floats = [lane for lane, operand in zip(row, operands) if operand.type.kind == "f"]
        if "nsz" in self.node.flags and op.name in ("fdiv", "fcopysign"):  # a zero's sign shows in these
            row = [self.with_either_zero(lane) for lane in row]
        result = self.compute(op, self.type.bits, *row, flags=self.node.flags)
        if op.name in ("fneg", "fabs"):
            number = (z3.fpNeg if op.name == "fneg" else z3.fpAbs)(_as_float(row[0]))
            result = dataclasses.replace(result, float_number=number)
        elif op.name in ("fminnum", "fmaxnum"):
            result = self._after_a_signalling_nan(result, floats)
        if floats or self.type.kind == "f":
            result = self.with_fast_math(result, floats, self.type.kind == "f")
        return self.with_other_flags(result, op, [lane for lane in row if isinstance(lane, Lane)])

    def _after_a_signalling_nan(self, result: Lane, operands: Sequence[Lane]) -> Lane:
        """`minnum` may ignore one, as it does a quiet NaN, or give a NaN."""
        is_signalling = either(holds(is_signalling_nan(lane.term, lane.width)) for lane in operands)
        nan = self.with_any_nan(Lane(constant(-1, result.width)))
        gives_nan = both([is_signalling, self.choice(1) == 1])
        if self.world.is_llvm:
            are_zeros = both(z3.fpIsZero(_as_float(lane)) for lane in operands)
            self.variables.excuse("it rests on which of two zeros is the smaller", are_zeros)
        return Lane(if_else(gives_nan, nan.bits, result.bits), result.poison, result.undefs)

    def unknown(self) -> list[Value]:
        """The results of a node without a definition: an unknown function, the same in both DAGs."""
        node, variables = self.node, self.variables
        names = [(operand.node.opcode, operand.node.detail) for operand in self.operands if not operand.lanes]
        function = (node.opcode, node.types, node.detail, node.flags - _HINTS, *names)
        operands = tuple(lane for operand in self.operands for lane in operand.lanes)
        arguments = [term for lane in operands for term in (lane.bits, as_z3(lane.any_poison))]
        # One that has a symbol for an operand makes an address, which is not poison.
        symbols = [
            operand for operand in self.operands if re.search("Address|Pool|Table", operand.node.opcode)
        ]
        may_be_poison = bool(operands) and not symbols and node.opcode != "addrspacecast"
        reason = no_definition(node.opcode)

        def lane(result: int, index: int) -> Lane:
            bits = variables.function((function, result, index), arguments, lane_width(node.types[result]))
            poison = variables.function((function, result, index), arguments, 0) if operands else False
            return Lane(bits, poison, undefs_of(operands))

        results = [
            tuple(lane(result, index) for index in range(type.lanes))
            for result, type in enumerate(node.types)
        ]
        variables.notes.calls.append(UnknownCall(function, operands, sum(results, ())))
        return [
            tuple(variables.in_doubt(lane, reason, lane.bits.get_id(), may_be_poison) for lane in value)
            for value in results
        ]


def require_ieee(type: ValueType) -> None:
    if type.bits not in SIGNIFICAND_BITS:
        raise NoDefinition


def is_understood(type: ValueType) -> bool:
    return type.bits > 0 and type != glue


def _as_float(lane: Lane) -> Any:
    return lane.term.to_float(lane.width).number


def _column(operand: Operand, count: int) -> Sequence[Any]:
    """What each lane of a node takes from an operand. A scalar, or a type's element, serves them all."""
    if not operand.lanes:
        if not isinstance(operand.node.detail, ValueType) or not operand.node.detail.bits:
            raise NoDefinition
        return [operand.node.detail.element] * count
    if len(operand.lanes) not in (1, count):
        raise NoDefinition
    return operand.lanes * (count // len(operand.lanes))


def _moved_poison_bits(op: Op, widths: tuple[int, int], operands: Sequence[Lane]) -> Any:
    """Where a wide load's poison bits go, if the operation only moves or clears that value's bits."""
    first, *others = operands
    if first.poison_bits is None or any(lane.number is None for lane in others):
        return None
    if not (op.name == "and" or (op.moves_bits and op.name not in ("fshl", "fshr", "fcopysign"))):
        return None
    moved = apply(op, widths, [of_bits(first.poison_bits), *(lane.term for lane in others)])
    return term(moved.bits).bits(widths[1])
