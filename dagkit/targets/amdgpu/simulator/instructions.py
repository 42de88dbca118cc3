"""What an instruction does to a wave: scalar and vector arithmetic, jumps, loads and stores."""

import re
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from dagkit.errors import Unsupported
from dagkit.ops import mask, signed
from dagkit.run.executor import WAVE_SIZE, Fault
from dagkit.run.launch import Barrier
from dagkit.run.simulator import NumberType
from dagkit.targets.amdgpu.registers import FLAT, GLOBAL, LOCAL, PRIVATE
from dagkit.targets.amdgpu.simulator.arithmetic import ARITHMETIC, Function, comparison, kinds
from dagkit.targets.amdgpu.simulator.state import B32, FINISHED, SPECIAL, WORD, Instruction, Operand, Wave

Action = Callable[[Wave, Instruction], None]

BRANCHES: dict[str, Callable[[Wave], object]] = {
    "s_branch": lambda wave: True,
    "s_cbranch_scc0": lambda wave: not wave.scc,
    "s_cbranch_scc1": lambda wave: wave.scc,
    "s_cbranch_vccz": lambda wave: not wave.scalar(SPECIAL["vcc"]),
    "s_cbranch_vccnz": lambda wave: wave.scalar(SPECIAL["vcc"]),
    "s_cbranch_execz": lambda wave: not wave.exec,
    "s_cbranch_execnz": lambda wave: wave.exec,
}
# The offset and width of the part of a register that a `src0_sel` or `dst_sel` modifier names.
_PARTS = {"DWORD": (0, 32), "WORD_0": (0, 16), "WORD_1": (16, 16)}
_PARTS |= {f"BYTE_{n}": (8 * n, 8) for n in range(4)}
_MODIFIERS = {"offset", "offset0", "offset1", "offen", "glc", "slc", "clamp"}
_MODIFIERS |= {"src0_sel", "src1_sel", "dst_sel", "dst_unused"}

# What a scalar instruction leaves in scc, by the word after `s_`. Those not listed leave it alone.
_SCC_IS_OVERFLOW = {"add", "addc", "addk", "sub", "subb"}
_SCC_IS_NONZERO = {"and", "or", "xor", "not", "andn2", "orn2", "nand", "nor", "xnor"}
_SCC_IS_NONZERO |= {"lshl", "lshr", "ashr", "bfe", "bcnt1", "abs"}


def action_for(instruction: Instruction) -> Action:
    name = instruction.name
    for modifier in instruction.modifiers:
        if modifier not in _MODIFIERS:
            raise Unsupported(f"running the GCN modifier `{modifier}`")
    if name in _OTHERS:
        return _OTHERS[name]
    if name in ARITHMETIC:
        return _vector if name.startswith("v_") else _scalar
    if test := comparison(name):
        return partial(_vector_compare if name.startswith("v_") else _scalar_compare, test)
    if "_saveexec" in name and name.replace("_saveexec", "") in ARITHMETIC:
        return _save_exec
    if action := _access_for(name):
        return action
    raise Unsupported(f"running the GCN instruction `{instruction.text.split()[0]}`")


def _scalar_sources(wave: Wave, name: str, sources: list[Operand]) -> list[Any]:
    return [kind.decode([wave.scalar(source, kind)])[0] for source, kind in zip(sources, kinds(name)[1:])]


def _scalar(wave: Wave, instruction: Instruction) -> None:
    """The scalar unit works once for the whole wave, whatever is in exec."""
    name, (result, *sources) = instruction.name, instruction.operands
    stem, kind = name.split("_")[1], kinds(name)[0]
    reads_result = stem in ("addk", "mulk", "bitset0", "bitset1")
    values = _scalar_sources(wave, name, instruction.operands if reads_result else sources)
    exact = ARITHMETIC[name](*values, *([wave.scc] if stem in ("addc", "subb", "cselect") else []))
    wave.set_scalar(result, exact)
    if stem in _SCC_IS_NONZERO:
        wave.scc = exact & mask(kind.bits) != 0
    elif stem in _SCC_IS_OVERFLOW:
        wave.scc = _overflows(exact, kind)
    elif stem in ("min", "max"):
        wave.scc = exact != values[1]


