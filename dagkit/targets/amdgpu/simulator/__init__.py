"""A simulator of one gfx900 wave: 64 lanes that share a program counter. It runs assembly text."""

import re
from collections.abc import Callable
from functools import partial

from dagkit.dag.convention import Location
from dagkit.ir.layout import align_to
from dagkit.ir.values import Function
from dagkit.run.calls import argument_bits, gather, piece_bits, scatter
from dagkit.run.executor import STEP_LIMIT, WAVE_SIZE, Assembly, Endless, Fault, Lanes
from dagkit.run.memory import Memory
from dagkit.run.simulator import Simulator
from dagkit.targets.amdgpu.convention import convention, kernarg_offset, kind_of
from dagkit.targets.amdgpu.registers import GLOBAL, LOCAL, PRIVATE
from dagkit.targets.amdgpu.simulator.instructions import action_for
from dagkit.targets.amdgpu.simulator.state import FINISHED, WORD, GcnProgram, Instruction, Operand, Wave

STACK_SIZE = 1 << 17  # for each lane: the most that the hardware gives
WORKGROUP_POSITION, RETURN_ADDRESS, STACK_POINTER = Operand("s", 12, 3), Operand("s", 30, 2), Operand("s", 32)
# What a kernel may ask for in its first scalar registers, in their order, and how many each takes.
KERNEL_INPUTS = {
    "private_segment_buffer": 4, "dispatch_ptr": 2, "queue_ptr": 2, "kernarg_segment_ptr": 2,
    "dispatch_id": 2, "flat_scratch_init": 2, "private_segment_size": 1,
    "workgroup_id_x": 1, "workgroup_id_y": 1, "workgroup_id_z": 1,
}  # fmt: skip
_FOR_THE_STACK = {"private_segment_buffer", "flat_scratch_init", "private_segment_size"}
WITHOUT_DESCRIPTOR = {*KERNEL_INPUTS} - _FOR_THE_STACK
_RELOCATION = re.compile(r"(.+?)@(rel32|gotpcrel32|abs32)(?:@(lo|hi))?([-+]\d+)?")


