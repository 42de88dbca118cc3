"""One recording, or two side by side: what the explorer and the offline page both put on screen."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import zip_longest
from pathlib import Path

from dagkit.errors import Error
from dagkit.llvm.dump import is_dump
from dagkit.steps import PHASES, Step
from dagkit.view.panel import Data
from dagkit.view.recording import Place, Recording
from dagkit.view.text import assembly_language, diff_rows, highlight

STATIC = Path(__file__).with_name("static")
MAX_DIFFERING = 3000  # lines of output; longer texts take too long to compare


@cache
def script() -> str:
    """The viewer's JavaScript. Its files are joined, so there is nothing to build."""
    names = ("dom.js", "graph.js", "timeline.js", "panes.js", "viewer.js", "backends.js")
    return "\n".join((STATIC / name).read_text(encoding="utf-8") for name in names)


@cache
def style() -> str:
    return (STATIC / "viewer.css").read_text(encoding="utf-8")


@dataclass
class Stage:
    ir: str
    sides: Sequence[Recording]
    titles: Sequence[str]
    main: int = 0  # the side whose output is shown; if it is the second, as a change to the first's

    def overview(self, kept: Sequence[Iterable[int]] | None = None) -> Data:
        """What stays the same from step to step. `kept` limits each side to some of its steps."""
        kept = kept or [range(len(side.steps)) for side in self.sides]
        names = dict.fromkeys(name for side in self.sides for name in side.counts)
        return {
            "phases": list(PHASES),
            "source": self.ir,
            "sourceName": "Dump" if is_dump(self.ir) else "IR",
            "ir": highlight(self.ir, "llvm") if self.ir else [],
            "main": self.main,
            "fork": self._fork() if self.main else None,
            "sides": [self._side(number, steps) for number, steps in enumerate(kept)],
            "counts": [
                [name, *(side.counts.get(name, 0) for side in self.sides if side.counts)] for name in names
            ],
        }

    def verdicts(self) -> list[Data | None]:
        """Run each side's output, and say whether it behaves."""
        return [_verdict(side) for side in self.sides]

    def positions(self, place: Place, lead: int, index: int | None = None) -> list[tuple[int, bool] | None]:
        """Each side's step at a place, and whether to mark its changes. `index` fixes the lead's."""
        return [
            (index, True)
            if number == lead and index is not None
            else side.find(place)
            if side.steps
            else None
            for number, side in enumerate(self.sides)
        ]

    def _fork(self) -> Data | None:
        """The first step at which two runs of dagkit differ, on the side that does something there."""
        for index, (before, now) in enumerate(zip_longest(*(side.steps for side in self.sides))):
            if _effect(before) != _effect(now):
                place = self.sides[0].place_of(index) if before else None
                lacks_it = now is None or (place and not self.sides[1].find(place)[1])
                return {"side": 0 if lacks_it else 1, "step": index}
        return None

    def _side(self, number: int, kept: Iterable[int]) -> Data:
        side = self.sides[number]
        steps = ((index, side.steps[index]) for index in kept)
        return {
            "title": self.titles[number],
            "message": side.message,
            "total": len(side.steps),
            "steps": [
                [
                    index,
                    step.function,
                    step.block,
                    step.phase,
                    step.rule,
                    [(a[0], b[0]) for a, b in step.replaced],
                ]
                for index, step in steps
            ],
            "outputName": side.output_name,
            "output": self._output(side) if number >= self.main else None,
        }

    def _output(self, side: Recording) -> list[Data]:
        if not side.output:
            return []
        before = self.sides[0].output if self.main else ""
        comparable = before and max(before.count("\n"), side.output.count("\n")) <= MAX_DIFFERING
        language = "llvm" if side.output_name == "IR after" else assembly_language(side.output)
        rows = diff_rows(before if comparable else side.output, side.output, language)
        for row in rows:
            if 0 <= row.get("number", -1) < len(side.origins):
                origin = side.origins[row["number"]]
                row |= {"function": origin.function, "line": origin.line, "origin": origin.node}
        return rows


def _effect(step: Step | None) -> object:
    return step and (step.rule, step.root, step.deleted, step.texts, [each[:4] for each in step.added])


def _verdict(side: Recording) -> Data | None:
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
