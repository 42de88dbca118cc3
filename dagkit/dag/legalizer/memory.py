"""Accesses that no instruction can make: of part of a byte, of an odd size, or without enough alignment."""

from dataclasses import replace

from dagkit.dag.details import MemOperand
from dagkit.dag.node import Node
from dagkit.dag.rule import Replacement, SelectionDAG, rule
from dagkit.dag.types import i64, integer
from dagkit.ir.layout import next_power_of_two


@rule("load", "store")
def round_up_to_bytes(dag: SelectionDAG, node: Node) -> Replacement:
    """An i1 or an i33 takes up whole bytes of memory, with zeros above it.  In LLVM: LegalizeLoadOps."""
    memory: MemOperand = node.detail
    if memory.type.bits % 8 == 0:
        return None
    memory = memory.part(integer(8 * memory.type.size), 0)
    if node.opcode == "store":
        chain, value, address = node.operands
        return dag.store(chain, dag.resize(value, memory.type, "zero_extend"), address, memory)
    value, chain = dag.load(memory.type, node.operands[0], node.operands[1], memory)
    return dag.resize(value, node.type), chain


def _halves(dag: SelectionDAG, memory: MemOperand) -> tuple[MemOperand, MemOperand] | None:
    """The two accesses that this one is split into, or None if it stays whole."""
    fits_a_register = memory.type != i64 or dag.target.is_type_legal(i64)
    stays_whole = memory.type.is_vector or memory.type.size == 1
    if stays_whole or (fits_a_register and dag.target.allows_access(memory)):
        return None
    low_bytes = next_power_of_two(memory.type.size) // 2
    high_bits = memory.type.bits - 8 * low_bytes
    return memory.part(integer(8 * low_bytes), 0), memory.part(integer(high_bits), low_bytes)


@rule("load")
def split_load(dag: SelectionDAG, node: Node) -> Replacement:
    """A load that the target cannot make  ->  two smaller loads, joined.  In LLVM: expandUnalignedLoad."""
    if not (halves := _halves(dag, node.detail)):
        return None
    before, address = node.operands
    first, second = halves
    type = integer(node.type.bits)
    low, after_low = dag.load(type, before, address, replace(first, extension="zero_extend"))
    before_high = after_low if first.volatile else before
    high, after_high = dag.load(type, before_high, address + first.type.size, second)
    whole = (high << first.type.bits) | low
    return dag.bitcast(whole, node.type), dag.token_factor([after_low, after_high])


@rule("store")
def split_store(dag: SelectionDAG, node: Node) -> Replacement:
    """A store that the target cannot make  ->  two smaller stores.  In LLVM: expandUnalignedStore."""
    if not (halves := _halves(dag, node.detail)):
        return None
    before, value, address = node.operands
    first, second = halves
    bits = dag.as_integer(value)
    low = dag.store(before, bits, address, first)
    before_high = low if first.volatile else before
    high = dag.store(before_high, bits >> first.type.bits, address + first.type.size, second)
    return dag.token_factor([low, high])
