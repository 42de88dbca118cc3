"""The exercises of "From IR to assembly"."""

import random
from collections import Counter
from typing import Any

from dagkit import compile
from dagkit.course import Wrong, exercise, question
from dagkit.course.machinery.trials import arithmetic
from dagkit.ir.types import I32

PUZZLE = """\
define i32 @puzzle(i32 %x, i32 %y) {
  %a = mul i32 %x, 8
  %b = shl i32 %x, 3
  %c = sub i32 %a, %b
  %d = add i32 %y, %c
  %r = call i32 @llvm.cttz.i32(i32 %d, i1 false)
  ret i32 %r
}
"""

MYSTERY = arithmetic("i32", "%d = sub %y, %x", "%s = shl %d, 2", "%r = xor %s, %d").replace("@f", "@mystery")


def _most_used_value() -> str:
    nodes = compile(PUZZLE, "nvptx").dag("build").snapshot.nodes
    uses = Counter(id for node in nodes.values() for id, _ in node.operands)
    return next(f"t{id}" for id, _ in uses.most_common() if nodes[id].opcode != "EntryToken")


shared_node = question(
    _most_used_value,
    "It loads `%x`, and both the `mul` and the `shl` use it. A tree could not say that, but a DAG can.",
    "Look for a box with two solid arrows going out of it.",
    "Which value appears as an operand on two lines of the IR? Find the node that fetches it.",
    wrong={
        "t0": "`t0` has several users, but its arrows are dashed: it gives a chain, not a number.",
        "t9": "Two arrows go into `t9`: it has two operands. Look for two arrows going out.",
        "t4": "`t4` has one user, the `add`. Look at the other load.",
        "%x": "That is its name in the IR. Which node fetches it? The name starts with `t`.",
        "load": "Yes, it is a load. Which one? Give its name, which starts with `t`.",
        2: 'Nearly. Give the whole name in quotes, with its `t`, as in `"t7"`.',
    },
)


count_instructions = question(
    lambda: compile(PUZZLE, "nvptx", cse=False).stats["instructions"],
    "The `sub` and the `add` stay, and so do the shift and the load of `%x`, which feed them.",
    "The `mul` still becomes a `shl`, but a second one. Are the `sub`'s operands one node now?",
    "If the `sub` stays, so do its operands. And then the `add` no longer adds zero, so it stays too.",
    "Count the load of `%x`, the shifts, the `sub` and the `add`. A late clean-up removes one shift.",
    wrong={
        7: "The rules would give the same result only if they could see that the two shifts are equal.",
        8: "More than the second shift stays. Which rule needed the two shifts to be one node?",
        10: "Nearly. If the shift stays, something has to fetch `%x` for it.",
        12: "That many leave the DAG. But the two shifts are exactly alike, so count them as one.",
    },
)


def mystery_dump() -> str:
    """The DAG of a function whose IR the learner is to work out."""
    return repr(compile(MYSTERY, "nvptx").dag("build"))


@exercise(
    "`t2` is `%x` and `t4` is `%y`. The loads, the store and `EntryToken` need no line of IR.",
    "Write one line of IR for each of the `sub`, the `shl` and the `xor`. Mind the order of the operands.",
    "The first line is `%d = sub i32 %y, %x`. Both of the other lines use `%d`.",
)
def read_the_dump(answer: Any) -> str:
    """Write IR that computes what the DAG in `mystery_dump()` does."""
    theirs, ours = compile(str(answer), "nvptx"), compile(MYSTERY, "nvptx")
    mystery = next((defined for defined in theirs.original.definitions if defined.name == "mystery"), None)
    if not mystery or [mystery.return_type, *(argument.type for argument in mystery.arguments)] != [
        I32,
        I32,
        I32,
    ]:
        raise Wrong("The function must begin `define i32 @mystery(i32 %x, i32 %y) {`.")
    draw = random.Random(1)
    inputs = [(0, 0), (0, 1), (1, 2), (3, 10)]
    inputs += [(draw.getrandbits(bits), draw.getrandbits(bits)) for bits in range(4, 33)]
    for x, y in inputs:
        got, wanted = (result.run("mystery", x, y, stage="dag") for result in (theirs, ours))
        if got != wanted:
            message = f"For x = {x} and y = {y}, the dump gives {wanted} and your function gives {got}."
            raise Wrong(f"{message} This is your DAG:", repr(theirs.dag("build", "mystery")))
    return f"You can read a dump. Tested, not proved: your function agrees with it on {len(inputs)} inputs."
