"""One line of an LLVM dump, `t5: i32 = add nsw t2, Constant:i32<1>`, taken apart."""

import re
from functools import lru_cache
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
    number: int = 0  # of the line, in the text as it was pasted

    def says_the_same(self, other: "NodeLine") -> bool:
        return self[1:-1] == other[1:-1]  # all but the prefix and the number

    def as_leaf(self) -> Leaf:
        return Leaf(self.opcode, self.types, self.detail, self.flags)

    def __str__(self) -> str:
        return f"{self.name} ({self.opcode})"


def parse_node(line: str, number: int = 0) -> NodeLine | None:
    """The node that a line describes, if it describes one."""
    start = NODE.search(line)
    if start is None:
        return None
    node = _parse(line[start.start() :])
    return NodeLine(line[: start.start()].strip(), *node[1:-1], number)


@lru_cache(maxsize=4096)  # a dump prints most nodes a dozen times
def _parse(line: str) -> NodeLine:
    start = NODE.match(line)
    assert start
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
            operands.append(Leaf(found["opcode"], types, detail, _flags(found["flags"])))
        end = found.end()
    last = LAST_DETAIL.match(outside, end)
    assert last
    detail = rest[head.start("detail") : head.end()] + rest[end : last.end()]
    unread = rest[last.end() :].strip()
    unread = "" if QUOTE_ENDS.fullmatch(unread) else unread
    types = tuple(re.findall(TYPE, start[2]))
    return NodeLine("", start[1], types, start[3], _flags(head["flags"]), detail, tuple(operands), unread)


@lru_cache(maxsize=256)  # so that nodes share their sets, which are large
def _flags(text: str) -> frozenset[str]:
    return frozenset(text.split())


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