class WaveSimulator(Simulator):
    """The executor for AMDGPU. `watch`, if it is set, sees the wave after each instruction."""

    sees_volatile = False
    watch: Callable[[Wave], None] | None = None

    def __init__(self, assembly: Assembly, triple: str) -> None:
        super().__init__(assembly)
        self.triple, self.program = triple, GcnProgram(assembly.source)
        self._uses_stack = any(word in assembly.source.text for word in ("buffer_", "src_private_base"))

    def decode(self, statement: Instruction) -> Callable[[Wave], None]:
        action = action_for(statement)
        return lambda wave: action(wave, statement)

    def run(self, function: str, lanes: Lanes, memory: Memory, limit: int = STEP_LIMIT) -> Lanes:
        start, wave = self.find(function, self.program.labels), Wave(lanes, memory, self._relocate)
        given = {"src_shared_base": memory.base(LOCAL), "src_private_base": memory.base(PRIVATE)}
        given |= {"SCRATCH_RSRC_DWORD0": 0, "SCRATCH_RSRC_DWORD1": 0}  # a shader's way to its stack
        given |= {label: wave.address(index) for label, index in self.program.labels.items()}
        self.link(memory, self.program.variables, given)

        module, callee = self.assembly.module, self.assembly.module.functions[function]
        places, tops = convention(callee, module.layout), {x: memory.top(x) for x in range(WAVE_SIZE)}
        stack = self._make_stacks(callee, max(tops.values())) if self._uses_stack else None
        area = self._enter(callee, wave, stack)
        for lane in sorted(lanes, reverse=True):  # what the lanes share is the first one's
            scatter(Lane(wave, lane, area), places.arguments, lanes[lane], argument_bits(module, callee))
        end = min((place for place in self.program.ends if place > start), default=start)
        self._execute(wave, start, end if kind_of(callee) == "shader" else FINISHED, limit)

        for lane, top in tops.items() if stack is not None else ():
            memory.pop_to(stack or 0, lane)
            memory.stack_pointer[lane] = top
        widths = piece_bits(module, callee.return_type)
        return {lane: gather(Lane(wave, lane, area), places.results, widths) for lane in sorted(lanes)}

    def _make_stacks(self, callee: Function, top: int) -> int:
        """Each lane's stack starts at the same private address, which for a kernel or a shader is 0."""
        start = align_to(top, 4096) if kind_of(callee) == "function" else 0
        for lane in range(WAVE_SIZE):  # the code may switch the other lanes on to save a whole register
            self.memory.stack_pointer[lane] = start
            self.memory.push(STACK_SIZE, 1, lane)
        return start

    def _enter(self, callee: Function, wave: Wave, stack: int | None) -> int | None:
        """Fill the registers that hold no argument. Gives the address of the arguments that are in memory."""
        position = self.memory.launch.position
        x, y, z = ([position(f"workitem.id.{axis}", n) or 0 for n in range(WAVE_SIZE)] for axis in "xyz")
        inputs = {f"workgroup_id_{axis}": position(f"workgroup.id.{axis}", 0) or 0 for axis in "xyz"}
        wave.set_scalar(RETURN_ADDRESS, wave.address(FINISHED))
        if kind_of(callee) != "kernel":
            wave.vectors[31] = [x[lane] | y[lane] << 10 | z[lane] << 20 for lane in range(WAVE_SIZE)]
            wave.set_scalar(WORKGROUP_POSITION, sum(n << 32 * at for at, n in enumerate(inputs.values())))
            wave.set_scalar(STACK_POINTER, (stack or 0) * WAVE_SIZE)
            return stack
        wave.vectors.update({0: x, 1: y, 2: z})
        segment = inputs["kernarg_segment_ptr"] = self.memory.allocate("the arguments", GLOBAL, 1 << 16, 256)
        wanted = self.program.descriptors.get(self.assembly.symbol(callee.name), WITHOUT_DESCRIPTOR)
        number = 0
        for name in filter(wanted.__contains__, KERNEL_INPUTS):
            wave.set_scalar(Operand("s", number, KERNEL_INPUTS[name]), inputs.get(name, 0))
            number += KERNEL_INPUTS[name]
        return segment + kernarg_offset(self.triple)

    def _execute(self, wave: Wave, start: int, end: int, limit: int) -> None:
        """A shader may `end` by running off its last instruction: its caller's code would come next."""
        instructions, steps, wave.pc = self.program.instructions, 0, start
        while wave.pc not in (FINISHED, end):
            if wave.pc >= len(instructions):
                raise Fault("the wave runs past the last instruction")
            instruction, wave.next_pc = instructions[wave.pc], wave.pc + 1
            steps += 2 if instruction.name[0] == "s" else 3 + len(wave.active) // 3  # by the time taken
            if steps > limit:
                endless = Endless(limit)
                endless.position = instruction.position
                raise endless
            self.perform(instruction, wave)
            if self.watch:
                self.watch(wave)
            wave.pc = wave.next_pc

    def _relocate(self, text: str, address: int) -> int:
        """The value of `table+8` or `table@rel32@lo+4`, in the instruction at this address."""
        if text in self.symbols or not (found := _RELOCATION.fullmatch(text)):
            return self.evaluate(text)
        symbol, relocation, half, addend = found.groups()
        value, entry = self.evaluate(symbol), f"{symbol}@got"
        if relocation == "gotpcrel32":
            if entry not in self.symbols:
                self.symbols[entry] = self.memory.allocate(entry, GLOBAL, 8)
                self.memory.store(GLOBAL, self.symbols[entry], 8, value)
            value = self.symbols[entry]
        value += int(addend or 0)
        if relocation != "abs32":
            value -= address + 4  # counted from the instruction's second word, which holds the value
        return value >> 32 * (half == "hi") & WORD


class Lane:
    """One lane's arguments and results. Those in memory start at `area`, unless the code has no stack."""

    def __init__(self, wave: Wave, number: int, area: int | None) -> None:
        self.wave, self.number, self.area = wave, number, area

    def _words(self, place: Location) -> list[tuple[list[int], int]]:
        """For each word of a place's register: the list that holds it, and where in that."""
        units = place.register.units if place.register else []
        scalars, vectors = self.wave.scalars, self.wave.vectors
        return [(scalars, n) if bank == "s" else (vectors[n], self.number) for bank, n in units]

    def get(self, place: Location) -> int:
        return sum(words[index] << 32 * at for at, (words, index) in enumerate(self._words(place)))

    def put(self, place: Location, value: int) -> None:
        for at, (words, index) in enumerate(self._words(place)):
            words[index] = value >> 32 * at & WORD
        if place.area and self.area is not None:
            memory, pointer = self.wave.memory, self.area + place.offset
            address = partial(memory.address, place.area.space, lane=self.number)
            if place.byval:
                memory.move(address(pointer), address(value), place.byval)
            else:
                memory.store(place.area.space, pointer, place.type.size, value, self.number)
