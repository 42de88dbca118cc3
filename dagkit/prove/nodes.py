"""The nodes without a chain that are more than a record: vectors, selects, and those of real LLVM alone."""

import functools
import re
from collections.abc import Callable, Sequence
from dataclasses import replace

import z3

from dagkit.dag.details import PrintedFloat, ShuffleMask
from dagkit.dag.types import integer
from dagkit.ops import REDUCTIONS
from dagkit.ops.ieee import SIGNIFICAND_BITS
from dagkit.prove.float_terms import FloatTerm
from dagkit.prove.lanes import Lane, Value, concatenation, constant_lane, low_part, one_of, recut, slice_of
from dagkit.prove.logic import Condition, both, constant, if_else
from dagkit.prove.terms import holds
from dagkit.prove.values import Evaluation, NoDefinition, is_understood, lane_width, require_ieee

Definition = Callable[[Evaluation], Sequence[Value]]
DEFINITIONS: dict[str, Definition] = {}
SPREADS = "it rests on poison that spreads from one lane to its neighbours"


def evaluate(it: Evaluation) -> Sequence[Value]:
    """The results of any node without a chain."""
    types = [*it.node.types, *(operand.type for operand in it.operands if operand.lanes)]
    try:
        if it.node.opcode not in ("undef", "poison") and not all(map(is_understood, types)):
            raise NoDefinition
        definition = DEFINITIONS.get(it.node.opcode)
        results = definition(it) if definition else it.by_record(it.node.opcode, it.operands)
        if any(value and value[0].width != lane_width(type) for value, type in zip(results, it.node.types)):
            raise NoDefinition  # its operands have other types than its name needs
        return results
    except NoDefinition:
        it.variables.notes.faults.clear()
        return it.unknown()


def defines(*opcodes: str) -> Callable[[Definition], Definition]:
    def register(definition: Definition) -> Definition:
        DEFINITIONS.update(dict.fromkeys(opcodes, definition))
        return definition

    return register


def _values(it: Evaluation, count: int) -> list[Value]:
    """The first operands. A node that lacks them is not what its name says."""
    values = [operand.lanes for operand in it.operands[:count]]
    if len(values) < count or not all(values):
        raise NoDefinition
    return values


def _constant(it: Evaluation, index: int) -> int:
    number = _values(it, index + 1)[index][0].number
    if number is None:
        raise NoDefinition
    return number


# Leaves and choices


@defines("Constant", "TargetConstant", "ConstantFP", "TargetConstantFP")
def _constant_leaf(it: Evaluation) -> list[Value]:
    number, bits = it.node.detail, it.type.bits
    if not isinstance(number, int):
        raise NoDefinition
    lane = constant_lane(number, bits)
    if isinstance(number, PrintedFloat) and it.variables.is_exact:
        # Seven digits settle 19 bits of the significand. A NaN's are not printed at all.
        unsure_bits = SIGNIFICAND_BITS[bits] - (0 if "nan" in number.text.lower() else 18)
        error = z3.SignExt(bits - unsure_bits, it.variables.alternative((number.text, bits), unsure_bits))
        doubt = it.variables.doubt("it rests on the digits of a float constant that a dump does not print")
        lane = Lane(if_else(doubt, lane.bits + error, lane.bits))
    return [(lane,) * it.type.lanes]


@defines("undef")
def _undef(it: Evaluation) -> list[Value]:
    return [tuple(it.undef(lane_width(it.type)) for _ in range(it.type.lanes))]


@defines("poison")
def _poison(it: Evaluation) -> list[Value]:
    return [(Lane(constant(0, lane_width(it.type)), poison=True),) * it.type.lanes]


@defines("freeze")
def _freeze(it: Evaluation) -> list[Value]:
    return [tuple(map(it.freeze, *_values(it, 1)))]


@defines("any_extend")
def _any_extend(it: Evaluation) -> list[Value]:
    (value,) = _values(it, 1)
    return [tuple(it.any_extend(lane, it.type.bits) for lane in value)]


@defines("merge_values")
def _merge_values(it: Evaluation) -> list[Value]:
    return _values(it, len(it.node.types))


