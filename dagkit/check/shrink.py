"""Makes a failing case small (few lanes, small numbers, plain memory), and a counterexample of it."""

from collections.abc import Callable, Iterator, Sequence

from dagkit.check.reference import Difference, Outcome
from dagkit.check.wording import Counterexample, bytes_text, place_text, pointee, value_text
from dagkit.ir.types import FloatType, PointerType
from dagkit.ops import from_float, mask, signed
from dagkit.run.arguments import Case, Parameter, parameters
from dagkit.run.launch import Launch
from dagkit.run.memory import FIRST_HIGH_OBJECT, Memory
from dagkit.run.regions import Region

READS_SHOWN = 4

Parameters = Sequence[Parameter]


def shrink(
    outcome: Outcome, parameters: Parameters, still_fails: Callable[[Case], Outcome | None], attempts: int
) -> Outcome:
    """Take the first simpler case that still fails, until none does or the attempts are used up."""
    tried: set[object] = set()
    simpler = _simpler_cases(outcome, parameters)
    while len(tried) < attempts and (case := next(simpler, None)):
        contents = hash(b"".join(each.data for each in _buffers(case.memory)))
        key = (tuple(case.lanes.items()), contents, case.memory.launch, case.memory.callee_seed)
        if key not in tried:
            tried.add(key)
            if smaller := still_fails(case):
                outcome, simpler = smaller, _simpler_cases(smaller, parameters)
    _renumber_buffers(outcome, parameters)
    return outcome


def _simpler_cases(outcome: Outcome, parameters: Parameters) -> Iterator[Case]:
    yield from _fewer_lanes(outcome.case)
    yield from _plainer_world(outcome.case)
    yield from _smaller_arguments(outcome.case, parameters)
    yield from _zeroed(outcome)


def _plainer_world(case: Case) -> Iterator[Case]:
    """The first block of a launch, and callees that write nothing."""
    for setting, plain in (("launch", Launch()), ("callee_seed", 0)):
        if getattr(case.memory, setting) != plain:
            memory = case.memory.copy()
            setattr(memory, setting, plain)
            yield case._replace(memory=memory)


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
    touched = (memory.region_at(address) for address, _ in (*outcome.first_reads[:32], *outcome.stores[:32]))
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


def counterexample(outcome: Outcome, difference: Difference) -> Counterexample:
    """The inputs are each lane's arguments, the first memory that is read, and whatever else is unusual."""
    (lanes, memory), function = outcome.case, outcome.reference.function
    is_wave, lines = memory.model.is_wave, []
    for lane, pieces in lanes.items():
        named = zip(parameters(function, memory), pieces)
        text = ", ".join(f"{each.name} = {value_text(x, each.type, memory, lane)}" for each, x in named)
        lines.append(f"lane {lane}: " * bool(is_wave or lane) + (text or "no arguments"))
    for address, size in outcome.first_reads[:READS_SHOWN]:
        if region := memory.region_at(address):
            offsets = range(address - region.start, address - region.start + size)
            changed = ", since the program has changed it" * (region.is_global and region.is_changed)
            lines.append(f"{place_text(address, memory)} holds {bytes_text(region, offsets)}{changed}")
    lines += _circumstances(outcome)
    what, expected, got, wrong, _ = difference
    wrong = next(iter(lanes)) if len(lanes) == 1 else wrong
    return Counterexample(function.name, lanes, tuple(lines), what, expected, got, wrong if is_wave else None)


def _circumstances(outcome: Outcome) -> Iterator[str]:
    memory = outcome.case.memory
    for buffer in _buffers(memory):
        if buffer.is_trimmed:
            yield f"{buffer.name} has only {len(buffer.data)} bytes"
        if buffer.start & mask(40) >= FIRST_HIGH_OBJECT and buffer in _touched(outcome):
            yield f"{buffer.name} is at {buffer.start + buffer.origin:#x}, above 4 GiB"
    reached = (each for plan in outcome.memory.planned.values() for each in plan)
    if memory.callees_write and any("write" in each.actions for each in reached):
        yield "a function that has no body here overwrites the memory that it can reach"
    if memory.launch != Launch():
        shape, block, grid, first = memory.launch
        yield f"this is block {block} in a grid of {grid}; of its {shape} threads, lane 0 is number {first}"
