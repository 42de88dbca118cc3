"""The search for inputs that break a claim, whatever the old DAG chooses.

z3 finds inputs that break it for the choices tried so far. If other choices mend those inputs, they are
tried too, and the search goes on. Doubts are then ruled out in the same way.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import z3

from dagkit.prove.claim import Claim
from dagkit.prove.logic import Condition, as_z3, constant, negation, substituted
from dagkit.prove.solver import Answer, solve
from dagkit.prove.witness import Guess, guesses
from dagkit.steps import Ref

ROUNDS = 8  # of trying further choices, before the solver is given a quantifier
DOUBTS = 16  # how many are ruled out one by one
REPEATS = 3  # a doubt that comes up more often probably excuses every input


class Search:
    def __init__(self, claim: Claim, replaced: Mapping[Ref, Ref]) -> None:
        self.claim, self.broken, self.variables = claim, as_z3(claim.broken), claim.variables
        doubtful = [*self.variables.doubts.values(), *self.variables.alternatives.values()]
        self._no_doubts = [(variable, _nothing(variable)) for variable in doubtful]
        self._guesses = map(self._free_of_doubts, guesses(claim, replaced))
        self.first_guess = next(self._guesses)
        guessed = dict(zip(claim.old_choices, self.first_guess))
        pinned = [pair for name, pair in guessed.items() if name in claim.pinned]
        self._free = [variable for name, (variable, _) in guessed.items() if name not in claim.pinned]
        self._plain = substituted(self.broken, [*self._no_doubts, *pinned])
        self.instances = [substituted(self._plain, self.first_guess)]  # each must hold of a counterexample

    def _free_of_doubts(self, guess: Guess) -> Guess:
        """A guess is made of the new DAG's terms. A model would settle their doubts as it liked."""
        return [(choice, substituted(value, self._no_doubts)) for choice, value in guess]

    def without_doubts(self, work: int, given: Sequence[Condition] = ()) -> Answer:
        """Inputs that break the claim if there is nothing to any doubt."""
        for round in range(ROUNDS + 1):
            quantified = [z3.ForAll(self._free, self._plain)] if round == ROUNDS else []
            answer = solve([*self.instances, *quantified, *given], work)
            if answer.status != "sat" or not self._free:
                return answer
            way_out = self._way_out(self._plain, answer.model, work)
            if way_out.status != "sat":
                return answer if way_out.status == "unsat" else way_out
            guess = next(self._guesses, None) or _values(way_out.model, self._free)
            self.instances.append(substituted(self._plain, guess))
        return Answer("unknown")

    def beyond_doubt(self, model: Any, work: int, given: Sequence[Condition] = ()) -> tuple[Any, str]:
        """From inputs that break the claim, to some that no doubt excuses. Or else the doubt that stays."""
        reason = "it depends on how undefined bits are filled"
        met = Counter[str]()
        for _ in range(DOUBTS):
            way_out = self._way_out(self.broken, model, work)
            if way_out.status != "sat":
                return (model if way_out.status == "unsat" else None), reason
            found, excusing = self._one_doubt(model, work)
            reason = found or reason
            met[reason] += 1
            if met[reason] > REPEATS:
                break
            choices = [choice.variable for choice in self.claim.old_choices.values()]
            unknowns = [*choices, *self.variables.doubts.values(), *self.variables.alternatives.values()]
            values = _values(excusing or way_out.model, unknowns)
            self.instances.append(substituted(self.broken, values))
            if (model := self.without_doubts(work, given).model) is None:
                break
        return None, reason

    def _one_doubt(self, model: Any, work: int) -> tuple[str, Any]:
        """A doubt that excuses these inputs on its own, and how it does."""
        switches = self.variables.doubts
        ground = _with_inputs(self.broken, model, self.claim)
        without_any = solve([z3.Not(ground), *map(z3.Not, switches.values())], work)
        if without_any.model is not None:  # a pinned choice does it
            return "", without_any.model
        for reason, switch in switches.items():
            only_this = [other == other.eq(switch) for other in switches.values()]
            if (answer := solve([z3.Not(ground), *only_this], work)).model is not None:
                return reason, answer.model
        for reason, switch in switches.items():  # it takes several, so name one that it cannot do without
            if solve([z3.Not(ground), z3.Not(switch)], work).status == "unsat":
                return reason, None
        return next(iter(switches), ""), None

    def _way_out(self, broken: Any, model: Any, work: int) -> Answer:
        """Choices, and doubts if there are any, with which the model's inputs break nothing."""
        return solve([negation(_with_inputs(broken, model, self.claim))], work)

    def is_certain(self, model: Any, work: int) -> bool:
        return self._way_out(self.broken, model, work).status == "unsat"


def _nothing(variable: Any) -> Any:
    return False if z3.is_bool(variable) else constant(0, variable.size())


def _values(model: Any, variables: Iterable[Any]) -> Guess:
    return [(variable, model.eval(variable, model_completion=True)) for variable in variables]


def _with_inputs(formula: Any, model: Any, claim: Claim) -> Any:
    """The formula with the model's inputs, and with its choices for all but the old DAG."""
    variables = claim.variables
    choices = claim.old.notes.choices | claim.new.notes.choices
    settled = [variables.choices[name].variable for name in choices - claim.old_choices.keys()]
    for variable in (*variables.inputs.values(), *settled):
        if isinstance(variable, z3.FuncDeclRef):
            sorts = map(variable.domain, range(variable.arity()))
            variable = variable(*(as_z3(_nothing(z3.FreshConst(sort))) for sort in sorts))
        model.eval(variable, model_completion=True)  # which adds it to the model
    return model.eval(formula)
