"""`dagkit.prove` for C++ rules: many cases of a template go through llc in one file."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice

from dagkit.errors import Source
from dagkit.llvm.cpp import CppRule
from dagkit.llvm.firings import NEVER_FIRED, prove_firing
from dagkit.llvm.llc import LlcResult
from dagkit.llvm.runner import Flags
from dagkit.prove.sweep import Trial, Trials
from dagkit.prove.templates import Case

CASES_PER_RUN = 48  # so that a rule may fire four times in each, and have every firing recorded


def cpp_trials(rules: Sequence[CppRule], flags: Flags) -> Trials:
    def trials(cases: Iterable[Case], work: Callable[[Case], int]) -> Iterator[tuple[Case, Trial]]:
        waiting = iter(cases)
        while batch := list(islice(waiting, CASES_PER_RUN)):
            functions = [case.function.replace("@template(", f"@case{n}(") for n, case in enumerate(batch)]
            result = LlcResult(Source("<template>", "\n".join(functions)), flags, rules)
            for number, case in enumerate(batch):
                firings = (firing for firing in result.firings if firing.function == f"case{number}")
                proofs = [
                    (result.names[x.rule], prove_firing(x, functions[number], work(case))) for x in firings
                ]
                yield case, Trial(proofs, [NEVER_FIRED])

    return trials
