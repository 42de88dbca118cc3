"""Getting the text of an input, from a string, a file or bytes."""

import os
import re
import unicodedata

from dagkit.errors import Error, Position, Source
from dagkit.ir.limits import MAX_DUMP_BYTES, MAX_FILE_BYTES

BITCODE_MAGIC = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")
SAVE_AS_UTF8 = "this is not UTF-8 text, but perhaps UTF-16 or Latin-1; save the file as UTF-8"

# What comes along when IR is copied from a page, a chat or a terminal.
STRAY_MARKS = {
    r"\0": SAVE_AS_UTF8,
    r"\x1b": "this text has a terminal's colour codes in it; print it again without colour",
    r"```|~~~": "this is a Markdown fence; keep only the IR between the fences",
    r"[“”]": 'this is a curly quote; IR takes straight ones (")',
}


def position_at(source: Source, offset: int) -> Position:
    line_start = source.text.rfind("\n", 0, offset)
    return Position(source, source.text.count("\n", 0, offset) + 1, offset - line_start)


def read(text_or_path: str | os.PathLike[str]) -> Source:
    """A string is IR text, and a Path names a file."""
    if isinstance(text_or_path, str):
        if re.fullmatch(r"[^\n;{}]*\.(ll|bc|c)", text_or_path):
            raise Error(f"a string is read as IR text; to read that file, pass Path({text_or_path!r})")
        return decode("<input>", text_or_path.encode(errors="replace"))
    if not isinstance(text_or_path, os.PathLike):
        raise Error(f"the source must be IR text or a Path, not {type(text_or_path).__name__}")
    name = os.fspath(text_or_path)
    try:
        with open(name, "rb") as file:
            return decode(name, file.read(MAX_DUMP_BYTES + 1))
    except OSError as problem:
        raise Error(f"cannot read {name}: {problem.strerror}") from None


def decode(name: str, data: bytes) -> Source:
    """The text of a UTF-8 file, without a byte-order mark and with plain line ends."""
    start = Position(Source(name, ""), 1, 1)
    if data.startswith(BITCODE_MAGIC):
        raise Error("this is LLVM bitcode; make textual IR with `llvm-dis FILE.bc -o FILE.ll`", start)
    if len(data) > MAX_FILE_BYTES:
        what, limit = ("dump", MAX_DUMP_BYTES) if _prints_dags(data) else ("input", MAX_FILE_BYTES)
        if len(data) > limit:
            raise Error(f"the {what} is larger than the limit of {limit >> 20} MiB", start)
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as problem:
        source = Source(name, problem.object.decode(errors="replace").replace("\0", ""))
        position = position_at(source, len(problem.object[: problem.start].decode()))
        raise Error(SAVE_AS_UTF8, position) from None
    return Source(name, text.replace("\r\n", "\n").replace("\r", "\n"))


def _prints_dags(data: bytes) -> bool:
    """Whether this is LLVM's debug output. An IR file can only quote that, in a comment or a string."""
    found = re.search(rb"SelectionDAG has \d|(?:Combining|Legalizing(?: node)?): t\d", data)
    line_start = data.rfind(b"\n", 0, found.start()) + 1 if found else 0
    return found is not None and not re.search(rb'[;"]', data[line_start : found.start()])


def stray_mark(source: Source) -> Error | None:
    """Something foreign to IR, to blame for a syntax error. Comments and strings may hold anything."""
    code = re.sub(r'"[^"\n\0]*"|;[^\n\0]*', lambda found: " " * len(found[0]), source.text)
    for pattern, cause in STRAY_MARKS.items():
        if found := re.search(pattern, code):
            return Error(cause, position_at(source, found.start()))
    for found in re.finditer(r"[^\x00-\x7f]", code):
        if unicodedata.category(found[0]) == "Cf":
            cause = f"there is an invisible character here ({unicodedata.name(found[0])}); delete it"
            return Error(cause, position_at(source, found.start()))
    return None
