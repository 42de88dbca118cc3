"""Branches, the control-flow pseudo-instructions, and the exec-mask code that they stand for."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from dagkit.dag.patterns import Pattern, Tree, op, reg
from dagkit.dag.types import ch, i1, i64
from dagkit.errors import Unsupported
from dagkit.ir.cfg import reverse_post_order
from dagkit.machine.ir import PHI, MachineBlock, MachineFunction, MachineInstr, Register
from dagkit.steps import Listing
from dagkit.targets.amdgpu import nodes
from dagkit.targets.amdgpu.attributes import Attributes
from dagkit.targets.amdgpu.instructions import SET_MASK, scalar, scalar_desc, source
from dagkit.targets.amdgpu.registers import EXEC, SREG_64

_terminator = partial(scalar_desc, is_terminator=True)
_READS_EXEC: dict[str, Any] = {"implicit_uses": (EXEC,)}
_WRITES_EXEC: dict[str, Any] = {**_READS_EXEC, "implicit_defs": (EXEC,)}
_BRANCHES: dict[str, Any] = {**_WRITES_EXEC, "is_terminator": True}
mask, condition, block = source(i64), source(i1), reg(None)

# For each intrinsic: its pseudo-instruction's pattern, its code (unless it is lowered), and properties.
PSEUDOS: dict[str, tuple[Tree, str, dict[str, Any]]] = {
    "if": (op(nodes.BRANCHES["if"], i64, condition, block), "", _BRANCHES),
    "else": (op(nodes.BRANCHES["else"], i64, mask, block), "", _BRANCHES),
    "loop": (op(nodes.BRANCHES["loop"], ch, mask, block), "", _BRANCHES),
    "end.cf": (op("llvm.amdgcn.end.cf", ch, mask), "", _WRITES_EXEC),
    "break": (op("llvm.amdgcn.break", i64, mask), "s_or_b64 {d}, exec, {0}", _READS_EXEC),
    "if.break": (
        op("llvm.amdgcn.if.break", i64, condition, mask),
        "s_and_b64 vcc, exec, {0}\ns_or_b64 {d}, vcc, {1}",
        _READS_EXEC,
    ),
    "else.break": (op("llvm.amdgcn.else.break", i64, mask, mask), "s_or_b64 {d}, {0}, {1}", {}),
}

BRANCH_IF_ANY = _terminator("s_and_b64 vcc, exec, {0}\ns_cbranch_vccnz {1}", "S_CBRANCH_VCCNZ", **_READS_EXEC)
BRANCH_IF_NONE = _terminator("s_and_b64 vcc, exec, {0}\ns_cbranch_vccz {1}", "S_CBRANCH_VCCZ", **_READS_EXEC)
RETURN = _terminator("s_waitcnt vmcnt(0) lgkmcnt(0)\ns_setpc_b64 s[30:31]", "SI_RETURN")
RETURN_TO_EPILOG = _terminator("s_branch {end}", "SI_RETURN_TO_EPILOG")

AND_SAVE_EXEC = _terminator("s_and_saveexec_b64 {d}, {0}", **_WRITES_EXEC)
XOR_WITH_EXEC = _terminator("s_xor_b64 {d}, exec, {0}", **_READS_EXEC)
FLIP_LANES = _terminator("s_xor_b64 exec, exec, {0}", **_WRITES_EXEC)
TURN_OFF = _terminator("s_andn2_b64 exec, exec, {0}", **_WRITES_EXEC)
SKIP = _terminator("s_cbranch_execz {0}", **_READS_EXEC)
REPEAT = _terminator("s_cbranch_execnz {0}", **_READS_EXEC)
TURN_ON = scalar_desc("s_or_b64 exec, exec, {0}", **_WRITES_EXEC)
OR_SAVE_EXEC = scalar_desc("s_or_saveexec_b64 {d}, {0}", **_WRITES_EXEC)


def pseudo_name(intrinsic: str) -> str:
    return f"SI_{intrinsic.upper().replace('.', '_')}"


def control_patterns(attributes: Attributes, is_hsa: bool) -> Iterator[Pattern]:
    """The attributes become properties of the pseudo-instructions, which machine CSE and sinking read."""
    for name, (tree, asm, properties) in PSEUDOS.items():
        properties = properties | {"has_side_effects": name in attributes.side_effects}
        properties["is_convergent"] = name in attributes.convergent
        yield scalar(asm, tree, pseudo_name(name), result_classes=(SREG_64,), **properties)
    yield Pattern(BRANCH_IF_ANY, op("brcond", ch, condition, block))
    yield Pattern(_terminator("s_branch {0}", is_jump=True), op("br", ch, block))
    yield Pattern(RETURN, op(nodes.RETURN, ch))
    yield Pattern(RETURN_TO_EPILOG, op(nodes.RETURN_TO_EPILOG, ch))
    yield Pattern(_terminator("s_endpgm"), op(nodes.END_PROGRAM, ch))
    # Only HSA is sure to have a trap handler. Without one, s_trap does nothing.
    yield scalar("s_trap 2" if is_hsa else "s_trap 2\ns_endpgm", op("trap", ch), has_side_effects=True)
    barrier = "s_waitcnt vmcnt(0) lgkmcnt(0)\ns_barrier"
    yield scalar(barrier, op(nodes.BARRIER, ch), "S_BARRIER", has_side_effects=True)


def place_blocks(function: MachineFunction, listing: Listing) -> None:
    """The blocks go in the order in which a wave runs them.  In LLVM: MachineBlockPlacement."""
    function.blocks = reverse_post_order(function)
    listing.step(place_blocks)


def lower_control_flow(function: MachineFunction, listing: Listing) -> None:
    """SI_IF, SI_ELSE, SI_LOOP and SI_END_CF  ->  instructions that change exec, at the edges of their blocks.
    In LLVM: SILowerControlFlow."""
    for block, following in zip(function.blocks, [*function.blocks[1:], None]):
        block.instructions = [new for old in block.instructions for new in _lowered(old, function)]
        _turn_on_first(block, function)
        _lower_uniform_branch(block, following, function)
    listing.step(lower_control_flow)


def _lowered(pseudo: MachineInstr, function: MachineFunction) -> list[MachineInstr]:
    new, defs, operands = pseudo.derive, pseudo.defs, pseudo.operands
    match pseudo.desc.name:
        case "SI_IF":  # exec &= condition. The result is the lanes that this turned off
            before = function.new_register(SREG_64)
            save = new(AND_SAVE_EXEC, [before], operands[0])
            return [save, new(XOR_WITH_EXEC, defs, before), new(SKIP, [], operands[1])]
        case "SI_ELSE":  # all lanes are on for this block, and then those that ran the first arm go off
            turn_on = new(OR_SAVE_EXEC, defs, operands[0])
            return [turn_on, new(FLIP_LANES, [], defs[0]), new(SKIP, [], operands[1])]
        case "SI_LOOP":
            return [new(TURN_OFF, [], operands[0]), new(REPEAT, [], operands[1])]
        case "SI_END_CF":
            return [new(TURN_ON, [], operands[0])]
    return [pseudo]


def _turn_on_first(block: MachineBlock, function: MachineFunction) -> None:
    """What turns lanes on goes to the top of its block, after only the phis and what makes its mask."""
    first, needed = set[MachineInstr](), set[Register]()
    for instruction in reversed(block.instructions):
        turns_on = instruction.desc in (TURN_ON, OR_SAVE_EXEC)
        if instruction.desc is not PHI and (turns_on or needed.intersection(instruction.defs)):
            if not turns_on and EXEC in instruction.reads:
                cause = f"a mask that depends on the lanes of the block that restores it, in @{function.name}"
                raise Unsupported(cause)
            first.add(instruction)
            needed.update(instruction.reads)
    block.instructions.sort(key=lambda instruction: (instruction.desc is not PHI, instruction not in first))


def block_prologue(block: MachineBlock, register: Register) -> int:
    """A phi's vector register is filled once all its lanes are on.  In LLVM: isBasicBlockPrologue."""
    descs = [instruction.desc for instruction in block.instructions]
    ends = [index + 1 for index, desc in enumerate(descs) if desc in (TURN_ON, OR_SAVE_EXEC)]
    return max(ends, default=0) if register.cls.bank == "v" else 0


def _lower_uniform_branch(
    block: MachineBlock, following: MachineBlock | None, function: MachineFunction
) -> None:
    """All lanes agree, so one bit decides: scc after a scalar comparison, and otherwise any lane's."""
    if len(block.instructions) < 2 or block.instructions[-2].desc is not BRANCH_IF_ANY:
        return
    *body, branch, jump = block.instructions
    test, taken = branch.operands
    if falls_through := taken is following:
        branch.desc, branch.operands[1], jump.operands[0] = BRANCH_IF_NONE, jump.operands[0], taken
    definitions = (instruction for instruction in body if instruction.defs == [test])
    compare = next((definition for definition in definitions if definition.desc.asm.endswith(SET_MASK)), None)
    if compare:
        name = f"s_cbranch_scc{0 if falls_through else 1}"
        branch.desc = _terminator(compare.desc.asm.replace(SET_MASK, f"{name} {{2}}"), name.upper())
        branch.operands = [*compare.operands, branch.operands[1]]
        function.merged[compare] = branch
