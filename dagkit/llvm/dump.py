"""Reads the output of `llc -debug-only=isel,isel-dump,dagcombine`, or any fragment of it, as steps.

`pasted` restores the lines, `notation` parses one, `sections` groups them, `decode` gives the nodes
their types and details, and `replay` keeps a block's DAG up to date.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from dagkit.dag.snapshot import Snapshot
from dagkit.llvm.notation import NodeLine, Reference
from dagkit.llvm.pasted import is_dump, sides
from dagkit.llvm.replay import Replay
from dagkit.llvm.sections import (
    BANNERS,
    CANNOT_SELECT,
    UNTITLED,
    MachineCode,
    Section,
    phase_of_remark,
    read_sections,
)
from dagkit.steps import PHASES, Step

__all__ = ["BANNERS", "Dump", "PrintedDag", "is_dump", "printed_dags", "read_dump"]

IS_A_DIFF = (
    "This is a diff of two dumps. Each side is shown by itself, and lacks the lines that the diff left out."
)

# A rewrite takes two remarks. The first names the old node, and the second's prefix says what happened.
OLD_NODE = re.compile(r"(Combining:|[Rr]eplacing(:|\.\d+)|Starting selection on root node:)$")
REWRITES = {
    "... into:": ("DAGCombiner", "The combiner rewrote {old} as {new}."),
    "With:": ("DAGCombiner", "The combiner replaced {old} with {new}."),
    "with:": ("Legalizer", "The legalizer replaced {old} with {new}."),
    "Morphed node:": ("SelectionDAGISel", "A pattern matched {old} and made it {new}."),
}
REWRITE = re.compile(f"(?:{'|'.join(map(re.escape, REWRITES))})$")
# The type legalizer names a node, and then lists those that it creates for it, or gives up.
TYPE_ACTION = re.compile(r"((?:Promote|Expand|Split|Widen|Scalarize|Soft\w*) [\w ]+):$")
GIVES_UP = re.compile(r"(\w+(?:Result|Operand)) (?:[Oo]p )?#\d+:$")


class Dump(list[Step]):
    """The steps in a dump. `notes` has a sentence for each line that could not be read whole."""

    notes: list[str]


class PrintedDag(NamedTuple):
    """A DAG that LLVM printed whole, and not one that was pieced together from its reports."""

    step: int  # its index among the dump's steps
    dag: Snapshot  # with its function, block, phase, nodes and root
    banner: str
    flaw: str  # why this may not be all of LLVM's DAG, or "" if it was read completely
    rewrites: range  # the indices of the steps that LLVM reported since it last printed this block


def printed_dags(steps: Sequence[Step]) -> Iterator[PrintedDag]:
    """The printed DAGs among a dump's steps, in order."""
    dag, first_rewrite = Snapshot("", ""), 0
    for index, step in enumerate(steps):
        if step.root is None:
            continue
        if (step.function, step.block) != (dag.function, dag.block):
            dag, first_rewrite = Snapshot(step.function, step.block), index
        dag.apply(step)
        if step.is_printed:
            copy = replace(dag, nodes=dict(dag.nodes))
            yield PrintedDag(index, copy, step.rule, step.flaw, range(first_rewrite, index))
            first_rewrite = index + 1


def read_dump(text: str) -> Dump:
    """A step for each printed DAG, for each rewrite reported between two, and for the machine code."""
    steps = Dump()
    steps.notes = []
    listings: list[MachineCode] = []
    for side, lines in sides(text).items():
        for name, sections in _named(_blocks(read_sections(lines, steps.notes, listings)), side):
            if side:
                for section in sections:
                    section.note = IS_A_DIFF
            steps += _block_steps(name, sections)
        if side:
            steps.notes = list(dict.fromkeys([IS_A_DIFF, *steps.notes]))
    for function, code in listings:
        reason = "The machine code that LLVM made of the selected DAGs."
        steps.append(Step("machine", "Machine code", reason, function, texts={"": "\n".join(code).strip()}))
    return steps


