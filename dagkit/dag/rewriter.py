"""The gateway. Every change to a DAG passes through here, and leaves a step in the record."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from dagkit.dag.graph import Edit, depends_on
from dagkit.dag.node import Node, Value
from dagkit.dag.rule import Replacement, Rule
from dagkit.dag.verifier import check_node
from dagkit.errors import Error
from dagkit.steps import Missed, Step, StepLog, explain

if TYPE_CHECKING:
    from dagkit.dag.selection_dag import SelectionDAG


class Rewriter:
    def __init__(self, dag: SelectionDAG, log: StepLog) -> None:
        self.dag, self.log = dag, log
        self.phase = "build"
        self.reason = ""  # what the running rule has said with `dag.because`
        self._running: tuple[str, int | None] = ("", None)
        self._declined: set[tuple[str, int | None, str]] = set()

    def apply(self, rule: Rule, node: Node, allowed: Callable[[Node], bool] | None = None) -> Edit | None:
        """Try a rule on a node. If it fires, and every node that it made is `allowed`, make the change."""
        dag = self.dag
        dag.line, dag.order = node.line, node.order
        self._running, self.reason = (rule.name, node.id), ""
        answer = rule.function(dag, node)
        replacements = None if answer is None else self._checked(rule, node, answer)
        if replacements and allowed:
            unwanted = next((new for new in _needed(dag.edit, replacements) if not allowed(new)), None)
            if unwanted:
                self.decline(f"it would make {unwanted.opcode}:{unwanted.type}, which is not legal by now")
                replacements = None
        if not replacements:
            dag.discard_new_nodes()
            return None
        dag.replace_all_uses(replacements)
        dag.remove_dead_nodes([*dag.edit.added, *(old.node for old in dag.edit.replaced)])
        return self.record(rule.function, self.reason)

    def _checked(self, rule: Rule, node: Node, answer: Replacement) -> dict[Value, Value]:
        """A rule's answer as old values with their new ones, refused by name if it makes no sense."""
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
            raise self._blame(rule, node, f"returned {answer!r}, where a rule returns {wanted}")
        for old, new in pairs.items():
            if not isinstance(new, Value) or new.node.deleted or new.node.dag is not self.dag:
                raise self._blame(rule, node, f"returned {new!r}, which is not a value in this DAG")
            if new.type != old.type:
                raise self._blame(rule, node, f"replaced a result of type {old.type} by one of {new.type}")
        for new_node in self.dag.edit.added:
            if problem := check_node(new_node):
                raise self._blame(rule, node, f"made a malformed node: {problem}")
        root = self.dag.root
        pairs = {old: new for old, new in pairs.items() if old is not new and (old is root or _used(old))}
        if not isinstance(answer, Mapping) and depends_on((new.node for new in pairs.values()), node):
            raise self._blame(rule, node, "replaced the node by something that uses it, which is a cycle")
        return pairs

    def _blame(self, rule: Rule, node: Node, what: str) -> Error:
        return Error(f"rule {rule.name}, on {node} ({node.opcode}), {what}", self.dag.position(node))

    def record(self, code: Callable[..., Any], reason: str = "") -> Edit:
        """Close the current edit and make a step of it. The code's docstring is the default reason."""
        dag, edit = self.dag, self.dag.edit
        dag.edit = Edit()
        step = Step(
            self.phase,
            code.__name__,
            reason or explain(code)[0] or f"{code.__name__} fired.",
            dag.function.name,
            dag.block.name,
            code,
            added=tuple([node.record() for node in edit.added]),
            changed=tuple([node.record() for node in edit.changed if node not in edit.added]),
            replaced=tuple([(old.ref, new.ref) for old, new in edit.replaced.items()]),
            deleted=tuple([node.id for node in edit.deleted]),
            root=dag.root.ref,
        )
        if dag.cse and dag.cse.log:
            step.lookups, dag.cse.log = tuple(dag.cse.log), []
        self.log.steps.append(step)
        return edit

    def decline(self, reason: str) -> None:
        """Note, once, why the running rule leaves its node alone."""
        name, node = self._running
        if (name, node, reason) not in self._declined:
            self._declined.add((name, node, reason))
            where = (self.phase, self.dag.function.name, self.dag.block.name, node, len(self.log.steps))
            self.log.missed.append(Missed(name, reason, *where))


def _used(value: Value) -> bool:
    return any(value in user.operands for user in value.node.users)


def _needed(edit: Edit, replacements: Mapping[Value, Value]) -> list[Node]:
    """The new nodes that the replacements use. A rule may have made others along the way."""
    wanted = {new.node for new in replacements.values()}
    for node in reversed(edit.added):
        if node in wanted:
            wanted.update(operand.node for operand in node.operands)
    return [node for node in edit.added if node in wanted]
