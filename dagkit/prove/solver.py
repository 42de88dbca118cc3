"""One question to z3."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import z3

from dagkit.prove.deadline import seconds_left
from dagkit.prove.logic import Condition, as_z3

LONG = 1_000_000  # the work beyond which a search counts as long
GLANCE = 20_000  # the work that settles most questions
BITS_DIVISOR = 3  # a unit of work takes z3's solver for bit-vectors about so much longer
FLOAT_FACTOR = 4  # how much more work a question about floats gets


class Answer(NamedTuple):
    status: str  # z3's: "sat", "unsat" or "unknown"
    model: Any = None


def solve(conditions: Sequence[Condition], work: int) -> Answer:
    """z3 counts its own work, so a busy machine gives the same answers. The clock is only a backstop.

    Its other engine, `smt.bv.solver=2`, is better at products, but can crash when the work runs out.
    """
    formula = z3.simplify(z3.And(*map(as_z3, conditions)))
    if z3.is_false(formula):
        return Answer("unsat")
    if work <= LONG:
        return _check(formula, work)
    answer = _check(formula, GLANCE)
    if answer.status != "unknown":
        return answer
    # A long search starts afresh, which takes a moment, or else earlier proofs would sway its course.
    return _check(formula.translate(z3.Context()), work)


def _check(formula: Any, work: int) -> Answer:
    if _is_for_circuits(formula):
        solver, work = _by_circuits(formula.ctx), FLOAT_FACTOR * work
    elif work > LONG and z3.Probe("is-qfbv", formula.ctx)(formula):
        solver, work = z3.SolverFor("QF_BV", formula.ctx), work // BITS_DIVISOR  # slow to start, but stronger
    else:
        solver = z3.SimpleSolver(formula.ctx)
    milliseconds = min(10_000 + work // 100, 1 + 1000 * seconds_left())
    solver.set(rlimit=work, timeout=int(milliseconds), ctrl_c=False)
    solver.add(formula)
    status = solver.check()
    if status != z3.sat:
        return Answer(str(status))
    return Answer("sat", solver.model().translate(z3.main_ctx()))


def _is_for_circuits(formula: Any) -> bool:
    """Whether it has floats, and no quantifier."""
    if z3.Probe("is-qfaufbv", formula.ctx)(formula):  # which is far quicker than printing it
        return False
    text = formula.sexpr()
    return ("(fp." in text or "to_fp" in text) and "(forall" not in text


def _by_circuits(context: Any) -> Any:
    """For floats, turning everything into gates at once is some ten times as fast as z3's usual way."""
    to_bits = z3.Then("fpa2bv", "simplify", "ackermannize_bv", "propagate-values", "solve-eqs", ctx=context)
    by_gates = z3.Then("max-bv-sharing", "bit-blast", "sat", ctx=context)
    has_only_bits = z3.Probe("is-qfbv", context)
    return z3.Then(
        to_bits, z3.Cond(has_only_bits, by_gates, z3.Tactic("smt", context), context), ctx=context
    ).solver()
