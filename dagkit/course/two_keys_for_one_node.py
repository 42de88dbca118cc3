"""The exercises of "Two keys for one node"."""

import random
from collections.abc import Iterator
from itertools import combinations
from typing import Any

from dagkit import compile, example
from dagkit.backend import Node
from dagkit.course import Wrong, exercise, question
from dagkit.course.machinery.hunks import Hunks
from dagkit.course.machinery.trials import Trials, function, require_function
from dagkit.view import show

hunks = Hunks("two_keys_for_one_node")

Cast = tuple[int, int]  # the address spaces that it goes from and to


def tally_casts(source: str, **settings: Any) -> show.Shown:
    """A table of how many casts there are on the way to PTX, with the patch off and on."""
    phases, rows = ("build", "combine", "legalize"), []
    for patch in ("off", "on"):
        result = compile(source, "nvptx", addrspacecast_cse=patch, **settings)
        in_the_dag = (str(result.dag(phase)).count("= addrspacecast") for phase in phases)
        rows.append([patch, *in_the_dag, result.asm.count("cvta")])
    return show.table(["patch", *(f"after {phase}" for phase in phases), "in the PTX"], rows)


def _conversions(name: str, **settings: Any) -> int:
    """How many `cvta` an example has without the patch."""
    return compile(example(name), addrspacecast_cse=False, **settings).asm.count("cvta")


count_identical = question(
    lambda: _conversions("identical-casts", opt_level=0),
    "The first cast's profile is shorter than the second cast's key, so the map finds no match.",
    "The second cast is asked for with a key of four parts. How many parts has the first cast's profile?",
    wrong={
        1: "For one `cvta`, the first cast's profile must equal the key. But only the key has the spaces."
    },
)

count_different = question(
    lambda: _conversions("casts-to-two-spaces", opt_level=0),
    "Without their spaces the two profiles are equal, so the map merges the two casts into one.",
    "Write down the profile of each cast once its operand has become `%x`. Leave out the spaces.",
    wrong={2: "Correct code needs two `cvta`. But what tells the two casts' profiles apart?"},
)


read_the_diff = question(
    lambda: "BlockAddressSDNode",
    "That class is for the address of a basic block. Every kind of node with details needs such a case.",
    "Below the six green lines come two `case` lines, and then one with `cast<...>(N)`.",
    wrong={"AddrSpaceCastSDNode": "That is the new case's class. Read on, below the green lines."},
)


def _conversions_without_the_source(name: str) -> int:
    """How many `cvta` an example has at -O0, if a cast's profile holds only its destination space."""
    result = compile(example(name), opt_level=0, addrspacecast_cse=lambda cast: (cast.detail.destination,))
    return result.asm.count("cvta")


drop_a_line = question(
    lambda: [_conversions_without_the_source(name) for name in ("identical-casts", "casts-to-two-spaces")],
    "A key has two spaces and a profile only one, so a new cast never finds its equal. "
    "The casts of `two_spaces` stay apart, since their profiles have different destinations.",
    "For `identical`, compare a key from `getAddrSpaceCast` with a profile from `AddNodeIDCustom`.",
    "For `two_spaces`, both casts are modified nodes, so the map compares a profile with a profile.",
    wrong={
        (1, 2): "That is the whole patch. Can a profile with one space equal a key with two spaces?",
        (2, 1): "That is LLVM without the patch. What is still in the profiles of the casts in `two_spaces`?",
        (1, 1): "Neither count is right. Start with `identical`: is the profile as long as the key?",
    },
)


def _passes_that_hide_it() -> set[str]:
    names = ("ir_cse", "machine_cse")
    choices = (set(off) for count in range(3) for off in combinations(names, count))
    return next(off for off in choices if _conversions("identical-casts", **dict.fromkeys(off, False)) == 2)


what_hides_it = question(
    _passes_that_hide_it,
    "Either pass is enough to remove the second cast, so both passes must be off.",
    "Take each pass alone. Does it see two equal computations, and can it merge them?",
    wrong={
        "ir_cse": "Then both casts go through the DAG, and become two equal instructions. What runs next?",
        "machine_cse": "Then `ir_cse` still runs, and the DAG is built from IR that has only one cast left.",
        "": "At `-O0` neither pass runs. At `-O2` both run, and neither needs the CSE map to merge casts.",
    },
)


def _casting(casts: list[Cast], edited: bool) -> str:
    """A function that casts one address in each of these ways. If `edited`, the combiner replaces it."""
    lines = ["%t = add i64 %x, %z", "%y = sub i64 %t, %z"] if edited else []
    for n, (source, destination) in enumerate(casts):
        before, after = f"ptr addrspace({source})", f"ptr addrspace({destination})"
        lines.append(f"%p{n} = inttoptr i64 {'%y' if edited else '%x'} to {before}")
        lines.append(f"%c{n} = addrspacecast {before} %p{n} to {after}")
        lines.append(f"store volatile {after} %c{n}, ptr %out")
    return function("void @f(i64 %x, i64 %z, ptr %out)", *lines, "ret void")


def _cases() -> Iterator[tuple[list[Cast], bool]]:
    """The cases that a short profile miscompiles come first, since a miscompile is the worse fault."""
    yield [(0, 1), (0, 3)], True
    yield [(1, 0), (3, 0)], True
    yield [(0, 3), (3, 0)], True
    yield [(0, 3), (0, 3)], False
    draw, kinds = random.Random(6), [cast for space in (1, 3, 4, 5) for cast in ((0, space), (space, 0))]
    yield from (([kind, kind], False) for kind in kinds)
    yield from ((draw.choices(kinds, k=count), edited) for count in (4, 8) for edited in (False, True))


@exercise(
    "Look at the last part of the keys in the tables above. That part is a tuple, printed with an arrow.",
    "Two casts can differ in where they come from, as well as in where they go.",
    "The key has the source first: return `(cast.detail.source, cast.detail.destination)`.",
)
def the_profile(answer: Any) -> str:
    """Write what a cast adds to its profile. It runs in the CSE map, in place of the patch."""
    theirs = require_function(answer, "that takes a cast and returns a tuple")

    def profile(cast: Node) -> Any:
        part = theirs(cast)
        if part is None:
            raise Wrong("Your function returns `None`, which adds nothing to the profile. Return a tuple.")
        try:
            hash(part)
        except TypeError:
            raise Wrong(f"A profile must be hashable, and `{part!r}` is not. Return a tuple.") from None
        return part

    trials = Trials("Your profile lets two different casts merge.", count=4)
    for casts, edited in _cases():
        source = _casting(casts, edited)
        result = compile(source, "nvptx", opt_level=0, addrspacecast_cse=profile, record_lookups=True)
        needed, got = len(set(casts)), trials.check(result).asm.count("cvta")
        if got > needed:
            message = (
                f"This function needs {needed} `cvta`, and gets {got}. The map finds a cast only if its "
                "profile equals the key. Compare their last parts: `[0 -> 3]` in a key is two numbers."
            )
            raise Wrong(message, source, show.lookups(result, "addrspacecast"))
    return f"Equal casts merge, and different casts stay apart. {trials}"
