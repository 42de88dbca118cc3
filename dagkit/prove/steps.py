"""Proves single steps: near the step if that is enough, and otherwise on the whole block."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from functools import cache, cached_property

from dagkit.compiler import Compilation
from dagkit.dag.snapshot import Snapshot
from dagkit.prove.compiled import FunctionWorld
from dagkit.prove.exhaust import holds_for_all
from dagkit.prove.proof import PROVED, STALLED, WORK, Proof
from dagkit.prove.refine import Prover
from dagkit.prove.repeated import arguments_used_more
from dagkit.prove.window import (
    Inputs,
    Rewrite,
    Window,
    changes_in_place,
    cost,
    reaches_a_wide_condition,
    window,
)
from dagkit.prove.world import World

REACHES = (0, 6)  # how far below a step is looked at first, as a cost
FAR = 200
MAX_COST = 1000  # of a block through which a changed value is followed
TOO_LARGE = "it changes a value, and the block is too large to follow it"
MUCH_SMALLER = 15  # by so many nodes, a window is worth a long try of its own
SMALL_BLOCK = 300  # nodes. In a larger one the whole claim is slow, so a far window goes first


class StepProver:
    """For the steps of one block."""

    def __init__(self, world: World, work: int = WORK, windows: dict[Hashable, str] | None = None) -> None:
        self.world, self.work = world, work
        self._whole = Prover(world, work)
        self._windows = {} if windows is None else windows  # z3's answer for each

    @cached_property
    def _near(self) -> Prover:
        return Prover(replace(self.world, inputs=Inputs()), self.work)

    def prove(self, step: Rewrite, has_undef: bool) -> Proof:
        """`has_undef` says whether the block has an undef node."""
        answer, near = self._try_windows(step, has_undef)
        if answer == "unsat":
            return PROVED
        is_too_large = changes_in_place(step) and sum(map(cost, step.before.nodes.values())) > MAX_COST
        if is_too_large:
            proof = Proof("unknown", STALLED if answer == "unknown" else TOO_LARGE)
        else:
            proof = self._whole.prove(step.before, step.after, step.replaced)
        if near and answer == "unknown" and proof.reason == STALLED:
            is_easier = len(near.old.nodes) + MUCH_SMALLER < len(step.before.nodes)
            if is_easier and self._near.holds(*near, self.work) == "unsat":
                return PROVED
        return _on_the_replaced_value(proof, step)

    def holds_nearby(self, step: Rewrite, has_undef: bool) -> bool:
        """Whether the shortcut proves the step. If it does not, nothing follows."""
        answer, _ = self._try_windows(step, has_undef)
        return answer == "unsat"

    def _try_windows(self, step: Rewrite, has_undef: bool) -> tuple[str, Window | None]:
        """Ever larger ones, until one is proved or the solver stalls. Gives z3's answer, and that window."""
        changes = changes_in_place(step)
        if not changes:
            return "sat", None
        # Real LLVM is never refuted for such a condition.
        booleans = self.world.scalar_booleans
        if not self.world.is_llvm and reaches_a_wide_condition(step.after, changes.values(), booleans):
            return "sat", None
        may_be_undef = has_undef or self.world.inputs_may_be_undef
        is_small = len(step.before.nodes) <= SMALL_BLOCK
        for reach in REACHES if is_small else (*REACHES, FAR):
            near = window(step, changes, reach, may_be_undef)
            if near and (answer := self._answer(near)) != "sat":
                return answer, near
        return "sat", None

    def _answer(self, near: Window) -> str:
        key = near.key
        if key not in self._windows:
            answer = self._near.holds(*near, self.work // 8)
            self._windows[key] = "unsat" if answer == "unknown" and holds_for_all(near) else answer
        return self._windows[key]


def _on_the_replaced_value(proof: Proof, step: Rewrite) -> Proof:
    """Where the step's own value is wrong, that says more than what becomes of it."""
    found = proof.counterexample
    if found is None or found.got.startswith("undefined behaviour") or not changes_in_place(step):
        return proof
    for old, new in step.replaced.items():
        expected, got = found.old_values.get(old), found.new_values.get(new)
        if expected and got and expected not in (got, "poison"):
            return proof._replace(counterexample=found._replace(what="", expected=expected, got=got))
    return proof


def rewrites(result: Compilation, indices: Iterable[int]) -> Iterator[tuple[int, Rewrite, World]]:
    """Each of these steps, which change a DAG, with what is known around its block.

    The snapshots are good only until the next step is asked for.
    """
    wanted = set(indices)
    before, after, order = Snapshot("", ""), Snapshot("", ""), dict[int, int]()
    world: World | None = None
    function_world = cache(lambda name: FunctionWorld(result.functions[name]))
    for index, step in enumerate(result.steps[: max(wanted, default=-1) + 1]):
        if step.root is None:
            continue
        if (step.function, step.block) != (after.function, after.block):
            before, after = Snapshot(step.function, step.block), Snapshot(step.function, step.block)
            order, world = {}, None
        # A node takes the place in the IR of the node that it replaces.
        place = index
        if step.replaced and step.phase != "build":
            (replaced_id, _), _ = step.replaced[0]
            place = order.get(replaced_id, index)
        order.update((node.id, place) for node in step.added)
        after.apply(step)
        if index in wanted:
            world = world or function_world(step.function).of_block(step.block, order)
            edited = [node.id for node in step.changed]
            yield index, Rewrite(before, after, dict(step.replaced), edited), world
        before.apply(step)


def has_undef(result: Compilation) -> set[tuple[str, str]]:
    """The functions and blocks whose DAGs have an undef node at any time."""
    steps = (step for step in result.steps if any(node.opcode == "undef" for node in step.added))
    return {(step.function, step.block) for step in steps}


def prove_steps(result: Compilation, indices: Iterable[int], work: int = WORK) -> Iterator[tuple[int, Proof]]:
    """A proof for each of these steps, which are steps of rules."""
    prover, windows, with_undef = None, dict[Hashable, str](), has_undef(result)
    for index, step, world in rewrites(result, indices):
        if prover is None or prover.world is not world:
            prover = StepProver(world, work, windows)
        proof = prover.prove(step, (step.after.function, step.after.block) in with_undef)
        yield index, proof._replace(repeated=arguments_used_more(step, world)) if proof else proof
