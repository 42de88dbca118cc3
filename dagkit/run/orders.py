"""The orders in which a DAG's nodes may run. Only operands, chains and glue constrain them.

A missing chain does no harm in most orders, so the evaluator tries awkward ones.
"""

import heapq
import random

from dagkit.dag.snapshot import Snapshot
from dagkit.dag.types import glue
from dagkit.run.executor import Fault
from dagkit.steps import NodeRecord

ORDERS = ("oldest first", "newest first", "stores first", "loads first", "shuffled")


def in_some_order(snapshot: Snapshot, order: str, seed: int) -> list[NodeRecord]:
    """The nodes that the root needs. Glued nodes stay together, and memory nodes wait for all others."""
    leader: dict[int, int] = {}
    units: dict[int, list[NodeRecord]] = {}
    for node in snapshot.in_order([snapshot.root[0]]):
        glued = [id for id, index in node.operands if snapshot.nodes[id].types[index] == glue]
        leader[node.id] = leader.get(glued[0], node.id) if glued else node.id
        units.setdefault(leader[node.id], []).append(node)
    needs = {
        key: {leader[id] for node in unit for id, _ in node.operands} - {key} for key, unit in units.items()
    }
    users: dict[int, list[int]] = {key: [] for key in units}
    for key in units:
        for needed in needs[key]:
            users[needed].append(key)

    shuffler = random.Random(seed)
    ranks = {key: _rank(unit, order, shuffler) for key, unit in units.items()}
    ready = sorted((ranks[key], key) for key in units if not needs[key])
    nodes: list[NodeRecord] = []
    while ready:
        _, key = heapq.heappop(ready)
        nodes += units[key]
        for user in users[key]:
            needs[user].remove(key)
            if not needs[user]:
                heapq.heappush(ready, (ranks[user], user))
    if len(nodes) < len(leader):
        raise Fault(f"the DAG of %{snapshot.block} has a cycle")
    return nodes


def _rank(unit: list[NodeRecord], order: str, shuffler: random.Random) -> tuple[int, float]:
    action = getattr(unit[-1].detail, "action", "call" if unit[1:] else "")
    if not action:
        return 0, 0
    if order == "shuffled":
        return 1, shuffler.random()
    return 1 if order == f"{action}s first" else 2, unit[0].id if order == "oldest first" else -unit[0].id
