"""One run, or two side by side: what the explorer and the saved page both put on screen."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from dagkit.errors import Error
from dagkit.llvm.dump import is_dump
from dagkit.steps import PHASES, Step
from dagkit.view.runs import Bookmark, CompilerRun, StepShown
from dagkit.view.text import Data, diff_rows, highlight

MAX_DIFFERING = 3000  # lines of output; longer texts take too long to compare


@dataclass
class Comparison:
    ir: str
    sides: Sequence[CompilerRun]
    titles: Sequence[str] = ()  # by default, the runs' own
    main: int = 0  # the side whose output is shown; if it is the second, as a change to the first's

    def __post_init__(self) -> None:
        self.titles = self.titles or [side.title for side in self.sides]
        with_steps = [number for number, side in enumerate(self.sides) if side.steps]
        self.lead = with_steps[0] if len(with_steps) == 1 else self.main  # the side that is stepped through
        self.bookmark = Bookmark()

    def go(self, side: int, index: int, whole_phase: bool = False) -> None:
        """To a step, or to the outcome of its whole phase."""
        self.lead, self.bookmark = side, self.sides[side].bookmark(index)
        if whole_phase:
            self.bookmark = self.bookmark._replace(rule="")

    def shown(self) -> list[StepShown | None]:
        """Each side's step at the bookmark."""
        return [side.find(self.bookmark) for side in self.sides]

    def overview(self, kept: Sequence[Iterable[int]] | None = None) -> Data:
        """What stays the same from step to step. `kept` limits each side to some of its steps."""
        kept = kept or [range(len(side.steps)) for side in self.sides]
        counts = [side.counts for side in self.sides if side.counts]
        return {
            "phases": list(PHASES),
            "source": self.ir,
            "sourceName": "Dump" if is_dump(self.ir) else "IR",
            "ir": highlight(self.ir, "llvm") if self.ir else [],
            "main": self.main,
            "fork": self._fork() if self.main else None,
            "sides": [self._side(number, steps) for number, steps in enumerate(kept)],
            "counts": [[name, *(each[name] for each in counts)] for name in (counts[0] if counts else ())],
        }

    def verdicts(self) -> list[Data | None]:
        """Run each side's output, and say whether it behaves."""
        return [_verdict(side) for side in self.sides]

    def _fork(self) -> Data | None:
        """The first step at which two runs of dagkit differ, on the side that does something there."""
        for index, (before, now) in enumerate(zip_longest(*(side.steps for side in self.sides))):
            if _effect(before) != _effect(now):
                twin = self.sides[1].find(self.sides[0].bookmark(index)) if before else None
                lacks_it = now is None or (twin and not twin.marked)
                return {"side": 0 if lacks_it else 1, "step": index}
        return None

    def _side(self, number: int, kept: Iterable[int]) -> Data:
        side = self.sides[number]
        return {
            "title": self.titles[number],
            "message": side.message,
            "total": len(side.steps),
            "steps": [_listed(index, side.steps[index]) for index in kept],
            "outputName": side.output_name,
            "output": self._output(side) if number >= self.main else None,
        }

    def _output(self, side: CompilerRun) -> list[Data]:
        if not side.output:
            return []
        before = self.sides[0].output if self.main else ""
        comparable = before and max(before.count("\n"), side.output.count("\n")) <= MAX_DIFFERING
        rows = diff_rows(before if comparable else side.output, side.output, side.lexer)
        for row in rows:
            if 0 <= row.get("number", -1) < len(side.origins):
                origin = side.origins[row["number"]]
                row |= {"function": origin.function, "line": origin.line, "origin": origin.node}
        return rows


def _listed(index: int, step: Step) -> list[object]:
    replaced = [(old[0], new[0]) for old, new in step.replaced]
    return [index, step.function, step.block, step.phase, step.rule, replaced]


def _effect(step: Step | None) -> object:
    return step and (step.rule, step.root, step.deleted, step.texts, [each[:4] for each in step.added])


def _verdict(side: CompilerRun) -> Data | None:
    verdict = side.verdict
    if side.message:
        last = len(side.steps) - 1 if side.steps else None
        return {"ok": False, "word": "stopped", "text": side.message.partition("\n")[0], "step": last}
    if verdict is None:
        return None
    if isinstance(verdict, Error):
        return {"ok": None, "word": "not run", "text": f"Not checked: {verdict.cause}", "step": None}
    if verdict.counterexample:
        return {"ok": False, "word": "wrong code", "text": str(verdict), "step": verdict.step}
    ok, word = (True, "behaves") if verdict.ok else (None, "not run")
    return {"ok": ok, "word": word, "text": f"Compared with the IR: {verdict}", "step": None}
