"""Flags, known bits and sign bits, and the tickets that they let a learner try."""

import itertools
import random
from types import SimpleNamespace

import pytest

import dagkit
from dagkit import ops
from dagkit.dag.known_bits import TRANSFERS, Analysis, KnownBits
from dagkit.dag.node import Node
from dagkit.dag.pipeline import known_bits_at
from dagkit.dag.snapshot import snapshot_after
from dagkit.dag.types import ch, integer


def function(*lines, arguments="i32 %x, i32 %y", result="i32"):
    return "\n".join([f"define {result} @f({arguments}) {{", *lines, f"ret {result} %r }}"])


def fired(result, name):
    return any(step.rule == name for step in result.steps)


# Flags


@pytest.mark.parametrize(
    ("instruction", "shown"),
    [
        ("add nsw nuw i32 %x, %y", "add nuw nsw t"),
        ("ashr exact i32 %x, %y", "sra exact t"),
        ("or disjoint i32 %x, %y", "or disjoint t"),
        ("zext nneg i16 %h to i32", "zero_extend nneg t"),
    ],
)
def test_flags_come_from_the_ir_into_dumps_and_pictures(instruction, shown):
    text = function(f"%r = {instruction}", arguments="i32 %x, i32 %y, i16 %h")
    picture = dagkit.compile(text, "nvptx").dag("build")
    assert shown in str(picture)
    assert " ".join(shown.split()[1:-1]) in str(picture.to_graphviz())


@pytest.mark.parametrize("second", ["%y", "%same"], ids=["found again", "merged after an edit"])
@pytest.mark.parametrize("order", [("nuw nsw", "nsw"), ("nsw", "nuw nsw")])
def test_a_shared_node_keeps_only_the_flags_that_both_had(second, order):
    adds = [f"%a = add {order[0]} i32 %x, %y", f"%b = add {order[1]} i32 %x, {second}"]
    text = function("%same = or i32 %y, 0", *adds, "%r = mul i32 %a, %b")
    dump = str(dagkit.compile(text, "nvptx", opt_level=0).dag("combine"))
    assert dump.count("= add") == 1 and "add nsw t" in dump


def test_a_rule_that_gives_up_costs_no_flag():
    seen = []

    @dagkit.rule("mul")
    def tries_and_gives_up(dag, node):
        total = node.operands[0]
        seen.append(total.flags)
        assert (total.operands[0] + total.operands[1]) is total and not total.flags

    dagkit.compile(function("%a = add nuw i32 %x, %y", "%r = mul i32 %a, %y"), rules=[tries_and_gives_up])
    assert seen == [{"nuw"}, {"nuw"}]


def test_promotion_drops_flags_since_the_new_high_bits_are_anything():
    text = function("%r = add nuw nsw i8 %x, %y", arguments="i8 %x, i8 %y", result="i8")
    assert "nuw" not in str(dagkit.compile(text, "nvptx").dag("legalize-types"))


def test_a_flag_that_does_not_exist_is_named():
    rule = dagkit.rule("mul")(lambda dag, node: dag.node("add", node.type, *node.operands, flags=["nwu"]))
    with pytest.raises(dagkit.Error, match="no flag 'nwu'"):
        dagkit.compile(function("%r = mul i32 %x, %y"), rules=[rule])


def test_a_select_still_hides_poison_once_it_is_logic():
    lines = ["%a = add nsw i32 %x, 1", "%p = icmp sgt i32 %a, %y", "%c = icmp ne i32 %x, 2147483647"]
    text = function(*lines, "%r = select i1 %c, i1 %p, i1 false", result="i1")
    result = dagkit.compile(text, "nvptx")
    assert fired(result, "select_of_booleans")
    assert result.check(inputs=[[2**31 - 1, 0]]).ok


# Each transfer function, on all inputs at a small width

WIDTH = 3
UNARY = ("abs", "ctpop", "ctlz", "cttz", "bitreverse")
# The widths of the result and of each operand, for the opcodes that are not binary or unary.
SHAPES = {
    "truncate": (2, 4),
    **dict.fromkeys(ops.EXTENSIONS, (5, 3)),
    "build_pair": (4, 2, 2),
    "extract_element": (2, 4, 1),
    "select": (3, 1, 3, 3),
    "fshl": (2, 2, 2, 2),
    "fshr": (2, 2, 2, 2),
    "sign_extend_inreg": (4, 4),
}
OTHERS = ("scmp", "ucmp", "ssubsat")  # these have sign bits only


