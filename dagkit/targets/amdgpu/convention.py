"""Where arguments and results are passed.  In LLVM: AMDGPUCallingConv.td.

A kernel reads its arguments from memory. A function or a shader gets them in v0 and up, or in scalar
registers if they are `inreg`; a function gets those beyond v30 on the stack.
"""

from collections.abc import Iterator
from typing import Literal

from dagkit.dag.builder import Builder
from dagkit.dag.convention import Convention, Location, extension_of, pack
from dagkit.dag.details import Symbol
from dagkit.dag.node import Value
from dagkit.dag.types import ValueType, ch, f32, i16, i32, i64, value_type, value_types, vector
from dagkit.errors import Error, Unsupported
from dagkit.ir.layout import DataLayout, align_to, common_alignment
from dagkit.ir.types import I16, VOID, Type, VectorType, members
from dagkit.ir.values import Argument, Function, Instruction
from dagkit.machine.ir import Register
from dagkit.targets.amdgpu import nodes
from dagkit.targets.amdgpu.annotate import KERNELS, divergent_values
from dagkit.targets.amdgpu.registers import SCALAR, SREG_64, VECTOR, physical

Kind = Literal["kernel", "shader", "function"]
SHADERS = tuple(f"amdgpu_{stage}" for stage in ("vs", "ps", "gs", "cs", "hs", "es", "ls"))
KERNARG_REGISTER = physical(4, SREG_64)
v2i16 = vector(2, i16)


def kind_of(function: Function) -> Kind:
    if function.convention not in (*KERNELS, *SHADERS, "", "fastcc", "coldcc"):
        raise Unsupported(f"the calling convention {function.convention} on amdgpu", function.position)
    if function.convention in KERNELS:
        return "kernel"
    return "shader" if function.convention in SHADERS else "function"


def kernarg_offset(triple: str) -> int:
    """Without a known driver, nine words that describe the grid come before a kernel's arguments.
    In LLVM: AMDGPUSubtarget::getExplicitKernelArgOffset."""
    return 0 if any(system in triple for system in ("amdhsa", "amdpal", "mesa3d")) else 36


def convention(function: Function, layout: DataLayout) -> Convention:
    kind = kind_of(function)
    if function.is_vararg:
        raise Unsupported("a variadic (varargs) function", function.position)
    if kind == "kernel" and function.return_type != VOID:
        raise Error("a kernel must return void", function.position)
    arguments = _kernel_arguments if kind == "kernel" else _arguments
    return Convention(tuple(arguments(function, layout)), tuple(_results(function, layout)))


def _kernel_arguments(function: Function, layout: DataLayout) -> Iterator[Location]:
    """They lie in memory like the fields of a struct."""
    index = end = 0
    for argument in function.arguments:
        if held := _held_place(argument, "byref", index, nodes.KERNEL_ARGUMENTS, end, layout):
            yield held
            index, end = index + 1, held.offset + held.byval
            continue
        if "byval" in argument.attributes:
            raise Unsupported("a byval argument of a kernel, which should be byref", argument.position)
        if layout.has_packed_lanes(argument.type):
            raise Unsupported("a kernel's argument whose lanes share bytes", argument.position)
        start = align_to(end, layout.alignment(argument.type))
        for scalar, offset in layout.pieces(argument.type):
            place = Location(range(index, index + 1), value_type(scalar, layout), area=nodes.KERNEL_ARGUMENTS)
            yield place._replace(offset=start + offset, align=common_alignment(16, start + offset))
            index += 1
        end = start + layout.size(argument.type)


def _held_place(
    argument: Argument, attribute: str, index: int, area: Symbol, end: int, layout: DataLayout
) -> Location | None:
    """The place of the bytes that a `byval` or `byref` pointer stands for, after `end` bytes of an area."""
    held = argument.attributes.get(attribute)
    if held is None:
        return None
    if getattr(argument.type, "space", None) != area.space:
        raise Unsupported(f"a {attribute} pointer outside address space {area.space}", argument.position)
    align = argument.attributes.get("align") or layout.alignment(held)
    place = Location(range(index, index + 1), value_type(argument.type, layout), area=area, align=align)
    return place._replace(offset=align_to(end, align), byval=max(layout.size(held), 1))


