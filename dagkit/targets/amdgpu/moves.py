"""Register allocation, spills, and the moves that copies turn into."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from typing import Any

from dagkit.errors import Unsupported
from dagkit.ir.semantics import signed
from dagkit.machine import allocator
from dagkit.machine.ir import (
    COPY,
    FrameObject,
    InstrDesc,
    MachineFunction,
    MachineInstr,
    Register,
    RegisterClass,
)
from dagkit.machine.rewriter import RegisterFile
from dagkit.steps import Listing
from dagkit.targets.amdgpu.formats import VectorDesc, scalar_desc
from dagkit.targets.amdgpu.instructions import EXTRACT_SUBREG, MOVE_CONSTANT, MOVE_MASK, REG_SEQUENCE
from dagkit.targets.amdgpu.registers import ORDER, SPILL_LANES, words

SPILL = VectorDesc(
    "SI_SPILL_V32_SAVE", "buffer_store_dword {0}, off, {scratch}, s32 offset:{1}+{2}", may_store=True
)
RELOAD = VectorDesc(
    "SI_SPILL_V32_RESTORE",
    "buffer_load_dword {d}, off, {scratch}, s32 offset:{0}+{1}\ns_waitcnt vmcnt(0)",
    may_load=True,
)
WRITE_LANE, READ_LANE = (
    scalar_desc("v_writelane_b32 {d}, {0}, {1}"),
    scalar_desc("v_readlane_b32 {d}, {0}, {1}"),
)
V_MOV, S_MOV = VectorDesc("V_MOV_B32", "v_mov_b32 {d}, {0}"), scalar_desc("s_mov_b32 {d}, {0}")
READ_FIRST_LANE = VectorDesc("V_READFIRSTLANE_B32", "v_readfirstlane_b32 {d}, {0}")
SWAP = {"v": VectorDesc("V_XOR_B32", "v_xor_b32 {d}, {0}, {1}"), "s": scalar_desc("s_xor_b32 {d}, {0}, {1}")}
_CONSTANTS = [each for desc in MOVE_CONSTANT.values() for each in (desc, desc.twin)]


def allocate_registers(function: MachineFunction, listing: Listing) -> None:
    """A vector register is spilled to the stack. A scalar one is spilled to one lane of a vector register,
    which works whatever is in exec."""
    lanes = count(step=2)

    def new_slot(function: MachineFunction, cls: RegisterClass) -> FrameObject:
        if cls.bank == "v":
            return function.new_frame_object(cls.bits // 8, 4)
        if (lane := next(lanes)) >= 64 * len(SPILL_LANES):
            raise Unsupported(f"more than {lane // 2} spilled scalar values at once, in @{function.name}")
        return FrameObject(-1, cls.width, 1, offset=lane)

    allocator.allocate_registers(function, listing, RegisterFile(ORDER, _spill, _reload, new_slot))


def _spill(register: Register, slot: FrameObject) -> list[MachineInstr]:
    if register.cls.bank == "v":
        return [MachineInstr(SPILL, [], [word, slot, 4 * at]) for at, word in enumerate(words(register))]
    holder, lane = SPILL_LANES[slot.offset // 64], slot.offset % 64
    return [MachineInstr(WRITE_LANE, [holder], [word, lane + at]) for at, word in enumerate(words(register))]


def _reload(register: Register, slot: FrameObject) -> list[MachineInstr]:
    if register.cls.bank == "v":
        return [MachineInstr(RELOAD, [word], [slot, 4 * at]) for at, word in enumerate(words(register))]
    holder, lane = SPILL_LANES[slot.offset // 64], slot.offset % 64
    return [MachineInstr(READ_LANE, [word], [holder, lane + at]) for at, word in enumerate(words(register))]


def expand_moves(function: MachineFunction, listing: Listing) -> None:
    """Copies, constants, and the making and taking apart of pairs  ->  moves of 32-bit words.
    In LLVM: SIInstrInfo::copyPhysReg and expandPostRAPseudo."""
    for block in function.blocks:
        block.instructions = [new for old in block.instructions for new in _expanded(old)]
    listing.step(expand_moves)


def _expanded(move: MachineInstr) -> Iterator[MachineInstr]:
    def new(desc: InstrDesc, to: Register, *operands: Any) -> MachineInstr:
        return replace(move, desc=desc, defs=[to], operands=list(operands))

    sources = _source_words(move)
    if sources is None:
        yield move
        return
    to = move.defs[0]
    if len(move.operands) == 1 and _is_scalar_pair(to) and _is_scalar_pair(move.operands[0]):
        yield new(MOVE_MASK, to, move.operands[0])
        return
    pairs = [(word, source) for word, source in zip(words(to), sources) if word != source]
    if len(pairs) == 2 and pairs[0] == pairs[1][::-1]:  # three exclusive ors swap two registers
        yield from (new(SWAP[to.cls.bank], word, *pairs[0]) for word in (*pairs[0], pairs[0][0]))
        return
    for word, source in pairs[::-1] if len(pairs) == 2 and pairs[0][0] == pairs[1][1] else pairs:
        is_vector = isinstance(source, Register) and source.cls.bank == "v"
        yield new(V_MOV if word.cls.bank == "v" else READ_FIRST_LANE if is_vector else S_MOV, word, source)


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
