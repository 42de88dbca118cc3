"""What C++ rules did in llc, read from the log of plugin/rules.cpp: as steps, and for the prover."""

from __future__ import annotations

import re
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

from dagkit.check.verdict import Counterexample, RuleReport, Verdict
from dagkit.dag.snapshot import Snapshot
from dagkit.llvm.decode import UNKNOWN_CLASS
from dagkit.llvm.notation import parse_node
from dagkit.llvm.replay import Replay
from dagkit.llvm.worlds import llvm_world
from dagkit.machine.ir import Register
from dagkit.prove.deadline import until
from dagkit.prove.proof import WORK, Proof
from dagkit.prove.world import Input
from dagkit.steps import NodeRecord, Ref, Step

if TYPE_CHECKING:
    from dagkit.prove.window import Rewrite

FIRING = re.compile(r"((?:before .*\n)*)((?:after .*\n)*)((?:argument\t.*\n)*)fired\t(.*)\n")
EXACT_BITS = re.compile(r" t(\d+): .*\tbits (\d+)$", re.MULTILINE)
LEVELS = ("combine", "combine-lt", "legalize", "combine2")  # LLVM's CombineLevel, as phases
BOOLEANS = ("undefined", "zero_or_one", "zero_or_negative_one", "")  # its BooleanContent, and "it depends"
NEVER_FIRED = "LLVM's generic combines go first, and the rule declined every node that they left alone"
PROVING_SECONDS = 120  # for all the firings of one run
NO_RULE = "there is no rule to prove: `dagkit.audit` proves LLVM's own steps"


class Firing(NamedTuple):
    call: int  # how often the host had called a rule
    rule: int
    function: str
    steps: tuple[Step, ...] = ()  # the DAG that the rule met, and what it did; none if it was not recorded
    before: Snapshot = Snapshot("", "")
    after: Snapshot = Snapshot("", "")  # with the rule's new nodes, before any user is moved to them
    moves: Mapping[Ref, Ref] = {}
    known: Mapping[str, Any] = {}  # fields of the prover's World


def read_firings(log: str, names: Sequence[str]) -> Iterator[Firing]:
    dag = Replay("", "", [])
    for printed_before, printed_after, arguments, event in FIRING.findall(log):
        *numbers, function, block = event.split("\t")
        call, rule, level, old, new, result, root, root_result, *target = map(int, numbers)
        if not printed_before:
            yield Firing(call, rule, function)
            continue
        if (function, block[1:]) != (dag.function, dag.block):
            dag = Replay(function, block[1:], [])
        before = _shown(dag, printed_before, (root, root_result))
        first = dag.step(LEVELS[level], "before", f"The DAG as {names[rule]} meets t{old}.")
        after = _shown(dag, printed_after, (root, root_result))
        old_node, new_node = before.nodes[old], after.nodes[new]
        # As in DAGCombiner::Run, a node with as many results replaces them one for one.
        results = range(len(old_node.types))
        is_whole = len(new_node.types) == len(results)
        moves = {(old, index): (new, index if is_whole else result) for index in results}
        dag.move(old_node, new_node, moves, dag.users(old))
        reason = f"The rule rewrote t{old} ({old_node.opcode}) as t{new} ({new_node.opcode})."
        steps = (first, dag.step(LEVELS[level], names[rule], reason))
        yield Firing(call, rule, function, steps, before, after, moves, _known(arguments, *target))


def _shown(dag: Replay, printed: str, root: Ref) -> Snapshot:
    """Show the replay a DAG from the log. The prover's copy has the exact bits of each float."""
    lines = (parse_node(line.partition("\t")[0]) for line in printed.split("\n"))
    dag.show(list(filter(None, lines)))
    dag.root, nodes = root[0], dict(dag.nodes)
    for id, bits in EXACT_BITS.findall(printed):
        nodes[int(id)] = nodes[int(id)]._replace(detail=int(bits))
    return Snapshot(dag.function, dag.block, nodes=nodes, root=root)


