"""Turns the texts on a dump's line into the opcode, types and detail that dagkit's own nodes have.

`dag/details.py` lists the details. Whatever is not understood stays text.
"""

import math
import re
from functools import cache, lru_cache
from typing import Any

from dagkit.dag.details import BlockName, CastSpaces, MemOperand, PrintedFloat, ShuffleMask, Symbol
from dagkit.dag.types import OneLaneVector, ValueType, integer, vector
from dagkit.machine.ir import FrameObject, Register, RegisterClass
from dagkit.ops import from_float

UNKNOWN_TYPE = ValueType("?")  # of a node that a fragment uses, but does not print
UNKNOWN_CLASS = RegisterClass("", "", 0)  # a dump does not say which class a register has

# An opaque constant is one that LLVM must not fold. It means what any constant means.
OUR_SPELLING = {
    "BUILD_VECTOR": "build_vector",
    "OpaqueConstant": "Constant",
    "OpaqueTargetConstant": "TargetConstant",
}
CONDITION_CODE = re.compile(r"set(?:[ou]?(?:eq|ne|gt|ge|lt|le)|o|uo|true2?|false2?)")
VALUE_TYPE = re.compile(r"(?:v([1-9]\d{0,6}))?(i[1-9]\d{0,6}|f(?:16|32|64|80|128))")
DIVERGENCE = re.compile(r" # D:\d")

NUMBER = r"\d{1,20}"
INTEGER = re.compile(r"<(-?\d{1,4000})>")  # Python converts no longer number
FLOAT_BITS = re.compile(r"<APFloat\((-?\d{1,40})\)>")
FLOAT_DIGITS = re.compile(r"<(-?(?:\d\.\d+e[-+]\d+|inf|nan))>", re.IGNORECASE)
TARGET_FLAGS = rf"(?: \[TF=(?P<flags>{NUMBER})\])?"
GLOBAL = re.compile(
    rf'<.*?(?:addrspace\((?P<space>{NUMBER})\)\*?)? @(?P<name>"[^"]*"|[-\w$.]+)>'
    rf"(?: (?:\+ )?(?P<offset>-?{NUMBER}))?{TARGET_FLAGS}"
)
EXTERNAL = re.compile(rf"'(?P<name>.*)'{TARGET_FLAGS}")
REGISTER = re.compile(rf" (?:%(?:vreg)?({NUMBER})|[$%](\w+))")
BLOCK = re.compile(r"<(.*?) ?\b(?:0x([0-9a-fA-F]{6,}))?>|< ?>")
CAST = re.compile(rf"\[({NUMBER}) -> ({NUMBER})\]")
SHUFFLE = re.compile(rf"<((?:u|{NUMBER})(?:,(?:u|{NUMBER}))*)>")

# In LLVM: MachineMemOperand::print, and after it what SDNode::print_details adds.
ORDERING = "unordered|monotonic|acquire|release|acq_rel|seq_cst"
MEMORY = re.compile(
    rf"""<(?:Mem:)?\(
    (?P<qualities>(?:(?:[-a-z]+|"[^"]*")\ )*?)
    (?P<action>load\ store|load|store)\x20
    (?:syncscope\("[^"]*"\)\ )?
    (?:(?P<atomic>{ORDERING})\ (?:(?:{ORDERING})\ )?)?
    (?:\((?P<size>[^()]+)\)|unknown-size)
    (?:\ (?:from|into|on)\ (?P<pointer>(?:`[^`]*`|"[^"]*"|[^,()`"])+))?
    (?P<attributes>(?:,\ [^,()]+)*)
    \)(?P<after>(?:,\ [^,()]+)*)>""",
    re.VERBOSE,
)
ACCESS_SIZE = re.compile(r"s([1-9]\d{0,6})|<([1-9]\d{0,6}) x s([1-9]\d{0,6})>")
NUMBERED_ATTRIBUTE = re.compile(rf"(align|basealign|addrspace) ({NUMBER})")
NARROWING = re.compile(r"(anyext from|zext from|sext from|trunc to) (\w+)")
EXTENSIONS = {"zext from": "zero_extend", "sext from": "sign_extend"}
INDEXING = re.compile(r"<((?:pre|post)-(?:inc|dec))>")
# Memory that has no IR pointer.  In LLVM: PseudoSourceValue.
PSEUDO_SOURCE = re.compile(r"%?(fixed-stack|stack|constant-pool|got|jump-table|call-entry|custom)\b")


@lru_cache(maxsize=1024)
def decode_type(text: str) -> ValueType:
    found = VALUE_TYPE.fullmatch(text)
    if not found:
        return ValueType(text)  # as are `ch` and `glue`
    lanes, scalar = found.groups()
    element = ValueType(scalar[0], int(scalar[1:]))
    return _vector(int(lanes), element) if lanes else element


@lru_cache(maxsize=1024)
def decode_types(texts: tuple[str, ...]) -> tuple[ValueType, ...]:
    return tuple(map(decode_type, texts))


def _vector(lanes: int, element: ValueType) -> ValueType:
    return OneLaneVector(element.kind, element.bits) if lanes == 1 else vector(lanes, element)


