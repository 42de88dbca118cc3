"""The exercises of "Combine, legalize, select"."""

from typing import Any

from dagkit.api import Result, compile
from dagkit.course import Wrong, exercise, question, require_rule, require_same_behaviour
from dagkit.errors import Error

FOUR_LINES = """\
define i32 @four_lines(i32 %x) {
  %a = add i32 %x, 1
  %b = add i32 %a, 2
  %c = mul i32 %b, 8
  %d = shl i32 %c, 1
  ret i32 %d
}
"""


def _function(type: str, *lines: str) -> str:
    """A function of x, y and z, from lines such as `%r = add %x, %y`. It returns `%r`."""
    body = "".join(f"  {name} = {opcode} {type} {rest}\n" for name, _, opcode, rest in map(_words, lines))
    return f"define {type} @f({type} %x, {type} %y, {type} %z) {{\n{body}  ret {type} %r\n}}\n"


def _words(line: str) -> list[str]:
    return line.split(maxsplit=3)


def _opcodes(result: Result) -> list[str]:
    return [node.opcode for node in result.dag("combine").snapshot.nodes.values()]


@exercise(
    'Start with `x, negated = node.operands`. Leave the node alone unless `negated.opcode` is `"sub"`.',
    "`negated.operands` are the inner subtraction's. The first must have a `.constant` of 0.",
    'Return `dag.node("add", node.type, x, y)`, where `y` is the second operand of `negated`.',
)
def double_negation(answer: Any) -> str:
    """Write the rule x - (0 - y)  ->  x + y."""
    rule, inputs = require_rule(answer), 0
    if "sub" not in rule.opcodes:
        raise Wrong('Name the node that is to be replaced, the outer subtraction: `@dagkit.rule("sub")`.')
    wanted = [_function(type, "%n = sub 0, %y", "%r = sub %x, %n") for type in ("i32", "i64", "i16")]
    inner = ("sub 5, %y", "sub %z, %y", "sub %y, 0", "shl 0, %y", "xor %y, %z")
    others = [_function("i32", f"%n = {each}", "%r = sub %x, %n") for each in inner]
    others += [_function("i32", "%n = sub 0, %y", "%r = sub %n, %x"), _function("i32", "%r = sub %x, %y")]
    for source in (*wanted, *others):
        result = compile(source, "nvptx", rules=[rule])
        inputs += require_same_behaviour(result, count=8)
        if source in wanted and not any(step.code is rule.function for step in result.steps):
            message = (
                "Your rule returns `None` here, where it should fire. Does it `return` the new value? "
                "Does it test for zero with `value.constant == 0`?"
            )
            raise Wrong(message, source, result.dag("combine"))
        if source in wanted and "sub" in _opcodes(result):
            raise Wrong("A `sub` is still there after your rule has run.", source, result.dag("combine"))
    return f"Your rule fires at three widths and on no look-alike, with no difference on {inputs} inputs."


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
    "Swap only if that is progress: the right operand is a `mul` and the left one is not.",
)
def products_first(answer: Any) -> str:
    """Mend the rule that moves a product to the left of an addition, so that it comes to an end."""
    rule, products = require_rule(answer), ("%p = mul %x, %y", "%q = mul %y, %z")
    for operands in ("%z, %p", "%p, %z", "%p, %q", "%x, %y", "%p, %p", "%p, 7"):
        source = _function(
            "i32", *(each for each in products if each[:2] in operands), f"%r = add {operands}"
        )
        try:
            result = compile(source, "nvptx", rules=[rule])
        except Error as error:
            raise Wrong("The compiler gives up on this function.", source, error.cause) from None
        require_same_behaviour(result, count=8)
        nodes = result.dag("combine").snapshot.nodes
        for add in (node for node in nodes.values() if node.opcode == "add"):
            left, right = (nodes[id].opcode == "mul" for id, _ in add.operands)
            if right and not left:
                raise Wrong("The only product is still on the right.", source, result.dag("combine"))
    return "A lone product ends up on the left, and two products are left in peace."


def _is_masked_first(opcode: str) -> bool:
    steps = compile(_function("i8", f"%r = {opcode} %x, %y"), "nvptx").steps
    promotion = next(step for step in steps if step.rule == "promote_operation")
    return any(node.opcode == "and" for node in promotion.added)


needs_clean_bits = question(
    lambda: {opcode for opcode in ("add", "mul", "udiv", "xor") if _is_masked_first(opcode)},
    "In `add`, `mul` and `xor`, no high bit can affect a lower one. In a division, every bit counts.",
    "Work in decimal: you want the last digit, and the tens are rubbish. Try 6 and 2, then 16 and 12.",
    "Can a high bit of an operand change a low bit of the result? Carries only travel upwards.",
    wrong={
        "": "One of them does. In which can a high bit of an operand change a low bit of the result?",
        "mul udiv": "A product's last digit depends only on the last digits of its factors.",
        "add mul udiv": "Carries travel upwards, so rubbish in the high bits stays in the high bits.",
    },
)
