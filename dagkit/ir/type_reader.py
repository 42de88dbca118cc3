"""Syntax trees to types and attributes, within the limits on their size."""

import re
from typing import NamedTuple

from dagkit.errors import Error, Position, Source, Unsupported
from dagkit.ir import limits
from dagkit.ir import types as ty
from dagkit.ir.attributes import OF_PARAMETERS, read_attributes
from dagkit.ir.layout import DataLayout
from dagkit.ir.syntax import Lexer, Node, children, integer_of, kind_of, missing_type, name_of
from dagkit.ir.types import VOID, PointerType, StructType, Type
from dagkit.ir.values import Attributes


class Measured(NamedTuple):
    """A type and how large it is. Named types can double at every level, so this is never recounted."""

    type: Type
    depth: int = 0
    parts: int = 1
    scalars: int = 1


class TypeReader:
    """Reads types. A named type is read when it is first used, so an unused one can be anything."""

    def __init__(self, lexer: Lexer, layout: DataLayout, definitions: dict[str, Node]) -> None:
        self.lexer, self.layout = lexer, layout
        self.here = Position(Source("", ""), 1, 1)  # the definition or instruction that is being read
        self._definitions, self._scalars = definitions, 0
        self._known = {"void": Measured(VOID), "float": Measured(ty.FLOAT), "double": Measured(ty.DOUBLE)}

    def value_type(self, node: Node, allow_void: bool = False) -> Type:
        """The type of an operand or a result, which the back end will take apart into scalars."""
        measured = self._read(node, 0)
        if measured.scalars > limits.MAX_VALUE_SCALARS:
            cause = f"a value of this type has more than the limit of {limits.MAX_VALUE_SCALARS} scalars"
            raise Error(cause, self.here)
        if measured.scalars > 1:
            self.count_scalars(measured.scalars)
        return measured.type if allow_void else self._not_void(measured).type

    def count_scalars(self, count: int) -> None:
        """A short line can stand for thousands of scalars, so a file's size does not bound the work."""
        self._scalars += count
        if self._scalars > limits.MAX_FILE_SCALARS:
            most = f"the limit of {limits.MAX_FILE_SCALARS} scalars"
            cause = f"the structs, arrays and vectors in this file's code have more than {most}"
            raise Error(cause, self.here)

    def memory_type(self, node: Node) -> Type:
        """The type of something that stays in memory."""
        return self._not_void(self._read(node, 0)).type

    def is_opaque(self, node: Node) -> bool:
        return kind_of(node) == "LOCAL" and self._definitions.get(name_of(node)) == "opaque"

    def pointer(self, addrspace: Node) -> PointerType:
        type = PointerType(integer_of(addrspace or "0"))
        if self.layout.bits(type) not in (16, 32, 64):
            raise Unsupported(f"the type {type}, which has {self.layout.bits(type)} bits", self.here)
        return type

    def _not_void(self, measured: Measured) -> Measured:
        if measured.type is VOID:
            raise Error("only a function's result can have the type void", self.here)
        return measured

    def _read(self, node: Node, depth: int) -> Measured:
        if isinstance(node, str):
            if node not in self._known:
                self._known[node] = self._named(node, depth) if node[0] == "%" else self._primitive(node)
            return self._known[node]
        if node.data == "pointer":  # what a typed pointer points at does not matter
            return Measured(self.pointer(node.children[-1]))
        if node.data == "scalable_vector":
            raise Unsupported("scalable vectors", self.here)
        if node.data == "function_type":
            raise Error("a function type can only be called or pointed at", self.here)
        return self._aggregate(node, depth)

    def _primitive(self, token: Node) -> Measured:
        if token[0] != "i" or int(token[1:]) > limits.MAX_INTEGER_BITS:
            raise Unsupported(f"the type {token}", self.lexer.position(token))
        if int(token[1:]) == 0:
            raise Error("an integer type needs at least one bit", self.lexer.position(token))
        return Measured(ty.IntType(int(token[1:])))

    def _named(self, token: Node, depth: int) -> Measured:
        body = self._definitions.get(name_of(token))
        if body is None or body == "opaque":
            cause = missing_type(token) if body is None else f"the opaque type {token} has no size"
            raise Error(cause, self.lexer.position(token))
        self._check_depth(depth)
        measured = self._read(body, depth + isinstance(body, str))
        if isinstance(measured.type, StructType) and not measured.type.name:
            return measured._replace(type=StructType(measured.type.fields, measured.type.packed, str(token)))
        return measured

    def _check_depth(self, depth: int) -> None:
        if depth > limits.MAX_NESTING:
            cause = f"a type contains itself, or is nested deeper than the limit of {limits.MAX_NESTING}"
            raise Error(cause, self.here)

    def _aggregate(self, node: Node, depth: int) -> Measured:
        self._check_depth(depth)
        is_struct = node.data.endswith("struct")
        count = 1 if is_struct else integer_of(node.children[0])
        written = [part for part in node.children if kind_of(part) not in ("INTEGER", "CLOSE_BRACE")]
        inside = [self._not_void(self._read(part, depth + 1)) for part in written]
        types = tuple(member.type for member in inside)
        if not 0 <= count < (1 << 64):
            raise Error(f"{count} is not a possible number of elements", self.here)
        type: Type = StructType(types, node.data == "packed_struct")
        if not is_struct:
            type = ty.ArrayType(count, types[0]) if node.data == "array" else self._vector(count, types[0])
        measured = Measured(
            type,
            depth=1 + max((member.depth for member in inside), default=0),
            parts=1 + sum(member.parts for member in inside),
            scalars=max(1, count * sum(member.scalars for member in inside)),
        )
        self._check_depth(measured.depth)
        if measured.parts > limits.MAX_TYPE_PARTS:
            raise Error(f"a type has more than the limit of {limits.MAX_TYPE_PARTS} parts", self.here)
        return measured

    def _vector(self, count: int, element: Type) -> Type:
        if count == 0 or not isinstance(element, ty.IntType | ty.FloatType | PointerType):
            raise Error("a vector holds one or more integers, floats or pointers", self.here)
        if count > limits.MAX_VALUE_SCALARS:
            raise Error(f"a vector has more than the limit of {limits.MAX_VALUE_SCALARS} scalars", self.here)
        return ty.VectorType(count, element)

    def alignment(self, node: Node) -> int:
        """The `align N` among a tree's children, or 0."""
        for written in children(node, "alignment"):
            align = integer_of(written.children[0])
            if not 0 < align <= limits.MAX_ALIGNMENT or align.bit_count() != 1:
                cause = f"an alignment must be a power of two, up to the limit of {limits.MAX_ALIGNMENT}"
                raise Error(cause, self.lexer.position(written.children[0]))
            return align
        return 0

    def attributes(self, node: Node, type_node: Node) -> Attributes:
        """The attributes that matter, of an argument or a result whose type is written as `type_node`."""
        written = read_attributes(self.lexer, node)
        found: Attributes = {name: None for name, _, _ in written if name in OF_PARAMETERS}
        for attribute in children(node, "type_attribute"):
            name, pointee = attribute.children
            if kind_of(type_node) != "pointer" or (pointee is None and len(type_node.children) == 1):
                raise Error(f"{name} goes with a pointer and a type, as in 'ptr {name}(i32)'", self.here)
            found[str(name)] = type = self.memory_type(pointee or type_node.children[0])
            self.check_stack_size(type)
        for word in children(node, "WORD"):
            if size := re.fullmatch(r"dereferenceable\(([0-9]{1,18})\)", word):
                found["dereferenceable"] = int(size[1])
            elif word == "captures(none)":
                found["nocapture"] = None
        if align := self.alignment(node):
            found["align"] = align
        return found

    def check_stack_size(self, type: Type, count: int = 1) -> None:
        if self.layout.size(type) * count > limits.MAX_STACK_BYTES:
            cause = f"a stack object is larger than the limit of {limits.MAX_STACK_BYTES >> 20} MiB"
            raise Error(cause, self.here)
