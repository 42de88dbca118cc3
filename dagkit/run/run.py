"""Calls a function on a user's arguments: `dagkit run` and `Result.run`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from dagkit.errors import Error, Source
from dagkit.ir.semantics import from_float
from dagkit.ir.types import IntType, Type
from dagkit.ir.values import Function, Module
from dagkit.run import simulators, stages
from dagkit.run.arguments import GivenCase, to_python, to_text
from dagkit.run.executor import WAVE_SIZE, Assembly, Executor, Fault
from dagkit.run.interpreter import Interpreter, initial_memory
from dagkit.run.runner import definition

if TYPE_CHECKING:
    from dagkit.compiler import Compilation


class Standalone(NamedTuple):
    """Code that runs without being compiled: IR, or GPU assembly."""

    target: str
    code: Module | Source


def from_ir(module: Module, target: str) -> Standalone:
    return Standalone(target, module)


def from_assembly(source: Source, target: str) -> Standalone:
    return Standalone(target, source)


def run(subject: Compilation | Standalone, function: str, *arguments: Any, stage: str = "asm") -> Any:
    """The function's result: an unsigned integer, a float, a tuple of pieces, or None.

    If any argument is a list, there is one call or lane for each position, and a list of results. A struct or
    vector is a tuple. A pointer may be a bytearray, which then shows what was stored.
    """
    arguments = tuple(each.tolist() if hasattr(each, "tolist") else each for each in arguments)  # from NumPy
    calls = [[to_python(*piece) for piece in call] for call in _call(subject, function, arguments, stage)]
    results = [tuple(call) if call[1:] else next(iter(call), None) for call in calls]
    return results if any(isinstance(each, list | range) for each in arguments) else results[0]


def run_words(
    subject: Compilation | Standalone, function: str, words: Sequence[str], stage: str = "asm"
) -> list[str]:
    """The same for the command line, where a list has commas. Gives a line for each result."""
    columns = [[read_number(each) for each in word.removesuffix(",").split(",")] for word in words]
    calls = _call(subject, function, [column if column[1:] else column[0] for column in columns], stage)
    return [" ".join(to_text(*piece) for piece in call) for call in calls if call]


def read_number(word: str) -> int | float:
    try:
        is_integer = re.fullmatch(r"\s*[-+]?(\d+|(0[xob][\da-f]+))\s*", word, re.IGNORECASE)
        return int(word, 0 if is_integer[2] else 10) if is_integer else float(word)
    except ValueError:
        raise Error(f"{word!r} is not a number, such as 7, -1, 0xff or 2.5") from None


def _call(
    subject: Compilation | Standalone, name: str, arguments: Sequence[Any], stage: str
) -> list[list[tuple[int, Type, int]]]:
    """For each call, each piece of its result with that piece's type and width."""
    target, module, executor = _prepare(subject, name, len(arguments), stage)
    function, memory, rows = definition(module, name), initial_memory(module, target), _rows(arguments)
    if memory.model.is_wave and len(rows) > WAVE_SIZE:
        raise Error(f"a wave has {WAVE_SIZE} lanes, but the lists have {len(rows)} entries")
    if isinstance(subject, Standalone) and isinstance(subject.code, Source):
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


def _prepare(
    subject: Compilation | Standalone, name: str, count: int, stage: str
) -> tuple[str, Module, Executor]:
    if not isinstance(subject, Standalone):
        definition(subject.original, name)
        return subject.target.name, subject.original, stages.executor(subject, stage)
    target, code = subject
    if isinstance(code, Module):
        return target, code, Interpreter(code)
    if stage != "asm":
        raise Error(f"{code.name} is assembly, so it has no `{stage}` stage")
    module = simulators.signatures(code, target, name, count)
    return target, module, simulators.simulator(Assembly(code, module), target)


def _rows(arguments: Sequence[Any]) -> list[list[Any]]:
    lengths = sorted({len(each) for each in arguments if isinstance(each, list | range)})
    if lengths[1:]:
        raise Error(f"the lists must be of one length, not {' and '.join(map(str, lengths))}")
    positions = range(lengths[0] if lengths else 1)
    return [
        [each[index] if isinstance(each, list | range) else each for each in arguments] for index in positions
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