def node_of(opcode, bits, *operands, detail=None):
    node = Node(
        SimpleNamespace(line=0, order=0), 0, opcode, (integer(bits) if bits else ch,), detail, operands
    )
    return node.results[0]


def all_knowledge(bits):
    return [KnownBits(zero, one, bits) for zero in range(2**bits) for one in range(2**bits) if not zero & one]


def sign_bits_of(number, bits):
    return bits - (ops.signed(number, bits) ^ ops.signed(number, bits) >> bits).bit_length()


def results_of(opcode, numbers, widths):
    if opcode == "any_extend":
        return [numbers[0], numbers[0] | 0b11000]
    if opcode == "sign_extend_inreg":
        numbers = [*numbers, integer(2)]
    result = ops.compute(opcode, numbers, widths[1], widths[0])
    return [] if result is None else [result]


def judge(opcode, widths, cases):
    """Gives how many bits were known, after checking each against every input."""
    analysis = Analysis({"given": lambda dag, node: node.detail}, set())
    total = 0
    for knowns in cases:
        operands = [node_of("given", each.bits, detail=each) for each in knowns]
        if opcode == "sign_extend_inreg":
            operands.append(node_of("ValueType", 0, detail=integer(2)))
        value = node_of(opcode, widths[0], *operands)
        known, signs = analysis.known_bits(value), analysis.sign_bits(value)
        total += (known.zero | known.one).bit_count() + signs - 1
        possible = [[n for n in range(each.one, each.largest + 1) if each.allows(n)] for each in knowns]
        for numbers in itertools.product(*possible):
            for result in results_of(opcode, numbers, widths):
                assert known.allows(result), (knowns, numbers, known)
                assert signs <= sign_bits_of(result, widths[0]), (knowns, numbers, signs)
    return total


@pytest.mark.parametrize("opcode", [*sorted(set(TRANSFERS) - {"setcc", "load", "bswap"}), *OTHERS])
def test_what_is_known_holds_for_all_inputs(opcode):
    widths = SHAPES.get(opcode) or (WIDTH,) * (2 if opcode in UNARY else 3)
    assert judge(opcode, widths, itertools.product(*map(all_knowledge, widths[1:]))) > 0


def test_a_byte_swap_at_its_smallest_width():
    chance = random.Random(0)
    pairs = [(chance.getrandbits(16), chance.getrandbits(16)) for _ in range(10)]
    assert judge("bswap", (16, 16), [[KnownBits(a & ~b, b, 16)] for a, b in pairs]) > 0


@pytest.mark.parametrize(
    "opcode", ["and", "or", "xor", "smin", "umax", "add", "sub", "saddsat", "ssubsat", "mul", "sdiv", "srem"]
)
def test_sign_bits_follow_narrow_operands_of_unknown_sign(opcode):
    for a_bits, b_bits in itertools.product((1, 2, 3), repeat=2):
        operands = [node_of("sign_extend", 8, node_of("given", bits)) for bits in (a_bits, b_bits)]
        claimed = Analysis({}, set()).sign_bits(node_of(opcode, 8, *operands))
        assert claimed >= 3
        for a, b in itertools.product(range(2**a_bits), range(2**b_bits)):
            numbers = [ops.signed(a, a_bits) % 256, ops.signed(b, b_bits) % 256]
            assert all(claimed <= sign_bits_of(each, 8) for each in results_of(opcode, numbers, (8, 8)))


@pytest.mark.parametrize(
    ("lines", "pattern"),
    [
        (["%a = load i8, ptr %p", "%r = zext i8 %a to i16"], "00000000????????"),
        (["%a = shl i16 %x, 4", "%r = add i16 %a, 5"], "????????????0101"),
        (["%r = urem i16 %x, %x"], "????????????????"),
        (["%a = icmp ult i16 %x, 9", "%r = select i1 %a, i16 6, i16 12"], "000000000000?1?0"),
        (["%a = shl i16 %x, 4", "%r = freeze i16 %a"], "????????????????"),
    ],
)
def test_known_bits_of_a_node_at_a_step(lines, pattern):
    result = dagkit.compile(function(*lines, arguments="i16 %x, ptr %p", result="i16"), "nvptx")
    snapshot = snapshot_after(result.steps, "build", "f", result.steps[-1].block or "0")
    last = max(id for id, node in snapshot.nodes.items() if node.line == len(lines) + 1)
    assert str(known_bits_at(result.functions["f"], snapshot, [last])[last]) == pattern


