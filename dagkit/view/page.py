"""The viewer as one HTML file, which needs neither a kernel nor a network."""

import json
import zlib
from base64 import b64encode
from collections.abc import Iterable
from copy import copy
from html import escape
from typing import Any

from dagkit.view import SCRIPT, STYLE, static
from dagkit.view.audits import AUDIT_SECONDS
from dagkit.view.comparison import Comparison
from dagkit.view.panel import Framing, panel
from dagkit.view.runs import CompilerRun, StepShown
from dagkit.view.sampling import steps_to_keep
from dagkit.view.text import Data

Request = tuple[StepShown, Framing]  # for a panel


def compilation_page(compilation: Any, llvm: bool = False) -> str:
    """A compilation's steps and, with `llvm`, real LLVM's for the same IR beside them."""
    return Page(Comparison.of_compilation(compilation, llvm)).html(compilation.source.name)


class Page:
    """A page that opens where the comparison now stands, with this framing and this selection.

    If nobody has picked that place, it opens on the first wrong step that the audit finds.
    """

    def __init__(
        self,
        view: Comparison,
        framings: Iterable[Framing] = (),
        selection: Data | None = None,
        audit: float = AUDIT_SECONDS,
    ) -> None:
        self._view, self._selection = copy(view), selection
        self._framings = list(framings) or [Framing()] * len(view.sides)
        self._verdicts, self._audits = view.verdicts(), view.audits(audit)
        for side, found in enumerate(self._audits):
            if found and found["step"] is not None and not self._view.is_placed:
                self._view.go(side, found["step"])
        self._kept = [steps_to_keep(side, self._landmarks(number)) for number, side in enumerate(view.sides)]

    @property
    def step_count(self) -> int:
        return sum(map(len, self._kept))

    @property
    def notes(self) -> list[str]:
        """A sentence for each side that the audit refutes, and for each whose steps do not all fit."""
        audits = zip(self._view.titles, self._audits)
        refuted = [title for title, found in audits if found and found["status"] == "refuted"]
        return [f"the audit refutes a step of {title}; the page shows it" for title in refuted] + [
            f"the page holds {len(kept)} of the {len(side.steps)} steps of {title}: "
            "the end of each phase of every block, and an even spread of the others"
            for title, side, kept in zip(self._view.titles, self._view.sides, self._kept)
            if len(kept) < len(side.steps)
        ]

    def html(self, title: str) -> str:
        data = _json(self._data()).replace("<", "\\u003c")
        return static("page.html").format(title=escape(title), style=STYLE, data=data, script=SCRIPT)

    def _landmarks(self, number: int) -> list[int]:
        """The steps of a side that the page opens on, or that a button leads to."""
        shown, fork, verdict = self._view.shown()[number], self._view.fork, self._verdicts[number]
        steps = [shown and shown.step, verdict and verdict.get("step")]
        steps += [fork["step"]] if fork and fork["side"] == number else []
        if found := self._audits[number]:
            steps += [*map(int, found["values"]), *(finding["printed"] for finding in found["findings"])]
            steps += [finding["wrong"] for finding in found["findings"]]
        return [step for step in steps if isinstance(step, int)]

    def _data(self) -> Data:
        """Every frame that the page can show. A frame names a panel by its block, and its place there."""
        view = copy(self._view)
        blocks: dict[tuple[int, str, str], int] = {}  # the number of each side's each block
        requests: list[dict[Request, int]] = []  # for each block, with their places in it

        def address(side: int, shown: StepShown, framing: Framing) -> tuple[int, int]:
            step = view.sides[side].steps[shown.step]
            block = blocks.setdefault((side, step.function, step.block), len(blocks))
            if block == len(requests):
                requests.append({})
            return block, requests[block].setdefault((shown, framing), len(requests[block]))

        def frame(framings: list[Framing]) -> Data:
            sides = enumerate(zip(view.shown(), framings))
            return view.frame([shown and address(side, shown, framing) for side, (shown, framing) in sides])

        frames, opening = {"start": frame(self._framings)}, view.shown()
        opened = len(blocks)
        for lead, indices in enumerate(self._kept):
            for index in indices:
                view.go(lead, index)
                is_opening = lead == self._view.lead and view.shown() == opening
                frames[f"{lead} {index}"] = frame(self._framings if is_opening else [Framing()] * 2)
        contents = (_block(view.sides[side], requests[block]) for (side, _, _), block in blocks.items())
        return {
            "overview": view.overview(self._kept),
            "verdicts": self._verdicts,
            "audits": self._audits,
            "selection": self._selection,
            "frames": frames,
            "blocks": [block if number < opened else _packed(block) for number, block in enumerate(contents)],
        }


def _block(run: CompilerRun, requests: Iterable[Request]) -> Data:
    """Some panels of one block, which share their nodes."""
    nodes: dict[str, int] = {}
    panels = [panel(run, shown, framing) for shown, framing in requests]
    for data in panels:
        if "nodes" in data:
            data["nodes"] = [nodes.setdefault(_json(node), len(nodes)) for node in data["nodes"]]
    return {"panels": panels, "nodes": list(nodes)}


def _packed(block: Data) -> str:
    """A block that is not on show at first takes a tenth of the room, and no time until it is visited."""
    return b64encode(zlib.compress(_json(block).encode())).decode()


def _json(data: Data) -> str:
    return json.dumps(data, separators=(",", ":"))
