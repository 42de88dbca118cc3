"""What each instruction and intrinsic does: a function from its operands' pieces to its result's."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce
from itertools import cycle
from typing import TYPE_CHECKING

from dagkit.errors import Unsupported
from dagkit.ir.addresses import offset_terms, space_of
from dagkit.ir.types import I1, FloatType, IntType, PointerType, Type, VectorType, scalar_of
from dagkit.ir.values import Constant, Function, GlobalVariable, Instruction, Value
from dagkit.ops import ASKED, INSTRUCTIONS, OPCODES, Op, condition_code, mask, signed
from dagkit.ops.meaning import FAST_MATH_FLAGS, INEXACT_FLAGS, spelled_out
from dagkit.run import operations
from dagkit.run.calls import LIBRARY, Pieces, piece_bits
from dagkit.run.executor import Fault
from dagkit.run.nondet import CHOSEN, POISON, UNDEF, free_bits, kind_of, nondet
from dagkit.run.operations import Action, depending_on, lanewise, operation, poison, repack
from dagkit.run.sequential import ACCESS_COST

if TYPE_CHECKING:
    from dagkit.run.interpreter import Interpreter


def action_for(machine: Interpreter, instruction: Instruction) -> Action | None:
    """None for a call of an ordinary function, which needs the call stack."""
    action = _exact_action(machine, instruction)
    flags = set(spelled_out(instruction.flags)).intersection(FAST_MATH_FLAGS)
    if not machine.allows_inexact:
        flags -= INEXACT_FLAGS
    return _with_fast_math(action, instruction, flags) if action and flags else action


def _with_fast_math(action: Action, instruction: Instruction, flags: set[str]) -> Action:
    result_type = scalar_of(instruction.type)
    if not isinstance(result_type, FloatType | IntType):
        return action
    types = [scalar_of(operand.type) for operand in instruction.operands]
    widths = {index: type.bits for index, type in enumerate(types) if isinstance(type, FloatType)}
    if instruction.opcode == "select":  # the arm that is not taken promises nothing
        widths = {}
    is_float = isinstance(result_type, FloatType)

    def act(*operands: Pieces) -> Pieces:
        results = []
        for lane, result in enumerate(action(*operands)):
            floats = [(operands[index][lane], bits) for index, bits in widths.items()]
            results.append(operations.with_fast_math(flags, floats, result, result_type.bits, is_float))
        return results

    return act


def _exact_action(machine: Interpreter, instruction: Instruction) -> Action | None:
    opcode, operands = instruction.opcode, instruction.operands
    if opcode == "call":
        callee, name = operands[-1], instruction.intrinsic
        if isinstance(callee, Function) and callee.name in LIBRARY and not callee.blocks:
            name = callee.name
        return _intrinsic(machine, instruction, name) if name else None
    if opcode in _MAKERS:
        return _MAKERS[opcode](machine, instruction)
    bits, result_bits = _lane_bits(machine, operands[0]), _lane_bits(machine, instruction)
    if opcode in ("icmp", "fcmp"):
        code = condition_code(instruction.predicate)
        return lanewise(partial(operations.compare, code, bits, opcode == "fcmp", instruction.flags))
    if opcode == "bitcast":
        return lambda value: repack(value, bits, result_bits)
    if opcode == "freeze":
        return lanewise(operations.freeze)
    op = INSTRUCTIONS["zext" if opcode in ("ptrtoint", "ptrtoaddr", "inttoptr") else opcode]
    if not op.compute:
        raise Unsupported(f"running `{opcode}`", instruction.position)
    return lanewise(operation(op, instruction.flags, bits, result_bits))


def _lane_bits(machine: Interpreter, value: Value) -> int:
    return machine.layout.bits(scalar_of(value.type))


def _packed_bits(machine: Interpreter, type: Type) -> int:
    """The width of the elements of a vector such as <8 x i1>, which share bytes. Otherwise 0."""
    bits = machine.layout.bits(scalar_of(type))
    return bits if isinstance(type, VectorType) and bits % 8 else 0


def _fields(machine: Interpreter, type: Type) -> list[tuple[int, int]]:
    """The offset and width of each separately stored part of a value."""
    if _packed_bits(machine, type):
        return [(0, machine.layout.bits(type))]
    return [(offset, machine.layout.bits(piece)) for piece, offset in machine.layout.pieces(type)]


def read(machine: Interpreter, type: Type, address: int) -> Pieces:
    region = machine.memory.find(address, machine.layout.store_size(type))
    pieces = []
    for offset, bits in _fields(machine, type):
        value = region.get(address - region.start + offset, (bits + 7) // 8)
        if bits % 8:  # bytes that no store of this type could have left are undef
            if value >> bits:
                value = nondet(value & mask(bits), mask(bits), max(UNDEF, kind_of(value)))
            value = nondet(value, free_bits(value) & mask(bits), kind_of(value))
        pieces.append(value)
    packed = _packed_bits(machine, type)
    return repack(pieces, machine.layout.bits(type), packed) if packed else pieces


def write(machine: Interpreter, type: Type, address: int, pieces: Pieces) -> None:
    region = machine.memory.find(address, machine.layout.store_size(type), writing=True)
    if packed := _packed_bits(machine, type):
        pieces = [operations.freeze(piece) for piece in repack(pieces, packed, machine.layout.bits(type))]
    for (offset, bits), value in zip(_fields(machine, type), pieces):
        size = (bits + 7) // 8
        if bits % 8:
            padding = mask(8 * size) & ~mask(bits)
            value = nondet(value, free_bits(value) | padding, kind_of(value) or CHOSEN)
        region.put(address - region.start + offset, size, value)


def _access(machine: Interpreter, instruction: Instruction) -> Action:
    kind, space = instruction.opcode, space_of(instruction.operands[-1])
    type = instruction.type if kind == "load" else instruction.operands[0].type
    fields = [(offset, (bits + 7) // 8) for offset, bits in _fields(machine, type)]

    def access(*operands: Pieces) -> Pieces:
        if not fields:
            return []
        machine.spend(ACCESS_COST * len(fields))
        address = machine.address(space, operands[-1][0], instruction.align or 1)
        if kind == "store":
            write(machine, type, address, operands[0])
        if instruction.is_volatile:
            machine.memory.observe(machine.lane, kind, address, machine.layout.store_size(type))
            if sum(size for _, size in fields) != machine.layout.store_size(type):
                machine.unsure = f"a volatile {kind} may or may not touch the padding of {type}"
        return read(machine, type, address) if kind == "load" else []

    return access


def _alloca(machine: Interpreter, alloca: Instruction) -> Action:
    size, space = machine.layout.size(alloca.element_type), space_of(alloca)

    def allocate(count: Pieces) -> Pieces:
        total_size = size * machine.rely_on(count[0], "a size")
        return [machine.push(total_size, alloca.align, space, True)]

    return allocate


def _getelementptr(machine: Interpreter, gep: Instruction) -> Action:
    layout, terms = machine.layout, list(offset_terms(gep, machine.layout))
    widths = [_lane_bits(machine, index) for index in gep.operands[1:]]
    offset = sum(size for index, size in terms if not index)
    scales = [size if index else 0 for index, size in terms]
    space, count = space_of(gep), len(layout.pieces(gep.type))
    bits, from_global = layout.pointer_bits(space), _is_in_global(gep)

    def address(base: int, *indices: int) -> int:
        moved = sum(signed(index, width) * scale for index, width, scale in zip(indices, widths, scales))
        pointer = (base + offset + moved) & mask(bits)
        machine.stay_in_object(space, base, pointer, from_global)
        return depending_on((base, *indices), pointer, bits)

    return lambda *operands: list(map(address, *(_splat(operand, count) for operand in operands)))


def _is_in_global(pointer: Value) -> bool:
    while isinstance(pointer, Instruction) and pointer.opcode in ("getelementptr", "addrspacecast"):
        pointer = pointer.operands[0]
    return isinstance(pointer, GlobalVariable)


def _splat(pieces: Pieces, count: int) -> Pieces:
    return pieces if len(pieces) == count else [pieces[0]] * count


def _addrspacecast(machine: Interpreter, cast: Instruction) -> Action:
    source, destination = space_of(cast.operands[0]), space_of(cast)
    bits = machine.layout.pointer_bits(destination)
    return lanewise(lambda old: depending_on([old], machine.memory.cast(old, source, destination), bits))


def _select(machine: Interpreter, select: Instruction) -> Action:
    widths = piece_bits(machine.module, select.type)
    return lambda condition, a, b: list(map(operations.select, widths, _splat(condition, len(a)), a, b))


def _aggregate_member(machine: Interpreter, instruction: Instruction) -> Action:
    part = machine.layout.piece_range(instruction.operands[0].type, instruction.indices)
    if instruction.opcode == "extractvalue":
        return lambda whole: whole[part]
    return lambda whole, member: [*whole[: part.start], *member, *whole[part.stop :]]


def _vector_element(machine: Interpreter, instruction: Instruction) -> Action:
    widths = piece_bits(machine.module, instruction.type)

    def extract_or_insert(vector: Pieces, *operands: Pieces) -> Pieces:
        (index,) = operands[-1]
        if kind_of(index) == POISON or machine.rely_on(index, "an index") >= len(vector):
            return list(map(poison, widths))
        if instruction.opcode == "extractelement":
            return [vector[index]]
        return [*vector[:index], *operands[0], *vector[index + 1 :]]

    return extract_or_insert


def _shufflevector(machine: Interpreter, shuffle: Instruction) -> Action:
    nothing = poison(_lane_bits(machine, shuffle))

    def pick(a: Pieces, b: Pieces, indices: Pieces) -> Pieces:
        both = [*a, *b]
        return [nothing if kind_of(index) or index >= len(both) else both[index] for index in indices]

    return pick


_MAKERS: dict[str, Callable[[Interpreter, Instruction], Action]] = {
    "load": _access,
    "store": _access,
    "alloca": _alloca,
    "getelementptr": _getelementptr,
    "addrspacecast": _addrspacecast,
    "select": _select,
    "extractvalue": _aggregate_member,
    "insertvalue": _aggregate_member,
    "extractelement": _vector_element,
    "insertelement": _vector_element,
    "shufflevector": _shufflevector,
}


def _intrinsic(machine: Interpreter, call: Instruction, name: str) -> Action:
    """As for every call, the action's last operand is the callee."""
    action = _on_memory(machine, call, name)
    if action is None and call.op:
        action = _on_values(machine, call, call.op) if call.op.pure else _other(machine, call.op, name)
    if action is None:
        raise Unsupported(f"running the intrinsic llvm.{name}", call.position)
    count = len(call.inputs)
    return lambda *operands: action(*operands[:count])


