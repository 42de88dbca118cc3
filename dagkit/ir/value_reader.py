"""Syntax trees to constants, and to the operations that can be instructions or constant expressions."""

import math

from lark import Token

from dagkit.errors import Error
from dagkit.ir import types as ty
from dagkit.ir.syntax import Node, child, children, integer_of, kind_of, name_of, unescape
from dagkit.ir.type_reader import TypeReader
from dagkit.ir.types import I1, I8, FloatType, IntType, PointerType, Type
from dagkit.ir.values import PREDICATES, Aggregate, Constant, GlobalValue, Instruction, Undef, Value, Zero
from dagkit.ir.verifier import check_types, result_type
from dagkit.ops import EXPONENT, INSTRUCTIONS, from_float, mask, to_float

_BYTES = [Constant(I8, byte) for byte in range(256)]
# What may follow a comma apart from an operand, and in which instructions.
_EXTRAS = {
    "INTEGER": ("extractvalue", "insertvalue"),
    "alignment": ("load", "store", "alloca"),
    "ADDRSPACE": ("alloca",),
}
_HINTS = {
    ("INTEGER", FloatType): "; a float needs a decimal point",
    ("FLOAT", IntType): "; an integer is written in decimal, without a point",
}


class ValueReader:
    """Reads constants. `symbols` has each global or, for one that dagkit cannot use, the reason why."""

    def __init__(self, types: TypeReader, symbols: dict[str, GlobalValue | Error]) -> None:
        self.types, self.symbols = types, symbols

    def error(self, cause: str, node: Node = None) -> Error:
        return Error(cause, self.types.lexer.position(node) if isinstance(node, Token) else self.types.here)

    def typed(self, node: Node) -> Value:
        return self.value(self.types.value_type(node.children[0]), node.children[1])

    def value(self, type: Type, node: Node) -> Value:
        """The value written as `node`, which must have this type."""
        kind = kind_of(node)
        value: Value | None
        if kind == "GLOBAL":
            value = self.symbol(node)
        elif isinstance(node, str):
            value = _literal(type, kind, node)
        elif kind in ("cast", "memory", "plain"):
            value = self._expression(node)
        else:
            value = self._aggregate(type, node)
        if value is None:
            written = node[:40] if isinstance(node, str) else f"this {kind.replace('_', ' ')}"
            hint = _HINTS.get((kind, type.__class__), "")
            raise self.error(f"{written} is not a constant of type {type}{hint}", node)
        if value.type != type:
            raise self.error(f"this constant has type {value.type}, but is used as {type}", node)
        return value

    def symbol(self, token: Node) -> GlobalValue:
        found = self.symbols.get(name_of(token)) or self.error(f"{token} is not defined or declared", token)
        if isinstance(found, Error):
            raise type(found)(found.cause.removeprefix("unsupported: "), self.types.lexer.position(token))
        return found

    def _aggregate(self, type: Type, node: Node) -> Value | None:
        written = [element.children for element in children(node, "typed")]
        elements = tuple(self.value(self.types.memory_type(type), value) for type, value in written)
        if isinstance(type, ty.VectorType) and node.data == "splat":
            self.types.count_scalars(type.count)
            elements *= type.count
        match type:
            case ty.StructType():
                fits = node.data == ("packed_struct" if type.packed else "struct")
            case ty.ArrayType():
                fits = node.data == "array" and type.count == len(elements)
            case _:
                fits = node.data in ("vector", "splat")
        fits = fits and ty.members(type) == tuple(element.type for element in elements)
        return Aggregate(type, elements) if fits else None

    def _expression(self, node: Node) -> Instruction:
        if not INSTRUCTIONS[node.children[0]].pure:
            raise self.error(f"{node.children[0]} cannot be part of a constant", node.children[0])
        expression = self.operation(node)
        check_types(expression)
        return expression

    def operation(self, node: Node) -> Instruction:
        """Anything but a phi, a call or a terminator."""
        opcode, flags, *rest = node.children
        instruction = self.begin(opcode, flags)
        if node.data == "binary":
            type = self.types.value_type(rest[0])
            instruction.set_operands([self.value(type, rest[1]), self.value(type, rest[2])])
        else:
            for kind, opcodes in _EXTRAS.items():
                if instruction.opcode not in opcodes and children(node, kind):
                    raise self.error(f"expected a type and a value after each comma of this {opcode}")
            instruction.set_operands([self.typed(operand) for operand in children(node, "typed")])
            instruction.indices = tuple(map(integer_of, children(node, "INTEGER")))
            instruction.align = self.types.alignment(node)
        if node.data == "cast" or instruction.opcode == "load":
            instruction.type = self.types.value_type(rest[-1] if node.data == "cast" else rest[0])
        elif node.data == "memory":
            instruction.element_type = self.types.memory_type(rest[0])
        if instruction.opcode == "alloca":
            self._finish_alloca(instruction, node)
        instruction.type = result_type(instruction)
        if instruction.opcode in ("load", "store") and not instruction.align:
            accessed = instruction.type if instruction.opcode == "load" else instruction.operands[0].type
            instruction.align = self.types.layout.alignment(accessed)
        return instruction

    def begin(self, opcode: Node, flags: Node) -> Instruction:
        """An instruction with its flags and predicate, and as yet no operands."""
        instruction = Instruction(str(opcode), I1, position=self.types.here)
        words, op = list(flags.children), INSTRUCTIONS[opcode]
        if instruction.opcode in PREDICATES:
            predicates = sorted(PREDICATES[instruction.opcode].split())
            if not words or words[-1] not in predicates:
                known = ", ".join(predicates)
                raise self.error(f"{opcode} needs one of the predicates {known}", (words or [opcode])[-1])
            instruction.predicate = str(words.pop())
        for word in words:
            if word in op.flags or word in op.keywords:
                instruction.flags += (str(word),)
            elif not word.startswith("inrange"):
                raise self.error(f"expected a type or a flag of {opcode}, but found '{word}'", word)
        return instruction

    def _finish_alloca(self, alloca: Instruction, node: Node) -> None:
        alloca.type = self.types.pointer(child(node, "ADDRSPACE"))
        alloca.align = alloca.align or self.types.layout.alignment(alloca.element_type)
        alloca.set_operands(alloca.operands or [Constant(ty.I32, 1)])
        count = alloca.operands[0]
        self.types.check_stack_size(alloca.element_type, count.bits if isinstance(count, Constant) else 1)


