"""Textual IR to a verified Module.

The lexer and the grammar give a syntax tree. This file reads its top level, and hands types, constants
and function bodies to their own readers.
"""

import re

from dagkit.errors import Error, Position, Source, Unsupported
from dagkit.ir.attributes import (
    FOR_THE_TARGET,
    LINKAGE_AND_VISIBILITY,
    Attribute,
    memory_effects,
    read_attributes,
)
from dagkit.ir.body_reader import BodyReader, convention_in
from dagkit.ir.layout import DataLayout
from dagkit.ir.limits import MAX_GLOBAL_BYTES
from dagkit.ir.metadata import read_metadata
from dagkit.ir.source import position_at
from dagkit.ir.syntax import Lexer, Node, child, children, kind_of, name_of, syntax_tree
from dagkit.ir.type_reader import TypeReader
from dagkit.ir.types import I8
from dagkit.ir.value_reader import ValueReader
from dagkit.ir.values import Argument, Function, GlobalValue, GlobalVariable, Module
from dagkit.ir.verifier import verify

_CONSTRUCTORS = ("llvm.global_ctors", "llvm.global_dtors")
_SKIPPED_LISTS = ("llvm.used", "llvm.compiler.used", "llvm.global.annotations")  # no global is ever deleted
_MAY_BE_DEFINED_TWICE = {"linkonce", "linkonce_odr", "weak", "weak_odr", "private", "internal"}
_BITS = "(8|16|32|64|128|256|512|1024|2048|4096)"
_LAYOUT_PART = rf"""[eE] | m:\w | F[in]\d+ | [SPAG]\d{{1,8}} | ni?(:?\d++)++ | [as]0?(:\d+)+
    | (p[ue]*\d{{0,8}}:|[ifv])[1-9]\d{{0,4}} :{_BITS} (:{_BITS} (:\d+)?)?"""


def find_target_line(what: str, source: Source) -> tuple[str, Position | None]:
    """The text of the file's `target triple` or `target datalayout` and its place, if there is one."""
    for found in re.finditer(rf'\btarget\s+{what}\s*=\s*"([^"]*)"|;[^\n]*|"[^"]*"', source.text):
        if found[1]:
            return found[1], position_at(source, found.start(1) - 1)
    return "", None


def find_triple(text: str) -> str:
    """The file's `target triple`, or the empty string."""
    return find_target_line("triple", Source("", text))[0]


def find_layout(source: Source) -> str:
    """The file's `target datalayout`, or the empty string."""
    layout, position = find_target_line("datalayout", source)
    if not layout:
        return ""
    for part in layout.split("-"):
        if not re.fullmatch(_LAYOUT_PART, part, re.ASCII | re.VERBOSE):
            raise Error(f"{part[:40]!r} is not valid in a data layout", position)
        if part == "E":
            raise Unsupported("big-endian data layouts", position)
    return layout


def parse(source: Source, layout: DataLayout | None = None) -> Module:
    """Read and verify a module. `layout` overrides the file's own data layout."""
    lexer = Lexer(source)
    tree = syntax_tree(lexer)
    for target_line in children(tree, "target"):
        word, _ = target_line.children
        if word not in ("triple", "datalayout"):
            raise Error("expected 'triple' or 'datalayout'", lexer.position(word))
    triple, position = find_target_line("triple", source)
    if not re.fullmatch(r"[-\w.]*", triple, re.ASCII):
        raise Error("a target triple is made of letters, digits, dots and dashes", position)
    module = Module(triple, layout or DataLayout(find_layout(source)))
    constants = ValueReader(TypeReader(lexer, module.layout, _type_definitions(lexer, tree)), {})
    declared = [(_declare(constants, module, node), node) for node in tree.children if _name_token(node)]
    read_metadata(lexer, module)
    _check_global_size(declared, module.layout)
    for symbol, node in declared:
        if symbol is not None:
            _define(constants, module, symbol, node)
    return module


def _type_definitions(lexer: Lexer, tree: Node) -> dict[str, Node]:
    definitions = {}
    for definition in children(tree, "type_definition"):
        name, body = definition.children
        if name_of(name) in definitions:
            raise Error(f"the type {name} is defined twice", lexer.position(name))
        definitions[name_of(name)] = body
    return definitions


def _name_token(node: Node) -> Node:
    if kind_of(node) == "function":
        return node.children[2]
    return node.children[0] if kind_of(node) == "variable" else None


def _initializer(variable: Node) -> Node:
    return variable.children[4]


def _body(function: Node) -> list[Node]:
    """What follows the five parts of a function's signature. A declaration has nothing there."""
    return list(function.children[5:])


