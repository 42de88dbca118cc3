"""x86-64, as generic code sees it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from dagkit.dag.builder import Builder
from dagkit.dag.convention import Convention
from dagkit.dag.function import FunctionLowering
from dagkit.dag.node import MemOperand, Value
from dagkit.dag.target import MachinePass, Target
from dagkit.dag.types import i8
from dagkit.errors import Unsupported
from dagkit.ir import values as ir
from dagkit.machine.assembly import Line
from dagkit.machine.coalescer import coalesce_copies
from dagkit.machine.phi_elimination import eliminate_phis
from dagkit.machine.two_address import lower_two_address
from dagkit.switches import Options
from dagkit.targets.x86 import calls, nodes, passes, printer
from dagkit.targets.x86.convention import INCOMING, system_v
from dagkit.targets.x86.instructions import PATTERNS
from dagkit.targets.x86.lowering import LOWERINGS
from dagkit.targets.x86.registers import CLASSES

if TYPE_CHECKING:
    from dagkit.run.executor import Assembly, Executor


class X86(Target):
    name = "x86"
    triple, architectures = "x86_64-unknown-linux-gnu", ("amd64",)
    switches = ("cse", "store_chains", "alias_depth")
    data_layout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
    register_classes = CLASSES
    shift_amount_type = i8
    widest_merged_store = 8
    patterns = PATTERNS
    lowerings = LOWERINGS
    meanings = nodes.MEANINGS
    semantics = nodes.SEMANTICS

    def __init__(self, triple: str, cpu: str, features: str, options: Options) -> None:
        if re.search(r"-(win|mingw|cygwin|uefi|apple|darwin|macos)|x32", triple):
            raise Unsupported(
                f"the target '{triple}'; x86 code is for System V and ELF, as in x86_64-linux-gnu"
            )
        super().__init__(triple, cpu, features, options)

    @classmethod
    def triple_for(cls, wanted: str) -> str | None:
        return cls.triple if wanted == "x86-64" else super().triple_for(wanted)

    def allows_access(self, memory: MemOperand) -> bool:
        """Whatever fits a register exactly can be touched at any alignment."""
        return memory.type in CLASSES

    def convention(self, function: ir.Function) -> Convention:
        calls.check_convention(function, function.position)
        arguments = [(each.type, each.attributes) for each in function.arguments]
        result = (function.return_type, function.return_attributes)
        return system_v(self.layout, arguments, result, INCOMING, function.position)

    def lower_return(self, builder: Builder, chain: Value, pieces: list[Value]) -> Value:
        return calls.lower_return(builder, chain, pieces)

    def lower_call(self, builder: Builder, call: ir.Instruction) -> list[Value]:
        return calls.lower_call(builder, call)

    def machine_passes(self) -> list[MachinePass]:
        before = [eliminate_phis, passes.pin_registers, lower_two_address, coalesce_copies]
        return [*before, passes.allocate_registers, passes.build_frame]

    def symbol_name(self, name: str) -> str:
        return printer.symbol_name(name)

    def print_module(self, module: ir.Module, functions: Sequence[FunctionLowering]) -> list[Line]:
        return printer.Printer(module).print_module([each.machine for each in functions])

    def executor(self, assembly: Assembly) -> Executor:
        from dagkit.targets.x86.native import NativeExecutor

        return NativeExecutor(assembly, self)
