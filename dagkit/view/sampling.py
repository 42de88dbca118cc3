"""Which steps of a long run a saved page holds."""

from collections.abc import Iterable, Sequence

from dagkit.view.runs import CompilerRun

# What a page spends on single steps, beyond the ends of the phases. It bounds the time that they take.
MAX_STEPS = 500  # for each side
MAX_NODES = 150_000  # in all those steps together


def steps_to_keep(run: CompilerRun, landmarks: Iterable[int] = ()) -> list[int]:
    """The landmarks, the end of each phase of every block, and as many other steps as there is room for.

    Each block gets an equal share of the room, and what a small block leaves over goes to the larger ones.
    """
    kept = {*landmarks, *run.phase_ends.values()}
    blocks = []
    for function in run.outline.values():
        for indices in function.values():
            size = sum(len(run.steps[index].added) + 1 for index in indices)
            cost = max(size, MAX_NODES // MAX_STEPS)  # of one step
            if others := [index for index in indices if index not in kept]:
                blocks.append((cost, others))
    blocks.sort(key=lambda block: block[0] * len(block[1]))
    room, credit = float(MAX_NODES), 0.0
    for done, (cost, others) in enumerate(blocks):
        share = room / (len(blocks) - done)
        room -= share
        count = min(len(others), int((share + credit) / cost))
        credit += share - count * cost
        if count == len(others):
            room, credit = room + credit, 0.0
        kept.update(_sample(run, others, count))
    return sorted(kept)


def _sample(run: CompilerRun, indices: Sequence[int], count: int) -> list[int]:
    """So many of a block's steps. Up to half are the first steps of its rules, so that rare rules show."""
    firsts = {run.steps[index].rule: index for index in reversed(indices)}
    chosen = set(_spread(sorted(firsts.values()), count // 2))
    return [*chosen, *_spread([index for index in indices if index not in chosen], count - len(chosen))]


def _spread(indices: Sequence[int], count: int) -> list[int]:
    count = min(count, len(indices))
    return [indices[(2 * nth + 1) * len(indices) // (2 * count)] for nth in range(count)]
