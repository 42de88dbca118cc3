"""Where each line of the IR leads, and where each line of the assembly comes from."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from dagkit.compiler import Compilation, Transformation
from dagkit.ir.values import Function, Instruction, line_of
from dagkit.machine.assembly import Line
from dagkit.view.runs import CompilerRun

NodeName = tuple[str, int]  # a block, and an id in its DAG
WHY_NO_NODE = {
    "phi": "A phi is a register that the blocks before it fill. It gets a node only where a DAG reads it.",
    "alloca": "This is a slot in the frame. It gets a node only where its address is used.",
}
FOR_THE_FUNCTION = "No node made this. It serves the whole function: its frame, or its arguments."


class Destination(NamedTuple):
    """Where a line of the IR leads."""

    function: str
    block: str
    node: int | None = None  # its own, as it was built
    why: str = ""  # if it has none


class Origin(NamedTuple):
    """Where a line of the assembly comes from."""

    function: str
    block: str | None
    lines: list[int]  # all the IR lines that it stands for, its own first. Labels and directives have none
    nodes: list[NodeName]  # its own, and then those of the instructions that were merged into it
    why: str = ""  # if it stands for no one instruction of the IR


def destinations(run: CompilerRun) -> dict[int, Destination]:
    """For each line of the IR that begins a function or holds an instruction."""
    own_nodes: dict[int, list[Destination]] = defaultdict(list)
    for step in run.steps:
        for line, id in reversed(step.defines):
            own_nodes[line].append(Destination(step.function, step.block, id))
    found = dict(_homes(run.result)) if isinstance(run.result, Transformation) else {}
    for line, candidates in own_nodes.items():
        # A pass may have made several instructions of one. The last in the line's own block gives the value.
        home = found.get(line, candidates[0]).block
        found[line] = next((place for place in reversed(candidates) if place.block == home), candidates[0])
    return found


def _homes(result: Transformation) -> Iterator[tuple[int, Destination]]:
    """The block of each line as it was read, with the reason why the line may have no node."""
    for function in result.original.definitions:
        yield (
            line_of(function),
            Destination(function.name, function.blocks[0].name, why="It has no arguments."),
        )
        left = result.module.functions[function.name].instructions()
        surviving = {line_of(instruction) for instruction in left}
        for block in function.blocks:
            for instruction in block.instructions:
                line = line_of(instruction)
                why = _why_no_node(result, instruction, line in surviving)
                yield line, Destination(function.name, block.name, why=why)


def _why_no_node(result: Transformation, instruction: Instruction, survives: bool) -> str:
    if not survives:
        return "An IR pass removed it. The steps of the phase ir show which, and why."
    if not isinstance(result, Compilation):
        return "Only IR passes were run, so there is no DAG."
    return WHY_NO_NODE.get(instruction.opcode, "It asks for no code, so it has no node.")


def origins(run: CompilerRun) -> list[Origin | None]:
    """For each line of the assembly. None stands for one that belongs to no function."""
    if not isinstance(run.result, Compilation):
        return []
    tracers = {name: _Tracer(run, lowering.source) for name, lowering in run.result.functions.items()}
    return [tracers[line.function].origin(line) if line.function else None for line in run.result.asm_lines]


class _Tracer:
    """Follows the instructions of one function back to their lines."""

    def __init__(self, run: CompilerRun, function: Function) -> None:
        self.function = function
        self.lives = {block: run.lives(function.name, block) for block in run.outline[function.name]}
        self.merged: dict[NodeName, list[NodeName]] = defaultdict(list)
        for old, survivor in run.result.functions[function.name].machine.merged.items():
            if old.node and survivor.node:
                self.merged[survivor.node].append(old.node)
        self.user_lines: dict[NodeName, list[int]] = defaultdict(list)
        for block, lives in self.lives.items():
            for node in lives.nodes.values():
                if lives[node.id].died is None:
                    for operand, _ in node.operands:
                        self.user_lines[block, operand] += lives[node.id].lines[:1]

    def origin(self, line: Line) -> Origin:
        nodes = [line.node] if line.node else []
        for node in nodes:  # the list grows as we go
            nodes += [merged for merged in self.merged[node] if merged not in nodes]
        lines = [number for node in nodes for number in self._lines(node)] or [line.line]
        if lines != [0]:
            return Origin(line.function, line.block, list(dict.fromkeys(lines)), nodes)
        if line.is_instruction:
            return Origin(line.function, line.block, [line_of(self.function)], nodes, FOR_THE_FUNCTION)
        return Origin(line.function, line.block, [], [])

    def _lines(self, node: NodeName) -> list[int]:
        """A constant was built for no line, so the instruction that makes it stands for its users' lines."""
        block, id = node
        lives = self.lives[block]
        return lives.lines(id) + ([] if lives[id].lines else self.user_lines[node])
