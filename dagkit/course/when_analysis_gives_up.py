"""The exercises of "When analysis gives up"."""

import random
from collections.abc import Iterable, Iterator
from typing import Any

from dagkit import compile
from dagkit.course import Wrong, exercise, question
from dagkit.course.machinery.trials import Trials, function, require_function
from dagkit.patches.store_merging import ChainedStore, Walk, follow_store_chain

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


smallest_depth = question(
    lambda: next(depth for depth in range(19) if stores(range(4), "none", depth) == 1),
    "The last store has three others to step over on its way to the entry token.",
    "All four must become parallel. Which of them has the longest way to go?",
    wrong={
        2: "That is enough for the third store. How many does the fourth have to step over?",
        4: "That is enough, but so is less: a store does not have to step over itself.",
    },
)


def _cases() -> Iterator[tuple[list[int], int, int]]:
    """The places, the size of a store, and `alias_depth`. A small limit lets a small case need the walk."""
    yield from ((list(range(length)), size, 0) for length, size in ((2, 1), (4, 1), (4, 2)))
    yield [0, 1, 4, 5], 1, 0
    yield [1, 0], 1, 0
    yield [0, 2, 1, 3], 1, 0
    yield [0, 1, 1, 2, 3], 1, 0
    draw = random.Random(5)
    yield from ((draw.choices(range(8), k=10), size, 2) for size in (1, 2, 4))
    yield list(range(64)), 1, 18


def _offsets(found: Iterable[ChainedStore]) -> list[int]:
    return [each.offset for each in found]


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
            reached = _offsets(each for each in found if isinstance(each, ChainedStore))
            differences.append(
                f"From the store at offset {store.offset}, your walk reaches the offsets {reached}, "
                f"and the patch's reaches {_offsets(wanted)}. "
                "It compares each store with the one just above, and stops only if that has a higher offset."
            )
        return found

    trials = Trials(count=2)
    for places, size, depth in _cases():
        result = compile(fill(places, size), "x86", store_chains=walk, alias_depth=depth)
        if differences:
            raise Wrong(differences[0], result.source.text, result.dag("build"))
        trials.check(result)
    gain = f"64 ascending stores into {result.stats['stores']}, where no walk leaves {stores(places, 'none')}"
    return f"Your walk finds just what the patch's does. It turns {gain}. {trials}"


read_the_diff = question(
    lambda: "ConstantFPSDNode",
    "A constant float is only a pattern of bits, so it can merge with integer stores of its size.",
    "In `CandidateMatch`, find the test on `getMemoryVT()`, and read the `if` inside it.",
    wrong={"ConstantSDNode": "That is an integer constant. Look at the test on `getMemoryVT()`."},
)


descending_winner = question(
    lambda: min(("none", "r346432"), key=lambda strategy: stores(reversed(range(256)), strategy)),
    "On a long descending chain, the newer code does worse than the code that it replaced.",
    "Which way do the offsets go, as `parallelize_chained_stores` climbs a descending chain?",
    wrong={
        "r346432": "Its climb stops at a higher offset. How far does it get? What moves the rest?",
        "d31068": 'That ties with `"none"`, but was not offered. Choose between `"none"` and `"r346432"`.',
        "any_order": 'That beats both, but it is dagkit\'s own. Choose between `"none"` and `"r346432"`.',
    },
)
