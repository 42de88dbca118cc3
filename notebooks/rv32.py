"""A whole back end for 32-bit RISC-V (RV32IM, with the ilp32 convention), and a simulator for its output.

    dagkit llc --load rv32.py mine.ll
    dagkit run --load rv32.py mine.ll f 7 9

Lesson 12 starts from `Bare`, which has registers, calls and a stack frame, and builds up to `RV32`.
Floats are refused. So are vectors as arguments or results, and whatever needs a library call or a frame
pointer.
"""

import operator
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from dagkit.backend import (
    COPY,
    CPU,
    INCOMING,
    OUTGOING,
    Assembly,
    Convention,
    Endless,
    Error,
    Fault,
    FrameObject,
    Function,
    InstrDesc,
    Lanes,
    Listing,
    Location,
    MachineFunction,
    MachineInstr,
    MachinePass,
    MemOperand,
    Memory,
    Node,
    Operand,
    Pattern,
    Program,
    Register,
    RegisterClass,
    RegisterFile,
    Replacement,
    Rule,
    SelectionDAG,
    Simulator,
    StackOverflow,
    Statement,
    Unsupported,
    Value,
    align_to,
    allocate_registers,
    argument_bits,
    call_outside,
    ch,
    coalesce_copies,
    eliminate_phis,
    exactly,
    folded,
    gather,
    i8,
    i16,
    i32,
    imm,
    leaf,
    op,
    pattern,
    piece_bits,
    reg,
    rule,
    scatter,
    signed,
)  # fmt: skip

# Registers.  In LLVM: RISCVRegisterInfo.td.

GPR = RegisterClass("GPR", "x", 32)
NAMES = [
    *("zero", "ra", "sp", "gp", "tp", "t0", "t1", "t2", "s0", "s1"),
    *(f"a{number}" for number in range(8)),
    *(f"s{number}" for number in range(2, 12)),
    *(f"t{number}" for number in range(3, 7)),
]
X = {name: Register(number, GPR, name) for number, name in enumerate(NAMES)}
RA, SP = X["ra"], X["sp"]
SCRATCH = X["t6"]  # never allocated: it is kept for offsets that do not fit an instruction
ARGUMENTS = [X[f"a{number}"] for number in range(8)]
CALLER_SAVED = [*ARGUMENTS, *(X[f"t{number}"] for number in range(6))]
CALLEE_SAVED = [X[f"s{number}"] for number in range(12)]

# Operands.

r = reg(i32)
simm12 = imm(i32, 12)
uimm5 = Operand(i32, lambda value: [folded(value)] if value.constant in range(32) else None)


def fits(number: int) -> bool:
    """Whether a number fits the 12 signed bits that an instruction has for it."""
    return -2048 <= number < 2048


def split(number: int) -> tuple[int, int]:
    """The 20 bits for `lui` and the 12 for `addi`. If `addi` will subtract, `lui` must aim one higher."""
    low = signed(number & 0xFFF, 12)
    high = (number - low) >> 12
    return high & 0xFFFFF, low


def base_and_offset(address: Value) -> tuple[Value, int]:
    """x + 8  ->  (x, 8), if the number fits.  In LLVM: RISCVDAGToDAGISel::SelectAddrRegImm."""
    if address.opcode == "add":
        base, offset = address.operands
        if offset.constant is not None and fits(signed(offset.constant, 32)):
            return base, signed(offset.constant, 32)
    return address, 0


def address_mode(match: Callable[[Value], tuple[Value, int]]) -> Operand:
    """An address, as a base and an offset. A base in the stack frame needs no register of its own."""

    def select(address: Value) -> list[Value]:
        base, offset = match(address)
        is_in_frame = base.opcode in ("FrameIndex", "ExternalSymbol")
        return [folded(base) if is_in_frame else base, folded(address.node.dag.constant(offset, i32))]

    return Operand(i32, select, operator.add, size=2, opcodes=("FrameIndex", "ExternalSymbol"))


# Patterns.  In LLVM: RISCVInstrInfo.td. For each opcode, the first that matches wins.

