"""A rule: a small function that looks at one node and says what should stand in its place."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from dagkit.dag.node import Node, Value
from dagkit.errors import Error

if TYPE_CHECKING:
    from dagkit.dag.selection_dag import SelectionDAG

# A value for the node's first result, a value for each of its results, or old values with their new ones.
# None leaves the node alone.
Replacement = Value | Sequence[Value] | Mapping[Value, Value] | None
RuleFunction = Callable[["SelectionDAG", Node], Replacement]


class Rule:
    """A rule's function, with the opcodes that it is tried on."""

    def __init__(self, function: RuleFunction, opcodes: Iterable[str]) -> None:
        functools.update_wrapper(self, function)
        self.function, self.opcodes, self.name = function, tuple(opcodes), function.__name__

    def __call__(self, dag: SelectionDAG, node: Node) -> Replacement:
        return self.function(dag, node)

    def __repr__(self) -> str:
        return f"<rule {self.name}>"


def rule(*opcodes: str) -> Callable[[RuleFunction], Rule]:
    """Mark a function `(dag, node)` as a rule for nodes with these opcodes.

    It makes any nodes that it needs and returns the replacement, or None. It never edits a node.
    """
    if not opcodes or not all(isinstance(opcode, str) for opcode in opcodes):
        raise Error('a rule must name its opcodes, as in @dagkit.rule("mul")')
    return lambda function: Rule(function, opcodes)


def rules_in(namespace: Mapping[str, Any]) -> list[Rule]:
    """The rules that a module defines, in the order of its text."""
    rules = (each for each in namespace.values() if isinstance(each, Rule))
    return [each for each in rules if each.function.__module__ == namespace["__name__"]]


def by_opcode(rules: Iterable[Rule]) -> dict[str, list[Rule]]:
    index: dict[str, list[Rule]] = {}
    for each in rules:
        for opcode in each.opcodes:
            index.setdefault(opcode, []).append(each)
    return index
