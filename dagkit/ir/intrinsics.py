"""Intrinsics: their names, their signatures, and their older forms."""

import re
from collections.abc import Sequence

from dagkit.ir.types import (
    DOUBLE,
    I1,
    I8,
    I32,
    I64,
    VOID,
    FloatType,
    IntType,
    PointerType,
    StructType,
    Type,
    VectorType,
    scalar_of,
    shaped_like,
)
from dagkit.ir.values import Argument, Attributes, Constant, Function, Module, Value

# Calls that mean nothing to a back end without debug information. The parser leaves them out.
_HINTS = "dbg. codeview.annotation experimental.noalias.scope.decl fake.use prefetch sideeffect donothing"
DROPPED = tuple(f"llvm.{name}" for name in _HINTS.split())
MEMORY = ("memcpy", "memmove", "memset")
LIFETIME = ("lifetime.start", "lifetime.end")
REDUCTIONS = ("add", "mul", "and", "or", "xor", "smin", "smax", "umin", "umax")

# `int` and `float` stand for one type each time they appear, which may be a vector. `size` is any
# integer, `ptr` any pointer, `flag` a constant i1 and `classes` a constant i32. The others are in `_fits`.
_COMPUTATIONS = {
    "int (int, int)": "smin smax umin umax sadd.sat uadd.sat ssub.sat usub.sat sshl.sat ushl.sat expect",
    "int (int)": "bswap bitreverse ctpop",
    "int (int, flag)": "abs ctlz cttz",
    "int (int, int, int)": "fshl fshr",
    "order (int, int)": "scmp ucmp",
    "overflow (int, int)": " ".join(f"{s}{op}.with.overflow" for s in "su" for op in ("add", "sub", "mul")),
    "element (int)": " ".join(f"vector.reduce.{op}" for op in REDUCTIONS),
    "whole (float)": "fptosi.sat fptoui.sat",
    "test (float, classes)": "is.fpclass",
    "float (float)": "fabs sqrt floor ceil trunc rint nearbyint round roundeven",
    "float (float, float)": "copysign minnum maxnum minimum maximum",
    "float (float, float, float)": "fma fmuladd",
}
_OTHERS = {
    "void (ptr, ptr, size, flag)": "memcpy memmove",
    "void (ptr, i8, size, flag)": "memset",
    "void (ptr)": "lifetime.start lifetime.end stackrestore",
    "ptr ()": "stacksave",
    "ptr (ptr, size)": "load.relative",
    "int (int, int, double)": "expect.with.probability",
    "void (i1)": "assume",
    "void ()": "trap",
    "i32 ()": " ".join(
        f"{register}.{axis}"
        for register in ("amdgcn.workitem.id", "amdgcn.workgroup.id", "nvvm.read.ptx.sreg.tid")
        for axis in "xyz"
    ),
    "branch (i1)": "amdgcn.if",
    "branch (i64)": "amdgcn.else",
    "i64 (i64)": "amdgcn.break",
    "i64 (i1, i64)": "amdgcn.if.break",
    "i64 (i64, i64)": "amdgcn.else.break",
    "i1 (i64)": "amdgcn.loop",
    "void (i64)": "amdgcn.end.cf",
}
SIGNATURES = {name: form for form, names in (_COMPUTATIONS | _OTHERS).items() for name in names.split()}
PURE = frozenset(name for names in _COMPUTATIONS.values() for name in names.split())
_FIXED = {
    "void": VOID,
    "i1": I1,
    "flag": I1,
    "i8": I8,
    "i32": I32,
    "classes": I32,
    "i64": I64,
    "double": DOUBLE,
    "branch": StructType((I1, I64)),
}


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
        if known.return_type == result and [each.type for each in known.arguments] == list(parameters):
            return known
        name = ".".join([name, *map(_suffix, parameters or [result])])
    arguments = [Argument(type, "", {}) for type in parameters]
    module.functions[name] = Function(
        name, return_type=result, arguments=arguments, intrinsic=base_name(name)
    )
    return module.functions[name]


def modernize(name: str, arguments: list[Value], attributes: list[Attributes]) -> None:
    """Bring a call's arguments to today's form.  In LLVM: UpgradeIntrinsicCall."""
    if name in LIFETIME and len(arguments) == 2:  # a size used to come first
        del arguments[0], attributes[0]
    if name in MEMORY and len(arguments) == 5 and isinstance(align := arguments[3], Constant):
        del arguments[3], attributes[3]
        for argument, its_attributes in zip(arguments, attributes):
            if isinstance(argument.type, PointerType) and align.bits.bit_count() == 1:
                its_attributes["align"] = align.bits


def fits_signature(name: str, result: Type, arguments: Sequence[Value]) -> bool:
    """An intrinsic that is not in the tables fits, and is refused when it is compiled."""
    if name not in SIGNATURES:
        return True
    roles = re.findall(r"\w+", SIGNATURES[name])
    if len(roles) != 1 + len(arguments):
        return False
    immediates = (each for role, each in zip(roles[1:], arguments) if role in ("flag", "classes"))
    if not all(isinstance(each, Constant) for each in immediates):
        return False
    first = arguments[0].type if arguments else VOID
    if name == "bswap" and getattr(scalar_of(first), "bits", 0) % 16:
        return False
    return all(_fits(role, type, first) for role, type in zip(roles, [result, *(a.type for a in arguments)]))


def _fits(role: str, type: Type, first: Type) -> bool:
    match role:
        case "int" | "float":
            return type == first and isinstance(scalar_of(type), IntType if role == "int" else FloatType)
        case "size" | "ptr":
            return isinstance(type, IntType if role == "size" else PointerType)
        case "order" | "whole":
            scalar, fewest_bits = scalar_of(type), 2 if role == "order" else 1
            return (
                isinstance(scalar, IntType)
                and scalar.bits >= fewest_bits
                and type == shaped_like(first, scalar)
            )
        case "test":
            return type == shaped_like(first, I1)
        case "overflow":
            return type == StructType((first, shaped_like(first, I1)))
        case "element":
            return isinstance(first, VectorType) and type == first.element
    return type == _FIXED[role]
