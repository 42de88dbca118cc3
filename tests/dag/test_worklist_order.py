"""Lesson 5 says that only the worklist's order sets `r346432` apart from LLVM 8. This is the evidence."""

import pytest

from dagkit.course.when_analysis_gives_up import LENGTHS, MEASURED, stores
from dagkit.dag.combiner import remove_dead_nodes
from dagkit.dag.rule import apply
from dagkit.dag.selection_dag import FruitlessSearches

MOVES_A_STORE = ("improve_chain", "parallelize_chained_stores")


def combine_in_llvms_order(dag, rules, allowed=None):
    """A new node is queued only when its user is visited, and every visit searches afresh."""
    remove_dead_nodes(dag)
    worklist, visited = dict.fromkeys(dag.nodes.values()), set()
    while worklist:
        node, _ = worklist.popitem()
        if node.deleted:
            continue
        visited.add(node)
        dag.fruitless = FruitlessSearches()
        worklist |= dict.fromkeys(each.node for each in node.operands if each.node not in visited)
        for rule in rules.get(node.opcode, ()):
            if edit := apply(rule, dag, node, allowed):
                worklist |= dict.fromkeys(queued_after(rule, edit))
                break


def queued_after(rule, edit):
    for new in edit.replaced.values():
        yield new.node
        if rule.name not in MOVES_A_STORE:
            yield from reversed(list(new.users))
    if rule.name not in MOVES_A_STORE:
        yield from edit.released


@pytest.mark.parametrize(
    ("step", "measured"),
    [(1, MEASURED["ascending"]["LLVM 8 and 22"]), (-1, MEASURED["descending"]["LLVM 8"])],
)
def test_in_llvms_order_the_same_rules_give_llvm_8s_counts(monkeypatch, step, measured):
    monkeypatch.setattr("dagkit.dag.pipeline.combine", combine_in_llvms_order)
    assert [stores(range(length)[::step], "r346432") for length in LENGTHS] == measured