def _declare(constants: ValueReader, module: Module, node: Node) -> GlobalValue | None:
    """Make a global known by name. A declaration that we cannot read is an error only where it is used."""
    token, is_function = _name_token(node), kind_of(node) == "function"
    name = name_of(token)
    is_definition = bool(_body(node)) if is_function else _initializer(node) is not None
    constants.types.here = constants.types.lexer.position(token)
    if name.startswith("llvm."):
        if is_function and is_definition:
            raise constants.error("an intrinsic cannot be defined")
        if name in _CONSTRUCTORS:
            raise Unsupported(f"global constructors and destructors ({token})", constants.types.here)
        if not is_function and name not in _SKIPPED_LISTS:
            raise Unsupported(f"the special variable {token}", constants.types.here)
        return None  # each call of an intrinsic declares it
    if name in constants.symbols or not name:
        raise constants.error(f"{token} is defined twice" if name else "a global needs a name")
    try:
        read = _function if is_function else _variable
        symbol = read(constants.types, node, is_definition)
    except Unsupported as refusal:
        if is_definition:
            raise
        constants.symbols[name] = refusal
        return None
    symbol.name, symbol.position = name, constants.types.here
    constants.symbols[name] = symbol
    if isinstance(symbol, Function):
        module.functions[name] = symbol
    else:
        module.variables[name] = symbol
    return symbol


def _keywords(attributes: list[Attribute]) -> tuple[str, ...]:
    return tuple(attribute.name for attribute in attributes if attribute.name in LINKAGE_AND_VISIBILITY)


def _check_comdat(types: TypeReader, name: Node, attributes: list[Attribute]) -> None:
    """Of the copies of a comdat, the linker keeps any one. Weak and local symbols do as well without it."""
    comdats = [attribute for attribute in attributes if attribute.name == "comdat"]
    for comdat in comdats:
        group = comdat.value.removeprefix("$").strip('"') or name_of(name)
        selection = types.lexer.comdats.get(group, "any")
        if selection not in ("any", "nodeduplicate", "noduplicates"):
            raise Unsupported(f"a comdat of the kind {selection}", types.here)
        if selection == "any" and _MAY_BE_DEFINED_TWICE.isdisjoint(_keywords(attributes)):
            raise Unsupported(f"a comdat for {name}, which is neither weak, linkonce nor local", types.here)


def _variable(types: TypeReader, node: Node, is_definition: bool) -> GlobalVariable:
    name, modifiers, storage, type, initializer, options = node.children
    if any(word.startswith("thread_local") for word in children(modifiers, "WORD")):
        raise Unsupported("thread-local variables", types.here)
    pointer = types.pointer(child(modifiers, "ADDRSPACE"))
    attributes = read_attributes(types.lexer, modifiers, is_definition)
    attributes += read_attributes(types.lexer, options, is_definition)
    _check_comdat(types, name, attributes)
    variable = GlobalVariable("", pointer, _keywords(attributes), is_constant=storage == "constant")
    if "available_externally" in variable.keywords and not variable.is_constant:
        raise Unsupported("an available_externally variable that is not constant", types.here)
    if (initializer is None) != ("external" in variable.keywords or "extern_weak" in variable.keywords):
        raise Error("a global variable has either an initializer or the linkage 'external'", types.here)
    variable.value_type = I8 if initializer is None and types.is_opaque(type) else types.memory_type(type)
    variable.align = types.alignment(options) or types.layout.alignment(variable.value_type)
    return variable


def _function(types: TypeReader, node: Node, is_definition: bool) -> Function:
    before, result, name, parameters, after = node.children[:5]
    written = read_attributes(types.lexer, before, is_definition)
    written += read_attributes(types.lexer, after, is_definition)
    _check_comdat(types, name, written)
    function = Function("", keywords=_keywords(written), is_vararg="..." in parameters.children)
    function.return_type = types.value_type(result, allow_void=True)
    function.return_attributes = types.attributes(before, result)
    function.convention, function.effects = convention_in(before), memory_effects(written)
    function.align = types.alignment(after) or 1
    if is_definition:
        function.attributes = {name: value for name, value, _ in written if name in FOR_THE_TARGET}
    for parameter in children(parameters, "parameter"):
        type, attributes, name = parameter.children
        position = types.lexer.position(name) if name else types.here
        argument = Argument(types.value_type(type), name_of(name or "%"), {}, position)
        argument.attributes = types.attributes(attributes, type)
        function.arguments.append(argument)
    return function


def _check_global_size(declared: list[tuple[GlobalValue | None, Node]], layout: DataLayout) -> None:
    total = 0
    for symbol, _ in declared:
        if not isinstance(symbol, GlobalVariable):
            continue
        total += layout.size(symbol.value_type)
        if total > MAX_GLOBAL_BYTES:
            cause = f"the global variables are larger than the limit of {MAX_GLOBAL_BYTES >> 20} MiB"
            raise Error(cause, symbol.position)


def _define(constants: ValueReader, module: Module, symbol: GlobalValue, node: Node) -> None:
    constants.types.here = constants.types.lexer.position(_name_token(node))
    if isinstance(symbol, GlobalVariable) and _initializer(node) is not None:
        symbol.initializer = constants.value(symbol.value_type, _initializer(node))
    elif isinstance(symbol, Function) and _body(node):
        BodyReader(constants, module, symbol).read(_body(node))
        verify(symbol)
