"""The names of intrinsics, and their older forms. What each one is stands in `ops/`."""

import re
from collections.abc import Sequence

from dagkit.ir.types import FloatType, PointerType, Type, VectorType
from dagkit.ir.values import Argument, Attributes, Constant, Function, Module, Value

# Calls that mean nothing to a back end without debug information. The parser leaves them out.
_HINTS = "dbg. codeview.annotation experimental.noalias.scope.decl fake.use prefetch sideeffect donothing"
DROPPED = tuple(f"llvm.{name}" for name in _HINTS.split())
MEMORY = ("memcpy", "memmove", "memset")
LIFETIME = ("lifetime.start", "lifetime.end")


def base_name(name: str) -> str:
    """`llvm.memcpy.p0.p4.i64` -> `memcpy`."""
    parts = name.split(".")[1:]
    while len(parts) > 1 and re.fullmatch(r"(v\d+)?([if]\d+|p\d\w*)", parts[-1]):
        parts.pop()
    return ".".join(parts).removesuffix(".inline") or name


def mangle(name: str, *types: Type) -> str:
    """`memcpy` and its overloaded types -> `llvm.memcpy.p0.p4.i64`."""
    return ".".join(["llvm", name, *map(_suffix, types)])


def _suffix(type: Type) -> str:
    if isinstance(type, VectorType):
        return f"v{type.count}{_suffix(type.element)}"
    if isinstance(type, PointerType):
        return f"p{type.space}"
    return f"f{type.bits}" if isinstance(type, FloatType) else f"i{getattr(type, 'bits', 0)}"


def declare(module: Module, name: str, result: Type, parameters: Sequence[Type]) -> Function:
    """The module's intrinsic with this name and signature, which is added if it is new."""
    while known := module.functions.get(name):
        its_parameters = [argument.type for argument in known.arguments]
        if known.return_type == result and its_parameters == list(parameters):
            return known
        name = ".".join([name, *map(_suffix, parameters or [result])])
    arguments = [Argument(type, "", {}) for type in parameters]
    function = Function(name, return_type=result, arguments=arguments, intrinsic=base_name(name))
    return module.functions.setdefault(name, function)


def modernize(name: str, arguments: list[Value], attributes: list[Attributes]) -> None:
    """Bring a call's arguments to today's form.  In LLVM: UpgradeIntrinsicCall."""
    if name in LIFETIME and len(arguments) == 2:  # a size used to come first
        del arguments[0], attributes[0]
    if name in MEMORY and len(arguments) == 5 and isinstance(align := arguments[3], Constant):
        del arguments[3], attributes[3]
        for argument, its_attributes in zip(arguments, attributes):
            if isinstance(argument.type, PointerType) and align.bits.bit_count() == 1:
                its_attributes["align"] = align.bits
