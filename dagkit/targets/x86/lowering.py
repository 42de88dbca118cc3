"""x86's own nodes, and the operations that are lowered to them.  In LLVM: X86ISelLowering."""

import functools
import operator
from typing import Any

from dagkit.dag.details import MemOperand
from dagkit.dag.node import Node, Value
from dagkit.dag.rule import Replacement, rule, rules_in
from dagkit.dag.rules.selects import swapped
from dagkit.dag.selection_dag import SelectionDAG
from dagkit.dag.semantics import Machine, Operation, Semantics
from dagkit.dag.types import ValueType, ch, f64, glue, i8, i16, i64, vector
from dagkit.errors import Unsupported
from dagkit.ops import compare

MEANINGS = {
    "X86ISD::REP_MOVS": "Copies so many bytes from one address to another.",
    "X86ISD::CMP": "Subtracts two integers only to set the flags. Glue keeps it next to their reader.",
    "X86ISD::FCMP": "Compares two floats and sets the flags. Glue keeps it next to their reader.",
    "X86ISD::SETCC": "Gives 1 if the flags meet a condition, and otherwise 0.",
    "X86ISD::CMOV": "Gives its second operand if the flags meet a condition, and otherwise its first.",
    "X86ISD::BRCOND": "Jumps to a block if the flags meet a condition.",
}


_INTEGER_CONDITIONS = {
    "seteq": "E", "setlt": "L", "setle": "LE", "setult": "B", "setule": "BE",
    "setne": "NE", "setgt": "G", "setge": "GE", "setugt": "A", "setuge": "AE",
}  # fmt: skip

# Floats set the flags as unsigned integers do, and a NaN looks both equal and below.
_FLOAT_CONDITIONS = {
    "setueq": "E", "setult": "B", "setule": "BE", "setuo": "P",
    "setone": "NE", "setogt": "A", "setoge": "AE", "seto": "NP",
}  # fmt: skip


def _compare(machine: Machine, node: Operation) -> list[set[str]]:
    """The flags, as the conditions that they meet."""
    (a, b), type = node.operands, node.operand_types[0]
    conditions = (_FLOAT_CONDITIONS if type.is_float else _INTEGER_CONDITIONS).items()
    return [{f"COND_{name}" for code, name in conditions if compare(code, a, b, type.bits, type.is_float)}]


def _holds(node: Operation) -> bool:
    """A reader of the flags has its condition and their glue as its last two operands."""
    *_, condition, flags = node.operands
    return condition in flags


def _branch(machine: Machine, node: Operation) -> list[Any]:
    if _holds(node):
        machine.jump(node.operands[0])
    return []


def _copy_bytes(machine: Machine, node: Operation) -> list[Any]:
    source, count, destination = node.operands
    for at in range(count):
        byte = machine.read(source + at, MemOperand("load", i8))
        machine.write(destination + at, MemOperand("store", i8), byte)
    return []


SEMANTICS: dict[str, Semantics] = {
    "X86ISD::REP_MOVS": _copy_bytes,
    "X86ISD::CMP": _compare,
    "X86ISD::FCMP": _compare,
    "X86ISD::SETCC": lambda machine, node: [int(_holds(node))],
    "X86ISD::CMOV": lambda machine, node: [node.operands[_holds(node)]],
    "X86ISD::BRCOND": _branch,
}


def _flags(dag: SelectionDAG, condition: str, a: Value, b: Value) -> tuple[Value, Value]:
    """A condition, and the glue of a new comparison: flags are too fragile to have two readers."""
    opcode = "X86ISD::FCMP" if a.type.is_float else "X86ISD::CMP"
    return dag.node("CondCode", ch, detail=condition), dag.node(opcode, glue, a, b)


def _flags_for(dag: SelectionDAG, truth: Value) -> tuple[Value, Value]:
    """Flags that say whether a value is true. If it came from a comparison, that is done again here."""
    is_masked = truth.opcode == "and" and truth.operands[1].constant == 1
    inner = truth.operands[0] if is_masked else truth
    if inner.opcode == "X86ISD::SETCC":
        condition, comparison = inner.operands
        return _flags(dag, condition.detail, *comparison.operands)
    if truth.opcode == "xor" and truth.operands[1].constant == 1:
        return _flags(dag, "COND_E", truth.operands[0], dag.constant(0, truth.type))
    return _flags(dag, "COND_NE", truth, dag.constant(0, truth.type))


