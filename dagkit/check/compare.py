"""`check`: proofs of the caller's own steps, and tests of every stage, joined into one verdict."""

from typing import Any

from dagkit.check import stages
from dagkit.check.comparison import Comparison, Differs
from dagkit.check.own_steps import OwnSteps
from dagkit.check.subclass import refute_on_nodes_never_met
from dagkit.check.verdict import Verdict
from dagkit.compiler import Compilation
from dagkit.dag.semantics import MemoryModel
from dagkit.errors import Error
from dagkit.ir.values import Module
from dagkit.run.interpreter import Interpreter
from dagkit.run.launch import reachable


def check(compilation: Compilation, function: str | None = None, **keywords: Any) -> Verdict:
    """Prove the caller's own steps. Then compare one function, or all, with the IR after the passes, the DAGs
    and the assembly, and test harder if a step is still in doubt."""
    module, model, steps = compilation.original, compilation.target.memory_model, compilation.steps
    comparison = Comparison(module, compilation.module, model, function, steps, **keywords)
    names = {callee.name for checked in comparison.functions for callee in reachable(module, checked)}
    own = comparison.own = OwnSteps(compilation, names)
    own.prove()
    comparison.interpreter.allows_inexact = own.may_be_inexact
    _add_executors(comparison, own)
    try:
        comparison.try_inputs()
        for index, example in own.examples():
            comparison.replay(steps[index].function, example)
        comparison.try_variants(thorough=own.rests_on_tests)
    except Differs as differs:
        return own.blamed(differs.verdict)
    if own.refuted:
        return own.by_proof_alone(comparison.compared)
    if (wrong := refute_on_nodes_never_met(compilation, names, comparison.compared)) is not None:
        return wrong
    ran_assembly = any(stage == "asm" for stage, _ in comparison.executors)
    return comparison.verdict(tuple(own.reports(comparison.notices, ran_assembly)), own.assumptions())


def _add_executors(comparison: Comparison, own: OwnSteps) -> None:
    compilation = own.compilation
    if any(step.phase == "ir" for step in compilation.steps):
        comparison.executors.append(("ir", Interpreter(compilation.module)))
    if own.rewrites:
        comparison.executors.append(("dag", own.evaluator(comparison.seed)))
    for stage in ("dag", "asm"):
        try:
            comparison.executors.append((stage, stages.executor_for(compilation, stage, comparison.seed)))
        except Error as error:
            comparison.skip(stage, error)


def compare_modules(
    before: Module, after: Module, model: MemoryModel, function: str | None = None, **keywords: Any
) -> Verdict:
    """Compare two modules. `steps`, if given, are those that led from one to the other."""
    return Comparison(before, after, model, function, **keywords).judge("ir", Interpreter(after))
