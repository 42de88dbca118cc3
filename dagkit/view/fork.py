"""The first difference between two runs of one compiler. Node numbers are no difference."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest

from dagkit.dag.snapshot import label, snapshot_at
from dagkit.steps import NodeRecord, Step
from dagkit.view.runs import PHASE_ORDER, Bookmark, CompilerRun
from dagkit.view.text import Data

Effect = tuple[int, object]  # a step's index, and what the step does
NUMBERED = ("%bb.", "BB#")  # how a block without a name begins
# What releases of LLVM print differently, for the same node: RET_FLAG is now RET_GLUE.
SPELLING = re.compile(r"_FLAG\b|_GLUE\b| # D:0")


def share_block_names(*dumps: Sequence[Step]) -> None:
    """A block that one dump only numbers takes the name that the other has in the same place."""
    orders: list[dict[str, dict[str, None]]] = [{}, {}]
    for order, steps in zip(orders, dumps):
        for step in steps:
            if step.root:
                order.setdefault(step.function, {})[step.block] = None
    for steps, ours, theirs in zip(dumps, orders, reversed(orders)):
        names = {}
        for function, blocks in ours.items():
            for block, name in zip(blocks, theirs.get(function, ())):
                if block.startswith(NUMBERED) and not name.startswith(NUMBERED) and name not in blocks:
                    names[function, block] = name
        for step in steps:
            step.block = names.get((step.function, step.block), step.block)


def first_difference(before: CompilerRun, now: CompilerRun) -> Data | None:
    """The first step at which two runs differ, on the side that does something there."""
    if before.dump:
        return _between_dumps(before, now)
    effects = (_effects(run, range(len(run.steps))) for run in (before, now))
    return _between_effects(before, now, *effects)


def _between_effects(
    before: CompilerRun, now: CompilerRun, old_effects: Iterable[Effect], new_effects: Iterable[Effect]
) -> Data | None:
    for old, new in zip_longest(old_effects, new_effects):
        if old and new and old[1] == new[1]:
            continue
        twin = old and now.find(before.bookmark(old[0]))
        is_only_before = new is None or (old and not (twin and twin.marked))
        return {"side": 0, "step": old[0]} if is_only_before else {"side": 1, "step": new[0]}
    return None


def _between_dumps(*runs: CompilerRun) -> Data | None:
    """One dump may report rewrites that the other keeps quiet about, so only the printed DAGs count.

    In the first phase whose outcomes differ, it is the first rewrite that differs, or else that outcome.
    """
    for mark in _places(runs):
        ends = [run.find(mark) for run in runs]
        old, new = (end and _outcome(run, end.step) for run, end in zip(runs, ends))
        if old == new:
            continue
        rewrites = [_rewrites(run, mark) for run in runs]
        if all(ends) and all(rewrites) and (fork := _between_effects(runs[0], runs[1], *rewrites)):
            return fork
        side = 1 if mark[:3] in runs[1].phase_ends else 0
        return {"side": side, "step": runs[side].phase_ends[mark[:3]]}
    return None


def _places(runs: Iterable[CompilerRun]) -> Iterator[Bookmark]:
    """Each phase of each block that some run has. A function's machine code comes after its blocks."""
    functions: dict[str, dict[str, set[str]]] = {}
    for run in runs:
        for function, block, phase in run.phase_ends:
            functions.setdefault(function, {}).setdefault(block, set()).add(phase)
    for function, blocks in functions.items():
        for block in sorted(blocks, key=lambda name: not name):
            for phase in sorted(blocks[block], key=PHASE_ORDER.__getitem__):
                yield Bookmark(function, block, phase)


def _outcome(run: CompilerRun, index: int) -> object:
    """The listing after a step, or the shapes of the DAG's nodes."""
    if run.steps[index].root is None:
        return run.listing_at(index)
    dag, shapes = snapshot_at(run.steps, index), dict[int, int]()
    for node in dag.in_order(dag.nodes):
        shapes[node.id] = _shape(node, shapes)
    return sorted(shapes[node.id] for node in dag.nodes.values() if node.operands)


def _rewrites(run: CompilerRun, mark: Bookmark) -> list[Effect]:
    """The effects of the single rewrites that a dump reports in one phase of a block."""
    effects = _effects(run, run.outline.get(mark.function, {}).get(mark.block, ()))
    last = run.phase_ends.get(mark[:3])
    return [effect for effect in effects if run.steps[effect[0]].phase == mark.phase and effect[0] != last]


def _effects(run: CompilerRun, indices: Iterable[int]) -> Iterator[Effect]:
    """The effect of each of these steps that changes a picture or a listing."""
    shapes: dict[int, int] = {}
    has_box: dict[int, bool] = {}  # a leaf has no box, so one more of them changes nothing
    for index in indices:
        step = run.steps[index]
        touched = {node.id: node for node in step.added + step.changed}
        for node in sorted(touched.values(), key=lambda node: bool(node.operands)):
            shapes[node.id], has_box[node.id] = _shape(node, shapes), bool(node.operands)
        made = sorted(shapes[id] for id in touched if has_box[id])
        lost = sorted(shapes[id] for id in step.deleted if has_box[id])
        if step.root is None:
            yield index, (step.function, step.rule, step.focus, step.texts)
        elif made or lost:
            yield index, (step.function, step.block, made, lost)


def _shape(node: NodeRecord, shapes: dict[int, int]) -> int:
    """A hash of a node's opcode and of its operands' shapes."""
    operands = tuple((shapes.get(id), result) for id, result in node.operands)
    types = () if node.opcode == "EntryToken" else tuple(map(str, node.types))  # a newer one gives glue too
    return hash((SPELLING.sub("", label(node)), types, operands))
