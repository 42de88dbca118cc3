"""The behaviour check: does the program still do what its source says, and if not, since which step?"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import cycle, islice
from numbers import Integral
from typing import TYPE_CHECKING, Any

from dagkit.check import stages
from dagkit.check.inputs import InputMaker, given_outcomes, seeded_outcomes
from dagkit.check.reference import Difference, Outcome, Reference
from dagkit.check.shrink import shrink
from dagkit.check.verdict import Verdict, counterexample
from dagkit.dag.target import MemoryModel
from dagkit.errors import Error, Unsupported
from dagkit.ir.values import Function, Module
from dagkit.run.arguments import Case, parameters
from dagkit.run.calls import definition
from dagkit.run.evaluator import ORDERS, DagEvaluator
from dagkit.run.executor import STEP_LIMIT, Endless, Executor, Fault, Unavailable
from dagkit.run.interpreter import Interpreter, initial_memory
from dagkit.run.launch import Barrier, refuse_barriers
from dagkit.run.sequential import SequentialExecutor
from dagkit.steps import Step

if TYPE_CHECKING:
    from dagkit.compiler import Compilation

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


def check(compilation: Compilation, function: str | None = None, **keywords: Any) -> Verdict:
    """Compare one function, or all, with the IR after the passes, the DAGs and the assembly."""
    model, steps = compilation.target.memory_model, compilation.steps
    comparison = Comparison(compilation.original, compilation.module, model, steps, compilation, **keywords)
    for stage in stages.STAGES:
        try:
            if stage != "ir" or any(step.phase == "ir" for step in steps):
                comparison.executors[stage] = stages.executor_for(compilation, stage, comparison.seed)
        except (Unavailable, Unsupported) as error:
            comparison.skip(stage, error)
    return comparison.verdict(function)


def compare_modules(
    before: Module, after: Module, model: MemoryModel, function: str | None = None, **keywords: Any
) -> Verdict:
    """Compare two modules. `steps`, if given, are those that led from one to the other."""
    comparison = Comparison(before, after, model, **keywords)
    comparison.executors["ir"] = Interpreter(after)
    return comparison.verdict(function)


def compare_executor(
    module: Module, model: MemoryModel, executor: Executor, function: str | None = None, **keywords: Any
) -> Verdict:
    """Compare a module with code that another compiler made of it."""
    comparison = Comparison(module, module, model, **keywords)
    comparison.executors["asm"] = executor
    return comparison.verdict(function)


def _whole_number(name: str, value: object) -> int:
    if not isinstance(value, Integral):
        raise Error(f"{name} must be a whole number, not {value!r}")
    return int(value)


def _rows(inputs: Any) -> list[Sequence[Any]] | None:
    """A row of one argument may be just that argument."""
    if inputs is None:
        return None
    inputs = inputs.tolist() if hasattr(inputs, "tolist") else inputs  # from NumPy
    if not isinstance(inputs, Iterable) or isinstance(inputs, str | bytes | Mapping):
        raise Error(
            f"inputs must be a list with a row of arguments for each call, such as [(1, 2)], not {inputs!r}. "
            "To choose how many inputs are made up, use count"
        )
    return [row if isinstance(row, list | tuple) else [row] for row in inputs]


@dataclass
class Comparison:
    """Runs each stage's executor on the inputs for which the interpreter of `before` has an answer."""

    before: Module
    after: Module
    model: MemoryModel
    steps: Sequence[Step] = ()
    compilation: Compilation | None = None
    inputs: Sequence[Any] | None = None  # one row of arguments, as `run` takes them, for each call or lane
    count: int = COUNT
    seed: int = 0
    reference: Reference = field(init=False)  # for the function whose turn it is

    def __post_init__(self) -> None:
        self.inputs = _rows(self.inputs)
        self.count, self.seed = _whole_number("count", self.count), _whole_number("seed", self.seed)
        if self.count < 1:
            raise Error(f"count is how many inputs to try, so it must be at least 1, not {self.count}")
        self.interpreter = Interpreter(self.before)
        self.executors: dict[str, Executor] = {}
        self.compared, self.patience, self.orders = 0, HASTY, cycle(ORDERS)
        self.notes: list[str] = []
        self.unchecked: list[str] = []

    def skip(self, stage: str, error: Error) -> None:
        self.executors.pop(stage, None)
        self.notes.append(f"{_SKIPPED[stage]}: {error.cause}")

    def verdict(self, name: str | None) -> Verdict:
        functions = [definition(self.before, name)] if name is not None else self.before.definitions
        if self.inputs is not None and len(functions) > 1:
            raise Error("say which function these inputs are for")
        share = min(1, 4 / max(len(functions), 1))  # a whole file gets the budget of four functions
        budget = int(STEPS_PER_INPUT * self.count * share)
        count = max(int(self.count * share), min(self.count, 8))
        for function in functions:
            compared_before = self.compared
            try:
                found = self._check(function, count, budget)
                if found is not None:
                    return found
                reason = self.reference.last_fault.cause if self.reference.last_fault else "there were none"
            except Barrier as barrier:
                self.unchecked.append(f"@{function.name} uses {barrier.name}, a barrier, which cannot be run")
                continue
            except Unsupported as error:
                reason = error.cause
            if self.compared == compared_before:
                self.notes.append(f"@{function.name} had no usable input: {reason}")
        notes = tuple(self.notes) if functions else ("no function is defined",)
        return Verdict(self.compared, notes=notes, unchecked=tuple(self.unchecked))

    def _check(self, function: Function, count: int, budget: int) -> Verdict | None:
        refuse_barriers(self.before, function)
        refuse_barriers(self.after, definition(self.after, function.name))
        self.reference = Reference(self.interpreter, function)
        blank = initial_memory(self.before, self.model)
        blank.answers_calls = True
        maker = InputMaker(self.before, function, blank, self.seed)
        order_matters = bool(maker.hints.opcodes & {"store", "call"})
        if self.inputs is None:
            outcomes = seeded_outcomes(self.reference, maker, count, budget)
        else:
            outcomes = given_outcomes(self.reference, self.inputs, blank)
        for outcome in outcomes:
            orders = (
                ORDERS[:1] if not order_matters else ORDERS if self.inputs else list(islice(self.orders, 2))
            )
            for stage, executor in list(self.executors.items()):
                try:
                    difference = self._differs(executor, outcome, orders)
                    found = self._confirm(self._shrink(executor, outcome, difference)) if difference else None
                    if found is not None:
                        return found
                except (Unavailable, Unsupported) as error:
                    self.skip(stage, error)
            self.compared += len(outcome.results) if self.executors else 0
        return None

    def _differs(
        self, executor: Executor, expected: Outcome, orders: Sequence[str] = ORDERS
    ) -> Difference | None:
        limit = min(self.patience * (expected.steps + 30), 2 * STEP_LIMIT)
        for order in orders if isinstance(executor, DagEvaluator) else orders[:1]:
            if isinstance(executor, DagEvaluator):
                executor.order = order
            memory = expected.case.memory.copy()
            try:
                results = executor.run(self.reference.function.name, expected.case.lanes, memory, limit)
            except Fault as fault:
                got = NEVER_ENDS if isinstance(fault, Endless) else fault.cause
                return Difference("how the run ends", "it returns", got, fault.lane)
            if isinstance(executor, SequentialExecutor):  # one instruction can have become a long loop
                self.reference.work += executor.steps * len(results) // 8
            if found := self.reference.difference(expected, results, memory, executor.sees_volatile):
                return found
        return None

    def _shrink(self, executor: Executor, outcome: Outcome, difference: Difference) -> Outcome:
        def still_fails(case: Case) -> Outcome | None:
            smaller = self.reference.outcome(case, 2 * outcome.steps + 100)
            return smaller if smaller and self._differs(executor, smaller) else None

        affordable = 10 + 20 * STEPS_PER_INPUT * len(outcome.results) // outcome.steps
        attempts = min(affordable, 12 if difference.got == NEVER_ENDS else 200)
        return shrink(outcome, parameters(self.reference.function, outcome.memory), still_fails, attempts)

    def _confirm(self, outcome: Outcome) -> Verdict | None:
        """Run every stage again without haste, and blame a step of the first that differs."""
        self.patience = PATIENT
        for stage, executor in self.executors.items():
            if difference := self._differs(executor, outcome):
                example = counterexample(self.reference.function, outcome, difference)
                return Verdict(self.compared + 1, example, stage, *self._blame(stage, outcome))
        return None

    def _blame(self, stage: str, outcome: Outcome) -> stages.Blame:
        def fails(executor: Executor) -> bool:
            return self._differs(executor, outcome) is not None

        if stage == "ir":
            return stages.blame_ir_step(self.after, self.steps, fails)
        if stage == "dag" and self.compilation:
            return stages.blame_dag_step(self.compilation, self.reference.function.name, self.seed, fails)
        return stages.blame_assembly(len(outcome.results))
