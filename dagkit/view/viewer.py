"""The kernel's end of static/backends.js."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock, Thread

import anywidget
import traitlets

from dagkit.view.panel import Data
from dagkit.view.stage import Stage, script, style


class Viewer(anywidget.AnyWidget):
    _esm = script()
    _css = style()
    overview = traitlets.Any().tag(sync=True)
    frame = traitlets.Any().tag(sync=True)
    verdicts = traitlets.Any().tag(sync=True)
    busy = traitlets.Unicode().tag(sync=True)

    def __init__(self) -> None:
        super().__init__()
        self._stage: Stage | None = None
        self._sending = Lock()
        self.checker: Thread | None = None

    @contextmanager
    def showing(self, stage: Stage, extras: Data) -> Iterator[None]:
        """Send a new stage, in one message with the frame that is set inside."""
        with self._sending, self.hold_sync():
            self._stage, self.checker = stage, None
            self.overview, self.verdicts = stage.overview() | extras, None
            yield

    def check(self) -> None:
        """Get the stage's verdicts in a thread, so that the learner can go on stepping meanwhile."""
        if self.checker is None:
            self.checker = Thread(target=self._check, args=[self._stage], daemon=True)
            self.checker.start()

    def _check(self, stage: Stage) -> None:
        verdicts = stage.verdicts()
        with self._sending:
            if stage is self._stage:
                self.verdicts = verdicts
