"""One run, or two side by side: what the explorer and the saved page both put on screen."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import Any

from dagkit.errors import Error, Source
from dagkit.llvm.runner import Flags
from dagkit.steps import PHASES
from dagkit.view.fork import first_difference, share_block_names
from dagkit.view.provenance import destinations, origins
from dagkit.view.runs import Bookmark, CompilerRun, StepShown
from dagkit.view.text import MAX_HIGHLIGHTED, Data, diff_rows, differing_lines, highlight

MAX_DIFFERING = 3000  # lines of output; longer texts take too long to compare


@dataclass
class Comparison:
    ir: str  # or the first side's dump
    sides: Sequence[CompilerRun]  # two runs of dagkit, two dumps, or dagkit and then real LLVM
    titles: Sequence[str] = ()  # by default, the runs' own
    main: int = 0  # the side whose output is shown; if it is the second, as a change to the first's

    def __post_init__(self) -> None:
        self.titles = self.titles or [side.title for side in self.sides]
        self.is_mixed = len(self.sides) == 2 and self.main == 0
        with_steps = [number for number, side in enumerate(self.sides) if side.steps]
        self.lead = with_steps[0] if len(with_steps) == 1 else self.main  # the side that is stepped through
        self.bookmark = self.sides[self.lead].opening()
        self.is_placed = False  # until someone picks a place, it is for the audit to pick one

    @staticmethod
    def of_compilation(compilation: Any, llvm: bool = False, options: Sequence[str] = ()) -> "Comparison":
        """A compilation's steps and, with `llvm`, real LLVM's for the same IR and these `options`."""
        sides = [CompilerRun.of_result(compilation)]
        if not compilation.steps and not sides[0].notes:
            raise Error(f"{compilation.source.name} defines no function, so there is nothing to show")
        if llvm:
            flags = Flags.of(compilation.target)._replace(options=tuple(options))
            sides.append(CompilerRun.of_llvm(compilation.source.text, flags))
        return Comparison(compilation.source.text, sides)

    @staticmethod
    def of_llvm(source: Source, flags: Flags) -> "Comparison":
        """Real LLVM's steps alone, for any IR that it takes."""
        run = CompilerRun.of_llvm(source.text, flags)
        if not run.steps:
            raise Error(run.message)
        return Comparison(source.text, [run])

    @staticmethod
    def of_dumps(*sources: Source) -> "Comparison":
        """The steps in a dump that some LLVM printed, or in two, each under the name of its file."""
        runs = [CompilerRun.of_dump(source) for source in sources]
        for source, run in zip(sources, runs):
            if not run.steps:
                advice = " ".join(run.notes[:3]) or "`llc -debug-only=isel,isel-dump` prints them"
                raise Error(f"{source.name} has no DAG in it; {advice}")
        if len(runs) == 1:
            return Comparison(sources[0].text, runs)
        share_block_names(*(run.steps for run in runs))
        return Comparison(sources[0].text, runs, _titles(*sources), main=1)

    @cached_property
    def fork(self) -> Data | None:
        """Where two runs of one compiler first differ."""
        return first_difference(*self.sides) if self.main else None

    def go(self, side: int, index: int, whole_phase: bool = False) -> None:
        """To a step, or to the outcome of its whole phase."""
        self.lead, self.bookmark, self.is_placed = side, self.sides[side].bookmark(index), True
        if whole_phase:
            self.bookmark = self.bookmark._replace(rule="")

    def resume(self, mark: Bookmark) -> None:
        """Go to a bookmark from other runs or, if these lack its function or block, to the same phase."""
        lead, self.is_placed = self.sides[self.lead], True
        is_lost = lead.steps and not lead.find(mark)
        self.bookmark = lead.opening(mark.function, "", mark.phase) if is_lost else mark

    def shown(self) -> list[StepShown | None]:
        """Each side's step at the bookmark, or None for a side that has nothing like it."""
        mark = self.bookmark
        found = [side.find(mark) for side in self.sides]
        if not self.is_mixed or PHASES[mark.phase]:
            return found
        # Apart from the DAGs, the two compilers share one stage: the code as it leaves instruction selection.
        shared = [_first_machine_code(side, mark.function) for side in self.sides]
        own, own_shared = found[self.lead], shared[self.lead]
        is_there = own and own_shared and (not mark.rule or own.step == own_shared.step)
        if mark.phase != "machine" or not is_there:
            shared = [None, None]
        if mark.rule or not shared[self.lead]:
            shared[self.lead] = own
        return shared

    def frame(self, panels: Sequence[Any]) -> Data:
        """What changes from step to step, given what stands for each side's panel."""
        return {"lead": self.lead, "phase": self.bookmark.phase, "panels": panels, "unlike": self._unlike()}

    def _unlike(self) -> Sequence[list[int]]:
        """If two runs of one compiler both show a listing, the lines of each that the other lacks."""
        sides = zip(self.sides, self.shown()) if self.main else ()
        listings = [side.listing_at(at.step) for side, at in sides if at and not side.steps[at.step].root]
        if len(listings) < 2 or any(listing.count("\n") > MAX_DIFFERING for listing in listings):
            return []
        return differing_lines(*listings)

    def overview(self, kept: Sequence[Iterable[int]] | None = None) -> Data:
        """What stays the same from step to step. `kept` limits each side to some of its steps."""
        kept = kept or [range(len(side.steps)) for side in self.sides]
        counts = [side.counts for side in self.sides if side.counts]
        return {
            "phases": list(PHASES),
            "source": self.ir,
            "sourceName": "Dump" if self.sides[0].dump else "IR",
            "highlighted": 0 < len(self.ir) <= MAX_HIGHLIGHTED and highlight(self.ir, "llvm"),
            "secondDump": self.sides[-1].dump.text if self.main and self.sides[-1].dump else "",
            "main": self.main,
            "isPlaced": self.is_placed,
            "isMixed": self.is_mixed,
            "fork": self.fork,
            "sides": [self._side(number, steps) for number, steps in enumerate(kept)],
            "counts": [[name, *(side[name] for side in counts)] for name in (counts[0] if counts else ())],
        }

    def verdicts(self) -> list[Data | None]:
        """Run each side's output, and say what is known of its behaviour."""
        return [_verdict(side) for side in self.sides]

    def audits(self, seconds: float) -> list[Data | None]:
        """What an audit finds on each side that is real LLVM's, in so much time for each."""
        return [side.audit(seconds) for side in self.sides]

    def _side(self, number: int, kept: Iterable[int]) -> Data:
        side, listed = self.sides[number], attrgetter("function", "block", "phase", "rule", "span")
        position = side.error and side.error.position
        return {
            "title": self.titles[number],
            "message": side.message,
            "errorLine": position and position.line,
            "notes": side.notes,
            "total": len(side.steps),
            "steps": [[index, *listed(side.steps[index])] for index in kept],
            "lives": _lives(side),
            "destinations": destinations(side),
            "outputName": side.output_name,
        } | (self._output(side) if number >= self.main else {})

    def _output(self, side: CompilerRun) -> Data:
        """The output's lines, and a word on how they compare with an earlier output, if there is one."""
        before = self.sides[0].output if self.main else side.baseline
        is_short = max(before.count("\n"), side.output.count("\n")) <= MAX_DIFFERING
        rows = diff_rows(before if before and is_short else side.output, side.output, side.lexer)
        for row, origin in zip((row for row in rows if "number" in row), origins(side)):
            row |= origin._asdict() if origin else {}
        change = "same" if before == side.output else "differs, but is too long to mark"
        return {"output": rows if side.output else [], "change": before and change}


