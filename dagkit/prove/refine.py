"""Whether a new DAG refines an old one: which question to put to the solver next."""

from collections import Counter
from collections.abc import Collection, Hashable, Mapping
from itertools import islice

from dagkit.dag.snapshot import Snapshot
from dagkit.prove.cases import is_impossible_in_each_case
from dagkit.prove.claim import Claim
from dagkit.prove.counterexample import refutation
from dagkit.prove.integers import is_impossible
from dagkit.prove.proof import PROVED, STALLED, WORK, Proof, Unknown
from dagkit.prove.samples import plainer, suspicious_samples
from dagkit.prove.search import Search
from dagkit.prove.solver import Answer
from dagkit.prove.translator import Translator
from dagkit.prove.values import costly_kind
from dagkit.prove.world import World
from dagkit.steps import Ref

MAX_NODES = 10_000
GLANCES = 6  # how many samples the solver is shown


class Prover:
    """For the DAGs of one block. It remembers their terms, so that each further pair costs less."""

    def __init__(self, world: World, work: int = WORK) -> None:
        self.world, self.work = world, work
        self._translator = Translator(world, is_exact=False)

    def prove(self, old: Snapshot, new: Snapshot, replaced: Mapping[Ref, Ref] = {}) -> Proof:
        """`replaced` says which new values stand for which old ones, as far as that is known."""
        if max(len(old.nodes), len(new.nodes)) > MAX_NODES:
            return Proof("unknown", f"the block has more than {MAX_NODES:,} nodes")
        try:
            return self._prove(old, new, replaced)
        except Unknown as unknown:
            return Proof("unknown", str(unknown))

    def holds(
        self, old: Snapshot, new: Snapshot, replaced: Mapping[Ref, Ref], kept: Collection[int], work: int
    ) -> str:
        """Only whether it can be proved: "unsat" if so, and otherwise "sat" or "unknown"."""
        try:
            status, _ = self._quickly(old, new, replaced, kept, work)
        except Unknown:
            return "sat"
        return status

    def _quickly(
        self, old: Snapshot, new: Snapshot, replaced: Mapping[Ref, Ref], kept: Collection[int], work: int
    ) -> tuple[str, Search | None]:
        """z3's answer to the claim that has no doubts and, unless that is "unsat", the search for it."""
        claim = Claim(old, new, self._translator, kept)
        if not claim.obligations:
            return "unsat", None
        if hidden := _costly_in_both(old, new):
            coarse = Claim(old, new, Translator(self.world, is_exact=False, hidden=hidden), kept)
            if Search(coarse, replaced).without_doubts(work).status == "unsat":
                return "unsat", None
        search = Search(claim, replaced)
        status = search.without_doubts(work).status
        if status == "unknown" and is_impossible_in_each_case(search.instances[0], work):
            return "unsat", None
        # A quotient that has gone has probably become a product, which is hard to see in bits.
        is_for_integers = status == "unknown" and loses_a_quotient(old, new)
        if is_for_integers and is_impossible(search.instances[0], work):
            return "unsat", None
        return status, search

    def _prove(self, old: Snapshot, new: Snapshot, replaced: Mapping[Ref, Ref]) -> Proof:
        """A short try, some samples, and a long try."""
        short = self.work // 8
        status, plain = self._quickly(old, new, replaced, (), short)
        if status == "unsat":
            return PROVED
        search = Search(Claim(old, new, Translator(self.world, is_exact=True)), replaced)
        answer = search.without_doubts(short) if status == "sat" else Answer("unknown")
        if answer.status == "unknown":
            for sample in islice(suspicious_samples(search), GLANCES):
                if (model := search.without_doubts(short, sample).model) is not None:
                    return self._refuted(search, model)
            if status == "unknown" and plain:
                status = plain.without_doubts(self.work).status
            answer = search.without_doubts(self.work) if status == "sat" else Answer(status)
        if answer.model is not None:
            return self._refuted(search, answer.model)
        return PROVED if answer.status == "unsat" else Proof("unknown", STALLED)

    def _refuted(self, search: Search, model: object) -> Proof:
        certain, doubt = search.beyond_doubt(model, self.work)
        if certain is None:
            return Proof("unknown", doubt, suspect=refutation(search, model))
        return Proof("refuted", counterexample=refutation(search, plainer(search, certain, self.work // 20)))


def loses_a_quotient(old: Snapshot, new: Snapshot) -> bool:
    return _quotients(new) < _quotients(old)


def _quotients(dag: Snapshot) -> int:
    return sum(node.opcode in ("udiv", "sdiv", "urem", "srem") for node in dag.nodes.values())


def _costly_in_both(old: Snapshot, new: Snapshot) -> frozenset[Hashable]:
    """The kinds of products and quotients of which both DAGs have as many. They have probably stayed."""

    def count(dag: Snapshot) -> Counter[Hashable]:
        nodes = dag.in_order([dag.root[0]])
        return Counter(costly_kind(node, [dag.nodes[id] for id, _ in node.operands]) for node in nodes)

    before, after = count(old), count(new)
    return frozenset(kind for kind in before if kind is not None and before[kind] == after[kind])
