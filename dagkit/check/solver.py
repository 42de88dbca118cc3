"""A claim as a formula for z3. As in Alive2, the new value must *refine* the old one.

So where the old code has undefined behaviour, or gives poison, the new may do anything. Otherwise it must
give one of the values that the old code could have given, and neither poison nor undefined behaviour.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import z3

from dagkit.check.claim import CHOOSERS, Claim, Expression
from dagkit.check.terms import Term, of_bits, term
from dagkit.ops import OPCODES

Values = Mapping[Expression, int | None]  # None is poison
WORK_PER_SECOND = 50_000  # the clock is only a backstop, for a machine a hundred times slower than most


class Symbolic(NamedTuple):
    value: Any  # a Term, or a condition code or a type
    poison: Any


class Formula:
    """`broken` holds for inputs on which the claim is false."""

    def __init__(self, claim: Claim) -> None:
        self.claim, self.inputs = claim, claim.inputs
        self.known: dict[Expression, Symbolic] = {}
        self.choices: dict[bool, dict[Any, Any]] = {False: {}, True: {}}  # the old code's, and the new
        self.faults: dict[bool, list[Any]] = {False: [], True: []}
        for each in claim.expressions.values():
            self.known[each] = self._symbolic(each)
        differences = [self._differs(old, new) for old, new in claim.pairs]
        self.is_defined = z3.Not(z3.Or(self.faults[False]))
        broken = z3.And(self.is_defined, z3.Or(*self.faults[True], *differences))
        self.broken = self._whatever_is_chosen(broken)

    def bits(self, expression: Expression) -> Any:
        return self.known[expression].value.bits(expression.bits)

    def _differs(self, old: Expression, new: Expression) -> Any:
        is_wrong = z3.Or(self.known[new].poison, self.bits(old) != self.bits(new))
        return z3.And(z3.Not(self.known[old].poison), is_wrong)

    def _symbolic(self, it: Expression) -> Symbolic:
        if it.opcode == "input":
            name = str(it.detail)
            return Symbolic(of_bits(z3.BitVec(name, self.inputs[it])), z3.Bool(f"{name} is poison"))
        if it.opcode in ("Constant", "poison"):
            value = 0 if it.opcode == "poison" else it.detail
            return Symbolic(term(value) if it.bits else value, z3.BoolVal(it.opcode == "poison"))
        operands = [self.known[each] for each in it.operands]
        if it.opcode not in CHOOSERS:
            return self._computed(it, [each.value for each in operands], [each.poison for each in operands])
        choice = self.choices[it.is_new][it.detail] = z3.BitVec(f"choice {it.detail}", it.bits)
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
        if op.undefined:  # dividing by poison is undefined too, and a poisoned dividend may be any number
            happens = [each(*given).is_true() for each in op.undefined.values()]
            overflows = [
                each(bits, term(1 << bits - 1), values[1]).is_true() for each in op.undefined.values()
            ]
            self.faults[it.is_new] += [*happens, poisons[1], z3.And(poisons[0], z3.Or(overflows))]
        if it.opcode == "select":  # only the arm that is chosen passes its poison on
            poisons = [poisons[0], z3.If(values[0].is_true(), *poisons[1:])]
        promises = filter(None, [op.poison, *(op.flags[flag] for flag in sorted(it.flags))])
        poison = z3.Or(*poisons, *(each(*given).is_true() for each in promises))
        return Symbolic(of_bits(definition(*given).bits(it.bits)), poison)

    def _whatever_is_chosen(self, broken: Any) -> Any:
        """The old code may choose its undefined bits to suit the new. A node that stays keeps its choice."""
        in_new = {
            each.detail for each in _below(new for _, new in self.claim.pairs) if each.opcode in CHOOSERS
        }
        in_old = {
            each.detail for each in _below(old for old, _ in self.claim.pairs) if each.opcode in CHOOSERS
        }
        free = [choice for key, choice in self.choices[False].items() if key in in_old - in_new]
        if not free:
            return broken
        # Two guesses spare z3 a long search: zeros, and for `x ^ undef` or `x - undef` its own inverse.
        old, new = map(self.bits, self.claim.pairs[0])
        zeros = [(each, z3.BitVecVal(0, each.size())) for each in free]
        inverses = [(each, z3.substitute(old, (each, new))) for each in free if each.size() == old.size()]
        return z3.And(
            z3.ForAll(free, broken), z3.substitute(broken, *zeros), z3.substitute(broken, *inverses)
        )

    def solve(self, work: int, given: Values | None = None, as_integers: bool = False) -> tuple[Any, Any]:
        """Whether there are inputs that break the claim, and z3's model of them if so."""
        facts = [self._holds(each, value) for each, value in (given or {}).items()]
        solver = _solver(work, self.broken, *facts)
        if as_integers:  # this is far better at multiplying and dividing by constants, and worse at the rest
            solver.set("smt.bv.solver", 2)
        answer = solver.check()
        return str(answer), solver.model() if answer == z3.sat else None

    def _holds(self, expression: Expression, value: int | None) -> Any:
        poison = self.known[expression].poison
        return poison if value is None else z3.And(z3.Not(poison), self.bits(expression) == value)

    def read(self, model: Any, expression: Expression) -> int | None:
        if z3.is_true(model.eval(self.known[expression].poison, model_completion=True)):
            return None
        return int(model.eval(self.bits(expression), model_completion=True).as_long())

    def faults_in(self, model: Any) -> bool:
        return bool(z3.is_true(model.eval(z3.Or(self.faults[True]), model_completion=True)))

    def is_certain(self, model: Any, work: int) -> bool:
        """Whether no choice at all lets the old code do what the new does in this model."""
        same = [self._holds(each, self.read(model, each)) for each in self.inputs]
        faults = self.faults_in(model)
        matches = [
            z3.Or(self.known[old].poison, not faults and self._holds(old, self.read(model, new)))
            for old, new in self.claim.pairs
        ]
        excused = z3.Or(z3.Not(self.is_defined), z3.And(not faults, *matches))
        return bool(_solver(work, *same, excused).check() == z3.unsat)


def _below(starts: Any) -> list[Expression]:
    found = list(starts)
    for each in found:
        found += [operand for operand in each.operands if operand not in found]
    return found


def _solver(work: int, *facts: Any) -> Any:
    """z3 counts its own work, so a proof stops at the same point however busy the machine is."""
    solver = z3.SimpleSolver()
    solver.set(rlimit=work, timeout=max(1000 * work // WORK_PER_SECOND, 2000), ctrl_c=False)
    solver.add(*facts)
    return solver
