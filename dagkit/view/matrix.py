"""A table of inputs against the values of one switch. A click opens that cell in the explorer below it."""

from collections.abc import Callable, Mapping
from itertools import product
from typing import Any

import ipywidgets

from dagkit.errors import Error, Source
from dagkit.view import show
from dagkit.view.controls import OWN_FUNCTION, spell
from dagkit.view.explorer import Explorer
from dagkit.view.graphs import draw_text, render
from dagkit.view.runs import CompilerRun
from dagkit.view.widget import Bundled


class Matrix(Bundled):
    """`cells[input][value]` says what became of an input. An edit in the explorer changes its row."""

    def __init__(
        self,
        compile: Callable[..., Any],
        sources: Mapping[str, Source],
        switch: str,
        describe: Callable[[Any], object],
        *,
        phase: str | None = None,
        **keywords: Any,
    ) -> None:
        if not sources:
            raise Error("a matrix needs at least one input")
        self._compile, self._describe, self._keywords = compile, describe, keywords
        self._originals = {name: Source(str(name), source.text) for name, source in sources.items()}
        self._texts = {name: source.text for name, source in sources.items()}  # with the learner's edits
        self._row, self._phase = next(iter(sources)), phase
        self.explorer = Explorer(compile, self._originals[self._row], [switch], phase=phase, **keywords)
        self.controls, self._control = self.explorer.controls, self.explorer.controls[switch]
        if not isinstance(self._control.value, bool | str):
            raise Error(f"{switch} has no list of values to make columns of")
        self._values = getattr(self._control, "options", None) or (True, False)
        self.cells = {name: {value: self._outcome(name, value) for value in self._values} for name in sources}
        self._buttons = {cell: self._button(*cell) for cell in product(sources, self._values)}
        self._labels = {name: ipywidgets.Label(name) for name in sources}
        grid = [ipywidgets.Label(title) for title in (f"{switch} =", *map(spell, self._values))]
        for name in sources:
            grid += [self._labels[name], *(self._buttons[name, value] for value in self._values)]
        columns = f"max-content repeat({len(self._values)}, minmax(0, 1fr))"
        table = ipywidgets.GridBox(grid, layout={"grid_template_columns": columns}).add_class("dk-matrix")
        self.explorer.children = self.explorer.children[-1:]  # the table stands in for the control
        self.explorer.on_change = self._follow
        self._follow()
        super().__init__([table, self.explorer])

    def choose(self, name: str, value: Any) -> None:
        """Show one cell's compilation in the explorer, as a click on it does."""
        if value not in self.cells.get(name, ()):
            raise Error(f"the matrix has no cell for {name!r} and {value!r}")
        self._row = name
        values = {self._control.description: value}
        self.explorer.start_over(self._originals[name], self._texts[name], self._phase, values)

    def summary(self) -> str:
        rows = ([name, *row.values()] for name, row in self.cells.items())
        return repr(show.table([self._control.description, *map(spell, self._values)], rows))

    def still(self) -> bytes:
        return render(draw_text(self.summary().split("\n")), "png")

    def _outcome(self, name: str, value: Any) -> str:
        """The description of the result or, after a cross, the first words of the refusal."""
        setting = {} if value == OWN_FUNCTION else {self._control.description: value}
        run = CompilerRun.attempt(self._compile, Source(name, self._texts[name]), self._keywords | setting)
        if run.result is None:
            return f"✗ {run.error.cause.partition(':')[0] if run.error else 'not IR'}"
        return str(self._describe(run.result))

    def _button(self, name: str, value: Any) -> Any:
        button = ipywidgets.Button(layout={"width": "auto"})
        button.on_click(lambda _: self.choose(name, value))
        return button

    def _follow(self) -> None:
        """Bring the table up to date with the explorer."""
        if self.explorer.source != self._texts[self._row]:
            self._texts[self._row] = self.explorer.source
            is_edited = self.explorer.source != self._originals[self._row].text
            self._labels[self._row].value = f"{self._row} (edited)" if is_edited else self._row
            for value in self._values:
                self._buttons[self._row, value].description = "working…"
                self.cells[self._row][value] = self._outcome(self._row, value)
        for (name, value), button in self._buttons.items():
            button.description = self.cells[name][value]
            button.tooltip = f"{button.description}: click to step through it below"
            (button.add_class if button.description.startswith("✗") else button.remove_class)("dk-failed")
            is_open = (name, value) == (self._row, self._control.value)
            (button.add_class if is_open else button.remove_class)("dk-open")
