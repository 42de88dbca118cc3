"""The PTX instructions, with the DAG pattern of each.  In LLVM: NVPTXInstrInfo.td.

Where several patterns match, the first wins. The printer fills in `{access}` from the memory operand.
"""

from collections.abc import Iterator
from functools import cache, partial
from itertools import permutations, product

from dagkit.dag.node import Node, Value
from dagkit.dag.patterns import Operand, Pattern, exactly, folded, imm, leaf, op, pattern, reg
from dagkit.dag.types import ValueType, ch, f32, f64, i1, i8, i16, i32, i64
from dagkit.ops import signed
from dagkit.targets.nvptx import lowering
from dagkit.targets.nvptx.subtarget import CONST, GENERIC, GLOBAL, LOCAL, SHARED, SPACES

INTEGERS, FLOATS = (i16, i32, i64), (f32, f64)

# Each mnemonic is completed by the width.
INTEGER_BINARY = {
    "add": "add.s", "sub": "sub.s", "mul": "mul.lo.s", "mulhu": "mul.hi.u", "mulhs": "mul.hi.s",
    "udiv": "div.u", "sdiv": "div.s", "urem": "rem.u", "srem": "rem.s", "and": "and.b", "or": "or.b",
    "xor": "xor.b", "smin": "min.s", "smax": "max.s", "umin": "min.u", "umax": "max.u",
    "shl": "shl.b", "srl": "shr.u", "sra": "shr.s",
}  # fmt: skip
FLOAT_BINARY = {
    "fadd": "add.rn.f", "fsub": "sub.rn.f", "fmul": "mul.rn.f", "fdiv": "div.rn.f",
    "fminnum": "min.f", "fmaxnum": "max.f",
}  # fmt: skip
ORDERINGS = ("lt", "le", "gt", "ge")
INTEGER_CONDITIONS = {
    **{f"set{name}": f"{name}.s" for name in ("eq", "ne", *ORDERINGS)},
    **{f"setu{name}": f"{name}.u" for name in ORDERINGS},
}
FLOAT_CONDITIONS = {
    **{f"seto{name}": f"{name}.f" for name in ("eq", "ne", *ORDERINGS)},
    **{f"setu{name}": f"{name}u.f" for name in ("eq", "ne", *ORDERINGS)},
    "seto": "num.f",
    "setuo": "nan.f",
}


@cache
def instruction_table(pointer: ValueType, generation: int) -> list[Pattern]:
    computing = [*_trees(), *_arithmetic(generation), *_conversions()]
    return [*computing, *_memory(pointer), *_addresses(pointer), *_control()]


def _literal(type: ValueType, index: int) -> str:
    """How a constant operand is written: a float as its bits, in hexadecimal."""
    return {f32: f"0f{{{index}:08X}}", f64: f"0d{{{index}:016X}}"}.get(type, f"{{{index}}}")


def _forms(type: ValueType, index: int) -> list[tuple[str, Operand, str]]:
    """An operand is an immediate if it can be, and otherwise a register."""
    return [("i", imm(type), _literal(type, index)), ("r", reg(type), f"{{{index}}}")]


def _trees() -> Iterator[Pattern]:
    """Instructions that do the work of more than one node."""
    for t in INTEGERS:
        r, n = reg(t), t.bits
        yield pattern(f"NOT{n}", f"not.b{n} {{d}}, {{0}};", op("xor", t, r, exactly(t.ones)))
        yield pattern(f"INEG{n}", f"neg.s{n} {{d}}, {{0}};", op("sub", t, exactly(0), r))
        for (b_form, b, _), (c_form, c, _) in product(_forms(t, 1), _forms(t, 2)):
            name = f"MAD{n}r{b_form}{c_form}"
            times = op("mul", t, r, b, where=lambda mul: len(mul.users) == 1)
            yield pattern(name, f"mad.lo.s{n} {{d}}, {{0}}, {{1}}, {{2}};", op("add", t, times, c))
            yield pattern(name, f"mad.lo.s{n} {{d}}, {{1}}, {{2}}, {{0}};", op("add", t, c, times))
    for sign, extension in (("s", "sign_extend"), ("u", "zero_extend")):
        half = op(extension, i64, reg(i32))
        asm = f"mul.wide.{sign}32 {{d}}, {{0}}, {{1}};"
        yield pattern(f"MULWIDE{sign.upper()}64", asm, op("mul", i64, half, half))
    yield pattern("NOT1", "not.pred {d}, {0};", op("xor", i1, reg(i1), exactly(1)))


