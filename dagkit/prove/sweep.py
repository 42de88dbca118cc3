"""`dagkit.prove`: a rule's steps on a template and its look-alikes, for each type and many constants."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from dagkit.compiler import Compilation
from dagkit.dag.rule import Rule
from dagkit.errors import Unsupported
from dagkit.prove.deadline import until
from dagkit.prove.proof import STALLED, WORK, Proof
from dagkit.prove.slips import slips
from dagkit.prove.steps import prove_steps
from dagkit.prove.templates import Case, look_alikes

TIMEOUT = 60  # seconds for a whole sweep. With more, the solver also works longer on each step
PATIENCE = 3  # after so many stalls at one width, the solver gives up sooner


class Trial(NamedTuple):
    """What became of the rules in one case."""

    proofs: list[tuple[str, Proof]] = []  # for each step, with the name of its rule
    hints: Sequence[str] = ()  # why they did not fire
    refusal: str = ""  # why the case could not be compiled


# Tries the rules on one case after another. It is told how hard the solver may work on each.
Trials = Callable[[Iterable[Case], Callable[[Case], int]], Iterator[tuple[Case, Trial]]]


def python_trials(rules: Sequence[Rule], compile: Callable[[str], Compilation]) -> Trials:
    names = {rule.function: rule.name for rule in rules}
    found_slips: list[str] | None = None  # they are the same in every case

    def trial(case: Case, work: int) -> Trial:
        nonlocal found_slips
        try:
            result = compile(case.function)
        except Unsupported as refusal:
            return Trial(refusal=refusal.cause)
        except Exception as error:
            error.add_note(f"This happened with {case}.")
            raise
        fired = [index for index, step in enumerate(result.steps) if step.code in names]
        if fired:
            return Trial(
                [(result.steps[index].rule, proof) for index, proof in prove_steps(result, fired, work)]
            )
        declined = [missed.reason for missed in result.missed if missed.rule in names.values()]
        if found_slips is None:
            found_slips = [slip for rule in rules for slip in slips(rule, result.target)]
        return Trial(hints=[*found_slips, *declined])

    return lambda cases, work: ((case, trial(case, work(case))) for case in cases)


class Sweep:
    def __init__(self, trials: Trials, timeout: float) -> None:
        self.trials, self.timeout, self.deadline = trials, timeout, time.monotonic() + timeout
        self.outcomes: dict[str, list[Proof]] = {}  # by heading: the worst proof of each case that fired
        self.fired: list[Case] = []
        self.doubt, self.hint = "", ""

    def run(self, cases: Sequence[Case], progress: Callable[[Sequence[Case]], Iterable[Case]]) -> Proof:
        """Stop at the first refutation. Otherwise say how far the proofs reach, for each type."""
        with until(self.deadline):
            refuted = self._first_refuted(progress(cases))
            if refuted is None:
                refuted = self._first_refuted([other for case in self.fired for other in look_alikes(case)])
        if refuted is not None:
            return refuted
        covered = tuple(
            f"{heading}: fired on {len(proofs)}, proved on {sum(map(bool, proofs))}"
            for heading, proofs in self.outcomes.items()
        )
        if self.doubt:
            return Proof("unknown", self.doubt, covered=covered)
        if self.fired:
            return Proof("proved", "every step is right for all inputs, in these cases", covered=covered)
        return Proof("never fired", self.hint or "it changed no node of the template", covered=covered)

    def _work(self, case: Case) -> int:
        work = int(WORK * min(max(self.timeout / TIMEOUT, 1), 100))
        stalls = sum(proof.reason == STALLED for proof in self.outcomes.get(case.heading, ()))
        return work if stalls < PATIENCE else work // 10

    def _first_refuted(self, cases: Iterable[Case]) -> Proof | None:
        for case, trial in self.trials(cases, self._work):
            if time.monotonic() > self.deadline:
                self.doubt = f"the {self.timeout} seconds ran out at {case}"
                self.outcomes.pop(case.heading, None)
                break
            so_far = self.outcomes.setdefault(case.heading, [])
            for rule, proof in trial.proofs:
                if proof.status == "refuted":
                    return proof._replace(reason=f"{rule} is wrong with {case}")
            if trial.proofs:
                so_far.append(min((proof for _, proof in trial.proofs), key=bool))
                self.fired.append(case)
            if trial.refusal:
                self.doubt = self.doubt or f"with {case}, the target refuses it: {trial.refusal}"
            elif trial.proofs and not so_far[-1]:
                self.doubt = self.doubt or f"with {case}, {so_far[-1].reason}"
            self.hint = self.hint or next(iter(trial.hints), "")
        return None
