"""Wrong variants of dagkit's own rules are refuted.

`DAGKIT_MUTANTS=1000 pytest -s` tries them all, and prints what became of them.
"""

import os
import random
import re
import sys
from collections import Counter
from functools import cache
from itertools import product
from typing import NamedTuple

import float_templates
import integer_templates
import memory_templates
import pytest
from mutants import functions_in, mutants

import dagkit
from dagkit.dag.legalizer import expand_floats, expand_integers
from dagkit.dag.legalizer import memory as awkward_accesses
from dagkit.dag.rule import rules_of
from dagkit.dag.rules import algebra, chains, constants, extensions, memory, selects, store_merging
from dagkit.ops import mask
from dagkit.prove.steps import prove_steps

WORK = 300_000
MAX_RUN = 6  # of the programs that a mutant changes


def integer_programs():
    templates = (
        *integer_templates.FOR_COMBINES,
        *integer_templates.FOR_EXPANSIONS,
        *integer_templates.LOOK_ALIKES,
    )
    for template in templates:
        if text := integer_templates.function(template, 8):
            yield text, "nvptx", {"rules": rules_of(expand_integers)}


def float_programs():
    for text in float_templates.functions("float"):
        yield text, "nvptx", {"rules": rules_of(expand_floats)}


# For each family: its modules, the programs that they are tried on, and how many mutants the suite tries.
FAMILIES = {
    "integers": ((algebra, constants, extensions, selects, expand_integers), integer_programs, 12),
    "floats": ((expand_floats,), float_programs, 6),
    "memory": ((memory, chains, store_merging, awkward_accesses), memory_templates.compilations, 16),
}


class Program(NamedTuple):
    text: str
    target: str
    options: dict
    called: set  # the code of each function that compiling it calls
    steps: str  # as it is compiled without a mutant

    def compile(self):
        return dagkit.compile(self.text, self.target, **self.options)


def effects(result):
    return [
        (step.added, step.changed, step.root)
        for step in result.steps
        if step.phase.startswith(("combine", "legal"))
    ]


@cache
def programs(family):
    found, (_, compilations, _) = [], FAMILIES[family]
    for text, target, options in compilations():
        called = set()
        sys.settrace(lambda frame, event, argument, called=called: called.add(frame.f_code))
        try:
            result = dagkit.compile(text, target, **options)
        finally:
            sys.settrace(None)
        found.append(Program(text, target, options, called, repr(effects(result))))
    return found


def inputs_for(function):
    """Edges and random numbers if it takes only integers. Otherwise `check` makes its own."""
    if not all(str(argument.type).startswith("i") for argument in function.arguments):
        return None
    rng, pools = random.Random(0), []
    for argument in function.arguments:
        bits = argument.type.bits
        numbers = [
            *range(9),
            -1,
            -2,
            mask(bits - 1),
            1 << bits - 1,
            *(rng.getrandbits(bits) for _ in range(9)),
        ]
        pools.append([number & mask(bits) for number in numbers])
    rows = list(product(*pools))
    return rng.sample(rows, min(len(rows), 200)) if function.arguments else None


def runs_wrong(result):
    """The judge that knows nothing of the prover: the interpreter against the assembly."""
    return result.check(inputs=inputs_for(result.module.functions["f"])).counterexample is not None


def fate(mutant, family):
    """What the prover makes of a mutant. If it finds nothing, the mutant is run."""
    modules, _, _ = FAMILIES[family]
    rules = {rule.function for rule in rules_of(*modules)}
    if mutant.function in rules:
        rules = {mutant.function}
    reached = [program for program in programs(family) if mutant.function.__code__ in program.called]
    changed = []
    with mutant.in_place():
        for program in reached:
            try:
                result = program.compile()
            except Exception:
                return "crashes"
            if repr(effects(result)) == program.steps:
                continue
            indices = [index for index, step in enumerate(result.steps) if step.code in rules]
            if any(proof.status == "refuted" for _, proof in prove_steps(result, indices, WORK)):
                return "refuted"
            changed.append(result)
        if not changed:
            return "changes nothing"
        return "missed" if any(map(runs_wrong, changed[:: len(changed) // MAX_RUN + 1])) else "runs right"


@pytest.mark.parametrize("family", FAMILIES)
def test_wrong_variants_of_our_rules_are_refuted(family, monkeypatch):
    monkeypatch.setattr("dagkit.check.own_steps.OwnSteps.prove", lambda own: None)
    modules, _, count = FAMILIES[family]
    functions = [
        function
        for function in functions_in(*modules)
        if not re.match("bitcast|build_|extract_", function.__name__)
    ]
    everyone = [mutant for function in functions for mutant in mutants(function)]
    count = min(int(os.environ.get("DAGKIT_MUTANTS", count)), len(everyone))
    fates = Counter()
    for mutant in random.Random(1).sample(everyone, count):
        fates[outcome := fate(mutant, family)] += 1
        if outcome in ("missed", "runs right"):
            print(outcome, mutant.function.__name__, mutant.change)
    print(f"{family}, {count} of {len(everyone)} mutants: {dict(fates)}")
    assert fates["refuted"] and not fates["missed"]
