"""What the simulators share: reading assembly text, linking it, and carrying out one statement.

A simulator runs the printed text and knows nothing of patterns, which is how it can catch a wrong one.
"""

import codecs
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from dagkit.errors import Error, Position, Source
from dagkit.ops import clamp, from_float, mask, signed, to_float
from dagkit.run.executor import Assembly
from dagkit.run.memory import Memory

_QUOTED = r'"(?:[^"\\\n]|\\.)*"'
_LABEL = re.compile(rf"\s*({_QUOTED}|[\w.$]+):")
_WORD = re.compile(rf"(?:{_QUOTED}|[^\s,])+")
_DATA_SIZES = {".byte": 1, ".short": 2, ".half": 2, ".long": 4, ".word": 4, ".quad": 8}

AnyStatement = TypeVar("AnyStatement")


class Statement(NamedTuple):
    name: str
    operands: list[str]
    text: str
    position: Position


@dataclass
class Variable:
    """Its contents are bytes, and pairs of a size and an expression. With None, the text gives it none."""

    size: int
    align: int = 16
    space: int = 0
    contents: list[bytes | tuple[int, str]] | None = None


class NumberType(NamedTuple):
    """How an instruction reads its bits: `f` as a float, `i` or `s` signed, and otherwise unsigned."""

    letter: str
    bits: int

    def read(self, pattern: int) -> int:
        """The integer in the low bits of a register."""
        low = pattern & mask(self.bits)
        return signed(low, self.bits) if self.letter in "is" else low

    def decode(self, patterns: list[int]) -> list[Any]:
        ones = mask(self.bits)
        if self.letter == "f":
            return [to_float(pattern & ones, self.bits) for pattern in patterns]
        if self.letter in "is":
            return list(map(self.read, patterns))
        return [pattern & ones for pattern in patterns]

    def encode(self, numbers: list[Any]) -> list[int]:
        if self.letter == "f":
            return [from_float(number, self.bits) for number in numbers]
        ones = mask(self.bits)
        return [number & ones for number in numbers]

    def clamp(self, number: Any) -> Any:
        """The nearest number in range, which for floats is 0 to 1."""
        if self.letter == "f":
            return min(number, 1.0) if number > 0 else 0.0
        return clamp(number, self.bits, self.letter in "is")


def blank_out(text: str, ignored: str) -> str:
    """Spaces in place of what a regular expression finds outside strings, so that positions stay right."""
    return re.sub(rf"(?m)({_QUOTED})|{ignored}", lambda found: found[1] or re.sub(".", " ", found[0]), text)


def unquote(symbol: str) -> str:
    return re.sub(r"\\(.)", r"\1", symbol[1:-1]) if symbol.startswith('"') else symbol


class Program(Generic[AnyStatement]):
    """A file in the GNU assembler's syntax. `read` makes each instruction, from a Statement's fields."""

    def __init__(self, source: Source, read: Callable[..., AnyStatement], comments: str = "#.*") -> None:
        self.instructions: list[AnyStatement] = []
        self.labels: dict[str, int] = {}  # each one's place in `instructions`
        self.variables: dict[str, Variable] = {}
        self.ends = {0}  # the places where one function's code has ended
        self._read, self._in_code, self._align, self._latest = read, True, 16, Variable(0)
        for number, line in enumerate(blank_out(source.text, comments).split("\n"), 1):
            position = Position(source, number, len(line) - len(line.lstrip()) + 1)
            try:
                self._read_line(line, position)
            except (ValueError, IndexError) as error:
                raise Error(f"cannot read this line: {error}", position) from error
        self.ends.add(len(self.instructions))

    def _read_line(self, line: str, position: Position) -> None:
        while found := _LABEL.match(line):
            label, line = unquote(found[1]), line[found.end() :]
            if label in self.labels or label in self.variables:
                raise Error(f"the label {label} is defined twice", position)
            if self._in_code:
                self.labels[label] = len(self.instructions)
            else:
                self._latest = self.variables[label] = Variable(0, self._align)
        name, *words = _WORD.findall(line) or [""]
        if name.startswith("."):
            self.directive(name, words)
        elif name:
            self.instructions.append(self._read(name, words, " ".join(line.split()), position))

    def directive(self, name: str, words: list[str]) -> None:
        if name in (".text", ".data", ".bss", ".rodata", ".section"):
            self._in_code = (words[0] if name == ".section" else name).strip('"').startswith(".text")
        elif name == ".size":
            self.ends.add(len(self.instructions))
        elif name == ".p2align":
            self._align = 1 << min(int(words[0], 0), 20)
        elif name in (".comm", ".lcomm"):
            self.variables[unquote(words[0])] = Variable(int(words[1], 0))
        elif name in (".zero", ".space"):
            self._add([(int(words[0], 0), "0")])
        elif name in _DATA_SIZES:
            self._add([(_DATA_SIZES[name], word) for word in words])
        elif name in (".ascii", ".asciz"):
            string, _ = codecs.escape_decode(words[0][1:-1])
            self._add([string + b"\0" if name == ".asciz" else string])

    def _add(self, parts: list[bytes | tuple[int, str]]) -> None:
        self._latest.contents = self._latest.contents or []
        self._latest.contents += parts
        self._latest.size += sum(len(part) if isinstance(part, bytes) else part[0] for part in parts)


