"""Highlighting and comparing texts, line by line."""

import difflib
from collections.abc import Iterator, Sequence
from functools import cache
from html import escape
from typing import Any

import pygments
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name

MAX_HIGHLIGHTED = 60_000  # characters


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
