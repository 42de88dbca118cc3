"""The exercises of "When analysis gives up"."""

import random
from collections.abc import Iterable, Iterator
from typing import Any

from dagkit import Error, compile
from dagkit.course import Wrong, exercise, question
from dagkit.course.machinery.hunks import Hunks
from dagkit.course.machinery.judging import guarded
from dagkit.course.machinery.trials import Trials, function, require_function
from dagkit.patches import store_merging
from dagkit.patches.store_merging import ChainedStore, Walk, follow_store_chain
from dagkit.view import show

hunks = Hunks("when_analysis_gives_up")

# The store instructions in real LLVM's x86-64 code for `fill`, by the order of the stores and the release.
# tools/measure_llvm.py measures them again.
LENGTHS = [16, 24, 32, 64, 128, 256]
MEASURED = {
    "ascending": {"LLVM 7": [2, 5, 6, 13, 25, 53], "LLVM 8 and 22": [2, 3, 4, 8, 16, 32]},
    "descending": {
        "LLVM 7": [2, 6, 7, 15, 31, 62],
        "LLVM 8": [2, 6, 7, 11, 25, 100],
        "LLVM 22": [2, 6, 7, 14, 33, 146],
    },
}


def fill(places: Iterable[int], size: int = 1) -> str:
    """A function that stores a constant of `size` bytes at each of these places in an array, in order."""
    lines, seen = [], set()
    for place in places:
        if place not in seen:
            seen.add(place)
            lines.append(f"%p{place} = getelementptr i8, ptr %p, i64 {place * size}")
        lines.append(f"store i{8 * size} {(place * 7 + 1) % 100}, ptr %p{place}")
    return function("void @fill(ptr %p)", *lines, "ret void")


def stores(places: Iterable[int], strategy: str | Walk, alias_depth: int = 18, size: int = 1) -> int:
    """How many store instructions `fill(places, size)` becomes on x86, with this value of `store_chains`."""
    result = compile(fill(places, size), "x86", store_chains=strategy, alias_depth=alias_depth)
    return result.stats["stores"]


def try_walk(walk: Walk, places: Iterable[int]) -> show.Shown:
    """A table of the stores that are left without a walk and with this one, which may be unfinished."""
    places = list(places)
    yours: object
    try:
        with guarded(walk) as watched:
            yours = stores(places, watched)
    except Error as error:
        yours = error.cause.partition("\n")[0]
    return show.table(["walk", "stores left"], [("none", stores(places, "none")), ("yours", yours)])


smallest_depth = question(
    lambda: next(depth for depth in range(19) if stores(range(4), "none", depth) == 1),
    "The last store has three other stores to step over on its way to the entry token.",
    "All four stores must become parallel. Which store is furthest from the entry token?",
    wrong={
        2: "A depth of 2 is enough for the third store. How many stores must the fourth step over?",
        4: "A depth of 4 is enough, but so is less: a store does not have to step over itself.",
    },
)


SHORT = 10  # the most stores that feedback shows one by one


def _cases() -> Iterator[tuple[list[int], int, int]]:
    """The places, the size of a store, and `alias_depth`. A small limit lets a small case need the walk."""
    yield from ((list(range(length)), size, 0) for length, size in ((2, 1), (4, 1), (4, 2)))
    yield [0, 1, 4, 5], 1, 0
    yield [1, 0], 1, 0
    yield [0, 2, 1, 3], 1, 0
    yield [0, 1, 1, 2, 3], 1, 0
    draw = random.Random(5)
    yield from ((draw.choices(range(8), k=10), size, 2) for size in (1, 2, 4))
    yield list(range(128)), 1, 18


def _offsets(found: Iterable[ChainedStore]) -> str:
    offsets = [store.offset for store in found]
    if len(offsets) <= SHORT:
        return f"the offsets {offsets}"
    return f"{len(offsets)} stores, the last at offset {offsets[-1]}"


