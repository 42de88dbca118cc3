"""Runs PTX, one thread after another.

A register holds a Python integer. Each instruction reads as many of its bits as the instruction's type says.
"""

import re
from collections.abc import Callable

from dagkit.errors import Unsupported
from dagkit.ir.types import ArrayType
from dagkit.ir.values import Argument, Function
from dagkit.ops import mask
from dagkit.run.calls import Pieces, in_register
from dagkit.run.executor import STEP_LIMIT, Assembly, Fault, Lanes
from dagkit.run.launch import Barrier
from dagkit.run.memory import Memory, garbage
from dagkit.run.sequential import Activation, SequentialExecutor
from dagkit.run.simulator import NumberType, Simulator, Statement
from dagkit.targets.nvptx.simulator.arithmetic import arithmetic, kind_of
from dagkit.targets.nvptx.simulator.reader import SPACES, Declared, PtxProgram
from dagkit.targets.nvptx.subtarget import GENERIC, LOCAL

RETURN = -1

Registers = dict[str, int]  # and the addresses of variables, and the values of literals
Action = Callable[[Registers], int | None]  # returns where to jump, if anywhere


class PtxSimulator(Simulator, SequentialExecutor):
    def __init__(self, assembly: Assembly) -> None:
        Simulator.__init__(self, assembly)
        SequentialExecutor.__init__(self, assembly.module)
        self.program = PtxProgram(assembly.source)

    def run(self, function: str, lanes: Lanes, memory: Memory, limit: int = STEP_LIMIT) -> Lanes:
        self.body = self.find(function, self.program.bodies)
        functions = {self.assembly.symbol(name): address for name, address in memory.globals.items()}
        self.link(memory, self.program.variables, functions)
        return super().run(function, lanes, memory, limit)

    def evaluate(self, text: str) -> int:
        """A number, `name+8`, `generic(name)+8`, or one byte of those: `0xFF00(name)`."""
        if found := re.fullmatch(r"0xFF(0*)\((.*)\)", text):
            return self.evaluate(found[2]) >> 4 * len(found[1])
        if found := re.fullmatch(r"generic\((.*)\)(.*)", text):
            return self.memory.globals.get(self.assembly.ir_name(found[1]), 0) + _split(f"0{found[2]}")[1]
        name, offset = _split(text)
        return self.value(self.symbols, name) + offset

    def activate(self, function: Function, arguments: Pieces) -> Activation:
        body, registers = self.body, dict(self.symbols)
        for name, variable in (body.parameters | body.results | body.variables).items():
            registers[name] = self.push(variable.size, variable.align, LOCAL)
        pieces, passed = iter(arguments), function.arguments
        if len(passed) != len(body.parameters):  # some back ends leave out what is empty
            passed = [piece for piece in passed if self.layout.pieces(piece.type)]
        for argument, (name, parameter) in zip(passed, body.parameters.items()):
            its_own = [next(pieces) for _ in self.layout.pieces(argument.type)]
            self._pass(argument, its_own, parameter, registers[name])
        index = 0
        while 0 <= index < len(body.statements):
            self.spend(1)
            jump = self.perform(body.statements[index], registers)
            index = index + 1 if jump is None else jump
        yield from ()
        return [
            self.load(LOCAL, registers[name] + offset, self.layout.store_size(type))
            & mask(self.layout.bits(type))
            for name in body.results
            for type, offset in self.layout.pieces(function.return_type)
        ]

    def _pass(self, argument: Argument, pieces: Pieces, parameter: Declared, address: int) -> None:
        if held := argument.attributes.get("byval"):
            self.copy_by_value(argument.type, pieces[0], LOCAL, address, self.layout.size(held))
            return
        for piece, (type, offset) in zip(pieces, self.layout.pieces(argument.type)):
            size = self.layout.store_size(type) if isinstance(parameter.type, ArrayType) else parameter.size
            value = in_register(piece, self.layout.bits(type), argument.attributes)
            self.store(LOCAL, address + offset, size, value)

    def value(self, registers: Registers, text: str) -> int:
        if text in registers:
            return registers[text]
        if text.startswith("!"):
            return ~self.value(registers, text[1:])
        if (position := self.memory.launch.position(text.removeprefix("%"), self.lane)) is not None:
            return position
        return registers.setdefault(text, _literal(text))

    def decode(self, statement: Statement) -> Action:
        """A guard, such as `@%p1` or `@!%p1`, says whether the statement is carried out."""
        action, guard = self._unguarded(statement), re.match(r"@(\S+)", statement.text)
        if not guard:
            return action
        return lambda registers: action(registers) if self.value(registers, guard[1]) & 1 else None

    def _unguarded(self, statement: Statement) -> Action:
        words, operands, labels = statement.name.split("."), statement.operands, self.body.labels
        opcode, kind = words[0], kind_of(words[-1])
        if opcode == "bra":
            target = labels[operands[0]]
            return lambda registers: target
        if opcode == "brx":
            targets = self.body.statements[labels[operands[1]]].operands
            return lambda registers: labels[targets[self.value(registers, operands[0]) & mask(32)]]
        if opcode in ("ret", "exit", "branchtargets"):
            return lambda registers: None if opcode == "branchtargets" else RETURN
        if opcode in ("bar", "barrier"):
            raise Barrier(statement.name)
        if opcode == "trap":
            return _trap
        space = next((SPACES[word] for word in words if word in SPACES), GENERIC)
        if kind and opcode in ("ld", "ldu", "st"):
            return self._access(words, operands, space, kind)
        if kind and opcode == "mov" and "{" in "".join(operands):
            return self._repack(_names(operands[0]), _names(operands[1]), kind.bits)
        if kind and opcode == "stackrestore":
            return lambda registers: self.stack_restore(LOCAL, kind.read(self.value(registers, operands[0])))
        compute = arithmetic(words) or (kind and self._on_pointers(words, space, kind))
        if not compute:
            raise Unsupported(f"running the PTX instruction `{statement.name}`")
        result, *sources = operands

        def assign(registers: Registers) -> None:
            registers[result] = compute(*[self.value(registers, source) for source in sources])

        return assign

    def _on_pointers(self, words: list[str], space: int, kind: NumberType) -> Callable[..., int] | None:
        source, destination = (0, space) if "to" in words else (space, 0)
        actions: dict[str, Callable[..., int]] = {
            "cvta": lambda pointer: self.memory.cast(kind.read(pointer), source, destination),
            "stacksave": lambda: self.stack_save(LOCAL),
            "alloca": lambda size, align=8: self.push(kind.read(size), align or 8, LOCAL),
        }
        return actions.get(words[0])

    def _access(self, words: list[str], operands: list[str], space: int, kind: NumberType) -> Action:
        is_store, volatile = words[0] == "st", "volatile" in words
        place, data = operands if is_store else reversed(operands)
        (base, offset), names, size = _split(place.strip("[]")), _names(data), kind.bits // 8

        def access(registers: Registers) -> None:
            pointer = self.value(registers, base) + offset & mask(self.program.address_bits)
            align = size * len(names)  # for the whole vector
            for index, name in enumerate(names):
                at, how = pointer + index * size, (1 if index else align, volatile)
                if is_store:
                    self.store(space, at, size, self.value(registers, name), *how)
                else:
                    registers[name] = kind.read(self.load(space, at, size, *how))

        return access

    def _repack(self, results: list[str], sources: list[str], bits: int) -> Action:
        """`mov.b64 {%r1, %r2}, %rd1`, and the other way round."""
        narrow, wide = bits // len(sources), bits // len(results)

        def repack(registers: Registers) -> None:
            parts = [self.value(registers, source) & mask(narrow) for source in sources]
            whole = sum(part << narrow * index for index, part in enumerate(parts))
            registers.update({name: whole >> wide * index for index, name in enumerate(results)})

        return repack


def _trap(registers: Registers) -> None:
    raise Fault("the program traps")


def _names(operand: str) -> list[str]:
    return operand.strip("{}").split(",")


def _split(address: str) -> tuple[str, int]:
    """`%rd1+-4` is %rd1 and -4."""
    found = re.fullmatch(r"(.*?)\+?(?<=.)(?:(?<=\+)|(?=-))(-?\d+)", address)
    return (found[1], int(found[2])) if found else (address, 0)


def _literal(text: str) -> int:
    """The value of a number. Any other name is a register that nothing has written."""
    if re.fullmatch(r"0[fF][0-9a-fA-F]{8}|0[dD][0-9a-fA-F]{16}", text):
        return int(text[2:], 16)
    if re.fullmatch(r"-?(0[xX][0-9a-fA-F]+|0|[1-9]\d*)U?", text):
        return int(text.removesuffix("U"), 0)
    if not re.fullmatch(r"[%$\w][\w$]*", text) or text[0].isdigit():
        raise Unsupported(f"the PTX operand `{text}`")
    return garbage(64)
