"""The exercises of "Sixty-four lanes, one program counter", and the helpers that it imports."""

import random
import re
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any

from dagkit import Error, compile, example, wave
from dagkit.course import Wrong, exercise, question
from dagkit.course.lanes import INTRINSICS, IRWave, Mask, Moment, Wave, lane_set
from dagkit.course.machinery.control_flow import annotate, blocks, excerpt, masks, nest, read, table  # noqa: F401
from dagkit.course.machinery.trials import require_function

LEFT_OVERS = " (The check puts every lane that is off into `condition`.)"


def _moments(name: str, inputs: Sequence[int]) -> list[Moment]:
    return list(IRWave(read(annotate(example(name))), [(x,) for x in inputs]).moments())


lanes_in_shrink = question(
    lambda: next(now.exec for now in _moments("one-branch", [2, 9, 5, 13]) if now.block == "shrink"),
    "Lanes 0 and 2 are off meanwhile. They keep their `%x`, which is the value that the phi gives them.",
    "A lane belongs in `shrink` if its own `%big` is true. `sgt` is `>`.",
    wrong={
        (1, 2, 3): "Lane 2 has x = 5, and 5 > 5 is false.",
        (0, 2): "Those lanes skip `shrink`. Exec holds the lanes that are on.",
        (2, 4): "Lanes are numbered from 0.",
        (9, 13): "Those are their values of `%x`. Give the lanes' numbers, from 0 to 3.",
        (0, 1, 2, 3): "The wave does go through `shrink`, but only some of its lanes may run it.",
    },
)

second_round = question(
    lambda: next(now.exec for now in _moments("one-loop", [12, 3, 6, 15]) if now.name == "loop"),
    "Lanes 0 and 3 are done after one iteration, with 24 and 30. Lane 2 needs two, and lane 1 three.",
    "Double each number once. Which lanes have not reached 20?",
    wrong={
        (1,): "That is the third iteration. Lane 2 has only reached 12 after the first.",
        (0, 3): "Those lanes are done after the first iteration. Exec holds the lanes that are still on.",
        (0, 1, 2, 3): "That is the first iteration. Which lanes reach 20 in it?",
    },
)


def _checked(name: str, answer: Any) -> Callable[..., Mask | None]:
    """A learner's intrinsic, with a plain complaint if it makes something other than a mask."""
    function = require_function(answer, f"for {name}")

    def as_mask(value: Any, what: str) -> Mask:
        if not isinstance(value, set | frozenset) or not all(isinstance(lane, int) for lane in value):
            raise Wrong(f"Your `{name}` {what} `{value!r}`, which is not a set of lanes.")
        return Mask(value)

    def call(wave: Wave, *arguments: Mask) -> Mask | None:
        gives = function(wave, *arguments)
        wave.exec = as_mask(wave.exec, "sets exec to")
        return None if name in ("end.cf", "loop") else as_mask(gives, "returns")

    return call


def _in_words(shape: str) -> str:
    """A shape such as `if around loop`, as a learner would say it."""
    words = {"if": "an `if`", "else": "an `if` with an `else`", "loop": "a loop"}
    return ", inside ".join(words[level] for level in reversed(shape.split(" around ")))


def _fault(moment: Moment, wanted: Moment, before: Mask) -> str:
    """How a call differs from the right one, if it does. `before` is exec before the call."""
    if moment.exec != wanted.exec:
        advice = f"Your `{moment.name}` changed it from `{lane_set(before)}` to `{lane_set(moment.exec)}`."
        if moment.exec == before:
            advice = f"Your `{moment.name}` left exec as it was. To change it, assign to `wave.exec`."
        return f"After the last call in the table, exec should be `{lane_set(wanted.exec)}`. {advice}"
    if moment.gives != wanted.gives:
        whom = "that have left the loop" if moment.name == "if.break" else "that it turns off"
        return f"The last call in the table should return `{lane_set(wanted.gives or ())}`: the lanes {whom}."
    return ""


def _run_waves(functions: Mapping[str, Any], shapes: Sequence[str]) -> str:
    """Put the functions in place of the real intrinsics. Exec and each mask must be right at every call."""
    theirs = {**INTRINSICS, **{name: _checked(name, function) for name, function in functions.items()}}
    draw, sizes = random.Random(8), (2, 3, 3, 4, 4, 4, 6, 8, 64)
    for shape in shapes:
        module = read(annotate(nest(*shape.split(" around "))))
        for size in sizes:
            inputs, seen, before = [(draw.randrange(16),) for _ in range(size)], [], Mask(range(size))
            right, got = (
                IRWave(module, inputs, meanings, left_overs=True) for meanings in (INTRINSICS, theirs)
            )
            for wanted, moment in zip(right.moments(), got.moments()):
                seen.append(moment)
                if fault := _fault(moment, wanted, before):
                    story = f"A wave of {size} lanes runs {_in_words(shape)}."
                    aside = "" if shape == "if" or "else" in functions else LEFT_OVERS
                    raise Wrong(f"{story} {fault}{aside}", table(seen))
                before = moment.exec
    return f"Exec and your masks were right all through {len(shapes) * len(sizes)} waves of up to 64 lanes."


