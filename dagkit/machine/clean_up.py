"""Passes that tidy machine code while it is still in SSA form."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field

from dagkit.ir.cfg import DominatorTree
from dagkit.machine.ir import COPY, IMPLICIT_DEF, PHI, MachineBlock, MachineFunction, MachineInstr, Register
from dagkit.machine.liveness import loop_depths
from dagkit.steps import Listing


def propagate_copies(function: MachineFunction, listing: Listing) -> None:
    """b = COPY a  ->  nothing: whatever read b reads a.  In LLVM: PeepholeOptimizer::foldRedundantCopy.

    A copy of another block's undefined value stays, since it may be a `freeze`.
    """
    homes = function.homes()
    undefined = {
        instruction.defs[0]: block for instruction, block in homes.items() if instruction.desc is IMPLICIT_DEF
    }
    sources: dict[Register, Register] = {}
    for copy in (instruction for instruction in homes if instruction.desc is COPY):
        to, source = copy.defs[0], copy.operands[0]
        if to.is_virtual and source.is_virtual and undefined.get(source, homes[copy]) is homes[copy]:
            sources[to] = sources.get(source, source)
    function.remove(lambda instruction: instruction.desc is COPY and instruction.defs[0] in sources)
    for instruction in function.instructions():
        while any(operand in sources for operand in instruction.operands):
            instruction.rename(sources)
    listing.step(propagate_copies)


def remove_dead_instructions(function: MachineFunction, listing: Listing) -> None:
    """An instruction with no effect, whose results nobody reads, is deleted.
    In LLVM: DeadMachineInstructionElim."""
    uses = Counter(register for instruction in function.instructions() for register in instruction.reads)
    for block in reversed(function.blocks):
        kept = []
        for instruction in reversed(block.instructions):
            if _has_effect(instruction) or any(uses[register] for register in instruction.defs):
                kept.append(instruction)
            else:
                uses.subtract(instruction.reads)
        block.instructions = kept[::-1]
    listing.step(remove_dead_instructions)


def _has_effect(instruction: MachineInstr) -> bool:
    desc = instruction.desc
    is_seen = desc.may_load or desc.may_store or desc.has_side_effects or desc.is_terminator
    return is_seen or not all(register.is_virtual for register in instruction.writes)


def machine_cse(function: MachineFunction, listing: Listing) -> None:
    """An instruction that repeats one that dominates it is deleted.  In LLVM: MachineCSE.

    Unlike the DAG's CSE map, this sees across blocks.
    """
    tree = DominatorTree(function)
    available: dict[Hashable, tuple[MachineBlock, MachineInstr]] = {}
    renamed: dict[Register, Register] = {}
    sources: dict[Register, Register] = {}  # of copies, so that a value is known under all its names

    def earlier(key: Hashable, block: MachineBlock) -> MachineInstr | None:
        return available[key][1] if key in available and tree.dominates(available[key][0], block) else None

    stack = [tree.root]
    while stack:
        block = stack.pop()
        stack += reversed(tree.children[block])
        kept, needed, writes = [], _with_live_implicit_results(block), Counter[tuple[str, int]]()
        for instruction in block.instructions:
            if renamed:
                instruction.rename(renamed)
            if instruction.is_virtual_copy:
                sources[instruction.defs[0]] = sources.get(instruction.operands[0], instruction.operands[0])
            elif _is_computation(instruction) and instruction not in needed:
                operands = [sources.get(operand, operand) for operand in instruction.operands]
                text, key = (instruction.desc, *operands), (_key(instruction, block, writes), *operands)
                same = earlier(key, block)
                if same and not instruction.desc.has_side_effects:
                    renamed.update(zip(instruction.defs, same.defs))
                    function.merged[instruction] = same
                    continue
                if (twin := earlier(text, block)) and (obstacle := _obstacle(instruction)):
                    reason = f"`{instruction}` looks like {twin.defs[0]}, but {obstacle}"
                    listing.decline(machine_cse, reason, block.name)
                available[key] = available[text] = block, instruction
            writes.update(
                unit for register in instruction.writes if not register.is_virtual for unit in register.units
            )
            kept.append(instruction)
        block.instructions = kept
    if renamed:
        function.rename(renamed)
        listing.step(machine_cse, f"{', '.join(map(str, renamed))} had been computed already.")


def _is_computation(instruction: MachineInstr) -> bool:
    desc = instruction.desc
    if desc in (COPY, PHI, IMPLICIT_DEF) or not instruction.defs:
        return False
    has_effects = desc.may_load or desc.may_store or desc.is_terminator
    return not has_effects and all(register.is_virtual for register in instruction.defs)


def _obstacle(instruction: MachineInstr) -> str:
    """Why an instruction is not merged with one that has the same operands. Constants go unremarked."""
    if instruction.desc.has_side_effects:
        return "it has side effects"
    if not any(register.is_virtual for register in instruction.reads):
        return ""
    if physical := [register for register in instruction.reads if not register.is_virtual]:
        return f"it reads {physical[0]}, which may have changed"
    return "it is convergent, so it stays in its own block" if instruction.desc.is_convergent else ""


def _key(instruction: MachineInstr, block: MachineBlock, writes: Counter[tuple[str, int]]) -> Hashable:
    """All that must agree, apart from the operands.

    Two reads of a physical register, such as `exec`, agree only in one block with no write between.
    A constant is also kept to its block, since making it again is cheaper than holding a register for it.
    """
    reads = instruction.reads
    versions = [writes[unit] for register in reads if not register.is_virtual for unit in register.units]
    scope = block if versions or not reads or instruction.desc.is_convergent else None
    classes = [register.cls for register in instruction.defs]
    return instruction.desc, scope, *versions, *classes


def _with_live_implicit_results(block: MachineBlock) -> set[MachineInstr]:
    """The instructions that set a physical register, such as the flags, that a later one reads."""
    needed, live = set(), set[tuple[str, int]]()
    for instruction in reversed(block.instructions):
        written = {unit for register in instruction.desc.implicit_defs for unit in register.units}
        if written & live:
            needed.add(instruction)
        live -= written
        live.update(
            unit for register in instruction.reads if not register.is_virtual for unit in register.units
        )
    return needed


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
    """Work moves down to the block that needs it, if that block runs less often."""

    def __init__(self, function: MachineFunction) -> None:
        self.tree, self.backwards = DominatorTree(function), _Backwards(function)
        self.depth = dict(zip(function.blocks, loop_depths(function)))
        self.home = function.homes()
        # Who reads each register. A phi reads its operand at the end of the predecessor.
        self.readers: dict[Register, list[MachineInstr | MachineBlock]] = defaultdict(list)
        for instruction in self.home:
            for index, operand in enumerate(instruction.operands):
                if isinstance(operand, Register):
                    reader = instruction.operands[index + 1] if instruction.desc is PHI else instruction
                    self.readers[operand].append(reader)

    def destination(self, instruction: MachineInstr, block: MachineBlock) -> MachineBlock | None:
        """The last block on the way to every use, if the move would save work."""
        desc = instruction.desc
        is_fixed = desc in (PHI, IMPLICIT_DEF) or desc.is_terminator
        if is_fixed or not all(register.is_virtual for register in instruction.defs):
            return None
        readers = (reader for register in instruction.defs for reader in self.readers[register])
        uses = {self.home[reader] if isinstance(reader, MachineInstr) else reader for reader in readers}
        if not uses or block in uses or not all(use in self.tree for use in uses):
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
        if physical := [register for register in instruction.reads if not register.is_virtual]:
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
            for source in [self.mirror[successor] for successor in block.successors] or [end]:
                source.successors.append(mirror)
        self.tree = DominatorTree(self)

    def always_reaches(self, start: MachineBlock, end: MachineBlock) -> bool:
        return self.tree.dominates(self.mirror[end], self.mirror[start])
