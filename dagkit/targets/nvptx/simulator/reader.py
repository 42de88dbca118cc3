"""Reads PTX text into variables and functions."""

import re
from dataclasses import dataclass, field

from dagkit.errors import Error, Position, Source
from dagkit.ir.layout import DataLayout
from dagkit.ir.types import I8, I32, VOID, ArrayType, FloatType, IntType, Type
from dagkit.ir.values import Argument, Block, Function, Module
from dagkit.run.simulator import Statement, Variable, blank_out
from dagkit.targets.nvptx.simulator.arithmetic import kind_of
from dagkit.targets.nvptx.subtarget import CONST, GLOBAL, LOCAL, SHARED

# Parameters lie on the stack, as they do when a real call has too many for registers.
SPACES = {"global": GLOBAL, "shared": SHARED, "const": CONST, "local": LOCAL, "param": LOCAL}

_IGNORED = r"//.*|/\*[\s\S]*?\*/|^[ \t]*\.(?:version|target|address_size|file|loc)\b.*"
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
_INSTRUCTION = re.compile(r"(?:@!?[\w%$]+\s+)?([a-z][\w.:]*)\s*([\s\S]*)")


@dataclass
class Declared(Variable):
    """`type` is the best guess at its IR type."""

    type: Type = VOID


@dataclass
class Body:
    parameters: dict[str, Declared]
    results: dict[str, Declared]
    variables: dict[str, Declared] = field(default_factory=dict)
    statements: list[Statement] = field(default_factory=list)
    labels: dict[str, int] = field(default_factory=dict)


class PtxProgram:
    def __init__(self, source: Source) -> None:
        self.address_bits = 32 if re.search(r"\.address_size\s+32", source.text) else 64
        self.variables: dict[str, Declared] = {}
        self.bodies: dict[str, Body] = {}
        text = blank_out(source.text, _IGNORED).rstrip()
        body, depth, offset, line = Body({}, {}), 0, 0, 1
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
            operands = re.findall(r"\{[^}]*\}|[^,]+", re.sub(r"\s", "", found[2]))
            body.statements.append(Statement(found[1], operands, text, position))
        else:
            name, variable = _variable(text, position)
            owner = body if body and variable.space == LOCAL else self
            owner.variables[name] = variable

    def signatures(self) -> Module:
        """What the text alone says about how to call its functions."""
        module = Module(layout=DataLayout(f"p:{self.address_bits}:{self.address_bits}"))
        for name, body in self.bodies.items():
            result = next((result.type for result in body.results.values()), VOID)
            arguments = [Argument(parameter.type, label, {}) for label, parameter in body.parameters.items()]
            function = Function(name, return_type=result, arguments=arguments, blocks=[Block("")])
            module.functions[name] = function
        return module


def _variables(text: str | None, position: Position) -> dict[str, Declared]:
    return dict(_variable(word.strip(), position) for word in (text or "").split(",") if word.strip())


def _variable(text: str, position: Position) -> tuple[str, Declared]:
    found = _VARIABLE.fullmatch(text)
    words = found["words"].replace(".", " ").split() if found else []
    space = next((SPACES[word] for word in words if word in SPACES), None)
    kind = next(filter(None, map(kind_of, words)), None)
    if not (found and space and kind):
        raise Error("this is not a PTX instruction or variable that dagkit can read", position)
    width, stated = kind.bits // 8, re.search(r"\.align\s+([1-9]\d*)", found["words"].partition(".ptr")[0])
    variable = Declared(width, int(stated[1]) if stated else width, space)
    variable.type = FloatType(kind.bits) if kind.letter == "f" else IntType(kind.bits)
    if found["count"] is not None:  # an array of bytes is usually a struct of words
        size = variable.size = width * int(found["count"] or 1024)
        variable.type = ArrayType(size, I8) if size % 4 else ArrayType(size // 4, I32)
    if "extern" not in words and "shared" not in words:
        values = re.findall(r"[^,{}]+", re.sub(r"\s", "", found["values"] or ""))
        variable.contents = [(width, value) for value in values]
    return found["name"], variable
