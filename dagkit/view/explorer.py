"""The explorer: switches above, and below them the viewer, whose pictures the kernel draws on request."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from threading import Lock, Thread
from typing import Any

import graphviz
import ipywidgets
import traitlets

from dagkit.errors import Error, Source
from dagkit.llvm.runner import Flags
from dagkit.steps import PHASES
from dagkit.view import SCRIPT, STYLE
from dagkit.view.audits import AUDIT_SECONDS, time_limit
from dagkit.view.comparison import Comparison
from dagkit.view.controls import Settings, Switchboard, telling_switches
from dagkit.view.graphs import FilePath, draw_text, render, save_graph, side_by_side
from dagkit.view.page import Page
from dagkit.view.panel import Framing, panel, standalone
from dagkit.view.runs import CompilerRun
from dagkit.view.widget import Bundled, Connection, draft_keys, progress, running_cell

LONG_INPUT = 1000  # lines, from which the first compilation shows a progress bar
MAX_EDITED_DUMP = 1 << 20  # characters; a browser keeps no longer edit


class ExplorerConnection(Connection):
    """What static/backends.js is sent."""

    _esm, _css = SCRIPT, STYLE
    overview = traitlets.Any().tag(sync=True)
    frame = traitlets.Any().tag(sync=True)
    verdicts = traitlets.Any([]).tag(sync=True)  # empty until the check is done
    audits = traitlets.Any([]).tag(sync=True)  # and until the audit is, which comes after it


class Explorer(Bundled):
    """A compilation to step through. `controls` has a widget for each switch, and `result` follows them."""

    _source: Source
    _earlier: tuple[Settings, list[str]] | None  # the settings before the last flip, and both runs' titles
    _centre: int | None  # the node that the picture is drawn around
    _checker: Thread | None
    _selection: dict[str, Any] | None  # as static/selection.js last reported it

    def __init__(
        self,
        compile: Callable[..., Any],
        source: Source,
        switches: Sequence[str] | None = None,
        *,
        second: Source | None = None,
        llvm: bool = False,
        audit: float = AUDIT_SECONDS,
        function: str | None = None,
        block: str | None = None,
        phase: str | None = None,
        **keywords: Any,
    ) -> None:
        """`phase` is where it opens: at the end of a phase, or at the first step of the rule of that name.

        With a `second` source, both are dumps, and they are the two sides.
        `audit` is the time in seconds that each of real LLVM's sides is audited for, in the background.
        """
        keywords |= getattr(compile, "keywords", {})  # `passes` come bound to the function
        if llvm and "passes" in keywords:
            raise Error("llvm=True shows LLVM's back end, which is no comparison for IR passes alone")
        self.on_change: Callable[[], None] | None = None  # is called after each new run
        self._keywords, self._switches, self._second = keywords, switches, second
        self._run = lru_cache(8)(lambda ir, flips: CompilerRun.attempt(compile, ir, keywords | dict(flips)))
        self._llvm, self._panel = lru_cache(2)(CompilerRun.of_llvm), lru_cache(128)(panel)
        self._board = Switchboard(self._offered(source.text), keywords, self._flip)
        self._beside = "llvm" if llvm else ""  # or "earlier"
        self._cell, self._audit_seconds = running_cell(), time_limit(audit)
        self._unfolded, self._serial, self._sending = False, 0, Lock()
        self._browser = ExplorerConnection(self._receive)
        for _ in progress([source], "Compiling") if source.text.count("\n") > LONG_INPUT else [source]:
            self._open(source, source.text, _bare(function), _bare(block), phase or "")
        if self.error and not (self.error.position or self.error.steps or llvm):
            # The fault is in the arguments, where no edit or flip can reach it.
            raise self.error.__cause__ or self.error
        self._show_run()
        # The switches have a box of their own, so that others can take their place while the viewer stays.
        self._switch_rows = ipywidgets.VBox(self._board.rows)
        super().__init__([self._switch_rows, self._browser])

    @property
    def controls(self) -> dict[str, Any]:
        """The ipywidgets control of each switch."""
        return self._board.controls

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
        shown = self._comparison.shown()[self._comparison.main]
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
            if self._switches is None and (names := self._offered(text)) != list(self.controls):
                self._board, self._earlier = Switchboard(names, self._keywords, self._flip), None
                self._switch_rows.children = self._board.rows

    def start_over(self, original: Source, text: str, phase: str | None, values: Mapping[str, Any]) -> None:
        """Open another input, as edited to `text`, with these values of the controls."""
        self._board.put(values)
        self._beside = ""
        self._open(original, text, "", "", phase or "")
        if self.error and self.error.steps:
            self._comparison.go(0, len(self.error.steps) - 1)
        self._show_run()

    def summary(self) -> str:
        return f"dagkit explorer {self._board}".strip() + f"\n{self._headline(self._comparison.lead)}"

    def still(self) -> bytes:
        return render(self._graph(), "png")

    def save(self, path: FilePath) -> None:
        """Write what is on show: the picture as .svg, .png or .dot, or all the steps as an .html page."""
        if Path(path).suffix.lower() == ".html":
            Path(path).write_text(self._page(), encoding="utf-8")
        else:
            save_graph(self._graph(), path)

    def _page(self) -> str:
        view = self._comparison
        title = " and ".join(view.titles) if self._second else f"{self._source.name} {self._board}".strip()
        framings = map(self._framing, range(len(view.sides)))
        return Page(view, framings, self._selection, self._audit_seconds).html(title)

    def _graph(self) -> graphviz.Digraph:
        """Each side's picture, with its own caption."""
        view, graphs = self._comparison, []
        for number, (side, shown) in enumerate(zip(view.sides, view.shown())):
            caption = f"{view.titles[number]}\n{self._headline(number)}" if view.sides[1:] else self.summary()
            graph = shown and standalone(side, shown, caption, self._framing(number))
            graphs.append(graph or draw_text(caption.split("\n")))
        return side_by_side(graphs) if graphs[1:] else graphs[0]

    def _headline(self, number: int) -> str:
        side, shown = self._comparison.sides[number], self._comparison.shown()[number]
        if side.error or shown is None:
            return side.message or ("It has nothing like this." if side.steps else "Nothing changed.")
        step = side.steps[shown.step]
        what = repr(step) if shown.marked else f"after {self._comparison.bookmark.phase}"
        return f"@{step.function} {what}" if step.function else what

    def _framing(self, number: int) -> Framing:
        return Framing(self._unfolded, self._centre if number == self._comparison.lead else None)

    def _offered(self, text: str) -> Sequence[str]:
        if self._second:
            return []
        return telling_switches(text, self._keywords) if self._switches is None else self._switches

    def _compare(self) -> Comparison:
        """Compile as the IR and the controls now ask, and put the chosen run beside that."""
        self._centre = None
        if self._second:
            pair = Comparison.of_dumps(self._original._replace(text=self.source), self._second)
            self._now = pair.sides[pair.main]
            return pair
        self._now = self._run(self._source, self._board.settings())
        if self._beside == "earlier" and self._earlier:
            settings, titles = self._earlier
            return Comparison(self.source, [self._run(self._source, settings), self._now], titles, main=1)
        if self._beside == "llvm" and self._now.title == "dagkit":
            return Comparison(self.source, [self._now, self._llvm(self.source, Flags.among(self._keywords))])
        return Comparison(self.source, [self._now])

    def _open(self, original: Source, text: str, function: str, block: str, where: str) -> None:
        """Go to the opening place of an input, and give notice if there is no such place."""
        self._original = original
        self._keys, self._selection = draft_keys(original, self._cell), None
        self._source = Source(Path(original.name).name, text)  # a saved output names no folder
        self._earlier = None
        self._comparison, self._notice = self._compare(), ""
        run = self._comparison.sides[self._comparison.lead]
        self._comparison.bookmark = mark = run.opening(function, block, where)
        self._comparison.is_placed = bool(function or block or where)
        if self.error:
            return
        if function and function not in run.outline:
            self._notice = f"There are no steps for @{function}. The functions are {', '.join(run.outline)}."
        elif block and block != mark.block:
            self._notice = f"There are no steps for the block %{block}."
        elif where not in ("", *PHASES, mark.rule):
            self._notice = f"No rule named {where} ran, and the phases are {', '.join(PHASES)}."

    def _flip(self, earlier: Settings, before: str, now: str) -> None:
        with self._working("Compiling…"):
            self._earlier = earlier, [f"Before: {before}", f"Now: {now}"]
            self._beside = self._beside or "earlier"

    def _receive(self, request: dict[str, Any]) -> None:
        """A step's number or an edit names what it was meant for, and is dropped if that has gone since."""
        match request:
            case {"go": place, "serial": self._serial}:
                self._go(**place)
            case {"edit": text, "input": input} if input == self._keys["input"]:
                self.source = self._original.text if text is None else text
            case {"unfold": unfolded}:
                self._unfolded = unfolded
                self._show_step()
            case {"compare": beside}:
                with self._working("Running LLVM…" if beside == "llvm" else "Compiling…"):
                    self._beside = beside
            case {"select": selection}:
                self._selection, self._comparison.is_placed = selection, True
            case {"save": _}:
                self._browser.send({"page": self._page()})
            case {"check": _} if self._checker is None:  # in a thread, so that the learner can go on stepping
                self._checker = Thread(target=self._check, args=[self._comparison], daemon=True)
                self._checker.start()

    def _go(self, side: int, step: int | None, whole_phase: bool = False, centre: int | None = None) -> None:
        if step is not None:
            self._comparison.go(side, step, whole_phase)
        self._comparison.lead, self._centre = side, centre
        self._show_step()

    def _check(self, comparison: Comparison) -> None:
        self._tell(comparison, "verdicts", comparison.verdicts())
        self._tell(comparison, "audits", comparison.audits(self._audit_seconds))

    def _tell(self, comparison: Comparison, trait: str, value: Any) -> None:
        """Send the outcome of slow work, unless other runs are on show by now."""
        with self._sending:
            if comparison is self._comparison:
                setattr(self._browser, trait, value)

    @contextmanager
    def _working(self, what: str) -> Iterator[None]:
        """Around a change that needs a new run. The viewer shows `what` if that takes a while."""
        self._browser.busy, self._notice = what, ""
        try:
            yield
            mark, self._comparison = self._comparison.bookmark, self._compare()
            self._comparison.resume(mark)
            self._show_run()
        finally:
            self._browser.busy = ""

    def _show_run(self) -> None:
        choices = {"": "No comparison" if self._beside else "Compare with…"}
        if self._earlier:
            choices["earlier"] = "Beside the last run"
        if self._now.title == "dagkit" and "passes" not in self._keywords:
            choices["llvm"] = "Beside real LLVM 22"
        self._serial += 1
        extras = {"choices": choices, "beside": self._beside, "notice": self._notice, "serial": self._serial}
        extras["willAudit"] = bool(self._audit_seconds) and any(
            side.evidence for side in self._comparison.sides
        )
        is_fixed = self._now.dump and (self._second or len(self.source) > MAX_EDITED_DUMP)
        extras |= {**self._keys, "isEditable": not is_fixed, "isEdited": self.source != self._original.text}
        with self._sending, self._browser.hold_sync():
            self._checker, self._browser.audits = None, []
            self._browser.overview, self._browser.verdicts = self._comparison.overview() | extras, []
            self._show_step()
        if self.on_change:
            self.on_change()

    def _show_step(self) -> None:
        view = self._comparison
        sides = enumerate(zip(view.sides, view.shown()))
        panels = [shown and self._panel(side, shown, self._framing(n)) for n, (side, shown) in sides]
        self._browser.frame = view.frame(panels)


def _bare(name: str | None) -> str:
    return "" if name is None else str(name).lstrip("@%")
