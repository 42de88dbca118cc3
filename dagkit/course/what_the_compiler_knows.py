"""The exercises of "What the compiler knows"."""

import math
import random
from collections.abc import Iterator
from itertools import product
from types import SimpleNamespace
from typing import Any

from dagkit import compile
from dagkit.backend import Node, Value
from dagkit.course import Wrong, exercise, question, require_rule
from dagkit.course.machinery.trials import Trials, arithmetic, function, require_fired, require_function
from dagkit.dag.known_bits import Analysis, KnownBits
from dagkit.dag.pipeline import known_bits_at
from dagkit.dag.types import integer
from dagkit.ops import OPCODES, apply, mask
from dagkit.prove.deadline import until
from dagkit.view import show


def _known_by_line(source: str) -> list[tuple[str, str]]:
    result = compile(source, "nvptx")
    lowering = next(iter(result.functions.values()))
    built = result.dag("build").snapshot
    last_node = {node.line: id for id, node in built.nodes.items()}
    known = known_bits_at(lowering, built, list(last_node.values()))
    lines = [(text.strip(), last_node.get(number)) for number, text in enumerate(source.splitlines(), 1)]
    return [(text, str(known[id])) for text, id in lines if id in known and text.startswith("%")]


def what_is_known(source: str) -> show.Shown:
    """The known bits of each integer that the first block of a function computes."""
    lines = _known_by_line(source)
    width = max((len(text) for text, _ in lines), default=0)
    return show.ir("\n".join(f"{text:<{width}}   ; {bits}" for text, bits in lines))


which_are_poison = question(
    lambda: {x for x in (1, 32, 63, 64, 129) if apply(OPCODES["shl"], (8, 8), (x, 2), flags=["nuw"]).poison},
    "From 64 on, x * 4 is more than 255: a one is shifted out.",
    "Write each number in eight bits. The shift loses the top two. Is either of them a one?",
    wrong={(32, 63, 64, 129): "32 and 63 change sign, which breaks `nsw`. But `nuw` reads all as unsigned."},
)


@exercise(
    "`shifted, amount = node.operands`. Is `shifted` a `shl`, and by the very same `amount`?",
    "`srl` brings in zeros, so the `shl` must have lost only zeros. Which flag promises that? And for `sra`?",
)
def undo_a_shift(answer: Any) -> str:
    """Write (x << n) >> n  ->  x, for both kinds of right shift."""
    rule, trials = require_rule(answer), Trials(prove=True)
    safe = [("shl nuw", "lshr"), ("shl nsw", "ashr")]
    kinds = product(("shl", "shl nuw", "shl nsw", "add nuw nsw"), ("lshr", "ashr"))
    cases = [*product(kinds, [(2, 2), (3, 2)]), (safe[0], ("%m", "%n")), (("shl", "lshr exact"), (2, 2))]
    for type, ((first, second), (left, right)) in product(("i8", "i32"), cases):
        head = f"{type} @f({type} %x, {type} %m, {type} %n)"
        lines = f"%a = {first} {type} %x, {left}", f"%r = {second} {type} %a, {right}", f"ret {type} %r"
        result = trials.check(compile(function(head, *lines), "nvptx", rules=[rule]))
        if (first, second) in safe and left == right:
            require_fired(rule, result, f"Does it look for the flag of the `{first}`?")
    return f"Each shift is undone just when its flag allows. {trials}"


predict_the_bits = question(
    lambda: _known_by_line(arithmetic("i8", "%a = and %x, 12", "%b = or %a, 1", "%r = shl %b, 2"))[-1][1],
    "The `and` leaves 0000??00, the `or` sets the last bit, and the shift moves it all up by two.",
    "Go a line at a time. After the `and`, only the two bits of 12 can be anything but zero.",
    wrong={"0000??01": "That is `%b`. It is shifted next.", "00110100": "Two of those bits depend on `%x`."},
)


@exercise(
    "`a, b = node.operands`. Then `dag.known_bits(a).zero` has a one wherever `a` is certain to have a zero.",
    "Every bit must be in one of the two `zero` masks. `node.type.ones` is the mask of all bits.",
)
def add_without_carries(answer: Any) -> str:
    """Write a + b  ->  a | b, for operands that never have a one in the same place."""
    rule, trials = require_rule(answer), Trials(prove=True)
    disjoint = [("shl %x, 4", "and %y, 15"), ("and %x, 10", "and %y, 5")]
    overlapping = [("shl %x, 4", "and %y, 31"), ("or %x, 1", "shl %y, 1"), ("and %x, 1", "and %y, 3")]
    overlapping.append(("shl %x, TOP", "shl %y, TOP"))
    for bits, (a, b) in product((8, 32), disjoint + overlapping):
        source = arithmetic(f"i{bits}", f"%a = {a}", f"%b = {b}", "%r = add %a, %b")
        source = source.replace("TOP", str(bits - 1))
        result = trials.check(compile(source, "nvptx", rules=[rule]))
        if (a, b) in disjoint:
            require_fired(rule, result, "Here every bit is known to be zero in `%a` or in `%b`.")
    return f"It fires where nothing can carry. {trials}"


