"""Reads the output of `llc -debug-only=isel,isel-dump,dagcombine`, or any fragment of it, as steps."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from dagkit.llvm.notation import NODE, NodeLine, parse_node
from dagkit.llvm.replay import Replay
from dagkit.steps import PHASES, Step

UNTITLED = "SelectionDAG"
BANNERS = {banner: phase for phase, banner in PHASES.items() if banner} | {
    "Vector-legalized selection DAG": "legalize",
    "Vector/type-legalized selection DAG": "legalize",
    "Optimized vector-legalized selection DAG": "legalize",
}
BANNER = re.compile(rf"({'|'.join(BANNERS)}):(?: (\S+) '(.*?):(.*)')?")
MACHINE_CODE = re.compile(r"# Machine code for function (.*?): [^\n]*\n(.*?)# End machine code", re.DOTALL)

# A rewrite takes two lines. The first names the old node, and the second's prefix says what happened.
OLD_NODE = re.compile(r"(Combining:|Replacing\.\d+|\.\.\. replacing:|Starting selection on root node:)$")
REWRITES = {
    "... into:": ("combine", "DAGCombiner", "The combiner rewrote {old} as {new}."),
    "With:": ("combine", "DAGCombiner", "The combiner replaced {old} with {new}."),
    "with:": ("legalize", "SelectionDAGLegalize", "The legalizer replaced {old} with {new}."),
    "Morphed node:": ("select", "SelectionDAGISel", "A pattern matched {old} and made it {new}."),
}
ASIDE = re.compile(r"(Creat|Legaliz|Analyz|Promot|Expand|Split|Widen|Scalariz|Soften|Legally|ISEL)")


@dataclass
class Section:
    """A printed DAG, with the remarks on single nodes that led up to it."""

    remarks: list[NodeLine] = field(default_factory=list)
    banner: str = UNTITLED
    place: tuple[str, str, str] = ("", "", "")  # the block's number, its function and its name
    nodes: list[NodeLine] = field(default_factory=list)


def is_dump(text: str) -> bool:
    """Whether a text has DAG nodes, other than in the comments and strings of an IR file."""
    return bool(NODE.search(re.sub(r'"[^"\n]*"|;.*', "", text)))


def read_dump(text: str) -> list[Step]:
    """A step for each printed DAG, for each rewrite reported between two, and for the machine code."""
    steps = [step for name, sections in _blocks(text) for step in _block_steps(name, sections)]
    for function, code in MACHINE_CODE.findall(text):
        reason = "The machine code that LLVM made of the selected DAGs."
        steps.append(Step("machine", "Machine code", reason, function, texts={"": code.strip()}))
    return steps


def _sections(text: str) -> list[Section]:
    sections = [Section()]
    for line in text.split("\n"):
        banner, node = BANNER.search(line), parse_node(line)
        is_remark = node is not None and bool(
            OLD_NODE.search(node.prefix) or ASIDE.search(node.prefix) or _rewrite(node)
        )
        if sections[-1].nodes and (banner or is_remark or "SelectionDAG has" in line):
            sections.append(Section(place=sections[-1].place))
        if banner:
            number, function, name = banner.groups("")[1:]
            sections[-1].banner, sections[-1].place = banner[1], (number, function, name)
        elif node:
            (sections[-1].remarks if is_remark else sections[-1].nodes).append(node)
    return [section for section in sections if section.nodes or section.remarks]


def _blocks(text: str) -> Iterator[tuple[tuple[str, str], list[Section]]]:
    """The sections of each block, under the names of its function and of itself."""
    blocks: list[list[Section]] = []
    for section in _sections(text):
        if not blocks or section.place != blocks[-1][0].place or section.banner == PHASES["build"]:
            blocks.append([])
        blocks[-1].append(section)
    taken = set()
    for count, sections in enumerate(blocks):
        number, function, name = sections[0].place
        name = name or number
        name = f"{name} ({count})" if (function, name) in taken else name
        taken.add((function, name))
        yield (function, name), sections


def _block_steps(name: tuple[str, str], sections: list[Section]) -> Iterator[Step]:
    dag = Replay(*name, [line for section in sections for line in section.remarks + section.nodes])
    for section in sections:
        yield from _rewrite_steps(dag, section)
        if section.nodes:
            dag.show(section.nodes)
            step = dag.step(BANNERS.get(section.banner, "build"), section.banner, "")
            news = "" if step.added or step.changed or step.deleted else " Nothing has changed."
            step.reason = f"The whole DAG, as LLVM printed it.{news}"
            yield step


def _rewrite_steps(dag: Replay, section: Section) -> Iterator[Step]:
    old = None
    for line in section.remarks:
        if OLD_NODE.search(line.prefix):
            old = line
        elif old and (rewrite := _rewrite(line)):
            phase, rule, reason = rewrite
            dag.replace(old, line)
            reason = reason.format(old=f"{old.name} ({old.opcode})", new=f"{line.name} ({line.opcode})")
            yield dag.step(BANNERS.get(section.banner, phase), rule, reason)


def _rewrite(line: NodeLine) -> tuple[str, str, str] | None:
    return next((rewrite for prefix, rewrite in REWRITES.items() if line.prefix.endswith(prefix)), None)
