"""What every widget shares: an output that also means something where there is no kernel."""

from collections.abc import Collection, Iterator
from html import escape
from typing import Any, TypeVar

import ipywidgets
from IPython.core.getipython import get_ipython
from IPython.display import display

T = TypeVar("T")


class Bundled(ipywidgets.VBox):  # type: ignore[misc]
    """A widget whose output holds a picture and a text too. GitHub shows the one, nbval checks the other."""

    def still(self) -> bytes:
        """The widget's present state as a PNG."""
        raise NotImplementedError

    def summary(self) -> str:
        """The present state in words that are the same on every run and every machine."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return self.summary()

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        return {**super()._repr_mimebundle_(**options), "image/png": self.still(), "text/plain": repr(self)}


def help_text(text: str) -> Any:
    return ipywidgets.HTML(f'<div class="dk-help">{escape(text)}</div>')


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
