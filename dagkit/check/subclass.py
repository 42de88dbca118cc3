"""What a subclass of `Target` has in its own tables. It is the caller's work, as what `rules=` adds is."""

import time
from collections.abc import Callable, Collection, Iterable
from itertools import islice
from typing import Any

from dagkit.check.verdict import RuleReport, Verdict
from dagkit.check.wording import Counterexample
from dagkit.compiler import Compilation
from dagkit.dag.rule import Rule
from dagkit.dag.target import Additions
from dagkit.prove.deadline import until

MAX_STEPS, MAX_SECONDS = 20, 10  # of those that did not happen, and are proved all the same


def _is_the_callers(function: Callable[..., Any]) -> bool:
    """Its `__module__` will not do, since `functools.wraps` copies that."""
    return not getattr(function, "__globals__", {}).get("__name__", "").startswith("dagkit.")


def _callers(rules: Iterable[Rule]) -> list[Rule]:
    return [rule for rule in rules if _is_the_callers(rule.function)]


def rules_in_tables(compilation: Compilation) -> list[Rule]:
    target = compilation.target
    return _callers((*target.rules, *target.type_lowerings, *target.lowerings))


def known_bits_in_tables(compilation: Compilation) -> list[str]:
    """The opcodes."""
    return [opcode for opcode, transfer in compilation.target.known_bits.items() if _is_the_callers(transfer)]


def refute_on_nodes_never_met(
    compilation: Compilation, functions: Collection[str], inputs: int
) -> Verdict | None:
    """A target's combines come after dagkit's, which may take away the very node that one is wrong on.

    So they are also proved as they would fire if they came first.
    """
    combines = _callers(compilation.target.rules)
    opcodes = {opcode for rule in combines for opcode in rule.opcodes}
    if opcodes.isdisjoint(node.opcode for step in compilation.steps for node in step.added):
        return None
    from dagkit.prove.steps import prove_steps  # z3 is slow to load

    own = Additions([*compilation.rules, *combines], compilation.lowerings, {}, compilation.patterns)
    try:
        trial = Compilation(compilation.source, compilation.target, False, own)
    except Exception:  # they may count on what dagkit's combines do first
        return None
    codes = {rule.function for rule in combines}
    fired = (
        index for index, step in enumerate(trial.steps) if step.code in codes and step.function in functions
    )
    with until(time.monotonic() + MAX_SECONDS):
        proofs = list(prove_steps(trial, islice(fired, MAX_STEPS)))
    for index, proof in proofs:
        if example := proof.counterexample:
            step = trial.steps[index]
            what = f"{example.what or f'a value in %{step.block}'} (by proof)"
            found = Counterexample(
                step.function, {}, (example.given,), what, example.expected, example.got, None
            )
            culprit = (
                f"if {step.rule} fires. Here another combine took its node first, so this assembly is right"
            )
            return Verdict(
                inputs, found, "dag", None, step.rule, culprit, rules=(RuleReport(step.rule, "wrong"),)
            )
    return None
