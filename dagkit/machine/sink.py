"""Machine sinking: work moves down to the block that needs it, if that block runs less often."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field

from dagkit.ir.cfg import DominatorTree
from dagkit.machine.ir import IMPLICIT_DEF, PHI, MachineBlock, MachineFunction, MachineInstr, Register
from dagkit.machine.liveness import loop_depths
from dagkit.steps import Listing


def machine_sink(function: MachineFunction, listing: Listing) -> None:
    """An instruction whose result is only needed later moves out of a loop, or into one arm of a branch.
    In LLVM: MachineSinking."""
    sinker = _Sinker(function)
    for block in reversed(sinker.tree.order):  # users go first, so that their operands can follow them
        for instruction in reversed(block.instructions[:]):
            destination = sinker.destination(instruction, block)
            if destination is None:
                continue
            what = f"`{instruction}` is only needed from {destination.name} on"
            if obstacle := sinker.obstacle(instruction, block, destination):
                listing.decline(machine_sink, f"{what}, but {obstacle}", block.name)
                continue
            sinker.move(instruction, block, destination)
            where = "the loop" if sinker.depth[destination] < sinker.depth[block] else "the path"
            reason = f"{what}, so it leaves {where} through {block.name}."
            listing.step(machine_sink, reason, [block, destination])


class _Sinker:
    def __init__(self, function: MachineFunction) -> None:
        self.tree, self.backwards = DominatorTree(function), _Backwards(function)
        self.depth = dict(zip(function.blocks, loop_depths(function)))
        self.home = {each: block for block in function.blocks for each in block.instructions}
        # Who reads each register. A phi reads its operand at the end of the predecessor.
        self.readers: dict[Register, list[MachineInstr | MachineBlock]] = defaultdict(list)
        for each in self.home:
            for index, operand in enumerate(each.operands):
                if isinstance(operand, Register):
                    self.readers[operand].append(each.operands[index + 1] if each.desc is PHI else each)

    def destination(self, instruction: MachineInstr, block: MachineBlock) -> MachineBlock | None:
        """The last block on the way to every use, if the move would save work."""
        desc = instruction.desc
        is_fixed = desc in (PHI, IMPLICIT_DEF) or desc.is_terminator
        if is_fixed or not all(each.is_virtual for each in instruction.defs):
            return None
        readers = (each for register in instruction.defs for each in self.readers[register])
        uses = {self.home[each] if isinstance(each, MachineInstr) else each for each in readers}
        if not uses or block in uses or not all(each in self.tree for each in uses):
            return None
        found = self.tree.nearest_common_dominator(*uses)
        while self.depth[found] > self.depth[block]:
            found = self.tree.parent[found]
        leaves_loop = self.depth[found] < self.depth[block]
        return found if leaves_loop or not self.backwards.always_reaches(block, found) else None

    def obstacle(self, instruction: MachineInstr, block: MachineBlock, destination: MachineBlock) -> str:
        """Why the instruction must stay, if it must.  In LLVM: MachineInstr::isSafeToMove."""
        desc = instruction.desc
        if desc.has_side_effects:
            return "it has side effects"
        if desc.may_load or desc.may_store:
            return "memory may change on the way"
        if desc.implicit_defs:
            return f"it writes {desc.implicit_defs[0]}"
        if physical := [each for each in instruction.reads if not each.is_virtual]:
            return f"it reads {physical[0]}, which may change on the way"
        if desc.is_convergent and not self.backwards.always_reaches(block, destination):
            return "it is convergent, so it may not move under another condition"
        return ""

    def move(self, instruction: MachineInstr, block: MachineBlock, destination: MachineBlock) -> None:
        block.instructions.remove(instruction)
        destination.instructions.insert(sum(x.desc is PHI for x in destination.instructions), instruction)
        self.home[instruction] = destination


@dataclass(eq=False)
class _Mirror:
    """A block, with its edges turned round."""

    successors: list[_Mirror] = field(default_factory=list)


class _Backwards:
    """The control-flow graph, from the exits back to the entry.  In LLVM: MachinePostDominatorTree."""

    def __init__(self, function: MachineFunction) -> None:
        self.mirror, end = {block: _Mirror() for block in function.blocks}, _Mirror()
        self.blocks = [end, *self.mirror.values()]
        for block, mirror in self.mirror.items():
            for source in [self.mirror[each] for each in block.successors] or [end]:
                source.successors.append(mirror)
        self.tree = DominatorTree(self)

    def always_reaches(self, start: MachineBlock, end: MachineBlock) -> bool:
        return self.tree.dominates(self.mirror[end], self.mirror[start])
