"""One line of an LLVM dump, `t5: i32 = add nsw t2, Constant:i32<1>`, taken apart."""

import re
from typing import NamedTuple

NAME = r"t\d+|0x[0-9a-f]+"  # a build without assertions names each node by its address
TYPE = r"[A-Za-z]\w*"
OPCODE = r"<<.*?>>|[A-Za-z_][\w.]*(?:::\w+)?"
NODE = re.compile(rf"\b({NAME}): ({TYPE}(?:,{TYPE})*) = ({OPCODE})")
REFERENCE = re.compile(rf"({NAME})(?::(\d+))?(?=[ ,]|$)")
LEAF = re.compile(rf"([A-Za-z_][\w.]*(?:::\w+)?):({TYPE})")
FIRST_OPERAND = re.compile(rf" (?={REFERENCE.pattern}|{LEAF.pattern})")
BLOCK_ADDRESS = re.compile(r" ?\b0x[0-9a-f]{6,}>")
PUNCTUATION = re.compile(r"""  "[^"]*" | '[^']*' | `[^`]*` | -> | [<(\[] | [>)\]]  """, re.VERBOSE)


class Reference(NamedTuple):
    """An operand that names another line: `t5:1`."""

    name: str
    result: int


class Leaf(NamedTuple):
    """An operand that is spelled out in place: `Constant:i32<1>`."""

    opcode: str
    type: str
    detail: str


class NodeLine(NamedTuple):
    prefix: str  # what stands before the node, such as "Combining:"
    name: str
    types: tuple[str, ...]
    opcode: str
    detail: str
    operands: tuple[Reference | Leaf, ...]


def parse_node(line: str) -> NodeLine | None:
    """The node that a line describes, if it describes one."""
    head = NODE.search(line)
    if head is None:
        return None
    rest = BLOCK_ADDRESS.sub(">", line[head.end() :].rstrip())
    outside = _blank_brackets(rest)
    first = FIRST_OPERAND.search(outside)
    start = first.start() if first else len(rest)
    pieces = re.compile(r"[^, ][^,]*").finditer(outside, start)
    operands = filter(None, (_parse_operand(rest[piece.start() : piece.end()]) for piece in pieces))
    name, types, opcode = head.groups()
    prefix = line[: head.start()].strip()
    return NodeLine(prefix, name, tuple(types.split(",")), opcode, rest[:start], tuple(operands))


def _parse_operand(text: str) -> Reference | Leaf | None:
    """None for the source position that can follow the last operand."""
    if found := REFERENCE.match(text):
        return Reference(found[1], int(found[2] or 0))
    if found := LEAF.match(text):
        return Leaf(found[1], found[2], text[found.end() :])
    return None


def _blank_brackets(text: str) -> str:
    """The text with all that is quoted or bracketed blanked out, so that only its own commas are left."""
    outside, depth, start = list(text), 0, 0
    for mark in PUNCTUATION.finditer(text):
        if depth == 0:
            start = mark.start()
        depth = max(0, depth + (mark[0] in "<([") - (mark[0] in ">)]"))
        if depth == 0:
            outside[start : mark.end()] = "~" * (mark.end() - start)
    return "".join(outside)
