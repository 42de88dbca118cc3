"""Which values live in scalar registers, and which in vector registers."""

from collections import defaultdict
from dataclasses import replace

from dagkit.machine.ir import COPY, IMPLICIT_DEF, PHI, MachineBlock, MachineFunction, MachineInstr, Register
from dagkit.steps import Listing
from dagkit.targets.amdgpu.formats import ScalarDesc, VectorDesc
from dagkit.targets.amdgpu.instructions import EXTRACT_SUBREG, MOVE_CONSTANT, REG_SEQUENCE
from dagkit.targets.amdgpu.joins import Joins
from dagkit.targets.amdgpu.registers import LANE_MASK, SCALAR, VECTOR


def use_scalar_unit(function: MachineFunction, listing: Listing) -> None:
    """v_add  ->  s_add, if every operand is the same in all lanes: the wave then works it out just once.
    In LLVM: selection picks by a node's divergence, and SIFixSGPRCopies corrects it."""
    users: dict[Register, list[MachineInstr]] = defaultdict(list)
    for each in function.instructions():
        for register in each.reads:
            users[register].append(each)
    per_lane = _per_lane_registers(function, users)

    def is_scalar(instruction: MachineInstr) -> bool:
        return isinstance(instruction.desc, ScalarDesc) or _is_uniform(instruction, per_lane)

    renamed: dict[Register, Register] = {}
    for each in function.instructions():
        is_vector_constant = each.desc in MOVE_CONSTANT.values() and not any(
            map(is_scalar, users[each.defs[0]])
        )
        if _is_uniform(each, per_lane) and not is_vector_constant:
            renamed |= {x: x._replace(cls=SCALAR[x.cls.bits]) for x in each.defs if x.cls.bank == "v"}
            each.desc = getattr(each.desc, "twin", each.desc)
    for each in function.instructions():
        each.defs = [renamed.get(x, x) for x in each.defs]
        each.operands = [renamed.get(x, x) for x in each.operands]
    listing.step(use_scalar_unit)


def _is_uniform(instruction: MachineInstr, per_lane: set[Register]) -> bool:
    return bool(instruction.defs) and all(x.is_virtual and x not in per_lane for x in instruction.defs)


def _per_lane_registers(
    function: MachineFunction, users: dict[Register, list[MachineInstr]]
) -> set[Register]:
    """The results that only the vector unit can make, and all that is computed from them."""
    joins = Joins(function)

    def needs_lanes(instruction: MachineInstr, block: MachineBlock) -> bool:
        if instruction.desc is PHI:
            return joins.chooses_by_lane(instruction, block)
        if isinstance(instruction.desc, VectorDesc):
            return instruction.desc.twin is None
        return any(not each.is_virtual and each.cls.bank == "v" for each in instruction.reads)

    work = [
        x
        for block in function.blocks
        for each in block.instructions
        if needs_lanes(each, block)
        for x in each.defs
    ]
    found: set[Register] = set()
    while work:
        register = work.pop()
        if register.is_virtual and register.cls not in SCALAR.values() and register not in found:
            found.add(register)
            work += [result for user in users[register] for result in user.defs]
    return found


def legalize_operands(function: MachineFunction, listing: Listing) -> None:
    """A vector instruction can read one scalar register, a memory instruction none, and a scalar one nothing
    else. Other operands are copied across first.  In LLVM: SIInstrInfo::legalizeOperands."""
    for block in function.blocks:
        code = []
        for each in block.instructions:
            for old in _misplaced(each):
                new = function.new_register((VECTOR if old.cls.bank == "s" else SCALAR)[old.cls.bits])
                code.append(replace(each, desc=COPY, defs=[new], operands=[old]))
                each.operands = [new if operand == old else operand for operand in each.operands]
            code.append(each)
        block.instructions = code
    listing.step(legalize_operands)


def _misplaced(instruction: MachineInstr) -> list[Register]:
    registers = [x for x in dict.fromkeys(instruction.operands) if isinstance(x, Register) and x.is_virtual]
    if isinstance(instruction.desc, VectorDesc):  # a lane mask has to stay where it is
        scalars = sorted((x for x in registers if x.cls.bank == "s"), key=lambda x: x.cls != LANE_MASK)
        return scalars[instruction.desc.scalar_operands :]
    if instruction.desc in (COPY, PHI, IMPLICIT_DEF, REG_SEQUENCE, EXTRACT_SUBREG):
        return []
    return [each for each in registers if each.cls.bank == "v"]
