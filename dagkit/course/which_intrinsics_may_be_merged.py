"""The exercises of "Which intrinsics may be merged?", and the helpers that it imports."""

from collections.abc import Mapping
from typing import Any

from dagkit import Result, compile, example, wave
from dagkit.course import Wrong, exercise, question, require_same_behaviour
from dagkit.course.machinery.control_flow import annotate, blocks, excerpt, masks  # noqa: F401
from dagkit.patches.control_flow_intrinsics import AFTER, BREAKS
from dagkit.targets.amdgpu.attributes import SIGNATURES, Attributes
from dagkit.view import show
from dagkit.view.effects import SHOWCASES, Effect, showcase

# What a flipped box does at worst, by the weight of its effect.
AT_WORST = ("no effect", "the same code, by another pass", "other code, still right", "wrong lanes")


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
        "nomem": "A chain keeps equal calls apart in one block. But these two calls have different operands.",
        "convergent": "`convergent` can only forbid a move, so taking it off again stops none.",
    },
)


read_the_diff = question(
    lambda: "SI_KILL",
    "It turns lanes off for good. The flag was at hand, and the patch did not give it to the seven.",
    "Search that hunk for `isConvergent`, and look upwards for the `def` that it is in.",
    wrong={
        "SI_BREAK": "Its intrinsic has `IntrConvergent`, in another file. Look at the pseudo-instruction.",
        "SI_END_CF": "That one has `hasSideEffects`. Look for `isConvergent`.",
        "SI_MASK_BRANCH": "That is the first record under the `let`. Look further down, past the seven.",
        "SI_KILL_TERMINATOR": "That is the `def` after it.",
    },
)


def _flipping(attribute: str, name: str) -> Effect:
    """What changing one box of the patch's table does, on the function that shows it best."""
    flipped = {attribute: getattr(AFTER, attribute) ^ {name}}
    return showcase(name, lambda source: [compile(source), compile(source, **flipped)])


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
    for source in dict.fromkeys(each for sources in SHOWCASES.values() for each in sources):
        result = compile(source, **table._asdict())
        if result.asm != compile(source).asm:
            require_same_behaviour(result, "With your table, this function is miscompiled.", count=8)
    holds = {"nomem": "its chain keeps the CSE map", "side_effects": "its side effects keep machine CSE"}
    for attribute, hold in holds.items():
        for name in sorted(getattr(table, attribute) ^ getattr(AFTER, attribute)):
            if (effect := _flipping(attribute, name)).weight:
                missed = f"Your table gives right code, but look at `{name}`: {hold} from merging it."
                raise Wrong(f"{missed} Here is the patch's table, then that box of yours. {effect.text}")
    praise = "Your table miscompiles nothing here, and lets each of the three breaks be merged."
    if differences := [name for name in AFTER._fields if getattr(table, name) != getattr(AFTER, name)]:
        rows = " and ".join(f"`{name}`" for name in differences)
        return f"{praise} It differs from the patch's in {rows}, where these functions show no harm: read on."
    return f"{praise} It is the patch's own table."


def each_box_flipped() -> show.Shown:
    """The patch's table, with the worst that happens when one box of it is changed."""

    def box(name: str, attribute: str) -> str:
        has, flipped = ("yes", "Without it") if name in getattr(AFTER, attribute) else ("no", "With it")
        return f"{has}. {flipped}: {AT_WORST[_flipping(attribute, name).weight]}"

    names = show.progress(list(SIGNATURES), "Compiling")
    rows = [[name, *(box(name, attribute) for attribute in AFTER._fields)] for name in names]
    return show.table(["", *AFTER._fields], rows)
