"""Divides the lines of a dump into sections: each printed DAG, with the remarks that led up to it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from dagkit.llvm.notation import NodeLine
from dagkit.llvm.pasted import Lines, read_lines
from dagkit.steps import PHASES

UNTITLED = "SelectionDAG"
CANNOT_SELECT = "Cannot select"
BANNERS = {banner: phase for phase, banner in PHASES.items() if banner} | {
    "Vector-legalized selection DAG": "legalize",
    "Vector/type-legalized selection DAG": "legalize",
    "Optimized vector-legalized selection DAG": "legalize",
}
BANNER = re.compile(rf"({'|'.join(BANNERS)}):(?: (\S+) '(.*:.*)')?")
FUNCTION_HEADING = re.compile(r"=== (.+)")
NODE_COUNT = re.compile(r"SelectionDAG has (\d{1,18}) nodes")
FAILURE = re.compile(r"Cannot (?:yet )?select: ?(.*)")
IN_FUNCTION = re.compile(r"""In function: (.+?)(?=["'`]|  | PLEASE submit| Stack dump|$)""")
MACHINE_CODE = re.compile(r"# Machine code for function (.*): ")

# A remark is a node behind a prefix. Some prefixes tell the phase, and some only mark the line as a remark.
REMARKS = {
    r"Legalizing node:|Analyzing operand:|(?:Promote|Expand|Split|Widen|Scalarize|Soft).*:": "legalize-types",
    r"Legalizing.*:|\.\.\. replacing:": "legalize",
    r"Combining:|Replacing\.\d+|\.\.\. into:|With:|Promoting": "combine",
    r"ISEL:.*:|Selecting:|Morphed node:": "select",
    r"Creat\w+ [\w ]+:|Legally.*:|Replacing:|with:|and:|SU\(\d+\):": "",
}
REMARK = re.compile(f"(?:{'|'.join(f'({prefix})' for prefix in REMARKS)})$")


class Place(NamedTuple):
    number: str = ""  # such as %bb.0
    function: str = ""
    block: str = ""


class MachineCode(NamedTuple):
    function: str
    lines: list[str]


@dataclass
class Section:
    """A printed DAG, with the remarks on single nodes that led up to it."""

    place: Place = field(default_factory=Place)
    banner: str = UNTITLED
    remarks: list[NodeLine] = field(default_factory=list)
    nodes: dict[str, NodeLine] = field(default_factory=dict)
    count: int | None = None  # how many nodes LLVM says that the DAG has
    note: str = ""  # the first about one of the DAG's lines

    @property
    def is_loose(self) -> bool:
        """Whether nothing says that its nodes are a DAG."""
        return self.banner == UNTITLED and self.count is None


@lru_cache(maxsize=1024)
def phase_of_remark(prefix: str) -> str | None:
    """None if the prefix is not a remark's, and "" if it does not tell the phase."""
    kind = REMARK.search(prefix)
    return list(REMARKS.values())[(kind.lastindex or 0) - 1] if kind else None  # each prefix is one group


def read_sections(lines: Lines, notes: list[str], listings: list[MachineCode]) -> Iterator[Section]:
    """The sections in order. What is not one goes to `notes` and `listings`."""
    sections = _cut(_without_listings(read_lines(lines, notes), listings), notes)
    return _absorb_strays(section for section in sections if section.nodes or section.remarks)


def _without_listings(
    lines: Iterator[tuple[str, NodeLine | None]], listings: list[MachineCode]
) -> Iterator[tuple[str, NodeLine | None]]:
    listing, margin = None, 0
    for line, node in lines:
        if node:
            listing = None
        elif start := MACHINE_CODE.search(line):
            listing = MachineCode(start[1], [])
            margin = len(line[: start.start()].rstrip())  # a log may have a prefix on every line
        elif listing and "# End machine code" in line:
            listings.append(listing)
            listing = None
        elif listing:
            listing.lines.append(line[margin:])
        yield line, node


def _cut(lines: Iterator[tuple[str, NodeLine | None]], notes: list[str]) -> Iterator[Section]:
    section, function, known_notes = Section(), "", len(notes)
    is_double_spaced = False
    for line, node in lines:
        if not line:  # LLVM ends a DAG with an empty line
            if section.count is not None and not section.nodes:
                is_double_spaced = True
            elif section.count is not None and not is_double_spaced:
                yield section
                section = Section(section.place)
            continue

        banner = BANNER.search(line) if "selection DAG" in line else None
        count, failure = NODE_COUNT.search(line), FAILURE.search(line)
        is_remark = node is not None and phase_of_remark(node.prefix) is not None
        is_redefined = node is not None and not node.says_the_same(section.nodes.get(node.name, node))
        if section.nodes and (banner or count or failure or is_remark or is_redefined):
            yield section
            section = Section(section.place)

        if len(notes) > known_notes and not is_remark and (node or section.nodes or section.count):
            section.note = section.note or notes[known_notes]
        if banner:
            section.banner, section.place = banner[1], _place(banner[2] or "", banner[3] or "", function)
        elif failure and (node or not failure[1]):
            section.banner = CANNOT_SELECT
        elif failure:
            notes.append(f"LLVM could not select this, and printed no node for it: {failure[1][:80]}")
        known_notes = len(notes)
        if count:
            section.count, is_double_spaced = int(count[1]), False

        if node and is_remark:
            section.remarks.append(node)
        elif node:
            section.nodes.pop(node.name, None)  # a root that has a user is printed twice
            section.nodes[node.name] = node
        elif heading := FUNCTION_HEADING.match(line):
            function = heading[1]
        elif named := IN_FUNCTION.search(line):  # this ends a failure's tree
            if section.place.function != named[1]:
                section.place = Place(function=named[1])
            yield section
            section = Section()
    yield section


def _place(number: str, names: str, function: str) -> Place:
    """`names` is "function:block". Either may have a colon of its own, so the last heading decides."""
    if function and names.startswith(f"{function}:"):
        return Place(number, function, names[len(function) + 1 :])
    function, _, block = names.rpartition(":")
    return Place(number, function, block)


def _absorb_strays(sections: Iterator[Section]) -> Iterator[Section]:
    """Between two whole DAGs, LLVM and its targets print nodes in too many ways to list. None is a DAG."""
    held: list[Section] = []
    follows_a_dag = False
    for section in sections:
        if follows_a_dag and section.is_loose:
            held.append(section)
            continue
        if section.count is not None or section.banner == CANNOT_SELECT:
            strays = [line for loose in held for line in (*loose.remarks, *loose.nodes.values())]
            section.remarks[:0] = strays
        else:
            yield from held
        yield section
        held, follows_a_dag = [], section.count is not None
    yield from held
