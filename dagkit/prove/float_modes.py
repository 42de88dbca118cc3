"""What loosens float arithmetic and has no formula: some fast-math flags, and a mode without subnormals."""

from collections.abc import Collection

from dagkit.ops.meaning import FAST_MATH_FLAGS, INEXACT_FLAGS, only_moves_floats
from dagkit.prove.block import Block
from dagkit.prove.proof import INEXACT, Unknown
from dagkit.steps import NodeRecord

_ARITHMETIC = ("fadd", "fsub", "fmul", "fdiv", "fma", "fsqrt")
_KEEP_SUBNORMALS = ("fneg", "fabs", "fcopysign", "select", "vselect")


def compare_float_modes(old: Block, new: Block) -> None:
    """Raise Unknown if the new DAG may differ from the old in a way that no term shows."""
    before, after = ({node.id: node for node in block.order} for block in (old, new))
    gone, made = before.keys() - after.keys(), after.keys() - before.keys()
    has_inexact = any(after[id].flags & INEXACT_FLAGS for id in made)
    inherited = _inherited_flags(_recomputed(old, new, gone, made)) if has_inexact else frozenset()
    for id, node in after.items():
        without_formula = FAST_MATH_FLAGS if only_moves_floats(node.opcode) else INEXACT_FLAGS
        if added := node.flags.intersection(without_formula) - (
            before[id].flags if id in before else inherited
        ):
            raise Unknown(f"t{id} has the flag `{min(added)}`, which not all that it replaces had")

    if old.world.may_flush_subnormals:
        for block, ids in ((old, gone), (new, made)):
            if any(_looks_at_floats(block, block.dag.nodes[id]) for id in ids):
                raise Unknown("it changes float arithmetic, in a function that may take subnormals for zeros")

    fused = [sum(node.opcode == "fma" for node in block.order) for block in (old, new)]
    if old.world.is_llvm and fused[1] > fused[0]:  # an option may allow that, which no DAG shows
        old.variables.excuse(INEXACT)


def _recomputed(old: Block, new: Block, gone: Collection[int], made: Collection[int]) -> list[NodeRecord]:
    """The nodes that are gone, and those below them that stay, but that the new nodes do not use."""
    still_used = {node.id for node in new.dag.in_order(sorted(made))}
    return [node for node in old.dag.in_order(sorted(gone)) if node.id not in still_used]


def _inherited_flags(nodes: list[NodeRecord]) -> frozenset[str]:
    """The flags for inexact results that all the float arithmetic among these nodes has."""
    floats = [node for node in nodes if node.opcode in _ARITHMETIC or node.flags & INEXACT_FLAGS]
    return INEXACT_FLAGS.intersection(*(node.flags for node in floats)) if floats else frozenset()


def _looks_at_floats(block: Block, node: NodeRecord) -> bool:
    if only_moves_floats(node.opcode) or node.opcode in _KEEP_SUBNORMALS:
        return False
    return any(block.dag.nodes[id].types[index].kind == "f" for id, index in node.operands)
