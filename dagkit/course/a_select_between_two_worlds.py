"""The exercises of "A select between two worlds"."""

import random
from collections.abc import Iterator, Sequence
from itertools import combinations_with_replacement, product
from typing import Any

from dagkit import Error, Optimized, example, optimize
from dagkit.course import Wrong, exercise, question
from dagkit.course.machinery.trials import Trials, function, require_function

EXAMPLES = {
    name: example(f"select-{name}").partition("\n")[2]  # the first line gives the answer away
    for name in ("two-casts", "foreign-arm", "cast-or-loaded", "loaded-private")
}

PRIVATE, FLAT = "ptr addrspace(5)", "ptr"
# For each type of pointer, the ways to come by one. {0} is its name, and {1} an offset.
_INTO_COPY = f"getelementptr inbounds i8, {PRIVATE} %m, i32 {{1}}"
ARMS = {
    PRIVATE: [
        f"{{0}} = {_INTO_COPY}",
        f"{{0}} = getelementptr inbounds i8, {PRIVATE} %other, i32 {{1}}",
        f"{{0}} = load {PRIVATE}, {PRIVATE} %m",
    ],
    FLAT: [
        f"{{0}}.in = {_INTO_COPY}\n  {{0}} = addrspacecast {PRIVATE} {{0}}.in to ptr",
        f"{{0}} = addrspacecast {PRIVATE} %other to ptr",
        f"{{0}} = load ptr, {PRIVATE} %m",
    ],
}
HEAD = f"i32 @f(ptr addrspace(4) align 8 byref([32 x i8]) %arg, {PRIVATE} %other, i1 %c, i32 %way)"
COPY = (
    "%m = alloca [32 x i8], align 8, addrspace(5)",
    f"call void @llvm.memcpy.p5.p4.i64({PRIVATE} %m, ptr addrspace(4) %arg, i64 32, i1 false)",
)


def arms_of(*names: str) -> str:
    """Of each example, the lines between the copy and the last load."""
    middles = (EXAMPLES[name].partition("i1 false)\n")[2].partition("  %v =")[0] for name in names)
    return "\n".join(f"; {name}\n{middle}" for name, middle in zip(names, middles))


def outcome(result: Optimized) -> str:
    """Whether the copy is gone."""
    return "left alone" if "= alloca" in result.ir else "rewritten"


def _outcome(source: str, check: Any) -> str:
    try:
        return outcome(optimize(source, "instcombine", "amdgpu", select_check=check))
    except Error as error:
        return error.cause


def _choosing(type: str, arms: Sequence[str], by_phi: bool) -> str:
    """A function that chooses among these pointers, by a select or a phi, and reads from its choice."""
    names = [f"%p{n}" for n in range(len(arms))]
    merge = f"%s = select i1 %c, {type} %p0, {type} %p1"
    if by_phi:
        ways = " ".join(f"i32 {n}, label %way{n}" for n in range(1, len(arms)))
        blocks = "".join(f"way{n}:\n  br label %join\n" for n in range(len(arms)))
        incoming = ", ".join(f"[{name}, %way{n}]" for n, name in enumerate(names))
        merge = f"switch i32 %way, label %way0 [{ways}]\n{blocks}join:\n  %s = phi {type} {incoming}"
    lines = (arm.format(name, 8 + 4 * n) for n, (arm, name) in enumerate(zip(arms, names)))
    return function(HEAD, *COPY, *lines, merge, f"%v = load i32, {type} %s", "ret i32 %v")


def _cases() -> Iterator[str]:
    """A select of every two kinds of arm, and then a long phi, and one of every three in some order."""
    for type, arms in ARMS.items():
        yield from (_choosing(type, pair, by_phi=False) for pair in product(arms, repeat=2))
    draw = random.Random(7)
    for type, arms in ARMS.items():
        yield _choosing(type, [*[arms[0]] * 4, arms[1]], by_phi=True)
        for three in combinations_with_replacement(arms, 3):
            yield _choosing(type, draw.sample(three, 3), by_phi=True)


may_be_rewritten = question(
    lambda: {name for name, source in EXAMPLES.items() if _outcome(source, "sound") == "rewritten"},
    "In those two, both arms are flat before and after. In the others, one arm goes to 4 and one stays in 5.",
    "Work out the type of each arm after the rewrite. A select needs the two to be the same.",
    "A cast to flat is still flat. A loaded pointer keeps its type, wherever it was loaded from.",
    wrong={
        "two-casts": "That one can be. But does a loaded pointer change its type, if the load moves?",
        "cast-or-loaded": "That one can be. So can the one that you watched in the explorer.",
        "two-casts foreign-arm": "In `foreign-arm`, `%a` moves to space 4. Does `%other`?",
        "two-casts foreign-arm cast-or-loaded": "In `foreign-arm`, `%a` moves to space 4. Does `%other`?",
        "two-casts cast-or-loaded loaded-private": "In `loaded-private`, `%a` moves to space 4. Does `%b`?",
    },
)

read_the_diff = question(
    lambda: {3, 50, 70},
    "AMDGPU has no spaces 50 and 70. The pass would refuse a cast to either, but they are folded away first.",
    "Read each `addrspacecast` of `addrspacecast_multi_asc`. One arm has two, and the other three.",
    wrong={(3,): "That is one arm's. The other has more casts.", (50, 70): "That is one arm's. Read both."},
)

still_crashes = question(
    lambda: next(name for name, source in EXAMPLES.items() if "null arm" in _outcome(source, "pr98456_rev1")),
    "It has no cast on either side, so the patch sees no conflict. But one arm is loaded.",
    "The crash needs an arm that was loaded. The patch refuses only if just one arm has a cast.",
    wrong={
        "cast-or-loaded": "That one has a cast on just one side, so the patch leaves it alone.",
        "two-casts": "Neither of its arms is loaded, so both have a replacement.",
        "foreign-arm": "Its second arm is never collected, so the pass gives up before it rewrites anything.",
    },
)


@exercise(
    "Work out the address space that each arm will have after the rewrite.",
    "That is `copy.space` if the arm moves, and `arm.space` if it does not. You can ignore the casts.",
    "Put those spaces in a set, and accept if it has just one member.",
)
def the_check(answer: Any) -> str:
    """Write the select check. It runs inside PointerReplacer."""
    check, trials = require_function(answer, "of `select`, `arms` and `copy`"), Trials(count=2)
    for source in _cases():
        try:
            result = optimize(source, "instcombine", "amdgpu", select_check=check)
        except Error as error:
            message = "Your check accepts this, and the pass builds invalid IR."
            raise Wrong(message, source, str(error)) from None
        if outcome(result) != _outcome(source, "sound"):
            how = "returns `None` here, and so " if check.returned[-1] is None else ""
            raise Wrong(f"Your check {how}keeps a copy that can go.", source, result.missed[-1].reason)
        trials.check(result)
    return f"Your check removes every copy that can go, and builds no invalid IR. {trials}"
