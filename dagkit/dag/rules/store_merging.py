"""Store merging: narrow stores to neighbouring bytes become one wide store."""

from collections.abc import Sequence
from dataclasses import replace

from dagkit.dag.node import Node, Value
from dagkit.dag.rule import Replacement, rule
from dagkit.dag.rules.store_candidates import as_candidate, chain_root, groups_among, merged_type, siblings
from dagkit.dag.selection_dag import SelectionDAG
from dagkit.dag.types import ValueType


@rule("store")
def merge_consecutive_stores(dag: SelectionDAG, node: Node) -> Replacement:
    """Sibling stores of one size, to neighbouring bytes  ->  one wide store.
    In LLVM: DAGCombiner::MergeConsecutiveStores."""
    return merge_stores(dag, [node]) if is_worth_a_search(dag, node) else None


def is_worth_a_search(dag: SelectionDAG, store: Node) -> bool:
    """Every sibling would find the same candidates, so only the first of them looks."""
    if store.detail.volatile:
        dag.decline("a volatile store is never merged")
    return store.operands not in dag.examined and as_candidate(dag, store) is not None


def merge_stores(dag: SelectionDAG, chain: Sequence[Node], any_size: bool = False) -> Replacement:
    """Merge what can be merged among the stores of a chain, topmost last, and the topmost's siblings."""
    stores = [*chain[:-1], *siblings(chain[-1])]
    check = CycleCheck(chain_root(chain[-1]))
    replacements: dict[Value, Value] = {}
    merged = []
    for group in groups_among(dag, stores, any_size):
        if check.permits(group):
            replacements |= _merge(dag, group)
            merged.append(group)
        else:
            dag.decline(
                f"merging {_names(group)} would make a cycle: the result would have to wait for itself"
            )
    if not merged:
        dag.examined.update(store.operands for store in stores)
        return None
    count = sum(map(len, merged))
    dag.because(
        f"{count} stores to neighbouring bytes become {len(merged)}: {'; '.join(map(_names, merged[:4]))}"
        + ("; and so on." if merged[4:] else ".")
    )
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
        bits = bits << part.bits | store.operands[1].detail & part.ones
    return dag.constant(bits, type)


class CycleCheck:
    """Merged nodes become one, so no member may depend on another by way of some third node.
    In LLVM: DAGCombiner::checkMergeStoreCandidatesForDependencies."""

    def __init__(self, root: Value) -> None:
        self.merged_with: dict[Node, list[Node]] = {}  # for the groups permitted so far
        self.above: set[Node] = set()  # what every candidate comes after cannot come after a candidate
        stack = [root.node]
        while stack:
            node = stack.pop()
            self.above.add(node)
            if node.opcode == "TokenFactor":
                stack += [each.node for each in node.operands if each.node not in self.above]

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
