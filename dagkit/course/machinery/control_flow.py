"""What the two lessons on waves share: pictures of control flow, tables of masks, and programs to try."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

from dagkit import Error, optimize
from dagkit.course.lanes import IRWave, Moment, lane_set
from dagkit.ir.printer import print_block, print_instruction
from dagkit.ir.values import Block, Module
from dagkit.passes.loops import Loops
from dagkit.targets.amdgpu.attributes import control_intrinsic
from dagkit.view import show
from dagkit.view.graphs import COLORS, FONT, new_graph, render, safe
from dagkit.view.show import Shown

MAX_MOMENTS = 300

# Level K starts in the block FIRST, takes %inK and makes %outK. What is INSIDE it is level J, ending in LAST.
IF = """\
  %bitK = and i32 %inK, BIT
  %testK = icmp ne i32 %bitK, 0
  br i1 %testK, label %thenK, label %{otherwise}
thenK:
  %inJ = add i32 %inK, 16
INSIDE
  br label %endK
{else_block}endK:
  %valueK = phi i32 [ %outJ, %LAST ], {incoming}
  %outK = add i32 %valueK, %inK"""
LEVELS = {
    "if": IF.format(otherwise="endK", else_block="", incoming="[ 7, %FIRST ]"),
    "else": IF.format(otherwise="elseK", else_block="elseK:\n  br label %endK\n", incoming="[ 9, %elseK ]"),
    "loop": """\
  br label %thenK
thenK:
  %inJ = phi i32 [ %inK, %FIRST ], [ %nextK, %LAST ]
INSIDE
  %nextK = add i32 %inJ, BIT
  %bitsK = and i32 %inJ, BITS
  %doneK = icmp eq i32 %bitsK, 0
  br i1 %doneK, label %endK, label %thenK
endK:
  %outK = add i32 %outJ, %inK""",
}


def nest(*kinds: str) -> str:
    """A function of %x. `nest("if", "loop")` has a loop inside an `if`, and each tests other bits of %x."""
    body, last = f"  %out{len(kinds)} = mul i32 %in{len(kinds)}, 3", f"then{len(kinds) - 1}"
    for level, kind in reversed(list(enumerate(kinds))):
        words: dict[str, object] = {"K": level, "J": level + 1, "BITS": 3 << level, "BIT": 1 << level}
        words |= {"FIRST": f"then{level - 1}" if level else "entry", "LAST": last, "INSIDE": body}
        body = "".join(str(words.get(part, part)) for part in re.split("([A-Z]+)", LEVELS[kind]))
        last = f"end{level}"
    text = f'target triple = "amdgcn--"\ndefine i32 @f(i32 %x) {{\nentry:\n{body}\n  ret i32 %out0\n}}\n'
    return text.replace("%in0", "%x")


def annotate(source: str, **switches: Any) -> str:
    """The IR after the structurizer and the annotator."""
    return optimize(source, "structurizecfg,si-annotate-control-flow", "amdgpu", **switches).ir


def read(source: str) -> Module:
    return optimize(source, [], "amdgpu").module


def blocks(source: str) -> Shown:
    """The control-flow graph of the first function. Calls of the seven intrinsics are marked."""
    function, graph = read(source).definitions[0], new_graph()
    loops, numbers = Loops(function), {block: str(number) for number, block in enumerate(function.blocks)}
    graph.attr(bgcolor="white", pad="0.15")
    graph.attr("edge", fontname=FONT, fontsize="10", fontcolor=COLORS["muted"], color=COLORS["value"])
    for block in function.blocks:
        graph.node(numbers[block], _box(block))
        labels = (" true ", " false ") if len(block.successors) == 2 else [""] * len(block.successors)
        for successor, label in zip(block.successors, labels):
            style = "dashed" if loops.is_back_edge(block, successor) else "solid"
            graph.edge(numbers[block], numbers[successor], label, style=style)
    return Shown("\n".join(map(print_block, function.blocks)), png=render(graph, "png"))


def _box(block: Block) -> str:
    def row(text: str, fill: str) -> str:
        return f'<tr><td align="left" bgcolor="{COLORS[fill]}">{safe(text, 100)}</td></tr>'

    rows = [row(f"{block.name}:", "blue")]
    for instruction in block.instructions:
        rows.append(
            row(print_instruction(instruction), "edited-fill" if control_intrinsic(instruction) else "box")
        )
    style = f'color="{COLORS["line"]}" cellborder="0" cellspacing="0" cellpadding="2"'
    return f"<<table {style}>{''.join(rows)}</table>>"


def excerpt(text: str, *names: str) -> show.Shown:
    """The blocks of these names, out of IR or GCN assembly."""
    is_ir, parts = "define " in text, re.split(r"\n(?=(?:; %bb\.\d+|[\w.]+):)", text)
    by_name = {name: part for part in parts for name in re.findall(r"[\w.]+", part.split("\n")[0])[-1:]}
    if missing := [name for name in names if name not in by_name]:
        raise Error(f"there is no block named {missing[0]}")
    return (show.ir if is_ir else show.asm)("\n".join(by_name[name] for name in names))


def masks(annotated: str, inputs: Sequence[Any], only_round: int | None = None) -> show.Shown:
    """Run annotated IR on a wave, with an argument or a tuple of them for each lane, and list its calls.

    `only_round` picks one iteration, counted from 1. Each ends at a call of `loop`.
    """
    run = IRWave(read(annotated), [row if isinstance(row, tuple) else (row,) for row in inputs])
    moments, round = [], 1
    for moment in islice(run.moments(), MAX_MOMENTS):
        if only_round in (None, round):
            moments.append(moment)
        round += moment.name == "loop"
    return table(moments)


def table(moments: Iterable[Moment]) -> show.Shown:
    rows = []
    for block, name, arguments, gives, exec in moments:
        call = f"{name}({', '.join(map(lane_set, arguments))})" if name else ""
        rows.append([block, call, "" if gives is None else lane_set(gives), lane_set(exec)])
    return show.table(["block", "call", "gives the mask", "exec is then"], rows)