@defines("AssertZext", "AssertSext", "AssertAlign")
def _assertion(it: Evaluation) -> list[Value]:
    """A register of real LLVM is never poison, so there an assertion is simply true."""
    (value,) = _values(it, 1)
    if it.node.opcode == "AssertAlign":
        if not (align := re.fullmatch(r"<(\d+)>", str(it.node.detail))):
            raise NoDefinition
        results = tuple(lane.poisoned_if(lane.bits & (int(align[1]) - 1) != 0) for lane in value)
    else:
        (results,) = it.by_record(it.node.opcode, it.operands)
    if it.world.is_llvm and it.operands[0].node.opcode == "CopyFromReg":
        for lane in results:
            it.fault(lane.poison, f"a register breaks its `{it.node.opcode}`")
        return [value]
    return [results]


# Comparisons and selects


@defines("setcc")
def _setcc(it: Evaluation) -> list[Value]:
    code, type = it.operands[-1].node.detail, it.operands[0].type
    return [tuple(it.boolean(it.compare(a, b, code, type), it.type) for a, b in zip(*_values(it, 2)))]


@defines("select", "vselect")
def _select(it: Evaluation) -> list[Value]:
    conditions, if_true, if_false = _values(it, 3)
    truths = [it.condition(lane, it.operands[0].type) for lane in conditions]
    return [tuple(map(it.select, truths * (len(if_true) // len(truths)), if_true, if_false))]


@defines("select_cc")
def _select_cc(it: Evaluation) -> list[Value]:
    a, b, if_true, if_false = _values(it, 4)
    if len(a) > 1:
        raise NoDefinition
    truth = it.compare(a[0], b[0], it.operands[-1].node.detail, it.operands[0].type)
    return [tuple(it.select(truth, *arms) for arms in zip(if_true, if_false))]


# Vectors. An operand or a result may be wider than a lane: its high bits are then of no account.


@defines("bitcast")
def _bitcast(it: Evaluation) -> list[Value]:
    (value,) = _values(it, 1)
    if len(value) * value[0].width != it.type.bits * it.type.lanes:
        raise NoDefinition
    return [recut(value, it.type.bits, it.world.is_big_endian, lambda parts: _packed(it, parts))]


def _packed(it: Evaluation, parts: Sequence[Lane], whole: Lane | None = None) -> Lane:
    """LLVM packs lanes without a thought for poison, and unpacks them unharmed."""
    whole = whole or concatenation(parts)
    if not it.world.is_llvm or it.variables.side == "old" or len(parts) == 1 or whole.poison is False:
        return whole
    all_poison = both(lane.any_poison for lane in parts)
    return replace(whole, poison=if_else(it.variables.doubt(SPREADS), all_poison, whole.poison))


@defines("build_vector")
def _build_vector(it: Evaluation) -> list[Value]:
    return [tuple(low_part(lane, it.type.bits) for (lane,) in _values(it, it.type.lanes))]


@defines("splat_vector")
def _splat_vector(it: Evaluation) -> list[Value]:
    ((lane,),) = _values(it, 1)
    return [(low_part(lane, it.type.bits),) * it.type.lanes]


@defines("scalar_to_vector")
def _scalar_to_vector(it: Evaluation) -> list[Value]:
    ((lane,),) = _values(it, 1)
    others = [it.undef(it.type.bits) for _ in range(it.type.lanes - 1)]
    return [(low_part(lane, it.type.bits), *others)]


def _is_index(index: Lane, number: int) -> Condition:
    if index.number is not None or number >> index.width:
        return index.number == number
    return index.bits == number


@defines("extract_vector_elt")
def _extract_vector_elt(it: Evaluation) -> list[Value]:
    vector, (index,) = _values(it, 2)
    chosen = Lane(constant(0, vector[0].width), poison=True)
    for number, lane in enumerate(vector):
        chosen = one_of(_is_index(index, number), lane, chosen)
    return [(it.any_extend(_depending_on(chosen, index), it.type.bits),)]


@defines("insert_vector_elt")
def _insert_vector_elt(it: Evaluation) -> list[Value]:
    vector, (element,), (index,) = _values(it, 3)
    element = low_part(element, it.type.bits)
    is_beyond = index.term >= len(vector)
    lanes = (one_of(_is_index(index, number), element, lane) for number, lane in enumerate(vector))
    return [tuple(_depending_on(lane, index).poisoned_if(holds(is_beyond)) for lane in lanes)]


def _depending_on(lane: Lane, index: Lane) -> Lane:
    if index.number is not None and index.any_poison is False:
        return lane
    return Lane(lane.bits, lane.any_poison, lane.undefs | index.undefs).poisoned_if(index.any_poison)


@defines("vector_shuffle")
def _vector_shuffle(it: Evaluation) -> list[Value]:
    first, second = _values(it, 2)
    lanes, mask = first + second, it.node.detail
    if not isinstance(mask, ShuffleMask) or len(mask) != it.type.lanes or max(mask) >= len(lanes):
        raise NoDefinition
    return [tuple(it.undef(it.type.bits) if index < 0 else lanes[index] for index in mask)]


@defines("concat_vectors")
def _concat_vectors(it: Evaluation) -> list[Value]:
    return [sum(_values(it, len(it.operands)), ())]


@defines("extract_subvector")
def _extract_subvector(it: Evaluation) -> list[Value]:
    start = _constant(it, 1)
    return [it.operands[0].lanes[start : start + it.type.lanes]]


@defines("insert_subvector")
def _insert_subvector(it: Evaluation) -> list[Value]:
    (vector, inserted), start = _values(it, 2), _constant(it, 2)
    return [vector[:start] + inserted + vector[start + len(inserted) :]]


@defines("any_extend_vector_inreg", "zero_extend_vector_inreg", "sign_extend_vector_inreg")
def _extend_the_first_lanes(it: Evaluation) -> list[Value]:
    opcode, lanes = it.node.opcode.removesuffix("_vector_inreg"), _values(it, 1)[0][: it.type.lanes]
    if opcode == "any_extend":
        return [tuple(it.any_extend(lane, it.type.bits) for lane in lanes)]
    return [tuple(it.compute(opcode, it.type.bits, lane) for lane in lanes)]


@defines(*(f"vecreduce_{opcode}" for opcode in REDUCTIONS))
def _reduce(it: Evaluation) -> list[Value]:
    opcode, (lanes,) = it.node.opcode.removeprefix("vecreduce_"), _values(it, 1)
    result = functools.reduce(lambda a, b: it.compute(opcode, a.width, a, b), lanes)
    return [(it.any_extend(result, it.type.bits),)]


# Integers


@defines("build_pair")
def _build_pair(it: Evaluation) -> list[Value]:
    (low,), (high,) = _values(it, 2)
    return [(concatenation([low, high]),)]


@defines("or")
def _or(it: Evaluation) -> list[Value]:
    """With a shift, this is how lanes are packed where there are no vectors."""
    (results,) = it.by_record("or", it.operands)
    if any(operand.node.opcode == "shl" for operand in it.operands):
        results = tuple(_packed(it, parts, whole) for whole, *parts in zip(results, *_values(it, 2)))
    return [results]


@defines("ptradd")
def _ptradd(it: Evaluation) -> list[Value]:
    return it.by_record("add", it.operands)


_TWO_IN_ONE = {
    "smul_lohi": ("mul", "mulhs"),
    "umul_lohi": ("mul", "mulhu"),
    "sdivrem": ("sdiv", "srem"),
    "udivrem": ("udiv", "urem"),
}


@defines(*_TWO_IN_ONE)
def _two_in_one(it: Evaluation) -> list[Value]:
    rows = list(zip(*_values(it, 2)))
    opcodes = _TWO_IN_ONE[it.node.opcode]
    return [tuple(it.compute(opcode, it.type.bits, *row) for row in rows) for opcode in opcodes]


@defines("uaddo_carry", "addcarry", "usubo_carry", "subcarry")
def _with_carry(it: Evaluation) -> list[Value]:
    """The sum has one more bit, which is the carry or the borrow."""
    opcode, bits = "add" if "add" in it.node.opcode else "sub", it.type.bits
    sums = []
    for a, b, carry in zip(*_values(it, 3)):
        carry = it.condition(carry, it.operands[2].type)
        a, b, carry = (it.compute("zero_extend", bits + 1, lane) for lane in (a, b, carry))
        sums.append(it.compute(opcode, bits + 1, it.compute(opcode, bits + 1, a, b), carry))
    carries = (it.boolean(slice_of(lane, bits, 1), it.node.types[1]) for lane in sums)
    return [tuple(low_part(lane, bits) for lane in sums), tuple(carries)]


@defines("avgfloors", "avgceils")
def _signed_mean(it: Evaluation) -> list[Value]:
    """Flipping the sign bit makes a signed number an unsigned one of the same order."""
    opcode, bits = f"{it.node.opcode[:-1]}u", it.type.bits

    def flipped(lane: Lane) -> Lane:
        return it.compute("xor", bits, lane, constant_lane(1 << (bits - 1), bits))

    return [tuple(flipped(it.compute(opcode, bits, flipped(a), flipped(b))) for a, b in zip(*_values(it, 2)))]


@defines("parity")
def _parity(it: Evaluation) -> list[Value]:
    bits, (value,) = it.type.bits, _values(it, 1)
    counts = (it.compute("ctpop", bits, lane) for lane in value)
    return [tuple(it.compute("and", bits, count, constant_lane(1, bits)) for count in counts)]


# Floats


@defines("fp_round")
def _fp_round(it: Evaluation) -> list[Value]:
    """Real LLVM has a second operand, which is 1 if it knows that nothing is lost."""
    if len(it.operands) > 1 and _constant(it, 1):
        raise NoDefinition
    return it.by_record("fp_round", it.operands[:1])


@defines("fp_to_sint_sat", "fp_to_uint_sat")
def _saturating_conversion(it: Evaluation) -> list[Value]:
    """Real LLVM has a second operand: the type whose limits count."""
    limits = it.operands[1].node.detail if len(it.operands) > 1 else it.type
    require_ieee(it.operands[0].type)
    extension = "sign_extend" if "sint" in it.node.opcode else "zero_extend"
    converted = (it.compute(it.node.opcode, limits.bits, lane) for lane in _values(it, 1)[0])
    lanes = tuple(it.compute(extension, it.type.bits, lane) for lane in converted)
    return [tuple(it.with_fast_math(a, [b], False) for a, b in zip(lanes, it.operands[0].lanes))]


@defines("fcopysign")
def _fcopysign(it: Evaluation) -> list[Value]:
    """In real LLVM the sign may come from a float of another width."""
    magnitude, sign = it.operands
    bits = it.type.bits
    if sign.type.bits != bits:
        require_ieee(sign.type)
        tops = (slice_of(lane, lane.width - 1, 1) for lane in sign.lanes)
        lanes = tuple(concatenation([constant_lane(0, bits - 1), top]) for top in tops)
        sign = sign._replace(type=integer(bits)._replace(lanes=len(lanes)), lanes=lanes)
    return it.by_record("fcopysign", [magnitude, sign])


_ROUNDINGS = {
    "ftrunc": z3.RTZ, "ffloor": z3.RTN, "fceil": z3.RTP, "fround": z3.RNA,
    "frint": z3.RNE, "fnearbyint": z3.RNE, "froundeven": z3.RNE,
}  # fmt: skip


@defines(*_ROUNDINGS)
def _round_to_whole(it: Evaluation) -> list[Value]:
    require_ieee(it.type)
    bits, results = it.type.bits, []
    for lane in _values(it, 1)[0]:
        number = z3.fpRoundToIntegral(_ROUNDINGS[it.node.opcode](), lane.term.to_float(bits).number)
        pattern = FloatTerm(number).from_float(bits).bits(bits)
        rounded = it.with_any_nan(Lane(pattern, lane.any_poison, lane.undefs, float_number=number))
        results.append(it.with_fast_math(rounded, [lane], is_float=True))
    return [tuple(results)]
