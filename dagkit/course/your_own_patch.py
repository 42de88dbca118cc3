"""The exercises of "Your own patch"."""

import re
from collections.abc import Iterable
from itertools import product
from typing import Any

from dagkit import Error, Result, compile
from dagkit.api.arguments import as_rules
from dagkit.backend import Node, Replacement, Rule, SelectionDAG, rule
from dagkit.course import Wrong, exercise, question, require_rule
from dagkit.course.machinery.judging import callout, guarded
from dagkit.course.machinery.trials import Trials, arithmetic, fired, require_test
from dagkit.llvm.runner import Flags, run_llvm
from dagkit.ops import SHIFTS
from dagkit.view import show

INSTRUCTION = re.compile(r"^\s+(?:@\S+\s+)?(?!ld\.param|st\.param|ret)([a-z][\w.]*)", re.MULTILINE)
VERDICTS = {
    "wrong": ("✗ wrong code", "#f85149"),
    "not checked": ("not checked", "#d29922"),
    "tested": ("tested, not proved", "#8b949e"),
    "proved": ("✓ proved", "#2ea043"),
}


def _mnemonics(ptx: str) -> str:
    """The mnemonics of the instructions that do more than pass arguments and results."""
    return ", ".join(INSTRUCTION.findall(ptx)) or "nothing"


def beside_llvm(*sources: str, rules: Rule | Iterable[Rule] = ()) -> show.Shown:
    """A table of the PTX instructions that dagkit and real LLVM need for each piece of IR.

    Short code may be wrong, so with `rules` it also says which of them fired, and gives the verdict.
    """
    rows, verdicts = [], []
    with guarded(as_rules(rules)) as rules:
        for source in sources:
            ours = compile(source, "nvptx", rules=rules)
            theirs = run_llvm(source, Flags.of(ours.target))
            if not theirs.asm:
                raise Error(theirs.message)
            name = ", ".join(ours.functions)
            rows.append([name, _mnemonics(ours.asm), _mnemonics(theirs.asm)])
            if ours.rules:
                verdict = ours.check()
                news = (f"{mine.name} {'fired' if fired(mine, ours) else 'did not fire'}" for mine in rules)
                rows[-1] += [", ".join(news), VERDICTS[verdict.status][0]]
                verdicts.append((name, verdict))
    header = ["function", "dagkit", "LLVM 22", *["your rules", "verdict"] * bool(verdicts)]
    shown = show.table(header, rows)
    for name, verdict in verdicts:
        words, color = VERDICTS[verdict.status]
        shown.text += f"\n\n{name}: {verdict}"
        shown.html += callout(f"{name}:", words, color, str(verdict))
    return shown


@exercise(
    "One operand of the outer `xor` must be a `xor` too. Then compare values with `is`.",
    "`xor` does not care about order. So try the outer operands both ways round, and the inner ones too.",
    "`for inner, y in (node.operands, node.operands[::-1]):` tries both ways round.",
)
def cancel_xor(answer: Any) -> str:
    """Write the rule (x ^ y) ^ y  ->  x, for every order of the operands."""
    rules, trials = [require_rule(answer)], Trials(prove=True)
    for opcode, other, outer in product(("xor", "or", "add"), ("%y", "%x", "%z", "5"), ("%a, {}", "{}, %a")):
        source = arithmetic("i32", f"%a = {opcode} %x, %y", f"%r = xor {outer.format(other)}")
        result = trials.check(compile(source, "nvptx", rules=rules))
        if opcode == "xor" and other in ("%x", "%y") and "xor" in result.asm:
            raise Wrong("Your rule misses this way of writing it.", source, result.dag("combine"))
    return f"It catches all four ways of writing the pattern, and leaves similar patterns right. {trials}"


@rule("sdiv")
def signed_divide_by_power_of_two(dag: SelectionDAG, node: Node) -> Replacement:
    """Signed x / 2^k  ->  (x + bias) >> k, where the bias makes a negative x round towards zero.
    In LLVM: DAGCombiner::visitSDIVLike."""
    x, divisor = node.operands
    c, bits = divisor.constant, node.type.bits
    if c is None or c.bit_count() != 1:
        return dag.decline("the divisor is not a power of two")
    k = c.bit_length() - 1
    if k == bits - 1:
        return dag.decline("the divisor's one bit is its sign, so it is negative")
    if k == 0:
        return x
    sign = x.apply("sra", bits - 1)  # all ones if x is negative, and otherwise 0
    bias = sign >> (bits - k)  # 2^k - 1 if x is negative, and otherwise 0
    return (x + bias).apply("sra", k)


