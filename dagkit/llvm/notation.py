"""One line of an LLVM dump, `t5: i32 = add nsw t2, Constant:i32<1>`, taken apart.

`read_lines` first undoes what terminals, log files and web pages do to a dump on its way into a bug report.
"""

import html
import re
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

NAME = r"t\d{1,18}|0x[0-9a-fA-F]+"  # a build without assertions names each node by its address
TYPE = r"[A-Za-z]\w*"
OPCODE = r"<<.*?>>|[A-Za-z_]\w*(?:\.\w+)*(?:::\w+)?"
NODE = re.compile(rf"\b({NAME}): +({TYPE}(?:, ?{TYPE})*) += +({OPCODE})")
FLAG = "n[us]w|nusw|exact|disjoint|nneg|samesign|inbounds|nnan|ninf|nsz|arcp|contract|afn|reassoc|nofpexcept"

# These match a text whose brackets are blanked out with ~.
DETAIL = r"(?: ?[<\[]~+|'~+| [%$#]\w+| (?:\+ |-)?\d+\b|:[a-z]\w*| # D:\d)*"
FLAGS_AND_DETAIL = rf"(?P<flags>(?: (?:{FLAG})\b)*)(?P<detail>{DETAIL})"
HEAD = re.compile(FLAGS_AND_DETAIL)
REFERENCE = rf"(?P<name>{NAME})(?::(?P<result>\d{{1,9}}))?(?![\w:]|\.\w)"
FURTHER_TYPE = rf",(?!(?:{NAME})\b){TYPE}\b(?!:)"  # and not the next operand, in a text that lost its spaces
LEAF = rf"(?P<opcode>{OPCODE}):(?P<types>{TYPE}(?:{FURTHER_TYPE})*){FLAGS_AND_DETAIL}"
OPERAND = re.compile(rf"(?:, *| +)(?:{REFERENCE}|{LEAF})")
LAST_DETAIL = re.compile(r"(?:<~+)?")  # up to LLVM 3.7, a node's detail follows its operands

PUNCTUATION = re.compile(r"""  "[^"]*" | '[^']*' | -> | [<(\[] | [>)\]]  """, re.VERBOSE)
BOOKKEEPING = re.compile(r" \[(?:ORD|ID)=-?\d+\]")
SOURCE_POSITION = re.compile(r"(?:, | dbg:)(?!t\d+:|0x\w+:)[^\s,]+:\d+(?: @\[.*)?(?=$|[`\"'])")
QUOTE_ENDS = re.compile(r"""[`"|*].*|'[),\s]*|[.)]?""")


class Reference(NamedTuple):
    """An operand that names another line: `t5:1`."""

    name: str
    result: int


class Leaf(NamedTuple):
    """An operand that is spelled out in place: `Constant:i32<1>`, or `MOV32r0:i32,i32`."""

    opcode: str
    types: tuple[str, ...]
    detail: str
    flags: frozenset[str] = frozenset()


class NodeLine(NamedTuple):
    prefix: str  # what stands before the node, such as "Combining:"
    name: str
    types: tuple[str, ...]
    opcode: str
    flags: frozenset[str]
    detail: str
    operands: tuple[Reference | Leaf, ...]
    unread: str  # the end of the line, from where it stops making sense

    def as_leaf(self) -> Leaf:
        return Leaf(self.opcode, self.types, self.detail, self.flags)

    def __str__(self) -> str:
        return f"{self.name} ({self.opcode})"


def parse_node(line: str) -> NodeLine | None:
    """The node that a line describes, if it describes one."""
    start = NODE.search(line)
    if start is None:
        return None
    rest = SOURCE_POSITION.sub("", BOOKKEEPING.sub("", line[start.end() :].rstrip()))
    outside = _blank_brackets(rest)
    head = HEAD.match(outside)
    assert head
    operands: list[Reference | Leaf] = []
    end = head.end()
    while found := OPERAND.match(outside, end):
        if found["name"]:
            operands.append(Reference(found["name"], int(found["result"] or 0)))
        else:
            types, detail = tuple(found["types"].split(",")), rest[found.start("detail") : found.end()]
            operands.append(Leaf(found["opcode"], types, detail, frozenset(found["flags"].split())))
        end = found.end()
    last = LAST_DETAIL.match(outside, end)
    assert last
    detail = rest[head.start("detail") : head.end()] + rest[end : last.end()]
    unread = rest[last.end() :].strip()
    unread = "" if QUOTE_ENDS.fullmatch(unread) else unread
    prefix, types = line[: start.start()].strip(), tuple(re.findall(TYPE, start[2]))
    flags = frozenset(head["flags"].split())
    return NodeLine(prefix, start[1], types, start[3], flags, detail, tuple(operands), unread)


def _blank_brackets(text: str) -> str:
    """The text with ~ for all that follows an opening bracket or quote, up to and with its partner."""
    outside, depth, start = list(text), 0, 0
    for mark in PUNCTUATION.finditer(text):
        if depth == 0:
            start = mark.start() + 1
        depth = max(0, depth + (mark[0] in "<([") - (mark[0] in ">)]"))
        if depth == 0:
            outside[start : mark.end()] = "~" * (mark.end() - start)
    return "".join(outside)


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
        line = min(readings, key=lambda text: (-len(readings[text].operands), len(readings[text].unread)))
        longer = readings[line]
        if not longer.unread and (node.unread or longer.operands != node.operands or more[0] == "<"):
            node, taken = longer, count + 1
    for _ in range(taken):
        following.popleft()
    return node
