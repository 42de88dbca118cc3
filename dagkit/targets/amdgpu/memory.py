"""The instructions that make addresses and touch memory. Each address space has a family of its own.
In LLVM: FLATInstructions.td, DSInstructions.td, BUFInstructions.td and SMInstructions.td.

A load's result arrives later, so each one is followed by a wait. A volatile load goes past the first cache
(`glc`), and a volatile store is waited for.  In LLVM: SIInsertWaitcnts and SIMemoryLegalizer.
"""

from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import NamedTuple

from dagkit.dag.node import MemOperand, Node, Value
from dagkit.dag.patterns import Operand, Pattern, exactly, folded, leaf, op, reg
from dagkit.dag.types import ValueType, ch, f32, f64, i32, i64
from dagkit.targets.amdgpu import nodes
from dagkit.targets.amdgpu.instructions import scalar, vector
from dagkit.targets.amdgpu.registers import CONSTANT, FLAT, GLOBAL, LOCAL, PRIVATE, SREG_64


class Family(NamedTuple):
    pointer: ValueType
    offsets: range  # that an instruction has room for
    counters: str  # of the accesses that are still under way
    load: str  # with `*` for the size. Its operands are an address and an offset
    store: str  # its operands are a value, an address and an offset


_GLOBAL = ("global_load_* {d}, {0}, off offset:{1}", "global_store_* {1}, {0}, off offset:{2}")
_FLAT = ("flat_load_* {d}, {0} offset:{1}", "flat_store_* {1}, {0} offset:{2}")
_LOCAL = ("ds_read_* {d}, {0} offset:{1}", "ds_write_* {1}, {0} offset:{2}")
_STACK = "{scratch}, 0 offen offset:"
_PRIVATE = ("buffer_load_* {d}, {0}, " + _STACK + "{1}", "buffer_store_* {0}, {1}, " + _STACK + "{2}")
FAMILIES = {
    GLOBAL: Family(i64, range(4096), "vmcnt(0)", *_GLOBAL),
    CONSTANT: Family(i64, range(0, 4096, 4), "vmcnt(0)", *_GLOBAL),
    # The hardware picks a flat access's segment from the base alone, and an offset might lead out of it.
    FLAT: Family(i64, range(1), "vmcnt(0) lgkmcnt(0)", *_FLAT),
    LOCAL: Family(i32, range(65536), "lgkmcnt(0)", *_LOCAL),
    PRIVATE: Family(i32, range(4096), "vmcnt(0)", *_PRIVATE),
}
# By bits and whether the sign is extended: what most families call a size, and what local memory calls it.
LOAD_SIZES = {
    (8, False): ("ubyte", "u8"), (8, True): ("sbyte", "i8"), (16, False): ("ushort", "u16"),
    (16, True): ("sshort", "i16"), (32, False): ("dword", "b32"), (64, False): ("dwordx2", "b64"),
}  # fmt: skip
STORE_SIZES = {8: ("byte", "b8"), 16: ("short", "b16"), 32: ("dword", "b32"), 64: ("dwordx2", "b64")}


def allows_access(memory: MemOperand) -> bool:
    """The lanes' private memories are interleaved word by word, so an access there is one word at most."""
    type, widest = memory.type, 32 if memory.space == PRIVATE else 64
    needed = type.size if memory.space == LOCAL else min(type.size, 4)
    return not type.is_vector and type.bits in STORE_SIZES and type.bits <= widest and memory.align >= needed


def base_plus_offset(offsets: range, address: Value) -> list[Value]:
    """An address is a register plus a small constant.  In LLVM: AMDGPUDAGToDAGISel::SelectFlatOffset."""
    offset = address.operands[1].constant if address.opcode == "add" else None
    if offset is None or offset not in offsets:
        return [address, folded(address.node.dag.constant(0, address.type))]
    return [address.operands[0], folded(address.operands[1])]


def _is_access(space: int, bits: int, is_signed: bool, is_volatile: bool, node: Node) -> bool:
    memory = node.detail
    extends_sign = memory.action == "load" and memory.extension == "sign_extend" and bits < 32
    found = (memory.space, memory.type.bits, extends_sign, memory.volatile)
    return found == (space, bits, is_signed, is_volatile)


def _accesses(space: int, family: Family) -> Iterator[Pattern]:
    address = Operand(family.pointer, partial(base_plus_offset, family.offsets), int.__add__, size=2)
    wait = f"\ns_waitcnt {family.counters}"
    for ((bits, is_signed), names), is_volatile in product(LOAD_SIZES.items(), (False, True)):
        skips_cache = is_volatile and space != LOCAL
        load = family.load.replace("*", names[space == LOCAL]) + " glc" * skips_cache + wait
        store = family.store.replace("*", STORE_SIZES[bits][space == LOCAL]) + wait * skips_cache
        has_twin = space == CONSTANT and bits >= 32
        twin = f"s_load_{names[0]} {{d}}, {{0}}, {{1}}\ns_waitcnt lgkmcnt(0)" if has_twin else ""
        access = partial(op, where=partial(_is_access, space, bits, is_signed, is_volatile))
        for type in {32: (i32, f32), 64: (i64, f64)}.get(bits, (i32,)):
            yield vector(load, access("load", type, address), twin, may_load=True, scalar_operands=0)
            yield vector(store, access("store", ch, reg(type), address), may_store=True, scalar_operands=0)


def _addresses() -> Iterator[Pattern]:
    yield scalar("{0:address}", leaf(i64, "GlobalAddress"), "SI_PC_ADD_REL_OFFSET", result_classes=(SREG_64,))
    yield vector("v_mov_b32 {d}, {0}@abs32@lo", leaf(i32, "GlobalAddress"))
    yield vector("{0:address}", leaf(i32, "FrameIndex", "ExternalSymbol"), name="V_FRAME_ADDRESS")
    for space, name in ((LOCAL, "shared"), (PRIVATE, "private")):
        tree = op(nodes.APERTURE, i64, exactly(space))
        yield scalar(f"s_mov_b64 {{d}}, src_{name}_base", tree, result_classes=(SREG_64,))


PATTERNS = [*_addresses(), *(each for space, family in FAMILIES.items() for each in _accesses(space, family))]