@rule("setcc")
def lower_compare(dag: SelectionDAG, node: Node) -> Replacement:
    """a < b  ->  CMP sets the flags, and a SETCC that is glued to it reads them.  In LLVM: LowerSETCC."""
    a, b, code = *node.operands[:2], node.operands[2].detail
    if code in ("setoeq", "setune"):  # each needs two flags
        if code == "setoeq":
            return dag.setcc(a, "setueq", b, node.type) & dag.setcc(a, "seto", b, node.type)
        return dag.setcc(a, "setone", b, node.type) | dag.setcc(a, "setuo", b, node.type)
    conditions = _FLOAT_CONDITIONS if a.type.is_float else _INTEGER_CONDITIONS
    if code not in conditions:
        a, b, code = b, a, swapped(code)
    truth = dag.node("X86ISD::SETCC", i8, *_flags(dag, f"COND_{conditions[code]}", a, b))
    return dag.resize(truth, node.type, "zero_extend")


@rule("select")
def lower_select(dag: SelectionDAG, node: Node) -> Replacement:
    """c ? a : b  ->  a conditional move on the flags. Floats make the trip as integers.
    In LLVM: X86TargetLowering::LowerSELECT."""
    if_true, if_false = map(dag.as_integer, node.operands[1:])
    chosen = dag.node("X86ISD::CMOV", if_true.type, if_false, if_true, *_flags_for(dag, node.operands[0]))
    return dag.bitcast(chosen, node.type)


@rule("brcond")
def lower_branch(dag: SelectionDAG, node: Node) -> Replacement:
    """brcond (a < b)  ->  CMP, and a jump on the flags that is glued to it.  In LLVM: LowerBRCOND."""
    chain, truth, block = node.operands
    return dag.node("X86ISD::BRCOND", ch, chain, block, *_flags_for(dag, truth))


@rule("extract_vector_elt")
def lower_extract(dag: SelectionDAG, node: Node) -> Replacement:
    """SSE2 can only pick out floats and 16-bit lanes, so other lanes are taken as those.
    In LLVM: X86TargetLowering::LowerEXTRACT_VECTOR_ELT."""
    whole, index = node.operands
    if node.type.is_float or node.type == i16 or index.constant is None:
        return None
    carrier = i16 if node.type == i8 else ValueType("f", node.type.bits)
    lane, shift = divmod(index.constant * node.type.bits, carrier.bits)
    recast = dag.bitcast(whole, vector(128 // carrier.bits, carrier))
    part = dag.as_integer(dag.node("extract_vector_elt", carrier, recast, dag.constant(lane, i64)))
    return dag.resize(part >> shift if shift else part, node.type)


@rule("build_vector")
def lower_build_vector(dag: SelectionDAG, node: Node) -> Replacement:
    """The lanes are packed into two 64-bit halves, which one instruction joins.
    In LLVM: X86TargetLowering::LowerBUILD_VECTOR."""
    if node.type.element == f64:
        return None
    middle = node.type.lanes // 2
    halves = (_packed(dag, node.operands[:middle]), _packed(dag, node.operands[middle:]))
    return dag.bitcast(dag.node("build_vector", vector(2, f64), *halves), node.type)


def _packed(dag: SelectionDAG, lanes: tuple[Value, ...]) -> Value:
    parts = [
        dag.resize(dag.as_integer(lane), i64, "zero_extend") << index * lane.type.bits
        for index, lane in enumerate(lanes)
        if not lane.is_undef
    ]
    return dag.bitcast(functools.reduce(operator.or_, parts), f64) if parts else dag.undef(f64)


@rule("addrspacecast", "load", "store")
def lower_address_space(dag: SelectionDAG, node: Node) -> Replacement:
    """All ordinary address spaces are the same memory, so a cast between them does nothing.
    In LLVM: X86TargetMachine::isNoopAddrSpaceCast."""
    is_cast = node.opcode == "addrspacecast"
    space = max(node.detail) if is_cast else node.detail.space
    if space >= 256 or dag.pointer_type(space) != i64:
        raise Unsupported(f"address space {space} on x86 (a segment, or short pointers)", dag.position(node))
    return node.operands[0] if is_cast else None


LOWERINGS = rules_in(globals())
