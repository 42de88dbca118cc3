"""What a MemOperand of real LLVM tells later passes: metadata, an IR pointer, that it is dereferenceable.

None of it has a formula. So a new access may only say what an old one said of the same bytes.
"""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

from dagkit.prove.addresses import Span
from dagkit.prove.logic import Condition, both, either
from dagkit.prove.memory import Access

DEREFERENCEABLE = "dereferenceable"
_IR_POINTER = re.compile(r"(?P<name>.*?)(?: (?P<sign>[-+]) (?P<offset>\d+))?")
_NO_IR_POINTER = frozenset(
    {"fixed-stack", "stack", "constant-pool", "got", "jump-table", "call-entry", "custom"}
)


def _promises(access: Access) -> Iterator[tuple[Hashable, str, Span]]:
    """Each with its words, and with the bytes that it is about."""
    memory, span = access.memory, access.span
    for metadata in memory.metadata:
        kind = metadata.partition(" ")[0]
        if kind == "!range":  # which is about the whole value
            yield (metadata, memory.type), f"`{kind}`", span.byte(0)
        else:
            yield metadata, f"`{kind}`", span
    if memory.dereferenceable and span.base.object is None:
        yield DEREFERENCEABLE, f"`{DEREFERENCEABLE}`", span
    for fact in memory.facts:
        is_a_target_flag = fact.startswith('"')
        if is_a_target_flag or (fact in _NO_IR_POINTER and span.base.object is None):
            yield fact, f"`{fact}`", span
    if memory.pointer not in ("", "unknown-address") and _NO_IR_POINTER.isdisjoint(memory.facts):
        pointer = _IR_POINTER.fullmatch(memory.pointer)
        assert pointer
        offset = int(pointer["sign"] + pointer["offset"]) if pointer["offset"] else 0
        yield ("pointer", pointer["name"]), f"the IR pointer `{memory.pointer}`", span.byte(-offset)


def inherited_promises(old: Sequence[Access], new: Sequence[Access]) -> Iterator[tuple[str, Condition]]:
    """For each promise of a new access: why nothing is proved without it, and when the old ones made it."""
    made: dict[Hashable, dict[Span, None]] = defaultdict(dict)
    for access in old:
        for promise, _, span in _promises(access):
            size = max(span.size, access.memory.align) if promise == DEREFERENCEABLE else span.size
            made[promise][span._replace(size=size)] = None
    for access in new:
        for promise, words, span in _promises(access):
            if span not in made[promise]:
                holds = both(either(other.overlaps(byte) for other in made[promise]) for byte in span.bytes())
                yield f"{access} has {words}, which no old access had for those bytes", holds
