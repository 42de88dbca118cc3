"""Rebuilds any reducible control flow out of nested ifs and loops (see `structure.py`).

The blocks are laid down in one line. A block no longer branches to its successors: it notes in i1
variables where each lane is heading. A block that only some of the lanes are heading for gets a guard
that skips it, and a new Flow block after it is where they all meet again.
"""

from collections import Counter
from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

from dagkit.ir.types import I1
from dagkit.ir.values import Block, Constant, Function, Instruction, Undef, Value
from dagkit.passes.clean_up import erase_all, remove_unreachable_blocks
from dagkit.passes.context import Context
from dagkit.passes.edges import FALSE, TRUE, Variable, Variables, branch, incoming, jump, set_incoming
from dagkit.passes.loops import Loops
from dagkit.passes.lower_switch import lower_switch
from dagkit.passes.structure import plan, unify_exits, unstructured_block


def structurize(function: Function, context: Context) -> None:
    """Any reducible control flow  ->  nested ifs and loops, joined by Flow blocks.
    In LLVM: StructurizeCFG."""
    remove_unreachable_blocks(function, context)
    if unstructured_block(function) is None:
        return
    lower_switch(function, context)
    unify_exits(function, context)
    structurizer = Structurizer(function)
    structurizer.run()
    for rule, reason, blocks in structurizer.notes:
        context.listing.step(rule, reason, blocks, focus=[blocks[-1].name])
    context.listing.step(structurize, "the blocks go in the order in which a wave runs them")


def heading_for(block: Block) -> Variable:
    return Variable(f"to.{block.name}", FALSE)


def leaving(header: Block) -> Variable:
    return Variable(f"leave.{header.name}", TRUE)


def input_of(phi: Instruction) -> Variable:
    """The value that a lane is bringing to a phi."""
    return Variable(f"for.{phi.name}", Undef(phi.type))


def last_value_of(instruction: Instruction) -> Variable:
    """The value that an instruction had when a lane left the loop around it."""
    return Variable(f"last.{instruction.name}", Undef(instruction.type))


class Arm(NamedTuple):
    """A guarded block and those that it dominates."""

    fork: Block
    first: Block
    waiting: dict[Block, None]  # where the lanes that skip it are heading


