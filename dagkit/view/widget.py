"""What every widget shares: its line to the page, and an output that means something without a kernel."""

import os
from collections.abc import Callable, Collection, Iterator
from html import escape
from typing import Any, TypeVar
from uuid import uuid4
from zlib import crc32

import anywidget
import ipywidgets
import traitlets
from IPython.core.getipython import get_ipython
from IPython.display import display

from dagkit.errors import Source
from dagkit.view import static
from dagkit.view.graphs import themed_image

T = TypeVar("T")
SAVED = """<style>{style}</style><div class="dk-saved" style="display: none">
<p><b>This is a saved picture. Run this cell again to use its controls.</b></p>{image}</div>"""


class Connection(anywidget.AnyWidget):
    """The kernel's end of static/kernel.js. A subclass adds a script, and traits for the page to show."""

    address = traitlets.Unicode().tag(sync=True)  # the model's id
    answered = traitlets.Unicode().tag(sync=True)  # the id of the last request
    busy = traitlets.Unicode().tag(sync=True)  # what the kernel is doing, if anything

    def __init__(self, receive: Callable[[Any], None]) -> None:
        address = uuid4().hex
        super().__init__(model_id=address, address=address)
        self._receive = receive
        self.on_msg(self._answer)

    def _answer(self, _widget: Any, message: dict[str, Any], _buffers: Any) -> None:
        try:
            self._receive(message["request"])
        finally:
            self.answered = message.get("id", self.answered)  # a mere report has no id


class Bundled(ipywidgets.VBox):  # type: ignore[misc]
    """A widget whose output holds a picture and a text too. GitHub shows the one, nbval checks the other."""

    def __init__(self, children: list[Any]) -> None:
        super().__init__(children)
        self.add_class("dk-widget")

    def still(self) -> bytes:
        """The widget's present state as a PNG."""
        raise NotImplementedError

    def summary(self) -> str:
        """The present state in words that are the same on every run and every machine."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return self.summary()

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        """A notebook that is reopened has lost its widgets, so a hidden picture goes before each."""
        picture = self.still()
        if get_ipython():
            saved = SAVED.format(style=static("saved.css"), image=themed_image(picture))
            display({"text/html": saved}, raw=True)
        return {**super()._repr_mimebundle_(**options), "image/png": picture, "text/plain": repr(self)}


def running_cell() -> str:
    """The notebook and the cell that is being run, if the front end tells. A cell's id outlasts its text."""
    cell = getattr(get_ipython(), "parent_header", {}).get("metadata", {}).get("cellId")
    return f"{os.environ.get('JPY_SESSION_NAME', '')} {cell}" if cell else ""


def draft_keys(source: Source, cell: str) -> dict[str, str]:
    """The two names under which static/drafts.js keeps a learner's edits: of the input, and of its cell."""
    checksum = crc32(source.text.encode(errors="replace"))
    return {"input": f"{source.name} {checksum}", "cell": cell and f"{cell} {source.name}"}


def help_text(text: str) -> Any:
    return ipywidgets.HTML(f'<div class="dk-help" title="{escape(text)}">{escape(text)}</div>')


def progress(items: Collection[T], label: str = "Working") -> Iterator[T]:
    """Yield the items. In a notebook, a bar shows how far along they are, and goes away at the end."""
    if not hasattr(get_ipython(), "kernel"):
        yield from items
        return
    bar = ipywidgets.IntProgress(max=len(items), description=label, style={"description_width": "initial"})
    display({**bar._repr_mimebundle_(), "text/plain": ""}, raw=True)
    try:
        for item in items:
            yield item
            bar.value += 1
    finally:
        bar.layout.display = "none"
