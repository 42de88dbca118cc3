"""A function's loops, how they nest, and the phis through which values leave them.  In LLVM: LoopInfo."""

from __future__ import annotations

from collections.abc import Container, Iterator
from dataclasses import dataclass, field

from dagkit.errors import Unsupported
from dagkit.ir.cfg import DominatorTree, post_order, predecessors
from dagkit.ir.values import Block, Function, Instruction, Local
from dagkit.passes.context import Context
from dagkit.passes.edges import set_incoming


@dataclass(eq=False)
class Loop:
    """A cycle that is entered only through its header. A latch is a block that branches back to it."""

    header: Block
    latches: list[Block]
    parent: Loop | None = None
    children: list[Loop] = field(default_factory=list)
    exits: list[tuple[Block, Block]] = field(default_factory=list)  # the edges that leave it
    # The loops are numbered so that those inside this one, itself included, are first..first+size-1.
    first: int = 0
    size: int = 1


class Loops:
    """The loops of the blocks that can be reached. A cycle with two ways in is refused."""

    def __init__(self, function: Function) -> None:
        self.dominators = DominatorTree(function)
        self.order = self.dominators.order
        self.by_header: dict[Block, Loop] = {}  # inner loops first
        self.innermost: dict[Block, Loop] = {}
        self.sources = predecessors(function)
        self._claimed: dict[Block, Block] = {}  # for each block, the header of some loop around it
        for block in reversed(self.order):
            if latches := self._find_latches(block):
                self._discover(Loop(block, latches))
        outermost = [loop for loop in self.by_header.values() if loop.parent is None]
        for number, loop in enumerate(reversed(post_order(outermost, lambda loop: loop.children))):
            loop.first = number
        for block in self.order:
            for target in block.successors:
                for loop in self.left_between(block, target):
                    loop.exits.append((block, target))

    def contains(self, loop: Loop, block: Block) -> bool:
        inner = self.innermost.get(block)
        return inner is not None and loop.first <= inner.first < loop.first + loop.size

    def left_between(self, start: Block | None, end: Block) -> Iterator[Loop]:
        """The loops that hold `start` but not `end`, innermost first."""
        loop = self.innermost.get(start) if start else None
        while loop and not self.contains(loop, end):
            yield loop
            loop = loop.parent

    def is_back_edge(self, source: Block, target: Block) -> bool:
        return self.dominators.rank.get(source, -1) >= self.dominators.rank[target]

    def _find_latches(self, header: Block) -> list[Block]:
        latches = [source for source in self.sources[header] if self.is_back_edge(source, header)]
        for latch in latches:
            if not self.dominators.dominates(header, latch):
                cause = f"irreducible control flow: the cycle through {header} and {latch} has two ways in"
                raise Unsupported(cause, latch.terminator.position)
        return latches

    def _discover(self, loop: Loop) -> None:
        """Walk back from the latches to the header, stepping over the inner loops found before."""
        self.by_header[loop.header] = self.innermost[loop.header] = loop
        work = list(loop.latches)
        while work:
            block = self._outermost_header(work.pop())
            if block is loop.header:
                continue
            self._claimed[block] = loop.header
            if inner := self.by_header.get(block):
                inner.parent = loop
                loop.children.append(inner)
                loop.size += inner.size
            else:
                self.innermost[block] = loop
            work += [source for source in self.sources[block] if source in self.dominators.rank]

    def _outermost_header(self, block: Block) -> Block:
        """The header of the largest loop found so far around a block, or else the block."""
        path = []
        while block in self._claimed:
            path.append(block)
            block = self._claimed[block]
        self._claimed.update(dict.fromkeys(path, block))
        return block


def form_lcssa(
    function: Function, context: Context, latches: Container[Block], exempt: Container[Local]
) -> None:
    """A use after a loop of a value made in it  ->  a use of a phi at the loop's exit.  In LLVM: LCSSA.

    Lanes leave a loop in different rounds, and the phi keeps for each the value of its own last round.
    This closes the loops that end in one of `latches`, for all values but the exempt ones.
    """
    loops = Loops(function)
    for value in [instruction for instruction in function.instructions() if instruction not in exempt]:
        stem = f"lcssa.{value.name}"
        loop = loops.innermost.get(value.block) if value.block else None
        while loop and (uses := uses_outside(value, loop, loops)):
            if any(latch in latches for latch in loop.latches):
                after = only_exit(loop)
                phi = Instruction("phi", value.type, name=function.fresh_name(stem), position=value.position)
                for user, index in uses:
                    user.set_operands([*user.operands[:index], phi, *user.operands[index + 1 :]])
                brought = [value if loops.contains(loop, source) else phi for source in loops.sources[after]]
                set_incoming(phi, zip(loops.sources[after], brought))
                after.insert(0, phi)
                reason = f"{phi} keeps for each lane what {value} was when it left the loop at {loop.header}"
                changed = [after, *(user.block for user, _ in uses)]
                context.listing.step(form_lcssa, reason, dict.fromkeys(changed), focus=[phi.name])
                value = phi
            loop = loop.parent


def uses_outside(value: Instruction, loop: Loop, loops: Loops) -> list[tuple[Instruction, int]]:
    """Each user with the index of its operand."""
    return [(user, index) for user, index, block in value.uses() if not loops.contains(loop, block)]


def only_exit(loop: Loop) -> Block:
    if len(loop.exits) > 1:
        raise Unsupported("a divergent loop with several exits", loop.exits[1][0].terminator.position)
    return loop.exits[0][1]
