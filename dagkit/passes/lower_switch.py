"""Turns each `switch` into a binary search, so that later passes see two-way branches only."""

from typing import NamedTuple

from dagkit.ir.types import I1
from dagkit.ir.values import Block, Constant, Function, Instruction, Value
from dagkit.passes.context import Context
from dagkit.passes.edges import branch, jump, replace_predecessor


class Cases(NamedTuple):
    """A run of consecutive case values, read as unsigned, that go to one block."""

    low: int
    high: int
    target: Block


def lower_switch(function: Function, context: Context) -> None:
    """switch  ->  a balanced tree of compares and branches.  In LLVM: LowerSwitch."""
    blocks: list[Block] = []
    for block in function.blocks:
        blocks.append(block)
        if block.terminator.opcode == "switch":
            count = len(block.successors) - 1
            tree = SearchTree(function, block)
            blocks += tree.blocks[1:]
            reason = f"the switch in {block} becomes a binary search of its {count} cases"
            context.listing.step(lower_switch, reason, [*tree.blocks, *tree.sources])
    if len(blocks) > len(function.blocks):
        function.blocks = blocks
        context.listing.step(lower_switch, "each search goes where its switch was")


def case_runs(switch: Instruction) -> list[Cases]:
    """The cases in order, with neighbours merged and without those that go to the default."""
    default, *targets = switch.blocks
    values = [value.bits for value in switch.operands[1:] if isinstance(value, Constant)]
    runs: list[Cases] = []
    for value, target in sorted(zip(values, targets, strict=True), key=lambda case: case[0]):
        if runs and (runs[-1].high + 1, runs[-1].target) == (value, target):
            runs[-1] = runs[-1]._replace(high=value)
        elif target is not default:
            runs.append(Cases(value, value, target))
    return runs


class SearchTree:
    """Replaces the switch that ends a block. The search starts in that same block."""

    def __init__(self, function: Function, block: Block) -> None:
        switch = block.terminator
        self.function, self.position = function, switch.position
        self.value, self.default = switch.operands[0], switch.blocks[0]
        self.blocks = [block]
        self.sources: dict[Block, list[Block]] = {target: [] for target in switch.blocks}
        runs = case_runs(switch)
        switch.erase()
        self.search(block, runs)
        for target, sources in self.sources.items():
            replace_predecessor(target, block, sources)

    def search(self, block: Block, runs: list[Cases]) -> None:
        if not runs:
            block.append(jump(self.default, self.position))
            self.sources[self.default].append(block)
        elif len(runs) == 1:
            block.append(branch(self.matches(block, runs[0]), runs[0].target, self.default, self.position))
            self.sources[runs[0].target].append(block)
            self.sources[self.default].append(block)
        else:
            middle = len(runs) // 2
            is_below = self.compare(block, "Pivot", "ult", self.value, runs[middle].low)
            below, above = self.subtree(runs[:middle]), self.subtree(runs[middle:])
            block.append(branch(is_below, below, above, self.position))

    def subtree(self, runs: list[Cases]) -> Block:
        block = Block(self.function.fresh_name("NodeBlock" if len(runs) > 1 else "LeafBlock"), self.position)
        self.blocks.append(block)
        self.search(block, runs)
        return block

    def matches(self, block: Block, run: Cases) -> Value:
        if run.low == run.high:
            return self.compare(block, "SwitchLeaf", "eq", self.value, run.low)
        type, name = self.value.type, self.function.fresh_name("Offset")
        operands = [self.value, Constant(type, run.low)]
        offset = block.append(Instruction("sub", type, operands, name=name, position=self.position))
        return self.compare(block, "SwitchLeaf", "ule", offset, run.high - run.low)

    def compare(self, block: Block, stem: str, predicate: str, value: Value, bound: int) -> Value:
        operands, name = [value, Constant(value.type, bound)], self.function.fresh_name(stem)
        compare = Instruction("icmp", I1, operands, name=name, predicate=predicate, position=self.position)
        return block.append(compare)
