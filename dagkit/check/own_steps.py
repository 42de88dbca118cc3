"""The steps that the caller's rules, lowerings and patterns made. Each must be proved, or met by an input."""

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace

from dagkit.check.prover import Proof, prove_steps
from dagkit.check.slips import slips
from dagkit.check.verdict import RuleReport, Verdict
from dagkit.compiler import Compilation
from dagkit.dag.rule import Rule
from dagkit.dag.snapshot import Snapshot
from dagkit.dag.types import ch
from dagkit.run.evaluator import DagEvaluator, dags_at
from dagkit.steps import NodeRecord, Ref, Step

PROVING_SECONDS = 20  # for all the steps of one check, in CPU time, so that a busy machine proves as much
Notices = Callable[[DagEvaluator], bool]  # whether some input runs differently on this than on the IR


class OwnSteps:
    """Only the steps in the named functions count."""

    def __init__(self, compilation: Compilation, functions: Collection[str]) -> None:
        self.compilation, self.steps, self.patterns = compilation, compilation.steps, compilation.patterns
        self.rules = list(dict.fromkeys((*compilation.rules, *compilation.lowerings)))
        self._in_scope = [index for index, step in enumerate(self.steps) if step.function in functions]
        made_by: dict[int, list[int]] = defaultdict(list)  # by the id of a function or a pattern's tree
        for index in self._in_scope:
            trees = [node.instruction.tree for node in _selected(self.steps[index])]
            for author in (self.steps[index].code, *trees):
                made_by[id(author)].append(index)
        self.by_rule = [made_by[id(rule.function)] for rule in self.rules]
        self.by_pattern = [made_by[id(pattern.tree)] for pattern in self.patterns]
        self.rewrites = sorted({index for indices in self.by_rule for index in indices})
        self.asked = [name for name, each in compilation.known_bits.items() if each in compilation.log.called]
        self.proofs: dict[int, Proof] = {}
        self._is_noticed: dict[object, bool] = {}

    def evaluator(self, seed: int) -> DagEvaluator:
        """Each block as the caller's last step left it, since later steps can hide a fault by luck."""
        last = {(self.steps[index].function, self.steps[index].block): index for index in self.rewrites}
        kept = [
            step
            for index, step in enumerate(self.steps)
            if step.phase == "build" or index <= last.get((step.function, step.block), -1)
        ]
        dags = dags_at(kept, len(kept))
        return DagEvaluator(self.compilation.module, self.compilation.functions, dags, seed)

    def first_refuted(self) -> int | None:
        """Prove the steps. The caller's known bits may have misled any combine, so then prove those too."""
        indices = self.rewrites
        if self.asked:
            combines = (index for index in self._in_scope if self.steps[index].phase.startswith("combine"))
            indices = indices + [index for index in combines if self.steps[index].replaced]
        deadline = time.process_time() + PROVING_SECONDS
        for index, proof in prove_steps(self.compilation, indices):
            self.proofs[index] = proof
            if proof.status == "refuted":
                return index
            if time.process_time() > deadline:
                break
        return None

    def unproved(self, indices: list[int]) -> list[int]:
        return [each for each in indices if each not in self.proofs or self.proofs[each].status != "proved"]

    @property
    def rests_on_tests(self) -> bool:
        return bool(self.unproved(self.rewrites) or any(self.by_pattern) or self.asked)

    def patterns_used(self) -> list[str]:
        return [each.desc.name for each, made in zip(self.patterns, self.by_pattern) if made]

    def blamed(self, verdict: Verdict) -> Verdict:
        """A wrong verdict, with the caller's part in it."""
        if verdict.step in self.rewrites or verdict.rule in self.patterns_used():
            return replace(verdict, rules=(RuleReport(verdict.rule, "wrong"),))
        notes = (f"that step may have relied on your known bits of {opcode}" for opcode in self.asked)
        return replace(verdict, notes=tuple(notes))

    def reports(self, notices: Notices, ran_assembly: bool) -> Iterator[RuleReport]:
        for rule, made in zip(self.rules, self.by_rule):
            report = self._on_steps(rule.name, made, notices) if made else self._on_idle(rule)
            reasons = (report.reason, *slips(rule, self.compilation.target))
            yield report._replace(reason="; ".join(filter(None, reasons)))
        for pattern, made in zip(self.patterns, self.by_pattern):
            name = pattern.desc.name
            if not made:
                report = RuleReport(name, "never fired", "it matched no node")
            elif not ran_assembly:
                report = RuleReport(name, "not checked", "the text that it emits was not run", len(made))
            else:
                report = self._on_steps(name, made, notices, "the text of a pattern can only be run")
            yield report._replace(is_rule=False)
        for opcode in self.compilation.known_bits:
            report = RuleReport(f"the known bits of {opcode}", "never called", is_rule=False)
            tested = report._replace(status="tested", reason="only the steps that relied on them were judged")
            yield tested if opcode in self.asked else report

    def _on_idle(self, rule: Rule) -> RuleReport:
        if rule.function not in self.compilation.log.called:
            return RuleReport(rule.name, "never called", f"it met no {' or '.join(rule.opcodes)} node")
        reasons = [each.reason for each in self.compilation.missed if each.rule == rule.name]
        return RuleReport(rule.name, "never fired", reasons[-1] if reasons else "")

    def _on_steps(
        self, name: str, made: list[int], notices: Notices, otherwise: str = "the prover ran out of time"
    ) -> RuleReport:
        unproved = self.unproved(made)
        if not unproved:
            return RuleReport(name, "proved", steps=len(made))
        for index in unproved:
            if not self._matters(index, notices):
                where = f"step {index}, in %{self.steps[index].block} of @{self.steps[index].function}"
                return RuleReport(name, "not checked", f"no input depends on {where}", len(made))
        proof = self.proofs.get(unproved[0])
        return RuleReport(name, "tested", otherwise if proof is None else proof.reason, len(made))

    def _matters(self, index: int, notices: Notices) -> bool:
        """An input has tested a step if it would have noticed garbage in place of what the step replaced."""
        step = self.steps[index]
        old = [ref for ref, _ in step.replaced] + [(node.id, 0) for node in _selected(step)]
        dags = dags_at(self.steps, index - 1)
        dag = dags[step.function][step.block]
        values = [(id, result) for id, result in old if id in dag.nodes and dag.nodes[id].types[result].bits]
        key = (step.function, step.block, *values)
        if key not in self._is_noticed:
            dags[step.function][step.block] = _spoiled(dag, values)
            evaluator = DagEvaluator(self.compilation.module, self.compilation.functions, dags)
            self._is_noticed[key] = notices(evaluator)
        return self._is_noticed[key]


def _selected(step: Step) -> list[NodeRecord]:
    return [node for node in step.changed if node.instruction] if step.phase == "select" else []


def _spoiled(dag: Snapshot, values: list[Ref]) -> Snapshot:
    """The DAG with undef in place of these values. If there are none, just chains, the whole block traps."""
    fresh = max(dag.nodes) + 1
    if not values:
        return replace(dag, nodes=dag.nodes | {fresh: NodeRecord(fresh, "trap", (ch,), ())}, root=(fresh, 0))
    undefs = {value: (id, 0) for id, value in enumerate(values, fresh)}
    nodes = {
        id: node._replace(operands=tuple(undefs.get(each, each) for each in node.operands))
        for id, node in dag.nodes.items()
    }
    for (old, result), (id, _) in undefs.items():
        nodes[id] = NodeRecord(id, "undef", (dag.nodes[old].types[result],), ())
    return replace(dag, nodes=nodes)
