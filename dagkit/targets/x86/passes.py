"""x86's machine passes: fixed registers before allocation, and the stack frame after it.

incoming arguments     16(%rbp) and up
return address          8(%rbp)
the caller's rbp        0(%rbp)
callee-saved registers
allocas and spills
dynamic allocas
outgoing arguments      0(%rsp) and up, during a call
"""

from dataclasses import replace

from dagkit.errors import Unsupported
from dagkit.ir.layout import align_to
from dagkit.machine import allocator
from dagkit.machine.ir import COPY, FrameObject, InstrDesc, MachineFunction, MachineInstr
from dagkit.steps import Listing
from dagkit.targets.cpu import INCOMING, STACK_ALIGNMENT
from dagkit.targets.x86.instructions import RETURN, X86Desc
from dagkit.targets.x86.registers import CALLEE_SAVED, FRAME_POINTER, ORDER, STACK_POINTER, physical

MAX_FRAME = 1 << 30  # in bytes: a displacement has 32 bits

_SPILL = InstrDesc("SPILL", "{0:move} {0}, {1}  # spill", may_store=True)
_RELOAD = InstrDesc("RELOAD", "{d:move} {0}, {d}  # reload", may_load=True)
_PUSH, _POP = InstrDesc("PUSH64r", "pushq {0}"), InstrDesc("POP64r", "popq {d}")
_GROW, _SHRINK = InstrDesc("SUB64ri32", "subq {1}, {d}"), InstrDesc("LEA64r", "leaq {1:number}({0}), {d}")

REGISTERS = allocator.RegisterFile(
    ORDER,
    spill=lambda register, slot: [MachineInstr(_SPILL, [], [register, slot])],
    reload=lambda register, slot: [MachineInstr(_RELOAD, [register], [slot])],
)


def pin_registers(function: MachineFunction, listing: Listing) -> None:
    """Division wants rax and rdx, and a shift wants cl: copies bring values to and from those registers.
    In LLVM: X86DAGToDAGISel::Select makes these copies in the DAG."""
    function.rewrite(_with_copies)
    listing.step(pin_registers)


def _with_copies(instruction: MachineInstr) -> list[MachineInstr]:
    desc, code = instruction.desc, [instruction]
    if not isinstance(desc, X86Desc):
        return code
    if desc.is_copy:
        return [instruction.derive(COPY, instruction.defs[:1], instruction.operands[0])]
    for index, register in desc.pinned_operands.items():
        code.insert(0, instruction.derive(COPY, [register], instruction.operands[index]))
        instruction.operands[index] = register
    if desc.pinned_result:
        code.append(instruction.derive(COPY, [instruction.defs.pop()], desc.pinned_result))
    return code


def allocate_registers(function: MachineFunction, listing: Listing) -> None:
    allocator.allocate_registers(function, listing, REGISTERS)


def build_frame(function: MachineFunction, listing: Listing) -> None:
    """A function that uses the stack gets a prologue that makes its frame, and an epilogue at each return.
    In LLVM: PrologEpilogInserter."""
    written: set[object] = set()
    operands: list[object] = []
    for instruction in function.instructions():
        written.update(unit for register in instruction.defs for unit in register.units)
        operands += [*instruction.operands, *instruction.desc.implicit_uses]
    saved = [register for register in map(physical, CALLEE_SAVED) if register.units[0] in written]
    slots = dict.fromkeys(operand for operand in operands if isinstance(operand, FrameObject))
    if not (saved or slots or STACK_POINTER in operands or INCOMING in operands):
        return
    pushed = 8 * len(saved)
    size = _lay_out(function, list(slots), pushed) - pushed
    prologue = [
        MachineInstr(_PUSH, [], [FRAME_POINTER]),
        MachineInstr(COPY, [FRAME_POINTER], [STACK_POINTER]),
        *(MachineInstr(_PUSH, [], [register]) for register in saved),
        *([MachineInstr(_GROW, [STACK_POINTER], [STACK_POINTER, size])] if size else []),
    ]
    unwind = MachineInstr(_SHRINK, [STACK_POINTER], [FRAME_POINTER, -pushed])
    epilogue = [unwind if pushed else MachineInstr(COPY, [STACK_POINTER], [FRAME_POINTER])]
    epilogue += [MachineInstr(_POP, [register], []) for register in (*reversed(saved), FRAME_POINTER)]

    def with_epilogue(instruction: MachineInstr) -> list[MachineInstr]:
        return [*map(replace, epilogue), instruction] if instruction.desc is RETURN.desc else [instruction]

    function.remove(_adjusts_by_nothing)
    function.rewrite(with_epilogue)
    function.blocks[0].instructions[:0] = prologue
    listing.step(build_frame)


def _lay_out(function: MachineFunction, slots: list[FrameObject], depth: int) -> int:
    """Put the slots below rbp. One that needs more alignment than rbp has gets room to be rounded up."""
    for slot in slots:
        slack = slot.align if slot.align > STACK_ALIGNMENT else 0
        depth = align_to(depth + slot.size + slack, min(slot.align, STACK_ALIGNMENT))
        slot.offset = -depth
    if depth > MAX_FRAME:
        raise Unsupported(f"a stack frame of more than 1 GiB, in @{function.name}")
    return align_to(depth, STACK_ALIGNMENT)


def _adjusts_by_nothing(instruction: MachineInstr) -> bool:
    return instruction.desc.name.startswith("ADJCALLSTACK") and instruction.operands[0] == 0
