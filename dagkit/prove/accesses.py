"""One load or store, on its own: its address, and how its value turns into bytes or is made of them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from dagkit.dag.details import Symbol
from dagkit.dag.types import ValueType
from dagkit.prove.lanes import Lane, Value, concatenation, keeping_poison_apart, low_part, recut
from dagkit.prove.logic import both, either, negation, part
from dagkit.prove.own_accesses import OwnAccess
from dagkit.prove.proof import Unknown
from dagkit.prove.terms import Term, of_bits
from dagkit.prove.translator import Translator
from dagkit.prove.values import Evaluation, NoDefinition

MIXED_POISON = "it rests on poison in only some of the bytes of a wider load"


class AccessParts(NamedTuple):
    address: Lane
    written: Value  # a store's bytes, by rising address
    moved: list[Value]  # the pointer that an indexed access gives
    align: int = 1  # what a target's own instruction needs, whatever its MemOperand says


def access_parts(translator: Translator, evaluation: Evaluation) -> AccessParts:
    if own := _own_access(evaluation):
        return _parts_of_own(translator, own)
    memory = evaluation.node.detail
    _, *operands = evaluation.operands
    written: Value = ()
    if memory.action == "store":
        written = _as_bytes(evaluation, operands.pop(0).lanes, memory.type)
    if not operands[0].lanes:
        raise NoDefinition
    (pointer,) = operands[0].lanes
    if not memory.indexed:
        return AccessParts(pointer, written, [])
    opcode = "add" if memory.indexed.endswith("inc") else "sub"
    moved = evaluation.compute(opcode, pointer.width, pointer, *operands[1].lanes)
    address = moved if memory.indexed.startswith("pre") else pointer
    return AccessParts(address, written, [(moved,)])


def loaded_values(evaluation: Evaluation, contents: Value, is_new: bool) -> list[Value]:
    """The results of a load that finds these bytes. `is_new` says that no old load reads just those."""
    seen = evaluation.variables.use(contents, evaluation.node.id)
    if is_new:
        poisons = [byte.any_poison for byte in seen]
        is_mixed = both([either(poisons), negation(both(poisons))])
        evaluation.variables.excuse(MIXED_POISON, is_mixed)
    if own := _own_access(evaluation):
        return own.loaded(seen)
    return [_from_bytes(evaluation, seen, keeping_poison_apart if is_new else concatenation)]


def _own_access(evaluation: Evaluation) -> OwnAccess | None:
    node = evaluation.node
    if node.opcode in ("load", "store"):
        return None
    return OwnAccess(evaluation.world.semantics[node.opcode], node, evaluation.operands)


def _parts_of_own(translator: Translator, own: OwnAccess) -> AccessParts:
    def address_of(symbol: Symbol) -> Term:
        return of_bits(translator.symbol_address(symbol))

    try:
        address, written = own.address_and_data(address_of, translator.world.pointer_bits(own.memory.space))
    except (TypeError, ValueError, AttributeError):
        raise Unknown(f"the semantics of `{own.node.opcode}` do more than move bits") from None
    return AccessParts(address, written, [], own.alignment())


def _as_bytes(evaluation: Evaluation, value: Value, stored: ValueType) -> Value:
    """What a store of this type writes. It may cut each lane down, and pads the last byte as it likes.

    Real LLVM pads a scalar with zeros, and its loads count on that.
    """
    is_big_endian = evaluation.world.is_big_endian
    if stored.kind == "f" and stored.bits != value[0].width:
        value = tuple(evaluation.compute("fp_round", stored.bits, lane) for lane in value)
    lanes = [low_part(lane, stored.bits) for lane in value]
    if (bits := stored.bits * stored.lanes) % 8:
        (whole,) = recut(lanes, bits, is_big_endian)
        if evaluation.world.is_llvm and not stored.is_vector and not whole.is_undef:
            lanes = [evaluation.compute("zero_extend", 8 * stored.size, whole)]
        else:
            lanes = [evaluation.any_extend(whole, 8 * stored.size)]
    return recut(lanes, 8, is_big_endian)


def _from_bytes(evaluation: Evaluation, contents: Value, join: Callable[[Sequence[Lane]], Lane]) -> Value:
    """The value that a load makes of its bytes."""
    memory, is_big_endian = evaluation.node.detail, evaluation.world.is_big_endian
    if (bits := memory.type.bits * memory.type.lanes) % 8:
        (whole,) = recut(contents, 8 * len(contents), is_big_endian)
        padding = part(whole.bits, bits, whole.width - bits)
        evaluation.variables.excuse(f"it rests on the bits that pad an {memory.type} in memory", padding != 0)
        contents = (low_part(whole, bits),)
    lanes = recut(contents, memory.type.bits, is_big_endian, join)
    if memory.type.bits == evaluation.type.bits:
        return lanes
    if memory.type.kind != "f" and memory.extension == "any_extend":
        return tuple(evaluation.any_extend(lane, evaluation.type.bits) for lane in lanes)
    extension = "fp_extend" if memory.type.kind == "f" else memory.extension
    return tuple(evaluation.compute(extension, evaluation.type.bits, lane) for lane in lanes)
