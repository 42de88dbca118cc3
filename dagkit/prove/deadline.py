"""A time limit for whatever is proved meanwhile. The solver's own limit is only for one question."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import RLock

from dagkit.prove.proof import Unknown

OUT_OF_TIME = "the time limit was reached"

_deadline = ContextVar("deadline", default=math.inf)
_turn = RLock()  # z3 serves one thread at a time, and an explorer checks in a thread of its own


@contextmanager
def until(deadline: float) -> Iterator[None]:
    """A turn at the solver. `deadline` is a reading of `time.monotonic`, plus the wait for the turn."""
    asked = time.monotonic()
    with _turn:
        token = _deadline.set(deadline + (time.monotonic() - asked))
        try:
            yield
        finally:
            _deadline.reset(token)


def seconds_left() -> float:
    """When there are none, the proof ends as unknown."""
    left = _deadline.get() - time.monotonic()
    if left <= 0:
        raise Unknown(OUT_OF_TIME)
    return left
