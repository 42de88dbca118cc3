"""Calls a function on a user's arguments: `dagkit run` and `Result.run`."""

import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from dagkit.dag.semantics import MemoryModel
from dagkit.errors import Error, Source
from dagkit.ir.types import IntType, Type
from dagkit.ir.values import Function, Module
from dagkit.ops import from_float
from dagkit.run.arguments import GivenCase, from_numpy, to_python, to_text
from dagkit.run.calls import definition
from dagkit.run.executor import WAVE_SIZE, Assembly, Executor, Fault
from dagkit.run.interpreter import Interpreter, initial_memory
from dagkit.run.launch import Launch, refuse_barriers


class Target(Protocol):
    """What running code asks of a target."""

    memory_model: MemoryModel

    def executor(self, assembly: Assembly) -> Executor: ...
    def signatures(self, source: Source, function: str, argument_count: int) -> Module: ...


class Runnable(NamedTuple):
    """Code that is ready to be called."""

    target: Target
    module: Module  # gives the signatures and the global variables
    executor: Executor


class AssemblyFile(NamedTuple):
    """GPU assembly that comes without its IR."""

    target: Target
    source: Source

    def runnable(self, function: str, argument_count: int) -> Runnable:
        module = self.target.signatures(self.source, function, argument_count)
        return Runnable(self.target, module, self.target.executor(Assembly(self.source, module)))


def from_ir(module: Module, target: Target) -> Runnable:
    return Runnable(target, module, Interpreter(module))


def from_assembly(source: Source, target: Target, stage: str = "asm") -> AssemblyFile:
    if stage != "asm":
        raise Error(f"{source.name} is assembly, so it has no `{stage}` stage")
    return AssemblyFile(target, source)


def run(subject: Runnable | AssemblyFile, function: str, *arguments: Any) -> Any:
    """The function's result: an unsigned integer, a float, a tuple of pieces, or None.

    If any argument is a list, there is one call or lane for each position, and a list of results. A struct or
    vector is a tuple. A pointer may be a bytearray, which then shows what was stored.
    """
    arguments = tuple(map(from_numpy, arguments))
    calls = [[to_python(*piece) for piece in call] for call in _call(subject, function, arguments)]
    results = [tuple(call) if len(call) > 1 else next(iter(call), None) for call in calls]
    return results if any(map(_is_list, arguments)) else results[0]


def run_words(subject: Runnable | AssemblyFile, function: str, words: Sequence[str]) -> list[str]:
    """The same for the command line, where a list has commas. Gives a line for each result."""
    columns = [list(map(read_number, word.removesuffix(",").split(","))) for word in words]
    calls = _call(subject, function, [column if len(column) > 1 else column[0] for column in columns])
    return [" ".join(to_text(*piece) for piece in call) for call in calls if call]


def read_number(word: str) -> int | float:
    try:
        is_integer = re.fullmatch(r"\s*[-+]?(\d+|(0[xob][\da-f]+))\s*", word, re.IGNORECASE)
        return int(word, 0 if is_integer[2] else 10) if is_integer else float(word)
    except ValueError:
        raise Error(f"{word!r} is not a number, such as 7, -1, 0xff or 2.5") from None


def _call(
    subject: Runnable | AssemblyFile, name: str, arguments: Sequence[Any]
) -> list[list[tuple[int, Type, int]]]:
    """For each call, each piece of its result with that piece's type and width."""
    is_bare = isinstance(subject, AssemblyFile)
    runnable = subject.runnable(name, len(arguments)) if isinstance(subject, AssemblyFile) else subject
    target, module, executor = runnable
    function, rows = definition(module, name), _rows(arguments)
    memory = initial_memory(module, target.memory_model)
    if memory.model.is_wave and len(rows) > WAVE_SIZE:
        raise Error(f"a wave has {WAVE_SIZE} lanes, but the lists have {len(rows)} entries")
    refuse_barriers(module, function)
    memory.launch = Launch(grid=(math.ceil(len(rows) / WAVE_SIZE), 1, 1))
    if is_bare:
        rows = [_floats_as_bits(row, function) for row in rows]
    given = GivenCase(function, rows, memory)
    try:
        results = executor.run(function.name, given.case.lanes, memory) if rows else {}
    except Fault as fault:
        if fault.lane is not None and len(rows) > 1:
            fault.cause += f" ({'lane' if memory.model.is_wave else 'call'} {fault.lane})"
        raise
    given.copy_back()
    types = [piece.type for piece in module.layout.pieces(function.return_type)]
    widths = list(map(module.layout.bits, types))
    return [list(zip(results[lane], types, widths)) for lane in given.case.lanes]


def _is_list(argument: Any) -> bool:
    return isinstance(argument, list | range)


def _rows(arguments: Sequence[Any]) -> list[list[Any]]:
    lengths = sorted({len(argument) for argument in arguments if _is_list(argument)})
    if len(lengths) > 1:
        raise Error(f"the lists must be of one length, not {' and '.join(map(str, lengths))}")
    positions = range(lengths[0] if lengths else 1)
    return [
        [argument[index] if _is_list(argument) else argument for argument in arguments] for index in positions
    ]


def _floats_as_bits(row: list[Any], function: Function) -> list[Any]:
    """Assembly does not say that a parameter is a float, but an argument such as 2.5 does."""
    types = [*(argument.type for argument in function.arguments), *[None] * len(row)]
    return [
        from_float(value, type.bits)
        if isinstance(value, float) and isinstance(type, IntType) and type.bits >= 32
        else value
        for value, type in zip(row, types)
    ]