def _scalar_compare(test: Function, wave: Wave, instruction: Instruction) -> None:
    wave.scc = test(*_scalar_sources(wave, instruction.name, instruction.operands))


def _save_exec(wave: Wave, instruction: Instruction) -> None:
    """`s_and_saveexec_b64 saved, m`:  saved = exec, then exec = m & exec."""
    (saved, source), old = instruction.operands, wave.exec
    new = ARITHMETIC[instruction.name.replace("_saveexec", "")](wave.scalar(source), old)
    wave.set_scalar(saved, old)
    wave.set_scalar(SPECIAL["exec"], new)
    wave.scc = wave.exec != 0


def _vector_sources(wave: Wave, instruction: Instruction, sources: list[Operand]) -> list[list[Any]]:
    """Each source's numbers in the active lanes, after its modifiers."""
    columns = []
    for index, (operand, kind) in enumerate(zip(sources, kinds(instruction.name)[1:])):
        column, sign = wave.column(operand, kind), 1 << kind.bits - 1
        if instruction.modifiers:
            offset, width = _PARTS[instruction.modifiers.get(f"src{index}_sel", "DWORD")]
            column = column if width == 32 else [value >> offset & mask(width) for value in column]
            if "sext" in operand.changes:
                column = [signed(value, width) & WORD for value in column]
        if "abs" in operand.changes:
            column = [value & ~sign for value in column]
        if "neg" in operand.changes:
            column = [value ^ sign for value in column]
        columns.append(kind.decode(column))
    return columns


@cache
def uses_masks(name: str) -> tuple[bool, bool]:
    """Whether the second operand is a lane mask that is written, and the last is one that is read."""
    return bool(re.search("_co_|mad_.64|div_scale", name)), bool(re.search("cndmask|addc|subb", name))


def _vector(wave: Wave, instruction: Instruction) -> None:
    """The vector unit works in each active lane."""
    name, (result, *sources) = instruction.name, instruction.operands
    kind, (writes_mask, reads_mask) = kinds(name)[0], uses_masks(name)
    carry = sources.pop(0) if writes_mask else None
    extra = [wave.flags(sources.pop())] if reads_mask else [wave.active] if "mbcnt" in name else []
    columns = _vector_sources(wave, instruction, [*sources, result] if name == "v_mac_f32" else sources)
    exact = list(map(ARITHMETIC[name], *columns, *extra))
    values = kind.encode(list(map(kind.clamp, exact)) if "clamp" in instruction.modifiers else exact)
    if "dst_sel" in instruction.modifiers:
        values = [_place(new, old, instruction) for new, old in zip(values, wave.column(result))]
    wave.set_column(result, values)
    if carry:
        wave.set_flags(carry, (_overflows(value, kind) for value in exact))


def _overflows(exact: Any, kind: NumberType) -> bool:
    return kind.letter != "f" and kind.read(exact) != exact


def _place(new: int, old: int, instruction: Instruction) -> int:
    """Put a result in one part of its register."""
    offset, width = _PARTS[instruction.modifiers["dst_sel"]]
    unused = instruction.modifiers.get("dst_unused")
    part = signed(new & mask(width), width) if unused == "UNUSED_SEXT" else new & mask(width)
    return part << offset | (0 if unused in ("UNUSED_PAD", "UNUSED_SEXT") else old & ~(mask(width) << offset))


def _vector_compare(test: Function, wave: Wave, instruction: Instruction) -> None:
    result, *sources = instruction.operands
    wave.set_flags(result, map(test, *_vector_sources(wave, instruction, sources)))
    if instruction.name.startswith("v_cmpx"):
        wave.set_scalar(SPECIAL["exec"], wave.scalar(result))


