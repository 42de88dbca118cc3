"""Which stores could become one wider store?"""

from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple

from dagkit.dag.alias import Location, is_plain_access, locate
from dagkit.dag.node import Node, Value
from dagkit.dag.selection_dag import SelectionDAG
from dagkit.dag.types import ValueType, integer


class Candidate(NamedTuple):
    """A store whose value could be a part of a wider value.  In LLVM: MemOpLink."""

    store: Node
    location: Location
    kind: Hashable  # only stores of one kind merge: they share a base, and the source of their values


def as_candidate(dag: SelectionDAG, node: Node) -> Candidate | None:
    """In LLVM: CandidateMatch, in getStoreMergeCandidates."""
    if node.opcode != "store" or node.detail.volatile or node.detail.type.bits % 8:
        return None
    location = locate(node)
    source = _source(dag, node.operands[1], node.detail.type, location)
    return Candidate(node, location, (location.base, source)) if source else None


def _source(dag: SelectionDAG, value: Value, stored: ValueType, to: Location) -> Hashable:
    """Where a stored value comes from. For a copy, that includes how far it travels."""
    if value.opcode == "extract_vector_elt" and value.type == stored:
        vector, lane = value.operands
        return None if lane.constant is None else ("lanes", vector, to.offset - lane.constant * to.size)
    if to.size >= dag.target.widest_merged_store:
        return None
    if value.constant is not None:
        return "constant"
    if value.opcode == "load" and is_plain_access(value.node) and value.detail.type == stored:
        origin = locate(value.node)
        return ("load", origin.base, to.offset - origin.offset) if value.has_one_use else None
    return None


def chain_root(store: Node) -> Value:
    """The chain that a store shares with its siblings. One layer of loads may come between."""
    chain = store.operands[0]
    return chain.operands[0] if chain.opcode == "load" else chain


def siblings(store: Node) -> list[Node]:
    """The stores that hang from the same root as this one, itself included.
    In LLVM: DAGCombiner::getStoreMergeCandidates."""
    root = chain_root(store)
    chains = [root, *(user.results[1] for user in root.users if user.opcode == "load" and user.chain is root)]
    return [
        user for chain in chains for user in chain.users if user.opcode == "store" and user.chain is chain
    ]


def groups_among(dag: SelectionDAG, stores: Iterable[Node], any_size: bool) -> Iterator[list[Node]]:
    """Sort each kind of candidate by offset, and cut it into groups that one store can replace."""
    kinds: dict[Hashable, list[Candidate]] = {}
    for store in stores:
        if each := as_candidate(dag, store):
            kinds.setdefault((each.kind, any_size or each.location.size), []).append(each)
    for candidates in kinds.values():
        candidates.sort(key=lambda each: each.location.offset)
        start = 0
        while start < len(candidates):
            group = _longest_group(dag, candidates, start)
            if len(group) > 1:
                yield group
            start += len(group)


def _longest_group(dag: SelectionDAG, candidates: list[Candidate], start: int) -> list[Node]:
    """The most stores from `start` on that leave no gap, and that the target can make at once."""
    first = candidates[start]
    vector = _vector_of(first.store)
    widest = vector.size if vector else dag.target.widest_merged_store
    group: list[Node] = []
    end, count = first.location.offset, 1
    for each in candidates[start : start + widest]:
        if each.location.offset != end or each.location.end > first.location.offset + widest:
            break
        group.append(each.store)
        end = each.location.end
        count = len(group) if merged_type(dag, group) else count
    return group[:count]


def _vector_of(store: Node) -> ValueType | None:
    value = store.operands[1]
    return value.operands[0].type if value.opcode == "extract_vector_elt" else None


def merged_type(dag: SelectionDAG, group: list[Node]) -> ValueType | None:
    """The type of the one store that replaces these, if the target has such a store."""
    first, size = group[0], sum(store.detail.type.size for store in group)
    type, value = _vector_of(first) or integer(8 * size), first.operands[1]
    accesses = [first, value.node] if value.opcode == "load" else [first]
    is_allowed = type.size == size and all(
        dag.target.allows_access(each.detail.part(type, 0)) for each in accesses
    )
    return type if is_allowed else None
