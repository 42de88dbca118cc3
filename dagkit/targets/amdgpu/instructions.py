"""The instructions, with the DAG pattern of each.  In LLVM: VOP*Instructions.td.

Selection always picks the vector instruction. Later, `use_scalar_unit` swaps in its twin where it can.
In an instruction's text, `{0:lo}` and `{0:hi}` are the halves of a 64-bit operand.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any, NamedTuple

from dagkit.dag.details import MemOperand
from dagkit.dag.node import Node, Value
from dagkit.dag.patterns import Operand, Pattern, Tree, exactly, folded, imm, leaf, op, reg
from dagkit.dag.types import ValueType, ch, f32, f64, i1, i8, i16, i32, i64
from dagkit.machine.ir import COPY, InstrDesc
from dagkit.ops import from_float, signed
from dagkit.targets.amdgpu import nodes
from dagkit.targets.amdgpu.registers import CONSTANT, EXEC, FLAT, GLOBAL, LOCAL, PRIVATE, SREG_64

# By width, the floats that an instruction has room for. It also has room for the integers from -16 to 64.
INLINE_FLOATS = {
    bits: {from_float(number, bits): number for number in (0.5, 1.0, 2.0, 4.0, -0.5, -1.0, -2.0, -4.0)}
    for bits in (32, 64)
}


@dataclass(frozen=True, eq=False)
class VectorDesc(InstrDesc):
    """An instruction that works in each lane that is on, so it reads exec."""

    implicit_uses: Any = (EXEC,)
    scalar_operands: int = 1  # how many scalar registers it can read: the *constant bus* carries one
    twin: InstrDesc | None = None  # does the same once for the whole wave, on scalar registers


@dataclass(frozen=True, eq=False)
class ScalarDesc(InstrDesc):
    """An instruction that works once for the whole wave, whatever is in exec."""


def vector(asm: str, tree: Tree | Operand, twin: str = "", name: str = "", **properties: Any) -> Pattern:
    """A row of the table: a vector instruction, what it computes, and the text of its scalar twin."""
    shared = {key: value for key, value in properties.items() if key in ("may_load", "is_rematerializable")}
    scalar_twin = scalar_desc(twin, **shared) if twin else None
    return Pattern(VectorDesc(name or asm.split()[0].upper(), asm, twin=scalar_twin, **properties), tree)


def scalar_desc(asm: str, name: str = "", **properties: Any) -> ScalarDesc:
    return ScalarDesc(name or asm.split()[0].upper(), asm, **properties)


def scalar(asm: str, tree: Tree | Operand, name: str = "", **properties: Any) -> Pattern:
    return Pattern(scalar_desc(asm, name, **properties), tree)


def source(type: ValueType) -> Operand:
    """A register, or a constant that fits in the instruction.  In LLVM: VSrc_b32, and its like."""

    def select(value: Value) -> list[Value]:
        fits = value.constant is not None and -16 <= signed(value.constant, type.bits) <= 64
        fits |= type.is_float and value.constant in INLINE_FLOATS[type.bits]
        return [folded(value) if fits else value]

    return Operand(type, select)


# These only move words from one register to another, of either kind. `expand_moves` spells them out.
REG_SEQUENCE, EXTRACT_SUBREG = InstrDesc("REG_SEQUENCE"), InstrDesc("EXTRACT_SUBREG")
MOVE_MASK = scalar_desc("s_mov_b64 {d}, {0}", is_rematerializable=True)
_constant = partial(InstrDesc, is_rematerializable=True)
MOVE_CONSTANT = {
    bits: VectorDesc(f"V_{name}", twin=_constant(f"S_{name}"), is_rematerializable=True)
    for bits, name in ((32, "MOV_B32"), (64, "MOV_B64_PSEUDO"))
}

# Each vector instruction, and its scalar twin.
BINARY = {
    "add": ("v_add_u32", "s_add_i32"), "sub": ("v_sub_u32", "s_sub_i32"),
    "mul": ("v_mul_lo_u32", "s_mul_i32"),
    "mulhu": ("v_mul_hi_u32", "s_mul_hi_u32"), "mulhs": ("v_mul_hi_i32", "s_mul_hi_i32"),
    "and": ("v_and_b32", "s_and_b32"), "or": ("v_or_b32", "s_or_b32"), "xor": ("v_xor_b32", "s_xor_b32"),
    "smin": ("v_min_i32", "s_min_i32"), "smax": ("v_max_i32", "s_max_i32"),
    "umin": ("v_min_u32", "s_min_u32"), "umax": ("v_max_u32", "s_max_u32"),
}  # fmt: skip
SHIFTS = {"shl": ("lshl", "b"), "srl": ("lshr", "b"), "sra": ("ashr", "i")}
ORDERINGS = ("lt", "le", "gt", "ge")
INTEGER_CONDITIONS = {
    **{f"set{name}": f"{name}_i" for name in ORDERINGS},
    **{f"setu{name}": f"{name}_u" for name in ORDERINGS},
    "seteq": "eq_u",
    "setne": "ne_u",
}
FLOAT_CONDITIONS = {
    **{f"seto{name}": name for name in ("eq", *ORDERINGS)},
    "setone": "lg", "seto": "o", "setuo": "u", "setueq": "nlg", "setune": "neq",
    "setult": "nge", "setule": "ngt", "setugt": "nle", "setuge": "nlt",
}  # fmt: skip
SET_MASK = "s_cselect_b64 {d}, -1, 0"  # a scalar comparison sets scc, which this spreads over a lane mask

word, mask = source(i32), reg(i1)


def _moves() -> Iterator[Pattern]:
    for type in (i32, f32, i64, f64):
        yield Pattern(MOVE_CONSTANT[type.bits], imm(type))
        yield Pattern(COPY, op("bitcast", type, reg(None)))
    yield Pattern(MOVE_MASK, imm(i1))
    yield Pattern(REG_SEQUENCE, op("build_pair", i64, word, word))
    yield Pattern(EXTRACT_SUBREG, op("extract_element", i32, reg(i64), imm(i32)))
    for offset in (0, 36):
        yield Pattern(COPY, op(nodes.KERNARG_POINTER, i64, reg(i64), exactly(offset)))
    for axis in "xyz":
        yield Pattern(COPY, op(f"{nodes.WORKGROUP_ID}.{axis}", i32, reg(i32)))
        yield vector("v_bfe_u32 {d}, {0}, {1}, 10", op(f"{nodes.WORKITEM_ID}.{axis}", i32, word, word))


def _carries() -> Iterator[Pattern]:
    for name, with_carry in (("add", "addc"), ("sub", "subb")):
        yield vector(f"v_{name}_co_u32 {{d}}, {{d1}}, {{0}}, {{1}}", op(f"u{name}o", i32, word, word))
        both = op(name, i32, word, word, where=lambda node: len(node.users) == 1)
        tree = op(name, i32, both, op("zero_extend", i32, mask))
        yield vector(f"v_{with_carry}_co_u32 {{d}}, vcc, {{0}}, {{1}}, {{2}}", tree)
    asm = "v_add_co_u32 {d:lo}, vcc, {0:lo}, {1:lo}\nv_addc_co_u32 {d:hi}, vcc, {0:hi}, {1:hi}, vcc"
    twin = "s_add_u32 {d:lo}, {0:lo}, {1:lo}\ns_addc_u32 {d:hi}, {0:hi}, {1:hi}"
    yield vector(asm, op("add", i64, source(i64), source(i64)), twin, "V_ADD_U64_PSEUDO", scalar_operands=0)


def _integers() -> Iterator[Pattern]:
    for opcode, mnemonics in BINARY.items():
        asm, twin = (f"{mnemonic} {{d}}, {{0}}, {{1}}" for mnemonic in mnemonics)
        yield vector(asm, op(opcode, i32, word, word), twin)
    for type in (i32, i64):
        x = source(type)
        for opcode, (name, sign) in SHIFTS.items():
            twin = f"s_{name}_{sign}{type.bits} {{d}}, {{0}}, {{1}}"
            asm = f"v_{name}rev_{sign}{type.bits} {{d}}, {{1}}, {{0}}"
            yield vector(asm, op(opcode, type, x, word), twin)
        for code, test in INTEGER_CONDITIONS.items():
            twin = f"s_cmp_{test.replace('ne', 'lg')}{type.bits} {{0}}, {{1}}\n{SET_MASK}"
            has_twin = type == i32 or code in ("seteq", "setne")
            tree = op("setcc", i1, x, x, exactly(code))
            yield vector(f"v_cmp_{test}{type.bits} {{d}}, {{0}}, {{1}}", tree, twin if has_twin else "")
    for narrow in (i1, i8, i16):
        tree = op("sign_extend_inreg", i32, word, exactly(narrow))
        twin = f"s_bfe_i32 {{d}}, {{0}}, {narrow.bits << 16:#x}"
        yield vector(f"v_bfe_i32 {{d}}, {{0}}, 0, {narrow.bits}", tree, twin)
    yield vector("v_alignbit_b32 {d}, {0}, {1}, {2}", op("fshr", i32, word, word, word))
    yield vector("v_bcnt_u32_b32 {d}, {0}, 0", op("ctpop", i32, word), "s_bcnt1_i32_b32 {d}, {0}")
    yield vector("v_bfrev_b32 {d}, {0}", op("bitreverse", i32, word), "s_brev_b32 {d}, {0}")
    yield vector("v_ffbh_u32 {d}, {0}\nv_min_u32 {d}, 32, {d}", op("ctlz", i32, word))
    yield vector("v_ffbl_b32 {d}, {0}\nv_min_u32 {d}, 32, {d}", op("cttz", i32, word))
    for half in ("lo", "hi"):
        tree = op(f"llvm.amdgcn.mbcnt.{half}", i32, word, word)
        yield vector(f"v_mbcnt_{half}_u32_b32 {{d}}, {{0}}, {{1}}", tree)


def _masks() -> Iterator[Pattern]:
    """Logic on i1 is scalar logic on lane masks. `v_cndmask` gives each lane the value that its bit picks."""
    for opcode in ("and", "or", "xor"):
        yield scalar(f"s_{opcode}_b64 {{d}}, {{0}}, {{1}}", op(opcode, i1, source(i1), source(i1)))
    choices = [
        *((op("select", type, mask, source(type), source(type)), "{1}", "{2}") for type in (i32, f32)),
        *((op(opcode, i32, mask), "1", "0") for opcode in ("zero_extend", "any_extend")),
        (op("sign_extend", i32, mask), "-1", "0"),
    ]
    for tree, if_true, if_false in choices:
        twin = f"s_cmp_lg_u64 {{0}}, 0\ns_cselect_b32 {{d}}, {if_true}, {if_false}"
        yield vector(f"v_cndmask_b32 {{d}}, {if_false}, {if_true}, {{0}}", tree, twin)


def _floats() -> Iterator[Pattern]:
    for type in (f32, f64):
        x = source(type)
        for opcode, name in {"fadd": "add", "fmul": "mul", "fminnum": "min", "fmaxnum": "max"}.items():
            yield vector(f"v_{name}_{type} {{d}}, {{0}}, {{1}}", op(opcode, type, x, x))
        for code, test in FLOAT_CONDITIONS.items():
            yield vector(f"v_cmp_{test}_{type} {{d}}, {{0}}, {{1}}", op("setcc", i1, x, x, exactly(code)))
        for sign, whole in (("s", "i32"), ("u", "u32")):
            yield vector(f"v_cvt_{type}_{whole} {{d}}, {{0}}", op(f"{sign}int_to_fp", type, word))
            yield vector(f"v_cvt_{whole}_{type} {{d}}, {{0}}", op(f"fp_to_{sign}int", i32, x))
    yield vector("v_sub_f32 {d}, {0}, {1}", op("fsub", f32, source(f32), source(f32)))
    yield vector("v_add_f64 {d}, {0}, -{1}", op("fsub", f64, source(f64), reg(f64)))
    yield vector("v_cvt_f64_f32 {d}, {0}", op("fp_extend", f64, source(f32)))
    yield vector("v_cvt_f32_f64 {d}, {0}", op("fp_round", f32, source(f64)))
    yield vector("v_rcp_iflag_f32 {d}, {0}", op(nodes.RECIPROCAL, f32, source(f32)))


class Family(NamedTuple):
    """The instructions that touch one address space.
    In LLVM: FLATInstructions.td, DSInstructions.td, BUFInstructions.td and SMInstructions.td."""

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
    """A load's result arrives later, so each one is followed by a wait. A volatile load goes past the first
    cache (`glc`), and a volatile store is waited for.  In LLVM: SIInsertWaitcnts and SIMemoryLegalizer."""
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


PATTERNS = [*_moves(), *_carries(), *_integers(), *_masks(), *_floats(), *_addresses()]
PATTERNS += [access for space, family in FAMILIES.items() for access in _accesses(space, family)]
