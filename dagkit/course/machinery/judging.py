"""An exercise is a function that judges an answer, and some hints. Its check gives feedback."""

import functools
import io
import json
import os
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from html import escape
from pathlib import Path
from typing import Any, Literal

from IPython.display import display

from dagkit.api import compile
from dagkit.dag.rule import Rule
from dagkit.errors import Error, Unavailable
from dagkit.prove.slips import slips
from dagkit.view.show import Shown
from dagkit.watchdog import within

MAX_LINES = 5_000_000  # of Python, in one call of a learner's function
MAX_PRINTED = 15  # lines in one check, so that its feedback stays on the screen
PACKAGE = Path(__file__).parents[2]
Judge = Callable[[Any], str]
SEVERAL = (set, frozenset, list, tuple)
Status = Literal["passed", "wrong", "error", "not attempted", "not checked"]
HEADINGS = {
    "passed": ("✓ Passed.", "#2ea043"),
    "wrong": ("✗ Not yet.", "#f85149"),
    "error": ("✗ Your code raised an exception.", "#f85149"),
    "not attempted": ("Not attempted.", "#8b949e"),
    "not checked": ("Not checked on this machine.", "#8b949e"),
}
VERDICTS = "DAGKIT_VERDICTS"  # `dagkit grade` sets this variable to the file that is to get each verdict


class Wrong(Exception):
    """Raised by a check, with one plain sentence and then any evidence: text, or things that draw."""

    def __init__(self, message: str, *evidence: Any) -> None:
        super().__init__(message)
        self.message, self.evidence = message, evidence


class NotAttempted(Exception):
    """Raised by a check that finds the answer still to be the lesson's stub, with what to do about it."""


@dataclass(frozen=True, repr=False)
class Feedback:
    status: Status
    message: str
    evidence: tuple[Any, ...] = ()
    exercise: str = ""  # its name

    @property
    def passed(self) -> bool:
        return self.status == "passed"

    def __repr__(self) -> str:
        return "\n\n".join([f"{HEADINGS[self.status][0]} {self.message}", *self._texts()])

    def _texts(self) -> list[str]:
        return [piece.strip("\n") for piece in self.evidence if isinstance(piece, str)]

    def _ipython_display_(self) -> None:
        heading, color = HEADINGS[self.status]
        shown = Shown(repr(self), callout(heading, self.message, color, *self._texts()))
        display(shown, metadata={"dagkit": {"exercise": self.exercise, "status": self.status}})
        display(*(piece for piece in self.evidence if not isinstance(piece, str)))


def callout(heading: str, message: str, color: str, *listings: str) -> str:
    """HTML for a message beside a coloured bar. What stands in `backquotes` is set as code."""
    parts = escape(message).split("`")
    prose = "".join(f"<code>{part}</code>" if index % 2 else part for index, part in enumerate(parts))
    code = "".join(f'<pre style="margin: 8px 0 0">{escape(text)}</pre>' for text in listings)
    style = f"border-left: 4px solid {color}; padding: 6px 12px"
    return f'<div class="tex2jax_ignore" style="{style}"><b>{heading}</b> {prose}{code}</div>'


class Exercise:
    """`check(answer)` judges an answer, and `hint()` gives one more hint each time."""

    def __init__(self, judge: Judge, hints: Sequence[str] = ()) -> None:
        self._judge, self._hints, self._hints_given = judge, tuple(hints), 0
        self.__doc__ = judge.__doc__
        frames = (frame for frame, _ in traceback.walk_stack(None))
        self._home = next(frame.f_globals for frame in frames if frame.f_globals is not globals())

    @property
    def name(self) -> str:
        """Its module and its variable there, as in `stores_of_nothing.the_rule`."""
        variable = next((name for name, value in self._home.items() if value is self), self._judge.__name__)
        return f"{self._home['__name__'].rpartition('.')[2]}.{variable}".removeprefix("__main__.")

    def __repr__(self) -> str:
        return "<an exercise: call .check(answer), or .hint()>"

    def check(self, answer: Any) -> Feedback:
        """An answer of `...`, or a function that raises NotImplementedError, has not been attempted."""
        try:
            return self.record(self._feedback(answer))
        except Exception as error:  # an earlier verdict must not stand for this answer
            self.record(Feedback("error", repr(error)))
            raise

    def record(self, feedback: Feedback) -> Feedback:
        """Make this the exercise's verdict. It counts for `dagkit grade` whether it is shown or not."""
        if path := os.environ.get(VERDICTS):
            with open(path, "a", encoding="utf-8") as verdicts:
                print(json.dumps([self.name, feedback.status, feedback.message]), file=verdicts)
        return replace(feedback, exercise=self.name)

    def _feedback(self, answer: Any) -> Feedback:
        if _has_a_blank(answer):
            return Feedback("not attempted", "Put your answer in place of `...`, and run both cells again.")
        try:
            with guarded(answer) as watched:
                return Feedback("passed", self._judge(watched))
        except Wrong as wrong:
            return Feedback("wrong", _slips_in(answer) or wrong.message, wrong.evidence)
        except NotAttempted as advice:
            return Feedback("not attempted", str(advice))
        except Unavailable as lack:
            return not_checked(lack)
        except Error as error:
            if isinstance(error.__cause__, _Stopped):
                return error.__cause__.feedback
            return Feedback("wrong", "The compiler refuses to go on with your answer.", (str(error),))

    def hint(self) -> Shown:
        if not self._hints:
            return Shown("There are no hints here.", "There are no hints here.")
        self._hints_given = self._hints_given % len(self._hints) + 1
        heading, text = f"Hint {self._hints_given} of {len(self._hints)}.", self._hints[self._hints_given - 1]
        return Shown(f"{heading} {text}", callout(heading, text, "#d29922"))


