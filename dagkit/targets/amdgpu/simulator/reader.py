"""Reads GCN assembly text into instructions, labels and data."""

import codecs
import re
from dataclasses import dataclass, field
from typing import NamedTuple

from dagkit.errors import Error, Position, Source

# As on the hardware, the special registers are scalar registers with high numbers.
VCC, EXEC = 106, 126
_PAIRS = {"flat_scratch": 102, "vcc": VCC, "exec": EXEC}
_DATA_SIZES = {".byte": 1, ".short": 2, ".long": 4, ".quad": 8}

_QUOTED = r'"(?:[^"\\]|\\.)*"'
_CODE = re.compile(rf'(?:{_QUOTED}|[^;/"]|/(?!/))*')
_LABEL = re.compile(rf"\s*({_QUOTED}|[\w.$]+):")
_WORD = re.compile(rf"(?:{_QUOTED}|[^\s,])+")
_MODIFIER = re.compile(r"\w+:.*|offen|glc|slc|clamp")
_REGISTER = re.compile(r"([sv])(?:(\d+)|\[(\d+):(\d+)\])")


class Operand(NamedTuple):
    """`size` registers from `number` in bank `s` or `v`. Without a bank, a constant or a symbol."""

    bank: str
    number: int = 0
    size: int = 1
    literal: int | float | str = 0  # for a register, its name
    changes: tuple[str, ...] = ()  # `abs`, `neg` and `sext`, in the order in which they apply


SPECIAL = {
    "m0": Operand("s", 124),
    **{name: Operand("s", number, 2) for name, number in _PAIRS.items()},
    **{f"{name}_lo": Operand("s", number) for name, number in _PAIRS.items()},
    **{f"{name}_hi": Operand("s", number + 1) for name, number in _PAIRS.items()},
}


class Instruction(NamedTuple):
    name: str  # without its encoding, such as `_e32`
    operands: list[Operand]
    modifiers: dict[str, str]  # `offset:4` and `offen` are {"offset": "4", "offen": ""}
    text: str
    position: Position


@dataclass
class Variable:
    """A global variable. Its contents are bytes, and (size, expression) where an address is needed."""

    size: int = 0
    align: int = 16
    contents: list[bytes | tuple[int, str]] = field(default_factory=list)
    is_local: bool = False  # whether it lies in the memory that a workgroup shares


class Program:
    """An assembly file. `labels` holds each label's place in `instructions`."""

    def __init__(self, source: Source) -> None:
        self.instructions: list[Instruction] = []
        self.labels: dict[str, int] = {}
        self.variables: dict[str, Variable] = {}
        self.descriptors: dict[str, dict[str, str]] = {}  # each kernel's `.amdhsa_` settings
        self.ends = {0}  # the places where one function's code has ended
        self._in_code, self._variable, self._align = True, Variable(), 16
        skipping = False
        for number, line in enumerate(source.text.split("\n"), 1):
            if line.strip().endswith(("amdgpu_metadata", "amdgpu_pal_metadata")) and ":" not in line:
                skipping = not line.strip().startswith(".end_")
            elif not skipping:
                self._read_line(line, Position(source, number, len(line) - len(line.lstrip()) + 1))
        self.ends.add(len(self.instructions))

    def _read_line(self, line: str, position: Position) -> None:
        code = (_CODE.match(line) or [line])[0]
        try:
            while label := _LABEL.match(code):
                self._define(unquote(label[1]), position)
                code = code[label.end() :]
            words = _WORD.findall(code)
            if words and words[0].startswith("."):
                self._directive(words[0], words[1:])
            elif words and not words[0].startswith("#"):
                self.instructions.append(_instruction(words, " ".join(code.split()), position))
        except (ValueError, IndexError) as error:
            raise Error(f"cannot read this line: {error}", position) from error

    def _define(self, label: str, position: Position) -> None:
        if label in self.labels or label in self.variables:
            raise Error(f"the label {label} is defined twice", position)
        if self._in_code:
            self.labels[label] = len(self.instructions)
        else:
            self._variable = self.variables[label] = Variable(align=self._align)

    def _directive(self, name: str, words: list[str]) -> None:
        if name in (".text", ".data", ".bss", ".rodata", ".section"):
            self._in_code = (words[0] if name == ".section" else name).strip('"').startswith(".text")
        elif name == ".size":
            self.ends.add(len(self.instructions))
        elif name == ".amdhsa_kernel":
            self.descriptors[unquote(words[0])] = {}
        elif name.startswith(".amdhsa_") and self.descriptors:
            next(reversed(self.descriptors.values()))[name.removeprefix(".amdhsa_")] = words[0]
        elif name == ".p2align":
            self._align = 1 << min(int(words[0], 0), 20)
        elif name in (".comm", ".lcomm", ".amdgpu_lds"):
            self.variables[unquote(words[0])] = Variable(int(words[1], 0), is_local=name == ".amdgpu_lds")
        elif name in (".zero", ".space"):
            self._add(int(words[0], 0), "0")
        elif name in _DATA_SIZES:
            for word in words:
                self._add(_DATA_SIZES[name], word)
        elif name in (".ascii", ".asciz"):
            data = codecs.escape_decode(words[0][1:-1])[0] + b"\0" * (name == ".asciz")
            self._variable.contents.append(data)
            self._variable.size += len(data)

    def _add(self, size: int, expression: str) -> None:
        self._variable.contents.append((size, expression))
        self._variable.size += size


def unquote(symbol: str) -> str:
    return re.sub(r"\\(.)", r"\1", symbol[1:-1]) if symbol.startswith('"') else symbol


def _instruction(words: list[str], text: str, position: Position) -> Instruction:
    name = re.sub(r"_(e32|e64|sdwa)$", "", words[0].lower())
    modifiers = {
        word.partition(":")[0]: word.partition(":")[2] for word in words if _MODIFIER.fullmatch(word)
    }
    operands = [_operand(word) for word in words[1:] if not _MODIFIER.fullmatch(word)]
    return Instruction(name, operands, modifiers, text, position)


def _operand(word: str) -> Operand:
    if re.fullmatch(r"-?(0x[0-9a-fA-F]+|0b[01]+|\d+)", word):
        return Operand("", literal=int(word, 0))
    if re.fullmatch(r"-?\d+\.\d*(e[-+]?\d+)?", word):
        return Operand("", literal=float(word))
    if found := re.fullmatch(r"(neg|abs|sext)\((.*)\)|(-)(.*)|(\|)(.*)\|", word):
        change, inside = (group for group in found.groups() if group is not None)
        operand = _operand(inside)
        return operand._replace(changes=(*operand.changes, {"-": "neg", "|": "abs"}.get(change, change)))
    if found := _REGISTER.fullmatch(word):
        first, last = int(found[2] or found[3]), int(found[2] or found[4])
        if not first <= last < {"s": 102, "v": 256}[found[1]]:
            raise ValueError(f"there is no register {word}")
        return Operand(found[1], first, last - first + 1, word)
    return SPECIAL[word]._replace(literal=word) if word in SPECIAL else Operand("", literal=word)
