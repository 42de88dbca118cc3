"""Instructions that make addresses or touch memory."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from dagkit.dag.node import MemOperand, Value
from dagkit.dag.types import ValueType, ch, integer, value_type, vector
from dagkit.errors import Unsupported
from dagkit.ir import values as ir
from dagkit.ir.semantics import signed
from dagkit.ir.types import PointerType, StructType, Type, VectorType, members, scalar_of

if TYPE_CHECKING:
    from dagkit.dag.builder import Builder

Access = tuple[int, MemOperand]  # an offset from a pointer, and how the memory there is touched


def visit_getelementptr(builder: Builder, gep: ir.Instruction) -> list[Value]:
    """An address is a pointer, plus each index times its stride.  In LLVM: visitGetElementPtr."""
    if isinstance(gep.type, VectorType):
        raise Unsupported("getelementptr on a vector of pointers", gep.position)
    address, offset, type = builder.scalar(gep.operands[0]), 0, gep.element_type
    for depth, index in enumerate(gep.operands[1:]):
        fixed = (
            signed(index.bits, builder.layout.bits(index.type)) if isinstance(index, ir.Constant) else None
        )
        if depth and isinstance(type, StructType):
            type, start = builder.layout.member(type, fixed or 0)
            offset += start
            continue
        type = builder.layout.member(type, 0).type if depth else type
        stride = builder.layout.size(type)
        if fixed is not None:
            offset += fixed * stride
        else:
            address += _scaled(builder.dag.resize(builder.scalar(index), address.type, "sign_extend"), stride)
    return [builder.dag.offset(address, offset)]


def _scaled(index: Value, stride: int) -> Value:
    return (
        index
        if stride == 1
        else index << stride.bit_length() - 1
        if stride.bit_count() == 1
        else index * stride
    )


def visit_addrspacecast(builder: Builder, cast: ir.Instruction) -> list[Value]:
    """The node remembers both address spaces.  In LLVM: SelectionDAGBuilder::visitAddrSpaceCast."""
    source, destination = scalar_of(cast.operands[0].type), scalar_of(cast.type)
    assert isinstance(source, PointerType) and isinstance(destination, PointerType)
    pointers = builder.pieces(cast.operands[0])
    return [builder.dag.address_space_cast(each, source.space, destination.space) for each in pointers]


def visit_load(builder: Builder, load: ir.Instruction) -> list[Value]:
    """A load comes after the last store, but is not ordered against other loads.  In LLVM: visitLoad."""
    whole = _describe(builder, "load", load.operands[0], load.align, load.is_volatile)
    values = _load_all(builder, load.operands[0], _accesses(builder, load.type, whole, load))
    return [lane for value in values for lane in builder.dag.lanes(value)]


def visit_store(builder: Builder, store: ir.Instruction) -> list[Value]:
    """A store comes after every earlier load and store.  In LLVM: SelectionDAGBuilder::visitStore."""
    value, pointer = store.operands
    whole = _describe(builder, "store", pointer, store.align, store.is_volatile)
    accesses, pieces = _accesses(builder, value.type, whole, store), builder.pieces(value)
    if len(accesses) < len(pieces):
        pieces = [builder.dag.node("build_vector", accesses[0][1].type, *pieces)]
    _store_all(builder, pointer, accesses, pieces)
    return []


def visit_memory_transfer(builder: Builder, call: ir.Instruction) -> list[Value]:
    """A short `memcpy` or `memmove` becomes loads, and then stores.  In LLVM: getMemmoveLoadsAndStores."""
    sides = [_intrinsic_side(builder, call, "store", 0), _intrinsic_side(builder, call, "load", 1)]
    chunks = _chunks(builder, call, sides)
    stores, loads = ([(offset, side.part(type, offset)) for offset, type in chunks] for side in sides)
    _store_all(builder, call.operands[0], stores, _load_all(builder, call.operands[1], loads))
    return []


def visit_memset(builder: Builder, call: ir.Instruction) -> list[Value]:
    """A short `memset` becomes stores of the byte, repeated.  In LLVM: getMemsetStores."""
    side, byte = _intrinsic_side(builder, call, "store", 0), builder.scalar(call.operands[1])
    chunks = _chunks(builder, call, [side])
    values = [builder.dag.resize(byte, type, "zero_extend") * (type.ones // 0xFF) for _, type in chunks]
    _store_all(
        builder, call.operands[0], [(offset, side.part(type, offset)) for offset, type in chunks], values
    )
    return []


def visit_dynamic_alloca(builder: Builder, alloca: ir.Instruction) -> list[Value]:
    """An alloca without a fixed slot takes its bytes at run time.  In LLVM: visitAlloca."""
    dag, type = builder.dag, builder.types(alloca.type)[0]
    size = dag.resize(builder.scalar(alloca.operands[0]), type, "zero_extend")
    size, align = size * builder.layout.size(alloca.element_type), dag.constant(alloca.align, type)
    address, dag.root = dag.node("dynamic_stackalloc", (type, ch), builder.root(), size, align).node.results
    return [address]


def visit_stacksave(builder: Builder, call: ir.Instruction) -> list[Value]:
    """Reading the stack pointer joins the chain.  In LLVM: visitIntrinsicCall."""
    dag, type = builder.dag, builder.types(call.type)[0]
    pointer, dag.root = dag.node("stacksave", (type, ch), builder.root()).node.results
    return [pointer]


def visit_stackrestore(builder: Builder, call: ir.Instruction) -> list[Value]:
    """Setting the stack pointer joins the chain.  In LLVM: visitIntrinsicCall."""
    builder.dag.root = builder.dag.node("stackrestore", ch, builder.root(), builder.scalar(call.operands[0]))
    return []


def _describe(builder: Builder, action: str, pointer: ir.Value, align: int, volatile: bool) -> MemOperand:
    space = builder.space(pointer)
    invariant = action == "load" and not volatile and space in builder.dag.target.spaces.constant
    return MemOperand(action, ch, space, align, volatile, invariant, pointer=getattr(pointer, "name", ""))


def _accesses(builder: Builder, type: Type, whole: MemOperand, instruction: ir.Instruction) -> list[Access]:
    """One access for a vector that the target can touch whole, and otherwise one for each piece."""
    if _has_packed_lanes(builder, type):
        raise Unsupported("a vector in memory whose lanes are not whole bytes", instruction.position)
    if isinstance(type, VectorType) and type.count > 1:
        memory = whole.part(vector(type.count, value_type(type.element, builder.layout)), 0)
        if builder.dag.target.allows_access(memory):
            return [(0, memory)]
    pieces = builder.layout.pieces(type)
    return [(offset, whole.part(value_type(scalar, builder.layout), offset)) for scalar, offset in pieces]


def _has_packed_lanes(builder: Builder, type: Type) -> bool:
    if isinstance(type, VectorType):
        return builder.layout.bits(type.element) % 8 != 0
    return any(_has_packed_lanes(builder, member) for member in set(members(type)))


def _intrinsic_side(builder: Builder, call: ir.Instruction, action: str, index: int) -> MemOperand:
    align = call.argument_attributes[index].get("align", 1) if call.argument_attributes else 1
    assert isinstance(align, int)
    return _describe(
        builder, action, call.operands[index], align, builder.scalar(call.operands[3]).constant != 0
    )


def _chunks(
    builder: Builder, call: ir.Instruction, sides: Sequence[MemOperand]
) -> list[tuple[int, ValueType]]:
    """Cover the length with the widest integers that every side allows. An IR pass took the long ones."""
    length, offset, chunks = call.operands[2], 0, []
    assert isinstance(length, ir.Constant)
    while offset < length.bits:
        for type in map(integer, (64, 32, 16, 8)):
            allowed = all(builder.dag.target.allows_access(side.part(type, offset)) for side in sides)
            if allowed and offset + type.size <= length.bits:
                break
        chunks.append((offset, type))
        offset += type.size
    return chunks


def _load_all(builder: Builder, pointer: ir.Value, accesses: Sequence[Access]) -> list[Value]:
    dag, address, values = builder.dag, builder.scalar(pointer), []
    for offset, memory in accesses:
        before = builder.root() if memory.volatile else dag.entry if memory.invariant else dag.root
        value, after = dag.load(memory.type, before, dag.offset(address, offset), memory)
        values.append(value)
        if memory.volatile:
            dag.root = after
        elif not memory.invariant:
            builder.pending_loads.append(after)
    return values


def _store_all(
    builder: Builder, pointer: ir.Value, accesses: Sequence[Access], values: Sequence[Value]
) -> None:
    dag, address, before, stores = builder.dag, builder.scalar(pointer), builder.root(), []
    for (offset, memory), value in zip(accesses, values):
        stores.append(dag.store(before, value, dag.offset(address, offset), memory))
        if memory.volatile:
            before = stores.pop()
    dag.root = dag.token_factor(stores or [before])
