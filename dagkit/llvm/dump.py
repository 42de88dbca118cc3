"""Reads the output of `llc -debug-only=isel,isel-dump,dagcombine`, or any fragment of it, as steps."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice, takewhile
from typing import NamedTuple

from dagkit.dag.snapshot import Snapshot
from dagkit.llvm.notation import NodeLine, Reference, is_dump, read_lines
from dagkit.llvm.replay import Replay
from dagkit.steps import PHASES, Step

__all__ = ["Dump", "PrintedDag", "is_dump", "printed_dags", "read_dump"]

UNTITLED = "SelectionDAG"
CANNOT_SELECT = "Cannot select"
BANNERS = {banner: phase for phase, banner in PHASES.items() if banner} | {
    "Vector-legalized selection DAG": "legalize",
    "Vector/type-legalized selection DAG": "legalize",
    "Optimized vector-legalized selection DAG": "legalize",
}
BANNER = re.compile(rf"({'|'.join(BANNERS)}):(?: (\S+) '(.*?):(.*)')?")
NODE_COUNT = re.compile(r"SelectionDAG has (\d{1,18}) nodes")
FAILURE = re.compile(r"Cannot (?:yet )?select: ?(.*)")
IN_FUNCTION = re.compile(r"""In function: ([^\s"'`]+)""")
MACHINE_CODE = re.compile(r"# Machine code for function (.*?): [^\n]*\n(.*?)# End machine code", re.DOTALL)

# A remark is a node behind a prefix. Some prefixes tell the phase, and some only mark the line as a remark.
REMARKS = {
    r"Legalizing node:|Analyzing operand:|(?:Promote|Expand|Split|Widen|Scalarize|Soft).*:": "legalize-types",
    r"Legalizing.*:|\.\.\. replacing:": "legalize",
    r"Combining:|Replacing\.\d+|\.\.\. into:|With:": "combine",
    r"ISEL:.*:|Selecting:|Morphed node:": "select",
    r"Creat\w+ [\w ]+:|Legally.*:|Replacing:|with:|SU\(\d+\):": "",
}
REMARK = re.compile(f"(?:{'|'.join(f'({prefix})' for prefix in REMARKS)})$")
# A rewrite takes two remarks. The first names the old node, and the second's prefix says what happened.
OLD_NODE = re.compile(r"(Combining:|[Rr]eplacing(:|\.\d+)|Starting selection on root node:)$")
REWRITES = {
    "... into:": ("DAGCombiner", "The combiner rewrote {old} as {new}."),
    "With:": ("DAGCombiner", "The combiner replaced {old} with {new}."),
    "with:": ("Legalizer", "The legalizer replaced {old} with {new}."),
    "Morphed node:": ("SelectionDAGISel", "A pattern matched {old} and made it {new}."),
}
# The type legalizer names a node, and then lists those that it creates for it, or gives up.
TYPE_ACTION = re.compile(r"((?:Promote|Expand|Split|Widen|Scalarize|Soft\w*) [\w ]+):$")
GIVES_UP = re.compile(r"(\w+(?:Result|Operand)) (?:[Oo]p )?#\d+:$")


class Dump(list[Step]):
    """The steps in a dump. `notes` has a sentence for each line that could not be read whole."""

    notes: list[str]


@dataclass
class Section:
    """A printed DAG, with the remarks on single nodes that led up to it."""

    remarks: list[NodeLine] = field(default_factory=list)
    banner: str = UNTITLED
    place: tuple[str, str, str] = ("", "", "")  # the block's number, its function and its name
    nodes: dict[str, NodeLine] = field(default_factory=dict)
    count: int | None = None  # how many nodes LLVM says that the DAG has
    note: str = ""  # the first about one of the DAG's lines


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
    for name, sections in _blocks(_sections(text, steps.notes)):
        steps += _block_steps(name, sections)
    for function, code in MACHINE_CODE.findall(text):
        reason = "The machine code that LLVM made of the selected DAGs."
        steps.append(Step("machine", "Machine code", reason, function, texts={"": code.strip()}))
    return steps


def _sections(text: str, notes: list[str]) -> list[Section]:
    sections = [Section()]
    known_notes = 0
    for line, node in read_lines(text, notes):
        last = sections[-1]
        count = NODE_COUNT.search(line)
        banner, failure = BANNER.search(line), FAILURE.search(line)
        is_remark = node is not None and bool(REMARK.search(node.prefix))
        is_redefined = node is not None and last.nodes.get(node.name, node)[2:] != node[2:]
        if last.nodes and (banner or failure or is_remark or is_redefined or count):
            sections.append(last := Section(place=last.place))
        if banner:
            number, function, name = banner.groups("")[1:]
            last.banner, last.place = banner[1], (number, function, name)
        elif failure and (node or not failure[1]):
            last.banner = CANNOT_SELECT
        elif failure:
            notes.append(f"LLVM could not select this, and printed no node for it: {failure[1][:80]}")
        if count:
            last.count = int(count[1])
        if len(notes) > known_notes and not is_remark and (last.nodes or last.count):
            last.note = last.note or notes[known_notes]
        known_notes = len(notes)
        if node and is_remark:
            last.remarks.append(node)
        elif node:
            last.nodes.pop(node.name, None)  # a root that has a user is printed twice
            last.nodes[node.name] = node
        elif named := IN_FUNCTION.search(line):  # this ends a failure's tree
            last.place = last.place if last.place[1] == named[1] else ("", named[1], "")
            sections.append(Section())
    return [section for section in sections if section.nodes or section.remarks]


def _blocks(sections: list[Section]) -> Iterator[tuple[tuple[str, str], list[Section]]]:
    """The sections of each block, under the names of its function and of itself."""
    blocks: list[list[Section]] = []
    for before, section in zip([None, *sections], sections):
        goes_on = before and before.place == section.place and before.banner != CANNOT_SELECT
        if not goes_on or section.banner == PHASES["build"]:
            blocks.append([])
        blocks[-1].append(section)
    taken = set()
    for count, block in enumerate(blocks):
        number, function, name = block[0].place
        name = name or number
        name = f"{name} ({count})" if (function, name) in taken else name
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
            yield dag.step("select", CANNOT_SELECT, reason, focus=dag.mention(*lines))
        elif lines:
            dag.show(lines)
            flaw = _flaw(section, dag)
            dag.root = dag.root if flaw else dag.id_of(lines[-1])  # LLVM prints the root last
            step = dag.step(BANNERS.get(section.banner, "build"), section.banner, "")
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
    for index, line in enumerate(section.remarks):
        if section.banner not in BANNERS and (kind := REMARK.search(line.prefix)):
            phase = list(REMARKS.values())[(kind.lastindex or 0) - 1] or phase  # each prefix is one group
        rewrite = next((REWRITES[prefix] for prefix in REWRITES if line.prefix.endswith(prefix)), None)
        if OLD_NODE.search(line.prefix):
            old = line
        elif old and rewrite:
            dag.replace(old, line)
            yield dag.step(phase, rewrite[0], rewrite[1].format(old=old, new=line))
        elif stop := GIVES_UP.search(line.prefix):
            yield dag.step(phase, "Stopped", f"{stop[1]} has no case for {line}.", focus=dag.mention(line))
        elif action := TYPE_ACTION.search(line.prefix):
            later = islice(section.remarks, index + 1, None)
            created = takewhile(lambda remark: "Creating" in remark.prefix, later)
            dag.mention(line, *created)
            yield dag.step(phase, action[1], f"{action[1]}: the type legalizer works on {line}.")
    if not dag.nodes and not section.nodes:
        dag.mention(*section.remarks)
        yield dag.step(phase, UNTITLED, "The nodes that the log mentions.")
