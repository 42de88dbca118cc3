"""Finds the step at which a counterexample begins to fail, by bisection."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from dagkit.check.stages import evaluator_at, interpreter_at
from dagkit.ir.values import Module
from dagkit.run.executor import Executor
from dagkit.steps import Step

if TYPE_CHECKING:
    from dagkit.compiler import Compilation

Fails = Callable[[Executor], bool]


class Blame(NamedTuple):
    step: int | None
    rule: str
    words: str


def among_ir_steps(after: Module, steps: Sequence[Step], fails: Fails) -> Blame:
    def is_wrong(index: int) -> bool:
        interpreter = interpreter_at(after, steps, index)
        return interpreter is not None and fails(interpreter)

    candidates = [index for index, step in enumerate(steps) if step.phase == "ir" and step.texts]
    return _first(steps, candidates, is_wrong) or Blame(None, "", "after the IR passes")


def among_dag_steps(compilation: Compilation, function: str, seed: int, fails: Fails) -> Blame:
    """A DAG that is half built cannot run, so building counts as one step."""

    def is_wrong(index: int) -> bool:
        return fails(evaluator_at(compilation, index, seed))

    steps = compilation.steps
    changes = [index for index, step in enumerate(steps) if step.root is not None]
    if is_wrong(-1):
        built = max(i for i in changes if (steps[i].function, steps[i].phase) == (function, "build"))
        return Blame(built, steps[built].rule, "as soon as its DAGs are built")
    candidates = [index for index in changes if steps[index].phase != "build"]
    return _first(steps, candidates, is_wrong) or Blame(None, "", "in the selected DAG")


def after_selection(lanes: int) -> Blame:
    right = "each lane alone is right in the IR and the DAG" if lanes > 1 else "the selected DAG is right"
    return Blame(None, "", f"in the assembly, though {right}")


def _first(steps: Sequence[Step], candidates: list[int], is_wrong: Callable[[int], bool]) -> Blame | None:
    position = bisect_left(candidates, True, key=is_wrong)
    if position == len(candidates):
        return None
    index, step = candidates[position], steps[candidates[position]]
    return Blame(index, step.rule, f"after step {index}, {step.rule} ({step.phase}): {step.reason}")
