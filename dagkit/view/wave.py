"""The wave widget: lanes against time, with the code, its blocks, the saved masks and each lane's result."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any

import traitlets

from dagkit.errors import Error, Source
from dagkit.ir.types import PointerType
from dagkit.run.arguments import Parameter, parameters
from dagkit.run.calls import definition
from dagkit.run.executor import WAVE_SIZE
from dagkit.run.invoke import read_number
from dagkit.run.memory import Memory
from dagkit.view import STYLE, static
from dagkit.view.controls import Settings, Switchboard
from dagkit.view.effects import INPUTS, effect_on, flipped_boxes, showcase
from dagkit.view.graphs import draw_text, render
from dagkit.view.wave_pictures import for_browser, lanes_picture
from dagkit.view.wave_trace import WaveHistory
from dagkit.view.widget import Bundled, Connection, draft_keys, running_cell

DEFAULT_LANES = 8


class Player(Connection):
    """The kernel's end of static/wave.js, which gets the whole run at once and steps through it alone."""

    _esm, _css = static("dom.js", "kernel.js", "drafts.js", "wave.js"), STYLE + static("wave.css")
    run = traitlets.Any().tag(sync=True)
    step = traitlets.Int().tag(sync=True)
    effect = traitlets.Dict().tag(sync=True)  # of the last flip in the grid. The page asks for it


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
        self._board = Switchboard(switches, keywords, self._flipped)
        self.controls = self._board.controls
        self._compile = lru_cache(16)(lambda text, settings: compile(text, **keywords | dict(settings)))
        self._player = Player(self._receive)
        self._earlier: Settings | None = None  # the settings before the last flip
        self._showcase = ""  # a function on which that flip has a plainer effect
        self._own: tuple[Any, ...] = ()  # the learner's source, function and inputs, while that one is shown
        self._cell = running_cell()
        self._open(source, function, inputs)
        super().__init__([*self._board.rows, self._player])

    def _open(self, source: Source | str, function: str | None, inputs: Sequence[Any] | None) -> None:
        self.result = self._compile(source, self._board.settings())
        self._source, module, model = source, self.result.original, self.result.target.memory_model
        if not model.is_wave:
            raise Error(f"only AMDGPU code runs on a wave, and this is for {self.result.target.name}")
        first = next((defined.name for defined in module.definitions), "")
        self._name = definition(module, function or first).name
        self._parameters = parameters(module.functions[self._name], Memory(model, module.layout))
        self._known_rows: dict[int, list[Any]] = {}  # also of the lanes that have been taken away
        self.inputs = [self._default_row(lane) for lane in range(DEFAULT_LANES)] if inputs is None else inputs

    @property
    def inputs(self) -> Sequence[Any]:
        """Each lane's arguments, with the learner's edits. Set it to run others."""
        return [tuple(row) for row in self._rows]

    @inputs.setter
    def inputs(self, inputs: Sequence[Any]) -> None:
        if not 1 <= len(inputs) <= WAVE_SIZE:
            raise Error(f"a wave takes inputs for 1 to {WAVE_SIZE} lanes, not {len(inputs)}")
        rows = [_flat(row) for row in inputs]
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
        row: list[Any] = []
        for index, parameter in enumerate(self._parameters):
            number = 3 if parameter.is_uniform else lane * (2 * index + 1) % (9 + 2 * index) + index
            row.append(None if isinstance(parameter.type, PointerType) else number % (1 << parameter.bits))
        return row

    @property
    def effect(self) -> list[str]:
        """What the last flip in the grid did to this function and, if that shows more, to another."""
        flip, self._showcase = (self._earlier, self._board.settings()), ""

        def compile_both(source: Source | str) -> list[Any]:
            return [self._compile(source, settings) for settings in flip]

        try:
            pair = compile_both(self._source) if self._earlier is not None else []
            if not pair or not (boxes := flipped_boxes(pair)):
                return []
            here = effect_on(pair, self._name, self._rows)
            if len(boxes) > 1:
                return [f"{len(boxes)} boxes changed. {here.text}"]
            ((attribute, name, is_on),) = boxes
            lines = [f"`{name}` {'gains' if is_on else 'loses'} `{attribute}`. {here.text}"]
            other = showcase(name, compile_both)
        except Error:  # one side cannot be compiled, which the headline has said
            return []
        if other.weight > here.weight or not here.weight:
            self._showcase = other.source
            lines.append(other.text)
        return lines

    def _run(self, rows: list[list[Any]]) -> None:
        """Run these inputs. If they are refused, nothing changes."""
        self._player.busy = "Running the wave…"
        try:
            self.result = self._compile(self._source, self._board.settings())
            trace = WaveHistory(self.result, self.result.original.functions[self._name], rows)
        finally:
            self._player.busy = ""
        self._trace: WaveHistory | None = trace
        self._rows = rows
        self._known_rows.update(enumerate(rows))
        self._player.run = for_browser(trace) | {
            **draft_keys(Source(f"lanes of @{self._name}", self.result.source.text), self._cell),
            "function": self._name,
            "own": self._own and self._own[1],
            "parameters": [f"{parameter.type} {parameter.name}" for parameter in self._parameters],
            "inputs": [list(map(_shown, row)) for row in rows],
        }

    def _flipped(self, earlier: Settings, *_in_words: str) -> None:
        self._earlier = earlier
        try:
            self._run(self._rows)
        except Error as error:
            self.result = self._trace = None
            self._player.run = {"headline": str(error), "ok": False}
        self._player.effect = {"stale": str(self._board)}

    def _receive(self, request: dict[str, Any]) -> None:
        rows = [list(row) for row in self._rows]
        try:
            match request:
                case {"lanes": int(count)} if 1 <= count <= WAVE_SIZE:
                    self._run([*rows[:count], *(self._new_row(lane) for lane in range(len(rows), count))])
                case {"lanes": _}:
                    raise Error(f"a wave has 1 to {WAVE_SIZE} lanes")
                case {"lane": lane, "parameter": index, "text": text} if lane < len(rows):
                    parameter = self._parameters[index]
                    for row in rows if parameter.is_uniform else [rows[lane]]:
                        row[index] = _typed(parameter, text)
                    self._run(rows)
                case {"restore": texts}:
                    self.inputs = [self._restored_row(lane, row) for lane, row in enumerate(texts)]
                case {"open": "showcase"} if self._showcase:
                    self._own = self._own or (self._source, self._name, rows)
                    self._open(self._showcase, None, INPUTS)
                case {"open": "own"} if self._own:
                    own, self._own = self._own, ()
                    self._open(*own)
            self._player.effect = {"lines": self.effect, "showcase": bool(self._showcase)}
        except Error as error:
            self._player.send({"refusal": error.cause})

    def _restored_row(self, lane: int, texts: list[str]) -> list[Any]:
        """A lane's inputs from its fields. A buffer has no text, so it stays as it was given."""
        if len(texts) != len(self._parameters):
            raise Error(f"those inputs were typed when @{self._name} had other parameters")
        fields = zip(self._parameters, texts, self._new_row(lane))
        return [
            given if text == _shown(given) else _typed(parameter, text) for parameter, text, given in fields
        ]

    def _new_row(self, lane: int) -> list[Any]:
        choices = zip(self._parameters, self._rows[0], self._known_rows.get(lane) or self._default_row(lane))
        return [shared if parameter.is_uniform else own for parameter, shared, own in choices]


def _flat(row: Any) -> list[Any]:
    """A lane's arguments, with the members of a vector or a struct one by one."""
    arguments = row if isinstance(row, list | tuple) else [row]
    members = (argument if isinstance(argument, tuple) else [argument] for argument in arguments)
    return list(chain.from_iterable(members))


def _typed(parameter: Parameter, text: str) -> Any:
    is_buffer = isinstance(parameter.type, PointerType) and text.strip() in ("", "buffer")
    return None if is_buffer else read_number(text)


def _left_out(parameter: Parameter) -> None:
    if not isinstance(parameter.type, PointerType):
        raise Error(f"each lane needs a value for {parameter.type} {parameter.name}")


def _shown(value: Any) -> str:
    return str(value) if isinstance(value, int | float) else "buffer"
