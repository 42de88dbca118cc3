"""dagkit's Python interface. Drawing and running are imported only when they are first used."""

from __future__ import annotations

import gc
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dagkit.api.arguments import (
    Input,
    as_additions,
    as_list,
    as_rules,
    as_seconds,
    as_source,
    as_template_types,
    choose,
    comma_list,
    make_target,
)
from dagkit.compiler import Compilation, Transformation
from dagkit.dag.known_bits import Transfer
from dagkit.dag.patterns import Pattern
from dagkit.dag.rule import Rule
from dagkit.dag.snapshot import snapshot_after
from dagkit.errors import Error, Source
from dagkit.ir.printer import print_module
from dagkit.ir.source import read
from dagkit.passes.clean_up import early_cse
from dagkit.passes.context import Pass
from dagkit.passes.instcombine import instcombine
from dagkit.passes.lower_switch import lower_switch
from dagkit.steps import PHASES
from dagkit.targets import Wanted, built_in, find_target

if TYPE_CHECKING:
    from dagkit.check.verdict import Verdict
    from dagkit.llvm.audit import Report
    from dagkit.llvm.cpp import CppRule
    from dagkit.llvm.dump import Dump
    from dagkit.llvm.llc import LlcResult
    from dagkit.prove.proof import Proof
    from dagkit.view.explorer import Explorer
    from dagkit.view.matrix import Matrix
    from dagkit.view.picture import Picture
    from dagkit.view.wave import WaveView


class Result(Compilation):
    """What `compile` gives: `asm`, `steps`, `missed` and `stats`, and ways to look at the code and run it."""

    def __repr__(self) -> str:
        instructions = self.stats["instructions"]
        return f"<{self.target.name}: {instructions} instructions after {len(self.steps)} steps>"

    def dag(self, phase: str = "build", function: str | None = None, block: str | None = None) -> Picture:
        """A block's DAG at the end of a phase. By default, the first block of the first function."""
        from dagkit.view.picture import Picture

        phase = choose("phase", phase, [name for name, banner in PHASES.items() if banner])
        function = choose("function", function, list(self.functions))
        block = choose("block", block, [each.name for each in self.functions[function].blocks])
        return Picture(snapshot_after(self.steps, phase, function, block))

    def run(self, function: str, *arguments: Any, stage: str = "asm") -> Any:
        """Call a function as "ir", as "dag" or as "asm". A list of arguments means one call for each."""
        from dagkit.check.stages import runnable
        from dagkit.run.invoke import run

        return run(runnable(self, stage), function, *arguments)

    def check(self, function: str | None = None, **keywords: Any) -> Verdict:
        """Run every stage on the same inputs, and report the first step that behaves differently."""
        from dagkit.check.compare import check

        return check(self, function, **keywords)

    def save(self, path: str | os.PathLike[str], llvm: bool = False) -> None:
        """Write the steps as one HTML page that works offline, with real LLVM's beside them if asked."""
        from dagkit.view.page import compilation_page

        Path(path).write_text(compilation_page(self, llvm), encoding="utf-8")


class Optimized(Transformation):
    """What `optimize` gives: the new `ir`, with `steps` and `missed`."""

    def __repr__(self) -> str:
        return f"<IR after {len(self.steps)} steps>"

    @property
    def ir(self) -> str:
        return print_module(self.module)

    def check(self, function: str | None = None, **keywords: Any) -> Verdict:
        """Run the IR before and after the passes on the same inputs."""
        from dagkit.check.compare import compare_modules

        model = self.target.memory_model
        return compare_modules(self.original, self.module, model, function, steps=self.steps, **keywords)