def _named(answer: Any, *names: str) -> dict[str, Any]:
    if not isinstance(answer, list | tuple) or len(answer) != len(names):
        raise Wrong(f"The answer here is a list of functions, for {' and '.join(names)}.")
    return dict(zip(names, answer))


@exercise(
    "Before you change `wave.exec`, find the lanes that will wait: they are on, but not in `condition`.",
    "In an `if` inside an `if`, some lanes are off already. They must stay off, whatever `condition` says.",
    "`if` needs `wave.exec - condition` and `wave.exec & condition`. `end.cf` needs one `|`.",
)
def if_and_end_cf(answer: Any) -> str:
    """Write what `if` and `end.cf` do."""
    return _run_waves(_named(answer, "if", "end.cf"), ["if", "if around if", "if around if around if"])


@exercise(
    "Two groups change places: the lanes that are on, and the lanes in `waiting`.",
    "The `end.cf` at the join gets the mask that you return. Which lanes must it turn on?",
)
def the_else(answer: Any) -> str:
    """Write what `else` does."""
    return _run_waves({"else": answer}, ["else", "if around else", "else around else"])


@exercise(
    "`if.break` only adds lanes to `left`. It leaves `wave.exec` alone.",
    "If the loop is inside an `if`, a lane that never came in must not be counted as having left.",
    "`if.break` returns `left | (condition & wave.exec)`, and `loop` takes `left` out of `wave.exec`.",
)
def if_break_and_loop(answer: Any) -> str:
    """Write what `if.break` and `loop` do."""
    shapes = ["loop", "if around loop", "loop around else", "loop around loop"]
    return _run_waves(_named(answer, "if.break", "loop"), shapes)


def unfinished() -> str:
    """An annotated function that has lost its calls of `end.cf`."""
    return re.sub(r"  call void @llvm.amdgcn.end.cf.*\n", "", annotate(example("branch-in-a-loop")))


@exercise(
    "Find each call that turns lanes off. Which mask holds them, and in which block must they run again?",
    "The lanes that `if` turns off are turned on by `else`, so they need no `end.cf`. Two calls are enough.",
    "`%phi.broken` holds the lanes that left in earlier iterations, but not those that left in the last.",
)
def the_restores(answer: Any) -> str:
    """Say which mask `end.cf` restores in which block. The function is then compiled and run."""
    if not isinstance(answer, Mapping):
        raise Wrong('The answer here is a dict, such as `{"halve": "%2"}`.')
    source = unfinished()
    known = re.findall(r"%(\S+) = (?:phi i64|call i64|extractvalue .*, 1$)", source, re.MULTILINE)
    for block, mask in answer.items():
        block, mask = (str(name).removeprefix("%") for name in (block, mask))
        top = re.search(rf"^{re.escape(block)}:\n(.* = phi .*\n)*", source, re.MULTILINE)
        if top is None:
            raise Wrong(f"There is no block named `{block}`.")
        if mask not in known:
            names = ", ".join(f"`%{name}`" for name in known)
            raise Wrong(f"`%{mask}` is not a mask. A mask is an `i64`, and here those are {names}.")
        source = f"{source[: top.end()]}  call void @llvm.amdgcn.end.cf(i64 %{mask})\n{source[top.end() :]}"
    try:
        result = compile(source)
    except Error as error:
        if "dominate" not in error.cause:
            raise
        message = "The wave can reach the top of one of your blocks before the mask for it has been computed."
        raise Wrong(message, str(error)) from None
    for inputs in ([2, 4], [4, 5], [8, 5, 4, 3], [1 + lane % 24 for lane in range(64)]):
        if not result.check(inputs=[(x,) for x in inputs]):
            raise Wrong("With those calls, this wave goes wrong:", wave(source, inputs=inputs))
    moments = list(IRWave(read(source), [(x,) for x in inputs]).moments())
    useful = {now.block for old, now in pairwise(moments) if now.name == "end.cf" and now.exec != old.exec}
    if idle := [now.block for now in moments if now.name == "end.cf" and now.block not in useful]:
        raise Wrong(f"The sums are right, but your call in `{idle[0]}` never turns a lane on.")
    return "dagkit compiled your annotation, and all 64 lanes of a wave got their sums right."
