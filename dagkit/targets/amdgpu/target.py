"""AMDGPU, as generic code sees it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

from dagkit.dag.builder import Builder
from dagkit.dag.convention import Convention
from dagkit.dag.function import FunctionLowering
from dagkit.dag.node import Value
from dagkit.dag.patterns import Pattern
from dagkit.dag.semantics import MemoryModel
from dagkit.errors import Source, Unsupported
from dagkit.ir import values as ir
from dagkit.ir.layout import DataLayout
from dagkit.ir.types import I32
from dagkit.machine.assembly import Line
from dagkit.machine.clean_up import machine_sink, propagate_copies, remove_dead_instructions
from dagkit.machine.ir import InstrDesc, RegisterClass
from dagkit.machine.leave_ssa import coalesce_copies, eliminate_phis
from dagkit.passes.context import Pass
from dagkit.switches import Options
from dagkit.targets.amdgpu import control_flow, convention, instructions, lowering, nodes, printer
from dagkit.targets.amdgpu.annotate import CONTROL_FLOW_PASSES, wave_masks
from dagkit.targets.amdgpu.attributes import attributes, sink_into_arm
from dagkit.targets.amdgpu.banks import expand_moves, legalize_operands, use_scalar_unit
from dagkit.targets.amdgpu.frame import allocate_registers
from dagkit.targets.amdgpu.joins import merge_lane_masks
from dagkit.targets.amdgpu.registers import CLASSES, EXEC, PRIVATE, SPACES, SREG_64
from dagkit.targets.base import MachinePass
from dagkit.targets.gpu import GPU

if TYPE_CHECKING:  # a compilation that runs nothing need not load `run/`
    from dagkit.run.executor import Assembly, Executor

_PER_LANE = ("v_", "global_", "flat_", "buffer_", "ds_")


class AMDGPU(GPU):
    name = "amdgpu"
    triple, cpu = "amdgcn-amd-amdhsa", "gfx900"
    switches = ("cse", "select_check", "annotator", "cf_cse")
    memory_model = MemoryModel(
        {3: 3 << 32, 5: 5 << 32}, PRIVATE, null=0xFFFF_FFFF, is_wave=True, constant=SPACES.constant
    )
    named_passes = CONTROL_FLOW_PASSES
    data_layout = (
        "e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-i64:64-v16:16-v24:32-v32:32-v48:64"
        "-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1"
    )
    spaces = SPACES
    stack_space = PRIVATE
    register_classes = CLASSES
    boolean_contents = "zero_or_one"
    prefers_fallthrough = False  # a branch on an intrinsic has a fixed shape
    patterns: Sequence[Pattern] = instructions.PATTERNS
    type_lowerings, lowerings = lowering.TYPE_LOWERINGS, lowering.LOWERINGS
    meanings = nodes.MEANINGS
    semantics = nodes.SEMANTICS
    allows_access = staticmethod(instructions.allows_access)
    lower_return = staticmethod(convention.lower_return)
    symbol_name = staticmethod(printer.symbol_name)

    def __init__(self, triple: str, cpu: str, features: str, options: Options) -> None:
        if cpu not in ("", "gfx900"):
            raise Unsupported(f"the processor '{cpu}'; amdgpu code is for gfx900")
        if others := set(features.replace(",", " ").split()) - {"+wavefrontsize64", "-wavefrontsize32"}:
            raise Unsupported(f"the feature '{min(others)}'; amdgpu code is for a gfx900 with 64 lanes")
        control = control_flow.control_patterns(attributes(options), "amdhsa" in triple)
        self.patterns = [*self.patterns, *control]
        super().__init__(triple, cpu, features, options)

    def adopt(self, pattern: Pattern) -> Pattern:
        """A plain pattern for a vector instruction reads exec, like those of the table."""
        if type(pattern.desc) is not InstrDesc or not pattern.desc.asm.startswith(_PER_LANE):
            return pattern
        fields = dict(vars(pattern.desc))
        fields["implicit_uses"] += (EXEC,)
        return pattern._replace(desc=instructions.VectorDesc(**fields))

    def ir_passes(self) -> list[Pass]:
        return [*CONTROL_FLOW_PASSES.values(), *([sink_into_arm] if self.options["opt_level"] else [])]

    def special_classes(self, function: ir.Function) -> Mapping[ir.Value, RegisterClass]:
        return dict.fromkeys(wave_masks(function), SREG_64)

    def convention(self, function: ir.Function) -> Convention:
        return convention.convention(function, self.layout)

    def lower_intrinsic(self, builder: Builder, call: ir.Instruction) -> list[Value]:
        pieces = lowering.lower_intrinsic(builder, call)
        return super().lower_intrinsic(builder, call) if pieces is None else pieces

    def machine_passes(self) -> list[MachinePass]:
        return [
            control_flow.place_blocks,
            propagate_copies,
            use_scalar_unit,
            *([machine_sink] if self.options["opt_level"] else []),
            merge_lane_masks,
            legalize_operands,
            control_flow.lower_control_flow,
            remove_dead_instructions,
            partial(eliminate_phis, prologue=control_flow.block_prologue),
            coalesce_copies,
            allocate_registers,
            expand_moves,
        ]

    def print_module(self, module: ir.Module, functions: Sequence[FunctionLowering]) -> list[Line]:
        code: list[Line] = []
        for number, function in enumerate(functions):
            code += printer.GcnPrinter(function, number).print()
        data: list[str] = []
        for variable in module.variables.values():
            data += printer.print_variable(variable, self)
        return [*code[1:], *map(Line, data)]

    def executor(self, assembly: Assembly) -> Executor:
        from dagkit.targets.amdgpu.simulator import WaveSimulator

        return WaveSimulator(assembly, self.triple)

    def signatures(self, source: Source, function: str, argument_count: int) -> ir.Module:
        """GCN text gives no signatures, so each argument and the result are one register."""
        arguments = [ir.Argument(I32, str(index), {}) for index in range(argument_count)]
        guess = ir.Function(function, return_type=I32, arguments=arguments, blocks=[ir.Block("")])
        return ir.Module(layout=DataLayout("p3:32:32-p5:32:32-A5"), functions={function: guess})
