"""Loads and stores. Each family of instructions has its own way to form an address."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from dagkit.ops import mask, signed
from dagkit.run.executor import WAVE_SIZE, Fault
from dagkit.targets.amdgpu.registers import FLAT, GLOBAL, LOCAL, PRIVATE
from dagkit.targets.amdgpu.simulator.state import WORD, Instruction, Operand, Wave

_SPACES = {"flat": FLAT, "global": GLOBAL, "ds": LOCAL, "buffer": PRIVATE}
_SIZES = {
    "byte": 1, "ubyte": 1, "sbyte": 1, "short": 2, "ushort": 2, "sshort": 2,
    "dword": 4, "dwordx2": 8, "dwordx3": 12, "dwordx4": 16,
    "b8": 1, "u8": 1, "i8": 1, "b16": 2, "u16": 2, "i16": 2, "b32": 4, "b64": 8, "b96": 12, "b128": 16,
}  # fmt: skip
_SIGNED = {"sbyte", "sshort", "i8", "i16"}


def action_for(name: str) -> Callable[[Wave, Instruction], None] | None:
    if re.fullmatch(r"s_load_dword(x2|x4|x8|x16)?", name):
        return _scalar_load
    if re.fullmatch(r"ds_(read|write)2_b(32|64)", name):
        return _two_accesses
    found = re.fullmatch(r"(flat|global|buffer|ds)_(load|store|read|write)_([a-z0-9]+)(_d16_hi)?", name)
    if not found or found[3] not in _SIZES:
        return None
    space, size = _SPACES[found[1]], _SIZES[found[3]]
    if found[2] in ("store", "write"):
        return partial(_store, space, size, 16 if found[4] else 0)
    return None if found[4] else partial(_load, space, size, found[3] in _SIGNED)


def _pointers(wave: Wave, instruction: Instruction, space: int, operands: list[Operand]) -> list[int]:
    """Where each active lane's access goes. `operands` are all but the data."""
    offset = int(instruction.modifiers.get("offset", "0"), 0)
    if space == PRIVATE:
        # The lanes' stacks are interleaved, so a scalar offset such as s32 is 64 times a lane's offset.
        offset += (wave.scalar(operands[2]) & WORD) // WAVE_SIZE
    elif space == GLOBAL and operands[1].literal != "off":
        offset += wave.scalar(operands[1])
    starts = [0] * len(wave.active) if operands[0].literal == "off" else wave.column(operands[0])
    if space == FLAT and any(_segment(wave, start) != _segment(wave, start + offset) for start in starts):
        raise Fault("a flat access's offset leads out of the segment that its base is in")
    return [start + offset & mask(64 if space in (FLAT, GLOBAL) else 32) for start in starts]


def _segment(wave: Wave, flat: int) -> int:
    """The space that the hardware takes a flat address to be in."""
    return next((each for each in (LOCAL, PRIVATE) if flat >> 32 == wave.memory.base(each) >> 32), GLOBAL)


def _each_lane(wave: Wave, space: int, pointers: list[int], access: Callable[[int, int], Any]) -> list[Any]:
    results = []
    for lane, pointer in zip(wave.active, pointers):
        try:
            if space == GLOBAL and _segment(wave, pointer) != GLOBAL:
                raise Fault(f"{pointer:#x} is a flat address that is not in global memory")
            results.append(access(pointer, lane))
        except Fault as fault:
            fault.lane = lane
            raise
    return results


def _loaded(space: int, size: int, wave: Wave, instruction: Instruction) -> list[int]:
    pointers = _pointers(wave, instruction, space, instruction.operands[1:])
    return _each_lane(wave, space, pointers, lambda at, lane: int(wave.memory.load(space, at, size, lane)))


def _load(space: int, size: int, is_signed: bool, wave: Wave, instruction: Instruction) -> None:
    values = _loaded(space, size, wave, instruction)
    wave.set_column(instruction.operands[0], [signed(x, 8 * size) for x in values] if is_signed else values)


def _store(space: int, size: int, shift: int, wave: Wave, instruction: Instruction) -> None:
    """If several lanes store to one address, the highest lane wins."""
    address, store = list(instruction.operands), wave.memory.store
    data = dict(zip(wave.active, wave.column(address.pop(0 if space == PRIVATE else 1))))
    pointers = _pointers(wave, instruction, space, address)
    _each_lane(wave, space, pointers, lambda at, lane: store(space, at, size, data[lane] >> shift, lane))


def _two_accesses(wave: Wave, instruction: Instruction) -> None:
    """`ds_read2` and `ds_write2` reach two elements, `offset0` and `offset1` elements from one address."""
    size, (first, *rest) = _SIZES[instruction.name[-3:]], instruction.operands
    offsets = (size * int(instruction.modifiers.get(name, "0"), 0) for name in ("offset0", "offset1"))
    singles = [instruction._replace(modifiers={"offset": str(each)}) for each in offsets]
    if "read" in instruction.name:
        halves = [_loaded(LOCAL, size, wave, each) for each in singles]
        wave.set_column(first, [low | high << 8 * size for low, high in zip(*halves)])
    else:
        for single, data in zip(singles, rest):
            _store(LOCAL, size, 0, wave, single._replace(operands=[first, data]))


def _scalar_load(wave: Wave, instruction: Instruction) -> None:
    """One load for the whole wave. The hardware ignores the two low bits of its address."""
    result, base, *offsets = instruction.operands
    offset = sum(signed(wave.scalar(each) & WORD, 32) for each in offsets)
    pointer = wave.scalar(base) + offset + int(instruction.modifiers.get("offset", "0"), 0)
    wave.set_scalar(result, wave.memory.load(GLOBAL, pointer & ~3, 4 * result.size))