def _arguments(function: Function, layout: DataLayout) -> Iterator[Location]:
    is_shader, area = kind_of(function) == "shader", nodes.STACK_ARGUMENTS
    free = {"v": range(128 if is_shader else 31), "s": range(0 if is_shader else 16, 30)}
    index = end = 0
    for argument in function.arguments:
        if not is_shader and (held := _held_place(argument, "byval", index, area, end, layout)):
            yield held
            index, end = index + 1, align_to(held.offset + held.byval, 4)
            continue
        for type in _register_types(argument.type, layout):
            pieces = range(index, index + type.lanes)
            place = Location(pieces, type, extension=extension_of(argument.attributes))
            is_scalar, index = "inreg" in argument.attributes, index + type.lanes
            if register := _take(free, is_scalar, type):
                yield place._replace(register=register)
            elif is_shader or is_scalar or free["v"]:
                cause = "an argument that does not fit in the registers on amdgpu"
                raise Unsupported(cause, argument.position)
            else:
                yield place._replace(area=area, offset=end, align=4)
                end += type.size


def _results(function: Function, layout: DataLayout) -> Iterator[Location]:
    """A shader returns a float in a vector register, and anything else in scalar ones."""
    free = {"v": range(32), "s": range(30)}
    index = 0
    for type in _register_types(function.return_type, layout):
        register = _take(free, kind_of(function) == "shader" and type != f32, type)
        if register is None:
            raise Unsupported("a result that does not fit in 32 registers on amdgpu", function.position)
        extension = extension_of(function.return_attributes)
        yield Location(range(index, index + type.lanes), type, register, extension=extension)
        index += type.lanes


def _register_types(type: Type, layout: DataLayout) -> list[ValueType]:
    """Each scalar takes a register or a pair, but the lanes of a vector of i16 go two to a register.
    In LLVM: SITargetLowering::getRegisterTypeForCallingConv."""
    if isinstance(type, VectorType) and type.element == I16:
        return [v2i16] * (type.count // 2) + [i32] * (type.count % 2)
    if members(type):
        return [part for member in members(type) for part in _register_types(member, layout)]
    return [x if x.is_float else i32 if x.bits <= 32 else i64 for x in value_types(type, layout)]


def _take(free: dict[str, range], is_scalar: bool, type: ValueType) -> Register | None:
    """The next free register for a value, if there is one."""
    cls = (SCALAR if is_scalar else VECTOR)[8 * type.size]
    numbers = free[cls.bank]
    if len(numbers) < cls.width:
        return None
    free[cls.bank] = numbers[cls.width :]
    return physical(numbers[0], cls)


def lower_return(builder: Builder, chain: Value, pieces: list[Value]) -> Value:
    """The result is copied to its registers, which the return then reads.
    In LLVM: SITargetLowering::LowerReturn."""
    dag, function, ret = builder.dag, builder.function.source, builder.dag.block.terminator
    if kind_of(function) == "shader" and ret.operands:
        _check_scalar_results(function, ret, builder.layout)
    glue: list[Value] = []
    registers = []
    for place in builder.function.convention.results:
        assert place.register is not None
        if place.type == v2i16:
            low, high = (dag.resize(pieces[index], i32, "zero_extend") for index in place.pieces)
            value = low | high << 16
        else:
            value = pack(dag, place, pieces)
        chain, *glue = dag.copy_to_reg(chain, place.register, value, *glue)
        registers.append(dag.register(place.register, value.type))
    ending = nodes.RETURN_TO_EPILOG if registers else nodes.END_PROGRAM
    return dag.node(nodes.RETURN if kind_of(function) == "function" else ending, ch, chain, *registers, *glue)


def _check_scalar_results(function: Function, ret: Instruction, layout: DataLayout) -> None:
    """A scalar register takes the first lane's value, so every lane must hold the same."""
    divergent, parts = divergent_values(function, undef_differs=True), ret.operands[:]
    while parts:
        part = parts.pop()
        if isinstance(part, Instruction) and part.opcode == "insertvalue":
            parts += part.operands
        elif part in divergent and any(type != f32 for type in value_types(part.type, layout)):
            cause = "a shader's scalar result that may differ between lanes; return it as floats"
            raise Unsupported(cause, ret.position)