ADDRESS = address_mode(base_and_offset)
CALLEE = leaf(i32, "TargetGlobalAddress")
CLOBBERS: dict[str, Any] = {"implicit_defs": (RA, *CALLER_SAVED), "has_side_effects": True}
RETURN = pattern("PseudoRET", "ret", op("return", ch), is_terminator=True)
PLUMBING = [
    pattern("ADDI", "addi {d}, {0}, {1}", ADDRESS, is_rematerializable=True),
    pattern("PseudoLA", "lui {d}, %hi({0})\naddi {d}, {d}, %lo({0})", leaf(i32, "GlobalAddress")),
    pattern("PseudoBR", "j {0}", op("br", ch)),
    pattern("ADJCALLSTACKDOWN", "", op("callseq_start", ch), has_side_effects=True),
    pattern("ADJCALLSTACKUP", "", op("callseq_end", ch), has_side_effects=True),
    pattern("PseudoCALL", "call {0}", op("call", ch, CALLEE), **CLOBBERS),
    pattern("PseudoCALLIndirect", "jalr {0}", op("call", ch, r), **CLOBBERS),
    pattern("UNIMP", "unimp", op("trap", ch), has_side_effects=True),
    RETURN,
]

SMALL_CONSTANT = pattern("ADDI", "addi {d}, zero, {0}", simm12, is_rematerializable=True)


def large_constant(split: Callable[[int], tuple[int, int]]) -> Pattern:
    """Any constant, cut into two operands.  In LLVM: RISCVMatInt::generateInstSeq."""

    def select(value: Value) -> list[Value]:
        return [folded(value.node.dag.constant(part, i32)) for part in split(value.detail)]

    parts = Operand(i32, select, lambda high, low: (high << 12) + low, size=2, opcodes=("Constant",))
    return pattern("PseudoLI", "lui {d}, {0}\naddi {d}, {d}, {1}", parts, is_rematerializable=True)


# Each generic opcode, and the instruction that computes it.
SHIFTS = {"shl": "sll", "srl": "srl", "sra": "sra"}
SIMPLE = {"add": "add", "and": "and", "or": "or", "xor": "xor"}
PRODUCTS = {"mul": "mul", "mulhs": "mulh", "mulhu": "mulhu"}
QUOTIENTS = {"sdiv": "div", "udiv": "divu", "srem": "rem", "urem": "remu"}
ON_REGISTERS = [
    pattern(name.upper(), name + " {d}, {0}, {1}", op(opcode, i32, r, r))
    for opcode, name in ({"sub": "sub"} | SIMPLE | SHIFTS | PRODUCTS | QUOTIENTS).items()
]
WITH_IMMEDIATES = [
    pattern(f"{name.upper()}I", name + "i {d}, {0}, {1}", op(opcode, i32, r, immediate))
    for names, immediate in ((SIMPLE, simm12), (SHIFTS, uimm5))
    for opcode, name in names.items()
]


def touches(bits: int, is_signed: bool = False) -> Callable[[Node], bool]:
    """A load or store of so many bits. A load that may fill the rest as it likes counts as unsigned."""

    def test(node: Node) -> bool:
        extends_sign = node.detail.extension == "sign_extend" and bits < 32
        return bool(node.detail.type.bits == bits and extends_sign == is_signed)

    return test


def loads_and_stores(address: Operand) -> Iterator[Pattern]:
    loads = {"lb": (8, True), "lbu": (8, False), "lh": (16, True), "lhu": (16, False), "lw": (32, False)}
    for name, access in loads.items():
        yield pattern(name.upper(), name + " {d}, {1}({0})", op("load", i32, address, where=touches(*access)))
    for name, bits in {"sb": 8, "sh": 16, "sw": 32}.items():
        yield pattern(name.upper(), name + " {0}, {2}({1})", op("store", ch, r, address, where=touches(bits)))


