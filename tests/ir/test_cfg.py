import random

from dagkit.ir.cfg import DominatorTree, post_order
from dagkit.ir.parser import parse
from dagkit.ir.source import read


def function_of(edges):
    blocks = [f"b{n}: br i1 %c, label %b{a}, label %b{b}" for n, (a, b) in enumerate(edges)]
    text = "\n".join(["define void @f(i1 %c) {", *blocks, f"b{len(edges)}: ret void }}"])
    return parse(read(text)).functions["f"]


def test_dominators_match_their_definition_on_random_graphs():
    rng = random.Random(2)
    for _ in range(100):
        function = function_of([(rng.randint(1, 9), rng.randint(1, 9)) for _ in range(9)])
        tree = DominatorTree(function)
        for a in function.blocks:
            around = post_order([tree.root], lambda block, a=a: [] if block is a else block.successors)
            for b in function.blocks:
                assert tree.dominates(a, b) == (a is b or b not in around)


def test_a_deep_graph_needs_no_recursion():
    function = function_of([(n + 1, 3000) for n in range(3000)])
    tree = DominatorTree(function)
    assert tree.parent[function.blocks[-1]] is tree.root
    assert tree.parent[function.blocks[-2]] is function.blocks[-3]