def _known(arguments: str, is_big_endian: int, scalar_booleans: int, vector_booleans: int) -> dict[str, Any]:
    rows = (line.split("\t") for line in arguments.splitlines())
    return {
        "inputs": {
            Register(int(number), UNKNOWN_CLASS): Input(name, may_be_poison=False) for _, number, name in rows
        },
        "is_big_endian": bool(is_big_endian),
        "scalar_booleans": BOOLEANS[scalar_booleans],
        "vector_booleans": BOOLEANS[vector_booleans],
        "memory_holds_poison": True,
    }


def judge(firings: Sequence[Firing], names: Sequence[str], ir: str) -> Verdict:
    """Proved, refuted or not checked. Nothing is run, so nothing counts as tested."""
    doubts: dict[int, str] = {}
    deadline = time.monotonic() + PROVING_SECONDS
    for index, firing in enumerate(firings):
        with until(deadline):
            proof = prove_firing(firing, ir)
        if proof.status == "refuted":
            name = names[firing.rule]
            example, report = _counterexample(firing, proof), RuleReport(name, "wrong", steps=1)
            return Verdict(0, example, "dag", 2 * index + 1, name, f"after {name} fired", rules=(report,))
        if proof.status != "proved":
            doubts.setdefault(firing.rule, proof.reason)
    reports = []
    for rule, name in enumerate(names):
        count = sum(firing.rule == rule for firing in firings)
        status: Any = "not checked" if rule in doubts else "proved" if count else "never fired"
        reports.append(RuleReport(name, status, doubts.get(rule, "" if count else NEVER_FIRED), count))
    all_proved = firings and all(report.status == "proved" for report in reports)
    unchecked = "a firing is not proved" if doubts else "a rule has to fire before it can be proved"
    return Verdict(
        0, unchecked=() if all_proved else (unchecked if names else NO_RULE,), rules=tuple(reports)
    )


def prove_firing(firing: Firing, ir: str, work: int = WORK) -> Proof:
    from dagkit.prove.steps import StepProver  # z3 is slow to load

    if not firing.steps:
        return Proof("unknown", "it fired too often for every firing to be recorded")
    if gone := firing.before.nodes.keys() - firing.after.nodes.keys():
        return Proof("unknown", f"it deletes t{min(gone)} on its own")
    step = _as_a_rewrite(firing)
    may_be_undef = has_undef(step.before) or has_undef(step.after)
    return StepProver(llvm_world(ir, **firing.known), work).prove(step, may_be_undef)


def has_undef(dag: Snapshot) -> bool:
    return any(_is_an_undef_value(node, dag) for node in dag.nodes.values())


def _is_an_undef_value(node: NodeRecord, dag: Snapshot) -> bool:
    """Whether the node makes undefined bits, or takes them other than as an access's unused offset."""
    operands = node.operands[:-1] if node.opcode in ("load", "store") else node.operands
    return node.opcode in ("vector_shuffle", "scalar_to_vector") or any(
        dag.nodes[id].opcode == "undef" for id, _ in operands
    )


def _as_a_rewrite(firing: Firing) -> Rewrite:
    """The two DAGs as their roots need them, with the users moved in the second."""
    from dagkit.prove.window import Rewrite

    def moved(ref: Ref) -> Ref:
        return firing.moves.get(ref, ref)

    nodes = {
        id: node._replace(operands=tuple(map(moved, node.operands)))
        for id, node in firing.after.nodes.items()
    }
    before = firing.before.without_dead_nodes()
    after = replace(firing.after, nodes=nodes, root=moved(firing.after.root)).without_dead_nodes()
    edited = [id for id, node in after.nodes.items() if before.nodes.get(id, node) != node]
    replaced = {old: new for old, new in firing.moves.items() if old != new}
    return Rewrite(before, after, replaced, edited)


def _counterexample(firing: Firing, proof: Proof) -> Counterexample:
    found, step = proof.counterexample, firing.steps[1]
    assert found
    pair = step.replaced[0] if step.replaced else ()
    rewritten = ", now ".join(firing.after.node_text(firing.after.nodes[id]) for id, _ in pair)
    return Counterexample(
        step.function, {}, (found.given,), found.what or rewritten, found.expected, found.got, None
    )
