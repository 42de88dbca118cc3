"""The control-flow graph of a function, of IR or of machine code: predecessors, orders and dominators."""

from collections.abc import Callable, Iterable, Sequence
from typing import Generic, Protocol, Self, TypeVar


class HasSuccessors(Protocol):
    @property
    def successors(self) -> Sequence[Self]: ...


B = TypeVar("B", bound=HasSuccessors)  # a block
T = TypeVar("T")


class Graph(Protocol[B]):
    blocks: list[B]  # the entry first


def predecessors(function: Graph[B]) -> dict[B, list[B]]:
    """For each block, the blocks that branch to it: once for each edge, in the function's order."""
    found: dict[B, list[B]] = {block: [] for block in function.blocks}
    for block in function.blocks:
        for successor in block.successors:
            found[successor].append(block)
    return found


def closure(starts: Iterable[T], leads_to: Callable[[T], Iterable[T]]) -> dict[T, None]:
    """The starts and all that they lead to, in any graph, in the order in which they are found."""
    found = dict.fromkeys(starts)
    worklist = list(found)
    while worklist:
        for successor in leads_to(worklist.pop()):
            if successor not in found:
                found[successor] = None
                worklist.append(successor)
    return found


def post_order(starts: Sequence[T], leads_to: Callable[[T], Sequence[T]]) -> list[T]:
    """The starts and all that they lead to, each after all that a depth-first walk finds from it."""
    order, seen = [], set()
    stack = [(start, False) for start in reversed(starts)]
    while stack:
        here, is_finished = stack.pop()
        if is_finished:
            order.append(here)
        elif here not in seen:
            seen.add(here)
            stack.append((here, True))
            stack += [(successor, False) for successor in reversed(leads_to(here)) if successor not in seen]
    return order


def reverse_post_order(function: Graph[B]) -> list[B]:
    """The reachable blocks, each before its successors except along a loop's back edge."""
    return post_order(function.blocks[:1], lambda block: block.successors)[::-1]


class DominatorTree(Generic[B]):
    """A block dominates another if every path from the entry to the other passes it.

    The tree holds the reachable blocks only. The algorithm is Cooper, Harvey and Kennedy's.
    """

    def __init__(self, function: Graph[B]) -> None:
        self.order = reverse_post_order(function)
        self.root = self.order[0]
        self.rank = {block: rank for rank, block in enumerate(self.order)}
        self.parent: dict[B, B] = {}  # the immediate dominator of every block but the root
        self._find_parents(predecessors(function))
        self.children: dict[B, list[B]] = {block: [] for block in self.order}
        for block in self.order[1:]:
            self.children[self.parent[block]].append(block)
        # In post-order, the blocks that one block dominates are a range that ends with itself.
        self._dominated: dict[B, range] = {}
        for index, block in enumerate(post_order([self.root], self.children.__getitem__)):
            start = self._dominated[self.children[block][0]].start if self.children[block] else index
            self._dominated[block] = range(start, index + 1)

    def _find_parents(self, sources: dict[B, list[B]]) -> None:
        changed = True
        while changed:
            changed = False
            for block in self.order[1:]:
                known = [source for source in sources[block] if source in self.parent or source is self.root]
                parent = self.nearest_common_dominator(*known)
                changed |= self.parent.get(block) is not parent
                self.parent[block] = parent

    def __contains__(self, block: B) -> bool:
        return block in self.rank

    def dominates(self, a: B, b: B) -> bool:
        """A block dominates itself. As in LLVM, anything dominates an unreachable block."""
        return b not in self or (a in self and self._dominated[b][-1] in self._dominated[a])

    def nearest_common_dominator(self, *blocks: B) -> B:
        common, *others = sorted(blocks, key=self.rank.__getitem__, reverse=True)
        for other in others:  # latest first, so that a long ladder of blocks is climbed only once
            while common is not other:
                if self.rank[common] > self.rank[other]:
                    common = self.parent[common]
                else:
                    other = self.parent[other]
        return common
