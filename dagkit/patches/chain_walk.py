"""What a walk up a chain of stores is given, and the guard around a walk that a learner wrote."""

from collections.abc import Callable, Iterable
from functools import cached_property

from dagkit.dag.node import Node
from dagkit.dag.rules.store_candidates import Candidate, as_candidate
from dagkit.errors import Error
from dagkit.watchdog import within

LINES_PER_NODE = 1000  # a walk that runs more lines of Python than this, for each node of the DAG, is stopped


class ChainedStore:
    """A store, as a walk sees it: it writes `size` bytes at `offset`, and comes right after `previous`."""

    def __init__(self, candidate: Candidate) -> None:
        self.node, self._kind = candidate.store, candidate.kind
        self.offset, self.size = candidate.location.offset, candidate.location.size

    def __repr__(self) -> str:
        return f"<store {self.node} at offset {self.offset}>"

    @cached_property
    def previous(self) -> "ChainedStore | None":
        """The store that is this one's chain, if it has the same base, size and kind of value."""
        above = as_candidate(self.node.dag, self.node.operands[0].node)
        if above and (above.kind, above.location.size) == (self._kind, self.size):
            return ChainedStore(above)
        return None


Walk = Callable[[ChainedStore], Iterable[ChainedStore]]


def walk_from(store: Node, walk: Walk) -> list[Node]:
    """A candidate store and those that the walk finds above it, each once and topmost last."""
    candidate = as_candidate(store.dag, store)
    assert candidate is not None
    here = ChainedStore(candidate)
    found, chain = set(walk(here)) - {here}, [store]
    while found and here.previous:
        here = here.previous
        if here in found:
            found.remove(here)
            chain.append(here.node)
    return chain


def guarded(walk: Walk) -> Walk:
    """The same walk, but one that fails, never ends or returns nonsense is refused by name."""

    def checked(store: ChainedStore) -> list[ChainedStore]:
        dag = store.node.dag
        blame = f"the chain walk {getattr(walk, '__name__', walk)}, given {store},"
        try:
            found = within(LINES_PER_NODE * len(dag.nodes), lambda: walk(store))
        except TimeoutError:
            raise Error(f"{blame} never ends: does it move on to store.previous?") from None
        except Exception as error:
            raise Error(f"{blame} raised {type(error).__name__}: {error}") from error
        if not isinstance(found, list | tuple) or not all(isinstance(each, ChainedStore) for each in found):
            raise Error(f"{blame} must return a list of the stores that it reached, not {found!r:.100}")
        return list(found)

    return checked