def compile(
    source: Input,
    target: Wanted | None = None,
    *,
    rules: Iterable[Rule] = (),
    lowerings: Iterable[Rule] = (),
    patterns: Iterable[Pattern] = (),
    known_bits: Mapping[str, Transfer] | None = None,
    **settings: Any,
) -> Result:
    """Compile LLVM IR, given as text or as a Path.

    `target` is a name, a triple or a subclass of `Target`; by default, the file's triple or else x86.
    `rules`, `lowerings`, `patterns` and the transfer functions of `known_bits` are tried before dagkit's own.
    Other keywords are switches, `opt_level`, `cpu` and `features`.
    """
    text = as_source(source)
    machine = make_target(text, target, **settings)
    own = as_additions(machine, rules, lowerings, known_bits or {}, patterns)
    with _collector_paused():
        return Result(text, machine, target is None, own)


def prove(
    rule: Rule | CppRule | Iterable[Rule] | Iterable[CppRule],
    template: str,
    *,
    widths: Iterable[int | str] = (8, 16, 32, 64),
    target: Wanted = "nvptx",
    timeout: float | None = 60,
    cpu: str = "",
    features: str | Sequence[str] = "",
) -> Proof:
    """Prove a rule for all inputs, wherever it fires on a template such as "%r = sdiv $T %x, $C".

    `$T` runs through the `widths`, which may also be types such as "float", and `$C` and `$D` through
    constants. Undefined names are arguments, and the last value is the result. `timeout` is in seconds, for
    all of it. A rule from `cpp_rule` runs in real LLVM, for any of its targets.
    """
    from dagkit.llvm.cpp import CppRule
    from dagkit.prove.sweep import Sweep, python_trials
    from dagkit.prove.templates import cases

    types, seconds = as_template_types(template, widths), as_seconds(timeout)
    machine: dict[str, Any] = {"target": target, "cpu": cpu, "features": features}
    if any(isinstance(given, CppRule) for given in as_list(rule)):
        from dagkit.llvm.runner import Flags
        from dagkit.llvm.trials import cpp_trials

        trials = cpp_trials(as_list(rule), Flags.among(machine))
    else:
        rules = as_rules(rule)
        find_target(target)  # an unknown one is refused at once, and not for each constant
        trials = python_trials(rules, partial(compile, rules=rules, **machine))
    fillings, left_out = cases(template, types)
    progress: Any = iter
    if "IPython" in sys.modules:
        from dagkit.view.widget import progress
    proof = Sweep(trials, seconds).run(fillings, progress)
    return proof._replace(covered=(*proof.covered, *left_out))


def optimize(
    source: Input, passes: str | Sequence[str], target: Wanted | None = None, **settings: Any
) -> Optimized:
    """Run IR passes alone, as `opt` does. `passes` is a list of names, or names with commas between."""
    known = optimizer_passes()
    names = comma_list("passes", passes).split(",")
    chosen = [known[choose("pass", name.strip(), list(known))] for name in names if name]
    text = as_source(source)
    result = Optimized(text, make_target(text, target, **settings), target is None)
    if target:
        result.module.triple = result.target.triple
    with result.keeping_steps():
        for function in result.module.definitions:
            result.run_passes(function, chosen)
    return result


def llc(
    source: Input,
    target: Wanted | None = None,
    *,
    rules: Iterable[CppRule] = (),
    cpu: str = "",
    features: str | Sequence[str] = "",
    opt_level: int = 2,
    options: str | Sequence[str] = (),
) -> LlcResult:
    """Compile with real LLVM 22, for any of its targets.

    `rules` come from `cpp_rule`, and `options` are LLVM's own flags.
    """
    from dagkit.llvm.llc import Flags, LlcResult

    machine = {"target": target, "cpu": cpu, "features": features, "opt_level": opt_level}
    flags = Flags.among({**machine, "options": options})
    return LlcResult(as_source(source), flags, as_list(rules))


