"""Joins loads of neighbouring scalars into one vector load, which a GPU does as a single access."""

from collections import defaultdict
from collections.abc import Iterator

from dagkit.ir.addresses import Addresses
from dagkit.ir.cfg import reverse_post_order
from dagkit.ir.types import DOUBLE, FLOAT, I8, I16, I32, I64, VectorType
from dagkit.ir.values import Block, Constant, Function, Instruction, Value
from dagkit.ops import mask
from dagkit.passes.clean_up import has_side_effects, some_of
from dagkit.passes.context import Context

ELEMENT_TYPES = (I16, I32, I64, FLOAT, DOUBLE)
MAX_VECTOR_BYTES = 16

Loads = dict[int, Instruction]  # of one type and from one base, by offset
Chain = list[Instruction]  # adjacent loads, the lowest address first


def vectorize_loads(function: Function, context: Context) -> None:
    """Two or four adjacent loads  ->  an aligned vector load and its elements.
    In LLVM: LoadStoreVectorizer."""
    addresses = Addresses(context.module.layout)
    for block in reverse_post_order(function):
        chains = [chain for loads in _groups(block, addresses) for chain in _chains(loads, addresses)]
        if not chains:
            continue
        order = {instruction: index for index, instruction in enumerate(block.instructions)}
        before: dict[Instruction, list[Instruction]] = {}
        for chain in chains:
            first = min(chain, key=order.__getitem__)
            before[first] = _join(chain, first, function, addresses)
        block.instructions = []
        for old in order:
            for instruction in (*before.get(old, ()), old):
                block.append(instruction)
        joined = some_of(" + ".join(map(str, chain)) for chain in chains)
        context.listing.step(vectorize_loads, f"adjacent and aligned, so one load each: {joined}", [block])


def _groups(block: Block, addresses: Addresses) -> Iterator[Loads]:
    """Loads from one base with nothing between them that could write memory."""
    groups: defaultdict[object, Loads] = defaultdict(dict)
    for instruction in block.instructions:
        if has_side_effects(instruction):  # as every terminator has
            yield from groups.values()
            groups.clear()
        elif instruction.opcode == "load" and instruction.type in ELEMENT_TYPES:
            pointer = instruction.operands[0]
            base, offset = addresses.split(pointer)
            groups[base, pointer.type, instruction.type].setdefault(offset, instruction)


def _chains(loads: Loads, addresses: Addresses) -> Iterator[Chain]:
    """The runs that fill a whole aligned vector, widest first."""
    for start in sorted(loads):
        if start not in loads:
            continue
        size = addresses.layout.size(loads[start].type)
        room = min(MAX_VECTOR_BYTES, _alignment(loads[start], addresses))
        for count in (4, 2):
            offsets = range(start, start + count * size, size)
            if count * size <= room and all(offset in loads for offset in offsets):
                yield [loads.pop(offset) for offset in offsets]
                break


def _alignment(load: Instruction, addresses: Addresses) -> int:
    return max(load.align, addresses.alignment(load.operands[0]))


def _join(chain: Chain, first: Instruction, function: Function, addresses: Addresses) -> list[Instruction]:
    """Turn the loads into extractelements, and return what must go before the first of them."""
    made: list[Instruction] = []
    pointer: Value = first.operands[0]
    if distance := chain.index(first) * addresses.layout.size(first.type):
        operands, name = [pointer, Constant(I32, -distance & mask(32))], function.fresh_name("vector.address")
        pointer = Instruction("getelementptr", pointer.type, operands, name=name, element_type=I8)
        made.append(pointer)
    type, align = VectorType(len(chain), first.type), _alignment(chain[0], addresses)
    made.append(Instruction("load", type, [pointer], name=function.fresh_name("vector"), align=align))
    for instruction in made:
        instruction.position = first.position
    for lane, load in enumerate(chain):
        load.opcode, load.align = "extractelement", 0
        load.set_operands([made[-1], Constant(I32, lane)])
    return made