def not_checked(lack: Unavailable) -> Feedback:
    """The verdict on an answer that needs what this machine lacks, such as real LLVM."""
    return Feedback("not checked", sentence(lack))


def sentence(lack: Unavailable) -> str:
    return f"{lack.cause[:1].upper()}{lack.cause[1:].removesuffix('.')}."


def exercise(*hints: str) -> Callable[[Judge], Exercise]:
    """Make an exercise of a function that takes an answer, and returns a word of praise or raises Wrong."""
    if not all(isinstance(hint, str) for hint in hints):
        raise Error('an exercise takes its hints, if any, in parentheses: @exercise("First hint.")')
    return lambda judge: Exercise(judge, hints)


def question(right: Callable[[], Any], why: str, *hints: str, wrong: Mapping[Any, str] = {}) -> Exercise:
    """An exercise whose answer is a number, a word, or a list or set of them.

    `right` gives the answer, by running the compiler if it can. `why` is shown to whoever gets it, and
    `wrong` has replies to the likely mistakes.
    """

    def judge(answer: Any) -> str:
        expected = right()
        given = _like(expected, answer)
        if given == _like(expected, expected):
            return why
        replies = (reply for mistake, reply in wrong.items() if _like(expected, mistake) == given)
        likeness = SequenceMatcher(None, given, expected.lower()).ratio() if isinstance(expected, str) else 0
        advice = " Check the spelling." if likeness >= 0.8 else ""
        if hints:
            advice += " For a hint, call the exercise's `.hint()` in a new cell."
        raise Wrong(next(replies, f"It is not `{answer!r}`.{advice}"))

    return Exercise(judge, hints)


def _like(model: Any, answer: Any) -> Any:
    """An answer in the form of the right one, so that `" B"` is `"b"`, `"3"` is 3 and a list can be a set."""
    if isinstance(model, SEVERAL):
        kind = set if isinstance(model, set | frozenset) else list
        if not isinstance(answer, (str, *SEVERAL)) and answer != {}:  # `{}` is meant as the empty set
            raise Wrong(f"The answer here is a {kind.__name__}, not `{answer!r}`.")
        parts = [answer] if isinstance(answer, str) else answer
        return kind(word for part in parts for word in _like("", part).replace(",", " ").split())
    if isinstance(answer, SEVERAL) and len(answer) == 1:
        (answer,) = answer
    return str(answer).strip(" \n`").lower().removesuffix(".0").removesuffix("()")


def _slips_in(answer: Any) -> str:
    """What is misspelt in a rule. That is the cause, and an exercise's own advice would lead away from it."""
    found = slips(answer, compile("", "nvptx").target) if isinstance(answer, Rule) else []
    return f"In your rule, {'; '.join(found)}" if found else ""


def _has_a_blank(answer: Any) -> bool:
    parts = list(answer.values()) if isinstance(answer, Mapping) else answer
    return any(map(_has_a_blank, parts)) if isinstance(parts, SEVERAL) else answer is ...


class _Stopped(BaseException):
    """Carries the outcome of a learner's function out through the compiler, which catches only Exception."""

    def __init__(self, feedback: Feedback) -> None:
        self.feedback = feedback


@contextmanager
def guarded(answer: Any) -> Iterator[Any]:
    """Gives the answer with its functions watched, and cuts short what they print. A fault is an Error."""
    printed = io.StringIO()
    try:
        with redirect_stdout(printed):
            yield _watched(answer)
    except _Stopped as stopped:
        raise Error("\n".join([stopped.feedback.message, *stopped.feedback.evidence])) from stopped
    finally:
        lines = printed.getvalue().splitlines()
        for line in lines[:MAX_PRINTED]:
            print(line[:1000])
        if len(lines) > MAX_PRINTED:
            print(f"(Only the first {MAX_PRINTED} lines that your code printed are shown.)")


def _watched(answer: Any) -> Any:
    """The answer, with each function in it guarded, so that what goes wrong there is shown as theirs."""
    if isinstance(answer, Rule):
        return Rule(_watched(answer.function), answer.opcodes)
    if type(answer) in (list, tuple):
        return type(answer)(map(_watched, answer))
    return Watched(answer) if callable(answer) else answer


class Watched:
    """A learner's function. `returned` has the result of each call so far."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.__name__ = "your function"
        functools.update_wrapper(self, function, (*functools.WRAPPER_ASSIGNMENTS, "__code__"))
        self._function = function
        self.returned: list[Any] = []

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        try:
            self.returned.append(within(MAX_LINES, lambda: self._function(*arguments, **keywords)))
        except NotImplementedError:
            advice = "Put your code in place of `raise NotImplementedError`, and run both cells again."
            raise _Stopped(Feedback("not attempted", advice)) from None
        except Unavailable as lack:
            raise _Stopped(not_checked(lack)) from None
        except TimeoutError:
            advice = f"`{self.__name__}` never returns. Look for an endless loop."
            raise _Stopped(Feedback("wrong", advice)) from None
        except Exception as error:
            cause = error.cause if isinstance(error, Error) else f"{type(error).__name__}: {error}"
            raise _Stopped(Feedback("error", cause, _their_lines(error))) from None
        return self.returned[-1]


def _their_lines(error: Exception) -> tuple[str, ...]:
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [frame for frame in frames if not Path(frame.filename).is_relative_to(PACKAGE)]
    return tuple(f"in {frame.name}, line {frame.lineno}:\n    {frame.line}" for frame in theirs[-3:])
