"""Lesson 14: miscompiles of real LLVM. Their inputs and dumps are in the course's folder `miscompiles`."""

import os
import sysconfig
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import dagkit
from dagkit.course.machinery.editions import COURSE
from dagkit.course.machinery.judging import exercise, question
from dagkit.course.machinery.llvm_output import dag_after
from dagkit.course.machinery.trials import Trials, function, require_fired, require_rule
from dagkit.dag.node import Value
from dagkit.errors import Error
from dagkit.llvm.process import run_program
from dagkit.llvm.toolchain import find_toolchain

MISCOMPILES = COURSE / "notebooks" / "miscompiles"
POWERPC = "powerpc-unknown-openbsd"
REDUCE_SECONDS = 300  # of CPU time


def case(name: str) -> str:
    """The text of a file in `miscompiles`."""
    return (MISCOMPILES / name).read_text(encoding="utf-8")


def machine_code(dump: str) -> str:
    """The instructions that a dump of one function ends with."""
    listing = dagkit.read_dump(dump)[-1].texts or {}
    lines = "\n".join(listing.values()).splitlines()
    return "\n".join(line.strip() for line in lines if line.startswith("  ") and "liveins" not in line)


def llvm_reduce(source: str, test: str, *flags: str) -> str:
    """Run the real llvm-reduce on this IR, with this script as its test, and give the IR that is left."""
    program = find_toolchain().program("llvm-reduce")
    path_with_dagkit = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    with tempfile.TemporaryDirectory() as folder:
        big, script, small = (Path(folder, name) for name in ("big.ll", "test.sh", "reduced.ll"))
        big.write_text(source, encoding="utf-8")
        script.write_text(test.lstrip(), encoding="utf-8")
        script.chmod(0o700)
        command = ["env", f"PATH={path_with_dagkit}", program, "--test=./test.sh", *flags, big.name]
        status, _, report = run_program("llvm-reduce", command, "", REDUCE_SECONDS, folder)
        if status:
            raise Error("llvm-reduce says: " + report.strip().rpartition("\n")[2])
        return (small if small.exists() else big).read_text(encoding="utf-8")


def _refuted_phase() -> str:
    report = dagkit.audit(case("two-rotates.llvm14.txt"))
    return next(finding.phase for finding in report.findings if finding.status == "refuted")


wrong_phase = question(
    _refuted_phase,
    "The built DAG still has both rotates, and the combiner's has none. Later phases only pass that on.",
    "Find the last DAG that still has the rotates. The phase that made the next DAG is at fault.",
    wrong={
        "build": "That DAG rotates right by 9 and then left by 7, as the IR does.",
        "legalize-types": "The DAG that this phase was given is wrong already.",
        "select": "The selector was given a DAG that only truncates `%v`, and was faithful to it.",
    },
)


def _rotates(bits: int, right: int, left: int) -> str:
    type = f"i{bits}"
    return function(
        f"{type} @spin({type} %v)",
        f"%a = call {type} @llvm.fshr.{type}({type} %v, {type} %v, {type} {right})",
        f"%b = call {type} @llvm.fshl.{type}({type} %a, {type} %a, {type} {left})",
        f"ret {type} %b",
    )


def _places_rotated() -> int:
    """Run a rotate of 1 by the amount that LLVM 14 made, and see where the bit lands."""
    source = function("i11 @f(i11 %v)", "%r = call i11 @llvm.fshl.i11(i11 %v, i11 %v, i11 -2)", "ret i11 %r")
    rotated: int = dagkit.compile(source, "nvptx").run("f", 1, stage="ir")
    return rotated.bit_length() - 1


places_rotated = question(
    _places_rotated,
    "Unsigned, -2 is 2046, which is 186 times 11. So the node rotates by nothing, and LLVM rightly drops it.",
    "With 11 bits, -2 has the same bits as 2048 - 2. Divide that by 11.",
    wrong={
        9: "That is the amount that was meant. But the node reads its amount as an unsigned `i11`.",
        2046: "That is the amount, unsigned. Now take it modulo the width.",
    },
)

