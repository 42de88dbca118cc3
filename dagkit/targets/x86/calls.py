"""Calls and returns. Glue keeps each copy to or from a physical register next to its call or return."""

from collections.abc import Sequence

from dagkit.dag.builder import Builder
from dagkit.dag.convention import Convention, Place, address_of, pack, unpack
from dagkit.dag.node import MemOperand, Value
from dagkit.dag.patterns import folded
from dagkit.dag.selection_dag import SelectionDAG
from dagkit.dag.types import ch, glue, i32, i64
from dagkit.errors import Position, Unsupported
from dagkit.ir import values as ir
from dagkit.machine.ir import Register
from dagkit.targets.x86.convention import OUTGOING, stack_bytes, system_v
from dagkit.targets.x86.registers import RAX, physical

# These pass values just as C does. The GPUs' conventions mean nothing here, so they count as C too.
_LIKE_C = ("fastcc", "coldcc", "x86_64_sysvcc", "ptx_", "amdgpu_", "spir_")


def check_convention(function: ir.Function, position: Position | None) -> None:
    if function.convention and not function.convention.startswith(_LIKE_C):
        raise Unsupported(f"the calling convention {function.convention} on x86", position)


def lower_call(builder: Builder, call: ir.Instruction) -> list[Value]:
    """callseq_start, the arguments, the call, callseq_end and the results, all on one chain.
    In LLVM: X86TargetLowering::LowerCall."""
    dag, convention = builder.dag, _convention_at(builder, call)
    pieces = [piece for argument in call.arguments for piece in builder.pieces(argument)]
    callee = builder.scalar(call.operands[-1])
    size = folded(dag.constant(stack_bytes(convention), i64))

    chain = dag.node("callseq_start", ch, builder.root(), size)
    stores = [_put_on_stack(dag, chain, place, pieces) for place in convention.arguments if place.area]
    chain, *held = _put_in_registers(
        dag, dag.token_factor(stores or [chain]), _fill(dag, convention.arguments, pieces)
    )
    callee = folded(callee) if callee.opcode == "GlobalAddress" else callee
    chain, glued = dag.node("X86ISD::CALL", (ch, glue), chain, callee, *held, detail=convention).node.results
    chain, glued = dag.node("callseq_end", (ch, glue), chain, size, glued).node.results

    results, types = [], builder.types(call.type)
    for place in convention.results:
        assert place.register is not None
        value, chain, glued = dag.copy_from_reg(chain, place.register, place.type, glued)
        results += unpack(dag, place, value, types)
    dag.root = chain
    return results


def lower_return(builder: Builder, chain: Value, pieces: list[Value]) -> Value:
    """The result goes to its registers. A function with an `sret` pointer hands that back in rax.
    In LLVM: X86TargetLowering::LowerReturn."""
    dag, function = builder.dag, builder.function
    values = _fill(dag, function.convention.results, pieces)
    for argument, place in zip(function.source.arguments, function.convention.arguments):
        if "sret" in argument.attributes and place.register and not pieces:
            values[physical(RAX)], _ = dag.copy_from_reg(dag.entry, function.live_in(place.register), i64)
    chain, *held = _put_in_registers(dag, chain, values)
    return dag.node("X86ISD::RET_GLUE", ch, chain, folded(dag.constant(0, i32)), *held)


def _convention_at(builder: Builder, call: ir.Instruction) -> Convention:
    """An attribute counts whether it is written at the call or on the callee."""
    callee, attributes = call.operands[-1], [dict(each) for each in call.argument_attributes]
    attributes = attributes or [{} for _ in call.arguments]
    if isinstance(callee, ir.Function):
        check_convention(callee, call.position)
        for here, parameter in zip(attributes, callee.arguments):
            here.update(parameter.attributes | here)
    arguments = [(argument.type, each) for argument, each in zip(call.arguments, attributes)]
    return system_v(builder.layout, arguments, (call.type, {}), OUTGOING, call.position)


def _put_on_stack(dag: SelectionDAG, chain: Value, place: Place, pieces: Sequence[Value]) -> Value:
    address = address_of(dag, place)
    if place.byval:
        source, count = pieces[place.pieces[0]], dag.constant(place.byval, i64)
        return dag.node("X86ISD::REP_MOVS", ch, chain, source, count, address)
    return dag.store(
        chain, pack(dag, place, pieces), address, MemOperand("store", place.type, align=place.align)
    )


def _fill(dag: SelectionDAG, places: Sequence[Place], pieces: Sequence[Value]) -> dict[Register, Value]:
    return {place.register: pack(dag, place, pieces) for place in places if place.register}


def _put_in_registers(dag: SelectionDAG, chain: Value, values: dict[Register, Value]) -> list[Value]:
    """Gives what the reader of these registers takes as operands: the chain, their names, and the glue."""
    glued: list[Value] = []
    for register, value in values.items():
        chain, *glued = dag.copy_to_reg(chain, register, value, *glued)
    return [chain, *(dag.register(register, value.type) for register, value in values.items()), *glued]
