"""Instruction selection: cover the DAG with the target's patterns.  In LLVM: SelectionDAGISel."""

from dagkit.dag.node import Node
from dagkit.dag.patterns import Pattern, match, op
from dagkit.dag.selection_dag import SelectionDAG
from dagkit.dag.snapshot import label
from dagkit.errors import Unsupported
from dagkit.machine.ir import COPY, IMPLICIT_DEF
from dagkit.ops import STRUCTURAL

# These two are the same on every target.
_UNIVERSAL = {"undef": IMPLICIT_DEF, "freeze": COPY}


def select_instructions(dag: SelectionDAG) -> None:
    """Users go before their operands, so that a pattern can take in the operands' nodes too."""
    for node in reversed(dag.topological_order()):
        if not node.deleted and node.opcode not in STRUCTURAL:
            select(dag, node)


def select(dag: SelectionDAG, node: Node) -> None:
    """The first pattern that matches turns the node into an instruction.  In LLVM: SelectCodeCommon."""
    dag.line, dag.order = node.line, node.order
    opcode = node.opcode
    for pattern in _candidates(dag, node):
        dag.reader = f"the pattern {pattern.desc.name}"
        operands = match(pattern.tree, node.results[0])
        dag.reader = ""
        if operands is None:
            dag.discard_new_nodes()
            continue
        if node.chain:
            operands.append(node.chain)
        if node.glued_to:
            operands.append(node.operands[-1])
        dag.morph(node, pattern.desc.name, tuple(operands), pattern)
        dag.remove_dead_nodes([*dag.edit.added, *dag.edit.released])
        dag.record(select, f"{opcode} matches the pattern of {node.opcode}.")
        return
    raise _cannot_select(dag, node)


def _candidates(dag: SelectionDAG, node: Node) -> list[Pattern]:
    if node.opcode in _UNIVERSAL:
        return [Pattern(_UNIVERSAL[node.opcode], op(node.opcode, node.type))]
    return dag.target.patterns_for(node.opcode, node.type)


def _cannot_select(dag: SelectionDAG, node: Node) -> Unsupported:
    """In LLVM: SelectionDAGISel::CannotYetSelect."""
    types = ",".join(map(str, node.types))
    operands = ", ".join(map(str, node.operands))
    text = f"{node}: {types} = {label(node.record())} {operands}".strip()
    return Unsupported(f"{node.opcode} on {dag.target.name} (Cannot select: {text})", dag.position(node))
