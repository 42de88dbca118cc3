"""Guesses at what the old DAG should choose, so as to do what the new one does.

Each guess gives a term for every choice. If a guess works for all inputs, the solver needs no quantifier.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

import z3

from dagkit.prove.claim import Claim
from dagkit.prove.logic import Bits, constant, joined, part, substituted
from dagkit.steps import Ref

Pair = tuple[Bits, Bits]
Guess = list[Pair]  # each choice, and what it is
MAX_VISITS = 3000  # terms that one guess looks into


def guesses(claim: Claim, replaced: Mapping[Ref, Ref]) -> Iterator[Guess]:
    """The likeliest first."""
    choices = claim.old_choices
    zeros = [(choice.variable, constant(0, choice.variable.size())) for choice in choices.values()]
    if not choices:
        yield []
        return
    new_choices = (claim.variables.choices[name] for name in claim.new.notes.choices)
    by_twin = {choice.twin: choice.variable for choice in new_choices}
    twins = {name: by_twin[choice.twin] for name, choice in choices.items() if choice.twin in by_twin}
    observed = [(old.bits, new.bits) for old, new in claim.pairs]
    inner = list(_corresponding(claim, replaced))
    same_undefs = dict(_uses_of_the_same_undef(claim))
    free = {choice.variable.get_id() for name, choice in choices.items() if name not in claim.pinned}

    def guess(pairs: list[Pair], known: Mapping[str, Bits], alike: Iterable[Pair] = ()) -> Guess:
        """`pairs` should be equal, `known` choices are settled, and the terms in `alike` have one shape."""
        inverter = Inverter(free)
        for old, new in alike:
            inverter.match(old, new)
        for old, new in pairs:
            inverter.make(old, 0, new)
        found = []
        for name, choice in choices.items():
            if name in known:
                value = known[name]
            elif name in same_undefs and not inverter.demands(choice.variable):
                value = same_undefs[name]
            else:
                value = inverter.value_of(choice.variable)
            found.append((choice.variable, substituted(value, zeros)))
        return found

    pinned_twins = {name: twin for name, twin in twins.items() if name in claim.pinned}
    yield guess([*inner, *observed], twins)
    yield guess(observed, pinned_twins, alike=[*observed, *_conditions(claim)])
    yield guess(observed, {})
    yield guess([], twins)
    yield [(variable, constant(-1, variable.size())) for variable, _ in zeros]


def _uses_of_the_same_undef(claim: Claim) -> Iterator[tuple[str, Bits]]:
    """Where an old value and its new one use the same undef, the old uses may see what a new one does."""
    choices = claim.variables.choices
    for old, new in claim.pairs:
        by_origin = {choices[name].origin: choices[name].variable for name in sorted(new.undefs)}
        for name in old.undefs:
            if choices[name].origin in by_origin:
                yield name, by_origin[choices[name].origin]


def _conditions(claim: Claim) -> Iterator[Pair]:
    """When the two DAGs give poison, and when they have undefined behaviour."""
    poisons = [(old.any_poison, new.any_poison) for old, new in claim.pairs]
    faults = [(old.condition, new.condition) for old, new in zip(claim.old.faults, claim.new.faults)]
    for old, new in (*poisons, *faults):
        if not isinstance(old, bool) and not isinstance(new, bool):
            yield old, new


def _corresponding(claim: Claim, replaced: Mapping[Ref, Ref]) -> Iterator[Pair]:
    """Values that probably stand for each other: as a step says, or as operands of a node that stays."""
    refs = list(replaced.items())
    for old in claim.old.order:
        new = claim.new.dag.nodes.get(old.id)
        if new and new.opcode == old.opcode:
            refs += [pair for pair in zip(old.operands, new.operands) if pair[0] != pair[1]]
    for old_ref, new_ref in refs:
        for old_lane, new_lane in zip(claim.old.values.get(old_ref, ()), claim.new.values.get(new_ref, ())):
            if old_lane.width == new_lane.width and old_lane is not new_lane:
                yield old_lane.bits, new_lane.bits


class Inverter:
    """Works back from what a term should be to what the choices in it must be. The first demand wins."""

    def __init__(self, choices: set[int]) -> None:
        self._choices = choices
        self._demands: dict[int, list[tuple[int, Bits]]] = defaultdict(list)  # bits from a position up
        self._matched: set[int] = set()
        self._visited: set[tuple[int, int, int]] = set()

    def demands(self, choice: Bits) -> bool:
        return bool(self._demands[choice.get_id()])

    def value_of(self, choice: Bits) -> Bits:
        demands, parts, position = self._demands[choice.get_id()], [], 0
        edges = sorted({choice.size(), *(edge for low, bits in demands for edge in (low, low + bits.size()))})
        for edge in filter(None, edges):
            covering = ((low, bits) for low, bits in demands if low <= position < low + bits.size())
            low, bits = next(covering, (position, constant(0, edge - position)))
            parts.append(part(bits, position - low, edge - position))
            position = edge
        return joined(parts)

    def match(self, term: Bits, wanted: Bits) -> None:
        """Walk down two terms while they have one shape. A choice is to be what stands in its place."""
        waiting = [(term, wanted)]
        while waiting and len(self._matched) < MAX_VISITS:
            term, wanted = waiting.pop()
            if term.get_id() in self._matched or term.eq(wanted) or term.sort() != wanted.sort():
                continue
            self._matched.add(term.get_id())
            if term.get_id() in self._choices:
                self._demands[term.get_id()].append((0, wanted))
            elif term.decl().eq(wanted.decl()):
                waiting += zip(term.children(), wanted.children())

    def make(self, term: Bits, low: int, wanted: Bits) -> None:
        """Demand that a term has the wanted bits, from bit `low` up."""
        waiting = [(term, low, wanted)]
        while waiting and len(self._visited) < MAX_VISITS:
            term, low, wanted = waiting.pop()
            if term.get_id() in self._choices:
                self._demands[term.get_id()].append((low, wanted))
            elif (key := (term.get_id(), low, wanted.size())) not in self._visited:
                self._visited.add(key)
                waiting += reversed(list(_demands_on_operands(term, low, wanted)))


def _demands_on_operands(term: Bits, low: int, wanted: Bits) -> Iterator[tuple[Bits, int, Bits]]:
    def within(operand: Bits, start: int) -> Iterator[tuple[Bits, int, Bits]]:
        """For an operand whose bit 0 is the term's bit `start`."""
        first, end = max(low, start), min(low + wanted.size(), start + operand.size())
        if first < end:
            yield operand, first - start, part(wanted, first - low, end - first)

    def beside(operand: Bits) -> Bits:
        return part(operand, low, wanted.size())

    kind, operands = term.decl().kind(), term.children()
    if kind == z3.Z3_OP_EXTRACT:
        yield operands[0], low + term.params()[1], wanted
    elif kind == z3.Z3_OP_CONCAT:
        start = 0
        for operand in reversed(operands):
            yield from within(operand, start)
            start += operand.size()
    elif kind in (z3.Z3_OP_ZERO_EXT, z3.Z3_OP_SIGN_EXT):
        yield from within(operands[0], 0)
    elif kind in (z3.Z3_OP_BSHL, z3.Z3_OP_BLSHR, z3.Z3_OP_BASHR):
        if z3.is_bv_value(amount := z3.simplify(operands[1])):
            yield from within(operands[0], amount.as_long() * (1 if kind == z3.Z3_OP_BSHL else -1))
    elif kind == z3.Z3_OP_ITE:
        yield from ((arm, low, wanted) for arm in operands[1:])
    elif kind in (z3.Z3_OP_BAND, z3.Z3_OP_BOR):
        yield from ((operand, low, wanted) for operand in operands)
    elif kind == z3.Z3_OP_BXOR and len(operands) == 2:
        a, b = operands
        yield from ((a, low, wanted ^ beside(b)), (b, low, wanted ^ beside(a)))
    elif kind == z3.Z3_OP_BADD:  # as if nothing were carried into these bits
        for index, operand in enumerate(operands):
            others = [*operands[:index], *operands[index + 1 :]]
            yield operand, low, wanted - sum(map(beside, others[1:]), beside(others[0]))
    elif kind == z3.Z3_OP_BSUB:
        a, b = operands
        yield from ((a, low, wanted + beside(b)), (b, low, beside(a) - wanted))
