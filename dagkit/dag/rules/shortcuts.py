"""Shortcuts for a rule that looks at a whole chain of stores. LLVM has none, and takes quadratic time."""

import functools
from collections.abc import Callable

from dagkit.dag.alias import is_plain_access
from dagkit.dag.rule import Node, Replacement, RuleFunction, SelectionDAG


def near_the_top(dag: SelectionDAG, stores: list[Node]) -> list[Node]:
    """Those of a chain's stores, listed topmost last, from which chain analysis can reach its top."""
    reach = max(dag.options["alias_depth"], 0) + 1
    return stores[-reach:]


def once_per_chain(stores_from: Callable[[Node], list[Node]]) -> Callable[[RuleFunction], RuleFunction]:
    """If a rule finds nothing to do from one store, it is not tried on the other stores of that chain."""

    def decorate(function: RuleFunction) -> RuleFunction:
        @functools.wraps(function)
        def remembering(dag: SelectionDAG, node: Node) -> Replacement:
            if node in dag.fruitless.for_chains or not is_plain_access(node):
                return None
            stores = stores_from(node)
            answer = function(dag, node)
            if answer is None:
                dag.fruitless.for_chains.update(stores)
            return answer

        return remembering

    return decorate
