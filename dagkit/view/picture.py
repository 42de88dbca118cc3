"""A DAG that draws itself in a notebook, prints as LLVM's dump, and saves as a file."""

from os import PathLike
from pathlib import Path

import graphviz

from dagkit.dag.snapshot import Snapshot
from dagkit.errors import Error
from dagkit.view.boxes import Scene, choose_boxes
from dagkit.view.def_use import draw_values, pointer_values
from dagkit.view.drawing import draw
from dagkit.view.graphs import captioned, draw_text, render
from dagkit.view.panel import listing_text, scene_at
from dagkit.view.recording import Recording

MAX_LINES = 40  # of a listing in a picture


class Picture:
    """A block's DAG at one moment. Given a scene, it also marks what a step changed."""

    def __init__(self, snapshot: Snapshot, scene: Scene | None = None, caption: str = "") -> None:
        self.snapshot = snapshot
        self._scene, self._caption = scene or Scene(snapshot), caption

    def __repr__(self) -> str:
        return str(self.snapshot)

    def _repr_png_(self) -> bytes:
        return render(self.to_graphviz(), "png")

    def to_graphviz(self, unfold: bool = False) -> graphviz.Digraph:
        """The graph. With `unfold`, similar nodes keep their own boxes, up to 300."""
        boxes, hidden = choose_boxes(self._scene, unfold)
        return draw(
            self._scene, boxes, self._caption + (f"\n{hidden} more nodes are not shown." * bool(hidden))
        )

    def save(self, path: str | PathLike[str], unfold: bool = False) -> None:
        """Write an .svg, .png or .dot file."""
        save_graph(self.to_graphviz(unfold), path)


def standalone(recording: Recording, at: tuple[int, bool], caption: str) -> graphviz.Digraph:
    """What the viewer shows at a step, for where there is no viewer."""
    steps, index = recording.steps, at[0]
    if steps[index].root:
        scene = scene_at(steps, *at)
        return Picture(scene.dag, scene, caption).to_graphviz()
    if values := pointer_values(steps, index):
        return captioned(draw_values(values, recording, *at), caption)
    return draw_text([*caption.split("\n"), "", *listing_text(steps, index).split("\n")[:MAX_LINES]])


def save_graph(graph: graphviz.Digraph, path: str | PathLike[str]) -> None:
    format = Path(path).suffix.lower().removeprefix(".")
    if format not in ("svg", "png", "dot"):
        raise Error(f"cannot tell how to save '{path}': its name must end in .svg, .png or .dot")
    Path(path).write_bytes(graph.source.encode() if format == "dot" else render(graph, format))
