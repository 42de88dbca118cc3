"""Where a wave finds its arguments and leaves its results.  In LLVM: AMDGPUCallingConv.td.

Each scalar piece of a value takes one register, or two if it has 64 bits. Only the lanes of a vector of i16
share registers.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import count

from dagkit.ir.layout import align_to
from dagkit.ir.semantics import mask
from dagkit.ir.types import FLOAT, I16, PointerType, Type, VectorType, members
from dagkit.ir.values import Argument, Function, Module
from dagkit.run.calls import in_register, piece_bits
from dagkit.run.executor import WAVE_SIZE, Lanes
from dagkit.targets.amdgpu.simulator.access import GLOBAL, PRIVATE
from dagkit.targets.amdgpu.simulator.instructions import FINISHED
from dagkit.targets.amdgpu.simulator.reader import Operand
from dagkit.targets.amdgpu.simulator.state import WORD, Wave

STACK_SIZE = 1 << 17  # for each lane: the most that the hardware gives
ARGUMENT_REGISTERS, RESULT_REGISTERS = 31, 32
WORKGROUP_POSITION, RETURN_ADDRESS, STACK_POINTER = Operand("s", 12, 3), Operand("s", 30, 2), Operand("s", 32)
# What a kernel may ask for before and after the pointer to its arguments, and how many registers each takes.
_BEFORE_KERNARG = {"private_segment_buffer": 4, "dispatch_ptr": 2, "queue_ptr": 2}
_AFTER_KERNARG = {"dispatch_id": 2, "flat_scratch_init": 2, "private_segment_size": 1}
_WITHOUT_DESCRIPTOR = {"user_sgpr_private_segment_buffer": "1", "user_sgpr_flat_scratch_init": "1"}


class Call:
    """One call of a function, shader or kernel, made on a fresh wave."""

    def __init__(self, module: Module, function: Function, wave: Wave, uses_stack: bool, triple: str) -> None:
        self.module, self.layout, self.function = module, module.layout, function
        self.wave, self.memory, self.lanes = wave, wave.memory, list(wave.active)
        self.is_kernel = function.convention.endswith("_kernel")
        self.is_shader = function.convention.startswith("amdgpu_") and not self.is_kernel
        self.tops = {lane: self.memory.top(lane) for lane in range(WAVE_SIZE)}
        self.kernarg_offset = 0 if re.search("amdhsa|amdpal|mesa3d", triple) else 36
        words = self._first_bits(function.return_type)[-1] // 32
        self.returns_in_memory = words > RESULT_REGISTERS and not self.is_shader
        self.has_stack = uses_stack or self.returns_in_memory
        self.stack = self._make_stacks() if self.has_stack else 0

    def _make_stacks(self) -> int:
        """Each lane's stack starts at the same private address, which for a kernel or a shader is 0."""
        start = 0 if self.is_kernel or self.is_shader else align_to(max(self.tops.values()), 4096)
        for lane in range(WAVE_SIZE):  # the code may switch the other lanes on to save a whole register
            self.memory.stack_pointer[lane] = start
            self.memory.push(STACK_SIZE, 1, lane)
        return start

    def _first_bits(self, type: Type) -> list[int]:
        """Where each piece starts in the registers that hold a value and, last, where those end."""
        if isinstance(type, VectorType) and type.element == I16:
            return [*range(0, 16 * type.count, 16), align_to(16 * type.count, 32)]
        starts = [0]
        for member in members(type):
            starts[-1:] = [starts[-1] + each for each in self._first_bits(member)]
        return [0, align_to(bits, 32)] if (bits := self.layout.bits(type)) and not members(type) else starts

    def _arguments(self, lanes: Lanes) -> Iterator[tuple[Argument, list[Sequence[int]]]]:
        """Each argument, with a column of the lanes' values for each of its pieces."""
        columns = zip(*(lanes[lane] for lane in self.lanes))
        for argument in self.function.arguments:
            yield argument, [next(columns) for _ in self.layout.pieces(argument.type)]

    def enter(self, lanes: Lanes, descriptor: Mapping[str, str]) -> None:
        self.wave.set_scalar(RETURN_ADDRESS, self.wave.address(FINISHED))
        if self.is_kernel:
            self._enter_kernel(lanes, descriptor or _WITHOUT_DESCRIPTOR)
        else:
            self._enter_function(lanes)

    def _enter_kernel(self, lanes: Lanes, descriptor: Mapping[str, str]) -> None:
        """The arguments lie in memory, like a struct's fields. With no descriptor, s[4:5] points there."""
        area, end = self.memory.allocate("the kernel's arguments", GLOBAL, 1 << 16, 256), 0
        segment, area = area, area + self.kernarg_offset
        for argument, columns in self._arguments(lanes):
            held = _held_type(argument)
            type, align = held or argument.type, argument.attributes.get("align") if held else None
            start = align_to(end, align if isinstance(align, int) else self.layout.alignment(type))
            end = start + self.layout.size(type)
            if held:
                self._copy(argument, columns[0][0], self.lanes[0], GLOBAL, area + start)
                continue
            for column, (piece, offset) in zip(columns, self.layout.pieces(type)):
                self.memory.store(GLOBAL, area + start + offset, self.layout.store_size(piece), column[0])
        before, after = (
            sum(size for name, size in sizes.items() if descriptor.get(f"user_sgpr_{name}") == "1")
            for sizes in (_BEFORE_KERNARG, _AFTER_KERNARG)
        )
        self.wave.set_scalar(
            Operand("s", before + 2, after + 3), 0
        )  # these end with the workgroup's position
        self.wave.set_scalar(Operand("s", before, 2), segment)
        self.wave.vectors.update({0: list(range(WAVE_SIZE)), 1: [0] * WAVE_SIZE, 2: [0] * WAVE_SIZE})

    def _enter_function(self, lanes: Lanes) -> None:
        """Arguments go in v0 and up, `inreg` ones in scalar registers, and the rest on the stack."""
        wave, stack = self.wave, self.stack
        vector, scalar = count(), count(0 if self.is_shader else 16)
        if self.returns_in_memory:
            stack += align_to(self.layout.size(self.function.return_type), 256)
            wave.set_column(Operand("v", next(vector)), [self.stack] * len(self.lanes))
        wave.vectors[31] = list(range(WAVE_SIZE))
        wave.set_scalar(WORKGROUP_POSITION, 0)
        wave.set_scalar(STACK_POINTER, stack * WAVE_SIZE)
        for argument, columns in self._arguments(lanes):
            if "byval" in argument.attributes and (held := _held_type(argument)):
                align = argument.attributes.get("align")
                stack = align_to(
                    stack, max(4, align if isinstance(align, int) else self.layout.alignment(held))
                )
                for lane, pointer in zip(self.lanes, columns[0]):
                    self._copy(argument, pointer, lane, PRIVATE, stack)
                stack += align_to(self.layout.size(held), 4)
                continue
            for words in self._in_words(argument, columns):
                if "inreg" in argument.attributes:
                    wave.set_scalar(Operand("s", next(scalar)), words[0])
                elif (number := next(vector)) < ARGUMENT_REGISTERS or self.is_shader:
                    wave.set_column(Operand("v", number), words)
                elif self.has_stack:
                    for lane, word in zip(self.lanes, words):
                        self.memory.store(PRIVATE, stack, 4, word, lane)
                    stack += 4

    def _in_words(self, argument: Argument, columns: list[Sequence[int]]) -> Iterator[list[int]]:
        starts, wholes = self._first_bits(argument.type), [0] * len(self.lanes)
        for column, bits, start, end in zip(
            columns, piece_bits(self.module, argument.type), starts, starts[1:]
        ):
            parts = (in_register(each, bits, argument.attributes) & mask(end - start) for each in column)
            wholes = [whole | part << start for whole, part in zip(wholes, parts)]
        for shift in range(0, starts[-1], 32):
            yield [whole >> shift & WORD for whole in wholes]

    def _copy(self, argument: Argument, pointer: int, lane: int, space: int, to: int) -> None:
        held = _held_type(argument)
        assert held and isinstance(argument.type, PointerType)
        if self.has_stack or space != PRIVATE:
            source = self.memory.address(argument.type.space, pointer, lane)
            self.memory.move(self.memory.address(space, to, lane), source, self.layout.size(held))

    def results(self) -> Lanes:
        """What each lane returned, whether or not it is still active."""
        results: dict[int, list[int]] = {lane: [] for lane in self.lanes}
        vector, scalar = count(), count()
        starts, words = self._first_bits(self.function.return_type), []
        for (type, offset), start in zip(self.layout.pieces(self.function.return_type), starts):
            bits = self.layout.bits(type)
            while 32 * len(words) < start + bits:
                if self.is_shader and type != FLOAT:
                    words.append([self.wave.scalars[next(scalar)]] * WAVE_SIZE)
                else:
                    words.append(self.wave.vectors[next(vector)])
            for lane, pieces in results.items():
                if self.returns_in_memory:
                    value = self.memory.load(PRIVATE, self.stack + offset, (bits + 7) // 8, lane)
                else:
                    value = sum(word[lane] << 32 * at for at, word in enumerate(words)) >> start
                pieces.append(value & mask(bits))
        return results

    def leave(self) -> None:
        for lane, top in self.tops.items():
            if self.memory.top(lane) != top:
                self.memory.pop_to(self.stack, lane)
                self.memory.stack_pointer[lane] = top


def _held_type(argument: Argument) -> Type | None:
    """What a `byval` or `byref` pointer points at."""
    held = argument.attributes.get("byval") or argument.attributes.get("byref")
    return held if isinstance(held, Type) else None
