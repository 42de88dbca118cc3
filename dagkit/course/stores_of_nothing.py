"""The exercises of "Stores of nothing"."""

import random
import re
from collections.abc import Iterator
from typing import Any

from dagkit.api import Result, compile
from dagkit.course import Wrong, exercise, filecheck, question, require_rule, require_same_behaviour

FIRST_ONLY = """\
target triple = "nvptx64-nvidia-cuda"

define {i32, i32, i32} @first_only(i32 %x) {
  %r = insertvalue {i32, i32, i32} undef, i32 %x, 0
  ret {i32, i32, i32} %r
}
"""


def returning(element: str, length: int, defined: list[int], vector: bool = False) -> str:
    """A function that returns an array or a vector, with its argument in the `defined` places."""
    type = f"<{length} x {element}>" if vector else f"[{length} x {element}]"
    lines, value = [], "undef"
    for place in defined:
        how, index = ("insertelement", f"i32 {place}") if vector else ("insertvalue", f"{place}")
        lines.append(f"  %v{place} = {how} {type} {value}, {element} %x, {index}\n")
        value = f"%v{place}"
    return f"define {type} @f({element} %x) {{\n{''.join(lines)}  ret {type} {value}\n}}\n"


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


count_stores = question(
    lambda: _stores(compile(FIRST_ONLY, store_retval_elim=False)),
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
    rule, inputs, cases = require_rule(answer), 0, list(_cases())
    for source in cases:
        result = compile(source, "nvptx", store_retval_elim=False, rules=[rule])
        inputs += require_same_behaviour(
            result, "The caller no longer gets a value that is defined.", count=4
        )
        wanted = _stores(compile(source, "nvptx"))
        if _stores(result) > wanted:
            message = f"Here your rule leaves {_stores(result)} `st.param`, and the patch leaves {wanted}."
            raise Wrong(message, source, result.dag("combine"))
    return (
        f"On {len(cases)} functions your rule removes every store that the patch does, "
        f"with no difference in behaviour on {inputs} inputs."
    )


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
    for line in str(answer).splitlines():
        if re.match(r"[;\s]*check[-_ ]?(not|next)\b", line, re.I) and not re.search("CHECK-[A-Z]+:", line):
            raise Wrong("FileCheck skips this line. Write `CHECK-NOT:` or `CHECK-NEXT:` exactly so.", line)
    patched, unpatched = (compile(FIRST_ONLY, store_retval_elim=on).asm for on in (True, False))
    if not (checked := filecheck(str(answer), patched)):
        raise Wrong("Your test fails with the patch on.", checked.report)
    if filecheck(str(answer), unpatched):
        raise Wrong(
            "Your test passes without the patch too. This is the PTX that it lets through:", unpatched
        )
    overeager = _without(patched, 0)
    if filecheck(str(answer), overeager):
        raise Wrong(
            "Your test would still pass if a bug dropped the store that matters, like this:", overeager
        )
    for halfway in (_without(unpatched, 4), _without(unpatched, 8)):
        if filecheck(str(answer), halfway):
            raise Wrong("Your test would still pass if one store of undef came back, like this:", halfway)
    return "It passes with the patch, fails without it, and would notice if the real store were lost."
