"""The executor for each stage of a compilation, and for the code as it was at each step."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from dagkit.errors import Error, Source
from dagkit.ir.parser import parse
from dagkit.ir.printer import print_module
from dagkit.ir.values import Module
from dagkit.run.evaluator import DagEvaluator, dags_at
from dagkit.run.executor import Assembly, Executor
from dagkit.run.interpreter import Interpreter
from dagkit.run.invoke import Runnable
from dagkit.steps import Step, listing_at

if TYPE_CHECKING:
    from dagkit.compiler import Compilation

STAGES = ("ir", "dag", "asm")


def executor(compilation: Compilation, stage: str, seed: int = 0) -> Executor:
    """The IR after its passes, the selected DAGs, or the assembly."""
    if stage not in STAGES:
        raise Error(f"unknown stage {stage!r}. The stages are: {', '.join(STAGES)}")
    if stage == "ir":
        return Interpreter(compilation.module)
    if stage == "dag":
        return evaluator_at(compilation, len(compilation.steps), seed)
    return compilation.target.executor(assembly_of(compilation))


def runnable(compilation: Compilation, stage: str) -> Runnable:
    return Runnable(compilation.target, compilation.original, executor(compilation, stage))


def assembly_of(compilation: Compilation) -> Assembly:
    return Assembly(Source("<assembly>", compilation.asm), compilation.original, compilation.symbols)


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
