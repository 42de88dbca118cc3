"""A block's DAG at one step: rebuilt from the step record, and printed as `llc -debug-only=isel` would."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

from dagkit.dag.node import FLAGS
from dagkit.ir.cfg import post_order
from dagkit.ops import signed, to_float
from dagkit.steps import PHASES, NodeRecord, Ref, Step

MAX_INDENT = 24
COMBINE_REMARKS = ("Combining:", " ... into:")
LEGALIZE_REMARKS = (" ... replacing:", "     with:     ")


@dataclass
class Snapshot:
    function: str
    block: str
    phase: str = "build"
    nodes: dict[int, NodeRecord] = field(default_factory=dict)
    root: Ref = (0, 0)

    def apply(self, step: Step) -> None:
        """Move on by one step of this block."""
        assert step.root is not None
        self.nodes.update((node.id, node) for node in (*step.added, *step.changed))
        for id in step.deleted:
            del self.nodes[id]
        self.phase, self.root = step.phase, step.root

    def is_inline(self, node: NodeRecord) -> bool:
        """Whether a dump spells the node out at each use, as it does for a constant."""
        return not node.operands and node.opcode != "EntryToken" and node.instruction is None

    def operand_text(self, operand: Ref) -> str:
        node = self.nodes[operand[0]]
        if self.is_inline(node):
            return leaf_text(node)
        return f"t{node.id}:{operand[1]}" if operand[1] else f"t{node.id}"

    def node_text(self, node: NodeRecord) -> str:
        """`t5: i32 = add t2, Constant:i32<1>`"""
        operands = ", ".join(map(self.operand_text, node.operands))
        return f"t{node.id}: {','.join(map(str, node.types))} = {label(node)} {operands}".rstrip()

    def in_order(self, starts: Iterable[int]) -> list[NodeRecord]:
        """The nodes that `starts` depend on, operands first."""
        ids = post_order(list(starts), lambda id: [operand for operand, _ in self.nodes[id].operands])
        return [self.nodes[id] for id in ids]

    def without_dead_nodes(self) -> "Snapshot":
        """A copy with only the nodes that the root depends on.  In LLVM: RemoveDeadNodes."""
        return replace(self, nodes={node.id: node for node in self.in_order([self.root[0]])})

    def lines(self) -> list[tuple[int, str]]:
        """The dump's lines with their nodes' ids. A node with one use is indented above its user."""
        uses = Counter(id for node in self.nodes.values() for id, _ in node.operands)
        root, _ = self.root
        shared = [id for id in self.nodes if uses[id] != 1 and id != root]
        order = self.in_order([*shared, root] if root in self.nodes else shared)
        depth: dict[int, int] = {}
        for node in reversed(order):
            for id, _ in node.operands:
                if uses[id] == 1 and self.nodes[id].operands:
                    depth[id] = min(depth.get(node.id, 1) + 1, MAX_INDENT)
        shown = (node for node in order if not (self.is_inline(node) and uses[node.id]))
        return [(node.id, "  " * depth.get(node.id, 1) + self.node_text(node)) for node in shown]

    def __str__(self) -> str:
        return "\n".join([f"SelectionDAG has {len(self.nodes)} nodes:", *(text for _, text in self.lines())])


def label(node: NodeRecord) -> str:
    """The opcode with its detail and flags: `Constant<1>`, `addrspacecast[0 -> 3]`, `add nuw`."""
    return opcode_text(node) + _flags_text(node) + _detail_text(node)


def leaf_text(node: NodeRecord) -> str:
    """A node without operands as it appears among another's operands: `Constant:i32<1>`."""
    if node.opcode == "CondCode":
        return f"{node.detail}:ch"
    return f"{opcode_text(node)}:{','.join(map(str, node.types))}{_flags_text(node)}{_detail_text(node)}"


def opcode_text(node: NodeRecord) -> str:
    """A node from a dump is shown as LLVM spelled it: `BUILD_VECTOR`, where dagkit has `build_vector`."""
    return node.printed.opcode if node.printed else node.opcode


def _flags_text(node: NodeRecord) -> str:
    flags = [flag for flag in FLAGS if flag in node.flags]
    others = sorted(node.flags.difference(FLAGS))  # real LLVM has more
    return "".join(f" {flag}" for flag in (*flags, *others))


def _detail_text(node: NodeRecord) -> str:
    if node.printed:
        return node.printed.detail
    detail = node.detail
    if detail is None:
        return ""
    if node.opcode == "CondCode":
        return f"<{detail}>"
    if isinstance(detail, int):
        type = node.types[0]
        return f"<{to_float(detail, type.bits):e}>" if type.is_float else f"<{signed(detail, type.bits)}>"
    return detail if isinstance(detail, str) else str(detail.suffix(node.types[0]))


def snapshot_at(steps: Sequence[Step], index: int) -> Snapshot:
    """The DAG after a step that changes a DAG. A block's steps follow each other without a gap."""
    last = steps[index]
    first = index
    while first and steps[first - 1].root and _block_of(steps[first - 1]) == _block_of(last):
        first -= 1
    snapshot = Snapshot(last.function, last.block)
    for step in steps[first : index + 1]:
        snapshot.apply(step)
    return snapshot


def snapshot_after(steps: Sequence[Step], phase: str, function: str, block: str) -> Snapshot:
    """A block's DAG at the end of a phase."""
    phases = list(PHASES)
    so_far = phases[: phases.index(phase) + 1]
    snapshot = Snapshot(function, block)
    for step in steps:
        if step.root and step.phase in so_far and _block_of(step) == (function, block):
            snapshot.apply(step)
    snapshot.phase = phase
    return snapshot


def _block_of(step: Step) -> tuple[str, str]:
    return step.function, step.block


def dump(steps: Sequence[Step], detailed: Collection[str] = ()) -> Iterator[str]:
    """The DAG under its banner after each phase and, in the `detailed` phases, each rewrite on the way."""
    on_dags = [step for step in steps if step.root]
    for function, of_function in groupby(on_dags, lambda step: step.function):
        yield f"=== {function}\n"
        blocks = groupby(of_function, lambda step: step.block)
        for number, (block, of_block) in enumerate(blocks):
            yield from _dump_block(Snapshot(function, block), list(of_block), number, detailed)


def _dump_block(
    snapshot: Snapshot, steps: list[Step], number: int, detailed: Collection[str]
) -> Iterator[str]:
    name = "" if snapshot.block.isdecimal() else snapshot.block
    had_illegal_types = any(step.phase == "legalize-types" for step in steps)
    for phase, banner in PHASES.items():
        if not banner or (phase == "combine-lt" and not had_illegal_types):
            continue
        if phase == "select":
            yield f"===== Instruction selection begins: %bb.{number} '{name}'\n"
        for step in (step for step in steps if step.phase == phase):
            if phase in detailed and step.replaced:
                before, after = COMBINE_REMARKS if phase.startswith("combine") else LEGALIZE_REMARKS
                (old, _), (new, _) = step.replaced[0]
                yield f"{before} {snapshot.node_text(snapshot.nodes[old])}"
                snapshot.apply(step)
                if new in snapshot.nodes:
                    yield f"{after} {snapshot.node_text(snapshot.nodes[new])}\n"
            else:
                snapshot.apply(step)
        if phase == "select":
            yield "===== Instruction selection ends:\n"
        yield f"{banner}: %bb.{number} '{snapshot.function}:{name}'\n{snapshot}\n\n"
