"""IR objects to text, in today's syntax."""

import math
import re
from collections.abc import Iterable

from dagkit.ir import values as ir
from dagkit.ir.intrinsics import LIFETIME
from dagkit.ir.types import I1, I8, I32, VOID, ArrayType, FloatType, IntType, PointerType, StructType, Type
from dagkit.ops import from_float, mask, signed, to_float

_PLAIN_NAME = re.compile(r"[-A-Za-z$._][-A-Za-z$._0-9]*|[0-9]+")


def print_module(module: ir.Module) -> str:
    """Text that real LLVM reads: unnamed values are numbered afresh, without gaps."""
    printer = Printer()
    symbols = [*module.variables.values(), *module.functions.values()]
    printer.renumber(symbols)
    instructions = (instruction for function in module.definitions for instruction in function.instructions())
    printer.sized_markers = {marker.operands[-1] for marker in instructions if _is_stray_marker(marker)}
    targets = {"datalayout": module.layout.text, "triple": module.triple}
    header = [f'target {what} = "{escape(text.encode())}"' for what, text in targets.items() if text]
    variables = [printer.variable(variable) for variable in module.variables.values()]
    functions = [printer.function(function) for function in module.functions.values()]
    types = [f"{name} = type {body}" for name, body in printer.named_types.items()]
    sections = ["\n".join(header), "\n".join(types), "\n".join(variables), *functions]
    return "\n\n".join(filter(None, sections)) + "\n"


def print_block(block: ir.Block) -> str:
    """A block's label and instructions, with names as they are."""
    return Printer().block(block)


def print_instruction(instruction: ir.Instruction) -> str:
    return Printer().instruction(instruction)


def print_value(value: ir.Value) -> str:
    """A value as it is written in an operand, without its type."""
    return Printer().value(value)