# The machine only has "less than". The rest take other operands, or a second instruction.
COMPARISONS = {
    "seteq": "xor {d}, {0}, {1}\nsltiu {d}, {d}, 1",
    "setne": "xor {d}, {0}, {1}\nsltu {d}, zero, {d}",
    "setlt": "slt {d}, {0}, {1}",
    "setgt": "slt {d}, {1}, {0}",
    "setge": "slt {d}, {0}, {1}\nxori {d}, {d}, 1",
    "setle": "slt {d}, {1}, {0}\nxori {d}, {d}, 1",
    "setult": "sltu {d}, {0}, {1}",
    "setugt": "sltu {d}, {1}, {0}",
    "setuge": "sltu {d}, {0}, {1}\nxori {d}, {d}, 1",
    "setule": "sltu {d}, {1}, {0}\nxori {d}, {d}, 1",
}
BRANCHES = {
    "seteq": "beq", "setlt": "blt", "setgt": "bgt", "setult": "bltu", "setugt": "bgtu",
    "setne": "bne", "setge": "bge", "setle": "ble", "setuge": "bgeu", "setule": "bleu",
}  # fmt: skip


def comparisons() -> Iterator[Pattern]:
    yield pattern("SLTI", "slti {d}, {0}, {1}", op("setcc", i32, r, simm12, exactly("setlt")))
    yield pattern("SLTIU", "sltiu {d}, {0}, {1}", op("setcc", i32, r, simm12, exactly("setult")))
    yield pattern("SEQZ", "seqz {d}, {0}", op("setcc", i32, r, exactly(0), exactly("seteq")))
    yield pattern("SNEZ", "snez {d}, {0}", op("setcc", i32, r, exactly(0), exactly("setne")))
    for code, text in COMPARISONS.items():
        yield pattern(code.upper(), text, op("setcc", i32, r, r, exactly(code)))


def branches() -> Iterator[Pattern]:
    for code, name in BRANCHES.items():
        for other, text in ((exactly(0), " {0}, zero, {1}"), (r, " {0}, {1}, {2}")):
            condition = op("setcc", i32, r, other, exactly(code))
            yield pattern(name.upper(), name + text, op("brcond", ch, condition))
    yield pattern("BNE", "bne {0}, zero, {1}", op("brcond", ch, r))


# Lowerings.  In LLVM: RISCVTargetLowering::LowerOperation.


@rule("select")
def lower_select(dag: SelectionDAG, node: Node) -> Replacement:
    """c ? a : b  ->  b ^ ((a ^ b) & -c), since the machine has no conditional move.

    The arms are frozen: a select ignores poison in the arm that it does not take, and `and` does not.
    """
    condition, if_true, if_false = node.operands
    if_true, if_false = if_true.apply("freeze"), if_false.apply("freeze")
    all_or_nothing = -condition
    return if_false ^ ((if_true ^ if_false) & all_or_nothing)


@rule("dynamic_stackalloc", "stacksave", "stackrestore")
def refuse_moving_the_stack(dag: SelectionDAG, node: Node) -> Replacement:
    """The frame is found from sp, so sp must stay where the prologue put it."""
    raise Unsupported("a variable-sized alloca on rv32, which needs a frame pointer", dag.position(node))


# The calling convention.  In LLVM: CC_RISCV.


def ilp32(words: Sequence[Location]) -> Iterator[Location]:
    """Eight words go in a0 to a7, and the rest on the stack. An i64 that is wholly there is aligned to 8."""
    offset = 0
    for index, word in enumerate(words):
        if index < len(ARGUMENTS):
            yield word._replace(register=ARGUMENTS[index])
            continue
        is_low_half = index + 1 < len(words) and words[index + 1].shift > 0
        offset = align_to(offset, 8 if is_low_half else 4)
        yield word._replace(area=INCOMING, offset=offset, align=4)
        offset += 4


# The stack frame. From sp upwards: outgoing arguments, allocas and spills, saved registers, and then
# the incoming arguments, which are in the caller's frame.

