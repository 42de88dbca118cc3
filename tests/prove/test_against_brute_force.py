"""The prover's verdicts on random steps, against a judge that tries every input and every choice.

`DAGKIT_SEEDS=10000 pytest -s` tries more steps, and prints the counts.
"""

from collections import Counter

from brute_force import TooLarge, fault
from judges import seeds
from random_dags import random_steps
from small_proofs import proofs_of

COUNT = 150


def judged_step(seed):
    """The first step of this seed that the judge can enumerate, with the verdicts that it allows."""
    for step in random_steps(seed):
        try:
            if fault(step.before, step.after, step.setting, is_lenient=False) is None:
                return step, "proved"
            if fault(step.before, step.after, step.setting, is_lenient=True) is None:
                return step, "unknown"
            return step, "refuted"
        except TooLarge:
            continue


def test_the_prover_agrees_with_brute_force():
    counts, disagreements = Counter(), []
    for seed in seeds(COUNT):
        step, truth = judged_step(seed)
        for way, proof in proofs_of(step).items():
            counts[way, truth, proof.status] += 1
            if proof.status not in (truth, "unknown"):
                disagreements.append((seed, way, truth, proof.status))
    for (way, truth, status), count in sorted(counts.items()):
        print(f"{way}: the judge says {truth}, the prover says {status}: {count}")
    assert disagreements == []
    for way, verdict in (("whole", "proved"), ("whole", "refuted"), ("window", "proved")):
        assert counts[way, verdict, verdict] > len(seeds(COUNT)) // 6
    assert sum(count for key, count in counts.items() if key[2] == "unknown") < counts.total() // 20
