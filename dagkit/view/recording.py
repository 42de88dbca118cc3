"""One run of a compiler, dagkit or real LLVM, as the viewer needs it, and how to find a place in it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from dagkit.dag.opcodes import MEANINGS
from dagkit.errors import Error
from dagkit.llvm.runner import LlvmRun
from dagkit.steps import PHASES, Missed, Step

PHASE_ORDER = {phase: rank for rank, phase in enumerate(PHASES)}


class Place(NamedTuple):
    """Where a learner is, in terms that still mean something in another run."""

    function: str = ""
    block: str = ""
    block_number: int = 0
    phase: str = "build"
    rule: str = ""  # without one, the place is the end of the phase
    nth: int = 0  # how often the rule had fired before, in this block and phase


@dataclass(eq=False)
class Recording:
    title: str
    steps: Sequence[Step]
    output: str = ""  # the assembly or, if only IR passes ran, the IR
    output_name: str = "Assembly"
    origins: Sequence[Any] = ()  # where each line of the output came from
    missed: Sequence[Missed] = ()
    counts: Mapping[str, int] = field(default_factory=dict)
    meanings: Mapping[str, str] = field(default_factory=lambda: MEANINGS)
    message: str = ""  # why the run stopped early
    check: Callable[[], Any] | None = None

    @staticmethod
    def of_result(result: Any, title: str = "dagkit") -> Recording:
        """From a compilation, or from a run of IR passes."""
        check = getattr(result, "check", None)
        if not hasattr(result, "asm"):
            return Recording(title, result.steps, result.ir, "IR after", missed=result.missed, check=check)
        recording = Recording(title, result.steps, result.asm, missed=result.missed, check=check)
        recording.origins, recording.counts = result.asm_lines, result.stats
        recording.meanings = {**MEANINGS, **result.target.meanings}
        return recording

    @staticmethod
    def of_refusal(error: Error) -> Recording:
        return Recording("dagkit", error.steps, message=str(error))

    @staticmethod
    def of_llvm(run: LlvmRun) -> Recording:
        return Recording("LLVM 22", run.steps, run.asm, "LLVM's assembly", message=run.message)

    @cached_property
    def verdict(self) -> Any:
        """Whether the output behaves as the IR does: a Verdict, the Error that prevents one, or None."""
        try:
            return self.check() if self.check else None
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

    def place_of(self, index: int) -> Place:
        step = self.steps[index]
        blocks = self.outline[step.function]
        phase = [each for each in blocks[step.block] if self.steps[each].phase == step.phase]
        nth = sum(each < index and self.steps[each].rule == step.rule for each in phase)
        number = [name for name in blocks if name].index(step.block) if step.block else 0
        return Place(step.function, step.block, number, step.phase, step.rule, nth)

    def find(self, place: Place) -> tuple[int, bool]:
        """The step nearest to a place, and whether it does the same thing. There must be some step."""
        blocks = self.outline.get(place.function) or next(iter(self.outline.values()))
        names = [name for name in blocks if name] or [""]
        block = place.block if place.block in names else names[min(place.block_number, len(names) - 1)]
        here = sorted({*blocks.get("", ()), *blocks[block]})
        so_far = [each for each in here if PHASE_ORDER[self.steps[each].phase] <= PHASE_ORDER[place.phase]]
        in_phase = [each for each in so_far if self.steps[each].phase == place.phase]
        if same := [each for each in in_phase if self.steps[each].rule == place.rule]:
            return same[min(place.nth, len(same) - 1)], True
        return so_far[-1] if so_far else here[0], False

    def opening(
        self, function: str | None = None, block: str | None = None, where: str | None = None
    ) -> Place:
        """The end of a phase, or where a rule first fires or else declines. By default, the first DAG."""

        def is_there(each: Step | Missed) -> bool:
            return function in (None, each.function) and block in (None, each.block)

        steps = [(index, step) for index, step in enumerate(self.steps) if is_there(step)]
        for index, step in steps:
            if step.rule == where and where not in PHASES:
                return self.place_of(index)
        for each in self.missed:
            if each.rule == where and is_there(each):
                return Place(each.function, each.block, 0, each.phase, each.rule)
        phase = where if where in PHASES else "build"
        first = next((step for _, step in steps if step.phase == phase), None)
        names = (first.function, first.block) if first else (function or "", block or "")
        return Place(*names, phase=phase)
