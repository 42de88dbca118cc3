"""Turns long or variable memcpy, memmove and memset into loops. The DAG builder expands the short ones."""

from typing import Any

from dagkit.ir.addresses import space_of
from dagkit.ir.intrinsics import MEMORY
from dagkit.ir.layout import common_alignment
from dagkit.ir.types import I1, I32, I64, VOID, IntType, PointerType, Type
from dagkit.ir.values import Block, Constant, Function, Instruction, Value
from dagkit.ops import mask
from dagkit.passes.clean_up import some_of
from dagkit.passes.context import Context

MAX_INLINE_BYTES = 128
MAX_STEP_BYTES = 8


def lower_memory_intrinsics(function: Function, context: Context) -> None:
    """A long or variable memcpy, memmove or memset  ->  a loop.  In LLVM: LowerMemIntrinsics."""
    names = [call.intrinsic for call in function.instructions() if needs_loop(call)]
    if names:
        parts = {block: _split(block, function, context) for block in function.blocks}
        for phi in (phi for block in function.blocks for phi in block.phis):
            phi.blocks = [parts[source][-1] for source in phi.blocks]
        function.blocks = [part for its_parts in parts.values() for part in its_parts]
        reason = f"{some_of(names)}: not a constant of at most {MAX_INLINE_BYTES} bytes, so it takes a loop"
        context.listing.step(lower_memory_intrinsics, reason)


def needs_loop(instruction: Instruction) -> bool:
    if instruction.intrinsic not in MEMORY:
        return False
    length = instruction.operands[2]
    return not isinstance(length, Constant) or length.bits > MAX_INLINE_BYTES


def _split(block: Block, function: Function, context: Context) -> list[Block]:
    """The blocks that stand for this one: itself, and a loop and a continuation for each call."""
    if not any(map(needs_loop, block.instructions)):
        return [block]
    parts, instructions, block.instructions = [block], block.instructions, []
    for instruction in instructions:
        is_frame_object = instruction.opcode == "alloca" and isinstance(instruction.operands[0], Constant)
        if needs_loop(instruction):
            parts += Loop(instruction, parts[-1], function, context).build()
            instruction.set_operands(())
        elif is_frame_object and block is function.blocks[0] and len(parts) > 1:
            block.insert(len(block.instructions) - 1, instruction)  # it is static only in the entry block
        else:
            parts[-1].append(instruction)
    return parts


class Loop:
    """Builds the loop for one call, starting at the end of `block`."""

    def __init__(self, call: Instruction, block: Block, function: Function, context: Context) -> None:
        self.call, self.block, self.function, self.context = call, block, function, context
        self.destination, self.source, self.length, is_volatile = call.arguments
        self.flags = ["volatile"] if is_volatile == Constant(I1, 1) else []
        self.step = self._step_bytes()
        self.unit = IntType(8 * self.step)

    def _step_bytes(self) -> int:
        """The widest access that divides the length, and that both pointers are aligned for."""
        pointers = [0] if self.call.intrinsic == "memset" else [0, 1]
        align = min(MAX_STEP_BYTES, *map(self.call.argument_alignment, pointers))
        return common_alignment(align, self.length.bits) if isinstance(self.length, Constant) else 1

    def emit(self, stem: str, opcode: str, type: Type, *operands: Value, **details: Any) -> Instruction:
        name = self.function.fresh_name(f"{self.call.intrinsic}.{stem}") if stem else ""
        made = Instruction(opcode, type, operands, name=name, position=self.call.position, **details)
        return self.block.append(made)

    def build(self) -> list[Block]:
        names = (self.function.fresh_name(f"{self.call.intrinsic}.{stem}") for stem in ("loop", "done"))
        before, (body, after) = self.block, (Block(name, self.call.position) for name in names)
        count, backwards = self._count(), self._runs_backwards()
        zero, one = Constant(count.type, 0), Constant(count.type, 1)
        value = self._pattern() if self.call.intrinsic == "memset" else None
        if isinstance(count, Constant):
            self.emit("", "br", VOID, blocks=[body])
        else:
            is_empty = self.emit("empty", "icmp", I1, count, zero, predicate="eq")
            self.emit("", "br", VOID, is_empty, blocks=[after, body])

        self.block = body
        index = counter = self.emit("index", "phi", count.type, blocks=[before, body])
        following = self.emit("next", "add", count.type, counter, one)
        counter.set_operands([zero, following])
        if backwards:
            from_end = self.emit("back", "sub", count.type, count, following)
            index = self.emit("at", "select", count.type, backwards, from_end, counter)
        self._transfer(index, value)
        has_more = self.emit("more", "icmp", I1, following, count, predicate="ne")
        self.emit("", "br", VOID, has_more, blocks=[body, after])
        return [body, after]

    def _count(self) -> Value:
        """The number of steps, in a type that is wide enough to serve as an index."""
        type = I32 if self.context.module.layout.bits(self.length.type) <= 32 else I64
        if isinstance(self.length, Constant):
            return Constant(type, self.length.bits // self.step)
        return self.length if self.length.type == type else self.emit("count", "zext", type, self.length)

    def _runs_backwards(self) -> Value | None:
        """A memmove to a higher address must start at the end. None if the two cannot overlap."""
        if self.call.intrinsic != "memmove" or space_of(self.source) in self.context.spaces.constant:
            return None
        pointers, flat = [self.source, self.destination], self.context.spaces.flat
        if self.source.type != self.destination.type:
            if flat is None or flat not in map(space_of, pointers):
                return None
            specific = int(space_of(self.source) == flat)
            pointers[specific] = self.emit("flat", "addrspacecast", PointerType(flat), pointers[specific])
        return self.emit("backwards", "icmp", I1, *pointers, predicate="ult")

    def _pattern(self) -> Value:
        """memset's byte, repeated to fill one step."""
        byte, ones = self.source, mask(self.unit.bits) // 0xFF
        if isinstance(byte, Constant):
            return Constant(self.unit, byte.bits * ones)
        if self.step == 1:
            return byte
        wide = self.emit("byte", "zext", self.unit, byte)
        return self.emit("pattern", "mul", self.unit, wide, Constant(self.unit, ones))

    def _transfer(self, index: Value, value: Value | None) -> None:
        def element(stem: str, pointer: Value) -> Value:
            return self.emit(stem, "getelementptr", pointer.type, pointer, index, element_type=self.unit)

        access = {"align": self.step, "flags": self.flags}
        value = value or self.emit("value", "load", self.unit, element("from", self.source), **access)
        self.emit("", "store", VOID, value, element("to", self.destination), **access)
