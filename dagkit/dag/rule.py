"""Rules, and the gateway through which a rule changes a DAG and leaves a step in the record.

A rule is a small function that looks at one node and says what should stand in its place.
"""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import FrozenInstanceError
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
        self.function = function
        self.opcodes = tuple(opcodes)
        self.name = function.__name__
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
    """The rules that a module defines, in the order of its text. Those that it imports do not count."""
    rules = [value for value in namespace.values() if isinstance(value, Rule)]
    return [rule for rule in rules if rule.function.__module__ == namespace["__name__"]]


def rules_of(*modules: ModuleType) -> list[Rule]:
    return [rule for module in modules for rule in rules_in(vars(module))]


def by_opcode(rules: Iterable[Rule]) -> dict[str, list[Rule]]:
    """For each opcode, the rules that are tried on it, in order."""
    index: dict[str, list[Rule]] = {}
    for rule in rules:
        for opcode in rule.opcodes:
            index.setdefault(opcode, []).append(rule)
    return index


def apply(
    rule: Rule, dag: SelectionDAG, node: Node, allowed: Callable[[Node], bool] | None = None
) -> Edit | None:
    """Try a rule on a node. If it fires, and every node that it made is `allowed`, make the change."""
    answer = _ask(rule, dag, node)
    replacements = None if answer is None else _checked(rule, dag, node, answer)
    if replacements and allowed:
        illegal = [new for new in _needed(dag.edit, replacements) if not allowed(new)]
        if illegal:
            dag.decline(f"it would make {illegal[0].opcode}:{illegal[0].type}, which is not legal by now")
            replacements = None
    if not replacements:
        if dag.edit.added or dag.edit.old_flags:
            dag.discard_new_nodes()
        return None
    dag.replace_all_uses(replacements)
    replaced = [old.node for old in dag.edit.replaced]
    dag.remove_dead_nodes([*dag.edit.added, *replaced])
    return dag.record(rule.function, dag.reason)


def _ask(rule: Rule, dag: SelectionDAG, node: Node) -> Replacement:
    """Run a rule's function. The nodes that it makes take the old node's place in the source."""
    dag.line, dag.order = node.line, node.order
    dag.running = (rule.name, node.id)
    dag.reason = ""
    dag.log.called.add(rule.function)
    dag.reader = rule.title
    try:
        return rule.function(dag, node)
    except FrozenInstanceError as error:
        raise dag.edit_refused("change a node's `detail`") from error
    finally:
        dag.reader = ""


def _checked(rule: Rule, dag: SelectionDAG, node: Node, answer: Replacement) -> dict[Value, Value]:
    """A rule's answer as old values with their new ones, refused by name if it makes no sense."""

    def blame(what: str) -> Error:
        return Error(f"{rule.title}, on {node} ({node.opcode}), {what}", dag.position(node))

    pairs = _as_pairs(node, answer)
    if pairs is None:
        wanted = f"a value, a list of {len(node.results)}, or None"
        raise blame(f"returned {answer!r}, where a rule returns {wanted}")
    for old, new in pairs.items():
        if problem := _check_pair(dag, old, new):
            raise blame(problem)
    for new_node in dag.edit.added:
        if problem := check_node(new_node, dag.target.meanings):
            raise blame(f"made a malformed node: {problem}")
    if pairs and dag.phase.startswith("combine") and all(old is new for old, new in pairs.items()):
        dag.decline("it returned the node that it was given: to make the same node again is to find it")
    changes = {old: new for old, new in pairs.items() if old is not new and _is_used(dag, old)}
    if not isinstance(answer, Mapping) and depends_on([new.node for new in changes.values()], node):
        raise blame("replaced the node by something that uses it, which is a cycle")
    return changes


def _as_pairs(node: Node, answer: object) -> dict[Value, Value] | None:
    """Each form of a Replacement as a mapping. None if the answer has none of those forms."""
    if isinstance(answer, Value):
        return {node.results[0]: answer}
    if isinstance(answer, Mapping):
        return dict(answer)
    if isinstance(answer, Node):
        answer = answer.results
    if isinstance(answer, list | tuple) and len(answer) == len(node.results):
        return dict(zip(node.results, answer))
    return None


def _check_pair(dag: SelectionDAG, old: Value, new: Value) -> str | None:
    """What is wrong with putting one value in the place of another."""
    for value in (old, new):
        if isinstance(value, Node):
            return f"returned the node {value} where a value is wanted: pick one of the node's `.results`"
        if not isinstance(value, Value) or value.node.deleted or value.node.dag is not dag:
            return f"returned {value!r}, which is not a value in this DAG"
    if new.type != old.type:
        return f"replaced a result of type {old.type} by one of {new.type}"
    return None


def _is_used(dag: SelectionDAG, value: Value) -> bool:
    return value is dag.root or any(value in user.operands for user in value.node.users)


def _needed(edit: Edit, replacements: Mapping[Value, Value]) -> list[Node]:
    """The new nodes that the replacements use. A rule may have made others along the way."""
    wanted = {new.node for new in replacements.values()}
    for node in reversed(edit.added):
        if node in wanted:
            wanted.update(operand.node for operand in node.operands)
    return [node for node in edit.added if node in wanted]
