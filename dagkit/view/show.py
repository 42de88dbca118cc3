"""What lessons show besides widgets. Each display has a plain text too, which nbval checks."""

import difflib
import inspect
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

from dagkit.errors import Error
from dagkit.view.base import Still, progress
from dagkit.view.definitions import find_definition
from dagkit.view.panel import LOOKUP_HEADER, lookup_row
from dagkit.view.text import assembly_language, highlight

__all__ = ["asm", "diff", "ir", "lookups", "plot", "progress", "source", "table"]

DIFF_COLORS = {"+": "rgba(46, 160, 67, 0.2)", "-": "rgba(248, 81, 73, 0.2)"}


@dataclass(repr=False)
class Shown:
    text: str
    html: str

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        return self.html


def source(*definitions: Any) -> Shown:
    """The source of Python functions or classes. dagkit's own may be given by name."""
    found = (find_definition(each) if isinstance(each, str) else each for each in definitions)
    return _code("\n\n".join(textwrap.dedent(inspect.getsource(each)) for each in found), "python")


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
    wanted = (each for each in asked if opcode is None or each[1].key.startswith(f"({opcode},"))
    return table(["phase", *LOOKUP_HEADER], ([step.phase, *lookup_row(lookup)] for step, lookup in wanted))


def plot(
    xs: Sequence[float],
    series: Mapping[str, Sequence[float]],
    *,
    x: str,
    y: str,
    title: str = "",
    log: bool = False,
) -> Still:
    """One line for each named series of values. `x` and `y` name the axes; `log` scales both."""
    from dagkit.view.plots import lines  # Matplotlib takes a while to import

    numbers = table([x, *series], zip(xs, *series.values(), strict=True))
    return Still(lines(xs, series, x, y, title, log), f"{title or y}\n{numbers}")


def _code(text: str, language: str) -> Shown:
    text = text.strip("\n")
    return Shown(text, _block(highlight(text, language)))


def _block(lines: Iterable[str]) -> str:
    style = "padding: 8px; white-space: pre; overflow-x: auto"
    return f'<div class="highlight"><pre style="{style}">' + "\n".join(lines) + "</pre></div>"
