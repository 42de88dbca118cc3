"""Moves the readers of an alloca to the constant memory that it was copied from.

The source may lie in another address space, so every pointer on the way changes its type. The first
phase walks the users and collects them; only if all can follow does the second phase rewrite them.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from dagkit.errors import Error
from dagkit.ir import intrinsics
from dagkit.ir.addresses import offset_terms, space_of
from dagkit.ir.cfg import closure
from dagkit.ir.types import VOID
from dagkit.ir.values import Block, Constant, Instruction, Value
from dagkit.passes.clean_up import erase_all
from dagkit.passes.context import Context

MERGES = ("select", "phi")
DERIVATIONS = ("getelementptr", "bitcast", "addrspacecast", *MERGES)  # they make a pointer from a pointer


class Copy(NamedTuple):
    """An alloca, the one call that fills it, and the constant memory that it is filled from."""

    alloca: Instruction
    call: Instruction
    source: Value

    @property
    def space(self) -> int:
        """The source's address space, which pointers into the alloca will move to."""
        return space_of(self.source)


def derived_pointers(alloca: Instruction, *, through_casts: bool = True) -> dict[Instruction, None]:
    """The alloca and all pointers computed from it. A pointer that is loaded from it is not among them."""
    opcodes = [opcode for opcode in DERIVATIONS if through_casts or opcode != "addrspacecast"]
    return closure([alloca], lambda pointer: [user for user in pointer.users if user.opcode in opcodes])


class Arm(NamedTuple):
    """One of the pointers that a select or a phi chooses between."""

    value: Value
    space: int  # its address space now
    moves: bool  # whether it is computed from the alloca without a cast, and so moves to the source's space
    cast: Instruction | None  # the last cast that the walk passed on its way down through this arm


class SelectCheck(NamedTuple):
    """How the pass treats a select or a phi. The defaults are the sound ones."""

    accepts: Callable[[Instruction, Sequence[Arm], Copy], bool]
    keeps_other_arms: tuple[str, ...] = MERGES  # the merges that can keep an arm that has no replacement
    is_thorough: bool = True  # whether it returns to postponed merges, and minds offsets that wrap


def accept_all(select: Instruction, arms: Sequence[Arm], copy: Copy) -> bool:
    """Accept any select or phi."""
    return True


def _arms(merge: Instruction) -> list[Value]:
    return merge.operands[1:] if merge.opcode == "select" else merge.operands


def _describe(user: Instruction) -> str:
    return f"the {user.intrinsic or user.opcode}" + (f" {user}" if user.name else "")


