"""Keep what this commit promises as test data: `python tools/pin.py`, once for each release.

tests/test_releases.py runs the data of every release against today's package.
"""

import importlib
import inspect
import json
import re
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from lessons import ROOT, SOURCES, read_cells, role

RELEASES = ROOT / "tests" / "data" / "releases"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PUBLIC_MODULES = ("dagkit", "dagkit.backend", "dagkit.course", "dagkit.view.show")
CELL_BREAK = "\n# %%\n"


def code_blocks(page: Path) -> list[tuple[str, str]]:
    """Each fenced block's language and text."""
    return re.findall(r"(?ms)^```(\w+)\n(.*?)^```$", page.read_text(encoding="utf-8"))


def parameters(function: Callable[..., Any]) -> list[str]:
    """What a caller can depend on: each parameter's name and kind, and whether it may be left out."""
    empty = inspect.Parameter.empty
    return [
        str(parameter.replace(annotation=empty, default=empty)) + "=" * (parameter.default is not empty)
        for parameter in inspect.signature(function).parameters.values()
    ]


def public_names() -> Iterator[tuple[str, list[str]]]:
    """Each name that a public module offers and the docs mention, with a function's parameters."""
    docs = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    for module in map(importlib.import_module, PUBLIC_MODULES):
        short_name = module.__name__.rpartition(".")[2]
        documented = re.findall(rf"`{short_name}\.(\w+)\(", docs)
        for name in sorted({*getattr(module, "__all__", documented)}):
            value = getattr(module, name)
            yield f"{module.__name__}:{name}", parameters(value) if inspect.isfunction(value) else []


def files() -> Iterator[tuple[str, str]]:
    for source in SOURCES:
        code = [cell for cell in read_cells(source) if cell.cell_type == "code"]
        solved = [cell.source for cell in code if role(cell) in ("", "solution")]
        yield f"lesson-{source.stem}.cells", CELL_BREAK.join(solved)
    for page in PAGES:
        blocks = code_blocks(page)
        cells = [text for language, text in blocks if language == "python" or text.startswith("%%dagkit")]
        commands = [text for language, text in blocks if language == "console"]
        yield f"docs-{page.stem}.cells", CELL_BREAK.join(cell.rstrip() for cell in cells)
        yield f"docs-{page.stem}.console", "".join(commands).rstrip()
    yield "rv32.py", (ROOT / "notebooks" / "rv32.py").read_text(encoding="utf-8").rstrip()
    rows = (f"  {json.dumps(name)}: {json.dumps(taken)}" for name, taken in public_names())
    yield "names.json", "{\n" + ",\n".join(rows) + "\n}"


def main() -> None:
    commit = subprocess.check_output(["git", "rev-parse", "--short=7", "HEAD"], cwd=ROOT, text=True).strip()
    folder = RELEASES / commit
    folder.mkdir()
    for name, text in files():
        if text:
            (folder / name).write_text(f"{text}\n", encoding="utf-8")


if __name__ == "__main__":
    main()
