"""The exercises of "Which intrinsics may move?", and the helpers that it imports."""

from typing import Any

from dagkit import compile, example, wave
from dagkit.course import question
from dagkit.course.machinery.control_flow import annotate, blocks, excerpt, masks  # noqa: F401
from dagkit.patches.control_flow_intrinsics import AFTER
from dagkit.targets.amdgpu.attributes import SIGNATURES
from dagkit.view import show
from dagkit.view.effects import Effect, showcase

# What a flipped box does at worst, by the weight of its effect.
AT_WORST = ("no effect", "the same code, by another pass", "other code, still right", "wrong lanes")


def _sinks(**switches: Any) -> bool:
    steps = compile(example("nested-loops"), annotator="2016", **switches).steps
    return any(step.rule == "machine_sink" and "SI_ELSE_BREAK" in step.reason for step in steps)


def _attribute_that_stops_sinking() -> str:
    return next(name for name in AFTER._fields if not _sinks(**{name: getattr(AFTER, name) ^ {"else.break"}}))


what_undoes_it = question(
    _attribute_that_stops_sinking,
    "A DAG holds one block, so only a machine pass can move the instruction to another block. "
    "Machine passes leave an instruction with side effects where it is.",
    "A DAG holds one block. So what kind of pass moved the instruction, and which attribute does it read?",
    wrong={
        "nomem": "`nomem` decides whether a node has a chain. The move happens after the DAG is gone.",
        "convergent": "`convergent` can only forbid a move, so removing it cannot stop one.",
    },
)

lanes_that_overrun = question(
    lambda: set(wave(example("break-before-a-branch"), inputs=[3, 2, 4, 5], convergent=[]).wrong_lanes),
    "The lanes with an even x are off in `bonus`, so `break` does not record that they leave. "
    "They go round the loop again, and count too far.",
    "`break` records the lanes that are on. Which lanes are on in `bonus`?",
    "A lane that is not recorded as having left stays in the loop.",
    wrong={
        (): "The call would give the same mask if the same lanes were on in `bonus`. Are they?",
        (0, 3): "Those lanes have an odd x, so they are on in `bonus`, and `break` records them.",
        (2, 4): "Those are their values of x. Give the lanes' numbers, from 0 to 3.",
    },
)

read_the_diff = question(
    lambda: "SI_KILL",
    "`SI_KILL` turns lanes off for good. So the field existed, and the patch did not set it for the seven.",
    "Search that file's diff for `isConvergent`, and look upwards for the `def` that it is in.",
    wrong={
        "SI_BREAK": "Its intrinsic has `IntrConvergent`, in another file. Look at the pseudo-instruction.",
        "SI_END_CF": "That record has `hasSideEffects`. Look for `isConvergent`.",
        "SI_MASK_BRANCH": "That record comes before the seven. Look after them.",
        "SI_KILL_TERMINATOR": "Nearly: `isConvergent` is in the record before that one.",
    },
)


def flipping(attribute: str, name: str) -> Effect:
    """What changing one box of the patch's table does, on the function that shows it best."""
    flipped = {attribute: getattr(AFTER, attribute) ^ {name}}
    return showcase(name, lambda source: [compile(source), compile(source, **flipped)])


def each_box_flipped() -> show.Shown:
    """The patch's table, with the worst that happens when one box of it is changed."""

    def box(name: str, attribute: str) -> str:
        has, flipped = ("yes", "Without it") if name in getattr(AFTER, attribute) else ("no", "With it")
        return f"{has}. {flipped}: {AT_WORST[flipping(attribute, name).weight]}"

    names = show.progress(list(SIGNATURES), "Compiling")
    rows = [[name, *(box(name, attribute) for attribute in AFTER._fields)] for name in names]
    return show.table(["", *AFTER._fields], rows)