class PointerReplacer:
    """Both phases, for one alloca.  In LLVM: PointerReplacer."""

    def __init__(self, copy: Copy, check: SelectCheck, context: Context, shows_ir: bool) -> None:
        self.copy, self.check, self.context = copy, check, context
        self.shows_ir = shows_ir  # whether each step of the rewrite records the new IR
        self.moving = derived_pointers(copy.alloca, through_casts=False)
        self.collected: dict[Instruction, None] = {copy.alloca: None}
        self.postponed: dict[Instruction, None] = {}
        self.cast_above: dict[tuple[Instruction, Value], Instruction | None] = {}
        # Each user that is still to visit, the pointer that it uses, and the last cast above it.
        self.stack: list[tuple[Instruction, Instruction, Instruction | None]] = []

    def note(self, rule: Callable[..., object], reason: str, *focus: Instruction) -> None:
        self.context.listing.step(rule, reason, [], [value.name for value in focus if value.name])

    def collect_users(self) -> bool:
        """Walk down from the alloca, newest user first.  In LLVM: PointerReplacer::collectUsers."""
        self._push_users(self.copy.alloca, None)
        while self.stack or self.postponed:
            if not (self.visit(*self.stack.pop()) if self.stack else self._revisit()):
                return False
        if self.check.is_thorough and (gep := self._wrapping_offset()):
            return self.refuse(gep, f"the offset of {gep} may wrap around, and would not in a wider pointer")
        return True

    def _push_users(self, pointer: Instruction, cast: Instruction | None) -> None:
        self.stack += [(user, pointer, cast) for user in pointer.users]

    def visit(self, user: Instruction, pointer: Instruction, cast: Instruction | None) -> bool:
        """Look at one user. False means that it cannot follow, and the alloca must stay."""
        if user.opcode in MERGES:
            self.cast_above[user, pointer] = cast
            is_waiting = any(arm not in self.collected for arm in _arms(user))
            if is_waiting and user not in self.collected:
                return self.postpone(user, pointer)
            return self._decide(user, cast)
        if user.opcode == "addrspacecast":
            if space_of(user) not in (self.context.spaces.flat, self.copy.space):
                reason = f"address space {self.copy.space} cannot be cast to {space_of(user)}"
                return self.refuse(user, reason)
            cast = user
        return self.collect(user, cast, f"{_describe(user)} uses {pointer} and can follow it", pointer)

    def _decide(self, merge: Instruction, cast: Instruction | None) -> bool:
        arms = [
            Arm(arm, space_of(arm), arm in self.moving, self.cast_above.get((merge, arm)))
            for arm in _arms(merge)
        ]
        spaces = " and ".join(str(self.copy.space if arm.moves else arm.space) for arm in arms[:6])
        outlook = f"{_describe(merge)}, whose arms would be in the address spaces {spaces}"
        if not self.check.accepts(merge, arms, self.copy):
            return self.refuse(merge, f"the select check rejects {outlook}")
        return self.collect(merge, cast, f"the select check accepts {outlook}")

    def _revisit(self) -> bool:
        """The walk has ended with a merge still waiting: an arm comes from elsewhere, or round a loop."""
        merge = next(iter(self.postponed))
        if self.check.is_thorough:
            return self._decide(merge, None)
        return self.refuse(merge, f"the walk never came back to {merge} with all its arms collected")

    def _wrapping_offset(self) -> Instruction | None:
        """Without `inbounds`, an offset may overflow a narrow pointer and still land inside the alloca."""
        layout = self.context.module.layout
        bits, reach = layout.bits(self.copy.alloca.type), 0
        if bits >= layout.pointer_bits(self.copy.space):
            return None
        for gep in self.moving:
            if gep.opcode == "getelementptr" and "inbounds" not in gep.flags:
                terms = offset_terms(gep, layout)
                reach += sum(abs(size) * (self._largest(index) if index else 1) for index, size in terms)
                if reach >= 3 << (bits - 2):
                    return gep
        return None

    def _largest(self, index: Value) -> int:
        """A bound on the magnitude of an index."""
        bits = self.context.module.layout.bits
        if isinstance(index, Instruction) and index.opcode in ("zext", "sext"):
            return 1 << bits(index.operands[0].type)
        if isinstance(index, Instruction) and index.opcode in ("and", "urem"):
            bound = index.operands[1]
            return bound.bits if isinstance(bound, Constant) else 1 << bits(index.type)
        return 1 << (bits(index.type) - 1)

    def collect(self, user: Instruction, cast: Instruction | None, reason: str, *via: Instruction) -> bool:
        """A user that can follow joins the worklist. If it makes a pointer, the walk goes on below it."""
        self.postponed.pop(user, None)
        if user not in self.collected:
            self.collected[user] = None
            self.note(self.collect, reason, user, *via)
            if user.opcode in DERIVATIONS:
                self._push_users(user, cast)
        return True

    def postpone(self, merge: Instruction, pointer: Instruction) -> bool:
        """A select or a phi waits until all its arms are collected.  In LLVM: ValuesToRevisit."""
        self.postponed[merge] = None
        self.note(self.postpone, f"{_describe(merge)} has an arm that is not collected yet", merge, pointer)
        return True

    def refuse(self, user: Instruction, reason: str) -> bool:
        """One user that cannot follow keeps the alloca, and nothing is changed."""
        self.note(self.refuse, reason, user)
        block = user.block.name if user.block else ""
        self.context.listing.decline(self.replace_pointer, f"{self.copy.alloca} stays: {reason}", block)
        return False

    def replace_pointer(self) -> None:
        """A copy of constant memory  ->  the memory itself.  In LLVM: PointerReplacer::replacePointer."""
        alloca, call, source = self.copy
        for user in self.collected:
            if user.opcode in MERGES:
                self._check_rebuilt(user)
        dead = [user for user in self.collected if user.intrinsic in intrinsics.LIFETIME or user is call]
        erase_all(dead)
        for user in self.collected:
            if user.operands and user is not alloca:
                self.rewrite(user)
        erase_all([alloca])
        reason = f"everything reads {source} now, so {alloca} and the copy into it are gone"
        self.context.listing.step(self.replace_pointer, reason, None if self.shows_ir else [], [alloca.name])

    def _check_rebuilt(self, merge: Instruction) -> None:
        """Where LLVM would crash or build invalid IR because the check let this merge through, say so."""
        arms = _arms(merge)
        loaded = [arm for arm in arms if isinstance(arm, Instruction) and arm.opcode == "load"]
        spaces = sorted({self.copy.space if arm in self.moving else space_of(arm) for arm in arms})
        if loaded and merge.opcode not in self.check.keeps_other_arms:
            cause = f"null arm: {loaded[0]} was collected, but a loaded pointer has no replacement"
            cause += f", so LLVM crashes as it rebuilds this {merge.opcode}"
        elif len(spaces) > 1:
            first, second, *_ = spaces
            cause = f"invalid {merge.opcode}: its arms would be in the address spaces {first} and {second}"
        else:
            return
        self.note(self.rewrite, cause, merge)
        raise Error(cause, merge.position)

    def rewrite(self, user: Instruction) -> None:
        """A user of the alloca  ->  the same on the source.  In LLVM: PointerReplacer::replace."""
        alloca, _, source = self.copy
        user.set_operands(source if operand is alloca else operand for operand in user.operands)
        reason = f"{_describe(user)} follows its operand"
        blocks: list[Block | None] = [user.block]
        if user in self.moving:
            user.type = source.type
            reason = f"{_describe(user)} now points into address space {self.copy.space}"
        elif user.opcode == "addrspacecast" and user.operands[0].type == user.type:
            reason = f"{user} has nothing left to cast"
            blocks += [cast_user.block for cast_user in user.users]
            user.replace_all_uses_with(user.operands[0])
            erase_all([user])
        elif user.intrinsic:  # its name and signature spell out the address spaces
            types = [argument.type for argument in user.arguments]
            name = intrinsics.mangle(user.intrinsic, *types[:3])
            user.set_operands([*user.arguments, intrinsics.declare(self.context.module, name, VOID, types)])
        if self.shows_ir:
            self.context.listing.step(self.rewrite, reason, dict.fromkeys(blocks), [user.name or alloca.name])
