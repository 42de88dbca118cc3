"""The combiner: try rules on nodes until none fires.  In LLVM: DAGCombiner::Run."""

from collections.abc import Callable, Mapping, Sequence

from dagkit.dag.endless import endless
from dagkit.dag.graph import Edit
from dagkit.dag.node import Node
from dagkit.dag.rule import Rule, apply
from dagkit.dag.selection_dag import FruitlessSearches, SelectionDAG

MAX_GENERATIONS = 200  # beyond the size of the DAG: how many rewrites in a row may lead to a node


def combine(
    dag: SelectionDAG, rules: Mapping[str, Sequence[Rule]], allowed: Callable[[Node], bool] | None = None
) -> None:
    """The worklist is a stack without duplicates. It starts with every node, the newest on top, so a user
    is seen before its operands. A rule that would make a node which is not `allowed` is declined."""
    remove_dead_nodes(dag)
    dag.fruitless = FruitlessSearches()
    worklist = dict.fromkeys(dag.nodes.values())
    generations: dict[Node, int] = {}  # how many rewrites in a row led to a node without shrinking the DAG
    limit = MAX_GENERATIONS + len(dag.nodes)
    while worklist:
        node, _ = worklist.popitem()
        for rule in rules.get(node.opcode, ()):
            if node.deleted:
                break
            if edit := apply(rule, dag, node, allowed):
                has_shrunk = len(edit.added) < len(edit.deleted)
                generation = generations.pop(node, 0) + (0 if has_shrunk else 1)
                if generation > limit:
                    raise endless("combiner", dag, node)
                generations.update(dict.fromkeys(edit.added, generation))
                worklist.update(dict.fromkeys(_nodes_to_revisit(edit)))


def _nodes_to_revisit(edit: Edit) -> list[Node]:
    """What lost a user, the users that were edited, the replacements, and every new node."""
    replacements = [new.node for new in edit.replaced.values()]
    return [*edit.released, *edit.changed, *replacements, *edit.added]


def remove_dead_nodes(dag: SelectionDAG) -> None:
    """Nothing uses these nodes, so they are deleted.  In LLVM: SelectionDAG::RemoveDeadNodes."""
    dag.remove_dead_nodes(dag.nodes.values())
    if dag.edit.deleted:
        dag.record(remove_dead_nodes)
