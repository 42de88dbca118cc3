"""Makes a failing case small: few lanes, small numbers, plain memory."""

from collections.abc import Callable, Iterator, Sequence

from dagkit.execute.arguments import Case, Parameter
from dagkit.execute.reference import Outcome
from dagkit.execute.wording import region_at
from dagkit.ir.semantics import from_float, mask, signed
from dagkit.ir.types import FloatType, IntType


def shrink(
    outcome: Outcome,
    parameters: Sequence[Parameter],
    still_fails: Callable[[Case], Outcome | None],
    attempts: int,
) -> Outcome:
    """Take the first simpler case that still fails, until none does or the attempts are used up."""
    tried: set[object] = set()
    while True:
        for simpler in _simpler_cases(outcome, parameters):
            key = (
                tuple(simpler.lanes.items()),
                tuple(hash(bytes(each.data)) for each in simpler.memory.regions),
            )
            if key in tried:
                continue
            if len(tried) == attempts:
                return outcome
            tried.add(key)
            if smaller := still_fails(simpler):
                outcome = smaller
                break
        else:
            return outcome


def _simpler_cases(outcome: Outcome, parameters: Sequence[Parameter]) -> Iterator[Case]:
    case = outcome.case
    rows = list(case.lanes.items())
    size = len(rows) // 2
    while size:
        for start in range(0, len(rows), size):
            yield case._replace(lanes=dict(rows[:start] + rows[start + size :]))
        size //= 2
    if max(case.lanes) >= len(rows):
        yield case._replace(lanes=dict(enumerate(case.lanes.values())))
    for lane, pieces in rows:
        for index, parameter in enumerate(parameters):
            for value in _simpler_values(pieces[index], parameter):
                changed = case.lanes if parameter.is_uniform else {lane: pieces}
                edits = {each: (*old[:index], value, *old[index + 1 :]) for each, old in changed.items()}
                yield case._replace(lanes=case.lanes | edits)
    touched = (region_at(address, case.memory) for address in (*outcome.read, *outcome.writers)[::4][:64])
    for start in sorted({each.start for each in touched if each and each.name.startswith("buffer")}):
        memory = case.memory.copy()
        data = memory.find(start, 0).data
        if any(data):
            data[:] = bytes(len(data))
            yield case._replace(memory=memory)


def _simpler_values(value: int, parameter: Parameter) -> list[int]:
    bits = parameter.bits
    if isinstance(parameter.type, FloatType):
        plain = [from_float(each, bits) for each in (0, 1, -1, 2)]
        return plain[: plain.index(value)] if value in plain else plain
    if not isinstance(parameter.type, IntType):
        return []
    number = signed(value, bits)
    sign = -1 if number < 0 else 1
    nearer = (
        0,
        1,
        sign,
        sign * (abs(number) % 256),
        sign * (abs(number) >> 8),
        sign * (abs(number) >> 1),
        number - sign,
    )
    return [each & mask(bits) for each in nearer if (abs(each), each < 0) < (abs(number), number < 0)]
