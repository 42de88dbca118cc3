"""Addresses, as a base and a constant offset. Two with one base are compared without the solver."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple

import z3

from dagkit.dag.details import CastSpaces, Symbol
from dagkit.ops import signed
from dagkit.prove.logic import Bits, Condition, constant, either, names_in, resized
from dagkit.prove.proof import Unknown
from dagkit.prove.variables import Variables
from dagkit.prove.world import MemoryObject, World

PAGE = 4096
GENERIC = 0  # the address space that has a window on each of the others


@dataclass(eq=False)
class Base:
    """All of an address but its constant part. There is one object for each."""

    space: int
    width: int
    term: Bits | None  # None for an absolute address
    object: Any  # the FrameObject or Symbol that it lies in, if that shows
    described: MemoryObject
    index: tuple[int, ...]  # the ids of the terms that are added to the object's address
    window: Bits  # where its address space begins, among all of them

    def __post_init__(self) -> None:
        self.at = cache(self._at)

    def _at(self, offset: int) -> Bits:
        if self.term is None:
            return constant(offset, self.width)
        return self.term + constant(offset, self.width) if offset else self.term

    @cached_property
    def is_on_stack(self) -> bool:
        return self.object is not None and not isinstance(self.object, Symbol)

    @cached_property
    def is_an_area(self) -> bool:
        """For arguments or results."""
        return isinstance(self.object, Symbol) and not self.object.is_global

    @property
    def ends_with_the_function(self) -> bool:
        return (self.is_on_stack and self.described.is_separate) or self.described.holds_arguments

    @cached_property
    def _variables(self) -> set[str]:
        return names_in(self.at(0))

    def _is_hidden_from(self, other: Base) -> bool:
        return self.described.is_private and not self.index and self._variables.isdisjoint(other._variables)

    def lies_apart_from(self, other: Base) -> bool:
        """Two objects do not overlap, and neither do the places that one index leads to in each."""
        if self.object == other.object:
            return False
        if self._is_hidden_from(other) or other._is_hidden_from(self):
            return True
        return self.described.is_separate and other.described.is_separate and self.index == other.index


class Span(NamedTuple):
    """Some neighbouring bytes."""

    base: Base
    offset: int
    size: int

    @property
    def start(self) -> Bits:
        return self.base.at(self.offset)

    def byte(self, index: int) -> Span:
        return Span(self.base, signed((self.offset + index) % 2**self.base.width, self.base.width), 1)

    def bytes(self) -> list[Span]:
        return [self.byte(index) for index in range(self.size)]

    def overlaps(self, other: Span) -> Condition:
        if self.base.lies_apart_from(other.base):
            return False
        is_one_place = self.base.object is not None and self.base.object == other.base.object
        if self.base is other.base or (is_one_place and not self.base.index and not other.base.index):
            modulus = 2**self.base.width
            ahead, behind = (other.offset - self.offset) % modulus, (self.offset - other.offset) % modulus
            return ahead < self.size or behind < other.size
        mine, theirs = self.start, other.start
        if (self.base.space, self.base.width) != (other.base.space, other.base.width):
            mine, theirs = resized(mine, 64) + self.base.window, resized(theirs, 64) + other.base.window
        if self.size == other.size == 1:
            return mine == theirs
        return either([z3.ULT(theirs - mine, self.size), z3.ULT(mine - theirs, other.size)])


class Addresses:
    """The objects and the bases that a claim has met."""

    def __init__(self, variables: Variables, world: World) -> None:
        self.variables, self.world = variables, world
        self.objects: dict[int, tuple[Any, Bits]] = {}  # each with its address, by the id of that term
        self._at_home: dict[Any, Bits] = {}  # the address of each in its own space
        self._spaces: dict[int, int] = {}  # the space of each address, by its id, once that is known
        self._bases: dict[Hashable, Base] = {}
        self._sums: dict[int, tuple[Bits, tuple[Bits, ...], int]] = {}

    def of_object(self, object: Any, width: int, space: int | None = None) -> Bits:
        """Its address in its own space or, after a cast, in another."""
        address = self.variables.input(("address", object, space), width)
        self.objects[address.get_id()] = (object, address)
        if space is None:
            self._at_home[object] = address
        described, facts = self.world.describe_object(object), self.variables.notes.facts
        if (known_space := described.space if space is None else space) is not None:
            self._spaces[address.get_id()] = known_space
        if described.align > 1:
            facts.append(address & (described.align - 1) == 0)
        if described.size and described.size < 2**width:
            facts.append(z3.ULT(address, 2**width - described.size))
        if not described.may_be_null and space is None:
            facts.append(address != 0)
        if not described.align or space is not None:
            # So that no fact about its low or its high bits can rule a counterexample out.
            usual = PAGE * (1 + list(self.objects).index(address.get_id()))
            reason = f"it rests on the address of {object!r}, of which more may be known"
            self.variables.excuse(reason, address != constant(usual, width))
        return address

    def after_cast(self, address: Bits, cast: CastSpaces, width: int) -> Bits | None:
        """An object's address in another space. None for other addresses, and for a cast that loses it."""
        if address.get_id() not in self.objects or not self._is_in_space(address.get_id(), cast.source):
            return None
        object, _ = self.objects[address.get_id()]
        home = self._spaces[self._at_home[object].get_id()]
        return (
            self.of_object(object, width, cast.destination) if cast.destination in (GENERIC, home) else None
        )

    def _is_in_space(self, address: int, space: int) -> bool:
        """A dump does not print an object's space, so there its first use settles that."""
        is_in_it = self._spaces.setdefault(address, space) == space
        if self.world.is_llvm and not is_in_it:
            raise Unknown(f"the address of {self.objects[address][0]!r} is used in two address spaces")
        return is_in_it

    def _object_among(self, terms: tuple[Bits, ...], space: int) -> Any:
        """The object that the sum of these terms points into, if that shows."""
        addresses = [term.get_id() for term in terms if term.get_id() in self.objects]
        if len(addresses) != 1 or not self._is_in_space(addresses[0], space):
            return None
        indexes = [term for term in terms if term.get_id() not in addresses]
        if indexes and not self.world.indexes_stay_inside:
            return None
        # An index such as `p - slot` leads out of the slot.
        names = {str(address) for _, address in self.objects.values()} if indexes else set()
        return None if any(names & names_in(index) for index in indexes) else self.objects[addresses[0]][0]

    def separation(self) -> list[Condition]:
        """That objects whose sizes are known do not overlap."""
        spans = []
        for object, address in self._at_home.items():
            described = self.world.describe_object(object)
            if described.size and described.is_separate and not described.may_be_null:
                spans.append((object, address, described.size))
        return [
            z3.And(z3.UGE(b - a, a_size), z3.UGE(a - b, b_size))
            for index, (first, a, a_size) in enumerate(spans)
            for second, b, b_size in spans[:index]
            if a.size() == b.size()
        ]

    def span(self, address: Bits, space: int, size: int) -> Span:
        _, terms, offset = self._as_sum(address)
        width, ids = address.size(), tuple(term.get_id() for term in terms)
        if (space, width, ids) not in self._bases:
            objects = [id for id in ids if id in self.objects]
            object = self._object_among(terms, space)
            described = (
                MemoryObject(is_separate=False) if object is None else self.world.describe_object(object)
            )
            index = tuple(id for id in ids if object is None or id not in objects)
            total = sum(terms[1:], terms[0]) if terms else None
            window = self.variables.input(("window", space), 64)
            self._bases[space, width, ids] = Base(space, width, total, object, described, index, window)
        return Span(self._bases[space, width, ids], signed(offset % 2**width, width), size)

    def _as_sum(self, address: Bits) -> tuple[Bits, tuple[Bits, ...], int]:
        """The address itself, the terms that it adds up, and the constant that it adds to those."""
        if address.get_id() not in self._sums:
            terms, offset, waiting = list[Bits](), 0, [address]
            while waiting:
                term = waiting.pop()
                if z3.is_bv_value(term):
                    offset += term.as_long()
                elif z3.is_app_of(term, z3.Z3_OP_BADD) and len(terms) + len(waiting) < 8:
                    waiting += term.children()
                else:
                    terms.append(term)
            terms.sort(key=lambda term: term.get_id())
            self._sums[address.get_id()] = (address, tuple(terms), offset)
        return self._sums[address.get_id()]
