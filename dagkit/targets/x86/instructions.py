"""The instruction table. For each opcode and type, the first pattern that matches wins.
In LLVM: X86InstrInfo.td, and the files that it includes.

In an instruction's text, `{0:32}` is a register's 32-bit name and `{0:mem}` is the address that starts at
operand 0. The printer lists the other forms.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

from dagkit.dag.node import Node, Value
from dagkit.dag.patterns import Operand, Pattern, Tree, exactly, folded, imm, leaf, op, reg
from dagkit.dag.types import ValueType, ch, f32, f64, glue, i8, i16, i32, i64, vector
from dagkit.machine.ir import InstrDesc, Register
from dagkit.targets.x86 import registers
from dagkit.targets.x86.addressing import ADDRESS, ALIGNED_SLOT, STACK_MASK, lea
from dagkit.targets.x86.registers import FLOATS, INTEGERS, RAX, RCX, RDI, RDX, RSI, VECTORS, physical


@dataclass(frozen=True, eq=False)
class X86Desc(InstrDesc):
    """Some instructions work only on certain registers. A machine pass adds the copies to and from them."""

    pinned_operands: Mapping[int, Register] = field(default_factory=dict)
    pinned_result: Register | None = None
    is_copy: bool = False  # it only renames a register, or a part of one


def row(name: str, asm: str, tree: Tree | Operand, **properties: Any) -> Pattern:
    return Pattern(X86Desc(name, asm, **properties), tree)


SUFFIX = {i8: "b", i16: "w", i32: "l", i64: "q", f32: "ss", f64: "sd"}
ANY = reg(None)
CHEAP: dict[str, Any] = {"is_rematerializable": True}
SETS_FLAGS: dict[str, Any] = {"implicit_defs": (registers.EFLAGS,)}
READS_FLAGS: dict[str, Any] = {"implicit_uses": (registers.EFLAGS,)}
USES_STACK: dict[str, Any] = {"implicit_uses": (registers.STACK_POINTER,), "has_side_effects": True}


def _small(type: ValueType) -> Operand:
    """A constant that fits a shift count or a lane number."""
    return Operand(type, lambda value: [folded(value)] if value.constant in range(64) else None)


def _zero(type: ValueType) -> Operand:
    return exactly(0)._replace(type=type, opcodes=("Constant", "ConstantFP"))


def _touches(type: ValueType, signed: bool | None = None) -> Callable[[Node], bool]:
    return lambda node: node.detail.type == type and signed in (None, node.detail.extension == "sign_extend")


def _has_one_use(node: Node) -> bool:
    return node.results[0].has_one_use


def _constants_and_addresses() -> Iterator[Pattern]:
    for type in INTEGERS:
        n, s = type.bits, SUFFIX[type]
        yield row("MOV32r0", "xorl {d:32}, {d:32}", _zero(type))  # not cheap: it changes the flags
        yield row("MOV64ri32" if n == 64 else f"MOV{n}ri", f"mov{s} {{0}}, {{d}}", imm(type, 32), **CHEAP)
    yield row("MOV64ri", "movabsq {0}, {d}", imm(i64), **CHEAP)
    for type in FLOATS:
        s = SUFFIX[type]
        yield row(f"FsFLD0{s.upper()}", "xorps {d}, {d}", _zero(type), **CHEAP)
        yield row(f"MOV{s.upper()}rm", f"mov{s} {{0:pool}}, {{d}}", imm(type), **CHEAP)
    yield row("LEA64r", "leaq {0:mem}, {d}", lea(i64), **CHEAP)
    yield row("LEA64_32r", "leal {0:mem}, {d}", lea(i32))
    yield row("LEA64r_ALIGNED", "leaq {0}, {d}\naddq {1}, {d}\nandq {2}, {d}", ALIGNED_SLOT)
    yield row("MOV64rm", "movq {0}@GOTPCREL(%rip), {d}", leaf(i64, "GlobalAddress"), **CHEAP)


def _memory() -> Iterator[Pattern]:
    for type in (*INTEGERS, *FLOATS, *VECTORS):
        s = SUFFIX.get(type, "ups")
        name, here = f"MOV{type.bits if type.is_integer else s.upper()}", _touches(type)
        load, store = op("load", type, ADDRESS, where=here), op("store", ch, ANY, ADDRESS, where=here)
        yield row(f"{name}rm", f"mov{s} {{0:mem}}, {{d}}", load, may_load=True)
        if not type.is_vector:
            bits, tree = type._replace(kind="i"), op("store", ch, imm(type, 32), ADDRESS, where=here)
            opcode = "MOV64mi32" if type.bits == 64 else f"MOV{type.bits}mi"
            yield row(opcode, f"mov{SUFFIX[bits]} {{0}}, {{1:mem}}", tree, may_store=True)
        source = f"{{0:{type.bits}}}" if type.is_integer else "{0}"  # a store may truncate
        yield row(f"{name}mr", f"mov{s} {source}, {{1:mem}}", store, may_store=True)
    copy = op("X86ISD::REP_MOVS", ch, reg(i64), reg(i64), ADDRESS)
    rsi, rcx, rdi = map(physical, (RSI, RCX, RDI))
    yield row(
        "REP_MOVSB_64", "leaq {2:mem}, %rdi\nrep movsb", copy, may_load=True, may_store=True,
        pinned_operands={0: rsi, 1: rcx}, implicit_defs=(rsi, rcx, rdi),
    )  # fmt: skip


def _extensions(narrow: ValueType, wide: ValueType) -> Iterator[Pattern]:
    """Writing a 32-bit register clears the upper half of the whole, so a zero extension needs no more."""
    n, w, r = narrow.bits, wide.bits, reg(narrow)
    yield row("EXTRACT_SUBREG", "", op("truncate", narrow, reg(wide)), is_copy=True)
    yield row("INSERT_SUBREG", "", op("any_extend", wide, r), is_copy=True)
    for signed in (False, True):
        if signed:
            name, move, to = f"MOVSX{w}r%s{n}", f"movs{SUFFIX[narrow]}{SUFFIX[wide]}", "{d}"
            in_place = op("sign_extend_inreg", wide, reg(wide), exactly(narrow))
        else:
            name, move = ("MOV32r%s", "movl") if n == 32 else (f"MOVZX32r%s{n}", f"movz{SUFFIX[narrow]}l")
            in_place, to = op("and", wide, reg(wide), exactly(narrow.ones)), "{d:32}"
        for tree in (op("sign_extend" if signed else "zero_extend", wide, r), in_place):
            yield row(name % "r", f"{move} {{0:{n}}}, {to}", tree)
        load = op("load", wide, ADDRESS, where=_touches(narrow, signed))
        yield row(name % "m", f"{move} {{0:mem}}, {to}", load, may_load=True)


def _arithmetic(type: ValueType) -> Iterator[Pattern]:
    n, s, r, i = type.bits, SUFFIX[type], reg(type), imm(type, 32)
    yield row(f"NOT{n}r", f"not{s} {{d}}", op("xor", type, r, exactly(type.ones)), tied=0)
    yield row(f"NEG{n}r", f"neg{s} {{d}}", op("sub", type, exactly(0), r), tied=0)
    for name in ("add", "sub", "and", "or", "xor"):
        asm, commutes = f"{name}{s} {{1}}, {{d}}", name != "sub"
        yield row(f"{name.upper()}{n}ri", asm, op(name, type, r, i), tied=0)
        yield row(f"{name.upper()}{n}rr", asm, op(name, type, r, r), tied=0, is_commutable=commutes)
    for opcode, name in {"shl": "shl", "srl": "shr", "sra": "sar"}.items():
        asm, in_cl = f"{name}{s} {{1}}, {{d}}", {1: physical(RCX, i8)}
        yield row(f"{name.upper()}{n}ri", asm, op(opcode, type, r, _small(i8)), tied=0)
        yield row(f"{name.upper()}{n}rCL", asm, op(opcode, type, r, reg(i8)), tied=0, pinned_operands=in_cl)


def _products_and_quotients(type: ValueType) -> Iterator[Pattern]:
    """The double-width operand or result of these is in rdx and rax."""
    n, s, r = type.bits, SUFFIX[type], reg(type)
    yield row(f"IMUL{n}rri", f"imul{s} {{1}}, {{0}}, {{d}}", op("mul", type, r, imm(type, 32)))
    yield row(f"IMUL{n}rr", f"imul{s} {{1}}, {{d}}", op("mul", type, r, r), tied=0, is_commutable=True)
    low, high = physical(RAX, type), physical(RDX, type)
    zero, sign = "xorl %edx, %edx\n", {16: "cwtd\n", 32: "cltd\n", 64: "cqto\n"}[n]
    for opcode, first, name, result in (
        ("mulhu", "", "mul", high), ("udiv", zero, "div", low), ("urem", zero, "div", high),
        ("mulhs", "", "imul", high), ("sdiv", sign, "idiv", low), ("srem", sign, "idiv", high),
    ):  # fmt: skip
        yield row(
            f"{name.upper()}{n}r", f"{first}{name}{s} {{1}}", op(opcode, type, r, r),
            pinned_operands={0: low}, pinned_result=result, implicit_defs=(low, high),
            early_clobber=bool(first),
        )  # fmt: skip


def _bit_moves(type: ValueType) -> Iterator[Pattern]:
    n, s, r, in_cl = type.bits, SUFFIX[type], reg(type), {2: physical(RCX, type)}
    yield row(f"BSWAP{n}r", f"bswap{s} {{d}}", op("bswap", type, r), tied=0)
    for opcode, name, kept in (("fshl", "shld", 0), ("fshr", "shrd", 1)):
        asm = f"{name}{s} {{2:8}}, {{{1 - kept}}}, {{d}}"
        yield row(f"{name.upper()}{n}rri8", asm, op(opcode, type, r, r, _small(type)), tied=kept)
        yield row(f"{name.upper()}{n}rrCL", asm, op(opcode, type, r, r, r), tied=kept, pinned_operands=in_cl)


def _flags() -> Iterator[Pattern]:
    for type in INTEGERS:
        n, s, r, wide = type.bits, SUFFIX[type], reg(type), max(type, i32)
        for form, mask in (("ri", imm(type, 32)), ("rr", r)):
            test = op("X86ISD::CMP", glue, op("and", type, r, mask, where=_has_one_use), exactly(0))
            yield row(f"TEST{n}{form}", f"test{s} {{1}}, {{0}}", test, **SETS_FLAGS)
        yield row(f"TEST{n}rr", f"test{s} {{0}}, {{0}}", op("X86ISD::CMP", glue, r, exactly(0)), **SETS_FLAGS)
        for form, other in (("ri", imm(type, 32)), ("rr", r)):
            compare = op("X86ISD::CMP", glue, r, other)
            yield row(f"CMP{n}{form}", f"cmp{s} {{1}}, {{0}}", compare, **SETS_FLAGS)
        asm = f"cmov{{2}}{SUFFIX[wide]} {{1:{wide.bits}}}, {{d:{wide.bits}}}"
        yield row(f"CMOV{wide.bits}rr", asm, op("X86ISD::CMOV", type, r, r), tied=0, **READS_FLAGS)
    for type in FLOATS:
        s, compare = SUFFIX[type], op("X86ISD::FCMP", glue, reg(type), reg(type))
        yield row(f"UCOMI{s.upper()}rr", f"ucomi{s} {{1}}, {{0}}", compare, **SETS_FLAGS)
    yield row("SETCCr", "set{0} {d}", op("X86ISD::SETCC", i8), **READS_FLAGS)
    yield row("JCC_1", "j{1} {0}", op("X86ISD::BRCOND", ch), is_terminator=True, **READS_FLAGS)


def _floats(type: ValueType) -> Iterator[Pattern]:
    s, big, r = SUFFIX[type], SUFFIX[type].upper(), reg(type)
    for name in ("add", "sub", "mul", "div"):
        yield row(f"{name.upper()}{big}rr", f"{name}{s} {{1}}, {{d}}", op(f"f{name}", type, r, r), tied=0)
    yield row(f"SQRT{big}r", f"sqrt{s} {{0}}, {{d}}", op("fsqrt", type, r))
    for number, name in ((i32, "SI"), (i64, "SI64")):
        yield row(f"CVT{name}2{big}rr", f"cvtsi2{s} {{0}}, {{d}}", op("sint_to_fp", type, reg(number)))
        yield row(f"CVTT{big}2{name}rr", f"cvtt{s}2si {{0}}, {{d}}", op("fp_to_sint", number, r))


def _lane(type: ValueType, shuffle: Callable[[int], int]) -> Tree:
    """A lane of floats. Its number becomes the mask of the shuffle that brings it to the bottom."""

    def select(index: Value) -> list[Value]:
        return [folded(index.node.dag.constant(shuffle(index.detail), i64))]

    mask = Operand(i64, select, lambda bits: (bits & 3) * 32 // type.bits)
    return op("extract_vector_elt", type, reg(vector(128 // type.bits, type)), mask)


def _vectors() -> Iterator[Pattern]:
    v2f64, d = vector(2, f64), reg(f64)
    for type in VECTORS:
        yield row("COPY_TO_REGCLASS", "", op("bitcast", type, ANY), is_copy=True)
    for type in FLOATS:
        first = op("extract_vector_elt", type, reg(vector(128 // type.bits, type)), exactly(0))
        yield row("COPY_TO_REGCLASS", "", first, is_copy=True)
    yield row("PSHUFDri", "pshufd {1}, {0}, {d}", _lane(f32, lambda lane: lane))
    yield row("PSHUFDri", "pshufd {1}, {0}, {d}", _lane(f64, lambda lane: 0xEE))
    yield row("PEXTRWrri", "pextrw {1}, {0}, {d:32}", op("extract_vector_elt", i16, ANY, _small(i64)))
    yield row("V_SET0", "xorps {d}, {d}", op("build_vector", v2f64, exactly(0), exactly(0)))
    yield row("COPY_TO_REGCLASS", "", op("build_vector", v2f64, d, op("undef", f64)), is_copy=True)
    yield row("UNPCKLPDrr", "unpcklpd {1}, {d}", op("build_vector", v2f64, d, d), tied=0)


_CALLEE = Operand(i64, lambda value: [value] if value.opcode == "TargetGlobalAddress" else None)
_CALLS: dict[str, Any] = {"implicit_defs": registers.CLOBBERED_BY_CALLS, **USES_STACK}
_ALLOCATE = op("dynamic_stackalloc", i64, reg(i64), STACK_MASK)
RETURN = row("RET", "retq", op("X86ISD::RET_GLUE", ch), is_terminator=True)

PATTERNS = [
    *_constants_and_addresses(),
    *_memory(),
    *(pattern for narrow, wide in combinations(INTEGERS, 2) for pattern in _extensions(narrow, wide)),
    *(pattern for type in INTEGERS for pattern in _arithmetic(type)),
    *(pattern for type in (i16, i32, i64) for pattern in _products_and_quotients(type)),
    *(pattern for type in (i32, i64) for pattern in _bit_moves(type)),
    *(pattern for type in FLOATS for pattern in _floats(type)),
    *_flags(),
    *_vectors(),
    row("CVTSS2SDrr", "cvtss2sd {0}, {d}", op("fp_extend", f64, reg(f32))),
    row("CVTSD2SSrr", "cvtsd2ss {0}, {d}", op("fp_round", f32, reg(f64))),
    row("MOVDI2SSrr", "movd {0}, {d}", op("bitcast", f32, reg(i32))),
    row("MOVSS2DIrr", "movd {0}, {d}", op("bitcast", i32, reg(f32))),
    row("MOV64toSDrr", "movq {0}, {d}", op("bitcast", f64, reg(i64))),
    row("MOVSDto64rr", "movq {0}, {d}", op("bitcast", i64, reg(f64))),
    row("JMP_1", "jmp {0}", op("br", ch), is_terminator=True, is_jump=True),
    row("TRAP", "ud2", op("trap", ch), has_side_effects=True),
    row("ADJCALLSTACKDOWN64", "subq {0}, %rsp", op("callseq_start", ch), **USES_STACK),
    row("ADJCALLSTACKUP64", "addq {0}, %rsp", op("callseq_end", ch), **USES_STACK),
    row("CALL64pcrel32", "callq {0:callee}", op("X86ISD::CALL", ch, _CALLEE), **_CALLS),
    row("CALL64r", "callq *{0}", op("X86ISD::CALL", ch, reg(i64)), **_CALLS),
    RETURN,
    row("STACKSAVE", "movq %rsp, {d}", op("stacksave", i64), **USES_STACK),
    row("STACKRESTORE", "movq {0}, %rsp", op("stackrestore", ch, reg(i64)), **USES_STACK),
    row("DYN_ALLOCA_64", "subq {0}, %rsp\nandq {1}, %rsp\nmovq %rsp, {d}", _ALLOCATE, **USES_STACK),
]
