"""D31068, "Expand MergedConsecutiveStores to better handle Giving up in Chain Analysis", and its successor.

Only parallel stores are merged, and chain analysis gives up on a long chain before it has made it parallel.
Each setting of `store_chains` is a list of rules, which are tried on every store in that order.
"""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

from dagkit.dag.alias import is_plain_access, locate
from dagkit.dag.rule import Node, Replacement, Rule, SelectionDAG, Value, rule
from dagkit.dag.rules.chains import find_better_chain, improve_chain, move_up, on_chain, parallelize_any_order
from dagkit.dag.rules.store_merging import (
    Candidate,
    as_candidate,
    is_worth_a_search,
    merge_consecutive_stores,
    merge_stores,
    merge_stores_of_any_size,
)
from dagkit.errors import Error
from dagkit.switches import Switch
from dagkit.watchdog import within

LINES_PER_NODE = 1000  # a walk that runs more lines of Python than this, for each node of the DAG, is stopped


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
        above = as_candidate(self.dag, self.node.operands[0].node)
        if above and (above.kind, above.location.size) == (self._kind, self.size):
            return ChainedStore(self.dag, above)
        return None


Walk = Callable[[ChainedStore], Iterable[ChainedStore]]


def walk_from(dag: SelectionDAG, store: Node, walk: Walk) -> list[Node]:
    """A candidate store and those that the walk finds above it, each once and topmost last."""
    candidate = as_candidate(dag, store)
    assert candidate is not None
    here = ChainedStore(dag, candidate)
    found = set(walk(here)) - {here}
    chain = [store]
    while found and here.previous:
        here = here.previous
        if here in found:
            found.remove(here)
            chain.append(here.node)
    return chain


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
        if not isinstance(found, list | tuple) or not all(isinstance(each, ChainedStore) for each in found):
            raise Error(f"{blame} must return a list of the stores that it reached, not {found!r:.100}")
        return list(found)

    return checked


# Before either patch


@rule("store")
def improve_neighbor_chains(dag: SelectionDAG, node: Node) -> Replacement:
    """A chain of stores to one base  ->  the same, with those near enough to its top made parallel.
    In LLVM: DAGCombiner::findBetterNeighborChains, up to LLVM 7."""
    if not is_plain_access(node) or node in dag.examined:
        return None
    stores = _stores_to_one_base(node)
    replacements: dict[Value, Value] = {}
    reach = max(dag.options["alias_depth"], 0) + 1  # from further down, chain analysis gives up
    for store in stores[-reach:]:
        better = find_better_chain(dag, store, store.operands[0])
        if better is not store.chain:
            replacements |= move_up(dag, store, better)
    moves_another = any(old.node is not node for old in replacements)
    if not moves_another:  # `improve_chain` sees to this store itself
        dag.examined.update(stores)
        return None
    moved = f"{len(replacements)} of {len(stores)}"
    dag.because(f"Chain analysis finds a better chain for {moved} chained stores.")
    return replacements


def _stores_to_one_base(last: Node) -> list[Node]:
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


# D31068


def follow_store_chain(store: ChainedStore) -> list[ChainedStore]:
    """D31068: the stores straight up the chain are candidates too, for as long as offsets do not rise."""
    found = []
    while store.previous and store.previous.offset <= store.offset:
        store = store.previous
        found.append(store)
    return found


def merging_along(walk: Walk) -> list[Rule]:
    @rule("store")
    def merge_chained_stores(dag: SelectionDAG, node: Node) -> Replacement:
        """Stores to neighbouring bytes, whether parallel or found by a walk up the chain  ->  one wide store.
        In LLVM: getStoreMergeCandidates, as D31068 would have had it."""
        return merge_stores(dag, walk_from(dag, node, walk)) if is_worth_a_search(dag, node) else None

    return [improve_neighbor_chains, improve_chain, merge_chained_stores]


# r346432


@rule("store")
def parallelize_chained_stores(dag: SelectionDAG, node: Node) -> Replacement:
    """A chain of stores to rising offsets, however long  ->  parallel stores, under a TokenFactor.
    In LLVM: DAGCombiner::parallelizeChainedStores.

    It means to take disjoint stores in any order. But its test for overlap also stops at a store that
    lies above one already seen, so a descending chain is left to ordinary chain analysis.
    """
    if not is_plain_access(node):
        return None
    stores, lowest = [node], locate(node)
    while (chain := stores[-1].operands[0]).opcode == "store" and chain.has_one_use:
        location = locate(chain.node)
        if not is_plain_access(chain.node) or location.base != lowest.base:
            break
        if location.end > lowest.offset:
            dag.decline("it stops at a store that is not below all those seen so far")
            break
        stores.append(chain.node)
        lowest = location
    if len(stores) < 2:
        return None
    moved = [on_chain(dag, store, find_better_chain(dag, store, chain)) for store in reversed(stores)]
    dag.because(f"{len(stores)} chained stores to rising offsets become parallel.")
    return dag.token_factor([chain, *(store.results[0] for store in moved)])


class StoreChains(Switch):
    def resolve(self, setting: Any) -> Any:
        """A learner's function takes the place of `follow_store_chain`."""
        return merging_along(guarded(setting)) if callable(setting) else super().resolve(setting)


SWITCHES = [
    StoreChains(
        "store_chains",
        "How a chain of stores that is too long for chain analysis gets merged: in any order, "
        "as by r346432, as by D31068, or as before them both.",
        {
            "any_order": [merge_stores_of_any_size, parallelize_any_order, improve_chain],
            "r346432": [parallelize_chained_stores, improve_chain, merge_consecutive_stores],
            "d31068": merging_along(follow_store_chain),
            "none": [improve_neighbor_chains, improve_chain, merge_consecutive_stores],
        },
        takes_function=True,
    ),
]
