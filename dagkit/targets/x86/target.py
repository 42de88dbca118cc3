"""x86-64, as generic code sees it."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from dagkit.dag.builder import Builder
from dagkit.dag.convention import Convention, Location, address_of, signature_at
from dagkit.dag.details import MemOperand
from dagkit.dag.node import Value
from dagkit.dag.patterns import folded
from dagkit.dag.selection_dag import SelectionDAG
from dagkit.dag.types import ch, i8, i32, i64
from dagkit.errors import Unsupported
from dagkit.ir import values as ir
from dagkit.machine.leave_ssa import coalesce_copies, eliminate_phis, lower_two_address
from dagkit.switches import Options
from dagkit.targets.base import MachinePass
from dagkit.targets.cpu import CPU, InRegisters, copy_to_registers, in_registers
from dagkit.targets.x86 import passes
from dagkit.targets.x86.convention import system_v, xmm_count
from dagkit.targets.x86.instructions import PATTERNS
from dagkit.targets.x86.lowering import LOWERINGS, MEANINGS, SEMANTICS
from dagkit.targets.x86.printer import X86Printer
from dagkit.targets.x86.registers import CLASSES, RAX, physical
from dagkit.targets.x86.subtarget import check_processor, check_wide_vectors

if TYPE_CHECKING:
    from dagkit.run.executor import Assembly, Executor


class X86(CPU):
    name = "x86"
    triple, architectures = "x86_64-unknown-linux-gnu", ("amd64",)
    switches = ("cse", "store_chains", "alias_depth")
    data_layout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
    register_classes = CLASSES
    shift_amount_type = i8
    boolean_contents = "zero_or_one"
    widest_merged_store = 8
    patterns = PATTERNS
    lowerings = LOWERINGS
    meanings = MEANINGS
    semantics = SEMANTICS
    call_opcode, return_opcode = "X86ISD::CALL", "X86ISD::RET_GLUE"
    printer = X86Printer

    def __init__(self, triple: str, cpu: str, features: str, options: Options) -> None:
        if re.search(r"-(win|mingw|cygwin|uefi|apple|darwin|macos|ios|macho|coff)|x32", triple):
            raise Unsupported(f"the target '{triple}'; x86 code is for System V and ELF, as on Linux")
        check_processor(cpu, features)
        super().__init__(triple, cpu, features, options)

    @classmethod
    def triple_for(cls, wanted: str) -> str | None:
        return cls.triple if wanted == "x86-64" else super().triple_for(wanted)

    def allows_access(self, memory: MemOperand) -> bool:
        """Whatever fits a register exactly can be touched at any alignment."""
        return memory.type in CLASSES

    def convention(self, function: ir.Function) -> Convention:
        self.check_convention(function)
        check_wide_vectors(function, self.cpu, self.features, self.layout)
        return system_v(function, self.layout)

    def check_subtarget(self, function: ir.Function) -> None:
        """A function's own features also decide how it passes vectors to those that it calls."""
        check_processor(function.cpu, function.features, function.position)
        for signature in (function, *map(signature_at, function.calls())):
            check_wide_vectors(signature, function.cpu, function.features, self.layout)

    def call_registers(self, dag: SelectionDAG, convention: Convention, pieces: list[Value]) -> InRegisters:
        """A variadic function is told in al how many xmm registers hold arguments."""
        values = super().call_registers(dag, convention, pieces)
        if convention.signature and convention.signature.is_vararg:
            values[physical(RAX, i8)] = dag.constant(xmm_count(convention), i8)
        return values

    def put_on_stack(self, dag: SelectionDAG, chain: Value, where: Location, pieces: list[Value]) -> Value:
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

    def executor(self, assembly: Assembly) -> Executor:
        from dagkit.targets.x86.native import NativeExecutor

        return NativeExecutor(assembly, self)
