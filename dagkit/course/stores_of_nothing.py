"""The exercises of "Stores of nothing"."""

import random
from collections.abc import Iterator
from typing import Any

from dagkit import Result, compile
from dagkit.course import Wrong, exercise, question, require_rule
from dagkit.course.machinery.hunks import Hunks
from dagkit.course.machinery.trials import Trials, function, require_test

hunks = Hunks("stores_of_nothing")

FIRST_ONLY = function(
    "{i32, i32, i32} @first_only(i32 %x)",
    "%r = insertvalue {i32, i32, i32} undef, i32 %x, 0",
    "ret {i32, i32, i32} %r",
)


def returning(element: str, length: int, defined: list[int], vector: bool = False) -> str:
    """A function that returns an array or a vector, with its argument in the `defined` places."""
    type = f"<{length} x {element}>" if vector else f"[{length} x {element}]"
    lines, value = [], "undef"
    for place in defined:
        how, index = ("insertelement", f"i32 {place}") if vector else ("insertvalue", f"{place}")
        lines.append(f"%v{place} = {how} {type} {value}, {element} %x, {index}")
        value = f"%v{place}"
    return function(f"{type} @f({element} %x)", *lines, f"ret {type} {value}")


def _stores(result: Result) -> int:
    return result.asm.count("st.param")


def _cases() -> Iterator[str]:
    """Small ones first, so that the first failure is easy to read."""
    draw = random.Random(4)
    for vector, lengths in ((False, (2, 3, 6)), (True, (2, 4, 8))):
        for length in lengths:
            for count in (1, 0, 1, length // 2, length - 1):
                defined = sorted(draw.sample(range(length), count))
                yield returning(draw.choice(["i32", "float", "i16"]), length, defined, vector)
    yield returning("i32", 2, [0])
    yield function("{i32, i32} @f()", "ret {i32, i32} {i32 0, i32 undef}")


count_stores = question(
    lambda: _stores(compile(FIRST_ONLY, "nvptx", store_retval_elim=False)),
    "One for each field, whether the field has a value or not.",
    "The back end splits a returned struct into its fields, and stores each by itself.",
    wrong={
        1: "That is what we would like. But before the patch, nothing asks whether a field is undef.",
        2: "Two fields are undef. The field that is set needs a store as well.",
    },
)


@exercise(
    "Unpack the operands: `chain, offset, *values = node.operands`.",
    "A V2 or V4 node stores several values at once. It can go only if `all` of them are undef.",
    "Whatever came after this store must still come after what came before it. So return `chain`.",
)
def the_rule(answer: Any) -> str:
    """Write the StoreRetval rule. It runs in place of the patch."""
    rule, trials = require_rule(answer), Trials("The caller no longer gets a value that is defined.", count=4)
    for source in _cases():
        result = trials.check(compile(source, "nvptx", store_retval_elim=False, rules=[rule]))
        wanted = _stores(compile(source, "nvptx"))
        if _stores(result) > wanted:
            message = f"Here your rule leaves {_stores(result)} `st.param`, and the patch leaves {wanted}."
            raise Wrong(message, source, result.dag("combine"))
    return f"Your rule removes every store that the patch does. {trials}"


count_vector_stores = question(
    lambda: _stores(compile(returning("i32", 8, [0, 1, 7], vector=True), "nvptx")),
    "Lanes 0 to 3 are one `StoreRetvalV4` and lanes 4 to 7 another. Each has a defined lane, so both stay.",
    "Eight `i32` lanes are stored as two groups of four.",
    wrong={
        1: "Eight lanes are 32 bytes, too many for one store. Which lanes are set in each group of four?",
        3: "The rule removes whole nodes. It never splits a vector store into one for each lane.",
        8: "The lanes of a vector share stores. How many fit in 16 bytes?",
    },
)


def _without(asm: str, offset: int) -> str:
    """The PTX, less its store to this offset of the result."""
    return "".join(line for line in asm.splitlines(keepends=True) if f"[func_retval0+{offset}]" not in line)


@exercise(
    "`CHECK` only asks that a line is there. It says nothing about the lines around it.",
    "`CHECK-NOT: text` fails if the text appears between the match before it and the match after it.",
    "Put `; CHECK-NOT: st.param` between the wanted store and `ret`.",
)
def the_test(answer: Any) -> str:
    """Write CHECK lines for `first_only` that pass with the patch and fail without it."""
    patched, unpatched = (compile(FIRST_ONLY, "nvptx", store_retval_elim=on).asm for on in (True, False))
    faulty = {
        "without the patch": unpatched,
        "if a bug drops the store that matters": _without(patched, 0),
        "if the first store of undef comes back": _without(unpatched, 8),
        "if the second store of undef comes back": _without(unpatched, 4),
    }
    require_test(str(answer), patched, faulty)
    return "It passes with the patch, fails without it, and would notice if the real store were lost."


read_the_diff = question(
    lambda: 12,
    "Nothing sets those bytes, so they are poison. Stored four at a time, they were the three extra stores.",
    "Look for the line that defines `%struct.StAlign16`. The padding is its array of `i8`.",
    wrong={
        3: "That is the number of extra stores. Each stores several bytes.",
        4: "That is the second function's struct.",
        16: "That is the alignment, not the padding.",
    },
)
