"""Proves that one step of a rule is right for all inputs, or finds inputs on which it is wrong."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import product
from typing import TYPE_CHECKING, Any, NamedTuple

from dagkit.check.claim import Claim, Expression, Nodes, is_understood, nearest, outside, split_address, width
from dagkit.compiler import Compilation
from dagkit.dag.function import FunctionLowering
from dagkit.dag.node import MemOperand
from dagkit.dag.snapshot import Snapshot
from dagkit.ir.values import Local
from dagkit.ops import OPCODES, mask, signed
from dagkit.steps import NodeRecord, Ref

if TYPE_CHECKING:
    from dagkit.check.solver import Formula, Values

WORK = 3_000_000  # for one question, in z3's own units: about half a second
NEAR, FAR = 6, 200  # how many operations below a step are looked into: first, and at most
FEW_BITS = 16  # of input, which can all be tried
SAMPLES = 300
STALLED = "the solver could not settle it in time"

Namer = Callable[[NodeRecord], tuple[str, int] | None]  # an input's name in the IR, and its width there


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


def prove_steps(
    compilation: Compilation, indices: Iterable[int], work: int = WORK
) -> Iterator[tuple[int, Proof]]:
    """A proof for each of these steps, which are steps of rules."""
    wanted, dag = set(indices), Snapshot("", "")
    for index, step in enumerate(compilation.steps[: max(wanted, default=-1) + 1]):
        if step.root is None:
            continue
        if (step.function, step.block) != (dag.function, dag.block):
            dag = Snapshot(step.function, step.block)
        before = dict(dag.nodes) if index in wanted else None
        dag.apply(step)
        if before is not None:
            namer = _namer(compilation.functions[step.function], before)
            yield index, prove_step(before, dag.nodes, step.replaced, work, namer)


def prove_step(
    before: Nodes,
    after: Nodes,
    replaced: Iterable[tuple[Ref, Ref]],
    work: int = WORK,
    namer: Namer | None = None,
) -> Proof:
    """Prove that each new value may replace its old one. A node has the same id before and after.

    With a `namer`, `before` is a whole block. Then a value may change in ways that its users never show.
    """
    changes = _changes(before, after, dict(replaced))
    made = [node for id, node in after.items() if id not in before]
    for nodes, node in [*((before, before[id]) for id, _ in changes), *((after, node) for node in made)]:
        if not is_understood(node, nodes) and node.opcode != "CondCode":
            return Proof("unknown", outside(node, nodes))
    if len(made) > FAR:
        return Proof("unknown", "it makes too many nodes")
    kept = [ref for node in made for ref in node.operands if ref[0] in before]
    starts = [*changes, *(ref for ref in changes.values() if ref[0] in before), *kept]
    in_place = [(ref, width(before[ref[0]].types[ref[1]])) for ref in changes]
    attempts = [(in_place, nearest(before, starts, count)) for count in (NEAR, FAR)]
    if namer:
        observed, users = _observed(before, changes)
        below = nearest(before, [*starts, *((id, 0) for id in users)], FAR + len(users))
        attempts.append((observed, below | users) if len(users) <= FAR else attempts[-1])
    proof = Proof("unknown")
    for number, (observed, opened) in enumerate(attempts):
        if number == 0 or (observed, opened) != attempts[number - 1]:
            claim = Claim(before, after, changes, opened.union(node.id for node in made if node.operands))
            claim.compare(observed)
            proof = _decide(claim, work, namer)
        if proof or (proof.reason == STALLED and opened == attempts[1][1]):
            return proof
    is_partial = namer and len(users) > FAR
    return Proof("unknown", "it has too many users") if is_partial else proof


def _changes(before: Nodes, after: Nodes, replaced: dict[Ref, Ref]) -> dict[Ref, Ref]:
    """The rule's own replacements, without the merges of equal nodes that followed from them."""

    def now(ref: Ref) -> Ref:
        ref = replaced.get(ref, ref)
        return ref if ref[0] in after or ref not in replaced else now(ref)

    def is_merge(old: NodeRecord, new: NodeRecord) -> bool:
        edited = old._replace(
            id=new.id, line=new.line, flags=new.flags, operands=tuple(map(now, old.operands))
        )
        return new.id in before and edited == new and new.operands != old.operands and new.flags <= old.flags

    changes = {old: now(old) for old in replaced if old[0] in before and now(old)[0] in after}
    return {
        old: new
        for old, new in changes.items()
        if old[1] != new[1] or not is_merge(before[old[0]], after[new[0]])
    }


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


