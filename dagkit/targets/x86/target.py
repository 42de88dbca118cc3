"""x86-64, as generic code sees it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from dagkit.dag.builder import Builder
from dagkit.dag.convention import Convention, Location, address_of
from dagkit.dag.details import MemOperand
from dagkit.dag.node import Value
from dagkit.dag.patterns import folded
from dagkit.dag.selection_dag import SelectionDAG
from dagkit.dag.types import ch, i8, i32, i64
from dagkit.errors import Unsupported
from dagkit.ir import values as ir
from dagkit.ir.types import VectorType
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

if TYPE_CHECKING:
    from dagkit.run.executor import Assembly, Executor

_WITHOUT_64_BITS = (
    r"i[3-6]86|pentium.*|k6.*|athlon(-(4|mp|tbird|xp))?|c3.*|winchip.*|geode|lakemont|prescott|yonah"
)
# Features that take away what the code relies on, or that ask for code of another kind.
_OTHER_CODE = (
    r"-(sse2?|cmov|64bit(-mode)?)"
    r"|\+?(soft-float|(16|32)bit-mode|x32|retpoline.*|lvi-.*|seses|harden-.*|tagged-globals)"
)
_WITH_AVX = r"(?<![-\w])(avx|fma|f16c|xop|vaes|vpc|sm\d|sha5)"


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
    meanings = MEANINGS
    semantics = SEMANTICS
    call_opcode, return_opcode = "X86ISD::CALL", "X86ISD::RET_GLUE"
    printer = X86Printer

    def __init__(self, triple: str, cpu: str, features: str, options: Options) -> None:
        if re.search(r"-(win|mingw|cygwin|uefi|apple|darwin|macos|ios|macho|coff)|x32", triple):
            raise Unsupported(f"the target '{triple}'; x86 code is for System V and ELF, as on Linux")
        if re.fullmatch(_WITHOUT_64_BITS, cpu):
            raise Unsupported(f"the 32-bit processor '{cpu}'; x86 code is for x86-64")
        for feature in features.split(","):
            if re.fullmatch(_OTHER_CODE, feature.strip()):
                raise Unsupported(f"the feature '{feature}'; x86 code is for plain x86-64, with SSE2")
        super().__init__(triple, cpu, features, options)

    @classmethod
    def triple_for(cls, wanted: str) -> str | None:
        return cls.triple if wanted == "x86-64" else super().triple_for(wanted)

    def allows_access(self, memory: MemOperand) -> bool:
        """Whatever fits a register exactly can be touched at any alignment."""
        return memory.type in CLASSES

    def convention(self, function: ir.Function) -> Convention:
        self.check_convention(function)
        is_plain = self.cpu in ("", "generic", "x86-64", "x86-64-v2")
        may_have_avx = not is_plain or re.search(_WITH_AVX, self.features)
        for type in (function.return_type, *(each.type for each in function.arguments)):
            if may_have_avx and isinstance(type, VectorType) and self.layout.size(type) > 16:
                raise Unsupported(f"passing {type} where there may be AVX, which uses ymm", function.position)
        return system_v(function, self.layout)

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

    def print_data(self, module: ir.Module) -> Iterator[str]:
        yield from super().print_data(module)
        if self.constant_pool:
            yield from ("", '\t.section .rodata.cst8,"aM",@progbits,8', "\t.p2align 3")
            yield from (f"{label}:\t.quad {bits:#x}" for bits, label in self.constant_pool.items())

    def executor(self, assembly: Assembly) -> Executor:
        from dagkit.targets.x86.native import NativeExecutor

        return NativeExecutor(assembly, self)
