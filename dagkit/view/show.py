"""Source code, differences and tables for a notebook: HTML to look at, and plain text beside it."""

import difflib
import inspect
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from html import escape
from typing import Any

import pygments
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name

MAX_HIGHLIGHTED = 60_000  # characters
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
    """The source of Python functions or classes."""
    return _code("\n\n".join(textwrap.dedent(inspect.getsource(each)) for each in definitions), "python")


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


def assembly_language(text: str) -> str:
    """The name of the lexer for this assembly."""
    return "ptx" if ".param" in text or ".reg " in text or ".target sm_" in text else "gas"


def highlight(text: str, language: str) -> list[str]:
    """Each line as HTML, in Pygments' classes, which JupyterLab colours to suit its theme."""
    lines = text.removesuffix("\n").split("\n")
    if len(text) > MAX_HIGHLIGHTED:
        return [escape(line) for line in lines]
    html: str = pygments.highlight(text.replace("\r", ""), _lexer(language), _formatter())
    return html.replace(' class="err"', "").split("\n")[: len(lines)]


def compare_lines(before: Sequence[str], after: Sequence[str]) -> Iterator[tuple[str, int]]:
    """Every line of both texts in reading order: "deleted" and its place before, or its place after."""
    for tag, start, end, new_start, new_end in difflib.SequenceMatcher(None, before, after).get_opcodes():
        if tag != "equal":
            yield from (("deleted", index) for index in range(start, end))
        yield from (("" if tag == "equal" else "new", index) for index in range(new_start, new_end))


@cache
def _lexer(language: str) -> Any:
    return get_lexer_by_name(language, stripnl=False)


@cache
def _formatter() -> Any:
    return HtmlFormatter(nowrap=True)


def _code(text: str, language: str) -> Shown:
    text = text.strip("\n")
    return Shown(text, _block(highlight(text, language)))


def _block(lines: Iterable[str]) -> str:
    return '<div class="highlight"><pre style="padding: 8px">' + "\n".join(lines) + "</pre></div>"
