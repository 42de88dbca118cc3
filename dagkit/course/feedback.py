"""What a check says about an answer."""

from dataclasses import dataclass
from html import escape
from typing import Any, Literal

from IPython.display import display

from dagkit.api import Optimized, Result
from dagkit.dag.rule import Rule
from dagkit.view import show
from dagkit.view.panel import scene_at
from dagkit.view.picture import Picture

Status = Literal["passed", "wrong", "error", "not attempted"]
HEADINGS = {
    "passed": ("✓ Passed.", "#2ea043"),
    "wrong": ("✗ Not yet.", "#f85149"),
    "error": ("✗ Your code raised an exception.", "#f85149"),
    "not attempted": ("Not attempted.", "#8b949e"),
}


class Wrong(Exception):
    """Raised by a check, with one plain sentence and then any evidence: text, or things that draw."""

    def __init__(self, message: str, *evidence: Any) -> None:
        super().__init__(message)
        self.message, self.evidence = message, evidence


@dataclass(frozen=True, repr=False)
class Feedback:
    status: Status
    message: str
    evidence: tuple[Any, ...] = ()

    @property
    def passed(self) -> bool:
        return self.status == "passed"

    def __repr__(self) -> str:
        return "\n\n".join([f"{HEADINGS[self.status][0]} {self.message}", *self._texts()])

    def _texts(self) -> list[str]:
        return [each.strip("\n") for each in self.evidence if isinstance(each, str)]

    def _ipython_display_(self) -> None:
        heading, color = HEADINGS[self.status]
        display(show.Shown(repr(self), callout(heading, self.message, color, *self._texts())))
        display(*(each for each in self.evidence if not isinstance(each, str)))


def callout(heading: str, message: str, color: str, *listings: str) -> str:
    """HTML for a message beside a coloured bar. What stands in `backquotes` is set as code."""
    parts = escape(message).split("`")
    prose = "".join(f"<code>{part}</code>" if index % 2 else part for index, part in enumerate(parts))
    code = "".join(f'<pre style="margin: 8px 0 0">{escape(each)}</pre>' for each in listings)
    style = f"border-left: 4px solid {color}; padding: 6px 12px"
    return f'<div class="tex2jax_ignore" style="{style}"><b>{heading}</b> {prose}{code}</div>'


def require_rule(answer: Any) -> Rule:
    """The answer, which must be a function marked with `@dagkit.rule`."""
    if not isinstance(answer, Rule):
        raise Wrong('The answer here is a rule: a function with `@dagkit.rule("opcode")` above it.')
    return answer


def require_same_behaviour(result: Result | Optimized, message: str = "", **keywords: Any) -> int:
    """Run `result.check(**keywords)`, and return how many inputs agreed.

    A difference raises Wrong, with the IR, the counterexample and a picture of the first wrong step.
    """
    verdict = result.check(**keywords)
    if verdict.ok:
        return verdict.inputs
    evidence: list[Any] = [result.source.text, repr(verdict)]
    if verdict.step is not None and result.steps[verdict.step].root:
        scene = scene_at(result.steps, verdict.step)
        evidence.append(Picture(scene.dag, scene, "The first wrong step"))
    raise Wrong(message or "With your answer, this function no longer does what its IR says.", *evidence)
