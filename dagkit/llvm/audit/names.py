"""What the IR calls the values in virtual registers. A dump does not say, but some can be told."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from dagkit.dag.details import MemOperand
from dagkit.dag.snapshot import Snapshot
from dagkit.dag.types import ValueType
from dagkit.llvm.decode import decode_type
from dagkit.steps import NodeRecord

NAME = r'(?:"[^"]*"|[-\w$.]+)'
DEFINITION = re.compile(rf"^\s*define\b[^@\n]*@({NAME})\s*\(((?:[^()]|\([^()]*\))*)\)", re.MULTILINE)
PARAMETER = re.compile(r'(?:"[^"]*"|\([^()]*\)|\{[^{}]*\}|[^,])+')
PLAIN_PARAMETER = re.compile(rf"\s*(?:<(\d+) x )?(i\d+|half|float|double|ptr)\b.*?(%{NAME})\s*", re.DOTALL)
FLOAT_TYPES = {"half": "f16", "float": "f32", "double": "f64"}


class Parameter(NamedTuple):
    name: str
    type: ValueType | None  # None for a pointer

    def fits(self, register: ValueType) -> bool:
        if self.type is None:
            return register.is_integer
        is_promoted = self.type.is_integer and register.is_integer and register.bits > self.type.bits
        return register == self.type or is_promoted


def parameters_of(ir: str) -> dict[str, list[Parameter]]:
    """By function. One with an aggregate or a nameless parameter is left out."""
    functions = {}
    for name, listed in DEFINITION.findall(ir):
        found = [PLAIN_PARAMETER.fullmatch(text) for text in PARAMETER.findall(listed)]
        if all(found):
            functions[name.strip('"')] = [_parameter(*match.groups()) for match in found if match]
    return functions


def _parameter(lanes: str | None, element: str, name: str) -> Parameter:
    if element == "ptr" and not lanes:
        return Parameter(name, None)
    return Parameter(name, decode_type((f"v{lanes}" if lanes else "") + FLOAT_TYPES.get(element, element)))


def register_names(initial_dags: Sequence[Snapshot], parameters: Sequence[Parameter]) -> dict[Any, str]:
    """For one function, from the first DAG of each of its blocks."""
    names: dict[Any, str] = {}
    for dag in initial_dags:
        names.update(_pointers(dag))
    for entry in initial_dags[:1]:
        names.update(_arguments(entry, parameters))
    return names


def _register_read(dag: Snapshot, node: NodeRecord) -> Any:
    """The virtual register that a node reads, or None."""
    if node.opcode != "CopyFromReg" or len(node.operands) < 2:
        return None
    register = dag.nodes[node.operands[1][0]].detail
    return register if getattr(register, "is_virtual", False) else None


def _arguments(entry: Snapshot, parameters: Sequence[Parameter]) -> Iterator[tuple[Any, str]]:
    """LLVM reads them in order. That tells which is which only if each takes exactly one register."""
    reads = [node for _, node in sorted(entry.nodes.items()) if _register_read(entry, node)]
    if len(reads) == len(parameters) and all(map(Parameter.fits, parameters, (x.types[0] for x in reads))):
        for node, parameter in zip(reads, parameters):
            yield _register_read(entry, node), parameter.name


def _pointers(dag: Snapshot) -> Iterator[tuple[Any, str]]:
    """A load or a store prints the name of its pointer."""
    for node in dag.nodes.values():
        position = {"load": 1, "store": 2}.get(node.opcode)
        if position is None or not isinstance(node.detail, MemOperand) or len(node.operands) <= position:
            continue
        register = _register_read(dag, dag.nodes[node.operands[position][0]])
        is_in_the_ir = node.printed and f"%ir.{node.detail.pointer}" in node.printed.detail
        if register and is_in_the_ir and re.fullmatch(NAME, node.detail.pointer):
            yield register, f"%{node.detail.pointer}"
