"""Whom to blame when the combiner or the legalizer would never finish."""

from dagkit.dag.node import Node
from dagkit.dag.selection_dag import SelectionDAG
from dagkit.errors import Error

RECENT_STEPS = 100  # the rules of so many last steps are taken to be the loop


def endless(driver: str, dag: SelectionDAG, node: Node) -> Error:
    """The refusal for rewrites that go round for ever. It names the rules in the loop, and those that
    made the node on which it began: the fault may be a node that no rule can finish."""
    recent = dag.log.steps[-RECENT_STEPS:]
    looping = sorted({step.rule for step in recent})
    if len(looping) == 1:
        cause = f"rule {looping[0]} feeds itself"
    else:
        cause = f"rules {' and '.join(looping)} undo each other"
    earlier = [name for name in _rules_that_led_to(dag, node) if name not in looping]
    if earlier:
        cause += f", on a node that comes from {', then '.join(earlier)}"
    return Error(f"the {driver} would never finish: {cause}", dag.position(node))


def _rules_that_led_to(dag: SelectionDAG, node: Node) -> list[str]:
    """The rule that made the node, and those that made the nodes it descends from. Oldest first."""
    names = []
    wanted = node.id
    for step in reversed(dag.log.steps):
        if step.phase == "build":
            break
        if step.replaced and any(made.id == wanted for made in step.added):
            names.append(step.rule)
            (wanted, _), _ = step.replaced[0]
    return list(dict.fromkeys(reversed(names)))
