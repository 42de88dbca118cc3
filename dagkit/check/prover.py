"""Proves that one step of a rule is right for all inputs, or finds inputs on which it is wrong."""

from __future__ import annotations

import random
from collections.abc import Iterable, Iterator, Mapping
from itertools import product
from math import prod
from typing import TYPE_CHECKING, Any, NamedTuple

from dagkit.check import claim as claims
from dagkit.check.claim import CHOOSERS, Claim, Nodes, Rewrite, is_understood, nearest
from dagkit.compiler import Compilation
from dagkit.dag.function import FunctionLowering
from dagkit.dag.snapshot import Snapshot
from dagkit.ir.values import Value
from dagkit.ops import mask, signed
from dagkit.steps import NodeRecord, Ref

if TYPE_CHECKING:
    from dagkit.check.solver import Formula

WORK = 3_000_000  # for one question, in z3's own units: about half a second
NEAR, FAR = (1, 6), 200  # the cost of the operations below a step that are looked into: first, and at most
FEW_INPUTS = 1 << 17  # can all be tried: 16 bits, and poison
STALLED = "the solver could not settle it in time"

Names = Mapping[Any, tuple[str, int]]  # the name and width of the IR's value in a register or a place


class Refutation(NamedTuple):
    """Inputs on which a step is wrong. Each is a bit pattern, and one that is poison is not among them."""

    inputs: dict[str, int]
    given: str  # the same, for people
    expected: str
    got: str

    def __repr__(self) -> str:
        return f"  inputs:   {self.given}\n  expected: {self.expected}\n  got:      {self.got}"


class Proof(NamedTuple):
    """`status` is "proved", "refuted", "unknown" or, from `dagkit.prove`, "never fired"."""

    status: str
    reason: str = ""
    counterexample: Refutation | None = None
    covered: tuple[str, ...] = ()  # by `dagkit.prove`

    def __bool__(self) -> bool:
        return self.status == "proved"

    def __repr__(self) -> str:
        found = [str(self.counterexample)] if self.counterexample else []
        headline = ": ".join(filter(None, [self.status, self.reason]))
        return "\n".join([headline, *found, *(f"  {line}" for line in self.covered)])


def prove_steps(result: Compilation, indices: Iterable[int], work: int = WORK) -> Iterator[tuple[int, Proof]]:
    """A proof for each of these steps, which are steps of rules."""
    wanted, dag = set(indices), Snapshot("", "")
    for index, step in enumerate(result.steps[: max(wanted, default=-1) + 1]):
        if (step.function, step.block) != (dag.function, dag.block):
            dag = Snapshot(step.function, step.block)
        before = dict(dag.nodes) if index in wanted else {}
        if step.root:
            dag.apply(step)
        if index in wanted:
            names = _names(result.functions[step.function])
            yield index, prove_step(before, dag.nodes, step.replaced, work, names)


