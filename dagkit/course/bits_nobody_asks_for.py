"""Lesson 15: demanded bits and vectors. Each prediction is compared with what real LLVM does."""

import re
from itertools import product
from typing import Any

from dagkit import llc
from dagkit.course.machinery.cpp_answers import require_cpp_rule
from dagkit.course.machinery.judging import Wrong, exercise, question
from dagkit.course.machinery.llvm_output import dag_after, instructions
from dagkit.course.machinery.trials import function
from dagkit.llvm.dump import printed_dags
from dagkit.llvm.llc import LlcResult
from dagkit.steps import NodeRecord

RULE_STUB = """
SDValue combine(SDNode *N, SelectionDAG &DAG) {
  if (N->getOpcode() != ISD::VSELECT)
    return SDValue();
  SDValue Cond = N->getOperand(0), IfTrue = N->getOperand(1), IfFalse = N->getOperand(2);
  EVT VT = N->getValueType(0);
  SDLoc DL(N);
  // YOUR CODE HERE
  return SDValue();
}
"""


def _nodes_after(phase: str, real: LlcResult) -> list[NodeRecord]:
    return list(dag_after(phase, real.steps).snapshot.nodes.values())


def _demanded_of_x() -> int:
    """Flip one bit of x at a time. LLVM deletes the `xor` wherever nothing demands that bit."""
    body = ("%sum = add i32 %flipped, %y", "%down = lshr i32 %sum, 4", "%r = and i32 %down, 15", "ret i32 %r")
    probes = [
        function(f"i32 @bit{bit}(i32 %x, i32 %y)", f"%flipped = xor i32 %x, {1 << bit}", *body)
        for bit in range(32)
    ]
    demanded = 0
    for printed in printed_dags(llc("\n".join(probes), "riscv32").steps):
        opcodes = {node.opcode for node in printed.dag.nodes.values()}
        if printed.dag.phase == "combine" and "xor" in opcodes:
            demanded |= 1 << int(printed.dag.function.removeprefix("bit"))
    return demanded


demanded_mask = question(
    _demanded_of_x,
    "The `and` demands 0x0F of the shift, and the shift demands 0xF0 of the sum. "
    "A carry can reach those bits from below, so the `add` demands 0xFF.",
    "Start at the `and`, which demands 0x0F of `%down`. Which bits of `%sum` does the shift move there?",
    "The shift demands 0xF0 of `%sum`. Can bit 0 of `%x` change bit 4 of the sum? Try 15 + 1.",
    wrong={
        0xF0: "That is what the shift demands of `%sum`. But a carry can come up from the bits below.",
        "0xFF": "That is the right mask. Write it as a number, without quotes.",
        0x0F: "That is what the `and` demands of `%down`. Follow it on, through the shift and the `add`.",
    },
)


def low_byte(also_store: str = "") -> str:
    """The lesson's first function. The value that is named, if any, gets a store as its second user."""
    lines = ["%high = shl i32 %y, 8", "%both = or i32 %x, %high", "%next = add i32 %both, 1"]
    if also_store:
        lines.append(f"store i32 {also_store}, ptr %p")
    return function("i32 @low_byte(i32 %x, i32 %y, ptr %p)", *lines, "%r = and i32 %next, 255", "ret i32 %r")


def _survivors() -> set[str]:
    nodes = _nodes_after("combine", llc(low_byte(also_store="%high"), "riscv32"))
    return {node.opcode for node in nodes} & {"shl", "or", "add", "and"}


second_user = question(
    _survivors,
    "The store keeps the `shl`. The `or` still has one user, which demands only its low byte, so it goes.",
    "Ask of each node who its users are, and which bits they demand. Has the `or` gained a user?",
    wrong={
        "shl or add and": "The store does not use the `or`. What does the `or`'s only user demand of it?",
        "add and": "The store writes all 32 bits of `%high`, so something has to compute them.",
        "shl add": "Nothing else clears the upper 24 bits of the result, so the `and` has work to do.",
    },
)


def doubling(type: str) -> str:
    """A function that doubles, in memory, a value of this type."""
    lines = (f"%v = load {type}, ptr %p", f"%r = add {type} %v, %v", f"store {type} %r, ptr %p")
    return function("void @double(ptr %p)", *lines, "ret void")


def actions_on_add(real: LlcResult) -> list[str]:
    """What the type legalizer reported doing to the `add` nodes, in order: "split", "widen" and so on."""
    steps = [step for step in real.steps if step.phase == "legalize-types" and "(add)" in step.reason]
    return [step.rule.split()[0].lower() for step in steps]


type_actions = question(
    lambda: actions_on_add(llc(doubling("<6 x i32>"), "x86_64")),
    "Six is no power of two, so `v6i32` is widened to `v8i32`. That is too wide, so it is split.",
    "Go down the three rules with six lanes. Is the type that you get legal? If not, go down them again.",
    wrong={
        "split widen widen": "That would work, but LLVM first makes the number of lanes a power of two.",
        "split widen": "That would work, but LLVM first makes the number of lanes a power of two.",
        "widen": "That gives `v8i32`, of 256 bits, which is not legal yet.",
        "widen split split": "One split makes both halves, and each half is a legal `v4i32`.",
    },
)


