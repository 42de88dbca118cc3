"""One run of a compiler, dagkit or real LLVM, as the viewer needs it, and how to find a step in it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from dagkit.errors import Error, Source
from dagkit.llvm.dump import is_dump, read_dump
from dagkit.llvm.runner import Flags, run_llvm
from dagkit.ops import MEANINGS
from dagkit.steps import PHASES, Missed, Step
from dagkit.view.text import assembly_language

PHASE_ORDER = {phase: rank for rank, phase in enumerate(PHASES)}


class Bookmark(NamedTuple):
    """Where a learner is, in terms that still mean something in another run."""

    function: str = ""
    block: str = ""
    block_number: int = 0
    phase: str = "build"
    rule: str = ""  # without one, it is the end of the phase
    nth: int = 0  # how often the rule had fired before, in this block and phase


class StepShown(NamedTuple):
    """The step of a run that is on show."""

    step: int
    marked: bool  # whether with its changes, or just as the state that it left behind


@dataclass(eq=False)
class CompilerRun:
    title: str
    steps: Sequence[Step]
    output: str = ""  # the assembly or, if only IR passes ran, the IR
    output_name: str = "Assembly"
    lexer: str = "gas"
    origins: Sequence[Any] = ()  # where each line of the output came from
    missed: Sequence[Missed] = ()
    counts: Mapping[str, int] = field(default_factory=dict)
    meanings: Mapping[str, str] = field(default_factory=lambda: MEANINGS)
    message: str = ""  # why the run stopped early
    result: Any = None  # what dagkit made, unless it gave an `error`
    error: Error | None = None

    @staticmethod
    def attempt(compile: Callable[..., Any], source: Source, keywords: Mapping[str, Any]) -> CompilerRun:
        """Compile IR, or read a dump. A refusal is a run too."""
        if is_dump(source.text):
            return CompilerRun("LLVM", read_dump(source.text))
        try:
            return CompilerRun.of_result(compile(source, **keywords))
        except Error as refusal:
            error = refusal
        except Exception as crash:  # raised in a callback, it would be seen by nobody
            error = Error(f"{type(crash).__name__}: {crash}")
            error.__cause__ = crash
        return CompilerRun("dagkit", error.steps, message=str(error), error=error)

    @staticmethod
    def of_result(result: Any) -> CompilerRun:
        """From a compilation, or from a run of IR passes."""
        run = CompilerRun("dagkit", result.steps, missed=result.missed, result=result)
        if hasattr(result, "asm"):
            run.output, run.origins, run.counts = result.asm, result.asm_lines, result.stats
            run.lexer, run.meanings = result.target.lexer, {**MEANINGS, **result.target.meanings}
        else:
            run.output, run.output_name, run.lexer = result.ir, "IR after", "llvm"
        return run

    @staticmethod
    def of_llvm(ir: str, flags: Flags) -> CompilerRun:
        run = run_llvm(ir, flags)
        lexer = assembly_language(run.asm)
        return CompilerRun("LLVM 22", run.steps, run.asm, "LLVM's assembly", lexer, message=run.message)

    @cached_property
    def verdict(self) -> Any:
        """Whether the output behaves as the IR does: a Verdict, the Error that prevents one, or None."""
        try:
            return self.result.check() if self.result else None
        except Error as error:
            return error

    @cached_property
    def has_lookups(self) -> bool:
        return any(step.lookups for step in self.steps)

    @cached_property
    def outline(self) -> dict[str, dict[str, list[int]]]:
        """The steps of each block of each function. Those that concern no one block are under ""."""
        outline: dict[str, dict[str, list[int]]] = {}
        for index, step in enumerate(self.steps):
            outline.setdefault(step.function, {}).setdefault(step.block, []).append(index)
        return outline

    def bookmark(self, index: int) -> Bookmark:
        step = self.steps[index]
        blocks = self.outline[step.function]
        phase = [each for each in blocks[step.block] if self.steps[each].phase == step.phase]
        nth = sum(each < index and self.steps[each].rule == step.rule for each in phase)
        number = [name for name in blocks if name].index(step.block) if step.block else 0
        return Bookmark(step.function, step.block, number, step.phase, step.rule, nth)

    def find(self, mark: Bookmark) -> StepShown | None:
        """The step nearest to a bookmark. It is marked if it does the same thing."""
        if not self.steps:
            return None
        blocks = self.outline.get(mark.function) or next(iter(self.outline.values()))
        names = [name for name in blocks if name] or [""]
        block = mark.block if mark.block in names else names[min(mark.block_number, len(names) - 1)]
        here = sorted({*blocks.get("", ()), *blocks[block]})
        so_far = [each for each in here if PHASE_ORDER[self.steps[each].phase] <= PHASE_ORDER[mark.phase]]
        in_phase = [each for each in so_far if self.steps[each].phase == mark.phase]
        if same := [each for each in in_phase if self.steps[each].rule == mark.rule]:
            return StepShown(same[min(mark.nth, len(same) - 1)], True)
        return StepShown(so_far[-1] if so_far else here[0], False)

    def opening(self, function: str = "", block: str = "", where: str = "") -> Bookmark:
        """The end of a phase, or where a rule first fires or else declines. By default, the first DAG."""

        def is_there(each: Step | Missed) -> bool:
            return function in ("", each.function) and block in ("", each.block)

        steps = [(index, step) for index, step in enumerate(self.steps) if is_there(step)]
        for index, step in steps:
            if step.rule == where and where not in PHASES:
                return self.bookmark(index)
        for each in self.missed:
            if each.rule == where and is_there(each):
                return Bookmark(each.function, each.block, 0, each.phase, each.rule)
        phase = where if where in PHASES else "build"
        first = next((step for _, step in steps if step.phase == phase), None)
        names = (first.function, first.block) if first else (function, block)
        return Bookmark(*names, phase=phase)
