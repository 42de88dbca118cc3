"""Our own answer to long chains of stores, which needs no depth limit and ignores their order.

Chain analysis walks up once for each store, so it has to give up somewhere. Here one walk serves them
all: it remembers the bytes that it has passed, and stops at the first access that touches one of them.
"""

from dagkit.dag.alias import Footprint, is_plain_access, locate
from dagkit.dag.node import Node, Value
from dagkit.dag.rule import Replacement, rule
from dagkit.dag.rules.chains import on_chain
from dagkit.dag.rules.store_merging import is_worth_a_search, merge_stores
from dagkit.dag.selection_dag import SelectionDAG


@rule("store")
def merge_stores_of_any_size(dag: SelectionDAG, node: Node) -> Replacement:
    """Sibling stores to neighbouring bytes, whatever their sizes  ->  one wide store.
    In LLVM: DAGCombiner::MergeConsecutiveStores, which wants them all of one size."""
    return merge_stores(dag, [node], any_size=True) if is_worth_a_search(dag, node) else None


@rule("store")
def parallelize_any_order(dag: SelectionDAG, node: Node) -> Replacement:
    """A chain of loads and stores that cannot affect each other  ->  siblings, joined by a TokenFactor.
    In LLVM: DAGCombiner::parallelizeChainedStores, which follows only stores, and only in rising order."""
    run = _independent_run(node) if is_plain_access(node) else []
    if len(run) < 2:
        return None
    top = run[0].operands[0]
    moved = {old: on_chain(dag, old, top) for old in run}
    dag.because(f"None of these {len(run)} accesses can affect another, so they all hang from {top}.")
    loaded = {old.results[0]: new.results[0] for old, new in moved.items() if old.opcode == "load"}
    return loaded | {node.results[0]: dag.token_factor(new.results[-1] for new in moved.values())}


def _independent_run(last: Node) -> list[Node]:
    """The longest stretch of chain that ends here, in which nothing writes what another access touches."""
    read, written = Footprint(), Footprint()
    run: list[Node] = []
    layer = [last]
    while layer:
        places = [(access.opcode == "store", locate(access)) for access in layer]
        if any(
            written.may_overlap(place) or (writes and read.may_overlap(place)) for writes, place in places
        ):
            break
        for writes, place in places:
            (written if writes else read).add(place)
        run += reversed(layer)
        layer = _layer_above(layer)
    return run[::-1]


def _layer_above(layer: list[Node]) -> list[Node]:
    """The access before this layer, or the siblings that a TokenFactor joins, if nothing else uses them."""
    chain = layer[0].operands[0]
    if not _has_users(chain, len(layer)):
        return []
    above, stack = [], [chain]
    while stack:
        each = stack.pop()
        if each is not chain and not _has_users(each, 1):
            return []
        if each.opcode == "TokenFactor":
            stack += reversed(dict.fromkeys(each.operands))
        else:
            above.append(each.node)
    return above if all(is_plain_access(each) and each.chain is above[0].chain for each in above) else []


def _has_users(chain: Value, count: int) -> bool:
    return len(chain.users if chain.opcode == "load" else chain.node.users) == count
