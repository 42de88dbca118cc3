"""What C++ rules did in llc, read from the log of plugin/rules.cpp: as steps, and for the prover."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from dagkit.check.prover import Proof, prove_step
from dagkit.check.verdict import Counterexample, RuleReport, Verdict
from dagkit.dag.details import MemOperand
from dagkit.dag.snapshot import Snapshot
from dagkit.llvm.notation import parse_node
from dagkit.llvm.replay import Replay
from dagkit.steps import NodeRecord, Ref, Step

FIRING = re.compile(r"((?:before .*\n)*)((?:after .*\n)*)fired\t(.*)\n")
LEVELS = ("combine", "combine-lt", "legalize", "combine2")  # LLVM's CombineLevel, as phases
NEVER_FIRED = "LLVM's generic combines go first, and the rule declined every node that they left alone"


class Firing(NamedTuple):
    call: int  # how often the host had called a rule
    rule: int
    steps: tuple[Step, ...] = ()  # the DAG that the rule met, and what it did; none if it was not recorded
    before: Mapping[int, NodeRecord] = {}
    after: Mapping[int, NodeRecord] = {}  # with the rule's new nodes, before any user is moved to them
    moves: Mapping[Ref, Ref] = {}


def read_firings(log: str, names: Sequence[str]) -> Iterator[Firing]:
    dag = Replay("", "", [])
    for printed_before, printed_after, event in FIRING.findall(log):
        *numbers, function, block = event.split("\t")
        call, rule, level, old, new, result = map(int, numbers)
        if not printed_before:
            yield Firing(call, rule)
            continue
        if (function, block[1:]) != (dag.function, dag.block):
            dag = Replay(function, block[1:], [])
        dag.show(list(filter(None, map(parse_node, printed_before.split("\n")))))
        before, root = dict(dag.nodes), dag.root
        first = dag.step(LEVELS[level], "before", f"The DAG as {names[rule]} meets t{old}.")
        dag.show(list(filter(None, map(parse_node, printed_after.split("\n")))))
        after, dag.root = dict(dag.nodes), root
        # As in DAGCombiner::Run, a node with as many results replaces them one for one.
        results = range(len(before[old].types))
        is_whole = len(after[new].types) == len(results)
        moves = {(old, index): (new, index if is_whole else result) for index in results}
        dag.move(before[old], after[new], moves, dag.users(old))
        reason = f"The rule rewrote t{old} ({before[old].opcode}) as t{new} ({after[new].opcode})."
        yield Firing(call, rule, (first, dag.step(LEVELS[level], names[rule], reason)), before, after, moves)


def judge(firings: Sequence[Firing], names: Sequence[str]) -> Verdict:
    """Proved, refuted or not checked. Nothing is run, so nothing counts as tested."""
    doubts: dict[int, str] = {}
    for index, firing in enumerate(firings):
        proof = _prove(firing)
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
    return Verdict(0, unchecked=() if all_proved else (unchecked,), rules=tuple(reports))


def _prove(firing: Firing) -> Proof:
    if not firing.steps:
        return Proof("unknown", "it fired too often for every firing to be recorded")
    for id, old in firing.before.items():
        now = firing.after.get(id)
        # Making a node that exists can take flags from it, which is always right.
        if not now or now._replace(flags=old.flags) != old or not now.flags <= old.flags:
            return Proof("unknown", f"it edits t{id} ({old.opcode}) in place")
    before = {id: _for_the_prover(node) for id, node in firing.before.items()}
    after = {id: _for_the_prover(node) for id, node in firing.after.items()}
    return prove_step(before, after, firing.moves.items())


def _for_the_prover(node: NodeRecord) -> NodeRecord:
    """Hides a node of which LLVM may know more than the prover can take into account."""
    if node.printed and node.printed.detail.endswith("<wide boolean>"):  # it may be other than 0 or 1
        return node._replace(opcode=f"{node.opcode} with a wide boolean")
    memory = node.detail
    if node.opcode == "load" and isinstance(memory, MemOperand):
        has_metadata = any(fact.startswith("!") for fact in memory.facts)
        if has_metadata or memory.volatile or memory.atomic or memory.indexed or not memory.type.is_integer:
            return node._replace(detail=node.printed)
    return node


def _counterexample(firing: Firing, proof: Proof) -> Counterexample:
    found, step = proof.counterexample, firing.steps[1]
    assert found
    dag = Snapshot(step.function, step.block, nodes=dict(firing.after))
    what = ", now ".join(dag.node_text(dag.nodes[id]) for id, _ in step.replaced[0])
    return Counterexample(step.function, {}, (found.given,), what, found.expected, found.got, None)
