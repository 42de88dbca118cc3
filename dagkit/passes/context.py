"""What an IR pass is given. A pass is a function `(function, context) -> None` that edits in place."""

from collections.abc import Callable
from typing import NamedTuple

from dagkit.ir.values import Function, Module
from dagkit.steps import Listing
from dagkit.switches import Options


class AddressSpaces(NamedTuple):
    """What a target's address spaces mean."""

    names: dict[int, str]
    flat: int | None = None  # the space that every other can be cast to and from
    constant: frozenset[int] = frozenset()  # the spaces that a program cannot write


class Context(NamedTuple):
    module: Module
    spaces: AddressSpaces
    options: Options
    listing: Listing


Pass = Callable[[Function, Context], None]
