"""A target's own nodes have no definitions. Where one comes or goes, a proof is not likely."""

from dagkit.dag.snapshot import Snapshot
from dagkit.dag.types import ch, glue

OUTPUTS = ("CopyToReg", "store", "brcond", "br_cc")


def in_only_one(old: Snapshot, new: Snapshot) -> list[str]:
    """The target's opcodes that only one of the two DAGs has."""
    before, after = ({node.opcode for node in dag.in_order([dag.root[0]])} for dag in (old, new))
    return sorted(opcode for opcode in before ^ after if "::" in opcode)


def hides_every_change(dag: Snapshot, other: Snapshot, opcodes: list[str]) -> str:
    """One of these opcodes, if they lie under each output that the other DAG computes in another way."""
    under: dict[int, str] = {}  # for each node, such an opcode that its value depends on
    changed, hiding = set[int](), ""
    for node in dag.in_order([dag.root[0]]):
        taken = [id for id, index in node.operands if dag.nodes[id].types[index] not in (ch, glue)]
        found = [node.opcode] if node.opcode in opcodes else [under[id] for id in taken if id in under]
        if found:
            under[node.id] = found[0]
        if other.nodes.get(node.id) != node or not changed.isdisjoint(taken):
            changed.add(node.id)
            if node.opcode in OUTPUTS and not found:
                return ""
            if node.opcode in OUTPUTS:
                hiding = hiding or found[0]
    return hiding
