"""Text to tokens. Metadata, debug records and attribute groups mean nothing here, and are dropped."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping

from lark import Token

from dagkit.errors import Error, Position, Source
from dagkit.ir.limits import MAX_NESTING
from dagkit.ir.values import BINARY, CASTS, PREDICATES
from dagkit.ops import INSTRUCTIONS

_NAME = r'(?:[-\w$.]++|"[^"]*+")'
_KINDS = {
    "LOCAL_DEFINITION": rf"%{_NAME}(?=\s*+=)",
    "LOCAL": rf"%{_NAME}",
    "GLOBAL_DEFINITION": rf"@{_NAME}(?=\s*+=)",
    "GLOBAL": rf"@{_NAME}",
    "BLOCK_NAME": rf"{_NAME}(?=:)",
    "PRIMITIVE": r"i[0-9]{1,8}\b|target\([^()]*\)",
    # A token that ends in an opening bracket reaches to the matching one.
    "dropped": r"""(?:,\s*+)?![A-Za-z][-\w.]*+\s*+!\w*+[({]?
        |  ![-\w$.\\]++\s*+=\s*+(?:distinct\s*)?!\w*+[({]
        |  \#dbg_\w+\(  |  attributes\s*+\#\d+\s*=\s*\{  |  source_filename\s*=\s*"[^"]*"
        |  \$(?:[-\w$.]++|"[^"]*")\s*=\s*comdat\s+\w+  |  \^\d+\s*=\s*\w+:\s*(?:\(|\d+)""",
    "METADATA": r'!(?:"[^"]*"|\w*+[({]?)',
    "ADDRSPACE": r"addrspace\s*\(\s*[0-9]{1,8}\s*\)",
    "FLOAT": r"[-+]?[0-9]++\.[0-9]*(?:[eE][-+]?[0-9]+)?|0x[KLMHR]?[0-9A-Fa-f]+",
    "INTEGER": r"-?[0-9]{1,80}(?![\w.])|u0x[0-9A-Fa-f]{1,16}\b",
    "BYTES": r'c"[^"]*"',
    "STRING": r'"[^"]*"',
    "CALL": r"(?:no)?tail\s+call\b",
    "WORD": r"""dereferenceable\(\d+\)  |  (?:dereferenceable\w*|(?:in|vscale_)?range|captures|initializes
        |memory|nofpclass|alignstack|thread_local|allocsize|allockind|uwtable|comdat|denormal_fpenv|dead_on_return)
        \s*\(  |  cc\s+\d+  |  \#\d+  |  [A-Za-z_]\w*""",
    "punctuation": r"<\{|\}>|\.\.\.|\S",
}
_SPACE = r"(?:\s+|;[^\n]*|/\*.*?\*/)*+"
_TOKEN = _SPACE + "(?:" + "|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _KINDS.items()) + ")"

# The words of valid IR that dagkit refuses, by the feature that they belong to.
UNSUPPORTED = {
    "atomics": "atomic atomicrmw cmpxchg fence",
    "exceptions": "personality invoke landingpad resume catchswitch catchpad catchret cleanuppad cleanupret",
    "inline assembly": "asm module callbr",
    "varargs": "va_arg",
    "computed branches": "indirectbr blockaddress",
    "aliases": "alias ifunc",
    "guaranteed tail calls": "musttail",
    "function prefixes": "prefix prologue",
    "use-list orders": "uselistorder uselistorder_bb",
    "special pointers": "dso_local_equivalent no_cfi ptrauth",
    "special arguments": "inalloca preallocated nest swifterror swiftself swiftasync",
}
_KEYWORDS = {
    "PLAIN": " ".join(INSTRUCTIONS),  # those that no later row claims
    "BINARY": " ".join([*BINARY, *PREDICATES]),
    "CAST": " ".join(CASTS),
    "MEMORY": "alloca load getelementptr",
    "PRIMITIVE": "void float double half bfloat x86_fp80 fp128 ppc_fp128 x86_mmx x86_amx token opaque",
    "METADATA_TYPE": "metadata",
    "LITERAL": "true false null undef poison zeroinitializer",
    "TYPE_ATTRIBUTE": "byval byref sret elementtype",
    "STORAGE": "global constant",
    "ELLIPSIS": "...",
    "CLOSE_BRACE": "}",
    **{word.upper(): word for word in ("phi", "call", "ret", "br", "switch", "unreachable")},
    "UNSUPPORTED": " ".join(UNSUPPORTED.values()),
}
_DEPTH = dict.fromkeys(("(", "[", "{", "<", "<{"), 1) | dict.fromkeys((")", "]", "}", ">", "}>"), -1)


class Lexer:
    """The tokens of one source, and where each of them lies."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.dropped: list[str] = []
        self._line_starts = [0, *(found.end() for found in re.finditer("\n", source.text))]

    def position(self, token: Token) -> Position:
        offset = token.start_pos or 0
        line = bisect_right(self._line_starts, offset)
        return Position(self.source, line, offset - self._line_starts[line - 1] + 1)

    def tokens(self, literals: Mapping[str, str]) -> Iterator[Token]:
        """`literals` gives the terminal for each word or sign that the grammar spells out."""
        keywords = {word: kind for kind, words in _KEYWORDS.items() for word in words.split()} | {**literals}
        next_token = re.compile(_TOKEN, re.VERBOSE | re.DOTALL).match
        text, offset, depth = self.source.text, 0, 0
        while found := next_token(text, offset):
            kind = str(found.lastgroup)
            word, offset = found[kind], found.end()
            if kind in ("WORD", "punctuation"):
                kind = keywords.get(word, kind)
            token = Token(kind, word, offset - len(word))
            if word in _DEPTH:
                depth += _DEPTH[word]
                if depth > MAX_NESTING:
                    raise Error(f"nested deeper than the limit of {MAX_NESTING}", self.position(token))
            elif word[-1] in "({":
                offset = self._closing_bracket(token, offset)
            elif kind in ("LOCAL_DEFINITION", "GLOBAL_DEFINITION", "BLOCK_NAME"):
                offset = text.index(":" if kind == "BLOCK_NAME" else "=", offset) + 1
            if kind == "dropped":
                self.dropped.append(text[token.start_pos : offset])
            else:
                yield token
        yield Token("$END", "", offset)

    def _closing_bracket(self, opening: Token, offset: int) -> int:
        depth = 1
        for found in re.compile(r'"[^"]*"|;[^\n]*|[(){}]').finditer(self.source.text, offset):
            depth += _DEPTH.get(found[0], 0)
            if depth == 0:
                return found.end()
        raise Error(f"the file ends before this '{opening[-1]}' is closed", self.position(opening))


def unescape(quoted: str) -> bytes:
    r"""The bytes between the quotes, where `\0A` is a byte in hexadecimal and `\\` a backslash."""
    inside = quoted[quoted.index('"') + 1 : -1].encode()
    return re.sub(rb"\\(?:\\|([0-9A-Fa-f]{2}))", lambda m: bytes([int(m[1] or b"5c", 16)]), inside)


def name_of(token: str) -> str:
    """A name without its `%` or `@`, and without quotes."""
    return unescape(token).decode(errors="replace") if token[-1] == '"' else token.lstrip("%@")


def integer_of(token: str) -> int:
    """The number in an INTEGER or ADDRSPACE token."""
    return int(token[1:], 16) if token[0] == "u" else int(token.rpartition("(")[2].rstrip(")"))
