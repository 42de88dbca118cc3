"""The legalizers leave only what the target can do: first only its types, then only its operations.

Each node gets one of LLVM's actions. *Legal* leaves it. *Custom* asks the target. *Promote* does the
work in a wider type. *Expand* spells it out in simpler operations.
"""

from collections.abc import Callable, Iterator

from dagkit.dag.endless import endless
from dagkit.dag.legalizer import expand_floats, expand_integers, expand_pairs, memory, promote
from dagkit.dag.node import Node
from dagkit.dag.rule import Rule, apply, by_opcode, rules_of
from dagkit.dag.selection_dag import SelectionDAG
from dagkit.dag.target import TargetLowering
from dagkit.dag.types import i1
from dagkit.errors import Unsupported

MAX_GENERATIONS = 1000  # beyond the size of the DAG: how many rewrites in a row may lead to a node

MEMORY = by_opcode(rules_of(memory))
PROMOTIONS = by_opcode(rules_of(promote))
PAIRS = by_opcode(rules_of(expand_pairs))
EXPANSIONS = by_opcode(rules_of(expand_integers, expand_floats))


def legalize_types(dag: SelectionDAG) -> bool:
    """Says whether there was anything to do.  In LLVM: DAGTypeLegalizer::run."""
    if all(map(dag.target.has_legal_types, dag.nodes.values())):
        return False
    _legalize(dag, _type_actions)
    for node in dag.nodes.values():
        if node.type.is_float and not dag.target.is_type_legal(node.type):
            raise Unsupported(f"{node.type} on {dag.target.name}", dag.position(node))
    return True


def legalize_operations(dag: SelectionDAG) -> None:
    """In LLVM: SelectionDAG::Legalize. Here an expansion may use any type: its nodes get their turn too."""
    _legalize(dag, _operation_actions)


def _type_actions(target: TargetLowering, node: Node) -> Iterator[Rule]:
    """The rules to try on a node that has an illegal type, in order."""
    if target.has_legal_types(node):
        return
    pairs = PAIRS if expand_pairs.must_split(target, node) else {}
    for table in (target.custom_types, MEMORY, pairs, PROMOTIONS, EXPANSIONS):
        yield from table.get(node.opcode, ())


def _operation_actions(target: TargetLowering, node: Node) -> Iterator[Rule]:
    """The rules to try on a node, in order. The target's own are tried even on a legal node."""
    if not target.has_legal_types(node):
        yield from _type_actions(target, node)
        return
    yield from target.custom.get(node.opcode, ())
    if target.is_legal(node):
        return
    expansions = [PAIRS, EXPANSIONS] if expand_pairs.is_on_pairs(target, node) else [EXPANSIONS]
    tables = [PROMOTIONS, *expansions] if _prefers_promotion(target, node) else [*expansions, PROMOTIONS]
    for table in (MEMORY, *tables):
        yield from table.get(node.opcode, ())


def _prefers_promotion(target: TargetLowering, node: Node) -> bool:
    """Whether the node gives an i1, or the target has its operation in the next wider type."""
    wider = target.wider_type(node.type) if node.type.is_integer else None
    if wider is None:
        return False
    return node.type == i1 or bool(target.patterns_for(node.opcode, wider))


def _legalize(dag: SelectionDAG, actions: Callable[[TargetLowering, Node], Iterator[Rule]]) -> None:
    """Apply the first action that works to each node, always after its operands, until none is left."""
    done: set[Node] = set()
    stack = dag.topological_order()[::-1]
    generations: dict[Node, int] = {}  # how many rewrites in a row led to a node
    limit = MAX_GENERATIONS + len(dag.nodes)
    while stack:
        node = stack.pop()
        if node.deleted or node in done:
            continue
        if waiting := [operand.node for operand in node.operands if operand.node not in done]:
            stack += [node, *waiting]
            continue
        for action in actions(dag.target, node):
            if edit := apply(action, dag, node):
                generation = generations.get(node, 0) + 1
                if generation > limit:
                    raise endless("legalizer", dag, node)
                generations.update(dict.fromkeys([node, *edit.added], generation))
                stack += [node, *reversed(edit.added)]
                break
        else:  # no action applies
            done.add(node)
