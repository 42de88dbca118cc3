"""PointerReplacer's walk as a def-use graph of a function's pointers, coloured by address space.

It is read from a step's listing, line by line, because half-rewritten IR is not valid and cannot be parsed.
"""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple
from zlib import crc32

import graphviz

from dagkit.ir.printer import quote
from dagkit.steps import Step, listing_at
from dagkit.view.graphs import COLORS, SPACE_FILLS, font, new_graph, safe
from dagkit.view.runs import CompilerRun

FIRST_RULE = "visit_alloca"
MAX_VALUES = 60  # a function with more pointers and users is shown as a listing
FATES = {  # what a rule makes of the value that it looks at, and in which colour to say so
    FIRST_RULE: ("the walk starts here", "muted"),
    "collect": ("✓ collected", "new"),
    "postpone": ("waits for an arm", "edited"),
    "refuse": ("✗ cannot follow", "deleted"),
    "rewrite": ("rewritten", "new"),
}
DRAWN_RULES = (*FATES, "parse", "fold_casts", "replace_pointer", "remove_dead_instructions")
CRASH = ("✗ cannot be rebuilt", "deleted")

_NAME = r'[%@](?:"[^"]*"|[-\w$.]+)'
_POINTER = r"\bptr\b(?: addrspace\((\d+)\))?"
_INSTRUCTION = re.compile(rf"  (?:({_NAME}) = )?(?:\w*tail )?(\w+) (.*)")
_TYPED_USE = re.compile(rf"{_POINTER}(?: align \d+| [a-z_]+(?:\([^)]*\))?)* ({_NAME})")
_PHI_ARM = re.compile(rf"\[ ({_NAME}), ")


class Value(NamedTuple):
    """A pointer, or an instruction that uses one."""

    id: int  # the same at every step
    name: str
    opcode: str
    text: str
    operands: list[str]  # those that are pointers
    space: int | None  # unless it is no pointer


def pointer_values(steps: Sequence[Step], index: int) -> list[Value]:
    """The values to draw at a step. There are none unless PointerReplacer walks in its function."""
    step = steps[index]
    if step.phase != "ir" or step.rule not in DRAWN_RULES:
        return []
    if not any((s.rule, s.function) == (FIRST_RULE, step.function) for s in steps):
        return []
    lines = (line for block in listing_at(steps, index).values() for line in block.split("\n"))
    values: dict[str, Value] = {}
    spaces: dict[str, int] = {}
    unnamed = Counter[str]()
    for match in filter(None, map(_INSTRUCTION.fullmatch, lines)):
        name, opcode, rest = match.groups("")
        uses = [(used, int(space or 0)) for space, used in _TYPED_USE.findall(rest)]
        if opcode == "phi" and (type := re.match(_POINTER, rest)):
            uses = [(used, int(type[1] or 0)) for used in _PHI_ARM.findall(rest)]
        spaces = dict(uses) | spaces
        if opcode == "alloca":
            spaces[name] = int(own[1]) if (own := re.search(r", addrspace\((\d+)\)$", rest)) else 0
        if uses or opcode == "alloca":
            intrinsic = re.search(r"@llvm\.([a-z]+(?:\.start|\.end)?)", rest) if opcode == "call" else None
            opcode = intrinsic[1] if intrinsic else opcode
            unnamed[opcode] += not name
            key, operands = name or f"{opcode} {unnamed[opcode]}", [used for used, _ in uses]
            values[key] = Value(crc32(key.encode()), name, opcode, match[0].strip(), operands, None)
    for name in spaces:
        opcode = "global" if name[0] == "@" else "argument"
        values.setdefault(name, Value(crc32(name.encode()), name, opcode, name, [], None))
    found = [value._replace(space=spaces.get(value.name)) for value in values.values()]
    return found if len(found) <= MAX_VALUES else []


def looked_at(values: Sequence[Value], step: Step) -> list[Value]:
    """The value that a step is about, and then the pointer that led to it."""
    names = [f"%{quote(name)}" for name in step.focus]
    named = [value for name in names for value in values if value.name == name]
    users = (value for value in values if not value.name and set(names) & set(value.operands))
    return [value for value in users if step.reason.startswith(f"the {value.opcode} ")][:1] + named


def draw_values(values: Sequence[Value], run: CompilerRun, index: int, marked: bool) -> graphviz.Digraph:
    """Each box says what the walk has made of it so far."""
    steps, step, graph = run.steps, run.steps[index], new_graph()
    crashed = bool(run.message) and index == len(steps) - 1
    walked = (
        taken for taken in steps[: index + 1] if taken.function == step.function and taken.rule in FATES
    )
    looks = ((value, taken.rule) for taken in walked for value in looked_at(values, taken)[:1])
    fates = {value.id: FATES[FIRST_RULE if value.opcode == "alloca" else rule] for value, rule in looks}
    focus = [value.id for value in looked_at(values, step)] if marked or crashed else []
    fates |= dict.fromkeys(focus[:1] if crashed else (), CRASH)
    ids = {value.name: value.id for value in values}
    for value in values:
        label = _label(value, fates.get(value.id), value.id in focus[:1])
        graph.node(str(value.id), label, id=f"box{value.id}")
        for operand in dict.fromkeys(ids[name] for name in value.operands):
            is_walked = focus[:2] == [value.id, operand]
            style = {"color": COLORS["ink" if is_walked else "line"], "penwidth": "3" if is_walked else "1.1"}
            graph.edge(str(operand), str(value.id), id=f"edge{operand}_{value.id}", **style)
    return graph


def _label(value: Value, fate: tuple[str, str] | None, is_current: bool) -> str:
    rows = [f"{safe(value.name)} " * bool(value.name) + f"<b>{safe(value.opcode)}</b>"]
    if value.space is not None:
        rows.append(font(f"ptr addrspace({value.space})" if value.space else "ptr (generic)", "ink", 10))
    if fate:
        rows.append(font(f"<b>{fate[0]}</b>", fate[1], 10))
    fill = "box" if value.space is None else SPACE_FILLS[value.space % len(SPACE_FILLS)]
    border, color = (3, "deleted" if fate == CRASH else "ink") if is_current else (1, "line")
    frame = f'border="{border}" cellborder="0" cellspacing="0" cellpadding="2" color="{COLORS[color]}"'
    cells = "".join(f"<tr><td>{row}</td></tr>" for row in rows)
    return f'<<table {frame} bgcolor="{COLORS[fill]}">{cells}</table>>'
