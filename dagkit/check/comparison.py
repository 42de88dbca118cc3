"""The test: does the program still do what its source says, and if not, since which step?"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, cycle, islice
from typing import Any

from dagkit.check import stages
from dagkit.check.arguments import as_rows, whole_number
from dagkit.check.inputs import STYLES, InputMaker, given_outcomes, seeded_outcomes
from dagkit.check.own_steps import OwnSteps
from dagkit.check.reference import Difference, Outcome, Reference
from dagkit.check.replay import as_case
from dagkit.check.shrink import counterexample, shrink
from dagkit.check.steering import steered_outcomes
from dagkit.check.variants import varied_outcomes
from dagkit.check.verdict import RuleReport, Verdict
from dagkit.dag.semantics import MemoryModel
from dagkit.errors import Error, Unsupported
from dagkit.ir.values import Module
from dagkit.prove.proof import Refutation
from dagkit.run.arguments import Case, parameters
from dagkit.run.calls import definition
from dagkit.run.evaluator import ORDERS, DagEvaluator
from dagkit.run.executor import STEP_LIMIT, Endless, Executor, Fault, Unavailable
from dagkit.run.interpreter import Interpreter, initial_memory
from dagkit.run.launch import Barrier, refuse_barriers
from dagkit.run.sequential import SequentialExecutor
from dagkit.steps import Step

COUNT = 32
STEPS_PER_INPUT = 1000  # the interpreter's, on average. This bounds the work of a check
# An executor's steps for each of the interpreter's: at first, and before we say that it never ends.
HASTY, PATIENT = 40, 1000
NEVER_ENDS = "it never ends"
_SKIPPED = {
    "ir": "the IR after the passes was not run",
    "dag": "the DAG was not run",
    "asm": "the check stopped at the selected DAG",
}


@dataclass
class Differs(Exception):
    """Ends a comparison at the first counterexample."""

    verdict: Verdict


@dataclass
class Comparison:
    """Runs each stage's executor on the inputs for which the interpreter of `before` has an answer."""

    before: Module
    after: Module
    model: MemoryModel
    function: str | None
    steps: Sequence[Step] = ()
    inputs: Sequence[Any] | None = None  # one row of arguments, as `run` takes them, for each call or lane
    count: int = COUNT
    seed: int = 0

    def __post_init__(self) -> None:
        self.inputs = as_rows(self.inputs)
        self.count, self.seed = whole_number("count", self.count), whole_number("seed", self.seed)
        if self.count < 1:
            raise Error(f"count is how many inputs to try, so it must be at least 1, not {self.count}")
        self.functions = self.before.definitions
        if self.function is not None:
            self.functions = [definition(self.before, str(self.function))]
        if self.inputs is not None and len(self.functions) > 1:
            raise Error("say which function these inputs are for")
        share = min(1, 4 / max(len(self.functions), 1))  # a whole file gets the budget of four functions
        self.budget = int(STEPS_PER_INPUT * self.count * share)
        self.count = max(int(self.count * share), min(self.count, 8))
        self.interpreter = Interpreter(self.before)
        self.executors: list[tuple[str, Executor]] = []  # each with its stage
        self.own: OwnSteps | None = None
        self.makers: dict[str, InputMaker] = {}  # by function
        self.outcomes: dict[str, list[Outcome]] = defaultdict(list)  # on which all executors agree
        self.compared, self.patience, self.orders = 0, HASTY, cycle(ORDERS)
        self.notes: list[str] = [] if self.functions else ["no function is defined"]
        self.unchecked: list[str] = []

    def judge(self, stage: str, executor: Executor) -> Verdict:
        self.executors.append((stage, executor))
        try:
            self.try_inputs()
            self.try_variants(thorough=False)
        except Differs as differs:
            return differs.verdict
        return self.verdict()

    def verdict(self, reports: tuple[RuleReport, ...] = (), assumptions: Sequence[str] = ()) -> Verdict:
        doubted = (each.name for each in reports if each.status == "not checked")
        unchecked = (*self.unchecked, *(f"{name} was neither proved nor tested" for name in doubted))
        return Verdict(self.compared, notes=(*self.notes, *assumptions), unchecked=unchecked, rules=reports)

    def skip(self, stage: str, error: Error) -> None:
        """It is no fault of the code if this machine cannot run it. It is if no simulator can read it."""
        self.executors = [each for each in self.executors if each[0] != stage]
        if stage == "asm" and not isinstance(error, Unavailable):
            self.unchecked.append(f"the assembly cannot be run: {error.cause}")
        else:
            self.notes.append(f"{_SKIPPED[stage]}: {error.cause}")

    def try_inputs(self) -> None:
        for function in self.functions:
            reference, compared_before = Reference(self.interpreter, function), self.compared
            try:
                for outcome in self._outcomes(reference):
                    self._compare(outcome)
                    self.compared += len(outcome.results) if self.executors else 0
                reason = reference.last_fault.cause if reference.last_fault else "there were none"
            except Barrier as barrier:
                self.unchecked.append(f"@{function.name} uses {barrier.name}, a barrier, which cannot be run")
                continue
            except Unsupported as error:
                reason = error.cause
            if self.compared == compared_before:
                self.notes.append(f"@{function.name} had no usable input: {reason}")

    def _outcomes(self, reference: Reference) -> Iterator[Outcome]:
        function = reference.function
        refuse_barriers(self.before, function)
        refuse_barriers(self.after, definition(self.after, function.name))
        blank = initial_memory(self.before, self.model)
        blank.answers_calls = True
        maker = self.makers[function.name] = InputMaker(self.before, function, blank, self.seed)
        if self.inputs is None:
            return seeded_outcomes(reference, maker, self.count, self.budget)
        return given_outcomes(reference, self.inputs, blank)

    def try_variants(self, thorough: bool) -> None:
        """Steer all the inputs and then vary them all, or else only vary the first that touches memory."""
        budget = 3 * self.budget if thorough else self.budget
        for name, maker in self.makers.items() if self.inputs is None else ():
            function, kept = self.before.functions[name], self.outcomes[name]
            for vary in (steered_outcomes, varied_outcomes) if thorough else (varied_outcomes,):
                originals = kept[:] if thorough else [each for each in kept if each.instructions][:1]
                reference = Reference(self.interpreter, function)
                with suppress(Unsupported):
                    for outcome in vary(reference, maker, originals, budget):
                        self._compare(outcome)

    def replay(self, function: str, example: Refutation) -> None:
        """Run inputs that the prover has found."""
        if maker := self.makers.get(function):
            reference = Reference(self.interpreter, self.before.functions[function])
            for style in STYLES:
                with suppress(Unsupported):
                    if outcome := reference.outcome(as_case(example, maker, style), self.budget):
                        self._compare(outcome, ORDERS)

    def notices(self, evaluator: DagEvaluator) -> bool:
        """Whether any input that was compared runs differently on this evaluator."""
        with suppress(Unsupported):
            for outcome in chain(*self.outcomes.values()):
                evaluator.seed += 1
                if self._differs(evaluator, outcome, ORDERS[:1]):
                    return True
        return False

    def _compare(self, outcome: Outcome, orders: Sequence[str] = ()) -> None:
        name = outcome.reference.function.name
        if self.makers[name].hints.opcodes.isdisjoint({"store", "call"}):
            orders = ORDERS[:1]
        elif not orders:
            orders = ORDERS if self.inputs else list(islice(self.orders, 2))
        for stage, executor in self.executors:
            try:
                if difference := self._differs(executor, outcome, orders):
                    self._confirm(self._shrink(executor, outcome, difference))
            except Error as error:
                self.skip(stage, error)
        if (self.own and self.own.rests_on_tests) or (outcome.instructions and not self.outcomes[name]):
            self.outcomes[name].append(outcome)  # no more than are needed, since they are large

    def _differs(
        self, executor: Executor, expected: Outcome, orders: Sequence[str] = ORDERS
    ) -> Difference | None:
        reference, limit = expected.reference, min(self.patience * (expected.steps + 30), 2 * STEP_LIMIT)
        for order in orders if isinstance(executor, DagEvaluator) else orders[:1]:
            if isinstance(executor, DagEvaluator):
                executor.order = order
            memory = expected.start()
            try:
                results = executor.run(reference.function.name, expected.case.lanes, memory, limit)
            except Fault as fault:
                got = NEVER_ENDS if isinstance(fault, Endless) else fault.cause
                return Difference("how the run ends", "it returns", got, fault.lane)
            if isinstance(executor, SequentialExecutor):  # one instruction can have become a long loop
                reference.work += executor.steps * len(results) // 8
            if found := reference.difference(expected, results, memory, executor.sees_volatile):
                return found
            wanted, made = expected.memory.volatile_on_stack, memory.volatile_on_stack
            if isinstance(executor, DagEvaluator) and made != wanted:  # PTX cannot say `volatile` there
                return Difference("the volatile accesses to the stack", f"{wanted} bytes", f"{made} bytes")
        return None

    def _shrink(self, executor: Executor, outcome: Outcome, difference: Difference) -> Outcome:
        def still_fails(case: Case) -> Outcome | None:
            smaller = outcome.reference.outcome(case, 2 * outcome.steps + 100)
            return smaller if smaller and self._differs(executor, smaller) else None

        affordable = 10 + 20 * STEPS_PER_INPUT * len(outcome.results) // outcome.steps
        attempts = min(affordable, 12 if difference.got == NEVER_ENDS else 200)
        return shrink(outcome, parameters(outcome.reference.function, outcome.memory), still_fails, attempts)

    def _confirm(self, outcome: Outcome) -> None:
        """Run every stage again without haste, and blame a step of the first that differs."""
        self.patience = PATIENT
        for stage, executor in self.executors:
            if difference := self._differs(executor, outcome):
                if isinstance(executor, DagEvaluator) and self._is_poison(executor, outcome):
                    difference = difference._replace(got="poison, since a node's flag is broken")
                example = counterexample(outcome, difference)
                raise Differs(Verdict(self.compared + 1, example, stage, *self._blame(stage, outcome)))

    def _is_poison(self, evaluator: DagEvaluator, outcome: Outcome) -> bool:
        """Whether the wrong value is the garbage that stands for poison: it changes with the seed."""
        differences = set()
        for seed in range(8) if evaluator.made_poison else ():
            evaluator.seed = seed
            differences.add(self._differs(evaluator, outcome))
        return len(differences) > 1

    def _blame(self, stage: str, outcome: Outcome) -> stages.Blame:
        def fails(executor: Executor) -> bool:
            return self._differs(executor, outcome) is not None

        if stage == "ir":
            return stages.blame_ir_step(self.after, self.steps, fails)
        if stage == "dag" and self.own:
            name, suspects = outcome.reference.function.name, self.own.rewrites
            return stages.blame_dag_step(self.own.compilation, name, self.seed, suspects, fails)
        return stages.blame_assembly(len(outcome.results), self.own.patterns_used() if self.own else [])
