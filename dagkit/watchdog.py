"""A learner's function may never return. Counting its lines stops it the same way on every machine."""

import dis
import sys
from collections.abc import Callable
from functools import lru_cache
from types import CodeType, FrameType
from typing import Any, TypeVar

T = TypeVar("T")


@lru_cache(maxsize=4096)
def _jumps_on_the_spot(code: CodeType) -> bool:
    """`while True: pass` is one jump to itself. It starts no new line, so its instructions are counted."""
    jumps = (instruction for instruction in dis.get_instructions(code) if instruction.opcode in dis.hasjrel)
    return any(jump.argval == jump.offset for jump in jumps)


def within(lines: int, work: Callable[[], T]) -> T:
    """Do the work, but raise TimeoutError once it has run this many lines of Python."""

    class Expired(BaseException):
        """No `except Exception` catches this. A bare `except:` does, and drops it when it is done."""

        def __del__(self) -> None:
            if is_working:  # Python turned the count off when it raised, so turn it on again
                sys._getframe(1).f_trace = count
                sys.settrace(count)

    def count(frame: FrameType, event: str, argument: Any) -> Any:
        nonlocal lines
        lines -= 1
        if lines < 0:
            raise Expired
        if event == "call" and _jumps_on_the_spot(frame.f_code):
            frame.f_trace_opcodes = True
        return count

    debugger, is_working = sys.gettrace(), True
    sys.settrace(count)
    try:
        return work()
    except Expired:
        raise TimeoutError from None
    finally:
        is_working = False
        sys.settrace(debugger)
