"""Each lane's stack, its spills, and the code at a function's start and end.  In LLVM: SIFrameLowering.

The stack grows upwards: first the incoming arguments, then spills, then allocas. The lanes' stacks are
interleaved, so the stack pointer s32 counts 64 bytes for each byte of one lane.
"""

from itertools import count

from dagkit.dag.function import FunctionLowering
from dagkit.errors import Unsupported
from dagkit.ir.layout import align_to
from dagkit.machine import allocator
from dagkit.machine.allocator import RegisterFile
from dagkit.machine.ir import FrameObject, MachineFunction, MachineInstr, Register, RegisterClass
from dagkit.steps import Listing
from dagkit.targets.amdgpu.convention import kind_of
from dagkit.targets.amdgpu.instructions import VectorDesc, scalar_desc
from dagkit.targets.amdgpu.registers import ORDER, SPILL_LANES, words

MAX_FRAME = (1 << 17) - 16  # in bytes, for each lane
MAX_OFFSET = 4095  # from s32, in one instruction
STACK_ALIGNMENT = 16

_STORE = "buffer_store_dword {0}, off, {scratch}, s32 offset:{1}+{2}"
_LOAD = "buffer_load_dword {d}, off, {scratch}, s32 offset:{0}+{1}\ns_waitcnt vmcnt(0)"
SPILL = VectorDesc("SI_SPILL_V32_SAVE", _STORE, may_store=True)
RELOAD = VectorDesc("SI_SPILL_V32_RESTORE", _LOAD, may_load=True)
WRITE_LANE = scalar_desc("v_writelane_b32 {d}, {0}, {1}")
READ_LANE = scalar_desc("v_readlane_b32 {d}, {0}, {1}")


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


class FrameLayout:
    """Lays out a function's frame, once its registers are allocated."""

    def __init__(self, function: FunctionLowering) -> None:
        self.function, self.kind = function, kind_of(function.source)
        code = list(function.machine.instructions())
        self.has_descriptor = self.kind == "kernel" and "amdhsa" in function.target.triple
        is_given = self.kind == "function" or self.has_descriptor
        self.scratch = "s[0:3]" if is_given else "s[96:99]"  # says where the wave's stacks are
        self.size = 0 if self.kind == "kernel" else align_to(function.convention.stack_bytes, 4)
        # A caller may have values in the lanes that are off, so registers that hold scalar spills are saved.
        holders = {write.defs[0] for write in code if write.desc is WRITE_LANE and self.kind == "function"}
        self.saved = {holder.name: self._place(FrameObject(0, 4, 4)) for holder in sorted(holders)}
        spills = dict.fromkeys(spill.operands[1] for spill in code if spill.desc is SPILL)
        for slot in spills:
            self._place(slot)
        if (spills or holders) and self.size > MAX_OFFSET:
            cause = "more than 4 KiB of spills and stack arguments on amdgpu"
            raise Unsupported(cause, function.source.position)
        for slot in function.machine.frame:
            if slot not in spills:
                self._place(slot)
        if self.size > MAX_FRAME:
            raise Unsupported("a stack frame of more than 128 KiB on amdgpu", function.source.position)

    def _place(self, slot: FrameObject) -> int:
        """A slot that needs more alignment than the stack has gets room to be rounded up."""
        slack = slot.align if slot.align > STACK_ALIGNMENT else 0
        slot.offset = align_to(self.size, min(slot.align, STACK_ALIGNMENT)) + slack
        self.size = align_to(slot.offset + slot.size, 4)
        return slot.offset

    def prologue(self) -> list[str]:
        if self.kind == "function":
            return ["s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)", *self._in_all_lanes("store")]
        return ["s_mov_b32 s32, 0", *self._find_stacks()] if self.size else []

    def epilogue(self) -> list[str]:
        return self._in_all_lanes("load")

    def _in_all_lanes(self, action: str) -> list[str]:
        code = [f"buffer_{action}_dword {v}, off, s[0:3], s32 offset:{at}" for v, at in self.saved.items()]
        return ["s_or_saveexec_b64 vcc, -1", *code, "s_mov_b64 exec, vcc"] if code else []

    def _find_stacks(self) -> list[str]:
        """The hardware gives a new wave its offset in the scratch memory, after the other scalar inputs."""
        if self.has_descriptor:
            flat = ["s_add_u32 flat_scratch_lo, s6, s11", "s_addc_u32 flat_scratch_hi, s7, 0"]
            return [*flat, "s_add_u32 s0, s0, s11", "s_addc_u32 s1, s1, 0"]
        registers = [place.register for place in self.function.convention.arguments if place.register]
        inputs = 11 if self.kind == "kernel" else sum(x.cls.width for x in registers if x.cls.bank == "s")
        parts = ("SCRATCH_RSRC_DWORD0", "SCRATCH_RSRC_DWORD1", "-1", "0xe00000")
        code = [f"s_mov_b32 s{number}, {part}" for number, part in enumerate(parts, 96)]
        return [*code, f"s_add_u32 s96, s96, s{inputs}", "s_addc_u32 s97, s97, 0"]


def slot_address(to: str, offset: int, align: int) -> str:
    """Code that gives each lane the private address of a slot."""
    code = [f"v_lshrrev_b32 {to}, 6, s32"]
    code += [f"v_add_u32 {to}, {offset}, {to}"] * (offset > 0)
    code += [f"v_and_b32 {to}, {-align}, {to}"] * (align > STACK_ALIGNMENT)
    return "\n".join(code)
