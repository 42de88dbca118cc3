"""Audit LLVM 22 on seeded random functions: `python tools/hunt.py FIRST_SEED COUNT`.

It prints each function that is refuted or that LLVM fails on, and then a table. A seed decides the function
and the target, so `python tools/hunt.py SEED 1` repeats one, and names the wrong rewrite.
"""

import argparse
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby

from random_functions import random_function

from dagkit.llvm.audit import Report, audit_steps
from dagkit.llvm.runner import DAG_TOPICS, Flags, run_llvm
from dagkit.prove.proof import WORK

MACHINES = (
    Flags("x86_64-unknown-linux-gnu"),
    Flags("aarch64-unknown-linux-gnu"),
    Flags("riscv64-unknown-linux-gnu", features="+m,+zbb"),
    Flags("nvptx64-nvidia-cuda", "sm_80"),
    Flags("amdgcn-amd-amdhsa", "gfx900"),
)
BATCH = 250  # seeds. LLVM is started once for those of each target
EFFORT = WORK // 10
SECONDS = 1  # for one function
DAGS_ALONE = ("isel", "isel-dump")  # the rewrites take long to read
STATUSES = ("proved", "unknown", "refuted")


def audits(seeds: Sequence[int], flags: Flags) -> Iterator[tuple[int, Report | str]]:
    """Each seed with its report, or with what LLVM said when it failed."""
    functions = {seed: random_function(seed) for seed in seeds}
    run = run_llvm(
        "\n".join(functions.values()), flags._replace(topics=DAG_TOPICS if len(seeds) == 1 else DAGS_ALONE)
    )
    if not run.message:
        for name, steps in groupby((step for step in run.steps if step.root), lambda step: step.function):
            seed = int(name.removeprefix("f"))
            yield (
                seed,
                audit_steps(list(steps), functions[seed], str(flags.target), timeout=SECONDS, work=EFFORT),
            )
    elif len(seeds) == 1:
        yield seeds[0], run.message
    else:
        yield from audits(seeds[: len(seeds) // 2], flags)
        yield from audits(seeds[len(seeds) // 2 :], flags)


def hunt(seeds: range) -> Iterator[tuple[int, Flags, Report | str]]:
    for start in range(0, len(seeds), BATCH):
        for number, flags in enumerate(MACHINES):
            if own := [seed for seed in seeds[start : start + BATCH] if seed % len(MACHINES) == number]:
                yield from ((seed, flags, outcome) for seed, outcome in audits(own, flags))


def main(words: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first_seed", type=int)
    parser.add_argument("count", type=int)
    arguments = parser.parse_args(words)
    counts: dict[object, Counter[str]] = defaultdict(Counter)
    reasons = Counter[str]()
    for seed, flags, outcome in hunt(range(arguments.first_seed, arguments.first_seed + arguments.count)):
        counts[flags.target]["functions"] += 1
        if isinstance(outcome, str):
            counts[flags.target]["LLVM failed"] += 1
            shown = [outcome]
        else:
            counts[flags.target].update(finding.status for finding in outcome.findings)
            reasons.update(_kind(finding.reason) for finding in outcome.findings if finding.reason)
            shown = [str(finding) for finding in outcome.findings if finding.status == "refuted"]
        if shown:
            machine = f"-mtriple={flags.target} -mcpu={flags.cpu} -mattr={flags.features}"
            print(f"; {machine}", random_function(seed), *shown, "", sep="\n", flush=True)
    columns = ("functions", *STATUSES, "LLVM failed")
    print(f"| Target | {' | '.join(columns)} |\n|{'---|' * (1 + len(columns))}")
    for target, row in counts.items():
        print(f"| {target} | {' | '.join(str(row[column]) for column in columns)} |")
    print(
        "\nWhy findings are unknown:",
        *(f"{count:6}  {why}" for why, count in reasons.most_common()),
        sep="\n",
    )
    return int(any(row["refuted"] for row in counts.values()))


def _kind(reason: str) -> str:
    """Without the names of nodes."""
    return re.sub(r"\bt\d+", "tN", re.sub(r"`\w+::\w+`", "a target's own node", reason))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
