"""Instructions that make addresses or touch memory."""

from collections.abc import Sequence
from itertools import cycle, islice

from dagkit.dag.builder import Builder
from dagkit.dag.details import MemOperand
from dagkit.dag.node import Value
from dagkit.dag.selection_dag import SelectionDAG
from dagkit.dag.types import ch, i32, integer, value_type, vector
from dagkit.dag.visitors.values import recut
from dagkit.errors import Unsupported
from dagkit.ir import values as ir
from dagkit.ir.addresses import offset_terms, space_of
from dagkit.ir.limits import MAX_INTEGER_BITS
from dagkit.ir.types import Type, VectorType

Access = tuple[int, MemOperand]  # an offset from a pointer, and how the memory there is touched


def visit_getelementptr(builder: Builder, gep: ir.Instruction) -> list[Value]:
    """An address is a pointer, plus each index times its stride.  In LLVM: visitGetElementPtr."""
    dag = builder.dag
    offset = 0  # the sum of the constant terms
    lanes = len(builder.types(gep.type))  # in a vector of addresses, a scalar operand serves every lane
    addresses = list(islice(cycle(builder.pieces(gep.operands[0])), lanes))
    for index, size in offset_terms(gep, builder.layout):
        if index is None:
            offset += size
        else:
            indices = cycle(builder.pieces(index))
            addresses = [_add_scaled(dag, address, at, size) for address, at in zip(addresses, indices)]
    return [dag.offset(address, offset) for address in addresses]


def _add_scaled(dag: SelectionDAG, address: Value, index: Value, stride: int) -> Value:
    """address + index * stride."""
    index = dag.resize(index, address.type, "sign_extend")
    if stride == 1:
        return address + index
    if stride.bit_count() == 1:
        return address + (index << (stride.bit_length() - 1))
    return address + index * stride


def visit_addrspacecast(builder: Builder, cast: ir.Instruction) -> list[Value]:
    """The node remembers both address spaces.  In LLVM: SelectionDAGBuilder::visitAddrSpaceCast."""
    source, destination = space_of(cast.operands[0]), space_of(cast)
    pointers = builder.pieces(cast.operands[0])
    return [builder.dag.address_space_cast(pointer, source, destination) for pointer in pointers]


def visit_load(builder: Builder, load: ir.Instruction) -> list[Value]:
    """A load comes after the last store, but is not ordered against other loads.  In LLVM: visitLoad."""
    pointer = load.operands[0]
    whole = _describe(builder, "load", pointer, load.align, load.is_volatile)
    values = _load_all(builder, builder.scalar(pointer), _accesses(builder, load.type, whole, load))
    if builder.layout.has_packed_lanes(load.type):
        return recut(builder.dag, values, builder.types(load.type))
    return [lane for value in values for lane in builder.dag.lanes(value)]


def visit_load_relative(builder: Builder, call: ir.Instruction) -> list[Value]:
    """A relative table holds 32-bit distances from itself to what it points at.
    In LLVM: PreISelIntrinsicLowering."""
    table, offset = map(builder.scalar, call.arguments)
    entry = _describe(builder, "load", call.operands[0], 4, False).part(i32, 0)
    (distance,) = _load_all(builder, _add_scaled(builder.dag, table, offset, 1), [(0, entry)])
    return [_add_scaled(builder.dag, table, distance, 1)]


def visit_store(builder: Builder, store: ir.Instruction) -> list[Value]:
    """A store comes after every earlier load and store.  In LLVM: SelectionDAGBuilder::visitStore."""
    value, pointer = store.operands
    whole = _describe(builder, "store", pointer, store.align, store.is_volatile)
    accesses = _accesses(builder, value.type, whole, store)
    types = [memory.type for _, memory in accesses]
    pieces = builder.pieces(value)
    if builder.layout.has_packed_lanes(value.type):
        pieces = recut(builder.dag, pieces, types)
    elif len(accesses) < len(pieces):  # one store takes the whole vector
        pieces = [builder.dag.node("build_vector", types[0], *pieces)]
    _store_all(builder, pointer, accesses, pieces)
    return []


def visit_memory_transfer(builder: Builder, call: ir.Instruction) -> list[Value]:
    """A short `memcpy` or `memmove` becomes loads, and then stores.  In LLVM: SelectionDAG::getMemmove."""
    destination = _describe_argument(builder, call, "store", 0)
    source = _describe_argument(builder, call, "load", 1)
    stores, loads = _chunks(builder, call, [destination, source])
    values = _load_all(builder, builder.scalar(call.operands[1]), loads)
    _store_all(builder, call.operands[0], stores, values)
    return []


