"""A whole compilation's DAGs as text, laid out as `llc -debug-only=isel` lays them out."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from dagkit.dag.snapshot import Snapshot
from dagkit.steps import PHASES, Step


def dump(steps: Sequence[Step], with_combines: bool = False) -> Iterator[str]:
    """The DAG under its banner after each phase and, if asked, each rewrite on the way."""
    last_function, number = None, 0
    for (function, block), group in groupby((s for s in steps if s.root), lambda s: (s.function, s.block)):
        if function != last_function:
            last_function, number = function, 0
            yield f"=== {function}\n"
        yield from _dump_block(Snapshot(function, block), list(group), number, with_combines)
        number += 1


def _dump_block(snapshot: Snapshot, steps: list[Step], number: int, with_combines: bool) -> Iterator[str]:
    name = "" if snapshot.block.isdecimal() else snapshot.block
    for phase, banner in PHASES.items():
        if not banner or (
            phase == "combine-lt" and not any(step.phase == "legalize-types" for step in steps)
        ):
            continue
        if phase == "select":
            yield f"===== Instruction selection begins: %bb.{number} '{name}'\n"
        for step in (each for each in steps if each.phase == phase):
            shown = with_combines and phase.startswith("combine") and step.replaced
            if shown:
                yield f"Combining: {snapshot.node_text(snapshot.nodes[step.replaced[0][0][0]])}"
            snapshot.apply(step)
            if shown and (new := snapshot.nodes.get(step.replaced[0][1][0])):
                yield f" ... into: {snapshot.node_text(new)}\n"
        if phase == "select":
            yield "===== Instruction selection ends:\n"
        yield f"{banner}: %bb.{number} '{snapshot.function}:{name}'\n{snapshot}\n\n"
