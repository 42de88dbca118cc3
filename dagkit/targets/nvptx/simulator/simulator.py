"""Runs PTX, one thread after another.

A register holds a Python integer. Each instruction reads as many of its bits as the instruction's type says.
"""

import re
from collections.abc import Callable

from dagkit.errors import Error, Unsupported
from dagkit.ir.semantics import mask
from dagkit.ir.types import Type
from dagkit.ir.values import Argument, Function
from dagkit.run.calls import Pieces, in_register
from dagkit.run.executor import STEP_LIMIT, Assembly, Fault, Lanes
from dagkit.run.launch import Barrier
from dagkit.run.memory import Memory, garbage
from dagkit.run.models import special_register
from dagkit.run.sequential import Activation, SequentialExecutor
from dagkit.targets.nvptx.simulator.arithmetic import Kind, arithmetic, kind_of
from dagkit.targets.nvptx.simulator.reader import SPACES, Body, Program, Statement, Variable

LOCAL = SPACES["local"]
RETURN = -1

Registers = dict[str, int]  # and the addresses of variables, and the values of literals
Action = Callable[[Registers], int | None]  # returns where to jump, if anywhere


class PtxSimulator(SequentialExecutor):
    def __init__(self, assembly: Assembly) -> None:
        super().__init__(assembly.module)
        self.assembly, self.program = assembly, Program(assembly.source)
        self.addresses: Registers = {}
        self._actions: dict[str, dict[int, Action]] = {}

    def run(self, function: str, lanes: Lanes, memory: Memory, limit: int = STEP_LIMIT) -> Lanes:
        self.memory = memory
        self.addresses = {self.assembly.symbol(name): address for name, address in memory.globals.items()}
        for each in self.program.variables:
            name = self.assembly.ir_name(each.name)
            self.addresses[each.name] = memory.define(name, each.space, each.size, each.align)
        for each in self.program.variables:
            if each.values is not None:
                memory.initialize(self.assembly.ir_name(each.name), self._contents(each, each.values))
        return super().run(function, lanes, memory, limit)

    def _contents(self, variable: Variable, values: list[str]) -> bytes:
        bits = variable.element.bits
        return b"".join((self._initial(each) & mask(bits)).to_bytes(bits // 8, "little") for each in values)

    def _initial(self, text: str) -> int:
        """A number, `name+8`, `generic(name)+8`, or one byte of those: `0xFF00(name)`."""
        if found := re.fullmatch(r"0xFF(0*)\((.*)\)", text):
            return self._initial(found[2]) >> 4 * len(found[1])
        if found := re.fullmatch(r"generic\((.*)\)(.*)", text):
            return self.memory.globals.get(self.assembly.ir_name(found[1]), 0) + _split(found[2])[1]
        name, offset = _split(text)
        return self.value(self.addresses, name) + offset

    def activate(self, function: Function, arguments: Pieces) -> Activation:
        body = self.program.bodies.get(self.assembly.symbol(function.name))
        if body is None:
            raise Error(f"the PTX does not define {function.name}")
        registers = dict(self.addresses)
        for each in (*body.parameters, *body.results, *body.variables):
            registers[each.name] = self.push(each.size, each.align, LOCAL)
        pieces = iter(arguments)
        passed = function.arguments
        if len(passed) != len(body.parameters):  # some back ends leave out what is empty
            passed = [each for each in passed if self.layout.pieces(each.type)]
        for argument, parameter in zip(passed, body.parameters):
            its_own = [next(pieces) for _ in self.layout.pieces(argument.type)]
            self._pass(argument, its_own, parameter, registers[parameter.name])
        self._execute(body, self._actions.setdefault(function.name, {}), registers)
        yield from ()
        return [
            self.load(LOCAL, registers[each.name] + offset, self.layout.store_size(type))
            & mask(self.layout.bits(type))
            for each in body.results
            for type, offset in self.layout.pieces(function.return_type)
        ]

    def _pass(self, argument: Argument, pieces: Pieces, parameter: Variable, place: int) -> None:
        held = argument.attributes.get("byval")
        if isinstance(held, Type):
            self.copy_by_value(argument.type, pieces[0], LOCAL, place, self.layout.size(held))
            return
        for piece, (type, offset) in zip(pieces, self.layout.pieces(argument.type)):
            size = parameter.size if parameter.length is None else self.layout.store_size(type)
            value = in_register(piece, self.layout.bits(type), argument.attributes)
            self.store(LOCAL, place + offset, size, value)

    def _execute(self, body: Body, actions: dict[int, Action], registers: Registers) -> None:
        index = 0
        while 0 <= index < len(body.statements):
            statement = body.statements[index]
            self.spend(1)
            try:
                action = actions.get(index) or actions.setdefault(index, self._decode(statement, body))
                is_skipped = statement.guard and not self.value(registers, statement.guard) & 1
                jump = None if is_skipped else action(registers)
            except Error as error:
                error.position = statement.position
                raise
            except (IndexError, KeyError, TypeError, ValueError) as error:
                raise Error("these are not the operands of this instruction", statement.position) from error
            index = index + 1 if jump is None else jump

    def value(self, registers: Registers, text: str) -> int:
        if text in registers:
            return registers[text]
        if text.startswith("!"):
            return ~self.value(registers, text[1:])
        if (position := special_register(text.removeprefix("%"), self.lane)) is not None:
            return position
        return registers.setdefault(text, _literal(text))

    def _decode(self, statement: Statement, body: Body) -> Action:
        (opcode, *modifiers), operands = statement.words, statement.operands
        if opcode == "bra":
            target = body.labels[operands[0]]
            return lambda registers: target
        if opcode == "brx":
            targets = body.statements[body.labels[operands[1]]].operands
            return lambda registers: body.labels[targets[self.value(registers, operands[0]) & mask(32)]]
        if opcode in ("ret", "exit", "branchtargets"):
            return lambda registers: RETURN if opcode in ("ret", "exit") else None
        if opcode in ("bar", "barrier"):
            raise Barrier(".".join(statement.words))
        if opcode == "trap":
            raise Fault("the program traps")
        kind = kind_of(statement.words[-1])
        space = next((SPACES[word] for word in modifiers if word in SPACES), 0)
        if kind and opcode in ("ld", "ldu", "st"):
            return self._access(statement, space, kind)
        if kind and opcode == "mov" and "{" in "".join(operands):
            return self._repack(_names(operands[0]), _names(operands[1]), kind.bits)
        if kind and opcode == "stackrestore":
            return lambda registers: self.stack_restore(LOCAL, kind.read(self.value(registers, operands[0])))
        compute = arithmetic(statement.words) or (kind and self._on_pointers(statement.words, space, kind))
        if not compute:
            raise Unsupported(f"running the PTX instruction `{'.'.join(statement.words)}`")
        result, *sources = operands

        def assign(registers: Registers) -> None:
            registers[result] = compute(*[self.value(registers, each) for each in sources])

        return assign

    def _on_pointers(self, words: list[str], space: int, kind: Kind) -> Callable[..., int] | None:
        source, destination = (0, space) if "to" in words else (space, 0)
        actions: dict[str, Callable[..., int]] = {
            "cvta": lambda pointer: self.memory.cast(kind.read(pointer), source, destination),
            "stacksave": lambda: self.stack_save(LOCAL),
            "alloca": lambda size, align=8: self.push(kind.read(size), align or 8, LOCAL),
        }
        return actions.get(words[0])

    def _access(self, statement: Statement, space: int, kind: Kind) -> Action:
        is_store, volatile = statement.words[0] == "st", "volatile" in statement.words
        place, data = statement.operands if is_store else reversed(statement.operands)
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
            whole = sum(
                (self.value(registers, each) & mask(narrow)) << narrow * i for i, each in enumerate(sources)
            )
            registers.update({name: whole >> wide * index for index, name in enumerate(results)})

        return repack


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
