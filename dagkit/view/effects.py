"""What a box of the attribute grid does, found by compiling and running a function with and without it."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from dagkit.targets.amdgpu.attributes import attributes, control_intrinsic
from dagkit.targets.amdgpu.control_flow import pseudo_name
from dagkit.view.wave_trace import WaveHistory, lane_list

Pair = Sequence[Any]  # two compilations of one source: before a flip, and after it

DELETED = "deleted as unused"
INPUTS = [[12], [3], [6], [15]]
_ARMS, _LOOP, _TWINS, _TEMPTING = (
    Path(__file__).parents[1].joinpath("examples", f"{name}.ll").read_text("utf-8")
    for name in ("constant-arms", "one-loop", "twin-breaks", "break-before-a-branch")
)
# For each intrinsic, functions that give the passes something to do with it.
SHOWCASES = {
    **dict.fromkeys(("if", "else", "end.cf"), (_ARMS,)),
    "loop": (_LOOP,),
    "break": (_TWINS, _TEMPTING),
    "if.break": (_TWINS, _TEMPTING.replace(".break(i64", ".if.break(i1 %done, i64")),
    "else.break": (_TWINS,),
}


class Effect(NamedTuple):
    weight: int  # 0 for no change, 1 for other steps, 2 for other assembly, 3 for other wrong lanes
    text: str
    source: str


def flipped_boxes(pair: Pair) -> list[tuple[str, str, bool]]:
    """Each attribute and intrinsic on which two compilations differ, and whether the second has it."""
    old, new = (attributes(result.options)._asdict() for result in pair)
    return [(row, name, name in new[row]) for row in new for name in sorted(old[row] ^ new[row])]


def effect_on(pair: Pair, function: str, inputs: Sequence[Sequence[Any]]) -> Effect:
    runs = [WaveHistory(result, result.original.functions[function], inputs) for result in pair]
    codes = [[line.text for line in run.code] for run in runs]
    masks = [sum(bool(re.match(r"s_(x?or|and|mov)\w*_b64", line)) for line in code) for code in codes]
    wrong = [
        lane_list(run.wrong) if run.wrong else "the whole wave" if run.verdict else "no lane" for run in runs
    ]
    names = dict.fromkeys(name for _, name, _ in flipped_boxes(pair))
    fates = {name: [_fate(result, function, name) for result in pair] for name in names}
    changes = [
        f"Calls of `{name}`: {new} (before: {old})." for name, (old, new) in fates.items() if old != new
    ]
    weight = 3 if wrong[0] != wrong[1] else 2 if codes[0] != codes[1] else int(bool(changes))
    count = f"still has {masks[1]}" if masks[0] == masks[1] else f"goes from {masks[0]} to {masks[1]}"
    harm = (
        f"goes wrong in {wrong[1]} (before: {wrong[0]})"
        if any(run.verdict for run in runs)
        else "is still right"
    )
    outcome = " ".join([f"`@{function}` {harm}, and {count} mask instructions.", *changes])
    text = outcome if weight else f"Nothing changes in `@{function}`."
    return Effect(weight, text, pair[0].source.text)


def _fate(result: Any, function: str, name: str) -> str:
    """What the passes do to a function's calls of one intrinsic."""
    steps, pseudo = [step for step in result.steps if step.function == function], f"{pseudo_name(name)} "
    calls = [x.name for x in result.module.functions[function].instructions() if control_intrinsic(x) == name]
    nodes = [node.opcode for step in steps if step.phase == "build" for node in step.added]
    blocks: dict[str, str] = {}
    listings = {}  # of the machine code, after each pass
    for step in (step for step in steps if step.phase == "machine"):
        blocks |= step.texts or {}
        listings[step.rule] = "\n".join(blocks.values())
    built, selected = nodes.count(f"llvm.amdgcn.{name}"), next(iter(listings.values()))
    counts = {
        "merged in the DAG": len(calls) - built,
        DELETED: built - selected.count(pseudo),
        "merged by machine CSE": selected.count(pseudo) - listings.get("machine_cse", selected).count(pseudo),
        "moved above other work in its block": len(re.findall(rf"{pseudo}.*%bb.*\n.* = (?!COPY)", selected)),
    }
    for step in steps:
        is_sunk = step.rule == "machine_sink" and pseudo in step.reason
        if is_sunk or (step.rule == "sink_into_arm" and step.focus[0] in calls):
            move = "moved from `{}` to `{}`".format(*step.texts)
            counts[move] = counts.get(move, 0) + 1
    counts["left alone"] = len(calls) - sum(counts.values())
    return ", ".join(f"{count} {what}" for what, count in counts.items() if count > 0) or "none"


def showcase(name: str, compile_both: Callable[[str], Pair]) -> Effect:
    """The plainest effect of a change to one intrinsic. If it has none, what holds the intrinsic in place."""
    pairs = [compile_both(source) for source in SHOWCASES[name]]
    best = max(effect_on(pair, next(iter(pair[0].functions)), INPUTS) for pair in pairs)
    if best.weight:
        return best
    descs = (pattern.desc for pattern in pairs[0][0].target.patterns)
    desc = next(desc for desc in descs if desc.name == pseudo_name(name))
    fates = [_fate(result, next(iter(result.functions)), name) for pair in pairs for result in pair]
    if all(re.fullmatch(rf"\d+ {DELETED}", fate) for fate in fates):
        why = f"with `nomem`, each call of `{name}` is {DELETED} before it can become `{desc.name}`"
    elif desc.implicit_defs:
        why = f"`{desc.name}` writes exec, and that alone keeps machine passes from merging or moving it"
    else:
        old, new = ({miss.reason for result in side for miss in result.missed} for side in zip(*pairs))
        its_own = (reason for reason in old & new if f"{desc.name} " in reason or f"but {name} " in reason)
        obstacles = sorted({reason.rpartition(", but ")[2] for reason in its_own})
        why = " and ".join(obstacles) or "nothing tempts it"
        why = f"`{name}` is held back either way, since {why}"
    return Effect(0, f"No effect: {why}.", "")
