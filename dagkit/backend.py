"""The public names for writing patterns and targets. docs/targets.md describes them."""

from dagkit.dag.convention import Convention, Location
from dagkit.dag.details import MemOperand
from dagkit.dag.node import Node, Value
from dagkit.dag.patterns import Operand, Pattern, exactly, folded, imm, leaf, op, pattern, reg
from dagkit.dag.rule import Replacement, Rule, rule
from dagkit.dag.selection_dag import SelectionDAG
from dagkit.dag.types import ch, f32, f64, glue, i1, i8, i16, i32, i64
from dagkit.errors import Error, Unsupported
from dagkit.ir.layout import align_to
from dagkit.ir.values import Function
from dagkit.machine.allocator import RegisterFile, allocate_registers
from dagkit.machine.ir import (
    COPY,
    FrameObject,
    InstrDesc,
    MachineFunction,
    MachineInstr,
    Register,
    RegisterClass,
)
from dagkit.machine.leave_ssa import coalesce_copies, eliminate_phis, lower_two_address
from dagkit.ops import signed
from dagkit.run.calls import argument_bits, gather, piece_bits, scatter
from dagkit.run.executor import Assembly, Endless, Fault, Lanes, StackOverflow
from dagkit.run.memory import Memory
from dagkit.run.outside import call_outside
from dagkit.run.simulator import Program, Simulator, Statement
from dagkit.steps import Listing
from dagkit.targets.amdgpu.target import AMDGPU
from dagkit.targets.base import MachinePass, Target
from dagkit.targets.cpu import CPU, INCOMING, OUTGOING
from dagkit.targets.nvptx.target import NVPTX
from dagkit.targets.printer import Printer
from dagkit.targets.x86.target import X86

__all__ = [  # noqa: RUF022
    "Target", "CPU", "NVPTX", "AMDGPU", "X86", "Error", "Unsupported", "signed", "align_to",
    "i1", "i8", "i16", "i32", "i64", "f32", "f64", "ch", "glue",
    # Patterns and lowerings
    "Pattern", "Operand", "pattern", "op", "reg", "imm", "leaf", "exactly", "folded",
    "Rule", "rule", "Replacement", "SelectionDAG", "Node", "Value", "MemOperand",
    # Calls
    "Function", "Convention", "Location", "INCOMING", "OUTGOING",
    # Machine code
    "Register", "RegisterClass", "RegisterFile", "InstrDesc", "COPY", "FrameObject", "MachineInstr",
    "MachineFunction", "MachinePass", "Listing", "Printer",
    "eliminate_phis", "lower_two_address", "coalesce_copies", "allocate_registers",
    # Simulators
    "Simulator", "Assembly", "Program", "Statement", "Memory", "Lanes", "Fault", "Endless", "StackOverflow",
    "scatter", "gather", "argument_bits", "piece_bits", "call_outside",
]  # fmt: skip
