"""x86-64, as generic code sees it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from dagkit.dag.builder import Builder
from dagkit.dag.convention import Convention, Location, address_of
from dagkit.dag.node import MemOperand, Value
from dagkit.dag.patterns import folded
from dagkit.dag.selection_dag import SelectionDAG
from dagkit.dag.target import MachinePass
from dagkit.dag.types import ch, i8, i32, i64
from dagkit.errors import Unsupported
from dagkit.ir import values as ir
from dagkit.machine.coalescer import coalesce_copies
from dagkit.machine.leave_ssa import eliminate_phis, lower_two_address
from dagkit.switches import Options
from dagkit.targets.cpu import CPU, copy_to_registers, in_registers
from dagkit.targets.x86 import nodes, passes
from dagkit.targets.x86.convention import system_v
from dagkit.targets.x86.instructions import PATTERNS
from dagkit.targets.x86.lowering import LOWERINGS
from dagkit.targets.x86.printer import X86Printer
from dagkit.targets.x86.registers import CLASSES, RAX, physical

if TYPE_CHECKING:
    from dagkit.run.executor import Assembly, Executor


class X86(CPU):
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
    call_opcode, return_opcode = "X86ISD::CALL", "X86ISD::RET_GLUE"
    printer = X86Printer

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
        self.check_convention(function)
        return system_v(function, self.layout)

    def put_on_stack(
        self, dag: SelectionDAG, chain: Value, where: Location, pieces: Sequence[Value]
    ) -> Value:
        if not where.byval:
            return super().put_on_stack(dag, chain, where, pieces)
        address, source = address_of(dag, where), pieces[where.pieces[0]]
        return dag.node("X86ISD::REP_MOVS", ch, chain, source, dag.constant(where.byval, i64), address)

    def lower_return(self, builder: Builder, chain: Value, pieces: list[Value]) -> Value:
        """An `sret` pointer is handed back in rax.  In LLVM: X86TargetLowering::LowerReturn."""
        dag, function = builder.dag, builder.function
        values = in_registers(dag, function.convention.results, pieces)
        for argument, where in zip(function.source.arguments, function.convention.arguments):
            if "sret" in argument.attributes and where.register and not pieces:
                values[physical(RAX)], _ = dag.copy_from_reg(dag.entry, function.live_in(where.register), i64)
        chain, *held = copy_to_registers(dag, chain, values)
        return dag.node(self.return_opcode, ch, chain, folded(dag.constant(0, i32)), *held)

    def machine_passes(self) -> list[MachinePass]:
        before = [eliminate_phis, passes.pin_registers, lower_two_address, coalesce_copies]
        return [*before, passes.allocate_registers, passes.build_frame]

    def print_data(self, module: ir.Module) -> Iterator[str]:
        yield from super().print_data(module)
        if self.constant_pool:
            yield from ("", '\t.section .rodata.cst8,"aM",@progbits,8', "\t.p2align 3")
            yield from (f"{label}:\t.quad {bits:#x}" for bits, label in self.constant_pool.items())

    def executor(self, assembly: Assembly) -> Executor:
        from dagkit.targets.x86.native import NativeExecutor

        return NativeExecutor(assembly, self)
