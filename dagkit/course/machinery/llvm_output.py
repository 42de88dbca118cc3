"""The parts of real LLVM's output that the lessons look at."""

from collections.abc import Sequence

from dagkit.errors import Error
from dagkit.llvm.dump import printed_dags
from dagkit.steps import Step
from dagkit.view.picture import Picture


def dag_after(phase: str, steps: Sequence[Step]) -> Picture:
    """The last DAG that LLVM printed in this phase. It draws itself, and prints as a dump."""
    by_phase = {printed.dag.phase: printed.dag for printed in printed_dags(steps)}
    if phase not in by_phase:
        raise Error(f"LLVM printed no DAG after '{phase}' here, only after: {', '.join(by_phase)}")
    return Picture(by_phase[phase])


def instructions(asm: str) -> list[str]:
    """The assembly without its directives and labels."""
    indented = [line.split() for line in asm.splitlines() if line.startswith("\t")]
    return [" ".join(words) for words in indented if words and words[0][0].isalpha()]
