"""One run of a compiler, dagkit or real LLVM, as the viewer needs it, and how to find a step in it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from threading import Lock
from typing import Any, NamedTuple

from dagkit.compiler import Compilation, Transformation
from dagkit.errors import Error, Source, Unavailable
from dagkit.ir.printer import print_module
from dagkit.llvm.dump import is_dump, read_dump
from dagkit.llvm.runner import Flags, run_llvm
from dagkit.ops import MEANINGS
from dagkit.steps import PHASES, Missed, Step, listing_at
from dagkit.view.audits import Evidence, audit
from dagkit.view.identity import Lives
from dagkit.view.text import Data, assembly_language

PHASE_ORDER = {phase: rank for rank, phase in enumerate(PHASES)}


class Bookmark(NamedTuple):
    """Where a learner is, by names that mean the same in another run. A step's number would not."""

    function: str = ""
    block: str = ""
    phase: str = "build"
    rule: str = ""  # without one, it is the end of the phase
    line: int | None = None  # the IR line that the rule worked on, or None for any
    nth: int = 0  # how often it had done so before, in this block and phase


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
    baseline: str = ""  # real LLVM's output without the caller's rules
    missed: Sequence[Missed] = ()
    counts: Mapping[str, int] = field(default_factory=dict)
    meanings: Mapping[str, str] = field(default_factory=lambda: MEANINGS)
    notes: Sequence[str] = ()  # what the reader should know, such as a line of a dump that was not read
    message: str = ""  # why the run stopped early
    dump: Source | None = None  # what was read, if the run is known only by its dump
    evidence: Evidence | None = None  # what there is to audit, if the run is real LLVM's
    result: Any = None  # what `compile` gave, unless it gave an `error`
    error: Error | None = None
    _lives: dict[tuple[str, str], Lives] = field(default_factory=dict)
    _audit: Data | None = None
    _auditing: Lock = field(default_factory=Lock)

    @staticmethod
    def attempt(compile: Callable[..., Any], source: Source, keywords: Mapping[str, Any]) -> CompilerRun:
        """Compile IR, or read a dump. A refusal is a run too."""
        try:
            if is_dump(source.text):
                return CompilerRun.of_dump(source)
            return CompilerRun.of_result(compile(source, **keywords))
        except Error as refusal:
            error = refusal
        except Exception as crash:  # raised in a callback, it would be seen by nobody
            error = Error(f"{type(crash).__name__}: {crash}")
            error.__cause__ = crash
        return CompilerRun("dagkit", error.steps, message=str(error), error=error)

    @staticmethod
    def of_result(result: Any) -> CompilerRun:
        """From what `dagkit.compile`, `dagkit.optimize` or `dagkit.llc` gives."""
        run = CompilerRun("dagkit", result.steps, missed=getattr(result, "missed", ()), result=result)
        if isinstance(result, Compilation):
            run.output, run.counts = result.asm, result.stats
            run.lexer, run.meanings = result.target.lexer, {**MEANINGS, **result.target.meanings}
        elif isinstance(result, Transformation):
            run.output, run.output_name, run.lexer = print_module(result.module), "IR after", "llvm"
        else:
            run.title, run.output, run.lexer = "LLVM 22", result.asm, assembly_language(result.asm)
            run.baseline, run.notes = result.asm_without_rules, result.notes
            run.output_name = "Assembly, against LLVM without the rule" if run.baseline else "Assembly"
        return run

    @staticmethod
    def of_llvm(ir: str, flags: Flags) -> CompilerRun:
        try:
            real = run_llvm(ir, flags)
        except Unavailable as lack:
            return CompilerRun("LLVM 22", [], output_name="LLVM's assembly", message=lack.cause)
        run = CompilerRun("LLVM 22", real.steps, real.asm, "LLVM's assembly", assembly_language(real.asm))
        run.message, run.notes = real.message, list(dict.fromkeys([*real.notes, *real.steps.notes]))
        if real.steps:
            run.evidence = Evidence(real.dump, ir, str(flags.completed(ir).target), flags.options)
        return run

    @staticmethod
    def of_dump(source: Source) -> CompilerRun:
        steps = read_dump(source.text)
        return CompilerRun("LLVM", steps, notes=steps.notes, dump=source, evidence=Evidence(source.text))

    @cached_property
    def verdict(self) -> Any:
        """Whether the output behaves as the IR does: a Verdict, the Error that prevents one, or None."""
        try:
            return self.result.check() if self.result else None
        except Error as error:
            return error

    @cached_property
    def instructions(self) -> set[str]:
        """The opcodes that a dump shows to be machine instructions: only selected DAGs have them."""
        finished = {(step.function, step.block) for step in self.steps if step.rule == PHASES["select"]}
        selected, generic = set[str](), set[str]()
        for step in self.steps:
            is_selected = step.phase == "select" and (step.function, step.block) in finished
            (selected if is_selected else generic).update(node.opcode for node in step.added + step.changed)
        return selected - generic

    @cached_property
    def outline(self) -> dict[str, dict[str, list[int]]]:
        """The steps of each block of each function. Those that concern no one block are under ""."""
        outline: dict[str, dict[str, list[int]]] = {}
        for index, step in enumerate(self.steps):
            outline.setdefault(step.function, {}).setdefault(step.block, []).append(index)
        return outline

    @cached_property
    def phase_ends(self) -> dict[tuple[str, str, str], int]:
        """The last step of each function, block and phase."""
        return {(step.function, step.block, step.phase): index for index, step in enumerate(self.steps)}

    @cached_property
    def has_lookups(self) -> bool:
        return any(step.lookups for step in self.steps)

    @cached_property
    def missed_in(self) -> dict[str, list[Missed]]:
        """What rules declined to do in each function."""
        found: dict[str, list[Missed]] = {}
        for missed in self.missed:
            found.setdefault(missed.function, []).append(missed)
        return found

    def audit(self, seconds: float) -> Data | None:
        """What an audit finds in so much time, if there is anything to audit. It is done only once."""
        if not (seconds and self.evidence and any(step.is_printed for step in self.steps)):
            return None
        with self._auditing:
            if self._audit is None:
                self._audit = audit(self.evidence, seconds)
                for finding in self._audit["findings"]:  # beside another dump, a block may have a new name
                    finding["block"] = self.steps[finding["printed"]].block
        return self._audit

    def lives(self, function: str, block: str) -> Lives:
        if (function, block) not in self._lives:
            self._lives[function, block] = Lives(self.steps, self.outline[function][block])
        return self._lives[function, block]

    def phase_so_far(self, index: int) -> list[int]:
        """The steps of one step's function and phase, up to and with that step."""
        last = self.steps[index]
        indices = sorted(chain.from_iterable(self.outline[last.function].values()))
        return [
            earlier for earlier in indices if earlier <= index and self.steps[earlier].phase == last.phase
        ]

    def listing_at(self, index: int) -> str:
        """A step of the scheduler shows its own block, and any other the whole function."""
        step = self.steps[index]
        if step.phase == "schedule":
            return "\n".join((step.texts or {}).values())
        steps = [self.steps[earlier] for earlier in self.phase_so_far(index)]
        return "\n".join(listing_at(steps, len(steps) - 1).values())

    def bookmark(self, index: int) -> Bookmark:
        step = self.steps[index]
        mark = Bookmark(step.function, step.block, step.phase, step.rule, self._lines[index])
        return mark._replace(nth=self._alike(mark).index(index))

    def find(self, mark: Bookmark) -> StepShown | None:
        """The same step, or else the state at the end of its phase. None if this run has no such place."""
        blocks = self.outline.get(mark.function, {})
        if mark.block not in blocks and (mark.block or (self.dump and mark.phase == "machine")):
            return None
        if alike := self._alike(mark)[mark.nth :]:
            return StepShown(alike[0], True)
        names = ("", mark.block) if mark.block else blocks
        phases = list(PHASES)[: PHASE_ORDER[mark.phase] + 1]
        ends = (self.phase_ends.get((mark.function, name, phase)) for name in names for phase in phases)
        so_far = [index for index in ends if index is not None]
        return StepShown(max(so_far), False) if so_far else None

    def opening(self, function: str = "", block: str = "", where: str = "") -> Bookmark:
        """The end of a phase, or where a rule first fires or else declines.

        By default it is the first DAG or, in what real LLVM printed, the node at which it failed.
        """

        def is_there(event: Step | Missed) -> bool:
            return function in ("", event.function) and block in ("", event.block)

        steps = {index: step for index, step in enumerate(self.steps) if is_there(step)}
        steps = steps or dict(enumerate(self.steps))
        for index, step in steps.items():
            if (step.rule == where and where not in PHASES) or (step.root and step.focus and not where):
                return self.bookmark(index)
        for missed in self.missed:
            if missed.rule == where and is_there(missed):
                return Bookmark(missed.function, missed.block, missed.phase, missed.rule)
        phase = where if where in PHASES else "build"
        for step in sorted(steps.values(), key=lambda step: (step.phase != phase, step.root is None))[:1]:
            if self.find(mark := Bookmark(step.function, step.block, phase)):
                return mark
        rewrites = [index for index, step in steps.items() if step.replaced]  # a log may begin anywhere
        return self.bookmark((rewrites or list(steps))[0]) if steps else Bookmark(phase=phase)

    def _alike(self, mark: Bookmark) -> list[int]:
        """The steps in which a bookmark's rule works on its line."""
        indices = self.outline.get(mark.function, {}).get(mark.block, ())
        same = [i for i in indices if (self.steps[i].phase, self.steps[i].rule) == (mark.phase, mark.rule)]
        return [i for i in same if mark.line in (None, self._lines[i])]

    @cached_property
    def _lines(self) -> list[int]:
        """The IR line of what each step replaces or else makes, or 0. Many lines share a leaf."""
        line_of, lines = dict[int, int](), []
        for step in self.steps:
            made = {node.id: node.line if node.operands else 0 for node in step.added + step.changed}
            line_of |= made
            subjects = [*(old for (old, _), _ in step.replaced), *made]
            lines.append(next(filter(None, map(line_of.get, subjects)), 0))
        return lines
