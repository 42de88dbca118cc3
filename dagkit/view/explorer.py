"""The explorer: switches above, and below them the viewer, whose pictures the kernel draws on request."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from threading import Lock, Thread
from typing import Any

import anywidget
import graphviz
import traitlets

from dagkit.errors import Error, Source
from dagkit.llvm.runner import Flags
from dagkit.steps import PHASES
from dagkit.view import SCRIPT, STYLE
from dagkit.view.comparison import Comparison
from dagkit.view.controls import Settings, Switchboard
from dagkit.view.graphs import FilePath, draw_text, render, save_graph, side_by_side
from dagkit.view.panel import panel, standalone
from dagkit.view.runs import CompilerRun
from dagkit.view.widget import Bundled, progress

LONG_INPUT = 1000  # lines, from which the first compilation shows a progress bar


class BrowserState(anywidget.AnyWidget):
    """What static/backends.js is sent."""

    _esm, _css = SCRIPT, STYLE
    overview = traitlets.Any().tag(sync=True)
    frame = traitlets.Any().tag(sync=True)
    verdicts = traitlets.Any().tag(sync=True)
    busy = traitlets.Unicode().tag(sync=True)


class Explorer(Bundled):
    """A compilation to step through. `controls` has a widget for each switch, and `result` follows them."""

    _source: Source

    def __init__(
        self,
        compile: Callable[..., Any],
        source: Source,
        switches: Sequence[str] | None = None,
        *,
        llvm: bool = False,
        function: str | None = None,
        block: str | None = None,
        phase: str | None = None,
        **keywords: Any,
    ) -> None:
        """`phase` is where it opens: at the end of a phase, or at the first step of the rule of that name."""
        self.on_change: Callable[[], None] | None = None  # is called after each new run
        self._compile, self._keywords = compile, keywords
        self._run, self._llvm = lru_cache(8)(self._attempt), lru_cache(2)(CompilerRun.of_llvm)
        self._panel = lru_cache(128)(panel)
        self._board = Switchboard(switches or (), keywords, self._flip)
        self._beside = "llvm" if llvm else ""  # or "earlier"
        self._unfolded, self._answers, self._sending = False, 0, Lock()
        self._checker: Thread | None = None
        self._browser = BrowserState()
        self._browser.on_msg(lambda _browser, message, _buffers: self._receive(message))
        for each in progress([source], "Compiling") if source.text.count("\n") > LONG_INPUT else [source]:
            self._open(each, _bare(function), _bare(block), phase or "")
        if self.error and not (self.error.position or self.error.steps or llvm):
            # The fault is in the arguments, where no edit or flip can reach it.
            raise self.error.__cause__ or self.error
        if switches is None:
            self._board = Switchboard.for_target(self.result, keywords, self._flip)
        self.controls = self._board.controls
        self._show_run()
        super().__init__([*self._board.rows, self._browser])

    @property
    def result(self) -> Any:
        """The compilation with the present settings, or None if it was refused."""
        return self._now.result

    @property
    def error(self) -> Error | None:
        """Why the compilation was refused, if it was."""
        return self._now.error

    @property
    def verdict(self) -> Any:
        """Whether the result behaves as the IR does."""
        return self._now.verdict

    @property
    def step(self) -> int | None:
        """The index in `result.steps` of the step on show. Set it to go there."""
        shown = self._now.find(self._comparison.bookmark)
        return shown.step if shown else None

    @step.setter
    def step(self, index: int) -> None:
        self._go(self._comparison.main, range(len(self._now.steps))[index])

    @property
    def source(self) -> str:
        """The IR, with the learner's edits. Set it to compile another text."""
        return self._source.text

    @source.setter
    def source(self, text: str) -> None:
        with self._working("Compiling…"):
            self._source = self._source._replace(text=text)

    def start_over(self, source: Source, phase: str | None, values: Mapping[str, Any]) -> None:
        """Open on another input and these values of the controls: at `phase`, or where it was refused."""
        self._board.put(values)
        self._beside = ""
        self._open(source, "", "", phase or "")
        if self.error and self.error.steps:
            self._comparison.go(0, len(self.error.steps) - 1)
        self._show_run()

    def summary(self) -> str:
        return f"dagkit explorer {self._board}".strip() + f"\n{self._headline()}"

    def still(self) -> bytes:
        view, phase = self._comparison, self._comparison.bookmark.phase
        sides = zip(view.sides, view.shown(), view.titles)
        graphs = [standalone(side, at, f"{title}, in {phase}") for side, at, title in sides if at]
        return render(side_by_side(graphs) if len(graphs) > 1 else self._graph(), "png")

    def save(self, path: FilePath) -> None:
        """Write the picture on show, dagkit's or real LLVM's, as an .svg, .png or .dot file."""
        save_graph(self._graph(), path)

    def _graph(self) -> graphviz.Digraph:
        side = self._comparison.sides[self._comparison.lead]
        shown = side.find(self._comparison.bookmark)
        return standalone(side, shown, self.summary()) if shown else draw_text(self.summary().split("\n"))

    def _headline(self) -> str:
        side, mark = self._comparison.sides[self._comparison.lead], self._comparison.bookmark
        shown = side.find(mark)
        if self.error or shown is None:
            return str(self.error or "Nothing changed.")
        step = side.steps[shown.step]
        what = repr(step) if shown.marked else f"after {mark.phase}"
        return f"@{step.function} {what}" if step.function else what

    def _attempt(self, source: Source, settings: Settings) -> CompilerRun:
        return CompilerRun.attempt(self._compile, source, self._keywords | dict(settings))

    def _compare(self) -> Comparison:
        """Compile as the IR and the controls now ask, and put the chosen run beside that."""
        self._now = self._run(self._source, self._board.settings())
        if self._beside == "earlier" and self._earlier:
            settings, titles = self._earlier
            return Comparison(self.source, [self._run(self._source, settings), self._now], titles, main=1)
        if self._beside == "llvm":
            return Comparison(self.source, [self._now, self._llvm(self.source, Flags.among(self._keywords))])
        return Comparison(self.source, [self._now])

    def _open(self, source: Source, function: str, block: str, where: str) -> None:
        """Go to the opening place of an input, and give notice if there is no such place."""
        self._source = source._replace(name=Path(source.name).name)  # a saved output names no folder
        self._earlier: tuple[Settings, list[str]] | None = None  # before the last flip, and both runs' titles
        self._comparison, self._notice = self._compare(), ""
        run = self._comparison.sides[self._comparison.lead]
        self._comparison.bookmark = mark = run.opening(function, block, where)
        if self.error:
            return
        if function and function not in run.outline:
            self._notice = f"There are no steps for @{function}. The functions are {', '.join(run.outline)}."
        elif block and not any(block in blocks for blocks in run.outline.values()):
            self._notice = f"There are no steps for the block %{block}."
        elif where not in ("", *PHASES, mark.rule):
            self._notice = f"No rule named {where} ran, and the phases are {', '.join(PHASES)}."

    def _flip(self, earlier: Settings, before: str, now: str) -> None:
        with self._working("Compiling…"):
            self._earlier = earlier, [f"Before: {before}", f"Now: {now}"]
            self._beside = self._beside or "earlier"

    def _receive(self, message: dict[str, Any]) -> None:
        match message:
            case {"go": request}:
                self._go(**request)
            case {"unfold": unfolded}:
                self._unfolded = unfolded
                self._show_step()
            case {"edit": text}:
                self.source = text
            case {"compare": beside}:
                with self._working("Running LLVM…" if beside == "llvm" else "Compiling…"):
                    self._beside = beside
            case {"check": _} if self._checker is None:  # in a thread, so that the learner can go on stepping
                self._checker = Thread(target=self._check, args=[self._comparison], daemon=True)
                self._checker.start()

    def _go(self, side: int, step: int = -1, whole_phase: bool = False, centre: int | None = None) -> None:
        sides = self._comparison.sides  # a request can arrive after a flip has changed them
        if side < len(sides) and 0 <= step < len(sides[side].steps):
            self._comparison.go(side, step, whole_phase)
        self._show_step(centre)

    def _check(self, comparison: Comparison) -> None:
        verdicts = comparison.verdicts()
        with self._sending:
            if comparison is self._comparison:
                self._browser.verdicts = verdicts

    @contextmanager
    def _working(self, what: str) -> Iterator[None]:
        """Around a change that needs a new run. The viewer shows `what` if that takes a while."""
        self._browser.busy, self._notice = what, ""
        try:
            yield
            mark, self._comparison = self._comparison.bookmark, self._compare()
            self._comparison.bookmark = mark
            self._show_run()
        finally:
            self._browser.busy = ""

    def _show_run(self) -> None:
        choices = [("", "No comparison" if self._beside else "Compare with…")]
        choices += [("earlier", "Beside the last run")] if self._earlier else []
        choices += [("llvm", "Beside real LLVM 22")] if self.result or self.error else []
        extras = {"choices": choices, "beside": self._beside, "notice": self._notice}
        with self._sending, self._browser.hold_sync():
            self._browser.overview = self._comparison.overview() | extras
            self._browser.verdicts = self._checker = None
            self._show_step()
        if self.on_change:
            self.on_change()

    def _show_step(self, centre: int | None = None) -> None:
        view = self._comparison
        panels = [
            at and self._panel(side, at, self._unfolded, centre if number == view.lead else None)
            for number, (side, at) in enumerate(zip(view.sides, view.shown()))
        ]
        self._answers += 1  # so that every request is answered, even by the same picture
        place = {"lead": view.lead, "phase": view.bookmark.phase}
        self._browser.frame = place | {"panels": panels, "serial": self._answers}


def _bare(name: str | None) -> str:
    return "" if name is None else str(name).lstrip("@%")
