"""The steps that the caller's rules, lowerings and patterns made. Each must be proved, or met by an input."""

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from itertools import islice

from dagkit.check.stages import blame_step
from dagkit.check.subclass import known_bits_in_tables, rules_in_tables
from dagkit.check.verdict import RuleReport, Verdict
from dagkit.check.wording import Counterexample
from dagkit.compiler import Compilation
from dagkit.dag.rule import Rule
from dagkit.dag.snapshot import Snapshot
from dagkit.dag.types import ch
from dagkit.ops.meaning import INEXACT_FLAGS
from dagkit.prove.deadline import OUT_OF_TIME, until
from dagkit.prove.proof import Proof, Refutation
from dagkit.prove.slips import slips
from dagkit.run.evaluator import DagEvaluator, dags_at
from dagkit.steps import NodeRecord, Ref, Step

# In CPU time, so that a busy machine proves as much:
PROVING_SECONDS = 20  # for all the steps of one check
NOTICING_SECONDS = 10  # for seeing that some input depends on each step that is not proved
MAX_REPLAYED = 4  # of the prover's counterexamples that it is not sure of
Notices = Callable[[DagEvaluator], bool]  # whether some input runs differently on this than on the IR


class OwnSteps:
    """Only the steps in the named functions count."""

    def __init__(self, compilation: Compilation, functions: Collection[str]) -> None:
        self.compilation, self.steps, self.patterns = compilation, compilation.steps, compilation.patterns
        self.functions = functions
        self._in_scope = [index for index, step in enumerate(self.steps) if step.function in functions]
        made_by: dict[int, list[int]] = defaultdict(list)  # by the id of a function or a pattern's tree
        for index in self._in_scope:
            trees = [node.instruction.tree for node in _selected(self.steps[index])]
            for author in (self.steps[index].code, *trees):
                made_by[id(author)].append(index)
        # A target's tables serve every program, so its rules that were not needed here are not mentioned.
        of_target = (rule for rule in rules_in_tables(compilation) if made_by[id(rule.function)])
        self.rules = list(dict.fromkeys((*compilation.rules, *compilation.lowerings, *of_target)))
        self.by_rule = [made_by[id(rule.function)] for rule in self.rules]
        self.by_pattern = [made_by[id(pattern.tree)] for pattern in self.patterns]
        self.rewrites = sorted({index for indices in self.by_rule for index in indices})
        self.transfers = list(dict.fromkeys((*compilation.known_bits, *known_bits_in_tables(compilation))))
        self.asked = [
            name for name in self.transfers if compilation.target.known_bits[name] in compilation.log.called
        ]
        self.proofs: dict[int, Proof] = {}
        self.answers: dict[str, list[Proof]] = defaultdict(list)  # of the caller's known bits, by opcode
        self.refuted: tuple[int, Refutation, str] | None = (
            None  # a step, and the opcode if its bits are wrong
        )
        self._deadline = 0.0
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

    def prove(self) -> None:
        """Prove the steps and the known bits, until one is refuted."""
        self._deadline = time.process_time() + PROVING_SECONDS
        indices = list(self.rewrites)
        if self.asked:  # false known bits may have misled any combine, which is then the plainest sign of it
            combines = (index for index in self._in_scope if self.steps[index].phase.startswith("combine"))
            indices += [index for index in combines if self.steps[index].replaced]
        with until(time.monotonic() + 2 * PROVING_SECONDS):  # which also ends a single proof that drags on
            if indices:
                self._prove_steps(indices)
            if self.transfers and not self.refuted:
                self._prove_known_bits()

    def _prove_steps(self, indices: list[int]) -> None:
        from dagkit.prove.steps import prove_steps  # z3 is slow to load

        for index, proof in prove_steps(self.compilation, indices):
            self.proofs[index] = proof
            if proof.counterexample:
                self.refuted = (index, proof.counterexample, "")
            if self.refuted or time.process_time() > self._deadline:
                return

    def _prove_known_bits(self) -> None:
        from dagkit.prove.known_bits import prove_known_bits

        for index, node, proof in prove_known_bits(self.compilation, self.functions, self.transfers):
            self.answers[node.opcode].append(proof)
            if proof.counterexample:
                self.refuted = (index, proof.counterexample, node.opcode)
                return
            if time.process_time() > self._deadline:
                for opcode in self.transfers:
                    self.answers[opcode].append(Proof("unknown", OUT_OF_TIME))
                return

    def examples(self) -> Iterator[tuple[int, Refutation]]:
        """The inputs that the prover found, with their steps: those that it is sure of, and a few others."""
        if self.refuted:
            yield self.refuted[:2]
        suspects = ((index, proof.suspect) for index, proof in self.proofs.items() if proof.suspect)
        yield from islice(suspects, MAX_REPLAYED)

    def by_proof_alone(self, compared: int) -> Verdict:
        """The verdict on a refutation that no run has shown. The step is still wrong for its own operands."""
        assert self.refuted
        index, example, opcode = self.refuted
        step = self.steps[index]
        what = f"{example.what or f'a value in %{step.block}'} (by proof: no run has shown it)"
        found = Counterexample(step.function, {}, (example.given,), what, example.expected, example.got, None)
        if not opcode:
            return self.blamed(Verdict(compared, found, "dag", *blame_step(self.steps, index)))
        name = f"the known bits of {opcode}"
        report = RuleReport(name, "wrong", is_rule=False)
        return Verdict(compared, found, "dag", index, name, f"from what {name} say", rules=(report,))

    def assumptions(self) -> list[str]:
        names = dict.fromkeys(
            name for index in self.rewrites for name in self.proofs.get(index, Proof("")).repeated
        )
        return [f"the proof takes {' and '.join(names)} not to be undef, since a step repeats a use"] * bool(
            names
        )

    @property
    def may_be_inexact(self) -> bool:
        """Whether a step that is not proved took away a node whose fast-math flags let its value change."""
        inexact = {
            (step.function, step.block, node.id)
            for step in self.steps
            for node in step.added
            if node.flags & INEXACT_FLAGS
        }
        doubted = (self.steps[index] for index in self.unproved(self.rewrites))
        return not self.refuted and any(
            (x.function, x.block, id) in inexact for x in doubted for id in x.deleted
        )

    def unproved(self, indices: list[int]) -> list[int]:
        return [each for each in indices if each not in self.proofs or self.proofs[each].status != "proved"]

    @property
    def rests_on_tests(self) -> bool:
        bits_are_proved = all(all(proofs) for proofs in self.answers.values())
        return bool(self.unproved(self.rewrites) or any(self.by_pattern) or not bits_are_proved)

    def patterns_used(self) -> list[str]:
        return [each.desc.name for each, made in zip(self.patterns, self.by_pattern) if made]

    def blamed(self, verdict: Verdict) -> Verdict:
        """A wrong verdict, with the caller's part in it. A fault may show later than it is made."""
        if self.refuted and not self.refuted[2] and verdict.stage != "ir":
            index, function = self.refuted[0], self.steps[self.refuted[0]].function
            if verdict.step is None or (
                verdict.step > index and self.steps[verdict.step].function == function
            ):
                step, rule, culprit = blame_step(self.steps, index)
                verdict = replace(verdict, stage="dag", step=step, rule=rule, culprit=culprit)
        proof = self.proofs.get(-1 if verdict.step is None else verdict.step, Proof(""))
        example = proof.counterexample or proof.suspect
        if example and example.cause and verdict.counterexample and verdict.counterexample.lanes:
            verdict = replace(verdict, notes=(f"{'cause:':10}{example.cause}",))
        if verdict.step in self.rewrites or verdict.rule in self.patterns_used():
            return replace(verdict, rules=(RuleReport(verdict.rule, "wrong"),))
        notes = (f"that step may have relied on your known bits of {opcode}" for opcode in self.asked)
        return replace(verdict, notes=tuple(notes))

    def reports(self, notices: Notices, ran_assembly: bool) -> Iterator[RuleReport]:
        self._deadline = time.process_time() + NOTICING_SECONDS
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
        wanted = (
            name for name in self.transfers if name in self.compilation.known_bits or self.answers[name]
        )
        yield from map(self._on_known_bits, wanted)

    def _on_known_bits(self, opcode: str) -> RuleReport:
        proofs = self.answers[opcode]
        report = RuleReport(f"the known bits of {opcode}", "proved", steps=len(proofs), is_rule=False)
        if doubt := next((proof.reason for proof in proofs if not proof), ""):
            return report._replace(status="tested", reason=doubt)
        if proofs:
            return report
        steps = (self.steps[index] for index in self._in_scope)
        if any(node.opcode == opcode for step in steps for node in step.added):
            return report._replace(status="never fired", reason="it knew no bit of any node")
        return report._replace(status="never called")

    def _on_idle(self, rule: Rule) -> RuleReport:
        if rule.function not in self.compilation.log.called:
            return RuleReport(rule.name, "never called", f"it met no {' or '.join(rule.opcodes)} node")
        reasons = [each.reason for each in self.compilation.missed if each.rule == rule.name]
        return RuleReport(rule.name, "never fired", reasons[-1] if reasons else "")

    def _on_steps(
        self, name: str, made: list[int], notices: Notices, otherwise: str = OUT_OF_TIME
    ) -> RuleReport:
        unproved = self.unproved(made)
        if not unproved:
            return RuleReport(name, "proved", steps=len(made))
        for index in unproved:
            if time.process_time() > self._deadline:
                return RuleReport(
                    name, "not checked", f"{len(unproved)} steps are too many to test", len(made)
                )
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
