"""Proves a pair of printed DAGs and, if the second is wrong, looks for the rewrite that made it so."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any

import z3

from dagkit.dag.snapshot import Snapshot
from dagkit.llvm.architectures import Architecture
from dagkit.llvm.audit.halfway import halfway, holds
from dagkit.llvm.audit.names import parameters_of, register_names
from dagkit.llvm.audit.own_nodes import hides_every_change, in_only_one
from dagkit.llvm.audit.pairs import Pair
from dagkit.llvm.audit.report import Finding
from dagkit.llvm.dump import PrintedDag
from dagkit.llvm.worlds import llvm_world
from dagkit.prove.deadline import OUT_OF_TIME, until
from dagkit.prove.proof import PROVED, STALLED, Proof, Unknown
from dagkit.prove.refine import Prover
from dagkit.prove.values import COSTLY, no_definition
from dagkit.prove.world import Input
from dagkit.steps import PHASES, Ref, Step

BYTE_ORDER = "it depends on the byte order, which the dump does not show: name the target"
# Anyone can edit a dump, so its nodes may have any operands at all.
MALFORMED = (z3.Z3Exception, LookupError, ValueError, TypeError, AttributeError, AssertionError)


class Auditor:
    """For one dump."""

    def __init__(
        self,
        steps: Sequence[Step],
        printed: Sequence[PrintedDag],
        ir: str | None,
        options: Sequence[str],
        architecture: Architecture,
        work: int,
    ) -> None:
        self.steps, self.architecture, self.work = steps, architecture, work
        self._world = llvm_world(
            ir,
            options,
            scalar_booleans=architecture.scalar_booleans,
            vector_booleans=architecture.vector_booleans,
        )
        self._parameters = parameters_of(ir or "")
        self._initial_dags: dict[str, list[Snapshot]] = defaultdict(list)
        for first in (dag for _, dag, banner, *_ in printed if banner == PHASES["build"]):
            self._initial_dags[first.function].append(first)
        self._inputs = cache(self._named_inputs)
        self._prover = lru_cache(maxsize=2)(self._new_prover)  # the pairs of a block come in a row

    def finding(self, pair: Pair, deadline: float) -> Finding:
        old, new = pair
        with until(deadline):
            if pair.flaw or time.monotonic() > deadline:
                proof = Proof("unknown", pair.flaw or OUT_OF_TIME)
            else:
                reported = (move for index in new.rewrites for move in self.steps[index].replaced)
                proof = self._prove(old.dag, new.dag, dict(reported))
            if proof.status == "unknown" and not pair.flaw and time.monotonic() > deadline:
                proof = Proof("unknown", OUT_OF_TIME)
            place = (new.dag.function, new.dag.block, new.dag.phase)
            finding = Finding(*place, proof.status, proof.reason, proof.counterexample, old.step, new.step)
            return self._with_its_rewrite(finding, pair, deadline) if proof.counterexample else finding

    def _named_inputs(self, function: str) -> dict[Any, Input]:
        names = register_names(self._initial_dags[function], self._parameters.get(function, ()))
        return {register: Input(name, may_be_poison=False) for register, name in names.items()}

    def _new_prover(self, function: str, block: str, is_big_endian: bool) -> Prover:
        world = replace(self._world, inputs=self._inputs(function), is_big_endian=is_big_endian)
        return Prover(world, self.work)

    def _prove(self, old: Snapshot, new: Snapshot, replaced: Mapping[Ref, Ref] = {}) -> Proof:
        """Where the byte order is not known, an answer must hold in both."""
        first = self._prove_in(bool(self.architecture.is_big_endian), old, new, replaced)
        is_settled = self.architecture.is_big_endian is not None or first.status == "unknown"
        if is_settled or not (_has_bytes(old) or _has_bytes(new)):
            return first
        second = self._prove_in(True, old, new, replaced)
        return first if second.status == first.status else Proof("unknown", BYTE_ORDER)

    def _prove_in(
        self, is_big_endian: bool, old: Snapshot, new: Snapshot, replaced: Mapping[Ref, Ref]
    ) -> Proof:
        try:
            return _prove_block(self._prover(new.function, new.block, is_big_endian), old, new, replaced)
        except Unknown as unknown:
            return Proof("unknown", str(unknown))
        except MALFORMED as error:
            return Proof("unknown", f"the prover could not follow the DAGs ({type(error).__name__}: {error})")

    def _with_its_rewrite(self, finding: Finding, pair: Pair, deadline: float) -> Finding:
        """LLVM does not report every rewrite, so a replayed DAG may be one that it never had.

        A rewrite is blamed only if the DAG is right before it, is wrong after it, and stays as wrong.
        """
        for index, before, after in self._replayed(pair):
            if time.monotonic() > deadline:
                break
            proof = self._prove(pair.old.dag, after)
            if proof.status == "refuted":
                step = self.steps[index]
                own = self._prove(before, after, dict(step.replaced)).counterexample
                if (
                    own
                    and self._prove(pair.old.dag, before)
                    and self._prove(after, pair.new.dag).status != "refuted"
                ):
                    return finding._replace(
                        step=index, rewrite=_lines(step, before, after), step_counterexample=own
                    )
        return finding

    def _replayed(self, pair: Pair) -> Iterator[tuple[int, Snapshot, Snapshot]]:
        """Each reported rewrite's index, with the whole DAG before and after it."""
        before = pair.old.dag
        for index in pair.new.rewrites:
            after = replace(before, nodes=dict(before.nodes))
            after.apply(self.steps[index])
            yield index, before, after
            before = after


def _prove_block(prover: Prover, old: Snapshot, new: Snapshot, replaced: Mapping[Ref, Ref]) -> Proof:
    """It spends the solver's time only where that can settle something."""
    short = prover.work // 8
    if opcodes := in_only_one(old, new):
        if hiding := hides_every_change(new, old, opcodes) or hides_every_change(old, new, opcodes):
            return Proof("unknown", no_definition(hiding))
        proof = Prover(prover.world, short).prove(old, new, replaced)  # the rest of the block may be wrong
        return Proof("unknown", no_definition(opcodes[0])) if proof.reason == STALLED else proof
    if any(COSTLY.search(node.opcode) for node in new.nodes.values()):
        nearer = halfway(old, new, prover.world, short)
        if holds(prover, nearer, new, replaced, (), short):
            return PROVED
    return prover.prove(old, new, replaced)


def _has_bytes(dag: Snapshot) -> bool:
    return any(node.opcode in ("load", "store", "bitcast") for node in dag.nodes.values())


def _lines(step: Step, before: Snapshot, after: Snapshot) -> tuple[str, ...]:
    """The node that a step replaced, and the one that it put there."""
    for (old, _), (new, _) in step.replaced[:1]:
        if old in before.nodes and new in after.nodes:
            return before.node_text(before.nodes[old]), after.node_text(after.nodes[new])
    return ()
