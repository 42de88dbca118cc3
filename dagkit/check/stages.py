"""The code at each stage and each step of a compilation, and the step at which it begins to fail."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from dagkit.compiler import Compilation
from dagkit.errors import Error, Source
from dagkit.ir.parser import parse
from dagkit.ir.printer import print_module
from dagkit.ir.values import Module
from dagkit.run.evaluator import DagEvaluator, dags_at
from dagkit.run.executor import Assembly, Executor
from dagkit.run.interpreter import Interpreter
from dagkit.run.invoke import Runnable
from dagkit.steps import Step, listing_at

STAGES = ("ir", "dag", "asm")


def executor_for(compilation: Compilation, stage: str, seed: int = 0) -> Executor:
    """The IR after its passes, the selected DAGs, or the assembly."""
    if stage not in STAGES:
        raise Error(f"unknown stage {stage!r}. The stages are: {', '.join(STAGES)}")
    if stage == "ir":
        return Interpreter(compilation.module)
    if stage == "dag":
        return evaluator_at(compilation, len(compilation.steps), seed)
    return compilation.target.executor(assembly_of(compilation))


def runnable(compilation: Compilation, stage: str) -> Runnable:
    return Runnable(compilation.target, compilation.original, executor_for(compilation, stage))


def assembly_of(compilation: Compilation) -> Assembly:
    calls = [call for lowering in compilation.functions.values() for call in lowering.calls]
    return Assembly(Source("<assembly>", compilation.asm), compilation.original, compilation.symbols, calls)


def evaluator_at(compilation: Compilation, step: int, seed: int = 0) -> DagEvaluator:
    return DagEvaluator(compilation.module, compilation.functions, dags_at(compilation.steps, step), seed)


def interpreter_at(after: Module, steps: Sequence[Step], step: int) -> Interpreter | None:
    """The module with one function as it was after an IR step. None if a pass had left it invalid."""
    parts = re.split(r"(?ms)(^define [^\n]*\n)(.*?)(^}$)", print_module(after))
    position = after.definitions.index(after.functions[steps[step].function])
    parts[4 * position + 2] = "\n".join(listing_at(steps, step).values()) + "\n"
    try:
        return Interpreter(parse(Source("<step>", "".join(parts)), after.layout))
    except Error:
        return None


Fails = Callable[[Executor], bool]


class Blame(NamedTuple):
    step: int | None
    rule: str
    words: str


def blame_ir_step(after: Module, steps: Sequence[Step], fails: Fails) -> Blame:
    def is_wrong(index: int) -> bool:
        interpreter = interpreter_at(after, steps, index)
        return interpreter is not None and fails(interpreter)

    candidates = [index for index, step in enumerate(steps) if step.phase == "ir" and step.texts]
    return _first(steps, candidates, is_wrong) or Blame(None, "", "after the IR passes")


def blame_dag_step(
    compilation: Compilation, function: str, seed: int, suspects: Iterable[int], fails: Fails
) -> Blame:
    """A later step may hide a fault again, so the search ends at the first suspect after which it shows."""

    def is_wrong(index: int) -> bool:
        return fails(evaluator_at(compilation, index, seed))

    steps = compilation.steps
    changes = [index for index, step in enumerate(steps) if step.root is not None]
    if is_wrong(-1):  # a DAG that is half built cannot run, so building counts as one step
        built = max(i for i in changes if (steps[i].function, steps[i].phase) == (function, "build"))
        return Blame(built, steps[built].rule, "as soon as its DAGs are built")
    last = next(filter(is_wrong, suspects), len(steps))
    candidates = [index for index in changes if steps[index].phase != "build" and index <= last]
    return _first(steps, candidates, is_wrong) or Blame(None, "", "in the selected DAG")


def blame_assembly(lanes: int, patterns: Sequence[str]) -> Blame:
    """`patterns` are the caller's own that were used."""
    right = "each lane alone is right in the IR and the DAG" if lanes > 1 else "the selected DAG is right"
    advice = f": look at the text of the pattern {' or '.join(patterns)}" if patterns else ""
    return Blame(None, patterns[0] if len(patterns) == 1 else "", f"in the assembly, though {right}{advice}")


def blame_step(steps: Sequence[Step], index: int) -> Blame:
    step = steps[index]
    return Blame(index, step.rule, f"after step {index}, {step.rule} ({step.phase}): {step.reason}")


def _first(steps: Sequence[Step], candidates: list[int], is_wrong: Callable[[int], bool]) -> Blame | None:
    position = bisect_left(candidates, True, key=is_wrong)
    return blame_step(steps, candidates[position]) if position < len(candidates) else None