ADDI = InstrDesc("ADDI", "addi {d}, {0}, {1}")
MV = InstrDesc("ADDI", "mv {d}, {0}")
ADD = InstrDesc("ADD", "add {d}, {0}, {1}")
LUI = InstrDesc("LUI", "lui {d}, {0}")
LW = InstrDesc("LW", "lw {d}, {1}({0})", may_load=True)
SW = InstrDesc("SW", "sw {0}, {2}({1})", may_store=True)
# A register that the callee saves costs a store and a load, so those are handed out last.
REGISTERS = RegisterFile(
    {GPR: [*CALLER_SAVED, *CALLEE_SAVED]},
    spill=lambda register, slot: [MachineInstr(SW, [], [register, slot, 0])],
    reload=lambda register, slot: [MachineInstr(LW, [register], [slot, 0])],
)


def assign_registers(function: MachineFunction, listing: Listing) -> None:
    allocate_registers(function, listing, REGISTERS)


def build_frame(function: MachineFunction, listing: Listing) -> None:
    """The prologue makes the frame and saves registers, and each return undoes that.
    In LLVM: RISCVFrameLowering."""
    if any(slot.align > 16 for slot in function.frame):
        raise Unsupported(f"an alloca aligned to more than 16 bytes on rv32, in @{function.name}")
    written = {register for instruction in function.instructions() for register in instruction.writes}
    to_save = [register for register in (RA, *CALLEE_SAVED) if register in written]
    saved = {register: function.new_frame_object(4, 4) for register in to_save}
    calls = [start for start in function.instructions() if start.desc.name == "ADJCALLSTACKDOWN"]
    outgoing = [start.operands[0] for start in calls]
    size = align_to(function.lay_out_frame(max(outgoing, default=0)), 16)
    if size > 1 << 30:
        raise Unsupported(f"a stack frame of more than 1 GiB, in @{function.name}")

    if size:
        saves = [MachineInstr(SW, [], [register, slot, 0]) for register, slot in saved.items()]
        function.blocks[0].instructions[:0] = [MachineInstr(ADDI, [SP], [SP, -size]), *saves]
    for block in function.blocks:
        if size and block.instructions and block.instructions[-1].desc is RETURN.desc:
            restores = [MachineInstr(LW, [register], [slot, 0]) for register, slot in saved.items()]
            block.instructions[-1:-1] = [*restores, MachineInstr(ADDI, [SP], [SP, size])]
        block.instructions = [new for old in block.instructions for new in from_sp(old, size)]
    listing.step(build_frame)


def from_sp(instruction: MachineInstr, frame_size: int) -> list[MachineInstr]:
    """An address in the frame is an instruction's last two operands. They become sp and a distance.
    In LLVM: RISCVRegisterInfo::eliminateFrameIndex."""
    match instruction.operands:
        case [*others, FrameObject() as slot, offset]:
            offset += slot.offset
        case [*others, base, offset] if base in (SP, OUTGOING, INCOMING):
            offset += frame_size if base == INCOMING else 0
        case _:
            return [instruction]
    if fits(offset):
        return [replace(instruction, operands=[*others, SP, offset])]
    high, low = split(offset)
    return [
        MachineInstr(LUI, [SCRATCH], [high]),
        MachineInstr(ADD, [SCRATCH], [SCRATCH, SP]),
        replace(instruction, operands=[*others, SCRATCH, low]),
    ]


def expand_copies(function: MachineFunction, listing: Listing) -> None:
    """A copy becomes `mv`, which is an addition of zero.  In LLVM: RISCVInstrInfo::copyPhysReg."""
    for instruction in function.instructions():
        if instruction.desc is COPY:
            instruction.desc = MV
    listing.step(expand_copies)


# The targets.


