"""What a case should give, according to the interpreter, and how another outcome departs from it."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile
from typing import NamedTuple

from dagkit.check.wording import MAX_BYTES, Pointee, bytes_text, effect_text, value_text
from dagkit.ir.addresses import space_of
from dagkit.ir.values import Function, Instruction
from dagkit.ops import mask
from dagkit.run.arguments import Case
from dagkit.run.calls import LIBRARY, Pieces
from dagkit.run.executor import Fault, Lanes
from dagkit.run.interpreter import Interpreter
from dagkit.run.memory import Memory, SideEffect
from dagkit.run.nondet import kind_of, refines
from dagkit.run.outside import note_store, plan_call
from dagkit.run.regions import Region

STACK_SHIFT = 0x41_4151  # changes every byte of a stack address that depends on the executor
TURNING = {"icmp", "fcmp", "switch", "udiv", "urem", "sdiv", "srem"}  # each has a rare operand that matters


class Difference(NamedTuple):
    what: str
    expected: str
    got: str
    lane: int | None = None
    key: Hashable = None  # says which observation this is


@dataclass
class Outcome:
    """A run of the lanes of a case that can be relied on."""

    reference: Reference
    case: Case
    memory: Memory
    results: dict[int, list[int]] = field(default_factory=dict)
    steps: int = 0
    first_reads: list[tuple[int, int]] = field(default_factory=list)  # address and size
    stores: list[tuple[int, int]] = field(default_factory=list)
    read: set[int] = field(default_factory=set)
    writers: dict[int, int | None] = field(default_factory=dict)  # each address's lane, or None for several
    instructions: dict[int, Instruction] = field(default_factory=dict)  # the first access at each address
    operands: dict[Instruction, list[Pieces]] = field(default_factory=dict)  # the first of each in TURNING

    @property
    def limit(self) -> int:
        """The steps that a variant of this case may take."""
        return 2 * self.steps + 1500

    def start(self) -> Memory:
        """The memory for another executor to begin with."""
        memory = self.case.memory.copy()
        memory.planned = self.memory.planned
        return memory


class Reference:
    def __init__(self, interpreter: Interpreter, function: Function) -> None:
        self.interpreter, self.function = interpreter, function
        self.work = 0  # so far, in the interpreter's steps
        self.last_fault: Fault | None = None

    def outcome(self, case: Case, limit: int, stack_shift: int = 0) -> Outcome | None:
        """Run a case without the lanes that have undefined behaviour, do not end, or race with another."""
        while case.lanes:
            outcome = Outcome(self, case, case.memory.copy())
            outcome.memory.stack_pointer = dict.fromkeys(case.lanes, case.memory.model.stack + stack_shift)
            self.work += sum(len(each.data) for each in case.memory.regions if each.writable) // 4096
            kept = {lane: pieces for lane, pieces in case.lanes.items() if self._run(outcome, lane, limit)}
            if kept == case.lanes:
                return outcome
            case = case._replace(lanes=kept)
        return None

    def _run(self, outcome: Outcome, lane: int, limit: int) -> bool:
        accesses = outcome.memory.accesses = []
        self.interpreter.watch = partial(self._watch, outcome, lane)
        try:
            results = self.interpreter.run(
                self.function.name, {lane: outcome.case.lanes[lane]}, outcome.memory, limit
            )
            if self.interpreter.unsure:
                raise Fault(self.interpreter.unsure)
            _note_accesses(outcome, lane, accesses)
        except Fault as fault:
            self.last_fault = fault
            return False
        finally:
            self.work += self.interpreter.steps
            self.interpreter.watch = None
        outcome.results[lane] = list(results[lane])
        outcome.steps += self.interpreter.steps
        return True

    def _watch(self, outcome: Outcome, lane: int, instruction: Instruction, operands: list[Pieces]) -> None:
        memory, opcode = outcome.memory, instruction.opcode
        if opcode in ("load", "store"):
            address = memory.address(space_of(instruction.operands[-1]), operands[-1][0], lane)
            outcome.instructions.setdefault(address, instruction)
            if opcode == "store":
                note_store(memory, instruction.operands[0], operands[0])
        elif opcode in TURNING:
            outcome.operands.setdefault(instruction, operands)
        elif opcode == "call" and not instruction.intrinsic and not memory.model.is_wave:
            callee = self.interpreter.function_at(operands[-1][0])
            if not callee.blocks and callee.name not in LIBRARY:
                plan_call(memory, instruction, callee, [piece for each in operands[:-1] for piece in each])

    def difference(
        self, expected: Outcome, results: Lanes, memory: Memory, volatile: bool
    ) -> Difference | None:
        """The first departure that the IR does not allow. Where the stack lies is not specified."""
        excused: set[Hashable] | None = None
        for each in self._differences(expected, results, memory, volatile):
            if excused is None:
                moved = self.outcome(expected.case, 2 * expected.steps, STACK_SHIFT)
                if moved is None or len(moved.results) != len(expected.results):
                    return None
                excused = {
                    other.key for other in self._differences(expected, moved.results, moved.memory, True)
                }
            if each.key not in excused:
                return each
        return None

    def _differences(
        self, expected: Outcome, results: Lanes, memory: Memory, volatile: bool
    ) -> Iterator[Difference]:
        types = [piece.type for piece in memory.layout.pieces(self.function.return_type)]
        for lane, pieces in expected.results.items():
            for index, (type, wanted, got) in enumerate(zip(types, pieces, results[lane])):
                got = got if kind_of(got) else got & mask(memory.layout.bits(type))
                if not refines(got, wanted):
                    what = f"piece {index} of the result" if types[1:] else "the result"
                    texts = (value_text(each, type, expected.memory, lane) for each in (wanted, got))
                    yield Difference(what, next(texts), next(texts), lane, ("result", lane, index))
        regions = {region.start: region for region in memory.regions}
        for region in expected.memory.regions:
            if not region.on_stack:
                yield from _in_memory(expected, region, regions[region.start])
        if expected.memory.effects or memory.effects:
            for lane in expected.results:
                yield from _in_effects(expected, memory, lane, volatile)


def _note_accesses(outcome: Outcome, lane: int, accesses: list[tuple[int, int, bool]]) -> None:
    """Lanes may write the same byte, which is then not compared, but none may read what another writes."""
    read: set[int] = set()
    written: set[int] = set()
    for address, size, is_store in dict.fromkeys(accesses):
        if size and (is_store or address not in written):
            (outcome.stores if is_store else outcome.first_reads).append((address, size))
        (written if is_store else read).update(range(address, address + size))
    if not (outcome.read.isdisjoint(written) and outcome.writers.keys().isdisjoint(read)):
        raise Fault("lanes race on the same memory")
    outcome.read |= read
    outcome.writers.update({address: None if address in outcome.writers else lane for address in written})


def _in_memory(expected: Outcome, wanted: Region, got: Region) -> Iterator[Difference]:
    if wanted is got or (wanted.data == got.data and (not got.kinds or got.kinds == wanted.kinds)):
        return

    def is_wrong(offset: int) -> bool:
        is_contested = expected.writers.get(wanted.start + offset, 0) is None
        return not is_contested and not refines(got.get(offset, 1), wanted.get(offset, 1))

    suspects = (offset for offset, (a, b) in enumerate(zip(wanted.data, got.data)) if a != b or got.kinds)
    for offset in filter(is_wrong, suspects):
        address = wanted.start + offset
        stores = (range(start, start + size) for start, size in reversed(expected.stores))
        stray = list(takewhile(is_wrong, range(offset, len(got.data))[:8]))
        showable = (each for each in stores if address in each and len(each) <= MAX_BYTES)
        whole = next(showable, range(address, address + len(stray)))
        shown = range(whole.start - wanted.start, whole.stop - wanted.start)
        wanted_text, got_text = bytes_text(wanted, shown), bytes_text(got, shown)
        first = expected.case.memory.region_at(address)
        if first and got_text == bytes_text(first, shown):
            got_text += ", as at the start"
        what = f"memory at {Pointee(wanted, shown.start - wanted.origin)}"
        yield Difference(what, wanted_text, got_text, expected.writers.get(address), address)


def _in_effects(outcome: Outcome, got: Memory, lane: int, volatile: bool) -> Iterator[Difference]:
    """An access may be split into several, and those may come in any order."""
    wanted = outcome.memory
    expected, seen = (
        [effect for effect in memory.effects if effect.lane == lane and (volatile or effect.kind == "call")]
        for memory in (wanted, got)
    )
    parts = iter(seen)
    for number, effect in enumerate([*expected, None], 1):
        other = _join(parts, len(effect.values) if effect else 0)
        if effect and other and effect[:3] == other[:3] and len(effect.values) == len(other.values):
            pairs = enumerate(zip(other.values, effect.values) if effect.kind != "load" else ())
            keys = [(lane, number, index) for index, pair in pairs if not refines(*pair)]
        else:
            keys = [(lane, number, -1)] if effect or other else []
        for key in keys:
            what = f"volatile access or call number {number}"
            yield Difference(what, effect_text(effect, wanted), effect_text(other, wanted), lane, key)
        for regions in zip(effect.seen, other.seen) if effect and other else ():
            for each in _in_memory(outcome, *regions):
                what = f"{each.what} when @{effect and effect.place} is called"
                yield each._replace(what=what, key=(lane, number, "memory", each.key))


def _join(effects: Iterator[SideEffect], size: int) -> SideEffect | None:
    """The next effect or, if the next few accesses cover `size` adjacent bytes, those as one."""
    first = next(effects, None)
    if first is None or first.kind == "call":
        return first
    parts = [first]
    while sum(len(each.values) for each in parts) < size and (part := next(effects, None)):
        parts.append(part)
    if any(each.kind != first.kind for each in parts):
        return first
    held = sorted((int(each.place) + i, value) for each in parts for i, value in enumerate(each.values))
    addresses, values = zip(*held)
    is_adjacent = all(address == addresses[0] + index for index, address in enumerate(addresses))
    return first._replace(place=addresses[0], values=values) if is_adjacent else first