class Structurizer:
    """Follows the plan for a function with one exit and no switch, and puts it in SSA form as it goes."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.loops = Loops(function)
        self.variables = Variables()
        self.line = function.blocks[:1]  # the blocks so far; the last one's branch is still to be decided
        self.arms: list[Arm] = []
        self.targets: dict[Block, None] = {function.blocks[0]: None}  # where the running lanes are heading
        self.phis = {block: block.phis for block in function.blocks}
        self.inputs = {phi: dict(incoming(phi)) for phis in self.phis.values() for phi in phis}
        self.replaced: dict[Value, Value] = {}
        self.late_uses = Counter(value for value, block in self.uses() if self.is_late(value, block))
        self.created: list[Instruction] = []
        self.notes: list[tuple[Callable[..., Any], str, list[Block]]] = []

    def run(self) -> None:
        for (action, block), upcoming in pairwise(plan(self.loops)):
            if action == "place":
                self.place(block)
            elif action == "close loop":
                self.close_loop(block, upcoming)
            elif self.arms and self.arms[-1].first is block:
                self.close_arm(upcoming)
        self.function.blocks = self.line
        self.tidy()

    # Control flow.

    def place(self, block: Block) -> None:
        """Put a block at the end of the line, behind a guard if some lanes are heading elsewhere."""
        condition = self.variables.take(heading_for(block))
        del self.targets[block]
        if self.targets:
            self.open_arm(block, condition)
        elif self.line[-1] is not block:  # the entry and a meeting place are there already
            self.extend_line(block)
        self.rewrite_values(block)
        self.note_branch(block)

    def extend_line(self, block: Block, condition: Value | None = None) -> None:
        """Make the last block branch to a new one. With a condition, the caller sets the second edge."""
        last = self.line[-1]
        position = last.terminator.position
        last.terminator.erase()
        last.append(branch(condition, block, block, position) if condition else jump(block, position))
        self.line.append(block)

    def open_arm(self, block: Block, condition: Value) -> None:
        self.arms.append(Arm(self.line[-1], block, self.targets))
        self.extend_line(block, condition)
        # With one other target, exactly the lanes that skip the arm go there. This makes an `else`.
        others = [heading_for(other) for other in self.targets] if len(self.targets) == 1 else []
        for other in others:
            self.variables.assign(other, TRUE)
        self.variables.open_arm()
        for other in others:
            self.variables.assign(other, FALSE)
        self.targets = {}

    def close_arm(self, upcoming: tuple[str, Block]) -> None:
        """A block that not all lanes want  ->  a guard that skips it, and a block where all meet again.
        In LLVM: StructurizeCFG::wireFlow."""
        (fork, first, waiting), last = self.arms.pop(), self.line[-1]
        waiting.update(self.targets)
        self.targets = waiting
        join = self.meeting_place(upcoming)
        self.extend_line(join)
        fork.terminator.blocks[1] = join
        for index, phi in enumerate(self.variables.close_arm(fork, last)):
            self.created.append(join.insert(index, phi))
        reason = f"lanes that are not heading for {first} skip from {fork} to {join}, where all meet again"
        self.notes.append((self.close_arm, reason, [fork, last, join]))

    def close_loop(self, header: Block, upcoming: tuple[str, Block]) -> None:
        """A loop's back edges and exits  ->  one branch at its end.  In LLVM: StructurizeCFG::handleLoops."""
        latch = self.line[-1]
        del self.targets[header]
        self.variables.take(heading_for(header))
        after = self.meeting_place(upcoming)
        self.extend_line(after, self.variables.take(leaving(header)))
        latch.terminator.blocks[1] = header
        for phi in self.phis[header]:
            set_incoming(phi, [*incoming(phi), (latch, self.variables.take(input_of(phi)))])
        reason = f"only {latch} now goes back to {header}, and every lane leaves that loop for {after}"
        self.notes.append((self.close_loop, reason, [header, latch, after]))

    def meeting_place(self, upcoming: tuple[str, Block]) -> Block:
        """The next block, if every lane is heading there and it starts no loop. Otherwise a Flow block."""
        action, block = upcoming
        if action == "place" and len(self.targets) == 1 and block not in self.loops.by_header:
            return block
        position = self.line[-1].terminator.position
        flow = Block(self.function.fresh_name("Flow"), position)
        flow.append(jump(flow, position))  # until the line goes on
        return flow

    def note_branch(self, block: Block) -> None:
        """Assign to variables where a block's branch sends each lane, and what the lane brings along."""
        targets = list(dict.fromkeys(block.successors))
        conditions: list[tuple[Value, Value]] = [(TRUE, FALSE)]
        if len(targets) == 2:
            condition = block.terminator.operands[0]
            inverse = self.invert(condition, block)
            conditions = [(condition, inverse), (inverse, condition)]
        for target, (taken, not_taken) in zip(targets, conditions, strict=False):
            self.targets[target] = None
            if self.loops.is_back_edge(block, target):
                self.variables.assign(leaving(target), not_taken)
            else:
                self.variables.assign(heading_for(target), taken)
            for phi in self.phis[target]:
                self.variables.assign(input_of(phi), self.current(self.inputs[phi][block], block))

    def invert(self, condition: Value, block: Block) -> Value:
        if isinstance(condition, Constant):
            return FALSE if condition == TRUE else TRUE
        if isinstance(condition, Instruction) and condition.opcode == "xor" and condition.operands[1] == TRUE:
            return condition.operands[0]
        name = f"not.{getattr(condition, 'name', 'undef')}"
        inverse = Instruction("xor", I1, [condition, TRUE], name=name, position=block.terminator.position)
        self.created.append(block.insert(len(block.instructions) - 1, inverse))
        return inverse

    # Values.

    def uses(self) -> list[tuple[Value, Block]]:
        """Every operand with the block that reads it. A phi's is read in the predecessor."""
        uses = [(value, source) for inputs in self.inputs.values() for source, value in inputs.items()]
        for block, phis in self.phis.items():
            uses += [(value, block) for user in block.instructions[len(phis) :] for value in user.operands]
        return uses

    def is_late(self, value: Value, block: Block) -> bool:
        """Whether a block reads a value after leaving the loop that made it, and may lose sight of it."""
        return isinstance(value, Instruction) and any(self.loops.left_between(value.block, block))

    def current(self, value: Value, block: Block) -> Value:
        """What stands for an original operand in the block at the end of the line."""
        if not (isinstance(value, Instruction) and self.is_late(value, block)):
            return self.replaced.get(value, value)
        self.late_uses[value] -= 1
        read = self.variables.read if self.late_uses[value] else self.variables.take
        return read(last_value_of(value))

    def rewrite_values(self, block: Block) -> None:
        body = [instruction for instruction in block.instructions if instruction.opcode != "phi"]
        for phi in self.phis[block]:
            self.rewrite_phi(phi, block)
        for instruction in body:
            instruction.set_operands([self.current(operand, block) for operand in instruction.operands])
        for instruction in self.phis[block] + body:
            if instruction in self.late_uses:
                self.variables.assign(last_value_of(instruction), self.replaced.get(instruction, instruction))

    def rewrite_phi(self, phi: Instruction, block: Block) -> None:
        """A phi stays in a loop header or a join. Elsewhere its block now has one predecessor."""
        value = self.variables.take(input_of(phi))
        if block in self.loops.by_header:
            set_incoming(phi, [(self.line[-2], value)])
        elif isinstance(value, Instruction) and value.block is block:
            set_incoming(phi, incoming(value))
        else:
            self.replaced[phi] = value
            phi.erase()

    def tidy(self) -> None:
        """Delete the phis and inversions that nothing came to read, and give the rest their names."""
        unused = set()
        for instruction in reversed(self.created):
            if not instruction.users:
                unused.add(instruction)
                instruction.set_operands(())
        erase_all(unused)
        for instruction in self.created:
            if instruction not in unused:
                instruction.name = self.function.fresh_name(instruction.name)