def _arithmetic(generation: int) -> Iterator[Pattern]:
    for t in (*INTEGERS, *FLOATS):
        r, n, letter = reg(t), t.bits, "f" if t.is_float else "u"
        yield pattern(f"{t.kind.upper()}MOV{n}ri", f"mov.{letter}{n} {{d}}, {_literal(t, 0)};", imm(t))
        for opcode, mnemonic in (FLOAT_BINARY if t.is_float else INTEGER_BINARY).items():
            for form, b, text in _forms(i32 if opcode in ("shl", "srl", "sra") else t, 1):
                asm = f"{mnemonic}{n} {{d}}, {{0}}, {text};"
                yield pattern(f"{opcode.upper()}{t}r{form}", asm, op(opcode, t, r, b))
        for code, test in (FLOAT_CONDITIONS if t.is_float else INTEGER_CONDITIONS).items():
            for form, b, text in _forms(t, 1):
                asm = f"setp.{test}{n} {{d}}, {{0}}, {text};"
                yield pattern(f"SETP_{code[3:]}_{t}r{form}", asm, op("setcc", i1, r, b, exactly(code)))
        for (a_form, a, a_text), (b_form, b, b_text) in product(_forms(t, 1), _forms(t, 2)):
            asm = f"selp.{'f' if t.is_float else 'b'}{n} {{d}}, {a_text}, {b_text}, {{0}};"
            yield pattern(f"SELP_{t}{a_form}{b_form}", asm, op("select", t, reg(i1), a, b))
        unary = {"fneg": "neg.f", "fabs": "abs.f", "fsqrt": "sqrt.rn.f"} if t.is_float else {"abs": "abs.s"}
        unary |= {"ctpop": "popc.b", "ctlz": "clz.b", "bitreverse": "brev.b"} if t == i32 else {}
        for opcode, mnemonic in unary.items():
            yield pattern(f"{opcode.upper()}{t}", f"{mnemonic}{n} {{d}}, {{0}};", op(opcode, t, r))
    if generation >= 32:
        for opcode in ("fshl", "fshr"):
            asm = f"shf.{opcode[-1]}.wrap.b32 {{d}}, {{1}}, {{0}}, {{2}};"
            yield pattern(f"FUN{opcode[1:].upper()}", asm, op(opcode, i32, reg(i32), reg(i32), reg(i32)))
    for opcode in ("and", "or", "xor"):
        asm = f"{opcode}.pred {{d}}, {{0}}, {{1}};"
        yield pattern(f"{opcode.upper()}b1rr", asm, op(opcode, i1, reg(i1), reg(i1)))
    yield pattern("IMOV1ri", "mov.pred {d}, {0};", imm(i1))


def _cvt(opcode: str, to: ValueType, source: ValueType, sign: str, rounding: str = "") -> Pattern:
    types = [f"{'f' if type.is_float else sign}{type.bits}" for type in (to, source)]
    asm = f"cvt{rounding}.{'.'.join(types)} {{d}}, {{0}};"
    return pattern(f"CVT_{'_'.join(types)}", asm, op(opcode, to, reg(source)))


def _conversions() -> Iterator[Pattern]:
    signs = {"zero_extend": "u", "any_extend": "u", "sign_extend": "s"}
    for to, source in permutations(INTEGERS, 2):
        for opcode, sign in (signs if to > source else {"truncate": "u"}).items():
            yield _cvt(opcode, to, source, sign)
    for t, (opcode, sign) in product(INTEGERS, signs.items()):
        asm = f"selp.{sign}{t.bits} {{d}}, {-1 if sign == 's' else 1}, 0, {{0}};"
        yield pattern(f"SELP_{sign}{t.bits}ii", asm, op(opcode, t, reg(i1)))
    for t, narrow in product(INTEGERS, (i8, i16, i32)):
        tree = op("sign_extend_inreg", t, reg(t), exactly(narrow))
        wide, low = f"s{t.bits}", f"s{narrow.bits}"
        yield pattern(f"CVT_INREG_{wide}_{low}", f"cvt.{wide}.{low} {{d}}, {{0}};", tree)
    for whole, real, sign in product(INTEGERS, FLOATS, "su"):
        yield _cvt(f"{sign}int_to_fp", real, whole, sign, ".rn")
        yield _cvt(f"fp_to_{sign}int", whole, real, sign, ".rzi")
    yield _cvt("fp_extend", f64, f32, "")
    yield _cvt("fp_round", f32, f64, "", ".rn")
    for to, source in ((i32, f32), (f32, i32), (i64, f64), (f64, i64)):
        yield pattern(f"BITCONVERT_{to}", f"mov.b{to.bits} {{d}}, {{0}};", op("bitcast", to, reg(source)))


