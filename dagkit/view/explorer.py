"""The explorer: switches above, and below them the viewer, whose frames the kernel makes on request."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import graphviz

from dagkit.errors import Error, Source
from dagkit.steps import PHASES
from dagkit.view.base import Bundled, progress
from dagkit.view.controls import Switchboard
from dagkit.view.graphs import draw_text, render
from dagkit.view.picture import save_graph, standalone
from dagkit.view.session import Session
from dagkit.view.viewer import Viewer

LONG_INPUT = 1000  # lines, from which the first compilation shows a progress bar


class Explorer(Bundled):
    """A compilation to step through. `controls` has a widget for each switch, and `result` follows them."""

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
        self._board = Switchboard(switches or (), keywords, self._flip)
        source = source._replace(name=Path(source.name).name)  # a saved output names no folder
        self._session = session = Session(compile, source, keywords)
        self._viewer, self._frames = Viewer(), 0
        self._viewer.on_msg(lambda _viewer, message, _buffers: self._receive(message))
        session.settings, session.beside = self._board.settings(), "llvm" if llvm else ""
        work = [session.restage]
        for part in progress(work, "Compiling") if session.source.text.count("\n") > LONG_INPUT else work:
            part()
        if self.error and not (self.error.position or self.error.steps or llvm):
            # The fault is in the arguments, where no edit or flip can reach it.
            raise self.error.__cause__ or self.error
        if switches is None:
            self._board = Switchboard.for_target(self.result, keywords, self._flip)
            session.settings = self._board.settings()
        self._notice = self._open_at(_bare(function), _bare(block), phase)
        self._show_run()
        super().__init__([*self._board.rows, self._viewer])

    @property
    def controls(self) -> dict[str, Any]:
        """The ipywidgets control of each switch."""
        return self._board.controls

    @property
    def result(self) -> Any:
        """The compilation with the present settings, or None if it was refused."""
        return self._session.run.result

    @property
    def error(self) -> Error | None:
        """Why the compilation was refused, if it was."""
        return self._session.run.error

    @property
    def verdict(self) -> Any:
        """Whether the result behaves as the IR does."""
        return self._session.run.recording.verdict

    @property
    def step(self) -> int | None:
        """The index in `result.steps` of the step on show. Set it to go there."""
        at = self._session.positions()[self._session.stage.main]
        return at[0] if at else None

    @step.setter
    def step(self, index: int) -> None:
        self._session.go(self._session.stage.main, range(len(self._session.run.recording.steps))[index])
        self._show_frame()

    @property
    def source(self) -> str:
        """The IR, with the learner's edits. Set it to compile another text."""
        return self._session.source.text

    @source.setter
    def source(self, text: str) -> None:
        with self._working("Compiling…"):
            self._session.source = self._session.source._replace(text=text)

    def start_over(self, source: Source, phase: str | None, values: Mapping[str, Any]) -> None:
        """Open on another input and these values of the controls: at `phase`, or where it was refused."""
        session = self._session
        self._board.put(values)
        session.source, session.settings = (
            source._replace(name=Path(source.name).name),
            self._board.settings(),
        )
        session.earlier, session.beside = None, ""
        session.restage()
        self._notice = self._open_at(None, None, phase)
        if self.error and self.error.steps:
            session.go(0, len(self.error.steps) - 1)
        self._show_run()

    def summary(self) -> str:
        return f"dagkit explorer {self._board}".strip() + f"\n{self._headline()}"

    def still(self) -> bytes:
        session = self._session
        sides = zip(session.stage.sides, session.positions(), session.stage.titles)
        graphs = [
            standalone(side, at, f"{title}, in {session.place.phase}") for side, at, title in sides if at
        ]
        if len(graphs) < 2:
            return render(self._graph(), "png")
        from dagkit.view.plots import side_by_side  # Matplotlib takes a while to import

        return side_by_side([render(graph, "png") for graph in graphs])

    def save(self, path: str | PathLike[str]) -> None:
        """Write the picture on show, dagkit's or real LLVM's, as an .svg, .png or .dot file."""
        save_graph(self._graph(), path)

    def _graph(self) -> graphviz.Digraph:
        session = self._session
        side, at = session.stage.sides[session.lead], session.positions()[session.lead]
        return standalone(side, at, self.summary()) if at else draw_text([*self.summary().split("\n")])

    def _headline(self) -> str:
        session = self._session
        at = session.positions()[session.lead]
        if self.error or at is None:
            return str(self.error or "Nothing changed.")
        step = session.stage.sides[session.lead].steps[at[0]]
        what = repr(step) if at[1] else f"after {session.place.phase}"
        return f"@{step.function} {what}" if step.function else what

    def _open_at(self, function: str | None, block: str | None, where: str | None) -> str:
        """Go to the opening place, and say if there is no such place."""
        recording = self._session.stage.sides[self._session.lead]
        self._session.place = place = recording.opening(function, block, where)
        if function and function not in recording.outline and not self.error:
            return f"There are no steps for @{function}. The functions are {', '.join(recording.outline)}."
        if block and not any(block in blocks for blocks in recording.outline.values()) and not self.error:
            return f"There are no steps for the block %{block}."
        if where and where not in (*PHASES, place.rule) and not self.error:
            return f"No rule named {where} ran, and the phases are {', '.join(PHASES)}."
        return ""

    def _flip(self, before: str, now: str) -> None:
        session = self._session
        with self._working("Compiling…"):
            session.earlier, session.settings = session.settings, self._board.settings()
            session.titles = before, now
            session.beside = session.beside or "earlier"

    def _receive(self, message: dict[str, Any]) -> None:
        if "go" in message:
            self._go(**message["go"])
        elif "unfold" in message:
            self._session.unfolded = message["unfold"]
            self._show_frame()
        elif "edit" in message:
            self.source = message["edit"]
        elif "compare" in message:
            with self._working("Running LLVM…" if message["compare"] == "llvm" else "Compiling…"):
                self._session.beside = message["compare"]
        elif "check" in message:
            self._viewer.check()

    def _go(self, side: int, step: int = -1, whole_phase: bool = False, centre: int | None = None) -> None:
        sides = self._session.stage.sides  # a request can arrive after a flip has changed them
        if side < len(sides) and 0 <= step < len(sides[side].steps):
            self._session.go(side, step, whole_phase)
        self._show_frame(centre)

    @contextmanager
    def _working(self, what: str) -> Iterator[None]:
        """Around a change that needs a new run. The viewer shows `what` if that takes a while."""
        self._viewer.busy, self._notice = what, ""
        try:
            yield
            self._session.restage()
            self._show_run()
        finally:
            self._viewer.busy = ""

    def _show_run(self) -> None:
        session = self._session
        choices = [("", "Compare with…" if not session.beside else "No comparison")]
        choices += [("earlier", "Beside the last run")] if session.earlier is not None else []
        choices += [("llvm", "Beside real LLVM 22")] if self.result or self.error else []
        extras = {"choices": choices, "beside": session.beside, "notice": self._notice}
        with self._viewer.showing(session.stage, extras):
            self._show_frame()
        if self.on_change:
            self.on_change()

    def _show_frame(self, centre: int | None = None) -> None:
        self._frames += 1  # so that every request is answered, even by the same picture
        self._viewer.frame = self._session.frame(centre) | {"serial": self._frames}


def _bare(name: str | None) -> str | None:
    return None if name is None else str(name).lstrip("@%")
