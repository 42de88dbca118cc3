"""A shortcut for blocks with products, quotients or float arithmetic, on which the solver is slow.

Where a node that stays has another operand than before, that one change is proved on the few nodes around
it, and made in the old DAG. What results refines the old DAG, and often differs little from the new one.
"""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

from dagkit.dag.snapshot import Snapshot
from dagkit.dag.types import ch, glue
from dagkit.llvm.firings import has_undef
from dagkit.prove.claim import Claim
from dagkit.prove.deadline import seconds_left
from dagkit.prove.integers import is_impossible
from dagkit.prove.proof import Unknown
from dagkit.prove.refine import Prover, loses_a_quotient
from dagkit.prove.search import Search
from dagkit.prove.translator import Translator
from dagkit.prove.window import Inputs, Rewrite, window
from dagkit.prove.world import World
from dagkit.steps import Ref

MAX_NODES = 500  # each change copies the DAG
REACH = 6  # how far below a change is looked at, as a cost


def halfway(old: Snapshot, new: Snapshot, world: World, work: int) -> Snapshot:
    """A DAG that refines the old one, and is as near to the new one as can be found."""
    if len(old.nodes) > MAX_NODES:
        return old
    prover, may_be_undef = Prover(replace(world, inputs=Inputs())), has_undef(old) or has_undef(new)
    dag = old.without_dead_nodes()
    for was, now in dict.fromkeys(_changed_operands(dag, new)):
        seconds_left()
        if after := _with_users_moved(dag, new, was, now):
            near = window(Rewrite(dag, after, {was: now}, ()), {was: now}, REACH, may_be_undef)
            if near and holds(prover, *near, work):
                dag = after
    return dag


def holds(
    prover: Prover,
    old: Snapshot,
    new: Snapshot,
    replaced: Mapping[Ref, Ref],
    kept: Collection[int],
    work: int,
) -> bool:
    """Whether a short try proves it. A quotient that has gone has probably become a product."""
    if loses_a_quotient(old, new):
        with suppress(Unknown):
            claim = Claim(old, new, Translator(prover.world, is_exact=False), kept)
            if is_impossible(Search(claim, replaced).instances[0], work // 4):
                return True
    return prover.holds(old, new, replaced, kept, work) == "unsat"


def _changed_operands(old: Snapshot, new: Snapshot) -> Iterator[tuple[Ref, Ref]]:
    """The earliest first. Chains are left to the proof of the whole."""
    for node in old.nodes.values():
        twin = new.nodes.get(node.id)
        for was, now in zip(node.operands, twin.operands if twin and twin.opcode == node.opcode else ()):
            type = old.nodes[was[0]].types[was[1]]
            if was != now and type not in (ch, glue) and type == new.nodes[now[0]].types[now[1]]:
                yield was, now


def _with_users_moved(dag: Snapshot, new: Snapshot, was: Ref, now: Ref) -> Snapshot | None:
    """None if the value is gone, or if what is to take its place needs it."""
    both = replace(dag, nodes=new.nodes | dag.nodes)
    if was[0] not in dag.nodes or any(node.id == was[0] for node in both.in_order([now[0]])):
        return None
    for node in dag.nodes.values():
        if was in node.operands:
            operands = tuple(now if operand == was else operand for operand in node.operands)
            both.nodes[node.id] = node._replace(operands=operands)
    return both.without_dead_nodes()
