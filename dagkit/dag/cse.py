"""The CSE map, which finds an existing node that is the same as the one wanted.  In LLVM: FoldingSet.

Like LLVM's, it keeps no keys. A resident node's key, its *profile*, is worked out afresh for each
comparison. So the code that asks for a node and the code that profiles one must agree.
"""

from collections.abc import Callable, Hashable
from typing import Any

from dagkit.dag.node import Node, Value
from dagkit.dag.types import ValueType
from dagkit.steps import Lookup

Key = tuple[str, tuple[ValueType, ...], tuple[Value, ...], Any]  # opcode, types, operands, detail


class CSEMap:
    def __init__(self, cast_profile: Callable[[Node], Hashable], keep_log: bool) -> None:
        self._cast_profile = cast_profile
        self._buckets: dict[int, list[Node]] = {}
        self._bucket_of: dict[Node, int] = {}
        self.log: list[Lookup] | None = [] if keep_log else None

    def profile(self, node: Node) -> Key:
        """Everything that makes a node what it is.  In LLVM: AddNodeIDNode and AddNodeIDCustom."""
        detail = self._cast_profile(node) if node.opcode == "addrspacecast" else node.detail
        return node.opcode, node.types, node.operands, detail

    def find(self, key: Key, purpose: str) -> Node | None:
        """The resident of the key's bucket whose profile is the key.  In LLVM: FindNodeOrInsertPos."""
        residents = self._buckets.get(hash(key), ())
        found = next((node for node in residents if self.profile(node) == key), None) if residents else None
        if self.log is not None:
            profiles = tuple((node.id, _text(self.profile(node))) for node in residents)
            self.log.append(Lookup(purpose, _text(key), profiles, found.id if found else None))
        return found

    def insert(self, node: Node, key: Key) -> None:
        """Put a node in the bucket where a search for `key` has just failed."""
        self._bucket_of[node] = bucket = hash(key)
        self._buckets.setdefault(bucket, []).append(node)

    def remove(self, node: Node) -> None:
        bucket = self._bucket_of.pop(node, None)
        if bucket is not None:
            self._buckets[bucket].remove(node)
            if not self._buckets[bucket]:
                del self._buckets[bucket]


def _text(key: Key) -> str:
    opcode, types, operands, detail = key
    if hasattr(detail, "suffix"):
        detail = detail.suffix(types[0]).strip()
    parts = [opcode, *types, *operands, *(() if detail is None else (detail,))]
    return f"({', '.join(map(str, parts))})"
