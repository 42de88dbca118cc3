"""Lesson 13: one combine in Python, in C++ and in TableGen, and its lit test."""

import re
import shlex
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dagkit import compile, llc
from dagkit.course.machinery.checklines import Checked
from dagkit.course.machinery.cpp_answers import require_cpp_rule
from dagkit.course.machinery.judging import Wrong, exercise, question
from dagkit.course.machinery.trials import Trials, function, require_fired, require_rule
from dagkit.errors import Error, Source
from dagkit.llvm.cpp import CppRule
from dagkit.llvm.runner import run_program
from dagkit.llvm.toolchain import NoToolchain, find_toolchain

HERE = Path(__file__).parent
the_patch = CppRule(Source("the_patch", (HERE / "sum_minus_min.cpp").read_text(encoding="utf-8")))
_ignoring_uses = CppRule(Source("ignoring_uses", the_patch.source.text.replace("!SavesWork || ", "")))
# Real targets have both `smin` and `smax`, or neither. Loaded before a rule, this takes `smax` away.
_without_smax = CppRule(Source("without_smax", (HERE / "without_smax.cpp").read_text(encoding="utf-8")))
GUARDS_STUB = """
SDValue combine(SDNode *N, SelectionDAG &DAG) {
  SDValue X, Y;
  auto Sum = m_Add(m_Value(X), m_Value(Y));
  auto Min = m_SMin(m_Deferred(X), m_Deferred(Y));
  if (!sd_match(N, m_Sub(Sum, Min)))
    return SDValue();
  EVT VT = N->getValueType(0);
  // YOUR CODE HERE
  return DAG.getNode(ISD::SMAX, SDLoc(N), VT, X, Y);
}
"""


class _Toolchain:
    """True once the toolchain is there. Until then, it shows how to get it."""

    def lack(self) -> str:
        try:
            find_toolchain()
        except NoToolchain as lack:
            return f"Skipped. {lack.cause}."
        return ""

    def __bool__(self) -> bool:
        return not self.lack()

    def __repr__(self) -> str:
        return self.lack() or "The toolchain is here."


toolchain = _Toolchain()


def lit(test: str, rules: Sequence[CppRule] = ()) -> Checked:
    """Run a test's RUN lines in a shell, as lit does, with the real llc and FileCheck."""
    if not (lines := re.findall(r"RUN:(.*)", re.sub(r"\\\n.*?RUN:", "", test))):
        raise Error("this test has no RUN line, so nothing would run")
    tools = {name: [find_toolchain().program(name)] for name in ("llc", "FileCheck")}
    tools["llc"] += [f"-load={rule.library()}" for rule in rules]
    script = [f'{name}() {{ timeout 30 {shlex.join(words)} "$@"; }}' for name, words in tools.items()]
    script += ["set -eo pipefail", *(line.replace("%s", "test.ll") for line in lines)]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "test.ll").write_text(test, encoding="utf-8")
        status, _, report = run_program("lit", ["bash", "-c", "\n".join(script)], "", 60, folder)
    return Checked(status == 0, report.partition("Input file:")[0].strip())


def tablegen(patterns: str) -> list[str]:
    """What llvm-tblgen's instruction selector for the toy target would match, and what it would make."""
    real = find_toolchain()
    command = [real.program("llvm-tblgen"), "-gen-dag-isel", f"-I{real.headers}", f"-I{HERE}"]
    status, tables, report = run_program("llvm-tblgen", command, f'include "toy.td" {patterns}\n', 60)
    if status:
        raise Error("llvm-tblgen says: " + report.partition("error: ")[2].partition("\n")[0])
    untyped = re.sub(r"[\w?]+:\{[^}]*\}:(?=\$)|:\{[^}]*\}", "", tables)
    pairs = re.findall(r"Src: (.*) - Complexity.*\n.*Dst: (.*)", untyped)
    return [f"{source}  ->  {result}" for source, result in pairs]


def _case(type: str = "i32", inner: str = "smin", operands: str = "%x %y", shared: str = "") -> str:
    a, b = operands.split()
    lines = [f"%sum = add {type} %x, %y", f"%min = call {type} @llvm.{inner}.{type}({type} {a}, {type} {b})"]
    lines += [f"store volatile {type} {name}, ptr %p" for name in shared.split()]
    head = f"{type} @f({type} %x, {type} %y, {type} %z{', ptr %p' * bool(shared)})"
    return function(head, *lines, f"%r = sub {type} %sum, %min", f"ret {type} %r")


MATCHES = (_case(), _case(operands="%y %x"), _case("i64"))
NEAR_MISSES = [_case(inner="umin"), _case(inner="smax"), _case().replace("add", "mul")]
NEAR_MISSES += [_case(operands=operands) for operands in ("%x %z", "%z %y", "%x %x")]


