"""Runs one IR pass by itself, with AMDGPU's address spaces."""

from typing import NamedTuple

from examples import target_named

from dagkit.check.compare import compare_modules
from dagkit.ir.parser import parse
from dagkit.ir.printer import print_block, print_module
from dagkit.ir.source import read
from dagkit.ir.values import Module
from dagkit.ir.verifier import verify
from dagkit.passes.context import AddressSpaces, Context
from dagkit.steps import Listing, StepLog

SPACES = AddressSpaces({0: "flat", 1: "global", 3: "local", 4: "constant", 5: "private"}, 0, frozenset({4}))


class Outcome(NamedTuple):
    before: Module
    after: Module
    log: StepLog

    @property
    def text(self):
        return print_module(self.after)

    def assert_same_behaviour(self, **keywords):
        verdict = compare_modules(self.before, self.after, target_named("amdgpu").memory_model, **keywords)
        assert verdict.ok and verdict.inputs, f"{verdict}\n{print_module(self.before)}\n{self.text}"


def run_pass(ir_pass, source, **options):
    module, log = parse(read(source)), StepLog()
    for function in module.definitions:
        listing = Listing(log, "ir", function.name, lambda f=function: f.blocks, print_block)
        ir_pass(function, Context(module, SPACES, options, listing))
        verify(function)
    return Outcome(parse(read(source)), module, log)
