"""A small formula, taken case by case.

In `x + y - min(x, y)`, the solver has to reason through two adders. Once it is said which is the smaller,
one addend cancels, and nothing is left to reason about.
"""

from itertools import product
from typing import Any

import z3

from dagkit.prove.solver import solve

MAX_TERMS = 200
MAX_CONDITIONS = 3


def is_impossible_in_each_case(formula: Any, work: int) -> bool:
    """Whether the formula is false, whichever way its choices between numbers go. False if unsure."""
    formula = z3.simplify(formula)
    if not (conditions := _conditions(formula)) or len(conditions) > MAX_CONDITIONS:
        return False
    for truths in product(map(z3.BoolVal, (False, True)), repeat=len(conditions)):
        case = list(zip(conditions, truths))
        assumed = [condition == truth for condition, truth in case]
        if solve([*assumed, z3.substitute(formula, case)], work).status != "unsat":
            return False
    return True


def _conditions(formula: Any) -> list[Any]:
    """Those on which it chooses between two numbers. A large formula gives none."""
    terms, conditions, pending = set[int](), {}, [formula]
    while pending:
        term = pending.pop()
        if term.get_id() in terms:
            continue
        terms.add(term.get_id())
        if len(terms) > MAX_TERMS or z3.is_quantifier(term):
            return []
        if z3.is_app_of(term, z3.Z3_OP_ITE) and z3.is_bv(term):
            conditions[term.arg(0).get_id()] = term.arg(0)
        pending += term.children()
    return list(conditions.values())