def _read_lane(wave: Wave, instruction: Instruction) -> None:
    """`v_readlane` names its lane. `v_readfirstlane` takes the first that is active, or else lane 0."""
    result, source, *named = instruction.operands
    lane = wave.scalar(named[0]) % WAVE_SIZE if named else min(wave.active, default=0)
    wave.set_scalar(result, wave.vectors[source.number][lane] if source.bank == "v" else wave.scalar(source))


def _write_lane(wave: Wave, instruction: Instruction) -> None:
    result, source, lane = instruction.operands
    wave.vectors[result.number][wave.scalar(lane) % WAVE_SIZE] = wave.scalar(source, B32)


def _jump(wave: Wave, instruction: Instruction) -> None:
    """A branch if its condition holds, or a jump to an address in registers. A call also keeps the pc."""
    if instruction.name not in BRANCHES or BRANCHES[instruction.name](wave):
        wave.jump(wave.scalar(instruction.operands[-1]))
    if instruction.name == "s_swappc_b64":
        _get_pc(wave, instruction)


def _get_pc(wave: Wave, instruction: Instruction) -> None:
    wave.set_scalar(instruction.operands[0], wave.address(wave.pc + 1))


def _stop(wave: Wave, instruction: Instruction) -> None:
    if instruction.name != "s_endpgm":
        raise Fault("the program traps") if instruction.name == "s_trap" else Barrier(instruction.name)
    wave.next_pc = FINISHED


_OTHERS: dict[str, Action] = {
    **dict.fromkeys((*BRANCHES, "s_setpc_b64", "s_swappc_b64"), _jump),
    **dict.fromkeys(("s_nop", "s_waitcnt", "s_sleep", "buffer_wbinvl1_vol"), lambda *_: None),
    **dict.fromkeys(("s_endpgm", "s_trap", "s_barrier"), _stop),
    **dict.fromkeys(("v_readlane_b32", "v_readfirstlane_b32"), _read_lane),
    "v_writelane_b32": _write_lane,
    "s_getpc_b64": _get_pc,
}


# Loads and stores. Each family of instructions has its own way to form an address.

_SPACES = {"flat": FLAT, "global": GLOBAL, "ds": LOCAL, "buffer": PRIVATE}
_SIZES = {
    "byte": 1, "ubyte": 1, "sbyte": 1, "short": 2, "ushort": 2, "sshort": 2,
    "dword": 4, "dwordx2": 8, "dwordx3": 12, "dwordx4": 16,
    "b8": 1, "u8": 1, "i8": 1, "b16": 2, "u16": 2, "i16": 2, "b32": 4, "b64": 8, "b96": 12, "b128": 16,
}  # fmt: skip
_SIGNED = {"sbyte", "sshort", "i8", "i16"}


def _access_for(name: str) -> Action | None:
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
    return next((space for space in (LOCAL, PRIVATE) if flat >> 32 == wave.memory.base(space) >> 32), GLOBAL)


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
    singles = [instruction._replace(modifiers={"offset": str(offset)}) for offset in offsets]
    if "read" in instruction.name:
        halves = [_loaded(LOCAL, size, wave, single) for single in singles]
        wave.set_column(first, [low | high << 8 * size for low, high in zip(*halves)])
    else:
        for single, data in zip(singles, rest):
            _store(LOCAL, size, 0, wave, single._replace(operands=[first, data]))


def _scalar_load(wave: Wave, instruction: Instruction) -> None:
    """One load for the whole wave. The hardware ignores the two low bits of its address."""
    result, base, *offsets = instruction.operands
    offset = sum(signed(wave.scalar(part) & WORD, 32) for part in offsets)
    pointer = wave.scalar(base) + offset + int(instruction.modifiers.get("offset", "0"), 0)
    wave.set_scalar(result, wave.memory.load(GLOBAL, pointer & ~3, 4 * result.size))
