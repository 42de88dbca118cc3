"""Undoes what terminals, log files and web pages do to a dump on its way into a bug report."""

import html
import re
from collections import deque
from collections.abc import Iterator

from dagkit.llvm.notation import NAME, NODE, OPCODE, TYPE, NodeLine, parse_node

COLOUR = re.compile(r"(?:\x1b|\\x1b|\\u001b)\[[\d;]*[mK]")
ESCAPE = re.compile(r"""\\+(n|r|t|["']|u003[ce])""")
ESCAPED = {"n": "\n", "r": "", "t": " ", "u003c": "<", "u003e": ">"}
IN_A_STRING = re.compile(rf"\\n(?:\s*(?:{NAME}): |In function)")
MARGIN = re.compile(r"^(?:>+ ?)+(?=\s|\w|$)", re.MULTILINE)
# Where a line break was lost, or a sentence names two nodes.
LINE_START = re.compile(rf"(?:\.\.\. into: |[Ww]ith: )?{NODE.pattern}|In function:")
CONTINUATION = re.compile(rf"\s*(?:[,<%$]|:?\d|t\d|[0-9a-fx]+\b|\w+<|\w+ (?:{NAME}),|(?:{OPCODE}):{TYPE})")
BROKEN_NODE = re.compile(rf"\b(?:{NAME}): {TYPE}(?:,{TYPE})*(?: =.*)?$")
MAX_WRAPS = 12


def is_dump(text: str) -> bool:
    """Whether a text has DAG nodes, other than in the comments and strings of an IR file."""
    is_ir = re.search(r"^\s*(define|declare|target|@\S+ =) ", text, re.MULTILINE)
    return bool(NODE.search(re.sub(r'"[^"\n]*"|;.*', "", text) if is_ir else _plain(text)))


def read_lines(text: str, notes: list[str]) -> Iterator[tuple[str, NodeLine | None]]:
    """Each line as LLVM wrote it, with its node. One that cannot be read whole adds to the notes."""
    lines = deque(_split(text))
    while lines:
        number, line = lines.popleft()
        node = parse_node(line)
        if node and lines and (node.unread or CONTINUATION.match(lines[0][1])):
            node = _unwrap(line, node, lines)
        if node and node.unread:
            notes.append(f"Line {number}: {node} may lack operands. This was not read: {node.unread[:80]}")
        elif not node and (broken := BROKEN_NODE.search(line)):
            notes.append(f"Line {number} is not a whole node, and was left out: {broken[0][:80]}")
        yield line, node


def _plain(text: str) -> str:
    return MARGIN.sub("", html.unescape(COLOUR.sub("", text))).replace("\xa0", " ")


def _split(text: str) -> Iterator[tuple[int, str]]:
    """Plain lines with at most one node each, and the number of the pasted line that each is from."""
    for number, pasted in enumerate(_plain(text).splitlines(), 1):
        if IN_A_STRING.search(pasted):
            pasted = ESCAPE.sub(lambda escape: ESCAPED.get(escape[1], escape[1]), pasted)
        for line in pasted.replace("<br>", "\n").split("\n"):
            cuts = [found.start() for found in LINE_START.finditer(line)][1:]
            for start, end in zip([0, *cuts], [*cuts, None]):
                yield number, line[start:end].rstrip()


def _unwrap(line: str, node: NodeLine, following: deque[tuple[int, str]]) -> NodeLine:
    """The node, with those of the following lines that complete it. They are taken away."""
    taken = 0
    for count in range(min(MAX_WRAPS, len(following))):
        more = following[count][1].strip()
        if not more or NODE.search(more):
            break
        joints = ("", " ") if more[0].isdigit() else (" ", "")  # a terminal also wraps within a word
        readings = {text: parse_node(text) or node for text in (line + joint + more for joint in joints)}
        line, longer = min(readings.items(), key=lambda each: (-len(each[1].operands), len(each[1].unread)))
        if not longer.unread and (node.unread or longer.operands != node.operands or more[0] == "<"):
            node, taken = longer, count + 1
    for _ in range(taken):
        following.popleft()
    return node
