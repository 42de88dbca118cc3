"""D31068, "Expand MergedConsecutiveStores to better handle Giving up in Chain Analysis", and its successor.

Four byte stores to p, p+1, p+2 and p+3 can be one 32-bit store. But the builder chains each store to the
one before, and the search for stores to merge finds only *parallel* ones, which have the same chain:

    chained      entry <- store p <- store p+1 <- store p+2          "up" is leftwards, back in time
    parallel     entry <- store p,   entry <- store p+1,   entry <- store p+2

So chain analysis (`find_better_chain`) first moves each store up, past the accesses that it cannot alias.
It gives up after `alias_depth` steps. The later stores of a long chain then stay chained, and cannot merge
until merges above them have shortened the chain. So the stores merge in batches, with narrow ones left over.

The switch `store_chains`, at the end, has four settings:

    none        Before either patch: only what chain analysis has made parallel is merged.
    d31068      The search also walks up the chain itself. This was never committed.
    r346432     A whole chain of stores is made parallel at once, which made D31068 needless.
    any_order   dagkit's default. Both patches help only if each store has a higher address than the one
                before it. This takes any order, and its rules are in dag/rules/.

A setting is a list of rules that are tried on every store, in that order. All settings share
`improve_chain`, which is chain analysis for one store, and `merge_stores`. That sorts the candidates by
offset from their common base pointer, and merges those that leave no gap, unless that would make a cycle.
"""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

from dagkit.dag.alias import is_plain_access, locate
from dagkit.dag.rule import Node, Replacement, Rule, SelectionDAG, Value, rule
from dagkit.dag.rules.chains import find_better_chain, improve_chain, move_up, on_chain, parallelize_any_order
from dagkit.dag.rules.shortcuts import near_the_top, once_per_chain
from dagkit.dag.rules.store_merging import (
    Candidate,
    as_candidate,
    chain_root,
    is_worth_a_search,
    merge_stores,
    merge_stores_of_any_size,
    parallel_stores,
)
from dagkit.errors import Error
from dagkit.switches import Switch
from dagkit.watchdog import within

# Before either patch


def stores_to_one_base(last: Node) -> list[Node]:
    """A store and the earlier stores on its chain, the earliest last.

    The list ends with the first store that has another base pointer, or whose chain result has a second user.
    """
    stores, base = [last], locate(last).base
    while True:
        chain = stores[-1].operands[0]
        while chain.opcode == "load":
            chain = chain.operands[0]
        if not is_plain_access(chain.node):
            return stores
        stores.append(chain.node)
        if not chain.has_one_use or locate(chain.node).base != base:
            return stores


@rule("store")
@once_per_chain(stores_to_one_base)
def improve_neighbor_chains(dag: SelectionDAG, node: Node) -> Replacement:
    """A chain of stores to one base  ->  the same, with those within `alias_depth` of its top made parallel.
    In LLVM: DAGCombiner::findBetterNeighborChains, up to LLVM 7."""
    stores = stores_to_one_base(node)
    replacements: dict[Value, Value] = {}
    for store in near_the_top(dag, stores):
        better = find_better_chain(dag, store, store.operands[0])
        if better is not store.chain:
            replacements |= move_up(dag, store, better)
    if all(old.node is node for old in replacements):
        return None  # no neighbour moves, and `improve_chain` sees to this store itself
    moved = f"{len(replacements)} of {len(stores)}"
    dag.because(f"Chain analysis finds a better chain for {moved} chained stores.")
    return replacements


@rule("store")
def merge_consecutive_stores(dag: SelectionDAG, node: Node) -> Replacement:
    """Parallel stores of one size, to neighbouring bytes  ->  one wide store.
    In LLVM: DAGCombiner::mergeConsecutiveStores."""
    if not is_worth_a_search(dag, node):
        return None
    return merge_stores(dag, parallel_stores(node), chain_root(node))


# D31068. The wide store takes over the chains of the stores that it replaces. One of those stores may now be
# another's chain, which would make the wide store its own operand. So the patch leaves such chains out.
# dagkit's `merge_stores` always does so.


class ChainedStore:
    """A store, as a walk sees it: it writes `size` bytes at `offset`, and comes right after `previous`."""

    def __init__(self, dag: SelectionDAG, candidate: Candidate) -> None:
        self.dag, self.node, self._kind = dag, candidate.store, candidate.kind
        self.offset, self.size = candidate.location.offset, candidate.location.size

    def __repr__(self) -> str:
        return f"<store {self.node} at offset {self.offset}>"

    @cached_property
    def previous(self) -> "ChainedStore | None":
        """The store that is this one's chain, if it has the same base, size and kind of value."""
        earlier = as_candidate(self.dag, self.node.operands[0].node)
        if earlier and earlier.kind == self._kind and earlier.location.size == self.size:
            return ChainedStore(self.dag, earlier)
        return None


