"""Numbers to suggest to the solver: likely ones where it stalls, and plain ones once it has found any."""

import random
from collections.abc import Iterator
from typing import Any

import z3

from dagkit.ops import mask
from dagkit.ops.ieee import SIGNIFICAND_BITS
from dagkit.prove.claim import Claim
from dagkit.prove.counterexample import inputs_among, loads_among
from dagkit.prove.lanes import recut
from dagkit.prove.logic import Bits, Condition, as_z3, both, constant, names_in, negation, substituted
from dagkit.prove.search import Search

SAMPLES = 200
MAX_MADE_PLAIN = 8  # inputs, and as many loads and choices
MAX_STALLS = 3  # after which a counterexample is left as it is


def suspicious_samples(search: Search) -> Iterator[list[Condition]]:
    """Seeded values for the inputs and the loads, on which the claim does not obviously hold."""
    claim, draw = search.claim, random.Random(0)
    inputs = [lane for lanes in claim.translator.sources.values() for lane in lanes.values()]
    slots = [(lane.variants[0], lane.poison) for lane in inputs]
    for load in claim.old.accesses:
        if not load.is_write and not load.span.base.is_an_area:
            slots += [(lane.bits, lane.poison) for lane in claim.old.values[load.node.id, 0]]
    constants = [node.detail or 1 for node in claim.old.order if node.opcode == "Constant"] or [1]
    poisons = [poison for _, poison in slots if not isinstance(poison, bool)]
    formula = substituted(search.instances[0], [(poison, False) for poison in poisons])
    for round in range(SAMPLES if slots else 0):
        values = [(bits, _sample(draw, bits.size(), constants, round)) for bits, _ in slots]
        if not z3.is_false(z3.simplify(substituted(formula, values))):
            yield [*(bits == value for bits, value in values), *map(z3.Not, poisons)]


def _sample(draw: random.Random, bits: int, constants: list[int], round: int) -> Bits:
    """Small numbers first. Then any others, the edges, and the places where a quotient steps up."""
    if round < SAMPLES // 4:
        return constant(draw.randint(-round - 1, round + 1), bits)
    number, divisor = draw.getrandbits(bits), draw.choice(constants)
    near = draw.choice([number, number - number % divisor, 1 << (bits - 1)])
    return constant(near + draw.randint(-1, 1), bits)


def plainer(search: Search, model: Any, work: int) -> Any:
    """A model that breaks the claim as surely, with no more poison than it needs, and with small numbers."""
    plain, granted, stalls = model, list[Condition](), 0
    for alternatives in _wishes(search.claim):
        for wish in alternatives:
            if not z3.is_true(plain.eval(wish, model_completion=True)):
                if stalls >= MAX_STALLS:
                    break
                answer = search.without_doubts(work, [*granted, wish])
                stalls += answer.status == "unknown"
                if answer.model is None:
                    continue
                plain = answer.model
            granted.append(wish)
            break
    return plain if search.is_certain(plain, 10 * work) else model


def _wishes(claim: Claim) -> Iterator[list[Condition]]:
    """Lists of conditions, the most important first. Of each list, the first that can hold is taken."""
    names = set[str]().union(*map(names_in, claim.failures))
    inputs = [(lane, type) for _, lanes, type in inputs_among(claim, names) for lane in lanes]
    loads = list(loads_among(claim, names))
    accesses = (*claim.old.accesses, *claim.new.accesses)
    in_addresses = set[str]().union(*(names_in(access.span.start) for access in accesses))

    poisons = [lane.poison for lane, _ in inputs] + [byte.poison for _, found in loads for byte in found]
    yield [as_z3(both(map(negation, poisons)))]
    yield from ([as_z3(negation(poison))] for poison in poisons[: 2 * MAX_MADE_PLAIN])
    windows = [access.span.base.window for access in accesses]
    yield [as_z3(both(window == 0 for window in windows))]
    for lane, type in inputs[:MAX_MADE_PLAIN]:
        first, *others = lane.variants
        yield from ([other == first] for other in others)
        if type.kind == "f" and first.size() in SIGNIFICAND_BITS:
            yield _round(first)
        elif names_in(first) & in_addresses and first.size() >= 32:
            yield [
                first == 0x1000,
                first == 0x2000,
                z3.ULT(first, 16),
                z3.And(first >= 0xE00, first < 0x3000),
            ]
        else:
            yield from map(_small, lane.variants)
    for name in sorted(claim.new.notes.choices & names)[:MAX_MADE_PLAIN]:
        yield _small(claim.variables.choices[name].variable)
    for load, found in loads[:MAX_MADE_PLAIN]:
        type = load.memory.type
        for held in recut(found, type.bits if type.bits % 8 == 0 else 8, claim.old.world.is_big_endian)[:4]:
            yield _round(held.bits) if type.kind == "f" else _small(held.bits)


def _small(bits: Bits) -> list[Condition]:
    return [bits == 0, bits == 1, bits == -1, z3.ULT(bits + 8, 16), z3.ULT(bits + 128, 256)]


def _round(bits: Bits) -> list[Condition]:
    """Of a float: that few bits of its significand are set."""
    significand = SIGNIFICAND_BITS[bits.size()]
    return [bits & mask(significand - kept) == 0 for kept in (0, 3)]
