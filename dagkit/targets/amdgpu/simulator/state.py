"""A wave's registers: scalar ones that hold one value, and vector ones that hold a value for each lane."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from dagkit.ir.semantics import from_float, mask, signed, to_float
from dagkit.run.executor import WAVE_SIZE
from dagkit.run.memory import Memory, garbage
from dagkit.targets.amdgpu.simulator.reader import EXEC, Operand

WORD = mask(32)
CODE_ADDRESS = 0x7F_0000_0000
INSTRUCTION_SIZE = 8  # real ones take 4 or 8 bytes


class Kind(NamedTuple):
    """How an instruction reads its bits: `f` float, `i` signed, `u` or `b` unsigned. As in `v_add_f32`."""

    letter: str
    bits: int

    def decode(self, patterns: list[int]) -> list[Any]:
        ones, bits = mask(self.bits), self.bits
        if self.letter == "f":
            return [to_float(each & ones, bits) for each in patterns]
        if self.letter == "i":
            return [signed(each & ones, bits) for each in patterns]
        return [each & ones for each in patterns]

    def encode(self, numbers: list[Any]) -> list[int]:
        if self.letter == "f":
            return [from_float(each, self.bits) for each in numbers]
        ones = mask(self.bits)
        return [each & ones for each in numbers]

    def clamp(self, number: Any) -> Any:
        """The nearest number in range, which for floats is 0 to 1."""
        if self.letter == "f":
            return min(number, 1.0) if number > 0 else 0.0
        lowest = -(1 << self.bits - 1) if self.letter == "i" else 0
        return max(lowest, min(number, lowest + mask(self.bits)))


B32, B64 = Kind("b", 32), Kind("b", 64)


class Wave:
    """Every register starts as garbage. `resolve` gives a symbol's value in the instruction at an address."""

    def __init__(self, lanes: Iterable[int], memory: Memory, resolve: Callable[[str, int], int]) -> None:
        self.scalars = [garbage(32)] * 128
        self.vectors: dict[int, list[int]] = defaultdict(lambda: [garbage(32)] * WAVE_SIZE)
        self.scc = True
        self.pc = self.next_pc = 0  # indices of instructions
        self.memory, self.resolve = memory, resolve
        self.active: list[int] = []  # the lanes whose bit in exec is set
        self.exec = 0
        self.set_scalar(Operand("s", EXEC, 2), sum(1 << lane for lane in lanes))

    def address(self, index: int) -> int:
        return CODE_ADDRESS + INSTRUCTION_SIZE * index

    def scalar(self, operand: Operand, kind: Kind = B64) -> int:
        """The bits of scalar registers or of a constant."""
        if not operand.bank:
            return self._constant(operand.literal, kind)
        _expect(operand, "s")
        words = self.scalars[operand.number : operand.number + operand.size]
        return words[0] if operand.size == 1 else sum(word << 32 * at for at, word in enumerate(words))

    def _constant(self, literal: int | float | str, kind: Kind) -> int:
        """An instruction has room for -16 to 64, a few floats, or 32 bits that a wider type must pad."""
        if isinstance(literal, str):
            return self.resolve(literal, self.address(self.pc))
        if isinstance(literal, float):
            return from_float(literal, max(kind.bits, 32))
        if kind.bits < 64 or -16 <= literal <= 64 or literal > WORD:
            return literal & mask(max(kind.bits, 32))
        if kind.letter == "f":
            return (literal & WORD) << 32
        return signed(literal & WORD, 32) & mask(64) if kind.letter == "i" else literal & WORD

    def set_scalar(self, operand: Operand, value: int) -> None:
        _expect(operand, "s")
        for at in range(operand.size):
            self.scalars[operand.number + at] = value >> 32 * at & WORD
        if operand.number >= EXEC and (new := self.scalars[EXEC] | self.scalars[EXEC + 1] << 32) != self.exec:
            self.exec, self.active = new, [lane for lane in range(WAVE_SIZE) if new >> lane & 1]

    def column(self, operand: Operand, kind: Kind = B32) -> list[int]:
        """An operand's bits in each active lane."""
        if operand.bank != "v":
            return [self.scalar(operand, kind)] * len(self.active)
        register = self.vectors[operand.number]
        values = [register[lane] for lane in self.active]
        for at in range(1, operand.size):
            register = self.vectors[operand.number + at]
            values = [value | register[lane] << 32 * at for value, lane in zip(values, self.active)]
        return values

    def set_column(self, operand: Operand, values: list[int]) -> None:
        """Write to the active lanes. The others keep what they had."""
        _expect(operand, "v")
        for at in range(operand.size):
            register, shift = self.vectors[operand.number + at], 32 * at
            for lane, value in zip(self.active, values):
                register[lane] = value >> shift & WORD

    def flags(self, operand: Operand) -> list[int]:
        """Each active lane's bit of a lane mask."""
        bits = self.scalar(operand)
        return [bits >> lane & 1 for lane in self.active]

    def set_flags(self, operand: Operand, flags: Iterable[bool]) -> None:
        """Write a whole lane mask: an inactive lane's bit becomes 0."""
        self.set_scalar(operand, sum(1 << lane for lane, flag in zip(self.active, flags) if flag))


def _expect(operand: Operand, bank: str) -> None:
    if operand.bank != bank:
        raise ValueError(f"{operand.literal} is not a {'scalar' if bank == 's' else 'vector'} register")
