"""What a signature is: a test of the types that an operation takes and gives.  In LLVM: SDTypeProfile.

The IR's verifier and the DAG's both ask it. The signatures that have names are in `signatures.py`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

Test = Callable[..., bool]


class Shape(NamedTuple):
    """As much of a type, of the IR or of the DAG, as a signature asks about. A vector has its lanes' kind."""

    kind: str  # "i", "f", "ch", "glue" or "pointer". Empty for a struct or an array
    bits: int = 0  # of one lane
    lanes: int = 1
    is_vector: bool = False
    address_space: int = 0

    @property
    def is_integer(self) -> bool:
        return self.kind == "i"

    @property
    def is_float(self) -> bool:
        return self.kind == "f"

    @property
    def is_pointer(self) -> bool:
        return self.kind == "pointer"

    @property
    def lane(self) -> "Shape":
        return self._replace(lanes=1, is_vector=False)

    def has_lanes_of(self, other: "Shape") -> bool:
        return self.lanes == other.lanes and self.is_vector == other.is_vector


@dataclass(frozen=True, eq=False)
class Signature:
    """A test of an operation's types, and the same in words, for error messages."""

    takes: str
    gives: str
    test: Test  # its arguments are the shape of each result, then that of each operand
    operand_count: int
    result_count: int = 1
    is_variadic: bool = False  # then the counts say nothing, and `test` gets two tuples of shapes
    is_cast: bool = False  # then a definition is told the result's width too
    takes_floats: bool = False
    gives_float: bool = False
    constant_operands: tuple[int, ...] = ()  # the indices of those that the IR must write as constants


def signature(takes: str, gives: str, result_count: int = 1, **facts: Any) -> Callable[[Test], Signature]:
    """Make a signature of its test. The keywords are the other fields of `Signature`."""

    def make(test: Test) -> Signature:
        operand_count = test.__code__.co_argcount - result_count
        return Signature(takes, gives, test, operand_count, result_count, **facts)

    return make


@cache
def fits(signature: Signature, results: tuple[Shape, ...], operands: tuple[Shape, ...]) -> bool:
    if signature.is_variadic:
        return signature.test(results, operands)
    counts_match = len(results) == signature.result_count and len(operands) == signature.operand_count
    return counts_match and signature.test(*results, *operands)


class Allowed(NamedTuple):
    """The types that one operand or result may have."""

    words: str
    test: Callable[[Shape], bool]
    must_be_constant: bool = False


ANY = Allowed("any value", lambda type: type.kind != "glue")
INTEGER = Allowed("a scalar integer", lambda type: type.is_integer and not type.is_vector)
POINTER = Allowed("a pointer", lambda type: type.is_pointer and not type.is_vector)
CHAIN = Allowed("a chain", lambda type: type == Shape("ch"))
GLUE = Allowed("glue", lambda type: type == Shape("glue"))
I1 = Allowed("an i1", lambda type: type == Shape("i", 1))
I8 = Allowed("an i8", lambda type: type == Shape("i", 8))
I32 = Allowed("an i32", lambda type: type == Shape("i", 32))
I64 = Allowed("an i64", lambda type: type == Shape("i", 64))
DOUBLE = Allowed("a double", lambda type: type == Shape("f", 64))
CONSTANT_I1 = Allowed("true or false", I1.test, must_be_constant=True)
# A leaf that only names a block, a type or a condition code has the type of a chain, as in LLVM.
NAME = Allowed("a name", CHAIN.test)


def takes(*operands: Allowed, gives: Sequence[Allowed] = ()) -> Signature:
    """A signature in which no type depends on another, such as `takes(CHAIN, INTEGER, gives=[CHAIN])`."""

    def test(*types: Shape) -> bool:
        return all(allowed.test(type) for allowed, type in zip([*gives, *operands], types))

    def in_words(listed: Sequence[Allowed]) -> str:
        return ", ".join(allowed.words for allowed in listed) or "nothing"

    constants = tuple(index for index, operand in enumerate(operands) if operand.must_be_constant)
    return Signature(
        in_words(operands), in_words(gives), test, len(operands), len(gives), constant_operands=constants
    )
