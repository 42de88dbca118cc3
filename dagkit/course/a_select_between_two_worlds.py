"""The exercises of "A select between two worlds"."""

import random
from collections.abc import Iterator, Sequence
from itertools import combinations_with_replacement, product
from typing import Any

from dagkit import Error, Optimized, example, matrix, optimize
from dagkit.course import Wrong, exercise, question
from dagkit.course.machinery.hunks import Hunks
from dagkit.course.machinery.judging import guarded
from dagkit.course.machinery.trials import Trials, function, require_function

hunks = Hunks("a_select_between_two_worlds")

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
    """Of each named function, the lines between the copy and the last load."""
    sources = EXAMPLES | CAST_ORDERS
    middles = (sources[name].partition("i1 false)\n")[2].partition("  %v =")[0] for name in names)
    return "\n".join(f"; {name}\n{middle}" for name, middle in zip(names, middles))


def outcome(result: Optimized) -> str:
    """What PointerReplacer did with the function's copies. Other allocas do not count."""
    rules = {step.rule for step in result.steps}
    if "replace_pointer" not in rules:
        return "left alone"
    return "partly rewritten" if "refuse" in rules else "rewritten"


def _outcome(source: str, check: Any) -> str:
    try:
        return outcome(optimize(source, "instcombine", "amdgpu", select_check=check))
    except Error as error:
        return error.cause


def matrix_with(check: Any) -> Any:
    """The lesson's matrix with a column for this check, or else why the check cannot run yet."""
    try:
        with guarded(check) as watched:
            for source in EXAMPLES.values():
                _outcome(source, watched)
    except Error as error:
        print(f"Your check does not run yet. {error.cause}")
        return None
    settings = {"passes": "instcombine", "phase": "visit_alloca", "select_check": check}
    return matrix(EXAMPLES, "select_check", outcome, **settings)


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
    "In those two functions, both arms are flat before and after the rewrite. "
    "In the other two, one arm moves to space 4 and the other arm stays in space 5.",
    "Work out the type of each arm after the rewrite. A select needs two arms of the same type.",
    "A cast to flat is still flat. A loaded pointer keeps its type, wherever it was loaded from.",
    wrong={
        "two-casts": "`two-casts` is one. But does a loaded pointer change its type when the load moves?",
        "cast-or-loaded": "`cast-or-loaded` is one. The function in the explorer above is another.",
        "two-casts foreign-arm": "In `foreign-arm`, `%a` moves to space 4. Does `%other`?",
        "two-casts foreign-arm cast-or-loaded": "In `foreign-arm`, `%a` moves to space 4. Does `%other`?",
        "two-casts cast-or-loaded loaded-private": "In `loaded-private`, `%a` moves to space 4. Does `%b`?",
    },
)

read_the_diff = question(
    lambda: {3, 50, 70},
    "AMDGPU has no spaces 50 and 70. They only serve to make a longer series of casts.",
    "Read each `addrspacecast` of `addrspacecast_multi_asc`. One arm has two casts, and the other has three.",
    wrong={
        (3,): "One arm passes through space 3. The other arm has more casts.",
        (50, 70): "One arm passes through those two spaces. Read the other arm too.",
    },
)

_OFFSET_THEN_CAST = ARMS[FLAT][0]
_CAST_THEN_OFFSET = (
    f"{{0}}.in = addrspacecast {PRIVATE} %m to ptr\n  {{0}} = getelementptr i8, ptr {{0}}.in, i32 {{1}}"
)
# Selects with a cast above both arms. On an "early" arm, the cast comes before the getelementptr.
CAST_ORDERS = {
    "none-early": _choosing(FLAT, [_OFFSET_THEN_CAST, _OFFSET_THEN_CAST], by_phi=False),
    "one-early": _choosing(FLAT, [_CAST_THEN_OFFSET, _OFFSET_THEN_CAST], by_phi=False),
    "both-early": _choosing(FLAT, [_CAST_THEN_OFFSET, _CAST_THEN_OFFSET], by_phi=False),
}


def _forgetful_count(select: Any, arms: Sequence[Any], copy: Any) -> bool:
    """Revision 3, if a getelementptr does not hand the cast on: only an arm that is itself a cast counts."""
    return sum(arm.cast is arm.value for arm in arms) != 1


forget_the_cast = question(
    lambda: {name for name, ir in CAST_ORDERS.items() if _outcome(ir, _forgetful_count) == "left alone"},
    "An early cast is forgotten before the walk reaches the select, so the counts are 2, 1 and 0. "
    "Only a count of exactly 1 is refused.",
    "For each arm, follow the walk down from `%m`. What is `ASC` when the walk reaches the select?",
    "An arm adds 1 to the count only if `ASC` is not null. Which counts does `visitSelect` refuse?",
    wrong={
        "one-early both-early": "In `both-early` neither arm is counted. Does `visitSelect` refuse a 0?",
        "both-early": "In `both-early` neither arm is counted. Does `visitSelect` refuse a count of 0?",
        "none-early": "In `none-early` each cast comes after its `getelementptr`, so no cast is forgotten.",
        "": "Revision 3 itself refuses none. But after the change, an early cast never reaches the select.",
    },
)

still_crashes = question(
    lambda: next(name for name, source in EXAMPLES.items() if "null arm" in _outcome(source, "pr98456_rev1")),
    "Neither arm has a cast, so the patch sees no conflict. But one arm is a loaded pointer.",
    "The crash needs an arm that was loaded. The patch refuses only if just one arm has a cast.",
    wrong={
        "cast-or-loaded": "That select has a cast on just one arm, so the patch keeps the copy.",
        "two-casts": "Neither arm of that select is a loaded pointer, so both arms have a replacement.",
        "foreign-arm": "`%other` is never collected, so the pass gives up before it rewrites anything.",
    },
)


@exercise(
    "Work out the address space that each arm will have after the rewrite.",
    "The new space is `copy.space` if the arm moves, and `arm.space` if not. You can ignore the casts.",
    "Put those spaces in a set, and accept if the set has just one member.",
)
def the_check(answer: Any) -> str:
    """Write the select check. It runs inside PointerReplacer."""
    check, trials = require_function(answer, "of `select`, `arms` and `copy`"), Trials(count=2)
    for source in _cases():
        try:
            result = optimize(source, "instcombine", "amdgpu", select_check=check)
        except Error as error:
            message = "Your check accepts this function, and the pass then builds invalid IR."
            raise Wrong(message, source, str(error)) from None
        if outcome(result) != _outcome(source, "sound"):
            how = "returns `None` here, and so " if check.returned[-1] is None else ""
            raise Wrong(
                f"Your check {how}keeps a copy that could be removed.", source, result.missed[-1].reason
            )
        trials.check(result)
    return f"Your check removes every copy that can be removed, and builds no invalid IR. {trials}"
