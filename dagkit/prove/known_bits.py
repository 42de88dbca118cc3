"""Proves what a caller's transfer function says of a node, whether or not a rule ever asks."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from dagkit.compiler import Compilation
from dagkit.dag.known_bits import MAX_DEPTH, KnownBits
from dagkit.dag.pipeline import known_bits_at
from dagkit.dag.snapshot import Snapshot
from dagkit.dag.types import ch
from dagkit.prove.effects import OBSERVE
from dagkit.prove.proof import Proof
from dagkit.prove.steps import StepProver, has_undef, rewrites
from dagkit.prove.window import Rewrite
from dagkit.steps import NodeRecord


def prove_known_bits(
    result: Compilation, functions: Collection[str], opcodes: Collection[str]
) -> Iterator[tuple[int, NodeRecord, Proof]]:
    """For each answer that claims anything: the step that makes or edits the node, the node, and a proof."""

    def asked_about(index: int) -> list[NodeRecord]:
        step = result.steps[index]
        nodes = (*step.added, *step.changed) if step.function in functions and step.phase != "select" else ()
        return [node for node in nodes if node.opcode in opcodes and node.types[0].is_integer]

    def answers(index: int, dag: Snapshot) -> Iterator[tuple[NodeRecord, KnownBits]]:
        """Those for the step's nodes, and those that were really given next, which may have been others."""
        for node in (node for node in asked_about(index) if node.id in dag.nodes):
            known = known_bits_at(result.functions[dag.function], _near(dag, node), [node.id]).get(node.id)
            if known:
                yield node, known
        for id, zero, one in result.log.answers.get(index, ()):
            if id in dag.nodes and (node := dag.nodes[id]).opcode in opcodes:
                type = node.types[0]
                known = KnownBits(zero & type.ones, one & type.ones, type.bits)
                before = asked.get((dag.function, dag.block, id), KnownBits(0, 0, type.bits))
                if known.zero & ~before.zero or known.one & ~before.one:
                    yield node, known

    indices = [index for index in range(len(result.steps)) if asked_about(index)]
    indices += [index for index in result.log.answers if result.steps[index].function in functions]
    asked: dict[tuple[str, str, int], KnownBits] = {}  # the last answer for each node
    prover, with_undef = None, has_undef(result)
    for index, step, world in rewrites(result, indices):
        dag = step.after
        prover = prover if prover and prover.world is world else StepProver(world)
        for node, known in answers(index, dag):
            asked[dag.function, dag.block, node.id] = known
            if known.zero | known.one:
                proof = prover.prove(_as_a_rewrite(dag, node, known), (dag.function, dag.block) in with_undef)
                yield index, node, _explained(proof, node, known)


def _near(dag: Snapshot, node: NodeRecord) -> Snapshot:
    """The nodes that the analysis can see from this one. Those further off lose their operands."""
    nodes, layer = dict[int, NodeRecord](), [node]
    for _ in range(2 * MAX_DEPTH):
        nodes.update((member.id, member) for member in layer)
        layer = list(
            {id: dag.nodes[id] for user in layer for id, _ in user.operands if id not in nodes}.values()
        )
    for far in layer:
        nodes[far.id] = far._replace(opcode="CopyFromReg", operands=()) if far.operands else far
    return replace(dag, nodes=nodes)


def _as_a_rewrite(dag: Snapshot, node: NodeRecord, known: KnownBits) -> Rewrite:
    """The known bits alone, as the answer has them and as the node has them. Both keep the node's poison."""
    first, type = max(dag.nodes) + 1, node.types[0]
    nothing, ones, mask, cleared, claimed, actual, observer = range(first, first + 7)

    def made(id: int, opcode: str, *operands: int, detail: object = None) -> dict[int, NodeRecord]:
        return {id: NodeRecord(id, opcode, (type,), tuple((operand, 0) for operand in operands), detail)}

    def observing(value: int, nodes: dict[int, NodeRecord]) -> Snapshot:
        entry = next(other.id for other in dag.nodes.values() if other.opcode == "EntryToken")
        root = NodeRecord(observer, OBSERVE, (ch,), ((entry, 0), (value, 0)))
        return replace(dag, nodes=dag.nodes | nodes | {observer: root}, root=(observer, 0))

    old = made(nothing, "Constant", detail=0) | made(ones, "Constant", detail=known.one)
    old |= made(cleared, "and", node.id, nothing) | made(claimed, "or", cleared, ones)
    new = made(mask, "Constant", detail=known.zero | known.one) | made(actual, "and", node.id, mask)
    return Rewrite(observing(claimed, old), observing(actual, new), {(claimed, 0): (actual, 0)}, [observer])


def _explained(proof: Proof, node: NodeRecord, known: KnownBits) -> Proof:
    found = proof.counterexample
    if found is None:
        return proof
    value = found.new_values[node.id, 0]
    if value.lstrip("-").isdecimal():
        value = f"{int(value) % 2**known.bits:0{known.bits}b}, which is {value}"
    what = f"the bits of t{node.id} ({node.opcode})"
    return proof._replace(counterexample=found._replace(what=what, expected=str(known), got=value))
