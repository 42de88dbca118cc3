"""A patch's hunks, retold in our own C++ or TableGen, beside the Python that does the same in dagkit.

The code is in course/hunks/, in files that the tests compile whole. Comment lines mark what a lesson shows:

    // REAL https://...     where the real code of the hunks below is
    // SHOW rule before     the lines up to `// END` are the hunk "rule", as it was before the patch
    // SHOW rule after      and these are the same hunk after it. New code has no "before"
    // SHOW key unchanged   code that the patch leaves as it is, but which a hunk depends on

Unmarked lines are scaffolding, such as stand-ins for LLVM's private classes.
A side that is marked in several places is shown in the file's order, with `// ...` between the pieces.
"""

import difflib
import re
import textwrap
from collections.abc import Collection
from dataclasses import dataclass, field
from html import escape
from pathlib import Path
from typing import Any

from dagkit.errors import Error
from dagkit.view.show import DIFF_COLORS, Shown, source
from dagkit.view.text import highlight

FOLDER = Path(__file__).parent.parent / "hunks"
LANGUAGES = {".cpp": "C++", ".td": "TableGen"}
LEXERS = {"C++": "cpp", "TableGen": "tablegen"}
MARK = re.compile(
    r"^// REAL (?P<link>\S+)$"
    r"|^ *// SHOW (?P<name>\S+) (?P<side>before|after|unchanged)\n(?P<code>.*?)^ *// END$",
    re.MULTILINE | re.DOTALL,
)
PANE_STYLE = "display: inline-block; vertical-align: top; max-width: 100%; margin: 0 8px 8px 0"
CODE_STYLE = "margin: 0; padding: 6px; font-size: 12px; white-space: pre; overflow-x: auto"
BORDER = "border: 1px solid #999999"


@dataclass
class Hunk:
    language: str
    link: str
    sides: dict[str, str] = field(default_factory=dict)  # the code "before" and "after", or "unchanged"


class Hunks:
    """The hunks of one lesson: those of course/hunks/LESSON.cpp and LESSON.td."""

    def __init__(self, lesson: str) -> None:
        self.by_name: dict[str, Hunk] = {}
        for path in sorted(FOLDER.glob(f"{lesson}.*")):
            if path.suffix in LANGUAGES:
                self._read(path)

    def show(self, name: str, *twins: Any) -> Shown:
        """A hunk before and after, and then its twins in dagkit, named as for `show.source`."""
        if name not in self.by_name:
            raise Error(f"this lesson has no hunk '{name}'. It has: {', '.join(self.by_name)}")
        hunk = self.by_name[name]
        panes = _before_and_after(hunk)
        if twins:
            panes.append(_pane("In dagkit (Python)", source(*twins).text, "python"))
        note = f"We wrote this {hunk.language} ourselves, as a short version of LLVM's."
        html = "".join(pane.html for pane in panes)
        html += f'<p>{note} <a href="{escape(hunk.link)}" target="_blank">See the real code.</a></p>'
        text = "\n\n".join([*(pane.text for pane in panes), f"{note} The real code: {hunk.link}"])
        return Shown(text, f'<div class="tex2jax_ignore">{html}</div>')

    def _read(self, path: Path) -> None:
        link = ""
        for mark in MARK.finditer(path.read_text(encoding="utf-8")):
            if mark["link"]:
                link = mark["link"]
                continue
            sides = self.by_name.setdefault(mark["name"], Hunk(LANGUAGES[path.suffix], link)).sides
            side, code = mark["side"], textwrap.dedent(mark["code"]).rstrip()
            sides[side] = f"{sides[side]}\n// ...\n{code}" if side in sides else code


def _before_and_after(hunk: Hunk) -> list[Shown]:
    lexer = LEXERS[hunk.language]
    if "unchanged" in hunk.sides:
        return [_pane(f"Not changed by the patch ({hunk.language})", hunk.sides["unchanged"], lexer)]
    if "before" not in hunk.sides:
        return [_pane(f"New in the patch ({hunk.language})", hunk.sides["after"], lexer)]
    before, after = hunk.sides["before"], hunk.sides["after"]
    return [
        _pane(f"Before ({hunk.language})", before, lexer, _lines_only_in(before, after), DIFF_COLORS["-"]),
        _pane(f"After ({hunk.language})", after, lexer, _lines_only_in(after, before), DIFF_COLORS["+"]),
    ]


def _lines_only_in(code: str, other: str) -> set[int]:
    """The numbers of the lines that `other` lacks."""
    lines, other_lines = code.splitlines(), other.splitlines()
    blocks = difflib.SequenceMatcher(None, lines, other_lines).get_matching_blocks()
    shared = {block.a + offset for block in blocks for offset in range(block.size)}
    return set(range(len(lines))) - shared


def _pane(title: str, code: str, lexer: str, changed: Collection[int] = (), color: str = "") -> Shown:
    """Code under a title. Panes stand side by side where they fit, and one below the other where not."""
    rows = "\n".join(
        f'<span style="background-color: {color}">{row}</span>' if number in changed else row
        for number, row in enumerate(highlight(code, lexer))
    )
    block = f'<div class="highlight"><pre style="{CODE_STYLE}; {BORDER}">{rows}</pre></div>'
    return Shown(f"{title}:\n{code}", f'<div style="{PANE_STYLE}"><b>{title}</b>{block}</div>')
