"""Store merging: narrow stores to neighbouring bytes become one wide store."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from dagkit.dag.alias import BaseIndexOffset, is_plain_access, locate
from dagkit.dag.rule import Node, Replacement, SelectionDAG, Value, rule
from dagkit.dag.types import ValueType, integer
from dagkit.ir.cfg import closure


@rule("store")
def merge_stores_of_any_size(dag: SelectionDAG, node: Node) -> Replacement:
    """Parallel stores to neighbouring bytes, whatever their sizes  ->  one wide store.
    In LLVM: DAGCombiner::mergeConsecutiveStores, which wants them all of one size."""
    if not is_worth_a_search(dag, node):
        return None
    return merge_stores(dag, parallel_stores(node), chain_root(node), any_size=True)


def is_worth_a_search(dag: SelectionDAG, store: Node) -> bool:
    """Whether a store could be merged at all, and has not been among the candidates of a search in vain."""
    if store.detail.volatile:
        dag.decline("a volatile store is never merged")
    return store.operands not in dag.fruitless.for_merges and as_candidate(dag, store) is not None


def merge_stores(
    dag: SelectionDAG, stores: Sequence[Node], root: Value, any_size: bool = False
) -> Replacement:
    """Merge what can be merged among these stores, which all come after the chain `root`."""
    check = CycleCheck(root)
    replacements: dict[Value, Value] = {}
    merged = []
    for group in groups_among(dag, stores, any_size):
        if check.permits(group):
            replacements |= _merge(dag, group)
            merged.append(group)
        else:
            why = "the result would have to wait for itself"
            dag.decline(f"merging {_names(group)} would make a cycle: {why}")
    if not merged:
        dag.fruitless.for_merges.update(store.operands for store in stores)
        return None
    dag.because(_summary(merged))
    return replacements


def _summary(groups: list[list[Node]]) -> str:
    count = sum(len(group) for group in groups)
    examples = "; ".join(_names(group) for group in groups[:4])
    more = "; and so on" if len(groups) > 4 else ""
    return f"{count} stores to neighbouring bytes become {len(groups)}: {examples}{more}."


def _names(group: list[Node]) -> str:
    return ", ".join(map(str, group))


# Finding the candidates


def chain_root(store: Node) -> Value:
    """The chain that a store shares with those parallel to it. One layer of loads may come between."""
    chain = store.operands[0]
    return chain.operands[0] if chain.opcode == "load" else chain


def parallel_stores(store: Node) -> list[Node]:
    """The stores with the same chain root as this one, itself included.
    In LLVM: DAGCombiner::getStoreMergeCandidates."""
    root = chain_root(store)
    after_loads = [load.results[1] for load in _chained_to(root, "load")]
    return [parallel for chain in (root, *after_loads) for parallel in _chained_to(chain, "store")]


def _chained_to(chain: Value, opcode: str) -> list[Node]:
    return [user for user in chain.users if user.opcode == opcode and user.chain is chain]


class Candidate(NamedTuple):
    """A store whose value could be a part of a wider value.  In LLVM: MemOpLink."""

    store: Node
    location: BaseIndexOffset
    kind: Hashable  # only stores of one kind merge: they share a base, and the source of their values


def as_candidate(dag: SelectionDAG, node: Node) -> Candidate | None:
    """A store as a candidate, if its value could be merged.  In LLVM: getStoreMergeCandidates."""
    if node.opcode != "store" or node.detail.volatile or node.detail.type.bits % 8 != 0:
        return None
    location = locate(node)
    source = _source(dag, node.operands[1], node.detail.type, location)
    return Candidate(node, location, (location.base, source)) if source else None


def _source(dag: SelectionDAG, value: Value, stored: ValueType, destination: BaseIndexOffset) -> Hashable:
    """Where a stored value comes from, or None if it cannot be merged.  In LLVM: getStoreSource.

    Values that can be joined have equal sources. So the source of a lane includes where the vector's lane 0
    would go, and that of a loaded value includes the distance from the load to the store.
    """
    if value.opcode == "extract_vector_elt" and value.type == stored:
        vector, lane = value.operands
        if lane.constant is None:
            return None
        return "lanes", vector, destination.offset - lane.constant * destination.size
    if destination.size >= dag.target.widest_merged_store:
        return None
    if value.constant is not None:
        return "constant"
    is_copy = value.opcode == "load" and is_plain_access(value.node) and value.detail.type == stored
    if is_copy and value.has_one_use:
        origin = locate(value.node)
        return "load", origin.base, destination.offset - origin.offset
    return None


# Cutting them into groups


def groups_among(dag: SelectionDAG, stores: Iterable[Node], any_size: bool) -> Iterator[list[Node]]:
    """Sort each kind of candidate by offset, and cut it into groups that one store can replace."""
    kinds: dict[Hashable, list[Candidate]] = {}
    for store in stores:
        if candidate := as_candidate(dag, store):
            size = None if any_size else candidate.location.size
            kinds.setdefault((candidate.kind, size), []).append(candidate)
    for candidates in kinds.values():
        candidates.sort(key=lambda candidate: candidate.location.offset)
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
    next_offset, limit = first.location.offset, first.location.offset + widest
    run: list[Node] = []
    longest_legal = 1
    for candidate in candidates[start : start + widest]:
        if candidate.location.offset != next_offset or candidate.location.end > limit:
            break
        run.append(candidate.store)
        next_offset = candidate.location.end
        if merged_type(dag, run):
            longest_legal = len(run)
    return run[:longest_legal]


def _vector_of(store: Node) -> ValueType | None:
    """The type of the vector that a store takes its value from, if it does."""
    value = store.operands[1]
    return value.operands[0].type if value.opcode == "extract_vector_elt" else None


def merged_type(dag: SelectionDAG, group: list[Node]) -> ValueType | None:
    """The type of the one store that replaces these, if the target has such a store."""
    first = group[0]
    value = first.operands[1]
    size = sum(store.detail.type.size for store in group)
    type = _vector_of(first) or integer(8 * size)
    accesses = [first, value.node] if value.opcode == "load" else [first]
    is_allowed = all(dag.target.allows_access(access.detail.part(type, 0)) for access in accesses)
    return type if is_allowed and type.size == size else None


# Merging a group


def merged_chain(dag: SelectionDAG, group: list[Node]) -> Value:
    """After everything that any member came after, less the members themselves.
    In LLVM: DAGCombiner::getMergeStoreChains."""
    chains = [member.operands[0] for member in group]
    return dag.token_factor(chain for chain in chains if chain.node not in group)


def _loads_of(group: list[Node]) -> list[Node]:
    values = [store.operands[1] for store in group]
    return [value.node for value in values if value.opcode == "load"]


def _merge(dag: SelectionDAG, group: list[Node]) -> dict[Value, Value]:
    """Make the wide store, and a wide load if it is a copy. Gives the old chains with their new ones."""
    first, type, loads = group[0], merged_type(dag, group), _loads_of(group)
    assert type is not None
    _, first_value, address = first.operands
    dag.line, dag.order = first.line, first.order
    replacements = {}
    if loads:
        memory = replace(loads[0].detail, type=type, extension="any_extend")
        value, after_load = dag.load(type, merged_chain(dag, loads), loads[0].operands[1], memory)
        replacements = {load.results[1]: after_load for load in loads}
    elif type.is_vector:
        value = first_value.operands[0]
    else:
        value = _joined_constants(dag, group, type)
    wide = dag.store(merged_chain(dag, group), value, address, first.detail.part(type, 0))
    return replacements | {store.results[0]: wide for store in group}


def _joined_constants(dag: SelectionDAG, group: list[Node], type: ValueType) -> Value:
    """The lowest address gives the lowest bits. A float gives its bit pattern."""
    bits = 0
    for store in reversed(group):
        part = store.detail.type
        bits = (bits << part.bits) | (store.operands[1].detail & part.ones)
    return dag.constant(bits, type)


class CycleCheck:
    """Merged nodes become one, so no member may depend on another by way of some third node.
    In LLVM: DAGCombiner::checkMergeStoreCandidatesForDependencies."""

    def __init__(self, root: Value) -> None:
        self.merged_with: dict[Node, list[Node]] = {}  # each node's group, for those permitted so far
        # The root is a predecessor of every candidate, and so are the chains that it joins. None of them
        # can have a candidate as its own predecessor, so a search for candidates stops at them.
        chains = closure([root], lambda chain: chain.operands if chain.opcode == "TokenFactor" else ())
        self.common_predecessors = {chain.node for chain in chains}

    def permits(self, stores: list[Node]) -> bool:
        """Whether these stores, and the loads that they copy, can merge on top of the earlier groups."""
        loads = _loads_of(stores)
        are_parallel = len({load.chain for load in loads}) <= 1
        if not are_parallel and self._depends_on_itself(loads, set()):
            return False
        self.merged_with |= dict.fromkeys(loads, loads)
        if self._depends_on_itself(stores, self.common_predecessors):
            for load in loads:
                del self.merged_with[load]
            return False
        self.merged_with |= dict.fromkeys(stores, stores)
        return True

    def _depends_on_itself(self, group: list[Node], boundary: set[Node]) -> bool:
        """Search up from the members' chains and values. Their addresses differ only by constants."""
        inputs = [operand.node for member in group for operand in member.operands[:-1]]
        stack = [node for node in inputs if node not in group]
        seen = set()
        while stack:
            node = stack.pop()
            if node in group:
                return True
            if node not in seen and node not in boundary:
                as_one = self.merged_with.get(node, [node])
                seen.update(as_one)
                stack += [operand.node for member in as_one for operand in member.operands]
        return False
