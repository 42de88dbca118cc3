"""A whole target: what the DAG asks of it, the passes around the DAG, its printer and its simulator."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from dagkit.dag.function import FunctionLowering
from dagkit.dag.target import BOOLEAN_EXTENSIONS, TargetLowering
from dagkit.errors import Error, Source, Unavailable
from dagkit.ir import values as ir
from dagkit.machine.assembly import Line
from dagkit.machine.ir import MachineFunction
from dagkit.passes.context import Pass
from dagkit.steps import Listing
from dagkit.switches import Options

if TYPE_CHECKING:  # a compilation that runs nothing need not load `run/`
    from dagkit.run.executor import Assembly, Executor

MachinePass = Callable[[MachineFunction, Listing], None]


class Target(TargetLowering):
    """One is made for each compilation.  In LLVM: TargetMachine."""

    cpu = ""  # the processor, unless another is asked for
    default_features = ""  # what real LLVM must be told about that processor, to assume what we do
    switches: tuple[str, ...] = ("cse",)  # those that the explorer offers
    lexer = "gas"  # Pygments' name for the assembly language
    named_passes: Mapping[str, Pass] = {}  # its IR passes that `dagkit opt` can run alone

    def __init__(self, triple: str, cpu: str, features: str, options: Options) -> None:
        self.cpu, self.features = cpu or self.cpu, features
        super().__init__(triple, options)

    @classmethod
    def check_complete(cls) -> None:
        lacking = [name for name in ("name", "triple", "register_classes") if not hasattr(cls, name)]
        lacking += sorted(cls.__abstractmethods__)
        if lacking:
            raise Error(f"the target {cls.__name__} must still define {', '.join(lacking)}")
        if cls.boolean_contents not in list(BOOLEAN_EXTENSIONS):
            known = ", ".join(BOOLEAN_EXTENSIONS)
            raise Error(f"boolean_contents of {cls.__name__} is one of {known}, not {cls.boolean_contents!r}")

    # Before the DAG

    def early_ir_passes(self) -> list[Pass]:
        """The target's own passes that run before the generic ones."""
        return []

    def ir_passes(self) -> list[Pass]:
        """The target's own passes that run after the generic ones."""
        return []

    # From machine IR to text

    @abstractmethod
    def machine_passes(self) -> list[MachinePass]:
        """Everything between instruction selection and printing, in order."""

    @abstractmethod
    def print_module(self, module: ir.Module, functions: Sequence[FunctionLowering]) -> list[Line]:
        """The whole assembly file."""

    # Running the text

    def executor(self, assembly: Assembly) -> Executor:
        """A simulator, or the processor itself. It reads only the text, so it can catch a wrong pattern."""
        raise Unavailable(f"there is no simulator for {self.name}")

    def signatures(self, source: Source, function: str, argument_count: int) -> ir.Module:
        """How to call a function in assembly that comes without its IR."""
        raise Error(f"{self.name} assembly does not say how to call its functions: run the IR instead")
