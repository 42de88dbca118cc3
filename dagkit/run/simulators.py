"""What runs each target's assembly. Only the one in use is imported."""

from dagkit.dag.target import Target
from dagkit.errors import Error, Source
from dagkit.ir.layout import DataLayout
from dagkit.ir.types import I32
from dagkit.ir.values import Argument, Block, Function, Module
from dagkit.run.executor import Assembly, Executor, Unavailable


def for_compiled_code(assembly: Assembly, target: Target) -> Executor:
    """The CPU itself, or a simulator."""
    if target.name != "x86":
        return simulator(assembly, target.name)
    from dagkit.targets.x86.native import NativeExecutor

    return NativeExecutor(assembly, target.convention)


def simulator(assembly: Assembly, target: str) -> Executor:
    if target == "nvptx":
        from dagkit.targets.nvptx.simulator.simulator import PtxSimulator

        return PtxSimulator(assembly)
    if target == "amdgpu":
        from dagkit.targets.amdgpu.simulator.simulator import WaveSimulator

        return WaveSimulator(assembly)
    raise Unavailable(f"there is no simulator for {target}")


def signatures(source: Source, target: str, function: str, argument_count: int) -> Module:
    """How to call a function in assembly that comes without its IR."""
    if target == "nvptx":
        from dagkit.targets.nvptx.simulator.reader import Program

        return Program(source).signatures()
    if target != "amdgpu":
        raise Error(f"{target} assembly does not say how to call its functions: run the IR that it came from")
    # GCN text gives no signatures, so each argument and the result are one register.
    arguments = [Argument(I32, str(index), {}) for index in range(argument_count)]
    guess = Function(function, return_type=I32, arguments=arguments, blocks=[Block("")])
    return Module(layout=DataLayout("p3:32:32-p5:32:32-A5"), functions={function: guess})
