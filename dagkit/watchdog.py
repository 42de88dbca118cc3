"""A learner's function may never return. Counting its lines stops it the same way on every machine."""

import sys
from collections.abc import Callable
from types import FrameType
from typing import Any, TypeVar

T = TypeVar("T")


def within(lines: int, work: Callable[[], T]) -> T:
    """Do the work, but raise TimeoutError once it has run this many lines of Python."""

    def count(frame: FrameType, event: str, argument: Any) -> Any:
        nonlocal lines
        lines -= 1
        if lines < 0:
            raise TimeoutError
        return count

    debugger = sys.gettrace()
    sys.settrace(count)
    try:
        return work()
    finally:
        sys.settrace(debugger)
