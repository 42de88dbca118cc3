"""A wave's registers, and how GCN text names them. A vector register holds a value for each lane."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

from dagkit.errors import Position, Source
from dagkit.ops import from_float, mask, signed
from dagkit.run.executor import WAVE_SIZE, Fault
from dagkit.run.memory import Memory, garbage
from dagkit.run.simulator import NumberType, Program, Variable, unquote
from dagkit.targets.amdgpu.registers import LOCAL

# As on the hardware, the special registers are scalar registers with high numbers.
VCC, EXEC = 106, 126
_PAIRS = {"flat_scratch": 102, "vcc": VCC, "exec": EXEC}

_IGNORED = r"(?:;|//|^[ \t]*#).*|^[ \t]*\.(amdgpu_(?:pal_)?metadata)$[\s\S]*?\.end_\2"
_MODIFIER = re.compile(r"\w+:.*|offen|glc|slc|clamp")
_REGISTER = re.compile(r"([sv])(?:(\d+)|\[(\d+):(\d+)\])")


class Operand(NamedTuple):
    """`size` registers from `number` in bank `s` or `v`. Without a bank, a constant or a symbol."""

    bank: str
    number: int = 0
    size: int = 1
    literal: int | float | str = 0  # for a register, its name
    changes: tuple[str, ...] = ()  # `abs`, `neg` and `sext`, in the order in which they apply


SPECIAL = {
    "m0": Operand("s", 124),
    **{name: Operand("s", number, 2) for name, number in _PAIRS.items()},
    **{f"{name}_lo": Operand("s", number) for name, number in _PAIRS.items()},
    **{f"{name}_hi": Operand("s", number + 1) for name, number in _PAIRS.items()},
}


class Instruction(NamedTuple):
    name: str  # without its encoding, such as `_e32`
    operands: list[Operand]
    modifiers: dict[str, str]  # `offset:4` and `offen` are {"offset": "4", "offen": ""}
    text: str
    position: Position


class GcnProgram(Program[Instruction]):
    def __init__(self, source: Source) -> None:
        self.descriptors: dict[str, set[str]] = {}  # for each kernel, the `.amdhsa_` settings that are on
        super().__init__(source, _instruction, _IGNORED)

    def directive(self, name: str, words: list[str]) -> None:
        if name == ".amdhsa_kernel":
            self.descriptors[unquote(words[0])] = set()
        elif name.startswith(".amdhsa_") and self.descriptors and words == ["1"]:
            next(reversed(self.descriptors.values())).add(name.partition("_sgpr_")[2])
        elif name == ".amdgpu_lds":
            self.variables[unquote(words[0])] = Variable(int(words[1], 0), space=LOCAL)
        else:
            super().directive(name, words)


def _instruction(name: str, words: list[str], text: str, position: Position) -> Instruction:
    modifiers = dict(word.partition(":")[::2] for word in words if _MODIFIER.fullmatch(word))
    operands = [_operand(word) for word in words if not _MODIFIER.fullmatch(word)]
    return Instruction(re.sub(r"_(e32|e64|sdwa)$", "", name.lower()), operands, modifiers, text, position)


def _operand(word: str) -> Operand:
    if re.fullmatch(r"-?(0x[0-9a-fA-F]+|0b[01]+|\d+)", word):
        return Operand("", literal=int(word, 0))
    if re.fullmatch(r"-?\d+\.\d*(e[-+]?\d+)?", word):
        return Operand("", literal=float(word))
    if found := re.fullmatch(r"(neg|abs|sext)\((.*)\)|(-)(.*)|(\|)(.*)\|", word):
        change, inside = (group for group in found.groups() if group is not None)
        operand = _operand(inside)
        return operand._replace(changes=(*operand.changes, {"-": "neg", "|": "abs"}.get(change, change)))
    if found := _REGISTER.fullmatch(word):
        first, last = int(found[2] or found[3]), int(found[2] or found[4])
        if not first <= last < {"s": 102, "v": 256}[found[1]]:
            raise ValueError(f"there is no register {word}")
        return Operand(found[1], first, last - first + 1, word)
    return SPECIAL[word]._replace(literal=word) if word in SPECIAL else Operand("", literal=word)


WORD = mask(32)
FINISHED = -1  # the program counter of a wave that has ended
CODE_ADDRESS = 0x7F_0000_0000
INSTRUCTION_SIZE = 8  # real ones take 4 or 8 bytes
B32, B64 = NumberType("b", 32), NumberType("b", 64)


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

    def jump(self, address: int) -> None:
        if address < self.address(FINISHED) or address % INSTRUCTION_SIZE:
            raise Fault(f"a jump goes to {address:#x}, where there is no code")
        self.next_pc = (address - CODE_ADDRESS) // INSTRUCTION_SIZE

    def scalar(self, operand: Operand, kind: NumberType = B64) -> int:
        """The bits of scalar registers or of a constant."""
        if not operand.bank:
            return self._constant(operand.literal, kind)
        _expect(operand, "s")
        words = self.scalars[operand.number : operand.number + operand.size]
        return words[0] if operand.size == 1 else sum(word << 32 * at for at, word in enumerate(words))

    def _constant(self, literal: int | float | str, kind: NumberType) -> int:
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

    def column(self, operand: Operand, kind: NumberType = B32) -> list[int]:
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