def _blocks(sections: Iterable[Section]) -> Iterator[list[Section]]:
    """The sections of one block at a time, so that the lines of a large dump are never all in memory."""
    block: list[Section] = []
    for section in sections:
        goes_on = block and block[-1].place == section.place and block[-1].banner != CANNOT_SELECT
        if block and (not goes_on or section.banner == PHASES["build"]):
            yield block
            block = []
        block.append(section)
    if block:
        yield block


def _named(blocks: Iterable[list[Section]], side: str) -> Iterator[tuple[tuple[str, str], list[Section]]]:
    """Each block under the names of its function and of itself, which no other block has."""
    taken = set()
    for count, block in enumerate(blocks):
        number, function, name = block[0].place
        name = name or number
        if side:
            name = f"{name} ({side})" if name else side
        if (function, name) in taken:
            name = f"{name} ({count})"
        taken.add((function, name))
        yield (function, name), block


def _block_steps(name: tuple[str, str], sections: list[Section]) -> Iterator[Step]:
    dag = Replay(
        *name, [line for section in sections for line in (*section.remarks, *section.nodes.values())]
    )
    for section in sections:
        yield from _remark_steps(dag, section)
        lines = list(section.nodes.values())
        if lines and section.banner == CANNOT_SELECT:
            reason = f"LLVM stopped at {lines[0]}: no pattern matches it."
            yield dag.step("select", CANNOT_SELECT, reason, lines, focus=dag.mention(*lines))
        elif lines:
            dag.show(lines)
            flaw = _flaw(section, dag)
            dag.root = dag.root if flaw else dag.id_of(lines[-1])  # LLVM prints the root last
            step = dag.step(BANNERS.get(section.banner, "build"), section.banner, "", lines)
            news = "" if step.added or step.changed or step.deleted else " Nothing has changed."
            step.reason = f"The whole DAG, as LLVM printed it.{news}"
            step.is_printed, step.flaw = True, flaw
            yield step


def _flaw(section: Section, dag: Replay) -> str:
    if section.note:
        return section.note
    for line in section.nodes.values():
        for operand in line.operands:
            if isinstance(operand, Reference) and operand.name not in section.nodes:
                return f"{line} uses {operand.name}, whose line is missing."
    if section.count is None:
        return "The dump does not say how many nodes the DAG has."
    if section.count != len(dag.nodes):
        return f"LLVM counts {section.count} nodes, and {len(dag.nodes)} different ones were read."
    return ""


def _remark_steps(dag: Replay, section: Section) -> Iterator[Step]:
    phase, old = BANNERS.get(section.banner, "legalize"), None
    remarks, index = section.remarks, 0
    while index < len(remarks):
        line = remarks[index]
        index += 1
        if section.banner not in BANNERS:
            phase = phase_of_remark(line.prefix) or phase
        if OLD_NODE.search(line.prefix):
            old = line
        elif old and (rewrite := REWRITE.search(line.prefix)):
            rule, reason = REWRITES[rewrite[0]]
            dag.replace(old, line)
            yield dag.step(phase, rule, reason.format(old=old, new=line), [old, line])
        elif stop := GIVES_UP.search(line.prefix):
            reason = f"{stop[1]} has no case for {line}."
            yield dag.step(phase, "Stopped", reason, [line], focus=dag.mention(line))
        elif action := TYPE_ACTION.search(line.prefix):
            first = index
            while index < len(remarks) and "Creating" in remarks[index].prefix:
                index += 1
            created, sequel = remarks[first:index], remarks[index : index + 2]
            if _replaces(sequel, line):
                index += 2
                dag.replace(line, sequel[1])
                outcome = f"replaced {line} with {sequel[1]}"
            else:
                dag.mention(line, *created)
                outcome = f"works on {line}"
            yield dag.step(phase, action[1], f"The type legalizer {outcome}.", remarks[first - 1 : index])
    if not dag.nodes and not section.nodes:
        dag.mention(*remarks)
        yield dag.step(phase, UNTITLED, "The nodes that the log mentions.", remarks)


def _replaces(remarks: list[NodeLine], node: NodeLine) -> bool:
    """Whether these two remarks say what took the place of the node."""
    if len(remarks) != 2:
        return False
    old, new = remarks
    return old.name == node.name and old.prefix.endswith("Replacing:") and new.prefix.endswith("with:")