def two_shuffles(first: list[int], second: list[int]) -> str:
    """A function that shuffles its argument by one mask, and the result by another."""
    lines = []
    for result, operand, mask in (("%a", "%v", first), ("%b", "%a", second)):
        lanes = ", ".join(f"i32 {lane}" for lane in mask)
        lines.append(f"{result} = shufflevector <4 x i32> {operand}, <4 x i32> poison, <4 x i32> <{lanes}>")
    return function("<4 x i32> @shuffled(<4 x i32> %v)", *lines, "ret <4 x i32> %b")


def _merged_mask() -> list[int]:
    nodes = _nodes_after("combine", llc(two_shuffles([1, 2, 3, 0], [3, 3, 0, 2]), "x86_64"))
    (shuffle,) = (node for node in nodes if node.opcode == "vector_shuffle")
    return list(shuffle.detail)


merged_shuffle = question(
    _merged_mask,
    "The second mask picks entries 3, 3, 0 and 2 of the first mask, which are 0, 0, 1 and 3.",
    "Let `%v` be `<0, 1, 2, 3>`. Write down `%a`, and then pick the lanes of `%b` from it.",
    wrong={"3 0 2 3": "That applies the two masks in the other order. `%b` picks its lanes from `%a`."},
)


def comparing(type: str, extension: str) -> str:
    """A function that compares two values, and extends the result to their type with `sext` or `zext`."""
    boolean = re.sub(r"i\d+", "i1", type)
    lines = (f"%c = icmp sgt {type} %x, %y", f"%r = {extension} {boolean} %c to {type}", f"ret {type} %r")
    return function(f"{type} @greater({type} %x, {type} %y)", *lines)


def _free_extensions() -> set[str]:
    machines = (("i32", "riscv32"), ("<4 x i32>", "aarch64"))
    free = set()
    for letter, ((type, target), extension) in zip("abcd", product(machines, ("zext", "sext"))):
        compare_and_return = 2
        if len(instructions(llc(comparing(type, extension), target).asm)) == compare_and_return:
            free.add(letter)
    return free


free_extensions = question(
    _free_extensions,
    "An extension is free where the comparison already gives its result: 1 for `zext`, and -1 for `sext`.",
    "`zext` turns true into 1, and `sext` into -1. What does each target's comparison give for true?",
    wrong={
        "a c": "AArch64's comparison gives -1 in a lane, and `zext` needs 1.",
        "b d": "RISC-V's comparison gives 1, and `sext` needs -1.",
    },
)


def _flipping(
    lanes: int = 4,
    lane: str = "i32",
    changed: str = "xor $T %n, $ONES",
    comparison: str = "sgt",
    arms: str = "$T %changed, $T %n",
) -> str:
    """A function that chooses, in each lane, between `changed` and %n."""
    text = function(
        "$T @f($T %x, $T %y, $T %n)",
        f"%c = icmp {comparison} $T %x, %y",
        f"%changed = {changed}",
        f"%r = select <{lanes} x i1> %c, {arms}",
        "ret $T %r",
    )
    return text.replace("$ONES", f"splat ({lane} -1)").replace("$T", f"<{lanes} x {lane}>")


MATCHES = (_flipping(), _flipping(8, "i16", comparison="ult"), _flipping(2, "i64", comparison="eq"))
NEAR_MISSES = (
    _flipping(arms="$T %n, $T %changed"),
    _flipping(changed="xor $T %y, $ONES"),
    _flipping(changed="xor $T %n, %y"),
    _flipping(changed="xor $T %n, splat (i32 5)"),
    _flipping(changed="xor $T %n, <i32 -1, i32 -1, i32 7, i32 -1>"),
    _flipping(changed="add $T %n, $ONES"),
)


@exercise(
    "First decline unless `IfTrue` is `IfFalse` with its bits flipped. `m_Not` can hold an `m_Specific`.",
    "The mask must be all ones where `Cond` is true. Which extension turns an `i1` that is 1 into -1?",
    "Return `DAG.getNode(ISD::XOR, DL, VT, IfFalse, Mask)`, with the mask from `getSExtOrTrunc`.",
)
def the_rule(answer: Any) -> str:
    """Write vselect(c, ~n, n) -> n ^ sext(c) in C++."""
    require_cpp_rule(answer, RULE_STUB)
    for source in (*MATCHES, *NEAR_MISSES):
        real = llc(source, "aarch64", rules=[answer])
        if real.steps and not (verdict := real.check()).proved:
            fault = "wrong" if verdict.status == "wrong" else "not proved"
            raise Wrong(f"Your rule fires here, and is {fault}.", source, repr(verdict))
        if source not in MATCHES:
            continue
        if not real.steps:
            raise Wrong("Your rule does not fire here, for aarch64.", source)
        if len(instructions(real.asm)) >= len(instructions(real.asm_without_rules)):
            raise Wrong("Your rule is right here, but saves no instruction.", source, real.asm)
    return "It saves an instruction at three types, and each firing in the functions tried is proved."
