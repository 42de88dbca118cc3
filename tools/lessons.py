"""Make each lesson's notebook and its solution from one source: `python tools/lessons.py [NAME...]`.

A source is Markdown in lessons/. Its code cells may be tagged. A `stub` goes into the lesson alone and a
`solution` into the solution alone. A `wrong` answer goes into neither: the tests see that it is rejected.
"""

import copy
import re
import sys
from pathlib import Path

import jupytext
import nbformat
from nbclient import NotebookClient
from nbformat import NotebookNode

from dagkit.course.machinery.editions import digest as digest_of_sources

ROOT = Path(__file__).parent.parent
SOURCES = sorted((ROOT / "lessons").glob("*.md"))
ROLES = ("stub", "solution", "wrong")
KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}
RELATIVE_LINK = re.compile(r"(?<=\]\()(?!https?:|#)")


def read_cells(source: Path) -> list[NotebookNode]:
    return list(jupytext.read(source, config=None, fmt={"extension": ".md", "split_at_heading": True}).cells)


def role(cell: NotebookNode) -> str:
    return next((tag for tag in cell.metadata.get("tags", ()) if tag in ROLES), "")


def editions(source: Path) -> dict[Path, NotebookNode]:
    """The notebooks that a source gives, not yet run, by where they belong."""
    cells, name = read_cells(source), f"{source.stem}.ipynb"
    made = {ROOT / "notebooks" / name: _notebook(cells, "stub")}
    if any(map(role, cells)):
        solution = made[ROOT / "notebooks" / "solutions" / name] = _notebook(cells, "solution")
        for cell in solution.cells:
            if cell.cell_type == "markdown":
                cell.source = RELATIVE_LINK.sub("../", cell.source)
    for notebook in made.values():
        notebook.metadata["dagkit"] = {"digest": digest(notebook)}
    return made


def _notebook(cells: list[NotebookNode], answers: str) -> NotebookNode:
    kept = [copy.deepcopy(cell) for cell in cells if role(cell) in ("", answers)]
    for number, cell in enumerate(kept):
        tags = [tag for tag in cell.metadata.get("tags", ()) if tag not in ROLES]
        cell.id, cell.metadata = f"cell-{number}", {"tags": tags} if tags else {}
    notebook: NotebookNode = nbformat.v4.new_notebook(cells=kept, metadata={"kernelspec": KERNEL})
    return notebook


def digest(notebook: NotebookNode) -> str:
    """A fingerprint of the cells' text, by which a notebook that someone has worked in is known."""
    return digest_of_sources([cell.source for cell in notebook.cells])


def has_been_edited(path: Path) -> bool:
    notebook = nbformat.read(path, as_version=4)
    made_with: str = notebook.metadata.get("dagkit", {}).get("digest", "")
    return digest(notebook) != made_with


def run(notebook: NotebookNode, folder: Path) -> None:
    """Fill in the outputs, leaving out whatever differs from one run to the next."""
    NotebookClient(notebook, record_timing=False, store_widget_state=False, coalesce_streams=True).execute(
        cwd=folder
    )
    notebook.metadata.language_info = {"name": "python", "pygments_lexer": "ipython3"}
    for cell in notebook.cells:
        if cell.cell_type == "code":
            for output in cell.outputs:
                _drop_what_needs_a_browser(output.get("data", {}))
            cell.outputs = [output for output in cell.outputs if output.get("data") != {}]


def _drop_what_needs_a_browser(data: dict[str, str]) -> None:
    """A saved notebook keeps a picture's PNG alone, and not its second copy in HTML for dark themes."""
    data.pop("application/vnd.jupyter.widget-view+json", None)
    if 'class="dk-picture"' in data.get("text/html", ""):
        del data["text/html"]


def main(names: list[str]) -> None:
    for source in SOURCES:
        if not names or any(name in source.stem for name in names):
            for path, notebook in editions(source).items():
                if path.exists() and has_been_edited(path):
                    sys.exit(f"{path} has been edited. Move it away if it is to be made again.")
                run(notebook, path.parent)
                nbformat.write(notebook, path)
                print(path.relative_to(ROOT))


if __name__ == "__main__":
    main(sys.argv[1:])