@rule("sdiv")
def _without_bias(dag: SelectionDAG, node: Node) -> Replacement:
    x, divisor = node.operands
    c = divisor.constant
    return x.apply("sra", c.bit_length() - 1) if c and c.bit_count() == 1 else None


@rule("sdiv")
def _for_any_divisor(dag: SelectionDAG, node: Node) -> Replacement:
    x, divisor = node.operands
    c = divisor.constant
    return x.apply("sdiv", 1 << c.bit_length() - 1) if c and c.bit_count() > 1 else None


def _spoiled_by_shifting() -> set[int]:
    eighth = arithmetic("i32", "%r = sdiv %x, 8")
    right, shifted = compile(eighth, "nvptx"), compile(eighth, "nvptx", rules=[_without_bias])
    return {x for x in (-16, -9, -8, -1, 0, 7, 9) if right.run("f", x) != shifted.run("f", x)}


wrong_inputs = question(
    _spoiled_by_shifting,
    "`sdiv` rounds towards zero and `sra` rounds down. They differ for a negative `x` with a remainder.",
    "-9 / 8 is -1.125. How does `sdiv` round that, and how does `sra`?",
    wrong={
        "-16 -9 -8 -1": "Not every negative number: -8 / 8 is exactly -1, so there is nothing to round.",
        "-9 -1 7 9": "For a positive number, rounding down and rounding towards zero are the same.",
        "-1": "That is one of them. Is there another that is negative and leaves a remainder?",
        "-9": "That is one of them. What is -1 / 8, and what is -1 >> 3?",
    },
)


def _require_shifts_in_range(result: Result) -> None:
    """Such a shift has no defined result, so a counterexample to it would only puzzle."""
    constants: dict[int, int] = {}
    for node in (node for step in result.steps for node in step.added):
        if node.opcode == "Constant":
            constants[node.id] = node.detail
        elif node.opcode in SHIFTS and constants.get(node.operands[1][0], 0) >= node.types[0].bits:
            shift = f"an `{node.types[0]}` by {constants[node.operands[1][0]]}"
            message = f"Here your rule shifts {shift}. A shift by the whole width or more is undefined."
            raise Wrong(message, result.source.text)


@exercise(
    '`sign = x.apply("sra", bits - 1)` is all ones for a negative `x`, and otherwise 0.',
    "`sign & (c - 1)` is the bias. Add it to `x`, and then shift with `sra`.",
    "`.constant` is a pattern of bits, never negative. In `i8`, -128 is `0b10000000`: decline it.",
)
def the_rule(answer: Any) -> str:
    """Write the rule for signed division by a power of two."""
    answer, trials = require_rule(answer), Trials(prove=True)
    for bits in (32, 8, 16, 64):
        powers = [1 << k for k in (3, 1, 2, *range(4, bits - 1))]
        some = (8, 32, powers[-1])
        near = [number for power in some for number in (-power, power - 1, power + 1, 3 * power // 2)]
        for divisor in dict.fromkeys([*powers, 1, -1, -1 << bits - 1, "%y", *near]):
            source = arithmetic(f"i{bits}", f"%r = sdiv %x, {divisor}")
            result = compile(source, "nvptx", rules=[answer])
            if fired(answer, result):
                _require_shifts_in_range(result)
                trials.check(result, inputs=[(-9, 8) if divisor == "%y" else -9])
            if divisor in powers and "div." in result.asm:
                raise Wrong("This function still divides.", source, result.dag("combine"))
    return f"It fires for every power of two, at all four widths. {trials}"


@exercise(
    "Ask for the instructions one by one: `; CHECK: shr.s32`, and so on. A bare shift has no `add.s32`.",
    "To catch the second bug, add a function that divides by 6, and check that it still has its `div.s32`.",
    "Start each function's lines with `; CHECK-LABEL: name(`, so that they cannot match in the other.",
)
def the_test(answer: Any) -> str:
    """Write IR with CHECK lines that pass with the patch, and fail without it or with a broken one."""
    test, patch = str(answer), signed_divide_by_power_of_two
    if "define" not in test:
        raise Wrong("This test has no function to compile. Put the IR in it too, as `first_test` does.")
    faults = {
        "without the patch": [],
        "with a rule that only shifts": [_without_bias],
        "with a rule that takes every constant for a power of two": [_for_any_divisor, patch],
    }
    faulty = {when: compile(test, "nvptx", rules=rules).asm for when, rules in faults.items()}
    require_test(test, compile(test, "nvptx", rules=[patch]).asm, faulty)
    return "It passes with the patch, fails without it, and catches both bugs. This is ready for review."
