"""Where a function may itself leave a value undef: by a constant, or by reading what it never wrote.

An argument, and the memory that a caller hands over, are taken never to be undef.
"""

from collections import defaultdict

from dagkit.ir import values as ir
from dagkit.ir.addresses import Addresses
from dagkit.ir.cfg import DominatorTree, closure
from dagkit.ir.layout import DataLayout
from dagkit.ir.types import PointerType

LARGEST_SLOT = 4096  # in bytes. A larger one is never known to be filled
_DERIVES_A_POINTER = ("getelementptr", "bitcast", "addrspacecast")


def holds_undef(constant: ir.Value) -> bool:
    if isinstance(constant, ir.Aggregate):
        return any(map(holds_undef, constant.elements))
    return isinstance(constant, ir.Undef) and not constant.poison


class Undefined:
    """`values` may be undef in some of their bits. With `surely`, they are only those where that shows."""

    def __init__(self, function: ir.Function, layout: DataLayout, surely: bool) -> None:
        self.layout, self.surely, self._addresses = layout, surely, Addresses(layout)
        self._dominators = DominatorTree(function)
        self._places = {instruction: place for place, instruction in enumerate(function.instructions())}
        self._slots: dict[ir.Value, ir.Instruction] = {}  # the alloca that each pointer lies in
        self._users: dict[ir.Value, list[ir.Instruction]] = defaultdict(list)  # of each alloca's pointers
        for alloca in (instruction for instruction in self._places if instruction.opcode == "alloca"):
            self._follow(alloca)
        escaping = [alloca for alloca in self._users if self._escapes(alloca)]
        # Whether memory may hold undef where a pointer of unknown origin leads.
        self.is_in_memory = not surely and (bool(escaping) or any(map(_brings_new_memory, self._places)))
        self._hidden = set(escaping) if surely else set()
        self.values: set[ir.Value] = set()
        count = -1
        while count != len(self.values):
            count = len(self.values)
            for instruction in self._places:
                if instruction not in self.values and self._may_be_undef(instruction):
                    self._add(instruction)

    def _follow(self, alloca: ir.Instruction) -> None:
        def derived(pointer: ir.Instruction) -> list[ir.Instruction]:
            return [user for user in pointer.users if user.opcode in _DERIVES_A_POINTER]

        for pointer in closure([alloca], derived):
            self._slots[pointer] = alloca
            self._users[alloca] += [user for user in pointer.users if user.opcode not in _DERIVES_A_POINTER]

    def _escapes(self, alloca: ir.Value) -> bool:
        """Whether anything happens to it but loads and stores at constant offsets."""

        def is_plain(user: ir.Instruction) -> bool:
            if user.opcode not in ("load", "store"):
                return user.intrinsic.startswith("lifetime")
            stores_its_address = user.opcode == "store" and self._slots.get(user.operands[0]) is alloca
            return not stores_its_address and self._addresses.split(user.operands[-1]).base is alloca

        return not all(map(is_plain, self._users[alloca]))

    def _add(self, instruction: ir.Instruction) -> None:
        self.values.add(instruction)
        if instruction.opcode == "store" and instruction.operands[1] not in self._slots:
            self.is_in_memory = not self.surely

    def _may_be_undef(self, instruction: ir.Instruction) -> bool:
        """For a store, whether what it writes may be."""
        if instruction.opcode == "freeze" or (instruction.opcode == "call" and not instruction.intrinsic):
            return False
        if instruction.opcode == "load":
            return not instruction.is_noundef_load and self._reads_undef(instruction)
        return any(operand in self.values or holds_undef(operand) for operand in instruction.operands)

    def _reads_undef(self, load: ir.Instruction) -> bool:
        alloca = self._slots.get(load.operands[0])
        if alloca is None:
            return self.is_in_memory
        unset = self.unset_bytes(alloca, load)
        base, offset = self._addresses.split(load.operands[0])
        if base is not alloca or offset >= LARGEST_SLOT:
            return bool(unset)
        return not unset.isdisjoint(range(offset, offset + self.layout.store_size(load.type)))

    def unset_bytes(self, alloca: ir.Value, place: ir.Instruction) -> frozenset[int]:
        """The offsets in a stack slot that may hold undef when an instruction is reached."""
        assert isinstance(alloca, ir.Instruction)
        if alloca in self._hidden:
            return frozenset()
        count, users = alloca.operands[0], self._users[alloca]
        size = (
            self.layout.size(alloca.element_type) * count.bits if isinstance(count, ir.Constant) else 1 << 32
        )
        unset, spoiled = set(range(min(size, LARGEST_SLOT + 1))), set[int]()
        starts = [user for user in users if user.intrinsic == "lifetime.start"]
        for store in (user for user in users if user.opcode == "store"):
            base, offset = self._addresses.split(store.operands[1])
            written = range(
                offset, min(offset + self.layout.store_size(store.operands[0].type), LARGEST_SLOT)
            )
            if store in self.values:
                spoiled.update(written if base is alloca else range(min(size, LARGEST_SLOT)))
            elif base is alloca and self._lasts_until(store, place, starts):
                unset.difference_update(written)
        return frozenset(unset | spoiled)

    def _lasts_until(
        self, store: ir.Instruction, place: ir.Instruction, starts: list[ir.Instruction]
    ) -> bool:
        """Whether a store is always made before a place, and no `lifetime.start` wipes the slot after it."""
        return self._comes_before(store, place) and all(self._comes_before(start, store) for start in starts)

    def _comes_before(self, first: ir.Instruction, second: ir.Instruction) -> bool:
        assert first.block and second.block
        if first.block is second.block:
            return self._places[first] < self._places[second]
        return self._dominators.dominates(first.block, second.block)


def _brings_new_memory(instruction: ir.Instruction) -> bool:
    """As `malloc` does."""
    return (
        instruction.opcode == "call"
        and not instruction.intrinsic
        and isinstance(instruction.type, PointerType)
    )
