"""The seven control-flow intrinsics, and the attributes that the rest of the compiler reads."""

from typing import NamedTuple

from dagkit.ir.types import I1, I64, VOID, StructType, Type
from dagkit.ir.values import Instruction, Value
from dagkit.switches import Options

# Each intrinsic's result and parameters. An i64 is a mask: one bit for each lane, one value for the wave.
SIGNATURES: dict[str, tuple[Type, tuple[Type, ...]]] = {
    "if": (StructType((I1, I64)), (I1,)),
    "else": (StructType((I1, I64)), (I64,)),
    "break": (I64, (I64,)),
    "if.break": (I64, (I1, I64)),
    "else.break": (I64, (I64, I64)),
    "loop": (I1, (I64,)),
    "end.cf": (VOID, (I64,)),
}


class Attributes(NamedTuple):
    """Which of the intrinsics have each attribute."""

    nomem: frozenset[str]  # it has no chain, so it can be merged with a twin, or deleted if unused
    convergent: frozenset[str]  # it may not move under another condition
    side_effects: frozenset[str]  # machine passes may not merge or move its pseudo-instruction


def attributes(options: Options) -> Attributes:
    """The preset that `cf_cse` picks, overridden by any set that is given."""
    preset: Attributes = options["cf_cse"]
    return preset._replace(**{name: options[name] for name in preset._fields if options[name] is not None})


def control_intrinsic(value: Value) -> str:
    """For a call of `llvm.amdgcn.end.cf`, `end.cf`. Empty for anything but one of the seven."""
    target, _, name = value.intrinsic.partition(".") if isinstance(value, Instruction) else ("", "", "")
    return name if target == "amdgcn" and name in SIGNATURES else ""
