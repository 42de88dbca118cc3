"""The exercises of "Combine, legalize, select"."""

from typing import Any

from dagkit import Error, compile
from dagkit.course import Wrong, exercise, question, require_rule
from dagkit.course.machinery.trials import Trials, arithmetic, require_fired

FOUR_LINES = arithmetic("i32", "%a = add %x, 1", "%b = add %a, 2", "%c = mul %b, 8", "%r = shl %c, 1")


@exercise(
    'Start with `x, negated = node.operands`. Leave the node alone unless `negated.opcode` is `"sub"`.',
    "`negated.operands` are the inner subtraction's operands. The first must have a `.constant` of 0.",
    'Return `dag.node("add", node.type, x, y)`, where `y` is the second operand of `negated`.',
)
def double_negation(answer: Any) -> str:
    """Write the rule x - (0 - y)  ->  x + y."""
    rule, trials = require_rule(answer), Trials(prove=True)
    if "sub" not in rule.opcodes:
        raise Wrong('Name the node that is to be replaced, the outer subtraction: `@dagkit.rule("sub")`.')
    for type in ("i32", "i64", "i16"):
        source = arithmetic(type, "%n = sub 0, %y", "%r = sub %x, %n")
        result = trials.check(compile(source, "nvptx", rules=[rule]))
        require_fired(rule, result, "Does it `return` the new value? Does it test `.constant == 0`?")
        if "= sub" in str(result.dag("combine")):
            raise Wrong("A `sub` is still there after your rule has run.", source, result.dag("combine"))
    inner = ("sub 5, %y", "sub 1, %y", "sub -1, %y", "sub %z, %y", "sub %y, 0", "shl 0, %y", "xor %y, %z")
    look_alikes = [(f"%n = {line}", "%r = sub %x, %n") for line in inner]
    for lines in (*look_alikes, ("%n = sub 0, %y", "%r = sub %n, %x"), ("%r = sub %x, %y",)):
        trials.check(compile(arithmetic("i32", *lines), "nvptx", rules=[rule]))
    return f"Your rule fires at three widths, and leaves similar patterns right. {trials}"


firing_order = question(
    lambda: [step.rule for step in compile(FOUR_LINES, "nvptx").steps if step.phase == "combine"],
    "The `shl` had to wait until the `mul` above it had become a shift. The additions came last.",
    "The node that was made last is on top of the stack, so the combiner starts at the last line.",
    "At the first visit to `%d`, its operand is still a `mul`. Is `%d` visited again before `%b`, or after?",
    wrong={
        "reassociate_constants multiply_by_power_of_two merge_shifts": (
            "That is the order of the IR. But the worklist is a stack, so the last line is seen first."
        ),
        "merge_shifts multiply_by_power_of_two reassociate_constants": (
            "`%d` is indeed seen first. But its operand is still a `mul` then, so there is nothing to merge."
        ),
        "multiply_by_power_of_two reassociate_constants merge_shifts": (
            "Close. A changed node's users go on top of the stack, ahead of all that was waiting."
        ),
    },
)


@exercise(
    "Try it by hand on `(x * y) + (y * z)`. What does the rule do with the node that it has just made?",
    "Swap only if the right operand is a `mul` and the left one is not.",
)
def products_first(answer: Any) -> str:
    """Mend the rule that moves a product to the left of an addition, so that it comes to an end."""
    rule, trials = require_rule(answer), Trials(prove=True)
    values = ("%p = mul %x, %y", "%q = mul %y, %z", "%s = xor %x, %z")
    for operands in ("%z, %p", "%p, %z", "%p, %q", "%x, %y", "%p, %p", "%p, 7", "%s, %p"):
        source = arithmetic("i32", *(line for line in values if line[:2] in operands), f"%r = add {operands}")
        try:
            result = trials.check(compile(source, "nvptx", rules=[rule]))
        except Error as error:
            raise Wrong("The compiler gives up on this function.", source, error.cause) from None
        nodes = result.dag("combine").snapshot.nodes
        for add in (node for node in nodes.values() if node.opcode == "add"):
            left, right = (nodes[id].opcode for id, _ in add.operands)
            if right == "mul" and left != "mul":
                raise Wrong("The only product is still on the right.", source, result.dag("combine"))
    return f"A lone product ends up on the left, and a sum of two products is left alone. {trials}"


def _is_masked_first(opcode: str) -> bool:
    steps = compile(arithmetic("i8", f"%r = {opcode} %x, %y"), "nvptx").steps
    promotion = next(step for step in steps if step.rule == "promote_operation")
    return any(node.opcode == "and" for node in promotion.added)


needs_clean_bits = question(
    lambda: {opcode for opcode in ("add", "mul", "udiv", "xor") if _is_masked_first(opcode)},
    "In `add`, `mul` and `xor`, no high bit can affect a lower one. In a division, every bit counts.",
    "Work in decimal: you want the last digit, and the tens are rubbish. Try 6 and 2, then 16 and 12.",
    "Can a high bit of an operand change a low bit of the result? Carries only travel upwards.",
    wrong={
        "": "One of them does. In which operation can an operand's high bit change a low bit of the result?",
        "mul udiv": "A product's last digit depends only on the last digits of its factors.",
        "add mul udiv": "Carries travel upwards, so rubbish in the high bits stays in the high bits.",
    },
)