def visit_memset(builder: Builder, call: ir.Instruction) -> list[Value]:
    """A short `memset` becomes stores of the byte, repeated.  In LLVM: getMemsetStores."""
    destination = _describe_argument(builder, call, "store", 0)
    byte = builder.scalar(call.operands[1])
    (stores,) = _chunks(builder, call, [destination])
    values = []
    for _, memory in stores:
        spread = memory.type.ones // 0xFF  # 0x0101...01
        values.append(builder.dag.resize(byte, memory.type, "zero_extend") * spread)
    _store_all(builder, call.operands[0], stores, values)
    return []


def visit_dynamic_alloca(builder: Builder, alloca: ir.Instruction) -> list[Value]:
    """An alloca without a fixed slot takes its bytes at run time.  In LLVM: visitAlloca."""
    dag, type = builder.dag, builder.types(alloca.type)[0]
    count = dag.resize(builder.scalar(alloca.operands[0]), type, "zero_extend")
    size = count * builder.layout.size(alloca.element_type)
    align = dag.constant(alloca.align, type)
    address, dag.root = dag.node("dynamic_stackalloc", (type, ch), builder.root(), size, align).node.results
    return [address]


def _describe(builder: Builder, action: str, pointer: ir.Value, align: int, volatile: bool) -> MemOperand:
    """How the memory at a pointer is touched. It has no real type yet: `part` gives each access its own."""
    space = space_of(pointer)
    invariant = action == "load" and not volatile and space in builder.dag.target.spaces.constant
    return MemOperand(action, ch, space, align, volatile, invariant, pointer=getattr(pointer, "name", ""))


def _accesses(builder: Builder, type: Type, whole: MemOperand, instruction: ir.Instruction) -> list[Access]:
    """One access for a vector that the target can touch whole, and otherwise one for each piece."""
    if builder.layout.has_packed_lanes(type):
        if not 0 < builder.layout.bits(type) <= MAX_INTEGER_BITS:
            feature = "lanes that share bytes, in memory, unless they are one vector of up to 64 bits"
            raise Unsupported(feature, instruction.position)
        return [(0, whole.part(integer(builder.layout.bits(type)), 0))]
    if isinstance(type, VectorType) and type.count > 1:
        memory = whole.part(vector(type.count, value_type(type.element, builder.layout)), 0)
        if builder.dag.target.allows_access(memory):
            return [(0, memory)]
    pieces = builder.layout.pieces(type)
    return [(offset, whole.part(value_type(scalar, builder.layout), offset)) for scalar, offset in pieces]


def _describe_argument(builder: Builder, call: ir.Instruction, action: str, index: int) -> MemOperand:
    """How a `memcpy`, `memmove` or `memset` touches the memory at one of its pointers."""
    volatile = builder.scalar(call.operands[3]).constant != 0
    return _describe(builder, action, call.operands[index], call.argument_alignment(index), volatile)


def _chunks(builder: Builder, call: ir.Instruction, sides: Sequence[MemOperand]) -> list[list[Access]]:
    """The accesses at each of a call's pointers: the widest integers that all of them allow."""
    length = call.operands[2]
    assert isinstance(length, ir.Constant)  # an IR pass has made a loop of every other call
    offset, chunks = 0, []
    while offset < length.bits:
        for type in map(integer, (64, 32, 16, 8)):
            allowed = all(builder.dag.target.allows_access(side.part(type, offset)) for side in sides)
            if allowed and offset + type.size <= length.bits:
                break
        chunks.append((offset, type))
        offset += type.size
    return [[(offset, side.part(type, offset)) for offset, type in chunks] for side in sides]


def _load_all(builder: Builder, address: Value, accesses: Sequence[Access]) -> list[Value]:
    dag = builder.dag
    values = []
    for offset, memory in accesses:
        if memory.volatile:
            before = builder.root()  # after the other loads too
        elif memory.invariant:
            before = dag.entry  # no store can change what it reads
        else:
            before = dag.root
        value, after = dag.load(memory.type, before, dag.offset(address, offset), memory)
        values.append(value)
        if memory.volatile:
            dag.root = after
        elif not memory.invariant:
            builder.pending_loads.append(after)
    return values


def _store_all(builder: Builder, pointer: ir.Value, accesses: list[Access], values: list[Value]) -> None:
    """The stores of one instruction are parallel, unless they are volatile."""
    dag, address = builder.dag, builder.scalar(pointer)
    before = builder.root()
    parallel = []
    for (offset, memory), value in zip(accesses, values):
        store = dag.store(before, value, dag.offset(address, offset), memory)
        if memory.volatile:
            before = store
        else:
            parallel.append(store)
    dag.root = dag.token_factor(parallel or [before])
