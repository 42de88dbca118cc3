"""Passes that tidy machine code while it is still in SSA form."""

from collections import Counter
from collections.abc import Hashable

from dagkit.ir.cfg import DominatorTree
from dagkit.machine.ir import COPY, IMPLICIT_DEF, PHI, MachineBlock, MachineFunction, MachineInstr, Register
from dagkit.steps import Listing


def propagate_copies(function: MachineFunction, listing: Listing) -> None:
    """b = COPY a  ->  nothing: whatever read b reads a.  In LLVM: PeepholeOptimizer::foldRedundantCopy.

    A copy of another block's undefined value stays, since it may be a `freeze`.
    """
    homes = ((each, block) for block in function.blocks for each in block.instructions)
    undefined = {each.defs[0]: block for each, block in homes if each.desc is IMPLICIT_DEF}
    sources: dict[Register, Register] = {}
    for block in function.blocks:
        for copy in (each for each in block.instructions if each.desc is COPY):
            to, source = copy.defs[0], copy.operands[0]
            if to.is_virtual and source.is_virtual and undefined.get(source, block) is block:
                sources[to] = sources.get(source, source)
    function.rewrite(lambda each: [] if each.desc is COPY and each.defs[0] in sources else [each])
    for each in function.instructions():
        while any(operand in sources for operand in each.operands):
            each.rename(sources)
    listing.step(propagate_copies)


def remove_dead_instructions(function: MachineFunction, listing: Listing) -> None:
    """An instruction with no effect, whose results nobody reads, is deleted.
    In LLVM: DeadMachineInstructionElim."""
    uses = Counter(register for each in function.instructions() for register in each.reads)
    for block in reversed(function.blocks):
        kept = []
        for each in reversed(block.instructions):
            if _has_effect(each) or any(uses[register] for register in each.defs):
                kept.append(each)
            else:
                uses.subtract(each.reads)
        block.instructions = kept[::-1]
    listing.step(remove_dead_instructions)


def _has_effect(instruction: MachineInstr) -> bool:
    desc = instruction.desc
    is_seen = desc.may_load or desc.may_store or desc.has_side_effects or desc.is_terminator
    return is_seen or not all(each.is_virtual for each in instruction.writes)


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
                operands = [sources.get(each, each) for each in instruction.operands]
                text, key = (instruction.desc, *operands), (_key(instruction, block, writes), *operands)
                same = earlier(key, block)
                if same and not instruction.desc.has_side_effects:
                    renamed.update(zip(instruction.defs, same.defs))
                    continue
                if (twin := earlier(text, block)) and (obstacle := _obstacle(instruction)):
                    reason = f"`{instruction}` looks like {twin.defs[0]}, but {obstacle}"
                    listing.decline(machine_cse, reason, block.name)
                available[key] = available[text] = block, instruction
            writes.update(unit for each in instruction.writes if not each.is_virtual for unit in each.units)
            kept.append(instruction)
        block.instructions = kept
    if renamed:
        for instruction in function.instructions():
            instruction.rename(renamed)
        listing.step(machine_cse, f"{', '.join(map(str, renamed))} had been computed already.")


def _is_computation(instruction: MachineInstr) -> bool:
    desc = instruction.desc
    if desc in (COPY, PHI, IMPLICIT_DEF) or not instruction.defs:
        return False
    has_effects = desc.may_load or desc.may_store or desc.is_terminator
    return not has_effects and all(each.is_virtual for each in instruction.defs)


def _obstacle(instruction: MachineInstr) -> str:
    """Why an instruction is not merged with one that has the same operands. Constants go unremarked."""
    if instruction.desc.has_side_effects:
        return "it has side effects"
    if not any(each.is_virtual for each in instruction.reads):
        return ""
    if physical := [each for each in instruction.reads if not each.is_virtual]:
        return f"it reads {physical[0]}, which may have changed"
    return "it is convergent, so it stays in its own block" if instruction.desc.is_convergent else ""


def _key(instruction: MachineInstr, block: MachineBlock, writes: Counter[tuple[str, int]]) -> Hashable:
    """All that must agree, apart from the operands.

    Two reads of a physical register, such as `exec`, agree only in one block with no write between.
    A constant is also kept to its block, since making it again is cheaper than holding a register for it.
    """
    reads = instruction.reads
    versions = [writes[unit] for each in reads if not each.is_virtual for unit in each.units]
    scope = block if versions or not reads or instruction.desc.is_convergent else None
    classes = [each.cls for each in instruction.defs]
    return instruction.desc, scope, *versions, *classes


def _with_live_implicit_results(block: MachineBlock) -> set[MachineInstr]:
    """The instructions that set a physical register, such as the flags, that a later one reads."""
    needed, live = set(), set[tuple[str, int]]()
    for instruction in reversed(block.instructions):
        written = {unit for each in instruction.desc.implicit_defs for unit in each.units}
        if written & live:
            needed.add(instruction)
        live -= written
        live.update(unit for each in instruction.reads if not each.is_virtual for unit in each.units)
    return needed
