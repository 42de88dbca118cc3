"""The nodes on a chain that the outside world can see, and which of the new DAG's are which of the old's."""

from __future__ import annotations

import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field

from dagkit.dag.details import MemOperand
from dagkit.dag.types import ch, glue
from dagkit.prove.lanes import Value
from dagkit.prove.proof import Unknown
from dagkit.prove.values import is_understood, no_definition
from dagkit.prove.world import World
from dagkit.steps import NodeRecord

Nodes = Mapping[int, NodeRecord]
BRANCHES = ("br", "brcond", "br_cc")
OBSERVE = "dagkit::observe"  # stands for all the users of a value, where only a part of a block is looked at
_NAMES = ("Register", "RegisterMask", "BasicBlock", "CondCode", "ValueType")
_LLVM_RETURN = re.compile(r"\w+::(RET|RET_FLAG|RET_GLUE|Ret|RETURN|ENDPGM)")
_CALL = re.compile(r"callseq_start|callseq_end|call|\w+::(CALL|CALL_NOP|JmpLink)")


@dataclass(eq=False)
class Event:
    """A copy to a physical register, a volatile access, a call, a return, or a chained node that is unknown.

    The new DAG must have the same events as the old, in the same order. An event's number is its mark.
    """

    node: NodeRecord
    kind: str
    shape: Hashable  # all but its operands' values
    predecessors: int = 0
    values: list[Value] = field(default_factory=list)

    @property
    def touches_memory(self) -> bool:
        return self.kind in ("call", "unknown")

    @property
    def is_visible(self) -> bool:
        """Whether the program may be seen doing this, whatever comes later."""
        return self.touches_memory or self.kind in ("volatile", OBSERVE)

    def __str__(self) -> str:
        name = f"volatile {self.node.opcode}" if self.kind == "volatile" else self.node.opcode
        return f"the {name} t{self.node.id}"


def only_names(node: NodeRecord) -> bool:
    """Whether the node is a leaf without a value."""
    return node.opcode in _NAMES or (not node.operands and node.types[0] == ch)


def is_access(node: NodeRecord, world: World) -> bool:
    """Whether it is a load or a store that the prover can follow."""
    memory = node.detail
    if not isinstance(memory, MemOperand) or memory.atomic or not is_understood(memory.type):
        return False
    if memory.type.kind == "f" and memory.type.bits == 80:
        return False
    return node.opcode in ("load", "store") or node.opcode in world.semantics


def kind_of(node: NodeRecord, nodes: Nodes, world: World) -> str:
    """What kind of event a node is, if any."""
    if ch not in node.types or not node.operands or node.opcode in ("TokenFactor", "CopyFromReg", *BRANCHES):
        return ""
    if is_access(node, world):
        return "volatile" if node.detail.volatile else ""
    if node.opcode == "CopyToReg":
        return "" if getattr(nodes[node.operands[1][0]].detail, "is_virtual", False) else "copy"
    if node.opcode in world.returns or (world.is_llvm and _LLVM_RETURN.fullmatch(node.opcode)):
        return "return"
    if node.opcode == OBSERVE:
        return OBSERVE
    if any(nodes[id].opcode == "BasicBlock" for id, _ in node.operands):
        return "jump"
    return "call" if _CALL.fullmatch(node.opcode) else "unknown"


def _shape(node: NodeRecord, nodes: Nodes) -> Hashable:
    operands = []
    for id, index in node.operands:
        operand, type = nodes[id], nodes[id].types[index]
        is_name = only_names(operand) and operand.opcode != "EntryToken"
        operands.append((operand.opcode, operand.detail) if is_name else type)
    if node.opcode in ("load", "store") and isinstance(node.detail, MemOperand) and not node.detail.atomic:
        return node.opcode, node.detail.type.size, node.detail.space
    has_glue_out = glue in node.types and node.opcode != "CopyToReg"
    types = [type for type in node.types if type != glue]
    return node.opcode, *types, has_glue_out, node.detail, getattr(node.detail, "align", 0), *operands


def find_events(order: Sequence[NodeRecord], nodes: Nodes, world: World) -> list[Event]:
    """The events among nodes that come after their operands."""
    kinds = ((node, kind_of(node, nodes, world)) for node in order)
    return [Event(node, kind, _shape(node, nodes)) for node, kind in kinds if kind]


class LostEvent(Exception):
    def __init__(self, event: Event) -> None:
        self.event = event


def in_the_same_order(old: Sequence[Event], new: Sequence[Event]) -> list[Event]:
    """The new DAG's events, each in the place of its twin. A node that stays is its own twin."""
    old_ids = {event.node.id for event in old}
    stayed = {event.node.id: event for event in new if event.node.id in old_ids}
    made = [event for event in new if event.node.id not in old_ids]
    twins = []
    for event in old:
        twin = stayed.get(event.node.id)
        if twin is None:
            twin = next((other for other in made if other.shape == event.shape), None)
            if twin is None:
                if event.kind == "volatile" and not made:  # otherwise it may have been split
                    raise LostEvent(event)
                raise Unknown(_without_a_twin(made[0] if made else event))
            made.remove(twin)
        if twin.shape != event.shape:
            raise Unknown(_without_a_twin(twin))
        twins.append(twin)
    if made:
        raise Unknown(_without_a_twin(made[0]))
    return twins


def _without_a_twin(event: Event) -> str:
    if event.kind in ("unknown", "jump"):
        return no_definition(event.node.opcode)
    return f"{event} has no twin in the other DAG"
