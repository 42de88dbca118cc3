"""The exercises of "Stores of nothing"."""

import random
from collections.abc import Iterator
from typing import Any

from dagkit import Result, compile, rule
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
    "There is one store for each field, whether the field has a value or not.",
    "The back end splits a returned struct into its fields, and stores each field by itself.",
    wrong={
        1: "One store is what we would like. But before the patch, nothing asks whether a field is undef.",
        2: "Two fields are undef. The field that is set needs a store as well.",
    },
)


@exercise(
    "Unpack the operands: `chain, offset, *values = node.operands`.",
    "A V2 or V4 node stores several values at once. The node can go only if `all` its values are undef.",
    "The store's users must still wait for the store's own chain operand. So return `chain`.",
)
def the_rule(answer: Any) -> str:
    """Write the StoreRetval rule. It runs in place of the patch."""
    rule = require_rule(answer)
    trials = Trials("The caller no longer gets a value that is defined.", count=4, prove=True)
    for source in _cases():
        result = trials.check(compile(source, "nvptx", store_retval_elim=False, rules=[rule]))
        wanted = _stores(compile(source, "nvptx"))
        if _stores(result) > wanted:
            message = f"Here your rule leaves {_stores(result)} `st.param`, and the patch leaves {wanted}."
            raise Wrong(message, source, result.dag("combine"))
    return f"Your rule removes every store that the patch does. {trials}"


count_vector_stores = question(
    lambda: _stores(compile(returning("i32", 8, [0, 1, 7], vector=True), "nvptx")),
    "Lanes 0 to 3 are one `StoreRetvalV4` and lanes 4 to 7 another. Each node has a set lane, so both stay.",
    "Eight `i32` lanes are stored as two groups of four.",
    wrong={
        1: "Eight lanes are 32 bytes, too many for one store. Which lanes are set in each group of four?",
        3: "The rule removes whole nodes. It never splits a vector store into a store for each lane.",
        8: "The lanes of a vector share stores. How many lanes fit in 16 bytes?",
    },
)


def _stores_when_skipping(skipped: int) -> int:
    """How many stores `first_only` keeps, if the rule's loop skips this many operands."""

    @rule("NVPTXISD::StoreRetval")
    def changed_rule(dag: Any, node: Any) -> Any:
        return node.operands[0] if all(value.is_undef for value in node.operands[skipped:]) else None

    return _stores(compile(FIRST_ONLY, "nvptx", store_retval_elim=False, rules=[changed_rule]))


change_the_loop = question(
    lambda: [_stores_when_skipping(1), _stores_when_skipping(3)],
    "With `drop_front(1)` the loop meets the offset, which is never undef, so the rule never fires. "
    "With `drop_front(3)` the loop has nothing to look at, so the rule deletes every store: a miscompile.",
    "A `StoreRetval` has three operands: the chain, the offset and one value. Which does the loop look at?",
    "If the loop does not run even once, which `return` is reached?",
    wrong={
        (3, 3): "3 is right for `drop_front(1)`. With `drop_front(3)`, does the loop's body ever run?",
        (3, 1): "3 is right for `drop_front(1)`. With `drop_front(3)`, what could save the store of `%x`?",
        (1, 0): "0 is right for `drop_front(3)`. With `drop_front(1)`, the loop starts at the offset.",
        (0, 3): "Those are the two counts, but in the other order.",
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
    return "Your test passes with the patch, fails without it, and would notice the loss of the real store."


read_the_diff = question(
    lambda: 12,
    "Nothing sets those bytes, so they are poison. Stored four at a time, they were the three extra stores.",
    "Look for the line that defines `%struct.StAlign16`. The padding is its array of `i8`.",
    wrong={
        3: "That is the number of extra stores. Each store writes several bytes.",
        4: "That is the padding of the second function's struct.",
        16: "That is the alignment, not the padding.",
    },
)
