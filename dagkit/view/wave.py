"""The wave widget: lanes against time, with the code, its blocks, the saved masks and each lane's result."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import anywidget
import traitlets

from dagkit.errors import Error, Source
from dagkit.ir.types import PointerType
from dagkit.run.arguments import Parameter, parameters
from dagkit.run.calls import definition
from dagkit.run.executor import WAVE_SIZE
from dagkit.run.invoke import read_number
from dagkit.run.memory import Memory
from dagkit.view.base import Bundled
from dagkit.view.controls import Switchboard
from dagkit.view.graphs import draw_text, render, themed_svg
from dagkit.view.stage import STATIC, style
from dagkit.view.wave_pictures import flow_graph, lanes_picture
from dagkit.view.wave_trace import Trace

DEFAULT_LANES = 8
MAX_DRAWN_BLOCKS = 150


class Player(anywidget.AnyWidget):
    """The kernel's end of static/wave.js, which gets the whole run at once and steps through it alone."""

    _esm = "\n".join((STATIC / name).read_text(encoding="utf-8") for name in ("dom.js", "wave.js"))
    _css = style() + (STATIC / "wave.css").read_text(encoding="utf-8")
    run = traitlets.Dict().tag(sync=True)
    step = traitlets.Int().tag(sync=True)
    busy = traitlets.Bool().tag(sync=True)


class WaveView(Bundled):
    """A function running on one wave. `controls` has a widget for each switch, and the run follows them."""

    def __init__(
        self,
        compile: Callable[..., Any],
        source: Source,
        function: str | None = None,
        inputs: Sequence[Any] | None = None,
        switches: Sequence[str] = (),
        **keywords: Any,
    ) -> None:
        """`inputs` has a row of arguments for each lane. A pointer that is left out gets its own buffer."""
        keywords = {"target": "amdgpu", **keywords}
        self._board = Switchboard(switches, keywords, lambda _before, _now: self._update())
        self._compile = lru_cache(maxsize=8)(lambda settings: compile(source, **keywords | dict(settings)))
        self.result = self._compile(self._board.settings())
        module = self.result.original
        if not self.result.target.memory_model.is_wave:
            raise Error(f"only AMDGPU code runs on a wave, and this is for {self.result.target.name}")
        self._name = definition(module, function or next((each.name for each in module.definitions), "")).name
        self._parameters = parameters(
            module.functions[self._name], Memory(self.result.target.memory_model, module.layout)
        )
        self._known_rows: dict[int, list[Any]] = {}  # also of the lanes that have been taken away
        self._player = Player()
        self._player.on_msg(lambda _player, message, _buffers: self._receive(message))
        self.inputs = [self._default_row(lane) for lane in range(DEFAULT_LANES)] if inputs is None else inputs
        super().__init__([*self._board.rows, self._player])

    @property
    def controls(self) -> dict[str, Any]:
        """The ipywidgets control of each switch."""
        return self._board.controls

    @property
    def inputs(self) -> Sequence[Any]:
        """Each lane's arguments, with the learner's edits. Set it to run others."""
        return [tuple(row) for row in self._rows]

    @inputs.setter
    def inputs(self, inputs: Sequence[Any]) -> None:
        if not 1 <= len(inputs) <= WAVE_SIZE:
            raise Error(f"a wave takes inputs for 1 to {WAVE_SIZE} lanes, not {len(inputs)}")
        rows = [row if isinstance(row, list | tuple) else [row] for row in inputs]
        rows = [
            [x for value in row for x in (value if isinstance(value, tuple) else [value])] for row in rows
        ]
        self._run([[*row, *map(_left_out, self._parameters[len(row) :])] for row in rows])

    @property
    def wrong_lanes(self) -> list[int]:
        """The lanes that did not do what the IR says."""
        return list(self._trace.wrong) if self._trace else []

    @property
    def step(self) -> int:
        """The index of the instruction on show, among those that the wave ran. Set it to go there."""
        return int(self._player.step)

    @step.setter
    def step(self, index: int) -> None:
        self._player.step = range(len(self._trace.moments) if self._trace else 1)[index]

    def summary(self) -> str:
        lines = [f"dagkit wave @{self._name} {self._board}".strip(), self._player.run["headline"]]
        if trace := self._trace:
            for lane, label in enumerate(self._labels()):
                wanted = f", should be {trace.text(trace.expected, lane)}" if lane in trace.wrong else ""
                lines.append(f"{label} -> {trace.text(trace.results, lane)}{wanted}")
        return "\n".join(lines)

    def still(self) -> bytes:
        if self._trace is None:
            return render(draw_text(self.summary().split("\n")), "png")
        title = f"@{self._name} {self._board}\n{self._trace.headline()}"
        return lanes_picture(self._trace, self._labels(), title)

    def _labels(self) -> list[str]:
        return [f"lane {lane} ({', '.join(map(_shown, row))})" for lane, row in enumerate(self._rows)]

    def _default_row(self, lane: int) -> list[Any]:
        """Small numbers that differ from lane to lane, so that branches go both ways."""
        return [
            None
            if isinstance(each.type, PointerType)
            else (3 if each.is_uniform else lane * (2 * index + 1) % (9 + 2 * index) + index)
            % (1 << each.bits)
            for index, each in enumerate(self._parameters)
        ]

    def _run(self, rows: list[list[Any]]) -> None:
        """Run these inputs. If they are refused, nothing changes."""
        self._player.busy = True
        try:
            self.result = self._compile(self._board.settings())
            trace = Trace(self.result, self.result.original.functions[self._name], rows)
        finally:
            self._player.busy = False
        self._trace: Trace | None = trace
        self._rows = rows
        self._known_rows.update(enumerate(rows))
        self._player.run = _for_browser(trace) | {
            "parameters": [f"{each.type} {each.name}" for each in self._parameters],
            "inputs": [list(map(_shown, row)) for row in rows],
        }

    def _update(self) -> None:
        try:
            self._run(self._rows)
        except Error as error:
            self.result = self._trace = None
            self._player.run = {"headline": str(error), "ok": False}

    def _receive(self, message: dict[str, Any]) -> None:
        rows = [list(row) for row in self._rows]
        try:
            match message:
                case {"lanes": int(count)} if 1 <= count <= WAVE_SIZE:
                    rows = [*rows[:count], *(self._new_row(lane) for lane in range(len(rows), count))]
                case {"lanes": _}:
                    raise Error(f"a wave has 1 to {WAVE_SIZE} lanes")
                case {"lane": lane, "parameter": index, "text": text} if lane < len(rows):
                    parameter = self._parameters[index]
                    is_buffer = isinstance(parameter.type, PointerType) and text.strip() in ("", "buffer")
                    for row in rows if parameter.is_uniform else [rows[lane]]:
                        row[index] = None if is_buffer else read_number(text)
            self._run(rows)
            self._player.send({"refusal": ""})
        except Error as error:
            self._player.send({"refusal": error.cause})

    def _new_row(self, lane: int) -> list[Any]:
        choices = zip(self._parameters, self._rows[0], self._known_rows.get(lane) or self._default_row(lane))
        return [shared if each.is_uniform else own for each, shared, own in choices]