def decode_operation(opcode: str, text: str, type: ValueType) -> tuple[str, Any]:
    """The opcode and the detail. `type` is that of the first result or, for a store, of the stored value."""
    if CONDITION_CODE.fullmatch(opcode):
        return "CondCode", opcode
    opcode = OUR_SPELLING.get(opcode, opcode)
    text = DIVERGENCE.sub("", text)
    if not text:
        return opcode, None
    detail = _decode_detail(opcode, text, type)
    return opcode, text if detail is None else detail


def _decode_detail(opcode: str, text: str, type: ValueType) -> Any:
    match opcode.removeprefix("Target"):
        case "Constant" if type.is_integer and (found := INTEGER.fullmatch(text)):
            return int(found[1]) & type.ones
        case "ConstantFP":
            return _float(text, type)
        case "ValueType":
            return decode_type(text.removeprefix(":"))
        case "GlobalAddress" | "GlobalTLSAddress" if found := GLOBAL.fullmatch(text):
            space, offset, flags = (int(found[part] or 0) for part in ("space", "offset", "flags"))
            return Symbol(found["name"].strip('"'), space, offset=offset, target_flags=flags)
        case "ExternalSymbol" if found := EXTERNAL.fullmatch(text):
            return Symbol(found["name"], is_global=False, target_flags=int(found["flags"] or 0))
        case "Register" if found := REGISTER.fullmatch(text):
            return Register(int(found[1] or 0), UNKNOWN_CLASS, found[2] or "")
        case "FrameIndex" if found := INTEGER.fullmatch(text):
            return _frame_object(int(found[1]))
        case "BasicBlock" if found := BLOCK.fullmatch(text):
            return BlockName(found[1] or "", int(found[2] or "0", 16))
        case "addrspacecast" if found := CAST.fullmatch(text):
            return CastSpaces(int(found[1]), int(found[2]))
        case "vector_shuffle" if found := SHUFFLE.fullmatch(text):
            return ShuffleMask(-1 if lane == "u" else int(lane) for lane in found[1].split(","))
    return _memory(text, type if opcode in ("load", "store") else UNKNOWN_TYPE)


@cache
def _frame_object(index: int) -> FrameObject:
    """One object for each index, since frame objects are compared by identity. A dump gives no size."""
    return FrameObject(index, size=0, align=1)


def _float(text: str, type: ValueType) -> int | None:
    if found := FLOAT_BITS.fullmatch(text):
        return int(found[1]) & type.ones if type.is_float else None
    found = FLOAT_DIGITS.fullmatch(text)
    if not found or not type.is_float or type.bits not in (32, 64):
        return None
    number = float(found[1])
    bits = from_float(number, type.bits)
    is_exact = number == 0 or math.isinf(number)  # no other value prints as these do
    return bits if is_exact else PrintedFloat(bits, found[1])


def _memory(text: str, value_type: ValueType) -> MemOperand | None:
    found = MEMORY.fullmatch(text)
    if not found:
        return None
    qualities = re.findall(r'"[^"]*"|\S+', found["qualities"])
    facts = [word for word in qualities if word not in ("volatile", "invariant", "dereferenceable")]
    pointer = found["pointer"] or ""
    if source := PSEUDO_SOURCE.match(pointer):
        facts.append(source[1])

    numbers = {}
    for attribute in found["attributes"].split(", ")[1:]:
        if numbered := NUMBERED_ATTRIBUTE.fullmatch(attribute):
            numbers[numbered[1]] = int(numbered[2])
        else:
            facts.append(attribute.partition(" ")[0])

    accessed = _accessed_type(found["size"] or "unknown-size")
    type = accessed if value_type == UNKNOWN_TYPE else value_type
    extension, indexed = "any_extend", ""
    for remark in found["after"].split(", ")[1:]:
        if narrowing := NARROWING.fullmatch(remark):
            type, extension = decode_type(narrowing[2]), EXTENSIONS.get(narrowing[1], extension)
        elif indexing := INDEXING.fullmatch(remark):
            indexed = indexing[1]
        else:
            facts.append(remark)

    return MemOperand(
        found["action"],
        type,
        space=numbers.get("addrspace", 0),
        align=numbers.get("align", accessed.size or 1),  # LLVM leaves out an alignment that equals the size
        volatile="volatile" in qualities,
        invariant="invariant" in qualities,
        extension=extension,
        pointer=pointer.removeprefix("%ir."),
        indexed=indexed,
        atomic=found["atomic"] or "",
        dereferenceable="dereferenceable" in qualities,
        facts=tuple(facts),
        metadata=tuple(text for text in found["attributes"].split(", ") if text.startswith("!")),
    )


def _accessed_type(size: str) -> ValueType:
    """A memory operand prints only how many bits it covers, as `s32` or `<4 x s8>`."""
    found = ACCESS_SIZE.fullmatch(size)
    if not found:
        return ValueType(size)
    return integer(int(found[1])) if found[1] else _vector(int(found[2]), integer(int(found[3])))
