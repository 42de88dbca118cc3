"""A claim as a formula for z3. As in Alive2, the new value must *refine* the old one.

So where the old code has undefined behaviour, or gives poison, the new may do anything. Otherwise it must
give one of the values that the old code could have given, and neither poison nor undefined behaviour.
"""

from typing import Any, NamedTuple

import z3

from dagkit.check.claim import CHOOSERS, Claim, Expression, Values
from dagkit.check.terms import Term, of_bits, term
from dagkit.ir.cfg import closure
from dagkit.ops import OPCODES

LONG = 1_000_000  # the work beyond which a search counts as long


class Symbolic(NamedTuple):
    value: Any  # a Term, or a condition code or a type
    poison: Any


class Formula:
    """`broken` holds for inputs on which the claim is false."""

    def __init__(self, claim: Claim) -> None:
        self.claim = claim
        self.known: dict[Expression, Symbolic] = {}
        self.old_faults, self.new_faults = list[Any](), list[Any]()  # when behaviour is undefined
        for each in claim.expressions.values():
            self.known[each] = self._symbolic(each)
        kept = [self._allows(old, self.bits(new), self.known[new].poison) for old, new in claim.pairs]
        self.broken = self._whatever_is_chosen(z3.Not(self._is_right(z3.Or(self.new_faults), kept)))

    def bits(self, expression: Expression) -> Any:
        return self.known[expression].value.bits(expression.bits)

    def _allows(self, old: Expression, bits: Any, poison: Any) -> Any:
        return z3.Or(self.known[old].poison, z3.And(z3.Not(poison), self.bits(old) == bits))

    def _is_right(self, faults: Any, kept: list[Any]) -> Any:
        return z3.Or(*self.old_faults, z3.And(z3.Not(faults), *kept))

    def _symbolic(self, it: Expression) -> Symbolic:
        if it.opcode == "input":
            name = str(it.detail)
            return Symbolic(of_bits(z3.BitVec(name, self.claim.inputs[it])), z3.Bool(f"{name} is poison"))
        if it.opcode in ("Constant", "poison"):
            value = 0 if it.opcode == "poison" else it.detail
            return Symbolic(term(value) if it.bits else value, z3.BoolVal(it.opcode == "poison"))
        operands = [self.known[each] for each in it.operands]
        if it.opcode not in CHOOSERS:
            return self._computed(it, [each.value for each in operands], [each.poison for each in operands])
        choice = _choice(it)
        if it.opcode == "any_extend":
            low = self.bits(it.operands[0])
            high = z3.Extract(it.bits - 1, low.size(), choice)
            return Symbolic(of_bits(z3.Concat(high, low)), operands[0].poison)
        if it.opcode == "freeze":
            choice = z3.If(operands[0].poison, choice, self.bits(it.operands[0]))
        return Symbolic(of_bits(choice), z3.BoolVal(False))

    def _computed(self, it: Expression, values: list[Term], poisons: list[Any]) -> Symbolic:
        op, bits = OPCODES[it.opcode], it.operands[0].bits
        given = (bits, it.bits, *values) if op.is_cast else (bits, *values)
        definition = op.overflow if it.index else op.compute
        assert definition
        for happens in op.undefined.values():  # as in `Expression.faults`
            worst = (z3.If(*each) for each in zip(poisons, (1 << bits - 1, 0), map(self.bits, it.operands)))
            (self.new_faults if it.is_new else self.old_faults).append(
                happens(bits, *map(of_bits, worst)).is_true()
            )
        if it.opcode == "select":  # only the arm that is chosen passes its poison on
            poisons = [poisons[0], z3.If(values[0].is_true(), *poisons[1:])]
        promises = filter(None, [op.poison, *(op.flags[flag] for flag in sorted(it.flags))])
        poison = z3.Or(*poisons, *(each(*given).is_true() for each in promises))
        return Symbolic(of_bits(definition(*given).bits(it.bits)), poison)

    def _whatever_is_chosen(self, broken: Any) -> Any:
        """The old code may choose its undefined bits to suit the new. A node that stays keeps its choice."""
        stays = {each.detail for each in _choosers(*(new for _, new in self.claim.pairs))}
        # Two guesses spare z3 a long search: zeros, and for `x ^ undef` or `x - undef` its own inverse.
        zeros, inverses = [], []
        for old, new in self.claim.pairs:
            for choice in (_choice(each) for each in _choosers(old) if each.detail not in stays):
                zeros.append((choice, z3.BitVecVal(0, choice.size())))
                guess = z3.substitute(self.bits(old), (choice, self.known[new].value.bits(choice.size())))
                inverses.append((choice, of_bits(guess).bits(choice.size())))
        if not zeros:
            return broken
        always = z3.ForAll([choice for choice, _ in zeros], broken)
        return z3.And(always, z3.substitute(broken, *zeros), z3.substitute(broken, *inverses))

    def solve(self, work: int, given: Values | None = None) -> tuple[Any, Any]:
        """Whether there are inputs that break the claim, and z3's model of them if so."""
        solver = _solver(work, self.broken, *(self._holds(each, x) for each, x in (given or {}).items()))
        answer = solver.check()
        return str(answer), solver.model().translate(z3.main_ctx()) if answer == z3.sat else None

    def _holds(self, expression: Expression, value: int | None) -> Any:
        poison = self.known[expression].poison
        return poison if value is None else z3.And(z3.Not(poison), self.bits(expression) == value)

    def read(self, model: Any, expression: Expression) -> int | None:
        if z3.is_true(model.eval(self.known[expression].poison, model_completion=True)):
            return None
        return int(model.eval(self.bits(expression), model_completion=True).as_long())

    def faults_in(self, model: Any) -> bool:
        return bool(z3.is_true(model.eval(z3.Or(self.new_faults), model_completion=True)))

    def is_certain(self, model: Any, work: int) -> bool:
        """Whether no choice at all lets the old code do what the new does in this model."""
        same = [self._holds(each, self.read(model, each)) for each in self.claim.inputs]
        results = ((old, self.read(model, new)) for old, new in self.claim.pairs)
        kept = [self._allows(old, got or 0, got is None) for old, got in results]
        return bool(_solver(work, *same, self._is_right(self.faults_in(model), kept)).check() == z3.unsat)


def _choosers(*starts: Expression) -> list[Expression]:
    return [each for each in closure(starts, lambda user: user.operands) if each.opcode in CHOOSERS]


def _choice(chooser: Expression) -> Any:
    return z3.BitVec(f"choice {chooser.detail}", chooser.bits)


def _solver(work: int, *facts: Any) -> Any:
    """z3 counts its own work, so a busy machine gives the same answers. The clock is only a backstop.

    Its other engine, `smt.bv.solver=2`, is better at products, but can crash when the work runs out.
    """
    formula = z3.And(*facts)
    if work > LONG:  # it starts afresh, which takes a moment, or else earlier proofs would sway its course
        formula = formula.translate(z3.Context())
    solver = z3.SimpleSolver(formula.ctx)
    solver.set(rlimit=work, timeout=2000 + work // 200, ctrl_c=False)
    solver.add(formula)
    return solver