def _on_values(machine: Interpreter, call: Instruction, op: Op) -> Action | None:
    name = call.intrinsic
    bits, result_bits = _lane_bits(machine, call.arguments[0]), _lane_bits(machine, call)
    if op.overflow:
        value, overflow = operation(op, (), bits, bits), operation(op, (), bits, 1, result=1)
        return lambda a, b: [*map(value, a, b), *map(overflow, a, b)]
    if op.compute:  # a scalar operand serves every lane
        flags = [ASKED] if call.arguments[-1] == Constant(I1, 1) else []
        scalar = operation(op, flags, bits, result_bits)
        return lambda first, *others: list(map(scalar, first, *map(cycle, others)))
    if name == "fmuladd":
        multiply, add = (operation(OPCODES[opcode], (), bits, bits) for opcode in ("fmul", "fadd"))
        return lanewise(lambda a, b, c: add(multiply(a, b), c))
    if name.startswith("vector.reduce."):
        step = operation(OPCODES[name.removeprefix("vector.reduce.")], (), bits, bits)
        return lambda vector: [reduce(step, vector)]
    return _other(machine, op, name)


def _on_memory(machine: Interpreter, call: Instruction, name: str) -> Action | None:
    spaces = [value.type.space for value in (*call.arguments, call) if isinstance(value.type, PointerType)]
    aligns = [call.argument_alignment(index) for index in range(len(call.arguments))]

    def transfer(to: Pieces, source: Pieces, length: Pieces, *rest: Pieces) -> Pieces:
        size = machine.rely_on(length[0], "a length")
        if rest and rest[-1][0]:
            machine.unsure = f"a volatile {name} does not say which accesses it makes"
        if size:
            start = machine.address(spaces[0], to[0], aligns[0])
            region = machine.memory.find(start, size, writing=True)
            machine.spend(2 + size // 16)
            if name == "memset":
                filled = int.from_bytes(bytes(source) * size, "little")
                region.put(start - region.start, size, depending_on(source, filled, 8 * size))
            else:
                origin = machine.address(spaces[1], source[0], aligns[1])
                if name == "memcpy" and 0 < abs(origin - start) < size:
                    raise Fault("the two sides of a memcpy overlap")
                machine.memory.move(start, origin, size)
        return to

    def lifetime(*operands: Pieces) -> Pieces:
        region = machine.memory.find(machine.address(spaces[0], operands[-1][0]), 0)
        if region.on_stack:
            machine.spend(len(region.data) // 1024)
            region.forget()
        return []

    def load_relative(table: Pieces, offset: Pieces) -> Pieces:
        entry = table[0] + signed(offset[0], machine.layout.bits(call.operands[1].type))
        distance = machine.load(spaces[0], entry, 4, 4)
        address = (table[0] + signed(distance, 32)) & mask(64)
        return [depending_on((*table, *offset, distance), address, 64)]

    def stackrestore(saved: Pieces) -> Pieces:
        machine.stack_restore(spaces[0], saved[0])
        return []

    if name == "memset":
        return lambda to, value, *rest: transfer(to, repack(value, 64, 8)[:1], *rest)
    actions: dict[str, Action] = {
        "memcpy": transfer,
        "memmove": transfer,
        "lifetime.start": lifetime,
        "lifetime.end": lifetime,
        "load.relative": load_relative,
        "stacksave": lambda: [machine.stack_save(spaces[0])],
        "stackrestore": stackrestore,
    }
    return actions.get(name)


def _other(machine: Interpreter, op: Op, name: str) -> Action | None:
    def require(holds: Pieces = (0,)) -> Pieces:
        if not machine.rely_on(holds[0], "an assumption"):
            raise Fault("an assumption is false" if name == "assume" else "the program traps")
        return []

    def known_mask(operand: Pieces) -> int:
        return machine.rely_on(operand[0], "a mask")

    if op.register:
        return lambda: [machine.memory.launch.position(op.register, machine.lane) or 0]
    if in_lane := op.in_lane:
        return lambda *operands: in_lane(machine.lane, *map(known_mask, operands))
    if name.startswith("expect"):
        return lambda value, *hints: value
    return require if name in ("assume", "trap") else None
