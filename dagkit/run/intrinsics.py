"""What each intrinsic does, as one lane sees it."""

from __future__ import annotations

from functools import reduce
from itertools import cycle
from typing import TYPE_CHECKING

from dagkit.errors import Unsupported
from dagkit.ir.types import I1, PointerType, scalar_of
from dagkit.ir.values import Constant, Instruction
from dagkit.ops import ASKED, OPCODES, Op, compute_with_overflow, mask, signed
from dagkit.run.calls import Pieces
from dagkit.run.executor import Fault
from dagkit.run.operations import Action, depending_on, lanewise, operation, repack

if TYPE_CHECKING:
    from dagkit.run.interpreter import Interpreter


def intrinsic_action(machine: Interpreter, call: Instruction, name: str) -> Action:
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
    bits, result_bits = (machine.layout.bits(scalar_of(each.type)) for each in (call.arguments[0], call))
    if op.overflow:
        return lambda a, b: [
            depending_on(pair, compute_with_overflow(op.name, *pair, bits)[which], width)
            for which, width in enumerate((bits, 1))
            for pair in zip(a, b)
        ]
    if op.compute:  # a scalar operand serves every lane
        scalar = operation(op, [ASKED] * (call.arguments[-1] == Constant(I1, 1)), bits, result_bits)
        return lambda first, *others: list(map(scalar, first, *map(cycle, others)))
    if name == "fmuladd":
        multiply, add = (operation(OPCODES[each], (), bits, bits) for each in ("fmul", "fadd"))
        return lanewise(lambda a, b, c: add(multiply(a, b), c))
    if name.startswith("vector.reduce."):
        step = operation(OPCODES[name.removeprefix("vector.reduce.")], (), bits, bits)
        return lambda vector: [reduce(step, vector)]
    return _other(machine, op, name)


def _on_memory(machine: Interpreter, call: Instruction, name: str) -> Action | None:
    spaces = [each.type.space for each in (*call.arguments, call) if isinstance(each.type, PointerType)]
    stated = [each.get("align") for each in call.argument_attributes]
    aligns = [each if isinstance(each, int) else 1 for each in (*stated, 1, 1)]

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
        return [depending_on((*table, *offset, distance), table[0] + signed(distance, 32) & mask(64), 64)]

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

    if op.register:
        return lambda: [machine.memory.launch.position(op.register, machine.lane) or 0]
    if in_lane := op.in_lane:
        return lambda *operands: in_lane(machine.lane, *(machine.rely_on(x[0], "a mask") for x in operands))
    if name.startswith("expect"):
        return lambda value, *hints: value
    return require if name in ("assume", "trap") else None
