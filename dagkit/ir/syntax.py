"""Text to tokens, tokens to a syntax tree, and what to say when they do not form one.

Metadata, debug records, comdats and attribute groups do not enter the tree. They are kept as whole tokens.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache, cached_property
from importlib.util import cache_from_source
from pathlib import Path
from typing import Any

from lark import Lark, Token, Tree, UnexpectedToken

from dagkit.errors import Error, Position, Source, Unsupported
from dagkit.ir.limits import MAX_NESTING
from dagkit.ir.source import stray_mark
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
    "ATTACHMENT": r"(?:,\s*+)?![A-Za-z][-\w.]*+\s*+!\w*+[({]?",
    "dropped": r"""![-\w$.\\]++\s*+=\s*+(?:distinct\s*)?!\w*+[({]
        |  \#dbg_\w+\(  |  attributes\s*+\#\d+\s*=\s*\{  |  source_filename\s*=\s*"[^"]*"
        |  \$(?:[-\w$.]++|"[^"]*")\s*=\s*comdat\s+\w+  |  \^\d+\s*=\s*\w+:\s*(?:\(|\d+)""",
    "METADATA": r'!(?:"[^"]*"|\w*+[({]?)',
    "ADDRSPACE": r"addrspace\s*\(\s*[0-9]{1,8}\s*\)",
    "FLOAT": r"[-+]?[0-9]++\.[0-9]*(?:[eE][-+]?[0-9]+)?|0x[KLMHR]?[0-9A-Fa-f]+",
    "INTEGER": r"-?[0-9]{1,80}(?![\w.])|u0x[0-9A-Fa-f]{1,16}\b",
    "BYTES": r'c"[^"]*"',
    "STRING": r'"[^"]*"',
    "CALL": r"(?:no)?tail\s+call\b",
    "GROUP": r"\#\d+",
    "WORD": r"""(?:dereferenceable\w*|(?:in|vscale_)?range|captures|initializes
        |memory|nofpclass|alignstack|thread_local|allocsize|allockind|uwtable|comdat|denormal_fpenv|dead_on_return)
        \s*\(  |  (?:section|partition|gc|code_model)\s*"[^"]*"  |  cc\s+\d+  |  [A-Za-z_]\w*""",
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
        self.dropped: list[Token] = []
        self._line_starts = [0, *(found.end() for found in re.finditer("\n", source.text))]

    @cached_property
    def groups(self) -> dict[str, str]:
        """The text of each attribute group, such as `#0`, once all tokens have been read."""
        headings = (re.match(r"attributes\s*(#\d+)", text) for text in self.dropped)
        return {found[1]: found.string for found in headings if found}

    @cached_property
    def comdats(self) -> dict[str, str]:
        """How the linker chooses among the copies of each comdat, such as `any`."""
        lines = (re.fullmatch(r"(?s)\$(.*?)\s*=\s*comdat\s+(\w+)", text) for text in self.dropped)
        return {name_of(found[1]): found[2] for found in lines if found}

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
                token = token.update(value=text[token.start_pos : offset])
            elif kind in ("LOCAL_DEFINITION", "GLOBAL_DEFINITION", "BLOCK_NAME"):
                offset = text.index(":" if kind == "BLOCK_NAME" else "=", offset) + 1
            is_on_a_global = kind == "ATTACHMENT" and depth == 0
            if kind == "dropped" or is_on_a_global:
                self.dropped.append(token)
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


Node = Any  # a lark Tree or Token, or None where an optional part is left out

_LOOKS_LIKE_C = r"""(?mx) ^[ \t]*\#[ \t]*(include|define|pragma)\b
    | ^[ \t]*(static|int|void|unsigned|long|short|char|float|double|struct|typedef|extern|const|bool|\w+_t
              |__global__|__device__|__kernel|template)\b[\w \t*]*[({=;\["<]
    | ^[^;\n]*\breturn\b[^;\n]{0,200};"""

_OPCODES = ("BINARY", "CAST", "MEMORY", "PLAIN", "PHI", "CALL", "RET", "BR")

# What a reader would call the thing that begins with each of these tokens. The first that fits is used.
_EXPECTATIONS = {
    "DEFINE": "a definition or a declaration",
    "BINARY RET": "an instruction",
    "INTEGER FLOAT": "a value",
    "PRIMITIVE": "a type",
    "GLOBAL": "a name such as @f",
}


@cache
def _grammar() -> Lark:
    """Its tables are pickled, so they are kept beside the bytecode rather than in a shared folder."""
    tables = Path(cache_from_source(__file__)).with_suffix(".lark")
    with suppress(OSError):
        tables.parent.mkdir(exist_ok=True)
    return Lark.open("grammar.lark", rel_to=__file__, parser="lalr", lexer="basic", cache=str(tables))


def syntax_tree(lexer: Lexer) -> Tree[Token]:
    literals = {terminal.pattern.value: terminal.name for terminal in _grammar().terminals}
    parser: Any = _grammar().parse_interactive("")
    previous = Token("START", "")
    try:
        for token in lexer.tokens(literals):
            tree: Tree[Token] = parser.feed_token(token)
            previous = token
    except UnexpectedToken:
        accepted = parser.accepts()
        error = stray_mark(lexer.source) or _common_mistake(lexer, previous, token, accepted)
        raise error or _syntax_error(lexer, token, accepted, literals) from None
    return tree


def missing_type(token: Token) -> str:
    return f"the type {token} is not defined. A value needs its type in front, as in 'i32 {token}'"


def _common_mistake(lexer: Lexer, previous: Token, token: Token, accepted: set[str]) -> Error | None:
    """The likely reason why `token` cannot follow `previous`, if there is more to say than that."""
    text, position = lexer.source.text, lexer.position(token)
    if "DEFINE" in accepted and re.search(_LOOKS_LIKE_C, text):
        return Error("this looks like C; make textual IR with `clang -S -emit-llvm -O1 FILE.c`", position)
    if token.type == "UNSUPPORTED":
        feature = next(feature for feature, words in UNSUPPORTED.items() if token in words.split())
        return Unsupported(f"{feature} ('{token}')", position)
    if ("DEFINE" in accepted or accepted == {"TYPE"}) and token.type in _OPCODES:
        return Error("an instruction belongs in a function, as in 'define i32 @f(i32 %x) { ... }'", position)
    if token.type == "PRIMITIVE" and "INTEGER" in accepted:
        return Error(f"expected a value, but found '{token}': here the type is written only once", position)
    is_assigned = re.compile(r"\s*=").match(text, (token.start_pos or 0) + len(token))
    if token.type == "WORD" and ("LOCAL_DEFINITION" if is_assigned else "INTEGER") in accepted:
        return Error(f"did not expect '{token[:40]}'; a value's name starts with %", position)
    was_read_as_type = previous.type == "LOCAL" and "STAR" in accepted
    if was_read_as_type and not re.search(rf"{re.escape(previous)}\s*=\s*type\b", text):
        return Error(missing_type(previous), lexer.position(previous))
    return None


def _syntax_error(lexer: Lexer, token: Token, accepted: set[str], literals: dict[str, str]) -> Error:
    signs = [f"'{text}'" for text, name in literals.items() if name in accepted and text not in "(*"]
    things = [thing for names, thing in _EXPECTATIONS.items() if accepted.issuperset(names.split())]
    expected = " or ".join(things[:1] or sorted(signs))
    found = "the end of the file" if token.type == "$END" else repr(token[:40])
    cause = f"expected {expected}, but found {found}" if expected else f"did not expect {found}"
    return Error(cause, lexer.position(token))


def kind_of(node: Node) -> str:
    """The name of a tree's rule, or of a token's terminal."""
    return str(node.type if isinstance(node, Token) else node.data)


def children(node: Node, kind: str) -> list[Node]:
    return [part for part in node.children if part is not None and kind_of(part) == kind]


def child(node: Node, kind: str) -> Node:
    """The first child of this kind, or None."""
    return next(iter(children(node, kind)), None)
