"""Seeded inputs for a function: small values, edge values, its own constants, and pointers that overlap."""

import math
import random
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from dagkit.check.reference import Outcome, Reference
from dagkit.ir.addresses import space_of
from dagkit.ir.types import FloatType, IntType, PointerType, Type
from dagkit.ir.values import Constant, Function, Module
from dagkit.ops import EXPONENT, INTRINSICS, from_float, mask, signed
from dagkit.run.arguments import OWN_BUFFER, Case, GivenCase, Parameter, new_buffer, parameters
from dagkit.run.executor import STEP_LIMIT, WAVE_SIZE, Endless
from dagkit.run.launch import Launch, reachable
from dagkit.run.memory import Memory
from dagkit.run.regions import Region

STYLES = ("small", "mixed", "edge", "tiny", "near", "random", "small", "edge", "mixed")
MODEST = ("small", "tiny")  # the styles that keep loops short and indices in range
BUFFER_SIZES = (256, 4096, 65536)
_ODD_FLOATS = (1.0, -1.0, 0.5, -2.5, -math.inf, 1e-40, 2.0**31, 2.0**63, 3e38)
_SHAPES = ((64, 1, 1), (8, 4, 2), (256, 1, 1), (16, 4, 4))  # of a block
_LARGEST_SHAPES = ((1024, 1, 1), (1, 1024, 1), (16, 1, 64))
POINTERS_RETURNED = 3  # by each function without a body. Its later results lead nowhere


class Hints(NamedTuple):
    """What a function's code says about the inputs that are worth trying."""

    opcodes: set[str]
    constants: list[int]  # that it compares with
    tests_pointers: bool  # if so, null is a likely pointer
    alignments: list[int]  # of its accesses
    loaded: list[Type]  # the scalars that it reads from memory
    windows: list[int]  # the address spaces that it casts pointers to
    asks_for_lane: bool  # or for the position of its thread or block
    pointer_sources: list[Function]  # the callees without a body that return a pointer


def read_hints(module: Module, function: Function) -> Hints:
    code = [each for caller in reachable(module, function) for each in caller.instructions()]
    records = [INTRINSICS[each.intrinsic] for each in code if each.intrinsic in INTRINSICS]
    tested = [operand for each in code if each.opcode in ("icmp", "switch") for operand in each.operands]
    constants = (each for each in tested if isinstance(each, Constant))
    integers = {signed(each.bits, each.type.bits) for each in constants if isinstance(each.type, IntType)}
    aligns = [attributes.get("align") for each in code for attributes in each.argument_attributes]
    aligns += [each.align for each in code if each.opcode in ("load", "store")]
    loaded = (piece for each in code if each.opcode == "load" for piece in module.layout.pieces(each.type))
    callees = dict.fromkeys(each.operands[-1] for each in code if each.opcode == "call")
    outside = [each for each in callees if isinstance(each, Function) and not (each.blocks or each.intrinsic)]
    return Hints(
        opcodes={each.opcode for each in code},
        constants=sorted(integers or {-2, -7, 255}),
        tests_pointers=any(isinstance(each.type, PointerType) for each in tested),
        alignments=sorted({each for each in aligns if each} or {1}),
        loaded=list(dict.fromkeys(piece.type for piece in loaded)),
        windows=sorted({space_of(each) for each in code if each.opcode == "addrspacecast"} or {0}),
        asks_for_lane=any(op.register or op.in_lane for op in records),
        pointer_sources=[each for each in outside if each.return_type == PointerType()],
    )


