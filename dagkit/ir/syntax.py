"""Tokens to a syntax tree, and what to say when they do not form one."""

import re
from contextlib import suppress
from functools import cache
from importlib.util import cache_from_source
from pathlib import Path
from typing import Any

from lark import Lark, Token, Tree, UnexpectedToken

from dagkit.errors import Error, Unsupported
from dagkit.ir.lexer import UNSUPPORTED, Lexer
from dagkit.ir.source import stray_mark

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
    return [each for each in node.children if each is not None and kind_of(each) == kind]


def child(node: Node, kind: str) -> Node:
    """The first child of this kind, or None."""
    return next(iter(children(node, kind)), None)