def _titles(*dumps: Source) -> list[str]:
    """The names of two files, with their folders only if nothing else tells them apart."""
    for names in ([Path(dump.name).name for dump in dumps], [dump.name for dump in dumps]):
        if names[0] != names[1] and "<input>" not in names:
            return names
    return ["First dump", "Second dump"]


def _first_machine_code(side: CompilerRun, function: str) -> StepShown | None:
    indices = side.outline.get(function, {}).get("", ())
    return next((StepShown(index, False) for index in indices if side.steps[index].phase == "machine"), None)


def _lives(side: CompilerRun) -> list[object]:
    """For each block: its function, its name, a row for each node, and what a dump calls the nodes."""
    fields, rows = attrgetter("born", "forebear", "died", "heir"), list[object]()
    for function, blocks in side.outline.items():
        for block, indices in blocks.items():
            lives = {id: fields(life) for id, life in side.lives(function, block).items()}
            rows.append([function, block, lives, side.steps[indices[0]].names])
    return rows


def _verdict(side: CompilerRun) -> Data | None:
    if side.message:
        last = len(side.steps) - 1 if side.steps else None
        return {"status": "stopped", "text": side.message.partition("\n")[0], "step": last}
    if (verdict := side.verdict) is None:
        return None
    if isinstance(verdict, Error):
        return {"status": "not checked", "text": f"not checked: {verdict.cause}"}
    idle = any(rule.status.startswith("never") for rule in verdict.rules)
    return {"status": verdict.status, "text": str(verdict), "step": verdict.step, "idle": idle}