class Bare(CPU):
    """RISC-V with no arithmetic yet: it can only pass values about, call, jump and return."""

    name, triple = "rv32", "riscv32-unknown-elf"
    default_features = "+m"
    data_layout = "e-m:e-p:32:32-i64:64-n32-S128"
    register_classes = {i32: GPR}
    boolean_contents = "zero_or_one"  # what slt gives, and what select and branches may count on
    patterns: Sequence[Pattern] = PLUMBING
    lowerings: Sequence[Rule] = (refuse_moving_the_stack,)

    def __init__(self, triple: str, cpu: str, features: str, options: Any) -> None:
        if cpu not in ("", "generic-rv32") or features not in ("", "+m"):
            raise Unsupported(f"'{cpu or features}' on rv32, whose code is for plain RV32IM")
        super().__init__(triple, cpu, self.default_features, options)

    def allows_access(self, memory: MemOperand) -> bool:
        return memory.type in (i8, i16, i32) and memory.align >= memory.type.size

    def convention(self, function: Function) -> Convention:
        arguments, results = self.words(function, i32)
        if function.is_vararg or len(results) > 2:
            what = "a variadic function" if function.is_vararg else f"returning {function.return_type}"
            raise Unsupported(f"{what} on rv32", function.position)
        if function.passed_vectors:  # LLVM passes most of them through memory
            raise Unsupported(f"passing {function.passed_vectors[0]} on rv32", function.position)
        # LLVM's fastcc goes on in t3 to t6. Only a function that no other file can name may differ.
        if function.convention == "fastcc" and len(arguments) > len(ARGUMENTS) and not function.is_local:
            raise Unsupported("fastcc with more than eight words of arguments on rv32", function.position)
        return Convention(tuple(ilp32(arguments)), tuple(ilp32(results)))

    def check_subtarget(self, function: Function) -> None:
        for feature in function.features.split(","):
            if feature in ("-m", "+e", "+64bit") or feature.startswith("+reserve-"):
                raise Unsupported(f"'{feature}' on rv32, whose code is for plain RV32IM", function.position)

    def machine_passes(self) -> list[MachinePass]:
        return [eliminate_phis, coalesce_copies, assign_registers, expand_copies, build_frame]

    def executor(self, assembly: Assembly) -> "Hart":
        return Hart(assembly, self)


class RV32(Bare):
    patterns = (
        *PLUMBING,
        SMALL_CONSTANT,
        large_constant(split),
        *WITH_IMMEDIATES,
        *ON_REGISTERS,
        *loads_and_stores(ADDRESS),
        *comparisons(),
        *branches(),
    )
    lowerings = (lower_select, *Bare.lowerings)


# The simulator. It reads the printed text and shares nothing with the patterns, so it catches a wrong one.

ONES = 0xFFFF_FFFF
GARBAGE = 0xCDCD_CDCD
STACK_BYTES = 1 << 20
RETURNED = 0xFFFF_FFFC  # the address that the first function returns to


def quotient(a: int, b: int) -> int:
    """Rounded towards zero. Dividing by zero does not trap: it gives all ones."""
    if b == 0:
        return -1
    size = abs(a) // abs(b)
    return size if (a < 0) == (b < 0) else -size


OPERATIONS: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "sll": lambda a, b: a << b % 32,
    "srl": lambda a, b: a >> b % 32,
    "sra": lambda a, b: signed(a, 32) >> b % 32,
    "slt": lambda a, b: signed(a, 32) < signed(b, 32),
    "sltu": operator.lt,
    "mul": operator.mul,
    "mulh": lambda a, b: signed(a, 32) * signed(b, 32) >> 32,
    "mulhsu": lambda a, b: signed(a, 32) * b >> 32,
    "mulhu": lambda a, b: a * b >> 32,
    "div": lambda a, b: quotient(signed(a, 32), signed(b, 32)),
    "divu": quotient,
    "rem": lambda a, b: a - b * quotient(signed(a, 32), signed(b, 32)),
    "remu": lambda a, b: a - b * quotient(a, b),
}
IMMEDIATES = {f"{name}i": name for name in ("add", "and", "or", "xor", "slt", "sll", "srl", "sra")}
IMMEDIATES["sltiu"] = "sltu"
CONDITIONS: dict[str, Callable[[int, int], int]] = {
    "beq": operator.eq,
    "bne": operator.ne,
    "blt": OPERATIONS["slt"],
    "bge": lambda a, b: signed(a, 32) >= signed(b, 32),
    "bltu": operator.lt,
    "bgeu": operator.ge,
}
SIZES = {"b": 1, "h": 2, "w": 4}
# What the assembler makes of its pseudo-instructions.
ALIASES = {
    "mv": "addi {0} {1} 0", "not": "xori {0} {1} -1", "neg": "sub {0} zero {1}", "j": "beq zero zero {0}",
    "seqz": "sltiu {0} {1} 1", "snez": "sltu {0} zero {1}", "beqz": "beq {0} zero {1}",
    "sgt": "slt {0} {2} {1}", "sgtu": "sltu {0} {2} {1}", "bnez": "bne {0} zero {1}",
    "bgt": "blt {1} {0} {2}", "bgtu": "bltu {1} {0} {2}",
    "ble": "bge {1} {0} {2}", "bleu": "bgeu {1} {0} {2}",
}  # fmt: skip