def _literal(type: Type, kind: str, text: str) -> Value | None:
    """A constant that is one token, or None if this type has no such constant."""
    if kind == "INTEGER" and isinstance(type, IntType):
        return Constant(type, integer_of(text) & mask(type.bits))
    if kind == "FLOAT" and isinstance(type, FloatType):
        return _float(type, text)
    if kind == "BYTES":
        data = unescape(text)
        return Aggregate(ty.ArrayType(len(data), I8), tuple(_BYTES[byte] for byte in data))
    if text in ("undef", "poison"):
        return Undef(type, poison=text == "poison")
    if text in ("true", "false"):
        return Constant(I1, int(text == "true"))
    if text == "zeroinitializer" or (text == "null" and isinstance(type, PointerType)):
        return Constant(type, 0) if isinstance(type, IntType | FloatType | PointerType) else Zero(type)
    return None


def _float(type: FloatType, text: str) -> Constant | None:
    """A float is written as the double with the same value, in decimal or as 16 hexadecimal digits."""
    if text.startswith("0x") and (text[2] in "KLMHR" or len(text) > 18):
        return None
    double = int(text, 16) if text.startswith("0x") else from_float(float(text), 64)
    if type.bits == 64:
        return Constant(type, double)
    if math.isnan(to_float(double, 64)):  # a conversion could change the payload
        sign, payload = double >> 63, (double >> 29) & mask(23)
        quiet_bit = 1 << 22  # without a payload it would be an infinity
        return Constant(type, (sign << 31) | EXPONENT[32] | (payload or quiet_bit))
    return Constant(type, from_float(to_float(double, 64), 32))