# A caller's transfer functions and lowerings

MASKED_ABS = function("%a = call i32 @llvm.abs.i32(i32 %x, i1 false)", "%r = and i32 %a, 2147483647")


def test_a_wrong_transfer_function_is_caught_where_it_was_trusted():
    result = dagkit.compile(MASKED_ABS, "nvptx", known_bits={"abs": lambda dag, node: (1 << 31, 0)})
    verdict = result.check()
    assert not verdict.ok and verdict.rule == "drop_redundant_mask"
    assert dagkit.compile(MASKED_ABS, "nvptx").check().ok


@pytest.mark.parametrize(
    ("known_bits", "complaint"),
    [
        ({"abs": lambda dag, node: 7}, "returned 7, where it returns two masks"),
        ({"abs": lambda dag, node: (4, 6)}, "bit 2 is both zero and one"),
        ({"abss": lambda dag, node: None}, "did you mean 'abs'"),
        ([len], "a function for each opcode"),
    ],
)
def test_a_malformed_transfer_function_is_refused(known_bits, complaint):
    with pytest.raises(dagkit.Error, match=complaint):
        dagkit.compile(MASKED_ABS, "nvptx", known_bits=known_bits)


def test_a_lowering_is_tried_by_the_type_legalizer_too():
    @dagkit.rule("ctpop")
    def one_bit_counts_itself(dag, node):
        return node.operands[0] if node.type.bits == 1 else None

    text = function("%r = call i1 @llvm.ctpop.i1(i1 %x)", arguments="i1 %x", result="i1")
    result = dagkit.compile(text, "x86", lowerings=[one_bit_counts_itself])
    assert [step.phase for step in result.steps if step.rule == "one_bit_counts_itself"] == ["legalize-types"]


def flagged_function(seed, type):
    """Small values, so that most promises are kept, mixed with masks and narrow types."""
    draw, names, lines = random.Random(seed), ["%x", "%y"], []
    forms = [f"{name} {flag} $T $A, $B" for name in ("add", "sub", "mul") for flag in ("nuw", "nsw", "")]
    forms += [f"{name} $T $A, $K" for name in ("shl nuw", "shl nsw", "lshr", "ashr", "udiv", "srem", "and")]
    forms += ["or disjoint $T $A, 64", "lshr exact $T $A, 1", "xor $T $A, $B", "and $T $A, 127"]
    forms += [f"call $T @llvm.{name}.$T($T $A, $T $B)" for name in ("umin", "smax", "usub.sat")]
    forms += ["trunc $T $A to i5|sext i5 $N to $T", "trunc nuw $T $A to i7|zext nneg i7 $N to $T"]
    forms += ["icmp slt $T $A, $B|select i1 $N, $T $B, $T $K"]
    for index in range(10):
        *first, last = draw.choice(forms).split("|")
        text = "".join(f"$N = {each}\n" for each in first) + f"%v{index} = {last}"
        holes = {"$T": type, "$N": f"%n{index}", "$A": names[-1], "$B": draw.choice(names)}
        for hole, filling in {**holes, "$K": str(draw.choice([1, 2, 3, 7]))}.items():
            text = text.replace(hole, filling)
        lines.append(text)
        names.append(f"%v{index}")
    lines.append(f"%r = and {type} {names[-1]}, {draw.choice([15, 63, -2, -4])}")
    return function(*lines, arguments=f"{type} %x, {type} %y", result=type)


@pytest.mark.parametrize("target", ["nvptx", "amdgpu"])
@pytest.mark.parametrize("type", ["i8", "i32", "i64"])
def test_no_step_keeps_a_flag_or_trusts_a_bit_wrongly(target, type):
    inputs = [[x, y] for x in (0, 1, 6, 33, 127, -1, -20) for y in (0, 2, 100, -3)]
    for seed in range(8):
        verdict = dagkit.compile(flagged_function(seed, type), target, ir_cse=False).check(inputs=inputs)
        assert verdict.counterexample is None, (seed, verdict)