Action = Callable[["Hart"], None]


class Hart(Simulator):
    """One RISC-V hardware thread. The instruction at index `i` of the text has the address `4 * i`."""

    sees_volatile = False

    def __init__(self, assembly: Assembly, target: Bare) -> None:
        super().__init__(assembly)
        self.module, self.convention = assembly.module, target.convention
        self.program = Program(assembly.source, Statement)
        self.x = [0] * 32
        self.pc = self.lane = 0
        self.functions: dict[int, Function] = {}  # by the addresses that memory gives them

    def run(self, function: str, lanes: Lanes, memory: Memory, limit: int = 1_000_000) -> Lanes:
        self.find(function, self.program.labels)
        functions = [declared for declared in self.module.functions.values() if not declared.intrinsic]
        self.functions = {memory.globals[callee.name]: callee for callee in functions}
        symbols = {self.assembly.symbol(callee.name): address for address, callee in self.functions.items()}
        self.link(memory, self.program.variables, symbols)
        results = {}
        for self.lane, arguments in lanes.items():
            results[self.lane] = self.call(self.module.functions[function], arguments, limit)
        return results

    def call(self, function: Function, arguments: Sequence[int], limit: int) -> list[int]:
        convention = self.convention(function)
        bottom = self.memory.push(STACK_BYTES, lane=self.lane)
        self.x = [0, *range(GARBAGE + 1, GARBAGE + 32)]
        self.x[RA.number] = RETURNED
        self.x[SP.number] = bottom + STACK_BYTES - align_to(convention.stack_bytes, 16)
        scatter(self, convention.arguments, arguments, argument_bits(self.module, function))
        before = self.x[:]
        self.jump(self.memory.globals[function.name])
        for _ in range(limit):
            if self.pc == RETURNED:
                break
            if self.x[SP.number] < bottom:
                raise StackOverflow(f"the stack has grown past {STACK_BYTES >> 20} MB")
            if self.pc >= 4 * len(self.program.instructions):
                raise Fault(f"the code runs on to {self.pc:#x}, where there is no instruction")
            self.pc += 4
            self.perform(self.program.instructions[self.pc // 4 - 1], self)
        else:
            raise Endless(limit)
        for register in (SP, *CALLEE_SAVED):
            if self.x[register.number] != before[register.number]:
                raise Fault(f"the function returns with {register.name} changed")
        self.memory.pop_to(bottom, self.lane)
        return gather(self, convention.results, piece_bits(self.module, function.return_type))

    def jump(self, address: int) -> None:
        """Go to an instruction or a function. One without a body is played here, and spoils what it may."""
        callee = self.functions.get(address)
        if callee is None:
            self.pc = address
        elif callee.blocks:
            self.pc = 4 * self.find(callee.name, self.program.labels)
        else:
            convention = self.convention(callee)
            arguments = gather(self, convention.arguments, argument_bits(self.module, callee))
            results = call_outside(self.module, callee, arguments, self.memory, self.lane)
            for register in (*CALLER_SAVED, SCRATCH):
                self.x[register.number] = GARBAGE
            scatter(self, convention.results, results, piece_bits(self.module, callee.return_type))
            self.pc = self.x[RA.number]

    def get(self, where: Location) -> int:
        if where.register:
            return self.x[where.register.number]
        return self.memory.load(0, self.x[SP.number] + where.offset, 4, self.lane)

    def put(self, where: Location, value: int) -> None:
        if where.register:
            self.x[where.register.number] = value
        else:
            self.memory.store(0, self.x[SP.number] + where.offset, 4, value, self.lane)

    def write(self, number: int, value: int) -> None:
        self.x[number] = value & ONES if number else 0

    def decode(self, statement: Statement) -> Action:
        name, words = statement.name, statement.operands
        if not re.fullmatch(" ?, ?".join(map(re.escape, words)), statement.text.removeprefix(name).strip()):
            raise Error(f"`{statement.text}` must have one comma between each operand and the next")
        if name in ALIASES:
            name, *fields = ALIASES[name].split()
            words = [field.format(*words) for field in fields]
        match name, words:
            case _, [d, a, b] if name in OPERATIONS:
                to, left, right = map(register_number, (d, a, b))
                return lambda _: self.write(to, OPERATIONS[name](self.x[left], self.x[right]))
            case _, [d, a, b] if name in IMMEDIATES:
                to, left = map(register_number, (d, a))
                number = self.number(b, range(32) if name in ("slli", "srli", "srai") else range(-2048, 2048))
                return lambda _: self.write(to, OPERATIONS[IMMEDIATES[name]](self.x[left], number & ONES))
            case "lui" | "li", [d, a]:
                to = register_number(d)
                number = self.number(a, range(1 << 20)) << 12 if name == "lui" else self.evaluate(a)
                return lambda _: self.write(to, number)
            case "lb" | "lbu" | "lh" | "lhu" | "lw" | "sb" | "sh" | "sw", [register, address]:
                return self.decode_access(name, register_number(register), address)
            case _, [a, b, label] if name in CONDITIONS:
                left, right, to = register_number(a), register_number(b), 4 * self.program.labels[label]
                return lambda _: self.jump(to) if CONDITIONS[name](self.x[left], self.x[right]) else None
            case "call", [symbol]:
                return lambda _: self.jump_and_link(self.evaluate(symbol))
            case "jalr", [a]:
                return lambda _: self.jump_and_link(self.x[register_number(a)])
            case "ret", []:
                return lambda _: self.jump(self.x[RA.number])
            case "unimp", []:
                raise Fault("the program traps")
        raise Error(f"`{statement.text}` is not an instruction that the simulator knows")

    def decode_access(self, name: str, register: int, address: str) -> Action:
        offset_text, _, base_text = address.removesuffix(")").rpartition("(")
        offset, base = self.number(offset_text or "0", range(-2048, 2048)), register_number(base_text)
        size = SIZES[name[1]]

        def load(_: Hart) -> None:
            bits = self.memory.load(0, self.x[base] + offset & ONES, size, self.lane, align=size)
            self.write(register, bits if name.endswith("u") else signed(bits, 8 * size))

        def store(_: Hart) -> None:
            bits = self.x[register] % 256**size
            self.memory.store(0, self.x[base] + offset & ONES, size, bits, self.lane, align=size)

        return load if name.startswith("l") else store

    def jump_and_link(self, address: int) -> None:
        if self.x[SP.number] % 16:
            raise Fault("the stack is not aligned at a call")
        self.x[RA.number] = self.pc
        self.jump(address)

    def number(self, text: str, allowed: range) -> int:
        """An immediate, which the assembler would refuse if it did not fit."""
        if found := re.fullmatch(r"%(hi|lo)\((.+)\)", text):
            address = self.evaluate(found[2])
            return (address + 0x800) >> 12 & 0xFFFFF if found[1] == "hi" else signed(address & 0xFFF, 12)
        if text in X or self.evaluate(text) not in allowed:
            raise Error(f"{text} does not fit here: it must be a number from {allowed[0]} to {allowed[-1]}")
        return self.evaluate(text)


def register_number(name: str) -> int:
    if re.fullmatch(r"x([12]?\d|3[01])", name):
        return int(name[1:])
    if name not in X:
        raise Error(f"{name} is not a register")
    return X[name].number
