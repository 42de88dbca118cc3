"""What structured control flow is: one way out, and blocks in an order that nests.

A structured function is one line of blocks. Each goes on to the next, and may have a second edge:

    if:    br %enter, label %next, label %join      skips forward over an arm
    loop:  br %leave, label %next, label %header    goes back to the top

These spans nest like brackets. No block is the target of two second edges, and the block after a
loop is the target of none. A wave can run such a function with one program counter.
"""

from collections import defaultdict

from dagkit.ir.cfg import predecessors, reverse_post_order
from dagkit.ir.types import VOID
from dagkit.ir.values import Block, Function, Instruction, Undef, Value
from dagkit.passes.context import Context
from dagkit.passes.edges import TRUE, branch, jump, replace_predecessor, set_incoming
from dagkit.passes.loops import Loop, Loops

# The steps of a plan: place a block, finish the blocks that it dominates, or close a loop.
Plan = list[tuple[str, Block]]

# Each block that waits after a loop costs a phi in every Flow block on the way there.
MOST_EXITS = 8


def unstructured_block(function: Function) -> Block | None:
    """The first block that is out of shape, or None if the function is structured."""
    order, sources = reverse_post_order(function), predecessors(function)
    rank = {block: rank for rank, block in enumerate(order)}
    ends: list[Block] = []  # for each open span, the block that must close it
    for index, block in enumerate(order):
        following = order[index + 1 : index + 2]
        if block.terminator.opcode == "switch" or block.successors[:1] != following:
            return block
        if len(sources[block]) > 2 or not all(source in rank for source in sources[block]):
            return block
        if len(sources[block]) == 2:
            last = max(sources[block], key=rank.__getitem__)
            if rank[last] >= index:
                ends.append(last)
            elif not ends or ends.pop() is not block:
                return block
        for target in block.successors[1:]:
            if rank[target] > index + 1:
                ends.append(target)
            elif rank[target] > index or ends.pop() is not block or len(sources[following[0]]) > 1:
                return block
    return None


def plan(loops: Loops) -> Plan:
    """Order the blocks so that each is followed by those that it dominates, and no loop is cut in two.

    What a loop's blocks dominate outside of the loop comes straight after the whole loop.
    """
    children: dict[Block | Loop, list[Block]] = defaultdict(list)
    inside = exits_to_run_inside(loops)
    for block in loops.order[1:]:
        dominator = loops.dominators.parent[block]
        left = list(loops.left_between(dominator, block))
        children[left[-1] if left and block not in inside else dominator].append(block)
    steps: Plan = []
    work = [("place", loops.order[0])]
    while work:
        action, block = work.pop()
        steps.append((action, block))
        if action == "place":
            rest = [("place", child) for child in children[block]]
            if loop := loops.by_header.get(block):
                rest += [("close loop", block), *(("place", child) for child in children[loop])]
            work += [("finish", block), *reversed(rest)]
    return steps


def exits_to_run_inside(loops: Loops) -> set[Block]:
    """In a loop with very many exits, a lane runs the blocks that only its exit leads to before it leaves."""
    end = next(block for block in loops.order if not block.successors)
    return {
        target
        for loop in loops.by_header.values()
        if len(loop.exits) > MOST_EXITS
        for source, target in loop.exits
        if loops.sources[target] == [source] and not loops.dominators.dominates(target, end)
    }


def unify_exits(function: Function, context: Context) -> None:
    """Every ret, unreachable and endless loop  ->  a branch to one block that returns.
    In LLVM: AMDGPUUnifyDivergentExitNodes."""
    ends = [block for block in function.blocks if not block.successors]
    endless = [loop for loop in Loops(function).by_header.values() if not loop.exits]
    if len(ends) == 1 and not endless:
        return
    position = (ends or function.blocks)[-1].terminator.position
    unified = Block(function.fresh_name("UnifiedReturnBlock"), position)
    nothing = Undef(function.return_type)
    results: list[tuple[Block, Value]] = []
    for block in ends:
        end = block.terminator
        results.append((block, end.operands[0] if end.operands else nothing))
        end.erase()
        block.append(jump(unified, end.position))
    results += [(add_untaken_exit(function, loop, unified), nothing) for loop in endless]
    if function.return_type != VOID:
        name = function.fresh_name("UnifiedRetVal")
        phi = unified.append(Instruction("phi", function.return_type, name=name, position=position))
        set_incoming(phi, results)
    unified.append(Instruction("ret", VOID, unified.instructions, position=position))
    function.blocks.append(unified)
    context.listing.step(unify_exits, f"every way out of the function now leads to {unified}")


def add_untaken_exit(function: Function, loop: Loop, target: Block) -> Block:
    """Put a block on a back edge of an endless loop, with a way out that is never taken."""
    latch = loop.latches[0]
    back = latch.terminator
    transition = Block(function.fresh_name("TransitionBlock"), back.position)
    transition.append(branch(TRUE, loop.header, target, back.position))
    back.blocks = [transition if block is loop.header else block for block in back.blocks]
    replace_predecessor(loop.header, latch, [transition])
    function.blocks.append(transition)
    return transition