def _decide(claim: Claim, work: int, namer: Namer | None) -> Proof:
    """A few plain inputs go first, since they make the clearest counterexample. Then each way in turn."""
    from dagkit.check.solver import Formula  # z3 is slow to load

    formula, inputs = Formula(claim), claim.inputs
    opcodes = {each.opcode for each in claim.expressions.values()}
    answer, model = "unknown", None
    if suspect := _first_difference(claim, _samples(inputs)):
        answer, model = formula.solve(work, suspect)
    if answer != "sat":
        answer, model = formula.solve(work // 10)
    if answer == "unknown" and not opcodes.isdisjoint(
        ("mul", "udiv", "urem", "sdiv", "srem", "mulhu", "mulhs")
    ):
        answer, model = formula.solve(work // 10, as_integers=True)
    if answer == "unknown" and sum(inputs.values()) <= FEW_BITS:
        everything = product(*([*range(1 << bits), None] for bits in inputs.values()))
        if suspect := _first_difference(claim, dict(zip(inputs, zip(*everything)))):
            model = formula.solve(work, suspect)[1]
        elif not any(formula.choices.values()):
            answer = "unsat"
    if answer == "unknown" and model is None:
        answer, model = formula.solve(work)
    if model is None:
        return Proof("proved") if answer == "unsat" else Proof("unknown", STALLED)
    if doubt := claim.doubt():
        return Proof("unknown", doubt)
    if not formula.is_certain(model, work):
        return Proof("unknown", "it depends on how undefined bits are filled")
    return Proof("refuted", counterexample=_refutation(formula, model, namer))


def _samples(inputs: Mapping[Expression, int]) -> dict[Expression, list[int | None]]:
    """A column of values for each input: small numbers first, then the edges and any others."""
    rng, columns = random.Random(0), {}
    for each, bits in inputs.items():
        small = [rng.choice((1, -1)) * rng.randint(0, 1 + row // 4) for row in range(SAMPLES // 2)]
        edges = [(1 << bits - 1) + offset for offset in (-1, 0, 1)]
        others = [rng.choice([*edges, rng.choice(small), rng.getrandbits(bits)]) for _ in small]
        columns[each] = [value & mask(bits) for value in (*small, *others)]
    return {each: [*column] for each, column in columns.items()}


def _first_difference(claim: Claim, inputs: Mapping[Expression, Any]) -> Values | None:
    """Compute the claim on Python's integers, a column of values at a time. Undefined bits are zero."""
    columns, count = dict(inputs), max(map(len, inputs.values()), default=1)
    faults: dict[bool, set[int]] = {False: set(), True: set()}
    for it in claim.expressions.values():
        if it.operands:
            rows = list(zip(*(columns[each] for each in it.operands)))
            columns[it] = [_compute(it, row) for row in rows]
            if OPCODES[it.opcode].undefined:
                faults[it.is_new].update(n for n, row in enumerate(rows) if _faults(it, *row))
        elif it.opcode != "input":
            columns[it] = [{"undef": 0, "poison": None}.get(it.opcode, it.detail)] * count
    wrong = faults[True]
    for old, new in claim.pairs:
        wrong.update(n for n, (a, b) in enumerate(zip(columns[old], columns[new])) if a not in (b, None))
    first = min(wrong - faults[False], default=None)
    return (
        None if first is None else {each: columns[each][first] for each in inputs} or {old: columns[old][0]}
    )


def _compute(it: Expression, operands: Any) -> int | None:
    """None is poison."""
    if it.opcode == "select" and operands[0] is not None:
        return operands[1 if operands[0] else 2]  # type: ignore[no-any-return]
    if None in operands:
        return 0 if it.opcode == "freeze" else None
    op, bits = OPCODES[it.opcode], it.operands[0].bits
    if it.index and op.overflow:
        return int(op.overflow(bits, *operands))
    result = op.evaluate(operands, bits, it.bits)
    return None if result is None or (it.flags and op.breaks(it.flags, operands, bits, it.bits)) else result


def _faults(division: Expression, a: int | None, b: int | None) -> bool:
    worst = (1 << division.bits - 1 if a is None else a, b or 0)
    return any(happens(division.bits, *worst) for happens in OPCODES[division.opcode].undefined.values())


def _refutation(formula: Formula, model: Any, namer: Namer | None) -> Refutation:
    def text(value: int | None, bits: int) -> str:
        return "poison" if value is None else str(signed(value & mask(bits), bits) if bits > 1 else value & 1)

    claim, inputs, given = formula.claim, {}, []
    for each, bits in formula.inputs.items():
        node, value = claim.before[each.detail[0]], formula.read(model, each)
        name, bits = (namer and namer(node)) or (f"t{node.id}", bits)
        given.append(f"{name} = {text(value, bits)}")
        if value is not None:
            inputs[name] = value & mask(bits)
    results = [(formula.read(model, old), formula.read(model, new), old.bits) for old, new in claim.changes]
    expected, got, bits = next((each for each in results if each[0] != each[1]), results[0])
    outcome = "undefined behaviour" if formula.faults_in(model) else text(got, bits)
    return Refutation(inputs, ", ".join(sorted(given)) or "any", text(expected, bits), outcome)


def _namer(function: FunctionLowering, nodes: Nodes) -> Namer:
    """Knows the registers and the places in memory that hold a scalar of the IR."""
    layout, places = function.layout, dict[Any, Local]()
    owners = [each for each in function.source.arguments for _ in layout.pieces(each.type)]
    for location in function.convention.arguments:
        if len(location.pieces) == 1 and not location.byval:
            register = location.register and function.machine.live_ins.get(location.register)
            places[register or (location.area, location.offset)] = owners[location.pieces[0]]
    for value, registers in function.registers.items():
        if isinstance(value, Local) and len(registers) == 1:
            places[registers[0]] = value

    def namer(node: NodeRecord) -> tuple[str, int] | None:
        base, offset = split_address(nodes, node.operands[1])
        value = places.get((base.detail, offset) if isinstance(node.detail, MemOperand) else base.detail)
        is_scalar = value is not None and len(layout.pieces(value.type)) == 1
        return (str(value), layout.bits(value.type)) if value and is_scalar else None

    return namer
