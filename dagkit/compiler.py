"""The whole pipeline: parse, run the IR passes, take each block through the DAG, finish, and print."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property

from dagkit.dag.function import FunctionLowering
from dagkit.dag.pipeline import lower_function
from dagkit.dag.target import Additions
from dagkit.errors import Error, Source, Unsupported
from dagkit.ir.layout import DataLayout
from dagkit.ir.parser import find_layout, find_target_line, parse
from dagkit.ir.printer import print_block
from dagkit.ir.values import Function, Module
from dagkit.machine.clean_up import machine_cse
from dagkit.machine.ir import MachineBlock
from dagkit.passes.clean_up import early_cse, remove_unreachable_blocks
from dagkit.passes.context import Context, Pass
from dagkit.passes.instcombine import instcombine
from dagkit.passes.lower_memory_intrinsics import lower_memory_intrinsics
from dagkit.passes.lower_switch import lower_switch
from dagkit.steps import Listing, StepLog
from dagkit.targets.base import Target


class Transformation:
    """A module on its way through some IR passes, with the record of what they do."""

    def __init__(self, source: Source, target: Target, use_file_layout: bool) -> None:
        if use_file_layout:
            target = target.with_layout(DataLayout(_merged_layout(target.data_layout, find_layout(source))))
        self.source, self.target, self.options = source, target, target.options
        self.module = parse(source, target.layout)
        self.log = StepLog()
        self.steps, self.missed = self.log.steps, self.log.missed

    @cached_property
    def original(self) -> Module:
        """The module as it was read. The passes edit `module` in place."""
        return parse(self.source, self.target.layout)

    def run_passes(self, function: Function, passes: Sequence[Pass]) -> None:
        listing = Listing(self.log, "ir", function.name, lambda: function.blocks, print_block)
        listing.step(parse, "This is the function as it was read.")
        for ir_pass in passes:
            ir_pass(function, Context(self.module, self.target.spaces, self.options, listing))

    @contextmanager
    def keeping_steps(self) -> Iterator[None]:
        """A refusal carries the steps that led up to it."""
        try:
            yield
        except Error as error:
            error.steps = self.steps
            raise


class Compilation(Transformation):
    """A module compiled to assembly."""

    def __init__(self, source: Source, target: Target, use_file_layout: bool, own: Additions) -> None:
        super().__init__(source, target.with_additions(own), use_file_layout)
        self.rules, self.lowerings, self.known_bits, self.patterns = own
        self.functions: dict[str, FunctionLowering] = {}
        with self.keeping_steps():
            self._check_layout()
            for function in self.module.definitions:
                self._compile(function)
            self.asm_lines = self.target.print_module(self.module, list(self.functions.values()))
        self.asm = "".join(f"{line.text}\n" for line in self.asm_lines)

    def _compile(self, function: Function) -> None:
        self.run_passes(function, self._ir_passes())
        lowering = self.functions[function.name] = FunctionLowering(function, self.module, self.target)
        lower_function(lowering, self.rules, self.log)
        machine = lowering.machine
        listing = Listing(self.log, "machine", function.name, lambda: machine.blocks, MachineBlock.text)
        listing.step(FunctionLowering.connect_blocks)
        clean_up = [machine_cse] if self.options["opt_level"] and self.options["machine_cse"] else []
        for machine_pass in (*clean_up, *self.target.machine_passes()):
            machine_pass(machine, listing)

    def _ir_passes(self) -> list[Pass]:
        passes: list[Pass] = [remove_unreachable_blocks, *self.target.early_ir_passes()]
        if self.options["opt_level"] and self.target.spaces.constant:
            passes.append(instcombine)
        if self.options["opt_level"] and self.options["ir_cse"]:
            passes.append(early_cse)
        return [*passes, lower_switch, lower_memory_intrinsics, *self.target.ir_passes()]

    def _check_layout(self) -> None:
        ours, used = DataLayout(self.target.data_layout), self.target.layout
        if any(ours.pointer_bits(space) != used.pointer_bits(space) for space in self.target.spaces.names):
            raise Unsupported(
                f"a data layout with other pointer sizes than {self.target.triple}; "
                "name the target (-mtriple) to use its own layout",
                find_target_line("datalayout", self.source)[1],
            )

    @property
    def symbols(self) -> dict[str, str]:
        """What each function and global variable is called in the assembly."""
        names = (*self.module.functions, *self.module.variables)
        return {name: self.target.symbol_name(name) for name in names}

    @cached_property
    def stats(self) -> dict[str, int]:
        """Counts of the nodes built, the steps taken, and the instructions that came out."""
        functions = [lowering.machine for lowering in self.functions.values()]
        descs = [instruction.desc for function in functions for instruction in function.instructions()]
        return {
            "nodes": sum(len(step.added) for step in self.steps if step.phase == "build"),
            "steps": len(self.steps),
            "missed": len(self.missed),
            "instructions": sum(line.is_instruction for line in self.asm_lines),
            "loads": sum(desc.may_load for desc in descs),
            "stores": sum(desc.may_store for desc in descs),
        }


def _merged_layout(ours: str, files: str) -> str:
    """The target's layout, with whatever the file says in its place."""
    parts = {part.partition(":")[0]: part for part in f"{ours}-{files}".split("-") if part}
    return "-".join(parts.values())
