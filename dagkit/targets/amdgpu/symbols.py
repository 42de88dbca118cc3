"""Globals in the assembly: their names, their addresses, variables, and what describes a kernel."""

import re
from collections.abc import Iterator

from dagkit.dag.function import FunctionLowering
from dagkit.dag.node import Symbol
from dagkit.errors import Unsupported
from dagkit.ir.layout import DataLayout, align_to
from dagkit.ir.values import Function, GlobalValue, GlobalVariable, Undef
from dagkit.machine import elf
from dagkit.machine.assembly import initial_bytes, safe_name
from dagkit.machine.ir import Register
from dagkit.targets.amdgpu.frame import area_size
from dagkit.targets.amdgpu.registers import CONSTANT, FLAT, GLOBAL, LOCAL, words

# Names that the assembler would take for a register or a modifier.
_RESERVED = (
    r"(?:[sva]|acc|ttmp)\d*|(?:exec|vcc|tba|tma|flat_scratch|xnack_mask)(?:_lo|_hi|z)?|m0|scc|pc|null|off"
    r"|src_\w+|(?:shared|private)_(?:base|limit)\w*|lds_direct|pops_exiting_wave_id|abs|neg|sext|lit|lit64"
)


def symbol_name(name: str) -> str:
    """A name that C could have written stays as it is, so that it links."""
    is_plain = re.fullmatch(rf"(?!(?:{_RESERVED})\Z|SCRATCH_RSRC)[A-Za-z_][A-Za-z0-9_.]*(?<!\.kd)", name)
    return name if is_plain else safe_name(name, reserved=rf"{_RESERVED}|SCRATCH_RSRC.*")


def home_space(value: GlobalValue) -> int:
    if isinstance(value, Function):
        raise Unsupported(f"the address of the function {value} on amdgpu", value.position)
    if value.type.space not in (FLAT, GLOBAL, LOCAL, CONSTANT):
        raise Unsupported(f"a global variable in address space {value.type.space} on amdgpu", value.position)
    return value.type.space


def global_address(value: GlobalValue, to: Register) -> str:
    """Code that finds a global from the program counter. One that may be far away has an entry in a table."""
    is_near = value.is_local or not {"hidden", "protected", "dso_local"}.isdisjoint(value.keywords)
    reference = f"{symbol_name(value.name)}@{'rel32' if is_near else 'gotpcrel32'}"
    low, high = (each.name for each in words(to))
    code = [
        f"s_getpc_b64 {to.name}",
        f"s_add_u32 {low}, {low}, {reference}@lo+4",
        f"s_addc_u32 {high}, {high}, {reference}@hi+12",
    ]
    return "\n".join(
        code if is_near else [*code, f"s_load_dwordx2 {to.name}, {to.name}, 0", "s_waitcnt lgkmcnt(0)"]
    )


def print_variable(variable: GlobalVariable, layout: DataLayout) -> Iterator[str]:
    if home_space(variable) != LOCAL:
        for each in initial_bytes(variable, layout)[1].values():
            if each.size != 8 or home_space(each.target) == LOCAL:
                raise Unsupported("a local or 32-bit address in a global's initial value", variable.position)
        yield from elf.print_variable(variable, layout, symbol_name)
    elif variable.initializer and not isinstance(variable.initializer, Undef):
        raise Unsupported("an initial value in local memory on amdgpu", variable.position)
    elif (size := layout.size(variable.value_type)) > 1 << 16:
        raise Unsupported("more than 64 KiB of local memory on amdgpu", variable.position)
    else:
        yield f"\t.amdgpu_lds {symbol_name(variable.name)}, {size}, {variable.align}"


def kernel_descriptor(function: FunctionLowering, stack_size: int) -> list[str]:
    """What the hardware must set up for a kernel. Every kernel asks for the same inputs.
    In LLVM: AMDGPUTargetAsmStreamer::EmitAmdhsaKernelDescriptor."""
    operands = [x for each in function.machine.instructions() for x in (*each.defs, *each.operands)]
    units = [unit for each in operands if isinstance(each, Register) for unit in each.units]
    local_size = 0
    for symbol in dict.fromkeys(
        each for each in operands if isinstance(each, Symbol) and each.space == LOCAL
    ):
        variable = function.module.variables[symbol.name]
        local_size = align_to(local_size, variable.align) + function.layout.size(variable.value_type)
    if local_size > 1 << 16:
        raise Unsupported("more than 64 KiB of local memory on amdgpu", function.source.position)
    settings = {
        "group_segment_fixed_size": local_size,
        "private_segment_fixed_size": stack_size,
        "kernarg_size": area_size(function.convention.arguments, CONSTANT),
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
    return [
        *head,
        *(f"\t\t.amdhsa_{name} {value}" for name, value in settings.items()),
        "\t.end_amdhsa_kernel",
    ]