def escape(data: bytes) -> str:
    return "".join(chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\{byte:02X}" for byte in data)


def quote(name: str) -> str:
    return name if _PLAIN_NAME.fullmatch(name) else f'"{escape(name.encode())}"'


def _join(*words: str) -> str:
    return " ".join(filter(None, words))


def _space(type: Type) -> str:
    return f"addrspace({type.space})" if isinstance(type, PointerType) and type.space else ""


def _float(constant: ir.Constant, bits: int) -> str:
    """In decimal if six digits say it exactly, and otherwise as the bits of a double."""
    number = to_float(constant.bits, bits)
    if math.isfinite(number) and float(f"{number:e}") == number:
        return f"{number:e}"
    double = constant.bits if bits == 64 else from_float(number, 64)
    if bits == 32 and math.isnan(number):
        sign, payload = constant.bits >> 31, constant.bits & mask(23)
        double = (sign << 63) | (0x7FF << 52) | (payload << 29)
    return f"0x{double:016X}"


def _is_stray_marker(instruction: ir.Instruction) -> bool:
    """Today's LLVM allows a lifetime marker only directly on an alloca, but it reads the older form."""
    return instruction.intrinsic in LIFETIME and getattr(instruction.operands[0], "opcode", "") != "alloca"


class Printer:
    """Prints IR, and notes the named types that it meets."""

    def __init__(self) -> None:
        self.named_types: dict[str, str] = {}
        self.sized_markers: set[ir.Value] = set()  # lifetime intrinsics to print in their older form
        self._numbers: dict[object, str] = {}

    def renumber(self, things: Iterable[ir.Local | ir.Block | ir.GlobalValue]) -> None:
        unnamed = (thing for thing in things if not thing.name or thing.name.isdecimal())
        self._numbers.update((thing, str(number)) for number, thing in enumerate(unnamed))

    def name(self, thing: ir.Local | ir.Block | ir.GlobalValue) -> str:
        sigil = "@" if isinstance(thing, ir.GlobalValue) else "%"
        return sigil + quote(self._numbers.get(thing, thing.name))

    def type(self, type: Type) -> str:
        if isinstance(type, ArrayType):
            return f"[{type.count} x {self.type(type.element)}]"
        if not isinstance(type, StructType):
            return str(type)
        if type.name not in self.named_types:
            body = type.enclose(", ".join(map(self.type, type.fields)))
            if not type.name:
                return body
            self.named_types[type.name] = body
        return type.name

    def typed(self, *values: ir.Value) -> str:
        return ", ".join(f"{self.type(value.type)} {self.value(value)}" for value in values)

    def value(self, value: ir.Value) -> str:
        match value:
            case ir.Instruction(block=None):
                return f"{_join(value.opcode, *value.flags, value.predicate)} ({self._operands(value)})"
            case ir.Local() | ir.GlobalValue():
                return self.name(value)
            case ir.Constant(type=IntType(bits=bits)):
                return str(bool(value.bits)).lower() if value.type == I1 else str(signed(value.bits, bits))
            case ir.Constant(type=FloatType(bits=bits)):
                return _float(value, bits)
            case ir.Constant():
                return f"inttoptr (i64 {value.bits} to {value.type})" if value.bits else "null"
            case ir.Undef():
                return "poison" if value.poison else "undef"
            case ir.Aggregate():
                return self._aggregate(value)
        return "zeroinitializer"

    def _aggregate(self, value: ir.Aggregate) -> str:
        if isinstance(value.type, ArrayType) and value.type.element == I8:
            data = bytes(byte.bits for byte in value.elements if isinstance(byte, ir.Constant))
            if len(data) == value.type.count:
                return f'c"{escape(data)}"'
        elements = self.typed(*value.elements)
        if isinstance(value.type, StructType):
            return value.type.enclose(elements)
        return f"[{elements}]" if isinstance(value.type, ArrayType) else f"<{elements}>"

    def _attributes(self, attributes: ir.Attributes) -> str:
        words = []
        for name, value in attributes.items():
            if value is None:
                words.append(name)
            elif name == "align":
                words.append(f"align {value}")
            else:
                inside = self.type(value) if isinstance(value, Type) else value
                words.append(f"{name}({inside})")
        return " ".join(words)

    def _argument(self, value: ir.Value, attributes: ir.Attributes, text: str) -> str:
        return _join(self.type(value.type), self._attributes(attributes), text)

    def instruction(self, instruction: ir.Instruction) -> str:
        result = "" if instruction.type == VOID else f"{self.name(instruction)} ="
        flags = (flag for flag in instruction.flags if flag != "vararg")
        text = _join(result, instruction.opcode, *flags, instruction.predicate, self._operands(instruction))
        text += "".join(f", {index}" for index in instruction.indices)
        text += f", align {instruction.align}" if instruction.align else ""
        text += ", !noundef !{}" if instruction.is_noundef_load else ""
        space = _space(instruction.type) if instruction.opcode == "alloca" else ""
        return f"{text}, {space}" if space else text

    def _operands(self, instruction: ir.Instruction) -> str:
        opcode, operands = instruction.opcode, instruction.operands
        labels = [f"label {self.name(block)}" for block in instruction.blocks]
        if (opcode in ir.BINARY or opcode in ir.PREDICATES) and instruction.block:
            return f"{self.typed(operands[0])}, {self.value(operands[1])}"
        if opcode in ir.CASTS:
            return f"{self.typed(*operands)} to {self.type(instruction.type)}"
        match opcode:
            case "load":
                return f"{self.type(instruction.type)}, {self.typed(*operands)}"
            case "alloca" if operands == [ir.Constant(I32, 1)]:
                return self.type(instruction.element_type)
            case "alloca" | "getelementptr":
                return f"{self.type(instruction.element_type)}, {self.typed(*operands)}"
            case "phi":
                incoming = zip(operands, instruction.blocks)
                pairs = (f"[ {self.value(value)}, {self.name(block)} ]" for value, block in incoming)
                return f"{self.type(instruction.type)} {', '.join(pairs)}"
            case "switch":
                destinations = zip(operands[1:], labels[1:])
                cases = (f"    {self.typed(value)}, {label}\n" for value, label in destinations)
                return f"{self.typed(operands[0])}, {labels[0]} [\n{''.join(cases)}  ]"
            case "call":
                return self._call(instruction)
            case "ret" if not operands:
                return "void"
        return ", ".join([*map(self.typed, operands), *labels])

    def _call(self, call: ir.Instruction) -> str:
        callee = call.operands[-1]
        attributes = call.argument_attributes or [{}] * len(call.arguments)
        written = map(self._argument, call.arguments, attributes, map(self.value, call.arguments))
        arguments = ", ".join(written)
        arguments = f"i64 -1, {arguments}" if callee in self.sized_markers else arguments
        fixed = callee.arguments if isinstance(callee, ir.Function) else call.arguments
        signature = "".join(f"{self.type(parameter.type)}, " for parameter in fixed)
        return _join(
            callee.convention if isinstance(callee, ir.Function) else call.convention,
            self._attributes(call.return_attributes),
            self.type(call.type),
            f"({signature}...)" if "vararg" in call.flags else "",
            f"{self.value(callee)}({arguments})",
        )

    def block(self, block: ir.Block) -> str:
        return "\n  ".join([f"{self.name(block)[1:]}:", *map(self.instruction, block.instructions)])

    def function(self, function: ir.Function) -> str:
        things: list[ir.Local | ir.Block] = [*function.arguments]
        for block in function.blocks:
            things += [block, *(value for value in block.instructions if value.type != VOID)]
        self.renumber(things)
        names = (self.name(argument) if function.blocks else "" for argument in function.arguments)
        parameters = [
            self._argument(argument, argument.attributes, name)
            for argument, name in zip(function.arguments, names)
        ]
        if function in self.sized_markers:
            parameters.insert(0, "i64")
        if function.is_vararg:
            parameters.append("...")
        head = _join(
            "define" if function.blocks else "declare",
            *(word for word in function.keywords if not word.endswith("unnamed_addr")),
            function.convention,
            self._attributes(function.return_attributes),
            self.type(function.return_type),
            f"{self.name(function)}({', '.join(parameters)})",
            *(f'{name}="{value}"' if value else name for name, value in function.attributes.items()),
            f"align {function.align}" if function.align > 1 else "",
        )
        body = "\n\n".join(map(self.block, function.blocks))
        body = re.sub(r"\A[0-9]+:\n", "", body)  # an entry block without a name has no label
        return f"{head} {{\n{body}\n}}" if body else head

    def variable(self, variable: ir.GlobalVariable) -> str:
        definition = _join(
            *(word for word in variable.keywords if word != "externally_initialized"),
            _space(variable.type),
            "externally_initialized" if "externally_initialized" in variable.keywords else "",
            "constant" if variable.is_constant else "global",
            self.type(variable.value_type),
            self.value(variable.initializer) if variable.initializer else "",
        )
        return f"{self.name(variable)} = {definition}, align {variable.align}"
