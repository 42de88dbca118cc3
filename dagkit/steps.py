"""The record of a compilation: every change is a step, and every refusal can say why.

A step holds only what changed. The DAG or the listing at a step is rebuilt on demand by replaying.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

# The phases in order, each DAG phase with the banner that LLVM prints after it.
PHASES = {
    "ir": "",
    "build": "Initial selection DAG",
    "combine": "Optimized lowered selection DAG",
    "legalize-types": "Type-legalized selection DAG",
    "combine-lt": "Optimized type-legalized selection DAG",
    "legalize": "Legalized selection DAG",
    "combine2": "Optimized legalized selection DAG",
    "select": "Selected selection DAG",
    "schedule": "",
    "machine": "",
}

Ref = tuple[int, int]  # a node's id, and which of its results: t5:1 is (5, 1)


class Spelling(NamedTuple):
    """A node's opcode and detail as real LLVM printed them."""

    opcode: str
    detail: str


class NodeRecord(NamedTuple):
    """A DAG node as it was at one moment, in dagkit or in a dump of real LLVM."""

    id: int
    opcode: str
    types: tuple[Any, ...]
    operands: tuple[Ref, ...]
    detail: Any = None  # see dag/details.py
    line: int = 0  # the IR line that it came from, or 0
    instruction: Any = None  # the machine instruction of a selected node
    flags: frozenset[str] = frozenset()
    printed: Spelling | None = None  # for a node from a dump


class Lookup(NamedTuple):
    """One question to the CSE map, with keys as text."""

    purpose: str  # "create" or "reinsert"
    key: str
    residents: tuple[tuple[int, str], ...]  # the id and profile of each node in the key's bucket
    hit: int | None


class Missed(NamedTuple):
    """A rule that looked at something and declined."""

    rule: str
    reason: str
    phase: str
    function: str
    block: str
    node: int | None
    step: int  # how many steps had been taken by then


@dataclass(slots=True, repr=False)
class Step:
    """One change, to a block's DAG or (in the phases without a banner) to a function's listing."""

    phase: str
    rule: str
    reason: str
    function: str
    block: str = ""
    code: Callable[..., Any] | None = None
    # Changes to a DAG:
    added: tuple[NodeRecord, ...] = ()
    changed: tuple[NodeRecord, ...] = ()  # nodes whose operands were edited, or that lost flags
    replaced: tuple[tuple[Ref, Ref], ...] = ()
    deleted: tuple[int, ...] = ()
    root: Ref | None = None  # None for a step that changes a listing
    lookups: tuple[Lookup, ...] = ()
    defines: tuple[tuple[int, int], ...] = ()  # IR lines, each with the node that is its own value or effect
    # Changes to a listing:
    texts: Mapping[str, str] | None = None  # the new text of each block that changed
    order: tuple[str, ...] | None = None  # all blocks, if any came, went or moved
    focus: tuple[str, ...] = ()  # names of the IR values that the step looked at
    # Of a step from a dump of real LLVM:
    names: Mapping[int, str] = field(default_factory=dict)  # of nodes that the dump calls by their addresses
    span: tuple[int, int] = field(default=(0, 0), compare=False)  # its first and last line in the dump
    is_printed: bool = False  # LLVM printed the DAG, and did not just report a change to it
    flaw: str = ""  # why the printed DAG may not be all of LLVM's, if there is a doubt

    def __repr__(self) -> str:
        return f"[{self.phase}] {self.rule}: {self.reason}"

    @property
    def source(self) -> str:
        """The rule's Python source, if it has any: a rule typed at a bare prompt has none."""
        try:
            return inspect.getsource(self.code) if self.code else ""
        except (OSError, TypeError):
            return ""

    @property
    def llvm(self) -> str:
        """Where LLVM does the same thing."""
        return explain(self.code)[1]


def explain(code: Callable[..., Any] | None) -> tuple[str, str]:
    """Split a rule's docstring, `before -> after.  In LLVM: where.`, into its two halves."""
    return _halves((code.__doc__ or "") if code else "")


@cache
def _halves(docstring: str) -> tuple[str, str]:
    summary, _, counterpart = docstring.partition("In LLVM:")
    what, where = (" ".join(part.split("\n\n")[0].split()) for part in (summary, counterpart))
    return what, where.rstrip(".")


@dataclass
class StepLog:
    """All the steps of one compilation, in order."""

    steps: list[Step] = field(default_factory=list)
    missed: list[Missed] = field(default_factory=list)
    called: set[Any] = field(default_factory=set)  # the functions of rules, and transfer functions, that ran
    # What a caller's or a target's transfer functions said, after each step: a node's id, its zeros and ones.
    answers: dict[int, dict[tuple[int, int, int], None]] = field(default_factory=dict)


@dataclass(eq=False, repr=False)
class Listing:
    """Records a pass over a function's IR or machine code, which is shown as text.

    `blocks` gives the function's blocks as they are now, each with a `name`, and `show` prints one.
    """

    log: StepLog
    phase: str
    function: str
    blocks: Callable[[], Iterable[Any]]
    show: Callable[[Any], str]
    _texts: dict[str, str] = field(default_factory=dict, init=False)

    def step(
        self,
        rule: Callable[..., Any],
        reason: str = "",
        blocks: Iterable[Any] | None = None,
        focus: Sequence[str] = (),
        block: str = "",
    ) -> None:
        """Record what `rule` just did to these blocks, or to any. Its docstring is the default reason.

        A pass that takes many steps names its blocks, so that recording stays linear.
        """
        now = {block.name: self.show(block) for block in (self.blocks() if blocks is None else blocks)}
        texts = {name: text for name, text in now.items() if self._texts.get(name) != text}
        order = tuple(now) if blocks is None and list(now) != list(self._texts) else None
        self._texts = now if blocks is None else self._texts
        self._texts.update(texts)
        if texts or order or focus:
            step = Step(self.phase, rule.__name__, reason or explain(rule)[0], self.function, block, rule)
            step.texts, step.order, step.focus = texts, order, tuple(focus)
            self.log.steps.append(step)

    def decline(self, rule: Callable[..., Any], reason: str, block: str = "") -> None:
        when = len(self.log.steps)
        self.log.missed.append(Missed(rule.__name__, reason, self.phase, self.function, block, None, when))


def listing_at(steps: Sequence[Step], index: int) -> dict[str, str]:
    """The text of each block, in order, after a step that changes a listing."""
    last = steps[index]
    texts: dict[str, str] = {}
    for step in steps[: index + 1]:
        if step.texts is not None and (step.function, step.phase) == (last.function, last.phase):
            texts.update(step.texts)
            if step.order is not None:
                texts = {name: texts[name] for name in step.order}
    return texts
