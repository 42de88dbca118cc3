"""The exercises of "Which intrinsics may be merged?", and the helpers that it imports."""

from collections.abc import Mapping
from typing import Any

from dagkit import Result, compile, example, wave
from dagkit.course import Wrong, exercise, question, require_same_behaviour
from dagkit.course.machinery.control_flow import annotate, blocks, excerpt, masks  # noqa: F401
from dagkit.course.machinery.hunks import Hunks
from dagkit.course.which_intrinsics_may_move import (  # noqa: F401 (saved notebooks import these from here)
    each_box_flipped,
    flipping,
    read_the_diff,
    what_undoes_it,
)
from dagkit.patches.control_flow_intrinsics import AFTER, BREAKS
from dagkit.targets.amdgpu.attributes import SIGNATURES, Attributes
from dagkit.view.effects import SHOWCASES

hunks = Hunks("which_intrinsics_may_be_merged")


def _ors(result: Result) -> int:
    return result.asm.count("s_or_b64")


count_ors = question(
    lambda: _ors(compile(example("many-exits"), "amdgpu", annotator="2016")),
    "The five in `retry` become one. Those in the Flow blocks stay, because each turns on a different mask.",
    "Only instructions with the same operands can be merged. How many of those go, and how many stay?",
    wrong={
        9: "One of the five instructions in `retry` has to stay.",
        6: "The instructions in the Flow blocks look alike, but compare their last operands.",
        4: "That is how many go. How many are left in the whole function?",
        1: "Only the five in `retry` are equal. The other nine have different operands, and stay.",
    },
)

lost_lanes = question(
    lambda: set(wave(example("one-branch"), inputs=[2, 9, 5, 13], nomem=[*BREAKS, "end.cf"]).wrong_lanes),
    "The call is deleted. The lanes that skipped `shrink` stay off, and miss the last `add`.",
    "`end.cf` has no result. Without a chain, which node uses it?",
    "A node that nothing uses is dead. Which lanes should this `end.cf` have turned on?",
    wrong={
        (): "No lane would go wrong if the call stayed. But what keeps a node alive?",
        (1, 3): "Those two lanes run `shrink`, and are still on in `join`.",
    },
)


without_hunk_6 = question(
    lambda: ["chain", "condition", "destination"],
    "The old code drops operand 0, which it takes for the chain. Here that is the ID, so the new node no "
    "longer says which intrinsic it is.",
    "Follow the code before hunk 6, one line at a time. What does it put into `Ops` first?",
    "`drop_front()` skips operand 0. By the table of hunk 5, what is operand 0 of a node without a chain?",
    wrong={
        "chain id condition destination": "That is the result for a call with a chain. Which operand does "
        "the old code skip when there is no chain?",
        "id condition destination": "That is what the code after the patch gives. Follow the code before it.",
        "condition destination": "The old code always starts with the branch's chain.",
    },
)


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
    "Give `nomem` to the three break intrinsics, and `side_effects` to the other four. Leave `convergent`.",
)
def the_table(answer: Any) -> str:
    """Say which intrinsics have each attribute. The table runs in place of the patch's."""
    table = _read_table(answer)
    for source in dict.fromkeys(source for sources in SHOWCASES.values() for source in sources):
        result = compile(source, **table._asdict())
        if result.asm != compile(source).asm:
            require_same_behaviour(result, "With your table, this function is miscompiled.", count=8)
    holds = {"nomem": "its chain keeps the CSE map", "side_effects": "its side effects keep machine CSE"}
    for attribute, hold in holds.items():
        for name in sorted(getattr(table, attribute) ^ getattr(AFTER, attribute)):
            if (effect := flipping(attribute, name)).weight:
                missed = f"Your table gives right code, but look at `{name}`: {hold} from merging it."
                change = f"Compare the patch's table with that one box changed. {effect.text}"
                raise Wrong(f"{missed} {change}")
    praise = "Your table miscompiles nothing here, and lets all three break intrinsics be merged."
    if differences := [name for name in AFTER._fields if getattr(table, name) != getattr(AFTER, name)]:
        rows = " and ".join(f"`{name}`" for name in differences)
        return f"{praise} It differs from the patch's in {rows}, which does no harm in the functions tried."
    return f"{praise} It is the patch's own table."
