"""For the passes that reshape a control-flow graph: edits to its edges, and to the phis that follow them."""

from collections.abc import Iterable
from typing import NamedTuple

from dagkit.errors import Position
from dagkit.ir.types import I1, VOID
from dagkit.ir.values import Block, Constant, Instruction, Local, Undef, Value

TRUE, FALSE = Constant(I1, 1), Constant(I1, 0)


def jump(target: Block, position: Position | None) -> Instruction:
    return Instruction("br", VOID, blocks=[target], position=position)


def branch(condition: Value, taken: Block, otherwise: Block, position: Position | None) -> Instruction:
    return Instruction("br", VOID, [condition], blocks=[taken, otherwise], position=position)


def incoming(phi: Instruction) -> list[tuple[Block, Value]]:
    return list(zip(phi.blocks, phi.operands, strict=True))


def set_incoming(phi: Instruction, entries: Iterable[tuple[Block, Value]]) -> None:
    pairs = list(entries)
    phi.blocks = [block for block, _ in pairs]
    phi.set_operands(value for _, value in pairs)


def replace_predecessor(block: Block, old: Block, new: list[Block]) -> None:
    """Make the block's phis take from each of `new` what they took from `old`."""
    for phi in block.phis:
        value = phi.operands[phi.blocks.index(old)]
        kept = [entry for entry in incoming(phi) if entry[0] is not old]
        set_incoming(phi, kept + [(source, value) for source in new])


class Variable(NamedTuple):
    name: str
    initial: Value


class Variables:
    """Variables that are assigned many times, kept in SSA form as code is laid down.  In LLVM: SSAUpdater.

    An assignment inside an arm holds only for the lanes that ran the arm, so it costs a phi at the join.
    """

    def __init__(self) -> None:
        self.values: dict[Variable, Value] = {}
        self.arms: list[dict[Variable, Value]] = [{}]  # what each open arm assigned, with the value before

    def read(self, variable: Variable) -> Value:
        return self.values.get(variable, variable.initial)

    def take(self, variable: Variable) -> Value:
        """Read a variable for the last time. Later joins need no phi for it."""
        return self.values.pop(variable, variable.initial)

    def assign(self, variable: Variable, value: Value) -> None:
        self.arms[-1].setdefault(variable, self.read(variable))
        self.values[variable] = value

    def open_arm(self) -> None:
        self.arms.append({})

    def close_arm(self, fork: Block, last: Block) -> list[Instruction]:
        """The phis for the block where an arm's last block meets the edge that skips the arm."""
        phis = []
        for variable, before in self.arms.pop().items():
            if variable not in self.values:
                continue
            after = self.values[variable]
            self.arms[-1].setdefault(variable, before)
            if after == before or (isinstance(before, Undef) and not isinstance(after, Local)):
                continue
            phi = Instruction("phi", after.type, name=variable.name, position=fork.terminator.position)
            set_incoming(phi, [(last, after), (fork, before)])
            phis.append(phi)
            self.values[variable] = phi
        return phis