def _left_out(parameter: Parameter) -> None:
    if not isinstance(parameter.type, PointerType):
        raise Error(f"each lane needs a value for {parameter.type} {parameter.name}")


def _shown(value: Any) -> str:
    return str(value) if isinstance(value, int | float) else "buffer"


def _for_browser(trace: Trace) -> dict[str, Any]:
    """A mask travels as a text of 0s and 1s, lane 0 first: JavaScript's numbers are too narrow for it."""

    def bits(mask: int | None) -> str | None:
        return None if mask is None else f"{mask:064b}"[::-1][: len(trace.lanes)]

    return {
        "headline": trace.headline(),
        "ok": not trace.verdict,
        "length": trace.length,
        "blocks": [
            {"name": each.name, "label": each.label, "code": [line.text for line in each.instructions]}
            for each in trace.blocks
        ],
        "graph": themed_svg(flow_graph(trace.blocks)) if len(trace.blocks) <= MAX_DRAWN_BLOCKS else "",
        "visits": trace.visits(),
        "moments": [
            each._asdict()
            | {"exec": bits(each.exec), "masks": {name: bits(m) for name, m in each.masks.items()}}
            for each in trace.moments
        ],
        "lanes": [
            {
                "spans": trace.spans(lane),
                "result": trace.text(trace.results, lane),
                "expected": trace.text(trace.expected, lane),
                "wrong": lane in trace.wrong,
            }
            for lane in trace.lanes
        ],
    }
