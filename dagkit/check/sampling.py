"""Finds inputs on which a function is well defined, within a budget of steps."""

from collections.abc import Iterator, Sequence
from typing import Any

from dagkit.check.inputs import STYLES, InputMaker
from dagkit.check.reference import Outcome, Reference
from dagkit.run.arguments import GivenCase
from dagkit.run.executor import STEP_LIMIT, WAVE_SIZE, Endless
from dagkit.run.memory import Memory
from dagkit.run.models import target_intrinsic

MODEST = ("small", "tiny")  # the styles that keep loops short and indices in range


def given_outcomes(reference: Reference, rows: Sequence[Any], blank: Memory) -> Iterator[Outcome]:
    """A user's inputs: one row of arguments for each call, or for each lane of a wave."""
    size = WAVE_SIZE if blank.model.is_wave else 1
    for start in range(0, len(rows), size):
        case = GivenCase(reference.function, rows[start : start + size], blank.copy()).case
        if outcome := reference.outcome(case, STEP_LIMIT // len(rows)):
            yield outcome


def seeded_outcomes(reference: Reference, maker: InputMaker, count: int, budget: int) -> Iterator[Outcome]:
    """Up to `count` inputs. Until one is usable, the buffers and the limit on steps keep growing."""
    styles, usable, is_endless = list(STYLES), 0, False
    size = sum(1 for _ in reference.function.instructions())
    limit, budget = 1500 + 8 * size, budget + 12 * size
    for attempt in range(6 * count):
        if usable >= count or reference.work > budget * (1 if usable else 8):
            return
        style, reference.last_fault = styles[attempt % len(styles)], None
        style = MODEST[attempt % 2] if is_endless and not usable else style
        lanes = _lanes(reference, maker, attempt, min(count - usable, budget // (2 * limit) + 1))
        if outcome := reference.outcome(maker.case(style, lanes), limit):
            usable += len(outcome.results)
            yield outcome
        is_endless = isinstance(reference.last_fault, Endless)
        if is_endless and style not in MODEST:
            styles.remove(style)
        elif is_endless and not usable:
            limit = min(6 * limit, 6 * budget)
        elif not usable and style in MODEST and attempt:
            maker.grow_buffers()


def _lanes(reference: Reference, maker: InputMaker, attempt: int, wanted: int) -> list[int]:
    """A few lanes are enough to diverge, and leave room for a wave in each style."""
    if maker.blank.model.is_wave:
        size = min(wanted, 4)
        return sorted(maker.random.sample(range(WAVE_SIZE), size)) if attempt else list(range(size))
    intrinsics = (each.intrinsic for each in reference.interpreter.module.functions.values())
    asks_for_lane = any(map(target_intrinsic, intrinsics))
    return [attempt % WAVE_SIZE if asks_for_lane else 0]
