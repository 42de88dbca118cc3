"""Undoes what terminals, log files and web pages do to a dump on its way into a bug report."""

import html
import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice

from dagkit.llvm.notation import NAME, NODE, OPCODE, TYPE, NodeLine, parse_node

Lines = Iterable[tuple[int, str]]  # each with its number in the pasted text

COLOUR = re.compile(r"(?:\x1b|\\x1b|\\u001b)\[[\d;]*[mK]")
ESCAPE = re.compile(r"""\\+(n|r|t|["']|u003[ce])""")
ESCAPED = {"n": "\n", "r": "", "t": " ", "u003c": "<", "u003e": ">"}
IN_A_STRING = re.compile(rf"\\n(?:\s*(?:{NAME}): |In function)")
MARGIN = re.compile(r"(?:>+ ?)+(?=\s|\w|$)")
ODD_SPACE = re.compile("[\xa0\u2000-\u200a\u202f]")
IR_LINE = re.compile(r"^[ \t]*(define|declare|target|@\S+ =) ", re.MULTILINE)
# Where a line break was lost, or a sentence names two nodes.
LINE_START = re.compile(rf"(?:\.\.\. into: |[Ww]ith: )?{NODE.pattern}|In function:")
FIRST_WORD_OF_NAME = re.compile(r"^(In function: \S+).*")
CONTINUATION = re.compile(rf"\s*(?:[,<%$]|:?\d|t\d|[0-9a-fx]+\b|\w+<|\w+ (?:{NAME}),|(?:{OPCODE}):{TYPE})")
BROKEN_NODE = re.compile(rf"\b(?:{NAME}|t\d+): {TYPE}(?:,{TYPE})*(?: =.*)?$")
MAX_WRAPS = 12

# The marks of the old and of the new side: in a unified diff, and in a plain one.
DIFF_MARKS = (("-", "+"), ("<", ">"))
MARKED_NODE = re.compile(
    rf"^([-+<>])[^\S\n]*(?:[A-Z][\w. ]{{1,30}}: |\.\.\. into: )?(?:{NAME}):\s", re.MULTILINE
)
UNMARKED_NODE = re.compile(rf"^[^\S\n]+(?:{NAME}):\s", re.MULTILINE)
DIFF_HEADING = re.compile(r"(?:---|\+\+\+)(?: |$)|@@ |\d+(?:,\d+)?[acd]\d+(?:,\d+)?$")


def is_dump(text: str) -> bool:
    """Whether a text has DAG nodes, other than in the comments and strings of an IR file."""
    if IR_LINE.search(text, 0, 1 << 20):
        return any(NODE.search(re.sub(r'"[^"]*"|;.*', "", line)) for _, line in _lines(text))
    return any(NODE.search(_plain(line)) for _, line in _lines(text))


def sides(text: str) -> dict[str, Lines]:
    """The lines of a dump, under "". Or, of a diff between two dumps, those of the "old" and the "new"."""
    if marks := _diff_marks(COLOUR.sub("", text)):
        old, new = marks
        return {"old": _side(text, old, new), "new": _side(text, new, old)}
    return {"": _lines(text)}


def read_lines(pasted: Lines, notes: list[str]) -> Iterator[tuple[str, NodeLine | None]]:
    """Each line as LLVM wrote it, with its node. One that cannot be read whole adds to the notes."""
    unread = _split(pasted)
    following = deque(islice(unread, MAX_WRAPS + 1))
    while following:
        number, line = following.popleft()
        node = parse_node(line, number)
        if node and following and (node.unread or CONTINUATION.match(following[0][1])):
            node = _unwrap(line, node, following)
        if node and node.unread:
            notes.append(f"Line {number}: {node} may lack operands. This was not read: {node.unread[:80]}")
        elif not node and (broken := BROKEN_NODE.search(line)):
            notes.append(f"Line {number} is not a whole node, and was left out: {broken[0][:80]}")
        yield line, node
        following += islice(unread, MAX_WRAPS + 1 - len(following))


def _lines(text: str) -> Iterator[tuple[int, str]]:
    """One at a time, since a list of them would take several times the memory of a large dump."""
    for number, found in enumerate(re.finditer(r"([^\r\n]*)(?:\r\n?|\n|\Z)", text), 1):
        yield number, found[1]


def _diff_marks(text: str) -> tuple[str, str] | None:
    """A list has `-` before every node, and a quoted mail has `>`. A diff has two marks, or spares some."""
    used = {found[1] for found in MARKED_NODE.finditer(text)}
    if "<" in used:
        return DIFF_MARKS[1]
    if used >= {"-", "+"} or (used & {"-", "+"} and UNMARKED_NODE.search(text)):
        return DIFF_MARKS[0]
    return None


def _side(text: str, own_mark: str, other_mark: str) -> Iterator[tuple[int, str]]:
    for number, coloured in _lines(text):
        line = COLOUR.sub("", coloured)
        if not DIFF_HEADING.match(line) and not line.startswith(other_mark):
            yield number, line[1:] if line.startswith((own_mark, " ")) else line


def _plain(line: str) -> str:
    line = html.unescape(COLOUR.sub("", line))
    if not line.isascii():
        line = ODD_SPACE.sub(" ", line)
    margin = MARGIN.match(line)
    return line[margin.end() :] if margin else line


def _split(lines: Lines) -> Iterator[tuple[int, str]]:
    """Plain lines with at most one node each."""
    for number, pasted in lines:
        pasted = _plain(pasted)
        if "\\" in pasted and IN_A_STRING.search(pasted):
            pasted = ESCAPE.sub(lambda escape: ESCAPED.get(escape[1], escape[1]), pasted)
        for line in pasted.replace("<br>", "\n").split("\n"):
            if line.count(" = ") + line.count("In function:") < 2:
                yield number, line.rstrip()
                continue
            cuts = [found.start() for found in LINE_START.finditer(line)][1:]
            for start, end in zip([0, *cuts], [*cuts, None]):
                # With the line breaks gone, nothing but a space ends a function's name.
                yield number, FIRST_WORD_OF_NAME.sub(r"\1", line[start:end].rstrip())


def _unwrap(line: str, node: NodeLine, following: deque[tuple[int, str]]) -> NodeLine:
    """The node, with those of the following lines that complete it. They are taken away."""
    taken = 0
    for count in range(min(MAX_WRAPS, len(following))):
        more = following[count][1].strip()
        if not more or NODE.search(more):
            break
        joints = ("", " ") if more[0].isdigit() else (" ", "")  # a terminal also wraps within a word
        readings = {
            text: parse_node(text, node.number) or node for text in (line + joint + more for joint in joints)
        }
        line = min(readings, key=lambda text: (-len(readings[text].operands), len(readings[text].unread)))
        longer = readings[line]
        if not longer.unread and (node.unread or longer.operands != node.operands or more[0] == "<"):
            node, taken = longer, count + 1
    for _ in range(taken):
        following.popleft()
    return node