class Simulator:
    """A subclass says how to `decode` a statement, and has a `run` that links and then performs them."""

    memory: Memory

    def __init__(self, assembly: Assembly) -> None:
        self.assembly = assembly
        self.symbols: dict[str, int] = {}
        self._actions: dict[int, Callable[[Any], Any]] = {}  # by each statement's `id`

    def decode(self, statement: Any) -> Callable[[Any], Any]:
        """What a statement does to the state of the machine. It is asked once, when first reached."""
        raise NotImplementedError

    def perform(self, statement: Any, state: Any) -> Any:
        """Carry out a statement. Whatever goes wrong is reported at its line."""
        try:
            if id(statement) not in self._actions:
                self._actions[id(statement)] = self.decode(statement)
            return self._actions[id(statement)](state)
        except Error as error:
            error.position = statement.position
            raise
        except (IndexError, KeyError, TypeError, ValueError) as error:
            raise Error(f"these are not the operands of {statement.name}", statement.position) from error

    def find(self, function: str, defined: Mapping[str, AnyStatement]) -> AnyStatement:
        """What the text has under a function's symbol."""
        if self.assembly.symbol(function) not in defined:
            known = ", ".join(symbol for symbol in defined if not symbol.startswith(".L")) or "none"
            raise Error(f"the assembly does not define {function}. Its functions are: {known}")
        return defined[self.assembly.symbol(function)]

    def link(self, memory: Memory, variables: Mapping[str, Variable], given: Mapping[str, int]) -> None:
        """Give every variable its address, beside the `given` symbols, and then its first contents."""
        assembly, self.memory, self.symbols = self.assembly, memory, dict(given)
        for name, declared in assembly.module.variables.items():
            if name in memory.globals:
                self.symbols[assembly.symbol(name)] = memory.globals[name] - memory.base(declared.type.space)
        for symbol, variable in variables.items():
            name = assembly.ir_name(symbol)
            self.symbols[symbol] = memory.define(name, variable.space, variable.size, variable.align)
        for symbol, variable in variables.items():
            if variable.contents is not None:
                memory.initialize(assembly.ir_name(symbol), b"".join(map(self._bytes, variable.contents)))

    def _bytes(self, part: bytes | tuple[int, str]) -> bytes:
        if isinstance(part, bytes):
            return part
        size, value = part[0], self.evaluate(part[1])
        return (value & mask(8 * size)).to_bytes(size, "little") if value else bytes(size)

    def evaluate(self, text: str) -> int:
        """The value of `7`, `table` or `table+8`."""
        if re.fullmatch(r"-?(0x[0-9a-fA-F]+|0|[1-9]\d*)", text):
            return int(text, 0)
        found = re.fullmatch(r"(.+?)\+?((?<=\+)\d+|-\d+)", text)
        symbol, offset = (found[1], int(found[2])) if found and text not in self.symbols else (text, 0)
        if unquote(symbol) not in self.symbols:
            raise Error(f"{symbol} is not a register, a number or a symbol of this file")
        return self.symbols[unquote(symbol)] + offset