def prove_step(
    before: Nodes, after: Nodes, replaced: Iterable[Any], work: int = WORK, names: Names | None = None
) -> Proof:
    """Prove that in each `replaced` pair of Refs, the new value may stand for the old one.

    With `names`, `before` is a whole block. Then a value may change in ways that its users never show.
    """
    step = Rewrite(before, after, _changes(before, after, dict(replaced)))
    made = [node for id, node in after.items() if id not in before]
    for nodes, node in [*((before, before[id]) for id, _ in step.changes), *((after, node) for node in made)]:
        if not is_understood(node, nodes) and node.opcode != "CondCode":
            return Proof("unknown", claims.outside(node, nodes))
    if len(made) > FAR or not step.changes:
        return Proof("unknown", "it makes too many nodes" if step.changes else "it edits a node in place")
    used = [*step.changes, *step.changes.values(), *(ref for node in made for ref in node.operands)]
    starts = [id for id, _ in used if id in before]
    in_place = [(ref, claims.width(before[ref[0]].types[ref[1]])) for ref in step.changes]
    far = nearest(before, starts, FAR)
    has_undef = any(before[id].opcode == "undef" for user in far for id, _ in before[user].operands)
    for count in () if has_undef else NEAR:  # an input is one number, which undef is not
        near = nearest(before, starts, count)
        if near != far and _decide(Claim(step, in_place, near), work // 10, {}):
            return Proof("proved")
    proof = _decide(Claim(step, in_place, far), work, names or {})
    if proof or proof.reason == STALLED or names is None:
        return proof
    observed, users = _observed(before, step.changes)
    if sum(claims.cost(before[id]) for id in users) > FAR:
        return Proof("unknown", "too many nodes depend on it")
    return _decide(Claim(step, observed, users | nearest(before, [*starts, *users], FAR)), work, names)


def _changes(before: Nodes, after: Nodes, replaced: dict[Ref, Ref]) -> dict[Ref, Ref]:
    """The rule's own replacements, without the merges that followed. There are none if it did more."""

    def now(ref: Ref) -> Ref:
        ref = replaced.get(ref, ref)
        return ref if ref[0] in after or ref not in replaced else now(ref)

    def follows(old: NodeRecord, new: NodeRecord) -> bool:
        """Whether the old node turns into the new one as its operands are replaced."""
        is_alike = (old.opcode, old.types, old.detail) == (new.opcode, new.types, new.detail)
        edited = tuple(map(now, old.operands))
        return is_alike and new.flags <= old.flags and new.operands in (old.operands, edited)

    def is_merge(old: Ref, new: Ref) -> bool:
        loser, twin = before[old[0]], after[new[0]]
        was_another = twin.id in before and twin.operands != loser.operands
        return was_another and old[1] == new[1] and follows(loser, twin)

    if not all(follows(node, after[id]) for id, node in before.items() if after.get(id, node) is not node):
        return {}
    changes = {old: now(old) for old in replaced if old[0] in before and now(old)[0] in after}
    return {old: new for old, new in changes.items() if not is_merge(old, new)}


def _observed(nodes: Nodes, changed: Iterable[Ref]) -> tuple[list[tuple[Ref, int]], set[int]]:
    """Where changed values leave the arithmetic, with the bits that are seen, and the nodes between."""
    users: dict[Ref, list[NodeRecord]] = {}
    for node in nodes.values():
        for operand in node.operands:
            users.setdefault(operand, []).append(node)
    queue, observed, passed = list(changed), [], set()
    for ref in queue:
        for user in users.get(ref, ()):
            if not is_understood(user, nodes):
                is_stored = user.opcode == "store" and user.operands[2] != ref
                type = user.detail.type if is_stored else nodes[ref[0]].types[ref[1]]
                observed.append((ref, type.bits * type.lanes))
            elif user.id not in passed:
                passed.add(user.id)
                queue += [(user.id, index) for index in range(len(user.types))]
    return observed, passed


def _decide(claim: Claim, work: int, names: Names) -> Proof:
    """Each way in turn: the solver, a few inputs, all inputs, and the solver for longer."""
    from dagkit.check.solver import Formula  # z3 is slow to load

    formula, inputs, rng = Formula(claim), claim.inputs, random.Random(0)
    answer, model = formula.solve(work // 20)
    if answer != "unsat":  # plain numbers make the clearest counterexample
        suspect = claim.first_difference({each: _samples(claim, n, rng) for each, n in inputs.items()})
        if suspect and (plain := formula.solve(work // 10, suspect)[1]) is not None:
            answer, model = "sat", plain
    if answer == "unknown" and prod((1 << bits) + 1 for bits in inputs.values()) <= FEW_INPUTS:
        everything = product(*([*range(1 << bits), None] for bits in inputs.values()))
        suspect = claim.first_difference(dict(zip(inputs, zip(*everything))))
        if suspect is None and not any(each.opcode in CHOOSERS for each in claim.expressions.values()):
            return Proof("proved")
        model = formula.solve(work // 10, suspect)[1] if suspect else None
    if answer == "unknown" and model is None:
        answer, model = formula.solve(work)
    if model is None:
        return Proof("proved") if answer == "unsat" else Proof("unknown", STALLED)
    if doubt := claim.doubt():
        return Proof("unknown", doubt)
    if not formula.is_certain(model, work // 10):
        return Proof("unknown", "it depends on how undefined bits are filled")
    return Proof("refuted", counterexample=_refutation(formula, model, names))


def _samples(claim: Claim, bits: int, rng: random.Random) -> list[int]:
    """Small numbers first. Then any others, the edges, and the places where a quotient steps up."""
    constants = [x.detail or 1 for x in claim.expressions.values() if x.opcode == "Constant" and x.bits]
    samples = [rng.randint(-limit // 4, limit // 4) for limit in range(4, 104)]
    for _ in range(200):
        number, divisor = rng.getrandbits(bits), rng.choice(constants or [1])
        samples.append(rng.choice([number - number % divisor, 1 << bits - 1]) + rng.randint(-1, 1))
    return [each & mask(bits) for each in samples]


def _refutation(formula: Formula, model: Any, names: Names) -> Refutation:
    def text(value: int | None, bits: int) -> str:
        return "poison" if value is None else str(signed(value & mask(bits), bits) if bits > 1 else value & 1)

    claim, inputs, given = formula.claim, {}, []
    for each, bits in claim.inputs.items():
        node, value = claim.step.before[each.detail[0]], formula.read(model, each)
        base, offset = claims.split_address(claim.step.before, node.operands[1]) if names else (node, 0)
        name, bits = names.get((node.opcode, base.detail, offset), (f"t{node.id}", bits))
        given.append(f"{name} = {text(value, bits)}")
        if value is not None:
            inputs[name] = value & mask(bits)
    results = [[text(formula.read(model, each), each.bits) for each in pair] for pair in claim.changes]
    expected, got = next((pair for pair in results if pair[0] != pair[1]), results[0])
    if formula.faults_in(model):
        got = "undefined behaviour"
    elif all(new.opcode == "undef" for _, new in claim.changes):
        got = "undef"
    return Refutation(inputs, ", ".join(sorted(given)) or "any", expected, got)


def _names(function: FunctionLowering) -> Names:
    """By the opcode that reads a scalar of the IR, its register or area, and its offset there."""
    layout, places = function.layout, dict[Any, Value]()
    owners = [each for each in function.source.arguments for _ in layout.pieces(each.type)]
    for place in function.convention.arguments:
        copy = place.register and function.machine.live_ins.get(place.register)
        key = ("CopyFromReg", copy, 0) if copy else ("load", place.area, place.offset)
        owner = owners[place.pieces[0]] if len(place.pieces) == 1 else None
        if owner and not place.byval and place.type.bits >= layout.bits(owner.type):
            places[key] = owner
    for value, registers in function.registers.items():
        if len(registers) == 1:
            places["CopyFromReg", registers[0], 0] = value
    scalars = {key: value for key, value in places.items() if len(layout.pieces(value.type)) == 1}
    return {key: (str(value), layout.bits(value.type)) for key, value in scalars.items()}