@exercise(
    'The operands of the `sub` must have the opcodes `"add"` and `"smin"`.',
    'Both must have the same two operands, in either order. Then return `x.apply("smax", y)`.',
)
def prototype(answer: Any) -> str:
    """Write (x + y) - smin(x, y) -> smax(x, y) in Python."""
    rule, trials = require_rule(answer), Trials(prove=True)
    for source in (*MATCHES, *NEAR_MISSES):
        result = trials.check(compile(source, "nvptx", rules=[rule]))
        if source in MATCHES:
            require_fired(rule, result, "The `smin` may have its operands the other way round.")
    return f"It fires in either order. {trials}"


def _spoiled_pairs() -> set[str]:
    right, got = (compile(_case(inner=inner), "nvptx") for inner in ("umin", "smin"))
    pairs = {"a": (3, 5), "b": (-3, 5), "c": (-3, -5), "d": (0, -1)}
    return {name for name, pair in pairs.items() if right.run("f", *pair, 0) != got.run("f", *pair, 0)}


wrong_pairs = question(
    _spoiled_pairs,
    "Signed and unsigned comparison disagree just when the signs differ.  "
    "With `umin` in the pattern, the result must be `umax`.",
    "Unsigned, -3 is 4294967293. Which of each pair is the larger when signed, and which when unsigned?",
    wrong={"b c d": "-3 is larger than -5, signed or not.", "b": "Unsigned, -1 is the largest number."},
)


@exercise(
    "`N->getOperand(0)` is the `add`, and operand 1 the `smin`. Decline if neither has one use.",
    "Decline unless `DAG.getTargetLoweringInfo().isOperationLegal(ISD::SMAX, VT)`.",
)
def guards(answer: Any) -> str:
    """Write the C++ rule with its two guards."""
    require_cpp_rule(answer, GUARDS_STUB)
    gains = (*MATCHES, _case(shared="%sum"), _case(shared="%min"))
    for source in (*gains, *NEAR_MISSES):
        real = llc(source, "nvptx64", rules=[answer])
        if real.steps and not (verdict := real.check()).proved:
            raise Wrong("Your rule fires here, and is not proved.", source, repr(verdict))
        if source in gains and not real.steps:
            raise Wrong("Your rule does not fire here, for nvptx64, though it would save work.", source)
    if llc(shared := _case(shared="%sum %min"), "nvptx64", rules=[answer]).steps:
        raise Wrong("Your rule fires here, though the `add` and the `smin` both have to stay.", shared)
    for target, source in (("riscv32", _case("i32")), ("riscv64", _case("i64"))):
        without, with_zbb = (llc(source, target, features=zbb, rules=[answer]) for zbb in ("", "+zbb"))
        if without.steps or not with_zbb.steps:
            raise Wrong(f"For {target}, fire here with `+zbb`, where `smax` is legal, and only then.", source)
    if llc(_case(), "nvptx64", rules=[_without_smax, answer]).steps:
        advice = "Ask whether the node that your rule makes is legal."
        raise Wrong(f"Your rule fires on a target that has `smin` but no `smax`. {advice}", _case())
    return "In the functions tried, it fires just where it helps, and its result is proved for all inputs."


@exercise(
    "Copy `@larger` under a new name. Add the arguments `ptr %p, ptr %q`, and store `%sum` and `%min`.",
    "Give it a `CHECK-LABEL` of its own, and then `CHECK: sub a0`. A bare `sub` can match in a name.",
)
def the_test(answer: Any) -> str:
    """Write a lit test that passes with the patch, and fails without it or without its check of uses."""
    if not (checked := lit(str(answer), [the_patch])):
        raise Wrong("Your test fails with the patch.", checked.report)
    if lit(str(answer)):
        raise Wrong("Your test also passes without the patch.")
    if lit(str(answer), [_ignoring_uses]):
        raise Wrong("Your test also passes with a rule that ignores uses. Check for a `sub` that must stay.")
    return "It passes with the patch, and fails without it or its check of uses. This is ready for review."


@exercise("The source is `(sub (or GPR:$x, GPR:$y), GPR:$y)`. Which operand does `ANDN` invert?")
def the_pattern(answer: Any) -> str:
    """Write the TableGen pattern for (x | y) - y."""
    if not (matches := tablegen(str(answer))):
        raise Wrong("This text has no pattern. One starts with `def : Pat<`.")
    for match in matches:
        last_first = dict.fromkeys(reversed(re.findall(r"\$\w+", match)))
        y, x, *_ = [*last_first, "", ""]  # as ANDN has them
        if match not in [f"(sub (or {a}, {b}), {y})  ->  (ANDN {x}, {y})" for a, b in ((x, y), (y, x))]:
            raise Wrong("llvm-tblgen takes this, but it is not `(x | y) - y  ->  x & ~y`.", match)
    return f"llvm-tblgen takes it, and would match {len(matches)} shapes: the `or` both ways round."
