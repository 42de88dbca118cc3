"""Makes a failing case small: few lanes, small numbers, plain memory."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain

from dagkit.check.reference import Outcome
from dagkit.check.wording import pointee, region_at
from dagkit.ir.types import FloatType, PointerType
from dagkit.ops import from_float, mask, signed
from dagkit.run.arguments import Case, Parameter
from dagkit.run.memory import Memory
from dagkit.run.regions import Region

Parameters = Sequence[Parameter]


def shrink(
    outcome: Outcome, parameters: Parameters, still_fails: Callable[[Case], Outcome | None], attempts: int
) -> Outcome:
    """Take the first simpler case that still fails, until none does or the attempts are used up."""
    tried: set[object] = set()
    simpler = _simpler_cases(outcome, parameters)
    while len(tried) < attempts and (case := next(simpler, None)):
        key = (tuple(case.lanes.items()), hash(b"".join(each.data for each in _buffers(case.memory))))
        if key not in tried:
            tried.add(key)
            if smaller := still_fails(case):
                outcome, simpler = smaller, _simpler_cases(smaller, parameters)
    _renumber_buffers(outcome, parameters)
    return outcome


def _simpler_cases(outcome: Outcome, parameters: Parameters) -> Iterator[Case]:
    return chain(_fewer_lanes(outcome.case), _smaller_arguments(outcome.case, parameters), _zeroed(outcome))


def _fewer_lanes(case: Case) -> Iterator[Case]:
    rows = list(case.lanes.items())
    size = len(rows) // 2
    while size:
        for start in range(0, len(rows), size):
            yield case._replace(lanes=dict(rows[:start] + rows[start + size :]))
        size //= 2
    if max(case.lanes) >= len(rows):
        yield case._replace(lanes=dict(enumerate(case.lanes.values())))


def _smaller_arguments(case: Case, parameters: Parameters) -> Iterator[Case]:
    for lane, pieces in case.lanes.items():
        for index, (piece, parameter) in enumerate(zip(pieces, parameters)):
            if isinstance(parameter.type, PointerType):
                choices = _towards_origin(case, lane, index, parameters)
            else:
                choices = [{index: value} for value in _smaller_numbers(piece, parameter)]
            for edits in choices:
                lanes = case.lanes if parameter.is_uniform else {lane: pieces}
                edited = {
                    each: tuple(edits.get(i, old) for i, old in enumerate(lanes[each])) for each in lanes
                }
                yield case._replace(lanes=case.lanes | edited)


def _smaller_numbers(value: int, parameter: Parameter) -> list[int]:
    bits = parameter.bits
    if isinstance(parameter.type, FloatType):
        plain = [from_float(each, bits) for each in (0, 1, -1, 2)]
        return plain[: plain.index(value)] if value in plain else plain
    number = signed(value, bits)
    sign, size = -1 if number < 0 else 1, abs(number)
    power_below = 1 << size.bit_length() >> 1
    sizes = (1, size % 256, size >> 8, power_below, size >> 1, size - 1 if size < 256 else size - size // 8)
    nearer = (0, 1, *(sign * each for each in sizes))
    return [each & mask(bits) for each in nearer if (abs(each), each < 0) < (size, number < 0)]


def _towards_origin(case: Case, lane: int, index: int, parameters: Parameters) -> list[dict[int, int]]:
    """Move a pointer to the start of its buffer: with those after it in the same buffer, or alone."""
    pieces = case.lanes[lane]
    places = [pointee(piece, each.type, case.memory, lane) for piece, each in zip(pieces, parameters)]
    if (place := places[index]) is None or not (offset := place.offset):
        return []
    together = [i for i, each in enumerate(places) if each and each.region is place.region and i >= index]
    return [{i: pieces[i] - offset for i in moved} for moved in (together, [index])]


def _zeroed(outcome: Outcome) -> Iterator[Case]:
    for buffer in _touched(outcome):
        if any(buffer.data):
            memory = outcome.case.memory.copy()
            memory.find(buffer.start, 0).data[:] = bytes(len(buffer.data))
            yield outcome.case._replace(memory=memory)


def _buffers(memory: Memory) -> list[Region]:
    return [each for each in memory.regions if each.name.startswith("buffer")]


def _touched(outcome: Outcome) -> list[Region]:
    memory = outcome.case.memory
    touched = (region_at(address, memory) for address, _ in (*outcome.first_reads[:32], *outcome.stores[:32]))
    starts = {each.start for each in touched if each}
    return [each for each in _buffers(memory) if each.start in starts]


def _renumber_buffers(outcome: Outcome, parameters: Parameters) -> None:
    """The buffers that the arguments point into come first."""
    lanes, memory = outcome.case
    places = (
        pointee(x, each.type, memory, lane) for lane in lanes for x, each in zip(lanes[lane], parameters)
    )
    regions = (*(each.region for each in places if each), *_touched(outcome), *_buffers(memory))
    starts = dict.fromkeys(each.start for each in regions if each.name.startswith("buffer"))
    for number, start in enumerate(starts, 1):
        memory.find(start, 0).name = outcome.memory.find(start, 0).name = f"buffer{number}"