def base_plus_offset(address: Value) -> list[Value]:
    """A PTX address is a register or a symbol, plus a constant.  In LLVM: NVPTXDAGToDAGISel::SelectADDRri."""
    base, offset = address, 0
    constant = address.operands[1].constant if address.opcode == "add" else None
    if constant is not None and abs(signed(constant, address.type.bits)) < 1 << 31:
        base, offset = address.operands[0], constant
    is_symbol = base.opcode in ("GlobalAddress", "ExternalSymbol")
    return [folded(base) if is_symbol else base, folded(address.node.dag.constant(offset, address.type))]


def _group(fields: list[str]) -> str:
    return "{{" + ", ".join(fields) + "}}" if fields[1:] else fields[0]


def _memory(pointer: ValueType) -> Iterator[Pattern]:
    address = Operand(pointer, base_plus_offset, lambda base, offset: base + offset, size=2)
    store = partial(pattern, may_store=True)
    for t, count in product((*INTEGERS, *FLOATS), (1, 2, 4)):
        name, values = f"{f'V{count}' if count > 1 else ''}_{t}", [reg(t)] * count
        results = _group(["{d}", "{d1}", "{d2}", "{d3}"][:count])
        first, later = (_group([f"{{{start + index}}}" for index in range(count)]) for start in (0, 1))
        load = op(lowering.LOAD_VECTOR.get(count, "load"), t, address)
        yield pattern(f"LD{name}", f"ld{{access}} {results}, [{{0}}+{{1}}];", load, may_load=True)
        tree = op(lowering.STORE_VECTOR.get(count, "store"), ch, *values, address)
        yield store(f"ST{name}", f"st{{access}} [{{{count}}}+{{{count + 1}}}], {first};", tree)
        tree = op(lowering.STORE_RETVAL[count], ch, imm(i32), *values)
        yield store(f"StoreRetval{name}", f"st{{access}} [func_retval0+{{0}}], {later};", tree)


def _casts(source: int, destination: int, node: Node) -> bool:
    return bool(node.detail == (source, destination))


def _addresses(pointer: ValueType) -> Iterator[Pattern]:
    r, u = reg(pointer), f"u{pointer.bits}"
    yield pattern("MOV_ADDR", f"mov.{u} {{d}}, {{0}};", leaf(pointer, "GlobalAddress", "ExternalSymbol"))
    yield pattern("LEA_ADDRi", f"add.{u} {{d}}, %SPL, {{0}};", leaf(pointer, "FrameIndex"))
    for space in (GLOBAL, SHARED, CONST, LOCAL):
        for name, spaces in (("cvta", (space, GENERIC)), ("cvta.to", (GENERIC, space))):
            mnemonic = f"{name}.{SPACES.names[space]}"
            tree = op("addrspacecast", pointer, r, where=partial(_casts, *spaces))
            yield pattern(mnemonic.replace(".", "_"), f"{mnemonic}.{u} {{d}}, {{0}};", tree)
    stack = partial(pattern, has_side_effects=True)
    yield stack("STACKSAVE", f"stacksave.{u} {{d}};", op(lowering.STACKSAVE, pointer))
    yield stack("STACKRESTORE", f"stackrestore.{u} {{0}};", op(lowering.STACKRESTORE, ch, r))
    tree = op(lowering.DYNAMIC_STACKALLOC, pointer, r, imm(pointer))
    yield stack("ALLOCA", f"alloca.{u} {{d}}, {{0}}, {{1}};", tree)


def _control() -> Iterator[Pattern]:
    terminator, block = partial(pattern, is_terminator=True), reg(None)
    negated = op("xor", i1, reg(i1), exactly(1))
    yield terminator("CBranchOther", "@!{0} bra {1};", op("brcond", ch, negated, block))
    yield terminator("CBranch", "@{0} bra {1};", op("brcond", ch, reg(i1), block))
    yield terminator("GOTO", "bra.uni {0};", op("br", ch, block), is_jump=True)
    yield terminator("Return", "ret;", op(lowering.RETURN, ch))
    yield pattern("TRAP", "trap;", op("trap", ch), has_side_effects=True)
    yield pattern("BARRIER0", "bar.sync 0;", op(lowering.BARRIER, ch), has_side_effects=True)
    for opcode, register in lowering.SPECIAL_REGISTERS.items():
        yield pattern("READ_SREG", f"mov.u32 {{d}}, {register};", op(opcode, i32))