def umin_bits(dag: Any, node: Node) -> tuple[int, int]:
    """What both operands agree on, and the zeros above the smaller of their largest values."""
    a, b = map(dag.known_bits, node.operands)
    length = min(a.largest, b.largest).bit_length()
    return (a.zero & b.zero) | (node.type.ones & ~mask(length)), a.one & b.one


def _ask(transfer: Any, a: KnownBits, b: KnownBits) -> KnownBits:
    """What a transfer function says of `umin`, for operands of which just so much is known."""
    owner: Any = SimpleNamespace(line=0, order=0)

    def value(opcode: str, detail: Any, *operands: Value) -> Value:
        node = Node(owner, 0, opcode, (integer(a.bits),), detail, operands)
        return node.results[0]

    analysis = Analysis({"umin": transfer, "given": lambda dag, node: node.detail}, set())
    return analysis.known_bits(value("umin", None, value("given", a), value("given", b)))


def _pairs_of_operands() -> Iterator[tuple[KnownBits, KnownBits]]:
    """Every pair of three bits, and seeded pairs of the usual widths."""
    narrow = [KnownBits(zero, one, 3) for zero, one in product(range(8), repeat=2) if not zero & one]
    yield from product(narrow, narrow)
    draw = random.Random(0)

    def operand(bits: int) -> KnownBits:
        is_known = draw.getrandbits(bits) & draw.choice([0, -1, draw.getrandbits(bits)])
        top_zeros = mask(bits) & ~mask(draw.choice([bits, draw.randrange(bits)]))
        ones = is_known & draw.getrandbits(bits) & ~top_zeros
        return KnownBits((is_known & ~ones) | top_zeros, ones, bits)

    yield from ((operand(bits), operand(bits)) for bits in (8, 16, 32, 64) for _ in range(50))


def _claims_more(a: KnownBits, b: KnownBits) -> bool:
    return bool(a.zero & ~b.zero or a.one & ~b.one)


def _require_sound(a: KnownBits, b: KnownBits, known: KnownBits) -> None:
    """Ask the solver for two numbers that the operands allow, and whose `umin` is not as `known` says."""
    import z3  # which is slow to load

    def is_allowed(number: Any, by: KnownBits) -> Any:
        return number & (by.zero | by.one) == by.one

    x, y = z3.BitVecs("x y", a.bits)
    smaller = z3.If(z3.ULT(x, y), x, y)
    solver = z3.SimpleSolver()
    solver.add(is_allowed(x, a), is_allowed(y, b), z3.Not(is_allowed(smaller, known)))
    if solver.check() != z3.unsat:
        first, second = (solver.model().eval(number, model_completion=True).as_long() for number in (x, y))
        example = f"they can be {first} and {second}, whose `umin` is `{min(first, second):0{a.bits}b}`"
        raise Wrong(f"Not sound. For operands `{a}` and `{b}` you say `{known}`. But {example}.")


@exercise(
    "A bit that is known to be zero in both operands is in `a.zero & b.zero`. The same goes for ones.",
    "With `n = min(a.largest, b.largest).bit_length()`, the mask `(node.type.ones >> n) << n` is zero too.",
)
def the_transfer_function(answer: Any) -> str:
    """Write the transfer function for `umin`. It must be sound, and use both ideas."""
    answer = require_function(answer, "that takes `dag` and `node`, with no `@dagkit.rule` above it")
    answers = [(a, b, _ask(answer, a, b), _ask(umin_bits, a, b)) for a, b in _pairs_of_operands()]
    for a, b, known, ours in answers:
        if a.bits > 3 or _claims_more(known, ours):  # to claim no more than `umin_bits` is as sound as that
            with until(math.inf):
                _require_sound(a, b, known)
    for a, b, known, ours in answers:
        if _claims_more(ours, known):
            more = f"you say `{known}`, where the two ideas give `{ours}`"
            raise Wrong(f"Sound, but not precise enough. For operands `{a}` and `{b}` {more}.")
    return f"It is proved sound, and as precise as the two ideas allow, on {len(answers)} pairs of operands."


def yours_or_ours(answer: Any) -> Any:
    """The learner's transfer function once it passes, and until then the course's."""
    passes = the_transfer_function.check(answer).passed
    print("Using your function." if passes else "Using our function, until yours passes.")
    return answer if passes else umin_bits
