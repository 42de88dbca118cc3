"""Store merging: narrow stores to neighbouring bytes become one wide store."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from dagkit.dag.alias import BaseIndexOffset, is_plain_access, locate
from dagkit.dag.rule import Node, Replacement, SelectionDAG, Value, rule
from dagkit.dag.types import ValueType, integer
from dagkit.ir.cfg import closure


class Candidate(NamedTuple):
    """A store whose value could be a part of a wider value.  In LLVM: MemOpLink."""

    store: Node
    location: BaseIndexOffset
    kind: Hashable  # only stores of one kind merge: they share a base, and the source of their values


def as_candidate(dag: SelectionDAG, node: Node) -> Candidate | None:
    """A store as a candidate, if its value could be merged.  In LLVM: getStoreMergeCandidates."""
    if node.opcode != "store" or node.detail.volatile or node.detail.type.bits % 8:
        return None
    location = locate(node)
    source = _source(dag, node.operands[1], node.detail.type, location)
    return Candidate(node, location, (location.base, source)) if source else None


def _source(dag: SelectionDAG, value: Value, stored: ValueType, to: BaseIndexOffset) -> Hashable:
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
    """The chain that a store shares with those parallel to it. One layer of loads may come between."""
    chain = store.operands[0]
    return chain.operands[0] if chain.opcode == "load" else chain


def parallel_stores(store: Node) -> list[Node]:
    """The stores with the same chain root as this one, itself included.
    In LLVM: DAGCombiner::getStoreMergeCandidates."""
    root = chain_root(store)
    loads = [user for user in root.users if user.opcode == "load" and user.chain is root]
    found = []
    for chain in (root, *(load.results[1] for load in loads)):
        found += [user for user in chain.users if user.opcode == "store" and user.chain is chain]
    return found


def groups_among(dag: SelectionDAG, stores: Iterable[Node], any_size: bool) -> Iterator[list[Node]]:
    """Sort each kind of candidate by offset, and cut it into groups that one store can replace."""
    kinds: dict[Hashable, list[Candidate]] = {}
    for store in stores:
        if each := as_candidate(dag, store):
            size = None if any_size else each.location.size
            kinds.setdefault((each.kind, size), []).append(each)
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
    first = group[0]
    value = first.operands[1]
    size = sum(store.detail.type.size for store in group)
    type = _vector_of(first) or integer(8 * size)
    accesses = [first, value.node] if value.opcode == "load" else [first]
    is_allowed = all(dag.target.allows_access(each.detail.part(type, 0)) for each in accesses)
    return type if is_allowed and type.size == size else None


@rule("store")
def merge_consecutive_stores(dag: SelectionDAG, node: Node) -> Replacement:
    """Parallel stores of one size, to neighbouring bytes  ->  one wide store.
    In LLVM: DAGCombiner::mergeConsecutiveStores."""
    return merge_stores(dag, [node]) if is_worth_a_search(dag, node) else None


@rule("store")
def merge_stores_of_any_size(dag: SelectionDAG, node: Node) -> Replacement:
    """Parallel stores to neighbouring bytes, whatever their sizes  ->  one wide store.
    In LLVM: DAGCombiner::mergeConsecutiveStores, which wants them all of one size."""
    return merge_stores(dag, [node], any_size=True) if is_worth_a_search(dag, node) else None


def is_worth_a_search(dag: SelectionDAG, store: Node) -> bool:
    """Parallel stores all find the same candidates, so only the first of them looks."""
    if store.detail.volatile:
        dag.decline("a volatile store is never merged")
    return store.operands not in dag.examined and as_candidate(dag, store) is not None


def merge_stores(dag: SelectionDAG, chain: Sequence[Node], any_size: bool = False) -> Replacement:
    """Merge what can be merged among the stores of a chain, topmost last, and those parallel to that."""
    stores = [*chain[:-1], *parallel_stores(chain[-1])]
    check = CycleCheck(chain_root(chain[-1]))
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
        dag.examined.update(store.operands for store in stores)
        return None
    count = sum(map(len, merged))
    examples = "; ".join(map(_names, merged[:4]))
    more = "; and so on" if len(merged) > 4 else ""
    dag.because(f"{count} stores to neighbouring bytes become {len(merged)}: {examples}{more}.")
    return replacements


def _names(group: list[Node]) -> str:
    return ", ".join(map(str, group))


def _loads_of(group: list[Node]) -> list[Node]:
    return [store.operands[1].node for store in group if store.operands[1].opcode == "load"]


def merged_chain(dag: SelectionDAG, group: list[Node]) -> Value:
    """After everything that any member came after, less the members themselves.
    In LLVM: DAGCombiner::getMergeStoreChains."""
    return dag.token_factor(each.operands[0] for each in group if each.operands[0].node not in group)


def _merge(dag: SelectionDAG, group: list[Node]) -> dict[Value, Value]:
    first, type, loads = group[0], merged_type(dag, group), _loads_of(group)
    assert type is not None
    dag.line, dag.order = first.line, first.order
    replacements = {}
    if loads:
        memory = replace(loads[0].detail, type=type, extension="any_extend")
        value, after = dag.load(type, merged_chain(dag, loads), loads[0].operands[1], memory)
        replacements = {load.results[1]: after for load in loads}
    elif type.is_vector:
        value = first.operands[1].operands[0]
    else:
        value = _joined_constants(dag, group, type)
    wide = dag.store(merged_chain(dag, group), value, first.operands[2], first.detail.part(type, 0))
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
        self.merged_with: dict[Node, list[Node]] = {}  # for the groups permitted so far
        # What every candidate comes after cannot come after a candidate.
        chains = closure([root], lambda chain: chain.operands if chain.opcode == "TokenFactor" else ())
        self.above = {chain.node for chain in chains}

    def permits(self, stores: list[Node]) -> bool:
        loads = _loads_of(stores)
        if len({load.chain for load in loads}) > 1 and self._reaches_itself(loads, set()):
            return False
        self.merged_with |= dict.fromkeys(loads, loads)
        if self._reaches_itself(stores, self.above):
            for load in loads:
                del self.merged_with[load]
            return False
        self.merged_with |= dict.fromkeys(stores, stores)
        return True

    def _reaches_itself(self, group: list[Node], boundary: set[Node]) -> bool:
        """Search up from the members' chains and values. Their addresses differ only by constants."""
        stack = [each.node for member in group for each in member.operands[:-1] if each.node not in group]
        seen = set()
        while stack:
            node = stack.pop()
            if node in group:
                return True
            if node not in seen and node not in boundary:
                together = self.merged_with.get(node, [node])
                seen.update(together)
                stack += [each.node for member in together for each in member.operands]
        return False