Walk = Callable[[ChainedStore], Iterable[ChainedStore]]


def follow_store_chain(store: ChainedStore) -> list[ChainedStore]:
    """D31068: the earlier stores on the chain are candidates too, until one has a higher offset."""
    found = []
    while store.previous and store.previous.offset <= store.offset:
        store = store.previous
        found.append(store)
    return found


def merging_along(walk: Walk) -> list[Rule]:
    """The rules of D31068, with this walk up the chain."""

    @rule("store")
    def merge_chained_stores(dag: SelectionDAG, node: Node) -> Replacement:
        """Stores to neighbouring bytes, whether parallel or found by a walk up the chain  ->  one wide store.
        In LLVM: getStoreMergeCandidates, as D31068 would have had it."""
        if not is_worth_a_search(dag, node):
            return None
        *chained, top = walk_from(dag, node, walk)
        return merge_stores(dag, [*chained, *parallel_stores(top)], chain_root(top))

    return [improve_neighbor_chains, improve_chain, merge_chained_stores]


def walk_from(dag: SelectionDAG, store: Node, walk: Walk) -> list[Node]:
    """A candidate store and the earlier stores that the walk finds, without repeats and the earliest last."""
    candidate = as_candidate(dag, store)
    assert candidate is not None
    here = ChainedStore(dag, candidate)
    found = set(walk(here)) - {here}
    in_order = [store]
    while found and here.previous:
        here = here.previous
        if here in found:
            found.remove(here)
            in_order.append(here.node)
    return in_order


# r346432


@rule("store")
def parallelize_chained_stores(dag: SelectionDAG, node: Node) -> Replacement:
    """A chain of stores to rising offsets, however long  ->  parallel stores, under a TokenFactor.
    In LLVM: DAGCombiner::parallelizeChainedStores.

    LLVM's code is meant for stores in any order, if they do not overlap. But its test for overlap also
    stops the climb at any store with a higher offset. So a descending chain is left to chain analysis.
    """
    if not is_plain_access(node):
        return None
    stores, lowest, chain = [node], locate(node), node.operands[0]
    while chain.opcode == "store" and chain.has_one_use:
        location = locate(chain.node)
        if not is_plain_access(chain.node) or location.base != lowest.base:
            break
        if location.end > lowest.offset:
            dag.decline("it stops at a store that is not below all those seen so far")
            break
        stores.append(chain.node)
        lowest, chain = location, chain.operands[0]
    if len(stores) < 2:
        return None
    # Chain analysis starts at `chain`, before all these stores, so it spends no steps on passing them.
    moved = [on_chain(dag, store, find_better_chain(dag, store, chain)) for store in reversed(stores)]
    dag.because(f"{len(stores)} chained stores to rising offsets become parallel.")
    return dag.token_factor([chain, *(store.results[0] for store in moved)])


# The switch. A learner's own walk may take the place of `follow_store_chain`.

LINES_PER_NODE = 1000  # a walk that runs more lines of Python than this, for each node of the DAG, is stopped


def guarded(walk: Walk) -> Walk:
    """The same walk, but one that fails, never ends or returns nonsense is refused by name."""

    def checked(store: ChainedStore) -> list[ChainedStore]:
        blame = f"the chain walk {getattr(walk, '__name__', walk)}, given {store},"
        try:
            found = within(LINES_PER_NODE * len(store.dag.nodes), lambda: walk(store))
        except TimeoutError:
            raise Error(f"{blame} never ends: does it move on to store.previous?") from None
        except Exception as error:
            raise Error(f"{blame} raised {type(error).__name__}: {error}") from error
        if not isinstance(found, list | tuple) or not all(isinstance(item, ChainedStore) for item in found):
            raise Error(f"{blame} must return a list of the stores that it reached, not {found!r:.100}")
        return list(found)

    return checked


class StoreChains(Switch):
    def resolve(self, setting: Any) -> Any:
        return merging_along(guarded(setting)) if callable(setting) else super().resolve(setting)


SWITCHES = [
    StoreChains(
        "store_chains",
        "How a chain of stores that is too long for chain analysis gets merged: in any order, "
        "as by r346432, as by D31068, or as before them both.",
        {
            # dagkit's own, which does as r346432 for loads too, and for offsets in any order
            "any_order": [merge_stores_of_any_size, parallelize_any_order, improve_chain],
            "r346432": [parallelize_chained_stores, improve_chain, merge_consecutive_stores],
            "d31068": merging_along(follow_store_chain),
            "none": [improve_neighbor_chains, improve_chain, merge_consecutive_stores],
        },
        takes_function=True,
    ),
]
