"""Reads PTX text into variables and functions."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from dagkit.errors import Error, Position, Source
from dagkit.ir.layout import DataLayout
from dagkit.ir.types import I8, I32, VOID, ArrayType, FloatType, IntType, Type
from dagkit.ir.values import Argument, Block, Function, Module

# Parameters lie on the stack, as they do when a real call has too many for registers.
SPACES = {"global": 1, "shared": 3, "const": 4, "local": 5, "param": 5}

_IGNORED = re.compile(
    r"//.*|/\*[\s\S]*?\*/|^[ \t]*\.(?:version|target|address_size|file|loc)\b.*", re.MULTILINE
)
_ITEM = re.compile(
    r"""\s*(?P<item>(?P<brace>[{}])
    | \.section\b[^}]*}
    | (?P<label>[\w$]+)\s*:(?!:)
    | (?:\.(?:visible|extern|weak)\s+)?\.(?:func|entry)\s*(?:\((?P<result>[^)]*)\))?\s*(?P<function>[\w$]+)
      \s*(?:\((?P<parameters>[^)]*)\))?[^{;]*(?P<end>[{;])
    | (?P<statement>[^;]+);)""",
    re.VERBOSE,
)
_VARIABLE = re.compile(
    r"(?P<words>(?:\.\w+\s*(?:\d+\s+)?)+\s)(?P<name>[\w$%]+)\s*(?:\[(?P<count>\d*)\])?\s*(?:=(?P<values>[\s\S]*))?"
)
_INSTRUCTION = re.compile(r"(?:@(!?[\w%$]+)\s+)?([a-z][\w.:]*)\s*([\s\S]*)")


class Variable(NamedTuple):
    name: str
    space: int
    element: IntType | FloatType
    length: int | None  # None for a scalar
    align: int
    values: list[str] | None  # None if something else gives it its contents

    @property
    def size(self) -> int:
        return self.element.bits // 8 * (1 if self.length is None else self.length)

    @property
    def type(self) -> Type:
        """The best guess at its IR type. An array of bytes is usually a struct of words."""
        if self.length is None:
            return self.element
        return ArrayType(self.size, I8) if self.size % 4 else ArrayType(self.size // 4, I32)


class Statement(NamedTuple):
    guard: str  # such as `%p1` or `!%p1`, or empty
    words: list[str]  # the opcode, cut at its dots
    operands: list[str]
    position: Position


@dataclass
class Body:
    parameters: list[Variable]
    results: list[Variable]
    variables: list[Variable] = field(default_factory=list)
    statements: list[Statement] = field(default_factory=list)
    labels: dict[str, int] = field(default_factory=dict)


class Program:
    def __init__(self, source: Source) -> None:
        self.address_bits = 32 if re.search(r"\.address_size\s+32", source.text) else 64
        self.variables: list[Variable] = []
        self.bodies: dict[str, Body] = {}
        text = _IGNORED.sub(lambda found: re.sub(r".", " ", found[0]), source.text).rstrip()
        body, depth, offset, line = Body([], []), 0, 0, 1
        while offset < len(text):
            found = _ITEM.match(text, offset)
            start = found.start("item") if found else len(text) - len(text[offset:].lstrip())
            line += text.count("\n", offset, start)
            position = Position(source, line, start - text.rfind("\n", 0, start))
            if found is None:
                raise Error("this is not PTX: a statement must end in `;`", position)
            if found["end"] == "{":
                parameters, results = (_variables(found[part], position) for part in ("parameters", "result"))
                body = self.bodies[found["function"]] = Body(parameters, results)
            elif found["label"]:
                body.labels[found["label"]] = len(body.statements)
            elif found["statement"]:
                self._add(found["statement"].strip(), body if depth else None, position)
            depth += {"{": 1, "}": -1}.get(found["brace"] or found["end"], 0)
            offset, line = found.end(), line + found["item"].count("\n")

    def _add(self, text: str, body: Body | None, position: Position) -> None:
        if text.startswith((".reg", ".pragma")):
            return
        if body and (found := _INSTRUCTION.fullmatch(re.sub(r"^\.(?=branchtargets)", "", text))):
            operands = re.findall(r"\{[^}]*\}|[^,]+", re.sub(r"\s", "", found[3]))
            body.statements.append(Statement(found[1] or "", found[2].split("."), operands, position))
        else:
            variable = _variable(text, position)
            owner = body if body and variable.space == SPACES["local"] else self
            owner.variables.append(variable)

    def signatures(self) -> Module:
        """What the text alone says about how to call its functions."""
        module = Module(layout=DataLayout(f"p:{self.address_bits}:{self.address_bits}"))
        for name, body in self.bodies.items():
            module.functions[name] = Function(
                name,
                return_type=body.results[0].type if body.results else VOID,
                arguments=[Argument(each.type, each.name, {}) for each in body.parameters],
                blocks=[Block("")],
            )
        return module


def _variables(text: str | None, position: Position) -> list[Variable]:
    return [_variable(each.strip(), position) for each in (text or "").split(",") if each.strip()]


def _variable(text: str, position: Position) -> Variable:
    found = _VARIABLE.fullmatch(text)
    words = found["words"].replace(".", " ").split() if found else []
    space = next((SPACES[word] for word in words if word in SPACES), None)
    type = next((word for word in words if re.fullmatch(r"[bus](8|16|32|64)|f32|f64", word)), None)
    if not (found and space and type):
        raise Error("this is not a PTX instruction or variable that dagkit can read", position)
    bits = int(type[1:])
    stated = re.search(r"\.align\s+([1-9]\d*)", found["words"].partition(".ptr")[0])
    values = re.findall(r"[^,{}]+", re.sub(r"\s", "", found["values"] or ""))
    return Variable(
        found["name"],
        space,
        FloatType(bits) if type[0] == "f" else IntType(bits),
        None if found["count"] is None else int(found["count"] or 1024),
        int(stated[1]) if stated else bits // 8,
        None if "extern" in words or "shared" in words else values,
    )