class InputMaker:
    """Makes one case after another for a function."""

    def __init__(self, module: Module, function: Function, blank: Memory, seed: int) -> None:
        self.blank, self.layout, self.random = blank, module.layout, random.Random(seed)
        self.parameters = parameters(function, blank)
        self.buffer_size = BUFFER_SIZES[0]
        self.hints = read_hints(module, function)
        self._made = 0  # how many cases. The first few are plain, which makes for plain counterexamples
        self._decks: dict[object, list[int]] = {}
        self._shareable: dict[int, list[int]] = {}  # by space: this lane's pointers that others may overlap

    def grow_buffers(self) -> None:
        self.buffer_size = next((size for size in BUFFER_SIZES if size > self.buffer_size), self.buffer_size)

    def case(self, style: str, lanes: list[int]) -> Case:
        case = Case({}, self.blank.copy())
        self._made += 1
        self._vary_the_world(case.memory, lanes[0])
        for lane in lanes:
            self._shareable, pieces = {}, list[int]()
            for index, parameter in enumerate(self.parameters):
                if parameter.is_uniform and case.lanes:
                    pieces.append(case.lanes[lanes[0]][index])
                elif isinstance(parameter.type, PointerType) or self._stands_for_pointer(parameter):
                    pieces.append(self._pointer(parameter, case.memory, lane))
                else:  # equal arguments are an edge case too
                    twins = [x for x, each in zip(pieces, self.parameters) if each.type == parameter.type]
                    if twins and style != "edge" and self.random.random() < 0.15:
                        pieces.append(self.random.choice(twins))
                    else:
                        pieces.append(self.number(parameter.type, style, parameter.name))
            case.lanes[lane] = tuple(pieces)
        for callee in self.hints.pointer_sources:
            result = Parameter("", callee.return_type, 0, callee.return_attributes, 0, False)
            pointers = [self._pointer(result, case.memory, lanes[0]) for _ in range(POINTERS_RETURNED)]
            variables = [each.start for each in self.blank.regions if each.writable]
            if variables and result.attributes.keys() <= {"noundef"} and self.random.random() < 0.3:
                pointers[0] = self.random.choice(variables)
            case.memory.returns[callee.name] = tuple(pointers)
        return case

    def _vary_the_world(self, memory: Memory, lane: int) -> None:
        """What is not an argument: outside functions, the block of the grid, and the global variables."""
        memory.callee_seed = self._made - 1
        if self.hints.asks_for_lane and self._made % 3 == 0:
            memory.launch = self.launch()
        variables = [each for each in memory.regions if each.writable]
        for region in variables if self.hints.opcodes & {"load", "store", "call"} and self._made > 2 else ():
            if self.random.random() < 1 / 2:
                noise = self.random.randbytes(min(len(region.data), BUFFER_SIZES[-1]))
                region.put(0, len(noise), int.from_bytes(noise, "little"))
                region.is_changed = True
                self._fill(region, memory, lane, depth=1)

    def launch(self, is_vast: bool = False) -> Launch:
        """The last threads of some later block. In a vast grid, few indices stay inside a buffer."""
        ends = (2**31 - 2, 2**16 - 1, 2**16 - 1) if is_vast else (4, 4, 4)
        x, y, z = map(self.random.randrange, (1, 0, 0), ends)
        shape = self.random.choice(_LARGEST_SHAPES if is_vast else _SHAPES)
        return Launch(shape, (x, y, z), (x + 2, y + 1, z + 1), math.prod(shape) - WAVE_SIZE)

    def _stands_for_pointer(self, parameter: Parameter) -> bool:
        could = "inttoptr" in self.hints.opcodes and parameter.type == IntType(self.layout.pointer_bits(0))
        return could and self.random.random() < 0.4

    def number(self, type: Type, style: str, name: str = "") -> int:
        """Each name gets all its edge values in turn."""
        draw, bits = self.random, self.layout.bits(type)
        style = draw.choice(("small", "edge", "random", "near")) if style == "mixed" else style
        if isinstance(type, FloatType):
            if style == "edge":
                floats = (0.0, -0.0, math.inf, math.nan, draw.choice(_ODD_FLOATS), draw.choice(_ODD_FLOATS))
                return self._deal((type, name), [from_float(each, bits) for each in floats])
            if style == "extreme":  # the least and the greatest, of either sign
                return self._deal((type, style), [1, EXPONENT[bits] - 1]) | draw.getrandbits(1) << bits - 1
            if style == "random" and draw.random() < 0.5:
                return draw.getrandbits(bits)
            if style in ("random", "near"):  # of several sizes, so that sums are rounded
                return from_float(draw.uniform(-1000, 1000) / draw.choice((1, 3, 700)), bits)
            return from_float(draw.randint(-40, 40) / 4, bits)
        if style == "edge":
            lowest, power = 1 << bits - 1, 1 << draw.randrange(bits)
            edges = [lowest, lowest - 1, -1, 0, bits - 1, power - draw.randrange(2)]
            return self._deal((type, name), edges) & mask(bits)
        if style == "near":
            constant = self._deal(style, self.hints.constants)
            return constant + self._deal("offset", [0, 0, 0, 0, 1, -1]) & mask(bits)
        largest = {"tiny": 4, "small": draw.choice((8, 16, 40))}.get(style, 1 << bits)
        return draw.randrange(largest) & mask(bits)

    def _deal(self, deck: object, cards: list[int]) -> int:
        """A random choice that does not come up again until all the others have."""
        if not self._decks.get(deck):
            self._decks[deck] = self.random.sample(cards, len(cards))
        return self._decks[deck].pop()

    def _pointer(self, parameter: Parameter, memory: Memory, lane: int) -> int:
        draw, attributes, space = self.random, parameter.attributes, parameter.space
        promised = attributes.get("align", 1)
        if OWN_BUFFER.intersection(attributes):
            return self._buffer(parameter, memory, lane)
        if self.hints.tests_pointers and draw.random() < 0.1:
            return 0
        if not self._shareable.get(space) or draw.random() < 0.35:
            home = space or (draw.choice(self.hints.windows) if draw.random() < 0.7 else 0)
            pointer = self._buffer(parameter._replace(space=home), memory, lane)
            self._shareable.setdefault(space, []).append(memory.cast(pointer, home, space))
            origin = self._shareable[space][-1]
        else:
            origin = draw.choice(self._shareable[space])
        alignments = self.hints.alignments
        align = max(promised, alignments[-1] if draw.random() < 0.8 else draw.choice(alignments))
        if align > 32:
            return origin
        return origin + align * draw.choice((0, 0, 0, 0, 0, 1, 1, -1, 2, 3, draw.randint(-8, 8)))

    def _buffer(self, parameter: Parameter, memory: Memory, lane: int, depth: int = 0) -> int:
        """A pointer some way into a new buffer, so that there is room before it too."""
        held = parameter.attributes.get("byval") or parameter.attributes.get("byref")
        before = 0 if held else self.buffer_size
        after = self.buffer_size if memory.launch == Launch() else BUFFER_SIZES[-1]
        size = self.layout.size(held) if held else before + after
        name = f"buffer{len(memory.regions) - len(self.blank.regions) + 1}"
        high = self._made % 5 == 0 and not held
        pointer = new_buffer(memory, name, parameter, self.random.randbytes(size), lane, high)
        region = memory.holder(memory.address(parameter.space, pointer, lane), 0)
        region.origin = before
        self._fill(region, memory, lane, depth)
        return pointer + before

    def _fill(self, region: Region, memory: Memory, lane: int, depth: int) -> None:
        """Often put values of a type that the function loads in place of the random bytes."""
        pointers = [each for each in self.hints.loaded if isinstance(each, PointerType)]
        if self.hints.loaded and self.random.random() < (0.9 if pointers else 0.5):
            type, size = self.random.choice(pointers or self.hints.loaded), len(region.data)
            region.data[:] = (self._words(type, memory, lane, depth) * (size // 64 + 1))[:size]

    def _words(self, type: Type, memory: Memory, lane: int, depth: int) -> bytes:
        """At least 64 bytes of likely values. Pointers lead to a further buffer, or are null."""
        size = self.layout.size(type)
        if not isinstance(type, PointerType):
            style = self.random.choice(("tiny", "small", "mixed"))
            words = [self.number(type, style) for _ in range(64 // size + 3)]
        elif depth < 2:
            further = self._buffer(Parameter("", type, 0, {}, type.space, False), memory, lane, depth + 1)
            choices = (*[further] * 5, further + 16, further + 32, 0, self.random.randrange(8))
            words = self.random.choices(choices, k=64 // size)
        else:
            words = [0] * (64 // size)
        return b"".join(word.to_bytes(size, "little") for word in words)


def given_outcomes(reference: Reference, rows: Sequence[Any], blank: Memory) -> Iterator[Outcome]:
    """A user's inputs: one row of arguments for each call, or for each lane of a wave."""
    size = WAVE_SIZE if blank.model.is_wave else 1
    for start in range(0, len(rows), size):
        case = GivenCase(reference.function, rows[start : start + size], blank.copy()).case
        if outcome := reference.outcome(case, STEP_LIMIT // len(rows)):
            yield outcome


def seeded_outcomes(reference: Reference, maker: InputMaker, count: int, budget: int) -> Iterator[Outcome]:
    """Up to `count` inputs. Until one is usable, the buffers and the limit on steps keep growing."""
    styles, usable, is_endless = list(STYLES), 0, False
    size = sum(1 for _ in reference.function.instructions())
    limit, budget = 1500 + 8 * size, budget + 12 * size
    for attempt in range(6 * count):
        if usable >= count or reference.work > budget * (1 if usable else 8):
            return
        style, reference.last_fault = styles[attempt % len(styles)], None
        style = MODEST[attempt % 2] if is_endless and not usable else style
        lanes = _lanes(maker, attempt, min(count - usable, budget // (2 * limit) + 1))
        if outcome := reference.outcome(maker.case(style, lanes), limit):
            usable += len(outcome.results)
            yield outcome
        is_endless = isinstance(reference.last_fault, Endless)
        if is_endless and style not in MODEST:
            styles.remove(style)
        elif is_endless and not usable:
            limit = min(6 * limit, 6 * budget)
        elif not usable and style in MODEST and attempt:
            maker.grow_buffers()


def _lanes(maker: InputMaker, attempt: int, wanted: int) -> list[int]:
    """A few lanes are enough to diverge, and leave room for a wave in each style."""
    if maker.blank.model.is_wave:
        size = min(wanted, 4)
        return sorted(maker.random.sample(range(WAVE_SIZE), size)) if attempt else list(range(size))
    return [attempt % WAVE_SIZE if maker.hints.asks_for_lane else 0]
