"""Which of a dump's DAGs are compared."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from dagkit.dag.snapshot import Snapshot
from dagkit.llvm.dump import BANNERS, PrintedDag
from dagkit.steps import NodeRecord

NO_BANNER = "no banner says that the two DAGs are of one block"


class Pair(NamedTuple):
    """Two DAGs of one block that LLVM printed in a row."""

    old: PrintedDag
    new: PrintedDag

    @property
    def flaw(self) -> str:
        """Why they cannot be compared, if so."""
        if flaw := self.old.flaw or self.new.flaw:
            return f"a DAG was not read whole: {flaw.removesuffix('.')}"
        return "" if self.old.banner in BANNERS and self.new.banner in BANNERS else NO_BANNER


def changed_pairs(printed: Sequence[PrintedDag]) -> list[Pair]:
    """Those that differ, up to selection."""
    pairs = (Pair(old, new) for old, new in pairwise(printed) if _place(old) == _place(new))
    unselected = (pair for pair in pairs if "select" not in (pair.old.dag.phase, pair.new.dag.phase))
    return [pair for pair in unselected if _differs(pair)]


def _place(printed: PrintedDag) -> tuple[str, str]:
    return printed.dag.function, printed.dag.block


def _differs(pair: Pair) -> bool:
    old, new = pair.old.dag, pair.new.dag
    if old.nodes == new.nodes:
        return old.root != new.root
    return bool(pair.flaw) or _live_nodes(old) != _live_nodes(new)


def _live_nodes(dag: Snapshot) -> list[NodeRecord]:
    return dag.in_order([dag.root[0]])