@exercise(
    "Loop for as long as `store.previous` is not `None`, and move up with `store = store.previous`.",
    "Going up the chain is going back in time. In ascending code, the previous store has the lower offset.",
    "Go on while `store.previous.offset <= store.offset`, and append each store that you reach to a list.",
)
def the_walk(answer: Any) -> str:
    """Write D31068's walk up the chain. It runs in place of the patch's."""
    theirs = require_function(answer, "that takes a store and returns a list of stores")
    differences: list[str] = []

    def walk(store: ChainedStore) -> Any:
        found, wanted = theirs(store), follow_store_chain(store)
        if isinstance(found, list | tuple) and {*found, store} != {*wanted, store}:
            reached = _offsets(item for item in found if isinstance(item, ChainedStore))
            differences.append(
                f"From the store at offset {store.offset}, your walk reaches {reached}, "
                f"and the patch's walk reaches {_offsets(wanted)}. "
                "The patch stops only where `store.previous` is `None`, or has a higher offset than `store`."
            )
        return found

    # A check proves the steps of the rules that it is handed, so the patch's rules go in as the caller's own.
    rules, trials = store_merging.merging_along(store_merging.guarded(walk)), Trials(count=2, prove=True)
    for places, size, depth in _cases():
        result = compile(fill(places, size), "x86", rules=rules, store_chains="d31068", alias_depth=depth)
        if differences:
            evidence = [result.source.text, result.dag("build")] if len(places) <= SHORT else []
            raise Wrong(differences[0], *evidence)
        trials.check(result)
    left, without = result.stats["stores"], stores(places, "none")
    gain = f"Of {len(places)} ascending stores it leaves {left}. Without a walk, {without} are left."
    return f"Your walk finds the same stores as the patch's walk. {gain} {trials}"


read_the_diff = question(
    lambda: "ConstantFPSDNode",
    "A constant float is only a pattern of bits, so it can merge with integer stores of its size.",
    "In `CandidateMatch`, find the condition on `getMemoryVT()`, and read the `if` inside it.",
    wrong={"ConstantSDNode": "That is an integer constant. Look at the condition on `getMemoryVT()`."},
)


# These two answers are about the lesson's C++, which the tests run in real LLVM.
trace_the_search = question(
    lambda: {0, 2},
    "The search climbs from the load to the entry token, and comes down again through loads only. "
    "The store to offset 4 has no load above it, so the search misses it.",
    "The chain of `St` is a load, so the body of the first `if` runs. Which nodes end up in `Parents`?",
    "`Parents` holds the two loads, and no longer the root. Which stores have one of those as their chain?",
    wrong={
        (0, 2, 4): "dagkit's search finds all three. But in the C++, is the entry token among the `Parents`?",
        (0,): "That is all that the search would find without its climb. Follow the first `if`.",
        (2,): "The search finds that store. Does anything keep it from finding `St` itself?",
        (2, 4): "Nothing keeps the search from finding `St` itself. And which nodes are the `Parents`?",
    },
)


change_the_root = question(
    lambda: [1, 2, 3, 3],
    "The loop lists each store that it leaves, so it relies on the search to list the top store. "
    "Started from `St`, the search lists `St` a second time, and the store to offset 0 is no candidate.",
    "Follow the loop first. Which store does it add in each round: `Top` or `Above`?",
    "The loop adds the offsets 3, 2 and 1. Then the search adds each store that has the same chain as `St`.",
    wrong={
        (0, 1, 2, 3): "That is what the patch finds. Which line adds the store to offset 0?",
        (1, 2, 3): "The loop adds those three. `addParallelStores(St)` then adds a store too. Which?",
        (3, 2, 1, 3): "Those are the right offsets. List them from the lowest to the highest.",
    },
)


descending_winner = question(
    lambda: min(("none", "r346432"), key=lambda strategy: stores(reversed(range(256)), strategy)),
    "On a long descending chain, r346432 does worse than the code that it replaced.",
    "Which way do the offsets go, as `parallelize_chained_stores` climbs a descending chain?",
    wrong={
        "r346432": "r346432's climb stops at a higher offset. How far does it get on a descending chain?",
        "d31068": 'D31068 ties with `"none"`, but was not offered. Choose between `"none"` and `"r346432"`.',
        "any_order": '`any_order` beats both, but is dagkit\'s own. Choose between `"none"` and `"r346432"`.',
    },
)
