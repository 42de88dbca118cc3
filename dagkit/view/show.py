"""What lessons show besides widgets. Each display has a plain text too, which nbval checks."""

import difflib
import inspect
import pkgutil
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from importlib import import_module
from typing import Any

from dagkit.errors import Error
from dagkit.view.graphs import themed_image
from dagkit.view.panel import LOOKUP_HEADER, lookup_row
from dagkit.view.text import assembly_language, highlight
from dagkit.view.widget import progress

__all__ = ["asm", "diff", "ir", "lookups", "plot", "progress", "source", "table"]

TOOLS = ("__main__", "check", "cli", "course", "llvm", "run", "view")  # the rest is the compiler
DIFF_COLORS = {"+": "rgba(46, 160, 67, 0.2)", "-": "rgba(248, 81, 73, 0.2)"}


@dataclass(repr=False)
class Shown:
    """HTML or a picture, with the text that stands for it."""

    text: str
    html: str = ""
    png: bytes | None = None

    def __repr__(self) -> str:
        return self.text

    def _repr_png_(self) -> bytes | None:
        return self.png

    def _repr_html_(self) -> str | None:
        return themed_image(self.png) if self.png else self.html


def source(*definitions: Any) -> Shown:
    """The source of Python functions or classes. The compiler's own may be given by name."""
    found = [one for given in definitions for one in (_named(given) if isinstance(given, str) else [given])]
    return _code("\n\n".join(textwrap.dedent(inspect.getsource(code)) for code in found), "python")


def ir(text: str) -> Shown:
    """LLVM IR."""
    return _code(text, "llvm")


def asm(text: str) -> Shown:
    """Assembly of any of the targets."""
    return _code(text, assembly_language(text))


def diff(before: str, after: str, names: tuple[str, str] = ("before", "after"), context: int = 3) -> Shown:
    """The lines that differ, with `context` lines around them."""
    changes = difflib.unified_diff(before.splitlines(), after.splitlines(), *names, n=context, lineterm="")
    lines = ["..." if line.startswith("@@") else line for line in changes] or ["No difference."]
    rows = (
        f'<span style="background-color: {DIFF_COLORS.get(line[0], "transparent")}">{escape(line)}</span>'
        for line in lines
    )
    return Shown("\n".join(lines), _block(rows))


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> Shown:
    """A table. Numbers stand to the right, and all else to the left."""
    grid = [header, *rows]
    columns = list(zip(*grid, strict=True))
    widths = [max(len(str(cell)) for cell in column) for column in columns]
    numeric = [all(isinstance(cell, int | float) for cell in column[1:]) for column in columns]

    def text_row(row: Sequence[object]) -> str:
        cells = zip(map(str, row), widths, numeric)
        return "  ".join(cell.rjust(n) if right else cell.ljust(n) for cell, n, right in cells).rstrip()

    def html_row(row: Sequence[object], tag: str = "td") -> str:
        cells = zip(map(escape, map(str, row)), ("right" if right else "left" for right in numeric))
        return "".join(["<tr>", *(f'<{tag} style="text-align: {s}">{c}</{tag}>' for c, s in cells), "</tr>"])

    head, body = html_row(header, "th"), "".join(map(html_row, grid[1:]))
    html = f'<table class="tex2jax_ignore"><thead>{head}</thead><tbody>{body}</tbody></table>'
    return Shown("\n".join(map(text_row, grid)), html)


def lookups(result: Any, opcode: str | None = None) -> Shown:
    """The questions that a compilation put to the CSE map, or only those about one opcode."""
    if not result.options["record_lookups"]:
        raise Error("the CSE map's lookups are kept only if you compile with record_lookups=True")
    asked = ((step, lookup) for step in result.steps for lookup in step.lookups)
    wanted = (pair for pair in asked if opcode is None or pair[1].key.startswith(f"({opcode},"))
    return table(["phase", *LOOKUP_HEADER], ([step.phase, *lookup_row(lookup)] for step, lookup in wanted))


def plot(
    xs: Sequence[float],
    series: Mapping[str, Sequence[float]],
    *,
    x: str,
    y: str,
    title: str = "",
    log: bool = False,
) -> Shown:
    """One line for each named series of values. `x` and `y` name the axes; `log` scales both."""
    from dagkit.view.plots import lines  # Matplotlib takes a while to import

    numbers = table([x, *series], zip(xs, *series.values(), strict=True))
    return Shown(f"{title or y}\n{numbers}", png=lines(xs, series, x, y, title, log))


def _named(name: str) -> list[Any]:
    """The functions and classes of this name, or else the methods."""
    for attribute in ("__qualname__", "__name__"):
        if found := [member for member in _definitions() if getattr(member, attribute) == name]:
            return list(dict.fromkeys(found))
    raise Error(f"'{name}' is not defined in dagkit's compiler")


def _definitions() -> Iterator[Any]:
    for module in pkgutil.walk_packages(import_module("dagkit").__path__, "dagkit."):
        if module.name.split(".")[1] not in TOOLS:
            members = list(vars(import_module(module.name)).values())
            members += [
                method for owner in members if inspect.isclass(owner) for method in vars(owner).values()
            ]
            for member in map(inspect.unwrap, members):
                if (
                    inspect.isfunction(member) or inspect.isclass(member)
                ) and member.__module__ == module.name:
                    yield member


def _code(text: str, language: str) -> Shown:
    text = text.strip("\n")
    return Shown(text, _block(highlight(text, language)))


def _block(lines: Iterable[str]) -> str:
    style = "padding: 8px; white-space: pre; overflow-x: auto"
    return f'<div class="highlight"><pre style="{style}">' + "\n".join(lines) + "</pre></div>"
