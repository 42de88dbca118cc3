"""Which values live in scalar registers and which in vector registers, and the moves between them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from dagkit.ir.cfg import closure
from dagkit.machine.ir import COPY, IMPLICIT_DEF, PHI, MachineFunction, MachineInstr, Register
from dagkit.ops import signed
from dagkit.steps import Listing
from dagkit.targets.amdgpu import instructions
from dagkit.targets.amdgpu.instructions import EXTRACT_SUBREG, REG_SEQUENCE, VectorDesc, scalar_desc
from dagkit.targets.amdgpu.joins import Joins
from dagkit.targets.amdgpu.registers import LANE_MASK, SCALAR, VECTOR, words

Users = dict[Register, list[MachineInstr]]


def use_scalar_unit(function: MachineFunction, listing: Listing) -> None:
    """v_add  ->  s_add, if every operand is the same in all lanes: the wave then works it out just once.
    In LLVM: selection picks by a node's divergence, and SIFixSGPRCopies corrects it."""
    users: Users = defaultdict(list)
    for instruction in function.instructions():
        for register in instruction.reads:
            users[register].append(instruction)
    per_lane = _per_lane_registers(function, users)

    def is_scalar(instruction: MachineInstr) -> bool:
        return isinstance(instruction.desc, instructions.ScalarDesc) or _is_uniform(instruction, per_lane)

    renamed: dict[Register, Register] = {}
    for instruction in function.instructions():
        is_constant = instruction.desc in instructions.MOVE_CONSTANT.values()
        is_vector_constant = is_constant and not any(map(is_scalar, users[instruction.defs[0]]))
        if _is_uniform(instruction, per_lane) and not is_vector_constant:
            vectors = [register for register in instruction.defs if register.cls.bank == "v"]
            renamed |= {register: register._replace(cls=SCALAR[register.cls.bits]) for register in vectors}
            instruction.desc = getattr(instruction.desc, "twin", instruction.desc)
    function.rename(renamed)
    listing.step(use_scalar_unit)


def _is_uniform(instruction: MachineInstr, per_lane: set[Register]) -> bool:
    return bool(instruction.defs) and all(x.is_virtual and x not in per_lane for x in instruction.defs)


def _per_lane_registers(function: MachineFunction, users: Users) -> set[Register]:
    """The results that only the vector unit can make, and all that is computed from them."""
    joins, homes = Joins(function), function.homes()

    def needs_lanes(instruction: MachineInstr) -> bool:
        if instruction.desc is PHI:
            return joins.chooses_by_lane(instruction, homes[instruction])
        if isinstance(instruction.desc, VectorDesc):
            return instruction.desc.twin is None
        return any(not register.is_virtual and register.cls.bank == "v" for register in instruction.reads)

    sources = _vector_results(filter(needs_lanes, homes))
    return set(closure(sources, lambda register: _vector_results(users[register])))


def _vector_results(instructions: Iterable[MachineInstr]) -> list[Register]:
    results = (register for instruction in instructions for register in instruction.defs)
    return [register for register in results if register.is_virtual and register.cls not in SCALAR.values()]


def legalize_operands(function: MachineFunction, listing: Listing) -> None:
    """A vector instruction can read one scalar register, a memory instruction none, and a scalar one nothing
    else. Other operands are copied across first.  In LLVM: SIInstrInfo::legalizeOperands."""

    def with_copies(instruction: MachineInstr) -> Iterator[MachineInstr]:
        for old in _misplaced(instruction):
            new = function.new_register((VECTOR if old.cls.bank == "s" else SCALAR)[old.cls.bits])
            yield instruction.derive(COPY, [new], old)
            instruction.operands = [new if operand == old else operand for operand in instruction.operands]
        yield instruction

    function.rewrite(with_copies)
    listing.step(legalize_operands)


def _misplaced(instruction: MachineInstr) -> list[Register]:
    registers = [x for x in dict.fromkeys(instruction.operands) if isinstance(x, Register) and x.is_virtual]
    if isinstance(instruction.desc, VectorDesc):  # a lane mask has to stay where it is
        scalars = sorted((x for x in registers if x.cls.bank == "s"), key=lambda x: x.cls != LANE_MASK)
        return scalars[instruction.desc.scalar_operands :]
    if instruction.desc in (COPY, PHI, IMPLICIT_DEF, REG_SEQUENCE, EXTRACT_SUBREG):
        return []
    return [register for register in registers if register.cls.bank == "v"]


V_MOV, S_MOV = VectorDesc("V_MOV_B32", "v_mov_b32 {d}, {0}"), scalar_desc("s_mov_b32 {d}, {0}")
READ_FIRST_LANE = VectorDesc("V_READFIRSTLANE_B32", "v_readfirstlane_b32 {d}, {0}")
SWAP = {"v": VectorDesc("V_XOR_B32", "v_xor_b32 {d}, {0}, {1}"), "s": scalar_desc("s_xor_b32 {d}, {0}, {1}")}
_CONSTANTS = [move for desc in instructions.MOVE_CONSTANT.values() for move in (desc, desc.twin)]


def expand_moves(function: MachineFunction, listing: Listing) -> None:
    """Copies, constants, and the making and taking apart of pairs  ->  moves of 32-bit words.
    In LLVM: SIInstrInfo::copyPhysReg and expandPostRAPseudo."""
    function.rewrite(_expanded)
    listing.step(expand_moves)


def _expanded(move: MachineInstr) -> Iterator[MachineInstr]:
    sources = _source_words(move)
    if sources is None:
        yield move
        return
    to = move.defs[0]
    if len(move.operands) == 1 and _is_scalar_pair(to) and _is_scalar_pair(move.operands[0]):
        yield move.derive(instructions.MOVE_MASK, [to], move.operands[0])
        return
    pairs = [(word, source) for word, source in zip(words(to), sources) if word != source]
    if len(pairs) == 2 and pairs[0] == pairs[1][::-1]:  # three exclusive ors swap two registers
        yield from (move.derive(SWAP[to.cls.bank], [word], *pairs[0]) for word in (*pairs[0], pairs[0][0]))
        return
    if len(pairs) == 2 and pairs[0][0] == pairs[1][1]:  # the first move would overwrite the second's source
        pairs.reverse()
    for word, source in pairs:
        is_vector = isinstance(source, Register) and source.cls.bank == "v"
        desc = V_MOV if word.cls.bank == "v" else READ_FIRST_LANE if is_vector else S_MOV
        yield move.derive(desc, [word], source)


def _source_words(move: MachineInstr) -> list[Any] | None:
    """What goes into each word of the result, if the instruction is a move."""
    if move.desc is COPY:
        return words(move.operands[0])
    if move.desc is EXTRACT_SUBREG:
        return [words(move.operands[0])[move.operands[1]]]
    if move.desc in _CONSTANTS:
        return list(constant_words(move.operands[0]))
    return move.operands if move.desc is REG_SEQUENCE else None


def constant_words(number: int) -> tuple[int, int]:
    """The low and the high word, each of them signed."""
    return signed(number % 2**32, 32), signed((number >> 32) % 2**32, 32)


def _is_scalar_pair(operand: Any) -> bool:
    """Whether `s_mov_b64` can name this."""
    if isinstance(operand, int):
        return -16 <= operand <= 64
    return bool(operand.cls.bank == "s" and operand.cls.width == 2 and operand.number % 2 == 0)
