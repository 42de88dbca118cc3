"""Conditions for z3. One that is settled stays a Python bool, so that plain cases never reach the solver."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import z3

Condition = Any  # True, False or a z3 Bool
Bits = Any  # a z3 bit-vector

# Python's collector may free a term in one thread while another is using the solver.
z3.Z3_enable_concurrent_dec_ref(z3.main_ctx().ref())

_NAME = re.compile(r"\|([^|]*)\|")


def either(conditions: Iterable[Condition]) -> Condition:
    return _joined(conditions, True, z3.Or)


def both(conditions: Iterable[Condition]) -> Condition:
    return _joined(conditions, False, z3.And)


def _joined(conditions: Iterable[Condition], deciding: bool, join: Any) -> Condition:
    unsettled = {}
    for condition in conditions:
        if condition is deciding:
            return deciding
        if not isinstance(condition, bool):
            unsettled[condition.get_id()] = condition
    if len(unsettled) > 1:
        return join(*unsettled.values())
    return next(iter(unsettled.values()), not deciding)


def negation(condition: Condition) -> Condition:
    return not condition if isinstance(condition, bool) else z3.Not(condition)


def implies(premise: Condition, conclusion: Condition) -> Condition:
    return True if same(premise, conclusion) else either([negation(premise), conclusion])


def same(a: Any, b: Any) -> bool:
    """Whether two conditions or terms are written alike."""
    if isinstance(a, bool) or isinstance(b, bool):
        return a is b
    return bool(a.eq(b))


def equal(a: Bits, b: Bits) -> Condition:
    return True if a.eq(b) else a == b


def if_else(condition: Condition, if_true: Any, if_false: Any) -> Any:
    if isinstance(condition, bool):
        return if_true if condition else if_false
    return if_true if same(if_true, if_false) else z3.If(condition, if_true, if_false)


def as_z3(condition: Condition) -> Any:
    return z3.BoolVal(condition) if isinstance(condition, bool) else condition


@lru_cache(maxsize=4096)
def constant(number: int, bits: int) -> Bits:
    return z3.BitVecVal(int(number), bits)


def part(value: Bits, low: int, bits: int) -> Bits:
    """So many bits of a value, from bit `low` upwards."""
    return value if bits == value.size() else z3.Extract(low + bits - 1, low, value)


def joined(parts: list[Bits]) -> Bits:
    """One value made of parts, the lowest first."""
    return z3.Concat(*reversed(parts)) if len(parts) > 1 else parts[0]


def resized(value: Bits, bits: int) -> Bits:
    """Cut down, or extended with zeros."""
    return z3.ZeroExt(bits - value.size(), value) if bits > value.size() else part(value, 0, bits)


def substituted(term: Any, pairs: Iterable[tuple[Any, Any]]) -> Any:
    replacements = [(old, as_z3(new)) for old, new in pairs]
    if term is None or isinstance(term, bool) or not replacements:
        return term
    return z3.substitute(term, *replacements)


def names_in(term: Any) -> set[str]:
    """The variables that a term mentions. Each of ours has a space in its name, so z3 prints it in bars."""
    return set() if isinstance(term, bool) else set(_NAME.findall(term.sexpr()))