def audit(
    source: Input,
    target: Wanted | None = None,
    *,
    cpu: str = "",
    features: str | Sequence[str] = "",
    opt_level: int = 2,
    options: str | Sequence[str] = (),
    timeout: float | None = 300,
) -> Report:
    """Prove that each DAG that real LLVM prints refines the one before it, up to selection.

    `source` is IR, which LLVM 22 compiles as for `llc`, or the dump of any LLVM. `timeout` is in seconds,
    for all of it.
    """
    from dagkit.llvm.audit import audit_text
    from dagkit.llvm.runner import Flags

    machine = {"target": target, "cpu": cpu, "features": features, "opt_level": opt_level}
    flags = Flags.among({**machine, "options": options})
    progress: Any = iter
    if "IPython" in sys.modules:
        from dagkit.view.widget import progress
    return audit_text(as_source(source).text, flags, as_seconds(timeout), progress)


def cpp_rule(text_or_path: str | os.PathLike[str]) -> CppRule:
    """Compile C++ that defines `SDValue combine(SDNode *N, SelectionDAG &DAG)`, as a rule for `llc`."""
    from dagkit.llvm.cpp import CppRule

    is_text = isinstance(text_or_path, str) and not text_or_path.endswith((".cpp", ".cc"))
    rule = CppRule(read(text_or_path)._replace(name="rule.cpp") if is_text else read(Path(text_or_path)))
    rule.library()
    return rule


def read_dump(text: Input) -> Dump:
    """The steps in what some LLVM printed, whole or as a fragment. Its `notes` say what was not read."""
    from dagkit.llvm import dump

    return dump.read_dump(as_source(text).text)


def explore(
    source: Input | Sequence[Input],
    switches: Sequence[str] | None = None,
    *,
    passes: str | Sequence[str] = (),
    **keywords: Any,
) -> Explorer:
    """A widget that steps through a compilation, with a control for each of the named switches.

    It takes `compile`'s keywords. `function`, `block` and `phase` (or a rule's name) say where it opens.
    `llvm=True` puts real LLVM beside it. With `passes`, it steps through `optimize` instead,
    and with C++ rules through their firings in `llc`. A pair of dumps is shown as the two sides.
    """
    from dagkit.llvm.cpp import CppRule
    from dagkit.view.explorer import Explorer

    if isinstance(source, Sequence) and not isinstance(source, str | bytes | Source):
        if len(source) != 2:
            raise Error(f"explore compares two dumps, not {len(source)}")
        first, second = source
        source, keywords["second"] = first, as_source(second)
    if any(isinstance(rule, CppRule) for rule in as_list(keywords.get("rules"))):
        return Explorer(llc, as_source(source), [], **keywords)
    return Explorer(_runner(passes), as_source(source), switches, **keywords)


def matrix(
    inputs: Mapping[str, Input],
    switch: str,
    describe: Callable[[Any], object],
    *,
    passes: str | Sequence[str] = (),
    **keywords: Any,
) -> Matrix:
    """A table of named inputs against a switch's values, above an explorer for the cell that is clicked.

    `describe` turns a result into a cell's text. The keywords are `compile`'s, and `phase`.
    """
    from dagkit.view.matrix import Matrix

    sources = {name: as_source(each) for name, each in inputs.items()}
    return Matrix(_runner(passes), sources, switch, describe, **keywords)


def wave(
    source: Input,
    function: str | None = None,
    inputs: Sequence[Any] | None = None,
    switches: Sequence[str] = (),
    **keywords: Any,
) -> WaveView:
    """A widget that runs a function on one AMDGPU wave, with a row of `inputs` for each lane.

    It takes `compile`'s keywords, and has a control for each of the named switches.
    """
    from dagkit.view.wave import WaveView

    return WaveView(compile, as_source(source), function, inputs, switches, **keywords)


def _runner(passes: str | Sequence[str]) -> Callable[..., Any]:
    return partial(optimize, passes=passes) if passes else compile


def optimizer_passes() -> dict[str, Pass]:
    """The passes that `optimize` and `dagkit opt` know, under LLVM's names."""
    generic = {"instcombine": instcombine, "early-cse": early_cse, "lower-switch": lower_switch}
    of_targets = {name: each for target in built_in() for name, each in target.named_passes.items()}
    return {**generic, **of_targets}


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A compilation keeps nearly all that it makes, so Python would scan it again and again for nothing."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
