"""One function through the DAG's phases, a block at a time.  In LLVM: SelectionDAGISel::CodeGenAndEmitDAG."""

from collections.abc import Sequence
from contextlib import suppress

from dagkit.dag.builder import Builder
from dagkit.dag.combiner import combine
from dagkit.dag.function import FunctionLowering
from dagkit.dag.known_bits import KnownBits
from dagkit.dag.legalizer import legalize_operations, legalize_types
from dagkit.dag.node import Node
from dagkit.dag.rule import Rule, by_opcode
from dagkit.dag.rules import rules_for
from dagkit.dag.scheduler import Emitter, schedule
from dagkit.dag.selection_dag import SelectionDAG
from dagkit.dag.selector import select_instructions
from dagkit.dag.snapshot import Snapshot
from dagkit.dag.verifier import verify
from dagkit.dag.visitors import visitor_for
from dagkit.machine.ir import MachineBlock
from dagkit.steps import Listing, StepLog


def lower_function(function: FunctionLowering, own_rules: Sequence[Rule], log: StepLog) -> None:
    """Fill `function.machine` with instructions. A user's own rules are tried before all others."""
    target = function.target
    rules = by_opcode([*own_rules, *rules_for(target), *target.rules])
    listing = Listing(log, "schedule", function.name, lambda: function.machine.blocks, MachineBlock.text)
    for block in function.source.blocks:
        dag = SelectionDAG(function, block, log)
        Builder(dag, visitor_for).build()
        dag.phase = "combine"
        combine(dag, rules)
        dag.phase = "legalize-types"
        if legalize_types(dag):
            dag.phase = "combine-lt"
            combine(dag, rules, allowed=target.has_legal_types)
        dag.phase = "legalize"
        legalize_operations(dag)
        dag.phase = "combine2"
        combine(dag, rules, allowed=target.is_legal)
        verify(dag, target.meanings)
        dag.phase = "select"
        select_instructions(dag)
        emitter = Emitter(dag)
        for node in schedule(dag):
            emitter.emit(node)
        listing.step(schedule, blocks=[emitter.block], block=block.name)
    function.connect_blocks()


def known_bits_at(function: FunctionLowering, snapshot: Snapshot, ids: Sequence[int]) -> dict[int, KnownBits]:
    """What is known at some step of those nodes that give an integer. Their DAG is built again."""
    dag = SelectionDAG(function, function.source.blocks[0], StepLog())
    dag.cse = None
    nodes: dict[int, Node] = {}
    known = {}
    for record in snapshot.in_order(ids):
        operands = tuple(nodes[operand].results[index] for operand, index in record.operands)
        nodes[record.id] = dag.get_node((record.opcode, record.types, operands, record.detail), record.flags)
    for id in ids:
        with suppress(Exception):  # a caller's transfer function may fail where no rule ever asked it
            if nodes[id].type.is_integer:
                known[id] = dag.known_bits(nodes[id].results[0])
    return known
