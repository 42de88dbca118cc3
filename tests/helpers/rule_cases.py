"""A table of rules, each with a function that it fires on and the status that `check()` should give."""

from functools import cache, wraps
from typing import Any, NamedTuple

from judges import ROOT

import dagkit
from dagkit.api.loader import import_file

INPUTS = 4  # few, so that it is the prover that finds a fault


@cache
def rv32(boolean_contents="zero_or_one"):
    """The course's own target. With other booleans, only its DAGs mean anything."""
    target = import_file(ROOT / "notebooks" / "rv32.py").RV32
    return type("RV32", (target,), {"boolean_contents": boolean_contents})


def only_once(opcode, rewrite, phase):
    @dagkit.rule(opcode)
    @wraps(rewrite)
    def rule(dag, node):
        has_fired = any(step.rule == rewrite.__name__ for step in dag.log.steps)
        return None if has_fired or phase not in (None, dag.phase) else rewrite(dag, node)

    return rule


class Case(NamedTuple):
    function: Any
    opcode: str
    source: str
    target: Any
    status: str
    role: str  # the keyword of `dagkit.compile` that takes the function
    phase: str | None
    settings: dict

    def compile(self):
        if self.role == "known_bits":
            own = {self.opcode: self.function}
        else:
            own = [only_once(self.opcode, self.function, self.phase)]
        return dagkit.compile(self.source, self.target, **{self.role: own}, **self.settings)

    def judged(self):
        """The status, and the words for it."""
        try:
            verdict = self.compile().check(count=INPUTS)
        except dagkit.Error as refusal:
            return "refused", str(refusal)
        if any(report.status.startswith("never") for report in verdict.rules):
            return "never fired", str(verdict)
        return verdict.status, str(verdict)


class Cases(dict):
    """Calling it gives a decorator that adds a case. `status` is what most of them should get."""

    def __init__(self, status):
        self.status = status

    def __call__(self, opcode, source, target="nvptx", status=None, role="rules", phase=None, **settings):
        def add(function):
            assert function.__name__ not in self
            expected = status or self.status
            self[function.__name__] = Case(function, opcode, source, target, expected, role, phase, settings)
            return function

        return add


def find(dag, opcode, number=0):
    """One of the nodes with this opcode, counted from the oldest."""
    return [node for node in dag.nodes.values() if node.opcode == opcode][number]


def rebuilt(dag, node, *operands, flags=(), detail=None):
    """The results of a node like this one, with other operands, flags or another detail."""
    operands, detail = operands or node.operands, detail or node.detail
    return dag.node(node.opcode, node.types, *operands, flags=flags, detail=detail).node.results


def frozen(value):
    return value.apply("freeze")
