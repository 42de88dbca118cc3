"""What exercises share: small functions to try an answer on, and what is required of the outcome."""

from collections.abc import Mapping
from typing import Any, TypeVar

from dagkit.api import Optimized, Result
from dagkit.check.verdict import Verdict
from dagkit.course.machinery.checklines import filecheck
from dagkit.course.machinery.judging import Watched, Wrong
from dagkit.dag.rule import Rule
from dagkit.view.boxes import scene_at
from dagkit.view.picture import Picture

Outcome = TypeVar("Outcome", Result, Optimized)


def function(head: str, *lines: str) -> str:
    """The IR of a function, from a head such as `i32 @f(i32 %x)` and the lines of its body."""
    body = "".join(f"  {line}\n" for line in lines)
    return f"define {head} {{\n{body}}}\n"


def arithmetic(type: str, *lines: str) -> str:
    """A function from lines such as `%r = add %x, %y`. It takes those of x, y and z that it uses."""
    arguments = [f"{type} {name}" for name in ("%x", "%y", "%z") if any(name in line for line in lines)]
    words = (line.split(maxsplit=3) for line in lines)
    typed = [f"{name} = {opcode} {type} {operands}" for name, _, opcode, operands in words]
    return function(f"{type} @f({', '.join(arguments)})", *typed, f"ret {type} %r")


def require_rule(answer: Any) -> Rule:
    """The answer, which must be a function marked with `@dagkit.rule`."""
    if not isinstance(answer, Rule):
        raise Wrong('The answer here is a rule: a function with `@dagkit.rule("opcode")` above it.')
    return answer


def require_function(answer: Any, what: str = "") -> Watched:
    """The answer, which must be a function. `what` ends the sentence that says so."""
    if not isinstance(answer, Watched):
        raise Wrong(f"The answer here is a function {what}.")
    return answer


def fired(rule: Rule, result: Result) -> bool:
    return any(step.code is rule.function for step in result.steps)


def require_fired(rule: Rule, result: Result, advice: str) -> None:
    """The rule must have made a step of this compilation. The advice is for one that just returns None."""
    if fired(rule, result):
        return
    reasons = [each.reason for each in result.missed if each.rule == rule.name]
    if rule.function not in result.log.called:
        cause = f"it was never called: it met no `{'` or `'.join(rule.opcodes)}` node."
    else:
        cause = f"it did not: {reasons[-1]}." if reasons else f"it returns `None`. {advice}"
    raise Wrong(f"Your rule should fire here, but {cause}", result.source.text, result.dag())


def require_same_behaviour(result: Result | Optimized, message: str = "", **keywords: Any) -> int:
    """Run `result.check(**keywords)`, and return how many inputs agreed.

    A difference raises Wrong, with the IR, the counterexample and a picture of the first wrong step.
    """
    return _verdict(result, message, **keywords).inputs


def _verdict(result: Result | Optimized, message: str, **keywords: Any) -> Verdict:
    verdict = result.check(**keywords)
    if verdict.ok:
        return verdict
    if verdict.counterexample is None:
        message = "Not checked: with your answer, dagkit cannot tell whether this function is right."
    evidence: list[Any] = [result.source.text, repr(verdict)]
    if verdict.step is not None and result.steps[verdict.step].root:
        scene = scene_at(result.steps, verdict.step)
        evidence.append(Picture(scene.dag, scene, "The first wrong step"))
    raise Wrong(message or "With your answer, this function no longer does what its IR says.", *evidence)


def require_test(test: str, patched: str, faulty: Mapping[str, str]) -> None:
    """CHECK lines must pass on the patched assembly, and fail on each faulty one, whose key says when."""
    if not (checked := filecheck(test, patched)):
        raise Wrong("Your test fails with the patch on.", checked.report)
    for when, asm in faulty.items():
        if filecheck(test, asm):
            raise Wrong(f"Your test also passes {when}. This is the assembly that it lets through:", asm)


class Trials:
    """Checks one compilation after another. As text, it is a sentence that says what is then known.

    With `prove`, testing is not enough: each step of the answer's rules must be proved.
    """

    def __init__(self, message: str = "", count: int = 8, prove: bool = False) -> None:
        self._message, self._count, self._needs_proof = message, count, prove
        self._verdicts: list[Verdict] = []

    def check(self, result: Outcome, **keywords: Any) -> Outcome:
        """The result, which must behave as its IR does. The keywords are those of `result.check`."""
        verdict = _verdict(result, self._message, count=self._count, **keywords)
        if self._needs_proof and any(report.status == "tested" for report in verdict.rules):
            message = "No test failed, but this exercise needs a proof. The verdict says why there is none."
            raise Wrong(message, result.source.text, repr(verdict))
        self._verdicts.append(verdict)
        return result

    def __str__(self) -> str:
        functions, inputs = len(self._verdicts), sum(verdict.inputs for verdict in self._verdicts)
        statuses = {report.status for verdict in self._verdicts for report in verdict.rules}
        if "proved" in statuses and "tested" not in statuses:
            return f"Proved: in these {functions} functions, each step of yours is right for every input."
        return f"Tested, not proved: {functions} functions behave as they should on {inputs} inputs."
