"""Where a function may itself leave a value undef: by a constant, or by reading what it never wrote.

What comes from outside the module is taken never to be undef: an argument, the memory that a caller hands
over, and what a function without a body gives or writes. Only new memory, as from `malloc`, may be.
"""

from collections import defaultdict
from functools import cache

from dagkit.ir import values as ir
from dagkit.ir.addresses import Addresses
from dagkit.ir.cfg import DominatorTree, closure
from dagkit.ir.layout import DataLayout
from dagkit.ir.types import PointerType
from dagkit.run.launch import reachable

LARGEST_SLOT = 4096  # in bytes. A larger one is never known to be filled
_DERIVES_A_POINTER = ("getelementptr", "bitcast", "addrspacecast")


def holds_undef(constant: ir.Value) -> bool:
    if isinstance(constant, ir.Aggregate):
        return any(map(holds_undef, constant.elements))
    return isinstance(constant, ir.Undef) and not constant.poison


class Undefined:
    """`values` may be undef in some of their bits. With `surely`, they are only those where that shows."""

    def __init__(self, function: ir.Function, module: ir.Module, layout: DataLayout, surely: bool) -> None:
        self.layout, self.surely, self._addresses = layout, surely, Addresses(layout)
        self._leads_to_undef = cache(_leads_to_undef)
        self._dominators = DominatorTree(function)
        self._places = {instruction: place for place, instruction in enumerate(function.instructions())}
        self._slots: dict[ir.Value, ir.Instruction] = {}  # the alloca that each pointer lies in
        self._users: dict[ir.Value, list[ir.Instruction]] = defaultdict(list)  # of each alloca's pointers
        for alloca in (instruction for instruction in self._places if instruction.opcode == "alloca"):
            self._follow(alloca)
        escaping = [alloca for alloca in self._users if self._escapes(alloca)]
        # Whether memory may hold undef where a pointer of unknown origin leads.
        self.is_in_memory = not surely and (bool(escaping) or any(map(self._brings_undef, self._places)))
        calls = () if surely else (call for call in self._places if call.opcode == "call")
        callees = {call.operands[-1] for call in calls if not call.intrinsic}
        self.is_in_memory |= any(self._may_make_undef(callee, module) for callee in callees)
        self._hidden = set(escaping) if surely else set()
        self.values: set[ir.Value] = set()
        count = -1
        while count != len(self.values) + self.is_in_memory:
            count = len(self.values) + self.is_in_memory
            for instruction in self._places:
                if instruction not in self.values and self._may_be_undef(instruction):
                    self.values.add(instruction)
                if self._hands_undef_on(instruction):
                    self.is_in_memory = not surely

    def _brings_undef(self, instruction: ir.Instruction) -> bool:
        """Whether it names a variable that leads to undef, or gives new memory as `malloc` does."""
        is_a_call = instruction.opcode == "call" and not instruction.intrinsic
        results = self.layout.pieces(instruction.type) if is_a_call else ()
        if any(isinstance(piece.type, PointerType) for piece in results):
            return True
        constants = (operand for operand in instruction.operands if not isinstance(operand, ir.Local))
        return any(map(self._leads_to_undef, constants))

    def _may_make_undef(self, callee: ir.Value, module: ir.Module) -> bool:
        """Whether any code that the call may run has a source of undef."""
        bodies = reachable(module, callee) if isinstance(callee, ir.Function) else module.definitions
        for instruction in (instruction for body in bodies for instruction in body.instructions()):
            if instruction.opcode == "alloca" or self._brings_undef(instruction):
                return True
            if any(map(holds_undef, instruction.operands)):
                return True
        return False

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

    def _hands_undef_on(self, instruction: ir.Instruction) -> bool:
        """To memory outside the stack slots, or to a callee, which may store it or give it back."""
        if instruction.opcode == "store":
            return instruction in self.values and instruction.operands[1] not in self._slots
        may_write = instruction.opcode == "call" and instruction.intrinsic[:6] in ("", "memset")
        return may_write and any(map(self._is_undef, instruction.operands))

    def _is_undef(self, operand: ir.Value) -> bool:
        return operand in self.values or holds_undef(operand)

    def _may_be_undef(self, instruction: ir.Instruction) -> bool:
        """For a store, whether what it writes may be."""
        if instruction.opcode == "freeze":
            return False
        if instruction.opcode == "call" and not instruction.intrinsic:
            return self._may_return_undef(instruction)
        if instruction.opcode == "load":
            return not instruction.is_noundef_load and self._reads_undef(instruction)
        return any(map(self._is_undef, instruction.operands))

    def _may_return_undef(self, call: ir.Instruction) -> bool:
        """A callee with a body may make some, or hand back what it is given or finds in memory."""
        callee = call.operands[-1]
        if self.surely or "noundef" in call.result_attributes:
            return False
        if isinstance(callee, ir.Function) and not callee.blocks:
            return False
        return self.is_in_memory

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


def _leads_to_undef(constant: ir.Value) -> bool:
    """Whether a variable that the constant points to, directly or through others, starts with undef."""

    def parts(value: ir.Value) -> list[ir.Value]:
        if isinstance(value, ir.GlobalVariable):
            return [value.initializer] if value.initializer else []
        return list(value.elements) if isinstance(value, ir.Aggregate) else []

    variables = (value for value in closure([constant], parts) if isinstance(value, ir.GlobalVariable))
    return any(variable.initializer and holds_undef(variable.initializer) for variable in variables)
