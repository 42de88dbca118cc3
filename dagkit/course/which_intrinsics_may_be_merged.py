"""The exercises of "Which intrinsics may be merged?", and the helpers that it imports."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from dagkit import example
from dagkit.api import Result, compile, wave
from dagkit.course import Wrong, exercise, question, require_same_behaviour
from dagkit.course.control_flow import annotate, blocks, excerpt, masks, nest  # noqa: F401
from dagkit.patches.control_flow_intrinsics import AFTER, BREAKS
from dagkit.targets.amdgpu.attributes import SIGNATURES, Attributes
from dagkit.view import show

ARGUMENTS = {"break": "i64 %left", "if.break": "i1 %done, i64 %left", "else.break": "i64 %left, i64 %now"}
TWINS = """\
target triple = "amdgcn--"
define void @twins(i1 %done) {{
entry:
  br label %again
again:
  %left = phi i64 [ 0, %entry ], [ %all, %again ]
  %not.done = xor i1 %done, true
  %now = call i64 @llvm.amdgcn.if.break(i1 %not.done, i64 %left)
  %first = call i64 @llvm.amdgcn.{name}({arguments})
  %second = call i64 @llvm.amdgcn.{name}({arguments})
  %both = call i64 @llvm.amdgcn.else.break(i64 %first, i64 %second)
  %all = call i64 @llvm.amdgcn.else.break(i64 %both, i64 %now)
  %over = call i1 @llvm.amdgcn.loop(i64 %all)
  br i1 %over, label %exit, label %again
exit:
  call void @llvm.amdgcn.end.cf(i64 %all)
  ret void
}}
"""


def _ors(result: Result) -> int:
    return result.asm.count("s_or_b64")


count_ors = question(
    lambda: _ors(compile(example("many-exits"), "amdgpu", annotator="2016")),
    "Five become one. The `or`s in the Flow blocks look alike too, but each turns on a different mask.",
    "Only calls with the same operands can be merged. How many of those go, and how many stay?",
    wrong={
        9: "One of the five has to stay.",
        6: "The `or`s in the Flow blocks look alike, but compare their last operands.",
        4: "That is how many go. How many are left in the whole function?",
        1: "The others have different operands.",
    },
)

lost_lanes = question(
    lambda: set(wave(example("one-branch"), inputs=[2, 9, 5, 13], nomem=[*BREAKS, "end.cf"]).wrong_lanes),
    "The call is deleted. The lanes that skipped `shrink` stay off, and miss the last `add`.",
    "`end.cf` has no result. Without a chain, which node uses it?",
    "A node that nothing uses is dead. Which lanes was this one to turn on?",
    wrong={
        (): "It would be so if the call stayed. But what keeps a node alive?",
        (1, 3): "Those two run `shrink`, and are still on in `join`.",
    },
)


def _sinks(**switches: Any) -> bool:
    steps = compile(example("nested-loops"), annotator="2016", **switches).steps
    return any(step.rule == "machine_sink" and "SI_ELSE_BREAK" in step.reason for step in steps)


what_undoes_it = question(
    lambda: next(
        name for name in AFTER._fields if not _sinks(**{name: getattr(AFTER, name) ^ {"else.break"}})
    ),
    "A DAG is one block, so nothing in it can move a call to another. That takes a machine pass.",
    "Were there two calls with the same operands? Which pass moved the instruction, and what does it read?",
    wrong={
        "nomem": "A chain keeps twins apart in one block. But these two calls have different operands.",
        "convergent": "Every lane that enters the loop comes out, so the move is under no new condition.",
    },
)


@cache
def _patched(source: str, **switches: Any) -> Result:
    return compile(source, **switches)


def _first_fault(table: Attributes) -> tuple[str, Wrong] | None:
    """What a table does worse than the patch's, in short and in full. Wrong code is looked for first."""
    for source in (nest("if"), nest("else"), nest("loop"), example("break-before-a-branch")):
        result = compile(source, **table._asdict())
        try:
            if result.asm != _patched(source).asm:
                require_same_behaviour(result, "With your table, this function is miscompiled.", count=8)
        except Wrong as wrong:
            return "wrong code", wrong
    for name, arguments in ARGUMENTS.items():
        source = TWINS.format(name=name, arguments=arguments)
        in_dag = f"the DAG's CSE map does not merge `%first` and `%second`, two `{name}`s."
        later = f"machine passes may not touch `{name}`. If its twins got past the DAG, they would stay."
        misses: list[tuple[str, dict[str, Any], str]] = [
            ("twins stay in the DAG", {"machine_cse": False}, in_dag),
            ("machine passes leave it", {"nomem": ""}, later),
        ]
        for fault, switches, why in misses:
            if _ors(compile(source, **table._asdict() | switches)) > _ors(_patched(source, **switches)):
                return fault, Wrong(f"Your table gives right code, but {why}", excerpt(source, "again"))
    return None


def _read_table(answer: Any) -> Attributes:
    if not isinstance(answer, Mapping) or set(answer) != set(AFTER._fields):
        raise Wrong(f"The answer here is a dict with the keys {', '.join(AFTER._fields)}.")
    rows = {}
    for attribute, row in answer.items():
        row = row.replace(",", " ").split() if isinstance(row, str) else row
        if not isinstance(row, list | tuple | set | frozenset) or not all(str(x) in SIGNATURES for x in row):
            raise Wrong(f"`{attribute}` takes a list of names from {', '.join(SIGNATURES)}, not `{row!r}`.")
        rows[attribute] = frozenset(row)
    return Attributes(**rows)


@exercise(
    "Look at the seven functions at the end of lesson 8. Which of them assign to `wave.exec`?",
    "A call that changes exec must keep its chain. A call that only computes a mask needs neither a chain "
    "nor side effects.",
    "A call whose result depends on which lanes are on must be convergent.",
)
def the_table(answer: Any) -> str:
    """Say which intrinsics have each attribute. The table runs in place of the patch's."""
    table = _read_table(answer)
    if fault := _first_fault(table):
        raise fault[1]
    praise = "Your table miscompiles nothing here, and lets each of the three breaks be merged."
    if differences := [name for name in AFTER._fields if getattr(table, name) != getattr(AFTER, name)]:
        rows = " and ".join(f"`{name}`" for name in differences)
        return f"{praise} It differs from the patch's in {rows}, where these functions show no harm: read on."
    return f"{praise} It is the patch's own table."


def each_box_flipped() -> show.Shown:
    """The patch's table, with what the exercise's check finds when one box of it is changed."""

    def box(name: str, attribute: str) -> str:
        members = getattr(AFTER, attribute)
        fault = _first_fault(AFTER._replace(**{attribute: members ^ {name}}))
        has, flipped = ("yes", "Without it") if name in members else ("no", "With it")
        return f"{has}. {flipped}: {fault[0]}" if fault else has

    names = show.progress(list(SIGNATURES), "Compiling")
    rows = [[name, *(box(name, attribute) for attribute in AFTER._fields)] for name in names]
    return show.table(["", *AFTER._fields], rows)
