"""What an explorer remembers: the IR, the settings, the runs that it has made, and the learner's place."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from dagkit.errors import Error, Source
from dagkit.llvm.dump import is_dump, read_dump
from dagkit.llvm.runner import Flags, run_llvm
from dagkit.view.panel import Data, panel
from dagkit.view.recording import Place, Recording
from dagkit.view.stage import Stage

Settings = tuple[tuple[str, Any], ...]


class Run(NamedTuple):
    """A compilation, or its refusal. A dump from real LLVM is neither."""

    result: Any
    error: Error | None
    recording: Recording


class Session:
    def __init__(self, compile: Callable[..., Any], source: Source, keywords: Mapping[str, Any]) -> None:
        self._compile, self._keywords = compile, keywords
        self._run = lru_cache(maxsize=8)(self._compile_once)
        self._llvm = lru_cache(maxsize=2)(lambda *arguments: Recording.of_llvm(run_llvm(*arguments)))
        self._panel = lru_cache(maxsize=128)(panel)
        self.source = source
        self.settings: Settings = ()
        self.earlier: Settings | None = None  # the settings before the last flip
        self.titles = ("", "")  # of the earlier settings and the present ones
        self.beside = ""  # or "earlier", or "llvm"
        self.unfolded = False
        self.place = Place()
        self.lead = 0  # the side that is being stepped through
        self.index: int | None = None  # its step, unless the place comes from another run
        self.stage = Stage(source.text, [], [])

    @property
    def run(self) -> Run:
        return self._run(self.source, self.settings)

    def restage(self) -> None:
        """Follow a change of the IR, the settings or the comparison. The place stays."""
        now, text = self.run.recording, self.source.text
        if self.beside == "earlier" and self.earlier is not None:
            before = self._run(self.source, self.earlier).recording
            titles = [f"Before: {self.titles[0]}", f"Now: {self.titles[1]}"]
            self.stage = Stage(text, [before, now], titles, main=1)
        elif self.beside == "llvm":
            real = self._llvm(text, Flags.among(self._keywords))
            self.stage = Stage(text, [now, real], [now.title, real.title])
        else:
            self.stage = Stage(text, [now], [now.title])
        with_steps = [number for number, side in enumerate(self.stage.sides) if side.steps]
        self.lead, self.index = self.stage.main if now.steps or not with_steps else with_steps[0], None

    def go(self, side: int, index: int, whole_phase: bool = False) -> None:
        """To a step, or to the outcome of its whole phase."""
        self.lead, self.index, self.place = side, index, self.stage.sides[side].place_of(index)
        if whole_phase:
            self.index, self.place = None, self.place._replace(rule="")

    def positions(self) -> list[tuple[int, bool] | None]:
        return self.stage.positions(self.place, self.lead, self.index)

    def frame(self, centre: int | None = None) -> Data:
        """A panel for each side, at the learner's place."""
        panels = [
            at and self._panel(side, *at, self.unfolded, centre if number == self.lead else None)
            for number, (side, at) in enumerate(zip(self.stage.sides, self.positions()))
        ]
        return {"lead": self.lead, "phase": self.place.phase, "panels": panels}

    def _compile_once(self, source: Source, settings: Settings) -> Run:
        if is_dump(source.text):
            return Run(None, None, Recording("LLVM", read_dump(source.text)))
        try:
            result = self._compile(source, **{**self._keywords, **dict(settings)})
        except Error as error:
            return Run(None, error, Recording.of_refusal(error))
        except Exception as crash:  # raised in a callback, it would be seen by nobody
            refusal = Error(f"{type(crash).__name__}: {crash}")
            refusal.__cause__ = crash
            return Run(None, refusal, Recording.of_refusal(refusal))
        return Run(result, None, Recording.of_result(result))
