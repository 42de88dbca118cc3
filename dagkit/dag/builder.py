"""The builder turns one block's IR into a DAG, an instruction at a time.  In LLVM: SelectionDAGBuilder.

An IR value becomes a list of scalar DAG values, its *pieces*. So structs, arrays and vectors are
flattened here, and no later phase meets them. This file tracks values and chains, and `visitors/` has a
function for each kind of instruction.
"""

from collections.abc import Callable, Sequence

from dagkit.dag.convention import Location, address_of, unpack
from dagkit.dag.details import MemOperand, Symbol
from dagkit.dag.node import Node, Value
from dagkit.dag.selection_dag import SelectionDAG
from dagkit.dag.types import ValueType, value_types
from dagkit.ir import values as ir
from dagkit.ir.addresses import space_of
from dagkit.ir.printer import print_instruction
from dagkit.ir.types import Type
from dagkit.machine.ir import Register

Visitor = Callable[["Builder", ir.Instruction], list[Value]]  # gives the pieces of an instruction's result


class Builder:
    def __init__(self, dag: SelectionDAG, visitor_for: Callable[[ir.Instruction], Visitor]) -> None:
        self.dag, self.function, self.layout = dag, dag.function, dag.function.layout
        self.visitor_for = visitor_for
        self.values: dict[ir.Value, list[Value]] = {}
        self.pending_loads: list[Value] = []  # chains of loads, which need no order among themselves
        self.pending_exports: list[Value] = []  # chains of copies for other blocks
        self.own_nodes: list[tuple[int, int]] = []  # for the `defines` of the next step

    def build(self) -> None:
        dag, source = self.dag, self.function.source
        if dag.block is source.blocks[0]:
            dag.line = ir.line_of(source)
            self.lower_arguments()
            self._record(Builder.lower_arguments)
        for instruction in dag.block.instructions:
            if self._is_never_visited(instruction):
                continue
            dag.order += 1
            if instruction.position:
                dag.line = instruction.position.line
                dag.positions[dag.order] = instruction.position
            if instruction.opcode in ir.TERMINATORS:
                self.export_to_phis()
            visit = self.visitor_for(instruction)
            old_root = dag.root
            pieces = visit(self, instruction)
            if pieces:
                self._note_own_node(instruction, pieces[0].node)
            elif dag.root is not old_root:
                self._note_own_node(instruction, _side_effect(dag.root.node))
            self.define(instruction, pieces)
            self._record(visit, f"Build the nodes for `{_shortened(print_instruction(instruction))}`.")

    def _is_never_visited(self, value: ir.Value) -> bool:
        """A phi is a register and a fixed alloca is a frame slot. Only a use gives them a node."""
        return isinstance(value, ir.Instruction) and (value.opcode == "phi" or value in self.function.allocas)

    def _note_own_node(self, value: ir.Value, node: Node) -> None:
        """Say which of the nodes that are built for an IR line is the line's own."""
        if line := ir.line_of(value):
            self.own_nodes.append((line, node.id))

    def _record(self, code: Callable[..., object], reason: str = "") -> None:
        self.dag.record(code, reason)
        self.dag.log.steps[-1].defines = tuple(self.own_nodes)
        self.own_nodes.clear()

    def lower_arguments(self) -> None:
        """Each argument is fetched from where the calling convention puts it.
        In LLVM: LowerFormalArguments."""
        dag, arguments = self.dag, self.function.source.arguments
        types = [type for argument in arguments for type in self.types(argument.type)]
        pieces: dict[int, Value] = {}
        for place in self.function.convention.arguments:
            dag.order += 1
            unpack(dag, place, self._incoming(place), types, pieces)
        in_order = (pieces[index] for index in range(len(types)))
        for argument in arguments:
            self.define(argument, [next(in_order) for _ in self.types(argument.type)])
        if pieces:
            self._note_own_node(self.function.source, pieces[0].node)

    def _incoming(self, place: Location) -> Value:
        """What the caller has left in one location."""
        dag = self.dag
        if place.register:
            value, _ = dag.copy_from_reg(dag.entry, self.function.live_in(place.register), place.type)
            return value
        if place.byval:
            return address_of(dag, place)
        assert place.area is not None
        memory = MemOperand("load", place.type, place.area.space, place.align, invariant=True)
        value, _ = dag.load(place.type, dag.entry, address_of(dag, place), memory)
        return value

    # Values

    def types(self, type: Type) -> list[ValueType]:
        return value_types(type, self.layout)

    def scalar(self, value: ir.Value) -> Value:
        return self.pieces(value)[0]

    def pieces(self, value: ir.Value) -> list[Value]:
        """The DAG values for an operand.  In LLVM: getValue."""
        if not isinstance(value, ir.Local):
            return self._constant_pieces(value)
        if value not in self.values:
            pieces = self.values[value] = self._fetch(value)
            if pieces and self._is_never_visited(value):
                self._note_own_node(value, pieces[0].node)
        return self.values[value]

    def _constant_pieces(self, value: ir.Value) -> list[Value]:
        dag = self.dag
        if isinstance(value, ir.Aggregate):
            return [piece for element in value.elements for piece in self.pieces(element)]
        if isinstance(value, ir.GlobalValue):
            home = dag.target.home_space(value)
            address = dag.node("GlobalAddress", dag.pointer_type(home), detail=Symbol(value.name, home))
            return [dag.address_space_cast(address, home, value.type.space)]
        if isinstance(value, ir.Undef):
            return [dag.undef(type) for type in self.types(value.type)]
        bits = value.bits if isinstance(value, ir.Constant) else 0
        return [dag.constant(bits, type) for type in self.types(value.type)]

    def _fetch(self, value: ir.Local) -> list[Value]:
        """A value not computed here: a frame slot, another block's, or a constant expression."""
        dag = self.dag
        if value in self.function.allocas:
            stack = dag.target.stack_space
            slot = dag.node("FrameIndex", dag.pointer_type(stack), detail=self.function.allocas[value])
            return [dag.address_space_cast(slot, stack, space_of(value))]
        if value in self.function.registers:
            return self._import(self.function.registers[value], self.types(value.type))
        assert isinstance(value, ir.Instruction)
        return self.visitor_for(value)(self, value)

    def define(self, value: ir.Local, pieces: list[Value]) -> None:
        """Note the pieces of a value, and export them if another block needs it.  In LLVM: setValue."""
        self.values[value] = pieces
        if value in self.function.registers:
            self._export(pieces, self.function.registers[value])

    def _import(self, registers: Sequence[Register], types: Sequence[ValueType]) -> list[Value]:
        """The pieces of another block's value, read from its registers.  In LLVM: getCopyFromRegs."""
        dag, unread = self.dag, iter(registers)
        pieces = []
        for type in types:
            part_types = dag.target.register_parts(type)
            parts = [dag.copy_from_reg(dag.entry, next(unread), part_type)[0] for part_type in part_types]
            pieces.append(dag.from_registers(parts, type))
        return pieces

    def _export(self, pieces: Sequence[Value], registers: Sequence[Register]) -> None:
        """In LLVM: CopyValueToVirtualRegister."""
        dag = self.dag
        parts = (part for piece in pieces for part in dag.to_registers(piece))
        for part, register in zip(parts, registers):
            self.pending_exports.append(dag.copy_to_reg(dag.entry, register, part)[0])

    def export_to_phis(self) -> None:
        """Put in a register whatever a successor's phis take from this block.
        In LLVM: HandlePHINodesInSuccessorBlocks."""
        block, function = self.dag.block, self.function
        branch_line = self.dag.line
        for successor in dict.fromkeys(block.successors):
            for phi in successor.phis:
                incoming = phi.operands[phi.blocks.index(block)]
                self.dag.line = ir.line_of(phi) or branch_line
                registers = function.registers.get(incoming)
                if registers is None:
                    registers = function.new_registers(phi)
                    self._export(self.pieces(incoming), registers)
                for result, register in zip(function.registers[phi], registers):
                    function.phis[successor.name].setdefault(result, {})[block.name] = register
        self.dag.line = branch_line

    # Chains

    def root(self) -> Value:
        """The chain for something that writes: it comes after every load so far.  In LLVM: getRoot."""
        if self.pending_loads:
            self.dag.root = self.dag.token_factor(self.pending_loads)
            self.pending_loads = []
        return self.dag.root

    def control_root(self) -> Value:
        """The chain for a terminator: it comes after the exports as well.  In LLVM: getControlRoot."""
        chains = [*self.pending_exports, self.dag.root]
        self.pending_exports = []
        self.dag.root = self.dag.token_factor(chain for chain in chains if chain is not self.dag.entry)
        return self.dag.root


def _side_effect(root: Node) -> Node:
    """The node that does the work of an instruction without a value, given the last node on its chain."""
    if root.opcode == "TokenFactor":
        return root.operands[-1].node
    is_conditional = root.opcode == "br" and root.operands[0].opcode == "brcond"
    if is_conditional or root.opcode == "callseq_end":
        return root.operands[0].node
    return root


def _shortened(text: str, width: int = 110) -> str:
    text = text.strip()
    return text if len(text) <= width else f"{text[: width - 33]}...{text[-30:]}"
