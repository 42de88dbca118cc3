"""NVPTX, as generic code sees it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from dagkit.dag.builder import Builder
from dagkit.dag.convention import Convention
from dagkit.dag.details import MemOperand
from dagkit.dag.function import FunctionLowering
from dagkit.dag.node import Value
from dagkit.dag.semantics import MemoryModel
from dagkit.dag.types import ch, i32, i64
from dagkit.errors import Source
from dagkit.ir import values as ir
from dagkit.ir.types import I32, VOID
from dagkit.machine.assembly import Line, safe_name
from dagkit.machine.leave_ssa import coalesce_copies, eliminate_phis
from dagkit.passes.context import Pass
from dagkit.passes.load_vectorizer import vectorize_loads
from dagkit.switches import Options
from dagkit.targets.base import MachinePass
from dagkit.targets.gpu import GPU
from dagkit.targets.nvptx import lowering, parameters
from dagkit.targets.nvptx.instructions import instruction_table
from dagkit.targets.nvptx.printer import PtxPrinter, print_variables
from dagkit.targets.nvptx.subtarget import GLOBAL, LOCAL, REGISTER_CLASSES, SPACES, WINDOWS, Subtarget

if TYPE_CHECKING:  # a compilation that runs nothing need not load `run/`
    from dagkit.run.executor import Assembly, Executor


class NVPTX(GPU):
    name = "nvptx"
    triple, architectures = "nvptx64-nvidia-cuda", ("nvptx",)
    cpu, default_features = "sm_80", "+ptx73"
    switches = ("cse", "addrspacecast_cse", "store_retval_elim")
    lexer = "ptx"
    memory_model = MemoryModel(WINDOWS, LOCAL, default=GLOBAL, constant=SPACES.constant)
    spaces = SPACES
    stack_space = LOCAL
    register_classes = REGISTER_CLASSES
    boolean_contents = "zero_or_one"  # LLVM's NVPTX differs: it has PTX's `set`, which gives 0 or -1
    type_lowerings = lowering.TYPE_LOWERINGS
    lowerings = lowering.LOWERINGS
    meanings = lowering.MEANINGS
    semantics = lowering.SEMANTICS

    def __init__(self, triple: str, cpu: str, features: str, options: Options) -> None:
        self.pointer = i64 if triple.startswith("nvptx64") else i32
        self.data_layout = f"e-{'p:32:32-' * (self.pointer == i32)}i64:64-i128:128-v16:16-v32:32-n16:32:64"
        self.subtarget = Subtarget(cpu or self.cpu, features)
        self.patterns = [*self.patterns, *instruction_table(self.pointer, self.subtarget.generation)]
        self.rules = [*self.rules, *options["store_retval_elim"]]
        super().__init__(triple, cpu, features, options)

    def allows_access(self, memory: MemOperand) -> bool:
        type = memory.type
        if not type.is_vector:
            return super().allows_access(memory)
        has_registers = type.element in REGISTER_CLASSES and type.bits > 1
        return has_registers and type.lanes in (2, 4) and type.size <= min(memory.align, 16)

    def early_ir_passes(self) -> list[Pass]:
        return [parameters.lower_byval_arguments]

    def ir_passes(self) -> list[Pass]:
        return [vectorize_loads] if self.options["opt_level"] else []

    def convention(self, function: ir.Function) -> Convention:
        return parameters.convention(function, self.symbol_name(function.name), self.layout)

    def lower_return(self, builder: Builder, chain: Value, pieces: list[Value]) -> Value:
        return builder.dag.node(lowering.RETURN, ch, parameters.store_result(builder.dag, chain, pieces))

    def lower_intrinsic(self, builder: Builder, call: ir.Instruction) -> list[Value]:
        opcode = f"llvm.{call.intrinsic}"
        if opcode in lowering.SPECIAL_REGISTERS and call.type == I32:
            return [builder.dag.node(opcode, i32)]
        if opcode == lowering.BARRIER and call.type == VOID:
            builder.dag.root = builder.dag.node(opcode, ch, builder.root())
            return []
        return super().lower_intrinsic(builder, call)

    def machine_passes(self) -> list[MachinePass]:
        return [eliminate_phis, coalesce_copies]

    def symbol_name(self, name: str) -> str:
        return safe_name(name, reserved=r"_|WARP_SZ|func_retval0|__local_depot\d*|.*_param_\d+")

    def print_module(self, module: ir.Module, functions: Sequence[FunctionLowering]) -> list[Line]:
        names = {
            instruction.desc.name for function in functions for instruction in function.machine.instructions()
        }
        version = self.subtarget.version(uses_stack=bool(names & {"STACKSAVE", "STACKRESTORE", "ALLOCA"}))
        head = [f".version {version / 10}", f".target {self.cpu}", f".address_size {self.pointer.bits}", ""]
        head += [*print_variables(module, self), ""] if module.variables else []
        bodies = (PtxPrinter(function, number).print() for number, function in enumerate(functions))
        return [*map(Line, head), *(line for body in bodies for line in body)]

    def executor(self, assembly: Assembly) -> Executor:
        from dagkit.targets.nvptx.simulator import PtxSimulator

        return PtxSimulator(assembly)

    def signatures(self, source: Source, function: str, argument_count: int) -> ir.Module:
        from dagkit.targets.nvptx.simulator.reader import PtxProgram

        return PtxProgram(source).signatures()
