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
    """Users go before their operands, so that a pattern can swallow the nodes above it."""
    for node in reversed(dag.topological_order()):
        if not node.deleted and node.opcode not in STRUCTURAL:
            select(dag, node)


def select(dag: SelectionDAG, node: Node) -> None:
    """The first pattern that matches turns the node into an instruction.  In LLVM: SelectCodeCommon."""
    dag.line, dag.order = node.line, node.order
    opcode = node.opcode
    if opcode in _UNIVERSAL:
        candidates = [Pattern(_UNIVERSAL[opcode], op(opcode, node.type))]
    else:
        candidates = dag.target.patterns_for(opcode, node.type)
    for pattern in candidates:
        dag.reader = f"the pattern {pattern.desc.name}"
        operands = match(pattern.tree, node.results[0])
        dag.reader = ""
        if operands is None:
            dag.discard_new_nodes()
            continue
        operands += [node.chain] if node.chain else []
        operands += [node.operands[-1]] if node.glued_to else []
        dag.morph(node, pattern.desc.name, tuple(operands), pattern)
        dag.remove_dead_nodes([*dag.edit.added, *dag.edit.released])
        dag.record(select, f"{opcode} matches the pattern of {node.opcode}.")
        return
    types, inputs = ",".join(map(str, node.types)), ", ".join(map(str, node.operands))
    shape = f"{node}: {types} = {label(node.record())} {inputs}"
    raise Unsupported(f"{opcode} on {dag.target.name} (Cannot select: {shape.strip()})", dag.position(node))
