"""Variables that can be assigned many times, turned into SSA form while structured code is laid down."""

from typing import NamedTuple

from dagkit.ir.values import Block, Instruction, Local, Undef, Value
from dagkit.passes.edges import set_incoming


class Variable(NamedTuple):
    name: str
    initial: Value


class Variables:
    """The value of each variable at the end of the code so far.  In LLVM: SSAUpdater.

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
