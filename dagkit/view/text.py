"""Highlighting and comparing texts, line by line."""

import difflib
import re
from functools import lru_cache
from html import escape
from typing import Any

import pygments
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name

Data = dict[str, Any]  # for the browser
MAX_HIGHLIGHTED = 60_000  # characters
FORMATTER = HtmlFormatter(nowrap=True)
REGISTER = re.compile(r"%[a-z]+(?:\d+[a-z]?|<\d+>)?|(?<![.\w])[a-z](?:\d+\b|\[\d+:\d+\])")  # %r1, %eax, v1
NUMBERED = re.compile(r"%\d+")  # a virtual register, or an IR value without a name


def assembly_language(text: str) -> str:
    """A lexer for assembly that comes without its target."""
    return "ptx" if ".param" in text or ".reg " in text or ".target sm_" in text else "gas"


@lru_cache(maxsize=64)
def highlight(text: str, language: str) -> list[str]:
    """Each line as HTML, in Pygments' classes, which JupyterLab colours to suit its theme."""
    lines = text.removesuffix("\n").split("\n")
    if len(text) > MAX_HIGHLIGHTED:
        return [escape(line) for line in lines]
    lexer = get_lexer_by_name(language, stripnl=False)
    html: str = pygments.highlight(text.replace("\r", ""), lexer, FORMATTER)
    return html.replace(' class="err"', "").split("\n")[: len(lines)]


def diff_rows(before: str, after: str, language: str) -> list[Data]:
    """The lines of `after`, each with its `number`, and between them those that only `before` has.

    One more instruction renumbers all the registers after it. So a line of assembly that differs in
    nothing else is not deleted and new, but "edited", and says what it `was`.
    """
    old, new = (text.removesuffix("\n").split("\n") for text in (before, after))
    old_html, new_html = highlight(before, language), highlight(after, language)
    if before == after:
        return [{"html": html, "mark": "", "number": number} for number, html in enumerate(new_html)]
    rows: list[Data] = []
    shapes = ([REGISTER.sub("%", line) for line in lines] for lines in (old, new))
    matcher = difflib.SequenceMatcher(None, *(shapes if language not in ("llvm", "text") else (old, new)))
    for tag, start, end, new_start, new_end in matcher.get_opcodes():
        if tag != "equal":
            rows += [{"html": html, "mark": "deleted"} for html in old_html[start:end]]
        for number in range(new_start, new_end):
            rows.append({"html": new_html[number], "mark": "" if tag == "equal" else "new", "number": number})
            if tag == "equal" and (was := old[start + number - new_start]) != new[number]:
                rows[-1] |= {"mark": "edited", "was": " ".join(was.split())}
    return rows


def differing_lines(first: str, second: str) -> tuple[list[int], list[int]]:
    """The numbers of the lines that set each listing apart. Registers count only if nothing else differs."""
    ours, theirs = list[int](), list[int]()
    for texts in ([NUMBERED.sub("%", text) for text in (first, second)], [first, second]):
        matcher = difflib.SequenceMatcher(None, texts[0].split("\n"), texts[1].split("\n"))
        for tag, start, end, other_start, other_end in matcher.get_opcodes():
            if tag != "equal":
                ours += range(start, end)
                theirs += range(other_start, other_end)
        if ours or theirs:
            break
    return ours, theirs
