"""Runs GCN assembly text on one wave: links it, calls a function, and steps until that ends."""

import re
from collections.abc import Callable

from dagkit.errors import Error
from dagkit.ir.semantics import mask
from dagkit.run.executor import STEP_LIMIT, Assembly, Endless, Fault, Lanes
from dagkit.run.memory import Memory
from dagkit.targets.amdgpu.simulator.access import GLOBAL, LOCAL, PRIVATE
from dagkit.targets.amdgpu.simulator.convention import Call
from dagkit.targets.amdgpu.simulator.instructions import FINISHED, Action, action_for
from dagkit.targets.amdgpu.simulator.reader import Program, unquote
from dagkit.targets.amdgpu.simulator.state import WORD, Wave

_REFERENCE = re.compile(r"(.+?)(?:@(rel32|gotpcrel32|abs32)(?:@(lo|hi))?)?([-+]\d+)?")


class WaveSimulator:
    """The executor for AMDGPU. `watch`, if given, sees the wave after each instruction."""

    sees_volatile = False

    def __init__(
        self, assembly: Assembly, watch: Callable[[Wave], None] | None = None, triple: str = "amdhsa"
    ) -> None:
        self.triple = triple
        self.assembly, self.program, self.watch = assembly, Program(assembly.source), watch
        self._actions: dict[int, Action] = {}
        self._symbols: dict[str, int] = {}
        self._uses_stack = any(word in assembly.source.text for word in ("buffer_", "src_private_base"))

    def entry(self, function: str) -> int:
        """The place of a function's first instruction."""
        symbol = unquote(self.assembly.symbol(function))
        if symbol not in self.program.labels:
            known = ", ".join(each for each in self.program.labels if not each.startswith(".L")) or "none"
            raise Error(f"the assembly does not define {function}. Its functions are: {known}")
        return self.program.labels[symbol]

    def run(self, function: str, lanes: Lanes, memory: Memory, limit: int = STEP_LIMIT) -> Lanes:
        start = self.entry(function)
        wave = Wave(lanes, memory, lambda text, address: self._resolve(text, address, memory))
        self._link(wave)
        module = self.assembly.module
        call = Call(module, module.functions[function], wave, self._uses_stack, self.triple)
        call.enter(lanes, self.program.descriptors.get(unquote(self.assembly.symbol(function)), {}))
        end = min((each for each in self.program.ends if each > start), default=start)
        self._execute(wave, start, end if call.is_shader else FINISHED, limit)
        results = call.results()
        call.leave()
        return results

    def _execute(self, wave: Wave, start: int, end: int, limit: int) -> None:
        """A shader may `end` by running off its last instruction: its caller's code would come next."""
        instructions, steps, wave.pc = self.program.instructions, 0, start
        while wave.pc not in (FINISHED, end):
            if wave.pc >= len(instructions):
                raise Fault("the wave runs past the last instruction")
            instruction, wave.next_pc = instructions[wave.pc], wave.pc + 1
            steps += 2 if instruction.name[0] == "s" else 3 + len(wave.active) // 3  # by the time taken
            try:
                if steps > limit:
                    raise Endless(limit)
                if wave.pc not in self._actions:
                    self._actions[wave.pc] = action_for(instruction)
                self._actions[wave.pc](wave, instruction)
            except Error as error:
                error.position = instruction.position
                raise
            except (IndexError, KeyError, TypeError, ValueError) as error:
                raise Error(
                    f"these are not the operands of {instruction.name}", instruction.position
                ) from error
            if self.watch:
                self.watch(wave)
            wave.pc = wave.next_pc

    def _link(self, wave: Wave) -> None:
        """Give every symbol its address, and every variable its first contents."""
        memory, assembly = wave.memory, self.assembly
        names = {unquote(assembly.symbol(name)): name for name in assembly.module.variables}
        self._symbols = {"src_shared_base": memory.base(LOCAL), "src_private_base": memory.base(PRIVATE)}
        self._symbols |= {"SCRATCH_RSRC_DWORD0": 0, "SCRATCH_RSRC_DWORD1": 0}  # a shader's way to its stack
        for symbol, name in names.items():
            if name in memory.globals:
                self._symbols[symbol] = memory.globals[name] - memory.base(self._space(name, False))
        self._symbols |= {label: wave.address(index) for label, index in self.program.labels.items()}
        for symbol, each in self.program.variables.items():
            name = names.get(symbol, symbol)
            self._symbols[symbol] = memory.define(
                name, self._space(name, each.is_local), each.size, each.align
            )
        for symbol, each in self.program.variables.items():
            if each.contents:
                data = b"".join(self._bytes(part, memory) for part in each.contents)
                memory.initialize(names.get(symbol, symbol), data)

    def _space(self, name: str, is_local: bool) -> int:
        declared = self.assembly.module.variables.get(name)
        return declared.type.space if declared else LOCAL if is_local else GLOBAL

    def _bytes(self, part: bytes | tuple[int, str], memory: Memory) -> bytes:
        if isinstance(part, bytes):
            return part
        size, text = part
        is_number = re.fullmatch(r"-?(0x[0-9a-fA-F]+|0|[1-9]\d*)", text)
        value = int(text, 0) if is_number else self._resolve(text, 0, memory)
        return (value & mask(8 * size) if value else 0).to_bytes(size, "little")

    def _resolve(self, text: str, address: int, memory: Memory) -> int:
        """The value of `table`, `table+8` or `table@rel32@lo+4`, in the instruction at this address."""
        if text in self._symbols:
            return self._symbols[text]
        found = _REFERENCE.fullmatch(text)
        if not found or (symbol := unquote(found[1])) not in self._symbols:
            raise Error(f"{found[1] if found else text} is not a register, a number or a symbol of this file")
        value, relocation, half = self._symbols[symbol], found[2], found[3]
        if relocation == "gotpcrel32":
            entry = f"{symbol}@got"
            if entry not in self._symbols:
                self._symbols[entry] = memory.allocate(entry, GLOBAL, 8)
                memory.store(GLOBAL, self._symbols[entry], 8, value)
            value = self._symbols[entry]
        value += int(found[4] or 0)
        if relocation in ("rel32", "gotpcrel32"):
            value -= address + 4  # counted from the instruction's second word, which holds the value
        return value >> 32 * (half == "hi") & WORD if relocation else value
