"""The exercises of "Chains and glue"."""

import random
from collections.abc import Iterator
from itertools import combinations, permutations
from typing import Any

from dagkit import compile, example
from dagkit.backend import Node, Value, glue
from dagkit.course import Wrong, exercise, question, require_rule
from dagkit.course.machinery.trials import Trials, function, require_fired, require_function
from dagkit.dag.snapshot import Snapshot


def _orders(dag: Snapshot) -> int:
    """In how many orders the loads and stores can happen, each after all that it depends on."""
    accesses = [id for id, node in dag.nodes.items() if node.opcode in ("load", "store")]
    needs = {id: {node.id for node in dag.in_order([id])} for id in accesses}
    return sum(
        not any(later in needs[earlier] for earlier, later in combinations(order, 2))
        for order in permutations(accesses)
    )


def _glued_to_the_call(dag: Snapshot) -> int:
    groups: dict[int, list[str]] = {}
    for node in dag.in_order([dag.root[0]]):
        above = [id for id, index in node.operands if dag.nodes[id].types[index] == glue]
        groups[node.id] = groups[above[0]] if above else []
        groups[node.id].append(node.opcode)
    return next(len(group) for group in groups.values() if "X86ISD::CALL" in group)


count_orders = question(
    lambda: _orders(compile(example("swap")).dag().snapshot),
    "The loads may go in either order. Both precede the first store, which precedes the second.",
    "One node must come before another only if a path of arrows leads from it to the other.",
    "Is there a path from one load to the other? From one store to the other?",
    wrong={
        1: "That is the IR's order. But no path of arrows leads from one load to the other.",
        4: "Look at the second store's first operand: a chain joins the two stores.",
        24: "That is every order of four things. But the TokenFactor puts both loads before both stores.",
    },
)

count_glued = question(
    lambda: _glued_to_the_call(compile(example("call")).dag().snapshot),
    "Two `CopyToReg`, the call, `callseq_end`, and the `CopyFromReg` that fetches the result.",
    "Start at `X86ISD::CALL`, and follow only the dotted pink arrows, up and down.",
    wrong={
        3: "Those are the call and the two copies above it. The glue goes on below the call.",
        4: "One more. Count the boxes and not the arrows, and go on to the copy out of `$eax`.",
        6: "One fewer. No pink arrow joins `callseq_start` to the unit, nor the last `CopyToReg`.",
        7: "The last `CopyToReg` and the return are a unit of their own. No glue joins them to the call.",
    },
)


def same_place(a: Node, b: Node) -> bool:
    """Whether two loads or stores move one whole value at the very same address, and neither is volatile."""
    if not {a.opcode, b.opcode} <= {"load", "store"}:
        return False
    types = {node.type if node.opcode == "load" else node.operands[1].type for node in (a, b)}
    is_whole = len(types | {a.detail.type, b.detail.type}) == 1
    return is_whole and a.operands[-1] is b.operands[-1] and not (a.detail.volatile or b.detail.volatile)


def _cases() -> Iterator[tuple[list[str], bool]]:
    """Bodies of functions, smallest first, and whether the rule must fire on each."""
    store, load = "store i32 %x, ptr %p", "%v = load i32, ptr %p"
    yield [store, load], True
    yield [load], False
    yield ["store i32 %x, ptr %q", load], False
    yield [store, load, "store i32 %y, ptr %q"], True
    yield [store, "store i32 %y, ptr %q", load], False
    yield ["store i8 7, ptr %p", load], False
    yield [store, "%b = load i8, ptr %p", "%v = zext i8 %b to i32"], False
    yield ["%b = trunc i32 %x to i8", "store i8 %b, ptr %p", load], False
    yield [store, "%v = load volatile i32, ptr %p"], False
    draw = random.Random(3)
    for _ in range(5):
        lines = [f"store i32 {draw.choice(['%x', '%y', 7])}, ptr %{name}" for name in draw.sample("pqr", 3)]
        place = draw.randint(1, 3)
        yield [*lines[:place], load, *lines[place:]], lines[place - 1].endswith("%p")


@exercise(
    "The load's chain, `node.operands[0]`, comes from the node before it. Is its `opcode` a store?",
    "A store's operands are its chain, its value and its address. `chain.node` is the store itself.",
    "What came after the load must still come after the store. So return `chain.operands[1], chain`.",
)
def forward_a_store(answer: Any) -> str:
    """Write the rule that replaces a load by the value that was just stored there."""
    rule, trials = require_rule(answer), Trials(count=8, prove=True)
    for lines, must_fire in _cases():
        source = function("i32 @f(ptr %p, ptr %q, ptr %r, i32 %x, i32 %y)", *lines, "ret i32 %v")
        result = compile(source, "x86", rules=[rule])
        if any(isinstance(returned, Value) for returned in require_function(rule.function).returned):
            raise Wrong(
                "Your rule returns one value, and a load has two results. Whatever uses its chain keeps "
                "the load alive, so return a replacement for that too: `return number, chain`."
            )
        trials.check(result)
        if must_fire:
            require_fired(rule, result, "Does it `return` two values, and give `same_place` the two nodes?")
    return f"Your rule fires wherever it should. {trials}"
