"""Rules, and the gateway through which a rule changes a DAG and leaves a step in the record.

A rule is a small function that looks at one node and says what should stand in its place.
"""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import ModuleType
from typing import Any

from dagkit.dag.graph import Edit, depends_on
from dagkit.dag.node import Node, Value
from dagkit.dag.selection_dag import SelectionDAG
from dagkit.dag.verifier import check_node
from dagkit.errors import Error

# All that a file of rules needs to import.
__all__ = ["Node", "Replacement", "Rule", "SelectionDAG", "Value", "rule"]

# A value for the node's first result, a value for each of its results, or old values with their new ones.
# None leaves the node alone.
Replacement = Value | Sequence[Value] | Mapping[Value, Value] | None
RuleFunction = Callable[[SelectionDAG, Node], Replacement]


class Rule:
    """A rule's function, with the opcodes that it is tried on."""

    def __init__(self, function: RuleFunction, opcodes: Iterable[str]) -> None:
        functools.update_wrapper(self, function)
        self.function, self.opcodes, self.name = function, tuple(opcodes), function.__name__
        self.title = f"rule {self.name}"  # what a refusal calls it

    def __call__(self, dag: SelectionDAG, node: Node) -> Replacement:
        return self.function(dag, node)

    def __repr__(self) -> str:
        return f"<rule {self.name}>"


def rule(*opcodes: str) -> Callable[[RuleFunction], Rule]:
    """Mark a function `(dag, node)` as a rule for nodes with these opcodes.

    It makes any nodes that it needs and returns the replacement, or None. It cannot edit a node.
    """
    if not opcodes or not all(isinstance(opcode, str) for opcode in opcodes):
        raise Error('a rule must name its opcodes, as in @dagkit.rule("mul")')
    return lambda function: Rule(function, opcodes)


def rules_in(namespace: Mapping[str, Any]) -> list[Rule]:
    """The rules that a module defines, in the order of its text."""
    rules = (each for each in namespace.values() if isinstance(each, Rule))
    return [each for each in rules if each.function.__module__ == namespace["__name__"]]


def rules_of(*modules: ModuleType) -> list[Rule]:
    return [each for module in modules for each in rules_in(vars(module))]


def by_opcode(rules: Iterable[Rule]) -> dict[str, list[Rule]]:
    index: dict[str, list[Rule]] = {}
    for each in rules:
        for opcode in each.opcodes:
            index.setdefault(opcode, []).append(each)
    return index


def apply(
    rule: Rule, dag: SelectionDAG, node: Node, allowed: Callable[[Node], bool] | None = None
) -> Edit | None:
    """Try a rule on a node. If it fires, and every node that it made is `allowed`, make the change."""
    dag.line, dag.order = node.line, node.order
    dag.running = (rule.name, node.id)
    dag.reason = ""
    dag.log.called.add(rule.function)
    dag.reader = rule.title
    answer = rule.function(dag, node)
    dag.reader = ""
    replacements = None if answer is None else _checked(rule, dag, node, answer)
    if replacements and allowed:
        unwanted = [new for new in _needed(dag.edit, replacements) if not allowed(new)]
        if unwanted:
            dag.decline(f"it would make {unwanted[0].opcode}:{unwanted[0].type}, which is not legal by now")
            replacements = None
    if not replacements:
        dag.discard_new_nodes()
        return None
    dag.replace_all_uses(replacements)
    replaced = [old.node for old in dag.edit.replaced]
    dag.remove_dead_nodes([*dag.edit.added, *replaced])
    return dag.record(rule.function, dag.reason)


def _checked(rule: Rule, dag: SelectionDAG, node: Node, answer: Replacement) -> dict[Value, Value]:
    """A rule's answer as old values with their new ones, refused by name if it makes no sense."""

    def blame(what: str) -> Error:
        return Error(f"rule {rule.name}, on {node} ({node.opcode}), {what}", dag.position(node))

    if isinstance(answer, Node):
        answer = answer.results
    if isinstance(answer, Value):
        pairs = {node.results[0]: answer}
    elif isinstance(answer, Mapping):
        pairs = dict(answer)
    elif isinstance(answer, list | tuple) and len(answer) == len(node.results):
        pairs = dict(zip(node.results, answer))
    else:
        wanted = f"a value, a list of {len(node.results)}, or None"
        raise blame(f"returned {answer!r}, where a rule returns {wanted}")
    for old, new in pairs.items():
        if isinstance(new, Node):
            raise blame(f"returned the node {new} where a value is wanted: pick one of the node's `.results`")
        if not isinstance(new, Value) or new.node.deleted or new.node.dag is not dag:
            raise blame(f"returned {new!r}, which is not a value in this DAG")
        if new.type != old.type:
            raise blame(f"replaced a result of type {old.type} by one of {new.type}")
    for new_node in dag.edit.added:
        if problem := check_node(new_node, dag.target.meanings):
            raise blame(f"made a malformed node: {problem}")
    if pairs and dag.phase.startswith("combine") and all(old is new for old, new in pairs.items()):
        dag.decline("it returned the node that it was given: to make the same node again is to find it")
    pairs = {old: new for old, new in pairs.items() if old is not new and _is_used(dag, old)}
    if not isinstance(answer, Mapping) and depends_on([new.node for new in pairs.values()], node):
        raise blame("replaced the node by something that uses it, which is a cycle")
    return pairs


def _is_used(dag: SelectionDAG, value: Value) -> bool:
    return value is dag.root or any(value in user.operands for user in value.node.users)


def _needed(edit: Edit, replacements: Mapping[Value, Value]) -> list[Node]:
    """The new nodes that the replacements use. A rule may have made others along the way."""
    wanted = {new.node for new in replacements.values()}
    for node in reversed(edit.added):
        if node in wanted:
            wanted.update(operand.node for operand in node.operands)
    return [node for node in edit.added if node in wanted]
