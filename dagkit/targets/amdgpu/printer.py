"""GCN assembly text: functions, variables and what describes a kernel.  In LLVM: AMDGPUAsmPrinter."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from dagkit.dag.details import Symbol
from dagkit.dag.function import FunctionLowering
from dagkit.errors import Unsupported
from dagkit.ir.layout import align_to
from dagkit.ir.values import GlobalValue, GlobalVariable, Undef
from dagkit.machine.assembly import Line, elf_heading, elf_variable, initial_bytes, safe_name
from dagkit.machine.ir import FrameObject, MachineBlock, MachineInstr, Register
from dagkit.ops import signed
from dagkit.targets.amdgpu.banks import constant_words
from dagkit.targets.amdgpu.control_flow import RETURN, RETURN_TO_EPILOG
from dagkit.targets.amdgpu.frame import FrameLayout, slot_address
from dagkit.targets.amdgpu.instructions import INLINE_FLOATS
from dagkit.targets.amdgpu.registers import LOCAL, words
from dagkit.targets.base import Target
from dagkit.targets.printer import Printer

MAX_BRANCH = 16_000  # in instructions of up to two words: a branch counts words, in 16 signed bits
# Features that only offer more instructions, or that say what the code assumes anyway.
_HARMLESS_FEATURES = (
    r"\+([-\w]+-insts?|dpp|s-memrealtime|gws|flat-address-space|fp(32|64|64-fp16)-denormals|wavefrontsize64)"
    r"|-(wavefrontsize32|xnack|sramecc)"
)


class GcnPrinter(Printer):
    def __init__(self, function: FunctionLowering, number: int) -> None:
        super().__init__(function, number)
        self.frame, self.end = FrameLayout(function), f".Lfunc_end{number}"

    def print(self) -> list[Line]:
        function, name = self.function, symbol_name(self.function.name)
        self.check_subtarget()
        head = [
            "",
            "\t.text",
            *elf_heading(function.source, name, "function", max(function.source.align, 256)),
        ]
        tail = [f"{self.end}:", f"\t.size {name}, {self.end}-{name}"]
        if self.frame.has_descriptor:
            tail += kernel_descriptor(function, self.frame.size)
        body = list(self.body())
        self.check_branches(body)
        return [*map(Line, head), *body, *map(Line, tail)]

    def block_start(self, block: MachineBlock, name: str) -> list[str]:
        if block is self.machine.blocks[0]:
            return [f"; %bb.0:  ; %{name}", *(f"\t{text}" for text in self.frame.prologue())]
        return [f"{self.operand([block])}:  ; %{name}"]

    def instruction(self, instruction: MachineInstr) -> str:
        if instruction.desc is RETURN_TO_EPILOG and instruction in self.machine.blocks[-1].instructions:
            return "s_nop 0  ; return to shader part epilog"
        text = super().instruction(instruction)
        text = re.sub(r"offset:(\d+)\+(\d+)", lambda sum: f"offset:{int(sum[1]) + int(sum[2])}", text)
        code = [*(self.frame.epilogue() if instruction.desc is RETURN else ()), text]
        return re.sub(r" offset:0\b", "", "\n".join(code))

    def field(self, instruction: MachineInstr, name: str, form: str) -> str:
        if name in ("scratch", "end"):
            return self.frame.scratch if name == "scratch" else self.end
        if form == "address":
            return self.address(instruction.operands[0], instruction.defs[0])
        is_float = re.search("_F(32|64)|CNDMASK", instruction.desc.name)
        return super().field(instruction, name, "float" if is_float else form)

    def operand(self, operands: Sequence[Any], form: str = "") -> str:
        first = operands[0]
        if form in ("lo", "hi"):
            first = (constant_words(first) if isinstance(first, int) else words(first))[form == "hi"]
        return _constant(first, form == "float") if isinstance(first, int) else super().operand([first])

    def address(self, place: FrameObject | Symbol, to: Register) -> str:
        if isinstance(place, FrameObject):
            return slot_address(to.name, place.offset, place.align)
        if not place.is_global:
            return slot_address(to.name, 0, 1)  # the arguments on the stack
        return global_address(self.function.module.variables[place.name], to)

    def check_subtarget(self) -> None:
        """A function may name its own processor and features. Those of another architecture mean nothing."""
        source, triple = self.function.source, self.function.module.triple
        if triple and not triple.startswith("amdgcn"):
            return
        if source.cpu not in ("", "generic", "gfx900"):
            raise Unsupported(f"the processor '{source.cpu}'; amdgpu code is for gfx900", source.position)
        for feature in filter(None, source.features.split(",")):
            if not re.fullmatch(_HARMLESS_FEATURES, feature):
                cause = f"the feature '{feature}'; amdgpu code is for a gfx900 with 64 lanes"
                raise Unsupported(cause, source.position)

    def check_branches(self, body: list[Line]) -> None:
        labels = {line.text.partition(":")[0]: at for at, line in enumerate(body)} | {self.end: len(body)}
        for at, line in enumerate(body):
            if re.match(r"\ts_c?branch", line.text) and abs(labels[line.text.split()[-1]] - at) > MAX_BRANCH:
                cause = f"a branch over more than {MAX_BRANCH:,} instructions on amdgpu"
                raise Unsupported(cause, self.function.source.position)


def _constant(bits: int, is_float: bool) -> str:
    """An integer arrives signed, and a float as its unsigned bits. Only a 32-bit operand can be large."""
    floats = INLINE_FLOATS[32] | INLINE_FLOATS[64]
    if is_float and bits in floats:
        return str(floats[bits])
    number = signed(bits % 2**64, 64)
    assert abs(number) < 2**32
    return str(number) if abs(number) < 2**16 else hex(number % 2**32)


# Names that the assembler would take for a register or a modifier.
_RESERVED = (
    r"(?:[sva]|acc|ttmp)\d*|(?:exec|vcc|tba|tma|flat_scratch|xnack_mask)(?:_lo|_hi|z)?|m0|scc|pc|null|off"
    r"|src_\w+|(?:shared|private)_(?:base|limit)\w*|lds_direct|pops_exiting_wave_id|abs|neg|sext|lit|lit64"
)


def symbol_name(name: str) -> str:
    """A name that C could have written stays as it is, so that it links."""
    is_plain = re.fullmatch(rf"(?!(?:{_RESERVED})\Z|SCRATCH_RSRC)[A-Za-z_][A-Za-z0-9_.]*(?<!\.kd)", name)
    return name if is_plain else safe_name(name, reserved=rf"{_RESERVED}|SCRATCH_RSRC.*")


def global_address(value: GlobalValue, to: Register) -> str:
    """Code that finds a global from the program counter. One that may be far away has an entry in a table."""
    is_bound_here = not {"hidden", "protected", "dso_local"}.isdisjoint(value.keywords)
    is_near = value.is_local or (is_bound_here and "extern_weak" not in value.keywords)
    reference = f"{symbol_name(value.name)}@{'rel32' if is_near else 'gotpcrel32'}"
    low, high = (word.name for word in words(to))
    code = [
        f"s_getpc_b64 {to.name}",
        f"s_add_u32 {low}, {low}, {reference}@lo+4",
        f"s_addc_u32 {high}, {high}, {reference}@hi+12",
    ]
    through_table = [f"s_load_dwordx2 {to.name}, {to.name}, 0", "s_waitcnt lgkmcnt(0)"]
    return "\n".join(code if is_near else code + through_table)


def print_variable(variable: GlobalVariable, target: Target) -> Iterator[str]:
    layout = target.layout
    if target.home_space(variable) != LOCAL:
        for relocation in initial_bytes(variable, layout)[1].values():
            if relocation.size != 8 or target.home_space(relocation.target) == LOCAL:
                raise Unsupported("a local or 32-bit address in a global's initial value", variable.position)
        yield from elf_variable(variable, layout, symbol_name)
        if "extern_weak" in variable.keywords:
            yield f"\t.weak {symbol_name(variable.name)}"
    elif variable.initializer and not isinstance(variable.initializer, Undef):
        raise Unsupported("an initial value in local memory on amdgpu", variable.position)
    elif (size := layout.size(variable.value_type)) > 1 << 16:
        raise Unsupported("more than 64 KiB of local memory on amdgpu", variable.position)
    else:
        yield f"\t.amdgpu_lds {symbol_name(variable.name)}, {size}, {variable.align}"


def kernel_descriptor(function: FunctionLowering, stack_size: int) -> list[str]:
    """What the hardware must set up for a kernel. Every kernel asks for the same inputs.
    In LLVM: AMDGPUTargetAsmStreamer::EmitAmdhsaKernelDescriptor."""
    operands: list[Any] = []
    for instruction in function.machine.instructions():
        operands += [*instruction.defs, *instruction.operands]
    units = [unit for operand in operands if isinstance(operand, Register) for unit in operand.units]
    local_size = 0
    for symbol in dict.fromkeys(x for x in operands if isinstance(x, Symbol) and x.space == LOCAL):
        variable = function.module.variables[symbol.name]
        local_size = align_to(local_size, variable.align) + function.layout.size(variable.value_type)
    if local_size > 1 << 16:
        raise Unsupported("more than 64 KiB of local memory on amdgpu", function.source.position)
    settings = {
        "group_segment_fixed_size": local_size,
        "private_segment_fixed_size": stack_size,
        "kernarg_size": align_to(function.convention.stack_bytes, 4),
        "user_sgpr_private_segment_buffer": 1,  # s[0:3]
        "user_sgpr_kernarg_segment_ptr": 1,  # s[4:5]
        "user_sgpr_flat_scratch_init": 1,  # s[6:7]
        **{f"system_sgpr_workgroup_id_{axis}": 1 for axis in "xyz"},  # s8, s9 and s10
        "system_sgpr_private_segment_wavefront_offset": int(stack_size > 0),  # s11
        "system_vgpr_workitem_id": 2,  # v0, v1 and v2
        "next_free_vgpr": 1 + max([2, *(number for bank, number in units if bank == "v")]),
        "next_free_sgpr": 1 + max([32, *(number for bank, number in units if bank == "s" and number < 102)]),
        "float_denorm_mode_32": 3,
    }
    head = ["\t.section .rodata", "\t.p2align 6", f"\t.amdhsa_kernel {symbol_name(function.name)}"]
    body = [f"\t\t.amdhsa_{name} {value}" for name, value in settings.items()]
    return [*head, *body, "\t.end_amdhsa_kernel"]
