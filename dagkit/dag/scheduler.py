"""Scheduling: put the selected nodes in one order, and write them out as machine instructions."""

from typing import Any

from dagkit.dag.node import Node, Value
from dagkit.dag.selection_dag import SelectionDAG
from dagkit.dag.types import ch, glue
from dagkit.ir.cfg import post_order
from dagkit.machine.ir import COPY, InstrDesc, MachineInstr, Register, RegisterClass
from dagkit.ops import PASSIVE, signed


def schedule(dag: SelectionDAG) -> list[Node]:
    """The nodes are put in source order, as far as operands, chains and glue allow.
    In LLVM: ScheduleDAGRRList, with the `source` heuristic.

    Glued nodes move as one unit. A constant waits until just before its first user, and branches go last.
    """
    units = _glued_units(dag)
    starts = [node for node in dag.nodes.values() if not _is_constant(node)]
    starts.sort(key=lambda node: (_ends_block(node), node.order, node.id))

    def predecessors(first: Node) -> list[Node]:
        """The units that a unit waits for. Here a unit is known by its first node."""
        operands = [operand.node for member in units[first] for operand in member.operands]
        operands.sort(key=lambda operand: (_is_constant(operand), operand.order))
        return [units[operand][0] for operand in operands]

    firsts = post_order([units[node][0] for node in starts], predecessors)
    return [node for first in firsts for node in units[first]]


def _glued_units(dag: SelectionDAG) -> dict[Node, list[Node]]:
    """For each node, all the nodes that are glued together with it, in order.  In LLVM: BuildSchedUnits."""
    units: dict[Node, list[Node]] = {}
    for node in dag.topological_order():
        units[node] = units[node.glued_to] if node.glued_to else []
        units[node].append(node)
    return units


def _is_constant(node: Node) -> bool:
    """Whether the node needs no other value, and has no place on a chain."""
    return ch not in node.types and PASSIVE.issuperset([operand.opcode for operand in node.operands])


def _ends_block(node: Node) -> bool:
    """Whether the node, or something that it is glued before, is a terminator."""
    while not (node.instruction and node.instruction.desc.is_terminator):
        followers = node.results[-1].users if node.types[-1] == glue else []
        if not followers:
            return False
        node = followers[0]
    return True


def _is_data(value: Value) -> bool:
    """Chains and glue only give an order. A leaf such as a BasicBlock has the type `ch`, but is no chain."""
    return value.type not in (ch, glue) or value.opcode in PASSIVE


class Emitter:
    """Gives each value a virtual register and each node an instruction.  In LLVM: InstrEmitter."""

    def __init__(self, dag: SelectionDAG) -> None:
        self.dag = dag
        self.block = dag.function.blocks[dag.block]
        self.registers: dict[Value, Register] = {}

    def emit(self, node: Node) -> None:
        if node.opcode == "CopyToReg":
            destination, source = node.operands[1].detail, self.operand(node.operands[2])
            if destination != source:
                self.append(node, COPY, [destination], [source])
        elif node.opcode == "CopyFromReg":
            source = node.operands[1].detail
            if source.is_virtual:
                self.registers[node.results[0]] = source
            else:
                self.append(node, COPY, [self.define(node.results[0], source.cls)], [source])
        elif node.instruction:
            self.emit_instruction(node, node.instruction.desc)

    def emit_instruction(self, node: Node, desc: InstrDesc) -> None:
        """In LLVM: EmitMachineNode."""
        results = [result for result in node.results if _is_data(result)]
        classes = desc.result_classes or [self.dag.target.register_classes[result.type] for result in results]
        defs = [self.define(result, cls) for result, cls in zip(results, classes)]
        operands = [self.operand(value) for value in node.operands if _is_data(value)]
        self.append(node, desc, defs, operands)

    def operand(self, value: Value) -> Any:
        """A value as a machine operand: a number, a block, a symbol, a frame object or a register."""
        if value.opcode == "TargetConstant":
            return signed(value.detail, value.type.bits)
        return value.detail if value.opcode in PASSIVE else self.registers[value]

    def define(self, value: Value, cls: RegisterClass) -> Register:
        """A value that is on its way to a virtual register is computed straight into it."""
        destinations = [user.operands[1].detail for user in value.users if user.opcode == "CopyToReg"]
        suitable = [register for register in destinations if register.is_virtual and register.cls == cls]
        self.registers[value] = suitable[0] if suitable else self.dag.function.machine.new_register(cls)
        return self.registers[value]

    def append(self, node: Node, desc: InstrDesc, defs: list[Register], operands: list[Any]) -> None:
        origin = (self.dag.block.name, node.id)
        self.block.instructions.append(MachineInstr(desc, defs, operands, node.detail, node.line, origin))