# Each is a width, and the amounts to the right and to the left.
FORWARDS = ((11, 2, 9), (11, 7, 8), (13, 1, 12), (32, 7, 9))
BACKWARDS = ((11, 9, 7), (11, 2, 1), (12, 9, 7), (24, 20, 3), (7, 5, 4), (32, 9, 7), (48, 9, 7), (63, 9, 7))
BACKWARDS_PAST_THE_WIDTH = ((11, 12, 2), (11, 25, 2), (11, 2000, 2))


@exercise(
    "The subtraction goes wrong only if its result is negative.",
    "Return `None` if `left.constant < right.constant`.",
)
def the_guard(answer: Any) -> str:
    """Keep the fold of two rotates from making a negative amount."""
    rule, trials = require_rule(answer), Trials(prove=True)
    for amounts in (*BACKWARDS, *BACKWARDS_PAST_THE_WIDTH, *FORWARDS):
        result = trials.check(dagkit.compile(_rotates(*amounts), "nvptx", rules=[rule]))
        if amounts in FORWARDS:
            require_fired(rule, result, "The amount is not negative here, so the fold is right.")
    return f"It still merges rotates where that is safe. {trials}"


def _smallest_spoiled_input() -> int:
    """LLVM 14 stores all of %v's second byte. The smallest input on which that differs has one bit set."""
    lines = ("%cut = trunc i16 %v to i13", "%down = lshr i13 %cut, 8", "%high = trunc i13 %down to i8")
    right = dagkit.compile(function("i8 @high(i16 %v)", *lines, "ret i8 %high"), "nvptx")
    one_bit_values = (1 << bit for bit in range(16))
    return next(value for value in one_bit_values if right.run("high", value, stage="ir") != value >> 8)


smallest_input = question(
    _smallest_spoiled_input,
    "The `trunc` to `i13` clears bits 13 to 15, and the merged store keeps them. Bit 13 is worth 8192.",
    "Which bits of `%v` does the `trunc` to `i13` throw away? Bits are numbered from 0.",
    wrong={
        256: "For 256, both DAGs store 0 and then 1.",
        4096: "That is bit 12, the top bit of an `i13`, which both DAGs keep.",
    },
)

AND_FORMS: dict[str, Callable[[Value, Value], Value]] = {
    "a": lambda condition, arm: condition.apply("freeze") & arm,
    "b": lambda condition, arm: condition & arm.apply("freeze"),
    "c": lambda condition, arm: (condition & arm).apply("freeze"),
}


def _is_proved(form: Callable[[Value, Value], Value]) -> bool:
    rule = dagkit.rule("select")(lambda dag, node: form(*node.operands[:2]))
    return dagkit.prove(rule, "%r = select i1 %c, i1 %arm, i1 false").status == "proved"


where_to_freeze = question(
    lambda: {letter for letter, form in AND_FORMS.items() if _is_proved(form)},
    "A frozen `t8` is 0 or 1, and an `and` of either with 0 is 0.",
    "Let `t5` be 0 and `t8` be poison. The `select` gives 0. What may each of the three give?",
    wrong={
        "a": "In the counterexample `t5` is 0. It is `t8` that is poison, and it still reaches the `and`.",
        "c": "That `and` is poison, and a frozen poison may be 1. The `select` gives 0.",
        "b c": "In c, the `and` is poison, and a frozen poison may be 1. The `select` gives 0.",
    },
)


def _wrong_operand() -> list[str]:
    """The store of a word, and the address that the selected load gives as its result 1."""
    selected = dag_after("select", dagkit.llc(case("wrong-result-number.ll"), POWERPC).steps).snapshot
    ids = {node.opcode: node.id for node in selected.nodes.values()}
    return [f"t{ids['STW']}", f"t{ids['LWZU']}:1"]


wrong_operand = question(
    _wrong_operand,
    "`STW` stores `t50`, the loaded number, in place of `t50:1`, the address. The selector lost the `:1`.",
    "Before selection, `t28` stores `t38`. Follow its shifts back: which result of `t40` is it made of?",
    "`t38` puts the two halves of `t40:1` together again. The load `t40` has become `t50`.",
    wrong={
        "t28 t40:1": "Right, but in the selected DAG the load has another name.",
        "t28 t50:2": "Result 2 of the load is its chain.",
        "t16 t50:1": "`t16` returns the loaded number, as the IR does.",
    },
)
